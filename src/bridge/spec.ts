// Reads a bridged object's spec, and puts its arguments together from their three sources.
import { referencesOf, shortNameOf, type Reference } from "../model/bridged.ts";
import type { Problem } from "../model/errors.ts";
import {
  entriesOf,
  isObject,
  listAt,
  objectAt,
  put,
  stringAt,
  stringifyJson,
  stringsAt,
  at,
  type Json,
} from "../model/json.ts";
import { annotationOf, type KubeObject } from "../model/object.ts";
import { nearest } from "../model/suggest.ts";
import { Stalled } from "../operator/errors.ts";
import { PAUSE_ANNOTATIONS } from "../operator/names.ts";
import { parsePath, pathText, piecesOf, type Placeholder, type ValuePath } from "../operator/references.ts";
import { memberType, type TfObject, type TfType } from "../tfplugin/values.ts";
import type { AttributeReader } from "./attributes.ts";
import { argumentsFrom, isInputObject, ReferencedValue, SecretText } from "./plugin/arguments.ts";
import type { ArgumentValue, InputObject } from "./plugin/arguments.ts";
import { validate, type ResourceCaller } from "./plugin/resource.ts";
import { fieldAt, isArgument, type SchemaFields } from "./plugin/schema.ts";

/** One entry of `spec.argumentsFrom`. */
export interface SecretArgument {
  /** Empty if it cannot be parsed. */
  path: ValuePath;
  name: string;
  key: string;
}

/** What an object's arguments take from outside its spec. */
export interface Inputs {
  /** The text for each entry of `spec.argumentsFrom`, in order. One that is missing is unknown. */
  texts: (string | undefined)[];
  /** The attributes of each reference, by its alias. */
  references: Map<string, AttributeReader>;
}

/** An object's arguments, as the provider takes them. */
export interface Arguments {
  config: TfObject;
  /** The paths that `spec.ignoreChanges` names. */
  ignored: ValuePath[];
  /** The arguments that come from Secrets or from sensitive references. */
  secretPaths: ValuePath[];
}

export function secretArgumentsOf(object: KubeObject): SecretArgument[] {
  return listAt(object, "spec", "argumentsFrom").map((entry) => ({
    path: parsePath(stringAt(entry, "path") ?? "") ?? [],
    name: stringAt(entry, "secretKeyRef", "name") ?? "",
    key: stringAt(entry, "secretKeyRef", "key") ?? "",
  }));
}

/** The arguments that `spec.argumentsFrom` fills. */
export function secretPathsOf(object: KubeObject): ValuePath[] {
  return secretArgumentsOf(object).flatMap(({ path }) => (path.length > 0 ? [path] : []));
}

export function replacePolicyOf(object: KubeObject): "Ask" | "Always" | "Never" {
  const policy = stringAt(object, "spec", "replacePolicy");
  return policy === "Always" || policy === "Never" ? policy : "Ask";
}

export function importIdOf(object: KubeObject): string | undefined {
  return stringAt(object, "spec", "importId") || undefined;
}

/** The annotation that pauses the object, if it has one. */
export function pausedBy(object: KubeObject): string | undefined {
  return PAUSE_ANNOTATIONS.find((name) => annotationOf(object, name) !== undefined);
}

/**
 * Fills in the inputs, and has the provider validate the result. Sensitive values are added to the caller's redactor,
 * and their paths to its `secretPaths`, before the provider can quote them.
 */
