import { RE2JS, RE2JSException, type Matcher } from "re2js";
import { TemplateError, UncatchableError } from "../errors.ts";
import { checkSize, MAX_PATTERN, spend } from "../limits.ts";
import { asString } from "../values/convert.ts";
import { STRING, type HclType } from "../values/types.ts";
import { mapping, scalar, sequence, type HclValue } from "../values/value.ts";
import { argument, badCall, onStrings, type FunctionArguments, type FunctionDefinition } from "./definition.ts";
import { joinText, splitText } from "./strings.ts";

const STEPS_PER_MILLISECOND = 1000;

export const PATTERN_FUNCTIONS: Record<string, FunctionDefinition> = {
  replace: onStrings(3, replace),
  regex: { arity: [2, 2], run: regex },
  regexall: { arity: [2, 2], run: regexall },
};

function replace(text: string, search: string, replacement: string): string {
  const isPattern = search.length > 1 && search.startsWith("/") && search.endsWith("/");
  if (isPattern) return replaceMatches(text, search.slice(1, -1), replacement);
  const pieces = splitText(text, search);
  return joinText(search === "" ? ["", ...pieces, ""] : pieces, replacement);
}

function regex(args: FunctionArguments): HclValue {
  const { found, valueOf } = search(args);
  for (const matcher of found) return valueOf(matcher);
  throw new TemplateError("The pattern of regex() matches nothing.", "Give a default with try(), or use regexall().");
}

function regexall(args: FunctionArguments): HclValue {
  const { found, valueOf, type } = search(args);
  return sequence(Array.from(found, valueOf), type);
}

/** A match is its text, a tuple of its groups, or an object of its named groups. */
function search(args: FunctionArguments): {
  found: Iterable<Matcher>;
  valueOf: (matcher: Matcher) => HclValue;
  type: HclType;
} {
  const compiled = compile(argument(args, 0, asString), args.name);
  const found = matches(compiled, argument(args, 1, asString));
  const named = Object.entries<number>(compiled.namedGroups());
  const numbers = Array.from({ length: compiled.groupCount() }, (_, i) => i + 1);
  const group = (matcher: Matcher, number: number): HclValue => {
    const text = matcher.group(number);
    return text === null ? scalar(null, STRING) : scalar(text);
  };
  if (numbers.length === 0) return { found, valueOf: (matcher) => group(matcher, 0), type: STRING };
  if (named.length === 0)
    return {
      found,
      valueOf: (matcher) => sequence(numbers.map((number) => group(matcher, number))),
      type: { kind: "tuple", members: new Map(numbers.map((_, i) => [i, STRING])) },
    };
  if (named.length < numbers.length) throw badCall(`The pattern of ${args.name}() mixes named and unnamed groups.`);
  return {
    found,
    valueOf: (matcher) => mapping(named.map(([name, number]) => [name, group(matcher, number)])),
    type: { kind: "object", members: new Map(named.map(([name]) => [name, STRING])) },
  };
}

function compile(pattern: string, name: string): RE2JS {
  spend(20 + pattern.length * 4);
  if (pattern.length > MAX_PATTERN)
    throw new UncatchableError(
      `The regular expression is longer than the limit of ${MAX_PATTERN} characters.`,
      "Shorten it.",
    );
  try {
    return RE2JS.compile(pattern);
  } catch (error) {
    if (!(error instanceof RE2JSException)) throw error;
    throw new TemplateError(`The regular expression of ${name}() is not valid.`, "Write it in RE2 syntax.");
  }
}

function replaceMatches(text: string, pattern: string, replacement: string): string {
  const compiled = compile(pattern, "replace");
  let result = "";
  let copied = 0;
  for (const matcher of matches(compiled, text)) {
    result += text.slice(copied, matcher.start()) + expand(replacement, compiled, matcher);
    checkSize(result.length);
    copied = matcher.end();
  }
  return result + text.slice(copied);
}

/** Yields the same matcher, positioned at each match in turn. */
function* matches(compiled: RE2JS, text: string): Generator<Matcher> {
  const matcher = compiled.matcher(text);
  spend(matcher.programSize() * (4 + text.length / 16));
  // An empty match right after another match does not count.
  for (let end = -1; findNext(matcher); end = matcher.end()) if (matcher.end() !== end) yield matcher;
}

/** A search may scan to the end of the text, and RE2JS does not report how far it went, so it is charged by time. */
function findNext(matcher: Matcher): boolean {
  const start = performance.now();
  const found = matcher.find();
  spend(4 + (performance.now() - start) * STEPS_PER_MILLISECOND);
  return found;
}

/** `$1`, `${1}` and `$name` stand for groups and `$$` for a dollar sign. An unknown group is empty. */
function expand(replacement: string, compiled: RE2JS, matcher: Matcher): string {
  spend(replacement.length / 4);
  let size = 0;
  return replacement.replace(/\$(?:\$|\{[\p{L}\p{Nd}_]+\}|[\p{L}\p{Nd}_]+)/gu, (reference) => {
    const name = reference.replace(/^\$\{?|\}$/g, "");
    if (name === "$") return name;
    const group = /^(?:0|[1-9]\d*)$/.test(name) ? Number(name) : compiled.namedGroups()[name];
    const found = typeof group === "number" && group <= matcher.groupCount() ? (matcher.group(group) ?? "") : "";
    checkSize((size += found.length));
    return found;
  });
}
