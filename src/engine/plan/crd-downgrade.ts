import { at, entriesOf, isObject, listAt, stringAt, stringsAt, type Json } from "../../model/json.ts";
import { idOf, nameOf, type KubeObject } from "../../model/object.ts";

/** Why another definition may not take the place of a live CRD that has these objects, as a phrase. */
export function lossByDowngrade(earlier: KubeObject, live: KubeObject, objects: KubeObject[]): string | undefined {
  const versionNamed = (name: string): Json | undefined =>
    listAt(earlier, "spec", "versions").find((version) => stringAt(version, "name") === name);
  const stored = stringsAt(live, "status", "storedVersions").find((name) => !versionNamed(name));
  if (stored) return `objects are stored as ${stored}, which that definition lacks`;
  for (const object of objects) {
    const schema = at(versionNamed(object.apiVersion.split("/")[1] ?? ""), "schema", "openAPIV3Schema");
    const field = prunedField({ ...object, apiVersion: undefined, kind: undefined, metadata: undefined }, schema, "");
    if (field) return `that definition would drop ${field.slice(1)} from ${nameOf(idOf(object))}`;
  }
  return undefined;
}

/** See https://kubernetes.io/docs/tasks/extend-kubernetes/custom-resources/custom-resource-definitions/#field-pruning */
function prunedField(value: Json, schema: Json | undefined, path: string): string | undefined {
  if (!isObject(schema)) return undefined;
  if (Array.isArray(value)) return value.map((item) => prunedField(item, schema.items, `${path}[]`)).find(Boolean);
  const isOpen =
    schema["x-kubernetes-preserve-unknown-fields"] === true || schema["x-kubernetes-embedded-resource"] === true;
  for (const [key, item] of isObject(value) ? entriesOf(value) : []) {
    const below = at(schema, "properties", key) ?? schema.additionalProperties;
    const found = below === undefined && !isOpen ? `${path}.${key}` : prunedField(item, below, `${path}.${key}`);
    if (found) return found;
  }
  return undefined;
}
