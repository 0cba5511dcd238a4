// A recursive-descent parser for HCL's expressions and templates.
import { TemplateError } from "../errors.ts";
import { checkDepth } from "../limits.ts";
import { parseNumber } from "../values/number.ts";
import { trimEnd, trimStart } from "../values/text.ts";
import { scalar } from "../values/value.ts";
import {
  accept,
  acceptWord,
  expect,
  expectName,
  LINE_END,
  NAME,
  scan,
  skip,
  take,
  Unexpected,
  within,
  type Cursor,
} from "./cursor.ts";
import type { AccessStep, BinaryOperator, Expression, Loop, TemplatePart } from "./tree.ts";

/** From the loosest binding to the tightest. */
const OPERATORS: BinaryOperator[][] = [
  ["||"],
  ["&&"],
  ["==", "!="],
  ["<=", ">=", "<", ">"],
  ["+", "-"],
  ["*", "/", "%"],
];
const KEYWORDS: Record<string, boolean | null> = { true: true, false: false, null: null };
// Wider than a valid number, as in Terraform, where `1.2.3` is one bad number and `a.0.1` is not two steps.
const NUMBER = /\d(?:[\d.]*\d)?(?:\.*[eE][+-]?\d(?:[\d.]*\d)?)?/y;
const DOT = /\.(?!\.\.)/y;

export function parseExpression(cursor: Cursor): Expression {
  const at = skip(cursor);
  const condition = parseBinary(cursor, 0);
  if (!accept(cursor, "?")) return condition;
  return within(cursor, cursor.linesMatter, () => {
    const whenTrue = parseExpression(cursor);
    expect(cursor, ":");
    return { kind: "conditional", at, condition, whenTrue, whenFalse: parseExpression(cursor) };
  });
}

function parseBinary(cursor: Cursor, loosest: number): Expression {
  let left = parseUnary(cursor);
  for (;;) {
    const at = skip(cursor);
    const isNext = (sign: string): boolean => cursor.text.startsWith(sign, at);
    const level = OPERATORS.findIndex((signs) => signs.some(isNext));
    const operator = OPERATORS[level]?.find(isNext);
    if (!operator || level < loosest) return left;
    expect(cursor, operator);
    const right = within(cursor, cursor.linesMatter, () => parseBinary(cursor, level + 1));
    left = { kind: "binary", at, operator, left, right };
  }
}

function parseUnary(cursor: Cursor): Expression {
  const at = skip(cursor);
  const operator = accept(cursor, "-") ? "-" : accept(cursor, "!") ? "!" : undefined;
  if (operator)
    return { kind: "unary", at, operator, operand: within(cursor, cursor.linesMatter, () => parseUnary(cursor)) };
  const source = parseTerm(cursor);
  const steps = parseSteps(cursor);
  return steps.length === 0 ? source : { kind: "access", at, source, steps };
}

function parseTerm(cursor: Cursor): Expression {
  const at = skip(cursor);
  if (accept(cursor, "(")) return { kind: "group", at, inner: parseEnclosed(cursor, ")") };
  if (accept(cursor, "[")) return parseTuple(cursor, at);
  if (accept(cursor, "{")) return parseObject(cursor, at);
  if (accept(cursor, '"')) return parseQuoted(cursor, at);
  if (accept(cursor, "<<")) return parseHeredoc(cursor, at);
  const name = scan(cursor, NAME);
  if (name !== undefined) return parseNamed(cursor, at, name);
  const number = parseNumeral(cursor);
  if (number) return number;
  throw new Unexpected(cursor, "a value");
}

function parseNamed(cursor: Cursor, at: number, name: string): Expression {
  if (accept(cursor, "(")) return parseCall(cursor, at, name);
  if (!accept(cursor, "::")) {
    const isKeyword = Object.hasOwn(KEYWORDS, name);
    return isKeyword ? { kind: "literal", at, value: scalar(KEYWORDS[name] ?? null) } : { kind: "name", at, name };
  }
  const path = name === "core" ? [] : [name];
  do path.push(expectName(cursor));
  while (accept(cursor, "::"));
  expect(cursor, "(");
  return parseCall(cursor, at, path.join("::"));
}

function parseNumeral(cursor: Cursor, isIndex: boolean = false): Expression | undefined {
  const at = skip(cursor);
  const digits = scan(cursor, NUMBER);
  if (digits === undefined) return undefined;
  const number = isIndex && digits.includes(".") ? undefined : parseNumber(digits);
  if (number) return { kind: "literal", at, value: scalar(number) };
  cursor.at = at;
  throw new Unexpected(cursor, isIndex ? "an index in square brackets" : "a valid number");
}

