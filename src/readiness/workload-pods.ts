// Finds the Pods that belong to a workload, and tells those of its current revision from the older ones.
import type { V1LabelSelectorRequirement, V1ObjectMeta } from "@kubernetes/client-node";
import type { Deployment, StatefulSet, Wire } from "../model/api-types.ts";
import { groupBy } from "../model/collections.ts";
import { objectAt, stringAt } from "../model/json.ts";
import { annotationOf, groupKind, labelOf, type KubeObject, type ObjectId } from "../model/object.ts";
import { isCurrent } from "./verdict.ts";

// Keeps the URL under the 8 KiB that proxies commonly allow.
const VALUES_PER_SELECTOR = 90;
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

/** Whether the object is a Pod, or a built-in workload that runs Pods. A CronJob is not: it only makes Jobs. */
export function hasPods(id: ObjectId): boolean {
  return WORKLOADS.includes(groupKind(id));
}

/** The UID of the object's controller, or "". */
export function controllerOf(object: KubeObject): string {
  const owners = (object.metadata as Wire<V1ObjectMeta>).ownerReferences ?? [];
  return (owners.find(({ controller }) => controller) ?? owners[0])?.uid ?? "";
}

/** The Deployment's ReplicaSet for its present template. Undefined until the controller has observed the latest generation. */
export function currentReplicaSet(deployment: KubeObject, itsSets: KubeObject[]): KubeObject | undefined {
  if (!isCurrent(deployment, deployment.status)) return undefined;
  return itsSets.find((set) => annotationOf(set, REVISION) === annotationOf(deployment, REVISION));
}

/** Whether a StatefulSet's or DaemonSet's Pod was made from its present template. True for the Pods of other kinds. */
export function isOfCurrentRevision(workload: KubeObject, pod: KubeObject): boolean {
  if (workload.kind !== "StatefulSet" && workload.kind !== "DaemonSet") return true;
  if (!isCurrent(workload, workload.status)) return false;
  return workload.kind === "StatefulSet"
    ? labelOf(pod, "controller-revision-hash") === (workload as StatefulSet).status?.updateRevision
    : labelOf(pod, "pod-template-generation") === annotationOf(workload, "deprecated.daemonset.template.generation");
}

/**
 * Whether a StatefulSet leaves this Pod of an earlier revision in place for as long as it is not ready.
 * https://kubernetes.io/docs/concepts/workloads/controllers/statefulset/#forced-rollback
 */
export function awaitsOutdatedPod(workload: KubeObject, pod: KubeObject): boolean {
  if (workload.kind !== "StatefulSet" || !isCurrent(workload, workload.status)) return false;
  const { updateStrategy, podManagementPolicy, replicas = 1, ordinals } = (workload as StatefulSet).spec ?? {};
  const index = Number(pod.metadata.name.split("-").at(-1)) - (ordinals?.start ?? 0);
  if (index >= replicas || index < (updateStrategy?.rollingUpdate?.partition ?? 0)) return false;
  return updateStrategy?.type === "OnDelete" || podManagementPolicy !== "Parallel";
}

/**
 * A few label selectors that together match the Pods of all these workloads, and perhaps other Pods. Workloads that select
 * on the same label keys share one selector, as in `app in (web,db)`.
 */
export function podSelectors(workloads: KubeObject[]): string[] {
  const selectors = workloads.map((workload) => {
    const selector = (workload as Deployment).spec?.selector;
    // A ReplicationController's selector is a plain map of labels.
    const labels = objectAt(workload.kind === "ReplicationController" ? selector : selector?.matchLabels);
    const keys = Object.keys(labels).sort();
    return { labels, keys, expressions: (selector?.matchExpressions ?? []).map(expressionText) };
  });
  const groups = groupBy(selectors, ({ keys, expressions }) => JSON.stringify([keys, expressions]));
  return [...groups.values()].flatMap((group) => {
    const { keys, expressions } = group[0];
    if (keys.length + expressions.length === 0) return [];
    const distinct = [...new Map(group.map(({ labels }) => [JSON.stringify(labels), labels])).values()];
    const size = Math.ceil(VALUES_PER_SELECTOR / Math.max(keys.length, 1));
    return Array.from({ length: Math.ceil(distinct.length / size) }, (_, i) => {
      const some = distinct.slice(i * size, (i + 1) * size);
      const terms = keys.map((key) => `${key} in (${[...new Set(some.map((one) => stringAt(one, key)))].join(",")})`);
      return [...terms, ...expressions].join(",");
    });
  });
}

function expressionText({ key = "", operator = "", values = [] }: Wire<V1LabelSelectorRequirement>): string {
  if (operator === "Exists") return key;
  if (operator === "DoesNotExist") return `!${key}`;
  return `${key} ${operator.toLowerCase()} (${values.join(",")})`;
}
