import { createHash, scryptSync } from "node:crypto";
import { sortKeys, stringifyJson, type Json } from "./json.ts";

export function digestOf(value: Json): string {
  return createHash("sha256")
    .update(stringifyJson(sortKeys(value)))
    .digest("hex");
}

/** For a digest that covers secrets and is stored: each guess costs as much as one against a password hash. */
export function slowDigestOf(value: Json, salt: string): string {
  return scryptSync(digestOf(value), salt, 16).toString("hex");
}
