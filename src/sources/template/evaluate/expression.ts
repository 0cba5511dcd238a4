// Evaluates expressions and template directives, and tracks which results are sensitive or unknown.
import { suggestionFor, quoted, TemplateError } from "../errors.ts";
import { checkSize, spend, spendOnText } from "../limits.ts";
import type { AccessStep, BinaryOperator, Expression, ForExpression, Loop, TemplatePart } from "../syntax/tree.ts";
import {
  asBool,
  asInteger,
  asList,
  asNumber,
  asString,
  convert,
  elementOf,
  equals,
  typeOf,
  wrongKind,
} from "../values/convert.ts";
import {
  add,
  compareNumbers,
  divide,
  fromInteger,
  multiply,
  negate,
  remainder,
  sameNumber,
  type Float,
} from "../values/number.ts";
import { BOOL, DYNAMIC, isSequence, NUMBER, STRING, unify, type HclType } from "../values/types.ts";
import {
  isCollection,
  isSet,
  known,
  mapping,
  markedIf,
  mayHaveMembers,
  scalar,
  sequence,
  unknownFrom,
  type HclValue,
} from "../values/value.ts";
import { evaluateCall } from "./calls.ts";
import { attempt, withOffset, type EvaluationContext } from "./context.ts";

export function newContext(
  globals: EvaluationContext["globals"],
  readFile: EvaluationContext["readFile"],
  renderNested: EvaluationContext["renderNested"] = () => scalar(null),
): EvaluationContext {
  return {
    evaluate,
    readFile,
    renderNested,
    nesting: 0,
    globals,
    locals: new Map(),
    derived: new Set(),
    sensitiveUses: 0,
  };
}

export function evaluate(node: Expression, context: EvaluationContext): HclValue {
  try {
    spend(1);
    return evaluateNode(node, context);
  } catch (error) {
    throw withOffset(error, node.at);
  }
}

function evaluateNode(node: Expression, context: EvaluationContext): HclValue {
  switch (node.kind) {
    case "literal":
      return node.value;
    case "name": {
      const value = context.globals.get(node) ?? context.locals.get(node.name);
      if (!value) throw new Error(`The name ${node.name} was not checked.`);
      if (value.tainted) context.sensitiveUses++;
      return value;
    }
    case "group":
      return evaluate(node.inner, context);
    case "template": {
      const { text, sensitive } = renderParts(node.parts, context);
      return markedIf(sensitive.length > 0, scalar(text));
    }
    case "tuple":
      return sequence(node.items.map((item) => evaluate(item, context)));
    case "object": {
      const entries = node.entries.map(([key, value]) => [evaluate(key, context), evaluate(value, context)] as const);
      const hasSensitiveKey = entries.some(([key]) => key.tainted);
      return markedIf(
        hasSensitiveKey,
        mapping(entries.map(([key, value]) => [asString(known(key, "A key"), "A key"), value])),
      );
    }
    case "access":
      return evaluateAccess(evaluate(node.source, context), node.steps, context);
    case "unary":
      return evaluateUnary(node, context);
    case "binary":
      return evaluateBinary(node, context);
    case "conditional":
      return evaluateConditional(node, context);
    case "for":
      return evaluateFor(node, context);
    case "call":
      return evaluateCall(node, context);
  }
}

export function evaluateAccess(value: HclValue, steps: AccessStep[], context: EvaluationContext): HclValue {
  for (const step of steps) {
    spend(1);
    if (value.unknown && !isCollection(value.data)) return unknownFrom([value], false);
    if (step.kind === "splat") value = splat(value, step.steps, context);
    else if (step.kind === "index") value = index(value, evaluate(step.key, context));
    else value = member(value, step.name, false);
  }
  return value;
}

function member(owner: HclValue, key: string, keyIsSensitive: boolean): HclValue {
  const entries = owner.data;
  const found = entries instanceof Map ? entries.get(key) : undefined;
  if (found) return markedIf(owner.sensitive || keyIsSensitive, found);
  const name = keyIsSensitive ? "(sensitive)" : quoted(key);
  if (!(entries instanceof Map)) throw wrongKind(`The value before the attribute ${name}`, "a map", owner);
  const mistake = new TemplateError(
    `The map has no key ${name}.`,
    "Check the key, or give a default with try() or lookup().",
  );
  if (!owner.sensitive && !keyIsSensitive) mistake.hint = (): string => suggestionFor(key, entries.keys());
  throw mistake;
}

function index(owner: HclValue, key: HclValue): HclValue {
  if (key.unknown) return unknownFrom([owner, key], false);
  if (owner.data instanceof Map) return member(owner, asString(key, "The key"), key.tainted);
  if (!Array.isArray(owner.data)) throw wrongKind("The value before an index", "a list or a map", owner);
  const found = asList(owner, "The value before an index")[asInteger(key, "The index")];
  if (found) return markedIf(owner.sensitive || key.tainted, found);
  throw new TemplateError("The index is outside the list.", "Count from 0, or give a default with try().");
}

