// Renders a template in Terraform's language: parses it, resolves its names, and evaluates it.
import { advice, pass } from "../../model/advice.ts";
import type { Scope, Value as Given } from "../../model/values.ts";
import type { Redactor } from "../../redact/redactor.ts";
import { suggestionFor, locating, quoted, TemplateError, UncatchableError } from "./errors.ts";
import { functionNames } from "./evaluate/calls.ts";
import { withOffset, type EvaluationContext } from "./evaluate/context.ts";
import { newContext, renderParts, type RenderedText } from "./evaluate/expression.ts";
import { MAX_TEMPLATE_NESTING, resetSteps } from "./limits.ts";
import { parseFile } from "./syntax/cursor.ts";
import { parseTemplate } from "./syntax/parser.ts";
import { visitReferences, type NameExpression, type TemplatePart } from "./syntax/tree.ts";
import { asEntries } from "./values/convert.ts";
import { fromJson, typeFromJson } from "./values/json.ts";
import { normalForm } from "./values/text.ts";
import { mapping, markedIf, scalar, type HclValue } from "./values/value.ts";

export interface TemplateOptions {
  file: string;
  scope: Scope;
  /** Receives every string that derives from a sensitive value. */
  redactor: Redactor;
  /** Serves `file()` and `filebase64()`, and throws a Failure if it cannot. */
  readFile: (path: string) => Uint8Array;
  /** Called for each variable that the template mentions, in whichever branch. */
  onUse?: (variableName: string) => void;
}

/** The text that Terraform's `templatefile()` gives, and the spans of it that derive from a sensitive value. */
export function renderTemplate(template: string, options: TemplateOptions): RenderedText {
  const text = locating(options.file, template, () => normalForm(template));
  return locating(options.file, text, () => {
    resetSteps();
    const parts = parseFile(text, parseTemplate);
    const context = newContext(resolveNames(parts, options.scope, options.onUse), options.readFile, renderNested);
    const output = normalized(renderParts(parts, context));
    options.redactor.add([...context.derived]);
    for (const { start, end } of output.sensitive) options.redactor.add(output.text.slice(start, end));
    return output;
  });
}

/** A template that is one interpolation and nothing else gives that value, of whatever type. */
function renderNested(template: string, variables: HclValue, outer: EvaluationContext): HclValue {
  if (outer.nesting >= MAX_TEMPLATE_NESTING)
    throw new UncatchableError(
      `templatefile() nests deeper than the limit of ${MAX_TEMPLATE_NESTING}.`,
      "Look for a template that calls itself.",
    );
  const parts = parseFile(template, parseTemplate);
  const context: EvaluationContext = {
    ...outer,
    globals: resolveNested(parts, variables),
    locals: new Map(),
    nesting: outer.nesting + 1,
  };
  const [only] = parts.length === 1 ? parts : [];
  return only?.kind === "insert" ? context.evaluate(only.value, context) : scalar(renderParts(parts, context).text);
}

/**
 * Normalises the whole output. Each piece is already in NFC, but a leading accent can combine with the previous piece's
 * last letter.
 */
function normalized(output: RenderedText): RenderedText {
  const text = normalForm(output.text);
  const sensitive = output.sensitive.filter(({ start, end }) => start < end);
  const spansStillFit = text === output.text || sensitive.length === 0;
  return { text, sensitive: spansStillFit ? sensitive : [{ start: 0, end: text.length }] };
}

/** Finds what every name stands for before anything is evaluated, so that a typo in an untaken branch is caught. */
export function resolveNames(
  parts: TemplatePart[],
  scope: Scope,
  onUse?: (variableName: string) => void,
): Map<NameExpression, HclValue> {
  const loaded = new Map<Given, HclValue>();
  const load = (name: string, sources: Map<string, Given>[], noun: NameKind): HclValue => {
    const source = sources.find((candidate) => candidate.has(name));
    const given = source?.get(name);
    if (!given) throw unknownName(name, sources, noun);
    if (source === scope.vars) onUse?.(name);
    const value = loaded.get(given) ?? markedIf(given.sensitive, fromJson(given.value, typeFromJson(given.type)));
    loaded.set(given, value);
    return value;
  };
  const resolve = (name: string, member: string | undefined): HclValue => {
    const isPrefix = (name === "var" || name === "output") && !scope.vars.has(name);
    if (isPrefix && member !== undefined) {
      const value = name === "var" ? load(member, [scope.vars], "variable") : load(member, [scope.outputs], "output");
      return mapping([[member, value]]);
    }
    if (isPrefix && !scope.outputs.has(name))
      throw new TemplateError(`"${name}" needs a name after it.`, `Write ${name}.NAME.`);
    return load(name, [scope.vars, scope.outputs], "variable or output");
  };
  return resolveWith(parts, resolve);
}

/** Like `resolveNames`, for a template given to `templatefile()`, which sees only the map passed with it. */
export function resolveNested(parts: TemplatePart[], variables: HclValue): Map<NameExpression, HclValue> {
  return resolveWith(parts, (name) => {
    const found = asEntries(variables, "The variables").get(name);
    if (found) return markedIf(variables.sensitive, found);
    throw new TemplateError(
      `There is no variable named ${quoted(name)}.`,
      "Add it to the map given to templatefile().",
    );
  });
}

function resolveWith(
  parts: TemplatePart[],
  resolve: (name: string, member: string | undefined) => HclValue,
): Map<NameExpression, HclValue> {
  const resolved = new Map<NameExpression, HclValue>();
  const functions = functionNames();
  visitReferences(parts, {
    name(node, member) {
      try {
        resolved.set(node, resolve(node.name, member));
      } catch (error) {
        throw withOffset(error, node.at);
      }
    },
    call(name, at) {
      if (functions.includes(name)) return;
      const message = `The function ${quoted(name)} is not one that tfk8s has.${suggestionFor(name, functions)}`;
      throw new UncatchableError(
        message,
        "Work the value out in Terraform, and pass it as an output or a variable.",
        at,
      );
    },
  });
  return resolved;
}

/** What a name was expected to be. */
type NameKind = "variable" | "output" | "variable or output";

function unknownName(name: string, sources: Map<string, Given>[], noun: NameKind): TemplateError {
  const known = sources.flatMap((source) => [...source.keys()]);
  const supply = noun === "output" ? "Add it to the outputs that --from-tfstate reads" : pass("var", `${name}=VALUE`);
  const message = `There is no ${noun} named ${quoted(name)}.${suggestionFor(name, known)}`;
  const nulls = noun === "variable" ? "" : " Terraform stores no output that is null.";
  return new TemplateError(message, advice`${supply}, or write $\${ to keep \${ as text.${nulls}`);
}
