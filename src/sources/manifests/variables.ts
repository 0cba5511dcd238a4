// Reads variables from flags, files and the environment.
import { resolve } from "node:path";
import { Failure } from "../../model/errors.ts";
import { entriesOf, isObject, type Json, type JsonObject } from "../../model/json.ts";
import type { Value } from "../../model/values.ts";
import { readText } from "../../system/files.ts";
import type { HostContext } from "../../system/host.ts";
import { isPipePath } from "./disk.ts";
import { failureAt, splitDocuments, withLineFeeds } from "./documents.ts";
import { expand } from "./expand.ts";
import { LIMITS } from "./limits.ts";
import { isVariableName } from "./references.ts";
import { decrypted, type Encrypted } from "./sops.ts";
import { kubectlScalar, parseYaml, variableScalar } from "./yaml.ts";

export interface VariableOptions {
  vars: string[];
  sensitiveVars: string[];
  varFiles: string[];
  sensitiveVarFiles?: string[];
}

interface ValueFromFile extends Value {
  fromFile: true;
}

const ENV_PREFIX = "TFK8S_VAR_";

/** Later wins, in the order: environment, `--var-file`, `--sensitive-var-file`, `--var`, `--sensitive-var`. */
export async function readVariables(options: VariableOptions, context: HostContext): Promise<Map<string, Value>> {
  const variables = new Map<string, Value | ValueFromFile>();
  const setText = (name: string, value: string, sensitive: boolean): void => {
    if (sensitive) context.redactor.add(value);
    variables.set(name, { value, sensitive, untyped: true });
  };
  for (const [key, value] of Object.entries(context.env)) {
    if (key.startsWith(ENV_PREFIX) && value !== undefined) setText(key.slice(ENV_PREFIX.length), value, true);
  }
  const fromEnvironment = new Map(variables);
  for (const [i, path] of [...options.varFiles, ...(options.sensitiveVarFiles ?? [])].entries()) {
    const { file, text, encrypted } = await readMapFile(path, context);
    const isSecret = i >= options.varFiles.length || encrypted === "whole";
    const encryptedNames = new Set(isSecret ? [] : encrypted?.[0]?.map(([name]) => name));
    for (const [name, value] of await variablesIn(file, text)) {
      const sensitive = isSecret || encryptedNames.has(name);
      if (sensitive) context.redactor.add(value);
      variables.set(name, { value, sensitive, fromFile: true });
    }
  }
  for (const [i, pair] of options.vars.entries()) setText(...splitPair("--var", pair, i), false);
  for (const [i, pair] of options.sensitiveVars.entries()) setText(...splitPair("--sensitive-var", pair, i), true);
  // A missing CI secret arrives empty, and would overwrite the real value with "".
  const blank = [...variables].find(([name, given]) => given === fromEnvironment.get(name) && given.value === "")?.[0];
  if (blank === undefined) return variables;
  throw new Failure({
    message: `${ENV_PREFIX}${blank} is empty.`,
    next: `Give it a value, or unset it. If it is meant to be empty, pass --var ${blank}= as well.`,
  });
}

export function isFromFile(value: Value | undefined): boolean {
  return value !== undefined && "fromFile" in value;
}

function splitPair(flag: string, pair: string, index: number): [string, string] {
  const name = pair.slice(0, Math.max(pair.indexOf("="), 0));
  if (isVariableName(name)) return [name, pair.slice(name.length + 1)];
  throw new Failure({
    message: `${flag} number ${index + 1} is not NAME=VALUE.`,
    next: 'Start it with a name of letters, digits, "_" and "-", and then "=".',
  });
}

async function variablesIn(file: string, text: string): Promise<Iterable<[string, Json]>> {
  if (/\.(?:tfvars|hcl)$/i.test(file)) return (await import("../template/body.ts")).parseTfvars(text, file);
  const next = 'Write each variable as "name: value". A file in Terraform\'s syntax must be named *.tfvars.';
  return entriesOf(mapIn(file, text, next) ?? {});
}

// The functions below read a file of names and values: variables, or a bridged provider's arguments.

export async function readMapFile(
  path: string,
  context: HostContext,
): Promise<{ file: string; text: string; encrypted?: Encrypted }> {
  const file = path === "-" ? "stdin" : path;
  const text = withLineFeeds(file, await readText(path, LIMITS.variableFileBytes, context));
  return decrypted({ file, text, path: isPipePath(path) ? undefined : resolve(context.cwd, path) }, context);
}

/**
 * Parses a YAML or JSON map. Undefined if the file is empty. `next` is the advice to give if it holds something else.
 */
export function mapIn(file: string, text: string, next: string): JsonObject | undefined {
  const [document, second] = splitDocuments(file, text, false);
  if (document === undefined) return undefined;
  if (second !== undefined)
    throw failureAt(second, second.line, { message: "It must hold one document, not several.", next: "Join them." });
  const parsed = parseYaml(document, /\.json$/i.test(file) ? kubectlScalar : variableScalar);
  const { value } = expand(parsed, document, [], { values: 0, characters: 0 });
  if (isObject(value) && !Object.keys(value).some((key) => key.includes("="))) return value;
  throw failureAt(document, document.line, { message: "It is not a YAML or JSON map of names to values.", next });
}
