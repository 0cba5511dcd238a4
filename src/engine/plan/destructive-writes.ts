// Finds the steps and removals that can make Kubernetes delete objects.
import { baselineOf } from "../../merge/baseline.ts";
import { onlyNormalised } from "../../merge/server-defaults.ts";
import type { DestructiveWrite } from "../../model/impact.ts";
import { at, equal, listAt, numberAt, stringAt, type JsonObject } from "../../model/json.ts";
import { erasedWithClaim, isStatefulSet, nameParts } from "../../model/kinds.ts";
import { isOwnedBy } from "../../model/marks.ts";
import { groupKind, idOf, ownersOf, type KubeObject, type ObjectId } from "../../model/object.ts";
import type { Plan, Removal, Step } from "../../model/plan.ts";
import type { Stack } from "../../model/stack.ts";
import { holdsUnknown } from "../../model/values.ts";
import { leftBehind } from "./removals.ts";

export function writeOfStep(
  { item, action, live, desired, patches }: Step,
  stack: Stack,
): DestructiveWrite | undefined {
  if (!desired) return undefined;
  if (!live) return writeOfCreate(item.id, desired);
  if (action === "replace")
    return { type: "replace", id: item.id, live, ...(changesHolders(live, desired) && { desired }) };
  const write = writeOfUpdate(live, desired);
  if (write?.type !== "scale-down" || patches || !isOwnedBy(live, stack)) return write;
  const statesCount = numberAt(item.manifest.object, "spec", "replicas") !== undefined;
  return { ...write, lastApplied: statesCount ? baselineOf(live, stack) : undefined };
}

/** Undoing a patch is an update like any other: it can lower `replicas`, or bring back a reclaim policy. */
export function writeOfRemoval(
  removal: Removal,
  { pruning }: Pick<Plan, "pruning">,
  stack: Stack,
): DestructiveWrite | undefined {
  const { action, entry, live } = removal;
  if (action === "delete") return { type: pruning ? "prune" : "destroy", id: entry.id, live };
  return action === "unpatch" && live ? writeOfUpdate(live, leftBehind(removal, live, stack)) : undefined;
}

/** A new object can be deleted at once if its owners or its claim are gone. A UID that is unknown now is checked by the apply. */
function writeOfCreate(id: ObjectId, desired: KubeObject): DestructiveWrite | undefined {
  const uids = [...ownersOf(desired), erasingClaimOf(desired) ?? ""].filter(Boolean);
  return uids.length > 0 && !uids.some((uid) => holdsUnknown(uid)) ? { type: "create", id, desired } : undefined;
}

/** Whether the object gets other owners, or another claim with which it is erased. */
export function changesHolders(live: KubeObject, desired: KubeObject): boolean {
  const [before, after] = [ownersOf(live), ownersOf(desired)];
  const changesOwners = after.length > 0 && !equal(before, after);
  const changesClaim = ![undefined, erasingClaimOf(live)].includes(erasingClaimOf(desired));
  return changesOwners || changesClaim;
}

function writeOfUpdate(live: KubeObject, desired: KubeObject): DestructiveWrite | undefined {
  const update = { type: "update" as const, id: idOf(live), live, desired };
  return scaleDown(live, desired) ?? (changesHolders(live, desired) || podsEndedBy(live, desired) ? update : undefined);
}

/** The UID of the claim with which a volume is erased. */
export function erasingClaimOf(volume: KubeObject): string | undefined {
  return erasedWithClaim(volume) ? stringAt(volume, "spec", "claimRef", "uid") : undefined;
}

/** See https://kubernetes.io/docs/concepts/workloads/controllers/statefulset/#persistentvolumeclaim-retention */
function scaleDown(live: KubeObject, desired: KubeObject): DestructiveWrite | undefined {
  const id = idOf(live);
  const policy = stringAt(desired, "spec", "persistentVolumeClaimRetentionPolicy", "whenScaled");
  if (!isStatefulSet(id) || policy !== "Delete") return undefined;
  const [before, after] = [ordinalsInUse(live), ordinalsOf(desired)];
  return after.start > before.start || after.end < before.end ? { type: "scale-down", id, live, desired } : undefined;
}

