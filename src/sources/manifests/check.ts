// Turns a parsed document into checked manifests: unpacks Lists, and refuses objects that are not well formed.
import { advice, option } from "../../model/advice.ts";
import { isBase64 } from "../../model/base64.ts";
import { groupBy } from "../../model/collections.ts";
import type { Problem } from "../../model/errors.ts";
import { at, entriesOf, isObject, objectAt, put, stringAt, type Json, type JsonObject } from "../../model/json.ts";
import type { Manifest } from "../../model/manifest.ts";
import { idOf, type KubeObject } from "../../model/object.ts";
import { toFieldPaths } from "../../model/sensitive.ts";
import type { Redactor } from "../../redact/redactor.ts";
import { failureAt, type YamlDocument } from "./documents.ts";
import type { Expanded } from "./expand.ts";
import { LIMITS, TOO_MANY_OBJECTS } from "./limits.ts";
import { typeNameOf } from "./references.ts";
import { lineFinder, lineOf, startsWith, type Position } from "./yaml.ts";

/** A document or a List item, before it is checked to be a Kubernetes object. */
export interface ObjectCandidate extends Expanded {
  document: YamlDocument;
  /** Where it stands in the document. */
  position: Position;
  line: number;
}

/** The document itself, or the items if it is a List. */
export function candidatesOf(
  { value, sensitive, typed, references }: Expanded,
  document: YamlDocument,
): ObjectCandidate[] {
  if (value === null) return [];
  if (!isList(value)) return [{ value, sensitive, typed, references, document, position: [], line: document.line }];
  if (!Array.isArray(value.items)) {
    throw failureAt(document, lineOf(document, ["items"]), {
      message: 'This List has no list under "items".',
      next: 'Check the spelling and indentation, or write "items: []".',
    });
  }
  if (value.items.length > LIMITS.objects) throw failureAt(document, document.line, TOO_MANY_OBJECTS);
  const findLine = lineFinder(document, 2);
  const sensitiveIn = byItem(sensitive);
  const typedIn = byItem(typed);
  const referencesIn = groupBy(references, ({ position }) => position.slice(0, 2).join());
  const kind = value.kind.slice(0, -"List".length);
  // These sensitive positions apply to every item: `items` as a whole, or the apiVersion and kind that items take from
  // the List.
  const ofWholeList = sensitive
    .filter(([field, item]) => field !== "metadata" && item === undefined)
    .map((position) => (position[0] === "items" ? [] : position));
  return value.items.map((item, i) => {
    const untyped = kind !== "" && isObject(item) && item.kind === undefined && item.apiVersion === undefined;
    return {
      value: untyped ? { apiVersion: value.apiVersion, kind, ...item } : item,
      sensitive: [...ofWholeList, ...sensitiveIn(i)],
      typed: typedIn(i),
      references: referencesIn.get(`items,${i}`)?.map((one) => ({ ...one, position: one.position.slice(2) })) ?? [],
      document,
      position: ["items", i],
      line: findLine(["items", i]),
    };
  });
}

/**
 * True for a List of objects. A custom resource may also have a kind such as `AllowList`, or a field `items`, and must
 * not be unpacked.
 */
export function isList(value: Json): value is JsonObject & { kind: string } {
  const kind = stringAt(value, "kind");
  if (!kind?.endsWith("List")) return false;
  if (kind === "List") return true;
  if (at(value, "metadata", "name") === undefined) return at(value, "items") !== undefined;
  return isObject(at(value, "items", 0, "metadata"));
}

function byItem(positions: Position[]): (item: number) => Position[] {
  const groups = groupBy(positions, (position) => position.slice(0, 2).join());
  return (item) => groups.get(`items,${item}`)?.map((position) => position.slice(2)) ?? [];
}

const IDENTITY = [["apiVersion"], ["kind"], ["metadata", "name"], ["metadata", "namespace"]];
const SECRET_FIELD = /^(apiVersion|kind|metadata|type|immutable|data|stringData)$/;
const METADATA_FIELD =
  /^(name|generateName|namespace|labels|annotations|finalizers|ownerReferences|uid|resourceVersion|generation|selfLink|managedFields|creationTimestamp|deletionTimestamp|deletionGracePeriodSeconds)$/;
const QUOTE_IT = "Put quotes around it.";

