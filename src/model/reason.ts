// Why a plan does what it does with an object. The engine decides on these values, and model/reason-text.ts words them.
import type { Problem } from "./errors.ts";
import type { HookEvent } from "./hooks.ts";
import type { DestructiveWrite, Impact } from "./impact.ts";
import type { ObjectId } from "./object.ts";
import type { JobEnding } from "./observation.ts";
import type { Stack } from "./stack.ts";

/** Who manages an object that is not this stack's. */
export type OtherOwner =
  | { type: "stack"; stack: Stack }
  | {
      type: "Flux Kustomization" | "Flux HelmRelease" | "Helm release" | "Argo CD application" | "kapp application";
      name: string;
    }
  | { type: "controller"; kind: string; name: string };

/** Why a hook's object is not deleted, whatever its delete policy says. */
export type HookProtection = { type: "keep-mark"; mark: string } | { type: "holds-data" } | { type: "has-other-keys" };

/** A plan gives an object any number of these, from the most general to the most particular. */
export type Reason =
  // Creating and updating
  | { type: "deleted-outside" }
  | { type: "still-terminating" }
  | { type: "taken-from"; owner: OtherOwner }
  | { type: "only-last-applied-changes"; removesKubectlAnnotation: boolean }
  // Replacing
  | { type: "immutable"; fields: string[] }
  | { type: "update-refused" }
  | { type: "crd-replaced"; changesScope: boolean }
  // Jobs
  | { type: "job-ended"; ending: JobEnding }
  // Hooks
  | { type: "hook-runs"; event: HookEvent }
  | { type: "hook-recorded"; events: HookEvent[] }
  | { type: "hook-still-running" }
  | { type: "hook-recreated" }
  | { type: "hook-not-recreated"; because: HookProtection }
  // Leaving the stack
  | { type: "must-be-absent" }
  | { type: "patch-undone"; staysMarked: boolean }
  | { type: "only-patched" }
  | { type: "keep-mark"; mark: string }
  | { type: "new-owner"; owner: OtherOwner }
  | { type: "labels-lost" }
  | { type: "forgotten" }
  | { type: "gets-keep-mark"; atRiskFrom: ObjectId | { ownerKind: string } }
  | { type: "still-needed" }
  | { type: "shared-crd" }
  | { type: "hook-secret" }
  | { type: "helm-record"; release: string }
  // What Kubernetes deletes along with a write
  | { type: "cascade"; write: DestructiveWrite["type"]; lost: Impact; detached: ObjectId[] }
  | { type: "goes-with"; id: ObjectId }
  | { type: "may-be-emptied"; contents: Impact }
  | { type: "not-empty"; contents: Impact }
  | { type: "would-take-along"; protected: Impact }
  | { type: "owner-reference-returns"; dependents: Impact }
  | { type: "would-be-collected"; impact: Impact }
  // After a failed apply
  | { type: "undone"; result: "restored" | "deleted" | "left" }
  /** From the history, which stores reasons as they were worded. */
  | { type: "stored"; text: string };

/** Why a plan could not check an object. */
export type Unverified =
  | { type: "unknown-values" }
  | { type: "crd-changes-in-other-stack" }
  | { type: "render-unreadable" }
  | { type: "kind-not-served" }
  | { type: "version-not-served"; apiVersion: string }
  | { type: "patched-object-missing" }
  | { type: "read-forbidden" }
  | { type: "read-failed" }
  | { type: "restart-source-unreadable"; id: ObjectId }
  | { type: "dry-run-forbidden" }
  | { type: "dry-run-failed"; problem: Problem }
  | { type: "crd-changes" }
  | { type: "rejected-until-other-writes"; problem: Problem }
  | { type: "job-ending-unknown" };

export function hasReason({ reasons }: { reasons: Reason[] }, type: Reason["type"]): boolean {
  return reasons.some((reason) => reason.type === type);
}
