// Parses YAML with js-yaml, as kubectl or Helm would read it, and explains its errors without quoting the input.
import {
  FAILSAFE_SCHEMA,
  load,
  Type,
  YAMLException,
  type EventType,
  type LoadOptions,
  type Mark,
  type Schema,
} from "js-yaml";
import { isBase64 } from "../../model/base64.ts";
import { memoized } from "../../model/collections.ts";
import { Failure, type Problem } from "../../model/errors.ts";
import { at, entriesOf, isObject, objectAt, put, type Json, type Scalar } from "../../model/json.ts";
import { countOf } from "../../model/text.ts";
import { failureAt, lineAt, skipComments, type YamlDocument } from "./documents.ts";
import { COLLECTION_WEIGHT, DOCUMENT_TOO_LARGE, LIMITS, TOO_DEEP } from "./limits.ts";
import { NULL_TOKEN, TOKEN_PREFIX, typedIfWhole } from "./slots.ts";

const MERGE = "tag:yaml.org,2002:merge";

/** The part of js-yaml's state that listeners here use. */
export interface ParserState {
  position: number;
  line: number;
  kind: "scalar" | "sequence" | "mapping" | null;
  result: Json;
  tag: string | null;
  anchor: string | null;
  anchorMap: Record<string, Json>;
}
export type YamlListener = (event: EventType, state: ParserState) => void;

/** How a repeated key in a map is treated. For Helm the last one always wins, even if it comes from a `<<` merge. */
type RepeatedKeyRule = "refuse" | "last wins" | "as Helm";

/** A map has the same key twice, and `parseYaml` was told to refuse that. */
export class DuplicateKeyFailure extends Failure {}

/**
 * Parses one document. The result still shares its aliased parts and holds tokens, and `expand` turns it into plain
 * data.
 */
export function parseYaml(
  document: YamlDocument,
  dialect: ScalarReader,
  listener?: YamlListener,
  repeats: RepeatedKeyRule = "refuse",
): Json {
  const { text } = document;
  if (text.length * COLLECTION_WEIGHT > LIMITS.documentValues) listener = counting(document, listener);
  if (text.includes("<<")) listener = (repeats === "as Helm" ? mergingInOrder : mergingOnce)(document, listener);
  const options = {
    schema: schemaOf(dialect),
    // js-yaml counts a few more levels than the result has.
    maxDepth: LIMITS.depth + 3,
    maxTotalMergeKeys: LIMITS.documentValues / 2,
    listener,
    json: repeats !== "refuse",
  };
  try {
    return (load(text, options as LoadOptions) ?? null) as Json;
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    const position = Math.min((error.mark as Mark | undefined)?.position ?? 0, text.trimEnd().length);
    const failure = failureAt(document, lineAt(document, position), yamlProblem(error.reason, document, position));
    throw error.reason === "duplicated mapping key" ? new DuplicateKeyFailure(failure.problems) : failure;
  }
}

/** Stops a huge document while it is being parsed, before it has filled the memory. */
function counting(document: YamlDocument, listener: YamlListener | undefined): YamlListener {
  // While a quoted scalar is read, each of its escapes takes as much memory as a value.
  let values = countOf("\\", document.text) + countOf("''", document.text);
  return (event, state) => {
    if (event === "close") values += state.kind === "mapping" || state.kind === "sequence" ? COLLECTION_WEIGHT : 1;
    if (values > LIMITS.documentValues) throw failureAt(document, document.line, DOCUMENT_TOO_LARGE);
    listener?.(event, state);
  };
}

/** Refuses a second `<<` key in a map, since kubectl lets the second win and js-yaml the first. */
function mergingOnce(document: YamlDocument, listener: YamlListener | undefined): YamlListener {
  const hasMerged: boolean[] = [];
  return (event, state) => {
    if (event === "open") hasMerged.push(false);
    else {
      hasMerged.pop();
      const isMergeKey = state.tag === MERGE && document.text[state.position] === ":";
      if (isMergeKey && hasMerged.at(-1)) {
        const next = 'Write one, as "<<: [*first, *second]", where the first wins.';
        throw failureAt(document, document.line + state.line, { message: DUPLICATE, next });
      }
      if (isMergeKey) hasMerged[hasMerged.length - 1] = true;
    }
    listener?.(event, state);
  };
}

