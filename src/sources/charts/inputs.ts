// The digests by which a run tells whether the stored render was made from the same chart and values.
import type { ChartInputs } from "../../model/chart.ts";
import { digestOf } from "../../model/digest.ts";
import { EXACT_VERSION, isLocal, type Chart } from "./chart.ts";
import { digestOnDisk } from "./disk-digest.ts";
import { localDependencies } from "./download.ts";
import type { Values } from "./values.ts";

/** The inputs as far as they are known without helm. A chart that must be downloaded has no `content` yet. */
export type GivenInputs = Omit<ChartInputs, "content"> & { content?: string };

export function inputsOf(chart: Chart, values: Values, cwd: string): GivenInputs {
  const { ref, version, repository } = chart;
  const folders = isLocal(chart, cwd) ? [ref, ...localDependencies(chart, cwd)] : undefined;
  const content = folders?.map((folder) => digestOnDisk(folder, cwd)).join(" ");
  const tag = /^oci:\/\/.*\/[^/]*:([^/]+)$/.exec(ref)?.[1];
  const isPinned = content !== undefined || EXACT_VERSION.test(version ?? tag ?? "");
  return {
    content,
    pinned: isPinned
      ? digestOf({ chart: content ?? ref, version, repository, verify: chart.verify || undefined })
      : undefined,
    values: digestOf({ tree: values.tree, integers: values.integers, skipCrds: chart.skipCrds || undefined }),
    sensitive: digestOf([...values.secrets].map(String).sort()),
  };
}
