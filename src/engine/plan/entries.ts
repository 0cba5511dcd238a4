// The inventory's entries for what a plan does.
import type { AbsentObject, DesiredObject, HookObject } from "../../model/desired.ts";
import {
  jobRunOf,
  rewrittenIn,
  wasWritten,
  type AbsentEntry,
  type Entry,
  type HookEntry,
  type Inventory,
  type OwnedEntry,
  type PatchEntry,
  type SharedEntry,
} from "../../model/inventory.ts";
import { keyOf } from "../../model/object.ts";
import { isWritten, type Plan, type Step } from "../../model/plan.ts";
import { READY } from "../../readiness/verdict.ts";
import { job } from "../../readiness/workloads.ts";
import { hasUnknownEnding, runsOnce } from "./jobs.ts";

function entryBaseOf({
  id,
  resource,
  file,
  from,
}: DesiredObject): Pick<Entry, "id" | "apiVersion" | "plural" | "file" | "from"> {
  return { id, apiVersion: resource.apiVersion, plural: resource.plural, file, from };
}

/** The entry of a step's object once the step is done. */
export function entryOf({ item, patches }: Pick<Step, "item" | "patches">): OwnedEntry | PatchEntry | SharedEntry {
  const { id, resource, file, from } = item;
  const { apiVersion, plural } = resource;
  if (item.role === "shared")
    return { role: "shared", id, apiVersion, plural, file, from, written: true, digest: item.digest };
  return { role: patches ? "patch" : "owned", id, apiVersion, plural, file, from, written: true };
}

export function hookEntryOf(item: HookObject): HookEntry {
  return { role: "hook", ...entryBaseOf(item), events: item.events, awaitsInstall: false };
}

export function absentEntryOf(item: AbsentObject, seenGone: boolean): AbsentEntry {
  return { role: "absent", ...entryBaseOf(item), seenGone };
}

/** The inventory to store before the first write. Whatever happens next, it names every object that may exist. */
export function inventoryAhead(inventory: Inventory, plan: Plan): Inventory {
  const entries = new Map(inventory.entries);
  for (const step of plan.steps) {
    const known = inventory.entries.get(step.item.key);
    if (known || !isUnneededHome(step)) entries.set(step.item.key, entryAhead(step, known));
  }
  for (const { key, entry, action } of plan.removals) {
    if (action === "untrack") entries.delete(key);
    else if (!entries.has(key)) entries.set(key, entry);
  }
  for (const entry of plan.otherEntries) entries.set(keyOf(entry.id), entry);
  // An apply that runs no hooks ends what was due. A destroy without hooks leaves that to the next apply.
  const hooksDue = plan.hooks.events[0] ?? (plan.pruning ? undefined : inventory.hooksDue);
  return { ...inventory, entries, hooksDue };
}

/** `--create-namespace` found the Namespace there already, so the stack has nothing to do with it. */
export function isUnneededHome({ item, action, patches }: Step): boolean {
  return item.role === "owned" && item.implied && patches && action === "unchanged";
}

/** What the old entry says of earlier writes stays until the step has been carried out. */
function entryAhead(step: Step, known: Entry | undefined): Entry {
  const entry = entryOf(step);
  entry.written = step.action === "unchanged" || wasWritten(known);
  if (entry.role === "shared") return known?.role === "shared" ? { ...entry, digest: known.digest } : entry;
  entry.rewritten = rewrittenIn(known);
  const jobRun = step.action === "create" ? undefined : jobRunOf(known);
  if (entry.role === "owned" && jobRun) entry.jobRun = needsNoConfirming(step) ? { digest: jobRun.digest } : jobRun;
  return entry;
}

/** Whether a Job's last run is known to have completed, or a new run takes its place. */
function needsNoConfirming(step: Step): boolean {
  return step.live ? job(step.live) === READY : !hasUnknownEnding(step) && !step.problem;
}

/** Whether the plan changes an object or runs a hook, and so is a revision of the stack. */
export function changesAnything({ steps, removals, hooks, releases }: Plan): boolean {
  return (
    hooks.steps.length + hooks.recorded.length + releases.length > 0 ||
    steps.some(({ action }) => action !== "unchanged") ||
    removals.some(isWritten)
  );
}

/** Whether carrying out the plan can write anything, if only to the inventory. */
export function mayWrite(plan: Plan): boolean {
  // How a running Job ends must be recorded before the Job removes itself.
  const isRunningJob = ({ item, live }: Step): boolean =>
    live !== undefined && runsOnce(item) && job(live).state !== "ready";
  return changesAnything(plan) || plan.steps.some(isRunningJob);
}