function parseSteps(cursor: Cursor): AccessStep[] {
  const steps: AccessStep[] = [];
  for (;;) {
    if (take(cursor, DOT)) steps.push(accept(cursor, "*") ? parseDottedSplat(cursor) : parseDotted(cursor));
    else if (!accept(cursor, "[")) return steps;
    else if (!accept(cursor, "*")) steps.push({ kind: "index", key: parseEnclosed(cursor, "]") });
    else {
      expect(cursor, "]");
      steps.push({ kind: "splat", steps: within(cursor, cursor.linesMatter, () => parseSteps(cursor)) });
    }
  }
}

function parseDotted(cursor: Cursor): AccessStep {
  const key = parseNumeral(cursor, true);
  return key ? { kind: "index", key } : { kind: "attribute", name: expectName(cursor) };
}

/** Unlike `[*]`, which takes every step after it, `.*` takes only the dotted ones. */
function parseDottedSplat(cursor: Cursor): AccessStep {
  const steps: AccessStep[] = [];
  while (take(cursor, DOT)) steps.push(parseDotted(cursor));
  return { kind: "splat", steps };
}

// The functions for brackets, below, start just after their opening bracket or keyword.

export function parseLoop(cursor: Cursor): Loop {
  const first = expectName(cursor);
  const second = accept(cursor, ",") ? expectName(cursor) : undefined;
  if (!acceptWord(cursor, "in")) throw new Unexpected(cursor, '"in"');
  const collection = parseExpression(cursor);
  return { keyName: second === undefined ? undefined : first, valueName: second ?? first, collection };
}

function parseFor(cursor: Cursor, at: number, close: "]" | "}"): Expression {
  const loop = parseLoop(cursor);
  expect(cursor, ":");
  const key = close === "}" ? parseExpression(cursor) : undefined;
  if (key) expect(cursor, "=>");
  const value = parseExpression(cursor);
  const grouped = key !== undefined && accept(cursor, "...");
  const condition = acceptWord(cursor, "if") ? parseExpression(cursor) : undefined;
  expect(cursor, close);
  return { kind: "for", at, loop, key, value, grouped, condition };
}

export function parseTuple(cursor: Cursor, at: number): Expression {
  return within(cursor, false, () => {
    if (acceptWord(cursor, "for")) return parseFor(cursor, at, "]");
    const items: Expression[] = [];
    while (!accept(cursor, "]")) {
      items.push(parseExpression(cursor));
      if (accept(cursor, "]")) break;
      if (!accept(cursor, ",")) throw new Unexpected(cursor, '"," or "]"');
    }
    return { kind: "tuple", at, items };
  });
}

export function parseObject(cursor: Cursor, at: number): Expression {
  return within(cursor, false, () => {
    if (acceptWord(cursor, "for")) return parseFor(cursor, at, "}");
    const entries: [Expression, Expression][] = [];
    while (!accept(cursor, "}")) {
      cursor.linesMatter = true;
      const key = parseKey(cursor);
      if (!take(cursor, /=(?![=>])|:/y)) throw new Unexpected(cursor, '"="');
      entries.push([key, parseExpression(cursor)]);
      if (accept(cursor, "}")) break;
      if (!accept(cursor, ",") && !take(cursor, LINE_END)) throw new Unexpected(cursor, '",", "}" or a new line');
      cursor.linesMatter = false;
    }
    return { kind: "object", at, entries };
  });
}

/** A bare word is the key itself, even `null` or `true`. */
function parseKey(cursor: Cursor): Expression {
  const at = skip(cursor);
  const word = take(cursor, NAME);
  cursor.at = at;
  const key = parseExpression(cursor);
  if (word === undefined) return key;
  if (key.kind === "name" || key.kind === "literal") return { kind: "literal", at, value: scalar(word) };
  const isPath = key.kind === "access" && key.source.kind === "name";
  if (!isPath || key.steps.some((step) => step.kind === "index" && step.key.kind !== "literal")) return key;
  throw new TemplateError(
    "This key is ambiguous.",
    "Put it in quotes if it is text, or in parentheses if it is a value.",
    at,
  );
}

export function parseCall(cursor: Cursor, at: number, name: string): Expression {
  return within(cursor, false, () => {
    const args: Expression[] = [];
    let expanded = false;
    while (!accept(cursor, ")")) {
      args.push(parseExpression(cursor));
      expanded = accept(cursor, "...");
      if (accept(cursor, ")")) break;
      if (expanded || !accept(cursor, ",")) throw new Unexpected(cursor, expanded ? '")"' : '"," or ")"');
    }
    return { kind: "call", at, name, args, expanded };
  });
}

