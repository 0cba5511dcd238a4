import { flattenLive, type FlatField } from "../merge/flatten.ts";
import { hasPatch } from "../merge/patch-mode.ts";
import { Failure } from "../model/errors.ts";
import { jobRunOf, type Entry } from "../model/inventory.ts";
import { isOwnedBy } from "../model/marks.ts";
import { keyOf, type KubeObject, type ObjectId } from "../model/object.ts";
import { liveIn, type LiveState } from "../model/observation.ts";
import { readDrift, type Drift } from "./observe/drift.ts";
import { fetchEntries } from "./observe/fetch.ts";
import { isSharedCrd } from "./observe/shared-crds.ts";
import { prefetchedSince } from "./observe/snapshot.ts";
import { ownerIn } from "./owner.ts";
import type { Observed, Run } from "./run.ts";
import { loadInventory, mapperOf } from "./store/inventory.ts";
import { awaitValues, currentValues, resolveReads } from "./wait/values.ts";

export interface RefreshReport {
  /** Whether the stack has an inventory. */
  exists: boolean;
  owner?: string;
  /** The stack's objects that are in the cluster. An object that could not be read has no `fields`. */
  found: {
    id: ObjectId;
    fields?: FlatField[];
    /** True for a hook or an object that must be absent. Its manifest counts as applied whatever the cluster holds. */
    countsAsApplied?: boolean;
    /** It is someone else's, so `fields` lacks the annotations that direct tfk8s. */
    patched?: boolean;
    /** True if the object must be absent, but exists. */
    existsUnwanted?: boolean;
  }[];
  /** The values of `reads` that exist. */
  values: Record<string, string>;
  /** The object that each value is read from. */
  readFrom: Record<string, ObjectId>;
  observed: Observed;
}

/** What was last applied and what has become of it, with no manifests at hand. */
export async function refresh(run: Run, options: ReadOptions): Promise<RefreshReport> {
  const { client, operation, stack, discovery, prefetch } = run;
  const stored = await loadInventory(run, "read", prefetch?.configMap);
  const entries = [...stored.inventory.entries.values()];
  const reading = async (): Promise<Pick<RefreshReport, "values" | "readFrom">> => {
    const reads = resolveReads(options.reads, mapperOf(entries, await discovery, stack));
    const values = await currentValues({ ...run, shownReads: options.shownReads }, reads);
    return { values, readFrom: Object.fromEntries(reads.map(({ name, id }) => [name, id])) };
  };
  const [liveStates, values] = await Promise.all([
    prefetchedSince(run, stored).then(async (earlier) =>
      fetchEntries(
        client,
        stack,
        await discovery,
        entries.filter((entry) => entry.role !== "hook" && !isSharedCrd(entry)),
        { optional: true, earlier },
      ),
    ),
    // These reads come from the last apply. Failing on one here would block the very plan that corrects it.
    reading().catch((error: unknown) => {
      if (error instanceof Failure) return { values: {}, readFrom: {} };
      throw error;
    }),
  ]);
  const present = [...liveStates.values()].flatMap((liveState) => liveIn(liveState) ?? []);
  const driftOf = await readDrift(run, present, false);
  return {
    ...values,
    exists: stored.exists,
    owner: ownerIn(stored.inventory),
    found: entries.flatMap((entry) => foundAs(run, entry, driftOf, liveStates.get(keyOf(entry.id)))),
    observed: { discovery, prefetch, redactor: operation.redactor },
  };
}

function foundAs(
  { operation, stack }: Run,
  entry: Entry,
  driftOf: (live: KubeObject) => Drift,
  liveState?: LiveState,
): RefreshReport["found"] {
  const { id, role } = entry;
  if (role === "hook" || role === "absent")
    return [{ id, countsAsApplied: true, existsUnwanted: role === "absent" && liveState?.state === "present" }];
  if (liveState?.state === "unknown") return [{ id }];
  if (liveState?.state !== "present") return jobRunOf(entry) ? [{ id }] : [];
  const live = liveState.object;
  const patched = !isOwnedBy(live, stack);
  if (patched && !hasPatch(live, stack)) return [];
  return [{ id, patched, fields: flattenLive(live, stack, driftOf(live).drift, operation.redactor) }];
}

export interface ReadOptions {
  /** Each is `NAME=OBJECT:JSONPATH`. */
  reads: string[];
  /** The names of those whose values the caller prints, and which therefore may hold nothing sensitive. */
  shownReads?: string[];
  wait?: boolean;
}

export interface ReadReport {
  values: Record<string, string>;
}

/** Reads live values with no manifests at hand. Without `wait`, one that is not there yet is empty. */
export async function readValues(run: Run, { reads: texts, shownReads, wait }: ReadOptions): Promise<ReadReport> {
  const { inventory } = await loadInventory(run, "read");
  const reads = resolveReads(texts, mapperOf([...inventory.entries.values()], await run.discovery, run.stack));
  const found = await (wait ? awaitValues : currentValues)({ ...run, shownReads }, reads);
  const values = Object.fromEntries(reads.map(({ name }) => [name, found[name] ?? ""]));
  return { values };
}
