// What a chart renders may depend on the cluster, and Terraform holds a provider to all that a plan has shown. So a
// chart's objects are not in `objects`. The engine's plan decides whether they change, and a warning lists how.
import type { ClusterView } from "../model/cluster-view.ts";
import { declaredPaths, type Manifest } from "../model/manifest.ts";
import { holdsUnknown } from "../model/values.ts";
import { addVariableNames } from "../redact/copies.ts";
import { isLocal, RenderFailure, type Chart } from "../sources/charts/chart.ts";
import { digestOnDisk } from "../sources/charts/disk-digest.ts";
import { localDependencies } from "../sources/charts/download.ts";
import { isTfObject, isWhollyKnown, type TfObject } from "../tfplugin/values.ts";
import type { Call } from "./call.ts";
import { fieldsOf, scopeOf, variablesOf } from "./inputs.ts";
import { requestOf } from "./request.ts";

export function hasChart(stack: TfObject | null): boolean {
  return (stack?.chart ?? null) !== null;
}

function chartIn(config: TfObject): Chart | undefined {
  return requestOf(fieldsOf(config)).sources?.chart;
}

/** Adds the chart's manifests to the stack's others. Undefined while some of its values are unknown. */
export async function chartLoader(
  call: Call,
  config: TfObject,
): Promise<((others: Manifest[], cluster: ClusterView) => Promise<Manifest[]>) | undefined> {
  if (!hasChart(config)) return (others) => Promise.resolve(others);
  const [chart, { values }] = [chartIn(config), variablesOf(config)];
  if (!chart || !isWhollyKnown([config.show_chart_values ?? null, config.show_vars ?? null])) return undefined;
  const { loadWithChart, readValuesFiles } = await import("../sources/charts/load.ts");
  const files = await readValuesFiles(chart, call);
  const texts = [...files, ...(chart.values ?? []), ...chart.set].map(({ text }) => text);
  if ([...values].some(([name, { value }]) => holdsUnknown(value) && texts.some((text) => text.includes(name))))
    return undefined;
  const scope = await scopeOf(values, call);
  addVariableNames(scope, call.redactor);
  return (others, cluster) => {
    const unmarked = others.map((manifest) => ({
      ...manifest,
      sensitive: declaredPaths(manifest),
      declared: undefined,
    }));
    return loadWithChart({ chart, files, beside: () => Promise.resolve(unmarked) }, scope, call, cluster);
  };
}

/** Whether a chart that cannot be rendered during plan may only lack what the same apply makes first. */
export function mayRenderLater(error: unknown, { provider }: Call): error is RenderFailure {
  const isPreceded = provider.planned.some(({ changes }) => changes.some(({ action }) => action === "create"));
  return error instanceof RenderFailure && (error.missedLookup || isPreceded);
}

/** For the digest of a stack's files: the values files, and a chart that is on disk. Undefined while they are unknown. */
export async function chartContents(call: Call, config: TfObject): Promise<{ text: string }[] | undefined> {
  if (!hasChart(config)) return [];
  const {
    ref = null,
    repository = null,
    values_files = null,
    dependency_update = null,
  } = isTfObject(config.chart) ? config.chart : {};
  const chart = ref === null ? undefined : chartIn({ chart: { ref, repository, values_files, dependency_update } });
  if (!chart) return undefined;
  const { readValuesFiles } = await import("../sources/charts/load.ts");
  const files = await readValuesFiles(chart, call);
  const folders = isLocal(chart, call.cwd) ? [chart.ref, ...localDependencies(chart, call.cwd)] : [];
  return [...files, ...folders.map((folder) => ({ text: digestOnDisk(folder, call.cwd) }))];
}
