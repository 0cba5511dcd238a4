// Declares the schemas of our own provider, and turns them into the protocol's messages.
import { NESTING, type Message } from "./messages.ts";
import type { TfType } from "./values.ts";

export interface Attribute {
  /** A type, or the attributes of one nested object. */
  type: TfType | Attributes;
  description: string;
  /** An attribute that is neither required nor computed is optional. */
  required?: boolean;
  optional?: boolean;
  computed?: boolean;
  sensitive?: boolean;
  writeOnly?: boolean;
}

export interface Attributes {
  [name: string]: Attribute;
}

/** The schema of a provider block, a resource or a data source. */
export interface Schema {
  version?: number;
  description: string;
  attributes: Attributes;
}

export function isNested(type: Attribute["type"]): type is Attributes {
  return typeof type === "object" && !Array.isArray(type);
}

/** The Terraform type of an object with these attributes. */
export function objectType(attributes: Attributes): TfType {
  const types = Object.entries(attributes).map(([name, { type }]): [string, TfType] => [
    name,
    isNested(type) ? objectType(type) : type,
  ]);
  return ["object", Object.fromEntries(types)];
}

export function schemaMessage({ version, description, attributes }: Schema): Message<"Schema"> {
  return { version, block: { description, attributes: attributeMessages(attributes) } };
}

function attributeMessages(attributes: Attributes): Message<"Attribute">[] {
  return Object.entries(attributes).map(([name, { type, ...rest }]) => ({
    name,
    optional: !rest.required && !rest.computed,
    ...rest,
    ...(isNested(type)
      ? { nestedType: { attributes: attributeMessages(type), nesting: NESTING.single } }
      : { type: Buffer.from(JSON.stringify(type)) }),
  }));
}
