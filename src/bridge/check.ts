// The verdict that a cluster and a bridge would give on an object, without either.
import pLimit from "p-limit";
import { Failure, type Problem } from "../model/errors.ts";
import { at, entriesOf, isObject, objectAt, own, stringAt, stringsAt, type Json } from "../model/json.ts";
import type { Manifest } from "../model/manifest.ts";
import { idOf } from "../model/object.ts";
import { checkedStack } from "../model/stack.ts";
import { nearest } from "../model/suggest.ts";
import type { Redactor } from "../redact/redactor.ts";
import { SPEC_FIELDS } from "./crd.ts";
import { isObjectName, kindOf, type Kind } from "../operator/names.ts";
import type { Provider } from "./plugin/provider.ts";
import { configOf, referencesOf } from "./spec.ts";

const CALLS_AT_A_TIME = 10;
// The arguments are checked against the provider's schema, which says more than the CRD's.
const SPEC = { type: "object", properties: { ...SPEC_FIELDS, arguments: {} } };
const OBJECT = { type: "object", properties: { apiVersion: {}, kind: {}, metadata: {}, status: {}, spec: SPEC } };

/** All the manifests are of this provider's kinds. */
export async function check(manifests: Manifest[], provider: Provider, redactor: Redactor): Promise<Problem[]> {
  const kinds = provider.typeNames.map(kindOf);
  const limit = pLimit(CALLS_AT_A_TIME);
  return (await Promise.all(manifests.map((one) => limit(checkOne, one, kinds, provider, redactor)))).flat();
}

async function checkOne(
  { object, source }: Manifest,
  kinds: Kind[],
  provider: Provider,
  redactor: Redactor,
): Promise<Problem[]> {
  try {
    const kind = kinds.find((one) => one.kind === object.kind);
    if (kind?.apiVersion !== object.apiVersion) {
      const closest = nearest(
        object.kind,
        kinds.map((one) => one.kind),
      );
      const meant = kinds.find((one) => one.kind === closest);
      const next = meant
        ? `Did you mean ${meant.kind} in ${meant.apiVersion}?`
        : "See the provider's manual for its types.";
      throw new Failure({ message: `The provider has no ${object.kind} in ${object.apiVersion}.`, next });
    }
    const { name, namespace } = idOf(object);
    if (namespace !== "") checkedStack({ name: "any", namespace });
    if (!isObjectName(name))
      throw new Failure({
        message: "metadata.name is not a valid name.",
        next: 'Use up to 253 lower-case letters, digits, "-" and ".", with a letter or digit at each end.',
      });
    const faults = faultsIn(object, OBJECT, "");
    if (faults.length > 0) throw new Failure(faults.map((message) => ({ message, next: "Correct the manifest." })));
    const secretPaths = referencesOf(object).map(({ path }) => path);
    await configOf({ provider, resource: provider.resourceType(kind.typeName), redactor, secretPaths }, object, []);
    return [];
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    return error.problems.map((one) => ({
      ...one,
      message: redactor.redact(one.message),
      object: idOf(object),
      source,
    }));
  }
}

/** Knows just the keywords that SPEC_FIELDS uses, where the only pattern is that of a name. */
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
      if (own(properties, name)) return faultsIn(item, own(properties, name), lead + name);
      const meant = nearest(name, Object.keys(properties));
      return `There is no field ${lead}${name}.${meant ? ` Did you mean ${meant}?` : ""}`;
    }),
  ];
}