export async function argumentsOf(caller: ResourceCaller, object: KubeObject, inputs: Inputs): Promise<Arguments> {
  const { fields } = caller.resource;
  const references = new Map(referencesOf(object).map((reference) => [reference.alias, reference]));
  const filling: Filling = { caller, references, inputs, secretPaths: secretPathsOf(object), problems: [] };
  const { secretPaths, problems } = filling;
  for (const alias of references.keys())
    if (!/^[\w-]+$/.test(alias))
      problems.push({ message: `"${alias}" cannot name a reference.`, next: 'Use letters, digits, "_" and "-".' });

  const input = fill(at(object, "spec", "arguments") ?? {}, [], filling);
  problems.push(...misplacedReferences(input, caller.resource.type, []));
  function place(source: string, path: ValuePath, value: ArgumentValue): void {
    const fault = path.length === 0 ? "is not valid" : insert(input, path, value);
    const next = 'Name one argument that is not set otherwise, as in password, auth[0].token or data["tls.key"].';
    if (fault) problems.push({ message: `The path ${source} ${fault}.`, next });
  }
  for (const [key, template] of entriesOf(objectAt(object, "spec", "argumentsFromReferences"))) {
    const path = parsePath(key) ?? [];
    const value = fill(template, path, filling);
    if (value instanceof ReferencedValue) place(`${key} in spec.argumentsFromReferences`, path, value);
    else
      problems.push({
        message: `${key} in spec.argumentsFromReferences uses no reference.`,
        next: "Write it like $(db.port), where spec.references names db.",
      });
  }
  for (const [i, { path }] of secretArgumentsOf(object).entries())
    place(`of spec.argumentsFrom[${i}]`, path, new SecretText(inputs.texts[i]));
  const ignored = ignoredPaths(object, fields, problems);
  if (problems.length > 0) throw new Stalled("InvalidArguments", problems);

  caller.secretPaths = [...(caller.secretPaths ?? []), ...secretPaths];
  const converted = argumentsFrom(input, fields, false);
  const faults = converted.problems.length > 0 ? converted.problems : await validate(caller, converted.config);
  if (faults.length > 0) throw new Stalled("InvalidArguments", faults);
  return { config: converted.config, ignored, secretPaths };
}

/** The work of replacing the placeholders in one object's arguments. */
interface Filling {
  caller: ResourceCaller;
  references: Map<string, Reference>;
  inputs: Inputs;
  secretPaths: ValuePath[];
  problems: Problem[];
}

/** A copy of the value, with a ReferencedValue for each string that holds a placeholder. */
function fill(json: Json, path: ValuePath, filling: Filling): ArgumentValue {
  if (Array.isArray(json)) return json.map((item, i) => fill(item, [...path, i], filling));
  if (isObject(json))
    return Object.fromEntries(entriesOf(json).map(([key, item]) => [key, fill(item, [...path, key], filling)]));
  if (typeof json !== "string" || !json.includes("$(")) return json;

  warnOfUnknownAliases(json, path, filling);
  const pieces = piecesOf(json, filling.references);
  if (pieces.every((piece) => typeof piece === "string")) return pieces.join("");
  const values = pieces.map((piece) => (typeof piece === "string" ? piece : lookUp(piece, path, filling)));
  // A placeholder that is the whole string keeps its type.
  if (values.length === 1) return new ReferencedValue(values[0]);
  const empty = pieces[values.indexOf(null)];
  if (typeof empty === "object")
    filling.problems.push({
      message: `The argument ${pathText(path)} uses ${empty.text}, which is null.`,
      next: "Refer to an attribute that has a value.",
    });
  if (values.includes(undefined)) return new ReferencedValue();
  return new ReferencedValue(
    values.map((value) => (typeof value === "string" ? value : stringifyJson(value))).join(""),
  );
}

function lookUp({ text, name, path }: Placeholder, argument: ValuePath, filling: Filling): Json | undefined {
  const [reference, attributes] = [filling.references.get(name), filling.inputs.references.get(name)];
  if (!reference || !attributes) return undefined;
  const lead = `The argument ${pathText(argument)} uses ${text}`;
  if (path.length === 0) {
    const next = `Write it like $(${name}.id) or $(${name}.tags["Name"]). To keep the text as it is, write $${text}.`;
    return void filling.problems.push({ message: `${lead}, which names no attribute.`, next });
  }
  const found = attributes(path);
  if ("fault" in found)
    return void filling.problems.push({
      message: `${lead}, but ${shortNameOf(reference.target)} ${found.fault}.`,
      next: found.next,
    });
  if (found.isSensitive) {
    filling.secretPaths.push(argument);
    filling.caller.redactor.add(found.value);
  }
  return found.value;
}

