// Keeps an object's identity and structure readable where whole inputs count as sensitive: in a file from sops, and in
// the provider, which cannot see Terraform's sensitive marks and so presumes that its inputs are secret.
import { at, entriesOf, isObject, type Json } from "../../model/json.ts";
import { withSensitive, type Manifest } from "../../model/manifest.ts";
import { toFieldPaths } from "../../model/sensitive.ts";
import type { Scope } from "../../model/values.ts";
import type { Redactor } from "../../redact/redactor.ts";
import { startsWith, type Position } from "./yaml.ts";
import type { ObjectCandidate } from "./check.ts";

// What identifies an object, a list item or a port, and the annotations that direct tfk8s.
const STRUCTURE = /^(apiVersion|kind|name|namespace|mountPath|protocol|port|\w*Port|(tfk8s\.io|helm\.sh)\/.*)$/;
const HOLDS_IDENTITY = /^(|apiVersion|kind|metadata(,(name|namespace|annotations(,tfk8s\.io\/.*)?))?)$/;

/**
 * Allows variables that are only presumed sensitive to set an object's identity. Other values from those variables stay
 * sensitive.
 */
export function withOpenStructure(candidate: ObjectCandidate, { vars }: Scope): ObjectCandidate {
  const isPresumed = (position: Position): boolean => {
    const within = candidate.references.filter((reference) => startsWith(reference.position, position));
    const names = within.flatMap(({ variables }) => variables);
    return names.length > 0 && names.every((name) => vars.get(name)?.presumed);
  };
  const sensitive = candidate.sensitive.flatMap((position) =>
    HOLDS_IDENTITY.test(position.join()) && isPresumed(position)
      ? valuePositions(at(candidate.value, ...position) ?? null, position)
      : [position],
  );
  return { ...candidate, sensitive };
}

/**
 * Unmarks an object's identity and its tfk8s.io annotations. sops encrypts every value by default, but these must be
 * printed and stored.
 */
export function withOpenIdentity(candidate: ObjectCandidate): ObjectCandidate {
  const referenced = new Set(candidate.references.map(({ position }) => position.join()));
  const sensitive = candidate.sensitive.filter((position) => !mustShow(position) || referenced.has(position.join()));
  return { ...candidate, sensitive };
}

export function mustShow(position: Position): boolean {
  return HOLDS_IDENTITY.test(position.join()) || position.join().startsWith("metadata,annotations,helm.sh/");
}

/**
 * Marks all of a manifest's values as sensitive, except its structure. Terraform marks a string as a whole, so any
 * value in it may be the secret.
 */
export function whollySensitive(manifest: Manifest, redactor: Redactor): Manifest {
  const positions = valuePositions(manifest.object, []);
  for (const position of positions) redactor.add(at(manifest.object, ...position));
  const references = manifest.references?.map((reference) => ({ ...reference, text: undefined }));
  return { ...withSensitive(manifest, toFieldPaths(manifest.object, positions)), references };
}

/** The positions of the scalars that `STRUCTURE` does not match. */
export function valuePositions(value: Json, position: Position): Position[] {
  return leavesOf(value, position).filter((leaf) => leaf[0] === "data" || !STRUCTURE.test(String(leaf.at(-1))));
}

/** The positions of all scalars. */
export function leavesOf(value: Json, position: Position = []): Position[] {
  if (Array.isArray(value)) return value.flatMap((item, i) => leavesOf(item, [...position, i]));
  if (isObject(value)) return entriesOf(value).flatMap(([key, item]) => leavesOf(item, [...position, key]));
  return value === null ? [] : [position];
}
