import { Failure } from "../model/errors.ts";
import type { Entry } from "../model/inventory.ts";
import { isOwnedBy } from "../model/marks.ts";
import { keyOf } from "../model/object.ts";
import { liveIn } from "../model/observation.ts";
import type { Plan, Removal } from "../model/plan.ts";
import { resolveKnown, type RestMapper } from "../model/reference.ts";
import type { Report } from "../model/result.ts";
import { loadWith, type ManifestLoader } from "./cluster-view.ts";
import { tearDownWithHooks, withDeleteHooks } from "./destroy-hooks.ts";
import { tearDown } from "./execute/teardown.ts";
import { transact } from "./execute/transaction.ts";
import { prepareDeletion } from "./helm/stored-render.ts";
import { withChartCrdsMarked } from "./history/chart-crds.ts";
import { inventoryLost, mapperOf, unknownStack } from "./inventory/existing-stack.ts";
import { loadInventory, type Stored } from "./inventory/store.ts";
import { withImpact } from "./observe/dependents.ts";
import { fetchEntries } from "./observe/entries.ts";
import { emptyPlan, ownerIn } from "./owner.ts";
import { problemsApart } from "./plan/apart.ts";
import { changesOf } from "./plan/changes.ts";
import {
  forgetting,
  homeEntry,
  keepingHookSecret,
  markedIfAtRisk,
  removalsOf,
  retainingNeeded,
} from "./plan/removals.ts";
import { refuseSharedDestroy } from "./plan/shared-name.ts";
import type { Outcome, Run } from "./run.ts";
import { reportOf } from "./run.ts";

export interface DestroyOptions {
  /** With none, the whole stack. */
  objects: string[];
  allowDelete: string[];
  /** The id of a Terraform resource. Nothing is deleted unless the stack is that one's. */
  owner?: string;
  /** With false, no hook runs. Nor does one when objects are named. */
  hooks?: boolean;
  /** Gives the manifests, for the secrets of delete hooks that the cluster lacks. */
  render?: ManifestLoader;
}

export interface DestroyPlanReport extends Report {
  /** Whether the stack is the given owner's to delete. */
  owned: boolean;
}

export function destroy(run: Run, options: DestroyOptions): Promise<Report> {
  return transact(run, {
    plan: (stored) => planRemovals(run, stored, options),
    execute: (plan, progress, lock) =>
      endingRender(run, progress, () =>
        plan.hooks
          ? tearDownWithHooks(run, plan, progress, lock)
          : tearDown(run, plan, progress, { lock, waitForLast: true }),
      ),
  }).then(reportOf);
}

/** Does the work, and deletes a chart's stored render if the stack then has no objects left. */
async function endingRender(run: Run, { inventory }: Outcome, work: () => Promise<unknown>): Promise<void> {
  const deleteRender = inventory.chartRevision === undefined ? undefined : await prepareDeletion(run);
  await work();
  if (inventory.entries.size === 0) await deleteRender?.();
}

/** What `destroy` would do, and why it would refuse. It writes nothing. */
export async function planDestroy(run: Run, options: DestroyOptions): Promise<DestroyPlanReport> {
  const stored = await loadInventory(run, "read");
  const plan = await planRemovals(run, stored, options);
  return {
    changes: changesOf(plan, { stack: run.stack, redactor: run.client.redactor }, false),
    problems: [...plan.problems, ...problemsApart(plan), ...plan.confirmations],
    values: {},
    owned: ownerIn(stored.inventory) === options.owner,
  };
}

async function planRemovals(run: Run, stored: Stored, options: DestroyOptions): Promise<Plan> {
  if (options.owner !== undefined && ownerIn(stored.inventory) !== options.owner) {
    const reason = stored.exists ? "it belongs to another resource now" : "it has no inventory in the cluster";
    run.client.emit({ type: "warning", text: `Nothing of the stack ${run.stack.name} is deleted: ${reason}.` });
    return emptyPlan([...stored.inventory.entries.values()]);
  }
  const { removals, staying, mapper } = await select(run, stored, options.objects);
  const [shared] =
    run.derivation && options.objects.length === 0 ? refuseSharedDestroy(removals, run.derivation, run.stack) : [];
  if (shared) throw new Failure(shared);
  const leaving = options.objects.length === 0 ? removals.map(keepingHookSecret) : removals;
  const plan = await withImpact(
    run,
    { steps: [], removals: retainingNeeded(leaving, staying, run.stack), staying, pruning: false },
    mapper,
    options.allowDelete,
  );
  const occupied = !stored.exists && plan.removals.find(({ note, allowed }) => note && !allowed);
  if (occupied) throw inventoryLost(run);
  const { render } = options;
  return options.objects.length === 0 && options.hooks !== false
    ? withDeleteHooks(
        run,
        plan,
        stored,
        render && (async () => (await loadWith(run, render, { purpose: "read", takeOver: [] })).manifests),
      )
    : plan;
}

export function forget(run: Run, objects: string[]): Promise<Report> {
  return transact(run, {
    async plan(stored) {
      const { removals: chosen, staying } = await select(run, stored, objects);
      const removals = chosen.map((removal): Removal => {
        if (removal.resource) return markedIfAtRisk(forgetting(removal), staying);
        // The way out for an object whose API is gone for good: its marks cannot be reached, so they stay.
        if (removal.action !== "untrack")
          run.client.emit({
            type: "warning",
            object: removal.entry.id,
            text: "Its kind is not served, so it is only taken off the inventory.",
          });
        return { ...removal, action: "untrack" };
      });
      return { ...emptyPlan(staying), removals };
    },
    execute: (plan, progress) =>
      endingRender(run, progress, () => tearDown(run, plan, progress, { waitForLast: true })),
  }).then(reportOf);
}

async function select(
  run: Run,
  stored: Stored,
  objects: string[],
): Promise<{ removals: Removal[]; staying: Entry[]; mapper: RestMapper }> {
  const { client, stack } = run;
  const discovery = await run.discovery;
  const entries = [...stored.inventory.entries.values()];
  const mapper = mapperOf(entries, discovery, stack);
  if (objects.length > 0 && !stored.exists) throw unknownStack(run);
  const named = new Set(resolveKnown(objects, mapper, `the stack ${stack.name}`).map(keyOf));
  const isChosen = ({ id }: Entry): boolean => objects.length === 0 || named.has(keyOf(id));
  const chosen = await withChartCrdsMarked(run, stored, entries.filter(isChosen));

  const home = homeEntry(stack);
  const unrecorded = objects.length === 0 && !stored.inventory.entries.has(keyOf(home.id)) ? [home] : [];
  client.emit({ type: "activity", text: "Reading the cluster" });
  const liveStates = await fetchEntries(client, stack, discovery, [...chosen, ...unrecorded], { optional: true });
  const found = unrecorded.filter(({ id }) => isOwnedBy(liveIn(liveStates.get(keyOf(id))) ?? {}, stack));
  if (!stored.exists && found.length === 0) throw unknownStack(run);
  return {
    removals: removalsOf([...chosen, ...found], discovery, liveStates, stack),
    staying: entries.filter((entry) => !isChosen(entry)),
    mapper,
  };
}
