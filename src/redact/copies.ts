// Finds copies of secrets in manifests, such as a password repeated in a ConfigMap, and marks their paths as sensitive.
import { decodedData } from "../model/base64.ts";
import { memoized } from "../model/collections.ts";
import {
  at,
  entriesOf,
  isObject,
  objectAt,
  scalarsOf,
  stringAt,
  type Json,
  type JsonObject,
  type Scalar,
} from "../model/json.ts";
import { declaredPaths, type Manifest } from "../model/manifest.ts";
import type { KubeObject } from "../model/object.ts";
import type { FieldPath } from "../model/sensitive.ts";
import { holdsUnknown, type Scope } from "../model/values.ts";
import { endsHere, pathsInField, pathsInItem, pathTree, secretValuePaths, valuesAt, type PathTree } from "./paths.ts";
import { createRedactor, MASK, SHORTEST_IN_TEXT, spellings, type Redactor } from "./redactor.ts";

// Fields that are never marked as copies. An object's identity, owners and directives must be readable in the
// last-applied annotation. A CRD's schema holds no values, and would be most of the text to search.
const STRUCTURE =
  /^(apiVersion|kind|name|namespace|ownerReferences|openAPIV3Schema|app\.kubernetes\.io\/managed-by)$|(tfk8s\.io|helm\.sh|k14s\.io|fluxcd\.io|sigs\.k8s\.io|argocd\.argoproj\.io|config\.kubernetes\.io)\//;
// The repository, and then a tag, a digest or both.
const IMAGE = /^((?:[\w.-]+(?::\d+)?\/)?[\w./-]+)(?=[:@])(?::[\w.-]+)?(?:@sha\d+:[\da-f]+)?$/;
// Smaller numbers, such as counts and ports, are never taken for copies of a secret.
const SMALLEST_SECRET_NUMBER = 100_000;

/**
 * Adds sensitive paths to each manifest: a Secret's values, and every copy of those or of a sensitive variable or
 * output. The result depends only on `manifests` and `scope`, so a saved plan finds the same copies. `redactor` is told
 * which images may be shown.
 */
export function withCopiesMarked(manifests: Manifest[], scope: Scope, redactor?: Redactor): Manifest[] {
  const inputs = [...scope.vars.values(), ...scope.outputs.values()]
    .filter(({ sensitive }) => sensitive)
    // Terraform marks a whole map as sensitive if one value in it is. Skip its short values, which are mostly words
    // such as "default".
    .flatMap(({ value, presumed }) =>
      scalarsOf(value).filter((part) => (part === value && !presumed) || String(part).length >= SHORTEST_IN_TEXT),
    );
  const secrets = secretsAmong(inputs, manifests);
  if (!secrets) return manifests;
  addVariableNames(scope, secrets.all);
  return manifests.map((manifest) => copiesMarked(manifest, secrets, redactor));
}

/** Like `withCopiesMarked`, but the only secrets to look for are the values of these Secrets. */
export function withCopiesOfSecrets(secrets: KubeObject[], manifests: Manifest[], redactor: Redactor): Manifest[] {
  const values = secretsAmong(
    [],
    secrets.map((object) => ({ object })),
  ) ?? { all: createRedactor(), inputs: createRedactor() };
  for (const { object } of manifests) addObjectNames(object, values.all);
  const isPlain = ({ object }: Manifest): boolean => secrets.length === 0 && secretValuePaths(object).length === 0;
  return manifests.map((manifest) => (isPlain(manifest) ? manifest : copiesMarked(manifest, values, redactor)));
}

/** Completes the sensitive paths of `manifests` with every copy of a secret that `others` hold. */
export function withCopiesOf<T extends Manifest>(others: Manifest[], manifests: T[]): T[] {
  const inputs = others
    .flatMap((manifest) => declaredValuesOf(manifest))
    .filter((value) => String(value).length >= SHORTEST_IN_TEXT && value !== MASK);
  const secrets = secretsAmong(inputs, others);
  if (!secrets) return manifests;
  for (const { object } of manifests) addNames(object, secrets.all);
  return manifests.map((manifest) => ({ ...manifest, ...copiesMarked(manifest, secrets) }));
}

function declaredValuesOf(manifest: Manifest): Scalar[] {
  const { object, positions } = manifest;
  return scalarsOf(
    positions?.map((position) => at(object, ...position) ?? null) ?? valuesAt(object, declaredPaths(manifest)),
  );
}

interface Secrets {
  all: Redactor;
  /** Only the values of sensitive variables and outputs. */
  inputs: Redactor;
}

/** Undefined if there are none. */
function secretsAmong(inputs: Scalar[], manifests: Pick<Manifest, "object">[]): Secrets | undefined {
  const redactorOf = (values: Scalar[]): Redactor => {
    const redactor = createRedactor(spellings);
    const known = values.filter((value) => !holdsUnknown(value) && value !== MASK);
    redactor.add([...known, ...known.map((value) => String(value).trim())]);
    // Memoised, since most keys and values occur in many manifests.
    return { ...redactor, redactCopies: memoized(redactor.redactCopies) };
  };
  const values = [...manifests.flatMap(({ object }) => secretValuesOf(object)), ...inputs];
  if (values.length === 0) return undefined;
  const all = redactorOf(values);
  for (const { object } of manifests) addNames(object, all);
  return { all, inputs: redactorOf(inputs) };
}

