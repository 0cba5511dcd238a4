import { counted } from "../model/collections.ts";
import { at, numberAt, stringAt } from "../model/json.ts";
import { annotationOf, type KubeObject } from "../model/object.ts";
import type { Readiness } from "../model/result.ts";
import { podState } from "./pod-state.ts";
import { REVISION } from "./revision.ts";
import { conditionOf, failed, idle, isCurrent, isStale, isTrue, READY, UNSEEN, waiting, withCause } from "./verdict.ts";

export const PAUSED = idle("it is paused, so its change is not rolled out");
export const PAUSED_BY_OTHERS = {
  ...failed("someone has paused it, so its change is not rolled out"),
  next: "Run kubectl rollout resume on it, and apply again. If it is meant to be paused, say so in its manifest.",
};

export function deployment(object: KubeObject): Readiness {
  if (isEmpty(object)) return READY;
  if (!isCurrent(object, object.status)) return UNSEEN;
  const wanted = replicasOf(object);
  const progress =
    short(count(object, "updatedReplicas"), wanted, "replica", "updated") ??
    short(count(object, "availableReplicas"), wanted, "replica", "ready") ??
    surplus(object);
  if (progress === undefined) return READY;
  if (at(object, "spec", "paused") === true) {
    // A paused Deployment still scales, if it has a revision to scale.
    const isHeldUp = count(object, "replicas") > count(object, "updatedReplicas");
    return isHeldUp || annotationOf(object, REVISION) === undefined ? PAUSED : progress;
  }
  const exceeded = conditionOf(object, "Progressing")?.reason === "ProgressDeadlineExceeded";
  return exceeded ? failed(`it passed its progress deadline with ${progress.reason}`) : progress;
}

/** While old replicas are left, they can make a Deployment's conditions true. */
export function unrolled(object: KubeObject): Readiness | undefined {
  const usual = deployment(object);
  if (usual === UNSEEN || usual === PAUSED) return usual;
  const old = count(object, "replicas") - count(object, "updatedReplicas");
  return old > 0 ? waiting(`${counted(old, "old replica")} still running`) : undefined;
}

export function statefulSet(object: KubeObject): Readiness {
  if (isEmpty(object)) return READY;
  if (!isCurrent(object, object.status)) return UNSEEN;
  const wanted = replicasOf(object);
  const partition = numberAt(object, "spec", "updateStrategy", "rollingUpdate", "partition") ?? 0;
  const mustAge = (numberAt(object, "spec", "minReadySeconds") ?? 0) > 0;
  return (
    short(count(object, "updatedReplicas"), updatesOnDelete(object) ? 0 : wanted - partition, "replica", "updated") ??
    short(count(object, mustAge ? "availableReplicas" : "readyReplicas"), wanted, "replica", "ready") ??
    surplus(object) ??
    awaitingDeletion(object, count(object, "updatedReplicas"), wanted)
  );
}

export function daemonSet(object: KubeObject): Readiness {
  if (!isCurrent(object, object.status)) return UNSEEN;
  const wanted = count(object, "desiredNumberScheduled");
  if (wanted === 0) return idle("it has no Pod, since no node fits it");
  return (
    short(count(object, "updatedNumberScheduled"), updatesOnDelete(object) ? 0 : wanted, "Pod", "updated") ??
    short(count(object, "numberAvailable"), wanted, "Pod", "ready") ??
    awaitingDeletion(object, count(object, "updatedNumberScheduled"), wanted)
  );
}

export function replicaSet(object: KubeObject): Readiness {
  if (isEmpty(object)) return READY;
  if (!isCurrent(object, object.status)) return UNSEEN;
  return short(count(object, "availableReplicas"), replicasOf(object), "replica", "ready") ?? surplus(object) ?? READY;
}

export function job(object: KubeObject): Readiness {
  if (isTrue(conditionOf(object, "Complete"))) return READY;
  // FailureTarget comes first, while the remaining Pods and their logs are still there.
  const failure = [conditionOf(object, "Failed"), conditionOf(object, "FailureTarget")].find(isTrue);
  if (failure) return failed(withCause("the Job failed", failure));
  if (at(object, "spec", "suspend") === true || at(object, "spec", "parallelism") === 0)
    return idle("it is suspended, so it has not run");
  const done = `${count(object, "succeeded")} of ${counted(numberAt(object, "spec", "completions") ?? 1, "Pod")} completed`;
  return waiting(count(object, "failed") === 0 ? done : `${done}, ${count(object, "failed")} failed`);
}

export function pod(object: KubeObject): Readiness {
  const phase = stringAt(object, "status", "phase");
  if (phase === "Succeeded") return READY;
  if (phase === "Failed") return failed(withCause("the Pod failed", object.status));
  if (isStale(object, object.status)) return UNSEEN;
  return isTrue(conditionOf(object, "Ready")) ? READY : waiting(podState(object));
}

function count(object: KubeObject, field: string): number {
  return numberAt(object, "status", field) ?? 0;
}

function replicasOf(object: KubeObject): number {
  return numberAt(object, "spec", "replicas") ?? 1;
}

function isEmpty(object: KubeObject): boolean {
  return replicasOf(object) === 0 && count(object, "replicas") === 0;
}

function updatesOnDelete(object: KubeObject): boolean {
  return stringAt(object, "spec", "updateStrategy", "type") === "OnDelete";
}

function awaitingDeletion(object: KubeObject, updated: number, wanted: number): Readiness {
  const isBehind = updatesOnDelete(object) && updated < wanted;
  return isBehind ? idle("its Pods keep the old template until they are deleted") : READY;
}

function short(have: number, wanted: number, noun: string, state: string): Readiness | undefined {
  return have < wanted ? waiting(`${have} of ${counted(wanted, noun)} ${state}`) : undefined;
}

function surplus(object: KubeObject): Readiness | undefined {
  const extra = count(object, "replicas") - replicasOf(object);
  return extra > 0 ? waiting(`${counted(extra, "old replica")} still running`) : undefined;
}
