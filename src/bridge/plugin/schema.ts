// A provider's schemas, with attributes and nested blocks in one shape.
import type { ValuePath } from "../../operator/references.ts";
import { NESTING, type Message } from "../../tfplugin/messages.ts";
import { isTfObject, memberType, type TfObject, type TfType, type TfValue } from "../../tfplugin/values.ts";

export type SchemaFields = Map<string, SchemaField>;

export interface SchemaField extends Pick<
  Message<"Attribute">,
  "description" | "required" | "optional" | "computed" | "sensitive" | "writeOnly"
> {
  type: TfType;
  nested?: Nested;
}

/** A nested block, or an attribute with a nested type. */
export interface Nested {
  nesting: keyof typeof NESTING;
  fields: SchemaFields;
  isBlock: boolean;
  minItems?: number;
  maxItems?: number;
}

/** The schema of a resource type, or of the provider's own configuration. */
export interface BlockSchema {
  version: number;
  description: string;
  fields: SchemaFields;
  type: TfType;
}

export function schemaFrom({ version = 0, block = {} }: Message<"Schema"> = {}): BlockSchema {
  const fields = fieldsFrom(block);
  return { version, description: block.description ?? "", fields, type: typeOfFields(fields) };
}

export function fieldsFrom({ attributes = [], blocks = [] }: Message<"Block">): SchemaFields {
  const fields: SchemaFields = new Map();
  for (const { name = "", type, nestedType, ...flags } of attributes) {
    const shape = nestedType
      ? nestedField(nestedType.nesting, { fields: fieldsFrom(nestedType), isBlock: false })
      : { type: JSON.parse(Buffer.from(type ?? []).toString()) as TfType };
    fields.set(name, { ...flags, ...shape });
  }
  for (const { name = "", block = {}, nesting, minItems, maxItems } of blocks) {
    const shape = nestedField(nesting, { fields: fieldsFrom(block), isBlock: true, minItems, maxItems });
    fields.set(name, { description: block.description, optional: !minItems, required: !!minItems, ...shape });
  }
  return fields;
}

function nestedField(mode: number | undefined, rest: Omit<Nested, "nesting">): SchemaField {
  const nesting = (["list", "set", "map", "group"] as const).find((name) => NESTING[name] === mode) ?? "single";
  const object = typeOfFields(rest.fields);
  return {
    type: nesting === "single" || nesting === "group" ? object : [nesting, object],
    nested: { nesting, ...rest },
  };
}

export function typeOfFields(fields: SchemaFields): TfType {
  return ["object", Object.fromEntries([...fields].map(([name, { type }]) => [name, type]))];
}

export function isArgument({ required, optional }: SchemaField): boolean {
  return required === true || optional === true;
}

/**
 * The field that a path ends at or within, or undefined if the schema has no such path. The field is sensitive if one
 * on the way is. Any key or index fits a map, list or set.
 */
export function fieldAt(fields: SchemaFields, [name, ...rest]: ValuePath): SchemaField | undefined {
  const field = typeof name === "string" ? fields.get(name) : undefined;
  if (!field) return undefined;
  const { nested, type } = field;
  if (!hasPath(type, rest)) return undefined;
  const within = type[0] === "object" ? rest : rest.slice(1);
  const inner = nested && within.length > 0 ? fieldAt(nested.fields, within) : undefined;
  return inner ? { ...inner, sensitive: field.sensitive || inner.sensitive } : field;
}

function hasPath(type: TfType, [step, ...rest]: ValuePath): boolean {
  if (step === undefined || type === "dynamic") return true;
  if (typeof type === "string") return false;
  const fits = type[0] === "object" ? Object.hasOwn(type[1], step) : (type[0] === "map") === (typeof step === "string");
  return fits && hasPath(memberType(type, step), rest);
}

/** An object with a value for each field. */
export function objectOf(fields: SchemaFields, valueOf: (field: SchemaField, name: string) => TfValue): TfObject {
  const object: TfObject = {};
  for (const [name, field] of fields) object[name] = valueOf(field, name);
  return object;
}

/** Maps each object in the value of a nested field. Its key is an index, a map's key, or none for a single one. */
export function mapNested(
  { nesting }: Nested,
  value: TfValue,
  map: (object: TfObject, key?: string | number) => TfValue,
): TfValue {
  const each = (item: TfValue, key?: string | number): TfValue => (isTfObject(item) ? map(item, key) : item);
  if (Array.isArray(value)) return value.map(each);
  if (nesting !== "map" || !isTfObject(value)) return each(value);
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, each(item, key)]));
}

/** The value of a field that is not set. Blocks that may repeat are empty, never null. */
export function unsetValue({ nested }: SchemaField): TfValue {
  if (!nested?.isBlock || nested.nesting === "single") return null;
  if (nested.nesting === "group") return objectOf(nested.fields, unsetValue);
  return nested.nesting === "map" ? {} : [];
}

/** The attributes of an object type, which has no schema of its own. */
export function plainFields(types: Record<string, TfType>): SchemaFields {
  return new Map(Object.entries(types).map(([name, type]) => [name, { type, optional: true }]));
}
