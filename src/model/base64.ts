import { entriesOf, objectAt, stringAt, type JsonObject } from "./json.ts";

/** As Go reads it: padded, with line breaks ignored. */
export function isBase64(text: string): boolean {
  const joined = text.replace(/[\r\n]/g, "");
  return joined.length % 4 === 0 && !/[^A-Za-z\d+/]/.test(joined.replace(/==?$/, ""));
}

/** A Secret's `data`, decoded. */
export function decodedData(secret: JsonObject): [key: string, bytes: Buffer][] {
  return entriesOf(objectAt(secret, "data")).map(([key, value]) => [key, Buffer.from(stringAt(value) ?? "", "base64")]);
}
