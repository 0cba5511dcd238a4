// `--rollback-on-failure`: puts back what a failed apply changed, and deletes what it created.
import { discover } from "../kube/discovery.ts";
import { problemsOf } from "../kube/explain.ts";
import type { Problem } from "../model/errors.ts";
import { eventsOf, runsOn, runsToCompletion } from "../model/hooks.ts";
import { isEmptyImpact, protectedIn } from "../model/impact.ts";
import { hookEventsOf, jobRunOf, wasWritten, type Entry } from "../model/inventory.ts";
import { holdsData, isContainer } from "../model/kinds.ts";
import type { Manifest } from "../model/manifest.ts";
import { keyOf, nameOf } from "../model/object.ts";
import { NO_HOOK_PLAN, type HookPlan, type Plan, type Removal, type Step } from "../model/plan.ts";
import { dependentsOfDraft } from "./observe/dependents.ts";
import { fetchEntries } from "./observe/fetch.ts";
import { serverChecksFor } from "./observe/server-checks.ts";
import { isDeletedBeforeWrites } from "./plan/absent.ts";
import type { ResolvedManifests } from "./plan/desired.ts";
import { hookSteps, UNKNOWN_DIGEST } from "./plan/hooks.ts";
import { judgePlan, NOTHING_ALLOWED } from "./plan/judge.ts";
import { removalsOf, retainingNeeded } from "./plan/removals.ts";
import { tasksForOldPods, tasksOfDestroy, tasksOfUndo } from "./plan/tasks.ts";
import type { Run } from "./run.ts";
import { startProgress, type Progress } from "./run/progress.ts";
import { markUndone } from "./run/restore.ts";
import { runTasks } from "./run/runner.ts";
import { indexIn, keptIn } from "./store/history-index.ts";
import type { StoredStack } from "./store/inventory.ts";
import { storedHooks } from "./store/stored-hooks.ts";

interface UndoOptions {
  /** The stack as the failed run found it. */
  stored: StoredStack;
  resolved: ResolvedManifests;
  runsHooks: boolean;
  wait: boolean;
}

/** Adds a note on how it went to the run's problems, ahead of the failure's own diagnosis. */
export async function undo(run: Run, failed: Progress, options: UndoOptions): Promise<void> {
  const left = await putBack(run, failed, options).catch(problemsOf);
  const lineOf = ({ object, message }: Problem): string => (object ? `${nameOf(object)}: ${message}` : message);
  failed.rolledBack = left.length === 0;
  failed.problems.unshift({
    message: left.length === 0 ? "The apply was rolled back." : "The apply was not wholly rolled back:",
    details: left.flatMap((problem) => [lineOf(problem), ...(problem.details ?? []).map((line) => `  ${line}`)]),
    next: left.length === 0 ? undefined : "See what runs now with tfk8s status.",
    aside: true,
    timedOut: failed.problems.every(({ timedOut }) => timedOut),
  });
}

/** Gives the problems of what could not be put back, or did not become ready again. */
async function putBack(run: Run, failed: Progress, options: UndoOptions): Promise<Problem[]> {
  const { operation } = run;
  const { plan, applied, changes, inventory } = failed;
  const before = options.stored.inventory.entries;
  operation.restartTimeout();
  operation.emit({ type: "notice", text: "The apply failed, so it is being rolled back." });
  for (const { key, entry } of plan.removals.filter(isDeletedBeforeWrites))
    if (changes.get(key)?.action === "delete")
      operation.emit({ type: "warning", object: entry.id, text: "It was deleted, and is not brought back." });

  // Every planned step counts, since a write that ended in an error may have landed all the same.
  const steps = plan.steps.map((step) => applied.get(step.item.key)?.step ?? step);
  const hooks = options.runsHooks ? await rollbackHooks(run, plan, options) : NO_HOOK_PLAN;
  const progress: Progress = { ...failed, problems: [] };
  await runTasks(run, tasksOfUndo(steps, hooks, options.wait), progress);
  for (const key of progress.restored) {
    // An object that the run adopted leaves the stack again, and a shared CRD gets its earlier digest back.
    const entry = before.get(key);
    if (!entry) inventory.entries.delete(key);
    else if (entry.role === "shared") inventory.entries.set(key, entry);
  }
  // After a problem the new Pods may still run, and need what was created for them.
  if (progress.problems.length > 0) return progress.problems;

  const isNew = ({ action, item }: Step): boolean => action === "create" && !wasWritten(before.get(item.key));
  const isNewHook = ({ action, item }: Step): boolean =>
    !before.has(item.key) && (action === "create" || runsToCompletion(item.id));
  const created = [...steps.filter(isNew), ...[...plan.hooks.steps, ...plan.hooks.recorded].filter(isNewHook)];
  restoreOtherEntries(progress, options.stored);
  return deleteCreated(run, progress, new Set(created.map(({ item }) => item.key)));
}

