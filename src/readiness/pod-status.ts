// Reads a Pod's status: which containers hold it up, what is wrong with them, and how to say so.
import type { ContainerStatus, KubeEvent, Pod } from "../model/api-types.ts";
import { counted } from "../model/collections.ts";
import { annotationOf, isTerminating } from "../model/object.ts";
import { mountNeeds, needIn, type Need } from "./pod-references.ts";
import { conditionOf, failed, hasValue, withCause, type Verdict } from "./verdict.ts";

/** A state of one container that fails the rollout if it outlasts its grace period. */
export interface ContainerFailure {
  /** `mount` is only a suspicion: a Pod whose volume lacks its Secret has the same status as any Pod that is being created. */
  kind: "crash" | "image" | "config" | "mount";
  container: string;
  /** The container's `state.waiting.reason`, such as CrashLoopBackOff. Empty while its state is `terminated`. */
  reason: string;
  restarts: number;
  /** The Secrets, ConfigMaps or keys that the container is waiting for. */
  needs: Need[];
  /** `transient` if pulling the image again can help. Absent if the kubelet has not said why the pull failed. */
  pull?: "transient" | "final";
  /** The probe for which the kubelet killed the container, if that is what ended its last run. */
  killedBy?: "liveness" | "startup";
  /** The Pod's name, if the Pod is of an earlier revision and its StatefulSet will not replace it. */
  stuckPod?: string;
}

const KINDS = new Map<string, ContainerFailure["kind"]>([
  ["CrashLoopBackOff", "crash"],
  ["RunContainerError", "crash"],
  ["ErrImagePull", "image"],
  ["ImagePullBackOff", "image"],
  ["ErrImageNeverPull", "image"],
  ["InvalidImageName", "image"],
  ["CreateContainerConfigError", "config"],
  ["CreateContainerError", "config"],
  ["ContainerCreating", "mount"],
  ["PodInitializing", "mount"],
]);

const TRANSIENT_PULL =
  /QPS exceeded|time(d )?out|deadline exceeded|cancell?ed|too ?many ?requests|rate limit|connection (reset|refused)|\bEOF\b|Bad Gateway|Service Unavailable|Internal Server Error/i;
// The kubelet throttles a Pod's events after about this many restarts, so later kills may have no event yet.
const KILLS_BEFORE_THROTTLING = 5;
const FINAL_PULL =
  /not ?found|(manifest|name) unknown|does not exist|denied|unauthorized|forbidden|no basic auth|no match for platform|^(InvalidImageName|ErrImageNeverPull)/i;

/** The statuses of containers that are neither ready nor done, in the order in which they start. */
export function unreadyContainers({ status }: Pod): ContainerStatus[] {
  const initial = (status?.initContainerStatuses ?? []).filter(({ state }) => state?.terminated?.exitCode !== 0);
  return [...initial, ...(status?.containerStatuses ?? [])].filter(({ ready }) => !ready);
}

/** Whether the Pod's containers have ended and will not be restarted. */
export function hasEnded({ status }: Pod): boolean {
  return status?.phase === "Succeeded" || status?.phase === "Failed";
}

/**
 * The containers that may explain why the Pod holds up its workload, the likeliest cause first: one that failed before
 * one that did not, and the application before its sidecars. A container that is ready counts if it has restarted, or
 * if it is meant to end, as a Job's is.
 */
