// What Terraform stores for a tfk8s_stack: its state and its private data. Every stored form is checked here, and older
// forms are migrated here, so the rest of the provider sees only the current ones.
import { createDecipheriv, createHmac, randomUUID } from "node:crypto";
import * as v from "valibot";
import {
  at,
  entriesOf,
  isObject,
  objectAt,
  stringAt,
  tryParseJson,
  type Json,
  type JsonObject,
} from "../model/json.ts";
import { SEVERITY, type Message } from "../tfplugin/messages.ts";
import { objectType } from "../tfplugin/schema.ts";
import { Dynamic, type TfObject } from "../tfplugin/values.ts";
import { CONNECTION, STATE_VERSION } from "./schema.ts";

const texts = v.record(v.string(), v.nullable(v.string()));

/**
 * Formats 1 and 2 of the state: the stack's identity and the computed attributes. Terraform checks the other attributes, which
 * are the user's inputs, against `STACK`. After an import or a move, most of these are null until the first apply.
 */
const STATE = v.object({
  name: v.string(),
  namespace: v.nullish(v.string()),
  id: v.nullish(v.string()),
  cluster_uid: v.nullish(v.string()),
  digest: v.nullish(v.string()),
  status: v.nullish(v.string()),
  data_lost: v.nullish(v.array(v.string())),
  objects: v.nullish(v.record(v.string(), v.nullable(texts))),
  values: v.nullish(texts),
  sensitive_values: v.nullish(texts),
});

/** Answers UpgradeResourceState, which Terraform calls each time it loads a stack's state. */
export function upgradeState(version: number, json: Uint8Array | undefined): Message<"StateResponse"> {
  const refusal = (summary: string, detail: string): Message<"StateResponse"> => ({
    diagnostics: [{ severity: SEVERITY.error, summary, detail }],
  });
  if (version > STATE_VERSION)
    return refusal(`A newer tfk8s wrote this stack's state, in format ${version}`, "Upgrade tfk8s.");
  const text = Buffer.from(json ?? []).toString();
  const { issues } = v.safeParse(STATE, tryParseJson(text));
  if (!issues) return { state: { json: version < 2 ? Buffer.from(editedJson(text, inFormat2)) : json } };
  // The issue's own message quotes the value, which may be sensitive.
  return refusal(
    `This stack's state has no valid ${v.getDotPath(issues[0]) ?? "content"}`,
    "Restore the state from a backup. Or remove the resource with state rm, and import it as NAMESPACE/NAME.",
  );
}

/**
 * In format 1, `chart` and `cluster` had object types. Now they are dynamic, and have the types that the user wrote.
 *
 * Terraform keeps sensitive marks by their paths, and plans an update if the configuration's differ from the state's.
 * The paths into `chart.set` and `cluster` differ between the formats. So both move to where no path leads, within
 * attributes that are sensitive as a whole: `chart.set` to `migrated_chart_set`, and `cluster` into a list of one.
 */
function inFormat2({ chart, cluster, ...state }: JsonObject): JsonObject {
  const typeOf = (value: Json): Json => {
    if (Array.isArray(value)) return ["tuple", value.map(typeOf)];
    if (isObject(value))
      return ["object", Object.fromEntries(entriesOf(value).map(([key, item]) => [key, typeOf(item)]))];
    return typeof value === "boolean" ? "bool" : "string";
  };
  const dynamic = (value: Json): Json => ({ value, type: typeOf(value) });
  const given = entriesOf(objectAt(chart)).filter(([key, value]) => key !== "set" && value !== null);
  return {
    ...state,
    chart: isObject(chart) ? dynamic(Object.fromEntries(given)) : null,
    migrated_chart_set: isObject(chart) ? objectAt(chart, "set") : null,
    cluster: isObject(cluster) ? dynamic([cluster]) : null,
  };
}

/** Edits JSON with each number held as a string, since Terraform's numbers may have more digits than a double. */
function editedJson(text: string, edit: (json: JsonObject) => JsonObject): string {
  const mark = randomUUID();
  const held = text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|(-?\d[\d.eE+-]*)/g, (token, number?: string) =>
    number ? `"${mark}${number}"` : token,
  );
  return JSON.stringify(edit(objectAt(tryParseJson(held)))).replace(new RegExp(`"${mark}([^"]+)"`, "g"), "$1");
}

/** What a refresh records about a chart. chart-baseline.ts writes and reads it. */
const CHART_BASELINE = v.object({
  /** Tells the stored render, and the versions of its live Secrets, from any other. */
  render: v.string(),
  /** The cluster's version and APIs, as JSON under deflate in base64. */
  capabilities: v.string(),
  /** By object and path: the live text where that is not the stored render's, or null where the field is missing. */
  drift: v.record(v.string(), texts),
  /** The keys of the objects that hooks have left. */
  hooks: v.array(v.string()),
});
export type ChartBaseline = v.InferOutput<typeof CHART_BASELINE>;

const PRIVATE_VERSION = 1;

