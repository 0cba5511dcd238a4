import { at, listAt, stringAt } from "../model/json.ts";
import { annotationOf, groupKind, labelOf, type KubeObject, type ObjectId } from "../model/object.ts";
import { isCurrent } from "./verdict.ts";

export const REVISION = "deployment.kubernetes.io/revision";
const WORKLOADS = [
  "Deployment.apps",
  "StatefulSet.apps",
  "DaemonSet.apps",
  "ReplicaSet.apps",
  "ReplicationController",
  "Job.batch",
  "Pod",
];

export function hasPods(id: ObjectId): boolean {
  return WORKLOADS.includes(groupKind(id));
}

/** The UID of the object's controller, or "". */
export function controllerOf(object: KubeObject): string {
  const owners = listAt(object.metadata, "ownerReferences");
  const controller = owners.find((owner) => at(owner, "controller") === true) ?? owners[0];
  return stringAt(controller, "uid") ?? "";
}

/** Which of a Deployment's ReplicaSets is the new one. None is until its controller has seen the latest change. */
export function currentReplicaSet(deployment: KubeObject, itsSets: KubeObject[]): KubeObject | undefined {
  if (!isCurrent(deployment, deployment.status)) return undefined;
  return itsSets.find((set) => annotationOf(set, REVISION) === annotationOf(deployment, REVISION));
}

/** Whether a Pod that the workload itself controls was made from its present template. */
export function isOfCurrentRevision(workload: KubeObject, pod: KubeObject): boolean {
  if (workload.kind !== "StatefulSet" && workload.kind !== "DaemonSet") return true;
  if (!isCurrent(workload, workload.status)) return false;
  return workload.kind === "StatefulSet"
    ? labelOf(pod, "controller-revision-hash") === stringAt(workload, "status", "updateRevision")
    : labelOf(pod, "pod-template-generation") === annotationOf(workload, "deprecated.daemonset.template.generation");
}
