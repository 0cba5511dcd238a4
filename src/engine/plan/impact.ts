import { holdsCluster, isMachine } from "../../model/cluster-api.ts";
import { mustBeKept, type Dependent, type DestructiveWrite, type Impact } from "../../model/impact.ts";
import { at, listAt, stringAt } from "../../model/json.ts";
import {
  CLAIMS,
  holdsData,
  isContainer,
  isCrd,
  isCustom,
  isNamespace,
  isStatefulSet,
  nameParts,
  namespaceId,
  resourcesDefinedBy,
  takesClaimsAlong,
} from "../../model/kinds.ts";
import {
  groupKind,
  idOf,
  isTerminating,
  keyOf,
  ownerKindsOf,
  ownersOf,
  uidOf,
  type KubeObject,
  type ObjectId,
} from "../../model/object.ts";
import {
  changesHolders,
  erasingClaimOf,
  includes,
  ordinalsInUse,
  ordinalsOf,
  podsEndedBy,
} from "./destructive-writes.ts";
import { protectionOf, type Edge, type ObjectGraph } from "./object-graph.ts";

/**
 * What Kubernetes would delete along with a write, to any depth: a Namespace's contents, a CRD's objects, dependents
 * whose every owner goes, the claims of a StatefulSet's ordinals, and a claim's volume under reclaim policy Delete.
 * See https://kubernetes.io/docs/concepts/architecture/garbage-collection/
 */
export function impactOf(write: DestructiveWrite, graph: ObjectGraph): Impact {
  const { type, live, desired } = write;
  const mayGoItself = desired && type !== "scale-down" && (!live || changesHolders(live, desired));
  const itself = mayGoItself ? selfImpactOf(desired, graph) : [];
  if (!live) return { dependents: itself, unlisted: [] };
  const isDeleted = type === "update" ? itself.length > 0 : type !== "scale-down";
  const claims = isDeleted || type === "scale-down" ? claimsByOrdinal(write, live, graph) : [];
  const { found, taken } = cascadeOf(write, graph, isDeleted ? [live] : [], claims, itself);
  if (!isDeleted) for (const one of keptWithPods(write, graph)) if (!found.has(one.uid)) found.set(one.uid, one);

  const containers = [...taken.values()].filter((object) => isContainer(idOf(object)));
  const unlisted = [
    ...containers.flatMap((one) => unlistedIn(one, graph)),
    ...(isDeleted || type === "scale-down" ? unlistedBelow(write, graph) : []),
  ];
  return { dependents: withoutImplied([...found.values()], graph), unlisted: [...new Set(unlisted)].sort() };
}

/** The claims that go with the Pods that an update ends. An ephemeral claim is meant to, so only those that must be kept count. */
function keptWithPods(write: DestructiveWrite, graph: ObjectGraph): Dependent[] {
  const { live, desired } = write;
  const ends = live && desired && podsEndedBy(live, desired);
  if (!ends) return [];
  const ownedBy = (owner: KubeObject): KubeObject[] => graph.edgesFrom(owner).map(({ object }) => object);
  const pods = [live, ...ownedBy(live).filter(({ kind }) => kind === "ReplicaSet")]
    .flatMap(ownedBy)
    .filter((one) => one.kind === "Pod" && !isTerminating(one) && ends(one));
  return [...cascadeOf(write, graph, pods).found.values()].filter((one) => mustBeKept(one) && !one.detachFrom);
}

/** By UID: the dependents of `deleted` and of `claims`, and every object that goes. */
function cascadeOf(
  write: DestructiveWrite,
  graph: ObjectGraph,
  deleted: KubeObject[],
  claims: { object: KubeObject; requested: boolean }[] = [],
  known: Dependent[] = [],
): { found: Map<string, Dependent>; taken: Map<string, KubeObject> } {
  const found = new Map(known.map((dependent) => [dependent.uid, dependent]));
  const taken = new Map(deleted.map((object) => [uidOf(object), object]));
  // To the garbage collector, an owner in another namespace does not exist.
  const keeps = (uid: string, { namespace }: ObjectId): boolean => {
    const owner = graph.byUid.get(uid);
    return !!owner && !taken.has(uid) && !graph.leaving.has(uid) && ["", namespace].includes(idOf(owner).namespace);
  };

  function reach(edge: Edge, requested: boolean): void {
    const { object, via } = edge;
    const [id, uid] = [idOf(object), uidOf(object)];
    if (taken.has(uid) || (via === "owner" && ownersOf(object).some((owner) => keeps(owner, id)))) return;
    const protection = protectionFrom(write, edge, graph);
    // An object with data is not detached from its owner, since a claim's controller puts the owner reference back at once.
    const isDetached = via === "owner" && protection !== undefined && !holdsData(id, object);
    found.set(uid, {
      id,
      uid,
      via,
      protection,
      requested: requested || graph.deleted.has(uid),
      detachFrom: isDetached ? ownersOf(object) : undefined,
    });
    if (!isDetached) taken.set(uid, object);
  }

  for (const { object, requested } of claims) reach({ object, via: "ordinal" }, requested);
  for (const [uid, object] of taken)
    for (const edge of graph.edgesFrom(object))
      reach(edge, edge.via === "volume" && found.get(uid)?.requested === true);
  return { found, taken };
}