/** Terraform stores private data beside the state and passes it from call to call, but never shows it. */
const PRIVATE_DATA = v.object({
  version: v.literal(PRIVATE_VERSION),
  /** HMACs of the values that `objects` hides, joined in `all`. A plan uses them to tell which hidden values change. */
  digests: v.optional(v.object({ key: v.string(), all: v.string() })),
  /** For each name in `read` and `sensitive_read`, the key in `objects` of the object that its value came from. */
  readFrom: v.optional(v.record(v.string(), v.string())),
  /** Set by a refresh: the names in `read` that had no value in the cluster. `values` holds their last one, or "". */
  unread: v.optional(v.array(v.string())),
  /** Set by a refresh: the keys of the chart's objects, which `objects` does not list. */
  unlisted: v.optional(v.array(v.string())),
  /** Set by a refresh that could read the chart's stored render. */
  chartBaseline: v.optional(CHART_BASELINE),
  /** Set by a refresh: the version that the chart's range led to. */
  latestVersion: v.optional(v.string()),
  /** Set by a refresh: the cluster's identity, or null if the connection was still unknown. An apply clears it. */
  refreshed: v.nullish(v.string()),
  /** Set by an import: the first apply or destroy may take the stack from another owner. */
  imported: v.optional(v.boolean()),
  /** Set by the plan of a create or an update: its key in `ProviderProcess.rendered`. */
  planId: v.optional(v.string()),
  /** Set by the plan of a create: the new stack as NAMESPACE/NAME. The delete half of a replacement receives it too. */
  creates: v.optional(v.string()),
  /** Set by the plan of a destroy. */
  destroys: v.optional(v.boolean()),
  /** Set by the plan of a destroy that reached the cluster: the names of the objects and data that may be deleted. */
  reviewed: v.optional(v.array(v.string())),
});

/** `version` is absent if Terraform passed no private data of ours. */
export type PrivateData = Partial<v.InferOutput<typeof PRIVATE_DATA>>;

export function encodePrivateData(privateData: PrivateData): Uint8Array {
  return Buffer.from(JSON.stringify({ version: PRIVATE_VERSION, ...privateData }));
}

/** Data in any other form counts as none: after a `moved` block, Terraform may pass another provider's. */
export function decodePrivateData(bytes: Uint8Array | undefined): PrivateData {
  const parsed = v.safeParse(PRIVATE_DATA, tryParseJson(Buffer.from(bytes ?? []).toString()));
  return parsed.success ? parsed.output : {};
}

const required = v.pipe(v.string(), v.nonEmpty());
const optional = v.fallback(v.optional(v.string()), undefined);

/** Format 1 of the module's state: the `terraform_data.stack` of release 0.1.0. The inventory names `id` as its owner. */
const MODULE_STATE = v.object({
  id: required,
  input: v.object({ value: v.object({ format: v.literal(1), connection: optional, timeout: optional }) }),
  triggers_replace: v.object({ value: v.object({ name: required, namespace: required, secrets: optional }) }),
});

/** The module's state as the state of a tfk8s_stack. Undefined if `json` is not the module's state. */
export function migrateModuleState(json: string): TfObject | undefined {
  const parsed = v.safeParse(MODULE_STATE, tryParseJson(json));
  if (!parsed.success) return undefined;
  const { id, input, triggers_replace } = parsed.output;
  const { name, namespace, secrets = "" } = triggers_replace.value;
  const { connection = "", timeout = null } = input.value;
  const decrypted = decryptConnection(connection, tryParseJson(secrets));
  const given = entriesOf(decrypted ?? {}).filter(([key]) => key in CONNECTION);
  const cluster = decrypted && new Dynamic(objectType(CONNECTION), Object.fromEntries(given) as TfObject);
  return { id, name, namespace, timeout, cluster };
}

/**
 * The module stored its connection as JSON under AES-256-GCM: base64 of the nonce, the tag and the ciphertext. `secrets`
 * holds the key, and any short-lived token. Null if the key no longer fits, and the configuration then names the cluster.
 */
function decryptConnection(encrypted: string, secrets: Json | undefined): JsonObject | null {
  const bytes = Buffer.from(encrypted, "base64");
  const key = createHmac("sha256", stringAt(secrets, "key") ?? "")
    .update("cipher")
    .digest();
  let connection: Json | undefined;
  try {
    const decipher = createDecipheriv("aes-256-gcm", key, bytes.subarray(0, 12)).setAuthTag(bytes.subarray(12, 28));
    connection = tryParseJson(Buffer.concat([decipher.update(bytes.subarray(28)), decipher.final()]).toString());
  } catch {
    return null;
  }
  if (!isObject(connection)) return null;
  const hasFirstToken = connection.first_token === true && connection.host === at(secrets, "host");
  return hasFirstToken ? { ...connection, token: at(secrets, "token") ?? null } : connection;
}

/** What Terraform passes to the plan and the apply of a create or an update. `prior` is null for a create. */
export interface StackChange {
  prior: TfObject | null;
  config: TfObject;
  privateData: PrivateData;
}

/** What a call gives back to Terraform. */
export interface CallResponse {
  state: TfObject | null;
  privateData?: PrivateData;
  diagnostics?: Message<"Diagnostic">[];
}
