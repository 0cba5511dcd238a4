// Renders a template file, and carries its sensitive spans over to the parsed YAML.
import { Failure } from "../../model/errors.ts";
import { MEBIBYTE } from "../../system/files.ts";
import type { Json } from "../../model/json.ts";
import type { Redactor } from "../../redact/redactor.ts";
import type { HostContext } from "../../system/host.ts";
import { UNKNOWN_SCALAR, UNKNOWN_VALUE, UNKNOWN_YAML, type Scope } from "../../model/values.ts";
import type { TextSpan } from "../template/evaluate/expression.ts";
import { readBytes, stat } from "./disk.ts";
import { checkLength, skipComments, type YamlDocument } from "./documents.ts";
import { LIMITS } from "./limits.ts";
import { NULL_TOKEN, TOKEN_PREFIX, typedToken, type Slot } from "./slots.ts";
import type { YamlListener } from "./yaml.ts";

// An unknown value alone on a line may be any YAML. All placeholders have the same length, so the sensitive spans stay
// valid.
const UNKNOWN_LINE = new RegExp(`^( *)${UNKNOWN_SCALAR}(?= *$)`, "gm");
// An unknown that is a whole value without quotes: after a key, a dash, an anchor or a tag, or in a flow collection.
const UNQUOTED_UNKNOWN = new RegExp(
  String.raw`${UNKNOWN_SCALAR}(?<=(?:(?:[:-]|[&!]\S*)[ \t]|[[,]|":)[ \t]*\w+)(?=[ \t]*(?:$|[,\]}#]))`,
  "gm",
);

export interface RenderedFile {
  text: string;
  /** Sorted by position. */
  sensitive: TextSpan[];
  /** The sensitive variables that the template mentions. */
  variables?: string[];
}

export async function renderFile(
  file: string,
  template: string,
  scope: Scope,
  used: Set<string>,
  { cwd, redactor }: HostContext,
): Promise<RenderedFile> {
  const { renderTemplate } = await import("../template/render.ts");
  const mentioned = new Set<string>();
  const { text, sensitive } = renderTemplate(template, {
    file,
    scope,
    redactor,
    readFile: (path) => readFile(path, cwd),
    onUse: (name) => mentioned.add(name),
  });
  checkLength(file, text);
  for (const name of mentioned) used.add(name);
  return {
    text: text.replace(UNKNOWN_LINE, `$1${UNKNOWN_VALUE}`).replace(UNQUOTED_UNKNOWN, UNKNOWN_YAML),
    sensitive,
    variables: [...mentioned].filter((name) => scope.vars.get(name)?.sensitive),
  };
}

function readFile(path: string, cwd: string): Uint8Array {
  const stats = stat(path, cwd);
  if (stats.isFile() && stats.size <= LIMITS.fileBytes) return readBytes(path, cwd);
  throw new Failure({
    source: { file: path },
    message: `It is not an ordinary file of at most ${LIMITS.fileBytes / MEBIBYTE} MiB.`,
    next: "Check the path.",
  });
}

/** A listener that moves each scalar, key or empty collection touched by a sensitive span into a slot. */
export function holdSensitive(
  document: YamlDocument,
  slots: Slot[],
  { sensitive: spans, variables }: RenderedFile,
  redactor: Redactor,
): YamlListener | undefined {
  const touches = (start: number, end: number): boolean => {
    const span = firstEndingAfter(spans, document.offset + start);
    return span !== undefined && span.start < document.offset + end;
  };
  if (!touches(0, document.text.length)) return undefined;
  const starts: number[] = [];
  return (event, state) => {
    if (event === "open") return void starts.push(state.position);
    const start = starts.pop() ?? 0;
    const { result } = state;
    if (state.kind === null || !isLeaf(result)) return;
    if (!touches(skipComments(document.text, start), state.position)) return;
    state.result = typedToken(slots, (form) => {
      if (form === "typed" && result !== NULL_TOKEN) redactor.add(result);
      return {
        value: form === "text" && typeof result !== "object" ? String(result) : result,
        sensitive: true,
        variables,
      };
    });
    if (state.anchor !== null) state.anchorMap[state.anchor] = state.result;
  };
}

function isLeaf(node: Json): boolean {
  // The parser reports some scalars twice.
  if (typeof node === "string") return node === NULL_TOKEN || !node.startsWith(TOKEN_PREFIX);
  return typeof node !== "object" || node === null || Object.keys(node).length === 0;
}

function firstEndingAfter(spans: TextSpan[], position: number): TextSpan | undefined {
  let low = 0;
  for (let high = spans.length; low < high;) {
    const middle = (low + high) >>> 1;
    if ((spans[middle]?.end ?? 0) > position) high = middle;
    else low = middle + 1;
  }
  return spans[low];
}
