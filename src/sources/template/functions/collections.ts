// The functions on collections and numbers, and the type conversions.
import { isCatchable, TemplateError } from "../errors.ts";
import { MAX_RANGE, spend } from "../limits.ts";
import {
  asEntries,
  asInt64,
  asInteger,
  asItems,
  asList,
  asNumber,
  asString,
  convert,
  elementOf,
  equals,
  typeOf,
  wrongKind,
} from "../values/convert.ts";
import { encodeJson } from "../values/json.ts";
import { add, compareNumbers, fromInteger, sameNumber, toWhole } from "../values/number.ts";
import { compareText, graphemes } from "../values/text.ts";
import { BOOL, DYNAMIC, isSequence, NUMBER, sameType, STRING, unify, type HclType } from "../values/types.ts";
import { mapping, scalar, sequence, type HclValue } from "../values/value.ts";
import {
  argument,
  argumentsStartingAt,
  asIs,
  badCall,
  unary,
  type FunctionArguments,
  type FunctionDefinition,
} from "./definition.ts";
import { asStrings, stringList } from "./strings.ts";

function lengthOf(value: HclValue, what: string): number {
  const { data } = value;
  if (typeof data === "string") return graphemes(data).length;
  if (Array.isArray(data)) return data.length;
  if (data instanceof Map) return data.size;
  throw wrongKind(what, "a string, a list or a map", value);
}

function lookup(args: FunctionArguments): HclValue {
  const found = argument(args, 0, asEntries).get(argument(args, 1, asString));
  const type = argument(args, 0, elementOf) ?? DYNAMIC;
  const fallback = args.values[2] && argument(args, 2, (value, what) => convert(value, type, what));
  const result = found ?? fallback;
  if (result) return result;
  throw new TemplateError("lookup() did not find the key.", "Give a default as the third argument.");
}

function element(args: FunctionArguments): HclValue {
  const items = argument(args, 0, asList);
  const index = argument(args, 1, asInt64);
  const found = items.length > 0 && items.at(Number(index % BigInt(items.length)));
  if (found) return found;
  throw badCall("element() cannot take an empty list.");
}

function contains(args: FunctionArguments): HclValue {
  const wanted = argument(args, 1, asIs);
  if (wanted.data === null) throw badCall("contains() cannot look for null.");
  return scalar(argument(args, 0, asItems).some((item) => equals(item, wanted)));
}

function membersOf(value: HclValue, what: string): HclValue[] {
  const items = asItems(value, what);
  spend(items.length);
  return items;
}

function concat(args: FunctionArguments): HclValue {
  argumentsStartingAt(args, 0, asList);
  const joined = sequence(argumentsStartingAt(args, 0, membersOf).flat());
  const type = args.values.every(elementOf) ? unify(args.values.map(typeOf)) : undefined;
  return convert(joined, type ?? DYNAMIC, "Each argument of concat()");
}

function flatten(value: HclValue, what: string): HclValue[] {
  return membersOf(value, what).flatMap((item) => {
    const isList = Array.isArray(item.data) || isSequence(item.type);
    return isList ? flatten(item, "A list within flatten()") : [item];
  });
}

function distinct(value: HclValue, what: string): HclValue {
  const list = convert(value, { kind: "list", element: DYNAMIC }, what);
  const unique = new Map(asItems(list, what).map((item) => [encodeJson(item), item]));
  return sequence([...unique.values()], elementOf(list));
}

function compact(value: HclValue, what: string): HclValue {
  const items = asItems(convert(value, { kind: "list", element: STRING }, what), what);
  const filled = items.filter(({ data }) => data !== null && data !== "");
  return sequence(filled, STRING);
}

function keys(value: HclValue, what: string): HclValue {
  const names = [...asEntries(value, what).keys()].map((key) => scalar(key));
  return sequence(names, elementOf(value) && STRING);
}

function merge(args: FunctionArguments): HclValue {
  const entries = argumentsStartingAt(args, 0, (value, what) => {
    const isNullMap = value.data === null && unify([typeOf(value), { kind: "map", element: DYNAMIC }]) !== undefined;
    const members = isNullMap ? [] : [...asEntries(value, what)];
    spend(members.length);
    return members;
  });
  const [first] = args.values;
  const type = first && elementOf(first);
  const isUniform = type && args.values.every((value) => sameType(type, elementOf(value)));
  return mapping(entries.flat(), isUniform ? type : undefined);
}

function coalesce({ values }: FunctionArguments): HclValue {
  const type = unify(values.map(typeOf));
  if (!type) throw badCall("The arguments of coalesce() have no type in common.");
  for (const value of values) {
    if (value.data === null || (value.data === "" && type.kind === "string")) continue;
    try {
      return convert(value, type, "Each argument of coalesce()");
    } catch (error) {
      // Terraform skips an argument that does not convert to the common type.
      if (!isCatchable(error)) throw error;
    }
  }
  throw new TemplateError("Every argument of coalesce() is null or empty.", "End the arguments with a default.");
}

