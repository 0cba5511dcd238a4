// A resource's attributes as others see them, through references and in `status.outputs`.
import { createHash } from "node:crypto";
import { at, entriesOf, objectAt, parseJson, stringsAt, type Json, type JsonObject } from "../model/json.ts";
import { shortNameOf } from "../model/bridged.ts";
import type { Problem } from "../model/errors.ts";
import { idOf, type KubeObject } from "../model/object.ts";
import { nearest } from "../model/suggest.ts";
import { overlap, parsePath, pathText, type ValuePath } from "../operator/references.ts";
import { createRedactor, spellings } from "../redact/redactor.ts";
import { Dynamic, isTfObject, isUnknown, isWhollyKnown, memberType } from "../tfplugin/values.ts";
import type { TfObject, TfType, TfValue } from "../tfplugin/values.ts";
import type { ResourceType } from "./plugin/provider.ts";
import { fieldAt, mapNested, type SchemaFields } from "./plugin/schema.ts";
import { jsonText, memberOf, textsOf, valueAt } from "./plugin/values.ts";

const DIGESTS = ["md5", "sha1", "sha256", "sha512"];

/** What is found at a path. In a plan, a value that is not known until apply is undefined. */
export type AttributeLookup = { value: Json | undefined; isSensitive: boolean } | { fault: string; next: string };

/** Looks up the attributes of one object. */
export type AttributeReader = (path: ValuePath) => AttributeLookup;

export const UNKNOWN_ATTRIBUTES: AttributeReader = () => ({ value: undefined, isSensitive: false });

/**
 * The attributes in a state. A value is sensitive if the provider marks it so, if it lies at one of `secretPaths`, or
 * if it is a copy or a digest of such a value.
 */
export function attributesOf(resource: ResourceType, state: TfObject, secretPaths: ValuePath[]): AttributeReader {
  const { type, fields } = resource;
  const marks = marked(state, fields);
  const sensitive = [...marks.map(([path]) => path), ...secretPaths].map((path) => upToSet(path, type));
  const secrets = [...marks.map(([, value]) => value), ...secretPaths.map((path) => leafAt(state, type, path))];
  const isCopy = copyTest(secrets.flatMap(textsOf));
  return (path) => {
    const fault = schemaFault(resource, path);
    const found = fault ?? walk(state, type, path);
    if ("fault" in found) return found;
    return {
      value: isWhollyKnown(found.value) ? parseJson(jsonText(found.value, found.type)) : undefined,
      isSensitive: sensitive.some((one) => overlap(one, path)) || textsOf(found.value).some(isCopy),
    };
  };
}

/** Tells whether a text holds one of the secrets, as `tags_all` holds `tags`, or is its digest, as a file's ID is. */
function copyTest(secrets: string[]): (text: string) => boolean {
  // Only whole values count. A public key shares lines with its private key, and must still be fit to publish.
  const redactor = createRedactor(spellings);
  redactor.add(secrets);
  const hashes = secrets.flatMap((secret) => DIGESTS.map((name) => createHash(name).update(secret).digest()));
  const digests = new Set(hashes.flatMap((hash) => [hash.toString("hex"), hash.toString("base64")]));
  return (text) => digests.has(text) || redactor.isCopy(text, "") || redactor.redact(text) !== text;
}

/** What is known of a type's attributes before any resource exists: their names, and which are sensitive. */
export function schemaAttributes(resource: ResourceType, secretPaths: ValuePath[]): AttributeReader {
  return (path) =>
    schemaFault(resource, path) ?? {
      value: undefined,
      isSensitive: fieldAt(resource.fields, path)?.sensitive === true || secretPaths.some((one) => overlap(one, path)),
    };
}

/** The attributes that another bridge has published in an object's `status.outputs`. */
export function publishedAttributes(object: KubeObject): AttributeReader {
  const outputs = entriesOf(objectAt(object, "status", "outputs"));
  return onlyOutputs(object, (path) => {
    for (const [key, output] of outputs) {
      const start = parsePath(key) ?? path;
      const value =
        start.length <= path.length && overlap(start, path) ? at(output, ...path.slice(start.length)) : undefined;
      if (value !== undefined) return { value, isSensitive: false };
    }
    return { fault: `has no value at ${pathText(path)}`, next: "Correct the path." };
  });
}

