// yamldecode() and yamlencode(), with the same results as Terraform's.
import { FAILSAFE_SCHEMA, loadAll, Type, YAMLException, type LoadOptions, type State } from "js-yaml";
import { TemplateError, UncatchableError } from "../errors.ts";
import { checkDepth, checkSize, MAX_DEPTH, spend, spendOnText } from "../limits.ts";
import { asEntries, asString } from "../values/convert.ts";
import { fromInteger, infinite, parseNumber, type Float } from "../values/number.ts";
import { isCollection, mapping, scalar, sequence, type HclValue } from "../values/value.ts";
import { badCall } from "./definition.ts";

/**
 * A decoded value inside js-yaml's result. js-yaml turns keys into strings, so `toString` gives a key's index in
 * `keyNodes`.
 */
class DecodedNode {
  readonly [Symbol.toStringTag] = "Node";
  readonly value: HclValue;
  tickets: DecodedNode[] = [];

  constructor(value: HclValue) {
    this.value = value;
  }

  toString(): string {
    return `#${this.tickets.push(this) - 1}`;
  }
}

const PLAIN = new Type("plain", {
  kind: "scalar",
  construct: (text: string) => new DecodedNode(scalar(plainScalar(text))),
});
const SCHEMA = FAILSAFE_SCHEMA.extend({ implicit: [PLAIN] });

function valueOf(result: unknown): HclValue {
  return result instanceof DecodedNode ? result.value : scalar(typeof result === "string" ? result : null);
}

function toMapping(members: object, keyNodes: DecodedNode[]): HclValue {
  const entries = Object.entries(members).flatMap(([keyText, member]): [string, HclValue][] => {
    const key = keyNodes[Number(keyText.slice(1))];
    if (key?.value.data !== "<<")
      return [[asString(key?.value ?? scalar(null), "A key in yamldecode()"), valueOf(member)]];
    const merged = [...asEntries(valueOf(member), "The value of << in yamldecode()")];
    spend(merged.length);
    return merged;
  });
  return mapping(entries);
}

/** Turns each node into a value as soon as it is read, so that an alias bomb meets the size limit before it grows. */
function nodeBuilder(text: string): NonNullable<LoadOptions["listener"]> {
  const keyNodes: DecodedNode[] = [];
  const finished = new Map<object, DecodedNode>();
  const endsMidLine = text.slice(text.lastIndexOf("\n") + 1).trim() !== "";
  let depth = 0;
  const finish = (result: unknown, isAlias: boolean): DecodedNode => {
    if (result instanceof DecodedNode) return result;
    if (typeof result !== "object" || result === null) return new DecodedNode(valueOf(result));
    const known = finished.get(result);
    if (known) return known;
    if (isAlias) throw badCall("An anchor in yamldecode() refers to itself.");
    // The pair in `[a: 1]` is the one node that js-yaml does not report.
    const item = (member: unknown): HclValue => finish(member, false).value;
    const node = new DecodedNode(Array.isArray(result) ? sequence(result.map(item)) : toMapping(result, keyNodes));
    finished.set(result, node);
    return node;
  };
  return (event, state: State) => {
    spend(4);
    checkDepth((depth += event === "open" ? 1 : -1));
    if (event === "open") return;
    // js-yaml ends the text with a line feed of its own, which a block scalar takes in.
    if (typeof state.result === "string" && state.position > text.length && endsMidLine)
      state.result = state.result.replace(/\n$/, "");
    state.result = Object.assign(finish(state.result, state.kind === null), { tickets: keyNodes });
  };
}

