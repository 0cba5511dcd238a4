// The steps that read and change a real resource. Each leaves a record from which a bridge that was killed can go on.
import { ApiError, isTooLarge } from "../../kube/api-error.ts";
import { Unauthorized } from "../../kube/auth/authenticator.ts";
import { ConnectionError } from "../../kube/transport.ts";
import { idOf } from "../../model/object.ts";
import { errorText } from "../../operator/log.ts";
import { pathText, type ValuePath } from "../../operator/references.ts";
import { announce, isObserved, setStatus } from "../../operator/subject.ts";
import { conditionOf, isTrue } from "../../readiness/verdict.ts";
import { ProviderError } from "../plugin/provider.ts";
import {
  apply,
  fromStored,
  importInstance,
  planDelete,
  read,
  toStored,
  type Instance,
  type InstancePlan,
  type StoredInstance,
} from "../plugin/resource.ts";
import { newNonce, type StateRecord } from "../record.ts";
import { importIdOf } from "../spec.ts";
import type { ReconcileWork } from "./work.ts";

const PAUSE_BETWEEN_SAVES = 5000;
const FIRST_PROGRESS_LINE = 10_000;
const PROGRESS_INTERVAL = 30_000;

/** The reconcile ends with nothing to report: the Lease was lost, or the object was edited. It is taken up again. */
export class Postponed extends Error {}

/** The provider does not find the resource, but its login may have expired. A new process must confirm it. */
export class UnconfirmedAbsence extends Error {}

/** Comes before each change. It shows that the provider is at work, but a retry keeps its last error on show. */
export async function begin(
  work: ReconcileWork,
  reason: "Creating" | "Updating" | "Replacing" | "Deleting",
): Promise<void> {
  const { object } = work;
  // While drift is repaired, the object stays ready. While it has no resource, its dependents must wait.
  const isShown =
    !isObserved(object) ||
    (reason !== "Updating" && isTrue(conditionOf(object, "Ready"))) ||
    ["ReferenceNotReady", "WaitingForDependents", "Paused"].some(
      (wait) => conditionOf(object, "Ready")?.reason === wait,
    );
  work.client.operation.restartTimeout();
  if (isShown) await setStatus(work, { state: "reconciling", reason, message: "The provider is at work." });
  if (work.bridge.term.isOver()) throw new Postponed();
}

/** Reads the real resource, and records what it finds. If it is not found, the record keeps its instance. */
export async function refresh(work: ReconcileWork): Promise<Instance | undefined> {
  const { store, history } = work;
  const { record } = store;
  if (!record.instance) return undefined;
  const instance = await read(work, await fromStored(work, record.instance));
  work.client.operation.restartTimeout();
  if (instance) {
    history.isSeen = true;
    history.confirmed.delete("gone");
    await store.save({
      ...record,
      instance: stored(work, instance, record.phase === "tainted"),
      expectedGone: undefined,
    });
    return instance;
  }
  if (!history.confirmed.has("gone")) throw new UnconfirmedAbsence();
  if (!record.previous) return undefined;
  // What a failed create left is gone too, so the record goes back to the instance from before that create.
  await store.save({ ...record, phase: undefined, instance: record.previous, previous: undefined });
  return refresh(work);
}

/** True if a resource that the provider does not find may be taken for gone. */
export function isAbsenceCredible({ history, store }: ReconcileWork): boolean {
  return history.isSeen || store.record.expectedGone === true;
}

/** A tainted instance is stored without its identity: some providers refuse to read with the one from a failed create. */
function stored(work: ReconcileWork, instance: Instance, isTainted: boolean): StoredInstance {
  return toStored(work, isTainted ? { ...instance, identity: undefined } : instance);
}

/** The paths for a record's `sensitive`, each once. */
export function sensitiveField(paths: ValuePath[] = []): ValuePath[] | undefined {
  return paths.length > 0 ? [...new Map(paths.map((path) => [pathText(path), path])).values()] : undefined;
}

export async function importById(work: ReconcileWork, importId: string, phase?: "adopted"): Promise<void> {
  const instance = await importInstance(work, importId);
  work.client.operation.restartTimeout();
  await work.store.save({
    nonce: newNonce(),
    phase,
    instance: toStored(work, instance),
    importId,
    sensitive: sensitiveField(work.secretPaths),
  });
  await announce(work, "Normal", "Imported", "It now stands for the resource that spec.importId names.");
}