/** Limits `attributes` to those that the object's `spec.outputs` names, which is all that another bridge can read. */
export function onlyOutputs(object: KubeObject, attributes: AttributeReader): AttributeReader {
  const outputs = stringsAt(object, "spec", "outputs").flatMap((text) => [parsePath(text) ?? []]);
  return (path) =>
    outputs.some((output) => output.length > 0 && output.length <= path.length && overlap(output, path))
      ? attributes(path)
      : {
          fault: `is served by another bridge, and does not publish ${pathText(path)}`,
          next: `Add it to spec.outputs of ${shortNameOf(idOf(object))}. Pass a sensitive attribute on with spec.writeSecret.`,
        };
}

/** The values for `status.outputs`, and a problem for each entry of `spec.outputs` that is left out. */
export function outputsOf(
  object: KubeObject,
  attributes: AttributeReader,
): { outputs: JsonObject; problems: Problem[] } {
  const entries: [string, Json | undefined][] = [];
  const problems: Problem[] = [];
  for (const text of stringsAt(object, "spec", "outputs")) {
    const path = parsePath(text);
    const found = path ? attributes(path) : { fault: "is not a valid path", next: 'Write it like id or tags["Name"].' };
    if ("fault" in found)
      problems.push({
        message: `The output ${text} ${path ? `cannot be found: the resource ${found.fault}` : found.fault}.`,
        next: found.next,
      });
    else if (found.isSensitive)
      problems.push({
        message: `The output ${text} is sensitive, so it is not published.`,
        next: "Remove it from spec.outputs, and use spec.writeSecret.",
      });
    else entries.push([text, found.value]);
  }
  return { outputs: Object.fromEntries(entries), problems };
}

function schemaFault({ fields }: ResourceType, path: ValuePath): { fault: string; next: string } | undefined {
  if (fieldAt(fields, path)) return undefined;
  const name = String(path[0]);
  const meant = fields.has(name) ? undefined : nearest(name, [...fields.keys()]);
  return {
    fault: `has no attribute ${pathText(path)}`,
    next: meant ? `Did you mean ${meant}?` : "See the provider's manual. A block is a list, as in name[0].field.",
  };
}

function walk(
  root: TfValue,
  rootType: TfType,
  path: ValuePath,
): { value: TfValue; type: TfType } | { fault: string; next: string } {
  let [value, type] = [root, rootType];
  for (const [i, step] of path.entries()) {
    if (value instanceof Dynamic) [value, type] = [value.value, value.type];
    if (isUnknown(value)) break;
    if (type[0] === "set" && Array.isArray(value) && value.length > 1)
      return {
        fault: `has several members in the set ${pathText(path.slice(0, i))}, and they have no order`,
        next: "Refer to the whole set.",
      };
    const hasStep = Array.isArray(value)
      ? typeof step === "number" && step < value.length
      : isTfObject(value) && Object.hasOwn(value, step);
    if (!hasStep) return { fault: `has no value at ${pathText(path.slice(0, i + 1))}`, next: "Correct the path." };
    [value, type] = [memberOf(value, step), memberType(type, step)];
  }
  return { value, type };
}

/** The value at a path. Where the path leads through a set, it is the values at the rest of the path in every member. */
function leafAt(state: TfValue, type: TfType, path: ValuePath): TfValue {
  const start = upToSet(path, type);
  const [value, valueType] = valueAt(state, type, start);
  if (start.length === path.length || !Array.isArray(value)) return value;
  return value.map((member) => leafAt(member, memberType(valueType, 0), path.slice(start.length + 1)));
}

/** The members of a set have no address, so a secret within a set makes the whole set sensitive, as in Terraform. */
function upToSet(path: ValuePath, rootType: TfType): ValuePath {
  let type = rootType;
  for (const [i, step] of path.entries()) {
    if (type[0] === "set") return path.slice(0, i);
    type = memberType(type, step);
  }
  return path;
}

/** The values that the provider marks sensitive, with their paths. */
function marked(object: TfObject, fields: SchemaFields, start: ValuePath = []): [ValuePath, TfValue][] {
  const found: [ValuePath, TfValue][] = [];
  for (const [name, { sensitive, nested }] of fields) {
    const [path, value] = [[...start, name], object[name] ?? null];
    if (sensitive) found.push([path, value]);
    else if (nested)
      mapNested(nested, value, (member, key) =>
        found.push(...marked(member, nested.fields, key === undefined ? path : [...path, key])),
      );
  }
  return found;
}
