// The steps that change a real resource. Each leaves a record from which a bridge that was killed can go on.
import { ApiError, isTooLarge } from "../../kube/api-error.ts";
import { Unauthorized } from "../../kube/auth/credential.ts";
import { ConnectionError } from "../../kube/transport.ts";
import { stringAt } from "../../model/json.ts";
import { NotReady } from "../../operator/errors.ts";
import { apply, fromStored, importInstance, planDelete, read, toStored } from "../plugin/resource.ts";
import type { Instance, InstancePlan, ResourceCaller, StoredInstance } from "../plugin/resource.ts";
import { newNonce, type RecordStore, type StateRecord } from "../record.ts";
import type { Term } from "../../operator/lease.ts";
import { errorText } from "../../operator/log.ts";
import { announce, isObserved, setStatus, type Subject } from "../../operator/subject.ts";

const PAUSE_BETWEEN_SAVES = 5000;

export interface Reconciliation extends Subject, ResourceCaller {
  store: RecordStore;
  term: Term;
  /** The real thing as last seen, if it exists and is whole. */
  instance?: Instance;
}

/** The term ended before a change was started. Whoever leads next takes it up. */
export class Postponed extends Error {}

/** Comes before each change. A retry keeps its last error on show. */
export async function begin(work: Reconciliation, reason: string): Promise<void> {
  if (!isObserved(work.object))
    await setStatus(work, { state: "reconciling", reason, message: "The provider is at work." });
  if (work.term.isOver()) throw new Postponed();
}

/** The outcome of a change exists nowhere else, so this keeps trying for as long as the process lives. */
async function saveOutcome({ client, store, log }: Reconciliation, record: StateRecord): Promise<void> {
  for (;;) {
    client.restartTimeout();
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
        message: `The Secret ${store.location} cannot be written yet. ${errorText(error, client.redactor)}`,
      });
      await client.pause(PAUSE_BETWEEN_SAVES);
    }
  }
}

/** Reads the real thing, and records what it finds. If it is gone, the record stays as it is. */
export async function refresh(work: Reconciliation): Promise<Instance | undefined> {
  const { record } = work.store;
  const instance = record.instance && (await read(work, await fromStored(work, record.instance)));
  work.client.restartTimeout();
  if (instance) await work.store.save({ ...record, instance: stored(work, instance, record.phase === "tainted") });
  return instance;
}

/** The identity that a failed create gives may be one with which the provider then refuses to read. */
function stored(work: Reconciliation, instance: Instance, isTainted: boolean): StoredInstance {
  return toStored(work, isTainted ? { ...instance, identity: undefined } : instance);
}

export function importIdOf({ object }: Subject): string | undefined {
  return stringAt(object, "spec", "importId") || undefined;
}

export async function importById(work: Reconciliation, importId: string, phase?: "adopted"): Promise<void> {
  const instance = await importInstance(work, importId);
  work.client.restartTimeout();
  await work.store.save({ nonce: newNonce(), phase, instance: toStored(work, instance), importId });
  await announce(work, "Normal", "Imported", "It now stands for the resource that spec.importId names.");
}

/** The new nonce uses up any consent. The mark is written first, so that no create can pass unnoticed. */
export async function create(work: Reconciliation, plan: InstancePlan): Promise<void> {
  const blank = { nonce: newNonce(), importId: importIdOf(work) ?? work.store.record.importId };
  work.instance = undefined;
  work.client.restartTimeout();
  await work.store.save({ ...blank, phase: "creating" });
  const { instance, problems } = await apply(work, plan);
  const isTainted = instance !== undefined && problems.length > 0;
  await saveOutcome(work, {
    ...blank,
    instance: instance && stored(work, instance, isTainted),
    phase: isTainted ? "tainted" : undefined,
  });
  if (problems.length > 0) throw new NotReady("CreateFailed", problems);
  work.instance = instance;
}

/** An update or a deletion that fails and gives no state has left the old one. */
export async function change(work: Reconciliation, plan: InstancePlan): Promise<void> {
  const { instance, problems } = await apply(work, plan);
  const { record } = work.store;
  work.client.restartTimeout();
  if (instance) await saveOutcome(work, { ...record, instance: stored(work, instance, record.phase === "tainted") });
  if (problems.length > 0) throw new NotReady(plan.action === "delete" ? "DeleteFailed" : "UpdateFailed", problems);
  if (!instance) await saveOutcome(work, { nonce: newNonce(), importId: record.importId });
  work.instance = instance;
}

export async function destroy(work: Reconciliation, instance: Instance, reason: string): Promise<void> {
  const plan = await planDelete(work, instance);
  await begin(work, reason);
  await change(work, plan);
}
