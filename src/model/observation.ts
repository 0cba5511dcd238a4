import { Failure, type Problem } from "./errors.ts";
import type { HookEvent } from "./hooks.ts";
import type { Entry } from "./inventory.ts";
import type { KubeObject, ObjectId } from "./object.ts";
import type { Resource } from "./resource.ts";
import type { Stack } from "./stack.ts";

/** An object and where to ask for it. */
export interface Target {
  id: ObjectId;
  resource: Resource;
}

export type LiveState =
  | { state: "present"; object: KubeObject }
  | { state: "absent" }
  /** The object could not be read. This must never be taken for absent. */
  | { state: "unknown"; problem: Problem; forbidden: boolean };

/** By `keyOf`. */
export type LiveStates = Map<string, LiveState>;

export function liveStateOf(object: KubeObject | undefined): LiveState {
  return object ? { state: "present", object } : { state: "absent" };
}

export function liveIn(liveState: LiveState | undefined): KubeObject | undefined {
  return liveState?.state === "present" ? liveState.object : undefined;
}

/** Like `liveIn`, but an object that could not be read is an error. */
export function liveOrThrow(liveState: LiveState | undefined): KubeObject | undefined {
  if (liveState?.state === "unknown") throw new Failure(liveState.problem);
  return liveIn(liveState);
}

/** What the planner knows of the stack and the cluster when it starts. */
export interface Snapshot {
  stack: Stack;
  /** The inventory, by `keyOf`. */
  entries: Map<string, Entry>;
  /** True if the run is an upgrade: the stack, or what it takes over, has been installed. */
  installed: boolean;
  /** As in the inventory. */
  hooksDue?: HookEvent;
  /** The entries that have left the manifests, if the run prunes. */
  leaving: Entry[];
  /** Objects that the run takes over from another tool, and that the manifests do not hold. */
  arriving: Entry[];
  liveStates: LiveStates;
  /** The keys of a chart's shared CRDs that need no write. They have not been read, so `liveStates` lacks them. */
  unchangedCrds: Set<string>;
  /** The keys of workloads whose replicas an autoscaler manages. */
  autoscaled: Set<string>;
  /** By `keyOf`, for the Jobs that were started and are gone. */
  jobEndings: Map<string, JobEnding>;
}

/** `deleted`: before it had finished. `unknown`: nobody saw it end, and nothing in the cluster tells. */
export type JobEnding = "completed" | "failed" | "deleted" | "unknown";

/** Why the server refuses a write. */
export interface Rejection {
  /**
   * `denied` comes from a webhook or an admission policy, `unauthorized` from RBAC, and `forbidden` from built-in
   * admission, such as a quota. `inconclusive` is a failure of the dry run, and says nothing about the real write.
   */
  verdict: "invalid" | "immutable" | "denied" | "unauthorized" | "forbidden" | "inconclusive";
  problem: Problem;
  /** The server's own words, which tell what it consulted. They are not masked, so only `problem` may be printed. */
  serverText: string;
  /** With `immutable`: the fields that cannot be changed. */
  fields?: string[];
  /** Where the object may be replaced: why a new one would be refused too. */
  replacement?: Rejection;
}

export type DryRunResult = { verdict: "accepted"; object: KubeObject } | Rejection;
