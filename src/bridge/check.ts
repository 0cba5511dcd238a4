// The verdict that a cluster and a bridge would give on an object, without either.
import pLimit from "p-limit";
import { referencesOf, shortNameOf } from "../model/bridged.ts";
import { Failure, type Problem } from "../model/errors.ts";
import { at, entriesOf, isObject, listAt, objectAt, own, stringAt, stringsAt, type Json } from "../model/json.ts";
import { isSecret } from "../model/kinds.ts";
import type { Manifest } from "../model/manifest.ts";
import { idOf, type KubeObject, type ObjectId } from "../model/object.ts";
import { checkedStack } from "../model/stack.ts";
import { nearest } from "../model/suggest.ts";
import { isObjectName, kindOf, type BridgedKind } from "../operator/names.ts";
import { findCycle } from "../operator/references.ts";
import type { Redactor } from "../redact/redactor.ts";
import { onlyOutputs, outputsOf, schemaAttributes, UNKNOWN_ATTRIBUTES, type AttributeReader } from "./attributes.ts";
import { SPEC_FIELDS } from "./crd.ts";
import { targetsOf } from "./operator/graph.ts";
import { cycleProblem, requireBridged, unpublishedProblem } from "./operator/inputs.ts";
import type { Provider } from "./plugin/provider.ts";
import { argumentsOf, secretPathsOf } from "./spec.ts";

const CALLS_AT_A_TIME = 10;
// The arguments are checked against the provider's schema, which says more than the CRD's.
const SPEC = { type: "object", properties: { ...SPEC_FIELDS, arguments: {} } };
const OBJECT = { type: "object", properties: { apiVersion: {}, kind: {}, metadata: {}, status: {}, spec: SPEC } };

export interface Findings {
  problems: Problem[];
  warnings: { object: ObjectId; text: string }[];
}

interface Checker {
  provider: Provider;
  /** All of the provider's kinds, by name. */
  kinds: Map<string, BridgedKind>;
  redactor: Redactor;
  /** The bridged objects of all providers among the manifests. */
  find: (target: ObjectId) => KubeObject | undefined;
}

/** Checks `manifests`, which are all of this provider's kinds. Their references are looked up in `all`. */
export async function check(
  manifests: Manifest[],
  all: Manifest[],
  provider: Provider,
  redactor: Redactor,
): Promise<Findings> {
  const keyOf = (id: ObjectId): string => `${id.namespace}/${shortNameOf(id)}`;
  const objects = new Map(all.map(({ object }) => [keyOf(idOf(object)), object]));
  const checker = {
    provider,
    kinds: kindsOf(provider),
    redactor,
    find: (target: ObjectId) => objects.get(keyOf(target)),
  };
  const limit = pLimit(CALLS_AT_A_TIME);
  const findings = await Promise.all(
    manifests.map(async ({ object, source }): Promise<Findings> => {
      const [id, warnings] = [idOf(object), new Set<string>()];
      const problems = await limit(checkOne, object, checker, warnings).catch((error: unknown) => {
        if (error instanceof Failure) return error.problems;
        throw error;
      });
      return {
        problems: problems.map((one) => ({ ...one, message: redactor.redact(one.message), object: id, source })),
        warnings: [...warnings].map((text) => ({ object: id, text: redactor.redact(text) })),
      };
    }),
  );
  return {
    problems: findings.flatMap(({ problems }) => problems),
    warnings: findings.flatMap(({ warnings }) => warnings),
  };
}

/** All kinds of a provider, by name. */
export function kindsOf(provider: Provider): Map<string, BridgedKind> {
  return new Map(provider.typeNames.map(kindOf).map((kind) => [kind.kind, kind]));
}

