import { at, stringAt, type JsonObject } from "../model/json.ts";
import { isTerminating } from "../model/object.ts";
import { mountNeeds, needIn, type Need } from "./pod-needs.ts";
import { exitCodeOf, restartsOf, unreadyContainers } from "./pod-state.ts";

/** A state of one container that fails the rollout if it lasts. */
export interface Trouble {
  /** `mount` is only a suspicion: a Pod that lacks a volume's Secret looks like any other that is being created. */
  kind: "crash" | "image" | "config" | "mount";
  container: string;
  /** The kubelet's word for it. */
  reason: string;
  restarts: number;
  /** The trouble is over once these exist. */
  needs: Need[];
}

const KINDS = new Map<string, Trouble["kind"]>([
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

export function troublesOf(pod: JsonObject): Trouble[] {
  const phase = stringAt(pod, "status", "phase");
  if (isTerminating(pod) || phase === "Failed" || phase === "Succeeded") return [];
  const troubles = unreadyContainers(pod).flatMap((container) => troubleOf(pod, container) ?? []);
  const real = troubles.filter(({ kind }) => kind !== "mount");
  // Volumes belong to the whole Pod, so one container speaks for all.
  return real.length > 0 ? real : troubles.filter(({ needs }) => needs.length > 0).slice(0, 1);
}

function troubleOf(pod: JsonObject, status: JsonObject): Trouble | undefined {
  const held = at(status, "state", "waiting");
  const reason = stringAt(held, "reason") ?? "";
  const restarts = restartsOf(status);
  // For part of each back-off, the kubelet shows the container as terminated.
  const exitedAgain = restarts > 0 && (exitCodeOf(status, "state") ?? 0) !== 0;
  const kind = exitedAgain ? "crash" : KINDS.get(reason);
  if (kind === undefined) return undefined;
  const lacking = kind === "config" ? needIn(stringAt(held, "message") ?? "") : undefined;
  const needs = kind === "mount" ? mountNeeds(pod) : lacking ? [lacking] : [];
  return { kind, container: stringAt(status, "name") ?? "", reason, restarts, needs };
}
