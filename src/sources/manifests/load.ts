// The entry point for loading manifests: sources.ts reads the files, and render.ts turns them into objects.
import type { ClusterView } from "../../model/cluster-view.ts";
import type { Manifest } from "../../model/manifest.ts";
import type { Stack } from "../../model/stack.ts";
import type { Scope } from "../../model/values.ts";
import { startParsing, type LoadContext, type Parsing } from "./parse.ts";
import { checkedManifests, noObjects, renderSources } from "./render.ts";
import { readSources, type Sources, type SourceText } from "./sources.ts";

/** Reads, renders and checks the manifests. The redactor learns every secret in them. A chart needs a `target`. */
export async function loadManifests(
  sources: Sources,
  scope: Scope,
  context: LoadContext,
  target?: ClusterView | Stack,
): Promise<Manifest[]> {
  const texts = await readSources(sources, context);
  if (!sources.chart) return manifestsIn(texts, scope, context);
  if (!target) throw new Error("A chart was given without a stack.");
  const { loadWithChart, readValuesFiles } = await import("../charts/load.ts");
  const files = await readValuesFiles(sources.chart, context);
  const beside = async (parsing: Parsing): Promise<Manifest[]> =>
    withInputs(await checkedManifests(texts, parsing), texts);
  return loadWithChart({ chart: sources.chart, files, beside }, scope, context, target);
}

async function manifestsIn(texts: SourceText[], scope: Scope, context: LoadContext): Promise<Manifest[]> {
  return withInputs(await renderSources(texts, scope, context), texts);
}

/** Like `manifestsIn`, but with no copies of secrets marked. */
export async function unmarkedManifestsIn(
  texts: SourceText[],
  scope: Scope,
  context: LoadContext,
): Promise<Manifest[]> {
  const manifests = await checkedManifests(texts, startParsing(scope, context));
  if (manifests.length === 0) throw noObjects(texts);
  return withInputs(manifests, texts);
}

function withInputs(manifests: Manifest[], texts: SourceText[]): Manifest[] {
  const inputs = texts.flatMap(({ file, text, path, inline, template }) =>
    inline ? [] : { name: file, path, template, blank: !/\S/.test(text) },
  );
  return manifests.map((manifest) => ({ ...manifest, inputs }));
}