function splat(source: HclValue, steps: AccessStep[], context: EvaluationContext): HclValue {
  const { data, type } = source;
  if (data === null && isSequence(type)) throw wrongKind("The value before a splat", "a list", source);
  const items = Array.isArray(data) ? data : data === null ? [] : [source];
  const results = items.map((item) => evaluateAccess(markedIf(source.sensitive, item), steps, context));
  const element = Array.isArray(data) ? elementOf(source) : undefined;
  // Check the element type, so that an empty list fails as a non-empty one would.
  if (steps.some(({ kind }) => kind !== "splat") && ["string", "number", "bool"].includes(element?.kind ?? ""))
    throw new TemplateError("The members before a splat must be lists or maps.", "Check the value and its type.");
  return markedIf(source.sensitive, sequence(results, element && (results[0] ? typeOf(results[0]) : element)));
}

type ExpressionOf<Kind> = Extract<Expression, { kind: Kind }>;

const ON_NUMBERS: Record<
  Exclude<BinaryOperator, "&&" | "||" | "==" | "!=">,
  (a: Float, b: Float) => Float | boolean
> = {
  "+": add,
  "-": (a, b) => add(a, negate(b)),
  "*": multiply,
  "/": divide,
  "%": remainder,
  "<": (a, b) => compareNumbers(a, b) < 0,
  ">": (a, b) => compareNumbers(a, b) > 0,
  "<=": (a, b) => compareNumbers(a, b) < 0 || sameNumber(a, b),
  ">=": (a, b) => compareNumbers(a, b) > 0 || sameNumber(a, b),
};

export function evaluateUnary({ operator, operand }: ExpressionOf<"unary">, context: EvaluationContext): HclValue {
  const value = evaluate(operand, context);
  if (value.unknown) return unknownFrom([value], true);
  const what = `The operand of ${operator}`;
  return markedIf(value.tainted, scalar(operator === "!" ? !asBool(value, what) : negate(asNumber(value, what))));
}

export function evaluateBinary(node: ExpressionOf<"binary">, context: EvaluationContext): HclValue {
  const { operator } = node;
  if (operator === "&&" || operator === "||") return evaluateLogical(node, context);
  const left = evaluate(node.left, context);
  const right = evaluate(node.right, context);
  if (left.unknown || right.unknown) return unknownFrom([left, right], true);
  const what = `Each side of ${operator}`;
  const result =
    operator === "==" || operator === "!="
      ? equals(left, right) === (operator === "==")
      : ON_NUMBERS[operator](asNumber(left, what), asNumber(right, what));
  return markedIf(left.tainted || right.tainted, scalar(result));
}

/**
 * As in Terraform, if one side decides the result, an error in the other side is ignored. For `&&`, null counts as
 * false.
 */
function evaluateLogical({ operator, left, right }: ExpressionOf<"binary">, context: EvaluationContext): HclValue {
  const what = `Each side of ${operator}`;
  const decisive = operator === "||";
  const sides = [attempt(left, context), attempt(right, context)];
  const values = sides.flatMap(({ value }) => value ?? []);
  if (values.some(({ unknown }) => unknown)) return unknownFrom(values, true);
  const truths = sides.map(({ value }) => value && convert(value, BOOL, what).data === true);
  const isDecided = truths.includes(decisive);
  for (const side of isDecided ? [] : sides) {
    if (!side.value) throw side.error;
    asBool(side.value, what);
  }
  const sensitive = sides.some((side) => side.value?.tainted ?? side.sensitive);
  return markedIf(sensitive, scalar(isDecided === decisive));
}

export function evaluateConditional(node: ExpressionOf<"conditional">, context: EvaluationContext): HclValue {
  const condition = evaluate(node.condition, context);
  if (condition.unknown) {
    const results = [node.whenTrue, node.whenFalse].flatMap((branch) => attempt(branch, context).value ?? []);
    return unknownFrom([condition, ...results], !results.some(mayHaveMembers));
  }
  const holds = asBool(condition, "The condition");
  const value = evaluate(holds ? node.whenTrue : node.whenFalse, context);
  const type = commonType(typeOf(value), typeOfUntaken(holds ? node.whenFalse : node.whenTrue, context));
  if (type) return markedIf(condition.tainted, convert(value, type, "The result"));
  throw new TemplateError("The two results of the conditional have no type in common.", "Give both the same type.");
}

function commonType(a: HclType, b: HclType): HclType | undefined {
  return a.kind === "dynamic" ? b : b.kind === "dynamic" ? a : unify([a, b]);
}

/**
 * The type of the branch that is not taken. It affects the result even if that branch would fail: `true ? 1 :
 * "a${m.absent}"` is "1".
 */
