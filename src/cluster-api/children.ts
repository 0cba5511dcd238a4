// The bridged objects of one BridgeCluster or BridgeMachine: reading, writing, pausing and deleting them.
import * as v from "valibot";
import { hasStatus, isDenial } from "../kube/api-error.ts";
import { explain } from "../kube/explain.ts";
import { deleteObject, getObject, patchObject, putObject } from "../kube/objects.ts";
import { CLUSTER_NAME } from "../model/cluster-api.ts";
import { shortNameOf } from "../model/bridged.ts";
import { at, equal, listAt, objectAt, stringAt, tryParseJson, type JsonObject } from "../model/json.ts";
import { crdId, CRDS } from "../model/kinds.ts";
import { annotationOf, idOf, isTerminating, ownersOf, uidOf, versionOf, type KubeObject } from "../model/object.ts";
import { NotReady, Stalled } from "../operator/errors.ts";
import { HAS_RECORD_ANNOTATION, kindOf, providerOf, type BridgedKind } from "../operator/names.ts";
import { isObserved, type Subject } from "../operator/subject.ts";
import { conditionOf, isTrue } from "../readiness/verdict.ts";
import { childName, CHILDREN_ANNOTATION, OWNER_ANNOTATION, PAUSED } from "./names.ts";
import type { Wanted } from "./resources.ts";

/** The reason with which the bridge, and then a machine, says that a real resource is gone. */
export const VANISHED = "Vanished";

/** A BridgeCluster or BridgeMachine during one reconcile. */
export interface Parent extends Subject {
  clusterName: string;
  /** Has the controller follow a bridged kind, so that a change to a child earns its owner a turn. */
  watch: (kind: BridgedKind) => void;
}

export interface Child {
  resource: string;
  kind: BridgedKind;
  /** Undefined if it does not exist. */
  live: KubeObject | undefined;
}

/** Format 1 of the annotation that lists the children. Another `uid` than the object's own means a move or a restore. */
const ChildList = v.object({
  format: v.literal(1),
  uid: v.string(),
  children: v.array(v.object({ resource: v.string(), type: v.string() })),
});

function childListOf(object: KubeObject): v.InferOutput<typeof ChildList> {
  const text = annotationOf(object, CHILDREN_ANNOTATION);
  if (text === undefined) return { format: 1, uid: uidOf(object), children: [] };
  const parsed = v.safeParse(ChildList, tryParseJson(text));
  if (parsed.success) return parsed.output;
  throw new Stalled("ChildrenUnreadable", {
    message: `Its annotation ${CHILDREN_ANNOTATION} is damaged, or a newer tfk8s wrote it.`,
    next: "Upgrade the controller, or restore the annotation.",
  });
}

/** Whether its children were made for another object of this name, of which it is a copy. */
export const isRestored = (object: KubeObject): boolean => childListOf(object).uid !== uidOf(object);

export const isSame = (a: Omit<Child, "live">, b: Omit<Child, "live">): boolean =>
  a.resource === b.resource && a.kind.typeName === b.kind.typeName;

/** The children that have been made for it, whether or not they still exist. */
export function readChildren(parent: Parent): Promise<Child[]> {
  return Promise.all(
    childListOf(parent.object).children.map(({ resource, type }) => readChild(parent, resource, kindOf(type))),
  );
}

export async function recordChildren(parent: Parent, children: Child[]): Promise<void> {
  const listed = children.map(({ resource, kind }) => ({ resource, type: kind.typeName }));
  await annotate(
    parent,
    CHILDREN_ANNOTATION,
    JSON.stringify({ format: 1, uid: uidOf(parent.object), children: listed }),
  );
}

/** Sets an annotation of the parent, or removes it. */
export async function annotate(parent: Parent, key: string, value: string | undefined): Promise<void> {
  const { client, kind, object } = parent;
  if (annotationOf(object, key) === value) return;
  const metadata = { resourceVersion: versionOf(object), annotations: { [key]: value ?? null } };
  parent.object = await patchObject(client, kind, idOf(object), { metadata });
}

export async function readChild(parent: Parent, resource: string, kind: BridgedKind): Promise<Child> {
  const { client, object } = parent;
  const place = { namespace: idOf(object).namespace, name: childName(object, resource) };
  let live: KubeObject | undefined;
  try {
    // A kind that is not served answers 404 as a proxy might, and that would be retried.
    live = await getObject(client, kind, place, { retryUntil: 0 });
  } catch (error) {
    if (!hasStatus(error, 403, 404)) throw error;
    if (!(await getObject(client, CRDS, crdId(kind)))) return { resource, kind, live };
    if (error.status === 404) throw error;
    throw new NotReady("Forbidden", {
      message: `The controller may not read objects of ${kind.typeName}.`,
      next: `Name the provider ${providerOf(kind.typeName)} in tfk8s cluster-api manifests, and apply those again.`,
    });
  }
  parent.watch(kind);
  // Someone else's object is never touched. A create then fails, and names it.
  return { resource, kind, live: live && isOwnedBy(live, object) ? live : undefined };
}

export function isOwnedBy(object: KubeObject, owner: KubeObject): boolean {
  return annotationOf(object, OWNER_ANNOTATION) === shortNameOf(idOf(owner));
}

export async function requireServed({ client, object }: Parent, { resource, kind }: Wanted): Promise<void> {
  if (await getObject(client, CRDS, crdId(kind))) return;
  throw new NotReady("TypeNotServed", {
    message: `No bridge serves ${kind.typeName}, the type of the resource ${resource}: it has no CRD.`,
    next: `Check the type's spelling, or run a bridge for it in ${idOf(object).namespace}, with --install-crds.`,
  });
}

