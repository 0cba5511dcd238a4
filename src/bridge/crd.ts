// A resource type's CRD. It checks names and types; the provider checks the rest.
import { equal, stringifyJson, type JsonObject } from "../model/json.ts";
import { crdId, CRDS } from "../model/kinds.ts";
import type { KubeObject } from "../model/object.ts";
import type { TfType } from "../tfplugin/values.ts";
import { kindOf, OBJECT_NAME, TYPE_ANNOTATION, VERSION } from "../operator/names.ts";
import type { ResourceType } from "./plugin/provider.ts";
import { isArgument, plainFields, type Field, type Fields } from "./plugin/schema.ts";

// kubectl's last-applied annotation, which holds a copy, may have 256 KiB.
const LARGEST = 200_000;
const DEEPEST = 16;
const ANYTHING = { "x-kubernetes-preserve-unknown-fields": true };
const SENSITIVE = "is sensitive: put it in a Secret, and name that in spec.argumentsFrom";

const text = (description: string): JsonObject => ({ type: "string", description });
const object = (properties: JsonObject, more?: JsonObject): JsonObject => ({ type: "object", properties, ...more });
const secretName = (description: string): JsonObject => ({ ...text(description), ...OBJECT_NAME });

/** The fields of `spec` beside the arguments. */
export const SPEC_FIELDS: JsonObject = {
  argumentsFrom: {
    type: "array",
    description: "Arguments whose values are in Secrets of this namespace.",
    items: object(
      {
        path: text(
          'The argument, as in password, auth[0].token or data["tls.key"]. Unless it is a string, its value is JSON.',
        ),
        secretKeyRef: object({ name: secretName("The Secret."), key: text("Its key.") }, { required: ["name", "key"] }),
      },
      { required: ["path", "secretKeyRef"] },
    ),
  },
  writeSecret: secretName("A Secret to write the attributes to, one for each key."),
  deletionPolicy: {
    ...text("With Delete, deleting this object destroys the real resource. The default is Keep."),
    enum: ["Keep", "Delete"],
  },
  importId: text(
    "Takes over the resource with this ID, as terraform import does, in place of creating one. If it differs from the arguments, changing it needs consent.",
  ),
  consent: text("The token that a stalled object names, to go ahead with a replacement or another try. It works once."),
};

const STATUS = object({
  observedGeneration: { type: "integer" },
  observedSecrets: {
    type: "object",
    description: "The resourceVersion of each Secret in spec.argumentsFrom that the conditions speak of.",
    additionalProperties: { type: "string" },
  },
  conditions: {
    type: "array",
    items: object({
      ...Object.fromEntries(
        ["type", "status", "reason", "message", "lastTransitionTime"].map((name) => [name, { type: "string" }]),
      ),
      observedGeneration: { type: "integer" },
    }),
  },
  record: object(
    { secret: text("Its namespace and name."), uid: text("Its UID.") },
    { description: "The Secret that holds the state." },
  ),
  writtenSecret: text("The Secret that the attributes were last written to."),
});

const readyColumn = (name: string, field: string, priority = 0): JsonObject => ({
  name,
  type: "string",
  jsonPath: `.status.conditions[?(@.type=="Ready")].${field}`,
  priority,
});

export function crdOf({ typeName, description, fields }: ResourceType): KubeObject {
  const names = kindOf(typeName);
  const { group, kind, plural, singular } = names;
  let schema = fieldsSchema(fields, 1);
  for (let depth = 2; depth <= DEEPEST; depth++) {
    const deeper = fieldsSchema(fields, depth);
    if (equal(deeper, schema) || stringifyJson(deeper).length > LARGEST) break;
    schema = deeper;
  }
  const computed = [...fields].flatMap(([name, field]) => (isArgument(field) ? [] : name)).join(", ");
  const about = `The arguments of ${typeName}, as in Terraform.${computed && ` The provider adds these attributes: ${computed}.`}`;
  const spec = object({ arguments: { ...schema, description: about }, ...SPEC_FIELDS });
  const version = {
    name: VERSION,
    served: true,
    storage: true,
    subresources: { status: {} },
    additionalPrinterColumns: [
      readyColumn("Ready", "status"),
      readyColumn("Reason", "reason"),
      readyColumn("Message", "message", 1),
      { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" },
    ],
    schema: {
      openAPIV3Schema: object({ spec, status: STATUS }, { description: description || `Terraform's ${typeName}.` }),
    },
  };
  return {
    apiVersion: CRDS.apiVersion,
    kind: CRDS.kind,
    metadata: { name: crdId(names).name, annotations: { [TYPE_ANNOTATION]: typeName } },
    spec: {
      group,
      scope: "Namespaced",
      names: { kind, plural, singular, categories: ["bridged"] },
      versions: [version],
    },
  };
}

/** Nothing is `required`, since any argument may come from a Secret. Below `depth`, the bridge alone checks names. */
function fieldsSchema(fields: Fields, depth: number): JsonObject {
  if (depth === 0) return { type: "object", ...ANYTHING };
  const entries = [...fields].filter(([, field]) => isArgument(field));
  return object(Object.fromEntries(entries.map(([name, field]) => [name, fieldSchema(field, depth)])));
}

function fieldSchema({ type, nested, description, required, sensitive, writeOnly }: Field, depth: number): JsonObject {
  const schema = typeSchema(type, depth - 1, nested?.fields);
  const isSecret = sensitive || writeOnly;
  const notes = [required && "Required.", isSecret && `It ${SENSITIVE}.`, description?.trim()];
  // Left out of the schema, it would be dropped silently. A rule can be compiled only for a field that has a type.
  const isRefused = isSecret && typeof schema.type === "string" && typeof type === "string";
  return {
    ...schema,
    description: notes.filter(Boolean).join(" ") || undefined,
    "x-kubernetes-validations": isRefused ? [{ rule: "false", message: SENSITIVE }] : undefined,
  };
}

function typeSchema(type: TfType, depth: number, fields?: Fields): JsonObject {
  if (type === "dynamic") return ANYTHING;
  if (typeof type === "string") return { type: type === "bool" ? "boolean" : type };
  if (type[0] === "tuple") return { type: "array", items: ANYTHING };
  if (type[0] === "map")
    return type[1] === "dynamic"
      ? { type: "object", ...ANYTHING }
      : { type: "object", additionalProperties: typeSchema(type[1], depth, fields) };
  if (type[0] !== "object") return { type: "array", items: typeSchema(type[1], depth, fields) };
  return fieldsSchema(fields ?? plainFields(type[1]), depth);
}
