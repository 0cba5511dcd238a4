// The kinds, labels and annotations that the provider uses. They are stored in clusters, so none may change.
import { CORE_GROUP } from "../model/cluster-api.ts";
import { digestOf } from "../model/digest.ts";
import type { KubeObject } from "../model/object.ts";
import { assumedResource, type Resource } from "../model/resource.ts";
import { VERSION } from "../operator/names.ts";

export const GROUP = "infrastructure.cluster.x-k8s.io";
/** The version of Cluster API's contract with its providers, and of its own kinds. */
export const CONTRACT = "v1beta2";

const own = (kind: string): Resource => assumedResource({ group: GROUP, kind }, `${GROUP}/${VERSION}`, true);
const core = (kind: string): Resource =>
  assumedResource({ group: CORE_GROUP, kind }, `${CORE_GROUP}/${CONTRACT}`, true);

export const BRIDGE_CLUSTERS = own("BridgeCluster");
export const BRIDGE_MACHINES = own("BridgeMachine");
export const BRIDGE_CLUSTER_TEMPLATES = own("BridgeClusterTemplate");
export const BRIDGE_MACHINE_TEMPLATES = own("BridgeMachineTemplate");
export const CLUSTERS = core("Cluster");
export const MACHINES = core("Machine");

/** The name of the Lease, and of the objects that run the controller in a Pod. */
export const CONTROLLER = "tfk8s-cluster-api";

// Cluster API's own marks.
export const PAUSED = "cluster.x-k8s.io/paused";
export const MANAGED_BY = "cluster.x-k8s.io/managed-by";
export const CLONED_FROM = "cluster.x-k8s.io/cloned-from-name";
export const BLOCK_MOVE = "clusterctl.cluster.x-k8s.io/block-move";
export const DELETE_FOR_MOVE = "clusterctl.cluster.x-k8s.io/delete-for-move";

/** On a BridgeCluster or BridgeMachine: the bridged objects that were made for it. A move drops the status. */
export const CHILDREN_ANNOTATION = "bridge.tfk8s.io/children";
/** On what the controller makes: the kind and name of its owner. A restore may drop the owner reference. */
export const OWNER_ANNOTATION = "bridge.tfk8s.io/owner";

/** The key of an entry in `spec.resources`. */
export const RESOURCE_NAME = /^[a-z][a-z0-9]*([-_][a-z0-9]+)*$/;
export const LONGEST_RESOURCE_NAME = 40;
const LONGEST_OWNER = 200;

/** `edge.load-balancer`, for the entry `load_balancer` of the owner `edge`. */
export function childName(owner: KubeObject, resource: string): string {
  const { name } = owner.metadata;
  const start = name.length > LONGEST_OWNER ? `${name.slice(0, LONGEST_OWNER)}${digestOf(name).slice(0, 8)}` : name;
  return `${start}.${resource.replaceAll("_", "-")}`;
}

export const bootstrapSecretName = (machine: KubeObject): string => childName(machine, "bootstrap-data");
