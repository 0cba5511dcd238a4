import { clusterOfMachines, isCluster, partsOf, referenceKey } from "../../model/cluster-api.ts";
import { groupBy } from "../../model/collections.ts";
import type { Dependent, Listing } from "../../model/impact.ts";
import { isUnlabelled } from "../../model/inventory.ts";
import { at, listAt, stringAt } from "../../model/json.ts";
import {
  crdId,
  erasedWithClaim,
  holdsData,
  isClaim,
  isContainer,
  isControllerMade,
  isCrd,
  isNamespace,
  nameParts,
} from "../../model/kinds.ts";
import { HISTORY_LABEL, HISTORY_NAMESPACE_LABEL, isOwnedBy, stackOf } from "../../model/marks.ts";
import {
  annotationOf,
  groupKind,
  idOf,
  isTerminating,
  keyOf,
  labelOf,
  ownersOf,
  uidOf,
  type KubeObject,
  type ObjectId,
} from "../../model/object.ts";
import type { Plan } from "../../model/plan.ts";
import { inventoryId, type Stack } from "../../model/stack.ts";
import { keepMarkOf, ownerOf, withKeepMark } from "./owners.ts";

export interface Edge {
  object: KubeObject;
  via: Dependent["via"];
}

/** The listed objects and what one run does to them, indexed so that a write's impact costs only what it reaches. */
export interface ObjectGraph {
  stack: Stack;
  byKey: Map<string, KubeObject>;
  byUid: Map<string, KubeObject>;
  /** By namespace and the stem of their names: `shop/data-db`. */
  claims: Map<string, KubeObject[]>;
  unlisted: Listing["unlisted"];
  /** What Kubernetes may delete when this object goes. */
  edgesFrom: (object: KubeObject) => Edge[];
  /** UIDs of the objects that the run deletes itself. */
  deleted: Set<string>;
  /** UIDs of the objects that the run and the garbage collector delete even if every Namespace and CRD stays. */
  collected: Set<string>;
  /** UIDs of the objects that cannot be relied on to keep a dependent alive. */
  leaving: Set<string>;
  /** By key: the objects that must outlive the run. */
  survivors: Map<string, "desired" | "kept">;
}

type PlannedWrites = Pick<Plan, "steps" | "removals" | "staying">;

export function graphOf({ objects, resources, unlisted }: Listing, plan: PlannedWrites, stack: Stack): ObjectGraph {
  const byUid = new Map(objects.map((object) => [uidOf(object), object]));
  const all = [...byUid.values()];
  const owned = groupBy(
    all.flatMap((object) => ownersOf(object).map((uid) => ({ uid, object }))),
    ({ uid }) => uid,
  );
  const crds = new Map(resources.map((resource) => [groupKind(resource), crdId(resource).name]));
  const inNamespace = groupBy(all, (object) => idOf(object).namespace);
  const ofCrd = groupBy(all, (object) => crds.get(groupKind(idOf(object))) ?? "");
  const volumes = groupBy(all.filter(erasedWithClaim), (volume) => stringAt(volume, "spec", "claimRef", "uid") ?? "");

  /** What Cluster API deletes with a Cluster. Removing an owner reference would not save these. */
  function membersOf(cluster: KubeObject): KubeObject[] {
    const { namespace, name } = idOf(cluster);
    const parts = new Set(partsOf(cluster).map(referenceKey));
    const isMember = (one: KubeObject): boolean =>
      clusterOfMachines(one) === name || parts.has(referenceKey(idOf(one)));
    return inNamespace.get(namespace)?.filter(isMember) ?? [];
  }

  function edgesFrom(from: KubeObject): Edge[] {
    const id = idOf(from);
    const edges = (via: Edge["via"], targets: KubeObject[] = []): Edge[] => targets.map((object) => ({ object, via }));
    return [
      ...(isNamespace(id) ? edges("namespace", inNamespace.get(id.name)) : []),
      ...(isCrd(id) ? edges("crd", ofCrd.get(id.name)) : []),
      ...(isClaim(id) ? edges("volume", volumes.get(uidOf(from))) : []),
      ...(isCluster(id) ? edges("cluster", membersOf(from)) : []),
      ...edges(
        "owner",
        owned.get(uidOf(from))?.map(({ object }) => object),
      ),
    ];
  }

  /** These UIDs, and those of all objects that the edges which pass `follows` lead to. */
  function closure(seeds: string[], follows: (edge: Edge, found: Set<string>) => boolean): Set<string> {
    const found = new Set(seeds);
    for (const uid of found) {
      const object = byUid.get(uid);
      const edges = object ? edgesFrom(object) : (owned.get(uid) ?? []).map((one): Edge => ({ ...one, via: "owner" }));
      for (const edge of edges) if (follows(edge, found)) found.add(uidOf(edge.object));
    }
    return found;
  }
  const ownersGo = ({ object, via }: Edge, found: Set<string>): boolean =>
    via === "owner" && ownersOf(object).every((uid) => found.has(uid));

  const deletions = [
    ...plan.removals.filter(({ action }) => action === "delete"),
    ...plan.steps.filter(({ action }) => action === "replace"),
  ].flatMap(({ live, impact }) => (live ? [{ live, impact }] : []));
  const deleted = deletions.map(({ live }) => uidOf(live));
  const cascades = deletions
    .filter(({ live }) => !isContainer(idOf(live)))
    .flatMap(({ live, impact }) => [
      uidOf(live),
      ...(impact?.dependents ?? []).flatMap(({ uid, detachFrom }) => (detachFrom ? [] : uid)),
    ]);
  // An owner that is not listed is gone already, or of a kind that cannot be listed. Neither is known to stay.
  const doubtful = [...[...owned.keys()].filter((uid) => !byUid.has(uid)), ...all.filter(isTerminating).map(uidOf)];
  return {
    stack,
    byUid,
    byKey: new Map(all.map((object) => [keyOf(idOf(object)), object])),
    claims: groupBy(
      all.filter((object) => isClaim(idOf(object))),
      (claim) => `${idOf(claim).namespace}/${nameParts(idOf(claim)).stem}`,
    ),
    unlisted,
    edgesFrom,
    deleted: new Set(deleted),
    collected: closure(cascades, (edge, found) => ownersGo(edge, found) && !isClaim(idOf(edge.object))),
    leaving: closure([...deleted, ...doubtful], (edge, found) => edge.via === "crd" || ownersGo(edge, found)),
    survivors: survivorsOf(plan),
  };
}

