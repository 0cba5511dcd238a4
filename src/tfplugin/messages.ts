// The messages of Terraform's plugin protocol, as far as tfk8s uses them. Protocol Buffers send only a field's
// number and type, so the names here are our own:
// https://developer.hashicorp.com/terraform/plugin/terraform-plugin-protocol
import protobuf from "protobufjs/light.js";
import { memoized } from "../model/collections.ts";

/** A field's number and type. `T[]` is repeated, and `T{}` is a map from strings. */
type MessageFields = Record<string, readonly [id: number, type: string]>;

const diagnostics = <Id extends number>(id: Id) => ({ diagnostics: [id, "Diagnostic[]"] }) as const;
const typeName = [1, "string"] as const;

const MESSAGES = {
  Empty: {},
  DynamicValue: { msgpack: [1, "bytes"], json: [2, "bytes"] },
  RawState: { json: [1, "bytes"] },
  Diagnostic: { severity: [1, "int32"], summary: [2, "string"], detail: [3, "string"], path: [4, "Path"] },
  Path: { steps: [1, "Step[]"] },
  Step: { name: [1, "string"], key: [2, "string"], index: [3, "int64"] },
  Identity: { data: [1, "DynamicValue"] },
  Diagnostics: diagnostics(1),

  Schema: { version: [1, "int64"], block: [2, "Block"] },
  Block: { attributes: [2, "Attribute[]"], blocks: [3, "NestedBlock[]"], description: [4, "string"] },
  NestedBlock: {
    name: [1, "string"],
    block: [2, "Block"],
    nesting: [3, "int32"],
    minItems: [4, "int64"],
    maxItems: [5, "int64"],
  },
  Attribute: {
    name: [1, "string"],
    type: [2, "bytes"],
    description: [3, "string"],
    required: [4, "bool"],
    optional: [5, "bool"],
    computed: [6, "bool"],
    sensitive: [7, "bool"],
    nestedType: [10, "NestedType"],
    writeOnly: [11, "bool"],
  },
  NestedType: { attributes: [1, "Attribute[]"], nesting: [3, "int32"] },
  ServerCapabilities: { planDestroy: [1, "bool"], schemaOptional: [2, "bool"], moveResourceState: [3, "bool"] },
  ClientCapabilities: { writeOnlyAllowed: [2, "bool"] },

  SchemaResponse: {
    provider: [1, "Schema"],
    resources: [2, "Schema{}"],
    dataSources: [3, "Schema{}"],
    ...diagnostics(4),
    capabilities: [6, "ServerCapabilities"],
  },
  IdentityAttribute: { name: [1, "string"], type: [2, "bytes"] },
  IdentitySchema: { version: [1, "int64"], attributes: [2, "IdentityAttribute[]"] },
  IdentitySchemasResponse: { schemas: [1, "IdentitySchema{}"], ...diagnostics(2) },
  IdentityResponse: { identity: [1, "Identity"], ...diagnostics(2) },
  ValidateProviderRequest: { config: [1, "DynamicValue"] },
  ValidateProviderResponse: diagnostics(2),
  ValidateRequest: { typeName, config: [2, "DynamicValue"], capabilities: [3, "ClientCapabilities"] },
  ConfigureRequest: { terraformVersion: [1, "string"], config: [2, "DynamicValue"] },
  UpgradeRequest: { typeName, version: [2, "int64"], rawState: [3, "RawState"] },
  StateResponse: { state: [1, "DynamicValue"], ...diagnostics(2) },
  ReadRequest: { typeName, state: [2, "DynamicValue"], private: [3, "bytes"], identity: [6, "Identity"] },
  ReadResponse: { state: [1, "DynamicValue"], ...diagnostics(2), private: [3, "bytes"], identity: [5, "Identity"] },
  PlanRequest: {
    typeName,
    prior: [2, "DynamicValue"],
    proposed: [3, "DynamicValue"],
    config: [4, "DynamicValue"],
    private: [5, "bytes"],
    identity: [8, "Identity"],
  },
  PlanResponse: {
    state: [1, "DynamicValue"],
    requiresReplace: [2, "Path[]"],
    private: [3, "bytes"],
    ...diagnostics(4),
    legacy: [5, "bool"],
    identity: [7, "Identity"],
  },
  ApplyRequest: {
    typeName,
    prior: [2, "DynamicValue"],
    planned: [3, "DynamicValue"],
    config: [4, "DynamicValue"],
    private: [5, "bytes"],
    identity: [7, "Identity"],
  },
  ApplyResponse: {
    state: [1, "DynamicValue"],
    private: [2, "bytes"],
    ...diagnostics(3),
    legacy: [4, "bool"],
    identity: [5, "Identity"],
  },
  ImportRequest: { typeName, id: [2, "string"] },
  ImportedResource: { typeName, state: [2, "DynamicValue"], private: [3, "bytes"], identity: [4, "Identity"] },
  ImportResponse: { resources: [1, "ImportedResource[]"], ...diagnostics(2) },
  MoveRequest: { sourceProvider: [1, "string"], sourceType: [2, "string"], sourceState: [4, "RawState"] },
  ReadDataRequest: { typeName, config: [2, "DynamicValue"] },
} as const satisfies Record<string, MessageFields>;

