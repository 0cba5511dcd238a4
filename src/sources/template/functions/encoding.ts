import { isUtf8 } from "node:buffer";
import { createHash } from "node:crypto";
import { isBase64 } from "../../../model/base64.ts";
import { Failure } from "../../../model/errors.ts";
import { entriesOf, type Json } from "../../../model/json.ts";
import { lineNumber } from "../../../model/text.ts";
import { quoted, TemplateError } from "../errors.ts";
import { checkDepth, spend, spendOnText } from "../limits.ts";
import { asEntries, asNumber, asString } from "../values/convert.ts";
import { encodeJson } from "../values/json.ts";
import { normalForm } from "../values/text.ts";
import { mapping, scalar, sequence, type HclValue } from "../values/value.ts";
import { argument, asIs, badCall, onStrings, type FunctionArguments, type FunctionDefinition } from "./definition.ts";
import { decodeYaml, encodeYaml } from "./yaml.ts";

const STEPS_PER_FILE = 100;

function base64decode(text: string): string {
  if (!isBase64(text)) throw badCall("The argument of base64decode() is not base64 with padding.");
  const bytes = Buffer.from(text, "base64");
  if (isUtf8(bytes)) return bytes.toString();
  throw new TemplateError("The result of base64decode() is not UTF-8 text.", "Leave binary data encoded.");
}

function hash(algorithm: string): FunctionDefinition {
  return onStrings(1, (text) => {
    spend(10);
    return createHash(algorithm).update(text).digest("hex");
  });
}

function read(args: FunctionArguments): Buffer {
  const path = argument(args, 0, asString);
  spend(STEPS_PER_FILE);
  try {
    const bytes = args.readFile(path);
    spendOnText(bytes.length);
    return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    // The cause may quote the path, so it is left out if the path is sensitive.
    const detail = args.values[0]?.tainted ? "the file at a sensitive path." : `${quoted(path)}. ${error.message}`;
    throw new TemplateError(
      `${args.name}() cannot read ${detail}`,
      "Check the path, which starts at the working directory.",
    );
  }
}

function readAsText(args: FunctionArguments): string {
  const bytes = read(args);
  if (isUtf8(bytes)) return bytes.toString();
  throw new TemplateError(
    `The file given to ${args.name}() is not UTF-8 text.`,
    "Save it as UTF-8, or use filebase64().",
  );
}

function templatefile(args: FunctionArguments): HclValue {
  const template = normalForm(readAsText(args));
  const variables = argument(args, 1, asIs);
  if (![...argument(args, 1, asEntries).keys()].every((name) => /^[\p{ID_Start}_][\p{ID_Continue}-]*$/u.test(name)))
    throw badCall("A key of the map given to templatefile() is not a name.");
  try {
    return args.renderNested(template, variables);
  } catch (error) {
    if (!(error instanceof TemplateError)) throw error;
    const place = `${quoted(argument(args, 0, asString))}, line ${lineNumber(template, error.at ?? 0)}`;
    error.message = args.values[0]?.tainted
      ? "The template at a sensitive path fails."
      : `In ${place}: ${error.message}`;
    error.at = undefined;
    throw error;
  }
}

/** As in the query of a URL. */
function urlencode(text: string): string {
  spend(text.length / 2);
  const escaped = (byte: string): string => `%${byte.charCodeAt(0).toString(16).toUpperCase().padStart(2, "0")}`;
  return Buffer.from(text)
    .toString("latin1")
    .replace(/[^\w.~ -]/g, escaped)
    .replaceAll(" ", "+");
}

export const ENCODING_FUNCTIONS: Record<string, FunctionDefinition> = {
  base64encode: onStrings(1, (text) => Buffer.from(text).toString("base64")),
  base64decode: onStrings(1, base64decode),
  jsonencode: { arity: [1, 1], run: (args) => scalar(argument(args, 0, encodeJson)) },
  jsondecode: { arity: [1, 1], run: (args) => decodeJson(argument(args, 0, asString)) },
  yamlencode: { arity: [1, 1], run: (args) => scalar(argument(args, 0, encodeYaml)) },
  yamldecode: { arity: [1, 1], run: (args) => decodeYaml(argument(args, 0, asString)) },
  urlencode: onStrings(1, urlencode),
  md5: hash("md5"),
  sha1: hash("sha1"),
  sha256: hash("sha256"),
  file: { arity: [1, 1], run: (args) => scalar(readAsText(args)) },
  templatefile: { arity: [2, 2], run: templatefile },
  filebase64: { arity: [1, 1], run: (args) => scalar(read(args).toString("base64")) },
};

const TOKEN = /\\.|"|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?/g;

/** `JSON.parse` would round the numbers, so each is replaced by its index in a list before parsing. */
export function decodeJson(text: string): HclValue {
  spend(text.length / 2);
  const numbers: string[] = [];
  let inString = false;
  const indexed = text.replace(TOKEN, (token) => {
    if (token === '"') inString = !inString;
    return inString || /^["\\]/.test(token) ? token : ` ${numbers.push(token) - 1} `;
  });
  const wellFormed = (string: string): string => normalForm(string.replace(/\p{Surrogate}/gu, "\ufffd"));
  const toValue = (json: Json, depth: number): HclValue => {
    checkDepth(depth);
    if (typeof json === "string") return scalar(wellFormed(json));
    if (json === null || typeof json === "boolean") return scalar(json);
    if (typeof json !== "object") return scalar(asNumber(scalar(numbers[Number(json)] ?? null), "A JSON number"));
    if (Array.isArray(json)) return sequence(json.map((item) => toValue(item, depth + 1)));
    return mapping(entriesOf(json).map(([key, item]) => [wellFormed(key), toValue(item, depth + 1)]));
  };
  return toValue(parseIndexed(indexed), 0);
}

function parseIndexed(text: string): Json {
  try {
    return JSON.parse(text) as Json;
  } catch {
    // The parser's message quotes the text.
    throw badCall("The argument of jsondecode() is not valid JSON.");
  }
}
