// What each `$(name.path)` means in the spec of a BridgeCluster or BridgeMachine. Pure.
import { entriesOf, isObject, objectAt, stringAt, stringifyJson, type Json, type JsonObject } from "../model/json.ts";
import type { KubeObject } from "../model/object.ts";
import { nearest } from "../model/suggest.ts";
import { Stalled } from "../operator/errors.ts";
import { piecesOf, type Placeholder, type ValuePath } from "../operator/references.ts";

/** The names that stand for no entry of `spec.resources`. */
export const BUILT_IN = ["cluster", "machine", "failureDomain"];
/** The forms of the bootstrap data, as in `$(machine.bootstrapData)`. */
export const BOOTSTRAP_FORMS = ["bootstrapData", "bootstrapDataBase64", "bootstrapDataGzipBase64"] as const;
export type BootstrapForm = (typeof BOOTSTRAP_FORMS)[number];

/** All that a placeholder can refer to. */
export interface PlaceholderScope {
  /** The BridgeCluster or BridgeMachine whose spec this is. */
  owner: KubeObject;
  clusterName: string;
  /** Only for a BridgeMachine. `infrastructure` is its Cluster's BridgeCluster, if it has one. */
  machine?: { object: KubeObject; infrastructure?: KubeObject; failureDomains: Json[] };
}

export type PlaceholderMeaning =
  | { is: "text"; text: string }
  | { is: "bootstrap data"; form: BootstrapForm }
  | { is: "attribute"; owner: KubeObject; resource: string; path: ValuePath }
  /** It names an entry of the resource's own `references`, which the bridge fills in. */
  | { is: "reference"; placeholder: Placeholder };

export const resourcesOf = (owner: KubeObject | undefined): JsonObject => objectAt(owner, "spec", "resources");

export function invalid(message: string, next?: string): Stalled {
  return new Stalled("InvalidSpec", { message, next });
}

/** A copy of the value, in which `replace` has had each string. Where it returns undefined, the key is left out. */
export function mapStrings(
  json: Json,
  path: ValuePath,
  replace: (text: string, path: ValuePath) => Json | undefined,
): Json | undefined {
  if (Array.isArray(json)) return json.map((item, i) => mapStrings(item, [...path, i], replace) ?? null);
  if (!isObject(json)) return typeof json === "string" ? replace(json, path) : json;
  const entries = entriesOf(json).map(([key, item]) => [key, mapStrings(item, [...path, key], replace)] as const);
  return Object.fromEntries(entries.filter(([, item]) => item !== undefined));
}

/**
 * Splits a string into its meanings. `where` names the field, for errors. A shell's `$(date)` is text, but anything of
 * the form `$(name.path)` must be known, so that a misspelt name never reaches a cloud.
 */
export function meaningsIn(
  text: string,
  where: string,
  scope: PlaceholderScope,
  references: JsonObject = {},
): PlaceholderMeaning[] {
  const candidates = piecesOf(
    text.replaceAll("$$(", () => "$("),
    { has: () => true },
  );
  const names = candidates.flatMap((piece) => (typeof piece !== "string" && piece.path.length > 0 ? piece.name : []));
  const known = [...Object.keys(references), ...Object.keys(resourcesOf(scope.owner)), ...BUILT_IN];
  return piecesOf(text, new Set([...names, ...known])).map((piece): PlaceholderMeaning => {
    if (typeof piece === "string") return { is: "text", text: piece };
    const refuse = (cause: string, next: string): Stalled =>
      invalid(`${where} uses ${piece.text}, but ${cause}.`, next);
    const escape = `To keep the text as it is, write $${piece.text}.`;
    const { name, path } = piece;
    if (!known.includes(name)) throw refuse(`there is no resource ${name}`, didYouMean(name, known) ?? escape);
    if (path.length === 0) throw refuse("that names no attribute", escape);
    if (Object.hasOwn(references, name)) return { is: "reference", placeholder: piece };
    return BUILT_IN.includes(name)
      ? builtIn(piece, scope, refuse)
      : { is: "attribute", owner: scope.owner, resource: name, path };
  });
}

function builtIn(
  { name, path }: Placeholder,
  { clusterName, machine }: PlaceholderScope,
  refuse: (cause: string, next: string) => Stalled,
): PlaceholderMeaning {
  const [field = "", ...rest] = [String(path[0]), ...path.slice(1)];
  const oneOf = (values: JsonObject, others: string[] = []): PlaceholderMeaning => {
    const text = rest.length === 0 ? stringAt(values, field) : undefined;
    if (text !== undefined) return { is: "text", text };
    if (Object.hasOwn(values, field) && rest.length === 0)
      throw refuse(`the Machine has no ${field}`, "Set it in the Machine's template.");
    const all = [...Object.keys(values), ...others];
    throw refuse(`${name} has no such value`, didYouMean(String(field), all) ?? `It has ${all.join(", ")}.`);
  };
  if (name === "cluster") {
    const owner = machine?.infrastructure;
    if (owner && Object.hasOwn(resourcesOf(owner), field)) {
      if (rest.length > 0) return { is: "attribute", owner, resource: String(field), path: rest };
      if (field !== "name") throw refuse("that names no attribute", `Write it like $(cluster.${field}.id).`);
    }
    return oneOf({ name: clusterName }, Object.keys(resourcesOf(owner)));
  }
  if (!machine) throw refuse("a BridgeCluster has no machine", "Use it in a BridgeMachineTemplate.");
  if (name === "machine") {
    const form = BOOTSTRAP_FORMS.find((one) => one === field);
    if (form && rest.length === 0) return { is: "bootstrap data", form };
    const version = stringAt(machine.object, "spec", "version");
    return oneOf({ name: machine.object.metadata.name, version }, [...BOOTSTRAP_FORMS]);
  }
  const chosen = stringAt(machine.object, "spec", "failureDomain");
  if (!chosen)
    throw refuse(
      "the Machine has no failure domain",
      "Set spec.template.spec.failureDomain in its MachineDeployment. A control plane picks among the BridgeCluster's failureDomains that have controlPlane: true.",
    );
  const domain = machine.failureDomains.find((one) => stringAt(one, "name") === chosen);
  if (!domain && field !== "name")
    throw refuse(`the cluster has no failure domain ${chosen}`, "List it in the BridgeCluster's outputs.");
  return oneOf({ ...objectAt(domain, "attributes"), name: chosen });
}

export function didYouMean(name: string, known: string[]): string | undefined {
  const meant = nearest(name, known);
  return meant && `Did you mean ${meant}?`;
}

/** The string that the values make together. A value that stands alone keeps its type. */
export function joined(values: Json[]): Json {
  const [only] = values;
  if (values.length === 1 && only !== undefined) return only;
  if (values.includes(null)) return null;
  return values.map(textOf).join("");
}

/** A string as it is, null as nothing, and anything else as JSON. */
export function textOf(value: Json): string {
  return typeof value === "string" ? value : value === null ? "" : stringifyJson(value);
}
