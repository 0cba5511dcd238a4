// Reads `chart`, `cluster` and `exec`. Terraform silently drops the keys that an object type lacks, so the schema
// declares these three as `dynamic`, and their keys and types are checked here.
import { Failure, type Problem } from "../model/errors.ts";
import { nearest } from "../model/suggest.ts";
import { isNested, type Attribute, type Attributes } from "../tfplugin/schema.ts";
import { Decimal, Dynamic, isTfObject, isUnknown, type TfObject, type TfValue } from "../tfplugin/values.ts";
import { CHART, CONNECTION, STACK } from "./schema.ts";

/** A stack's `chart`, with the types of `CHART`. */
export function chartArgument({ chart, migrated_chart_set: set }: TfObject): TfValue {
  const given = converted(chart, { type: CHART }, "chart");
  return isTfObject(given) && isTfObject(set) && !isUnset(set) ? { ...given, set } : given;
}

/** The `cluster` of a stack or a data source, with the types of `CONNECTION`. */
export function clusterArgument({ cluster }: TfObject): TfValue {
  return converted(cluster, { type: CONNECTION }, "cluster");
}

/** The connection's arguments in the provider block. */
export function providerConnection(config: TfObject): TfValue {
  const given = Object.entries(config).filter(([name]) => name in CONNECTION);
  return converted(Object.fromEntries(given), { type: CONNECTION }, "");
}

/** Converts a value as Terraform would, and throws if it cannot. Members that are null or empty are left out. */
export function converted(given: TfValue | undefined, { type }: Pick<Attribute, "type">, name: string): TfValue {
  const value = given instanceof Dynamic ? given.value : (given ?? null);
  if (value === null || isUnknown(value)) return value;
  const wrongType = (expected: string): Failure =>
    new Failure({ message: `${name} cannot be read.`, next: `Give it as ${expected}.` });
  const text = (item: TfValue): TfValue => converted(item, { type: "string" }, `An entry of ${name}`);

  if (isNested(type)) {
    // A list of one is how Terraform gives a block, and how `upgradeState` stores `cluster`.
    const object = Array.isArray(value) && value.length === 1 ? value[0] : value;
    if (isUnknown(object)) return object;
    if (!isTfObject(object)) throw wrongType("an object");
    return convertedObject(object, type, name);
  }
  if (type === "bool") {
    if (typeof value === "boolean" || value === "true" || value === "false") return String(value) === "true";
    throw wrongType("a bool");
  }
  if (type[0] === "list") {
    if (Array.isArray(value)) return value.map(text);
    throw wrongType("a list of strings");
  }
  if (type[0] === "map") {
    if (isTfObject(value)) return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, text(item)]));
    throw wrongType("a map of strings");
  }
  if (value instanceof Decimal) return value.digits;
  if (typeof value === "object") throw wrongType("a string");
  return String(value);
}

function convertedObject(object: TfObject, attributes: Attributes, name: string): TfObject {
  const others = Object.keys(object).filter((key) => !Object.hasOwn(attributes, key));
  if (others.length > 0) throw new Failure(others.map((key) => unknownKey(key, attributes, name)));
  const entries = Object.entries(attributes).flatMap(([key, attribute]): [string, TfValue][] => {
    const value = converted(object[key], attribute, name === "" ? key : `${name}.${key}`);
    if (value === null && attribute.required)
      throw new Failure({ message: `${name} has no ${key}.`, next: `Add it. ${attribute.description}` });
    return isUnset(value) ? [] : [[key, value]];
  });
  return Object.fromEntries(entries);
}

function isUnset(value: TfValue): boolean {
  return value === null || ((Array.isArray(value) || isTfObject(value)) && Object.keys(value).length === 0);
}

function unknownKey(key: string, attributes: Attributes, name: string): Problem {
  const message = `${name} has an unknown key, "${key}".`;
  if (Object.hasOwn(STACK.attributes, key) && !STACK.attributes[key]?.computed)
    return { message, next: `Move ${key} out of ${name}: it is an input of the stack itself.` };
  const guess = nearest(key, Object.keys(attributes));
  return { message, next: guess ? `Did you mean ${guess}?` : `Its keys are ${Object.keys(attributes).join(", ")}.` };
}
