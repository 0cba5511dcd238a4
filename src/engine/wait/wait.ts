// The state of one wait, which the waiter and its observers share.
import type { Pod } from "../../model/api-types.ts";
import type { Source } from "../../model/errors.ts";
import { isCustom } from "../../model/kinds.ts";
import type { KubeObject, ObjectId } from "../../model/object.ts";
import { hasPods } from "../../readiness/workload-pods.ts";
import type { Predicate, Rollout, WaitContext } from "../../readiness/rollout.ts";
import { UPTIME_UNREAD } from "../../readiness/uptime.ts";
import type { Verdict } from "../../readiness/verdict.ts";

export interface WaitTarget extends Rollout {
  source?: Source;
  /** True in a wait for readiness. Failures of the object's Pods then count, and other Pods may be waiting for it. */
  isRollout?: boolean;
  /** The rollout goes back to an earlier revision, so a StatefulSet's stuck Pods are deleted. */
  isRollback?: boolean;
  /** True while a webhook blocks a write. This workload's Pods may be failing only because that object is missing. */
  mayNeedHeldWrite?: boolean;
}

/** The end of a container's log, not masked yet. */
export interface Log {
  pod: Pod;
  container: string;
  /** It is from the container's previous run. */
  isPrevious: boolean;
  /** When that run of the container began. */
  startedAt: string | undefined;
  text: string;
}

/** What is known about one awaited object. */
export interface Wait {
  readonly target: WaitTarget;
  verdict: Verdict;
  /** The object as it was last seen. */
  latest?: KubeObject;
  /** Why the last read of the object failed. */
  readError?: string;
  /** The most severe failure among the object's Pods, while that failure is within its grace period. */
  podFailure?: Verdict & { isLikely: boolean };
  /** The last logs that were read of a Job that may delete its Pods. */
  savedLogs?: Log[];
  /** True if the wait ended because the operation's time was up. */
  timedOut?: boolean;
}

/** A wait that the waiter's observers report to. */
export interface OpenWait extends Wait {
  readonly context: WaitContext;
  isSettled: boolean;
  readonly settled: Promise<Wait>;
  /** Judges a new state. Undefined means that the object does not exist. */
  observe(live: KubeObject | undefined): void;
  /** Ends the wait with this verdict, unless it has ended. */
  settle(verdict: Verdict): void;
}

export const UNREAD: Verdict = { state: "waiting", reason: "it could not be read yet" };

/** Whether the first read that a verdict needs is still to come. */
export function isUnread({ verdict }: Wait): boolean {
  return verdict === UNREAD || verdict === UPTIME_UNREAD;
}

export function openWait(target: WaitTarget, predicate: Predicate, context: WaitContext): OpenWait {
  let resolve: (wait: Wait) => void;
  const wait: OpenWait = {
    target,
    context,
    verdict: UNREAD,
    isSettled: false,
    settled: new Promise((given) => (resolve = given)),
    observe(live) {
      if (wait.isSettled) return;
      wait.verdict = predicate(live, context, wait.latest);
      wait.latest = live ?? wait.latest;
      if (wait.verdict.state !== "waiting") wait.settle(wait.verdict);
    },
    settle(verdict) {
      if (wait.isSettled) return;
      Object.assign(wait, { verdict, isSettled: true });
      resolve(wait);
    },
  };
  if (target.known) wait.observe(target.known);
  return wait;
}

export function isMet({ verdict }: Wait): boolean {
  return verdict.state !== "waiting" && verdict.state !== "failed";
}

/** Whether other objects' Pods may depend on this one: a workload or a custom resource may be a database, or make a Secret. */
export function mayServeOthers(id: ObjectId): boolean {
  return hasPods(id) || isCustom(id.group);
}
