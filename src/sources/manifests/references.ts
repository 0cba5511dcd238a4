// The `${var.NAME}` and `${output.NAME}` references of plain manifest files.
import { advice, pass, sentences } from "../../model/advice.ts";
import type { Problem, Source } from "../../model/errors.ts";
import { at, isObject, type Json } from "../../model/json.ts";
import { nearest } from "../../model/suggest.ts";
import { UNKNOWN_VALUE, type Scope, type Value } from "../../model/values.ts";
import type { Redactor } from "../../redact/redactor.ts";
import { failureAt, lineAt, type YamlDocument } from "./documents.ts";
import { LIMITS, TOO_MANY_REFERENCES } from "./limits.ts";
import { textToken, type Slot, type SlotLocation } from "./slots.ts";
import { losslessScalar, type Position } from "./yaml.ts";

/** How the manifests used the variables, to catch a `${NAME}` that was meant to be rendered. */
export interface VariableUse {
  used: Set<string>;
  bare: Map<string, Source>;
  /** Like `used` and `bare`, for outputs. */
  usedOutputs: Set<string>;
  bareOutputs: Map<string, Source>;
}

const NAME = String.raw`[\p{L}_][\p{L}\p{M}\p{N}_-]*`;
// Inside a double-quoted scalar or JSON, the quotes of an index may be escaped.
const STEP = String.raw`\.(?:${NAME}|\d+)|\[ *(?:\d+|\\?"[^"\\\r\n]*\\?") *\]`;
// A near miss is almost a reference: it has a function call or a plural, as in `${lower(var.x)}` and `${outputs.x}`.
const CALL = String.raw`[a-z\d]+\([^}\r\n]{0,200}?(?<![\w.])`;
const ROOT = String.raw` *(?:${CALL})?(?:var|output)s?\.`;
const NEAR_MISS = new RegExp(String.raw`\$+\{(?! *(?:var|output)\.)${ROOT}(${NAME})?`, "uy");
const ESCAPED = String.raw`\$\$\{(?=${ROOT})(?:[\w.[\] -]*\})?`;
const REFERENCE = String.raw`\$\{ *(var|output)\.(${NAME})((?:${STEP}){0,100}) *\}`;
const MALFORMED = String.raw`\$\{${ROOT}[^}\r\n]*\}?`;
const BARE = String.raw`(?<!\$)\$\{ *(${NAME})(?:${STEP}){0,100} *\}`;
const INTERPOLATION = new RegExp([ESCAPED, REFERENCE, MALFORMED, BARE].join("|"), "gu");
const STEPS = new RegExp(STEP, "gu");

export function isVariableName(name: string): boolean {
  return new RegExp(`^${NAME}$`, "u").test(name);
}

type Refuse = (problem: Problem) => never;
type ReferenceMatch = [root?: string, name?: string, steps?: string, bare?: string];

/**
 * Replaces each reference with a slot's token. A slot is evaluated only if its token is in the parsed data, so a
 * reference in a comment cannot fail.
 */
export function holdReferences(
  document: YamlDocument,
  slots: Slot[],
  scope: Scope,
  use: VariableUse,
  redactor: Redactor,
  wasQuoted?: (reference: string, position: Position) => boolean,
): YamlDocument {
  if (!document.text.includes("${")) return document;
  let text = "";
  let copied = 0;
  for (const match of document.text.matchAll(INTERPOLATION)) {
    const [written, root, name, steps = "", bare] = match as unknown as [string, ...ReferenceMatch];
    const { index } = match;
    if (root === undefined && isOthersText(document.text, index, bare, scope)) continue;
    const refuse: Refuse = (problem) => {
      throw failureAt(document, lineAt(document, index), problem);
    };
    const slot: Slot = (form, landing) => {
      if (written.startsWith("$$")) return { value: written.slice(1), sensitive: false };
      if (bare !== undefined) {
        const seen = scope.vars.has(bare) ? use.bare : use.bareOutputs;
        if (!seen.has(bare) && (seen === use.bare || !mayBeScript(landing)))
          seen.set(bare, { file: document.file, line: lineAt(document, index) });
        return { value: written, sensitive: false };
      }
      if (root === undefined || name === undefined) return refuse(MALFORMED_REFERENCE);
      (root === "var" ? use.used : use.usedOutputs).add(name);
      const found = valueAtSteps(lookUp(root, name, scope, refuse), `${root}.${name}`, steps, refuse);
      if (found.sensitive) redactor.add(found.value);
      const isText = form === "text" || wasQuoted?.(written, landing.position);
      const value = isText ? asText(found.value, `${root}.${name}${steps}`, refuse) : typed(found);
      return { value, sensitive: found.sensitive, variables: [root === "var" ? name : written], written };
    };
    text += document.text.slice(copied, index) + textToken(slots, slot);
    copied = index + written.length;
    if (slots.length > LIMITS.documentReferences) refuse(TOO_MANY_REFERENCES);
  }
  return { ...document, text: text + document.text.slice(copied) };
}

