// The status that a kubelet would report. A word in a container's image name chooses what happens to it:
//
//   unpullable     ImagePullBackOff
//   crash, fail    exits 1, and is restarted with growing gaps. Under `restartPolicy: Never`, the Pod fails
//   backoff        has crashed six times already, and stays in its five-minute back-off
//   never-ready    runs for ever, and fails its readiness probe
//   slow, slow-N   runs for 3 or N seconds without passing its probe, then goes on as the rest of its name says
//   anything else  is ready at once, or exits 0 where it is meant to end (in a Job, or as an init container)
//
// As on a real node, a container with no readiness probe is ready whenever it runs, also between two crashes.
import type { Json } from "../api.ts";
import type { Missing } from "./references.ts";

/** Back-offs and grace periods pass this many times as fast as on a real node. */
export const SPEED = 20;

export interface Warning {
  reason: string;
  message: string;
}

interface Outcome {
  /** Fields of the container's status. */
  status: Json;
  warning?: Warning;
  /** Whether it may still change. */
  passing?: boolean;
}

interface Circumstances {
  restartPolicy: string;
  missing: Missing;
  startedAt: Date;
}

export function podState(pod: Json, missing: Missing, startedAt: Date) {
  const { initContainers = [], containers, restartPolicy } = pod.spec;
  const outcomes: Outcome[] = [];
  let blockedBy = missing.volume && (initContainers.length > 0 ? "PodInitializing" : "ContainerCreating");

  function statusOf(container: Json, policy: string): Json {
    const outcome = blockedBy
      ? waiting(blockedBy)
      : outcomeOf(container, { restartPolicy: policy, missing, startedAt });
    outcomes.push(outcome);
    const { name, image } = container;
    return { name, image, imageID: "", ready: false, restartCount: 0, ...outcome.status };
  }

  const initContainerStatuses: Json[] = initContainers.map((container: Json) => {
    const status = statusOf(container, container.restartPolicy ?? (restartPolicy === "Never" ? "Never" : "OnFailure"));
    if (container.restartPolicy !== "Always") status.ready = status.state.terminated?.exitCode === 0;
    if (!status.ready) blockedBy = "PodInitializing";
    return status;
  });
  const containerStatuses: Json[] = containers.map((container: Json) => statusOf(container, restartPolicy));

  const ready = containerStatuses.every((status) => status.ready);
  const holds = {
    Initialized: blockedBy !== "PodInitializing",
    Ready: ready,
    ContainersReady: ready,
    PodScheduled: true,
  };
  const startTime = startedAt.toISOString();
  const conditions = Object.entries(holds).map(([type, held]) => {
    return { type, status: held ? "True" : "False", lastTransitionTime: startTime };
  });
  const phase = phaseOf(initContainerStatuses, containerStatuses);
  const mountWarnings = missing.volume ? [{ reason: "FailedMount", message: missing.volume }] : [];
  return {
    // No podIP is given, so that nothing is ever dialled on a Pod's behalf.
    status: { phase, startTime, conditions, initContainerStatuses, containerStatuses },
    warnings: [...mountWarnings, ...outcomes.flatMap(({ warning }) => warning ?? [])],
    settled: !missing.volume && !outcomes.some(({ passing }) => passing),
  };
}

function phaseOf(init: Json[], main: Json[]): string {
  const failed = ({ state }: Json): boolean => state.terminated?.exitCode > 0;
  if (init.some(failed)) return "Failed";
  if (main.every(({ state }) => state.terminated)) return main.some(failed) ? "Failed" : "Succeeded";
  return main.some(({ state, lastState }) => state.waiting && !lastState) ? "Pending" : "Running";
}

function outcomeOf(
  { name, image, readinessProbe }: Json,
  { restartPolicy, missing, startedAt }: Circumstances,
): Outcome {
  const age = Date.now() - startedAt.getTime();
  const timeAt = (offset: number): string => new Date(startedAt.getTime() + offset).toISOString();
  const running = (since = 0): Json => ({
    started: true,
    ready: !readinessProbe,
    state: { running: { startedAt: timeAt(since) } },
  });
  const exit = (exitCode: number, since: number, until: number): Json => ({
    terminated: {
      exitCode,
      reason: exitCode ? "Error" : "Completed",
      startedAt: timeAt(since),
      finishedAt: timeAt(until),
    },
  });
  const backOff = (restartCount: number, lastState: Json): Outcome => ({
    status: {
      ...waiting("CrashLoopBackOff", `back-off restarting failed container=${name}`).status,
      restartCount,
      lastState,
    },
    warning: { reason: "BackOff", message: `Back-off restarting failed container ${name}` },
  });

  if (image.includes("unpullable")) {
    const warning = { reason: "Failed", message: `Failed to pull image "${image}": not found` };
    return { ...waiting("ImagePullBackOff", `Back-off pulling image "${image}"`), warning };
  }
  const lacking = missing.environment.get(name);
  if (lacking) {
    const warning = { reason: "Failed", message: `Error: ${lacking}` };
    return { ...waiting("CreateContainerConfigError", lacking), warning, passing: true };
  }
  if (image.includes("backoff")) return backOff(6, exit(1, 0, 0));
  const slow = /slow(?:-(\d+))?/.exec(image);
  const crashes = /crash|fail/.test(image);
  // A crash takes long enough for a container with no probe to be seen ready.
  const runTime = slow
    ? Number(slow[1] ?? 3) * 1000
    : crashes && !readinessProbe && restartPolicy === "Always"
      ? 1000
      : 0;
  if (age < runTime) return { status: running(), passing: true };
  if (image.includes("never-ready")) {
    const message = "Readiness probe failed: HTTP probe failed with statuscode: 503";
    return { status: running(), warning: readinessProbe && { reason: "Unhealthy", message } };
  }
  if (!crashes)
    return { status: restartPolicy === "Always" ? { ...running(), ready: true } : { state: exit(0, 0, runTime) } };
  if (restartPolicy === "Never") return { status: { state: exit(1, 0, runTime) } };

  let [restartCount, since, lastSince] = [0, 0, 0];
  while (age >= since + runTime + gapAfter(restartCount))
    [restartCount, since, lastSince] = [restartCount + 1, since + runTime + gapAfter(restartCount), since];
  if (age >= since + runTime) return { ...backOff(restartCount, exit(1, since, since + runTime)), passing: true };
  return {
    status: { ...running(since), restartCount, lastState: exit(1, lastSince, lastSince + runTime) },
    passing: true,
  };
}

/** The kubelet restarts a container at once, and then after 10, 20, 40 and up to 300 seconds. */
function gapAfter(restarts: number): number {
  return restarts === 0 ? 0 : Math.min(10_000 * 2 ** (restarts - 1), 300_000) / SPEED;
}

function waiting(reason: string, message?: string): Outcome {
  return { status: { state: { waiting: { reason, message } } } };
}
