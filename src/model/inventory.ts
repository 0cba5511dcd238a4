import type { HookEvent } from "./hooks.ts";
import type { JsonObject } from "./json.ts";
import type { ObjectId } from "./object.ts";

/** A candidate for pruning. Whether it is ours is always decided by the live object. */
export interface Entry {
  id: ObjectId;
  apiVersion: string;
  plural: string;
  /** The stack only sets some of its fields. */
  patch?: boolean;
  /** It must not exist. Such an entry is pending until its object has been seen gone. */
  absent?: boolean;
  /** It is a hook for these events, so its object need not exist. */
  hook?: HookEvent[];
  /** Of that hook's manifest. */
  digest?: string;
  /** It comes from a chart's `crds/` folder. This is the digest of its manifest at the last apply. */
  chartCrd?: string;
  /** Recorded ahead of a write that is not known to have happened. */
  pending?: boolean;
  /** For a Job that removes itself: a digest of the manifest that it last ran with. */
  ran?: string;
  /** The UID of that Job, until it is known to have completed. */
  unconfirmed?: string;
  /** Where a webhook rewrote a secret value: a digest of the manifest, and of what was stored for it. */
  rewritten?: string;
  /** The file or kustomization that held it, relative to a folder that holds all of the stack's. */
  file?: string;
  /** Under a derived stack name, if other values could yield another object: the `Derivation.digests` of its last apply. */
  from?: string[];
}

export interface Inventory {
  /** By `keyOf`. */
  entries: Map<string, Entry>;
  /** The hooks that a run has yet to get through. It is stored ahead, so a run that fails or is killed leaves it. */
  hooksDue?: HookEvent;
  /** Helm's revision number of the chart's stored render. Only a stack that has a chart has it. */
  chartRevision?: number;
  /** The Terraform resource that owns the stack. See engine/owner.ts. */
  terraform?: JsonObject;
}

/** The Terraform data behind a derived stack name, which other workspaces and folders can derive too. */
export interface Derivation {
  /** Of the outputs that are not sensitive, and of the state's lineage if it is known. Data that shares one counts as the same. */
  digests: string[];
  workspaceIsGuess: boolean;
}
