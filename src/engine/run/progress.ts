// What the tasks of one run share.
import type { Change } from "../../model/change.ts";
import type { Problem } from "../../model/errors.ts";
import type { Inventory } from "../../model/inventory.ts";
import type { KubeObject } from "../../model/object.ts";
import type { Plan, Removal, Step } from "../../model/plan.ts";
import type { Report } from "../../model/result.ts";
import type { Run } from "../run.ts";
import { formatInventory } from "../store/inventory-format.ts";
import type { Lock } from "../store/lock.ts";
import type { Wait } from "../wait/wait.ts";

/** What a run has done so far. It is stored and reported however the run ends. */
export interface Progress {
  plan: Plan;
  inventory: Inventory;
  /** What users are told. A hook's key starts with its event, and any other is `keyOf`. */
  changes: Map<string, Change>;
  problems: Problem[];
  /** By key: the steps that have been carried out, including those that left their object unchanged. */
  applied: Map<string, AppliedStep>;
  /** By key: the plan's removals, each as it has turned out if it has been carried out. */
  removals: Map<string, Removal>;
  /** By key: the waits for readiness that have ended. Those for dependencies end before the last write. */
  awaited: Map<string, Wait>;
  /** The keys of the CRDs that have been seen to be established. */
  established: Set<string>;
  /** The keys of the steps that have been put back after a failure. */
  restored: Set<string>;
  /** Absent before the lock is taken, in a run with nothing to write, and for a stack with only a local inventory. */
  lock?: Lock;
  /** The writes to a chart's stored render that the run's tasks call for. */
  render: { store?: () => Promise<void>; delete?: () => Promise<void> };
  /** Set once `--rollback-on-failure` has acted: whether it put back all that it may. */
  rolledBack?: boolean;
}

export interface AppliedStep {
  /** As it turned out, which differs from the plan if the object changed meanwhile. */
  step: Step;
  /** The object as the server then held it. A Job that has removed itself has none. */
  object?: KubeObject;
}

export function startProgress(plan: Plan, inventory: Inventory, render: Progress["render"] = {}): Progress {
  return {
    plan,
    inventory,
    changes: new Map(),
    problems: [],
    applied: new Map(),
    removals: new Map(plan.removals.map((removal) => [removal.key, removal])),
    awaited: new Map(),
    established: new Set(),
    restored: new Set(),
    render,
  };
}

export function recordChange({ operation }: Run, { changes }: Progress, key: string, change: Change | undefined): void {
  if (!change) return;
  changes.set(key, change);
  if (change.action !== "unchanged") operation.emit({ type: "done", change });
}

/** Stores the inventory now, for what must not be lost if the run is killed. */
export async function saveInventory(run: Run, progress: Progress): Promise<void> {
  await progress.lock?.save(() => inventoryText(run, progress.inventory));
}

export function inventoryText({ client, stack }: Run, inventory: Inventory): string {
  return formatInventory({ ...inventory, server: client.server, stack });
}

export function reportOf({ changes, problems, rolledBack }: Progress): Report {
  return { changes: [...changes.values()], problems, values: {}, rolledBack };
}

/** Adds and returns the problems that the run has not noted yet. Many failed requests can share one problem. */
export function addProblems({ problems }: Progress, found: Problem[]): Problem[] {
  const added = found.filter((problem) => !problems.includes(problem));
  problems.push(...added);
  return added;
}
