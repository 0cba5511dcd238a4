// A run is a list of tasks. engine/plan/tasks.ts makes the list, and engine/run/runner.ts carries it out from first to
// last, stopping after a task that fails.
import type { HookObject } from "./desired.ts";
import type { Problem } from "./errors.ts";
import type { HookEvent } from "./hooks.ts";
import type { KubeObject, ObjectId } from "./object.ts";
import type { HelmRelease, HookStep, Removal, Step } from "./plan.ts";

export type Task =
  /** Writes these Namespaces at once, since the lock or a chart's render is to be stored in them. */
  | { type: "create-namespaces"; steps: Step[] }
  /**
   * Writes objects, as many at a time as their stages and dependencies allow. While a webhook holds up a write, a broken
   * Pod of that webhook fails the task. With `watchesWorkloads`, so does that of any other workload.
   */
  | { type: "write"; steps: Step[]; watchesWorkloads: boolean }
  /** Waits until these CRDs, which an earlier task wrote, are established. */
  | { type: "wait-for-crds"; keys: string[] }
  /** Dry-runs custom resources against CRDs that the run has just written. */
  | { type: "dry-run"; steps: Step[]; followsUpdate: boolean }
  /**
   * Waits until every applied object is ready, changed or not. `gatesPrune` is true if a prune follows. `laterHooks`
   * are only named in the problems, if the wait fails.
   */
  | { type: "wait-until-ready"; gatesPrune: boolean; laterHooks: HookStep[] }
  /** Runs hooks one after another, and then deletes those whose delete policy says so. */
  | { type: "run-hooks"; steps: HookStep[] }
  /** Reports the new or changed hooks that do not run now. It writes nothing. */
  | { type: "report-stored-hooks"; steps: Step<HookObject>[] }
  /** Waits for the Pods of these workloads that are shutting down, and may still use one of the objects `toBeDeleted`. */
  | { type: "wait-for-old-pods"; workloads: KubeObject[]; toBeDeleted: ObjectId[] }
  /** Takes objects out of the stack. Each round must be gone before the next begins. */
  | RemoveTask
  /** Puts back the fields that these steps of a failed run wrote, and maybe waits until the objects are ready again. */
  | { type: "restore"; steps: Step[]; wait: boolean }
  /** Does nothing. `--rollback-on-failure` undoes only a failure that comes before this task. */
  | { type: "end-rollout" }
  /** Fails the run for reasons that were known from the start, but must not hold back the tasks before it. */
  | { type: "fail"; problems: Problem[] }
  /** Notes in the inventory which event's hooks are due next. */
  | { type: "set-hooks-due"; event: HookEvent }
  /** Notes in the inventory that no hooks are due, and that every chart is installed. */
  | { type: "finish-hooks" }
  /** Takes a delete event off the hooks' entries, so that a repeated destroy does not run those hooks again. */
  | { type: "forget-hook-event"; event: HookEvent }
  /** Notes in the inventory that the Terraform resource has applied the stack with success. */
  | { type: "confirm-owner"; id: string }
  /** Stores the inventory now, for what must not be lost if the run is killed. */
  | { type: "save-inventory" }
  | { type: "store-render" }
  | { type: "delete-render"; onlyIfStackIsEmpty: boolean }
  /** Gives the stack's labels to the objects of a Helm release that the run has not written. */
  | { type: "relabel-release"; release: HelmRelease }
  /** Deletes Helm's records of a release. */
  | { type: "delete-release"; release: HelmRelease };

export interface RemoveTask {
  type: "remove";
  rounds: Removal[][];
  /** Removals that write nothing, and are only reported. */
  unwritten: Removal[];
  /** Whether to wait until the last round is gone too. */
  waitForLast: boolean;
  /** True for a prune: the old Pods of a paused rollout still run, and may use what has left the manifests. */
  skipIfPaused: boolean;
}
