// Renders a stack's manifests and its chart, with placeholders for the values that Terraform does not know yet.
import type { ClusterView } from "../model/cluster-view.ts";
import { slowDigest } from "../model/digest.ts";
import { Failure, type Problem } from "../model/errors.ts";
import { HOOK } from "../model/hooks.ts";
import { stringifyJson } from "../model/json.ts";
import { declaredPaths, type Manifest } from "../model/manifest.ts";
import { annotationOf, idOf } from "../model/object.ts";
import { holdsUnknown, type Scope } from "../model/values.ts";
import { addVariableNames } from "../redact/copies.ts";
import { isLocal, RenderFailure, type Chart } from "../sources/charts/chart.ts";
import { digestOnDisk } from "../sources/charts/disk-digest.ts";
import { localDependencies } from "../sources/charts/download.ts";
import { manifestsIn } from "../sources/manifests/load.ts";
import { readSources, type Sources, type SourceText } from "../sources/manifests/sources.ts";
import { whollySensitive } from "../sources/manifests/structure.ts";
import { isTfObject, isWhollyKnown, type TfObject } from "../tfplugin/values.ts";
import type { ProviderCall } from "./call.ts";
import { fieldsOf, scopeOf, showsManifest, variablesOf } from "./inputs.ts";
import { NO_MANIFESTS, requestOf } from "./request.ts";
import { FILES } from "./schema.ts";

/** A stack's manifests, as far as they can be known before the apply. */
export interface RenderedStack {
  manifests: Manifest[];
  /** Why there may be more manifests than these. */
  gaps: Problem[];
  /** Undefined while it is not known which files they are. */
  files?: { text: string }[];
  /** The variables that must leave no trace in the state. */
  writeOnly: Set<string>;
}

const SALT = "tfk8s files";

export async function render(call: ProviderCall, config: TfObject): Promise<RenderedStack> {
  const knowsFiles = Object.keys(FILES).every((name) => isWhollyKnown(config[name]));
  const read = knowsFiles ? await readFileTexts(call, requestOf(fieldsOf(config)).sources) : undefined;
  const ofChart = await chartContents(call, config);
  const files = read && ofChart && [...read, ...ofChart];
  const given = Array.isArray(config.manifests) ? config.manifests : [];
  const inline = given.map((text) => (typeof text === "string" ? text : ""));
  const inlineTexts = await readSources({ files: [], templates: [], recursive: false, inline }, call);
  const texts = [...(read ?? []), ...inlineTexts];

  const { values, writeOnly, unknown } = variablesOf(config);
  const scope = await scopeOf(values, call);
  for (const name of scope.vars.keys()) if (!values.has(name)) writeOnly.add(name);

  const gaps = [...Object.keys(FILES), "manifests"]
    .filter((name) => !isWhollyKnown(config[name]))
    .map((name): Problem => ({ message: `${name} is not known until apply.` }));
  if (unknown)
    return { manifests: [], gaps: [{ message: "The variables are not known until apply." }], files, writeOnly };
  if (texts.length === 0 && hasChart(config)) return { manifests: [], gaps, files, writeOnly };
  if (texts.length === 0 && gaps.length === 0) throw new Failure(NO_MANIFESTS);

  const rendered = await knownManifests(call, texts, scope, gaps);
  const hidden = new Set(inlineTexts.filter((_, i) => !showsManifest(config, i)).map(({ file }) => file));
  const manifests: Manifest[] = [];
  for (const manifest of rendered) {
    const { object, source } = manifest;
    if (holdsUnknown([object.apiVersion, ...Object.values({ ...idOf(object) })]))
      gaps.push({ source, message: "The name of this object is not known until apply." });
    else if (holdsUnknown(annotationOf(object, HOOK)))
      gaps.push({ source, message: "Whether this object is a test is not known until apply." });
    else manifests.push(hidden.has(source.file) ? whollySensitive(manifest, call.redactor) : manifest);
  }
  return { manifests, gaps, files, writeOnly };
}

/**
 * Renders the texts. Where a placeholder cannot replace an unknown, as in a loop's collection, it leaves out the files
 * that mention an unknown variable, and adds the reason to `gaps`.
 */
async function knownManifests(
  call: ProviderCall,
  texts: SourceText[],
  scope: Scope,
  gaps: Problem[],
): Promise<Manifest[]> {
  if (gaps.length > 0 && !texts.some(({ text }) => text !== "")) return [];
  try {
    return await manifestsIn(texts, scope, call);
  } catch (error) {
    const unknown = [...scope.vars].filter(([, { value }]) => holdsUnknown(value)).map(([name]) => name);
    const mentionsUnknown = ({ text }: SourceText): boolean =>
      text.includes("{") && unknown.some((name) => text.includes(name));
    const blamed = error instanceof Failure ? error.problems.map(({ source }) => source?.file) : [];
    if (!(error instanceof Failure) || !texts.some((text) => blamed.includes(text.file) && mentionsUnknown(text)))
      throw error;
    gaps.push(...error.problems.map((problem) => ({ ...problem, next: undefined })));
    const rest = texts.filter((text) => !mentionsUnknown(text));
    return knownManifests(call, rest, scope, gaps);
  }
}

/**
 * Reads the files that `sources` names. With `keep`, the next call for the same sources reuses them, so kustomize runs
 * once for a module.
 */
export async function readFileTexts(
  call: ProviderCall,
  sources: Sources | undefined,
  { keep = false } = {},
): Promise<SourceText[]> {
  if (!sources) return [];
  const { files } = call.provider;
  const named = { ...sources, inline: [], chart: undefined };
  const key = stringifyJson(named);
  const texts = (keep ? undefined : files.get(key)) ?? (await readSources(named, call));
  if (keep) files.set(key, texts);
  else files.delete(key);
  return texts;
}

/** A digest of the files' unrendered contents, so it needs no value that may be unknown. Their paths do not count. */
export async function filesDigest(texts: { text: string }[]): Promise<string> {
  if (texts.length === 0) return "none";
  const contents = texts.map(({ text }) => text);
  return (await slowDigest(contents, SALT)).slice(0, 16);
}

// A chart's render may depend on the cluster, and Terraform requires the apply to match every value that the plan
// showed. So `objects` does not list a chart's objects. The engine's plan decides whether they change, and a warning
// lists the changes.

export function hasChart(stack: TfObject | null): boolean {
  return (stack?.chart ?? null) !== null;
}

function chartIn(config: TfObject): Chart | undefined {
  return requestOf(fieldsOf(config)).sources?.chart;
}

/**
 * Returns a function that adds the chart's manifests to the stack's others. Undefined while a chart value is unknown.
 */
export async function chartLoader(
  call: ProviderCall,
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

/**
 * True if a render that failed during plan may succeed during apply: a `lookup` found nothing, or an earlier stack
 * creates objects.
 */
export function mayRenderLater(error: unknown, { provider }: ProviderCall): error is RenderFailure {
  const isPreceded = provider.planned.some(({ changes }) => changes.some(({ action }) => action === "create"));
  return error instanceof RenderFailure && (error.missedLookup || isPreceded);
}

/**
 * What a chart adds to the digest of a stack's files: its values files, and its own content if it is on disk. Undefined
 * while their paths are unknown.
 */
export async function chartContents(call: ProviderCall, config: TfObject): Promise<{ text: string }[] | undefined> {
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