export function containersToShow(pod: Pod): ContainerStatus[] {
  const { initContainers = [], containers = [], restartPolicy = "Always" } = pod.spec ?? {};
  const { initContainerStatuses = [], containerStatuses = [] } = pod.status ?? {};
  const sidecars = new Set(initContainers.filter((one) => one.restartPolicy === "Always").map(({ name }) => name));
  const main = annotationOf(pod, "kubectl.kubernetes.io/default-container");
  // The kubelet sorts the statuses by name.
  const order = [...initContainers.map(({ name }) => name), main, ...containers.map(({ name }) => name)];
  const isMeantToEnd = (status: ContainerStatus): boolean =>
    !sidecars.has(status.name) && (restartPolicy !== "Always" || initContainerStatuses.includes(status));
  const matters = (status: ContainerStatus): boolean =>
    isMeantToEnd(status) ? status.state?.terminated?.exitCode !== 0 : !status.ready || hasFailed(status);
  const rank = (status: ContainerStatus): number =>
    (hasFailed(status) ? 0 : 4) + (sidecars.has(status.name) ? 2 : 0) + (status.ready ? 1 : 0);
  return [...initContainerStatuses, ...containerStatuses]
    .filter(matters)
    .sort((a, b) => rank(a) - rank(b) || order.indexOf(a.name) - order.indexOf(b.name));
}

function hasFailed({ state, restartCount = 0 }: ContainerStatus): boolean {
  const isHeld =
    state?.waiting !== undefined && !/^(ContainerCreating|PodInitializing)$/.test(state.waiting.reason ?? "");
  return restartCount > 0 || Boolean(state?.terminated?.exitCode) || isHeld;
}

/** The Pod's state in a few words, like the STATUS column of `kubectl get pods`. */
export function podState(pod: Pod): string {
  if (isTerminating(pod)) return "Terminating";
  const phase = pod.status?.phase ?? "Pending";
  const scheduled = conditionOf(pod, "PodScheduled");
  if (hasValue(scheduled, "False")) return withCause(`${phase}, not scheduled`, scheduled);
  const reasons = unreadyContainers(pod).map(({ state }) => state?.waiting?.reason);
  return reasons.find(Boolean) ?? withCause(phase, pod.status);
}

/** The container's state in a few words. Its termination message is left out: the program writes that, so it may hold a secret. */
export function containerState({ state, lastState, ready, restartCount = 0 }: ContainerStatus): string {
  const exit = (verb: string, { terminated }: ContainerStatus["state"] = {}): string | undefined =>
    terminated &&
    // A reason such as OOMKilled is worth showing, but "Error" adds nothing to the exit code.
    withCause(
      `${verb} with code ${terminated.exitCode}`,
      terminated.reason === "Error" ? {} : { reason: terminated.reason },
    );
  const waiting = state?.waiting;
  // The message of a back-off only repeats the names of the Pod and the container.
  const held = waiting?.reason === "CrashLoopBackOff" ? waiting.reason : waiting && withCause("waiting", waiting);
  return [
    held ?? exit("exited", state) ?? (ready ? "running" : "running, not ready"),
    restartCount > 0 && counted(restartCount, "restart"),
    !state?.terminated && exit("last exited", lastState),
  ]
    .filter(Boolean)
    .join(", ");
}

/** What is wrong with the Pod's containers right now. Nothing, for a Pod that has ended or is being deleted. */
export function containerFailures(pod: Pod): ContainerFailure[] {
  if (isTerminating(pod) || hasEnded(pod)) return [];
  const failures = unreadyContainers(pod).flatMap((container) => failureOf(pod, container) ?? []);
  const confirmed = failures.filter(({ kind }) => kind !== "mount");
  // A volume that cannot be mounted holds up every container, so it is reported once.
  return confirmed.length > 0 ? confirmed : failures.filter(({ needs }) => needs.length > 0).slice(0, 1);
}

function failureOf(
  pod: Pod,
  { name = "", state, restartCount: restarts = 0 }: ContainerStatus,
): ContainerFailure | undefined {
  const { reason = "", message = "" } = state?.waiting ?? {};
  // For part of each back-off, the kubelet shows the container as terminated.
  const exit = state?.terminated;
  const isRestarted = exit !== undefined && (exit.exitCode !== 0 || pod.spec?.restartPolicy === "Always");
  const kind = restarts > 0 && isRestarted ? "crash" : KINDS.get(reason);
  if (kind === undefined) return undefined;
  const lacking = kind === "config" ? needIn(message) : undefined;
  const needs = kind === "mount" ? mountNeeds(pod) : lacking ? [lacking] : [];
  const pull = kind === "image" ? classifyPull(`${reason} ${message}`) : undefined;
  return { kind, container: name, reason, restarts, needs, pull };
}

