// Converts Terraform's values to JSON, with a placeholder for each unknown value, and reads a stack's variables and
// `read` maps.
import type { ReadOptions } from "../engine/refresh.ts";
import { at, objectAt, stringsAt, type Json, type JsonObject } from "../model/json.ts";
import { holdsUnknown, UNKNOWN_SCALAR, UNKNOWN_VALUE, type Scope, type Value } from "../model/values.ts";
import { readVariables } from "../sources/manifests/variables.ts";
import type { HostContext } from "../system/host.ts";
import {
  Decimal,
  Dynamic,
  isTfObject,
  isUnknown,
  isWhollyKnown,
  memberType,
  UNKNOWN,
  type TfObject,
  type TfType,
  type TfValue,
} from "../tfplugin/values.ts";
import { chartArgument } from "./arguments.ts";

const SCALARS: TfType[] = ["string", "number", "bool"];
export const VARIABLES = ["vars", "sensitive_vars", "vars_wo"];
const NOT_FIELDS = [...VARIABLES, "objects", "chart_changes", "cluster"];

export function jsonOf(value: TfValue | undefined, type: TfType = "dynamic"): Json {
  if (value instanceof Dynamic) return jsonOf(value.value, value.type);
  if (value instanceof Decimal) return /^-?\d+$/.test(value.digits) ? BigInt(value.digits) : Number(value.digits);
  if (isUnknown(value)) return placeholderFor(type);
  // A set with an unknown member has no known length or order.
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

export interface StackVariables {
  values: Map<string, Value>;
  /** The names of the variables that must leave no trace in the state. */
  writeOnly: Set<string>;
  /** True if a whole map of variables is unknown, so that even their names are not known. */
  unknown: boolean;
}

/** Merges `vars`, `sensitive_vars` and `vars_wo`, of which the later wins. Each variable keeps its Terraform type. */
export function variablesOf(config: TfObject): StackVariables {
  const shown = stringsAt(jsonOf(config.show_vars));
  const variables: StackVariables = { values: new Map(), writeOnly: new Set(), unknown: false };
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

/** The values that templates can refer to. `vars` win over TFK8S_VAR_ environment variables. */
export async function scopeOf(
  vars: Scope["vars"],
  host: HostContext,
  outputs: Scope["outputs"] = new Map(),
): Promise<Scope> {
  const fromEnvironment = await readVariables({ vars: [], sensitiveVars: [], varFiles: [] }, host);
  return { vars: new Map([...fromEnvironment, ...vars]), outputs };
}

/** The attributes that `requestOf` reads, without those that are null or not wholly known. */
export function fieldsOf(config: TfObject): JsonObject {
  const known = Object.entries({ ...config, chart: chartArgument(config) }).filter(
    ([name, value]) => !NOT_FIELDS.includes(name) && value !== null && isWhollyKnown(value),
  );
  return Object.fromEntries(known.map(([name, value]) => [name, jsonOf(value)]));
}

/** The configuration as a state or a plan may hold it. */
export function withoutWriteOnly(config: TfObject): TfObject {
  return { ...config, vars_wo: null, repository_password_wo: null };
}

/**
 * The names in `vars` that an unknown entry of `show_vars` may turn out to be. The module's list has one entry for each
 * variable, in order: its name, or "". In any other list, an unknown entry may be any name.
 */
export function undecidedVariables(config: TfObject): Set<string> {
  const { show_vars: shown = null } = config;
  if (isWhollyKnown(shown)) return new Set();
  const names = Object.keys(objectAt(jsonOf(config.vars))).sort();
  const entries = Array.isArray(shown) ? shown : [];
  const isInOrder =
    entries.length === names.length && entries.every((one, i) => isUnknown(one) || one === "" || one === names[i]);
  return new Set(names.filter((name, i) => (isInOrder ? isUnknown(entries[i]) : !entries.includes(name))));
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

/** One entry of `read` or `sensitive_read`. */
export interface ValueToRead {
  /** `OBJECT:JSONPATH` */
  text: string;
  output: "values" | "sensitive_values";
}

export function readsOf(config: TfObject | null): Map<string, ValueToRead> {
  const reads = new Map<string, ValueToRead>();
  for (const [name, text] of textsIn(config?.read))
    reads.set(name, { text, output: /^secrets?\.?\//i.test(text) ? "sensitive_values" : "values" });
  for (const [name, text] of textsIn(config?.sensitive_read)) reads.set(name, { text, output: "sensitive_values" });
  return reads;
}

export function readOptionsOf(config: TfObject): ReadOptions {
  const reads = [...readsOf(config)];
  return {
    reads: reads.map(([name, { text }]) => `${name}=${text}`),
    shownReads: reads.filter(([, { output }]) => output === "values").map(([name]) => name),
  };
}

/** The attributes `values` and `sensitive_values`. A name that has no value is left out. */
export function outputsOf(
  config: TfObject,
  valueOf: (name: string, read: ValueToRead) => TfValue | undefined,
): TfObject {
  const entries = { values: [] as [string, TfValue][], sensitive_values: [] as [string, TfValue][] };
  for (const [name, read] of readsOf(config)) {
    const value = valueOf(name, read);
    if (value !== undefined) entries[read.output].push([name, value]);
  }
  return { values: Object.fromEntries(entries.values), sensitive_values: Object.fromEntries(entries.sensitive_values) };
}

export function valueIn(values: Record<string, string> | undefined, name: string): string | undefined {
  return values && Object.hasOwn(values, name) ? values[name] : undefined;
}
