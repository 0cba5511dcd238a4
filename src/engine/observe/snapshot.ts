// Reads the live state that the planner starts from, and prefetches it while the manifests load.
import type { DesiredObject } from "../../model/desired.ts";
import { isUnlabelled, type Inventory } from "../../model/inventory.ts";
import { namespaceId, NAMESPACES } from "../../model/kinds.ts";
import { keyOf } from "../../model/object.ts";
import type { LiveStates, Snapshot } from "../../model/observation.ts";
import { findResource } from "../../model/resource.ts";
import type { Stack } from "../../model/stack.ts";
import type { ResolvedManifests } from "../plan/desired.ts";
import { absentEntryOf } from "../plan/entries.ts";
import { outlivesManifest } from "../plan/hooks.ts";
import { started, type Observed, type Run } from "../run.ts";
import { readRender } from "../store/chart-render.ts";
import { readInventoryConfigMap } from "../store/inventory-config-map.ts";
import type { StoredStack } from "../store/inventory.ts";
import { holderOf } from "../store/lock.ts";
import { withSharedCrdsMarked } from "../store/revision-format-1.ts";
import { readJobEndings } from "../wait/ending.ts";
import { findAutoscaled } from "./drift.ts";
import { fetchEntries, fetchLive, ruleOutByNamespace, type ObjectReference } from "./fetch.ts";
import { findSharedCrds, isSharedCrd, unchangedSharedCrds } from "./shared-crds.ts";

/**
 * Reads the live objects of the manifests and of the entries to prune, with their Namespaces, autoscalers and Jobs'
 * outcomes.
 */
export async function takeSnapshot(
  run: Run,
  resolved: ResolvedManifests,
  stored: StoredStack,
  prune: boolean,
): Promise<Snapshot> {
  const { client, stack } = run;
  const { items, hooks, absent, discovery } = resolved;
  const { entries } = stored.inventory;
  const keys = new Set([...items, ...hooks, ...absent].map(({ key }) => key));
  const left = prune
    ? [...entries].flatMap(([key, entry]) => (keys.has(key) || outlivesManifest(entry) ? [] : entry))
    : [];
  const leaving = await withSharedCrdsMarked(run, stored, left);
  // A hook is read only once it is known to run, unless it was last applied as an ordinary object.
  const withoutSteps = [
    ...hooks.flatMap(({ key }) => entries.get(key) ?? []).filter(({ role }) => role !== "hook"),
    ...absent.filter(({ api }) => api === "served").map((item) => absentEntryOf(item, false)),
  ];
  const prefetched = await prefetchedSince(run, stored);
  const found = await ((prefetched && run.prefetch?.sharedCrds) || findSharedCrds(client, stack, entries.values()));
  const unchangedCrds = unchangedSharedCrds(resolved, entries, found);
  const others = referencesOf(stack, resolved, stored.inventory).filter(({ id }) => !unchangedCrds.has(keyOf(id)));
  const earlier = await ruleOutByNamespace(client, stack, others, prefetched);
  const liveStates = await fetchEntries(client, stack, discovery, [...leaving, ...withoutSteps], {
    others,
    optional: true,
    earlier,
  });
  const [namespaces, autoscaled, jobEndings] = await Promise.all([
    fetchLive(client, stack, namespacesOfAbsent(stack, items, liveStates)),
    findAutoscaled(run, items, new Set(leaving.map(({ id }) => keyOf(id))), liveStates),
    readJobEndings(client, entries, liveStates, resolved.assumeComplete),
  ]);
  return {
    stack,
    entries,
    installed: stored.installed,
    hooksDue: stored.inventory.hooksDue,
    leaving,
    arriving: [],
    liveStates: new Map([...liveStates, ...namespaces]),
    unchangedCrds,
    autoscaled,
    jobEndings,
  };
}

function namespaceNamed(name: string): ObjectReference {
  return { id: namespaceId(name), resource: NAMESPACES };
}

