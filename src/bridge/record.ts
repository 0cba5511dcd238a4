// What the bridge knows of one object, in a Secret that outlives the object and its namespace.
import { createHmac, randomBytes } from "node:crypto";
import { gunzipSync, gzipSync } from "node:zlib";
import { isConflict } from "../kube/api-error.ts";
import type { Client } from "../kube/client.ts";
import { deleteObject, getObject, putObject } from "../kube/objects.ts";
import { Failure } from "../model/errors.ts";
import { at, equal, numberAt, stringAt, tryParseJson, type Json } from "../model/json.ts";
import { SECRETS } from "../model/kinds.ts";
import { uidOf, versionOf, type KubeObject } from "../model/object.ts";
import { MEBIBYTE } from "../system/files.ts";
import { Stalled } from "../operator/errors.ts";
import { RECORD_ANNOTATION, RECORD_LABEL, recordName, type Kind, type Namespaces } from "../operator/names.ts";
import type { StoredInstance } from "./plugin/resource.ts";

const FORMAT = 1;
const KEY = "record.json.gz";

/** Format 1, as docs/bridge.md describes it. */
export interface StateRecord {
  /** Keys the consent tokens, so renewing it ends those that were given. */
  nonce: string;
  /**
   * `creating`: a create was started, and its outcome is not known. `tainted`: it failed, and left `instance`.
   * `adopted`: the instance came from Terraform or from `importId`, and has not been seen to match the arguments.
   */
  phase?: "creating" | "tainted" | "adopted";
  instance?: StoredInstance;
  /** The last one that was used. */
  importId?: string;
  /** The object as it last was in step with the real thing. `arguments` is a digest, keyed by the nonce. */
  settled?: { uid: string; generation: number; arguments: string };
}

/** One object's record. Each write is on condition that nobody else has written since the last read or write. */
export interface RecordStore {
  /** `NAMESPACE/NAME` of the Secret. */
  readonly location: string;
  /** Of the Secret. Undefined while there is none, and the record is then blank. */
  readonly uid: string | undefined;
  readonly record: StateRecord;
  /** It has been written since it was opened. */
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
  kind: Kind,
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
      // The write may have got through and lost its answer.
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
  const isWhole = at(json, "instance") === undefined || stringAt(json, "instance", "attributes") !== undefined;
  if (format !== FORMAT || stringAt(json, "nonce") === undefined || !isWhole)
    throw new Stalled("RecordUnreadable", {
      message: `Its record, the Secret ${location}, is damaged.`,
      next: "Restore it from a backup, or delete it and set spec.importId.",
    });
  const { nonce, phase, instance, importId, settled } = json as unknown as StateRecord;
  return { nonce, phase, instance, importId, settled };
}
