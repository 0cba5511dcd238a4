// The part of a plan that asks the cluster, and the warnings that report what it found.
import type { ManifestLoader } from "../../engine/cluster.ts";
import { isOtherCluster } from "../../engine/identify.ts";
import type { Observed } from "../../engine/run.ts";
import { isPending } from "../../model/change.ts";
import { Failure } from "../../model/errors.ts";
import { stringsAt } from "../../model/json.ts";
import { isCrd } from "../../model/kinds.ts";
import type { Manifest } from "../../model/manifest.ts";
import { groupOf } from "../../model/object.ts";
import type { Stack } from "../../model/stack.ts";
import { holdsUnknown } from "../../model/values.ts";
import { rollbackText } from "../../report/text.ts";
import { RenderFailure } from "../../sources/charts/chart.ts";
import { isWhollyKnown } from "../../tfplugin/values.ts";
import type { ProviderCall } from "../call.ts";
import { clusterFor, hasOwnCluster, operationFor, type ClusterArguments, type FirstAnswers } from "../connection.ts";
import { fieldsOf, jsonOf, readOptionsOf, textIn } from "../inputs.ts";
import type { ProviderProcess } from "../provider.ts";
import { hasChart, mayRenderLater } from "../render.ts";
import { requestOf } from "../request.ts";
import type { StackChange } from "../state.ts";
import { clustersOf, conflictsOf, type PlannedStack } from "./conflicts.ts";
import { cannotRender, notesOn } from "./notes.ts";
import { baselineOf, stackLoader, type PlannedChart } from "./planned-chart.ts";
import type { DesiredStack } from "./planned-objects.ts";

export interface ClusterPreview {
  /** Undefined if the cluster did not answer. */
  identity?: string;
  /** Whether the apply would write anything. */
  pending: boolean;
  /** The live values that `read` asks for. */
  values?: Record<string, string>;
  /** Those of `values` that the apply is not expected to change. */
  settledValues?: Record<string, string>;
  /** The claims and volumes whose data the apply would delete. Undefined if that is not known yet. */
  dataLost?: string[];
  observed?: Observed;
  chart?: PlannedChart;
}

interface PreviewInput {
  given?: ClusterArguments;
  /** Undefined if the cluster has not been asked. */
  answers?: FirstAnswers;
  stack: Stack;
  /** Undefined unless every manifest is known. */
  desired?: DesiredStack;
  /** The keys of the state's objects that no known manifest holds. */
  leaving: string[];
  hasMoved: boolean;
}

/** The attributes that decide whether the engine refuses a plan. */
const CONSENTS = [
  "create_namespace",
  "adopt",
  "take_over",
  "replace",
  "allow_delete",
  "assume_complete",
  "strict",
  "no_hooks",
  "secrets",
  "rerender",
];

export async function preview(
  call: ProviderCall,
  change: StackChange,
  { given, answers, stack, desired, leaving, hasMoved }: PreviewInput,
): Promise<ClusterPreview> {
  const { prior, config, privateData } = change;
  const { provider } = call;
  const id = textIn(prior, "id");
  const { identity, problems = [], observed: early } = answers ?? {};
  if (problems.length > 0) {
    if ((prior && !hasMoved) || Object.keys(given?.fields ?? {}).length === 0) throw new Failure(problems);
    const message = "This plan has not seen the cluster. That is as it should be only if the same apply makes it.";
    call.warnings.push({ message }, ...problems);
  }
  const planned: PlannedStack = { clusters: clustersOf(hasOwnCluster(config), identity), stack, id, changes: [] };
  const isKnown = CONSENTS.every((name) => isWhollyKnown(config[name]));
  const baseline = identity === privateData.refreshed ? baselineOf(change) : undefined;
  const loadStack = desired && (await stackLoader(call, change, desired, { baseline, purpose: "plan" }));
  const unlisted = prior ? privateData.unlisted?.filter((key) => key !== `Namespace/${stack.namespace}`) : [];
  const installed = unlisted && [...unlisted, ...(privateData.imported ? leaving : [])];
  if (!given || identity === undefined || !desired || !isKnown || !loadStack) {
    if (hasChart(config) || hasChart(prior)) call.warnings.push(cannotRender(installed));
    const mayDelete = [...leaving, ...(privateData.unlisted ?? [])];
    register(provider, { ...planned, mayDelete, mayTake: stringsAt(jsonOf(config.take_over)) });
    return { identity, pending: true };
  }

  const isOnOtherCluster = isOtherCluster(textIn(prior, "cluster_uid") ?? identity, identity);
  const observed = hasMoved || isOnOtherCluster ? undefined : provider.refreshed.get(id ?? "");
  if (id !== undefined && observed) provider.refreshed.set(id, undefined);
  const { options } = requestOf(fieldsOf(config));
  const owner = { id: id ?? "", adopt: options.adopt, isImported: privateData.imported };
  let isRenderDeferred = false;
  let chart: PlannedChart | undefined;
  const load: ManifestLoader = (cluster) =>
    loadStack(cluster).then(
      (loaded) => {
        chart = loaded.chart;
        return withUnverified(loaded.manifests, provider);
      },
      (error: unknown) => {
        isRenderDeferred = mayRenderLater(error, call);
        throw error;
      },
    );
  const report = await (await clusterFor(call, given)).stack(stack).plan(
    load,
    // A create cannot show what it would prune, so it leaves pruning to the next plan. Its dry runs are only sampled,
    // since Terraform plans a create twice and the two calls look the same.
    {
      ...options,
      ...readOptionsOf(config),
      prune: prior !== null,
      sampled: !prior,
      tentative: true,
      diffs: false,
      owner,
      observed: observed ?? early,
    },
    operationFor(call, config),
  );
  const { changes, ownerConflict, writes = true, values, settledValues, dataLost } = report;
  // If the owner is a resource of this same state, the stack is being replaced. The plan of a create cannot always
  // tell, so it only warns, and its apply refuses.
  const isOwn = provider.refreshed.has(report.owner ?? "");
  register(provider, { ...planned, changes });
  if (isRenderDeferred) {
    const message = "The chart cannot be rendered yet. The apply fails unless something first makes what it lacks.";
    call.warnings.push({ message }, ...report.problems, ...(prior ? [cannotRender(installed)] : []));
    return { identity, pending: true };
  }
  if (ownerConflict && (prior || report.owner === undefined)) throw new Failure(ownerConflict);
  if (ownerConflict && !isOwn) call.warnings.push(ownerConflict);
  if (report.problems.length > 0) throw new Failure(report.problems);
  if (report.lastRollback && changes.some(isPending))
    call.warnings.push({ message: rollbackText(report.lastRollback) });
  call.warnings.push(...notesOn(changes, stack.namespace, { ...desired, chartChanges: chart?.changes }));
  const hasUnknown = hasChart(config) || desired.manifests.some(({ object }) => holdsUnknown(object));
  return {
    identity,
    pending: writes || changes.some(isPending),
    values,
    settledValues,
    observed: report.observed,
    dataLost: hasUnknown ? undefined : dataLost,
    chart,
  };
}

