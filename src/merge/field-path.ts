// Field paths as people read and write them: spec.template.spec.containers[app].ports[53/UDP], data["app.conf"],
// args[0].
import { isObject, stringifyJson, type Json } from "../model/json.ts";
import { keyValues } from "./lists.ts";
import type { MergeStrategy } from "./strategy.ts";
import { fieldOf } from "./values.ts";

export function pathToField(path: string, field: string): string {
  if (!/^[\w-]+$/.test(field)) return `${path}[${JSON.stringify(field)}]`;
  return path === "" ? field : `${path}.${field}`;
}

/** The label of a list item in a path: its key or its name. Undefined if it has neither. */
export function itemLabel(item: Json, list: MergeStrategy): string | undefined {
  if (list.key && (isObject(item) || list.key.length === 0))
    return keyValues(item, list)
      .map((value) => (typeof value === "string" ? value : stringifyJson(value ?? null)))
      .join("/");
  const name = fieldOf(item, "name");
  return typeof name === "string" ? name : undefined;
}

const STEP = /\[\s*(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|([^\]"']+))\s*\]|((?:[^\s.,[\]\\]|\\.)+)/y;

/** Paths separated by commas or line breaks, each as its steps. Undefined if the text is malformed. */
export function parsePaths(text: string): string[][] | undefined {
  const paths: string[][] = [];
  let path: string[] | undefined;
  for (let i = 0; i < text.length;) {
    if (/[\s,]/.test(text.charAt(i))) {
      path = undefined;
      i++;
      continue;
    }
    STEP.lastIndex = text.charAt(i) === "." ? i + 1 : i;
    const match = STEP.exec(text);
    if (!match) return undefined;
    const [, doubleQuoted, singleQuoted, bracketed, bare] = match;
    if (!path) paths.push((path = []));
    path.push(singleQuoted ?? bracketed?.trim() ?? (doubleQuoted ?? bare ?? "").replace(/\\(.)/g, "$1"));
    i = STEP.lastIndex;
  }
  return paths;
}
