import { listCopies } from "../inventory/copy.ts";
import { localInventories } from "../inventory/file.ts";
import { isLocked } from "../inventory/lock-state.ts";
import { loadInventory } from "../inventory/store.ts";
import type { Client } from "../kube/client.ts";
import { driftedPaths } from "../merge/drift.ts";
import type { Entry } from "../model/inventory.ts";
import { isOwnedBy } from "../model/marks.ts";
import type { KubeObject } from "../model/object.ts";
import { liveIn, type Sighting } from "../model/observation.ts";
import type { ObjectStatus, Readiness, StackSummary } from "../model/result.ts";
import type { Stack } from "../model/stack.ts";
import { sightEntries } from "../observe/entries.ts";
import { failedUnseen } from "../observe/rollout/ending.ts";
import { readinessNow } from "../observe/rollout/snapshot.ts";
import { ownerOf } from "../plan/owners.ts";
import { directoryOf, unknownStack } from "./existing-stack.ts";
import { currentValues, resolveReads } from "./read-values.ts";
import type { Run } from "./run.ts";

export async function stackStatus(
  run: Run,
  reads: string[],
): Promise<{ objects: ObjectStatus[]; values: Record<string, string> }> {
  const { client, stack } = run;
  const { inventory, exists } = await loadInventory(client, run, "read");
  if (!exists) throw unknownStack(run);
  const catalog = await run.catalog;
  const entries = [...inventory.entries.values()];
  const values = await currentValues(run, resolveReads(reads, directoryOf(entries, catalog, stack)));
  const sightings = await sightEntries(client, stack, catalog, entries, { optional: true });
  const present = [...sightings.values()].flatMap((sighting) => liveIn(sighting) ?? []);
  const [readinessOf, failed] = await Promise.all([
    readinessNow(client, present),
    failedUnseen(client, inventory.entries, sightings),
  ]);
  return {
    objects: [...inventory.entries].map(([key, entry]) =>
      statusOf(
        failed.has(key) ? { ...entry, ran: undefined, pending: true } : entry,
        sightings.get(key),
        stack,
        readinessOf,
      ),
    ),
    values,
  };
}

function statusOf(
  entry: Entry,
  sighting: Sighting | undefined,
  stack: Stack,
  readinessOf: (live: KubeObject) => Readiness,
): ObjectStatus {
  const status = { id: entry.id, apiVersion: entry.apiVersion, drift: [] };
  if (sighting?.state === "unknown")
    return {
      ...status,
      state: "unknown",
      reason: sighting.forbidden ? "this user may not read it" : sighting.problem.message,
    };
  if (sighting?.state !== "present") {
    if (entry.ran !== undefined) return { ...status, state: "ready", reason: "it ran and removed itself" };
    const unwritten = entry.id.kind === "Job" ? "it has not run, or it failed and removed itself" : "not created yet";
    return { ...status, state: "missing", reason: entry.pending ? unwritten : "deleted outside tfk8s" };
  }
  const live = sighting.object;
  if (entry.patch) return { ...status, ...readinessOf(live), drift: driftedPaths(live, stack) };
  if (isOwnedBy(live, stack)) return { ...status, ...readinessOf(live), drift: driftedPaths(live) };
  return { ...status, state: "unknown", reason: `it belongs to ${ownerOf(live) ?? "no stack"} now` };
}

/** The stacks that the cluster or this folder's inventory files know of. */
export async function listStacks(client: Client, namespace: string, everywhere: boolean): Promise<StackSummary[]> {
  const copies = await listCopies(client, namespace, everywhere);
  const local = localInventories().filter(
    ({ inventory }) => inventory?.server === client.server && (everywhere || inventory.stack.namespace === namespace),
  );
  const stacks = new Map<string, StackSummary>();
  for (const found of [...local, ...copies]) {
    if (!found.inventory) continue;
    const { stack, entries } = found.inventory;
    stacks.set(`${stack.namespace}/${stack.name}`, {
      ...stack,
      objects: entries.size,
      locked: "configMap" in found && isLocked(client, found),
    });
  }
  return [...stacks].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, summary]) => summary);
}
