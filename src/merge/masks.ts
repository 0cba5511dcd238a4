import { at, equal, scalarsOf, type Json } from "../model/json.ts";
import { declaredPaths, type Manifest } from "../model/manifest.ts";
import type { KubeObject } from "../model/object.ts";
import { secretValuesOf } from "../redact/copies.ts";
import { pathTree, secretValuePaths, valuesAt, withoutPaths, type PathTree } from "../redact/paths.ts";
import { copiesIn, readAnnotations, type StoredAnnotation } from "./annotation.ts";

/** Where one object holds secrets, according to its manifest and its annotations. */
export interface MaskedPaths {
  paths: PathTree;
  /** The map keys that are themselves secret. */
  keys: Set<string>;
}

/** What must be masked in one object: its secret paths, and what they hold. */
export interface Masks extends MaskedPaths {
  /** The old and new values at those paths, as text. A Secret's values are also included decoded. */
  values: Set<string>;
  /** The manifest's strings that are sensitive only because they contain a copy of a secret. */
  withCopies: Set<Json>;
  /** The manifest's harmless list items that a sensitive path covers only because the list's items have no names. */
  beside: Set<Json>;
}

/** The part of `masksFor` that needs no values. */
export function maskedPathsOf(object: KubeObject, manifest?: Manifest): MaskedPaths {
  const given = manifest && manifest.object !== object ? [object, manifest.object] : [object];
  return pathsNamedIn(given, annotationsOf(given), manifest);
}

function annotationsOf(objects: KubeObject[]): StoredAnnotation[] {
  return objects.flatMap((object) => readAnnotations(object, objects));
}

function pathsNamedIn([first]: KubeObject[], stored: StoredAnnotation[], manifest: Manifest | undefined): MaskedPaths {
  const secretValues = first ? secretValuePaths(first) : [];
  // A Secret's keys are named even when all of its data came from one sensitive value.
  const paths = [...(manifest?.sensitive ?? []), ...stored.flatMap(({ sensitive }) => sensitive)].filter(
    (path) => !secretValues.some(([block]) => equal(path, [block ?? null])),
  );
  const keys = new Set([...(manifest?.sensitiveKeys ?? []), ...stored.flatMap(({ secretKeys }) => secretKeys)]);
  return { paths: pathTree([...paths, ...secretValues]), keys };
}

export function masksFor(objects: (KubeObject | undefined)[], manifest: Manifest | undefined): Masks {
  const given = [...objects, manifest?.object].filter((object) => object !== undefined);
  const stored = annotationsOf(given);
  const { paths, keys } = pathsNamedIn(given, stored, manifest);
  const own = manifest ? copiesIn(manifest) : [];
  const exact = [...own, ...stored.flatMap(({ copies }) => copies)].filter((path) => !path.includes(null));
  const declared = [
    ...(manifest ? declaredPaths(manifest) : []),
    ...stored.flatMap(({ sensitive, copies }) => withoutPaths(sensitive, copies)),
  ];
  const found = given.flatMap((object) => [
    ...scalarsOf(valuesAt(object, declared)),
    ...secretValuesOf(object),
    // Skip lists and multi-line values that contain a copy. They are mostly harmless text, which must not be masked
    // elsewhere.
    ...scalarsOf(valuesAt(object, exact)).filter((value) => !String(value).includes("\n")),
  ]);
  const values = new Set([...keys, ...found.filter((value) => typeof value !== "boolean").map(String)]);
  values.delete("");
  const withCopies = new Set(valuesAt(manifest?.object, own));
  for (const value of valuesAt(manifest?.object, declared)) withCopies.delete(value);
  return { paths, keys, values, withCopies, beside: besideSecrets(manifest) };
}

function besideSecrets(manifest: Manifest | undefined): Set<Json> {
  if (!manifest?.positions?.length || secretValuePaths(manifest.object).length > 0) return new Set();
  const { object, sensitive, positions } = manifest;
  const within = (isInexact: boolean): Json[] =>
    valuesAt(
      object,
      sensitive.filter((path) => path.includes(null) === isInexact),
    );
  const secrets = new Set<Json>(
    scalarsOf([...within(false), ...positions.map((position) => at(object, ...position) ?? null)]),
  );
  return new Set(within(true).filter((value) => typeof value !== "object" && !secrets.has(value)));
}
