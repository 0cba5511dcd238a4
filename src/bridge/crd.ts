// The CRD of a resource type. The API server checks names and types with it, and the provider checks the rest.
import { equal, stringifyJson, type JsonObject } from "../model/json.ts";
import { crdId, CRDS } from "../model/kinds.ts";
import type { KubeObject } from "../model/object.ts";
import type { TfType } from "../tfplugin/values.ts";
import { kindOf, OBJECT_NAME, TYPE_ANNOTATION, VERSION } from "../operator/names.ts";
import { ANYTHING, CONDITIONS, listOf, mapOf, object, READY_COLUMNS, text } from "../operator/schema.ts";
import type { ResourceType } from "./plugin/provider.ts";
import { isArgument, plainFields, type SchemaField, type SchemaFields } from "./plugin/schema.ts";

// kubectl apply copies a CRD into its last-applied annotation, which may hold 256 KiB.
const LARGEST = 200_000;
const DEEPEST = 16;
const SENSITIVE = "is sensitive: put it in a Secret and name that in spec.argumentsFrom, or take it from a reference";
// The API server refuses a CRD whose rules could cost too much. Within a list, only the cheaper test is within its budget.
const RULES = { topLevel: "self.contains('$(')", nested: "self.startsWith('$(')", never: "false" };
const MOST_NESTED_RULES = 30;

const objectName = (description: string): JsonObject => ({ ...text(description), ...OBJECT_NAME });
const texts = (description: string): JsonObject => listOf({ type: "string" }, description);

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
        secretKeyRef: object({ name: objectName("The Secret."), key: text("Its key.") }, { required: ["name", "key"] }),
      },
      { required: ["path", "secretKeyRef"] },
    ),
  },
  references: mapOf(
    object(
      {
        kind: text("A bridged kind such as AwsVpc, or Secret."),
        name: objectName("The object, in this namespace."),
        apiVersion: text("Needed only for another provider whose name has a hyphen."),
      },
      { required: ["kind", "name"] },
    ),
    "Objects that this one waits for, follows, and is deleted before. A string argument takes an attribute of the reference vpc as $(vpc.id).",
  ),
  argumentsFromReferences: mapOf(
    { type: "string" },
    "Arguments of any type that come from references, by their paths, as in port: $(db.port).",
  ),
  outputs: texts("The attributes to publish in status.outputs, such as id. None may be sensitive."),
  ignoreChanges: texts(
    'Arguments that are used to create the resource and then left alone, such as desired_capacity or tags["Owner"], or all.',
  ),
  replacePolicy: {
    ...text(
      "Whether the resource may be destroyed and created again. The default, Ask, stalls until there is consent.",
    ),
    enum: ["Ask", "Always", "Never"],
  },
  writeSecret: objectName("A Secret to write the attributes to, one for each key."),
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
  observedSecrets: mapOf({ type: "string" }, "The resourceVersion of each Secret that the bridge last read for it."),
  observedReferences: mapOf(
    { type: "string" },
    "The generation of each object, and the resourceVersion of each Secret, that its references last led to.",
  ),
  dependsOn: texts("The objects that it referred to when it was last ready."),
  outputs: { type: "object", description: "The attributes that spec.outputs names.", ...ANYTHING },
  conditions: CONDITIONS,
  record: object(
    { secret: text("Its namespace and name."), uid: text("Its UID.") },
    { description: "The Secret that holds the state." },
  ),
  writtenSecret: text("The Secret that the attributes were last written to."),
});

export function crdOf({ typeName, description, fields }: ResourceType): KubeObject {
  const names = kindOf(typeName);
  const { group, kind, plural, singular } = names;
  const nestedRule = countNestedSecrets(fields) > MOST_NESTED_RULES ? RULES.never : RULES.nested;
  const schemaTo = (depth: number): JsonObject => fieldsSchema(fields, { depth, rule: RULES.topLevel, nestedRule });
  let schema = schemaTo(1);
  for (let depth = 2; depth <= DEEPEST; depth++) {
    const deeper = schemaTo(depth);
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
    additionalPrinterColumns: READY_COLUMNS,
    schema: {
      openAPIV3Schema: object({ spec, status: STATUS }, { description: description || `Terraform's ${typeName}.` }),
    },
  };
  return {
    apiVersion: CRDS.apiVersion,
    kind: CRDS.kind,
    // clusterctl moves only the objects whose CRD has this label.
    metadata: {
      name: crdId(names).name,
      labels: { "clusterctl.cluster.x-k8s.io": "" },
      annotations: { [TYPE_ANNOTATION]: typeName },
    },
    spec: {
      group,
      scope: "Namespaced",
      names: { kind, plural, singular, categories: ["bridged"] },
      versions: [version],
    },
  };
}

function countNestedSecrets(fields: SchemaFields, isNested = false): number {
  let count = 0;
  for (const { nested, sensitive, writeOnly } of fields.values())
    count += nested ? countNestedSecrets(nested.fields, true) : Number(isNested && Boolean(sensitive || writeOnly));
  return count;
}

interface Level {
  /** How many more levels the schema describes. Below them, only the bridge checks names. */
  depth: number;
  /** The validation rule for a sensitive string on this level, and for one further down. */
  rule: string;
  nestedRule: string;
}

/** Nothing is `required`, since any argument may come from a Secret. */
function fieldsSchema(fields: SchemaFields, level: Level): JsonObject {
  if (level.depth === 0) return { type: "object", ...ANYTHING };
  const entries = [...fields].filter(([, field]) => isArgument(field));
  return object(Object.fromEntries(entries.map(([name, field]) => [name, fieldSchema(field, level)])));
}

function fieldSchema(
  { type, nested, description, required, sensitive, writeOnly }: SchemaField,
  level: Level,
): JsonObject {
  const schema = typeSchema(type, { ...level, depth: level.depth - 1, rule: level.nestedRule }, nested?.fields);
  const isSecret = sensitive || writeOnly;
  const notes = [required && "Required.", isSecret && `It ${SENSITIVE}.`, description?.trim()];
  // A sensitive field stays in the schema, or the server would drop it silently. Only a field with a type can have a rule.
  const hasRule = isSecret && typeof schema.type === "string" && typeof type === "string";
  const rule = type === "string" ? level.rule : RULES.never;
  return {
    ...schema,
    description: notes.filter(Boolean).join(" ") || undefined,
    "x-kubernetes-validations": hasRule ? [{ rule, message: SENSITIVE }] : undefined,
  };
}

function typeSchema(type: TfType, level: Level, fields?: SchemaFields): JsonObject {
  if (type === "dynamic") return ANYTHING;
  if (typeof type === "string") return { type: type === "bool" ? "boolean" : type };
  if (type[0] === "tuple") return { type: "array", items: ANYTHING };
  if (type[0] === "map")
    return type[1] === "dynamic"
      ? { type: "object", ...ANYTHING }
      : { type: "object", additionalProperties: typeSchema(type[1], level, fields) };
  if (type[0] !== "object") return { type: "array", items: typeSchema(type[1], level, fields) };
  return fieldsSchema(fields ?? plainFields(type[1]), level);
}
