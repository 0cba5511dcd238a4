import { getObject } from "../../kube/objects.ts";
import { stringAt } from "../../model/json.ts";
import { crdId, CRDS } from "../../model/kinds.ts";
import { isTerminating } from "../../model/object.ts";
import { Stalled } from "../../operator/errors.ts";
import { newNonce } from "../record.ts";
import { IMPORT, isInherited, unknownOutcome } from "./consent.ts";
import { destroy, importById, importIdOf, refresh, type Reconciliation } from "./steps.ts";
import { announce, type Subject } from "../../operator/subject.ts";

/** Deleting a CRD deletes all its objects, which says nothing of what their owners want. */
export async function goesWithItsCrd({ client, kind, object }: Subject): Promise<boolean> {
  const crd = await getObject(client, CRDS, crdId(kind));
  if (!crd || isTerminating(crd)) return true;
  // A CRD that was removed by force leaves its objects in etcd, and they come back with the next one.
  return (stringAt(crd.metadata, "creationTimestamp") ?? "") > (stringAt(object.metadata, "deletionTimestamp") ?? "");
}

/** Destroys the real thing of an object that is being deleted. It needs neither valid arguments nor their Secrets. */
export async function finalize(work: Reconciliation): Promise<void> {
  if (isInherited(work))
    return announce(work, "Warning", "Kept", "The real resource is kept, since this object never took it over.");
  const unknown = unknownOutcome(work);
  const importId = importIdOf(work);
  if (unknown && importId) await importById(work, importId);
  else if (unknown)
    throw new Stalled(unknown.reason, {
      message: unknown.message,
      next: `${IMPORT} Or, to let the object go, set spec.deletionPolicy to Keep.`,
    });
  const instance = await refresh(work);
  if (instance) {
    await destroy(work, instance, "Deleting");
    await announce(work, "Normal", "Deleted", "The real resource was destroyed.");
  } else if (work.store.record.instance) {
    await announce(
      work,
      "Warning",
      "Vanished",
      "The provider no longer finds the real resource, so nothing was destroyed.",
    );
    await work.store.save({ nonce: newNonce() });
  }
}
