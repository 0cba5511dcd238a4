import type { Json } from "./json.ts";

export interface Value {
  value: Json;
  sensitive: boolean;
  /** It is sensitive only for all that anyone knows, as a provider sees no marks. So it may name an object. */
  presumed?: boolean;
  /** Given as bare text (`--var`, `--sensitive-var`, `TFK8S_VAR_`), so it has no type of its own. */
  untyped?: boolean;
  /** Its type as Terraform writes it, such as `["set", "string"]`. */
  type?: Json;
}

/** What manifests can refer to. */
export interface Scope {
  vars: Map<string, Value>;
  outputs: Map<string, Value>;
}

// What Terraform does not know until apply is rendered as one of these. Each is also a plain word in YAML, and base64.
const UNKNOWN_PREFIX = "tfk8sxunknownuntilapplyx";
/** Stands for a string, a number or a bool. */
export const UNKNOWN_SCALAR = `${UNKNOWN_PREFIX}text`;
/** Stands for a value that may be a list or a map. */
export const UNKNOWN_VALUE = `${UNKNOWN_PREFIX}tree`;
/** Stands for a text that a template writes unquoted as a whole value. YAML may read that text as a list or a map. */
export const UNKNOWN_YAML = `${UNKNOWN_PREFIX}yaml`;
export const ANY_UNKNOWN = new RegExp(`${UNKNOWN_PREFIX}(text|tree|yaml)`, "g");

/** Whether an unknown stands anywhere in a value, its keys included. */
export function holdsUnknown(value: Json | undefined): boolean {
  if (typeof value === "string") return value.includes(UNKNOWN_PREFIX);
  if (typeof value !== "object" || value === null) return false;
  return Object.keys(value).some(holdsUnknown) || Object.values(value).some(holdsUnknown);
}