function slice(args: FunctionArguments): HclValue {
  const items = argument(args, 0, asList);
  const [start, end] = [argument(args, 1, asInteger), argument(args, 2, asInteger)];
  if (start < 0 || start > end || end > items.length) throw badCall("The indexes of slice() are outside the list.");
  return sequence(items.slice(start, end), argument(args, 0, elementOf));
}

function zipmap(args: FunctionArguments): HclValue {
  const [names, members] = [argument(args, 0, asStrings), argument(args, 1, asList)];
  if (names.length !== members.length) throw badCall("The lists given to zipmap() differ in length.");
  return mapping(
    members.map((member, i) => [names[i] ?? "", member]),
    argument(args, 1, elementOf),
  );
}

function one(value: HclValue, what: string): HclValue {
  const [only = scalar(null, elementOf(value)), second] = asItems(value, what);
  if (second) throw badCall("one() cannot take a list of several members.");
  return only;
}

/** Null counts as false. */
function truths(value: HclValue, what: string): boolean[] {
  return asItems(convert(value, { kind: "list", element: BOOL }, what), what).map(({ data }) => data === true);
}

export const COLLECTION_FUNCTIONS: Record<string, FunctionDefinition> = {
  length: unary((value, what) => scalar(fromInteger(lengthOf(value, what)))),
  lookup: { arity: [2, 3], run: lookup },
  element: { arity: [2, 2], run: element },
  contains: { arity: [2, 2], run: contains },
  concat: { arity: [1, Infinity], run: concat },
  flatten: unary((value, what) => sequence(flatten(value, what))),
  distinct: unary(distinct),
  compact: unary(compact),
  keys: unary(keys),
  values: unary((value, what) => sequence([...asEntries(value, what).values()], elementOf(value))),
  merge: { arity: [0, Infinity], run: merge },
  sort: unary((value, what) => stringList(asStrings(value, what).sort(compareText))),
  coalesce: { arity: [1, Infinity], run: coalesce },
  slice: { arity: [3, 3], run: slice },
  zipmap: { arity: [2, 2], run: zipmap },
  one: unary(one),
  anytrue: unary((value, what) => scalar(truths(value, what).includes(true))),
  alltrue: unary((value, what) => scalar(!truths(value, what).includes(false))),
};

function range(args: FunctionArguments): HclValue {
  const start = args.values.length === 1 ? fromInteger(0) : argument(args, 0, asNumber);
  const end = argument(args, args.values.length === 1 ? 0 : 1, asNumber);
  const step =
    args.values.length === 3 ? argument(args, 2, asNumber) : fromInteger(compareNumbers(end, start) < 0 ? -1 : 1);
  const direction = compareNumbers(step, fromInteger(0)) < 0 ? -1 : 1;
  if (compareNumbers(end, start) === -direction) throw badCall("The step of range() leads away from its end.");
  const items: HclValue[] = [];
  for (let next = start; compareNumbers(end, next) === direction && !sameNumber(end, next); next = add(next, step)) {
    if (items.push(scalar(next)) > MAX_RANGE)
      throw new TemplateError(
        `range() gives more than the limit of ${MAX_RANGE} numbers.`,
        "Check its end and its step.",
      );
  }
  return sequence(items, NUMBER);
}

function extreme(direction: number): FunctionDefinition {
  return {
    arity: [1, Infinity],
    run: (args) =>
      scalar(argumentsStartingAt(args, 0, asNumber).reduce((a, b) => (compareNumbers(b, a) === direction ? b : a))),
  };
}

function conversion(type: HclType): FunctionDefinition {
  return unary((value, what) => convert(value, type, what));
}

function sum(value: HclValue, what: string): HclValue {
  const numbers = asItems(value, what).map((item) => asNumber(item, `${what} is a list, and each member`));
  if (numbers.length === 0) throw badCall("sum() cannot take an empty list.");
  return scalar(numbers.reduce((total, number) => add(total, number)));
}

export const SCALAR_FUNCTIONS: Record<string, FunctionDefinition> = {
  range: { arity: [1, 3], run: range },
  min: extreme(-1),
  max: extreme(1),
  sum: unary(sum),
  ceil: unary((value, what) => scalar(toWhole(asNumber(value, what), 1))),
  floor: unary((value, what) => scalar(toWhole(asNumber(value, what), -1))),
  tostring: conversion(STRING),
  tonumber: conversion(NUMBER),
  tobool: conversion(BOOL),
  tolist: conversion({ kind: "list", element: DYNAMIC }),
  toset: conversion({ kind: "set", element: DYNAMIC }),
  tomap: conversion({ kind: "map", element: DYNAMIC }),
};
