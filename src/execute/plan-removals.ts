import type { Entry } from "../model/inventory.ts";
import { groupServedBy, isCrd, isNamespace } from "../model/kinds.ts";
import { keyOf, nameOf, uidOf } from "../model/object.ts";
import type { Contents, Sightings } from "../model/observation.ts";
import type { Plan, Removal } from "../model/plan.ts";
import { tryResolve, type Directory } from "../model/reference.ts";
import { findResource, type Catalog } from "../model/resource.ts";
import type { Stack } from "../model/stack.ts";
import { readContents } from "../observe/contents.ts";
import { isContainer, lossesIn, sparing, withDependants } from "../plan/cascade.ts";
import { entryOf } from "../plan/entries.ts";
import { checkGuards } from "../plan/guards.ts";
import { decideRemoval } from "../plan/removals.ts";
import type { Run } from "./run.ts";

export function removalsOf(entries: Entry[], catalog: Catalog, sightings: Sightings, stack: Stack): Removal[] {
  return entries.flatMap((entry) => {
    const sighting = sightings.get(keyOf(entry.id));
    return sighting ? [decideRemoval(entry, findResource(catalog, entry.id, entry.apiVersion), sighting, stack)] : [];
  });
}

/** Finds what each deletion would take along, and completes the plan with what the guards say of that. */
export async function guardRemovals(
  run: Run,
  { steps, removals, pruning }: Pick<Plan, "steps" | "removals"> & { pruning: boolean },
  directory: Directory,
  allowDelete: string[],
): Promise<Plan> {
  const { client, stack } = run;
  const deleting = removals.filter(({ fate }) => fate === "delete");
  const replacing = steps
    .filter(({ action, item }) => action === "replace" && isContainer(item.id))
    .map((step): Removal => ({ key: step.item.key, entry: entryOf(step), live: step.live, fate: "delete" }));

  const catalog = await run.catalog;
  // An API that this run removes will not stand in the way by the time a Namespace's turn comes.
  const staleGroups = catalog.staleGroups.filter(
    (group) => !deleting.some(({ entry }) => groupServedBy(entry.id) === group),
  );
  const contents = new Map<string, Contents>();
  await Promise.all(
    [...deleting, ...replacing].flatMap(({ key, entry, live }) =>
      live && isContainer(entry.id)
        ? [readContents(client, { ...catalog, staleGroups }, live).then((found) => contents.set(key, found))]
        : [],
    ),
  );
  const doomed = withDependants(
    deleting.flatMap(({ live, entry }) => (live && !isContainer(entry.id) ? [uidOf(live)] : [])),
    [...contents.values()].flatMap(({ objects }) => objects),
  );
  const withLosses = (removal: Removal): Removal => {
    const found = contents.get(removal.key);
    return found ? { ...removal, losses: lossesIn(found, doomed, stack) } : removal;
  };

  const ids = allowDelete.flatMap((text) => (text.includes("/") ? (tryResolve(text, directory) ?? []) : []));
  const named = new Set(ids.map(keyOf));
  const kept = new Set(removals.filter(({ fate }) => fate === "release").map(({ entry }) => nameOf(entry.id)));
  const weighed = removals.map(withLosses).map((removal) => {
    const { entry, key, losses = [] } = removal;
    // No token covers an object with a keep mark: only naming its container does.
    const spared = losses.some((loss) => kept.has(loss)) || (!pruning && isNamespace(entry.id) && losses.length > 0);
    return spared && !named.has(key) ? sparing(removal, losses) : removal;
  });

  const deletions = weighed.filter(({ fate }) => fate === "delete");
  const { allowed, hold } = checkGuards({ pruning, deletions, replaced: replacing.map(withLosses), steps }, stack, {
    ids,
    tokens: allowDelete,
  });
  const replacedCrds = new Set(replacing.filter(({ entry }) => isCrd(entry.id)).map(({ entry }) => entry.id.name));
  return {
    steps: steps.map((step) =>
      replacedCrds.has(`${step.item.resource.plural}.${step.item.id.group}`)
        ? { item: step.item, action: "create", late: true, note: "its CRD is replaced" }
        : step,
    ),
    removals: weighed.map((removal) => ({ ...removal, allowed: allowed.has(removal.key) })),
    doomed,
    problems: [],
    holds: hold ? [hold] : [],
  };
}
