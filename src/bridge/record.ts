// An object's record: its Terraform state and what the bridge is doing to it, in a Secret that outlives the object.
import { createHmac, randomBytes } from "node:crypto";
import { gunzipSync, gzipSync } from "node:zlib";
import * as v from "valibot";
import { isConflict } from "../kube/api-error.ts";
import type { Client } from "../kube/client.ts";
import { deleteObject, getObject, putObject } from "../kube/objects.ts";
import { Failure } from "../model/errors.ts";
import { equal, isObject, numberAt, stringAt, tryParseJson, type Json } from "../model/json.ts";
import { SECRETS } from "../model/kinds.ts";
import { uidOf, versionOf, type KubeObject } from "../model/object.ts";
import { MEBIBYTE } from "../system/files.ts";
import { Stalled } from "../operator/errors.ts";
import { RECORD_ANNOTATION, RECORD_LABEL, recordName, type BridgedKind, type Namespaces } from "../operator/names.ts";

const FORMAT = 1;
const KEY = "record.json.gz";

const INSTANCE = v.object({
  schemaVersion: v.number(),
  attributes: v.pipe(
    v.string(),
    v.check((text) => isObject(tryParseJson(text))),
  ),
  private: v.optional(v.string()),
  identity: v.optional(v.object({ version: v.number(), attributes: v.string() })),
});

/** Format 1, as docs/bridge/state.md describes it. A field may be added without a new format only if it is optional. */
const RECORD = v.object({
  /** The key of the consent tokens. Renewing it ends every token that was given. */
  nonce: v.string(),
  /**
   * `creating`: a create was started, and its outcome is not known. `tainted`: a create failed, and left `instance`.
   * `adopted`: the instance came from Terraform or from `importId`, and has not yet matched the arguments.
   */
  phase: v.optional(v.picklist(["creating", "tainted", "adopted"])),
  instance: v.optional(INSTANCE),
  /** While `instance` is tainted: the instance that had vanished before that create. */
  previous: v.optional(INSTANCE),
  /** A delete was started, or the resource was seen to vanish. So a new bridge may believe that it is gone. */
  expectedGone: v.optional(v.boolean()),
  /** The last `spec.importId` that was used. */
  importId: v.optional(v.string()),
  /** The arguments whose values in `instance` came from a Secret or from a sensitive reference. */
  sensitive: v.optional(v.array(v.array(v.union([v.string(), v.number()])))),
  /** The object as it was when it last became ready. `arguments` is a digest, keyed by the nonce. */
  settled: v.optional(v.object({ uid: v.string(), generation: v.number(), arguments: v.string() })),
});

export type StateRecord = v.InferOutput<typeof RECORD>;

/** One object's record. Each write is on condition that nobody else has written since the last read or write. */
export interface RecordStore {
  /** `NAMESPACE/NAME` of the Secret. */
  readonly location: string;
  /** The Secret's UID. Undefined while there is no Secret, and the record is then blank. */
  readonly uid: string | undefined;
  readonly record: StateRecord;
  /** True if the record has been written since it was opened. */
  readonly hasChanged: boolean;
  save(record: StateRecord): Promise<void>;
  remove(): Promise<void>;
}

export const newNonce = (): string => randomBytes(16).toString("hex");

export function keyedDigest(key: string, text: string): string {
  return createHmac("sha256", key).update(text).digest("hex").slice(0, 16);
}

export function isBlank({ instance, phase }: StateRecord): boolean {
  return !instance && !phase;
}

export async function openRecord(
  client: Client,
  { namespace, stateNamespace }: Namespaces,
  kind: BridgedKind,
  name: string,
): Promise<RecordStore> {
  const place = { namespace: stateNamespace, name: recordName(kind, namespace, name) };
  const location = `${place.namespace}/${place.name}`;
  let secret = await getObject(client, SECRETS, place);
  let record = secret ? decode(secret, location) : { nonce: newNonce() };
  let hasChanged = false;

  async function save(next: StateRecord): Promise<void> {
    const [before, after] = [record, next].map((one) => JSON.parse(JSON.stringify(one)) as Json);
    if (secret && equal(before, after)) return;
    const bytes = gzipSync(JSON.stringify({ ...next, format: FORMAT, type: kind.typeName }));
    if (bytes.length > MEBIBYTE)
      throw new Stalled("StateTooLarge", {
        message: "Its state is larger than a Secret can be, even compressed.",
        next: "Manage it with Terraform.",
      });
    const metadata = secret?.metadata ?? {
      ...place,
      labels: { [RECORD_LABEL]: namespace },
      annotations: { [RECORD_ANNOTATION]: `${kind.kind}/${name}` },
    };
    const data = { [KEY]: bytes.toString("base64") };
    secret = await putObject(client, SECRETS, {
      apiVersion: "v1",
      kind: "Secret",
      type: "tfk8s.io/bridge-record",
      metadata,
      data,
    }).catch(async (error: unknown) => {
      if (!isConflict(error)) throw error;
      // An earlier try of this write may have succeeded, with its response lost.
      const live = await getObject(client, SECRETS, place);
      if (live && equal(live.data, data)) return live;
      if (!live || !equal(live.data, secret?.data))
        throw new Failure({ message: `Something else has changed its record, the Secret ${location}.` });
      return putObject(client, SECRETS, { ...live, data });
    });
    [record, hasChanged] = [next, true];
  }

  return {
    location,
    get uid() {
      return secret && uidOf(secret);
    },
    get record() {
      return record;
    },
    get hasChanged() {
      return hasChanged;
    },
    save,
    async remove() {
      if (secret)
        await deleteObject(client, SECRETS, place, { uid: uidOf(secret), resourceVersion: versionOf(secret) });
    },
  };
}

function decode(secret: KubeObject, location: string): StateRecord {
  let json: Json | undefined;
  try {
    json = tryParseJson(
      gunzipSync(Buffer.from(stringAt(secret, "data", KEY) ?? "", "base64"), {
        maxOutputLength: 256 * MEBIBYTE,
      }).toString(),
    );
  } catch {
    json = undefined;
  }
  const format = numberAt(json, "format") ?? 0;
  if (format > FORMAT)
    throw new Stalled("RecordUnreadable", {
      message: `Its record, the Secret ${location}, was written by a newer tfk8s.`,
      next: "Upgrade the bridge.",
    });
  const parsed = v.safeParse(RECORD, json);
  if (format === FORMAT && parsed.success) return parsed.output;
  throw new Stalled("RecordUnreadable", {
    message: `Its record, the Secret ${location}, is damaged.`,
    next: "Restore it from a backup, or delete it and set spec.importId.",
  });
}
