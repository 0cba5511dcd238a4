// The syntax of Helm's --set. tfk8s reads it itself, since a value may hold a reference, or a secret that must not stand
// in helm's arguments. https://helm.sh/docs/intro/using_helm/#the-format-and-limitations-of---set
import { Failure } from "../../model/errors.ts";
import { at, isObject, put, stringifyJson, type Json, type JsonObject } from "../../model/json.ts";
import type { Position } from "../manifests/yaml.ts";
import type { SetText } from "./chart.ts";

export interface Assignment {
  position: Position;
  /** As it was written, without its escapes. An array stands for `{a,b}`. */
  value: string | string[];
}

const ITEM = String.raw`(?:\\.|\$\{[^},]*\}|[^\\},])*`;
const LIST = String.raw`\{(${ITEM}(?:,${ITEM})*)\},?`;
const SCALAR = String.raw`(?!\{)((?:\\.|[^\\,])*)(?:,|\\?$)`;
const ASSIGNMENT = new RegExp(String.raw`((?:\\.|[^\\=,])+)=(?:${LIST}|${SCALAR})`, "sy");
const ITEMS = new RegExp(`(${ITEM}),`, "gs");
const KEY = /^(?:(?:\\.|[^\\.[])+(?:\[\d+\])*(?:\.(?!$)|$))+$/s;
const STEP = /\[(\d+)\]|((?:\\.|[^\\.[])+)/gs;
// Helm's limits.
const LARGEST_INDEX = 65_536;
const MOST_DOTS = 30;

/** `name` is what an error calls the text, which it cannot quote. */
export function parseSet(text: string, name: string): Assignment[] {
  const assignments: Assignment[] = [];
  for (let end = 0; end < text.length; end = ASSIGNMENT.lastIndex) {
    ASSIGNMENT.lastIndex = end;
    const [, key = "", list, scalar = ""] = ASSIGNMENT.exec(text) ?? [];
    if (!KEY.test(key))
      throw new Failure({
        message: `${name} is not KEY=VALUE.`,
        next: "Write it like image.tag=1.2, hosts[0]=a or hosts={a,b}, with a backslash before a comma within a value.",
      });
    const position = [...key.matchAll(STEP)].map(([, index, field = ""]) => (index ? Number(index) : unescaped(field)));
    const fields = position.filter((step) => typeof step === "string");
    if (fields.length > MOST_DOTS + 1 || position.some((step) => typeof step === "number" && step > LARGEST_INDEX))
      throw new Failure({
        message: `${name} has a key with more than ${MOST_DOTS} dots, or an index above ${LARGEST_INDEX}.`,
        next: "Helm refuses that too. Put the value in a values file.",
      });
    const items = [...`${list},`.matchAll(ITEMS)].map(([, item = ""]) => unescaped(item));
    assignments.push({ position, value: list === undefined ? unescaped(scalar) : items });
  }
  return assignments;
}

function unescaped(text: string): string {
  return text.replace(/\\(.)/gs, "$1");
}

/** The value as YAML, in which references are still to be rendered. */
export function yamlOf(value: Assignment["value"], type: SetText["type"]): string {
  if (Array.isArray(value)) return `[${value.map((item) => yamlOf(item, type)).join(", ")}]`;
  if (type === "string") return asYaml(value);
  // Helm knows booleans, null and whole numbers of 64 bits. All else is text, such as 1.5 and 007.
  if (/^(true|false|null)$/i.test(value)) return value.toLowerCase();
  if (/^(0|[1-9]\d*|[+-]\d+)$/.test(value) && BigInt.asIntN(64, BigInt(value)) === BigInt(value))
    return String(BigInt(value));
  // A whole reference has its value's type.
  return /^\$\{ *(var|output)\.[^}]*\}$/.test(value) ? value : asYaml(value);
}

/** JSON, with escapes for the characters that YAML refuses or takes for line ends. */
export function asYaml(value: Json): string {
  const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return stringifyJson(value).replace(/[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g, escaped);
}

/** Makes the maps and lists on the way, in place of anything else. */
export function assign(root: JsonObject, position: Position, value: Json): void {
  let holder: JsonObject | Json[] = root;
  for (const [i, step] of position.entries()) {
    const [next, found]: [unknown, Json | undefined] = [position[i + 1], at(holder, step)];
    const below: JsonObject | Json[] =
      typeof next === "number" ? (Array.isArray(found) ? found : []) : isObject(found) ? found : {};
    const item = next === undefined ? value : below;
    if (Array.isArray(holder)) {
      while (holder.length < Number(step)) holder.push(null);
      holder[Number(step)] = item;
    } else put(holder, String(step), item);
    holder = below;
  }
}

/** `KEY=VALUE`, as Helm reads it back. */
export function assignmentText(position: Position, value: string): string {
  const step = (name: string | number): string =>
    typeof name === "number" ? `[${name}]` : `.${name.replace(/[\\.,=[]/g, "\\$&")}`;
  return `${position.map(step).join("").slice(1)}=${literalText(value)}`;
}

/** With escapes, so that it is one value and no list. */
export function literalText(value: string): string {
  return value.replace(/[\\,]|^\{/g, "\\$&");
}
