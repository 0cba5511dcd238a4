import type { Json } from "./json.ts";

export interface Value {
  value: Json;
  sensitive: boolean;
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