/** Sets the entries of a map that has a `<<` key again, in the order in which they were written. */
function mergingInOrder(document: YamlDocument, listener: YamlListener | undefined): YamlListener {
  const open: { result: Json; isKey: boolean; isMerge: boolean }[][] = [];
  return (event, state) => {
    listener?.(event, state);
    if (event === "open") return void open.push([]);
    const [{ result }, children = []] = [state, open.pop()];
    if (isObject(result) && children.some(({ isKey, isMerge }) => isKey && isMerge))
      for (const [i, { result: key, isKey, isMerge }] of children.entries()) {
        if (!isKey || typeof key === "object") continue;
        const value = children[i + 1]?.isKey === false ? (children[i + 1]?.result ?? null) : null;
        if (!isMerge) put(result, String(key), value);
        // In a list of maps to merge, the first wins.
        else
          for (const map of [value].flat().reverse())
            for (const entry of entriesOf(objectAt(map))) put(result, ...entry);
      }
    const isKey = typeof result !== "object" && document.text[skipComments(document.text, state.position)] === ":";
    open.at(-1)?.push({ result, isKey, isMerge: state.tag === MERGE });
  };
}

export const DUPLICATE = "The key on this line is a duplicate: its map already has it.";

/**
 * Explains a parser error without quoting the input, which may be a secret. The parser's own reasons quote tags and
 * aliases.
 */