async function checkOne(object: KubeObject, checker: Checker, warnings: Set<string>): Promise<Problem[]> {
  const { provider, redactor, find } = checker;
  const kind = kindNamed(object.kind, object.apiVersion, checker);
  const id = idOf(object);
  if (id.namespace !== "") checkedStack({ name: "any", namespace: id.namespace });
  if (!isObjectName(id.name))
    return [
      {
        message: "metadata.name is not a valid name.",
        next: 'Use up to 253 lower-case letters, digits, "-" and ".", with a letter or digit at each end.',
      },
    ];
  const faults = faultsIn(object, OBJECT, "");
  if (faults.length > 0) return faults.map((message) => ({ message, next: "Correct the manifest." }));

  const cycle = findCycle(shortNameOf(id), (key) => {
    const [kind = "", name = ""] = key.split("/");
    const found = find({ ...id, kind, name });
    return found ? targetsOf(found).map(shortNameOf) : [];
  });
  if (cycle) return [cycleProblem(cycle)];
  const references = new Map(
    referencesOf(object).map(({ alias, target }) => [alias, attributesFor(target, object, checker)]),
  );
  for (const target of targetsOf(object))
    if (!find(target)) warnings.add(`It refers to ${shortNameOf(target)}, which is not among these manifests.`);

  const resource = provider.resourceType(kind.typeName);
  const { secretPaths } = await argumentsOf({ provider, resource, redactor, warnings }, object, {
    texts: [],
    references,
  });
  return outputsOf(object, schemaAttributes(resource, secretPaths)).problems;
}

function kindNamed(name: string, apiVersion: string, { kinds }: Checker): BridgedKind {
  const kind = kinds.get(name);
  if (kind?.apiVersion === apiVersion) return kind;
  const meant = kinds.get(nearest(name, [...kinds.keys()]) ?? "");
  throw new Failure({
    message: `The provider has no ${name} in ${apiVersion}.`,
    next: meant ? `Did you mean ${meant.kind} in ${meant.apiVersion}?` : "List its types with tfk8s bridge types.",
  });
}

/** No value is known yet, but the names of the attributes can be checked. */
function attributesFor(target: ObjectId, referrer: KubeObject, checker: Checker): AttributeReader {
  if (isSecret(target)) return () => ({ value: undefined, isSensitive: true });
  requireBridged(target);
  const object = checker.find(target);
  if (target.group === idOf(referrer).group) {
    const { typeName } = kindNamed(target.kind, referrer.apiVersion, checker);
    return schemaAttributes(checker.provider.resourceType(typeName), object ? secretPathsOf(object) : []);
  }
  if (!object) return UNKNOWN_ATTRIBUTES;
  if (listAt(object, "spec", "outputs").length === 0) throw new Failure(unpublishedProblem(target));
  return onlyOutputs(object, UNKNOWN_ATTRIBUTES);
}

/** Validates a value as the API server would. It knows only the keywords of SPEC_FIELDS, whose only pattern is a name's. */
function faultsIn(value: Json, schema: Json | undefined, path: string): string[] {
  const [type, choices, pattern] = [stringAt(schema, "type"), stringsAt(schema, "enum"), stringAt(schema, "pattern")];
  if (type === undefined || value === null) return [];
  if (type === "array" && Array.isArray(value))
    return value.flatMap((item, i) => faultsIn(item, at(schema, "items"), `${path}[${i}]`));
  if (type === "string" && typeof value === "string") {
    if (choices.length > 0 && !choices.includes(value)) return [`${path} must be ${choices.join(" or ")}.`];
    return pattern && !isObjectName(value) ? [`${path} is not a valid name.`] : [];
  }
  if (type !== "object" || !isObject(value))
    return [`${path} must be a ${{ object: "map", array: "list" }[type] ?? type}.`];
  const [properties, lead] = [objectAt(schema, "properties"), path && `${path}.`];
  return [
    ...stringsAt(schema, "required").flatMap((name) => (own(value, name) ? [] : `${lead}${name} is required.`)),
    ...entriesOf(value).flatMap(([name, item]) => {
      const itemSchema = own(properties, name) ?? at(schema, "additionalProperties");
      if (itemSchema) return faultsIn(item, itemSchema, lead + name);
      const meant = nearest(name, Object.keys(properties));
      return `There is no field ${lead}${name}.${meant ? ` Did you mean ${meant}?` : ""}`;
    }),
  ];
}
