import { entriesOf, isObject, stringAt, type Json, type JsonObject } from "../model/json.ts";
import { harmlessJson, isHarmless } from "./escape.ts";

export interface YamlLine {
  text: string;
  /** The line that opens the map, list item or block of text that this one is in. */
  parent?: YamlLine;
}

/**
 * `exact` is safe to print, and kubectl reads it back as the same value. `review` is for diffs: keys are sorted, and
 * multi-line text is always a block, which the caller must escape.
 */
type Mode = "exact" | "review";

/**
 * An object as YAML lines. No library is used, because a diff needs each line's parent, and the quoting must suit both
 * kubectl and CI logs.
 */
export function yamlLines(object: JsonObject, mode: Mode): YamlLine[] {
  const lines: YamlLine[] = [];
  const add = (text: string, parent: YamlLine | undefined): YamlLine => {
    const line = { text, parent };
    lines.push(line);
    return line;
  };

  // `lead` starts the first line, and holds the dashes of the list items that begin there.
  const collection = (members: Member[], lead: string, parent: YamlLine | undefined): void => {
    const indent = " ".repeat(lead.length);
    const start = lines.length;
    for (const [i, [key, value]] of members.entries()) {
      const prefix = i === 0 ? lead : indent;
      const owner = i > 0 && key !== undefined && lead !== indent ? lines[start] : parent;
      const inner = membersOf(value, mode);
      let head = key === undefined ? `${prefix}-` : `${prefix}${scalar(key)}:`;
      if (key !== undefined && head.length - prefix.length > LONGEST_KEY) {
        add(`${prefix}? ${scalar(key)}`, owner);
        head = `${indent}:`;
      }
      if (inner.length > 0 && key === undefined) collection(inner, `${head} `, owner);
      else if (inner.length > 0) collection(inner, `${indent}  `, add(head, owner));
      else if (typeof value === "string" && isBlock(value, mode)) {
        const opening = add(`${head} ${blockHeader(value)}`, owner);
        for (const text of value.replace(/\n$/, "").split("\n")) add(text && `${indent}  ${text}`, opening);
      } else add(`${head} ${scalar(value)}`, owner);
    }
  };

  collection(membersOf(object, mode), "", undefined);
  return lines;
}

// YAML readers look no further than 1024 characters for a key's colon.
const LONGEST_KEY = 1000;

type Member = [key: string | undefined, value: Json];

function membersOf(value: Json, mode: Mode): Member[] {
  if (Array.isArray(value)) return value.map((item) => [undefined, item]);
  if (!isObject(value)) return [];
  if (mode === "exact") return entriesOf(value);
  const leading = stringAt(value, "name") === undefined ? ["apiVersion", "kind", "metadata"] : ["name", "namespace"];
  const rank = (key: string): number => (leading.includes(key) ? leading.indexOf(key) : leading.length);
  return entriesOf(value).sort(([a], [b]) => rank(a) - rank(b) || (a < b ? -1 : 1));
}

function isBlock(text: string, mode: Mode): boolean {
  if (!text.includes("\n")) return false;
  // YAML parsers take a block's indentation from its first line.
  return mode === "review" || (/^\n*\S/.test(text) && isHarmless(text));
}

function blockHeader(text: string): string {
  if (!text.endsWith("\n")) return "|-";
  return text.endsWith("\n\n") ? "|+" : "|";
}

const PLAIN = /^(?:[\p{L}\d/_$(]|--?[a-z])[ -~\p{L}]*$/iu;
const SYNTAX = /: | #|[: ]$/;
const KEYWORD = /^(?:y|n|yes|no|on|off|true|false|null)$/i;
// Matches whatever any version of YAML could read as a number, date or time.
const NUMERIC = /^(?:[\d_][\d_.:+\-etz ]*|0_*[box][\da-f_]*)$/i;

function scalar(value: Json): string {
  if (typeof value === "object" && value !== null) return Array.isArray(value) ? "[]" : "{}";
  if (typeof value !== "string") return String(value);
  const isPlain = PLAIN.test(value) && !SYNTAX.test(value) && !KEYWORD.test(value) && !NUMERIC.test(value);
  return isPlain && isHarmless(value) ? value : harmlessJson(JSON.stringify(value));
}
