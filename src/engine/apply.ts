import { problemsOf } from "../kube/explain.ts";
import { isPending } from "../model/change.ts";
import type { LoadedChart } from "../model/chart.ts";
import type { ChartOptions } from "../model/cluster-view.ts";
import { capped, counted } from "../model/collections.ts";
import { type Problem } from "../model/errors.ts";
import { SECRETS_CHOICES } from "../model/history.ts";
import type { Entry } from "../model/inventory.ts";
import { namespaceId } from "../model/kinds.ts";
import type { Manifest } from "../model/manifest.ts";
import { keyOf, nameOf } from "../model/object.ts";
import type { Plan } from "../model/plan.ts";
import type { Report } from "../model/result.ts";
import type { Loaded } from "./cluster-view.ts";
import type { Applied } from "./execute/apply-step.ts";
import { applyOne, type Applying } from "./execute/apply-steps.ts";
import { goesFirst, prunesIn, rollOut } from "./execute/roll-out.ts";
import { tearDown } from "./execute/teardown.ts";
import { inventoryText, transact } from "./execute/transaction.ts";
import { recordGeneratedHooks } from "./helm/last-applied.ts";
import { deleteRender, prepareRenderUpdate, type RenderUpdate } from "./helm/render-update.ts";
import { renderConflict } from "./helm/stored-render.ts";
import { DEFAULT_LIMIT } from "./history/index-format.ts";
import type { Lock } from "./inventory/lock.ts";
import type { Stored } from "./inventory/store.ts";
import { loadInventory } from "./inventory/store.ts";
import { takeOwnership, type Owner } from "./owner.ts";
import { changesOf } from "./plan/changes.ts";
import { allOf, type ResolvedManifests } from "./plan/desired.ts";
import { checkSavedPlan } from "./plan/saved.ts";
import { awaitedUnknownEndings, warningsOfUnknownEndings } from "./plan/self-removing.ts";
import { planApply, resolveDesired, type PlanOptions } from "./planner.ts";
import type { ReadOptions } from "./read.ts";
import { reportOf, started, type Outcome, type Run } from "./run.ts";
import { chooseSecrets } from "./secrets-choice.ts";
import type { Read } from "./wait/values.ts";
import { awaitValues, resolveReads } from "./wait/values.ts";
import type { Wait } from "./wait/wait.ts";

export interface ApplyOptions extends Omit<PlanOptions, "thorough">, ReadOptions, ChartOptions {
  /** Refuses the run unless its changes are those of this saved plan. */
  savedPlan?: { file: string; text: string };
  owner?: Owner;
  /** How many revisions to keep. */
  history?: number;
  rollbackOnFailure?: boolean;
}

export interface ApplyReport extends Report {
  /** Whether it got as far as storing the inventory, with its owner. Until then it writes at most the home Namespace. */
  began: boolean;
}

/** What to apply, once the inventory is known. */
export interface Intent {
  resolved: ResolvedManifests;
  /** What the revision holds, if that is more than `resolved`. */
  manifests?: Manifest[];
  chart?: Pick<LoadedChart, "release" | "origin"> & {
    /** All of `crds/`. `resolved` lacks those that another manifest repeats. */
    crds: Manifest[];
  };
  /** The entries that may be pruned, if not all. */
  entries?: Map<string, Entry>;
  rollbackTo?: number;
}

/** Plans an intent. The last one that is planned is the one that is carried out. */
export type PlanIntent = (intent: Intent) => Promise<Plan>;

