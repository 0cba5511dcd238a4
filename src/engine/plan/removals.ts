// Decides what to do with an object that leaves the stack: by a prune, `destroy` or `forget`.
import { disown } from "../../merge/apply.ts";
import { abandonPatch, hasPatch, unpatch } from "../../merge/patch-mode.ts";
import { isUnlabelled, type Entry } from "../../model/inventory.ts";
import { listAt, stringAt } from "../../model/json.ts";
import {
  crdId,
  erasedWithClaim,
  isClaim,
  isSecret,
  isStatefulSet,
  nameParts,
  namespaceId,
  NAMESPACES,
} from "../../model/kinds.ts";
import { isOwnedBy } from "../../model/marks.ts";
import { idOf, keyOf, type KubeObject, type ObjectId } from "../../model/object.ts";
import type { LiveState, LiveStates } from "../../model/observation.ts";
import type { Removal } from "../../model/plan.ts";
import { hasReason, type Reason, type Unverified } from "../../model/reason.ts";
import { findResource, type Discovery, type Resource } from "../../model/resource.ts";
import type { Stack } from "../../model/stack.ts";
import { isMarkedData, keepMarkOf, ownerOf, successorOf, withKeepMark } from "./owners.ts";

export function removalsOf(entries: Entry[], discovery: Discovery, liveStates: LiveStates, stack: Stack): Removal[] {
  return entries.flatMap((entry) => {
    const liveState = liveStates.get(keyOf(entry.id));
    return liveState ? decideRemoval(entry, findResource(discovery, entry.id, entry.apiVersion), liveState, stack) : [];
  });
}

/**
 * The inventory only names candidates: the live object's labels and marks decide. Called for the plan, and again during
 * the run if the object turns out to have changed.
 */
export function decideRemoval(
  entry: Entry,
  resource: Resource | undefined,
  liveState: LiveState,
  stack: Stack,
): Removal {
  const removal = (action: Removal["action"], live?: KubeObject, reason?: Reason): Removal => ({
    key: keyOf(entry.id),
    entry,
    cause: { type: "left" },
    action,
    reasons: reason ? [reason] : [],
    resource,
    live,
    allowed: false,
  });
  if (liveState.state === "absent") return removal("untrack");
  if (liveState.state === "unknown") {
    if (entry.role === "shared") return removal("untrack");
    const unverified: Unverified = { type: liveState.forbidden ? "read-forbidden" : "read-failed" };
    return { ...removal(entry.role === "patch" ? "unpatch" : "delete"), unverified };
  }
  const live = liveState.object;
  if (entry.role === "shared") return removal("orphan", live, { type: "shared-crd" });
  const isOurs = isOwnedBy(live, stack);
  if (hasPatch(live, stack) && (entry.role === "patch" || !isOurs))
    return removal("unpatch", live, { type: "patch-undone", staysMarked: isMarkedData(live) });
  if (!isOurs) {
    const wasOurs = entry.role === "owned" && entry.written;
    const owner = ownerOf(live);
    return removal(
      "untrack",
      undefined,
      wasOurs ? (owner ? { type: "new-owner", owner } : { type: "labels-lost" }) : undefined,
    );
  }
  const reason = reasonToKeep(entry, live);
  return removal(reason ? "orphan" : "delete", live, reason);
}

/** Why an object that carries the stack's labels is still not deleted. */
function reasonToKeep(entry: Entry, live: KubeObject): Reason | undefined {
  // An operator may have copied the labels from one of the stack's own objects.
  if (entry.role === "patch") return { type: "only-patched" };
  const mark = keepMarkOf(live);
  if (mark) return { type: "keep-mark", mark };
  const owner = successorOf(live);
  return owner && { type: "new-owner", owner };
}

/** Whether the object was the stack's, and still exists without the stack's labels. */
export function hasChangedHands(removal: Removal): boolean {
  return removal.action === "untrack" && (hasReason(removal, "new-owner") || hasReason(removal, "labels-lost"));
}

/** As after `helm uninstall`, a hook's Secret outlives the stack: it may hold the only key to data that stays. */
export function keepingHookSecret(removal: Removal): Removal {
  const { action, entry, live } = removal;
  if (action !== "delete" || !live || entry.role !== "hook" || !isSecret(entry.id)) return removal;
  return { ...removal, action: "orphan", reasons: [{ type: "hook-secret" }] };
}

/** `forget` leaves an object as it is, with the fields that the stack set on it. */
export function forgetting(removal: Removal): Removal {
  return removal.action === "untrack" ? removal : { ...removal, action: "orphan", reasons: [{ type: "forgotten" }] };
}

/** A forgotten object gets a keep mark if deleting something that stays in the stack could delete it too. */
export function markedIfAtRisk(removal: Removal, staying: Entry[]): Removal {
  const { entry, action, live, reasons } = removal;
  if (action !== "orphan" || !live || isUnlabelled(entry) || keepMarkOf(live)) return removal;
  const holder = staying.map(({ id }) => id).find((id) => mayTakeAlong(id, live));
  // A chain of owner references may lead to the stack through objects that have not been read.
  const ownerKind = stringAt(listAt(live, "metadata", "ownerReferences")[0], "kind");
  const atRiskFrom = holder ?? (staying.length > 0 && ownerKind ? { ownerKind } : undefined);
  return atRiskFrom ? { ...removal, reasons: [...reasons, { type: "gets-keep-mark", atRiskFrom }] } : removal;
}

/** Whether deleting `holder` could delete the object: by an owner reference, or by a policy that may be set one day. */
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

/** The object as it is written when it leaves the stack without being deleted. */
export function leftBehind(removal: Removal, live: KubeObject, stack: Stack): KubeObject {
  // A hook's Secret keeps the stack's labels, so that a new install of the stack finds it to be its own.
  if (hasReason(removal, "hook-secret")) return live;
  const left = withoutStack(removal.action, live, stack);
  // A keep mark that only the patch or the last-applied annotation holds would be lost, and then so might the data.
  const needsMark = hasReason(removal, "gets-keep-mark") || isMarkedData(live);
  return needsMark && !keepMarkOf(left) ? withKeepMark(left) : left;
}

function withoutStack(action: Removal["action"], live: KubeObject, stack: Stack): KubeObject {
  if (action === "unpatch") return unpatch(live, stack);
  return isOwnedBy(live, stack) ? disown(live) : abandonPatch(live, stack);
}

/** Keeps in the stack the Namespaces and CRDs that its remaining objects, or its inventory, still need. */
export function retainingNeeded(removals: Removal[], staying: Entry[], stack: Stack): Removal[] {
  if (staying.length === 0 || removals.length === 0) return removals;
  const needed = new Set([keyOf(namespaceId(stack.namespace))]);
  for (const { id, plural } of staying.filter(({ role }) => role !== "absent"))
    needed.add(keyOf(namespaceId(id.namespace))).add(keyOf(crdId({ plural, group: id.group })));
  return removals.map((removal) =>
    removal.action === "delete" && needed.has(removal.key)
      ? { ...removal, action: "retain", reasons: [{ type: "still-needed" }] }
      : removal,
  );
}

/** The home Namespace is created before there is an inventory to record it in, so `destroy` always looks at it. */
export function homeEntry(stack: Stack): Entry {
  const { apiVersion, plural } = NAMESPACES;
  return { role: "owned", id: namespaceId(stack.namespace), apiVersion, plural, written: true };
}
