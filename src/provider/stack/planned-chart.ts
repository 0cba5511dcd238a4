// Plans `chart_version` and `chart_changes`, and holds the apply to them.
import { isDeepStrictEqual } from "node:util";
import type { ChartRelease } from "../../model/chart.ts";
import type { ClusterView } from "../../model/cluster-view.ts";
import { Failure, type Problem } from "../../model/errors.ts";
import type { Manifest } from "../../model/manifest.ts";
import { hasVersionRange, type Chart } from "../../sources/charts/chart.ts";
import { isTfObject, isWhollyKnown, UNKNOWN, type TfObject, type TfValue } from "../../tfplugin/values.ts";
import type { ProviderCall } from "../call.ts";
import { textIn } from "../inputs.ts";
import { chartLoader, chartReferenceIn, hasChart } from "../render.ts";
import type { ChartBaseline, StackChange } from "../state.ts";
import type { ListedChange } from "./change-list.ts";
import { renderOfBaseline, viewOfBaseline } from "./chart-baseline.ts";
import { chartChanges, chartChangesValue } from "./chart-changes.ts";
import { linesOf } from "./notes.ts";
import type { DesiredStack } from "./planned-objects.ts";

/** Each is undefined if it is not known until apply. */
export interface PlannedChart {
  version?: string;
  changes?: ListedChange[];
}

export type StackLoader = (view: ClusterView) => Promise<{ manifests: Manifest[]; chart: PlannedChart }>;

/** Inputs that may be unknown without affecting a render. */
const NO_INPUT_OF_A_RENDER = ["expect_digest", "read", "sensitive_read", "timeout"];

/** What the refresh recorded, if `chart_changes` can be known from it. */
export function baselineOf({ prior, config, privateData }: StackChange): ChartBaseline | undefined {
  const isKnown = Object.entries(config).every(
    ([name, value]) => NO_INPUT_OF_A_RENDER.includes(name) || isWhollyKnown(value),
  );
  return prior && isKnown ? privateData.chartBaseline : undefined;
}

/**
 * Returns a function that loads all of a stack's manifests, and compares its chart with `baseline`. Undefined while a
 * chart value is unknown. A plan renders for the cluster as the refresh saw it, and an apply for the cluster as it is.
 */
export async function stackLoader(
  call: ProviderCall,
  change: StackChange,
  desired: Pick<DesiredStack, "manifests" | "objects" | "changed">,
  { baseline, purpose }: { baseline: ChartBaseline | undefined; purpose: "plan" | "apply" },
): Promise<StackLoader | undefined> {
  const { config, privateData } = change;
  const loader = await chartLoader(call, config, { version: reviewedVersion(change), purpose });
  if (!loader) return undefined;
  return async (live) => {
    const view = baseline && purpose === "plan" ? viewOfBaseline(live, baseline) : live;
    const stored = baseline && (await renderOfBaseline(view, baseline));
    let release: ChartRelease | undefined;
    const manifests = await loader.load(desired.manifests, {
      ...view,
      useChart(chart) {
        release = chart.release;
        view.useChart(chart);
      },
    });
    // A write-only value, or an object outside the chart that `lookup` reads, may differ in Terraform's second plan.
    if (!stored || loader.usesWriteOnly || release?.lookups.length)
      return { manifests, chart: { version: release?.version } };
    const changes = chartChanges({
      ...baseline,
      namespace: view.stack.namespace,
      stored: stored.manifests,
      manifests,
      installed: privateData.unlisted ?? [],
      listed: desired,
      discovery: manifests.some(({ chartCrd }) => chartCrd) ? await view.discovery() : undefined,
      runsHooks: config.no_hooks !== true,
    });
    return { manifests, chart: { version: release?.version, changes } };
  };
}