/**
 * True if a bare `${NAME}` or a near miss names no variable or output. It then belongs to something else, such as a
 * script or a dashboard.
 */
function isOthersText(text: string, index: number, bare: string | undefined, { vars, outputs }: Scope): boolean {
  if (bare !== undefined) return !vars.has(bare) && !outputs.has(bare);
  NEAR_MISS.lastIndex = index;
  const [missed, name = ""] = NEAR_MISS.exec(text) ?? [];
  return missed !== undefined && !vars.has(name) && !outputs.has(name);
}

/**
 * True if a bare `${NAME}` may be in a script, a dashboard or an embedded file. There, it can match an output's name by
 * chance, since all of a state's outputs are in scope.
 */
function mayBeScript({ scalar, position }: SlotLocation): boolean {
  const isCommand = position.at(-2) === "command" || position.at(-2) === "args";
  return scalar.includes("\n") || (isCommand && !scalar.startsWith("--"));
}

const MALFORMED_REFERENCE = {
  message: "A reference in a plain file is ${var.NAME} or ${output.NAME}, with only .attribute and [index] after it.",
  next: "For expressions, give the file with -t. To keep the text as it is, start it with $${.",
};

function lookUp(root: string, name: string, scope: Scope, refuse: Refuse): Value {
  const [known, others] = root === "var" ? [scope.vars, scope.outputs] : [scope.outputs, scope.vars];
  const found = known.get(name);
  if (found) return found;
  const near = nearest(name, [...known.keys()]);
  const meant = others.has(name) ? `${root === "var" ? "output" : "var"}.${name}` : near && `${root}.${near}`;
  const supply =
    root === "var"
      ? pass("var", `${name}=VALUE`)
      : "Outputs come from the root module, through --from-tfstate or --from-outputs, without those that are null. Add it there";
  return refuse({
    message: `There is no ${root === "var" ? "variable" : "output"} named "${name}".`,
    next: meant
      ? sentences(`Did you mean \${${meant}}?`, root === "var" && advice`If not, ${pass("var", `${name}=VALUE`)}.`)
      : advice`${supply}, or write $\${${root}.${name}} to keep the text as it is.`,
  });
}

function valueAtSteps(start: Value, reference: string, steps: string, refuse: Refuse): Value {
  let value = start.value;
  for (const [step] of steps.matchAll(STEPS)) {
    if (value === UNKNOWN_VALUE) break;
    const key = step.startsWith(".") ? step.slice(1) : step.replace(/^\[ *(?:\\?")?|(?:\\?")? *\]$/g, "");
    const next = at(value, Array.isArray(value) && /^\d+$/.test(key) ? Number(key) : key);
    if (next === undefined) {
      const near = isObject(value) && !start.sensitive ? nearest(key, Object.keys(value)) : undefined;
      return refuse({
        message: `${reference} is ${typeNameOf(value)} that has no ${step}.`,
        next: near === undefined ? "Check the reference against the value." : `Did you mean "${near}"?`,
      });
    }
    value = next;
    reference += step;
  }
  return { ...start, value };
}

function typed({ value, untyped }: Value): Json {
  return untyped && typeof value === "string" ? losslessScalar(value) : value;
}

function asText(value: Json, reference: string, refuse: Refuse): string {
  if (typeof value !== "object") return String(value);
  return refuse({
    message: `${reference} is ${typeNameOf(value)}, which cannot be part of a text.`,
    next: "Make the reference a whole value with no quotes, pick one part of it, or use jsonencode() in a template.",
  });
}

export function typeNameOf(value: Json): string {
  if (value === null) return "null";
  if (typeof value === "object") return Array.isArray(value) ? "a list" : "a map";
  return typeof value === "bigint" ? "a number" : `a ${typeof value}`;
}
