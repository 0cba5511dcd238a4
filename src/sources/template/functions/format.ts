// format() and formatlist(), with the verbs of Go's fmt package.
import { checkSize, spend, spendOnText } from "../limits.ts";
import { asBool, asNumber, asString } from "../values/convert.ts";
import { encodeJson, quoteJson } from "../values/json.ts";
import {
  exactDigits,
  fixedNotation,
  isWhole,
  roundDigits,
  shortestDigits,
  truncate,
  type Digits,
  type Float,
} from "../values/number.ts";
import { graphemes, sliceGraphemes } from "../values/text.ts";
import { STRING } from "../values/types.ts";
import { isNumber, scalar, sequence, type HclValue } from "../values/value.ts";
import { argument, badCall, type FunctionArguments, type FunctionDefinition } from "./definition.ts";

const PIECE = /[^%]+|%%|%([0#+ -]*)([1-9]\d*)?(?:\.(\d*))?(?:\[([1-9]\d*)\])?([vtbdoxXeEfgGsq])|%/g;

export const format: FunctionDefinition = { arity: [1, Infinity], run: formatOne };

export const formatlist: FunctionDefinition = { arity: [1, Infinity], run: runForEach };

/** Iterates over the list arguments in parallel, and repeats any other argument. */
function runForEach(args: FunctionArguments): HclValue {
  argument(args, 0, asString);
  const [length = 1, other] = new Set(args.values.flatMap(({ data }) => (Array.isArray(data) ? data.length : [])));
  if (other !== undefined) throw badCall("The lists given to formatlist() differ in length.");
  let size = 0;
  const texts = Array.from({ length }, (_, i) => {
    spend(args.values.length);
    const values = args.values.map((value) => (Array.isArray(value.data) ? (value.data[i] ?? value) : value));
    const text = formatOne({ ...args, values });
    checkSize((size += text.size));
    return text;
  });
  return sequence(texts, STRING);
}

function formatOne(args: FunctionArguments): HclValue {
  let text = "";
  let next = 1;
  let highest = 0;
  for (const [piece, flags = "", width = "0", precision, index, letter] of argument(args, 0, asString).matchAll(
    PIECE,
  )) {
    spend(2);
    if (piece === "%")
      throw badCall(`The first argument of ${args.name}() holds an invalid verb; %% gives a percent sign.`);
    if (letter === undefined) text += piece === "%%" ? "%" : piece;
    else {
      if (index) next = Number(index);
      if (next >= args.values.length) throw badCall(`${args.name}() has more verbs than values.`);
      const verb = { letter, flags, width: Number(width), precision: precision === undefined ? undefined : +precision };
      spendOnText(Math.max(verb.width, verb.precision ?? 0));
      text += argument(args, next, (value, what) => formatValue(value, verb, what));
      highest = Math.max(highest, next++);
    }
    checkSize(text.length);
  }
  if (highest < args.values.length - 1) throw badCall(`${args.name}() has more values than verbs.`);
  return scalar(text);
}

function formatValue(value: HclValue, verb: FormatVerb, what: string): string {
  const { letter, precision } = verb;
  if (letter === "v") return padded(verb.flags.includes("#") ? encodeJson(value) : defaultForm(value), verb);
  if (letter === "t") return String(asBool(value, what));
  if (letter === "s" || letter === "q") {
    const whole = asString(value, what);
    spendOnText(whole.length);
    const text = precision ? sliceGraphemes(graphemes(whole), 0, precision) : whole;
    return padded(letter === "q" ? quoteJson(text) : text, verb);
  }
  const number = asNumber(value, what);
  if ("eEfgG".includes(letter)) return formatFloat(number, verb);
  if (isWhole(number)) return formatInteger(number, verb);
  throw badCall(`${what} must be a whole number.`);
}

function defaultForm(value: HclValue): string {
  const { data } = value;
  if (isNumber(data)) return (data.negative ? "-" : "") + general(data);
  return typeof data === "string" ? data : encodeJson(value);
}

function padded(text: string, { flags, width }: FormatVerb): string {
  if (width === 0) return text;
  spendOnText(text.length);
  const padding = (flags.includes("0") ? "0" : " ").repeat(Math.max(width - graphemes(text).length, 0));
  return flags.includes("-") ? text + padding : padding + text;
}

export interface FormatVerb {
  letter: string;
  flags: string;
  width: number;
  precision: number | undefined;
}

const BASES: Record<string, [number, string]> = { b: [2, "0b"], o: [8, "0"], x: [16, "0x"], X: [16, "0X"] };

export function formatInteger(value: Float, verb: FormatVerb): string {
  const { letter, flags, precision } = verb;
  const whole = truncate(value);
  if (whole === 0n && precision === 0) return "";
  const [base, prefix] = BASES[letter] ?? [10, ""];
  const digits = (whole < 0n ? -whole : whole).toString(base).padStart(precision ?? 0, "0");
  const lead = signOf(whole < 0n, flags) + (flags.includes("#") ? prefix : "");
  const padsWithZeros = flags.includes("0") && !flags.includes("-") && precision === undefined;
  return paddedNumber(lead, letter === "X" ? digits.toUpperCase() : digits, verb, padsWithZeros);
}

export function formatFloat(value: Float, verb: FormatVerb): string {
  const { letter, flags, precision } = verb;
  const places = precision ?? 6;
  const exact = exactDigits(value);
  const text =
    letter === "f"
      ? fixedNotation(roundDigits(exact, exact.point + places), places)
      : letter === "e" || letter === "E"
        ? scientific(roundDigits(exact, places + 1), places)
        : general(value, precision);
  const cased = letter === "E" || letter === "G" ? text.toUpperCase() : text;
  return paddedNumber(signOf(value.negative, flags), cased, verb, flags.includes("0"));
}

/** `%g`, without the sign: an exponent only for a very large or very small number. */
export function general(value: Float, precision?: number): string {
  const wanted = precision === undefined ? undefined : Math.max(precision, 1);
  const rounded = wanted === undefined ? shortestDigits(value) : roundDigits(exactDigits(value), wanted);
  const exponent = rounded.point - 1;
  const isExtreme = exponent < -4 || exponent >= (wanted ?? 6);
  return isExtreme ? scientific(rounded, rounded.digits.length - 1) : fixedNotation(rounded);
}

function scientific({ digits, point }: Digits, places: number): string {
  const exponent = digits === "" ? 0 : point - 1;
  const size = String(Math.abs(exponent)).padStart(2, "0");
  return `${fixedNotation({ digits, point: 1 }, places)}e${exponent < 0 ? "-" : "+"}${size}`;
}

function signOf(negative: boolean, flags: string): string {
  return negative ? "-" : flags.includes("+") ? "+" : flags.includes(" ") ? " " : "";
}

function paddedNumber(lead: string, digits: string, { flags, width }: FormatVerb, withZeros: boolean): string {
  if (withZeros) return lead + digits.padStart(width - lead.length, "0");
  return flags.includes("-") ? (lead + digits).padEnd(width) : (lead + digits).padStart(width);
}
