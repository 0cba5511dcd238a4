// What every run that writes has around its tasks: consent, the lock, the inventory and the history.
import { ApiError, isNamespaceGone, isTransient } from "../../kube/api-error.ts";
import { discover } from "../../kube/discovery.ts";
import { problemsOf } from "../../kube/explain.ts";
import { Failure } from "../../model/errors.ts";
import type { Revision } from "../../model/history.ts";
import { versionOf } from "../../model/object.ts";
import type { Plan } from "../../model/plan.ts";
import type { Report } from "../../model/result.ts";
import { inventoryId } from "../../model/stack.ts";
import type { Task } from "../../model/task.ts";
import type { Review } from "../operation.ts";
import { changesOf } from "../plan/changes.ts";
import { inventoryAhead, mayWrite } from "../plan/entries.ts";
import { faultsOf } from "../plan/planner.ts";
import { tasksBeforeLock } from "../plan/tasks.ts";
import { changeContextOf, started, type Run } from "../run.ts";
import { readInventoryConfigMap, type InventoryConfigMap } from "../store/inventory-config-map.ts";
import { inventoryWriter } from "../store/inventory-files.ts";
import { configMapRefused, loadInventory, type StoredStack } from "../store/inventory.ts";
import { holderOf, takeLock, type Lock } from "../store/lock.ts";
import { recorderFor, type Recorder, type Release } from "../store/recorder.ts";
import { addProblems, inventoryText, reportOf, startProgress, type Progress } from "./progress.ts";
import { runTasks } from "./runner.ts";

/** A run that has been planned. */
export interface Work {
  plan: Plan;
  /** Called once the plan has no faults, and before anyone is asked. It may still refuse the run by throwing. */
  prepare(): Promise<PreparedWork>;
}

export interface PreparedWork {
  tasks: Task[];
  render?: Progress["render"];
  /** What the run's revision is to hold. Without it, none is recorded. */
  release?: Release;
  /** Called after the tasks, with those that succeeded, while the run still holds the lock. */
  finish?(progress: Progress, succeeded: Task[]): Promise<void>;
}

export interface TransactionResult extends Report {
  /** Whether the run got as far as storing the inventory. Until then it writes at most the home Namespace. */
  began: boolean;
}

/**
 * Plans, asks for consent, stores in the inventory all that may come to exist, runs the tasks under the lock, and stores
 * the inventory again however they end. If another run comes between the plan and the lock, it plans again.
 */
export async function transact(
  run: Run,
  planWork: (stored: StoredStack) => Promise<Work>,
  first?: Promise<StoredStack>,
): Promise<TransactionResult> {
  const { client, operation, stack } = run;
  for (let loading = first; ; loading = undefined) {
    const stored = await (loading ?? loadInventory(run, "write"));
    // The run that held the lock may have installed kinds.
    if (stored.waited) run.discovery = started(discover(client));
    const work = await planWork(stored);
    const { plan } = work;
    for (const warning of plan.warnings) operation.emit({ type: "warning", ...warning });
    const faults = faultsOf(plan);
    if (faults.length + plan.confirmations.length === 0 || (await isStillCurrent(run, stored))) {
      if (faults.length > 0) throw new Failure([...faults, ...plan.confirmations]);
      const prepared = await work.prepare();
      await obtainConsent(run, plan);
      const result = await carryOut(run, stored, plan, prepared);
      if (result) return result;
    }
    if (operation.clock.now() > operation.deadline) {
      const message = "Other runs kept taking this stack's lock.";
      throw new Failure({ object: inventoryId(stack), message, next: "Run again.", timedOut: true });
    }
    run.discovery = started(discover(client));
    run.prefetch = undefined;
  }
}

async function obtainConsent(run: Run, plan: Plan): Promise<void> {
  const { operation, approve } = run;
  const { confirmations, dataLost } = plan;
  const changes: Review["changes"] = (options) => changesOf(plan, changeContextOf(run), options?.diffs ?? false);
  const consented = await operation.untimed(() => approve?.({ changes, confirmations, dataLost }));
  operation.signal.throwIfAborted();
  if (!consented && confirmations.length > 0) throw new Failure(confirmations);
}

/**
 * Whether no other run has written the inventory since it was read. A plan that is about to be refused may only have
 * seen another run's work half done. For a plan that goes ahead, taking the lock checks the same.
 */
async function isStillCurrent({ client, stack, inCluster }: Run, { configMap }: StoredStack): Promise<boolean> {
  const version = (seen: InventoryConfigMap | undefined): string | undefined => seen && versionOf(seen.object);
  return !inCluster || version(await readInventoryConfigMap(client, stack)) === version(configMap);
}