/** Creates and updates, waits until everything is ready, then prunes. */
export async function apply(
  run: Run,
  { manifests, chart: loaded }: Loaded,
  options: ApplyOptions,
): Promise<ApplyReport> {
  const { client, stack } = run;
  const chart = loaded && { ...loaded, crds: manifests.filter(({ chartCrd }) => chartCrd) };
  const loading = started(loadInventory(run, "write", run.prefetch?.configMap));
  const resolve = (some: Manifest[]): Promise<ResolvedManifests> =>
    resolveDesired(run, some, { ...options, thorough: false });
  let resolved = await resolve(manifests);
  let question = chart?.question;

  const makePlan = async ({ inventory }: Stored, planFor: PlanIntent): Promise<Plan> => {
    if (chart && chart.follows !== inventory.chartRevision) throw renderConflict(stack);
    if (chart?.origin === "live") await recordGeneratedHooks(stack, inventory.entries, resolved.hooks);
    const plan = await planFor({ resolved, chart });
    if (!question) return plan;
    const choice = await chooseSecrets(run, undefined, {
      problem: question.problem,
      choices: SECRETS_CHOICES,
      changes: () => changesOf(plan, { stack, redactor: client.redactor }, true),
    });
    if (choice === "keep") resolved = await resolve(question.keep());
    question = undefined;
    return choice === "keep" ? planFor({ resolved, chart }) : plan;
  };
  const report = await applyIntent(run, makePlan, { ...options, history: options.history ?? DEFAULT_LIMIT }, loading);
  const notes = report.problems.length === 0 && report.changes.some(isPending) ? chart?.release.notes.trim() : "";
  return notes ? { ...report, notes: client.redactor.redact(notes) } : report;
}

