import { randomUUID } from "node:crypto";
import type { ChartOptions } from "../model/cluster-view.ts";
import type { Problem } from "../model/errors.ts";
import { CHART_SECRETS_CHOICES } from "../model/history.ts";
import { keyOf } from "../model/object.ts";
import type { Report } from "../model/result.ts";
import type { Loaded } from "./cluster-view.ts";
import { recordGeneratedHooks } from "./observe/last-applied.ts";
import { observedWith } from "./observe/snapshot.ts";
import { ownerConflict, ownerIn, warnOfOwnerChange, type OwnerOptions } from "./owner.ts";
import { changesOf } from "./plan/changes.ts";
import { allOf } from "./plan/desired.ts";
import { mayWrite } from "./plan/entries.ts";
import { warningsOfUnknownEndings } from "./plan/jobs.ts";
import { faultsOfHooksAndRemovals } from "./plan/planner.ts";
import { formatSavedPlan } from "./plan/saved.ts";
import { observeAndPlan, resolveDesired, type PlanOptions } from "./prepare.ts";
import type { ReadOptions } from "./refresh.ts";
import { started, type Observed, type Run } from "./run.ts";
import { lastRollback } from "./store/history-index.ts";
import { loadInventory } from "./store/inventory.ts";
import { currentValues, resolveReads } from "./wait/values.ts";

export interface PreviewOptions extends PlanOptions, ReadOptions, ChartOptions, OwnerOptions {
  /** Asks for `savedPlan`. */
  save?: boolean;
  /** With false, a change has its fields but not the whole object before and after. */
  diffs?: boolean;
  observed?: Observed;
}

/** Its problems are why `apply` would refuse. */
export interface PlanReport extends Report {
  /** Whether `apply` would write anything, if only to take the stack's labels off an object. */
  writes: boolean;
  /** The values of `reads` that `apply` is not expected to change. */
  settledValues: Record<string, string>;
  owner?: string;
  /** The claims and volumes whose data would go, by name. */
  dataLost: string[];
  /** Why the given owner may not apply the stack. It is not among the problems. */
  ownerConflict?: Problem;
  savedPlan?: string;
  observed?: Observed;
}

/** What `apply` would do. It writes nothing. */
export async function plan(run: Run, { manifests, chart }: Loaded, options: PreviewOptions): Promise<PlanReport> {
  const { client, operation, stack } = run;
  const loading = started(loadInventory(run, "read", run.prefetch?.configMap));
  const resolved = await resolveDesired(run, manifests, options);
  const reads = resolveReads(options.reads, resolved.mapper);
  const stored = await loading;
  if (chart?.origin === "live") await recordGeneratedHooks(stack, stored.inventory.entries, resolved.hooks);
  const [plan, values] = await Promise.all([
    observeAndPlan(run, resolved, stored, options, "preview"),
    currentValues({ ...run, shownReads: options.shownReads }, reads),
  ]);
  // A step that this user lacks the rights to check does not refuse the plan, since whoever applies may have more rights.
  const faults = plan.steps.flatMap(({ problem, unverified }) => (problem && !unverified ? [problem] : []));
  for (const warning of [...plan.warnings, ...warningsOfUnknownEndings(plan.steps, plan.problems)])
    operation.emit({ type: "warning", ...warning });
  const awaited = options.tentative ? plan.problems : [];
  for (const { object, message, next = "" } of awaited)
    operation.emit({
      type: "warning",
      object,
      text: `${message} The apply fails unless something creates it first.`,
      next,
    });
  const problems = [
    ...(options.tentative ? [] : plan.problems),
    ...faults,
    ...faultsOfHooksAndRemovals(plan),
    ...plan.confirmations,
    ...(chart?.question
      ? [{ ...chart.question.problem, remedy: { option: "secrets" as const, choices: CHART_SECRETS_CHOICES } }]
      : []),
  ];
  const changes = changesOf(plan, { stack, redactor: run.operation.redactor }, options.diffs ?? true);
  warnOfOwnerChange(run, stored.inventory, options);
  // The inventory may be lost or name another owner while every object is as it should be.
  const recordsOwner =
    options.owner !== undefined && changes.length > 0 && ownerIn(stored.inventory) !== options.owner.id;
  // An object that is not the stack's may be derived from any of those that change.
  const unchanged = new Set(changes.filter(({ action }) => action === "unchanged").map(({ id }) => keyOf(id)));
  const settled = reads.filter(({ id }) => unchanged.size === changes.length || unchanged.has(keyOf(id)));
  const planned = { server: client.server, stack, items: allOf(resolved), plan };
  return {
    changes,
    problems,
    values,
    chart: chart && { name: chart.release.name, version: chart.release.version },
    lastRollback: lastRollback(stored.configMap?.object),
    observed: await observedWith(run, plan.liveStates),
    writes: mayWrite(plan) || recordsOwner,
    dataLost: plan.dataLost,
    ownerConflict: options.owner && ownerConflict(stored.inventory, stack, options),
    settledValues: Object.fromEntries(
      Object.entries(values).filter(([name]) => settled.some((one) => one.name === name)),
    ),
    owner: ownerIn(stored.inventory),
    savedPlan: options.save && problems.length === 0 ? await formatSavedPlan(planned, randomUUID()) : undefined,
  };
}
