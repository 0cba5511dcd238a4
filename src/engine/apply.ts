import { problemsOf } from "../kube/explain.ts";
import { isPending, type Change } from "../model/change.ts";
import type { LoadedChart } from "../model/chart.ts";
import type { ChartOptions } from "../model/cluster-view.ts";
import { capped, counted } from "../model/collections.ts";
import type { DesiredObject } from "../model/desired.ts";
import type { Problem } from "../model/errors.ts";
import { CHART_SECRETS_CHOICES } from "../model/history.ts";
import type { Manifest } from "../model/manifest.ts";
import { keyOf, nameOf, type ObjectId } from "../model/object.ts";
import type { Plan } from "../model/plan.ts";
import type { Loaded } from "./cluster-view.ts";
import { recordGeneratedHooks } from "./observe/last-applied.ts";
import { takeOwnership, type OwnerOptions } from "./owner.ts";
import { changesOf } from "./plan/changes.ts";
import { allOf, type ResolvedManifests } from "./plan/desired.ts";
import { warningsOfUnknownEndings } from "./plan/jobs.ts";
import { checkSavedPlan } from "./plan/saved.ts";
import { prunesIn, tasksOfApply } from "./plan/tasks.ts";
import { observeAndPlan, resolveDesired, type PlanOptions } from "./prepare.ts";
import type { ReadOptions } from "./refresh.ts";
import { changeContextOf, started, type Observed, type Run } from "./run.ts";
import type { Progress } from "./run/progress.ts";
import { transact, type PreparedWork, type TransactionResult, type Work } from "./run/transaction.ts";
import { chooseSecrets } from "./secrets-choice.ts";
import { prepareDeletion, prepareRenderUpdate, renderConflict } from "./store/chart-render.ts";
import { DEFAULT_LIMIT } from "./store/history-index.ts";
import { loadInventory, type StoredStack } from "./store/inventory.ts";
import { awaitValues, resolveReads, type Read } from "./wait/values.ts";

export interface ApplyOptions extends PlanOptions, ReadOptions, ChartOptions, OwnerOptions {
  /** Refuses the run unless its changes are those of this saved plan. */
  savedPlan?: { file: string; text: string };
  /** How many revisions to keep. */
  history?: number;
  rollbackOnFailure?: boolean;
  observed?: Observed;
}

export interface ApplyReport extends TransactionResult {
  /** The object that each value is read from. */
  readFrom: Record<string, ObjectId>;
}

/** What an apply or a rollback is to bring about, with its plan. */
export interface PlannedRelease {
  plan: Plan;
  resolved: ResolvedManifests;
  /** What the revision is to hold. */
  manifests: Manifest[];
  chart?: Pick<LoadedChart, "release" | "origin"> & {
    /** All of `crds/`. `resolved` lacks those that another manifest repeats. */
    crds: Manifest[];
  };
  rollbackTo?: number;
  /** True for a rollback that leaves some hidden values as they are. */
  keepsSecrets?: boolean;
}

/** Creates and updates, waits until everything is ready, then prunes. */
export async function apply(
  run: Run,
  { manifests, chart: loaded }: Loaded,
  options: ApplyOptions,
): Promise<ApplyReport> {
  const { stack } = run;
  const chart = loaded && { ...loaded, crds: manifests.filter(({ chartCrd }) => chartCrd) };
  const loading = started(loadInventory(run, "write", run.prefetch?.configMap));
  let resolved = await resolveDesired(run, manifests, options);
  let question = chart?.question;
  // A saved plan was made with every dry run, and can only be compared with a plan that has them too.
  const purpose = options.savedPlan ? "preview" : "apply";

  async function planRelease(stored: StoredStack): Promise<PlannedRelease> {
    const { inventory } = stored;
    if (chart && chart.follows !== inventory.chartRevision) throw renderConflict(stack);
    if (chart?.origin === "live") await recordGeneratedHooks(stack, inventory.entries, resolved.hooks);
    const ownerConsent = takeOwnership(inventory, stack, options);
    let plan = await observeAndPlan(run, resolved, stored, options, purpose);
    if (question) {
      const changes = (): Change[] => changesOf(plan, changeContextOf(run), true);
      const choice = await chooseSecrets(run, undefined, {
        problem: question.problem,
        choices: CHART_SECRETS_CHOICES,
        changes,
      });
      if (choice === "keep") {
        resolved = await resolveDesired(run, question.keep(), options);
        plan = await observeAndPlan(run, resolved, stored, options, purpose);
      }
      question = undefined;
    }
    return {
      plan: { ...plan, confirmations: [...ownerConsent, ...plan.confirmations] },
      resolved,
      chart,
      manifests: allOf(resolved)
        .filter(isStored)
        .map(({ manifest }) => manifest),
    };
  }

  const report = await applyRelease(
    run,
    planRelease,
    { ...options, history: options.history ?? DEFAULT_LIMIT },
    loading,
  );
  const notes = report.problems.length === 0 && report.changes.some(isPending) ? chart?.release.notes.trim() : "";
  return notes ? { ...report, notes: run.operation.redactor.redactProse(notes) } : report;
}

