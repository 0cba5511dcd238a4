// The status that a kubelet would report. A word in a container's image name chooses what happens to it:
//
//   unpullable     ImagePullBackOff
//   crash, fail    exits 1: CrashLoopBackOff, or a Failed Pod under `restartPolicy: Never`
//   never-ready    runs for ever and fails its readiness probe
//   slow, slow-N   runs unready for 3 or N seconds, then goes on as the rest of its name says
//   anything else  is ready at once, or exits 0 where it is meant to end (in a Job, or as an init container)
import type { Json } from "../api.ts";
import type { Missing } from "./references.ts";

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
    status.ready ||= status.state.terminated?.exitCode === 0;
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

function outcomeOf({ name, image }: Json, { restartPolicy, missing, startedAt }: Circumstances): Outcome {
  const at = startedAt.toISOString();
  const running = { started: true, state: { running: { startedAt: at } } };
  const exit = (exitCode: number, reason: string): Json => ({
    terminated: { exitCode, reason, startedAt: at, finishedAt: at },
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
  const slow = /slow(?:-(\d+))?/.exec(image);
  if (slow && Date.now() - startedAt.getTime() < Number(slow[1] ?? 3) * 1000) return { status: running, passing: true };
  if (image.includes("never-ready")) {
    const message = "Readiness probe failed: HTTP probe failed with statuscode: 503";
    return { status: running, warning: { reason: "Unhealthy", message } };
  }
  if (/crash|fail/.test(image)) {
    if (restartPolicy === "Never") return { status: { state: exit(1, "Error") } };
    const { status } = waiting("CrashLoopBackOff", `back-off 5m0s restarting failed container=${name}`);
    const warning = { reason: "BackOff", message: `Back-off restarting failed container ${name}` };
    return { status: { ...status, restartCount: 6, lastState: exit(1, "Error") }, warning };
  }
  return { status: restartPolicy === "Always" ? { ...running, ready: true } : { state: exit(0, "Completed") } };
}

function waiting(reason: string, message?: string): Outcome {
  return { status: { state: { waiting: { reason, message } } } };
}
