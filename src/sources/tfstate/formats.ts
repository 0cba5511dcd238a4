// Reads Terraform's JSON documents: states of versions 3 and 4, `output -json` and `show -json`.
import { createReadStream, existsSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { textAt } from "../../kube/auth/kubeconfig.ts";
import { Failure, messageOf } from "../../model/errors.ts";
import {
  at,
  entriesOf,
  isObject,
  listAt,
  objectAt,
  own,
  parseJson,
  put,
  stringAt,
  stringsAt,
  type Json,
  type JsonObject,
} from "../../model/json.ts";
import { lineNumber } from "../../model/text.ts";
import type { Value } from "../../model/values.ts";
import { MEBIBYTE, readStream, stdinOf } from "../../system/files.ts";
import type { Host } from "../../system/host.ts";
import type { StateContents, StateResource } from "./data.ts";

export const STATE_LIMIT = 256 * MEBIBYTE;

/** A parser to use instead of the default one, which rounds large numbers outside the outputs. */
export type JsonParser = (text: string) => Json;

/** The JSON in a file, or in standard input for `-`. */
export async function readDocument(path: string, host: Host, parse?: JsonParser): Promise<Json> {
  const file = path === "-" ? "stdin" : path;
  const stream = path === "-" ? stdinOf(host) : createReadStream(resolve(host.cwd, path));
  let isArchive: boolean | undefined;
  async function* chunks(): AsyncIterable<Buffer> {
    for await (const chunk of stream as AsyncIterable<Buffer>) {
      isArchive ??= chunk.toString("latin1", 0, 4) === "PK\x03\x04";
      if (isArchive) return;
      yield chunk;
    }
  }
  const text = await readStream(chunks(), file, STATE_LIMIT);
  if (!isArchive) return parseDocument(text, file, parse);
  throw new Failure({
    source: { file },
    message: "It is a zip archive, such as a saved Terraform plan.",
    next: "Pass the result of `terraform show -json PLAN`.",
  });
}

/**
 * Refuses a locked local state. Terraform rewrites it in place and writes outputs last, so it may still name the
 * previous cluster.
 */
export function refuseIfLocked(file: string, host: Host): void {
  const lock = join(dirname(file), `.${basename(file)}.lock.info`);
  if (!existsSync(resolve(host.cwd, lock))) return;
  throw new Failure({
    source: { file },
    message: "Terraform has locked this state, so it may be half written or out of date.",
    next: `Run tfk8s after Terraform has finished; from inside Terraform, use the provider. If Terraform is not running, delete ${lock}.`,
  });
}

/**
 * Parses large numbers exactly only if an output has one. Exact parsing is ten times slower, and nothing reads the
 * 64-bit IDs that many resources hold.
 */
function parseWithExactOutputs(text: string): Json {
  const rounded = JSON.parse(text) as Json;
  const outputs = at(rounded, "version") === 4 ? at(rounded, "outputs") : rounded;
  return /[:,[]-?(\d{16}|[\d.]+e\+)/.test(JSON.stringify(outputs ?? null)) ? parseJson(text) : rounded;
}

/** Parses the JSON. No error quotes the text, since it holds secrets. */
export function parseDocument(text: string, file: string, parse: JsonParser = parseWithExactOutputs): Json {
  const refuse = (message: string, next: string, line?: number): never => {
    throw new Failure({ source: { file, line }, message, next });
  };
  if (text.trim() === "") {
    refuse(
      "It is empty: Terraform is still writing it, has no state yet, or has moved the state to a backend.",
      "Wait for Terraform to finish, or give the Terraform folder instead.",
    );
  }
  try {
    return parse(text);
  } catch (error) {
    if (text.startsWith("[command]")) {
      refuse(
        "The wrapper of the setup-terraform action has put its own lines around the JSON.",
        "Use version 3 or later of that action, or set `terraform_wrapper: false`.",
      );
    }
    if (!text.trimStart().startsWith("{"))
      refuse("It does not start with JSON.", "Pass a state, or just what `terraform output -json` prints.");
    const position = Number(/ at position (\d+)( \(.*\))?$/.exec(messageOf(error))?.[1] ?? NaN);
    const line = Number.isNaN(position) ? undefined : lineNumber(text, position);
    if (messageOf(error).startsWith("Unexpected non-whitespace character after JSON"))
      refuse("More text follows the JSON document.", "Pass the state or outputs of one configuration alone.", line);
    if (messageOf(error).startsWith("Unexpected end") || position >= text.trimEnd().length)
      refuse("It is cut short, as when Terraform is still writing it.", "Wait for Terraform, or fetch it again.");
    return refuse("It is not valid JSON.", "Fetch it again, or restore it from its backup.", line);
  }
}

export function isEncrypted(document: Json): boolean {
  return stringAt(document, "encrypted_data") !== undefined && stringAt(document, "encryption_version") !== undefined;
}

/** Reads any of Terraform's JSON documents. An output may be named `version` or `backend`, so types are checked. */
export function stateContentsOf(document: Json, file: string): StateContents {
  const refuse = (message: string, next: string): never => {
    throw new Failure({ source: { file }, message, next });
  };
  const giveFolder = "Give the Terraform folder instead, so that the state is read with";
  if (isEncrypted(document))
    refuse("It is an encrypted OpenTofu state.", `${giveFolder} \`tofu state pull\` and your key.`);
  const version = at(document, "version");
  if (version === 3 && isObject(at(document, "backend")))
    refuse("It is not a state: it only says which backend holds the state.", `${giveFolder} \`terraform state pull\`.`);
  if (version === 4) return { outputs: outputsOf(at(document, "outputs")), resources: resourcesOfV4(document) };
  if (version === 3) return contentsOfV3(document);
  if (typeof version === "number")
    refuse(`It is a state of version ${version}; only 3 and 4 are read.`, "Pass the result of `terraform show -json`.");
  if (stringAt(document, "format_version") !== undefined) {
    // For a plan, read the prior state: the planned values do not exist yet.
    const values = at(document, "prior_state", "values") ?? at(document, "values");
    return { outputs: outputsOf(at(values, "outputs")), resources: resourcesOfShow(at(values, "root_module")) };
  }
  if (isObject(document) && entriesOf(document).every(([, output]) => at(output, "value") !== undefined))
    return { outputs: outputsOf(document), resources: [] };
  return refuse(
    "It is JSON, but not a Terraform state, nor the result of `output -json` or `show -json`.",
    "Pass the whole result of `terraform output -json`, with no output named.",
  );
}

function outputsOf(outputs: Json | undefined): Map<string, Value> {
  const result = new Map<string, Value>();
  for (const [name, output] of entriesOf(objectAt(outputs))) {
    const value = at(output, "value");
    if (value !== undefined)
      result.set(name, { value, sensitive: at(output, "sensitive") === true, type: at(output, "type") });
  }
  return result;
}

/** `module.db.postgresql_role.app["shop"]` */
export function addressOf(entry: Json, module: string | undefined, key: Json | undefined): string {
  const index = typeof key === "string" || typeof key === "number" ? `[${JSON.stringify(key)}]` : "";
  const parts = [
    module,
    stringAt(entry, "mode") === "data" && "data",
    stringAt(entry, "type"),
    stringAt(entry, "name"),
  ];
  return parts.filter(Boolean).join(".") + index;
}

function resourceOf(
  entry: Json,
  module: string | undefined,
  key: Json | undefined,
  attributes: JsonObject,
): StateResource {
  const type = stringAt(entry, "type") ?? "";
  const isData = stringAt(entry, "mode") === "data";
  return { address: addressOf(entry, module, key), type, isData, provider: stringAt(entry, "provider"), attributes };
}

function resourcesOfV4(state: Json): StateResource[] {
  return listAt(state, "resources").flatMap((entry) =>
    listAt(entry, "instances")
      .filter((instance) => textAt(instance, "deposed") === undefined)
      .map((instance) => {
        // `state pull` leaves the attributes of a converted version 3 state flat.
        const flat = at(instance, "attributes_flat");
        const attributes = isObject(flat) ? unflatten(flat) : objectAt(instance, "attributes");
        return resourceOf(entry, stringAt(entry, "module"), at(instance, "index_key"), attributes);
      }),
  );
}

function resourcesOfShow(root: Json | undefined): StateResource[] {
  const modules = [root];
  for (const module of modules) for (const child of listAt(module, "child_modules")) modules.push(child);
  return modules.flatMap((module) =>
    listAt(module, "resources")
      .filter((entry) => textAt(entry, "deposed_key") === undefined)
      .map((entry) => resourceOf(entry, stringAt(module, "address"), at(entry, "index"), objectAt(entry, "values"))),
  );
}

function contentsOfV3(state: Json): StateContents {
  const modules = listAt(state, "modules");
  const resources = modules.flatMap((module) => {
    const path = stringsAt(module, "path").slice(1);
    return entriesOf(objectAt(module, "resources")).map(([key, entry]): StateResource => {
      return {
        address: [...path.map((name) => `module.${name}`), key.replace(/\.(\d+)$/, "[$1]")].join("."),
        type: stringAt(entry, "type") ?? "",
        isData: key.startsWith("data."),
        provider: stringAt(entry, "provider"),
        attributes: unflatten(objectAt(entry, "primary", "attributes")),
      };
    });
  });
  const root = modules.find((module) => listAt(module, "path").length === 1);
  return {
    outputs: outputsOf(at(root, "outputs")),
    // An entry that holds only deposed instances has no attributes.
    resources: resources.filter(({ attributes }) => Object.keys(attributes).length > 0),
  };
}

const DEEPEST = 32;

/** Nests the attributes of a version 3 state, in which `a.#` is a list's length and `a.%` a map's size. */
export function unflatten(flat: JsonObject): JsonObject {
  const root: JsonObject = {};
  for (const [key, value] of entriesOf(flat)) {
    const steps = key.split(".");
    let parent = root;
    let taken = 0;
    // The rest of a key inside a map is one name, dots and all.
    const inMap = (): boolean => own(flat, [...steps.slice(0, taken), "%"].join(".")) !== undefined;
    for (; taken < Math.min(steps.length - 1, DEEPEST) && !inMap(); taken++) {
      const step = steps[taken] ?? "";
      const found = own(parent, step);
      const child = isObject(found) ? found : {};
      put(parent, step, child);
      parent = child;
    }
    put(parent, steps.slice(taken).join("."), value);
  }
  return Object.fromEntries(entriesOf(root).map(([key, value]) => [key, withLists(value, 0)]));
}

function withLists(value: Json, depth: number): Json {
  if (!isObject(value) || depth > DEEPEST) return value;
  const members = entriesOf(value)
    .filter(([key]) => key !== "#" && key !== "%")
    .map(([key, item]) => [key, withLists(item, depth + 1)] as const);
  // A set's members have hashes for indexes.
  return own(value, "#") === undefined ? Object.fromEntries(members) : members.map(([, item]) => item);
}
