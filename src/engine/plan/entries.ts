import type { Entry } from "../../model/inventory.ts";
import { keyOf } from "../../model/object.ts";
import { isWritten, type Plan, type Step } from "../../model/plan.ts";
import { READY } from "../../readiness/verdict.ts";
import { job } from "../../readiness/workloads.ts";
import { runsOnce } from "./self-removing.ts";

export function entryOf({
  item: { id, resource, file, from, chartCrd },
  shared,
}: Pick<Step, "item" | "shared">): Entry {
  return {
    id,
    apiVersion: resource.apiVersion,
    plural: resource.plural,
    patch: shared,
    chartCrd: chartCrd?.digest,
    pending: false,
    ran: undefined,
    file,
    from,
  };
}

/** The inventory to store before the first write: whatever happens next, everything that may exist is in it. */
export function entriesAhead(entries: Map<string, Entry>, plan: Plan): Map<string, Entry> {
  const ahead = new Map(entries);
  for (const step of plan.steps) {
    const { key, implied } = step.item;
    const known = entries.get(key);
    const unchanged = step.action === "unchanged";
    if (unchanged && implied && step.shared && !known) continue;
    ahead.set(key, {
      ...entryOf(step),
      pending: !unchanged && (known?.absent ?? known?.pending ?? !known),
      ran: step.action === "create" ? undefined : known?.ran,
      rewritten: known?.rewritten,
      // The new digest is recorded only once the CRD has been written.
      chartCrd: step.item.chartCrd && (known?.chartCrd ?? step.item.chartCrd.digest),
      unconfirmed: known?.unconfirmed && !isSettled(step) ? known.unconfirmed : undefined,
    });
  }
  for (const { key, entry, action } of plan.removals) {
    if (action === "untrack") ahead.delete(key);
    else if (!ahead.has(key)) ahead.set(key, entry);
  }
  for (const entry of plan.tracked ?? []) ahead.set(keyOf(entry.id), entry);
  return ahead;
}

/** Whether a Job's last run needs no more confirming: it has completed, or a new run takes its place. */
function isSettled({ live, endingUnknown, problem }: Step): boolean {
  return live ? job(live) === READY : !endingUnknown && !problem;
}

/** Whether carrying out the plan can write anything. */
export function mayWrite({ steps, removals, hooks, releases = [] }: Plan): boolean {
  // How a running Job ends must be recorded before it removes itself.
  const unsettled = ({ item, live }: Step): boolean =>
    live !== undefined && runsOnce(item) && job(live).state !== "ready";
  return (
    (hooks?.steps.length ?? 0) + releases.length > 0 ||
    steps.some((step) => step.action !== "unchanged" || unsettled(step)) ||
    removals.some(isWritten)
  );
}
