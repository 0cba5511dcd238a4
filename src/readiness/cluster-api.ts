// Cluster API's own kinds, and those of `tfk8s cluster-api`:
// https://github.com/kubernetes-sigs/cluster-api/blob/main/api/core/v1beta2/condition_consts.go
import { at, objectAt, stringAt } from "../model/json.ts";
import type { KubeObject } from "../model/object.ts";
import type { Readiness } from "../model/result.ts";
import { bridged } from "./bridged.ts";
import { conditionRule, UNMANAGED } from "./operator-rules.ts";
import { conditionsIn } from "./conditions.ts";
import { conditionOf, failed, idle, isStale, isTrue, waiting } from "./verdict.ts";

export function clusterApi(object: KubeObject): Readiness {
  // Only v1beta1 has terminal failures.
  const failure = stringAt(object, "status", "failureMessage");
  if (failure && !isStale(object, object.status)) return failed(`it has failed (${failure})`);
  const isSummedUp = object.apiVersion.endsWith("/v1beta2") && !/^Machine(Set|Pool)$/.test(object.kind);
  return conditionRule(isSummedUp ? ["Available"] : [], UNMANAGED)(object);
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
