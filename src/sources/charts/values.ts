// Merges a chart's values as Helm does, and gives them to helm so that each arrives with the type that it has there.
import { isUtf8 } from "node:buffer";
import { resolve } from "node:path";
import {
  at,
  entriesOf,
  isObject,
  put,
  sortKeys,
  stringifyJson,
  type Json,
  type JsonObject,
  type Scalar,
} from "../../model/json.ts";
import type { Scope } from "../../model/values.ts";
import type { HostContext } from "../../system/host.ts";
import { isPipePath, isTemplateName, readBytes, stat } from "../manifests/disk.ts";
import { failureAt, withLineFeeds } from "../manifests/documents.ts";
import { LIMITS } from "../manifests/limits.ts";
import { documentsIn, type ParsedDocument, type Parsing } from "../manifests/parse.ts";
import { typeNameOf } from "../manifests/references.ts";
import { decrypted } from "../manifests/sops.ts";
import { readPath, type SourceText } from "../manifests/sources.ts";
import { leavesOf } from "../manifests/structure.ts";
import { isUrl } from "../manifests/urls.ts";
import type { Position } from "../manifests/yaml.ts";
import type { Chart, SetText } from "./chart.ts";
import { isPassword, passwordPositions } from "./passwords.ts";
import { assign, assignmentText, parseSet, yamlOf, type Assignment } from "./set.ts";

/** All that the user gives a chart, merged. */
export interface Values {
  tree: JsonObject;
  /** The values that are sensitive, or stand under a key that names a password. */
  secrets: Set<Scalar>;
  /** Where those stand in `tree`. The same text elsewhere is no secret for that. */
  secretPositions: Position[];
  /** Where `--set` put whole numbers. Helm reads every number on its standard input as a float. */
  integers: Position[];
  /** The files of `--set-file` that are not UTF-8, which YAML cannot carry. `tree` has them in base64. */
  binaryFiles: { position: Position; path: string }[];
}

// Go prints a float from here on as 1e+06.
const FIRST_WITH_EXPONENT = 1_000_000;

export async function readValuesFiles({ valuesFiles }: Chart, host: HostContext): Promise<SourceText[]> {
  const texts: SourceText[] = [];
  for (const path of valuesFiles) {
    const read = await readPath(path, host);
    const source = await decrypted({ ...read, text: withLineFeeds(read.file, read.text) }, host);
    texts.push({ ...source, template: !isUrl(path) && isTemplateName(path), origin: "values" });
  }
  return texts;
}

/** Renders references and templates. Later values win, and maps are merged. The redactor learns the secrets. */
export async function mergeValues(chart: Chart, files: SourceText[], parsing: Parsing): Promise<Values> {
  const values: Values = { tree: {}, secrets: new Set(), secretPositions: [], integers: [], binaryFiles: [] };
  const { tree } = values;
  const strings = (chart.values ?? []).map(({ text, sensitive }, i) => inline(`chart.values[${i}]`, text, sensitive));
  for (const source of [...files, ...strings])
    for await (const parsed of documentsIn(source, parsing)) {
      const map = mapIn(parsed, parsing.scope);
      merge(tree, map);
      for (const position of parsed.sensitive) noteSecrets(values, leavesOf(at(map, ...position) ?? null, position));
    }
  for (const set of chart.set)
    for (const assignment of parseSet(set.text, set.name))
      await (set.type === "file"
        ? setFile(values, assignment, parsing.context)
        : setValue(values, assignment, set, parsing));

  noteSecrets(values, passwordPositions(tree));
  parsing.context.redactor.add([...values.secrets]);
  const wereSet = new Set(values.integers.map(String));
  // In a fixed order, since the order of flags is no change of the values.
  const integers = leavesOf(sortKeys(tree)).filter((leaf) => wereSet.has(String(leaf)) && isInteger(at(tree, ...leaf)));
  return { ...values, integers };
}