/** A revision leaves out a chart's tests, which never run, and the Namespace that only `--create-namespace` asks for. */
function isStored(item: DesiredObject): boolean {
  return item.role === "hook" ? item.events.length > 0 : !(item.role === "owned" && item.implied);
}

/** Carries out an apply or a rollback. `planRelease` is called again if another run comes between the plan and the lock. */
export async function applyRelease(
  run: Run,
  planRelease: (stored: StoredStack) => Promise<PlannedRelease>,
  options: ApplyOptions,
  loading?: Promise<StoredStack>,
): Promise<ApplyReport> {
  let reads: Read[] = [];
  const planWork = async (stored: StoredStack): Promise<Work> => {
    const release = await planRelease(stored);
    reads = resolveReads(options.reads, release.resolved.mapper);
    return { plan: release.plan, prepare: () => prepareWork(run, stored, release, options) };
  };
  const result = await transact(run, planWork, loading);
  const report = { ...result, readFrom: Object.fromEntries(reads.map(({ name, id }) => [name, id])) };
  if (report.problems.length > 0) return report;
  return awaitValues({ ...run, shownReads: options.shownReads }, reads).then(
    (values) => ({ ...report, values }),
    (error: unknown) => ({ ...report, problems: problemsOf(error) }),
  );
}

async function prepareWork(
  run: Run,
  stored: StoredStack,
  { plan, resolved, manifests, chart, rollbackTo, keepsSecrets }: PlannedRelease,
  options: ApplyOptions,
): Promise<PreparedWork> {
  const { client, operation, stack } = run;
  const { savedPlan, wait = true, rollbackOnFailure = false } = options;
  if (savedPlan)
    await checkSavedPlan(savedPlan.text, savedPlan.file, {
      server: client.server,
      stack,
      items: allOf(resolved),
      plan,
    });

  const templated = manifests.filter(({ fromChart, chartCrd }) => fromChart && !chartCrd);
  const update =
    chart && chart.origin !== "stored"
      ? await prepareRenderUpdate(
          run,
          { release: chart.release, manifests: [...chart.crds, ...templated] },
          rollbackOnFailure,
        )
      : undefined;
  const losesChart = !chart && options.prune && stored.inventory.chartRevision !== undefined;
  const tasks = tasksOfApply(plan, {
    home: stack.namespace,
    resources: (await run.discovery).resources,
    wait,
    render: update ? { type: "store", namespaces: update.namespaces } : { type: losesChart ? "delete" : "keep" },
    owner: options.owner?.id,
  });
  return {
    tasks,
    render: { store: update?.store, delete: losesChart ? await prepareDeletion(run) : undefined },
    release: { manifests, chart: chart?.release, rollbackTo, keepsSecrets, limit: options.history, wait },
    async finish(progress, succeeded) {
      for (const warning of warningsOfUnknownEndings(plan.steps, progress.problems))
        operation.emit({ type: "warning", ...warning });
      if (progress.problems.length === 0) return;
      if (!succeeded.some(({ type }) => type === "end-rollout")) {
        forgetFailedJobRuns(progress);
        if (rollbackOnFailure && hasChangesToUndo(plan) && !operation.signal.aborted) {
          const { undo } = await import("./undo.ts");
          await undo(run, progress, { stored, resolved, runsHooks: options.hooks ?? true, wait });
          return update?.undo(progress.inventory);
        }
      }
      progress.problems.unshift(...prunesLeft(progress));
    },
  };
}

function hasChangesToUndo({ steps, hooks }: Plan): boolean {
  return (
    steps.some(({ action }) => action !== "unchanged") ||
    hooks.steps.some(({ changed }) => changed) ||
    hooks.recorded.length > 0
  );
}

/** A Job that failed counts as not run, so that the next apply runs it again even if it has removed itself. */
function forgetFailedJobRuns({ problems, inventory }: Progress): void {
  for (const { object, timedOut } of problems) {
    const entry = object && !timedOut ? inventory.entries.get(keyOf(object)) : undefined;
    if (entry?.role === "owned" && entry.jobRun)
      inventory.entries.set(keyOf(entry.id), { ...entry, jobRun: undefined, written: false });
  }
}

/** A note on the prunes that a failed run did not get to. */
function prunesLeft({ plan, changes, problems }: Progress): Problem[] {
  const objects = prunesIn(plan)
    .filter(({ key, cause }) => !changes.has(key) && cause.type === "left")
    .map(({ entry }) => nameOf(entry.id));
  if (objects.length === 0) return [];
  return [
    {
      message: `${counted(objects.length, "object")} that left the manifests ${objects.length === 1 ? "was" : "were"} not pruned:`,
      details: capped(objects),
      next: "The next apply that succeeds prunes them. If one holds what its successor needs, such as a node port, destroy it first.",
      remedy: { command: "destroy", objects },
      aside: true,
      timedOut: problems.every(({ timedOut }) => timedOut),
    },
  ];
}