export function parseEnclosed(cursor: Cursor, close: string): Expression {
  return within(cursor, false, () => {
    const inner = parseExpression(cursor);
    expect(cursor, close);
    return inner;
  });
}

/** One item of a template's flat sequence, before `nest` gives each directive its body. */
type TemplatePiece = (TemplatePart | { kind: "else" | "endif" | "endfor"; at: number }) & { text?: string };

export function parseTemplate(cursor: Cursor): TemplatePart[] {
  return nest(readPieces(cursor, () => readLine(cursor)));
}

export function parseQuoted(cursor: Cursor, at: number): Expression {
  const pieces = readPieces(cursor, () => readQuoted(cursor));
  if (scan(cursor, /"/y)) return toExpression(pieces, at);
  throw new TemplateError(
    "A string is not closed on its line.",
    "Add the closing quote, and write a line break as \\n.",
    at,
  );
}

export function parseHeredoc(cursor: Cursor, at: number): Expression {
  const isIndented = scan(cursor, /-/y);
  const marker = scan(cursor, NAME);
  if (!marker) throw new Unexpected(cursor, "a heredoc's marker");
  if (!scan(cursor, LINE_END))
    throw new TemplateError("A heredoc's marker does not end its line.", "Remove what follows it, spaces too.", at);
  let isClosed = false;
  const pieces = readPieces(cursor, () => {
    const start = cursor.at;
    const line = readLine(cursor);
    const endsLine = !!line?.endsWith("\n");
    const isWhole = cursor.text[start - 1] === "\n" && (endsLine || cursor.at === cursor.text.length);
    isClosed = isWhole && trimEnd(trimStart(line ?? "")) === marker;
    // The line feed is left to end the expression.
    if (isClosed && endsLine) cursor.at--;
    return isClosed ? undefined : line;
  });
  if (!isClosed)
    throw new TemplateError("A heredoc is never closed.", "End it with its marker on a line of its own.", at);
  if (isIndented) removeIndent(pieces);
  return toExpression(pieces, at);
}

function toExpression(pieces: TemplatePiece[], at: number): Expression {
  const [first] = pieces;
  // A string that is nothing but one interpolation keeps the type of its value.
  if (pieces.length === 1 && first?.kind === "insert") return { kind: "group", at, inner: first.value };
  if (pieces.some((piece) => piece.kind !== "text")) return { kind: "template", at, parts: nest(pieces) };
  return { kind: "literal", at, value: scalar(pieces.map((piece) => piece.text).join("")) };
}

function readPieces(cursor: Cursor, readText: () => string | undefined): TemplatePiece[] {
  const pieces: TemplatePiece[] = [];
  let strips = false;
  for (;;) {
    const at = cursor.at;
    const opening = scan(cursor, /[$%]\{~?/y);
    if (opening === undefined) {
      const text = readText();
      if (text === undefined) return pieces;
      pieces.push({ kind: "text", at, text: strips ? trimStart(text) : text });
      strips = false;
    } else {
      const previous = pieces.at(-1);
      if (opening.endsWith("~") && previous?.kind === "text") previous.text = trimEnd(previous.text);
      pieces.push(readSequence(cursor, at, opening.charAt(0)));
      strips = cursor.text.startsWith("~}", cursor.at - 2);
    }
  }
}

function readSequence(cursor: Cursor, at: number, sign: string): TemplatePiece {
  try {
    return within(cursor, false, () => {
      const piece: TemplatePiece =
        sign === "$" ? { kind: "insert", at, value: parseExpression(cursor) } : readDirective(cursor, at);
      if (!accept(cursor, "~}") && !accept(cursor, "}")) throw new Unexpected(cursor, '"}"');
      return piece;
    });
  } catch (error) {
    if (!(error instanceof Unexpected)) throw error;
    // The cause is usually a shell script or a dashboard that uses the same syntax.
    const next = `Correct the syntax, or write ${sign}${sign}{ to keep ${sign}{ as text.`;
    throw new TemplateError(error.message, next, cursor.at < cursor.text.length ? error.at : at);
  }
}

function readDirective(cursor: Cursor, at: number): TemplatePiece {
  const start = skip(cursor);
  const word = take(cursor, NAME);
  if (word === "if") return { kind: "if", at, condition: parseExpression(cursor), whenTrue: [], whenFalse: [] };
  if (word === "for") return { kind: "repeat", at, loop: parseLoop(cursor), body: [] };
  if (word === "else" || word === "endif" || word === "endfor") return { kind: word, at };
  cursor.at = start;
  throw new Unexpected(cursor, "if, else, endif, for or endfor");
}

function nest(pieces: TemplatePiece[]): TemplatePart[] {
  const root: TemplatePart[] = [];
  const open: { directive: TemplatePart; body: TemplatePart[] }[] = [];
  for (const piece of pieces) {
    const inner = open.at(-1);
    const directive = inner?.directive;
    if (piece.kind === "text" || piece.kind === "insert" || piece.kind === "if" || piece.kind === "repeat") {
      const body = inner?.body ?? root;
      const previous = body.at(-1);
      if (piece.kind === "text" && previous?.kind === "text") previous.text += piece.text;
      else body.push(piece);
      if (piece.kind === "if") open.push({ directive: piece, body: piece.whenTrue });
      if (piece.kind === "repeat") open.push({ directive: piece, body: piece.body });
      checkDepth(open.length, piece.at);
    } else if (piece.kind === "else" && directive?.kind === "if" && inner?.body === directive.whenTrue) {
      inner.body = directive.whenFalse;
    } else if (directive && piece.kind === closerOf(directive)) {
      open.pop();
    } else {
      const next = directive ? `Close the open directive with %{ ${closerOf(directive)} } first.` : "Remove it.";
      throw new TemplateError(`This %{ ${piece.kind} } matches no open directive.`, next, piece.at);
    }
  }
  const unclosed = open.at(-1)?.directive;
  if (unclosed)
    throw new TemplateError("This directive is never closed.", `Add %{ ${closerOf(unclosed)} }.`, unclosed.at);
  return root;
}

function closerOf(directive: TemplatePart): string {
  return directive.kind === "if" ? "endif" : "endfor";
}

// The readers of literal text, below, stop before `${` and `%{`, and return undefined if they consume nothing.

const ESCAPES: Record<string, string> = { n: "\n", r: "\r", t: "\t", '"': '"', "\\": "\\" };

function readSign(cursor: Cursor): string | undefined {
  return scan(cursor, /\$\$\{|%%\{/y)?.slice(1) ?? scan(cursor, /[$%](?!\{)/y);
}

function readAll(read: () => string | undefined): string | undefined {
  let text: string | undefined;
  for (let piece = read(); piece !== undefined; piece = read()) text = (text ?? "") + piece;
  return text;
}

/** Reads at most one line, since a strip marker (`~`) reaches no further. */
export function readLine(cursor: Cursor): string | undefined {
  const text = readAll(() => scan(cursor, /[^$%\n]+/y) ?? readSign(cursor));
  if (text === undefined) return scan(cursor, LINE_END);
  // Terraform splits a line that ends in "$" or "%" and one space, which keeps that from being stripped.
  return text + (scan(cursor, /(?<=[$%][ \t])|\n/y) ?? "");
}

export function readQuoted(cursor: Cursor): string | undefined {
  return readAll(() => scan(cursor, /[^$%"\\\n]+/y) ?? readSign(cursor) ?? readEscape(cursor));
}

function readEscape(cursor: Cursor): string | undefined {
  const at = cursor.at;
  const escape = scan(cursor, /\\(?:[nrt"\\]|u[\da-fA-F]{4}|U[\da-fA-F]{8})?/y);
  if (escape === undefined) return undefined;
  if (escape.length === 2) return ESCAPES[escape.charAt(1)];
  const code = parseInt(escape.slice(2), 16);
  if (code < 0xd800 || (code > 0xdfff && code <= 0x10ffff)) return String.fromCodePoint(code);
  throw new TemplateError("A string holds an invalid escape sequence.", "Write \\\\ for a backslash.", at);
}

/**
 * Removes the indent that the lines of a `<<-` heredoc share. A piece without text is an interpolation or a directive.
 */
export function removeIndent(pieces: { text?: string }[]): void {
  const lines: { text?: string }[] = [];
  let indent = Infinity;
  let startsLine = true;
  for (const piece of pieces) {
    const { text = "" } = piece;
    const endsLine = text.endsWith("\n");
    const spaces = startsLine ? text.length - trimStart(text).length : 0;
    if (startsLine && !(endsLine && spaces === text.length)) {
      indent = Math.min(indent, spaces);
      lines.push(piece);
    }
    startsLine = endsLine;
  }
  for (const line of lines) line.text &&= line.text.slice(indent);
}
