// Puts back what a failed apply changed, from the objects as that run read them. So it needs no history.
import { discover } from "../../kube/discovery.ts";
import { problemsOf } from "../../kube/explain.ts";
import { createObject } from "../../kube/objects.ts";
import { mergePatch, withPatchedPlaces } from "../../merge/wire-patch.ts";
import { groupBy } from "../../model/collections.ts";
import { Failure, type Problem } from "../../model/errors.ts";
import { holdsData, isContainer, isCrd } from "../../model/kinds.ts";
import { groupKind, nameOf, uidOf, type KubeObject } from "../../model/object.ts";
import { liveOrThrow } from "../../model/observation.ts";
import type { Removal, Step } from "../../model/plan.ts";
import { mapperOf } from "../inventory/existing-stack.ts";
import type { Lock } from "../inventory/lock.ts";
import type { Stored } from "../inventory/store.ts";
import { mayDowngrade } from "../observe/crd-downgrade.ts";
import { withImpact } from "../observe/dependents.ts";
import { fetchEntries } from "../observe/entries.ts";
import { fetchOne } from "../observe/fetch.ts";
import type { ResolvedManifests } from "../plan/desired.ts";
import { stageOf } from "../plan/order.ts";
import { isEmpty, only } from "../plan/policy.ts";
import { removalsOf, retainingNeeded } from "../plan/removals.ts";
import { refusalFor } from "../plan/verdicts.ts";
import { writeOfStep } from "../plan/writes.ts";
import type { Outcome, Run } from "../run.ts";
import { deleteAndWait } from "../wait/deletion.ts";
import { targetOf, waitGroup } from "../wait/group.ts";
import type { WaitTarget } from "../wait/wait.ts";
import type { Applying } from "./apply-steps.ts";
import { runHooks } from "./hooks.ts";
import { recheckOf } from "./recheck.ts";
import { goesFirst } from "./roll-out.ts";
import { tearDown } from "./teardown.ts";
import { newHooks, restoreTracked, withRollbackHooks } from "./undo-hooks.ts";
import { beforeRereading, update } from "./write.ts";

interface UndoContext {
  /** The inventory that the run began with. */
  stored: Stored;
  resolved: ResolvedManifests;
  hooks: boolean;
  wait: boolean;
  lock?: Lock;
}

/** Adds a note on how it went to the run's problems, ahead of the failure's own diagnosis. */
export async function undo(run: Run, applying: Applying, context: UndoContext): Promise<void> {
  const { progress } = applying;
  const left = await putBack(run, applying, context).catch(problemsOf);
  const lineOf = ({ object, message }: Problem): string => (object ? `${nameOf(object)}: ${message}` : message);
  progress.rolledBack = left.length === 0;
  progress.problems.unshift({
    message: left.length === 0 ? "The apply was rolled back." : "The apply was not wholly rolled back:",
    details: left.flatMap((problem) => [lineOf(problem), ...(problem.details ?? []).map((line) => `  ${line}`)]),
    next: left.length === 0 ? undefined : "See what runs now with tfk8s status.",
    aside: true,
    timedOut: progress.problems.every(({ timedOut }) => timedOut),
  });
}

/** Gives what could not be put back, or did not become ready again. */
async function putBack(run: Run, applying: Applying, context: UndoContext): Promise<Problem[]> {
  const { stored, resolved, wait, lock } = context;
  const before = stored.inventory.entries;
  const { client, waiter } = run;
  const { plan, applied, progress } = applying;
  client.restartTimeout();
  client.emit({ type: "notice", text: "The apply failed, so it is being rolled back." });
  // A write that ended in an error may have landed all the same.
  const steps = plan.steps
    .map((step) => applied.get(step.item.key)?.step ?? step)
    .filter(({ action }) => action !== "unchanged");
  for (const { key, entry } of plan.removals.filter(goesFirst))
    if (progress.changes.get(key)?.action === "delete")
      client.emit({ type: "warning", object: entry.id, text: "It was deleted, and is not brought back." });
  const problems: Problem[] = [];
  const rollouts: WaitTarget[] = [];
  const hooked = context.hooks ? await withRollbackHooks(run, plan, stored, resolved) : { ...plan, hooks: undefined };
  const hooks = { ...applying, plan: hooked, progress: { ...progress, problems } };
  if (!(await runHooks(run, "pre-rollback", hooks))) return problems;
  waiter.writes = { areInFlight: () => false, rollouts: () => rollouts };

  for (const stage of groupBy(steps, ({ item }) => String(stageOf(item))).values())
    await Promise.all(
      stage.map(async (step) => {
        const { key } = step.item;
        try {
          const known = step.action === "create" ? undefined : await restore(run, applying, step);
          if (known) rollouts.push({ ...targetOf(step.item), known, written: true });
          if (known) note(run, progress, key, "rolled back");
          if (step.action !== "create" && !before.has(key)) progress.inventory.entries.delete(key);
          const entry = before.get(key);
          if (step.item.chartCrd && entry) progress.inventory.entries.set(key, entry);
        } catch (error) {
          problems.push(...problemsOf(error, { object: step.item.id, secretive: true }));
        }
      }),
    );
  const waits = waitGroup(run, true);
  await Promise.all((wait ? rollouts : []).map((target) => waits.untilReady(target)));
  problems.push(...(await waits.problems()));
  // The new Pods may still run, and need what was made for them.
  if (problems.length > 0 || !(await runHooks(run, "post-rollback", hooks))) return problems;
  const created = steps.filter(
    ({ action, item }) =>
      action === "create" && (before.get(item.key)?.absent ?? before.get(item.key)?.pending ?? !before.has(item.key)),
  );
  restoreTracked(plan, stored, progress);
  return removeCreated(
    run,
    progress,
    new Set([...created.map(({ item }) => item.key), ...newHooks(plan, stored)]),
    lock,
  );
}