function copiesMarked(manifest: Manifest, secrets: Secrets, redactor?: Redactor): Manifest {
  return withPositions(withCopies(manifest, secrets, redactor), secrets.all);
}

/** Adds the exact positions of copies inside lists, where a sensitive path cannot tell unnamed items apart. */
function withPositions(manifest: Manifest, secrets: Redactor): Manifest {
  const known = declaredPaths(manifest).length === 0 ? [] : manifest.positions;
  if (!known || !manifest.sensitive.some((path) => path.includes(null))) return manifest;
  const positions = [...known];
  const visit = (value: Json, position: (string | number)[]): void => {
    if (Array.isArray(value)) value.forEach((item, i) => visit(item, [...position, i]));
    else if (isObject(value)) {
      for (const [key, item] of entriesOf(value)) if (key !== "openAPIV3Schema") visit(item, [...position, key]);
    } else if (position.some((step) => typeof step === "number")) {
      const text = String(value);
      const key = String(position.at(-1));
      if (secrets.isCopy(text, key) || secrets.redact(text) !== text) positions.push(position);
    }
  };
  visit(manifest.object, []);
  return { ...manifest, positions };
}

/** A Secret's values, as they are written and decoded. */
export function secretValuesOf(object: JsonObject): Scalar[] {
  if (secretValuePaths(object).length === 0) return [];
  const decoded = decodedData(object).map(([, bytes]) => bytes.toString());
  return scalarsOf([object.data ?? null, object.stringData ?? null, decoded]);
}

function addObjectNames({ apiVersion, kind, metadata }: KubeObject, redactor: Redactor): void {
  for (const name of [apiVersion, kind, metadata.name, stringAt(metadata, "namespace")])
    if (name) redactor.addName(name);
}

/** Tells the redactor what needs no masking: the object's names, and the ordinary words among a Secret's values. */
export function addNames(object: KubeObject, redactor: Redactor): void {
  addObjectNames(object, redactor);
  if (secretValuePaths(object).length === 0) return;
  for (const [key, bytes] of decodedData(object)) redactor.addKey(key, bytes.toString());
  for (const [key, value] of entriesOf(objectAt(object.stringData))) redactor.addKey(key, value);
}

/** Tells the redactor which sensitive variables and outputs are ordinary words. */
export function addVariableNames({ vars, outputs }: Scope, redactor: Redactor): void {
  const add = (key: string, value: Json): void => {
    if (isObject(value)) for (const entry of entriesOf(value)) add(...entry);
    else redactor.addKey(key, value);
  };
  for (const [name, { value, sensitive }] of [...vars, ...outputs]) if (sensitive) add(name, value);
}

function withCopies(manifest: Manifest, { all: secrets, inputs }: Secrets, redactor?: Redactor): Manifest {
  const known = [...manifest.sensitive, ...secretValuePaths(manifest.object)];
  const copies = new Map<string, FieldPath>();
  const sensitiveKeys = [...(manifest.sensitiveKeys ?? [])];
  const path: FieldPath = [];
  const mark = (): unknown => copies.set(JSON.stringify(path), [...path]);
  const holdsSecret = (text: string): boolean => secrets.redactCopies(text) !== text;
  // `label` names the value: its key, its `env` entry's name, or the argument before it.
  const visit = (value: Json, hidden: PathTree, label = ""): void => {
    if (endsHere(hidden)) return;
    if (Array.isArray(value)) {
      for (const [i, item] of value.entries()) {
        const [name, below] = [stringAt(item, "name"), pathsInItem(hidden, item)];
        const isNamed = name !== undefined && !endsHere(pathsInField(below, "name")) && !holdsSecret(name);
        path.push(isNamed ? { name } : null);
        visit(item, below, stringAt(value[i - 1]) ?? label);
        path.pop();
      }
    } else if (isObject(value)) {
      for (const [key, item] of entriesOf(value)) {
        // `STRUCTURE` does not apply to a ConfigMap's keys, which users choose, or to a `name` that contains a secret.
        const isText = path[0] === "data" || (key === "name" && typeof item === "string" && holdsSecret(item));
        if (!isText && STRUCTURE.test(key)) continue;
        path.push(key);
        // A key of only letters is taken for a field name, even if a secret has the same spelling.
        if (/[^a-z]/i.test(key) && holdsSecret(key)) {
          sensitiveKeys.push(key);
          mark();
        } else visit(item, pathsInField(hidden, key), (key === "value" && stringAt(value, "name")) || key);
        path.pop();
      }
    } else if (typeof value === "string") {
      if (!secrets.isCopy(value, label) && !holdsSecret(value)) return;
      // An application's Secret often holds its version among its settings, which does not make the image a secret.
      const [, repository] = (path.at(-1) === "image" && IMAGE.exec(value)) || [];
      const isInput = inputs.isCopy(value, label) || inputs.redactCopies(value) !== value;
      if (repository === undefined || isInput || holdsSecret(repository)) mark();
      else redactor?.addName(value);
    } else if (Number(value) >= SMALLEST_SECRET_NUMBER && secrets.isCopy(String(value), label)) mark();
  };
  visit(manifest.object, pathTree(known));
  const sensitive = [...known, ...copies.values()];
  if (sensitive.length === manifest.sensitive.length) return manifest;
  return { ...manifest, sensitive, declared: declaredPaths(manifest), sensitiveKeys };
}
