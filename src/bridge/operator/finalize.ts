// Destroys the real resource of an object that is being deleted.
import { getObject } from "../../kube/objects.ts";
import { stringAt } from "../../model/json.ts";
import { crdId, CRDS } from "../../model/kinds.ts";
import { isTerminating, uidOf } from "../../model/object.ts";
import { NotReady, Stalled } from "../../operator/errors.ts";
import { errorText } from "../../operator/log.ts";
import { parsePath } from "../../operator/references.ts";
import { announce, generationOf, type Subject } from "../../operator/subject.ts";
import { conditionOf } from "../../readiness/verdict.ts";
import { plan, type Instance } from "../plugin/resource.ts";
import { newNonce } from "../record.ts";
import { argumentsOf, importIdOf, replacePolicyOf } from "../spec.ts";
import { IMPORT, isUnconfirmed, requireConsent, unknownOutcome } from "./consent.ts";
import { notFound, recordedResource } from "./decide.ts";
import { inputsOf, readInputObjects, recordedAttributes, secretNamesOf } from "./inputs.ts";
import { namesOf } from "./replace.ts";
import { begin, destroy, importById, isAbsenceCredible, Postponed, refresh, update } from "./steps.ts";
import type { ReconcileWork } from "./work.ts";

/** Deleting a CRD deletes all its objects, which says nothing of what their owners want. */
export async function goesWithItsCrd({ client, kind, object }: Subject): Promise<boolean> {
  const crd = await getObject(client, CRDS, crdId(kind));
  if (!crd || isTerminating(crd)) return true;
  // A CRD that was removed by force leaves its objects in etcd, and they come back with the next one.
  return (stringAt(crd.metadata, "creationTimestamp") ?? "") > (stringAt(object.metadata, "deletionTimestamp") ?? "");
}

/** It needs neither valid arguments nor their Secrets and references. */
export async function finalize(work: ReconcileWork): Promise<void> {
  const { bridge, key, object, store } = work;
  if (isUnconfirmed(work))
    return announce(work, "Warning", "Kept", "The real resource is kept, since this object never took it over.");
  const unknown = unknownOutcome(work);
  const importId = importIdOf(object);
  if (unknown && importId) await importById(work, importId);
  else if (unknown)
    throw new Stalled(unknown.reason, {
      message: unknown.message,
      next: `${IMPORT} Or, to let the object go, set spec.deletionPolicy to Keep.`,
    });
  if (!store.record.instance) return;

  await bridge.findDependents(key);
  work.client.operation.restartTimeout();
  const dependents = bridge.graph.dependentsOf(key);
  if (dependents.length > 0)
    throw new NotReady("WaitingForDependents", {
      message: `It is deleted after the objects that refer to it: ${namesOf(dependents)}.`,
      next: "Delete them too, or remove their references to it.",
    });

  const found = await refresh(work);
  if (!found) {
    if (!isAbsenceCredible(work) && replacePolicyOf(object) !== "Always")
      requireConsent(work, null, notFound(work, "to forget it"));
    await announce(
      work,
      "Warning",
      "Vanished",
      `The provider no longer finds ${recordedResource(work)}, so nothing was destroyed.`,
    );
    return store.save({ nonce: newNonce() });
  }
  work.instance = found;
  await applyLastEdits(work, found).catch(async (error: unknown) => {
    if (error instanceof Postponed) throw error;
    await announce(
      work,
      "Warning",
      "EditNotApplied",
      `Its last edit is not applied before the delete. ${errorText(error, work.redactor)}`,
    );
  });
  await destroy(work, work.instance, "Deleting", bridge.signalOnEdit(key, generationOf(object)));
  await announce(work, "Normal", "Deleted", "The real resource was destroyed.");
}

/**
 * A provider deletes by the state, and not by the arguments. So an edit such as `deletion_protection: false` is applied
 * first, except for the arguments that could only change by a replacement.
 */
async function applyLastEdits(work: ReconcileWork, found: Instance): Promise<void> {
  const { client, object, provider, bridge } = work;
  const { settled, phase } = work.store.record;
  // The deletion itself raises the generation by one. An edit to a Secret does not raise it.
  const isEdited = settled?.uid !== uidOf(object) || generationOf(object) > settled.generation + 1;
  const hasFailed = conditionOf(object, "Ready")?.reason === "DeleteFailed";
  if (phase === "tainted" || !(isEdited || (hasFailed && secretNamesOf(object).length > 0))) return;

  const inputs = await inputsOf(
    client,
    object,
    await readInputObjects(client, object),
    recordedAttributes(client, provider, bridge),
  );
  const { config, ignored } = await argumentsOf(work, object, inputs);
  let next = await plan(work, found, config, ignored);
  if (next.action === "replace")
    next = await plan(work, found, config, [
      ...ignored,
      ...next.paths.flatMap((text) => [parsePath(text) ?? []]).filter((path) => path.length > 0),
    ]);
  if (next.action !== "update") return;
  await begin(work, "Deleting");
  await update(work, next);
  await announce(
    work,
    "Normal",
    "Updated",
    work.redactor.redact(`Updated ${next.paths.join(", ")}, before the delete.`),
  );
}
