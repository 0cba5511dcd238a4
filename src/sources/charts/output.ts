// What helm prints, as manifests.
import { load } from "js-yaml";
import { HOOK, hookOf, isTest } from "../../model/hooks.ts";
import { listAt, stringAt, type Json } from "../../model/json.ts";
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

/** What a release record holds, in the form that `helm template` prints. */
export function contentsOf(release: Json): { text: string; notes: string } {
  const hooks = listAt(release, "hooks").map(
    (hook) => `---\n# Source: ${stringAt(hook, "path")}\n${stringAt(hook, "manifest")}\n`,
  );
  const text = `${(stringAt(release, "manifest") ?? "").trim()}\n${hooks.join("")}`;
  return { text, notes: stringAt(release, "info", "notes") ?? "" };
}
