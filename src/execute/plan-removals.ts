import type { Entry } from "../model/inventory.ts";
import { groupServedBy, isCrd, isNamespace } from "../model/kinds.ts";
import { keyOf, nameOf, uidOf } from "../model/object.ts";
import type { Contents, Sightings } from "../model/observation.ts";
import type { Plan, Removal, Step } from "../model/plan.ts";
import { tryResolve, type Directory } from "../model/reference.ts";
import { findResource, type Catalog } from "../model/resource.ts";
import type { Stack } from "../model/stack.ts";
import { readContents } from "../observe/contents.ts";
import {
  goingWith,
  hasContents,
  isContainer,
  lossesIn,
  objectionToReplacing,
  onceEmptied,
  sparing,
  weighClaims,
  withAllItHolds,
  withDependants,
} from "../plan/cascade.ts";
import { entryOf } from "../plan/entries.ts";
import { deletionHold } from "../plan/guards.ts";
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
  for (const { fate, note, entry } of removals)
    if (fate === "drop" && note) client.emit({ type: "warning", object: entry.id, text: note });
  const deleting = removals.filter(({ fate }) => fate === "delete");
  const replacing = steps
    .filter(({ action, live }) => action === "replace" && live && hasContents(live))
    .map((step): Removal => ({ key: step.item.key, entry: entryOf(step), live: step.live, fate: "delete" }));

  const catalog = await run.catalog;
  // An API that this run removes will not stand in the way by the time a Namespace's turn comes.
  const staleGroups = catalog.staleGroups.filter(
    (group) => !deleting.some(({ entry }) => groupServedBy(entry.id) === group),
  );
  const contents = new Map<string, Contents>();
  await Promise.all(
    [...deleting, ...replacing].flatMap(({ key, live }) =>
      live && hasContents(live)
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

  const tokens = allowDelete.filter((text) => !text.includes("/"));
  const named = new Set(allowDelete.flatMap((text) => tryResolve(text, directory) ?? []).map(keyOf));
  const released = new Set(removals.filter(({ fate }) => fate === "release").map(({ entry }) => nameOf(entry.id)));
  const weighed = removals.map(withLosses).map((removal): Removal => {
    const { entry, key, losses = [] } = removal;
    if (named.has(key)) return withAllItHolds({ ...removal, allowed: true });
    const claims = isContainer(entry.id) ? undefined : contents.get(key);
    if (claims) return weighClaims(removal, claims);
    // No token covers an object with a keep mark: only naming its container does.
    if (losses.some((loss) => released.has(loss))) return sparing(removal, losses);
    return !pruning && isNamespace(entry.id) && losses.length > 0 ? onceEmptied(removal, losses) : removal;
  });

  const replacements = new Map(replacing.map((removal) => [removal.key, withLosses(removal)]));
  const weighedSteps = steps.map((step): Step => {
    const [removal, found] = [replacements.get(step.item.key), contents.get(step.item.key)];
    if (!removal || !found) return step;
    const allowed = named.has(removal.key);
    const along = withAllItHolds(removal).note;
    const note = along ? `${step.note}, so it is deleted ${along}` : step.note;
    return { ...step, allowed, note, problem: allowed ? undefined : objectionToReplacing(step, found) };
  });
  const refused = new Set(weighedSteps.filter(({ problem }) => problem).map(({ item }) => item.key));
  const replaced = [...replacements.values()].filter(({ key, entry }) => isContainer(entry.id) && !refused.has(key));

  const deletions = weighed.filter(({ fate }) => fate === "delete");
  const kept = weighed.filter(({ fate }) => fate === "release" || fate === "hold").length;
  const hold = deletionHold({ pruning, deletions, kept, replaced, steps }, stack, {
    keys: named,
    tokens,
  });
  const agreed = deletions.filter(({ allowed, entry }) => allowed && isContainer(entry.id));
  const replacedCrds = new Set(replacing.filter(({ entry }) => isCrd(entry.id)).map(({ entry }) => entry.id.name));
  return {
    steps: weighedSteps.map((step) =>
      replacedCrds.has(`${step.item.resource.plural}.${step.item.id.group}`)
        ? { item: step.item, action: "create", late: true, note: "its CRD is replaced" }
        : step,
    ),
    removals: weighed.map((removal) => goingWith(agreed, removal)),
    doomed,
    problems: [],
    holds: hold ? [hold] : [],
  };
}