/** The object as it is once the step's fields are back. Undefined if there was nothing to put back. */
async function restore(run: Run, { plan }: Applying, step: Step): Promise<KubeObject | undefined> {
  const { client, stack } = run;
  const { item, live: old, desired: sent, action } = step;
  for (let attempt = 0; old && sent; attempt++) {
    const live = liveOrThrow(await fetchOne(client, item));
    const isReplaced = uidOf(live ?? {}) !== uidOf(old);
    if (isReplaced && action !== "replace") return undefined;
    if (isReplaced && (groupKind(item.id) === "Job.batch" || holdsData(item.id, old))) {
      const reason = holdsData(item.id, old) ? "its data cannot be brought back" : "the earlier Job would run again";
      return void client.emit({
        type: "warning",
        object: item.id,
        text: `It was replaced, and is not rolled back: ${reason}.`,
      });
    }
    const desired = live && !isReplaced ? withPatchedPlaces(live, mergePatch(old, sent) ?? {}, old) : recreated(old);
    if (live && !mergePatch(live, desired)) return undefined;
    if (live && isCrd(item.id) && !(await mayDowngrade(client, desired, live))) return undefined;

    const write = writeOfStep({ item, action: isReplaced ? "replace" : "update", live, desired, shared: true }, stack);
    const verdict = write && (await recheckOf(run, plan, await run.discovery, [])(write, {}));
    if (verdict && verdict.decision !== "proceed") throw new Failure(refusalFor(verdict));
    try {
      if (live && !isReplaced) return await update(client, item, live, desired, attempt);
      if (live) await deleteAndWait(run, item, uidOf(live));
      return await createObject(client, item.resource, desired);
    } catch (error) {
      await beforeRereading(client, error, item.id.name, attempt);
    }
  }
  return undefined;
}

function recreated(old: KubeObject): KubeObject {
  const { name, namespace, labels, annotations, ownerReferences } = old.metadata;
  return { ...old, metadata: { name, namespace, labels, annotations, ownerReferences }, status: undefined };
}

/** What holds data or would take some along stays in the stack. */
async function removeCreated(run: Run, outcome: Outcome, keys: Set<string>, lock?: Lock): Promise<Problem[]> {
  const { client, stack } = run;
  const { entries } = outcome.inventory;
  const created = [...keys].flatMap((key) => entries.get(key) ?? []);
  if (created.length === 0) return [];
  // The run may have installed kinds.
  const discovery = await (run.discovery = discover(client));
  const liveStates = await fetchEntries(client, stack, discovery, created, { optional: true });
  let removals = removalsOf(created, discovery, liveStates, stack);
  for (const { key, action, entry } of removals) if (action === "untrack" && !entry.ran) entries.delete(key);

  const mustStay = ({ action, entry, live, impact }: Removal): boolean =>
    action === "orphan" ||
    (!isContainer(entry.id) && holdsData(entry.id, live)) ||
    (impact !== undefined && !isEmpty(only(impact)));
  for (;;) {
    const leaving = new Set(removals.map(({ key }) => key));
    const staying = [...entries].flatMap(([key, entry]) => (leaving.has(key) ? [] : entry));
    const draft = { steps: [], removals: retainingNeeded(removals, staying, stack), staying, pruning: false };
    const plan = await withImpact(run, draft, mapperOf(created, discovery, stack), []);
    const kept = new Set(plan.removals.filter(mustStay).map(({ key }) => key));
    for (const { key, entry } of plan.removals.filter(mustStay)) {
      note(run, outcome, key, "not rolled back");
      client.emit({
        type: "warning",
        object: entry.id,
        text: entry.chartCrd
          ? "It stays, since it is from a chart's crds/, and shared."
          : "It stays in the stack, since it holds data or is marked to be kept.",
      });
    }
    removals = removals.filter(({ key }) => !kept.has(key));
    if (kept.size > 0) continue;
    const teardown: Outcome = { ...outcome, changes: new Map(), problems: [] };
    await tearDown(run, plan, teardown, { lock, waitForLast: true });
    for (const [key, { action }] of teardown.changes)
      note(run, outcome, key, action === "delete" ? "deleted again" : "not rolled back");
    return teardown.problems;
  }
}

function note({ client }: Run, { changes }: Outcome, key: string, text: string): void {
  const change = changes.get(key);
  if (change) changes.set(key, { ...change, note: text });
  if (change && text === "rolled back")
    client.emit({ type: "done", change: { ...change, action: "update", note: text } });
}