/** Undefined if another run came between the plan and the lock. */
async function carryOut(
  run: Run,
  stored: StoredStack,
  plan: Plan,
  work: PreparedWork,
): Promise<TransactionResult | undefined> {
  const { client, stack } = run;
  const { release } = work;
  const chartRevision = release?.chart?.revision ?? stored.inventory.chartRevision;
  const progress = startProgress(plan, { ...inventoryAhead(stored.inventory, plan), chartRevision }, work.render);
  const recorder = recorderFor(run, stored);
  const fileWriter = stored.file && inventoryWriter(run.host.cwd, stored.file);
  const writeFile = (text: string): void => fileWriter?.({ ...progress.inventory, server: client.server, stack }, text);
  const ahead = inventoryText(run, progress.inventory);
  writeFile(ahead);

  let began = false;
  try {
    await runTasks(run, tasksBeforeLock(plan, stack.namespace), progress);
    if (progress.problems.length > 0) throw new Failure(progress.problems);
    const records = run.inCluster && release !== undefined && (await recorder.begin(plan, release));
    if (run.inCluster && (records || !isIdle(run, stored, progress, ahead))) {
      const lock = await lockFor(run, stored, plan, ahead, recorder);
      if (lock === "taken") return undefined;
      progress.lock = lock;
      if (lock) recorder.store(lock);
    }
    began = true;
    const succeeded = await runTasks(run, work.tasks, progress);
    await work.finish?.(progress, succeeded);
  } catch (error) {
    addProblems(progress, problemsOf(error));
    // The run wrote nothing, so the file must not name objects that it only meant to create.
    if (!began && progress.changes.size === 0) progress.inventory = stored.inventory;
  } finally {
    // The file is written first: that needs no server, and the next run may start as soon as the lock is free.
    const text = inventoryText(run, progress.inventory);
    try {
      writeFile(text);
    } catch (error) {
      progress.problems.push(...problemsOf(error));
    }
    await unlock(run, progress, recorder, text);
  }
  return { ...reportOf(progress), began };
}

/** Whether the run has nothing to do, not even to update the inventory ConfigMap. Such a run takes no lock. */
function isIdle(run: Run, { configMap }: StoredStack, { plan, inventory: ahead }: Progress, text: string): boolean {
  // The text differs, with no need to store it, if the last run reached this server by another address.
  const isSame = ({ inventory, text: stored }: InventoryConfigMap): boolean =>
    stored === text || (inventory !== undefined && inventoryText(run, inventory) === text);
  const isCurrent = configMap ? isSame(configMap) && !holderOf(configMap) : ahead.entries.size === 0;
  return isCurrent && !mayWrite(plan);
}

/** "taken" if another run came first. Undefined if there is nowhere to keep a lock. */
async function lockFor(
  { client, stack }: Run,
  { configMap }: StoredStack,
  plan: Plan,
  text: string,
  recorder: Recorder,
): Promise<Lock | "taken" | undefined> {
  try {
    const lock = await takeLock(client, stack, configMap, text, recorder.fields);
    if (!lock) return "taken";
    // The list of revisions goes with the home Namespace, and nothing else knows of their parts in other namespaces.
    return { ...lock, expectLoss: () => recorder.deleteAll().then(() => lock.expectLoss()) };
  } catch (error) {
    if (!(error instanceof ApiError) || isTransient(error)) throw error;
    // The ConfigMap went with the home Namespace. What the inventory file lists elsewhere must still be removable.
    if (isNamespaceGone(error) && plan.steps.length === 0) return undefined;
    throw configMapRefused(error, stack);
  }
}

/** Ends the revision, stores the inventory and frees the lock. A stack with no objects left loses all three. */
async function unlock(run: Run, progress: Progress, recorder: Recorder, text: string): Promise<void> {
  const { lock, inventory, changes, problems } = progress;
  if (!lock) return;
  const isEmpty = inventory.entries.size === 0;
  await (isEmpty ? recorder.deleteAll() : recorder.end(outcomeOf(run, progress), [...changes.values()], lock));
  await lock.release(isEmpty ? undefined : text).catch((error: unknown) => {
    const message = `The lock was not released. ${problemsOf(error)[0]?.message}`;
    problems.push({
      object: inventoryId(run.stack),
      message,
      next: "It expires by itself, and nothing is lost. Run again.",
    });
  });
}

function outcomeOf({ operation }: Run, { problems, rolledBack }: Progress): Revision["outcome"] {
  if (problems.length === 0) return "succeeded";
  return operation.signal.aborted ? "interrupted" : rolledBack ? "rolled-back" : "failed";
}
