// What a run will do to each object. engine/plan/tasks.ts puts that in order.
import type { AbsentObject, HookObject, OrdinaryObject } from "./desired.ts";
import type { Problem } from "./errors.ts";
import type { HookEvent } from "./hooks.ts";
import type { Impact, Listing } from "./impact.ts";
import type { Entry } from "./inventory.ts";
import type { KubeObject, ObjectId } from "./object.ts";
import type { Target } from "./observation.ts";
import type { Reason, Unverified } from "./reason.ts";
import type { Resource } from "./resource.ts";

/** What a run does with one manifest. */
export interface Step<Item extends OrdinaryObject | HookObject = OrdinaryObject | HookObject> {
  item: Item;
  action: "create" | "update" | "adopt" | "replace" | "unchanged";
  reasons: Reason[];
  /** The object as the plan read it. Absent if it does not exist or could not be read. */
  live?: KubeObject;
  /** The whole object as it is to be written. Absent if nothing is written, or if that cannot be worked out yet. */
  desired?: KubeObject;
  /** The server's answer to a dry run of `desired`. */
  preview?: KubeObject;
  /** True if the write only sets fields, and leaves the object to its owner. An existing Namespace is treated so too. */
  patches: boolean;
  /** True if the object must be read and decided again when its turn comes. */
  deferred: boolean;
  /** The keys of the steps that make this write valid, and so go first. */
  after: string[];
  /** What Kubernetes deletes along with a replacement or scale-down. Absent if the write can delete nothing. */
  impact?: Impact;
  /** True if `--allow-delete` names the object, so that everything it holds may go. */
  allowed: boolean;
  unverified?: Unverified;
  /** Why the step cannot be carried out, which refuses the run. */
  problem?: Problem;
}

export function stepFor<Item extends Step["item"]>(
  item: Item,
  action: Step["action"],
  fields?: Partial<Omit<Step, "item" | "action">>,
): Step<Item> {
  return { item, action, reasons: [], patches: false, deferred: false, after: [], allowed: false, ...fields };
}

/** One run of a hook. A hook with a pre and a post event has two. */
export interface HookStep extends Step<HookObject> {
  event: HookEvent;
  /** True if the hook's manifest is new, or differs from the last one applied. */
  changed: boolean;
  /** True if an earlier run began these very hooks, and did not see them end. */
  resumed: boolean;
}

export interface HookPlan {
  /** The events that the run goes through, whether or not they have hooks. */
  events: HookEvent[];
  /** In the order in which they run. */
  steps: HookStep[];
  /** New or changed hooks that do not run now. They are only stored, for a later rollback or destroy. */
  recorded: Step<HookObject>[];
}

export const NO_HOOK_PLAN: HookPlan = { events: [], steps: [], recorded: [] };

export interface ReleaseName {
  name: string;
  namespace: string;
}

/** A Helm release that `--take-over` names. */
export interface HelmRelease extends ReleaseName {
  /** Helm's Secrets or ConfigMaps, one for each revision, oldest first. Metadata only. */
  records: KubeObject[];
  resource: Resource;
  /** The live objects that are still the release's. */
  objects: (Target & { live: KubeObject })[];
}

/** An input that gave no objects although it did at the last apply, which may be a mistake. */
export interface SuspectInput {
  name: string;
  state: "unread" | "blank" | "no-objects";
}

export type RemovalCause =
  /** The object has left the manifests, or the user has named it for `destroy` or `forget`. */
  | { type: "left"; suspectInput?: SuspectInput }
  /** A manifest says that the object must be absent. Its entry stays in the inventory. */
  | { type: "absent"; item: AbsentObject; wasGone: boolean }
  /** The object comes from another tool with this run, and the manifests do not hold it. */
  | { type: "taken-over" };

/** What a run does with one object that is to leave the stack. */
export interface Removal {
  key: string;
  entry: Entry;
  cause: RemovalCause;
  /**
   * - `orphan` leaves the object in place, without the stack's labels.
   * - `unpatch` takes back the fields that the stack set.
   * - `retain` leaves the object in the stack.
   * - `untrack` only takes the entry off the inventory, since the object is gone or is not the stack's.
   */
  action: "delete" | "orphan" | "unpatch" | "retain" | "untrack";
  reasons: Reason[];
  /** Absent if the server does not serve the object's kind. */
  resource?: Resource;
  /** Absent if the object is gone, or is to be read when its turn comes. */
  live?: KubeObject;
  /** What the plan shows Kubernetes to delete along with the object. Consent covers no more than this. */
  impact?: Impact;
  /** True if `--allow-delete` names the object, so that everything it holds may go. */
  allowed: boolean;
  unverified?: Unverified;
  /** Why an object that must be absent cannot be deleted, which refuses the run. */
  problem?: Problem;
}

/** Whether carrying out the removal writes to its object. */
export function isWritten({ action }: Removal): boolean {
  return action !== "untrack" && action !== "retain";
}

export interface Warning {
  object?: ObjectId;
  text: string;
}

/** What a run would do, before the impact of its destructive writes is known. */
export interface Draft {
  steps: Step[];
  removals: Removal[];
  /** The entries that remain in the stack, whatever becomes of the removals. */
  staying: Entry[];
  /** True for an apply, whose deletions are prunes. False for `destroy`, where they are what the user asked for. */
  pruning: boolean;
}

export interface Plan extends Draft {
  hooks: HookPlan;
  /** The entries to store beside those of the steps: for hooks, for absent objects and for what is taken over. */
  otherEntries: Entry[];
  releases: HelmRelease[];
  /** What was read to judge the destructive writes. */
  listing: Listing;
  /** The claims and volumes whose data will go, by name. */
  dataLost: string[];
  /** True if the user agreed to adopt objects that nobody owns, also those that appear during the run. */
  adopts: boolean;
  isRollback: boolean;
  warnings: Warning[];
  /** Reasons to refuse the run, beside those of single steps and removals. */
  problems: Problem[];
  /** Reasons to refuse the run unless someone agrees at the prompt. */
  confirmations: Problem[];
}

/** The plan for a draft that has no hooks and needs no consent. */
export function planOf(draft: Draft): Plan {
  return {
    ...draft,
    hooks: NO_HOOK_PLAN,
    otherEntries: [],
    releases: [],
    listing: { objects: [], resources: [], unlisted: [] },
    dataLost: [],
    adopts: false,
    isRollback: false,
    warnings: [],
    problems: [],
    confirmations: [],
  };
}