export function decodeYaml(text: string): HclValue {
  spend(text.length / 4);
  const options = { schema: SCHEMA, listener: nodeBuilder(text), maxDepth: MAX_DEPTH + 1 };
  try {
    const documents = loadAll(text, null, options);
    const isBlank = !/^(?![ \t\ufeff]*(?:#|$))/m.test(text);
    if (documents.length === 1 && !isBlank) return valueOf(documents[0]);
    throw badCall("yamldecode() takes exactly one YAML document.");
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    if (error.reason.startsWith("unknown tag"))
      throw new UncatchableError("yamldecode() takes no tags but !!str, !!seq and !!map.", "Remove the tag.");
    // The parser's message quotes the text.
    throw new TemplateError("The argument of yamldecode() is not valid YAML.", "Check its syntax and anchors.");
  }
}

// Terraform's own dialect: the booleans and dates of YAML 1.1 with the numbers of YAML 1.2.

function yamlBool(text: string): boolean | undefined {
  if (/^(?:[yY]|[yY]es|YES|[tT]rue|TRUE|[oO]n|ON)$/.test(text)) return true;
  return /^(?:[nN]|[nN]o|NO|[fF]alse|FALSE|[oO]ff|OFF)$/.test(text) ? false : undefined;
}

function yamlNumber(text: string): Float | undefined {
  if (/^[+-]?\.(?:inf|Inf|INF)$/.test(text)) throw infinite();
  if (/^\.(?:nan|NaN|NAN)$/.test(text)) throw badCall("yamldecode() cannot take a number that is NaN.");
  if (/^0(?:o[0-7]+|x[\da-fA-F]+)$/.test(text)) {
    if (text.length < 100 && BigInt(text) < 2n ** 64n) return fromInteger(BigInt(text));
    throw badCall("yamldecode() cannot take an octal or hexadecimal number of more than 64 bits.");
  }
  return /^[\d+.eE-]+$/.test(text) ? parseNumber(text) : undefined;
}

const TIMESTAMP = /^(\d{4})-(\d\d?)-(\d\d?)(?:([Tt]| +)(\d\d?):(\d\d?):(\d\d?)(?:[.,]\d+)?(Z|[+-]\d\d:\d\d)?)?$/;

/** In RFC 3339 form, to the second. */
function yamlTimestamp(text: string): string | undefined {
  const match = TIMESTAMP.exec(text);
  if (!match) return undefined;
  const [, year, month, day, separator = " ", hour, minute, second, zone] = match;
  if (separator.startsWith(" ") !== (zone === undefined)) return undefined;
  const pad = (digits: string = ""): string => digits.padStart(2, "0");
  const local = `${year}-${pad(month)}-${pad(day)}T${pad(hour)}:${pad(minute)}:${pad(second)}`;
  const date = new Date(`${local}Z`);
  const exists = !Number.isNaN(date.getTime()) && date.toISOString().startsWith(local);
  return exists ? local + (zone === undefined || zone.endsWith("00:00") ? "Z" : zone) : undefined;
}

export function plainScalar(text: string): null | boolean | string | Float {
  if (/^(?:~|[nN]ull|NULL|)$/.test(text)) return null;
  return yamlBool(text) ?? yamlNumber(text) ?? yamlTimestamp(text) ?? text;
}

// No JavaScript library folds lines, picks styles and escapes as Terraform does, and the text must be the same.

interface YamlWriter {
  text: string;
  column: number;
  /** The line holds nothing yet but its indent and the signs "-", "?" and ":" of enclosing collections. */
  isFresh: boolean;
}

const WIDTH = 80;
const LONGEST_INLINE_KEY = 128;
const BREAK = /[\n\r\x85\u2028\u2029]/;
const UNPRINTABLE = /[^\n\x20-\x7e\xa0-\ud7ff\ue000-\ufefe\uff00-\ufffd]/;
const ESCAPES: Record<string, string> = {
  ...{ "\0": "0", "\x07": "a", "\b": "b", "\t": "t", "\n": "n", "\v": "v", "\f": "f", "\r": "r", "\x1b": "e" },
  ...{ '"': '"', "\\": "\\", "\x85": "N", "\u2028": "L", "\u2029": "P" },
};

export function encodeYaml(value: HclValue): string {
  const writer = { text: "", column: 0, isFresh: true };
  writeValue(writer, value, -1);
  startLine(writer, 0);
  return isCollection(value.data) || typeof value.data === "string" ? writer.text : `${writer.text}...\n`;
}

function write(writer: YamlWriter, text: string, isFresh: boolean = false): void {
  spendOnText(text.length + 8);
  checkSize((writer.text += text).length);
  writer.column += text.length;
  writer.isFresh = isFresh;
}

function startLine(writer: YamlWriter, indent: number): void {
  if (!writer.isFresh || writer.column > indent) {
    write(writer, "\n");
    writer.column = 0;
  }
  write(writer, " ".repeat(indent - writer.column), true);
}

/** `outer` is the indent of the enclosing collection, or -1 at the top. */
function writeValue(writer: YamlWriter, value: HclValue, outer: number): void {
  const { data } = value;
  const indent = outer < 0 ? 0 : outer + 2;
  if (Array.isArray(data) && data.length > 0) {
    // A list under a key is not indented.
    const column = writer.isFresh ? indent : outer;
    for (const item of data) {
      startLine(writer, column);
      write(writer, "-", true);
      writeValue(writer, item, column);
    }
  } else if (data instanceof Map && data.size > 0) {
    for (const [key, member] of data) {
      writeKey(writer, key, indent);
      writeValue(writer, member, indent);
    }
  } else {
    if (outer >= 0) write(writer, " ");
    if (typeof data === "string") writeString(writer, data, Math.max(indent, 2));
    else if (isCollection(data)) write(writer, Array.isArray(data) ? "[]" : "{}");
    else write(writer, data === null ? "null" : asString(value, "A value"));
  }
}

function writeKey(writer: YamlWriter, key: string, indent: number): void {
  const isInline = !BREAK.test(key) && Buffer.byteLength(key) <= LONGEST_INLINE_KEY;
  startLine(writer, indent);
  if (isInline) writeQuoted(writer, key, undefined);
  else {
    write(writer, "? ");
    writeString(writer, key, indent + 2);
    startLine(writer, indent);
  }
  write(writer, ":", !isInline);
}

function writeString(writer: YamlWriter, text: string, indent: number): void {
  const fitsBlock = text.includes("\n") && !UNPRINTABLE.test(text) && !/ (?:[\n\u2028\u2029]|$)/.test(text);
  if (!fitsBlock) return writeQuoted(writer, text, indent);
  const indentHint = /^[ \n\u2028\u2029]/.test(text) ? "2" : "";
  const endHint = !BREAK.test(text.slice(-1)) ? "-" : BREAK.test(text.at(-2) ?? "\n") ? "+" : "";
  write(writer, `|${indentHint}${endHint}`);
  startLine(writer, 0);
  for (const [piece] of text.matchAll(/[^\n\u2028\u2029]+|[^]/g)) {
    const isBreak = BREAK.test(piece);
    if (!isBreak) startLine(writer, indent);
    write(writer, piece, isBreak);
    if (isBreak) writer.column = 0;
  }
}

/** With an indent, a line that has passed the width is folded at its next space. */
function writeQuoted(writer: YamlWriter, text: string, indent: number | undefined): void {
  write(writer, '"');
  for (const { 0: piece, index } of text.matchAll(/[!#-[\]-~]+|[^]/gu)) {
    spend(1);
    const mayFold = piece === " " && index > 0 && index < text.length - 1 && text[index - 1] !== " ";
    if (!mayFold || indent === undefined || writer.column <= WIDTH) write(writer, escaped(piece));
    else {
      startLine(writer, indent);
      if (text[index + 1] === " ") write(writer, "\\");
    }
  }
  write(writer, '"');
}

function escaped(piece: string): string {
  if (Object.hasOwn(ESCAPES, piece)) return `\\${ESCAPES[piece]}`;
  if (!UNPRINTABLE.test(piece)) return piece;
  const hex = (piece.codePointAt(0) ?? 0).toString(16).toUpperCase();
  const [letter, width] = hex.length <= 2 ? ["x", 2] : hex.length <= 4 ? ["u", 4] : ["U", 8];
  return `\\${letter}${hex.padStart(width, "0")}`;
}