/** The metadata of something that the controller makes, on top of what its live object has. */
export function ownedMetadata(
  { object, clusterName }: Parent,
  name: string,
  live?: KubeObject,
): KubeObject["metadata"] {
  const owner = {
    apiVersion: object.apiVersion,
    kind: object.kind,
    name: object.metadata.name,
    uid: uidOf(object),
    controller: true,
  };
  const others = listAt(live, "metadata", "ownerReferences").filter((one) => at(one, "controller") !== true);
  return {
    ...live?.metadata,
    namespace: idOf(object).namespace,
    name,
    labels: { ...objectAt(live, "metadata", "labels"), [CLUSTER_NAME]: clusterName },
    annotations: { ...objectAt(live, "metadata", "annotations"), [OWNER_ANNOTATION]: shortNameOf(idOf(object)) },
    ownerReferences: [owner, ...others],
  };
}

/**
 * Creates or updates the child. Unless `mayCreate`, a new object stalls if the bridge does not find its state, so that no
 * second real resource is created.
 */
export async function writeChild(parent: Parent, child: Child, wanted: JsonObject, mayCreate: boolean): Promise<Child> {
  const { resource, kind, live } = child;
  const metadata = ownedMetadata(parent, childName(parent.object, resource), live);
  if (!live && !mayCreate) {
    // The bridge ignores the value. `wasDestroyed` reads it.
    const mark = isRestored(parent.object) ? "true" : uidOf(parent.object);
    metadata.annotations = { ...objectAt(metadata, "annotations"), [HAS_RECORD_ANNOTATION]: mark };
  }
  // A stalled object asks for these two, and people set them on that object.
  const spec = { consent: at(live, "spec", "consent"), importId: at(live, "spec", "importId"), ...wanted };
  const next = { ...live, apiVersion: kind.apiVersion, kind: kind.kind, metadata, spec };
  if (live && (isTerminating(live) || equal(live, next))) return child;
  try {
    return { resource, kind, live: await putObject(parent.client, kind, next) };
  } catch (error) {
    const name = shortNameOf(idOf(next));
    if (hasStatus(error, 409) && error.reason === "AlreadyExists")
      throw new Stalled("NameTaken", {
        message: `${name} exists, and is not this object's.`,
        next: `Rename the resource ${resource}.`,
      });
    if (!hasStatus(error, 400, 422) || isDenial(error)) throw error;
    const { message, details = [] } = explain(error, { holdsSecrets: true });
    const cause = /unknown field .*/.exec(message)?.[0] ?? (details.join("; ") || message);
    throw new Stalled("InvalidSpec", {
      message: `The resource ${resource} is not a valid ${kind.typeName}: ${cause.replace(/\.$/, "")}.`,
      next: `kubectl explain ${kind.plural}.spec.arguments lists its arguments.`,
    });
  }
}

/** Adds or removes Cluster API's pause annotation, which the bridge obeys. */
export async function setPaused({ client }: Parent, child: Child, isPaused: boolean): Promise<Child> {
  const { kind, live } = child;
  if (!live || (annotationOf(live, PAUSED) !== undefined) === isPaused) return child;
  const metadata = { annotations: { [PAUSED]: isPaused ? "" : null } };
  return { ...child, live: await patchObject(client, kind, idOf(live), { metadata }) };
}

export async function deleteChild({ client }: Parent, { kind, live }: Child): Promise<void> {
  if (!live) return;
  // The bridge would otherwise hold the object until someone found its state.
  if (wasDestroyed(live)) await patchObject(client, kind, idOf(live), { spec: { deletionPolicy: "Keep" } });
  if (!isTerminating(live)) await deleteObject(client, kind, idOf(live), { uid: uidOf(live) });
}

/**
 * Whether an earlier object of this name was deleted under this very owner, and its state went with it. The bridge
 * removes the state only once it has destroyed the real resource, and not when a CRD's deletion takes the object.
 */
function wasDestroyed(live: KubeObject): boolean {
  const mark = annotationOf(live, HAS_RECORD_ANNOTATION);
  return reasonOf(live) === "RecordMissing" && ownersOf(live).some((uid) => uid === mark);
}

/** The reason of the bridge's Ready condition. */
export const reasonOf = (live: KubeObject): string | undefined => stringAt(conditionOf(live, "Ready"), "reason");

/** Why the child is not ready, in the bridge's words. Undefined if it is ready. */
export function troubleOf(live: KubeObject, { typeName }: BridgedKind): NotReady | undefined {
  const [name, ready] = [shortNameOf(idOf(live)), conditionOf(live, "Ready")];
  if (!ready)
    return new NotReady("NoBridge", {
      message: `${name}: No bridge has answered yet.`,
      next: `Check that one serves ${typeName} in ${idOf(live).namespace}.`,
    });
  if (!isObserved(live))
    return new NotReady("Updating", { message: `${name}: Its bridge has not seen the change yet.` });
  if (isTrue(ready)) return undefined;
  if (wasDestroyed(live) && !isTerminating(live))
    return new Stalled(VANISHED, {
      message: `${name} was deleted with its real resource, which is never made again.`,
      next: "If it is a machine's, delete the Machine. Otherwise rename the resource, to make a new one.",
    });
  const [cause, next] = (stringAt(ready, "message") ?? "").split("\n");
  const Trouble = isTrue(conditionOf(live, "Stalled")) ? Stalled : NotReady;
  return new Trouble(reasonOf(live) ?? "NotReady", { message: `${name}: ${cause}`, next });
}