/** For a refresh: the version that the range in the state leads to. If that fails, the plan reports why. */
export async function latestInRange(call: ProviderCall, state: TfObject): Promise<string | undefined> {
  const chart = chartReferenceIn(state);
  return chart && hasVersionRange(chart, call.cwd) ? resolve(call, chart).catch(unlessFailure) : undefined;
}

/** While the range stays as it is, both plans and the apply use the version that the refresh found for it. */
function reviewedVersion({ prior, config, privateData }: StackChange): string | undefined {
  if (!prior || privateData.latestVersion === undefined) return undefined;
  const [before, after] = [prior, config].map(chartReferenceIn).map((one) => [one?.ref, one?.repository, one?.version]);
  return isDeepStrictEqual(before, after) ? privateData.latestVersion : undefined;
}

async function resolve(call: ProviderCall, chart: Chart): Promise<string> {
  return (await import("../../sources/charts/load.ts")).resolveVersion(chart, call, call.provider.helm);
}

function unlessFailure(error: unknown): undefined {
  if (!(error instanceof Failure)) throw error;
}

/** The two attributes in the plan of a create or an update. */
export async function plannedChartAttributes(
  call: ProviderCall,
  change: StackChange,
  seen: PlannedChart,
): Promise<TfObject> {
  const { prior, config } = change;
  const isAffected = hasChart(config) || hasChart(prior) || seen.changes !== undefined;
  const version = hasChart(config) ? (seen.version ?? (await versionWithoutRender(call, change))) : null;
  const chart = chartReferenceIn(config);
  if (typeof version === "string" && chart && hasVersionRange(chart, call.cwd) && !reviewedVersion(change))
    call.warnings.push(mayMove(version));
  return {
    chart_version: version,
    chart_changes: seen.changes ? chartChangesValue(seen.changes) : isAffected ? UNKNOWN : null,
  };
}

/**
 * Only a refresh can pass a version on to Terraform's second plan, and it does not see the configuration. So the second
 * plan resolves a new range again, and cannot tell that its version is not the reviewed one.
 */
function mayMove(version: string): Problem {
  return {
    message: `The latest version of the chart that fits is ${version}. If a newer one appears between the plan and its apply, Terraform reports an "inconsistent final plan" and leaves the stack as it is.`,
    next: "In that case, plan again. An exact version avoids this.",
  };
}

async function versionWithoutRender(call: ProviderCall, change: StackChange): Promise<TfValue> {
  const chart = chartReferenceIn(change.config);
  if (!chart) return UNKNOWN;
  const resolving = Promise.resolve(reviewedVersion(change) ?? resolve(call, chart));
  // While anything is unknown, the same apply may yet publish the chart or open the way to it.
  const isKnown = isWhollyKnown([change.config, call.provider.config]);
  return (await (isKnown ? resolving : resolving.catch(unlessFailure))) ?? UNKNOWN;
}

/** Compares the apply's render with the plan. Throws for another version, or for a deletion that was not planned. */
export function checkAgainstPlan(call: ProviderCall, planned: TfObject, { version, changes }: PlannedChart): void {
  const next = "Nothing was changed. Plan again.";
  const reviewed = textIn(planned, "chart_version");
  if (reviewed !== undefined && version !== reviewed)
    throw new Failure({
      message: `The plan was made for version ${reviewed} of the chart, but it is now ${version}.`,
      next,
    });

  const shown = planned.chart_changes;
  if (!changes || !isTfObject(shown)) return;
  const actual = chartChangesValue(changes);
  const isPlanned = (name: string): boolean => isDeepStrictEqual(actual[name], shown[name]);
  const unplanned = changes.filter(({ name }) => !isPlanned(name));
  if (unplanned.length === 0) return;
  const message = "The cluster's APIs or version have changed since the plan, which did not show this of the chart:";
  if (unplanned.some(({ action }) => action === "delete"))
    throw new Failure({ message, details: linesOf(unplanned), next });
  call.warnings.push({ message, details: linesOf(unplanned) });
}
