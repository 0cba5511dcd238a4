// A chart may call `randAlphaNum`, `genCA` or `now`. Two renders of the same input show which fields it generates.
// That decides what is hidden and what is asked about. It never decides a value.
import { groupBy } from "../../model/collections.ts";
import { at, equal, stringAt } from "../../model/json.ts";
import { isSecret } from "../../model/kinds.ts";
import type { Manifest } from "../../model/manifest.ts";
import { idOf, type KubeObject } from "../../model/object.ts";
import { toFieldPaths } from "../../model/sensitive.ts";
import { withoutPaths } from "../../redact/paths.ts";
import type { Position } from "../manifests/yaml.ts";
import { leavesOf, mustShow } from "../manifests/structure.ts";

const TIME = /^(\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d/;
const CHECKSUM = /^[\da-f]{40,64}$/;

/** For each manifest, the one that another render has in its place: by its name, or else by its order in its file. */
export function counterparts(manifests: Manifest[], others: Manifest[]): Map<Manifest, Manifest> {
  const pairs = new Map<Manifest, Manifest>();
  const inFile = ({ source, object }: Manifest): string => `${source.file} ${object.kind}`;
  const byName = (manifest: Manifest): string => `${inFile(manifest)} ${manifest.object.metadata.name}`;
  const byNamespace = (manifest: Manifest): string => `${byName(manifest)} ${idOf(manifest.object).namespace}`;
  for (const keyOf of [byNamespace, byName, inFile]) {
    const taken = new Set(pairs.values());
    const free = groupBy(
      others.filter((other) => !taken.has(other)),
      keyOf,
    );
    for (const manifest of manifests) {
      const other = pairs.has(manifest) ? undefined : free.get(keyOf(manifest))?.shift();
      if (other) pairs.set(manifest, other);
    }
  }
  return pairs;
}

/** The positions of the object's scalars that any of the others does not repeat. */
export function differingPositions(object: KubeObject, others: KubeObject[]): Position[] {
  const different = others.filter((other) => !equal(object, other));
  if (different.length === 0) return [];
  return leavesOf(object).filter((position) =>
    different.some((one) => at(one, ...position) !== at(object, ...position)),
  );
}

/** Adds positions to those that are generated, and hides the ones that may be secrets. */
export function withGenerated(manifest: Manifest, positions: Position[]): Manifest {
  if (positions.length === 0) return manifest;
  const all = [...(manifest.generated ?? []), ...positions];
  const generated = [...new Map(all.map((position) => [JSON.stringify(position), position])).values()];
  const secret = positions.filter((position) => mayBeSecret(manifest.object, position));
  return { ...withHidden(manifest, secret), generated };
}

/** Names, times, and the checksums and restart stamps of a Pod template are not. */
function mayBeSecret(object: KubeObject, position: Position): boolean {
  const isName = position.at(-1) === "name" && !/data$/i.test(String(position[0]));
  const isOnPodTemplate = position.length > 3 && position.at(-3) === "metadata";
  return !isName && !isOnPodTemplate && !TIME.test(stringAt(object, ...position) ?? "");
}

/** For a field that is made from a Secret's data. On a Pod template, only a checksum is shown. */
export function mayRevealSecret(object: KubeObject, position: Position): boolean {
  const isOnPodTemplate = position.length > 3 && position.at(-3) === "metadata";
  return isOnPodTemplate ? !CHECKSUM.test(stringAt(object, ...position) ?? "") : mayBeSecret(object, position);
}

/** Makes these positions sensitive, except what names the object. A Secret's data is hidden anyway. */
export function withHidden(manifest: Manifest, found: Position[]): Manifest {
  const { object, sensitive, declared } = manifest;
  const hidden = found.filter((position) => !mustShow(position) && !isSecretKey(object, position));
  const paths = toFieldPaths(object, hidden);
  if (paths.length === 0) return manifest;
  const known = sensitive.length === 0 ? [] : manifest.positions;
  return {
    ...manifest,
    sensitive: [...sensitive, ...withoutPaths(paths, sensitive)],
    declared: declared && [...declared, ...withoutPaths(paths, declared)],
    positions: known && [...known, ...hidden],
  };
}

export function isSecretKey(object: KubeObject, position: Position): boolean {
  return position[0] === "data" && isSecret(idOf(object));
}

/** The keys of a Secret whose values the chart generated. */
export function generatedKeys({ object, generated = [] }: Manifest): string[] {
  return generated.filter((position) => isSecretKey(object, position)).map(([, key]) => String(key));
}
