// The inventory as it is stored, in a file and in the inventory ConfigMap. docs/formats.md describes it.
import * as v from "valibot";
import { Failure } from "../../model/errors.ts";
import { HOOK_EVENTS } from "../../model/hooks.ts";
import {
  hookEventsOf,
  isUnlabelled,
  jobRunOf,
  rewrittenIn,
  wasApplied,
  type Entry,
  type Inventory,
} from "../../model/inventory.ts";
import { at, isObject, numberAt, stringifyJson, tryParseJson, type JsonObject } from "../../model/json.ts";
import { groupOf, keyOf } from "../../model/object.ts";
import type { Stack } from "../../model/stack.ts";

const VERSION = 1;

export interface StoredInventory extends Inventory {
  server: string;
  stack: Stack;
}

// These become parts of a request's path, so a damaged inventory must not be able to point elsewhere.
const pathSegment = v.pipe(
  v.string(),
  v.check((text) => !/^\.\.?$|\/|\p{Cs}/u.test(text)),
);
const filled = v.pipe(v.string(), v.nonEmpty());
const text = v.optional(v.string());
const flag = v.optional(v.boolean());
const hookEvent = v.picklist(HOOK_EVENTS);

/** Format 1 is flat: which flags are set gives the entry's role, and `pending` has a meaning for each role. */
const storedEntry = v.object({
  apiVersion: filled,
  kind: filled,
  plural: v.pipe(pathSegment, v.nonEmpty()),
  namespace: v.optional(pathSegment),
  name: v.pipe(pathSegment, v.nonEmpty()),
  patch: flag,
  absent: flag,
  hook: v.optional(v.array(hookEvent)),
  digest: text,
  chartCrd: text,
  pending: flag,
  ran: text,
  unconfirmed: text,
  rewritten: text,
  file: text,
  from: v.optional(v.array(v.string())),
});
type StoredEntry = v.InferOutput<typeof storedEntry>;

const storedInventory = v.object({
  version: v.literal(VERSION),
  server: filled,
  stack: v.object({ name: filled, namespace: filled }),
  terraform: v.optional(v.custom<JsonObject>(isObject)),
  hooksDue: v.optional(hookEvent),
  chartRevision: v.optional(v.number()),
  objects: v.array(storedEntry),
});

/** Undefined for a damaged inventory. One from a newer tfk8s is refused, since rewriting it would lose what it added. */
export function parseInventory(text: string, where: string): StoredInventory | undefined {
  const document = tryParseJson(text);
  const version = numberAt(document, "version") ?? 0;
  // Terraform's state has a version too, and is the file most likely to be named by mistake.
  if (version > VERSION && at(document, "terraform_version") === undefined) {
    throw new Failure({
      source: { file: where },
      message: `A newer tfk8s wrote this inventory, in format ${version}. This one reads format ${VERSION}.`,
      next: "Upgrade tfk8s.",
    });
  }
  const { success, output } = v.safeParse(storedInventory, document, { abortEarly: true });
  if (!success) return undefined;
  const { server, stack, terraform, hooksDue, chartRevision, objects } = output;
  const entries = new Map(objects.map(fromStored).map((entry) => [keyOf(entry.id), entry]));
  return { server, stack, terraform, hooksDue, chartRevision, entries };
}

function fromStored(stored: StoredEntry): Entry {
  const { apiVersion, kind, plural, namespace = "", name, file, from, pending = false, rewritten } = stored;
  const id = { group: groupOf(apiVersion), kind, namespace, name };
  const { hook: events, digest, chartCrd, ran, unconfirmed } = stored;
  const written = !pending;
  if (events)
    return {
      role: "hook",
      id,
      apiVersion,
      plural,
      file,
      from,
      events,
      digest,
      awaitsInstall: pending && digest !== undefined,
    };
  if (stored.absent) return { role: "absent", id, apiVersion, plural, file, from, seenGone: !pending };
  if (chartCrd !== undefined) return { role: "shared", id, apiVersion, plural, file, from, written, digest: chartCrd };
  if (stored.patch) return { role: "patch", id, apiVersion, plural, file, from, written, rewritten };
  const jobRun = ran === undefined ? undefined : { digest: ran, unconfirmedUid: unconfirmed };
  return { role: "owned", id, apiVersion, plural, file, from, written, jobRun, rewritten };
}

/** One object to a line, in a fixed order, so that the file reads and diffs well. */
export function formatInventory({
  server,
  stack,
  entries,
  terraform,
  hooksDue,
  chartRevision,
}: StoredInventory): string {
  const lines = [...entries.keys()].sort().map((key) => `\n    ${JSON.stringify(toStored(entries.get(key) as Entry))}`);
  const { name, namespace } = stack;
  const head = stringifyJson(
    { version: VERSION, server, stack: { name, namespace }, terraform, hooksDue, chartRevision },
    2,
  );
  return `${head.slice(0, -"\n}".length)},\n  "objects": [${lines.join(",")}\n  ]\n}\n`;
}

function toStored(entry: Entry): StoredEntry {
  const { id, apiVersion, plural, file, from } = entry;
  return {
    apiVersion,
    kind: id.kind,
    plural,
    namespace: id.namespace || undefined,
    name: id.name,
    patch: isUnlabelled(entry) || undefined,
    absent: entry.role === "absent" || undefined,
    hook: hookEventsOf(entry),
    digest: entry.role === "hook" ? entry.digest : undefined,
    chartCrd: entry.role === "shared" ? entry.digest : undefined,
    pending: !wasApplied(entry) || undefined,
    ran: jobRunOf(entry)?.digest,
    unconfirmed: jobRunOf(entry)?.unconfirmedUid,
    rewritten: rewrittenIn(entry),
    file,
    from,
  };
}
