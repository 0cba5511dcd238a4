// From the text of a source to plain data, with its references and templates rendered.
import { setImmediate } from "node:timers/promises";
import { counted } from "../../model/collections.ts";
import { Failure } from "../../model/errors.ts";
import type { Emit } from "../../model/events.ts";
import { at, type Json } from "../../model/json.ts";
import type { Scope } from "../../model/values.ts";
import type { HostContext } from "../../system/host.ts";
import { splitDocuments, type Document } from "./documents.ts";
import { expand, type Expanded } from "./expand.ts";
import { LIMITS, TOO_MUCH_TEXT, type Usage } from "./limits.ts";
import type { Position } from "./lines.ts";
import { holdReferences, type VariableUse } from "./references.ts";
import { parseAllowingRepeats } from "./repeated-keys.ts";
import { kubectlScalar } from "./scalars.ts";
import type { Slot } from "./slots.ts";
import type { SourceText } from "./sources.ts";
import { leavesOf } from "./structure.ts";
import { holdSensitive, renderFile } from "./templates.ts";
import { parseYaml } from "./yaml.ts";

export interface LoadContext extends HostContext {
  /** Takes warnings about the input. */
  emit?: Emit;
}

/** What the sources of one load share. */
export interface Parsing {
  scope: Scope;
  context: LoadContext;
  use: VariableUse;
  usage: Usage;
  size: number;
  lastTurn: number;
}

export interface Parsed extends Expanded {
  document: Document;
  /** The document with tokens in place of its references, if it has any. */
  withTokens?: Json;
}

export function startParsing(scope: Scope, context: LoadContext): Parsing {
  for (const { value, sensitive } of [...scope.vars.values(), ...scope.outputs.values()])
    if (sensitive) context.redactor.add(value);
  const use: VariableUse = { used: new Set(), bare: new Map(), usedOutputs: new Set(), bareOutputs: new Map() };
  return { scope, context, use, usage: { values: 0, characters: 0 }, size: 0, lastTurn: 0 };
}

export async function* documentsIn(source: SourceText, parsing: Parsing): AsyncGenerator<Parsed> {
  const { file, text, template, raw, kustomized, encrypted, origin } = source;
  const { scope, context, use, usage } = parsing;
  const { redactor } = context;
  const quotes =
    kustomized && /\$\{ *(var|output)\./.test(text)
      ? (await import("./kustomize-quotes.ts")).quotesIn(kustomized)
      : undefined;
  const rendered = template ? await renderFile(file, text, scope, use.used, context) : { text, sensitive: [] };
  if ((parsing.size += rendered.text.length) > LIMITS.totalBytes)
    throw new Failure({ ...TOO_MUCH_TEXT, source: { file } });
  const repeats: number[] = [];
  let index = 0;
  for (const written of splitDocuments(file, rendered.text, template || origin === "chart")) {
    // Requests that are under way need a turn now and then, and one large document takes as long as hundreds.
    if (performance.now() - parsing.lastTurn > 1) {
      await setImmediate();
      parsing.lastTurn = performance.now();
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
      // A template may move what was encrypted.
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
