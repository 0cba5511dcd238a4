// The parser's position in the text, and the functions that consume tokens there.
import { TemplateError } from "../errors.ts";
import { checkDepth, spend } from "../limits.ts";

export interface Cursor {
  readonly text: string;
  at: number;
  depth: number;
  /** Between the braces of an object and at the top of a .tfvars file, a line break ends an expression. */
  linesMatter: boolean;
}

export const NAME = /[\p{ID_Start}_][\p{ID_Continue}-]*/uy;
export const LINE_END = /\n/y;
const BLANK = /[ \t]+|(?:#|\/\/)[^\n]*|\/\*[^]*?\*\//y;
const STEPS_PER_TOKEN = 4;

/** Consumes what a sticky pattern matches right here. */
export function scan(cursor: Cursor, pattern: RegExp): string | undefined {
  pattern.lastIndex = cursor.at;
  const found = pattern.exec(cursor.text)?.[0];
  if (found === undefined) return undefined;
  spend(STEPS_PER_TOKEN);
  cursor.at += found.length;
  return found;
}

/** Moves past spaces and comments, and gives the new offset. */
export function skip(cursor: Cursor): number {
  while (scan(cursor, BLANK) ?? (cursor.linesMatter ? undefined : scan(cursor, LINE_END)));
  if (cursor.text.startsWith("/*", cursor.at))
    throw new TemplateError("A comment is never closed.", "Add */.", cursor.at);
  return cursor.at;
}

export function take(cursor: Cursor, pattern: RegExp): string | undefined {
  skip(cursor);
  return scan(cursor, pattern);
}

export function accept(cursor: Cursor, sign: string): boolean {
  if (!cursor.text.startsWith(sign, skip(cursor))) return false;
  spend(STEPS_PER_TOKEN);
  cursor.at += sign.length;
  return true;
}

export function acceptWord(cursor: Cursor, word: string): boolean {
  const start = skip(cursor);
  if (scan(cursor, NAME) === word) return true;
  cursor.at = start;
  return false;
}

const LOOKALIKES: [RegExp, string][] = [
  [/['‘’“”„]/, ", but text takes straight double quotes"],
  [/[\p{Z}\p{Cf}]/u, ", but there is a non-breaking space or another invisible character"],
];

/** A syntax error. It says what was expected, and never what was found, which may be a secret. */
export class Unexpected extends TemplateError {
  constructor(cursor: Cursor, wanted: string) {
    const ended = skip(cursor) >= cursor.text.length;
    const column = cursor.at - cursor.text.slice(0, cursor.at).lastIndexOf("\n");
    const place = ended ? "before the end of the file" : `at column ${column}`;
    const lookalike = LOOKALIKES.find(([pattern]) => pattern.test(cursor.text.charAt(cursor.at)))?.[1] ?? "";
    super(`Expected ${wanted} ${place}${lookalike}.`, "Correct the syntax.", cursor.at);
  }
}

export function expect(cursor: Cursor, sign: string): void {
  if (!accept(cursor, sign)) throw new Unexpected(cursor, `"${sign}"`);
}

export function expectName(cursor: Cursor): string {
  const name = take(cursor, NAME);
  if (name === undefined) throw new Unexpected(cursor, "a name");
  return name;
}

/** Parses something that nests, with its own rule for line breaks. */
export function within<T>(cursor: Cursor, linesMatter: boolean, parse: () => T): T {
  const outer = cursor.linesMatter;
  checkDepth(++cursor.depth, cursor.at);
  cursor.linesMatter = linesMatter;
  const result = parse();
  cursor.linesMatter = outer;
  cursor.depth--;
  return result;
}

/** Parses a whole file with LF line ends. An error without an offset, such as a limit, gets the cursor's. */
export function parseFile<T>(text: string, parse: (cursor: Cursor) => T): T {
  const cursor = { text, at: 0, depth: 0, linesMatter: true };
  try {
    return parse(cursor);
  } catch (error) {
    if (error instanceof TemplateError) error.at ??= cursor.at;
    throw error;
  }
}
