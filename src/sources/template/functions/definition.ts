import { TemplateError } from "../errors.ts";
import { asString } from "../values/convert.ts";
import { scalar, type HclValue } from "../values/value.ts";

export interface FunctionArguments {
  name: string;
  values: HclValue[];
  readFile: (path: string) => Uint8Array;
  /** Renders another template, which sees nothing but these variables. */
  renderNested: (template: string, variables: HclValue) => HclValue;
}

export interface FunctionDefinition {
  /** The fewest and the most arguments. */
  arity: [number, number];
  run: (args: FunctionArguments) => HclValue;
}

type Conversion<T> = (value: HclValue, what: string) => T;

/** One argument, converted. */
export function argument<T>({ name, values }: FunctionArguments, index: number, as: Conversion<T>): T {
  return as(values[index] ?? scalar(null), `Argument ${index + 1} of ${name}()`);
}

export function argumentsStartingAt<T>(args: FunctionArguments, first: number, as: Conversion<T>): T[] {
  return args.values.slice(first).map((_, index) => argument(args, first + index, as));
}

export function asIs(value: HclValue): HclValue {
  return value;
}

export function unary(run: Conversion<HclValue>): FunctionDefinition {
  return { arity: [1, 1], run: (args) => argument(args, 0, run) };
}

/** A function that takes only strings and gives a string or a bool. */
export function onStrings(count: number, run: (...texts: string[]) => string | boolean): FunctionDefinition {
  return { arity: [count, count], run: (args) => scalar(run(...argumentsStartingAt(args, 0, asString))) };
}

export function badCall(message: string): TemplateError {
  return new TemplateError(message, "Check its arguments.");
}
