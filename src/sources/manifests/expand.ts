// Turns the YAML parser's result into plain data: expands aliases, fills in slots and enforces the limits.
import type { Failure, Problem } from "../../model/errors.ts";
import { put, stringAt, type Json, type JsonObject } from "../../model/json.ts";
import type { SensitiveReference } from "../../model/manifest.ts";
import { MASK } from "../../redact/redactor.ts";
import { failureAt, type YamlDocument } from "./documents.ts";
import {
  COLLECTION_WEIGHT,
  DOCUMENT_TOO_LARGE,
  LIMITS,
  TOO_DEEP,
  TOO_MANY_VALUES,
  TOO_MUCH_TEXT,
  type LimitUsage,
} from "./limits.ts";
import { lineOf, type Position } from "./yaml.ts";
import { NULL_TOKEN, TEXT_TOKENS, TOKEN_PREFIX, typedSlot, type SlotValue, type Slot } from "./slots.ts";

export interface Expanded {
  value: Json;
  /** The positions of the sensitive values. None is inside another, so none contains a sensitive key. */
  sensitive: Position[];
  /** The positions at which a reference gave a number or a boolean. */
  typed: Position[];
  references: SensitiveReference[];
}

interface Expansion extends Omit<Expanded, "value"> {
  document: YamlDocument;
  slots: Slot[];
  usage: LimitUsage;
  lastValue: number;
  position: Position;
}

/** Copies a parsed document into a tree that shares nothing, filling its slots and enforcing the limits. */
export function expand(parsed: Json, document: YamlDocument, slots: Slot[], usage: LimitUsage): Expanded {
  const lastValue = usage.values + LIMITS.documentValues;
  const walk: Expansion = { document, slots, usage, lastValue, position: [], sensitive: [], typed: [], references: [] };
  return {
    value: copy(parsed, walk, false),
    sensitive: walk.sensitive,
    typed: walk.typed,
    references: walk.references,
  };
}

/** `filled` is true inside a slot's value, which is data and is never searched for tokens. */
function copy(node: Json, walk: Expansion, filled: boolean): Json {
  walk.usage.values += typeof node === "object" && node !== null ? COLLECTION_WEIGHT : 1;
  if (walk.usage.values > walk.lastValue) throw overLimit(walk, DOCUMENT_TOO_LARGE);
  if (walk.usage.values > LIMITS.totalValues) throw overLimit(walk, TOO_MANY_VALUES);
  if (typeof node === "string") {
    if (node === NULL_TOKEN) return null;
    return !filled && hasTokens(node) ? fill(node, walk) : countCharacters(node, walk);
  }
  if (node === null) return null;
  if (typeof node !== "object") {
    if (Number.isNaN(node)) throw invalid(walk, "JSON has no .inf or .nan.", "Put quotes around it if it is text.");
    if (filled) walk.typed.push([...walk.position]);
    return node;
  }
  if (walk.position.length >= LIMITS.depth) throw overLimit(walk, TOO_DEEP);
  return Array.isArray(node) ? node.map((item, i) => copyAt(i, item, walk, filled)) : copyMap(node, walk, filled);
}

function copyAt(step: string | number, node: Json, walk: Expansion, filled: boolean): Json {
  walk.position.push(step);
  const result = copy(node, walk, filled);
  walk.position.pop();
  return result;
}

function copyMap(node: JsonObject, walk: Expansion, filled: boolean): JsonObject {
  const result: JsonObject = {};
  const sensitiveBefore = walk.sensitive.length;
  let hasSensitiveKey = false;
  for (const written of Object.keys(node)) {
    let key = written;
    walk.usage.values++;
    if (!filled && hasTokens(written)) {
      const { value: text, sensitive, variables = [] } = fillText(written, walk);
      if (sensitive) walk.references.push({ position: [...walk.position], variables });
      hasSensitiveKey ||= sensitive;
      key = text;
    } else countCharacters(key, walk);
    if (!filled) checkKey(key, result, walk);
    put(result, key, copyAt(key, node[written] ?? null, walk, filled));
  }
  if (hasSensitiveKey) walk.sensitive.splice(sensitiveBefore, Infinity, [...walk.position]);
  return result;
}

function checkKey(key: string, map: JsonObject, walk: Expansion): void {
  if (key === NULL_TOKEN) throw invalid(walk, "A key in this map is null.", "Put quotes around it.");
  // The parser's name for a key that is itself a map.
  if (key === "[object Object]") {
    const next = "Render Helm or Jinja templates first, or put quotes around the value.";
    throw invalid(walk, "A map is used as a key, which is how YAML reads {{ ... }}.", next);
  }
  // YAML reads no-break spaces as part of the key, which then ends up in the wrong map.
  if (key.startsWith("\u00A0") && /(?:^|\n) *\u00A0/.test(walk.document.text))
    throw invalid(walk, "A line is indented with no-break spaces.", "Use ordinary spaces.", key);
  if (walk.slots.length > 0 && Object.hasOwn(map, key))
    throw invalid(walk, "With its values filled in, this map has a duplicate key.", "Remove one of the two.");
}

/**
 * The search also makes V8 flatten the string. The parser builds a block scalar from pieces, which take many times as
 * much memory.
 */
function hasTokens(text: string): boolean {
  return text.includes(TOKEN_PREFIX);
}

function fill(scalar: string, walk: Expansion): Json {
  const whole = typedSlot(walk.slots, scalar)?.("typed", { scalar, position: walk.position });
  const inText = whole ? undefined : fillText(scalar, walk);
  const filling = whole ?? inText;
  if (filling?.sensitive) {
    const position = [...walk.position];
    walk.sensitive.push(position);
    walk.references.push({ position, variables: filling.variables ?? [], text: filling.written });
  }
  return inText ? inText.value : copy(whole?.value ?? null, walk, true);
}

function fillText(scalar: string, walk: Expansion): SlotValue & { value: string } {
  const fillings: SlotValue[] = [];
  const textOf = (slot: Slot | undefined): string => {
    const filling = slot?.("text", { scalar, position: walk.position });
    const value = countCharacters(typeof filling?.value === "string" ? filling.value : "", walk);
    fillings.push({ sensitive: false, ...filling, value });
    return value;
  };
  const whole = typedSlot(walk.slots, scalar);
  const value = whole
    ? textOf(whole)
    : countCharacters(scalar, walk).replace(TEXT_TOKENS, (_, index: string) => textOf(walk.slots[Number(index)]));
  const hidden = fillings.filter(({ sensitive }) => sensitive);
  if (hidden.length === 0) return { value, sensitive: false };
  const pieces = fillings.map((one) => (one.sensitive ? one.written : stringAt(one.value)));
  let next = 0;
  const written = whole ? pieces[0] : scalar.replace(TEXT_TOKENS, () => pieces[next++] ?? MASK);
  return { value, sensitive: true, variables: hidden.flatMap(({ variables = [] }) => variables), written };
}

function countCharacters(text: string, walk: Expansion): string {
  if ((walk.usage.characters += text.length) > LIMITS.totalBytes) throw overLimit(walk, TOO_MUCH_TEXT);
  return text;
}

function overLimit({ document }: Expansion, problem: Problem): Failure {
  return failureAt(document, document.line, problem);
}

function invalid({ document, position }: Expansion, message: string, next: string, ...within: Position): Failure {
  return failureAt(document, lineOf(document, [...position, ...within]), { message, next });
}
