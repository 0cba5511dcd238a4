import { digestOf } from "../model/digest.ts";
import { entriesOf, isObject, stringifyJson, type Json, type JsonObject } from "../model/json.ts";
import type { KubeObject } from "../model/object.ts";
import { MASK } from "../redact/redactor.ts";
import type { FieldPath } from "../model/sensitive.ts";
import { endsHere, pathsInField, pathsInItem, type PathTree } from "../redact/paths.ts";
import { fieldStrategy, itemStrategy, type MergeStrategy } from "./strategy.ts";
import { changeFields, type Field } from "./values.ts";

// What an annotation stores in place of a value that is secret or too large:
//   (sensitive)              a secret value
//   (sensitive #0123456789)  a secret map key or list key, which the merge has to find again in the live object
//   (omitted #0123456789)    a large value

const HIDDEN_KEY = "(sensitive #";
const OMITTED = "(omitted #";
const DIGEST_LENGTH = 10;
// Neither map keys nor the fields that identify list items are longer in practice.
const LONGEST_KEY = 1024;

export function isHiddenKey(value: Field): boolean {
  return typeof value === "string" && value.startsWith(HIDDEN_KEY);
}

export function isOmitted(value: Field): boolean {
  return typeof value === "string" && value.startsWith(OMITTED);
}

export function omitted(value: Json): string {
  return `${OMITTED}${digestOf(value).slice(0, DIGEST_LENGTH)})`;
}

export function hasPlaceholders(value: Field): boolean {
  if (Array.isArray(value)) return value.some(hasPlaceholders);
  if (isObject(value)) return entriesOf(value).some(([key, item]) => isHiddenKey(key) || hasPlaceholders(item));
  return value === MASK || isHiddenKey(value) || isOmitted(value);
}

/**
 * The placeholder for a secret key. The digest reveals nothing, since whoever can read it can also read the key in the
 * same object.
 */
function hiddenKey(key: Json, owner: KubeObject): string {
  if (typeof key === "string" && isHiddenKey(key)) return key;
  return `${HIDDEN_KEY}${digestOf([owner.kind, owner.metadata.name, key]).slice(0, DIGEST_LENGTH)})`;
}

/** A sorted list of the paths with secret keys hidden, or undefined if there are none. */
export function storedPaths(paths: FieldPath[], secretKeys: Set<string>, owner: KubeObject): Json[] | undefined {
  if (paths.length === 0) return undefined;
  const masked = paths.map((path) =>
    path.map((step) => (typeof step === "string" && secretKeys.has(step) ? hiddenKey(step, owner) : step)),
  );
  const byText = new Map(masked.map((path) => [JSON.stringify(path), path]));
  return [...byText].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, path]) => path);
}

/** The value with nothing secret left in it, but with every key that the merge needs. */
export function withPlaceholders(
  root: Json,
  { paths: rootPaths, keys: secretKeys = new Set() }: { paths: PathTree; keys?: Set<string> },
  rootStrategy: MergeStrategy,
  owner: KubeObject,
): Json {
  const mask = (value: Json, paths: PathTree, strategy: MergeStrategy, listKey: string[] = []): Json => {
    if (paths.length === 0 || value === null || value === "") return value;
    const isSecret = endsHere(paths);
    if (Array.isArray(value) && (strategy.key || !isSecret)) {
      return value.map((item) => {
        const below = pathsInItem(paths, item);
        if (strategy.key?.length === 0 && endsHere(below)) return hiddenKey(item, owner);
        return mask(item, below, itemStrategy(strategy), strategy.key);
      });
    }
    if (!isObject(value)) return isSecret ? MASK : value;
    const entries = entriesOf(value).map(([key, item]): [string, Json] => {
      const below = pathsInField(paths, key);
      if (listKey.includes(key)) return [key, endsHere(below) ? hiddenKey(item, owner) : item];
      const isSecretKey = isSecret || secretKeys.has(key);
      return [isSecretKey ? hiddenKey(key, owner) : key, mask(item, below, fieldStrategy(strategy, key))];
    });
    return Object.fromEntries(entries);
  };
  return mask(root, rootPaths, rootStrategy);
}

/** Puts back each hidden key that occurs in one of the objects. */
export function revealKeys(stored: JsonObject, objects: [KubeObject, ...KubeObject[]]): JsonObject {
  const keys = new Map<string, Json>();
  const note = (value: Json): void => {
    if (Array.isArray(value)) value.forEach(note);
    else if (isObject(value)) entriesOf(value).flat().forEach(note);
    else if (String(value).length <= LONGEST_KEY) keys.set(hiddenKey(value, objects[0]), value);
  };
  const reveal = (value: Json): Json => {
    if (Array.isArray(value)) return value.map(reveal);
    if (isObject(value)) return revealMap(value);
    if (typeof value !== "string" || !isHiddenKey(value)) return value;
    if (keys.size === 0) objects.forEach(note);
    return keys.get(value) ?? value;
  };
  const revealMap = (map: JsonObject): JsonObject =>
    Object.fromEntries(entriesOf(map).map(([key, item]) => [reveal(key) as string, reveal(item)]));
  return revealMap(stored);
}

export function mentionsHiddenKeys(text: string): boolean {
  return text.includes(HIDDEN_KEY);
}

/**
 * Replaces long strings, and long lists that do not merge by key, with digests. The merge needs to know only that they
 * exist.
 */
export function omitLongValues(value: Json, strategy: MergeStrategy, longest: number): Json {
  if (isObject(value)) {
    return changeFields(
      value,
      Object.keys(value),
      (item, field) => item && omitLongValues(item, fieldStrategy(strategy, field), longest),
    );
  }
  if (!Array.isArray(value) || !strategy.key) return stringifyJson(value).length > longest ? omitted(value) : value;
  return value.map((item) => {
    if (!isObject(item)) return item;
    const fields = Object.keys(item).filter((field) => !strategy.key?.includes(field));
    return changeFields(
      item,
      fields,
      (part, field) => part && omitLongValues(part, fieldStrategy(itemStrategy(strategy), field), longest),
    );
  });
}
