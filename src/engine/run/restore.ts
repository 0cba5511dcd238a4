// The `restore` task: puts back what a failed apply changed, from the objects as that run read them. It needs no history.
import { problemsOf } from "../../kube/explain.ts";
import { createObject } from "../../kube/objects.ts";
import { mergePatch, withPatchedPlaces } from "../../merge/wire-patch.ts";
import type { Change } from "../../model/change.ts";
import { groupBy } from "../../model/collections.ts";
import { Failure } from "../../model/errors.ts";
import { holdsData, isCrd } from "../../model/kinds.ts";
import { groupKind, uidOf, type KubeObject } from "../../model/object.ts";
import { liveOrThrow } from "../../model/observation.ts";
import { stepFor, type Plan, type Step } from "../../model/plan.ts";
import type { Task } from "../../model/task.ts";
import { fetchOne } from "../observe/fetch.ts";
import { mayRollBackCrd } from "../observe/server-checks.ts";
import { writeOfStep } from "../plan/destructive-writes.ts";
import { refusalFor } from "../plan/judge.ts";
import { stageOf } from "../plan/order.ts";
import type { Run } from "../run.ts";
import { deleteAndWait } from "../wait/deletion.ts";
import { targetOf, waitGroup } from "../wait/group.ts";
import type { WaitTarget } from "../wait/wait.ts";
import type { Progress } from "./progress.ts";
import { recheckOf } from "./recheck.ts";
import { beforeRereading, update } from "./update.ts";

export async function restoreObjects(
  run: Run,
  { steps, wait }: Task & { type: "restore" },
  progress: Progress,
): Promise<void> {
  const rollouts: WaitTarget[] = [];
  run.waiter.writes = { areInFlight: () => false, rollouts: () => rollouts };
  const restoreOne = async (step: Step): Promise<void> => {
    try {
      const known = await restoreObject(run, progress.plan, step);
      progress.restored.add(step.item.key);
      if (!known) return;
      rollouts.push({ ...targetOf(step.item), known, written: true });
      const change = markUndone(progress, step.item.key, "restored");
      if (change) run.operation.emit({ type: "done", change: { ...change, action: "update" } });
    } catch (error) {
      progress.problems.push(...problemsOf(error, { object: step.item.id, holdsSecrets: true }));
    }
  };
  for (const stage of groupBy(steps, ({ item }) => String(stageOf(item))).values())
    await Promise.all(stage.map(restoreOne));
  const waits = waitGroup(run, true);
  await Promise.all((wait ? rollouts : []).map((target) => waits.untilReady(target)));
  progress.problems.push(...(await waits.problems()));
}

/** Adds to the report of a change what undoing it came to. */
export function markUndone(
  { changes }: Progress,
  key: string,
  result: "restored" | "deleted" | "left",
): Change | undefined {
  const change = changes.get(key);
  if (change) changes.set(key, { ...change, reasons: [{ type: "undone", result }] });
  return changes.get(key);
}

/** The object once the fields that the step wrote are back. Undefined if there was nothing to put back. */
async function restoreObject(run: Run, plan: Plan, step: Step): Promise<KubeObject | undefined> {
  const { client, operation, stack } = run;
  const { item, live: old, desired: sent, action } = step;
  for (let attempt = 0; old && sent; attempt++) {
    const live = liveOrThrow(await fetchOne(client, item));
    const isReplaced = uidOf(live ?? {}) !== uidOf(old);
    if (isReplaced && action !== "replace") return undefined;
    if (isReplaced && (groupKind(item.id) === "Job.batch" || holdsData(item.id, old))) {
      const cause = holdsData(item.id, old) ? "its data cannot be brought back" : "the earlier Job would run again";
      operation.emit({ type: "warning", object: item.id, text: `It was replaced, and is not rolled back: ${cause}.` });
      return undefined;
    }
    const desired = live && !isReplaced ? withPatchedPlaces(live, mergePatch(old, sent) ?? {}, old) : recreated(old);
    if (live && !mergePatch(live, desired)) return undefined;
    if (live && isCrd(item.id) && !(await mayRollBackCrd(run, desired, live))) return undefined;

    const write = writeOfStep(
      stepFor(item, isReplaced ? "replace" : "update", { live, desired, patches: true }),
      stack,
    );
    const verdict = write && (await recheckOf(run, plan, await run.discovery, [])(write, {}));
    if (verdict && verdict.decision !== "proceed") throw new Failure(refusalFor(verdict));
    try {
      if (live && !isReplaced) return await update(client, item, live, desired, attempt);
      if (live) await deleteAndWait(run, item, live);
      return await createObject(client, item.resource, desired);
    } catch (error) {
      await beforeRereading(client, error, item.id.name, attempt);
    }
  }
  return undefined;
}

/** The old object without what the server set, so that it can be created again. */
function recreated(old: KubeObject): KubeObject {
  const { name, namespace, labels, annotations, ownerReferences } = old.metadata;
  return { ...old, metadata: { name, namespace, labels, annotations, ownerReferences }, status: undefined };
}
