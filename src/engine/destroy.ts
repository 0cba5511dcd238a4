// `destroy` and `forget`. They have no manifests: the inventory says which objects there are.
import { advice, pass } from "../model/advice.ts";
import { Failure } from "../model/errors.ts";
import { eventsOf, runsOn } from "../model/hooks.ts";
import { hookEventsOf, type Entry } from "../model/inventory.ts";
import { isOwnedBy } from "../model/marks.ts";
import { keyOf, nameOf } from "../model/object.ts";
import { liveIn } from "../model/observation.ts";
import { planOf, type Plan, type Removal } from "../model/plan.ts";
import { resolveKnown, type RestMapper } from "../model/reference.ts";
import type { Report } from "../model/result.ts";
import { loadWith, type ManifestLoader } from "./cluster-view.ts";
import { dependentsOfDraft } from "./observe/dependents.ts";
import { fetchEntries } from "./observe/fetch.ts";
import { serverChecksFor } from "./observe/server-checks.ts";
import { prefetchedSince } from "./observe/snapshot.ts";
import {
  isDestroyedWith,
  ownerConflict,
  ownerIn,
  planWithNoChanges,
  warnIfTerraformOwns,
  type OwnerOptions,
} from "./owner.ts";
import { changesOf } from "./plan/changes.ts";
import { confirmAdoption } from "./plan/confirmations.ts";
import { refuseSharedDestroy } from "./plan/derived-name.ts";
import { hookSteps } from "./plan/hooks.ts";
import { allowedBy, judgePlan } from "./plan/judge.ts";
import { faultsOf } from "./plan/planner.ts";
import {
  forgetting,
  homeEntry,
  keepingHookSecret,
  markedIfAtRisk,
  removalsOf,
  retainingNeeded,
} from "./plan/removals.ts";
import { isAdoption } from "./plan/steps.ts";
import { tasksOfDestroy } from "./plan/tasks.ts";
import { changeContextOf, type Observed, type Run } from "./run.ts";
import { transact, type Work } from "./run/transaction.ts";
import { prepareDeletion } from "./store/chart-render.ts";
import { indexIn, keptIn } from "./store/history-index.ts";
import { inventoryLost, loadInventory, mapperOf, unknownStack, type StoredStack } from "./store/inventory.ts";
import { withSharedCrdsMarked } from "./store/revision-format-1.ts";
import { hooksInRender, storedHooks } from "./store/stored-hooks.ts";

export interface DestroyOptions extends OwnerOptions {
  /** With none, the whole stack is destroyed. */
  objects: string[];
  allowDelete: string[];
  /** With false, no hook runs. Nor does one when objects are named. */
  hooks?: boolean;
  /** Gives the manifests from the files, for a delete hook that format 1 stored without its secrets. */
  render?: ManifestLoader;
  observed?: Observed;
}

export interface DestroyPlanReport extends Report {
  /** Whether the stack is the given owner's to delete. */
  owned: boolean;
  /** The claims and volumes whose data would go, by name. */
  dataLost: string[];
}

export function destroy(run: Run, options: DestroyOptions): Promise<Report> {
  const loading = loadInventory(run, "write", run.prefetch?.configMap);
  return transact(run, async (stored) => removalWork(run, stored, await planRemovals(run, stored, options)), loading);
}

/** What `destroy` would do, and why it would refuse. It writes nothing. */
export async function planDestroy(run: Run, options: DestroyOptions): Promise<DestroyPlanReport> {
  const stored = await loadInventory(run, "read", run.prefetch?.configMap);
  const plan = await planRemovals(run, stored, options);
  for (const warning of plan.warnings) run.operation.emit({ type: "warning", ...warning });
  return {
    changes: changesOf(plan, changeContextOf(run), false),
    problems: [...faultsOf(plan), ...plan.confirmations],
    values: {},
    owned: options.owner?.isImported === true || ownerIn(stored.inventory) === options.owner?.id,
    dataLost: plan.dataLost,
  };
}

export function forget(run: Run, objects: string[]): Promise<Report> {
  return transact(run, async (stored) => {
    warnIfTerraformOwns(run, stored.inventory, "Take the objects out of its manifests too.");
    const { removals: chosen, staying } = await select(run, stored, objects);
    // The stack's labels cannot be taken off an object whose API is gone for good, so they stay on it.
    const removals = chosen.map((removal): Removal =>
      removal.resource ? markedIfAtRisk(forgetting(removal), staying) : { ...removal, action: "untrack" },
    );
    const warnings = chosen
      .filter(({ resource, action }) => !resource && action !== "untrack")
      .map(({ entry }) => ({
        object: entry.id,
        text: "Its kind is not served, so it is only taken off the inventory.",
      }));
    return removalWork(run, stored, { ...planOf({ steps: [], removals, staying, pruning: false }), warnings });
  });
}

function removalWork(run: Run, { inventory }: StoredStack, plan: Plan): Work {
  const deletesRender = inventory.chartRevision !== undefined;
  return {
    plan,
    prepare: async () => ({
      tasks: tasksOfDestroy(plan, {
        home: run.stack.namespace,
        resources: (await run.discovery).resources,
        deletesRender,
      }),
      render: { delete: deletesRender ? await prepareDeletion(run) : undefined },
    }),
  };
}

