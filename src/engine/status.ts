import type { Client } from "../kube/client.ts";
import { Failure } from "../model/errors.ts";
import type { Revision } from "../model/history.ts";
import type { HookEvent } from "../model/hooks.ts";
import { isUnlabelled, wasApplied, type Entry } from "../model/inventory.ts";
import { isOwnedBy } from "../model/marks.ts";
import type { KubeObject } from "../model/object.ts";
import { liveIn, type JobEnding, type LiveState } from "../model/observation.ts";
import { EXISTS, type ObjectStatus, type Readiness, type Report, type StackSummary } from "../model/result.ts";
import type { Stack } from "../model/stack.ts";
import { ownerText, unverifiedText } from "../model/reason-text.ts";
import { readDrift, type Drift } from "./observe/drift.ts";
import { fetchEntries } from "./observe/fetch.ts";
import { ownerOf } from "./plan/owners.ts";
import type { Run } from "./run.ts";
import { indexIn, keptIn, revisionsIn } from "./store/history-index.ts";
import { listInventoryConfigMaps } from "./store/inventory-config-map.ts";
import { localInventories } from "./store/inventory-files.ts";
import { loadInventory, mapperOf, unknownStack } from "./store/inventory.ts";
import { isLocked } from "./store/lock.ts";
import { readJobEndings } from "./wait/ending.ts";
import { readinessNow } from "./wait/readiness-now.ts";
import { currentValues, resolveReads } from "./wait/values.ts";

const BY_ENDING: Record<JobEnding, Pick<ObjectStatus, "state" | "reason">> = {
  completed: { state: "ready", reason: "it ran and removed itself" },
  failed: { state: "missing", reason: "it failed and removed itself" },
  deleted: { state: "missing", reason: "it was deleted before it finished" },
  unknown: { state: "unknown", reason: unverifiedText({ type: "job-ending-unknown" }) },
};

export interface StatusOptions {
  reads: string[];
  /** What a person added with kubectl is drift. */
  strict?: boolean;
}

export async function stackStatus(
  run: Run,
  { reads, strict = false }: StatusOptions,
): Promise<Pick<Report, "objects" | "values" | "chart">> {
  const { client, stack } = run;
  const { inventory, exists, configMap } = await loadInventory(run, "read");
  if (!exists) throw unknownStack(run);
  const discovery = await run.discovery;
  const entries = [...inventory.entries.values()];
  const values = await currentValues(run, resolveReads(reads, mapperOf(entries, discovery, stack)));
  const liveStates = await fetchEntries(client, stack, discovery, entries, { optional: true });
  const present = [...liveStates.values()].flatMap((liveState) => liveIn(liveState) ?? []);
  const [readinessOf, endings, driftOf] = await Promise.all([
    readinessNow(client, present),
    readJobEndings(client, inventory.entries, liveStates),
    readDrift(run, present, strict),
  ]);
  return {
    objects: [...inventory.entries]
      .filter(([key, { role }]) => role !== "hook" || liveStates.get(key)?.state !== "absent")
      .map(([key, entry]) =>
        statusOf(entry, endings.get(key), liveStates.get(key), { stack, hooksDue: inventory.hooksDue }, (live) => ({
          ...readinessOf(live),
          ...driftOf(live),
        })),
      ),
    values,
    chart: keptIn(indexIn(configMap?.object)).findLast(({ outcome }) => outcome !== "rolled-back")?.chart,
  };
}

function statusOf(
  entry: Entry,
  ending: JobEnding | undefined,
  liveState: LiveState | undefined,
  { stack, hooksDue }: { stack: Stack; hooksDue?: HookEvent },
  stateOf: (live: KubeObject) => Readiness & Drift,
): ObjectStatus {
  const status = { id: entry.id, apiVersion: entry.apiVersion, drift: [] };
  if (liveState?.state === "unknown")
    return {
      ...status,
      state: "unknown",
      reason: liveState.forbidden ? "this user may not read it" : liveState.problem.message,
    };
  if (entry.role === "absent")
    return liveState?.state === "present"
      ? { ...status, state: "failed", reason: "it exists, and must be absent", drift: entry.seenGone ? [EXISTS] : [] }
      : { ...status, state: "ready", reason: "it is absent" };
  if (liveState?.state !== "present") {
    if (ending) return { ...status, ...BY_ENDING[ending] };
    const unwritten = entry.id.kind === "Job" ? "it has not run, or it failed and removed itself" : "not created yet";
    return { ...status, state: "missing", reason: wasApplied(entry) ? "deleted outside tfk8s" : unwritten };
  }
  const live = liveState.object;
  // An apply repairs no drift of a hook, and waits only for one that runs.
  if (entry.role === "hook" && isOwnedBy(live, stack)) {
    const { state, reason } = stateOf(live);
    const isOpen = hooksDue !== undefined && entry.events.includes(hooksDue);
    return {
      ...status,
      state: isOpen || state === "ready" ? state : "applied",
      reason: ["a hook", reason].filter(Boolean).join(": "),
    };
  }
  if (isUnlabelled(entry) || isOwnedBy(live, stack)) return { ...status, ...stateOf(live) };
  const owner = ownerOf(live);
  return { ...status, state: "unknown", reason: `it belongs to ${owner ? ownerText(owner) : "no stack"} now` };
}

/** The stacks that the cluster or this folder's inventory files know of. */
export async function listStacks(
  client: Client,
  cwd: string,
  namespace: string,
  everywhere: boolean,
): Promise<StackSummary[]> {
  const configMaps = await listInventoryConfigMaps(client, namespace, everywhere);
  const local = localInventories(cwd).filter(
    ({ inventory }) => inventory?.server === client.server && (everywhere || inventory.stack.namespace === namespace),
  );
  const stacks = new Map<string, StackSummary>();
  for (const found of [...local, ...configMaps]) {
    if (!found.inventory) continue;
    const { stack, entries } = found.inventory;
    const locked = "object" in found && isLocked(client, found);
    const lastRun = "object" in found ? lastRunIn(found.object, locked) : undefined;
    stacks.set(`${stack.namespace}/${stack.name}`, { ...stack, objects: entries.size, locked, lastRun });
  }
  return [...stacks].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, summary]) => summary);
}

/** One stack's history from a newer tfk8s does not hide the other stacks. */
function lastRunIn(configMap: KubeObject, locked: boolean): Revision | undefined {
  try {
    return revisionsIn(indexIn(configMap), locked).at(-1);
  } catch (error) {
    if (error instanceof Failure) return undefined;
    throw error;
  }
}
