import type { Change } from "./change.ts";
import type { Problem } from "./errors.ts";
import type { ChartVersion, Revision } from "./history.ts";
import type { ObjectId } from "./object.ts";
import type { Stack } from "./stack.ts";

export type Format = "text" | "json" | "markdown";

export interface Readiness {
  /**
   * `applied`: nothing speaks for or against the object. `paused`: its rollout waits for a person while the old version
   * still runs, which ends the wait and holds back the prune.
   */
  state: "ready" | "applied" | "paused" | "waiting" | "failed";
  /** A phrase, such as "1 of 3 replicas ready". When ready, it is empty unless it says why nothing runs. */
  reason: string;
}

/** In place of a path: the drift of an object that must be absent. */
export const EXISTS = "(exists)";

export interface ObjectStatus {
  id: ObjectId;
  apiVersion: string;
  state: Readiness["state"] | "missing" | "unknown";
  reason: string;
  /** Paths at which the live object differs from what was last applied. */
  drift: string[];
  /** Paths that a person added. With `strict`, they are under `drift` instead. */
  added?: string[];
}

export interface StackSummary extends Stack {
  objects: number;
  locked: boolean;
  /** The newest revision, if the stack has a history. */
  lastRun?: Revision;
}

/** The hidden fields of one object that a run left as they were. */
export interface KeptFields {
  id: ObjectId;
  fields: string[];
}

export interface Result extends Report {
  command: "plan" | "apply" | "destroy" | "forget" | "status" | "render" | "history" | "rollback";
}

/** How a call of the engine ended. For `plan`, changes are what would happen; for the others, what did happen. */
export interface Report {
  server?: string;
  stack?: Stack;
  changes: Change[];
  /** By `--read` name. */
  values: Record<string, string>;
  problems: Problem[];
  /** `status` of one stack. */
  objects?: ObjectStatus[];
  /** `status` with no stack named. */
  stacks?: StackSummary[];
  /** `history`, oldest first. */
  revisions?: Revision[];
  /** `status` of one stack: the chart of its newest revision that was not undone. */
  chart?: ChartVersion;
  /** What `--secrets keep` left alone. */
  keptSecrets?: KeptFields[];
  /** In a plan: the revision that rolled the stack back, if that is its newest. */
  lastRollback?: Revision;
  /** What a chart says to its users, after an apply that changed something. */
  notes?: string;
  /** The apply failed, and put back all that it may. */
  rolledBack?: boolean;
}
