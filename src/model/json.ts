import { isInteger, parse, stringify } from "lossless-json";

/** A bigint stands for an integer that a double would round. */
export type Scalar = boolean | number | bigint | string;
export type Json = null | Scalar | Json[] | JsonObject;
export interface JsonObject {
  [key: string]: Json | undefined;
}

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Reads a key that a user chose, which may be `__proto__` or `constructor`. */
export function own(object: JsonObject, key: string): Json | undefined {
  return Object.hasOwn(object, key) ? object[key] : undefined;
}

/** Writes a key that a user chose, which may be `__proto__`. */
export function put<T>(object: Record<string, T>, key: string, value: T): void {
  if (key !== "__proto__") object[key] = value;
  else Object.defineProperty(object, key, { value, enumerable: true, writable: true, configurable: true });
}

export function entriesOf(object: JsonObject): [string, Json][] {
  const entries: [string, Json][] = [];
  for (const key in object) if (object[key] !== undefined) entries.push([key, object[key]]);
  return entries;
}

type PathSegment = string | number;

export function at(value: Json | undefined, ...path: PathSegment[]): Json | undefined {
  return follow(value, path);
}

// This runs a hundred times for each object, mostly before it is optimised, where an iterator or a spread costs most.
function follow(value: Json | undefined, path: PathSegment[]): Json | undefined {
  for (let i = 0; i < path.length && value !== undefined; i++) {
    const segment = path[i] as PathSegment;
    if (typeof segment === "number") value = Array.isArray(value) ? value[segment] : undefined;
    else value = isObject(value) ? own(value, segment) : undefined;
  }
  return value;
}

export function stringAt(value: Json | undefined, ...path: PathSegment[]): string | undefined {
  const found = follow(value, path);
  return typeof found === "string" ? found : undefined;
}

export function numberAt(value: Json | undefined, ...path: PathSegment[]): number | undefined {
  const found = follow(value, path);
  return typeof found === "number" ? found : undefined;
}

export function objectAt(value: Json | undefined, ...path: PathSegment[]): JsonObject {
  const found = follow(value, path);
  return isObject(found) ? found : {};
}

export function listAt(value: Json | undefined, ...path: PathSegment[]): Json[] {
  const found = follow(value, path);
  return Array.isArray(found) ? found : [];
}

export function stringsAt(value: Json | undefined, ...path: PathSegment[]): string[] {
  return listAt(value, ...path).filter((item) => typeof item === "string");
}

/** Every string, number and boolean within a value. */
export function scalarsOf(root: Json | undefined): Scalar[] {
  const scalars: Scalar[] = [];
  const visit = (value: Json | undefined): void => {
    if (value === undefined || value === null) return;
    if (typeof value === "object") Object.values(value).forEach(visit);
    else scalars.push(value);
  };
  visit(root);
  return scalars;
}

export function equal(a: Json | undefined, b: Json | undefined): boolean {
  if (a === b) return true;
  if (Array.isArray(a)) return Array.isArray(b) && a.length === b.length && a.every((item, i) => equal(item, b[i]));
  if (!isObject(a) || !isObject(b)) return false;
  for (const key in a) if (!equal(a[key], own(b, key))) return false;
  for (const key in b) if (b[key] !== undefined && !Object.hasOwn(a, key)) return false;
  return true;
}

// With the first digits spelt out, V8 skips through the text several times as fast as it does for `LONG_INTEGER`.
const SIXTEEN_DIGITS = /\d\d\d\d\d\d\d\d\d{8}/;
const LONG_INTEGER = /[:,[]\s*-?\d{16,}\s*[,\]}]/;

/** Like `JSON.parse`, but 64-bit integers stay exact. Its errors quote the input, so never show them. */
export function parseJson(text: string): Json {
  const rounded = JSON.parse(text) as Json;
  if (!SIXTEEN_DIGITS.test(text) || !LONG_INTEGER.test(text)) return rounded;
  const parseNumber = (digits: string): number | bigint =>
    isInteger(digits) && !Number.isSafeInteger(Number(digits)) ? BigInt(digits) : Number(digits);
  return withExactIntegers(rounded, parse(text, null, { parseNumber, onDuplicateKey: (key) => key.newValue }));
}

// The exact parser loses keys named `__proto__`, so it supplies only the integers.
function withExactIntegers(rounded: Json, exact: unknown): Json {
  if (typeof exact === "bigint") return exact;
  if (Array.isArray(rounded) && Array.isArray(exact))
    return rounded.map((item, i) => withExactIntegers(item, exact[i]));
  if (!isObject(rounded) || !isObject(exact)) return rounded;
  return Object.fromEntries(entriesOf(rounded).map(([key, item]) => [key, withExactIntegers(item, own(exact, key))]));
}

export function tryParseJson(text: string): Json | undefined {
  try {
    return parseJson(text);
  } catch {
    return undefined;
  }
}

export function stringifyJson(value: unknown, indent?: number): string {
  try {
    return JSON.stringify(value, null, indent);
  } catch {
    // The built-in, which is several times faster, refuses bigints.
    return stringify(value, null, indent) ?? "null";
  }
}

/** The same value with its keys in order, for text that must not depend on how a file was laid out. */
export function sortKeys(value: Json): Json {
  if (Array.isArray(value)) return value.map(sortKeys);
  if (!isObject(value)) return value;
  const sorted: JsonObject = {};
  for (const key of Object.keys(value).sort()) {
    const item = value[key];
    if (item !== undefined) put(sorted, key, sortKeys(item));
  }
  return sorted;
}
