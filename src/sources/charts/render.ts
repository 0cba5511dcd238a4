// One revision of a chart as `helm install` or `helm upgrade` renders it, with what is generated and what is secret marked.
import { setImmediate } from "node:timers/promises";
import type { ClusterView } from "../../model/cluster-view.ts";
import { Failure } from "../../model/errors.ts";
import { at, equal, stringAt, stringifyJson, type Json } from "../../model/json.ts";
import { CRDS, isCrd, resourcesDefinedBy } from "../../model/kinds.ts";
import { crdDigestOf, type Manifest } from "../../model/manifest.ts";
import { idOf, type KubeObject } from "../../model/object.ts";
import type { LoadContext } from "../manifests/parse.ts";
import { valuePositions } from "../manifests/structure.ts";
import {
  derivedPositions,
  maskedNotes,
  renderWithOtherLookups,
  renderWithOtherSecrets,
  type RenderedManifests,
} from "./follow.ts";
import {
  counterparts,
  differingPositions,
  generatedKeys,
  isSecretKey,
  mayRevealSecret,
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

interface DryRuns {
  first: DryRun;
  withOtherSecrets: RenderedManifests[];
  /** Undefined if `lookup` found no Secret. */
  withOtherLookups?: RenderedManifests[];
}

export async function renderRevision(renderer: Renderer, revision: number, isUpgrade = revision > 1): Promise<Render> {
  const { helm, values, view, relay, context, parse } = renderer;
  const { clock, signal, redactor } = context;
  const release: ReleaseToRender = { ...view.stack, revision, isUpgrade, relay };
  const parsed = async (record: Json): Promise<DryRun> => {
    const { text, notes } = contentsOf(record);
    return { manifests: await parse(text), notes, record };
  };
  const dryRun = (given: Values, through = relay): Promise<DryRun> =>
    helm.dryRun({ ...release, relay: through }, given).then(parsed);
  const dryRuns = async (): Promise<DryRuns> => {
    const record = await helm.dryRun(release, values);
    // Helm runs again while its first output is parsed.
    const [withOtherLookups, rest] = await Promise.all([
      relay.hasShownSecret() ? renderWithOtherLookups(relay, (through) => dryRun(values, through)) : undefined,
      setImmediate(record)
        .then(parsed)
        .then(async (first) => ({
          first,
          withOtherSecrets: await renderWithOtherSecrets(values, first.manifests, dryRun),
        })),
    ]);
    return { ...rest, withOtherLookups };
  };

  // Only `helm template` prints the CRDs, and only a dry run knows the revision and prints the notes.
  const { templated, result } = await templateAnd(renderer, release, dryRuns);
  const { first, withOtherSecrets, withOtherLookups } = result;
  const crds = templated.filter(({ source }) => !isTemplated(source.file));
  // Within one second, two renders would show the same time.
  const showsTime = mentionsTime(first.manifests, clock.now());
  if (showsTime) await clock.sleep(1000 - (clock.now() % 1000), signal);
  const objectsOf = (manifests: Manifest[]): Json[] => manifests.map(({ object }) => object);
  const isConstant = !showsTime && equal(objectsOf(templated), objectsOf([...crds, ...first.manifests]));
  const second = isConstant ? first : await dryRun(values);

  const pairs = counterparts(first.manifests, second.manifests);
  const again = first.manifests.map((manifest) => pairs.get(manifest)?.object);
  const derived = derivedPositions(first.manifests, withOtherSecrets);
  const lookedUp = derivedPositions(first.manifests, withOtherLookups ?? []);
  const compared = withOtherLookups && counterparts(first.manifests, withOtherLookups[0]?.manifests ?? []);
  const manifests = first.manifests.map((manifest, i) => {
    const { object } = manifest;
    const generated = differingPositions(object, [again[i] ?? object]);
    const isGenerated = new Set(generated.map((position) => JSON.stringify(position)));
    const fromLookups = (lookedUp[i] ?? []).filter((position) => mayRevealSecret(object, position));
    const fromSecrets = [...(derived[i] ?? []), ...fromLookups].filter(
      (position) => !isGenerated.has(JSON.stringify(position)),
    );
    const marked = withGenerated(withHidden(manifest, fromSecrets), generated);
    redactor.add(hiddenTexts(marked, again[i] ?? object));
    // With nothing to compare it to, any of its values may be made from a Secret that `lookup` found.
    return compared && !compared.has(manifest) ? withHidden(marked, valuePositions(object, [])) : marked;
  });
  const otherNotes = withOtherLookups?.length === 0 ? [{ notes: "" }] : (withOtherLookups ?? []);
  const notes = redactor.redactProse(maskedNotes(first.notes, [second, ...withOtherSecrets, ...otherNotes]));
  const digested = crds.map((crd) => ({ ...crd, digest: crdDigestOf(crd) }));
  return { revision, manifests, crds: digested, notes, again, record: first.record };
}

/**
 * Runs `helm template`, and `dryRuns` on the cluster as it is with the CRDs that this shows. Helm installs `crds/` before
 * it renders, so the chart sees those kinds, and here also those of the other manifests.
 */
async function templateAnd(
  { helm, values, view, relay, others, parse }: Renderer,
  release: ReleaseToRender,
  dryRuns: () => Promise<DryRuns>,
): Promise<{ templated: Manifest[]; result: DryRuns }> {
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
  const expected = relay.expected.length;
  // An upgrade rarely brings new kinds, so its dry runs start at once.
  const early = release.isUpgrade ? dryRuns() : undefined;
  const rendering = render().catch(async (error: unknown) => {
    if (!(error instanceof Failure)) throw error;
    const crds = await helm
      .crds()
      .then(parse)
      .catch(() => []);
    if (expectKinds(crds)) return render();
    throw error;
  });
  await Promise.allSettled([rendering, early]);
  const templated = await rendering;
  const crds = templated.filter(({ source }) => !isTemplated(source.file));
  expectKinds(crds);
  for (const { object } of crds) relay.unmarkedCrds.add(object.metadata.name);
  const readsCrds = crds.length > 0 && relay.pathsBeside([]).some((path) => path.includes(`/${CRDS.plural}`));
  const isEarlyValid = relay.expected.length === expected && !readsCrds;
  return { templated, result: await (early && isEarlyValid ? early : dryRuns()) };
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
