import { ApiError, isNamespaceGone, isTransient } from "../../kube/api-error.ts";
import { discover } from "../../kube/discovery.ts";
import { problemsOf } from "../../kube/explain.ts";
import { Failure, type Problem } from "../../model/errors.ts";
import type { Revision } from "../../model/history.ts";
import type { Inventory } from "../../model/inventory.ts";
import { versionOf } from "../../model/object.ts";
import type { Plan } from "../../model/plan.ts";
import { inventoryId } from "../../model/stack.ts";
import { recorderFor, type Recorder, type Release } from "../history/recorder.ts";
import { readInventoryConfigMap, type InventoryConfigMap } from "../inventory/config-map.ts";
import { inventoryWriter } from "../inventory/file.ts";
import { formatInventory, type StoredInventory } from "../inventory/format.ts";
import { holderOf } from "../inventory/lock-state.ts";
import { takeLock, type Lock } from "../inventory/lock.ts";
import { configMapRefused, loadInventory, type Stored } from "../inventory/store.ts";
import { problemsApart } from "../plan/apart.ts";
import { changesOf } from "../plan/changes.ts";
import { entriesAhead, mayWrite } from "../plan/entries.ts";
import { started, type Outcome, type Run } from "../run.ts";

export interface Transaction {
  /** It is asked again if another run comes between it and the lock. */
  plan(stored: Stored): Promise<Plan>;
  /** Throws if the plan may not go ahead, whatever anyone consents to. */
  check?(plan: Plan): Promise<void>;
  /** What a revision of this run is to hold. Without it, none is recorded. */
  release?(): Release;
  /** Makes the home Namespace, without which there is nowhere to put the lock. */
  prepare?(plan: Plan, outcome: Outcome): Promise<void>;
  execute(plan: Plan, outcome: Outcome, lock: Lock | undefined): Promise<void>;
}

/** Plans, records what may come to exist, does the work under the lock, and stores the inventory however that ends. */
export async function transact(run: Run, transaction: Transaction, first?: Promise<Stored>): Promise<Outcome> {
  const { client, stack } = run;
  for (let loading = first; ; loading = undefined) {
    const stored = await (loading ?? loadInventory(run, "write"));
    // The run that held the lock may have installed kinds.
    if (stored.waited) run.discovery = started(discover(client));
    const plan = await transaction.plan(stored);
    const isRefused = faultsOf(plan).length + plan.confirmations.length > 0;
    if (!isRefused || (await isStillCurrent(run, stored))) {
      if (faultsOf(plan).length > 0) throw new Failure([...faultsOf(plan), ...plan.confirmations]);
      await transaction.check?.(plan);
      await obtainConsent(run, plan);
      const outcome = await carryOut(run, transaction, stored, plan);
      if (outcome) return outcome;
    }
    if (client.clock.now() > client.deadline) {
      const message = "Other runs kept taking this stack's lock.";
      throw new Failure({ object: inventoryId(stack), message, next: "Run again.", timedOut: true });
    }
    run.discovery = started(discover(client));
  }
}

async function obtainConsent({ client, stack, approve }: Run, plan: Plan): Promise<void> {
  const confirmations = plan.confirmations;
  const consented = await client.untimed(() =>
    approve?.({
      changes: (options) => changesOf(plan, { stack, redactor: client.redactor }, options?.diffs ?? false),
      confirmations,
      dataLost: plan.dataLost,
    }),
  );
  client.signal.throwIfAborted();
  if (!consented && confirmations.length > 0) throw new Failure(confirmations);
}

function faultsOf(plan: Plan): Problem[] {
  return [...plan.problems, ...plan.steps.flatMap(({ problem }) => problem ?? []), ...problemsApart(plan)];
}

/** Taking the lock shows this for a plan that goes ahead. One that is refused may have seen another run's work half done. */
async function isStillCurrent({ client, stack, inCluster }: Run, { configMap }: Stored): Promise<boolean> {
  const version = (seen: InventoryConfigMap | undefined): string | undefined => seen && versionOf(seen.object);
  return !inCluster || version(await readInventoryConfigMap(client, stack)) === version(configMap);
}