/** The arguments that go with `tree` on standard input. */
export function argumentsFor({ tree, integers, binaryFiles }: Values): string[] {
  return [
    "--values=-",
    ...integers.map((position) => `--set=${assignmentText(position, stringifyJson(at(tree, ...position)))}`),
    ...binaryFiles.map(({ position, path }) => `--set-file=${assignmentText(position, path)}`),
  ];
}

function inline(file: string, text: string, sensitive = false): SourceText {
  const encrypted = sensitive ? "whole" : undefined;
  return { file, text: withLineFeeds(file, text), template: false, origin: "values", encrypted };
}

function mapIn({ value, references, document }: ParsedDocument, { vars }: Scope): JsonObject {
  if (value === null) return {};
  if (!isObject(value)) {
    const message = `This is ${typeNameOf(value)}, not a map of values.`;
    throw failureAt(document, document.line, { message, next: 'Write each value as "name: value".' });
  }
  for (const { position, variables } of references) {
    const wasText = variables.some((name) => vars.get(name)?.untyped);
    for (const leaf of leavesOf(at(value, ...position) ?? null, position))
      if (wasText || isPassword(value, leaf)) keepDigits(value, leaf);
  }
  return value;
}

async function setValue(
  values: Values,
  { position, value: written }: Assignment,
  { name, type, sensitive }: SetText,
  parsing: Parsing,
): Promise<void> {
  const { tree } = values;
  for await (const parsed of documentsIn(inline(name, `value: ${yamlOf(written, type)}`, sensitive), parsing)) {
    assign(tree, position, at(parsed.value, "value") ?? null);
    const leavesAt = (place: Position): Position[] => leavesOf(at(tree, ...place) ?? null, place);
    const secret = parsed.sensitive.flatMap(([, ...below]) => leavesAt([...position, ...below]));
    // Other users of the machine can read helm's arguments, so a hidden password of digits stays out of them.
    const passwords = secret.filter((leaf) => isPassword(tree, leaf));
    for (const leaf of passwords) keepDigits(tree, leaf);
    noteSecrets(values, secret);
    values.integers.push(...leavesAt(position));
    const hidden = new Set(passwords.map(String));
    if (hidden.size > 0) values.integers = values.integers.filter((leaf) => !hidden.has(String(leaf)));
  }
}

/** The chart gets a file byte for byte, with nothing rendered. */
async function setFile(values: Values, { position, value }: Assignment, host: HostContext): Promise<void> {
  if (Array.isArray(value)) {
    assign(values.tree, position, []);
    for (const [i, path] of value.entries()) await setFile(values, { position: [...position, i], value: path }, host);
    return;
  }
  const stats = isUrl(value) || isPipePath(value) ? undefined : stat(value, host.cwd);
  if (!stats?.isFile() || stats.size > LIMITS.fileBytes)
    return assign(values.tree, position, (await readPath(value, host)).text);
  const bytes = Buffer.from(readBytes(value, host.cwd));
  assign(values.tree, position, bytes.toString(isUtf8(bytes) ? "utf8" : "base64"));
  if (!isUtf8(bytes)) values.binaryFiles.push({ position, path: resolve(host.cwd, value) });
}

/** Makes a long number text, so that a password of digits reaches the chart as those digits. */
function keepDigits(tree: JsonObject, position: Position): void {
  const value = at(tree, ...position);
  if (isInteger(value) && Math.abs(Number(value)) >= FIRST_WITH_EXPONENT) assign(tree, position, String(value));
}

function isInteger(value: Json | undefined): value is number | bigint {
  return typeof value === "bigint" || Number.isSafeInteger(value);
}

function noteSecrets({ tree, secrets, secretPositions }: Values, leaves: Position[]): void {
  for (const position of leaves) {
    const value = at(tree, ...position) as Scalar;
    if (typeof value === "boolean" || value === "") continue;
    secrets.add(value);
    secretPositions.push(position);
  }
}

function merge(base: JsonObject, more: JsonObject): void {
  for (const [key, value] of entriesOf(more)) {
    const existing = at(base, key);
    if (isObject(existing) && isObject(value)) merge(existing, value);
    else put(base, key, value);
  }
}
