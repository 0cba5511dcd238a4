import { randomUUID } from "node:crypto";
import type { ChartOptions } from "../model/cluster-view.ts";
import type { Problem } from "../model/errors.ts";
import { SECRETS_CHOICES } from "../model/history.ts";
import { keyOf } from "../model/object.ts";
import type { Report } from "../model/result.ts";
import type { Loaded } from "./cluster-view.ts";
import { recordGeneratedHooks } from "./helm/last-applied.ts";
import { lastRollback } from "./history/index-format.ts";
import { loadInventory } from "./inventory/store.ts";
import { ownerConflict, ownerIn, type Owner } from "./owner.ts";
import { problemsApart } from "./plan/apart.ts";
import { allOf } from "./plan/desired.ts";
import { changesOf } from "./plan/changes.ts";
import { mayWrite } from "./plan/entries.ts";
import { formatSavedPlan } from "./plan/saved.ts";
import { warningsOfUnknownEndings } from "./plan/self-removing.ts";
import { planApply, resolveDesired, type PlanOptions } from "./planner.ts";
import type { ReadOptions } from "./read.ts";
import type { Observed } from "./refresh.ts";
import { started, type Run } from "./run.ts";
import { currentValues, resolveReads } from "./wait/values.ts";

export interface PreviewOptions extends Omit<PlanOptions, "thorough">, ReadOptions, ChartOptions {
  /** Asks for `savedPlan`. */
  save?: boolean;
  owner?: Owner;
  /** Spares reading again what a refresh has just read. */
  observed?: Observed;
}

/** Its problems are why `apply` would refuse. */
export interface PlanReport extends Report {
  /** Whether `apply` would write anything, if only to take the stack's labels off an object. */
  writes: boolean;
  /** The values whose objects `apply` would leave alone. */
  settledValues: Record<string, string>;
  owner?: string;
  /** The claims and volumes whose data would go, by name. */
  dataLost: string[];
  /** Why the given owner may not apply the stack. It is not among the problems. */
  ownerConflict?: Problem;
  savedPlan?: string;
}

/** What `apply` would do. It writes nothing. */
export async function plan(run: Run, { manifests, chart }: Loaded, given: PreviewOptions): Promise<PlanReport> {
  const { client, stack } = run;
  const options = { ...given, thorough: true };
  const loading = started(loadInventory(run, "read", run.prefetch?.configMap));
  const resolved = await resolveDesired(run, manifests, options);
  const reads = resolveReads(options.reads, resolved.mapper);
  const stored = await loading;
  if (chart?.origin === "live") await recordGeneratedHooks(stack, stored.inventory.entries, resolved.hooks);
  const [plan, values] = await Promise.all([
    planApply(run, resolved, stored, options),
    currentValues({ ...run, shownReads: given.shownReads }, reads),
  ]);
  // What this user may not read is marked unverified. The user who applies may well have more rights.
  const faults = plan.steps.flatMap(({ problem, unverified }) => (problem && !unverified ? [problem] : []));
  for (const warning of warningsOfUnknownEndings(plan.steps, plan.problems))
    client.emit({ type: "warning", ...warning });
  const awaited = given.tentative ? plan.problems : [];
  for (const { object, message, next = "" } of awaited)
    client.emit({
      type: "warning",
      object,
      text: `${message} The apply fails unless something creates it first.`,
      next,
    });
  const problems = [
    ...(given.tentative ? [] : plan.problems),
    ...faults,
    ...problemsApart(plan),
    ...plan.confirmations,
    ...(chart?.question
      ? [{ ...chart.question.problem, remedy: { option: "secrets" as const, choices: SECRETS_CHOICES } }]
      : []),
  ];
  const changes = changesOf(plan, { stack, redactor: run.client.redactor }, true);
  const touched = new Set(changes.filter(({ action }) => action !== "unchanged").map(({ id }) => keyOf(id)));
  const settled = new Set(reads.filter(({ id }) => !touched.has(keyOf(id))).map(({ name }) => name));
  const planned = { server: client.server, stack, items: allOf(resolved), plan };
  return {
    changes,
    problems,
    values,
    chart: chart && { name: chart.release.name, version: chart.release.version },
    lastRollback: lastRollback(stored.configMap?.object),
    writes: mayWrite(plan),
    dataLost: plan.dataLost,
    ownerConflict: given.owner && ownerConflict(stored.inventory, stack, given.owner),
    settledValues: Object.fromEntries(Object.entries(values).filter(([name]) => settled.has(name))),
    owner: ownerIn(stored.inventory),
    savedPlan: given.save && problems.length === 0 ? await formatSavedPlan(planned, randomUUID()) : undefined,
  };
}
