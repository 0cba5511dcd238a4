// What a run with a change has to know beyond the first render: what is generated, what is secret, and the notes.
import type { ClusterView } from "../../model/cluster-view.ts";
import { at, stringifyJson, type Json, type Scalar } from "../../model/json.ts";
import type { Manifest } from "../../model/manifest.ts";
import { idOf, type KubeObject } from "../../model/object.ts";
import { toFieldPaths } from "../../model/sensitive.ts";
import { secretValuePaths } from "../../redact/paths.ts";
import { splitDocuments } from "../manifests/documents.ts";
import type { Position } from "../manifests/lines.ts";
import type { LoadContext } from "../manifests/parse.ts";
import { kubectlScalar } from "../manifests/scalars.ts";
import { leavesOf, mustShow } from "../manifests/structure.ts";
import { parseYaml } from "../manifests/yaml.ts";
import { dataOf } from "./checksums.ts";
import type { Renderer } from "./first-render.ts";
import { derivedPositions, maskedNotes, renderWithOtherSecrets, type Render } from "./follow.ts";
import type { Release } from "./helm.ts";
import { keepGenerated } from "./keep.ts";
import { isTemplated } from "./output.ts";
import { lookupKey } from "./relay.ts";
import type { Values } from "./values.ts";

const PASSWORD = /pass|pw|secret|token|auth|cred/i;

/** Gives the manifests as they are to be applied, and the generated texts that may be secrets. */
export async function settle(
  all: Manifest[],
  release: Required<Release>,
  { helm, values, parse }: Renderer,
  view: ClusterView,
  context: LoadContext,
): Promise<{ manifests: Manifest[]; secrets: Scalar[] }> {
  const { clock, redactor, signal, emit } = context;
  const { relay } = release;
  const manifests = all.filter(({ source }) => isTemplated(source.file));
  const render = async (given: Values): Promise<Render> => {
    const { text, notes } = await helm.dryRun(release, given);
    return { manifests: await parse(text), notes };
  };
  const renderOnceApplied = async (objects: KubeObject[]): Promise<Manifest[] | undefined> => {
    for (const object of objects) {
      const { kind, name, namespace } = idOf(object);
      const key = lookupKey(kind, namespace || release.namespace, name);
      if (relay.missed.has(key)) relay.standIns.set(key, { ...object, data: dataOf(object) });
    }
    if (relay.standIns.size === 0) return undefined;
    return helm
      .dryRun({ ...release, isUpgrade: true }, values)
      .then(({ text }) => parse(text))
      .catch(() => undefined);
  };

  // Within one second, two renders would show the same time.
  if (mentionsTime(manifests, clock.now())) await clock.sleep(1000 - (clock.now() % 1000), signal);
  const [again, others] = await Promise.all([render(values), renderWithOtherSecrets(values, manifests, render)]);
  let defaults: Promise<string[]> | undefined;
  const kept = await keepGenerated(manifests, again.manifests, {
    view,
    given: textsIn(values.tree, (position, text) => values.secrets.has(text) || PASSWORD.test(position.join())),
    defaults: () => (defaults ??= helm.show("values").then(passwordsIn)),
    renderOnceApplied,
    now: clock.now(),
    emit,
  });

  const derived = derivedPositions(manifests, others);
  const settled = kept.map(({ manifest, generated, secret }, i) => {
    const isGenerated = (position: Position): boolean =>
      generated.some((field) => field.every((step, j) => step === position[j]));
    return withSecretsAt(
      manifest,
      [...secret, ...(derived[i] ?? []).filter((position) => !isGenerated(position))],
      context,
    );
  });
  const secrets = kept.flatMap(({ texts }) => texts);
  redactor.add(secrets);
  view.addNotes(maskedNotes(again.notes, others));
  return { manifests: [...all.filter(({ source }) => !isTemplated(source.file)), ...settled], secrets };
}

function withSecretsAt(manifest: Manifest, found: Position[], { redactor }: LoadContext): Manifest {
  const { object } = manifest;
  const hidden = new Set(secretValuePaths(object).map(([field]) => field));
  const positions = found.filter((position) => !mustShow(position) && !hidden.has(String(position[0])));
  for (const position of positions) {
    const value = at(object, ...position);
    // A file that holds a secret is mostly harmless text, which must not be masked wherever else it occurs.
    if (typeof value === "string" && !value.includes("\n")) redactor.add(value);
  }
  return positions.length === 0 ? manifest : { ...manifest, sensitive: toFieldPaths(object, positions), positions };
}

function mentionsTime(manifests: Manifest[], now: number): boolean {
  const time = new RegExp(
    String.raw`\d\d:\d\d:\d\d|${new Date(now).getFullYear()}(\D?\d\d){5}|${String(now).slice(0, 6)}\d{4}`,
  );
  return manifests.some(({ object }) => time.test(stringifyJson(object)));
}

function textsIn(tree: Json, comesFirst: (position: Position, text: string) => boolean): string[] {
  const texts = leavesOf(tree).flatMap((position) => {
    const value = at(tree, ...position) as Scalar;
    return typeof value === "boolean" || value === ""
      ? []
      : { text: String(value), first: comesFirst(position, String(value)) };
  });
  return [...new Set(texts.sort((a, b) => Number(b.first) - Number(a.first)).map(({ text }) => text))];
}

function passwordsIn(yaml: string): string[] {
  const trees = [...splitDocuments("values.yaml", yaml, false)].map((document) =>
    parseYaml(document, kubectlScalar, undefined, "as Helm"),
  );
  return textsIn(trees, (position) => PASSWORD.test(position.join()));
}