async function planRemovals(run: Run, stored: StoredStack, options: DestroyOptions): Promise<Plan> {
  const { owner } = options;
  if (owner && !(await isDestroyedWith(run, stored, owner))) return planWithNoChanges(stored.inventory);
  const plan = await planDeletions(run, stored, options);
  const conflict = ownerConflict(stored.inventory, run.stack, options);
  return conflict ? { ...plan, confirmations: [conflict, ...plan.confirmations] } : plan;
}

async function planDeletions(run: Run, stored: StoredStack, options: DestroyOptions): Promise<Plan> {
  const { stack, derivation } = run;
  const isWhole = options.objects.length === 0;
  const { removals, staying, mapper } = await select(run, stored, options.objects);
  const [shared] = derivation && isWhole ? refuseSharedDestroy(removals, derivation, stack) : [];
  if (shared) throw new Failure(shared);
  const leaving = retainingNeeded(isWhole ? removals.map(keepingHookSecret) : removals, staying, stack);
  const draft = { steps: [], removals: leaving, staying, pruning: false };
  const plan = judgePlan(draft, await dependentsOfDraft(run, draft), stack, allowedBy(options.allowDelete, mapper));
  // Without an inventory the only removal is the home Namespace, and nobody knows whose its contents are.
  const isEmptyNamespace = ({ action, reasons }: Removal): boolean => action === "delete" && reasons.length === 0;
  if (!stored.exists && !plan.removals.every((removal) => removal.allowed || isEmptyNamespace(removal)))
    throw inventoryLost(run);
  return isWhole && options.hooks !== false ? withDeleteHooks(run, plan, stored, options.render) : plan;
}

/** The removals of the named objects, or of all, before their dependents are known. */
async function select(
  run: Run,
  stored: StoredStack,
  objects: string[],
): Promise<{ removals: Removal[]; staying: Entry[]; mapper: RestMapper }> {
  const { client, operation, stack } = run;
  const discovery = await run.discovery;
  const entries = [...stored.inventory.entries.values()];
  const mapper = mapperOf(entries, discovery, stack);
  if (objects.length > 0 && !stored.exists) throw unknownStack(run);
  const named = new Set(resolveKnown(objects, mapper, `the stack ${stack.name}`).map(keyOf));
  const isChosen = ({ id }: Entry): boolean => objects.length === 0 || named.has(keyOf(id));
  const chosen = await withSharedCrdsMarked(run, stored, entries.filter(isChosen));

  const home = homeEntry(stack);
  const unrecorded = objects.length === 0 && !stored.inventory.entries.has(keyOf(home.id)) ? [home] : [];
  operation.emit({ type: "activity", text: "Reading the cluster" });
  const liveStates = await fetchEntries(client, stack, discovery, [...chosen, ...unrecorded], {
    optional: true,
    earlier: await prefetchedSince(run, stored),
  });
  const found = unrecorded.filter(({ id }) => isOwnedBy(liveIn(liveStates.get(keyOf(id))) ?? {}, stack));
  if (!stored.exists && found.length === 0) throw unknownStack(run);
  return {
    removals: removalsOf([...chosen, ...found], discovery, liveStates, stack),
    staying: entries.filter((entry) => !isChosen(entry)),
    mapper,
  };
}

/** The inventory says which delete hooks there are. Their manifests come from the history, or from a chart's render. */
async function withDeleteHooks(run: Run, plan: Plan, stored: StoredStack, loader?: ManifestLoader): Promise<Plan> {
  const { stack } = run;
  const { inventory, configMap } = stored;
  const wanted = [...inventory.entries.values()].filter((entry) => runsOn(hookEventsOf(entry), "delete"));
  // Without its ConfigMap, the stack was destroyed from elsewhere or went with its Namespace.
  if (wanted.length === 0 || (run.inCluster && !configMap)) return plan;
  const revisions = keptIn(indexIn(configMap?.object)).filter(({ outcome }) => outcome !== "rolled-back");
  const render = loader && (async () => (await loadWith(run, loader, { purpose: "read", takeOver: [] })).manifests);
  const inHistory = await storedHooks(run, revisions, wanted, render);
  const needsRender = "gaps" in inHistory && inventory.chartRevision !== undefined;
  const found = (needsRender ? await hooksInRender(run, wanted) : undefined) ?? inHistory;
  const withoutHooks = advice`To go on without hooks, ${pass("no-hooks")}.`;
  if ("gaps" in found)
    throw new Failure({
      message: "The stack has delete hooks, but no history to take their manifests from:",
      details: [...wanted.map(({ id }) => nameOf(id)), ...found.gaps.slice(0, 1)],
      next: advice`Apply it once with a history, which is kept in Secrets in the cluster. ${withoutHooks}`,
    });

  const events = eventsOf("delete");
  const all = await hookSteps(found.hooks, { stack, events, resumed: inventory.hooksDue }, serverChecksFor(run));
  // An earlier destroy has taken the events that it got through off the entries.
  const steps = all.filter(({ item, event }) => hookEventsOf(inventory.entries.get(item.key))?.includes(event));
  const taken = confirmAdoption(steps.filter((step) => isAdoption(step, stack)));
  const next = advice`Delete hooks need their names, so delete or rename these first. ${withoutHooks}`;
  if (taken) throw new Failure({ ...taken, next, remedy: undefined });
  const otherEntries = steps.flatMap(({ item }) => inventory.entries.get(item.key) ?? []);
  return { ...plan, otherEntries, hooks: { events, steps, recorded: [] } };
}