/** Refuses an object that could not be sent, tracked in the inventory or kept secret. The server validates the rest. */
export function toManifest(candidate: ObjectCandidate, redactor: Redactor): Manifest {
  quoteTextFields(candidate.value, candidate.typed);
  const object = checkedIdentity(candidate);
  checkTextMap(candidate, object, ["metadata", "labels"]);
  checkTextMap(candidate, object, ["metadata", "annotations"]);
  if (object.kind === "Secret" && object.apiVersion === "v1") checkSecret(candidate, object, redactor);
  const source = { file: candidate.document.file, line: candidate.line };
  if (candidate.sensitive.length === 0) return { object, source, sensitive: [] };
  for (const key of Object.keys(objectAt(object.metadata, "annotations"))) {
    const position = ["metadata", "annotations", key];
    if (!key.startsWith("tfk8s.io/") || !isSensitive(candidate, position)) continue;
    refuse(candidate, position, {
      object: idOf(object),
      message: "A tfk8s.io/ annotation is sensitive, but tfk8s has to store and print it.",
      next: "Write that annotation, and the keys beside it, without sensitive values.",
    });
  }
  return {
    object,
    source,
    sensitive: toFieldPaths(object, candidate.sensitive),
    positions: candidate.sensitive,
    references: candidate.references,
  };
}

function checkedIdentity(candidate: ObjectCandidate): KubeObject {
  const { value } = candidate;
  if (!isObject(value)) {
    const next = "Each document, and each item of a List, must be a map with apiVersion, kind and metadata.";
    return refuse(candidate, [], { message: `This is ${typeNameOf(value)}, not a Kubernetes object.`, next });
  }
  if (isList(value))
    refuse(candidate, [], { message: "A List cannot hold a List.", next: "Move its items into the outer List." });
  if (stringAt(value, "apiVersion")?.startsWith("kustomize.config.k8s.io/"))
    refuse(candidate, [], { message: "This is a kustomization, not an object.", next: "Give its folder with -k." });
  for (const position of IDENTITY) {
    const problem = isSensitive(candidate, position) ? sensitiveIdentity(position) : identityProblem(value, position);
    if (problem) refuse(candidate, position, problem);
  }
  return value as KubeObject;
}

function sensitiveIdentity(position: string[]): Problem {
  return {
    message: `${position.join(".")} is sensitive, but what identifies an object is printed and kept in the inventory.`,
    next: advice`Use a value that is not sensitive: pass it with ${option("var")}, or wrap the Terraform output in nonsensitive().`,
  };
}

function identityProblem(object: JsonObject, position: string[]): Problem | undefined {
  const field = position.join(".");
  const value = at(object, ...position) ?? "";
  if (typeof value !== "string") return { message: `${field} is ${typeNameOf(value)}, not a string.`, next: QUOTE_IT };
  if (value === "") {
    if (field === "metadata.namespace") return undefined;
    if (field === "metadata.name" && at(object, "metadata", "generateName")) {
      const message = "It has generateName and no name, so a later run could not find it again.";
      return { message, next: "Give it a metadata.name." };
    }
    return { message: `It has no ${field}.`, next: "Add it, or move a file that is not a manifest out of the folder." };
  }
  if (field === "apiVersion" && !/^(?:[a-z\d][a-z\d.-]*\/)?[a-z\d][a-z\d-]*$/i.test(value))
    return { message: "apiVersion is not VERSION or GROUP/VERSION.", next: "Write it like v1 or apps/v1." };
  if (field === "kind" && !/^[a-z][a-z\d-]*$/i.test(value))
    return { message: "kind is not a single word.", next: "Write it like Deployment." };
  if (position[0] === "metadata" && /^\.\.?$|[/%\p{Cc}\p{Cs}]/u.test(value))
    return { message: `${field} cannot be "." or "..", or hold "/", "%" or control characters.`, next: "Rename it." };
  return undefined;
}

/** Checks that a map holds only strings. A null is allowed, because in a merge it removes the key. */
function checkTextMap(candidate: ObjectCandidate, object: KubeObject, position: string[]): [string, Json][] {
  const map = at(object, ...position) ?? null;
  if (map === null) return [];
  if (!isObject(map)) {
    const message = `${position.join(".")} is ${typeNameOf(map)}, not a map.`;
    return refuse(candidate, position, { object: idOf(object), message, next: 'Write each entry as "key: value".' });
  }
  const entries = entriesOf(map);
  for (const [key, value] of entries) {
    if (value === null || typeof value === "string") continue;
    const message = `${entryName(candidate, position, key)} is ${typeNameOf(value)}, not a string.`;
    refuse(candidate, [...position, key], { object: idOf(object), message, next: QUOTE_IT });
  }
  return entries;
}