/**
 * The record is marked first, so that no create can pass unnoticed, and its new nonce uses up any consent. An instance
 * that has vanished stays in the record until the create has succeeded.
 */
export async function create(work: ReconcileWork, plan: InstancePlan): Promise<void> {
  const { record } = work.store;
  const base = {
    nonce: newNonce(),
    importId: importIdOf(work.object) ?? record.importId,
    sensitive: sensitiveField(work.secretPaths),
  };
  const vanished = record.instance;
  work.instance = undefined;
  work.client.operation.restartTimeout();
  await work.store.save({ ...base, instance: vanished, phase: "creating" });
  const { instance, problems } = await applyWithProgress(work, plan);
  // A create that someone has agreed to is retried without asking again.
  work.history.isSeen = true;
  if (!instance) await saveOutcome(work, { ...base, instance: vanished });
  else if (problems.length > 0)
    await saveOutcome(work, { ...base, phase: "tainted", instance: stored(work, instance, true), previous: vanished });
  else await saveOutcome(work, { ...base, instance: stored(work, instance, false) });
  if (instance) work.history.confirmed.delete("gone");
  if (problems.length > 0) throw new ProviderError("CreateFailed", problems);
  work.instance = instance;
}

/** An update that fails and gives no state has left the old one. */
export async function update(work: ReconcileWork, plan: InstancePlan): Promise<void> {
  const { instance, problems } = await applyWithProgress(work, plan);
  const sensitive = sensitiveField(work.secretPaths);
  if (instance) await saveOutcome(work, { ...work.store.record, instance: stored(work, instance, false), sensitive });
  if (problems.length > 0) throw new ProviderError("UpdateFailed", problems);
  work.instance = instance;
}

/** When `signal` aborts, the provider's call is cancelled, and the next reconcile finds out how far it came. */
export async function destroy(
  work: ReconcileWork,
  instance: Instance,
  reason: "Replacing" | "Deleting",
  signal?: AbortSignal,
): Promise<void> {
  const { record } = work.store;
  const plan = await planDelete(work, instance);
  await begin(work, reason);
  await work.store.save({ ...record, expectedGone: true });
  if (signal?.aborted) throw new Postponed();
  const { instance: left, problems } = await applyWithProgress(work, plan, signal).catch((error: unknown) => {
    throw signal?.aborted ? new Postponed() : error;
  });
  if (problems.length > 0) {
    await saveOutcome(work, {
      ...record,
      instance: left ? stored(work, left, record.phase === "tainted") : record.instance,
    });
    throw new ProviderError("DeleteFailed", problems);
  }
  await saveOutcome(work, { nonce: newNonce(), importId: record.importId });
  work.instance = undefined;
}

async function applyWithProgress(
  work: ReconcileWork,
  plan: InstancePlan,
  signal?: AbortSignal,
): ReturnType<typeof apply> {
  const { clock } = work.client.operation;
  const [started, ended] = [clock.now(), new AbortController()];
  async function logProgress(): Promise<void> {
    for (let pause = FIRST_PROGRESS_LINE; ; pause = PROGRESS_INTERVAL) {
      await clock.sleep(pause, ended.signal);
      const seconds = Math.round((clock.now() - started) / 1000);
      work.log({
        object: idOf(work.object),
        reason: "StillWorking",
        message: `The provider has been trying to ${plan.action} it for ${seconds}s.`,
      });
    }
  }
  logProgress().catch(() => undefined);
  try {
    return await apply(work, plan, signal);
  } finally {
    ended.abort();
    work.client.operation.restartTimeout();
  }
}

/** The outcome of a change exists nowhere else, so this keeps trying for as long as the process lives. */
async function saveOutcome({ client, store, log }: ReconcileWork, record: StateRecord): Promise<void> {
  for (;;) {
    client.operation.restartTimeout();
    try {
      return await store.save(record);
    } catch (error) {
      const mayPass =
        error instanceof ApiError
          ? !isTooLarge(error)
          : error instanceof ConnectionError || error instanceof Unauthorized;
      if (!mayPass) throw error;
      log({
        reason: "RecordFailed",
        message: `The Secret ${store.location} cannot be written yet. ${errorText(error, client.operation.redactor)}`,
      });
      await client.operation.pause(PAUSE_BETWEEN_SAVES);
    }
  }
}
