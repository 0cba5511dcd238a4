// Finds the Pods of workloads, their failing containers, and the Secrets and ConfigMaps that they need.
import type { Listable } from "../../kube/objects.ts";
import type { Pod } from "../../model/api-types.ts";
import { groupBy } from "../../model/collections.ts";
import { at } from "../../model/json.ts";
import { PODS } from "../../model/kinds.ts";
import { idOf, uidOf, type KubeObject } from "../../model/object.ts";
import type { Need } from "../../readiness/pod-references.ts";
import { containerFailures, type ContainerFailure } from "../../readiness/pod-status.ts";
import { conditionOf, isTrue } from "../../readiness/verdict.ts";
import {
  awaitsOutdatedPod,
  controllerOf,
  currentReplicaSet,
  hasPods,
  isOfCurrentRevision,
  podSelectors,
} from "../../readiness/workload-pods.ts";
import { learnSecretsOf } from "../observe/live-secrets.ts";
import { ifReadable, type Reader } from "./reader.ts";

const REPLICA_SETS = { apiVersion: "apps/v1", kind: "ReplicaSet", plural: "replicasets" };
const MOST_NAMESPACE_LISTS = 4;

export interface WorkloadPods {
  workload: KubeObject;
  /** A Deployment's new ReplicaSet, metadata only. */
  replicaSet?: KubeObject;
  /** The Pods of the current revision. */
  pods: Pod[];
  /** A StatefulSet's or DaemonSet's Pods of earlier revisions. */
  outdated: Pod[];
}

export function isUnready(pod: Pod): boolean {
  return pod.status?.phase !== "Succeeded" && !isTrue(conditionOf(pod, "Ready"));
}

/** The Pods that the workloads among these objects may own, whatever their revision. */
export async function listPods(reader: Reader, objects: KubeObject[]): Promise<Pod[]> {
  const workloads = objects.filter((object) => hasPods(idOf(object)));
  const bare = workloads.filter(({ kind }) => kind === "Pod");
  const owners = workloads.filter(({ kind }) => kind !== "Pod");
  return [...bare, ...(await listSelected(reader, PODS, owners))] as Pod[];
}

/** Whether no Pod matches the selector of any of these workloads. False if that cannot be read. */
export async function haveNoPods(reader: Reader, workloads: KubeObject[]): Promise<boolean> {
  for (const [namespace, owners] of groupBy(workloads, (workload) => idOf(workload).namespace))
    for (const labelSelector of podSelectors(owners)) {
      await reader.turn();
      const page = await ifReadable(reader.list(PODS, namespace, { query: { labelSelector }, metadataOnly: true }));
      if (page?.items.length !== 0) return false;
    }
  return true;
}

/** Groups Pods by the workload that controls them. For Deployments it lists the ReplicaSets to do so. */
export async function groupPodsByWorkload(
  reader: Reader,
  workloads: KubeObject[],
  pods: Pod[],
): Promise<WorkloadPods[]> {
  const deployments = workloads.filter(({ kind }) => kind === "Deployment");
  const setsByOwner = groupBy(await listSelected(reader, REPLICA_SETS, deployments), controllerOf);
  const podsByOwner = groupBy(pods, controllerOf);
  return workloads.map((workload): WorkloadPods => {
    if (workload.kind === "Pod") return { workload, pods: [workload as Pod], outdated: [] };
    if (workload.kind === "Deployment") {
      const replicaSet = currentReplicaSet(workload, setsByOwner.get(uidOf(workload)) ?? []);
      return { workload, replicaSet, pods: (replicaSet && podsByOwner.get(uidOf(replicaSet))) ?? [], outdated: [] };
    }
    const own = podsByOwner.get(uidOf(workload)) ?? [];
    const isCurrent = (pod: KubeObject): boolean => isOfCurrentRevision(workload, pod);
    return { workload, pods: own.filter(isCurrent), outdated: own.filter((pod) => !isCurrent(pod)) };
  });
}

export interface FailingPod {
  workload: KubeObject;
  pod: Pod;
  failure: ContainerFailure;
}

/**
 * The current container failures of the workloads among these objects. A Pod of an earlier revision counts only if it
 * blocks the rollout.
 */
export async function failingPods(reader: Reader, objects: KubeObject[], pods: Pod[]): Promise<FailingPod[]> {
  const workloads = objects.filter((object) => hasPods(idOf(object)));
  const failing = pods.filter((pod) => containerFailures(pod).length > 0);
  if (failing.length === 0) return [];
  return (await groupPodsByWorkload(reader, workloads, failing)).flatMap(({ workload, pods, outdated }) => [
    ...pods.flatMap((pod) =>
      containerFailures(pod)
        // A Job's own backoffLimit says how many crashes are too many.
        .filter(({ kind }) => kind !== "crash" || workload.kind !== "Job")
        .map((failure) => ({ workload, pod, failure })),
    ),
    ...outdated
      .filter((pod) => awaitsOutdatedPod(workload, pod))
      .flatMap((pod) =>
        containerFailures(pod)
          .filter(({ kind, pull }) => kind !== "mount" && pull !== "transient")
          .map((failure) => ({ workload, pod, failure: { ...failure, stuckPod: pod.metadata.name } })),
      ),
  ]);
}

async function listSelected(reader: Reader, resource: Listable, workloads: KubeObject[]): Promise<KubeObject[]> {
  const listIn = async (namespace: string, owners: KubeObject[]): Promise<KubeObject[]> => {
    const items: KubeObject[] = [];
    for (const labelSelector of podSelectors(owners)) {
      await reader.turn();
      const options = { query: { labelSelector }, metadataOnly: resource !== PODS };
      for (const item of (await reader.list(resource, namespace, options)).items) items.push(item);
    }
    return items;
  };
  const groups = groupBy(workloads, (workload) => idOf(workload).namespace);
  let found = groups.size > MOST_NAMESPACE_LISTS ? await ifReadable(listIn("", workloads)) : undefined;
  if (found === undefined) {
    found = [];
    for (const [namespace, owners] of groups) found = found.concat((await ifReadable(listIn(namespace, owners))) ?? []);
  }
  // Selectors may overlap.
  return [...new Map(found.map((item) => [uidOf(item), item])).values()];
}

export type Presence = "present" | "missing" | "unknown";

/** Looks for a Secret or ConfigMap, or one key of it. A Secret's values are masked from then on. */
export async function lookFor(reader: Reader, namespace: string, { kind, name, key }: Need): Promise<Presence> {
  const endpoint = { apiVersion: "v1", plural: `${kind.toLowerCase()}s` };
  const presenceIn = (object: KubeObject | undefined): Presence => {
    if (object === undefined) return "missing";
    learnSecretsOf(object, reader.client.operation.redactor);
    const isThere = key === undefined || (at(object, "data", key) ?? at(object, "binaryData", key)) !== undefined;
    return isThere ? "present" : "missing";
  };
  return (await ifReadable(reader.get(endpoint, { namespace, name }).then(presenceIn))) ?? "unknown";
}