export async function applyIntent(
  run: Run,
  makePlan: (stored: Stored, planFor: PlanIntent) => Promise<Plan>,
  given: ApplyOptions,
  loading?: Promise<Stored>,
): Promise<ApplyReport> {
  const { savedPlan, shownReads, wait = true } = given;
  // A saved plan was made with every dry run, and can only be compared with its like.
  const options = { ...given, wait, thorough: savedPlan !== undefined };
  let intent: Intent;
  let before: Stored;
  let reads: Read[] = [];
  let began = false;
  let renderUpdate: RenderUpdate | undefined;
  let applied = new Map<string, Applied>();
  const applying = (plan: Plan, progress: Outcome, lock?: Lock): Applying => ({
    plan,
    progress,
    applied,
    awaited: new Map(),
    adopt: options.adopt,
    isRollback: intent.rollbackTo !== undefined,
    takeOver: new Set([
      ...intent.resolved.takeOver,
      ...plan.steps.flatMap(({ item, inherited }) => (inherited ? item.key : [])),
    ]),
    checkpoint: async () => lock?.save(() => inventoryText(run, progress.inventory)),
  });

  const manifestsToStore = (): Manifest[] =>
    intent.manifests ??
    allOf(intent.resolved).flatMap(({ implied, hook, manifest }) =>
      implied || hook?.events.length === 0 ? [] : manifest,
    );
  async function createNamespaces(names: string[], state: Applying): Promise<void> {
    const keys = new Set(names.map((name) => keyOf(namespaceId(name))));
    for (const step of state.plan.steps)
      if (step.action === "create" && keys.has(step.item.key) && !applied.has(step.item.key))
        await applyOne(run, step, state);
  }

  const progress = await transact(
    run,
    {
      plan: (stored) =>
        makePlan(stored, (next) => {
          const { inventory } = stored;
          [intent, before] = [next, stored];
          const { resolved, entries = inventory.entries, rollbackTo } = intent;
          reads = resolveReads(options.reads, resolved.mapper);
          applied = new Map();
          if (options.owner) takeOwnership(inventory, run.stack, options.owner);
          const visible = { ...stored, inventory: { ...inventory, entries } };
          return planApply(run, resolved, visible, options, rollbackTo !== undefined);
        }),
      release() {
        const { chart, rollbackTo } = intent;
        return { manifests: manifestsToStore(), chart: chart?.release, rollbackTo, limit: options.history, wait };
      },
      async check(plan) {
        const planned = { server: run.client.server, stack: run.stack, items: allOf(intent.resolved), plan };
        if (savedPlan) await checkSavedPlan(savedPlan.text, savedPlan.file, planned);
        if (!intent.chart || intent.chart.origin === "stored") return;
        const templated = manifestsToStore().filter(({ fromChart, chartCrd }) => fromChart && !chartCrd);
        const render = { release: intent.chart.release, manifests: [...intent.chart.crds, ...templated] };
        renderUpdate = await prepareRenderUpdate(run, render, options.rollbackOnFailure === true);
      },
      prepare: (plan, progress) => createNamespaces([run.stack.namespace], applying(plan, progress)),
      async execute(plan, progress, lock) {
        const state = applying(plan, progress, lock);
        began = true;
        await createNamespaces(renderUpdate?.namespaces ?? [], state);
        await renderUpdate?.store();
        const unknown = wait && intent.rollbackTo === undefined ? awaitedUnknownEndings(plan.steps) : [];
        const removals = await rollOut(run, state, { wait, mayFinish: unknown.length === 0 });
        for (const warning of warningsOfUnknownEndings(plan.steps, progress.problems.length > 0 ? [] : unknown))
          run.client.emit({ type: "warning", ...warning });
        const paused = [...state.awaited.values()].find(({ verdict }) => verdict.state === "paused");
        if (progress.problems.length > 0) {
          forgetFailedRuns(progress);
          const hasChanges =
            plan.steps.some(({ action }) => action !== "unchanged") || plan.hooks?.steps.some(({ changed }) => changed);
          if (options.rollbackOnFailure && hasChanges && !run.client.signal.aborted) {
            const { undo } = await import("./execute/undo.ts");
            await undo(run, state, {
              stored: before,
              resolved: intent.resolved,
              hooks: options.hooks ?? true,
              wait,
              lock,
            });
            return renderUpdate?.undo(progress);
          }
        } else if (unknown.length > 0) progress.problems.push(...unknown);
        else {
          const helm = plan.releases?.length ? await import("./helm/take-over.ts") : undefined;
          for (const release of plan.releases ?? []) await helm?.claimLeftovers(run, release, progress);
          if (paused && prunesIn(plan).length > 0) holdBackPrune(run, plan, paused);
          else
            await tearDown(run, { ...plan, removals }, progress, {
              lock,
              waitForLast: wait,
              only: (one) => !goesFirst(one),
            });
          for (const release of plan.releases ?? [])
            if (progress.problems.length === 0) await helm?.retire(run, release, progress);
          const hasLostChart = !intent.chart && progress.inventory.chartRevision !== undefined;
          if (hasLostChart && options.prune && progress.problems.length === 0) await deleteRender(run, progress);
        }
        if (progress.problems.length > 0) progress.problems.unshift(...prunesLeft(plan, progress));
        else if (options.owner) takeOwnership(progress.inventory, run.stack, { id: options.owner.id });
      },
    },
    loading,
  );
  const report = { ...reportOf(progress), began };
  if (report.problems.length > 0) return report;
  return awaitValues({ ...run, shownReads }, reads).then(
    (values) => ({ ...report, values }),
    (error: unknown) => ({ ...report, problems: problemsOf(error) }),
  );
}

/** The Pods of the old version still run, and may use what has left the manifests. */
function holdBackPrune({ client }: Run, plan: Plan, { target }: Wait): void {
  const names = capped(prunesIn(plan).map(({ entry }) => nameOf(entry.id))).join(", ");
  const text = `While it is paused, these are not pruned: ${names}. Apply again once its rollout has finished.`;
  client.emit({ type: "warning", object: target.id, text });
}

/** A Job that failed and then removed itself has not run. */
function forgetFailedRuns({ problems, inventory }: Outcome): void {
  for (const { object, timedOut } of problems) {
    const entry = object && !timedOut ? inventory.entries.get(keyOf(object)) : undefined;
    if (entry)
      inventory.entries.set(keyOf(entry.id), {
        ...entry,
        ran: undefined,
        pending: entry.pending === true || entry.ran !== undefined,
      });
  }
}

function prunesLeft(plan: Plan, { changes, problems }: Outcome): Problem[] {
  const objects = prunesIn(plan)
    .filter(({ key, stub, inherited }) => !changes.has(key) && !stub && !inherited)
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