function typeOfUntaken(node: Expression, context: EvaluationContext): HclType {
  spend(1);
  if (node.kind === "template") return STRING;
  if (node.kind === "group") return typeOfUntaken(node.inner, context);
  if (node.kind === "unary" || node.kind === "binary") return "+-*/%".includes(node.operator) ? NUMBER : BOOL;
  if (node.kind === "tuple")
    return { kind: "tuple", members: new Map(node.items.map((item, i) => [i, typeOfUntaken(item, context)])) };
  const { value } = attempt(node, context);
  if (value) return typeOf(value);
  if (node.kind !== "conditional") return DYNAMIC;
  const types = [typeOfUntaken(node.whenTrue, context), typeOfUntaken(node.whenFalse, context)];
  return types.includes(DYNAMIC) ? DYNAMIC : (unify(types) ?? DYNAMIC);
}

/** Runs `body` once for each member, and tells whether the collection itself is sensitive. */
export function iterate(loop: Loop, context: EvaluationContext, body: () => void): boolean {
  const { keyName, valueName } = loop;
  const { locals } = context;
  const collection = known(evaluate(loop.collection, context), 'The value after "in"');
  const { data, sensitive } = collection;
  if (!isCollection(data)) throw wrongKind('The value after "in"', "a list or a map", collection);
  const shadowed = [valueName, keyName ?? valueName].map((name) => [name, locals.get(name)] as const);
  try {
    for (const [key, member] of data.entries()) {
      spend(1);
      if (keyName) locals.set(keyName, markedIf(sensitive, isSet(collection) ? member : keyValue(key)));
      locals.set(valueName, markedIf(sensitive, member));
      body();
    }
  } finally {
    for (const [name, value] of shadowed) locals.set(name, value);
  }
  return sensitive;
}

function keyValue(key: string | number): HclValue {
  return scalar(typeof key === "string" ? key : fromInteger(key));
}

export function evaluateFor(node: ForExpression, context: EvaluationContext): HclValue {
  const items: HclValue[] = [];
  const groups = new Map<string, [HclValue, ...HclValue[]]>();
  let shapeIsSensitive = false;
  const decide = <T>(value: HclValue, as: (value: HclValue, what: string) => T, what: string): T => {
    shapeIsSensitive ||= value.tainted;
    return as(known(value, what), what);
  };
  const sensitive = iterate(node.loop, context, () => {
    if (node.condition && !decide(evaluate(node.condition, context), asBool, "The condition")) return;
    const key = node.key && decide(evaluate(node.key, context), asString, "The key");
    const value = evaluate(node.value, context);
    if (key === undefined) items.push(value);
    else if (!groups.has(key)) groups.set(key, [value]);
    else if (node.grouped) groups.get(key)?.push(value);
    else throw new TemplateError("Two members give the same key.", "Put ... after the value to group them.");
  });
  const result = node.key
    ? mapping([...groups].map(([key, values]) => [key, node.grouped ? sequence(values) : values[0]]))
    : sequence(items);
  return markedIf(sensitive || shapeIsSensitive, result);
}

export interface TextSpan {
  start: number;
  end: number;
}

export interface RenderedText {
  text: string;
  /** Sorted, and not overlapping. A span is empty where a sensitive value gave no text. */
  sensitive: TextSpan[];
}

export function renderParts(
  parts: TemplatePart[],
  context: EvaluationContext,
  output: RenderedText = { text: "", sensitive: [] },
): RenderedText {
  for (const part of parts) {
    const start = output.text.length;
    try {
      if (renderPart(part, context, output)) markFrom(start, output);
    } catch (error) {
      throw withOffset(error, part.at);
    }
  }
  return output;
}

/** Renders one part, and returns true if all of its text is sensitive. */
function renderPart(part: TemplatePart, context: EvaluationContext, output: RenderedText): boolean {
  spend(1);
  switch (part.kind) {
    case "text":
      write(part.text, output);
      return false;
    case "insert": {
      const value = evaluate(part.value, context);
      const text = asString(value, "A value inside text");
      write(text, output);
      if (value.tainted && typeof value.data !== "boolean") context.derived.add(text);
      return value.tainted;
    }
    case "if": {
      const condition = known(evaluate(part.condition, context), "The condition");
      renderParts(asBool(condition, "The condition") ? part.whenTrue : part.whenFalse, context, output);
      return condition.tainted;
    }
    case "repeat":
      return iterate(part.loop, context, () => renderParts(part.body, context, output));
  }
}

function write(text: string, output: RenderedText): void {
  spendOnText(text.length);
  checkSize(output.text.length + text.length);
  output.text += text;
}

function markFrom(start: number, { text, sensitive }: RenderedText): void {
  for (let last = sensitive.at(-1); last && last.end >= start; last = sensitive.at(-1)) {
    start = Math.min(start, last.start);
    sensitive.pop();
  }
  sensitive.push({ start, end: text.length });
}