/** The written object, if all of its owners are gone, or the claim with which it is erased is gone or going. */
function selfImpactOf(object: KubeObject, graph: ObjectGraph): Dependent[] {
  const { byUid, byKey, leaving, deleted, unlisted } = graph;
  const id = idOf(object);
  const isGone = (uid: string, kind: string | undefined, namespace: string): boolean => {
    const found = byUid.get(uid);
    if (found) return isTerminating(found) || !["", namespace].includes(idOf(found).namespace);
    return !unlisted.some((list) => list.kind === kind);
  };
  const [owners, kinds, claim] = [ownersOf(object), ownerKindsOf(object), erasingClaimOf(object)];
  const home = stringAt(object, "spec", "claimRef", "namespace") ?? "";
  const isErased =
    claim !== undefined &&
    (at(object, "status", "phase") === "Released" ||
      isGone(claim, CLAIMS.kind, home) ||
      leaving.has(claim) ||
      deleted.has(uidOf(byKey.get(keyOf(namespaceId(home))) ?? {})));
  if (!isErased && !(owners.length > 0 && owners.every((uid, i) => isGone(uid, kinds[i], id.namespace)))) return [];
  const via = isErased ? "volume" : "owner";
  return [{ id, uid: uidOf(object), via, protection: protectionOf({ object, via }, graph) ?? "foreign" }];
}

function protectionFrom(write: DestructiveWrite, edge: Edge, graph: ObjectGraph): Dependent["protection"] {
  const protection = protectionOf(edge, graph);
  if (holdsCluster(write.id) && isMachine(idOf(edge.object))) return protection ?? "data";
  if (!isContainer(write.id)) return protection;
  // The run creates a replaced CRD's objects again from their manifests, but their status is lost, which needs consent.
  if (protection === "desired" && write.type === "replace" && edge.via === "crd") return "foreign";
  const goesAnyway = (protection === "data" || protection === "foreign") && graph.collected.has(uidOf(edge.object));
  return goesAnyway && edge.via !== "owner" ? undefined : protection;
}

/** The claims that a StatefulSet's retention policy will delete. They are found by name, since the owner reference is added later. */
function claimsByOrdinal(
  write: DestructiveWrite,
  set: KubeObject,
  { claims, leaving }: ObjectGraph,
): { object: KubeObject; requested: boolean }[] {
  const isScaled = write.type === "scale-down";
  if (!isScaled && !(isStatefulSet(write.id) && takesClaimsAlong(set))) return [];
  const named = listAt(set, "spec", "volumeClaimTemplates").flatMap(
    (template) => claims.get(`${write.id.namespace}/${stringAt(template, "metadata", "name")}-${write.id.name}`) ?? [],
  );
  return named.flatMap((object) => {
    const { ordinal } = nameParts(idOf(object));
    if (!includes(ordinalsInUse(set), ordinal) || (isScaled && includes(ordinalsOf(write.desired), ordinal))) return [];
    const requested = isScaled && write.lastApplied !== undefined && includes(ordinalsOf(write.lastApplied), ordinal);
    const kinds = ownerKindsOf(object);
    const isHeld = ownersOf(object).some((uid, i) => uid !== uidOf(set) && kinds[i] !== "Pod" && !leaving.has(uid));
    return isHeld ? [] : [{ object, requested }];
  });
}

function unlistedIn(container: KubeObject, { unlisted }: ObjectGraph): string[] {
  const id = idOf(container);
  if (isNamespace(id)) return unlisted.flatMap(({ kind, namespace }) => (namespace === id.name ? kind : []));
  // The listing that found a CRD has only its metadata, and then any kind of its group counts.
  const [resource] = resourcesDefinedBy(container);
  const group = id.name.slice(id.name.indexOf(".") + 1);
  if (!resource && container.spec) return [id.name];
  const isItsKind = (kind: string): boolean => (resource ? kind === groupKind(resource) : kind.endsWith(`.${group}`));
  return unlisted.flatMap(({ kind }) => (isItsKind(kind) ? kind : []));
}

/** For an object that may own claims: the kinds that could not be listed, and so may hide a claim or a link to one. */
function unlistedBelow({ id, live }: DestructiveWrite, { unlisted, byUid, byKey, edgesFrom }: ObjectGraph): string[] {
  const inScope = (namespace: string): boolean => id.namespace === "" || namespace === id.namespace;
  const hidden = new Set(unlisted.flatMap(({ kind, namespace }) => (inScope(namespace) || !namespace ? kind : [])));
  const crd = isCrd(id) && byKey.get(keyOf(id));
  const hasTemplates = isStatefulSet(id) && listAt(live, "spec", "volumeClaimTemplates").length > 0;
  if (hidden.size === 0 || !(isCustom(id.group) || hasTemplates || (crd && edgesFrom(crd).length > 0))) return [];
  if (unlisted.some(({ kind, namespace }) => kind === CLAIMS.kind && namespace === id.namespace)) return [CLAIMS.kind];
  if (isStatefulSet(id)) return [];
  const chain = new Set([...byUid.values()].filter((one) => holdsData(idOf(one)) && inScope(idOf(one).namespace)));
  const kinds: string[] = [];
  for (const object of chain)
    for (const [i, uid] of ownersOf(object).entries()) {
      const [owner, kind = ""] = [byUid.get(uid), ownerKindsOf(object)[i]];
      if (owner) chain.add(owner);
      else if (hidden.has(kind)) kinds.push(kind);
    }
  return kinds;
}

/** Where someone else's Deployment is named, its Pods are not. Their changing names would also change the consent token. */
function withoutImplied(dependents: Dependent[], { byUid }: ObjectGraph): Dependent[] {
  const named = new Set(dependents.flatMap(({ uid, protection }) => (protection ? uid : [])));
  const isImplied = ({ uid, protection, detachFrom }: Dependent): boolean =>
    protection === "foreign" && !detachFrom && ownersOf(byUid.get(uid) ?? {}).some((owner) => named.has(owner));
  // TerraformOwner references can form a cycle, which has no top.
  if (dependents.every((one) => !one.protection || isImplied(one))) return dependents;
  return dependents.map((one) => (isImplied(one) ? { ...one, protection: undefined } : one));
}
