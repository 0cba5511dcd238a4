// One revision of a chart as `helm install` or `helm upgrade` renders it, with what is generated and what is secret marked.
import type { ClusterView } from "../../model/cluster-view.ts";
import { Failure } from "../../model/errors.ts";
import { at, equal, stringAt, stringifyJson, type Json } from "../../model/json.ts";
import { isCrd, resourcesDefinedBy } from "../../model/kinds.ts";
import { crdDigestOf, type Manifest } from "../../model/manifest.ts";
import { idOf, type KubeObject } from "../../model/object.ts";
import type { LoadContext } from "../manifests/parse.ts";
import { derivedPositions, maskedNotes, renderWithOtherSecrets, withOtherData } from "./follow.ts";
import {
  counterparts,
  differingPositions,
  generatedKeys,
  isSecretKey,
  mayBeSecret,
  withGenerated,
  withHidden,
} from "./generated.ts";
import type { Helm, ReleaseToRender } from "./helm.ts";
import { contentsOf, isTemplated } from "./output.ts";
import type { Relay } from "./relay.ts";
import type { Values } from "./values.ts";

export interface Renderer {
  helm: Helm;
  values: Values;
  view: ClusterView;
  relay: Relay;
  context: LoadContext;
  /** The stack's other manifests. */
  others: Manifest[];
  /** Turns helm's output into manifests in the form that the server stores, so a Secret has only `data`. */
  parse: (output: string) => Promise<Manifest[]>;
}

export interface Render {
  revision: number;
  /** From the templates. */
  manifests: Manifest[];
  /** From the `crds/` folders. */
  crds: Manifest[];
  /** With secrets masked. */
  notes: string;
  /** For each of the manifests, its object in a second render of the same input. */
  again: (KubeObject | undefined)[];
  /** The release as Helm would record it. */
  record: Json;
}

type DryRun = Pick<Render, "manifests" | "notes" | "record">;

export async function renderRevision(renderer: Renderer, revision: number, isUpgrade = revision > 1): Promise<Render> {
  const { helm, values, view, relay, context, parse } = renderer;
  const { clock, signal, redactor } = context;
  const release: ReleaseToRender = { ...view.stack, revision, isUpgrade, relay };
  const dryRun = async (given: Values, through = relay): Promise<DryRun> => {
    const record = await helm.dryRun({ ...release, relay: through }, given);
    const { text, notes } = contentsOf(record);
    return { manifests: await parse(text), notes, record };
  };

  // Only `helm template` prints the CRDs, and only a dry run knows the revision and prints the notes.
  const templated = await template(renderer, release);
  const crds = templated.filter(({ source }) => !isTemplated(source.file));
  for (const { object } of crds) relay.unmarkedCrds.add(object.metadata.name);
  const first = await dryRun(values);
  // Within one second, two renders would show the same time.
  const showsTime = mentionsTime(first.manifests, clock.now());
  if (showsTime) await clock.sleep(1000 - (clock.now() % 1000), signal);
  const objectsOf = (manifests: Manifest[]): Json[] => manifests.map(({ object }) => object);
  const isConstant = !showsTime && equal(objectsOf(templated), objectsOf([...crds, ...first.manifests]));
  const withOtherSecretsFound = (): Promise<DryRun[]> =>
    dryRun(values, relay.showing(withOtherData)).then(
      (render) => [render],
      (error: unknown) => {
        if (error instanceof Failure) return [];
        throw error;
      },
    );
  const [second, withOtherSecrets, withOtherLookups] = await Promise.all([
    isConstant ? first : dryRun(values),
    renderWithOtherSecrets(values, first.manifests, dryRun),
    relay.hasShownSecret() ? withOtherSecretsFound() : [],
  ]);

  const pairs = counterparts(first.manifests, second.manifests);
  const again = first.manifests.map((manifest) => pairs.get(manifest)?.object);
  const derived = derivedPositions(first.manifests, withOtherSecrets);
  const lookedUp = derivedPositions(first.manifests, withOtherLookups);
  const manifests = first.manifests.map((manifest, i) => {
    const generated = differingPositions(manifest.object, [again[i] ?? manifest.object]);
    const isGenerated = new Set(generated.map((position) => JSON.stringify(position)));
    const fromLookups = (lookedUp[i] ?? []).filter((position) => mayBeSecret(manifest.object, position));
    const fromSecrets = [...(derived[i] ?? []), ...fromLookups].filter(
      (position) => !isGenerated.has(JSON.stringify(position)),
    );
    const marked = withGenerated(withHidden(manifest, fromSecrets), generated);
    redactor.add(hiddenTexts(marked, again[i] ?? manifest.object));
    return marked;
  });
  const notes = redactor.redactProse(maskedNotes(first.notes, [second, ...withOtherSecrets, ...withOtherLookups]));
  const digested = crds.map((crd) => ({ ...crd, digest: crdDigestOf(crd) }));
  return { revision, manifests, crds: digested, notes, again, record: first.record };
}

/** Helm installs `crds/` before it renders, so the chart sees those kinds, and here also those of the other manifests. */
async function template(
  { helm, values, view, relay, others, parse }: Renderer,
  release: ReleaseToRender,
): Promise<Manifest[]> {
  const { resources } = await view.discovery();
  /** True if any of the kinds is new. */
  const expectKinds = (manifests: Manifest[]): boolean => {
    const known = new Set([...resources, ...relay.expected].map(({ apiVersion, kind }) => `${apiVersion}/${kind}`));
    const defined = manifests.flatMap(({ object }) => (isCrd(idOf(object)) ? resourcesDefinedBy(object) : []));
    const added = defined.filter(({ apiVersion, kind }) => !known.has(`${apiVersion}/${kind}`));
    relay.expected.push(...added);
    return added.length > 0;
  };
  const render = async (): Promise<Manifest[]> => parse(await helm.template(release, values));

  expectKinds(others);
  const manifests = await render().catch(async (error: unknown) => {
    if (!(error instanceof Failure)) throw error;
    const crds = await helm
      .crds()
      .then(parse)
      .catch(() => []);
    if (expectKinds(crds)) return render();
    throw error;
  });
  expectKinds(manifests.filter(({ source }) => !isTemplated(source.file)));
  return manifests;
}

/**
 * What the redactor is to learn of a manifest. A file that holds a secret is mostly harmless text, which must not be
 * masked wherever else it occurs, so of a file it learns only the words that the second render does not repeat.
 */
function hiddenTexts(manifest: Manifest, again: KubeObject): Json[] {
  const { object, positions = [] } = manifest;
  const whole = positions.map((position) => at(object, ...position) ?? null);
  const words = [...positions, ...generatedKeys(manifest).map((key) => ["data", key])].flatMap((position) => {
    const wordsIn = (one: KubeObject): string[] => {
      const text = stringAt(one, ...position) ?? "";
      return (isSecretKey(one, position) ? Buffer.from(text, "base64").toString() : text).match(/\w{8,}/g) ?? [];
    };
    const repeated = new Set(wordsIn(again));
    return wordsIn(object).filter((word) => !repeated.has(word));
  });
  return [...whole.filter((value) => !stringAt(value)?.includes("\n")), ...words];
}

function mentionsTime(manifests: Manifest[], now: number): boolean {
  const time = new RegExp(
    String.raw`\d\d:\d\d:\d\d|${new Date(now).getFullYear()}(\D?\d\d){5}|${String(now).slice(0, 6)}\d{4}`,
  );
  return manifests.some(({ object }) => !isCrd(idOf(object)) && time.test(stringifyJson(object)));
}
