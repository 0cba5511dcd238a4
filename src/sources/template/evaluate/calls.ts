import { TemplateError } from "../errors.ts";
import { FUNCTIONS } from "../functions/all.ts";
import { spend, spendOnText } from "../limits.ts";
import type { FunctionCall } from "../syntax/tree.ts";
import { asItems } from "../values/convert.ts";
import { numberText } from "../values/number.ts";
import {
  isCollection,
  isNumber,
  markedIf,
  mayHaveMembers,
  scalar,
  unknownFrom,
  type HclValue,
} from "../values/value.ts";
import { attempt, type EvaluationContext, type EvaluationResult } from "./context.ts";

const PICKS_ONE_MEMBER = ["lookup", "element", "one"];
const GIVES_ONE_WORD = /^(base64encode|urlencode|sha\d+|md5|length|contains)$/;
const MAY_GIVE_MEMBERS =
  /^(jsondecode|yamldecode|base64decode|split|range|file|regex|regexall|formatlist|templatefile|to(list|set|map)|slice|zipmap|one|indent)$/;

export function functionNames(): string[] {
  return [...Object.keys(FUNCTIONS), "try", "can"];
}

/** Whether the result is one scalar in YAML, even of a list or a map. */
function givesOneLine({ name, args: [written] }: FunctionCall, [first]: HclValue[]): boolean {
  if (name === "join") return typeof first?.data === "string" && !first.unknown && !/\n|: /.test(first.data);
  if (name === "jsonencode") return written?.kind === "call" && /^(json|yaml)encode$/.test(written.name);
  return GIVES_ONE_WORD.test(name);
}

export function evaluateCall(call: FunctionCall, context: EvaluationContext): HclValue {
  if (call.name === "try" || call.name === "can") return evaluateGuarded(call, context);
  const args = call.args.map((arg) => context.evaluate(arg, context));
  if (args.some((arg) => arg.unknown)) {
    const staysScalar = !MAY_GIVE_MEMBERS.test(call.name) && !args.some(mayHaveMembers);
    return unknownFrom(args, staysScalar || givesOneLine(call, args));
  }
  // Any result of a sensitive argument is sensitive, so the functions themselves need not track that.
  const sensitive = args.some((arg) => arg.tainted);
  const values = call.expanded ? [...args.slice(0, -1), ...args.slice(-1).flatMap(expand)] : args;
  const result = run(call.name, values, context);
  if (sensitive && typeof result.data === "string") {
    context.derived.add(result.data);
    if (!PICKS_ONE_MEMBER.includes(call.name)) for (const value of values) noteLeaves(value, context);
  }
  return markedIf(sensitive, result);
}

function expand(list: HclValue): HclValue[] {
  const items = asItems(list, "The argument before ...");
  spend(items.length);
  return items.map((item) => markedIf(list.sensitive, item));
}

function run(name: string, args: HclValue[], context: EvaluationContext): HclValue {
  const definition = FUNCTIONS[name];
  if (!definition) throw new Error(`The function ${name} was not checked.`);
  const [fewest, most] = definition.arity;
  checkCount(name, args.length, fewest, most);
  for (const { data } of args) spendOnText(typeof data === "string" ? data.length : 0);
  return definition.run({
    name,
    values: args,
    readFile: context.readFile,
    renderNested: (template, variables) => context.renderNested(template, variables, context),
  });
}

function checkCount(name: string, given: number, fewest: number, most: number): void {
  if (given >= fewest && given <= most) return;
  const wanted = most === Infinity ? `at least ${fewest}` : most === fewest ? `${most}` : `${fewest} to ${most}`;
  const noun = (most === Infinity ? fewest : most) === 1 ? "argument" : "arguments";
  throw new TemplateError(`${name}() takes ${wanted} ${noun}.`, "Correct the call.");
}

/**
 * Records each sensitive leaf of an argument. A joined or encoded string may be split again, so each part may appear
 * alone.
 */
function noteLeaves({ data, tainted, sensitive }: HclValue, context: EvaluationContext): void {
  spend(1);
  if (!tainted) return;
  if (isCollection(data)) for (const member of data.values()) noteLeaves(markedIf(sensitive, member), context);
  else if (typeof data === "string" || isNumber(data)) context.derived.add(isNumber(data) ? numberText(data) : data);
}

/**
 * `try` and `can`. Whether an argument fails can depend on a sensitive value, so the result is sensitive if any was
 * used.
 */
function evaluateGuarded({ name, args, expanded }: FunctionCall, context: EvaluationContext): HclValue {
  const last = expanded ? args.at(-1) : undefined;
  const list = last && context.evaluate(last, context);
  const candidates = [
    ...(last ? args.slice(0, -1) : args).map((arg) => (): EvaluationResult => attempt(arg, context)),
    ...(list ? expand(list) : []).map((value) => (): EvaluationResult => ({ value, sensitive: value.tainted })),
  ];
  spend(candidates.length);
  checkCount(name, candidates.length, 1, name === "can" ? 1 : Infinity);
  let sensitive = false;
  let cause = "";
  for (const candidate of candidates) {
    const outcome = candidate();
    sensitive ||= outcome.sensitive;
    if (name === "can" && outcome.value?.unknown) return unknownFrom([outcome.value], true);
    if (name === "can") return markedIf(sensitive, scalar(outcome.value !== undefined));
    if (outcome.value) return markedIf(sensitive, outcome.value);
    cause = outcome.error.message;
  }
  throw new TemplateError(`No argument of try() succeeded. ${cause}`, "End the arguments with a default.");
}
