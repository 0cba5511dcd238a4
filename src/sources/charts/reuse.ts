// Spares helm's runs in the provider, where one process loads a chart for many stacks, and for each of them twice:
// Terraform plans again just before it applies.
import { readFile, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { digestOf } from "../../model/digest.ts";
import type { Json } from "../../model/json.ts";
import type { ProgramResult } from "../../system/programs.ts";
import type { Chart } from "./chart.ts";
import type { Helm, ReleaseToRender } from "./helm.ts";
import type { Responses } from "./relay.ts";
import type { Values } from "./values.ts";

/** What the loads of one process share. */
export interface HelmCache {
  /** Of `helm version`. */
  version?: Promise<ProgramResult>;
  archives: Map<string, Promise<{ name: string; bytes: Buffer }>>;
  /** By a digest of all that helm was given. Each run is used once, since two renders must differ where a chart generates. */
  runs: Map<string, Set<{ responses: Responses; output: Json }>>;
}

export interface Reuse {
  cache: HelmCache;
  /** A plan keeps its renders, and an apply uses them. */
  purpose: "plan" | "apply";
}

/** The path of the chart's archive in `folder`. Only the first of the loads that name it calls `download`. */
export async function downloadOnce(
  { archives }: HelmCache,
  { ref, version, repository, username, password, caFile, verify, keyring }: Chart,
  folder: string,
  download: () => Promise<string>,
): Promise<string> {
  const key = digestOf({ ref, version, repository, username, password, caFile, verify, keyring });
  const archive =
    archives.get(key) ?? download().then(async (path) => ({ name: basename(path), bytes: await readFile(path) }));
  archives.set(key, archive);
  // The same apply may yet publish the chart.
  archive.catch(() => archives.delete(key));
  const { name, bytes } = await archive;
  await writeFile(join(folder, name), bytes);
  return join(folder, name);
}

/**
 * An apply takes the plan's output if helm would be given the same chart, release and values, and the cluster gives the
 * same responses. `content` is the chart's digest.
 */
export function reusingRuns(helm: Helm, content: string, { cache, purpose }: Reuse): Helm {
  const reusing =
    <T extends Json>(command: string, run: (release: ReleaseToRender, values: Values) => Promise<T>) =>
    async (release: ReleaseToRender, values: Values): Promise<T> => {
      const { relay, name, namespace, revision, isUpgrade } = release;
      if (!relay) return run(release, values);
      const { tree, integers } = values;
      const key = digestOf({ command, content, name, namespace, revision, isUpgrade, tree, integers });
      if (purpose === "apply") {
        const runs = cache.runs.get(key);
        for (const earlier of runs ?? [])
          if ((await relay.repeats(earlier.responses)) && runs?.delete(earlier)) return earlier.output as T;
        return run(release, values);
      }
      const responses: Responses = new Map();
      const output = await run({ ...release, relay: relay.recording(responses) }, values);
      cache.runs.set(key, (cache.runs.get(key) ?? new Set()).add({ responses, output }));
      return output;
    };
  return { ...helm, template: reusing("template", helm.template), dryRun: reusing("dry run", helm.dryRun) };
}
