// What the manifests ask for. Each object has one of five roles, and engine/plan/ has a file that decides for each.
import type { Hook } from "./hooks.ts";
import type { Manifest } from "./manifest.ts";
import type { Target } from "./observation.ts";

interface DesiredBase extends Target {
  /** `keyOf(id)` */
  key: string;
  manifest: Manifest;
  /**
   * - `served`: the server knows this kind and version.
   * - `defined`: a CRD among the manifests brings the kind.
   * - `awaited`: something that the run applies or waits for is expected to bring the kind, so `resource` is a guess.
   */
  api: "served" | "defined" | "awaited";
  dependsOn: Target[];
  restartOn: Target[];
  /** True for a custom resource that needs none of the run's workloads or webhooks, and so is written before them. */
  beforeWorkloads: boolean;
  /** The user agreed to take it from its owner: this object alone, or along with all that the owner has. */
  takeOver: "no" | "object" | "all";
  /** True if `--replace` names it. */
  replace: boolean;
  /** True if what a person added to the live object is to be removed. */
  strict: boolean;
  /** As in the inventory's entry. */
  file?: string;
  from?: string[];
}

interface OrdinaryBase extends DesiredBase {
  /** A chart may hold an object twice: as a pre hook to have it early, and as an ordinary object to have it stay. */
  isAlsoPreHook: boolean;
}

/** An object that the stack creates, updates and prunes. */
export interface OwnedObject extends OrdinaryBase {
  role: "owned";
  /** True for the home Namespace of `--create-namespace`, which no file holds. */
  implied: boolean;
  /** True if an autoscaler sets the replicas, so that the live count stays. */
  autoscaled: boolean;
  /** For a Job that removes itself: the digest that the inventory records once this manifest has run. */
  runDigest?: string;
}

/** `tfk8s.io/mode: patch`: the stack sets only the manifest's fields, on someone else's object. */
export interface PatchObject extends OrdinaryBase {
  role: "patch";
}

/** An object from a chart's `crds/` folder. Other stacks may bring it too, so none owns or deletes it. */
export interface SharedObject extends OrdinaryBase {
  role: "shared";
  /** What the inventory records once the object's step is done. */
  digest: string;
  /** Set if the chart's change to the object is not written: a phrase that says why, for the warning. */
  heldBack?: string;
}

/** `tfk8s.io/mode: absent`: the object must not exist. */
export interface AbsentObject extends DesiredBase {
  role: "absent";
  /** True if another object depends on this one's being gone. It is then deleted before the writes, not with the prune. */
  beforeWrites: boolean;
}

/** `helm.sh/hook`: the object is written only at its events. */
export interface HookObject extends DesiredBase, Hook {
  role: "hook";
}

/** An object that every apply brings up to date. */
export type OrdinaryObject = OwnedObject | PatchObject | SharedObject;
export type DesiredObject = OrdinaryObject | AbsentObject | HookObject;