/** Each call's request and response, by its name in protocol 6. */
export const CALLS = {
  GetProviderSchema: ["Empty", "SchemaResponse"],
  GetResourceIdentitySchemas: ["Empty", "IdentitySchemasResponse"],
  UpgradeResourceIdentity: ["UpgradeRequest", "IdentityResponse"],
  ValidateProviderConfig: ["ValidateProviderRequest", "ValidateProviderResponse"],
  ValidateResourceConfig: ["ValidateRequest", "Diagnostics"],
  ValidateDataResourceConfig: ["ValidateRequest", "Diagnostics"],
  ConfigureProvider: ["ConfigureRequest", "Diagnostics"],
  UpgradeResourceState: ["UpgradeRequest", "StateResponse"],
  ReadResource: ["ReadRequest", "ReadResponse"],
  PlanResourceChange: ["PlanRequest", "PlanResponse"],
  ApplyResourceChange: ["ApplyRequest", "ApplyResponse"],
  ImportResourceState: ["ImportRequest", "ImportResponse"],
  MoveResourceState: ["MoveRequest", "StateResponse"],
  ReadDataSource: ["ReadDataRequest", "StateResponse"],
  StopProvider: ["Empty", "Empty"],
} as const satisfies Record<string, readonly [MessageName, MessageName]>;

const CALLS_IN_5: Partial<Record<CallName, string>> = {
  GetProviderSchema: "GetSchema",
  ValidateProviderConfig: "PrepareProviderConfig",
  ValidateResourceConfig: "ValidateResourceTypeConfig",
  ValidateDataResourceConfig: "ValidateDataSourceConfig",
  ConfigureProvider: "Configure",
  StopProvider: "Stop",
};

export const SEVERITY = { error: 1, warning: 2 };
export const NESTING = { single: 1, list: 2, set: 3, map: 4, group: 5 };

export type Protocol = 5 | 6;

export type CallName = keyof typeof CALLS;
export type RequestOf<Call extends CallName> = Message<(typeof CALLS)[Call][0]>;
export type ResponseOf<Call extends CallName> = Message<(typeof CALLS)[Call][1]>;

type Table = typeof MESSAGES;
type MessageName = keyof Table;
type Scalars = { string: string; bytes: Uint8Array; bool: boolean; int32: number; int64: number };
type FieldType<Type> = Type extends `${infer Item}[]`
  ? FieldType<Item>[]
  : Type extends `${infer Item}{}`
    ? Record<string, FieldType<Item>>
    : Type extends MessageName
      ? Message<Type>
      : Scalars[Type & keyof Scalars];

/** A decoded message. A field that has its default value, such as 0 or false, is absent. */
export type Message<Name extends MessageName> = {
  -readonly [Field in keyof Table[Name]]?: Table[Name][Field] extends readonly [number, infer Type]
    ? FieldType<Type>
    : never;
};

function rootOf(messages: Record<string, MessageFields>): protobuf.Root {
  const root = new protobuf.Root();
  for (const [name, fields] of Object.entries(messages)) {
    const message = new protobuf.Type(name);
    for (const [field, [id, type]] of Object.entries(fields)) {
      const item = type.replace(/\W+$/, "");
      if (type.endsWith("{}")) message.add(new protobuf.MapField(field, id, "string", item));
      else message.add(new protobuf.Field(field, id, item, type.endsWith("[]") ? "repeated" : undefined));
    }
    root.add(message);
  }
  return root;
}

// Protocol 5 has no `nestedType`, and uses that field's number for `writeOnly`.
const ATTRIBUTE_IN_5: MessageFields = {
  ...Object.fromEntries(Object.entries(MESSAGES.Attribute).filter(([name]) => name !== "nestedType")),
  writeOnly: [10, "bool"],
};
const rootFor = memoized((protocol: Protocol) =>
  rootOf(protocol === 5 ? { ...MESSAGES, Attribute: ATTRIBUTE_IN_5 } : MESSAGES),
);

export function pathOf(call: CallName, protocol: Protocol = 6): string {
  return `/tfplugin${protocol}.Provider/${(protocol === 5 && CALLS_IN_5[call]) || call}`;
}

export function encodeMessage<Name extends MessageName>(name: Name, message: Message<Name>): Uint8Array {
  return rootFor(6).lookupType(name).encode(message).finish();
}

export function decodeMessage<Name extends MessageName>(
  name: Name,
  bytes: Uint8Array,
  protocol: Protocol = 6,
): Message<Name> {
  const type = rootFor(protocol).lookupType(name);
  return type.toObject(type.decode(bytes), { longs: Number }) as Message<Name>;
}
