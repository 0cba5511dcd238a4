import { writeInventoryFile } from "../inventory/file.ts";
import { formatInventory } from "../inventory/format.ts";
import { holderOf } from "../inventory/lock-state.ts";
import { takeLock, type Lock } from "../inventory/lock.ts";
import { copyRefused, loadInventory, type Stored } from "../inventory/store.ts";
import { hasStatus } from "../kube/api-error.ts";
import { problemsOf } from "../kube/explain.ts";
import { Failure } from "../model/errors.ts";
import type { Inventory } from "../model/inventory.ts";
import type { Plan } from "../model/plan.ts";
import { copyId } from "../model/stack.ts";
import { entriesAhead, mayWrite } from "../plan/entries.ts";
import type { Progress, Run } from "./run.ts";

export interface Transaction {
  /** Throws unless the plan may go ahead. It is asked again if another run comes between it and the lock. */
  plan(stored: Stored): Promise<Plan>;
  /** Makes the home Namespace, without which there is nowhere to put the lock. */
  prepare?(plan: Plan, progress: Progress): Promise<void>;
  execute(plan: Plan, progress: Progress, lock: Lock | undefined): Promise<void>;
}

/** Plans, records what may come to exist, does the work under the lock, and stores the inventory however that ends. */
export async function transact(run: Run, transaction: Transaction, first?: Promise<Stored>): Promise<Progress> {
  const { client, stack } = run;
  const textOf = (inventory: Inventory): string => formatInventory({ ...inventory, server: client.server, stack });

  for (let loading = first; ; loading = undefined) {
    const stored = await (loading ?? loadInventory(client, run, "write"));
    const plan = await transaction.plan(stored);
    const progress: Progress = {
      inventory: { ...stored.inventory, entries: entriesAhead(stored.inventory.entries, plan) },
      changes: new Map(),
      problems: [],
    };
    const ahead = textOf(progress.inventory);
    const copied = stored.copy?.inventory;
    // A run with nothing to do leaves even the copy untouched.
    const needsLock =
      run.inCluster && (mayWrite(plan) || holderOf(stored.copy) !== undefined || !copied || textOf(copied) !== ahead);

    let lock: Lock | undefined;
    if (stored.file) await writeInventoryFile(stored.file, ahead);
    try {
      await transaction.prepare?.(plan, progress);
      if (needsLock) {
        lock = await takeLock(client, stack, stored.copy, ahead).catch((error: unknown) => {
          throw hasStatus(error, 403, 404, 413, 422) ? copyRefused(error, stack) : error;
        });
        if (!lock && Date.now() > client.deadline)
          throw new Failure({
            object: copyId(stack),
            message: "Other runs kept taking this stack's lock.",
            next: "Run again.",
            timedOut: true,
          });
        if (!lock) continue;
      }
      await transaction.execute(plan, progress, lock);
    } catch (error) {
      progress.problems.push(...problemsOf(error));
    } finally {
      const text = progress.inventory.entries.size > 0 ? textOf(progress.inventory) : undefined;
      await lock?.release(text).catch((error: unknown) => {
        const [cause] = problemsOf(error);
        progress.problems.push({
          object: copyId(stack),
          message: `The lock was not released. ${cause?.message}`,
          next: "It expires by itself, and nothing is lost. Run again.",
        });
      });
      if (stored.file) await writeInventoryFile(stored.file, text);
    }
    return progress;
  }
}