/**
 * Text that names no reference goes to the provider as it is, as a shell script needs. That is rarely meant if the text
 * nearly names a reference, or is the whole argument.
 */
function warnOfUnknownAliases(text: string, path: ValuePath, { caller, references }: Filling): void {
  for (const piece of piecesOf(text, { has: (name) => !references.has(name) })) {
    if (typeof piece === "string" || piece.path.length === 0) continue;
    const meant = nearest(piece.name, [...references.keys()]);
    if (!meant && piece.text !== text) continue;
    const next = meant
      ? `Did you mean ${meant}?`
      : `To use an object's attribute, add a reference named ${piece.name}.`;
    caller.warnings?.add(
      `In the argument ${pathText(path)}, ${piece.text} names no reference and stays as it is. ${next}`,
    );
  }
}

/** The API server refuses a placeholder in `spec.arguments` where the type is not a string, so check and plan do too. */
function misplacedReferences(input: ArgumentValue, type: TfType, path: ValuePath): Problem[] {
  if (type === "string" || type === "dynamic") return [];
  if (input instanceof ReferencedValue && path.length > 0)
    return [
      {
        message: `The argument ${pathText(path)} is not a string, so it cannot use a reference in spec.arguments.`,
        next: `Move it to spec.argumentsFromReferences, under the key ${pathText(path)}.`,
      },
    ];
  const members = Array.isArray(input) ? [...input.entries()] : isInputObject(input) ? Object.entries(input) : [];
  return members.flatMap(([step, item]) => misplacedReferences(item, memberType(type, step), [...path, step]));
}

/** Puts the value at the path, and makes the maps and lists on the way. Returns what is wrong, if anything is. */
function insert(root: ArgumentValue, path: ValuePath, value: ArgumentValue): string | undefined {
  let holder = root;
  for (const [i, step] of path.entries()) {
    const fits = typeof step === "number" ? Array.isArray(holder) && step <= holder.length : isInputObject(holder);
    if (!fits) return `does not fit the arguments at ${pathText(path.slice(0, i + 1))}`;
    const [container, next] = [holder as InputObject, path[i + 1]];
    const present = Object.hasOwn(container, step) ? container[step] : undefined;
    if (next === undefined && present !== undefined && present !== null) return "names an argument that is already set";
    holder = next === undefined ? value : (present ?? (typeof next === "number" ? [] : {}));
    put(container as Record<string, Json>, String(step), holder as Json);
  }
  return undefined;
}

function ignoredPaths(object: KubeObject, fields: SchemaFields, problems: Problem[]): ValuePath[] {
  // A write-only argument has no prior value to keep.
  const names = [...fields].flatMap(([name, field]) => (isArgument(field) && !field.writeOnly ? [name] : []));
  return stringsAt(object, "spec", "ignoreChanges").flatMap((text) => {
    if (text === "all" && !fields.has(text)) return names.map((name) => [name]);
    const path = parsePath(text) ?? [];
    const field = fieldAt(fields, path);
    const [first = "", index] = path;
    if (field && index !== undefined && fields.get(String(first))?.type[0] === "set")
      problems.push({
        message: `spec.ignoreChanges names a member of the set ${first}, which has no order.`,
        next: `Name all of ${first}.`,
      });
    else if (field) return isArgument(field) && !field.writeOnly ? [path] : [];
    else {
      const meant = nearest(text, names);
      problems.push({
        message: `spec.ignoreChanges names ${text}, which is not an argument.`,
        next: meant ? `Did you mean ${meant}?` : 'Write it like desired_capacity, tags["Owner"] or spec[0].replicas.',
      });
    }
    return [];
  });
}