/** Checks a Secret here, because the server's own errors would quote its values. */
function checkSecret(candidate: ObjectCandidate, secret: KubeObject, redactor: Redactor): void {
  const [stray] = [
    ...Object.keys(secret).flatMap((key) => (SECRET_FIELD.test(key) ? [] : [[key]])),
    ...Object.keys(secret.metadata).flatMap((key) => (METADATA_FIELD.test(key) ? [] : [["metadata", key]])),
  ];
  // A diff would show an unknown field in full. The error does not name it, since its name may contain the value.
  if (stray) {
    const next = "Check its spelling and indentation. Values belong under stringData or data, at the top level.";
    refuse(candidate, stray, {
      object: idOf(secret),
      message: "The field on this line is not one of a Secret's.",
      next,
    });
  }
  for (const field of ["data", "stringData"]) {
    for (const [key, value] of checkTextMap(candidate, secret, [field])) {
      // If the space after the colon is missing, YAML reads the value as part of the key.
      if (!/^[\w.-]+$/.test(key)) {
        const message = `A key of ${field} holds something other than letters, digits, "-", "_" and ".".`;
        refuse(candidate, [field, key], { object: idOf(secret), message, next: 'Write each entry as "key: value".' });
      }
      redactor.add(value);
      if (field !== "data" || typeof value !== "string") continue;
      if (!isBase64(value)) {
        const message = `${entryName(candidate, [field], key)} is not valid base64.`;
        refuse(candidate, [field, key], {
          object: idOf(secret),
          message,
          next: "Encode it, or move it to stringData.",
        });
      }
      redactor.add(Buffer.from(value, "base64").toString());
    }
  }
}

function entryName(candidate: ObjectCandidate, map: string[], key: string): string {
  const hidden = isSensitive(candidate, map) || !/^[\w./-]{1,317}$/.test(key);
  return hidden ? `A value of ${map.join(".")}` : `${map.join(".")}.${key}`;
}

function isSensitive(candidate: ObjectCandidate, position: Position): boolean {
  return candidate.sensitive.some((sensitive) => startsWith(position, sensitive));
}

function refuse({ document, position }: ObjectCandidate, within: Position, problem: Problem): never {
  throw failureAt(document, lineOf(document, [...position, ...within]), problem);
}

const TEXT_MAPS = /^(?:labels|annotations|matchLabels|nodeSelector)$/;
const TEXT_FIELDS = /^(?:name|namespace|image|subPath|(?:secret|claim|service|serviceAccount|storageClass)Name)$/;
const NAME_VALUE_LISTS = /^(?:env|tolerations|httpHeaders|sysctls)$/;
const TEXT_MAPS_OF_KIND = new Map([
  ["v1/ConfigMap", ["data", "binaryData"]],
  ["v1/Secret", ["data", "stringData"]],
  ["v1/Service", ["spec.selector"]],
  ["storage.k8s.io/v1/StorageClass", ["parameters"]],
]);

/** Turns a referenced number or boolean into text where Kubernetes takes nothing else, as with `--var version=3`. */
export function quoteTextFields(object: Json, typed: Position[]): void {
  for (const position of typed) {
    const value = at(object, ...position);
    if (typeof value === "object" || !takesOnlyText(object, position)) continue;
    const parent = at(object, ...position.slice(0, -1));
    const step = position.at(-1);
    if (Array.isArray(parent) && typeof step === "number") parent[step] = String(value);
    else if (isObject(parent) && typeof step === "string") put(parent, step, String(value));
  }
}

function takesOnlyText(object: Json, position: Position): boolean {
  const [last, parent, grandparent, greatGrandparent] = position.toReversed();
  if (typeof last === "number")
    return (
      parent === "args" || parent === "command" || (parent === "values" && greatGrandparent === "matchExpressions")
    );
  if (TEXT_FIELDS.test(last ?? "") || TEXT_MAPS.test(String(parent))) return true;
  if (last === "value" && typeof parent === "number") return NAME_VALUE_LISTS.test(String(grandparent));
  const maps = TEXT_MAPS_OF_KIND.get(`${stringAt(object, "apiVersion")}/${stringAt(object, "kind")}`);
  return maps?.includes(position.slice(0, -1).join(".")) ?? false;
}
