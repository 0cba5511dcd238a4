// Splits a file into YAML documents, and keeps track of their lines for errors.
import { Failure, type Problem } from "../../model/errors.ts";
import { countOf } from "../../model/text.ts";
import { LIMITS, TOO_MANY_LINES } from "./limits.ts";

/** One YAML document of a file, from its first line of content. */
export interface YamlDocument {
  file: string;
  text: string;
  /** Where `text` starts in the file. */
  offset: number;
  line: number;
  /** True if the text is a template's output, so that its line numbers are not those of the file. */
  rendered: boolean;
}

// A byte order mark may precede a separator where files were concatenated.
const SEPARATOR = /(^|[\r\n])\uFEFF?(?:---(?=[\s#]|$)|\.\.\.(?=\s|$))/g;

/**
 * Splits by line before parsing, as kubectl does, so an open quote cannot swallow the next object. Unlike kubectl it
 * also reads what follows `...`. Documents with no content are left out.
 */
export function* splitDocuments(file: string, text: string, rendered: boolean): Generator<YamlDocument> {
  let line = 1;
  let counted = 0;
  for (const [start, end] of betweenSeparators(text)) {
    const part = text.slice(start, end);
    const content = skipComments(part, 0);
    if (content === part.length) continue;
    // Starting at the content's own indentation leaves out any byte order mark before it.
    let from = content;
    while (part[from - 1] === " " || part[from - 1] === "\t") from--;
    for (const to of part[content] === "{" ? endsOfJsonObjects(part, content) : [part.length]) {
      line += countOf("\n", text.slice(counted, start + from));
      counted = start + from;
      yield { file, text: part.slice(from, to), offset: counted, line, rendered };
      from = to;
    }
  }
}

function* betweenSeparators(text: string): Generator<[number, number]> {
  let start = 0;
  for (const match of text.matchAll(SEPARATOR)) {
    yield [start, match.index + (match[1]?.length ?? 0)];
    start = match.index + match[0].length;
  }
  yield [start, text.length];
}

/** JSON objects may follow one another with no separator, as `jq` prints them. */
function* endsOfJsonObjects(text: string, start: number): Generator<number> {
  let depth = 0;
  let quoted = false;
  for (let i = /\}\s*\{/.test(text) ? start : text.length; i < text.length; i++) {
    const sign = text[i];
    if (sign === '"') quoted = !quoted;
    else if (quoted) i += sign === "\\" ? 1 : 0;
    else if (sign === "{") depth++;
    else if (sign === "}" && --depth === 0) {
      const next = skipComments(text, i + 1);
      if (text[next] !== "{") break;
      yield next;
      i = next - 1;
    }
  }
  yield text.length;
}

const BLANK_OR_COMMENT = /[ \t\r\n\uFEFF]+|#[^\r\n]*/y;

export function skipComments(text: string, position: number): number {
  for (BLANK_OR_COMMENT.lastIndex = position; BLANK_OR_COMMENT.test(text);) position = BLANK_OR_COMMENT.lastIndex;
  return position;
}

export function checkLength(file: string, text: string): void {
  if (text.length > LIMITS.fileLines && Math.max(countOf("\n", text), countOf("\r", text)) > LIMITS.fileLines)
    throw new Failure({ ...TOO_MANY_LINES, source: { file } });
}

/** CR CR LF is what a second conversion to Windows line ends leaves; kubectl reads it as one line end too. */
export function withLineFeeds(file: string, text: string): string {
  checkLength(file, text);
  return text.replace(/\r\r\n|\r\n?/g, "\n");
}

export function lineAt(document: YamlDocument, position: number): number {
  return document.line + countOf("\n", document.text.slice(0, position));
}

export function failureAt(document: YamlDocument, line: number, problem: Problem): Failure {
  const note = document.rendered ? ` Line ${line} is of the rendered text, not of the template.` : "";
  return new Failure({ ...problem, message: problem.message + note, source: { file: document.file, line } });
}
