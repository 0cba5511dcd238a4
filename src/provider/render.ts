// Renders a stack's manifests and its chart, with placeholders for the values that Terraform does not know yet.
import type { ClusterView } from "../model/cluster-view.ts";
import { slowDigest } from "../model/digest.ts";
import { Failure, type Problem } from "../model/errors.ts";
import { HOOK } from "../model/hooks.ts";
import { stringifyJson } from "../model/json.ts";
import { declaredPaths, type Manifest } from "../model/manifest.ts";
import { annotationOf, idOf } from "../model/object.ts";
import { holdsUnknown, type Scope } from "../model/values.ts";
import { addVariableNames, secretValuesOf, withCopiesOfSecrets } from "../redact/copies.ts";
import { createRedactor, spellings } from "../redact/redactor.ts";
import { isLocal, RenderFailure, type Chart } from "../sources/charts/chart.ts";
import { digestOnDisk } from "../sources/charts/disk-digest.ts";
import { localDependencies } from "../sources/charts/download.ts";
import type { Reuse } from "../sources/charts/reuse.ts";
import { unmarkedManifestsIn } from "../sources/manifests/load.ts";
import { readSources, type Sources, type SourceText } from "../sources/manifests/sources.ts";
import { whollySensitive } from "../sources/manifests/structure.ts";
import { isTfObject, isWhollyKnown, type TfObject } from "../tfplugin/values.ts";
import { chartArgument } from "./arguments.ts";
import type { ProviderCall } from "./call.ts";
import { fieldsOf, scopeOf, showsManifest, variablesOf } from "./inputs.ts";
import { NO_MANIFESTS, requestOf } from "./request.ts";
import { CHART_FILES, FILES } from "./schema.ts";
import { literalSecrets } from "./secret-copies.ts";
import type { RenderedManifests } from "./stack/planned-objects.ts";

/** A stack's manifests, as far as they can be known before the apply. */
export interface RenderedStack extends RenderedManifests {
  /** Why there may be more manifests than these. */
  gaps: Problem[];
  /** Undefined while it is not known which files they are. */
  files?: { text: string }[];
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

  const gaps = [...Object.keys(FILES), "manifests", ...(inline.some(Boolean) ? ["show_manifests"] : [])]
    .filter((name) => !isWhollyKnown(config[name]))
    .map((name): Problem => ({ message: `${name} is not known until apply.` }));
  const stack: RenderedStack = { manifests: [], gaps, files, writeOnly, literalSecrets: createRedactor(spellings) };
  if (texts.length === 0 && hasChart(config)) return stack;
  if (unknown) return { ...stack, gaps: [{ message: "The variables are not known until apply." }] };
  if (texts.length === 0 && gaps.length === 0) throw new Failure(NO_MANIFESTS);

  const unmarked = await knownManifests(call, texts, scope, gaps);
  const secrets = await literalSecrets(unmarked, texts, scope, call);
  stack.literalSecrets.add(secrets.flatMap(secretValuesOf));
  const rendered = withCopiesOfSecrets(secrets, unmarked, call.redactor);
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
  return { ...stack, manifests };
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
    return await unmarkedManifestsIn(texts, scope, call);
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
// showed. So `objects` does not list a chart's objects: see stack/planned-chart.ts.

export function hasChart(stack: TfObject | null): boolean {
  return stack !== null && chartArgument(stack) !== null;
}

function chartIn(config: TfObject): Chart | undefined {
  return requestOf(fieldsOf(config)).sources?.chart;
}

/** The chart with only these keys. Undefined if there is no chart, or one of them is unknown. */
function chartWith(config: TfObject, isWanted: (key: string) => boolean, beside: TfObject = {}): Chart | undefined {
  const chart = chartArgument(config);
  if (!isTfObject(chart) || !isWhollyKnown(beside)) return undefined;
  return chartIn({ ...beside, chart: Object.fromEntries(Object.entries(chart).filter(([key]) => isWanted(key))) });
}

/** The chart without its values. Undefined while it is not known which chart it is, or how to get it. */
export function chartReferenceIn(config: TfObject): Chart | undefined {
  const { repository_password = null, repository_password_wo = null } = config;
  return chartWith(config, (key) => !/^(values|set)/.test(key), { repository_password, repository_password_wo });
}

export interface ChartLoader {
  /** Adds the chart's manifests to the stack's others. */
  load(others: Manifest[], cluster: ClusterView): Promise<Manifest[]>;
  /** True if the chart's values mention a variable that no plan keeps. */
  usesWriteOnly: boolean;
}

/** Undefined while a chart value is unknown. `version` replaces the chart's own. */
export async function chartLoader(
  call: ProviderCall,
  config: TfObject,
  { version, purpose }: { version?: string; purpose: Reuse["purpose"] },
): Promise<ChartLoader | undefined> {
  if (!hasChart(config)) return { load: (others) => Promise.resolve(others), usesWriteOnly: false };
  const [given, { values, writeOnly, unknown }] = [chartIn(config), variablesOf(config)];
  const inputs = ["set_sensitive", "repository_password", "repository_password_wo", "show_chart_values"];
  if (!given || unknown || !inputs.every((name) => isWhollyKnown(config[name]))) return undefined;
  const chart = { ...given, version: version ?? given.version };
  const { loadWithChart, readValuesFiles } = await import("../sources/charts/load.ts");
  const files = await readValuesFiles(chart, call);
  const texts = [...files, ...(chart.values ?? []), ...chart.set].map(({ text }) => text);
  const scope = await scopeOf(values, call);
  const mentioned = [...scope.vars].filter(([name]) => texts.some((text) => text.includes("{") && text.includes(name)));
  if (mentioned.some(([, { value }]) => holdsUnknown(value))) return undefined;
  addVariableNames(scope, call.redactor);
  const load: ChartLoader["load"] = (others, cluster) => {
    const unmarked = others.map((manifest) => ({
      ...manifest,
      sensitive: declaredPaths(manifest),
      declared: undefined,
    }));
    const reuse = { cache: call.provider.helm, purpose };
    return loadWithChart({ chart, files, reuse, beside: () => Promise.resolve(unmarked) }, scope, call, cluster);
  };
  return { load, usesWriteOnly: mentioned.some(([name]) => writeOnly.has(name) || !values.has(name)) };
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
  const chart = chartWith(config, (key) => key in CHART_FILES);
  if (!chart) return undefined;
  const { readValuesFiles } = await import("../sources/charts/load.ts");
  const files = await readValuesFiles(chart, call);
  const folders = isLocal(chart, call.cwd) ? [chart.ref, ...localDependencies(chart, call.cwd)] : [];
  return [...files, ...folders.map((folder) => ({ text: digestOnDisk(folder, call.cwd) }))];
}
