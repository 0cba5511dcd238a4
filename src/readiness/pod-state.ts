import { counted } from "../model/collections.ts";
import { at, isObject, listAt, numberAt, stringAt, type JsonObject } from "../model/json.ts";
import { isTerminating } from "../model/object.ts";
import { conditionOf, hasValue, quote, withCause } from "./verdict.ts";

/** The statuses of containers that are neither ready nor done, in the order in which they start. */
export function unreadyContainers(pod: JsonObject): JsonObject[] {
  const unready = (field: string): JsonObject[] =>
    listAt(pod, "status", field)
      .filter(isObject)
      .filter((container) => container.ready !== true);
  const initial = unready("initContainerStatuses").filter((container) => exitCodeOf(container, "state") !== 0);
  return [...initial, ...unready("containerStatuses")];
}

export function restartsOf(container: JsonObject): number {
  return numberAt(container, "restartCount") ?? 0;
}

export function exitCodeOf(container: JsonObject, state: "state" | "lastState"): number | undefined {
  return numberAt(container, state, "terminated", "exitCode");
}

/** A phrase, like kubectl's STATUS column. */
export function podState(pod: JsonObject): string {
  if (isTerminating(pod)) return "Terminating";
  const phase = stringAt(pod, "status", "phase") ?? "Pending";
  const scheduled = conditionOf(pod, "PodScheduled");
  if (hasValue(scheduled, "False")) return withCause(`${phase}, not scheduled`, scheduled);
  const reasons = unreadyContainers(pod).map((container) => stringAt(container, "state", "waiting", "reason"));
  const reason = reasons.find(Boolean);
  return reason === undefined ? withCause(phase, at(pod, "status")) : quote(reason);
}

/** A phrase. It leaves out termination messages, which a program writes and which are treated like its log. */
export function containerState(container: JsonObject): string {
  const exit = (state: "state" | "lastState", verb: string): string | undefined => {
    const code = exitCodeOf(container, state);
    const reason = stringAt(container, state, "terminated", "reason");
    // "Error" adds nothing to the code, as "OOMKilled" does.
    return code === undefined
      ? undefined
      : withCause(`${verb} with code ${code}`, reason === "Error" ? {} : { reason });
  };
  const held = at(container, "state", "waiting");
  const reason = stringAt(held, "reason");
  // The message of a back-off only repeats the names of the Pod and the container.
  const present = reason === "CrashLoopBackOff" ? reason : held && withCause("waiting", held);
  const restarts = restartsOf(container);
  return [
    present || (exit("state", "exited") ?? "running, not ready"),
    restarts > 0 && counted(restarts, "restart"),
    exitCodeOf(container, "state") === undefined && exit("lastState", "last exited"),
  ]
    .filter(Boolean)
    .join(", ");
}