// A Pod owns the claims of its ephemeral volumes, so an update that ends the Pod deletes them.
// See https://kubernetes.io/docs/concepts/storage/ephemeral-volumes/#lifecycle-and-persistentvolumeclaim

/** Tells which Pods an update of their workload may end. Undefined if it ends none that has an ephemeral volume. */
export function podsEndedBy(live: KubeObject, desired: KubeObject): ((pod: KubeObject) => boolean) | undefined {
  if (!listAt(live, "spec", "template", "spec", "volumes").some((volume) => at(volume, "ephemeral"))) return undefined;
  const shrinks = countOf(desired) < countOf(live);
  const rolls = startsRollout(live, desired);
  // Only a StatefulSet's controller is bound to an order. Any other chooses which Pods go.
  switch (groupKind(idOf(live))) {
    case "Deployment.apps":
    case "DaemonSet.apps":
      return shrinks || rolls ? () => true : undefined;
    case "ReplicaSet.apps":
    case "ReplicationController":
    case "Job.batch":
      return shrinks ? () => true : undefined;
    case "StatefulSet.apps": {
      const [before, after] = [ordinalsOf(live), ordinalsOf(desired)];
      if (!rolls && !shrinks && before.start === after.start) return undefined;
      return (pod) => {
        const { ordinal } = nameParts(idOf(pod));
        return !includes(after, ordinal) || (rolls && ordinal >= after.start + heldBackIn(desired));
      };
    }
    default:
      return undefined;
  }
}

function countOf(workload: KubeObject): number {
  if (at(workload, "spec", "suspend") === true) return 0;
  return numberAt(workload, "spec", "replicas") ?? numberAt(workload, "spec", "parallelism") ?? 1;
}

/** Whether the update starts a rollout: by a new template, or by letting through one that a pause or partition held back. */
function startsRollout(live: KubeObject, desired: KubeObject): boolean {
  if (heldBackIn(desired) === Infinity) return false;
  const [before, after] = [live, desired].map((one) => at(one, "spec", "template"));
  // They are compared both ways, since a field that is taken out of a container would pass for a default.
  if (!onlyNormalised(before, after, false) || !onlyNormalised(after, before, false)) return true;
  const counted = (...fields: string[]): number => Math.max(...fields.map((one) => numberAt(live, "status", one) ?? 0));
  const isOutdated =
    counted("updatedReplicas", "updatedNumberScheduled") < counted("replicas", "currentNumberScheduled");
  return isOutdated && heldBackIn(desired) < heldBackIn(live);
}

/** How many Pods a new template leaves as they are. */
function heldBackIn(workload: KubeObject): number {
  const strategy = at(workload, "spec", "updateStrategy");
  if (at(workload, "spec", "paused") === true || stringAt(strategy, "type") === "OnDelete") return Infinity;
  return numberAt(strategy, "rollingUpdate", "partition") ?? 0;
}

/** A range of a StatefulSet's Pods. `end` is one past the last. */
export interface Ordinals {
  start: number;
  end: number;
}

export function ordinalsOf(set: JsonObject): Ordinals {
  const start = numberAt(set, "spec", "ordinals", "start") ?? 0;
  return { start, end: start + (numberAt(set, "spec", "replicas") ?? 1) };
}

/** Includes the Pods that an earlier scale-down has not removed yet. */
export function ordinalsInUse(live: KubeObject): Ordinals {
  const { start, end } = ordinalsOf(live);
  return { start, end: Math.max(end, start + (numberAt(live, "status", "replicas") ?? 0)) };
}

export function includes({ start, end }: Ordinals, ordinal: number): boolean {
  return ordinal >= start && ordinal < end;
}