/** Undefined when another run came between the plan and the lock. */
async function carryOut(run: Run, transaction: Transaction, stored: Stored, plan: Plan): Promise<Outcome | undefined> {
  const hooksDue = plan.hooks ? plan.hooks.events[0] : stored.inventory.hooksDue;
  const release = transaction.release?.();
  const chartRevision = release?.chart?.revision ?? stored.inventory.chartRevision;
  const outcome: Outcome = {
    inventory: { ...stored.inventory, entries: entriesAhead(stored.inventory.entries, plan), hooksDue, chartRevision },
    changes: new Map(),
    problems: [],
  };
  const recorder = recorderFor(run, stored);
  const writeFile = stored.file && inventoryWriter(run.host.cwd, stored.file);
  const ahead = inventoryText(run, outcome.inventory);
  writeFile?.(labelled(run, outcome.inventory), ahead);

  let locked: { lock?: Lock } | undefined;
  try {
    await transaction.prepare?.(plan, outcome);
    const records = run.inCluster && release !== undefined && (await recorder.begin(plan, release));
    if (!records && isIdle(run, stored, plan, ahead, outcome.inventory)) locked = {};
    else locked = await lockFor(run, stored, plan, ahead, recorder);
    if (!locked) return undefined;
    const { lock } = locked;
    if (lock) recorder.store(lock);
    // The index goes with the home Namespace, and nothing else knows of the revisions' parts in other namespaces.
    const expectLoss = (): Promise<void> => recorder.deleteAll().then(() => lock?.expectLoss());
    await transaction.execute(plan, outcome, lock && { ...lock, expectLoss });
  } catch (error) {
    outcome.problems.push(...problemsOf(error));
    // The run never got going, so the file is not to speak of objects that it only meant to make.
    if (!locked && outcome.changes.size === 0) outcome.inventory = stored.inventory;
  } finally {
    // The file comes first: it needs no server, and the next run may start as soon as the lock is free.
    const text = inventoryText(run, outcome.inventory);
    try {
      writeFile?.(labelled(run, outcome.inventory), text);
    } catch (error) {
      outcome.problems.push(...problemsOf(error));
    }
    if (locked?.lock && outcome.inventory.entries.size === 0) await recorder.deleteAll();
    else if (locked?.lock) await recorder.end(endingOf(run, outcome), [...outcome.changes.values()], locked.lock);
    await locked?.lock
      ?.release(outcome.inventory.entries.size > 0 ? text : undefined)
      .catch((error: unknown) => outcome.problems.push(notReleased(run, error)));
  }
  return outcome;
}

function endingOf({ client }: Run, { problems, rolledBack }: Outcome): Revision["outcome"] {
  if (problems.length === 0) return "succeeded";
  return client.signal.aborted ? "interrupted" : rolledBack ? "rolled-back" : "failed";
}

/** A run with nothing to do leaves even the ConfigMap untouched. */
function isIdle(run: Run, { configMap }: Stored, plan: Plan, text: string, ahead: Inventory): boolean {
  // The text differs, with no need to store it, where the last run reached this server by another address.
  const isSame = ({ inventory, text: stored }: InventoryConfigMap): boolean =>
    stored === text || (inventory !== undefined && inventoryText(run, inventory) === text);
  const isCurrent = configMap ? isSame(configMap) && !holderOf(configMap) : ahead.entries.size === 0;
  return isCurrent && !mayWrite(plan);
}

/** Undefined when another run came first. There is no lock where none can exist. */
async function lockFor(
  run: Run,
  { configMap }: Stored,
  plan: Plan,
  text: string,
  recorder: Recorder,
): Promise<{ lock?: Lock } | undefined> {
  if (!run.inCluster) return {};
  try {
    const lock = await takeLock(run.client, run.stack, configMap, text, recorder.fields);
    return lock && { lock };
  } catch (error) {
    if (!(error instanceof ApiError) || isTransient(error)) throw error;
    // With the home namespace went the ConfigMap. What the file still lists elsewhere must remain removable.
    if (isNamespaceGone(error) && plan.steps.length === 0) return {};
    throw configMapRefused(error, run.stack);
  }
}

export function inventoryText(run: Run, inventory: Inventory): string {
  return formatInventory(labelled(run, inventory));
}

function labelled({ client, stack }: Run, inventory: Inventory): StoredInventory {
  return { ...inventory, server: client.server, stack };
}

function notReleased({ stack }: Run, error: unknown): Problem {
  const [cause] = problemsOf(error);
  return {
    object: inventoryId(stack),
    message: `The lock was not released. ${cause?.message}`,
    next: "It expires by itself, and nothing is lost. Run again.",
  };
}
