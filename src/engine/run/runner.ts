// The one runner, for apply, rollback, destroy and undoing a failure. It knows how to do each task, and nothing of their order.
import { problemsOf } from "../../kube/explain.ts";
import type { HookEntry, Inventory } from "../../model/inventory.ts";
import type { Task } from "../../model/task.ts";
import { changeOfHook } from "../plan/changes.ts";
import { changeContextOf, type Run } from "../run.ts";
import { waitForOldPods } from "../wait/deletion.ts";
import { runHooks } from "./hooks.ts";
import { addProblems, recordChange, saveInventory, type Progress } from "./progress.ts";
import { removeObjects } from "./remove.ts";
import { restoreObjects } from "./restore.ts";
import { waitForCrds, waitUntilReady } from "./rollout.ts";
import { dryRunAgainstNewCrds, writeStep, writeSteps } from "./write.ts";

/** Carries out the tasks one after another, and stops after one that leaves a problem. Gives the tasks that succeeded. */
export async function runTasks(run: Run, tasks: Task[], progress: Progress): Promise<Task[]> {
  for (const [i, task] of tasks.entries()) {
    await runTask(run, task, progress).catch((error: unknown) => addProblems(progress, problemsOf(error)));
    if (progress.problems.length > 0) return tasks.slice(0, i);
  }
  return tasks;
}

/** A task fails by adding to `progress.problems`, or by throwing. */
async function runTask(run: Run, task: Task, progress: Progress): Promise<void> {
  const { inventory } = progress;
  switch (task.type) {
    case "create-namespaces":
      for (const step of task.steps) await writeStep(run, step, progress);
      return;
    case "write":
      return writeSteps(run, task, progress);
    case "wait-for-crds":
      return waitForCrds(run, task.keys, progress);
    case "dry-run":
      return dryRunAgainstNewCrds(run, task, progress);
    case "wait-until-ready":
      return waitUntilReady(run, task, progress);
    case "run-hooks":
      return runHooks(run, task.steps, progress);
    case "report-stored-hooks":
      for (const step of task.steps)
        recordChange(run, progress, step.item.key, changeOfHook(step, changeContextOf(run)));
      return;
    case "wait-for-old-pods":
      progress.problems.push(...(await waitForOldPods(run, task.workloads, task.toBeDeleted)));
      return;
    case "remove":
      return removeObjects(run, task, progress);
    case "restore":
      return restoreObjects(run, task, progress);
    case "end-rollout":
      return;
    case "fail":
      progress.problems.push(...task.problems);
      return;
    case "set-hooks-due":
      inventory.hooksDue = task.event;
      return;
    case "finish-hooks":
      return endHooks(inventory, (entry) => ({ ...entry, awaitsInstall: false }));
    case "forget-hook-event":
      return endHooks(inventory, (entry) => ({ ...entry, events: entry.events.filter((one) => one !== task.event) }));
    case "confirm-owner":
      inventory.terraform = { ...inventory.terraform, owner: task.id, incomplete: undefined };
      return;
    case "save-inventory":
      return saveInventory(run, progress);
    case "store-render":
      return progress.render.store?.();
    case "delete-render":
      if (task.onlyIfStackIsEmpty && inventory.entries.size > 0) return;
      inventory.chartRevision = undefined;
      return progress.render.delete?.();
    case "relabel-release":
      return (await import("../helm/take-over.ts")).relabelLeftovers(run, task.release, progress);
    case "delete-release":
      return (await import("../helm/take-over.ts")).deleteRecords(run, task.release, progress);
    default:
      return task satisfies never;
  }
}

/** Notes that no hooks are due, and changes each hook's entry. */
function endHooks(inventory: Inventory, change: (entry: HookEntry) => HookEntry): void {
  inventory.hooksDue = undefined;
  for (const [key, entry] of inventory.entries) if (entry.role === "hook") inventory.entries.set(key, change(entry));
}
