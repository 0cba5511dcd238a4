// Without a readiness probe, the kubelet calls a container ready as soon as it has started, also between two crashes.
// These rules make such a workload show that its containers stay up. So must one that crashes after passing its probe.
import type { ContainerStatus, Deployment, Pod } from "../model/api-types.ts";
import { counted } from "../model/collections.ts";
import { at, listAt, stringAt } from "../model/json.ts";
import { idOf, isTerminating, type KubeObject } from "../model/object.ts";
import { hasEnded, podState } from "./pod-status.ts";
import { hasPods } from "./workload-pods.ts";
import { conditionOf, isTrue, READY, waiting, type Verdict } from "./verdict.ts";

const MINIMUM_UPTIME = 5000;
/** A container that ran for longer than this before it ended is not expected to end again at the same age. */
const SHORT_RUN = 60_000;

/** The verdict on a workload whose own status is ready, until its Pods have been read. */
export const UPTIME_UNREAD = waiting("its Pods have not been read yet");

/** Whether the workload's Pods count as available merely because their containers have started. */
export function isReadyOnceStarted(workload: KubeObject): boolean {
  if (!hasPods(idOf(workload)) || workload.kind === "Job") return false;
  const { spec } = workload as Deployment;
  const podSpec = workload.kind === "Pod" ? (workload as Pod).spec : spec?.template?.spec;
  if (spec?.replicas === 0 || spec?.minReadySeconds || (workload.kind === "Pod" && hasEnded(workload))) return false;
  return !podSpec?.containers?.some(({ readinessProbe }) => readinessProbe);
}

/** Whether the Pod has been ready at some time. If not, its Ready condition still dates from the Pod's start. */
export function hasBeenReady(pod: Pod): boolean {
  const changedAt = stringAt(conditionOf(pod, "Ready"), "lastTransitionTime");
  return Date.parse(changedAt ?? "") > Date.parse(pod.status?.startTime ?? "");
}

/**
 * False if the workload's status has been the same for so long that no container can lack uptime. That spares most runs
 * a list of Pods.
 */
export function hasRecentStatus(workload: KubeObject, serverTime: number): boolean {
  return serverTime - statusWrittenAt(workload) < SHORT_RUN + MINIMUM_UPTIME;
}

/** When the API server last stored a change to the object's status, or 0 if it keeps no record of that. */
function statusWrittenAt(object: KubeObject): number {
  const writes = listAt(object.metadata, "managedFields").filter((entry) => at(entry, "fieldsV1", "f:status"));
  return Math.max(0, ...writes.map((entry) => Date.parse(stringAt(entry, "time") ?? "") || 0));
}

export interface UptimeContext {
  serverTime: number;
  /** For how long this run has seen the workload ready with the same containers. It does not depend on a node's clock. */
  watchedFor: number;
  /** If false, only containers that have restarted need uptime. */
  isChanged: boolean;
}

export interface Uptime {
  verdict: Verdict;
  /** The milliseconds until the verdict can be ready. */
  remaining: number;
}

/** Judges a workload whose own status is ready. `pods` is empty if they cannot be read. */
export function judgeUptime(pods: Pod[], context: UptimeContext): Uptime {
  const active = pods.filter((pod) => !isTerminating(pod) && !hasEnded(pod));
  // The workload's status lags behind that of its Pods.
  const unready = active.find((pod) => !isTrue(conditionOf(pod, "Ready")));
  if (unready) return { verdict: waiting(`a Pod is not ready (${podState(unready)})`), remaining: 0 };
  const uptimes = active.flatMap((pod) =>
    (pod.status?.containerStatuses ?? []).map((container) => uptimeOf(container, statusWrittenAt(pod), context)),
  );
  return (uptimes.length > 0 ? uptimes : [uptimeOf({}, 0, context)]).reduce(
    (a, b) => (b.remaining > a.remaining ? b : a),
    { verdict: READY, remaining: 0 },
  );
}

function uptimeOf(container: ContainerStatus, reportedAt: number, context: UptimeContext): Uptime {
  const { name, state, lastState, restartCount = 0 } = container;
  // A busy kubelet reports a start late, and will be as late with a crash. So the time counts from its report.
  // Times are given to the second, so that may have been up to a second later.
  const since = Math.max(Date.parse(state?.running?.startedAt ?? ""), reportedAt) + 1000;
  const uptime = Math.max(context.serverTime - since || 0, context.watchedFor);
  if (restartCount === 0) {
    const reason = `it has no readiness probe, so it must stay up for ${MINIMUM_UPTIME / 1000} s`;
    return { verdict: waiting(reason), remaining: context.isChanged ? MINIMUM_UPTIME - uptime : 0 };
  }
  const { startedAt = "", finishedAt = "" } = lastState?.terminated ?? {};
  const lastRun = Date.parse(finishedAt) - Date.parse(startedAt);
  return {
    verdict: waiting(`container ${name} has only just started again (${counted(restartCount, "restart")})`),
    remaining: MINIMUM_UPTIME + (lastRun < SHORT_RUN ? lastRun : 0) - uptime,
  };
}