/** The manifests' objects, those that their `depends-on` and `restart-on` name, and the Namespaces of new objects. */
function referencesOf(
  stack: Stack,
  { items, hooks, discovery }: ResolvedManifests,
  { entries }: Inventory,
): ObjectReference[] {
  const namespaces = new Set([...items, ...hooks].filter(({ key }) => !entries.has(key)).map(({ id }) => id.namespace));
  if (entries.size === 0) namespaces.add(stack.namespace);
  namespaces.delete("");
  const own = new Set(items.map(({ key }) => key));
  const outside = items
    .flatMap(({ dependsOn }) => dependsOn)
    .filter(({ id }) => !own.has(keyOf(id)) && findResource(discovery, id));
  return [
    ...[...namespaces].map(namespaceNamed),
    ...outside.map((target) => ({ ...target, optional: true })),
    ...items.flatMap(({ restartOn }) => restartOn),
    ...items.flatMap(({ id, key, resource: desired, api }) => {
      const resource = api === "served" ? desired : findResource(discovery, id);
      const entry = entries.get(key);
      return resource ? [{ id, resource, expected: entry !== undefined && !isUnlabelled(entry) }] : [];
    }),
  ];
}

/**
 * The unread Namespaces of missing objects, which may have been deleted. If there are any, the home Namespace is added.
 */
function namespacesOfAbsent(stack: Stack, items: DesiredObject[], liveStates: LiveStates): ObjectReference[] {
  const isUnread = (name: string): boolean => name !== "" && !liveStates.has(keyOf(namespaceId(name)));
  const absent = items.filter(({ key }) => liveStates.get(key)?.state === "absent");
  const names = absent.map(({ id }) => id.namespace).filter(isUnread);
  return names.length === 0 ? [] : [...new Set([...names, stack.namespace])].filter(isUnread).map(namespaceNamed);
}

/** Starts reading the stack's objects, which its inventory names, so that they arrive while the manifests are parsed. */
export function withPrefetch(run: Run): Run {
  const { client, stack } = run;
  if (!run.inCluster) return run;
  const configMap = started(readInventoryConfigMap(client, stack));
  const inventory = configMap.then((found) => (holderOf(found) ? undefined : found?.inventory));
  const render = started(inventory.then((found) => (found?.chartRevision ? readRender(run) : undefined)));
  const sharedCrds = started(inventory.then((found) => findSharedCrds(client, stack, found?.entries.values() ?? [])));
  const liveStates = started(
    Promise.all([inventory, run.discovery]).then(([found, discovery]) => {
      const entries = [...(found?.entries.values() ?? [])].filter((one) => one.role !== "hook" && !isSharedCrd(one));
      return fetchEntries(client, stack, discovery, entries, { optional: true });
    }),
  );
  return { ...run, prefetch: { configMap, liveStates, sharedCrds, render } };
}

/** The prefetched objects, unless the inventory has been read again since: another run may then have changed them. */
export async function prefetchedSince(
  { prefetch }: Run,
  { configMap, waited }: StoredStack,
): Promise<LiveStates | undefined> {
  const first = await prefetch?.configMap.catch(() => undefined);
  return configMap === first && !waited ? prefetch?.liveStates.catch(() => undefined) : undefined;
}

/** Waits for the reads that `withPrefetch` has started. */
export async function observe({ discovery, prefetch, operation }: Run): Promise<Observed> {
  await Promise.all([discovery, prefetch?.liveStates, prefetch?.sharedCrds, prefetch?.render.catch(() => undefined)]);
  return { discovery, prefetch, redactor: operation.redactor };
}

/** What a plan has read, for the apply that follows it. Undefined if any read failed, since the apply should try again. */
export async function observedWith(
  { discovery, prefetch, operation }: Run,
  liveStates: LiveStates,
): Promise<Observed | undefined> {
  const [configMap] = await Promise.allSettled([prefetch?.configMap]);
  const hasFailed =
    configMap.status === "rejected" || [...liveStates.values()].some(({ state }) => state === "unknown");
  if (!prefetch || hasFailed || holderOf(configMap.value)) return undefined;
  return {
    discovery,
    prefetch: { ...prefetch, liveStates: Promise.resolve(liveStates) },
    redactor: operation.redactor,
  };
}
