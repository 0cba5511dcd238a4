import type { Action } from "./change.ts";
import type { Problem } from "./errors.ts";
import type { Hook, HookEvent } from "./hooks.ts";
import type { Impact, Listing } from "./impact.ts";
import type { Entry } from "./inventory.ts";
import type { Manifest } from "./manifest.ts";
import type { KubeObject, ObjectId } from "./object.ts";
import type { Rejection, Target } from "./observation.ts";
import type { Resource } from "./resource.ts";

/** A manifest whose kind, namespace and references are resolved. */
export interface DesiredObject extends Target {
  key: string;
  manifest: Manifest;
  /**
   * `served`: the server knows this kind and version. `defined`: a CRD among the manifests brings it.
   * `awaited`: something that the run applies or waits for is expected to bring it, so `resource` is a guess.
   */
  api: "served" | "defined" | "awaited";
  patch: boolean;
  /** It is a stub for an object that must not exist. */
  absent?: boolean;
  hook?: Hook;
  chartCrd?: ChartCrd;
  /** An object that is written before the pre hooks, or a stub whose object is deleted before the other writes. */
  goesFirst?: boolean;
  /** The home Namespace of `--create-namespace`, which no file holds. */
  implied?: boolean;
  /** `--replace` names it. */
  replace?: boolean;
  /** What a person added to it is removed. */
  strict?: boolean;
  /** A custom resource that needs nothing from the run's workloads and webhooks, so it goes before them. */
  early?: boolean;
  /** For a Job that removes itself: what the inventory's `ran` is once this manifest has run. */
  runDigest?: string;
  /** Its file, as the inventory holds it. */
  file?: string;
  from?: Entry["from"];
  dependsOn: Target[];
  restartOn: Target[];
}

/** An object from a chart's `crds/` folder. See engine/plan/chart-crds.ts. */
export interface ChartCrd {
  /** What the inventory records once the object's step is done. */
  digest: string;
  /** Why the chart's change to it is not written, as a phrase. */
  heldBack?: string;
}

/** What `apply` does with one manifest. */
export interface Step {
  item: DesiredObject;
  action: Exclude<Action, "delete" | "keep" | "run" | "record">;
  live?: KubeObject;
  /** The whole object as it should be. Absent when nothing is written, or nothing can be worked out yet. */
  desired?: KubeObject;
  /** The server's answer to a dry run of `desired`. */
  preview?: KubeObject;
  /** The stack does not own this object: it only sets fields on it, or brings it in a chart's `crds/`. */
  shared?: boolean;
  /** It must be read and decided again when its turn comes. */
  deferred?: boolean;
  /** An autoscaler has charge of its replicas. */
  autoscaled?: boolean;
  /** It comes with a Helm release that the stack takes over. */
  inherited?: boolean;
  /** It was applied before and someone deleted it. */
  vanished?: boolean;
  /** It is a Job that is gone, and nobody knows whether it completed. */
  endingUnknown?: boolean;
  /** `--replace` names it. */
  flagged?: boolean;
  /** What its replacement or scale-down takes along. */
  impact?: Impact;
  /** `--allow-delete` names it, so whatever it holds may go. */
  allowed?: boolean;
  note?: string;
  unverified?: string;
  /** The keys of the steps that make this write valid, and so go first. */
  after?: string[];
  /** The answer to its dry run that `problem` stems from. */
  rejection?: Rejection;
  /** Why it cannot be applied. */
  problem?: Problem;
}

/** One run of a hook. Without an event, the hook is only recorded for a later run. */
export interface HookStep extends Step {
  event?: HookEvent;
  /** Its manifest is new, or differs from the last. */
  changed?: boolean;
  takeOver?: boolean;
  /** An earlier run began these very hooks, and did not see them end. */
  isResumed?: boolean;
}

export interface HookPlan {
  /** In the order in which they run. */
  steps: HookStep[];
  /** Those that the run goes through, whether or not they have hooks. */
  events: HookEvent[];
}

/** A manifest with `tfk8s.io/mode: absent`. */
export interface Stub {
  item: DesiredObject;
  takeOver: boolean;
  /** An earlier run saw its object gone, so one that exists is drift. */
  hasBeenGone: boolean;
}

export interface ReleaseName {
  name: string;
  namespace: string;
}

/** A release that `--take-over` names. */
export interface HelmRelease extends ReleaseName {
  /** Helm's Secrets or ConfigMaps, one for each revision, oldest first. Metadata only. */
  records: KubeObject[];
  resource: Resource;
  /** The live objects that are still the release's. */
  objects: (Target & { live: KubeObject })[];
}

/** What happens to one inventory entry that leaves the stack. */
export interface Removal {
  key: string;
  entry: Entry;
  /** Absent when the server does not serve its kind. */
  resource?: Resource;
  /**
   * `orphan` leaves the object in place without our labels, and `unpatch` takes back the fields that we set.
   * `retain` leaves it in the stack. `untrack` only takes it off the inventory: it is gone, or not ours.
   */
  action: "delete" | "orphan" | "unpatch" | "retain" | "untrack";
  live?: KubeObject;
  /** What the plan shows it to take along. Consent covers no more than this. */
  impact?: Impact;
  /** `--allow-delete` names it, contents and all. */
  allowed?: boolean;
  /** Why it may have left the manifests by mistake, as a phrase. */
  slip?: string;
  /** A stub asks for it, so its entry stays. */
  stub?: Stub;
  /** Why that stub cannot have its way. */
  problem?: Problem;
  /** It comes with a Helm release that the stack takes over. */
  inherited?: boolean;
  /** It is given a keep mark as it leaves. */
  getsMark?: boolean;
  /** It leaves with the stack's labels still on it, so that the next install of the stack may use it. */
  keepsLabels?: boolean;
  note?: string;
  unverified?: string;
}

/** Whether carrying it out writes to its object. */
export function isWritten({ action }: Removal): boolean {
  return action !== "untrack" && action !== "retain";
}

export interface Warning {
  object: ObjectId;
  text: string;
}

/** What a run would do, before the impact of its destructive writes is known. */
export interface Draft {
  steps: Step[];
  removals: Removal[];
  /** The entries that remain in the stack, whatever becomes of the removals. */
  staying: Entry[];
  /** False for `destroy`, where deleting the stack's own objects is what was asked for. */
  pruning: boolean;
}

export interface Plan extends Draft {
  hooks?: HookPlan;
  releases?: HelmRelease[];
  /** The entries to store beside those of the steps: for hooks, stubs, and what else a release brings. */
  tracked?: Entry[];
  /** What was read to judge the destructive writes. */
  listing?: Listing;
  /** The claims and volumes whose data will go, by name. */
  dataLost: string[];
  warnings?: Warning[];
  /** Reasons to refuse the run. */
  problems: Problem[];
  /** Reasons to refuse the run, unless someone agrees at the prompt. */
  confirmations: Problem[];
}
