// The protocol of Terraform's external data source: a query of strings on stdin, and a result of strings on stdout.
import { Failure, type Problem } from "../model/errors.ts";
import { entriesOf, isObject, objectAt, stringAt, tryParseJson, type Json, type JsonObject } from "../model/json.ts";
import { nearest } from "../model/suggest.ts";
import type { Value } from "../model/values.ts";
import type { Redactor } from "../redact/redactor.ts";
import { harmlessJson } from "../report/escape.ts";
import { problemText } from "../report/problems.ts";
import { writeErr, writeOut } from "../report/streams.ts";
import { MEBIBYTE, readText } from "../system/files.ts";
import { processHost } from "../system/host.ts";
import type { Attribute } from "../tfplugin/schema.ts";
import type { TfValue } from "../tfplugin/values.ts";
import { converted } from "./arguments.ts";
import { CONNECTION } from "./schema.ts";

// A query holds only strings. Each reader gives undefined for one that is not of its type.
const TYPES = {
  text: { read: (text: string): Json => text, expected: "a string" },
  flag: {
    read: (text: string): Json | undefined => (text === "true" || text === "false" ? text === "true" : undefined),
    expected: "true or false",
  },
  list: { read: readList, expected: "one string, or jsonencode() of a list of strings" },
  map: {
    read: (text: string): Json | undefined => [tryParseJson(text)].find(isObject),
    expected: "jsonencode() of a map",
  },
};
type QueryType = keyof typeof TYPES;

export const CONNECTION_KEYS: Record<string, QueryType> = {
  host: "text",
  cluster_ca_certificate: "text",
  tls_server_name: "text",
  insecure: "flag",
  proxy_url: "text",
  token: "text",
  client_certificate: "text",
  client_key: "text",
  username: "text",
  password: "text",
  exec: "map",
  config_path: "text",
  config_context: "text",
};

const KEYS = new Map<string, QueryType>(
  Object.entries({
    action: "text",
    at: "text",
    name: "text",
    namespace: "text",
    create_namespace: "flag",
    path: "list",
    templates: "list",
    recursive: "flag",
    raw: "list",
    kustomize: "text",
    enable_helm: "flag",
    chart: "map",
    set_sensitive: "map",
    repository_password: "text",
    secrets: "text",
    rerender: "text",
    manifests: "list",
    from_tfstate: "text",
    cluster: "text",
    vars: "map",
    sensitive_vars: "map",
    read: "map",
    wait: "flag",
    timeout: "text",
    adopt: "flag",
    take_over: "list",
    replace: "list",
    allow_delete: "list",
    assume_complete: "list",
    strict: "flag",
    no_hooks: "flag",
    history: "text",
    rollback_on_failure: "flag",
    ...CONNECTION_KEYS,
  } satisfies Record<string, QueryType>),
);

// Names from the command line or other providers, for "Did you mean".
const KNOWN_AS = new Map(
  Object.entries({
    server: "host",
    endpoint: "host",
    kubeconfig: "config_path",
    context: "config_context",
    ca: "cluster_ca_certificate",
    file: "path",
    filename: "path",
    yaml: "manifests",
    yaml_body: "manifests",
  }),
);

/** Converts a query's strings to the names and types that a tfk8s_stack's inputs have. */
export function queryFields(query: JsonObject): JsonObject {
  const fields: JsonObject = {};
  for (const [key, given] of entriesOf(query)) {
    const type = KEYS.get(key);
    if (!type) throw unknownKey(key);
    // As in other providers, "" means unset. For the keys listed here it may be a forgotten variable, so it is kept and
    // refused later.
    if (given === null || (given === "" && !["name", "namespace", "path", "from_tfstate", "action"].includes(key)))
      continue;
    const text = stringAt(given);
    const value = text === undefined ? undefined : TYPES[type].read(text);
    if (value === undefined)
      throw new Failure({ message: `The query's ${key} cannot be read.`, next: `Give it as ${TYPES[type].expected}.` });
    if (key === "exec") converted(value as TfValue, CONNECTION.exec as Attribute, key);
    fields[key === "path" ? "paths" : key] = value;
  }
  return fields;
}

export function variablesIn(fields: JsonObject, redactor: Redactor): Map<string, Value> {
  redactor.add(fields.sensitive_vars);
  const given = (key: string, sensitive: boolean): [string, Value][] =>
    entriesOf(objectAt(fields, key)).map(([name, value]) => [name, { value, sensitive }]);
  return new Map([...given("vars", false), ...given("sensitive_vars", true)]);
}

function readList(text: string): Json | undefined {
  const list = tryParseJson(text);
  if (!Array.isArray(list)) return [text];
  return list.every((item) => typeof item === "string") ? list : undefined;
}

function unknownKey(key: string): Failure {
  const guess = KNOWN_AS.get(key) ?? nearest(key, [...KEYS.keys()]);
  return new Failure({
    message: `The query has an unknown key, "${key}".`,
    next: guess ? `Did you mean ${guess}?` : `The keys are ${[...KEYS.keys()].join(", ")}.`,
  });
}

const LARGEST_QUERY = 64 * MEBIBYTE;

/** Reads the query: one JSON object on stdin. */
export async function readQuery(): Promise<JsonObject> {
  const query = process.stdin.isTTY ? undefined : tryParseJson(await readText("-", LARGEST_QUERY, processHost()));
  if (isObject(query)) return query;
  throw new Failure({
    message: "Stdin holds no JSON object.",
    next: 'This command is for Terraform: data "external" "app" { program = ["tfk8s", "external"], query = {...} }.',
  });
}

/** Prints the result as one flat object of strings on stdout, or the problems on stderr. Returns the exit code. */
export function answer(result: Record<string, string>, problems: Problem[]): number {
  if (problems.length > 0) writeErr(`${problemText(problems)}\n`);
  else writeOut(`${harmlessJson(JSON.stringify(result))}\n`);
  return problems.length > 0 ? 1 : 0;
}
