// Decides when a container's failure has lasted long enough to fail the rollout.
import type { ContainerFailure } from "./pod-status.ts";

const GRACE_PERIOD = 8000;
// The kubelet tries a container's configuration again only every 10 to 15 seconds.
const CONFIG_GRACE_PERIOD = 20_000;
// About as long as a container that crashes at once takes to reach its third restart.
const FIRST_CRASHES_GRACE_PERIOD = 45_000;
// The kubelet pulls again after 10, 20 and 40 seconds, and shows the old error while it does.
// https://kubernetes.io/docs/concepts/containers/images/#imagepullbackoff
const PULL_GRACE_PERIODS = { final: GRACE_PERIOD, unknown: 40_000, transient: 180_000 };
// The longest that a failure is excused by other objects that are starting. They may be waiting for this one.
const OTHERS_STARTING_GRACE_PERIOD = 180_000;
const RESTARTS_OF_A_LOOP = 3;

/** What has been seen of one container's failure over time. */
export interface FailureHistory {
  failure: ContainerFailure;
  firstSeenAt: number;
  lastSeenAt: number;
  /** Rises each time the kubelet is seen to try again. */
  attempts: number;
  /** Attempts up to this one do not count, because something that may have fixed the cause came after they began. */
  forgiven: number;
  /** When the failure was last excused because another object was still starting. */
  excusedAt?: number;
  /** `certain` fails the rollout now. `likely` fails it if time runs out, where `open` would be a mere timeout. */
  verdict: "open" | "likely" | "certain";
}

export interface FailureContext {
  now: number;
  /** The Pod is older than this run, and the run has changed something. */
  mayBeFixed: boolean;
  /** Another object of the run is still starting, such as the database or the Job that makes a Secret. */
  othersStarting: boolean;
  /** When another object of the run last became ready. */
  otherReadyAt?: number;
}

/** Adds one observation of a container's failure to its history, and says whether its grace period is over. */
export function observeFailure(
  earlier: FailureHistory | undefined,
  observed: ContainerFailure,
  context: FailureContext,
): FailureHistory {
  // A back-off need not repeat why the pull failed.
  const failure = { ...observed, pull: observed.pull ?? earlier?.failure.pull };
  const attempts = attemptsOf(earlier, failure);
  const { now, othersStarting } = context;
  const seen: FailureHistory = {
    failure,
    firstSeenAt: earlier?.firstSeenAt ?? now,
    lastSeenAt: now,
    attempts,
    forgiven: getsAnotherTry(earlier, failure, context) ? attempts : (earlier?.forgiven ?? -1),
    excusedAt: earlier?.excusedAt,
    verdict: "open",
  };
  // The second observation shows that the controller is not about to replace the Pod.
  if (failure.stuckPod !== undefined && earlier) return { ...seen, verdict: "certain" };
  if (awaitsRetry(seen)) return seen;

  const [age, gracePeriod] = [now - seen.firstSeenAt, gracePeriodOf(failure)];
  if (othersStarting && failure.kind !== "image") seen.excusedAt = now;
  if (age < gracePeriod) return earlier && gracePeriod === GRACE_PERIOD ? { ...seen, verdict: "likely" } : seen;
  // The kubelet needs time to notice a new Secret. A crash is settled by the container's next run instead.
  const excusedFor = failure.kind === "crash" ? 0 : gracePeriod;
  const isExcused = now - (seen.excusedAt ?? -Infinity) <= excusedFor && age < OTHERS_STARTING_GRACE_PERIOD;
  return { ...seen, verdict: isExcused ? "likely" : "certain" };
}

/** Whether the failure is from before its cause may have been fixed, and the kubelet has not tried again yet. */
export function awaitsRetry({ attempts, forgiven }: FailureHistory): boolean {
  return attempts <= forgiven;
}

function getsAnotherTry(
  earlier: FailureHistory | undefined,
  { kind, reason }: ContainerFailure,
  { mayBeFixed, otherReadyAt }: FailureContext,
): boolean {
  if (!earlier && mayBeFixed) return kind === "crash" || /^(ErrImagePull|ImagePullBackOff)$/.test(reason);
  // The run that has just crashed may have begun before its database was ready.
  return kind === "crash" && otherReadyAt !== undefined && (earlier?.lastSeenAt ?? 0) <= otherReadyAt;
}

function attemptsOf(earlier: FailureHistory | undefined, { kind, reason, restarts }: ContainerFailure): number {
  if (kind === "crash") return restarts;
  if (earlier === undefined) return 0;
  return earlier.attempts + (reason === "ErrImagePull" && earlier.failure.reason !== reason ? 1 : 0);
}

function gracePeriodOf({ kind, restarts, needs, pull }: ContainerFailure): number {
  if (kind === "crash") return restarts < RESTARTS_OF_A_LOOP ? FIRST_CRASHES_GRACE_PERIOD : GRACE_PERIOD;
  if (kind === "image") return PULL_GRACE_PERIODS[pull ?? "unknown"];
  return kind === "config" && needs.length === 0 ? CONFIG_GRACE_PERIOD : GRACE_PERIOD;
}