export function yamlProblem(reason: string, document: YamlDocument, position: number): Problem {
  const { text } = document;
  const lineStart = text.lastIndexOf("\n", position - 1) + 1;
  const line = text.slice(lineStart, position + 80);
  const invalid = (cause: string, next: string): Problem => ({ message: `It is not valid YAML: ${cause}.`, next });
  if (/\btag\b/.test(reason) && !reason.startsWith("unidentified alias"))
    return invalid("a tag is unknown or does not fit its value", 'Put quotes around a value that starts with "!".');
  if (/alias/.test(reason))
    return invalid("an alias has no anchor in its document", 'Put quotes around a value that starts with "*".');
  if (reason.includes("maxDepth")) return TOO_DEEP;
  if (reason.includes("maxTotalMergeKeys")) return DOCUMENT_TOO_LARGE;
  if (reason.includes("duplicated")) {
    const next = /^["']?(?:apiVersion|kind|metadata)\b/.test(line)
      ? 'If another object starts here, put a line with "---" before it.'
      : "Remove one of the two.";
    return { message: DUPLICATE, next };
  }
  if (reason.includes("null byte"))
    return invalid("it holds a null byte, as binary files and UTF-16 with no byte order mark do", "Save it as UTF-8.");
  if (/^(?:<{7}|>{7}) /m.test(text)) return invalid("it holds merge conflict markers", "Resolve the conflict.");
  if (line.startsWith("%") || reason.includes("directive"))
    return invalid(
      'a line starts with "%"',
      "Remove a %YAML directive. For %{ if } and %{ for }, give the file with -t.",
    );
  if (/^ *\t/.test(line)) return invalid("the line is indented with a tab", "Indent with spaces.");
  if (/^ *\u00A0|[:-]\u00A0/m.test(text.slice(text.lastIndexOf("\n", lineStart - 2) + 1, position + 80)))
    return invalid("this line or one beside it holds a no-break space", "Use ordinary spaces.");
  if (/^```/m.test(text)) return invalid("it holds the ``` lines of a Markdown code block", "Remove them.");
  if (/^\s*\/[/*]/.test(text) || /^[ \t]*\/[/*]/.test(line))
    return invalid("neither YAML nor JSON has // or /* comments", 'Remove them, or start them with "#".');
  if (/escape|hexadecimal/.test(reason))
    return invalid("a backslash in double quotes starts no known escape", "Double it, or use single quotes.");
  if (reason.includes("cannot merge"))
    return invalid('"<<" takes only a map or an alias of one', "To merge a variable's keys, use a template.");
  const next = document.rendered
    ? "Check the template, and pass values that hold line breaks or quotes through jsonencode() or indent()."
    : "Check the indentation, quotes and brackets on this line and the ones above it.";
  return invalid(reason.replace("end of the stream within", "end within"), next);
}

export type ScalarReader = (unquoted: string) => Scalar;

const NULL = /^(?:~|null|Null|NULL)$/;
const TRUE = /^(?:y|Y|yes|Yes|YES|true|True|TRUE|on|On|ON)$/;
const FALSE = /^(?:n|N|no|No|NO|false|False|FALSE|off|Off|OFF)$/;
const WITH_BASE = /^([-+]?)(0x[\da-f]+|0o[0-7]+|0b[01]+|0[0-7]+)$/i;
const DECIMAL = /^[-+]?(?:\.\d+|\d+(?:\.\d*)?)(?:e[-+]?\d+)?$/i;

/** What kubectl makes of an unquoted scalar, which is neither YAML 1.1 nor 1.2. */
export function kubectlScalar(text: string): Scalar {
  if (text.charCodeAt(0) <= 57 /* digits, signs and the dot */) return kubectlNumber(text) ?? text;
  if (text.length > 5) return text.startsWith(TOKEN_PREFIX) ? typedIfWhole(text) : text;
  if (TRUE.test(text)) return true;
  if (FALSE.test(text)) return false;
  return NULL.test(text) ? NULL_TOKEN : text;
}

function kubectlNumber(text: string): number | bigint | undefined {
  if (/^(?:[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))$/.test(text)) return NaN;
  if (text.startsWith(".") && /(?<!\d)_|_(?!\d)/.test(text)) return undefined;
  const bare = text.replaceAll("_", "");
  const [, sign, digits] = WITH_BASE.exec(bare) ?? [];
  if (digits !== undefined) {
    const size = BigInt(digits.replace(/^0(?=\d)/, "0o"));
    const limit = sign === "" ? 2n ** 64n - 1n : sign === "-" ? 2n ** 63n : 2n ** 63n - 1n;
    if (size <= limit) return exact(sign === "-" ? -size : size);
  }
  const number = DECIMAL.test(bare) ? Number(bare) : NaN;
  if (!Number.isFinite(number)) return undefined;
  return Number.isSafeInteger(number) || /[.e]/i.test(bare) ? number + 0 : BigInt(bare);
}

function exact(integer: bigint): number | bigint {
  return Number.isSafeInteger(Number(integer)) ? Number(integer) : integer;
}

/** Text becomes a number or boolean only if that prints back the same: `3` and `true`, not `1.10`, `004` or `no`. */
export function losslessScalar(text: string): Scalar {
  if (text === "true" || text === "false") return text === "true";
  if (/^-?\d{1,19}$/.test(text)) return String(BigInt.asIntN(64, BigInt(text))) === text ? exact(BigInt(text)) : text;
  return /^-?\d+\.\d+$/.test(text) && String(Number(text)) === text ? Number(text) : text;
}

/**
 * Reads an unquoted scalar of a variable file. Variables often end up in strings, so `1.10` must not become 1.1, nor
 * `n` false.
 */
export function variableScalar(text: string): Scalar {
  if (/^(?:True|TRUE|False|FALSE)$/.test(text)) return TRUE.test(text);
  return NULL.test(text) ? NULL_TOKEN : losslessScalar(text);
}

export const schemaOf = memoized(buildSchema);

function buildSchema(dialect: ScalarReader): Schema {
  const tag = (name: string, accepts: (text: string) => boolean, read: ScalarReader): Type =>
    new Type(`tag:yaml.org,2002:${name}`, {
      kind: "scalar",
      resolve: (text: string | null) => accepts(text ?? ""),
      construct: (text: string | null) => read(text ?? ""),
    });
  const isNumber = (text: string): boolean => kubectlNumber(text) !== undefined;
  return FAILSAFE_SCHEMA.extend({
    implicit: [tag("merge", (text) => text === "<<", String), tag("unquoted", () => true, dialect)],
    explicit: [
      tag(
        "null",
        (text) => text === "" || NULL.test(text),
        () => NULL_TOKEN,
      ),
      tag("bool", (text) => TRUE.test(text) || FALSE.test(text), kubectlScalar),
      tag("int", (text) => isNumber(text) && !text.includes("."), kubectlScalar),
      tag("float", isNumber, kubectlScalar),
      tag("binary", isBase64, (text) => Buffer.from(text, "base64").toString()),
      tag("timestamp", () => true, String),
      tag("value", () => true, String),
    ],
  });
}

/** Map keys and list indexes, from the top of a document or object. */
export type Position = (string | number)[];

interface ChildNode {
  result: Json;
  line: number;
}

/**
 * Returns a function that finds the line of a position, or of its nearest parent in the text. Only Lists and errors
 * need lines, so the document is parsed again here, down to `depth`, instead of tracking lines in every run.
 */
export function lineFinder(document: YamlDocument, depth: number): (position: Position) => number {
  const childrenOf = new Map<Json | undefined, ChildNode[]>();
  const open: { line: number; children: ChildNode[] }[] = [];
  const root = parseYaml(document, kubectlScalar, (event, { line, kind, result }) => {
    if (event === "open") return void open.push({ line, children: [] });
    const node = open.pop();
    // The parser wraps a collection in a second node at most once per level.
    if (!node || open.length > depth + 2) return;
    if ((kind === "mapping" || kind === "sequence") && !childrenOf.has(result)) childrenOf.set(result, node.children);
    open.at(-1)?.children.push({ result, line: node.line });
  });
  return (position) => {
    let line = document.line;
    let parent: Json | undefined = root;
    for (const step of position) {
      const children = childrenOf.get(parent) ?? [];
      const child =
        typeof step === "number" ? children[step] : children.find((key, i) => i % 2 === 0 && key.result === step);
      if (child) line = document.line + child.line;
      parent = at(parent, step);
    }
    return line;
  };
}

export function lineOf(document: YamlDocument, position: Position): number {
  return lineFinder(document, position.length)(position);
}

export function startsWith(position: Position, prefix: Position): boolean {
  return prefix.every((step, i) => step === position[i]);
}
