// The readiness rule of each built-in workload kind. A rule reads only the workload's own spec and status.
import type { DaemonSet, Deployment, Job, Pod, ReplicaSet, StatefulSet } from "../model/api-types.ts";
import { counted } from "../model/collections.ts";
import { at, listAt } from "../model/json.ts";
import { annotationOf, groupKind, idOf, type KubeObject } from "../model/object.ts";
import type { Readiness } from "../model/result.ts";
import { hasEnded, podState } from "./pod-status.ts";
import { hasPods, REVISION } from "./workload-pods.ts";
import {
  conditionOf,
  failed,
  idle,
  isCurrent,
  isStale,
  isTrue,
  paused,
  READY,
  UNSEEN,
  waiting,
  withCause,
} from "./verdict.ts";

// Longer than the time between two lists of Pods.
const NEAR_DEADLINE = 10_000;

export const PAUSED = paused("it is paused, so its change is not rolled out");
export const PAUSED_BY_OTHERS = failed(
  "someone has paused it, so its change is not rolled out",
  "Run kubectl rollout resume on it, and apply again. If it is meant to be paused, say so in its manifest.",
);

export function deployment(object: KubeObject): Readiness {
  const { spec, status } = object as Deployment;
  const { replicas = 0, updatedReplicas = 0, availableReplicas } = status ?? {};
  const desired = spec?.replicas ?? 1;
  if (desired + replicas === 0) return READY;
  if (!isCurrent(object, status)) return UNSEEN;
  const rollout =
    short(updatedReplicas, desired, "replica", "updated") ??
    short(availableReplicas, desired, "replica", "ready") ??
    surplus(replicas, desired);
  if (rollout === undefined) return READY;
  // A paused Deployment rolls nothing out. It does scale its existing ReplicaSet, and that is worth waiting for.
  if (spec?.paused)
    return replicas > updatedReplicas || annotationOf(object, REVISION) === undefined ? PAUSED : rollout;
  const exceeded = conditionOf(object, "Progressing")?.reason === "ProgressDeadlineExceeded";
  return exceeded ? failed(`it passed its progress deadline with ${rollout.reason}`) : rollout;
}

/**
 * A verdict while the Deployment still has replicas of an earlier template, or else undefined. A `tfk8s.io/wait` rule is
 * not asked before then, since the old replicas could satisfy it.
 */
export function unrolled(object: KubeObject): Readiness | undefined {
  const usual = deployment(object);
  const { status } = object as Deployment;
  return usual === UNSEEN || usual === PAUSED ? usual : surplus(status?.replicas, status?.updatedReplicas);
}

export function statefulSet(object: KubeObject): Readiness {
  const { spec, status } = object as StatefulSet;
  const desired = spec?.replicas ?? 1;
  if (desired === 0 && !status?.replicas) return READY;
  if (!isCurrent(object, status)) return UNSEEN;
  const onDelete = spec?.updateStrategy?.type === "OnDelete";
  const partition = spec?.updateStrategy?.rollingUpdate?.partition ?? 0;
  return (
    short(status?.updatedReplicas, onDelete ? 0 : desired - partition, "replica", "updated") ??
    short(spec?.minReadySeconds ? status?.availableReplicas : status?.readyReplicas, desired, "replica", "ready") ??
    surplus(status?.replicas, desired) ??
    (onDelete ? awaitingDeletion(status?.updatedReplicas, desired) : READY)
  );
}

export function daemonSet(object: KubeObject): Readiness {
  const { spec, status } = object as DaemonSet;
  if (!isCurrent(object, status)) return UNSEEN;
  const desired = status?.desiredNumberScheduled;
  if (!desired) return idle("it has no Pod, since no node fits it");
  const onDelete = spec?.updateStrategy?.type === "OnDelete";
  return (
    short(status.updatedNumberScheduled, onDelete ? 0 : desired, "Pod", "updated") ??
    short(status.numberAvailable, desired, "Pod", "ready") ??
    awaitingDeletion(status.updatedNumberScheduled, desired)
  );
}

export function replicaSet(object: KubeObject): Readiness {
  const { spec, status } = object as ReplicaSet;
  const desired = spec?.replicas ?? 1;
  if (desired === 0 && !status?.replicas) return READY;
  if (!isCurrent(object, status)) return UNSEEN;
  return short(status?.availableReplicas, desired, "replica", "ready") ?? surplus(status?.replicas, desired) ?? READY;
}

export function job(object: KubeObject): Readiness {
  const { spec, status } = object as Job;
  if (isTrue(conditionOf(object, "Complete"))) return READY;
  // The controller sets FailureTarget before Failed, while the remaining Pods and their logs are still there.
  const failure = [conditionOf(object, "Failed"), conditionOf(object, "FailureTarget")].find(isTrue);
  if (failure) return failed(withCause("the Job failed", failure));
  if (spec?.suspend === true || spec?.parallelism === 0) return idle("it is suspended, so it has not run");
  const done = `${status?.succeeded ?? 0} of ${counted(spec?.completions ?? 1, "Pod")} completed`;
  return waiting(status?.failed ? `${done}, ${status.failed} failed` : done);
}

/**
 * Whether the Job may soon delete this Pod, and its logs with it. A Job that fails deletes the Pods that still run:
 * at its deadline, or when containers that restart in place have used up its `backoffLimit`.
 */
export function mayLosePod(object: KubeObject, pod: Pod, serverTime: number): boolean {
  const { spec, status } = object as Job;
  const deadline = Date.parse(status?.startTime ?? "") + (spec?.activeDeadlineSeconds ?? Infinity) * 1000;
  const containers = [...(pod.status?.initContainerStatuses ?? []), ...(pod.status?.containerStatuses ?? [])];
  const hasCrashed = containers.some(({ restartCount, state }) => restartCount || state?.terminated?.exitCode);
  return !hasEnded(pod) && (hasCrashed || deadline - serverTime < NEAR_DEADLINE);
}

/**
 * Whether Pods may outlive this object if it is deleted. A workload that no controller has seen has none, and neither
 * has a Job that is complete.
 */
export function mayHaveRunningPods(object: KubeObject): boolean {
  const id = idOf(object);
  if (groupKind(id) === "CronJob.batch") return listAt(object, "status", "active").length > 0;
  if (!hasPods(id) || id.kind === "Pod") return false;
  if (id.kind !== "Job") return at(object, "status", "observedGeneration") !== undefined;
  return at(object, "status", "startTime") !== undefined && job(object) !== READY;
}

export function pod(object: KubeObject): Readiness {
  const { status } = object as Pod;
  if (status?.phase === "Succeeded") return READY;
  if (status?.phase === "Failed") return failed(withCause("the Pod failed", status));
  if (isStale(object, status)) return UNSEEN;
  return isTrue(conditionOf(object, "Ready")) ? READY : waiting(podState(object));
}

/** A waiting verdict if there are fewer than `desired`. The server leaves a count of zero out of the status. */
function short(have = 0, desired: number, noun: string, state: string): Readiness | undefined {
  return have < desired ? waiting(`${have} of ${counted(desired, noun)} ${state}`) : undefined;
}

/** A waiting verdict if there are more replicas than `desired`. */
function surplus(have = 0, desired = 0): Readiness | undefined {
  return have > desired ? waiting(`${counted(have - desired, "old replica")} still running`) : undefined;
}

/** Under the OnDelete strategy, Pods with the old template are no reason to wait, but earn a warning. */
function awaitingDeletion(updated = 0, desired: number): Readiness {
  return updated < desired ? idle("its Pods keep the old template until they are deleted") : READY;
}
