// Terraform's values as JSON, and how they compare.
import { Decimal as Exact } from "decimal.js";
import { entriesOf, isObject, type Json } from "../../model/json.ts";
import type { ValuePath } from "../../operator/references.ts";
import type { Message } from "../../tfplugin/messages.ts";
import { Decimal, Dynamic, isTfObject, isUnknown, isWhollyKnown, memberType } from "../../tfplugin/values.ts";
import type { TfObject, TfType, TfValue } from "../../tfplugin/values.ts";
import { mapNested, objectOf, unsetValue, type SchemaFields } from "./schema.ts";

export function pathFrom({ steps = [] }: Message<"Path"> = {}): ValuePath {
  return steps.map(({ name, key, index }) => name ?? key ?? index ?? 0);
}

const isSet = (type: TfType): boolean => type[0] === "set";

/**
 * Equal values give equal text: keys and sets are sorted, and numbers keep every digit. What is unknown becomes null.
 * With `typed`, a dynamic value carries its type, as in a state file.
 */
export function jsonText(value: TfValue, type: TfType, typed = false): string {
  if (value instanceof Dynamic) {
    const text = jsonText(value.value, value.type, typed);
    return typed ? `{"type":${JSON.stringify(value.type)},"value":${text}}` : text;
  }
  if (value === null || isUnknown(value)) return "null";
  if (typeof value === "string" || typeof value === "boolean") return JSON.stringify(value);
  if (value instanceof Decimal) return new Exact(value.digits).toFixed();
  if (typeof value !== "object")
    return Number.isSafeInteger(value) ? String(value) : new Exact(String(value)).toFixed();
  if (Array.isArray(value)) {
    const items = value.map((item, i) => jsonText(item, memberType(type, i), typed));
    return `[${(isSet(type) ? items.sort() : items).join(",")}]`;
  }
  const member = (key: string): string =>
    `${JSON.stringify(key)}:${jsonText(value[key] ?? null, memberType(type, key), typed)}`;
  return `{${Object.keys(value).sort().map(member).join(",")}}`;
}

/** The inverse of `jsonText` for a type with no dynamic part, such as that of an identity. */
export function valueFromJson(json: Json): TfValue {
  if (Array.isArray(json)) return json.map(valueFromJson);
  return isObject(json) ? Object.fromEntries(entriesOf(json).map(([key, item]) => [key, valueFromJson(item)])) : json;
}

/** A string as it is, and anything else as JSON. */
export function plainText(value: TfValue, type: TfType): string {
  if (value instanceof Dynamic) return plainText(value.value, value.type);
  return typeof value === "string" ? value : jsonText(value, type);
}

export function isSame(a: TfValue, b: TfValue, type: TfType): boolean {
  return isWhollyKnown(a) && isWhollyKnown(b) && jsonText(a, type) === jsonText(b, type);
}

export function memberOf(value: TfValue, key: string | number | undefined): TfValue {
  if (key === undefined) return value;
  if (Array.isArray(value)) return value[Number(key)] ?? null;
  return isTfObject(value) && Object.hasOwn(value, key) ? (value[key] ?? null) : null;
}

/** The value at a path. A path ends early at an unknown, and at a set, whose members have no address. */
export function valueAt(value: TfValue, type: TfType, path: ValuePath): [TfValue, TfType] {
  if (value instanceof Dynamic) return valueAt(value.value, value.type, path);
  const [step, ...rest] = path;
  if (step === undefined || isUnknown(value) || isSet(type)) return [value, type];
  return valueAt(memberOf(value, step), memberType(type, step), rest);
}

export function differsAt(path: ValuePath, a: TfValue, b: TfValue, type: TfType): boolean {
  const [[one, oneType], [other, otherType]] = [valueAt(a, type, path), valueAt(b, type, path)];
  return !isWhollyKnown([one, other]) || jsonText(one, oneType) !== jsonText(other, otherType);
}

/** True if `actual` has every value of `expected` that is known. */
export function fulfils(actual: TfValue, expected: TfValue, type: TfType): boolean {
  if (expected instanceof Dynamic)
    return fulfils(actual instanceof Dynamic ? actual.value : actual, expected.value, expected.type);
  if (isWhollyKnown(expected)) return isSame(actual, expected, type);
  if (isUnknown(expected) || isSet(type)) return true;
  const members = Object.entries(expected as TfObject);
  return members.every(([key, one]) => fulfils(memberOf(actual, key), one, memberType(type, key)));
}

/** A state as Terraform keeps it: write-only values are null, and the legacy SDK's null lists of blocks are empty. */
export function normalised(state: TfObject, fields: SchemaFields): TfObject {
  return objectOf(fields, (field, name) => {
    const { nested, writeOnly } = field;
    const value = writeOnly ? null : (state[name] ?? unsetValue(field));
    return nested ? mapNested(nested, value, (object) => normalised(object, nested.fields)) : value;
  });
}

/** Every string within a value. */
export function textsOf(value: TfValue): string[] {
  if (value instanceof Dynamic) return textsOf(value.value);
  if (Array.isArray(value) || isTfObject(value)) return Object.values(value).flatMap(textsOf);
  return typeof value === "string" ? [value] : [];
}

/** Providers do not mark every secret as sensitive, so messages and plans also hide attributes with names like these. */
export const SECRET_NAME = /passw|passphrase|secret|token|credential|(private|api|access|client)_?key/i;

/** The strings in sensitive fields. */
export function secretsIn(object: TfObject, fields: SchemaFields): string[] {
  const found: string[] = [];
  for (const [name, { sensitive, writeOnly, nested }] of fields) {
    const value = object[name] ?? null;
    if (sensitive || writeOnly || SECRET_NAME.test(name)) found.push(...textsOf(value));
    else if (nested) mapNested(nested, value, (one) => found.push(...secretsIn(one, nested.fields)));
  }
  return found;
}
