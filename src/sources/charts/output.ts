// What helm prints, as manifests.
import { load } from "js-yaml";
import { groupBy } from "../../model/collections.ts";
import { HOOK, hookOf, isTest } from "../../model/hooks.ts";
import { isInCrdsFolder, type Manifest } from "../../model/manifest.ts";
import type { KubeObject } from "../../model/object.ts";
import { withLineFeeds } from "../manifests/documents.ts";
import type { SourceText } from "../manifests/sources.ts";

/** One text for each document, named as the file of the chart that it came from. The chart's tests are left out. */
export function textsOf(output: string, chartName: string): SourceText[] {
  const parts = [chartName, ...withLineFeeds(chartName, output).split(/^---\n# Source: (.*)\n/m)];
  return parts.flatMap((text, i) =>
    i % 2 === 1 && /\S/.test(text) && !isOnlyTest(text)
      ? { file: parts[i - 1] ?? chartName, text, template: false, raw: true, origin: "chart" }
      : [],
  );
}

/** Helm's `--skip-tests` would also drop a hook that is a test and runs at an install too. */
function isOnlyTest(document: string): boolean {
  if (!document.includes(HOOK)) return false;
  try {
    return isTest(load(document, { json: true }) as KubeObject);
  } catch {
    // The parser of manifests says what is wrong with it.
    return false;
  }
}

/** Helm 3's `show crds` joins files with no `---`, so a document also starts where a top-level key comes again. */
export function withDocumentMarkers(crds: string): string {
  const keys = new Set<string>();
  return crds.replace(/^\uFEFF?(---|\{|\w+:)/gm, (_, start: string) => {
    const isNext = keys.has(start) || start === "{" || keys.has("{");
    if (isNext || start === "---") keys.clear();
    if (start !== "---") keys.add(start);
    return isNext && start !== "---" ? `---\n${start}` : start;
  });
}

/** The files under `crds/` are no templates. */
export function isTemplated(file: string): boolean {
  return !isInCrdsFolder(file);
}

export function isHook({ object }: Manifest): boolean {
  return hookOf(object) !== undefined;
}

/** For each manifest, the one that another render has in its place: by its name, or else by its order in its file. */
export function counterparts(manifests: Manifest[], others: Manifest[]): Map<Manifest, Manifest> {
  const pairs = new Map<Manifest, Manifest>();
  const inFile = ({ source, object }: Manifest): string => `${source.file} ${object.kind}`;
  const byName = (manifest: Manifest): string =>
    JSON.stringify([inFile(manifest), manifest.object.metadata.namespace, manifest.object.metadata.name]);
  for (const keyOf of [byName, inFile]) {
    const taken = new Set(pairs.values());
    const free = groupBy(
      others.filter((other) => !taken.has(other)),
      keyOf,
    );
    for (const manifest of manifests) {
      const other = pairs.has(manifest) ? undefined : free.get(keyOf(manifest))?.shift();
      if (other) pairs.set(manifest, other);
    }
  }
  return pairs;
}
