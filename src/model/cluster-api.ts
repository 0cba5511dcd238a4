// What Cluster API's kinds mean for deletion, with any infrastructure provider:
// https://cluster-api.sigs.k8s.io/reference/api/owner-references
import { entriesOf, isObject, stringAt, type Json } from "./json.ts";
import { idOf, labelOf, type KubeObject, type ObjectId } from "./object.ts";

type GroupKind = Pick<ObjectId, "group" | "kind">;

export const CORE_GROUP = "cluster.x-k8s.io";
/** The label with which Cluster API marks everything that belongs to a Cluster. */
export const CLUSTER_NAME = "cluster.x-k8s.io/cluster-name";

export const isCluster = ({ group, kind }: GroupKind): boolean => group === CORE_GROUP && kind === "Cluster";
export const isMachine = ({ group, kind }: GroupKind): boolean => group === CORE_GROUP && kind === "Machine";

/** A Cluster, or one of the two objects that it cannot outlive: its control plane, with etcd, and its infrastructure. */
export function holdsCluster(id: GroupKind): boolean {
  if (id.group === `controlplane.${CORE_GROUP}`) return id.kind.endsWith("ControlPlane");
  return id.group === `infrastructure.${CORE_GROUP}` ? id.kind.endsWith("Cluster") : isCluster(id);
}

/** For a Machine, or a set or pool of them: the name of the Cluster whose deletion deletes it. */
export function clusterOfMachines(object: KubeObject): string | undefined {
  const { group, kind } = idOf(object);
  const isMachines = group === CORE_GROUP && /^Machine(Set|Deployment|Pool)?$/.test(kind);
  return isMachines ? (labelOf(object, CLUSTER_NAME) ?? stringAt(object, "spec", "clusterName")) : undefined;
}

/** An object as one of Cluster API's references names it. Some leave the group out, so it is not compared. */
export type Referenced = Omit<ObjectId, "group">;

export const referenceKey = ({ kind, namespace, name }: Referenced): string => `${kind}/${namespace}/${name}`;

/** The infrastructure and the control plane of a Cluster. Its controller deletes them, whoever owns them. */
export function partsOf(cluster: KubeObject): Referenced[] {
  const { infrastructureRef, controlPlaneRef } = isObject(cluster.spec) ? cluster.spec : {};
  return referencesIn([infrastructureRef ?? null, controlPlaneRef ?? null], idOf(cluster).namespace);
}

/** All that an object of Cluster API or of one of its providers names in its spec, and needs until it is gone. */
export function neededBy(object: KubeObject): Referenced[] {
  const { group, namespace } = idOf(object);
  if (!`.${group}`.endsWith(`.${CORE_GROUP}`)) return [];
  const topology = (...path: string[]): string | undefined => stringAt(object, "spec", "topology", ...path);
  // v1beta1 has class and classNamespace.
  const name = topology("classRef", "name") ?? topology("class");
  const home = topology("classRef", "namespace") || topology("classNamespace") || namespace;
  const classes = name === undefined ? [] : [{ kind: "ClusterClass", namespace: home, name }];
  return [...classes, ...referencesIn(object.spec ?? null, namespace)];
}

/** Each map with a kind and a name, at any depth. */
function referencesIn(json: Json, home: string): Referenced[] {
  if (Array.isArray(json)) return json.flatMap((item) => referencesIn(item, home));
  if (!isObject(json)) return [];
  const [kind, name, namespace] = ["kind", "name", "namespace"].map((field) => stringAt(json, field));
  if (kind && name) return [{ kind, name, namespace: namespace || home }];
  return entriesOf(json).flatMap(([, value]) => referencesIn(value, home));
}