/** Whether the kubelet may kill one of the Pod's containers for a failed probe. Only the Pod's events tell if it did. */
export function hasKillingProbe({ spec }: Pod): boolean {
  const containers = [...(spec?.initContainers ?? []), ...(spec?.containers ?? [])];
  return containers.some(({ livenessProbe, startupProbe }) => livenessProbe ?? startupProbe);
}

/** The probe that a `Killing` event blames, and its container. */
export function probeKillIn({
  reason,
  message = "",
}: KubeEvent): Pick<ContainerFailure, "container" | "killedBy"> | undefined {
  const [, container, probe] = /^(?:Init c|C)ontainer (\S+) failed (liveness|startup) probe/.exec(message) ?? [];
  if (reason !== "Killing" || container === undefined) return undefined;
  return { container, killedBy: probe === "liveness" ? "liveness" : "startup" };
}

/** Adds what only the Pod's events say: why a pull failed, or which probe had the container killed. */
export function withCauseInEvents(failure: ContainerFailure, pod: Pod, events: KubeEvent[]): ContainerFailure {
  if (failure.kind === "image") {
    const pull = events.findLast(({ message }) => message?.startsWith("Failed to pull"));
    return { ...failure, pull: classifyPull(pull?.message ?? "") };
  }
  const kill = events.findLast((event) => probeKillIn(event)?.container === failure.container);
  const { state, lastState } = unreadyContainers(pod).find(({ name }) => name === failure.container) ?? {};
  const { startedAt = "" } = state?.terminated ?? lastState?.terminated ?? {};
  const endedLastRun =
    Date.parse(kill?.lastTimestamp ?? "") >= Date.parse(startedAt) || (kill?.count ?? 0) >= KILLS_BEFORE_THROTTLING;
  return kill && endedLastRun ? { ...failure, ...probeKillIn(kill) } : failure;
}

/** Tells from the container runtime's error whether another pull can succeed. Undefined if the error does not say. */
export function classifyPull(message: string): ContainerFailure["pull"] {
  // The image's name is removed first, since it may hold a word such as "timeout".
  const text = message.replace(/"[^"]*"|\S*\/\S*:\S+/g, "");
  return TRANSIENT_PULL.test(text) ? "transient" : FINAL_PULL.test(text) ? "final" : undefined;
}

/** The failed verdict for a workload with this container failure, with the next step for the user. */
export function describeFailure(failure: ContainerFailure): Verdict {
  const { kind, container, reason, restarts, needs, killedBy, stuckPod } = failure;
  if (stuckPod !== undefined) {
    const cause = describeFailure({ ...failure, stuckPod: undefined }).reason;
    return failed(
      `it is stuck on Pod ${stuckPod} of an earlier revision, where ${cause}`,
      "A StatefulSet does not replace a Pod that is not ready. Delete that Pod, and apply again.",
    );
  }
  const [need] = needs;
  if (need) {
    const lacking = `${need.kind} ${need.name}`;
    const cause =
      need.key === undefined ? `${lacking}, which is missing` : `key ${need.key}, which is missing from ${lacking}`;
    return failed(`a Pod needs ${cause}`, "Create it, or correct the reference, and apply again.");
  }
  if (killedBy !== undefined)
    return failed(
      `container ${container} keeps being killed for failing its ${killedBy} probe (${counted(restarts, "restart")})`,
      "Correct the probe, or give the program more time to answer it, and apply again.",
    );
  if (kind === "crash")
    return failed(
      `container ${container} is in a crash loop (${counted(restarts, "restart")})`,
      "Fix what makes it exit, and apply again.",
    );
  if (kind === "image")
    return failed(
      `the image of container ${container} cannot be pulled (${reason})`,
      "Check the image's name and tag, and the Pod's imagePullSecrets.",
    );
  return failed(
    `container ${container} cannot be created (${reason})`,
    "Remove the cause that its state names, and apply again.",
  );
}
