// Cluster API's own kinds, and those of `tfk8s cluster-api`:
// https://github.com/kubernetes-sigs/cluster-api/blob/main/api/core/v1beta2/condition_consts.go
import { CORE_GROUP, isCluster } from "../model/cluster-api.ts";
import { at, equal, numberAt, objectAt, stringAt, type Json } from "../model/json.ts";
import { annotationOf, idOf, ownersOf, uidOf, type KubeObject } from "../model/object.ts";
import type { Readiness } from "../model/result.ts";
import { bridged } from "./bridged.ts";
import { conditionRule, UNMANAGED } from "./operator-rules.ts";
import { conditionsIn } from "./conditions.ts";
import { conditionOf, describeCondition, failed, hasValue, idle, isStale, isTrue, waiting } from "./verdict.ts";

const REVISION = "machinedeployment.clusters.x-k8s.io/revision";
const MACHINES_READY = ["MachinesReady", "ControlPlaneMachinesReady", "WorkerMachinesReady"];

export function clusterApi(object: KubeObject): Readiness {
  // Only v1beta1 has terminal failures.
  const failure = stringAt(object, "status", "failureMessage");
  if (failure && !isStale(object, object.status)) return failed(`it has failed (${failure})`);
  const isSummedUp = object.apiVersion.endsWith("/v1beta2") && !/^Machine(Set|Pool)$/.test(object.kind);
  // Until this is current, the objects that a ClusterClass makes have not been changed yet.
  const topology = at(object, "spec", "topology") === undefined ? [] : ["TopologyReconciled"];
  const verdict = conditionRule(isSummedUp ? ["Available", ...topology] : [], UNMANAGED)(object);
  if (verdict.state !== "waiting" || isStale(object, object.status)) return verdict;
  // RollingOut and Available only count machines. These conditions say what is wrong with one.
  for (const type of MACHINES_READY) {
    const condition = conditionOf(object, type);
    if (!hasValue(condition, "False") || isStale(object, condition)) continue;
    const cause = describeCondition(type, condition);
    return verdict.reason.includes(cause) ? verdict : waiting(`${verdict.reason}, and ${cause}`);
  }
  return verdict;
}

/** The control plane does not inspect an external etcd, so its condition for that stays Unknown. */
export function kubeadmControlPlane(object: KubeObject): Readiness {
  const etcd = at(object, "spec", "kubeadmConfigSpec", "clusterConfiguration", "etcd", "external");
  if (etcd === undefined || object.status === undefined) return clusterApi(object);
  const conditions = conditionsIn(object.status).filter(({ type }) => type !== "EtcdClusterHealthy");
  return clusterApi({ ...object, status: { ...objectAt(object, "status"), conditions } });
}

/** A BridgeCluster or BridgeMachine, whose conditions are those of a bridged object. */
export function bridgeInfrastructure(object: KubeObject): Readiness {
  const pause = conditionOf(object, "Paused");
  if (isTrue(pause) && !isStale(object, pause)) return idle("its Cluster is paused");
  return pause ? bridged(object) : waiting("tfk8s cluster-api run has not answered yet");
}

/**
 * Whether the object's status is summed up from other objects, and lags behind them. Its first answer to a change has
 * the new generation and the old counts.
 */
export function sumsUpMachines(object: KubeObject): boolean {
  const id = idOf(object);
  const hasTopology = isCluster(id) && at(object, "spec", "topology") !== undefined;
  return hasTopology || (id.group === CORE_GROUP && id.kind === "MachineDeployment");
}

/** Why a MachineDeployment has not finished its rollout, going by the MachineSets of its namespace. */
export function unfinishedRollout(deployment: KubeObject, machineSets: KubeObject[]): string | undefined {
  const sets = machineSets.filter((set) => ownersOf(set).includes(uidOf(deployment)));
  const revisionOf = (set: KubeObject): number => Number(annotationOf(set, REVISION) ?? 0);
  const newest = Math.max(...sets.map(revisionOf));
  const old = sets.find(
    (set) =>
      Boolean(numberAt(set, "spec", "replicas") || numberAt(set, "status", "replicas")) &&
      (revisionOf(set) < newest || !equal(rolloutFields(set), rolloutFields(deployment))),
  );
  return old && `the old MachineSet ${old.metadata.name} still has machines`;
}

/**
 * The fields of a template whose change replaces the machines, as in MachineTemplateUpToDate:
 * https://github.com/kubernetes-sigs/cluster-api/blob/v1.13.4/internal/controllers/machinedeployment/mdutil/util.go
 */
function rolloutFields(object: KubeObject): Json {
  const field = (path: string): Json => at(object, "spec", "template", "spec", ...path.split(".")) ?? null;
  const bootstrap = ["bootstrap.configRef.kind", "bootstrap.configRef.name", "bootstrap.dataSecretName"];
  return ["version", "failureDomain", "infrastructureRef.kind", "infrastructureRef.name", ...bootstrap].map(field);
}

/** Why a Cluster of a ClusterClass is not done, going by the MachineDeployments and control plane made for it. */
export function unfinishedTopology(parts: KubeObject[], machineSets: KubeObject[]): string | undefined {
  for (const part of parts) {
    const { state, reason } = part.kind === "KubeadmControlPlane" ? kubeadmControlPlane(part) : clusterApi(part);
    const cause = state === "waiting" ? reason : reason === "" && unfinishedRollout(part, machineSets);
    if (cause) return `${part.kind} ${part.metadata.name}: ${cause}`;
  }
  return undefined;
}
