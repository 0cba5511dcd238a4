import { checkSize, spend } from "../limits.ts";
import { asInteger, asItems, asString } from "../values/convert.ts";
import { graphemes, sliceGraphemes, trimEnd, trimStart } from "../values/text.ts";
import { STRING } from "../values/types.ts";
import { scalar, sequence, type HclValue } from "../values/value.ts";
import {
  argument,
  argumentsStartingAt,
  badCall,
  onStrings,
  type FunctionArguments,
  type FunctionDefinition,
} from "./definition.ts";

/** An empty separator splits between code points. */
export function splitText(text: string, separator: string): string[] {
  if (separator === "") spend(text.length);
  else for (let at = text.indexOf(separator); at !== -1; at = text.indexOf(separator, at + separator.length)) spend(1);
  return separator === "" ? [...text] : text.split(separator);
}

export function joinText(pieces: string[], separator: string): string {
  checkSize(pieces.reduce((size, piece) => size + piece.length + separator.length, -separator.length));
  return pieces.join(separator);
}

export function stringList(texts: string[]): HclValue {
  spend(texts.length * 2);
  const items = texts.map((text) => scalar(text));
  return sequence(items, STRING);
}

export function asStrings(list: HclValue, what: string): string[] {
  const items = asItems(list, what);
  spend(items.length);
  return items.map((item) => asString(item, `${what} is a list, and each member`));
}

function indent(args: FunctionArguments): HclValue {
  const width = argument(args, 0, asInteger);
  if (width < 0) throw badCall("indent() cannot take a negative width.");
  checkSize(width);
  return scalar(joinText(splitText(argument(args, 1, asString), "\n"), `\n${" ".repeat(width)}`));
}

function substr(args: FunctionArguments): HclValue {
  const characters = graphemes(argument(args, 0, asString));
  const offset = argument(args, 1, asInteger);
  const length = argument(args, 2, asInteger);
  const start = offset < 0 ? Math.max(characters.length + offset, 0) : offset;
  // Terraform takes a length of 0 for "the rest" when the offset counts from the end.
  const takesRest = length < 0 || (length === 0 && offset < 0);
  return scalar(sliceGraphemes(characters, start, takesRest ? undefined : start + length));
}

function trim(text: string, cutSet: string): string {
  spend(cutSet.length);
  const cut = new Set(cutSet);
  const isCut = (character: string): boolean => cut.has(character);
  return trimEnd(trimStart(text, isCut), isCut);
}

export const STRING_FUNCTIONS: Record<string, FunctionDefinition> = {
  upper: onStrings(1, upper),
  lower: onStrings(1, lower),
  title: onStrings(1, title),
  trim: onStrings(2, trim),
  trimspace: onStrings(1, (text) => trimEnd(trimStart(text))),
  trimprefix: onStrings(2, (text, prefix) => (text.startsWith(prefix) ? text.slice(prefix.length) : text)),
  trimsuffix: onStrings(2, (text, end) => (text.endsWith(end) ? text.slice(0, text.length - end.length) : text)),
  chomp: onStrings(1, (text) => trimEnd(text, (character) => character === "\n" || character === "\r")),
  startswith: onStrings(2, (text, prefix) => text.startsWith(prefix)),
  endswith: onStrings(2, (text, suffix) => text.endsWith(suffix)),
  strcontains: onStrings(2, (text, part) => text.includes(part)),
  indent: { arity: [2, 2], run: indent },
  substr: { arity: [3, 3], run: substr },
  join: {
    arity: [2, Infinity],
    run: (args) => scalar(joinText(argumentsStartingAt(args, 1, asStrings).flat(), argument(args, 0, asString))),
  },
  split: {
    arity: [2, 2],
    run: (args) => stringList(splitText(argument(args, 1, asString), argument(args, 0, asString))),
  },
};

// Terraform maps one character to one character, whatever surrounds it. JavaScript turns "ß" into "SS".

function eachLetter(text: string, letters: RegExp, change: (letter: string) => string): string {
  spend(text.length);
  return text.replace(letters, change);
}

function isAscii(text: string): boolean {
  return !/[\u0080-\uffff]/.test(text);
}

function upperLetter(letter: string): string {
  // For a Greek letter with an iota subscript, only the base letter becomes upper case.
  const raised = letter.normalize("NFD").replace(/^[αηω](?=[^]*\u0345)/, (base) => base.toUpperCase());
  const candidates = [letter.toUpperCase(), raised.normalize()];
  return candidates.find((candidate) => [...candidate].length === 1) ?? letter;
}

function titleLetter(letter: string): string {
  const digraph = ["Ǆǅǆ", "Ǉǈǉ", "Ǌǋǌ", "Ǳǲǳ"].find((forms) => forms.includes(letter));
  return digraph?.[1] ?? (/\p{Changes_When_Titlecased}/u.test(letter) ? upperLetter(letter) : letter);
}

export function upper(text: string): string {
  return isAscii(text) ? text.toUpperCase() : eachLetter(text, /\p{Changes_When_Uppercased}/gu, upperLetter);
}

export function lower(text: string): string {
  return text.replaceAll("İ", "i").replaceAll("Σ", "σ").toLowerCase();
}

/** A word starts after white space, or after any ASCII character but a letter, a digit or an underscore. */
export function title(text: string): string {
  return eachLetter(text, /(?<=^|\p{White_Space}|[^\w\P{ASCII}])\p{Cased}/gu, titleLetter);
}
