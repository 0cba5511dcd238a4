// Spares helm's runs in the provider, which loads each stack's chart twice: Terraform plans again just before it applies.
import { digestOf } from "../../model/digest.ts";
import type { Json } from "../../model/json.ts";
import type { HelmCache } from "./cache.ts";
import type { Helm, ReleaseToRender } from "./helm.ts";
import type { Responses } from "./relay.ts";
import type { Values } from "./values.ts";

export interface Reuse {
  cache: HelmCache;
  /** A plan keeps its renders, and an apply uses them. */
  purpose: "plan" | "apply";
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
