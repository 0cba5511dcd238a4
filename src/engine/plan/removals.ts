import { disown } from "../../merge/apply.ts";
import { abandonPatch, hasPatch, unpatch } from "../../merge/patch-mode.ts";
import type { Entry } from "../../model/inventory.ts";
import { listAt, stringAt } from "../../model/json.ts";
import {
  crdId,
  erasedWithClaim,
  isClaim,
  isSecret,
  isStatefulSet,
  namespaceId,
  NAMESPACES,
} from "../../model/kinds.ts";
import { isOwnedBy, KEEP } from "../../model/marks.ts";
import { idOf, keyOf, nameOf, type KubeObject, type ObjectId } from "../../model/object.ts";
import type { LiveState, LiveStates } from "../../model/observation.ts";
import type { Removal } from "../../model/plan.ts";
import { findResource, type Discovery, type Resource } from "../../model/resource.ts";
import type { Stack } from "../../model/stack.ts";
import { isMarkedData, keepMarkOf, withKeepMark } from "./keep.ts";
import { nameParts } from "./ordinals.ts";
import { ownerOf, successorOf } from "./owners.ts";

export function removalsOf(entries: Entry[], discovery: Discovery, liveStates: LiveStates, stack: Stack): Removal[] {
  return entries.flatMap((entry) => {
    const liveState = liveStates.get(keyOf(entry.id));
    return liveState ? decideRemoval(entry, findResource(discovery, entry.id, entry.apiVersion), liveState, stack) : [];
  });
}

/** The inventory only names candidates: the live object decides. Asked again when that changes mid-run. */
export function decideRemoval(
  entry: Entry,
  resource: Resource | undefined,
  liveState: LiveState,
  stack: Stack,
): Removal {
  const removal = { key: keyOf(entry.id), entry, resource };
  if (liveState.state === "absent") return { ...removal, action: "untrack" };
  if (entry.chartCrd !== undefined) {
    if (liveState.state === "unknown") return { ...removal, action: "untrack" };
    return { ...removal, live: liveState.object, action: "orphan", note: "it is from a chart's crds/, and shared" };
  }
  if (liveState.state === "unknown") {
    const unverified = liveState.forbidden ? "this user may not read it" : "it cannot be read at present";
    return { ...removal, action: entry.patch ? "unpatch" : "delete", unverified };
  }
  const live = liveState.object;
  const ours = isOwnedBy(live, stack);
  if (hasPatch(live, stack) && (entry.patch || !ours)) {
    const but = isMarkedData(live) ? ", but it stays marked to be kept" : "";
    return { ...removal, live, action: "unpatch", note: `the fields that this stack set are taken back${but}` };
  }
  if (!ours)
    return {
      ...removal,
      action: "untrack",
      note: entry.patch || entry.pending || entry.hook || entry.absent ? undefined : whyLeft(live),
    };
  const note = reasonToKeep(entry, live);
  return note ? { ...removal, live, action: "orphan", note } : { ...removal, live, action: "delete" };
}

function whyLeft(live: KubeObject): string {
  const owner = ownerOf(live);
  return `It is left in the cluster, since ${owner ? `it now belongs to ${owner}` : "it has lost this stack's labels"}.`;
}

/** Why an object that carries our labels is still not deleted. */
function reasonToKeep(entry: Entry, live: KubeObject): string | undefined {
  // An operator may have copied the labels from one of our objects.
  if (entry.patch) return "this stack only patched it";
  const [mark, successor] = [keepMarkOf(live), successorOf(live)];
  return mark ? `marked ${mark}` : successor && `it now belongs to ${successor}`;
}

/** As after `helm uninstall`, a hook's Secret outlives the stack: it may hold the only key to data that stays. */
export function keepingHookSecret(removal: Removal): Removal {
  const { action, entry, live } = removal;
  if (action !== "delete" || !live || !entry.hook || !isSecret(entry.id)) return removal;
  return { ...removal, action: "orphan", keepsLabels: true, note: "it is a hook's Secret, which Helm leaves too" };
}

/** `forget` leaves an object as it is, the fields that the stack set on it included. */
export function forgetting(removal: Removal): Removal {
  return removal.action === "untrack" ? removal : { ...removal, action: "orphan", note: "no longer managed" };
}

/** A forgotten object gets a keep mark if something that stays in the stack could take it along later. */
export function markedIfAtRisk(removal: Removal, staying: Entry[]): Removal {
  const { entry, action, live, note } = removal;
  if (action !== "orphan" || !live || entry.patch || keepMarkOf(live)) return removal;
  const holder = staying.map(({ id }) => id).find((id) => mayTakeAlong(id, live));
  // A chain of owners may lead to the stack by objects that have not been read.
  const owner = stringAt(listAt(live, "metadata", "ownerReferences")[0], "kind");
  const risk = holder ? nameOf(holder) : staying.length > 0 && owner && `the ${owner} that owns it`;
  return risk
    ? { ...removal, getsMark: true, note: `${note}, and marked ${KEEP} since ${risk} could take it along` }
    : removal;
}

/** By its owner references, or by a policy that may be set one day. */
function mayTakeAlong(holder: ObjectId, object: KubeObject): boolean {
  const id = idOf(object);
  const claimRef = (field: string): string | undefined => stringAt(object, "spec", "claimRef", field);
  if (isClaim(holder) && erasedWithClaim(object))
    return holder.name === claimRef("name") && holder.namespace === claimRef("namespace");
  if (holder.namespace !== "" && holder.namespace !== id.namespace) return false;
  if (isStatefulSet(holder) && isClaim(id) && nameParts(id).stem.endsWith(`-${holder.name}`)) return true;
  return listAt(object, "metadata", "ownerReferences").some(
    (owner) => stringAt(owner, "kind") === holder.kind && stringAt(owner, "name") === holder.name,
  );
}

/** The object as it is left when it leaves the stack without being deleted. */
export function leftBehind({ action, getsMark, keepsLabels }: Removal, live: KubeObject, stack: Stack): KubeObject {
  if (keepsLabels) return live;
  const left = withoutStack(action, live, stack);
  // The mark would otherwise go with the patch or the last-applied annotation, and the data with its owner's deletion.
  const needsMark = getsMark || isMarkedData(live);
  return needsMark && !keepMarkOf(left) ? withKeepMark(left) : left;
}

function withoutStack(action: Removal["action"], live: KubeObject, stack: Stack): KubeObject {
  if (action === "unpatch") return unpatch(live, stack);
  return isOwnedBy(live, stack) ? disown(live) : abandonPatch(live, stack);
}

/** Retains the Namespaces and CRDs that the objects staying in the stack, or its inventory, still need. */
export function retainingNeeded(removals: Removal[], staying: Entry[], stack: Stack): Removal[] {
  if (staying.length === 0 || removals.length === 0) return removals;
  const needed = new Set([keyOf(namespaceId(stack.namespace))]);
  for (const { id, plural } of staying.filter(({ absent }) => !absent))
    needed.add(keyOf(namespaceId(id.namespace))).add(keyOf(crdId({ plural, group: id.group })));
  return removals.map((removal) =>
    removal.action === "delete" && needed.has(removal.key)
      ? { ...removal, action: "retain", note: "the stack still needs it" }
      : removal,
  );
}

/** The home Namespace is made before there is anywhere to record it, so it is always a candidate. */
export function homeEntry(stack: Stack): Entry {
  return { id: namespaceId(stack.namespace), apiVersion: NAMESPACES.apiVersion, plural: NAMESPACES.plural };
}
