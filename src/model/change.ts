import type { Source } from "./errors.ts";
import type { HookEvent } from "./hooks.ts";
import type { Json, JsonObject } from "./json.ts";
import type { ObjectId } from "./object.ts";
import type { Reason, Unverified } from "./reason.ts";

export const ACTIONS = [
  "create",
  "update",
  "adopt",
  "replace",
  "delete",
  "run",
  "record",
  "keep",
  "unchanged",
] as const;
/** A hook is run, or recorded for a later run. Counts leave these out where there are none. */
export const HOOK_ACTIONS: Action[] = ["run", "record"];
export type Action = (typeof ACTIONS)[number];

export interface FieldChange {
  /** `spec.template.spec.containers[app].image` */
  path: string;
  before?: Json;
  after?: Json;
  /** Someone changed the cluster here; the manifest is as it was. */
  drift: boolean;
}

/** What happens to one object, fit to print: every sensitive value in it is masked. */
export interface Change {
  action: Action;
  id: ObjectId;
  apiVersion: string;
  source?: Source;
  /** Whether the manifest changed, the cluster did, or both. A `create` by drift restores a deleted object. */
  cause?: "change" | "drift" | "both";
  /** Why it is kept or replaced, whom it is taken from, and so on. `noteOf` words them. */
  reasons: Reason[];
  /** The event at which a hook runs. */
  hook?: HookEvent;
  /** True for the deletion of a hook, of an object that must be absent, or of what a Helm release left. */
  incidental?: boolean;
  /** True if claims are deleted along with it, which the reasons then name. */
  takesClaims?: boolean;
  unverified?: Unverified;
  /** How the wait for it ended, where there was one. */
  readiness?: "ready" | "applied" | "paused" | "waiting" | "failed";
  /** Paths that a person added, which stay. They are no pending change. */
  added?: string[];
  /** Both sides of the diff, without server bookkeeping. Absent where no diff is shown. */
  before?: JsonObject;
  after?: JsonObject;
  fields?: FieldChange[];
}

export function isPending({ action }: Change): boolean {
  return action !== "keep" && action !== "unchanged";
}
