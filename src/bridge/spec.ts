// What an object asks for.
import type { Problem } from "../model/errors.ts";
import { at, listAt, objectAt, put, stringAt, tryParseJson, type Json } from "../model/json.ts";
import type { KubeObject } from "../model/object.ts";
import type { TfObject } from "../tfplugin/values.ts";
import { Stalled } from "../operator/errors.ts";
import { argumentsFrom, isInputObject, SecretText, type Input, type InputObject } from "./plugin/arguments.ts";
import { validate, type ResourceCaller } from "./plugin/resource.ts";
import { pathText, type ValuePath } from "./plugin/values.ts";

/** One entry of `spec.argumentsFrom`. */
export interface SecretReference {
  /** Empty if it cannot be parsed. */
  path: ValuePath;
  name: string;
  key: string;
}

export function referencesOf(object: KubeObject): SecretReference[] {
  return listAt(object, "spec", "argumentsFrom").map((entry) => ({
    path: parsePath(stringAt(entry, "path") ?? ""),
    name: stringAt(entry, "secretKeyRef", "name") ?? "",
    key: stringAt(entry, "secretKeyRef", "key") ?? "",
  }));
}

function parsePath(text: string): ValuePath {
  const steps = [...`.${text}`.matchAll(/\.([\w-]+)|\[(\d+|"(?:[^"\\]|\\.)*")\]/gy)];
  const path = steps.map(([, name, key = ""]) => name ?? tryParseJson(key));
  const isWhole = steps.map(([step]) => step).join("") === `.${text}`;
  return isWhole && path.every((step) => typeof step === "string" || typeof step === "number") ? path : [];
}

/** The arguments, checked by the provider. `texts` are those of the references, in order; one that is missing is unknown. */
export async function configOf(caller: ResourceCaller, object: KubeObject, texts: string[]): Promise<TfObject> {
  const input = structuredClone(at(object, "spec", "arguments") ?? {});
  const misplaced = referencesOf(object).flatMap(({ path }, i): Problem | [] => {
    const fault = path.length === 0 ? "is not valid" : insert(input, path, new SecretText(texts[i]));
    const next = 'Name one argument that is not set otherwise, as in password, auth[0].token or data["tls.key"].';
    return fault ? { message: `The path of spec.argumentsFrom[${i}] ${fault}.`, next } : [];
  });
  if (misplaced.length > 0) throw new Stalled("InvalidArguments", misplaced);
  const { config, problems } = argumentsFrom(input, caller.resource.fields, false);
  if (problems.length === 0) problems.push(...(await validate(caller, config)));
  if (problems.length > 0) throw new Stalled("InvalidArguments", problems);
  return config;
}

/** Makes the maps and lists on the way. Returns what is wrong, if anything is. */
function insert(root: Input, path: ValuePath, value: SecretText): string | undefined {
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

export function argumentsOf(object: KubeObject): Json {
  return objectAt(object, "spec", "arguments");
}