/** An object that the stack only patches is left out: its own owner decides whether it is deleted. */
function survivorsOf({ removals, staying }: PlannedWrites): ObjectGraph["survivors"] {
  const survivors: ObjectGraph["survivors"] = new Map();
  for (const entry of staying)
    if (!isUnlabelled(entry) || isNamespace(entry.id)) survivors.set(keyOf(entry.id), "desired");
  for (const { key, action, entry } of removals)
    if ((action === "orphan" || action === "retain") && !isUnlabelled(entry)) survivors.set(key, "kept");
  return survivors;
}

/** The listing as it will be after the run's updates. A keep mark counts in the run that sets it, and in the one that lifts it. */
export function afterUpdates(listing: Listing, { steps }: PlannedWrites): Listing {
  const updated = steps.flatMap(({ action, live, desired }) => {
    if (!live || !desired || action === "replace") return [];
    return keepMarkOf(live) ? withKeepMark(desired) : desired;
  });
  return { ...listing, objects: [...listing.objects, ...updated] };
}

// What the control plane, OpenShift or Istio puts into every Namespace, and would put into a new one again.
// https://docs.redhat.com/en/documentation/openshift_container_platform/4.16/html/authentication_and_authorization/using-service-accounts
const NAMESPACE_DEFAULTS = new Set([
  ...["default", "builder", "deployer"].map((name) => `ServiceAccount/${name}`),
  ...["kube-root-ca.crt", "openshift-service-ca.crt", "istio-ca-root-cert", "istio-ca-crl"].map(
    (name) => `ConfigMap/${name}`,
  ),
  ...["image-builders", "image-pullers", "deployers"].map(
    (name) => `RoleBinding.rbac.authorization.k8s.io/system:${name}`,
  ),
  ...["image-builders", "image-pullers", "deployers"].map(
    (name) => `RoleBinding.authorization.openshift.io/system:${name}`,
  ),
]);
const ACCOUNT_ANNOTATIONS = [
  "kubernetes.io/service-account.name",
  "openshift.io/internal-registry-auth-token.service-account",
];

export function isNamespaceDefault(id: ObjectId): boolean {
  return NAMESPACE_DEFAULTS.has(`${groupKind(id)}/${id.name}`);
}

/** Why an object that is reached by this edge must not simply go. Undefined if it may. */
export function protectionOf({ object, via }: Edge, graph: ObjectGraph): Dependent["protection"] {
  const { stack, survivors, deleted } = graph;
  const id = idOf(object);
  const hasData = holdsData(id, object);
  if (isTerminating(object) && !hasData) return undefined;
  const isControlled = listAt(object, "metadata", "ownerReferences").some((owner) => at(owner, "controller") === true);
  // Controllers copy their owner's labels and annotations: a Deployment's old keep mark stays on its ReplicaSets.
  const hasCopiedMarks = isControlled && isControllerMade(id);
  if (!hasCopiedMarks && keepMarkOf(object)) return "marked";
  const survivor = survivors.get(keyOf(id));
  if (survivor) return survivor;
  if (hasData) return "data";
  if (deleted.has(uidOf(object))) return undefined;
  if (via !== "owner" && via !== "cluster")
    return isRecreated(object) || isStackRecord(object, stack) ? undefined : "foreign";
  if (isOwnedBy(object, stack) || hasCopiedMarks) return undefined;
  return stackOf(object) || (!isControlled && ownerOf(object)) ? "foreign" : undefined;
}

/** The stack's inventory ConfigMap, or a part of one of its revisions. */
function isStackRecord(object: KubeObject, stack: Stack): boolean {
  const id = idOf(object);
  // Format 1 kept every part in the home namespace, and had no label for that.
  const home = labelOf(object, HISTORY_NAMESPACE_LABEL) ?? id.namespace;
  const isRevision = labelOf(object, HISTORY_LABEL) === stack.name && home === stack.namespace;
  return isRevision || keyOf(id) === keyOf(inventoryId(stack));
}

/** Whether a controller creates and deletes the object, although no owner reference says so. */
function isRecreated(object: KubeObject): boolean {
  const id = idOf(object);
  if (groupKind(id) === "Endpoints")
    return listAt(object, "metadata", "managedFields").some(
      (entry) => stringAt(entry, "manager") === "kube-controller-manager",
    );
  if (stackOf(object)) return false;
  if (groupKind(id) !== "Secret") return isNamespaceDefault(id) && !ownerOf(object);
  const account = /^(default|builder|deployer)-(token|dockercfg)-/.exec(id.name)?.[1];
  return account !== undefined && ACCOUNT_ANNOTATIONS.some((key) => annotationOf(object, key) === account);
}
