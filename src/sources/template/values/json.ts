import { entriesOf, listAt, objectAt, put, type Json, type JsonObject } from "../../../model/json.ts";
import { checkDepth, checkSize, spendOnText } from "../limits.ts";
import { typeOf } from "./convert.ts";
import { infinite, numberText, parseNumber, toNative } from "./number.ts";
import { normalForm } from "./text.ts";
import { DYNAMIC, type HclType } from "./types.ts";
import { isNumber, mapping, scalar, sequence, setOf, type HclValue } from "./value.ts";

/**
 * Converts JSON to a value. `type` supplies only what JSON lacks: list, set or tuple; map or object; and the type of a
 * null.
 */
export function fromJson(json: Json, type: HclType = DYNAMIC, depth: number = 0): HclValue {
  checkDepth(depth);
  if (typeof json === "number" || typeof json === "bigint") {
    const number = parseNumber(String(json));
    if (!number) throw infinite();
    return scalar(number);
  }
  if (json === null) return scalar(null, type.kind === "dynamic" ? undefined : type);
  if (typeof json !== "object") return scalar(json);
  const element = "element" in type ? type.element : undefined;
  const member = (item: Json, key: string | number): HclValue =>
    fromJson(item, "members" in type ? type.members.get(key) : element, depth + 1);
  if (!Array.isArray(json))
    return mapping(
      entriesOf(json).map(([key, item]) => [normalForm(key), member(item, key)]),
      element,
    );
  const items = json.map(member);
  if (type.kind !== "set") return sequence(items, element);
  return setOf(items, type.element.kind === "dynamic" && items[0] ? typeOf(items[0]) : type.element);
}

/** Reads the `type` of an output. A version 3 state names no members' types, so its collections count as untyped. */
export function typeFromJson(json: Json | undefined, depth: number = 0): HclType {
  checkDepth(depth);
  if (json === "string" || json === "number" || json === "bool") return { kind: json };
  const [kind, inner] = listAt(json);
  const read = (one: Json | undefined): HclType => typeFromJson(one, depth + 1);
  if (kind === "list" || kind === "set" || kind === "map") return { kind, element: read(inner) };
  if (kind !== "tuple" && kind !== "object") return DYNAMIC;
  const members = kind === "tuple" ? [...listAt(inner).entries()] : entriesOf(objectAt(inner));
  return { kind, members: new Map(members.map(([key, one]): [string | number, HclType] => [key, read(one)])) };
}

export function toJson({ data }: HclValue): Json {
  if (Array.isArray(data)) return data.map(toJson);
  if (!(data instanceof Map)) return isNumber(data) ? toNative(data) : data;
  const object: JsonObject = {};
  for (const [key, member] of data) put(object, key, toJson(member));
  return object;
}

export function quoteJson(text: string): string {
  const quoted = JSON.stringify(text);
  const unsafeInHtml = /[<>&\u2028\u2029]/g;
  checkSize(quoted.length + 5 * (quoted.length - quoted.replace(unsafeInHtml, "").length));
  return quoted.replace(unsafeInHtml, (sign) => `\\u${sign.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

export function encodeJson(value: HclValue): string {
  let text = "";
  const write = (piece: string): void => {
    spendOnText(piece.length + 8);
    checkSize((text += piece).length);
  };
  const walk = ({ data }: HclValue): void => {
    if (typeof data === "string") return write(quoteJson(data));
    if (data === null || typeof data === "boolean") return write(String(data));
    if (isNumber(data)) return write(numberText(data));
    write(Array.isArray(data) ? "[" : "{");
    let comma = "";
    for (const [key, member] of data.entries()) {
      write(typeof key === "string" ? `${comma}${quoteJson(key)}:` : comma);
      walk(member);
      comma = ",";
    }
    write(Array.isArray(data) ? "]" : "}");
  };
  walk(value);
  return text;
}
