// From Terraform's values to plain ones. Where a value is unknown, a placeholder stands in for it.
import { at, objectAt, stringsAt, type Json, type JsonObject } from "../model/json.ts";
import { holdsUnknown, UNKNOWN_SCALAR, UNKNOWN_VALUE, type Scope, type Value } from "../model/values.ts";
import { readVariables } from "../sources/manifests/variables.ts";
import type { HostContext } from "../system/host.ts";
import { Decimal, Dynamic, isTfObject, isUnknown, isWhollyKnown, memberType, UNKNOWN } from "../tfplugin/values.ts";
import type { TfObject, TfType, TfValue } from "../tfplugin/values.ts";

const SCALARS: TfType[] = ["string", "number", "bool"];
export const VARIABLES = ["vars", "sensitive_vars", "vars_wo"];
const NOT_FIELDS = [...VARIABLES, "objects"];

export function jsonOf(value: TfValue | undefined, type: TfType = "dynamic"): Json {
  if (value instanceof Dynamic) return jsonOf(value.value, value.type);
  if (value instanceof Decimal) return /^-?\d+$/.test(value.digits) ? BigInt(value.digits) : Number(value.digits);
  if (isUnknown(value)) return placeholderFor(type);
  // Unknown members may turn out equal, and sort anywhere.
  if (type[0] === "set" && !isWhollyKnown(value)) return UNKNOWN_VALUE;
  if (Array.isArray(value)) return value.map((item, i) => jsonOf(item, memberType(type, i)));
  if (!isTfObject(value)) return value ?? null;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, jsonOf(item, memberType(type, key))]));
}

/** An unknown object or tuple may turn out null, but otherwise has the members that its type names. */
function placeholderFor(type: TfType): Json {
  if (typeof type === "string") return SCALARS.includes(type) ? UNKNOWN_SCALAR : UNKNOWN_VALUE;
  if (type[0] === "tuple") return type[1].map(placeholderFor);
  if (type[0] !== "object") return UNKNOWN_VALUE;
  return jsonOf(Object.fromEntries(Object.keys(type[1]).map((name) => [name, UNKNOWN])), type);
}

export interface Variables {
  values: Map<string, Value>;
  /** The names of those that must leave no trace in the state. */
  writeOnly: Set<string>;
  /** Whether their very names are unknown. */
  unknown: boolean;
}

/** Later wins, in the order: `vars`, `sensitive_vars`, `vars_wo`. Each keeps the type that Terraform gave it. */
export function variablesOf(config: TfObject): Variables {
  const shown = stringsAt(jsonOf(config.show_vars));
  const variables: Variables = { values: new Map(), writeOnly: new Set(), unknown: false };
  for (const attribute of VARIABLES) {
    const given = config[attribute];
    const json = jsonOf(given);
    variables.unknown ||= typeof json === "string";
    for (const [name, value = null] of Object.entries(objectAt(json))) {
      const type = given instanceof Dynamic ? memberType(given.type, name) : undefined;
      const presumed = attribute === "vars" && !shown.includes(name);
      const sensitive = presumed || attribute !== "vars";
      variables.values.set(name, { value, sensitive, presumed, type: holdsUnknown(value) ? undefined : type });
      if (attribute === "vars_wo") variables.writeOnly.add(name);
    }
  }
  return variables;
}

/** Terraform's variables win over those of the environment. */
export async function scopeOf(
  vars: Scope["vars"],
  host: HostContext,
  outputs: Scope["outputs"] = new Map(),
): Promise<Scope> {
  const inherited = await readVariables({ vars: [], sensitiveVars: [], varFiles: [] }, host);
  return { vars: new Map([...inherited, ...vars]), outputs };
}

/** The attributes that `requestOf` reads, without those that are null or not wholly known. */
export function fieldsOf(config: TfObject): JsonObject {
  const known = Object.entries(config).filter(
    ([name, value]) => !NOT_FIELDS.includes(name) && value !== null && isWhollyKnown(value),
  );
  return Object.fromEntries(known.map(([name, value]) => [name, jsonOf(value)]));
}

/** The configuration as a state or a plan may hold it. */
export function withoutWriteOnly(config: TfObject): TfObject {
  const { chart = null } = config;
  return { ...config, vars_wo: null, chart: isTfObject(chart) ? { ...chart, repository_password_wo: null } : chart };
}

export function showsManifest(config: TfObject, index: number): boolean {
  const shown = jsonOf(config.show_manifests);
  return shown === true || at(shown, index) === true;
}

export function textIn(object: TfObject | null, name: string): string | undefined {
  const value = object?.[name];
  return typeof value === "string" ? value : undefined;
}

/** The known strings of a map. */
export function textsIn(map: TfValue | undefined): Map<string, string> {
  const entries = Object.entries(isTfObject(map) ? map : {});
  return new Map(entries.filter((entry): entry is [string, string] => typeof entry[1] === "string"));
}