/** In place of `preview`, for a second plan that can repeat the first. It leaves the planning to the apply. */
export async function repeatPreview(
  call: ProviderCall,
  change: StackChange,
  input: PreviewInput,
): Promise<ClusterPreview> {
  const { problems, observed } = input.answers ?? {};
  if (problems) throw new Failure(problems);
  const identity = change.privateData.refreshed ?? undefined;
  return { identity, pending: true, observed, chart: await repeatChart(call, change, input) };
}

/** Renders the chart again, so as to repeat the `chart_changes` of the first plan. */
async function repeatChart(
  call: ProviderCall,
  change: StackChange,
  { given, answers, stack, desired }: PreviewInput,
): Promise<PlannedChart | undefined> {
  const { config, privateData } = change;
  const baseline = baselineOf(change);
  if (!baseline || !given || !answers || !desired) return undefined;
  const { identity, observed } = answers;
  const loadStack = await stackLoader(call, change, desired, { baseline, purpose: "plan" });
  if (!loadStack) return undefined;
  if (identity !== privateData.refreshed) throw new Failure(OTHER_CLUSTER_THAN_PLANNED);
  const report = await (await clusterFor(call, given)).stack(stack).inspect(
    // The apply gives the render's warnings. If the render fails, the first plan's did too.
    (view) =>
      loadStack({ ...view, emit: () => undefined }).catch((error: unknown) => {
        if (!(error instanceof RenderFailure)) throw error;
      }),
    { ...requestOf(fieldsOf(config)).options, observed },
    operationFor(call, config),
  );
  if (report.problems.length > 0) throw new Failure(report.problems);
  return report.found?.chart;
}

export const OTHER_CLUSTER_THAN_PLANNED = {
  message: "This is another cluster than the one that the plan saw.",
  next: "Nothing was changed. Plan again.",
};

/** Records a stack's plan. Throws if it conflicts with the plan of another resource. */
export function register({ planned }: ProviderProcess, stack: PlannedStack): void {
  if (stack.stack.name === "") return;
  const conflicts = conflictsOf(stack, planned);
  planned.push(stack);
  if (conflicts.length > 0) throw new Failure(conflicts);
}

/**
 * Marks the manifests that a dry run cannot check: those with a placeholder, and those whose CRD an earlier stack is
 * about to change.
 */
function withUnverified(manifests: Manifest[], { planned }: ProviderProcess): Manifest[] {
  const crds = planned.flatMap(({ changes }) => changes.filter((change) => isCrd(change.id) && isPending(change)));
  const groups = new Set(crds.map(({ id }) => id.name.replace(/^[^.]*\./, "")));
  return manifests.map((manifest) => {
    if (holdsUnknown(manifest.object)) return { ...manifest, unverified: { type: "unknown-values" } };
    if (!groups.has(groupOf(manifest.object.apiVersion))) return manifest;
    return { ...manifest, unverified: { type: "crd-changes-in-other-stack" } };
  });
}
