import type { Inventory } from "../../model/inventory.ts";
import { namespaceId, NAMESPACES } from "../../model/kinds.ts";
import { keyOf } from "../../model/object.ts";
import type { LiveStates, Snapshot } from "../../model/observation.ts";
import type { DesiredObject } from "../../model/plan.ts";
import { findResource } from "../../model/resource.ts";
import type { Stack } from "../../model/stack.ts";
import { withChartCrdsMarked } from "../history/chart-crds.ts";
import type { Stored } from "../inventory/store.ts";
import type { ResolvedManifests } from "../plan/desired.ts";
import { entryOf } from "../plan/entries.ts";
import { outlivesManifest } from "../plan/hooks.ts";
import type { Run } from "../run.ts";
import { readJobEndings } from "../wait/ending.ts";
import { findAutoscaled } from "./autoscalers.ts";
import { fetchEntries } from "./entries.ts";
import { fetchLive, ruleOutByNamespace, type ObjectReference } from "./fetch.ts";
import { prefetchedSince } from "./prefetch.ts";

/** Reads all that the draft of an apply needs. */
export async function takeSnapshot(
  run: Run,
  resolved: ResolvedManifests,
  stored: Stored,
  prune: boolean,
): Promise<Snapshot> {
  const { client, stack } = run;
  const { items, hooks, stubs, discovery } = resolved;
  const { entries } = stored.inventory;
  const keys = new Set([...items, ...hooks, ...stubs].map(({ key }) => key));
  const left = prune
    ? [...entries].flatMap(([key, entry]) => (keys.has(key) || outlivesManifest(entry) ? [] : entry))
    : [];
  const leaving = await withChartCrdsMarked(run, stored, left);
  // Hooks are read when it is known that they run, unless they were applied as ordinary objects.
  const apart = [
    ...hooks.flatMap(({ key }) => entries.get(key) ?? []).filter(({ hook }) => !hook),
    ...stubs.filter(({ api }) => api === "served").map((item) => entryOf({ item })),
  ];
  const others = referencesOf(stack, resolved, stored.inventory);
  const earlier = await ruleOutByNamespace(client, stack, others, await prefetchedSince(run, stored));
  const liveStates = await fetchEntries(client, stack, discovery, [...leaving, ...apart], {
    others,
    optional: true,
    earlier,
  });
  const [namespaces, autoscaled, jobEndings] = await Promise.all([
    fetchLive(client, stack, namespacesOfAbsent(stack, items, liveStates)),
    findAutoscaled(run, items, new Set(leaving.map(({ id }) => keyOf(id))), liveStates),
    readJobEndings(client, entries, liveStates, resolved.assumeComplete),
  ]);
  return { stack, entries, leaving, liveStates: new Map([...liveStates, ...namespaces]), autoscaled, jobEndings };
}

function namespaceNamed(name: string): ObjectReference {
  return { id: namespaceId(name), resource: NAMESPACES };
}

/** The objects themselves, what their annotations name, and the Namespaces that new objects would go into. */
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
      return resource ? [{ id, resource, expected: entry !== undefined && !entry.patch }] : [];
    }),
  ];
}

/** A missing object may have been deleted with its Namespace. So may the inventory ConfigMap, with the home one. */
function namespacesOfAbsent(stack: Stack, items: DesiredObject[], liveStates: LiveStates): ObjectReference[] {
  const isUnread = (name: string): boolean => name !== "" && !liveStates.has(keyOf(namespaceId(name)));
  const absent = items.filter(({ key }) => liveStates.get(key)?.state === "absent");
  const names = absent.map(({ id }) => id.namespace).filter(isUnread);
  return names.length === 0 ? [] : [...new Set([...names, stack.namespace])].filter(isUnread).map(namespaceNamed);
}
