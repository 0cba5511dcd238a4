// Finds the hidden values that a write would change, for `--secrets keep`. It goes by sensitive paths, never by values.
import { entriesOf, equal, isObject, listAt, objectAt, own, stringAt, type Json } from "../model/json.ts";
import type { KubeObject } from "../model/object.ts";
import type { FieldPath } from "../model/sensitive.ts";
import { endsHere, pathsInField, pathsInItem, pathTree, secretValuePaths, type PathTree } from "../redact/paths.ts";
import { pathToField } from "./field-path.ts";
import { withField } from "./values.ts";

/** Each step is a map key, or a list item's name. */
type HiddenFieldPath = (string | { name: string })[];

/**
 * The smallest addressable part of an object that holds a hidden value: a map's key, a named list item such as an
 * environment variable, or a whole list whose items have no names, such as `args`.
 */
export interface HiddenField {
  place: HiddenFieldPath;
  live: Json;
  /** True if the write would remove the field. */
  isRemoved: boolean;
}

/**
 * The fields of `live` whose hidden values `desired` changes or removes. A value that is only added loses nothing.
 * A path covers every item of a list without names, so `harmless` has the items that are known to hold no secret.
 */
export function changedHiddenFields(
  live: KubeObject,
  desired: KubeObject,
  paths: FieldPath[],
  harmless: Set<Json> = new Set(),
): HiddenField[] {
  const fields: HiddenField[] = [];
  const secretsIn = (value: Json | undefined, tree: PathTree): Json[] => {
    if (tree.length === 0 || value === undefined) return [];
    if (endsHere(tree)) return [value];
    if (!Array.isArray(value))
      return entriesOf(objectAt(value)).flatMap(([key, item]) => secretsIn(item, pathsInField(tree, key)));
    return value.flatMap((item) => secretsIn(item, pathsInItem(tree, item))).filter((item) => !harmless.has(item));
  };

  function compareWhole(before: Json, after: Json | undefined, tree: PathTree, place: HiddenFieldPath): void {
    const secrets = secretsIn(before, tree);
    if (secrets.length > 0 && !equal(secrets, secretsIn(after, tree)))
      fields.push({ place, live: before, isRemoved: after === undefined });
  }

  function visit(before: Json, after: Json | undefined, tree: PathTree, place: HiddenFieldPath): void {
    if (tree.length === 0 || equal(before, after)) return;
    if (endsHere(tree)) return compareWhole(before, after, tree, place);
    // If a whole container or probe is removed, the hidden values inside it cannot be kept.
    if (isObject(before)) {
      for (const [key, item] of entriesOf(before)) {
        const below = pathsInField(tree, key);
        if (after !== undefined || endsHere(below)) visit(item, own(objectAt(after), key), below, [...place, key]);
      }
    } else if (Array.isArray(before)) {
      const [named, next] = [byName(before, tree), byName(listAt(after), tree)];
      if (!named || !next) return compareWhole(before, after, tree, place);
      for (const [name, item] of named) {
        const below = pathsInItem(tree, item);
        // An `env` entry is kept whole, since `value` and `valueFrom` exclude each other.
        if (endsHere(pathsInField(below, "value"))) compareWhole(item, next.get(name), below, [...place, { name }]);
        else if (next.has(name)) visit(item, next.get(name), below, [...place, { name }]);
      }
    }
  }

  // Each key of a Secret is a field, even if all of its data came from one sensitive value.
  const secretValues = secretValuePaths(live);
  const others = paths.filter(([first]) => !secretValues.some(([block]) => block === first));
  visit(live, desired, pathTree([...others, ...secretValues]), []);
  return fields;
}

/** A list's items by name. Undefined if any name is missing, repeated or sensitive. */
function byName(list: Json[], tree: PathTree): Map<string, Json> | undefined {
  const items = new Map<string, Json>();
  for (const item of list) {
    const name = stringAt(item, "name");
    if (name === undefined || items.has(name) || endsHere(pathsInField(pathsInItem(tree, item), "name")))
      return undefined;
    items.set(name, item);
  }
  return items;
}

/** The object with these fields as they are in the live object. */
export function withLiveFields(object: KubeObject, fields: HiddenField[]): KubeObject {
  return fields.reduce((result: Json, { place, live }) => withValueAt(result, place, live), object) as KubeObject;
}

function withValueAt(parent: Json | undefined, [step, ...rest]: HiddenFieldPath, value: Json): Json {
  if (step === undefined) return value;
  if (typeof step === "string")
    return withField(objectAt(parent), step, withValueAt(own(objectAt(parent), step), rest, value));
  const list = listAt(parent);
  const i = list.findIndex((item) => stringAt(item, "name") === step.name);
  return i < 0 ? [...list, withValueAt(step, rest, value)] : list.with(i, withValueAt(list[i], rest, value));
}

/** `spec.template.spec.containers[app].env[URL]` */
export function textOfPlace(place: (HiddenFieldPath[number] | number)[]): string {
  return place.reduce((text: string, step) => {
    if (typeof step === "string") return pathToField(text, step);
    return `${text}[${typeof step === "number" ? step : step.name}]`;
  }, "");
}