/** The rollback hooks of the last revision that succeeded. With no history, the failed run's own stand in. */
async function rollbackHooks(run: Run, plan: Plan, { stored, resolved }: UndoOptions): Promise<HookPlan> {
  const { entries } = stored.inventory;
  const isRollbackHook = (entry: Entry): boolean => runsOn(hookEventsOf(entry), "rollback");
  const known = [...entries.values()].filter(isRollbackHook);
  if (!stored.installed || (known.length === 0 && !plan.otherEntries.some(isRollbackHook))) return NO_HOOK_PLAN;
  const succeeded = keptIn(indexIn(stored.configMap?.object)).filter(({ outcome }) => outcome === "succeeded");
  const render = (): Promise<Manifest[]> => Promise.resolve(resolved.hooks.map(({ manifest }) => manifest));
  const earlier = await storedHooks(run, succeeded, known, render);
  const events = eventsOf("rollback");
  const hooks = "hooks" in earlier ? earlier.hooks : resolved.hooks;
  return { events, steps: await hookSteps(hooks, { stack: run.stack, events }, serverChecksFor(run)), recorded: [] };
}

/** Gives hooks and absent objects the entries that they had before the run, so that the next plan shows their changes again. */
function restoreOtherEntries({ plan, inventory, changes }: Progress, stored: StoredStack): void {
  const written = new Set([...changes.values()].map(({ id }) => keyOf(id)));
  const changed = new Set(
    [...plan.hooks.steps.filter((step) => step.changed), ...plan.hooks.recorded].map(({ item }) => item.key),
  );
  for (const entry of plan.otherEntries) {
    const key = keyOf(entry.id);
    const old = stored.inventory.entries.get(key);
    if (!inventory.entries.has(key)) continue;
    // A hook's object keeps what the failed run wrote to it, so it matches neither the old manifest nor the new one.
    if (entry.role === "hook" && written.has(key) && (!old || (changed.has(key) && !runsToCompletion(entry.id))))
      inventory.entries.set(key, { ...entry, digest: UNKNOWN_DIGEST });
    else if (old) inventory.entries.set(key, old);
    else inventory.entries.delete(key);
  }
  if (stored.installed || inventory.hooksDue === undefined) inventory.hooksDue = stored.inventory.hooksDue;
  else inventory.hooksDue = inventory.hooksDue.endsWith("-install") ? "pre-install" : "pre-upgrade";
}

async function deleteCreated(run: Run, failed: Progress, keys: Set<string>): Promise<Problem[]> {
  const { inventory, lock } = failed;
  const created = [...keys].flatMap((key) => inventory.entries.get(key) ?? []);
  if (created.length === 0) return [];
  // The run may have installed kinds.
  const { resources } = await (run.discovery = discover(run.client));
  const plan = await planDeletions(run, failed, created);
  const progress = { ...startProgress(plan, inventory), lock };
  const tasks = [
    ...tasksForOldPods(failed.plan.steps, plan.removals),
    ...tasksOfDestroy(plan, { home: run.stack.namespace, resources, deletesRender: false }),
  ];
  await runTasks(run, tasks, progress);
  for (const [key, { action }] of progress.changes) markUndone(failed, key, action === "delete" ? "deleted" : "left");
  return progress.problems;
}

/** An object that holds data, or whose deletion would take data along, stays in the stack. */
async function planDeletions(run: Run, failed: Progress, created: Entry[]): Promise<Plan> {
  const { client, operation, stack } = run;
  const { entries } = failed.inventory;
  const discovery = await run.discovery;
  const liveStates = await fetchEntries(client, stack, discovery, created, { optional: true });
  let removals = removalsOf(created, discovery, liveStates, stack);
  for (const { key, action, entry } of removals) if (action === "untrack" && !jobRunOf(entry)) entries.delete(key);

  const mustStay = ({ action, entry, live, impact }: Removal): boolean =>
    action === "orphan" ||
    (!isContainer(entry.id) && holdsData(entry.id, live)) ||
    (impact !== undefined && !isEmptyImpact(protectedIn(impact)));
  // An object that stays may keep its Namespace or its owner from going, so the rest is judged again.
  for (;;) {
    const leaving = new Set(removals.map(({ key }) => key));
    const staying = [...entries].flatMap(([key, entry]) => (leaving.has(key) ? [] : entry));
    const draft = { steps: [], removals: retainingNeeded(removals, staying, stack), staying, pruning: false };
    const plan = judgePlan(draft, await dependentsOfDraft(run, draft), stack, NOTHING_ALLOWED);
    const kept = plan.removals.filter(mustStay);
    if (kept.length === 0) return plan;
    for (const { key, entry } of kept) {
      markUndone(failed, key, "left");
      const text =
        entry.role === "shared"
          ? "It stays, since it is from a chart's crds/, and shared."
          : "It stays in the stack, since it holds data or is marked to be kept.";
      operation.emit({ type: "warning", object: entry.id, text });
    }
    const keptKeys = new Set(kept.map(({ key }) => key));
    removals = removals.filter(({ key }) => !keptKeys.has(key));
  }
}
