import { entriesOf, put, type Json, type JsonObject } from "../../model/json.ts";
import { checkDepth, checkSize, spendOnText } from "../limits.ts";
import { numberText, toNative } from "./digits.ts";
import { infinite, parseNumber } from "./number.ts";
import { normalForm } from "./text.ts";
import { isNumber, mapping, scalar, sequence, type Value } from "./value.ts";

export function fromJson(json: Json, depth: number = 0): Value {
  checkDepth(depth);
  if (typeof json === "number" || typeof json === "bigint") {
    const number = parseNumber(String(json));
    if (!number) throw infinite();
    return scalar(number);
  }
  if (json === null || typeof json !== "object") return scalar(json);
  if (Array.isArray(json)) return sequence(json.map((item) => fromJson(item, depth + 1)));
  return mapping(entriesOf(json).map(([key, item]) => [normalForm(key), fromJson(item, depth + 1)]));
}

export function toJson({ data }: Value): Json {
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

export function encodeJson(value: Value): string {
  let text = "";
  const write = (piece: string): void => {
    spendOnText(piece.length + 8);
    checkSize((text += piece).length);
  };
  const walk = ({ data }: Value): void => {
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
