// From the text of a source to plain data, with its references and templates rendered.
import { setImmediate } from "node:timers/promises";
import { counted } from "../../model/collections.ts";
import { Failure } from "../../model/errors.ts";
import type { Emit } from "../../model/events.ts";
import { at, equal, type Json } from "../../model/json.ts";
import type { Scope } from "../../model/values.ts";
import type { HostContext } from "../../system/host.ts";
import { failureAt, skipComments, splitDocuments, type YamlDocument } from "./documents.ts";
import { expand, type Expanded } from "./expand.ts";
import { LIMITS, TOO_MUCH_TEXT, type LimitUsage } from "./limits.ts";
import { holdReferences, type VariableUse } from "./references.ts";
import type { Slot } from "./slots.ts";
import type { SourceText } from "./sources.ts";
import { leavesOf } from "./structure.ts";
import { holdSensitive, renderFile } from "./templates.ts";
import { DUPLICATE, DuplicateKeyFailure, kubectlScalar, parseYaml, type Position, type YamlListener } from "./yaml.ts";

export interface LoadContext extends HostContext {
  /** Receives warnings about the input. */
  emit?: Emit;
}

/** What the sources of one load share. */
export interface Parsing {
  scope: Scope;
  context: LoadContext;
  use: VariableUse;
  usage: LimitUsage;
  size: number;
  lastTurn: number;
}

export interface ParsedDocument extends Expanded {
  document: YamlDocument;
  /** The document with tokens in place of its references, if it has any. */
  withTokens?: Json;
}

export function startParsing(scope: Scope, context: LoadContext): Parsing {
  for (const { value, sensitive } of [...scope.vars.values(), ...scope.outputs.values()])
    if (sensitive) context.redactor.add(value);
  const use: VariableUse = { used: new Set(), bare: new Map(), usedOutputs: new Set(), bareOutputs: new Map() };
  return { scope, context, use, usage: { values: 0, characters: 0 }, size: 0, lastTurn: 0 };
}

export async function* documentsIn(source: SourceText, parsing: Parsing): AsyncGenerator<ParsedDocument> {
  const { file, text, template, raw, kustomized, encrypted, origin } = source;
  const { scope, context, use, usage } = parsing;
  const { redactor } = context;
  const quotes =
    kustomized && /\$\{ *(var|output)\./.test(text) ? (await import("./kustomize.ts")).quotesIn(kustomized) : undefined;
  const rendered = template ? await renderFile(file, text, scope, use.used, context) : { text, sensitive: [] };
  if ((parsing.size += rendered.text.length) > LIMITS.totalBytes)
    throw new Failure({ ...TOO_MUCH_TEXT, source: { file } });
  const repeats: number[] = [];
  let index = 0;
  for (const written of splitDocuments(file, rendered.text, template || origin === "chart")) {
    // Yield to the event loop, so that requests in flight make progress. This goes by time, since documents vary
    // greatly in size.
    if (Date.now() - parsing.lastTurn > 1) {
      await setImmediate();
      parsing.lastTurn = Date.now();
    }
    const slots: Slot[] = [];
    const wasQuoted =
      quotes && ((reference: string, position: Position): boolean => quotes(reference, parsed, position));
    const document = template || raw ? written : holdReferences(written, slots, scope, use, redactor, wasQuoted);
    const listener = (): ReturnType<typeof holdSensitive> => holdSensitive(document, slots, rendered, redactor);
    const parsed: Json = origin
      ? parseYaml(document, kubectlScalar, listener(), "as Helm")
      : parseAllowingRepeats(document, slots, listener, (line) => repeats.push(line));
    const expanded = expand(parsed, document, slots, usage);
    if (encrypted) {
      // A template may move the encrypted values, so all of its values count as sensitive.
      const positions = encrypted === "whole" || template ? leavesOf(expanded.value) : (encrypted[index++] ?? []);
      for (const position of positions) redactor.add(at(expanded.value, ...position));
      expanded.sensitive = [...expanded.sensitive, ...positions];
      // The text around a reference may have been encrypted.
      expanded.references = expanded.references.map((reference) => ({ ...reference, text: undefined }));
    }
    yield { ...expanded, document, withTokens: slots.length > 0 ? parsed : undefined };
  }
  if (repeats.length > 0) context.emit?.({ type: "warning", text: repeatWarning(file, repeats) });
}

function repeatWarning(file: string, [line, ...others]: number[]): string {
  const more = others.length > 0 ? ` (and ${counted(others.length, "more line")})` : "";
  return `${file}:${line}${more} repeats a key with the same value.`;
}

/** A key that occurs twice in one map, with both of its values. */
interface RepeatedKey {
  line: number;
  isTopLevel: boolean;
  values: [Json, Json];
}

interface ParsedNode {
  result: Json;
  line: number;
  /** True if a colon follows the node. */
  isKey: boolean;
}

/**
 * Allows a key to repeat with the same value: chart helpers repeat labels, and kubectl accepts that. Two different
 * values are refused as a mistake, such as a missing `---`.
 */
export function parseAllowingRepeats(
  document: YamlDocument,
  slots: Slot[],
  listener: () => YamlListener | undefined,
  onRepeat: (line: number) => void,
): Json {
  try {
    return parseYaml(document, kubectlScalar, listener());
  } catch (error) {
    if (!(error instanceof DuplicateKeyFailure)) throw error;
    const repeats: RepeatedKey[] = [];
    const parsed = parseYaml(document, kubectlScalar, findingRepeats(document, repeats, listener()), "last wins");
    if (repeats.length === 0) throw error;
    const usage = { values: 0, characters: 0 };
    for (const { line, values } of repeats.sort((a, b) => a.line - b.line)) {
      const [first, second] = values.map((value) => expand(value, document, slots, usage).value);
      if (equal(first, second)) continue;
      // A missing `---` is best shown where the next object starts, which is the first repeat.
      throw repeats[0]?.isTopLevel
        ? error
        : failureAt(document, line, { message: DUPLICATE, next: "Remove one of the two." });
    }
    for (const { line } of repeats) onRepeat(line);
    return parsed;
  }
}

/** A listener that collects the repeated keys of a document, for a parser that lets the last one win. */
function findingRepeats(
  document: YamlDocument,
  repeats: RepeatedKey[],
  listener: YamlListener | undefined,
): YamlListener {
  const open: ParsedNode[][] = [];
  return (event, state) => {
    const { result } = state;
    listener?.(event, state);
    if (event === "open") return void open.push([]);
    const children = open.pop() ?? [];
    const values = new Map<string, Json>();
    for (const [i, key] of children.entries()) {
      if (state.kind !== "mapping" || !key.isKey || typeof key.result === "object") continue;
      const next = children[i + 1];
      const [first, value] = [values.get(String(key.result)), next && !next.isKey ? next.result : null];
      if (first !== undefined) repeats.push({ line: key.line, isTopLevel: open.length === 0, values: [first, value] });
      values.set(String(key.result), value);
    }
    const isKey = typeof result !== "object" && document.text[skipComments(document.text, state.position)] === ":";
    open.at(-1)?.push({ result: isKey ? result : state.result, line: document.line + state.line, isKey });
  };
}
