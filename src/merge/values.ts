// Reads, changes and compares JSON values as the API server stores them.
import { equal, isObject, own, put, type Json, type JsonObject } from "../model/json.ts";
import { fieldStrategy, itemStrategy, PLAIN, type MergeStrategy } from "./strategy.ts";

/** A field that may be absent. */
export type Field = Json | undefined;

export function fieldOf(value: Field, field: string): Field {
  return isObject(value) ? own(value, field) : undefined;
}

export function fieldsOf(...values: Field[]): Set<string> {
  const fields = new Set<string>();
  for (const value of values) if (isObject(value)) for (const field in value) fields.add(field);
  return fields;
}

export function isEmpty(value: Field): boolean {
  return Array.isArray(value) ? value.length === 0 : isObject(value) && Object.keys(value).length === 0;
}

/** The map with each of the fields set to what `change` gives, or removed. It is copied only if something changes. */
export function changeFields<T extends JsonObject>(
  map: T,
  fields: Iterable<string>,
  change: (value: Field, field: string) => Field,
): T {
  let result = map;
  for (const field of fields) {
    const old = own(map, field);
    const value = change(old, field);
    if (value === old) continue;
    if (result === map) result = { ...map };
    if (value === undefined) delete result[field];
    else put(result, field, value);
  }
  return result;
}

export function withField<T extends JsonObject>(map: T, field: string, value: Field): T {
  return changeFields(map, [field], () => value);
}

/**
 * Returns `old` if `list` has the identical items, and otherwise `list`. An unchanged value thus keeps its identity,
 * and is cheap to compare.
 */
export function reusing(old: Json[], list: Json[]): Json[] {
  return old.length === list.length && list.every((item, i) => item === old[i]) ? old : list;
}

/** The server's response to a write. To save memory, top-level maps that equal the sent ones are shared with `sent`. */
export function sharingWith<T extends JsonObject>(sent: JsonObject, answer: T): T {
  const same = Object.entries(sent).filter(([field, value]) => isObject(value) && equal(value, own(answer, field)));
  return { ...answer, ...Object.fromEntries(same) };
}

/**
 * Removes nulls, except where the strategy keeps them. Elsewhere the server would store a null as an empty string, or
 * refuse it.
 */
export function withoutNulls(value: Json, strategy: MergeStrategy = PLAIN): Json {
  if (Array.isArray(value))
    return reusing(
      value,
      value.map((item) => withoutNulls(item, itemStrategy(strategy))),
    );
  if (!isObject(value)) return value;
  return changeFields(value, Object.keys(value), (item, field) => {
    if (item === undefined) return undefined;
    const below = strategy.keepsNulls ? fieldStrategy(strategy, field) : PLAIN;
    return item === null && !below.keepsNulls ? undefined : withoutNulls(item, below);
  });
}

export function hasNulls(value: Json): boolean {
  return withoutNulls(value) !== value;
}

/** True if the server would certainly store `desired` as `live`, given its defaults and its normalisation. */
export function isStoredAs(live: Field, desired: Field, strategy: MergeStrategy): boolean {
  if (live === desired) return true;
  if (strategy.custom) return equal(live, desired);
  if (strategy.assigned && (desired === "" || desired === 0)) return true;
  if (Array.isArray(live) && Array.isArray(desired))
    return (
      live.length === desired.length && live.every((item, i) => isStoredAs(item, desired[i], itemStrategy(strategy)))
    );
  if (isObject(live) && isObject(desired)) {
    return [...fieldsOf(live, desired)].every((field) =>
      isFieldStoredAs(own(live, field), own(desired, field), strategy, field),
    );
  }
  return (
    (isDropped(live, strategy) && isDropped(desired, strategy)) ||
    (strategy.quantity === true && sameQuantity(live, desired))
  );
}

function isFieldStoredAs(live: Field, desired: Field, parent: MergeStrategy, field: string): boolean {
  const byDefault = fieldOf(parent.defaults, field);
  return isStoredAs(live ?? byDefault, desired ?? byDefault, fieldStrategy(parent, field));
}

// True for a value that the server does not store. An empty struct is stored: `emptyDir: {}` has a meaning.
function isDropped(value: Field, strategy: MergeStrategy): boolean {
  if (value === undefined || value === null) return true;
  return isEmpty(value) && (Array.isArray(value) || strategy.each !== undefined);
}

const QUANTITY = /^([+-]?)(?=\.?\d)(\d{0,30})(?:\.(\d{0,30}))?(?:([KMGTPE])i|([numkMGTPE])|[eE]([+-]?\d{1,2}))?$/;
const DECIMAL_PREFIXES = "num_kMGTPE";
const BINARY_PREFIXES = "_KMGTPE";
// Amounts are multiplied by 10 to this power, which makes a whole number of anything that the pattern accepts.
const SCALE = 130;

/** Whether two spellings, such as `0.5` and `500m`, stand for one amount. */
export function sameQuantity(a: Json | undefined, b: Json | undefined): boolean {
  const amount = scaledAmount(a);
  return amount !== undefined && amount === scaledAmount(b);
}

function scaledAmount(value: Json | undefined): bigint | undefined {
  const match = typeof value === "object" || value === undefined ? null : QUANTITY.exec(String(value));
  if (!match) return undefined;
  const [, sign = "", whole = "", fraction = "", binary = "_", decimal = "_", exponent = "0"] = match;
  const tens = SCALE - fraction.length + Number(exponent) + 3 * (DECIMAL_PREFIXES.indexOf(decimal) - 3);
  return BigInt(sign + whole + fraction) * 10n ** BigInt(tens) * 1024n ** BigInt(BINARY_PREFIXES.indexOf(binary));
}
