import type { HookEvent } from "./hooks.ts";
import type { JsonObject } from "./json.ts";
import type { ObjectId } from "./object.ts";

/** What the inventory records of every object. It only names candidates: the live object decides whose it is. */
interface EntryBase {
  id: ObjectId;
  apiVersion: string;
  plural: string;
  /** The file or kustomization that held the manifest, relative to a folder that holds all of the stack's files. */
  file?: string;
  /** Under a derived stack name, where other values could yield another object: the `Derivation.digests` of its last apply. */
  from?: string[];
}

interface WrittenEntry extends EntryBase {
  /** An entry is stored before its object's first write. This is false until that write is known to have happened. */
  written: boolean;
}

/** An object that the stack creates, updates and prunes. */
export interface OwnedEntry extends WrittenEntry {
  role: "owned";
  /** The last run of a Job that removes itself. */
  jobRun?: {
    /** Of the manifest that the Job ran with. */
    digest: string;
    /** The Job's UID, until the Job is known to have completed. */
    unconfirmedUid?: string;
  };
  /** Set if a webhook rewrote a secret value: a digest of the manifest and of what the server stored for it. */
  rewritten?: string;
}

/** Someone else's object, on which the stack sets some fields. */
export interface PatchEntry extends WrittenEntry {
  role: "patch";
  /** As in `OwnedEntry`. */
  rewritten?: string;
}

/** An object from a chart's `crds/` folder, which no stack owns. */
export interface SharedEntry extends WrittenEntry {
  role: "shared";
  /** Of its manifest at the last apply. */
  digest: string;
}

/** An object that must not exist. */
export interface AbsentEntry extends EntryBase {
  role: "absent";
  /** True once a run has seen the object gone. If it exists after that, that is drift. */
  seenGone: boolean;
}

/** A hook. Its object exists only if the hook has run and no delete policy has removed it. */
export interface HookEntry extends EntryBase {
  role: "hook";
  events: HookEvent[];
  /** Of the hook's manifest. A hook that a Helm release left behind has none. */
  digest?: string;
  /** True for a hook of a chart that was added to an installed stack, until that chart's install has succeeded. */
  awaitsInstall: boolean;
}

export type Entry = OwnedEntry | PatchEntry | SharedEntry | AbsentEntry | HookEntry;

/** Whether a run has done with the object what its manifest asks for. */
export function wasApplied(entry: Entry | undefined): boolean {
  if (entry?.role === "absent") return entry.seenGone;
  if (entry?.role === "hook") return !entry.awaitsInstall;
  return entry?.written === true;
}

/** Whether the object should exist because of an earlier run. */
export function wasWritten(entry: Entry | undefined): boolean {
  return entry?.role !== "absent" && wasApplied(entry);
}

/** Whether the object is not the stack's own, and so does not carry the stack's labels. */
export function isUnlabelled({ role }: Entry): boolean {
  return role === "patch" || role === "shared";
}

export function hookEventsOf(entry: Entry | undefined): HookEvent[] | undefined {
  return entry?.role === "hook" ? entry.events : undefined;
}

export function jobRunOf(entry: Entry | undefined): OwnedEntry["jobRun"] {
  return entry?.role === "owned" ? entry.jobRun : undefined;
}

export function rewrittenIn(entry: Entry | undefined): string | undefined {
  return entry?.role === "owned" || entry?.role === "patch" ? entry.rewritten : undefined;
}

export interface Inventory {
  /** By `keyOf`. */
  entries: Map<string, Entry>;
  /** The event whose hooks have yet to succeed. It is stored before they run, so a run that fails or is killed leaves it. */
  hooksDue?: HookEvent;
  /** Helm's revision number of the chart's stored render. Only a stack that has a chart has it. */
  chartRevision?: number;
  /** The Terraform resource that owns the stack. See engine/owner.ts. */
  terraform?: JsonObject;
}

/** The Terraform data behind a derived stack name, which other workspaces and folders can derive too. */
export interface Derivation {
  /**
   * Digests of the outputs that are not sensitive, and of the state's lineage if that is known. Two runs that share a
   * digest count as having the same Terraform data.
   */
  digests: string[];
  workspaceIsGuess: boolean;
}
