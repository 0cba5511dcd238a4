// The hooks of a run that has no manifests of its own to take them from.
import { advice, pass } from "../../model/advice.ts";
import { Failure } from "../../model/errors.ts";
import { hookOf, type HookEvent } from "../../model/hooks.ts";
import type { Manifest } from "../../model/manifest.ts";
import { idOf, keyOf } from "../../model/object.ts";
import type { DesiredObject } from "../../model/plan.ts";
import { readRender } from "../helm/stored-render.ts";
import { resolveManifests } from "../plan/desired.ts";
import type { Run } from "../run.ts";
import { readContent, type StoredManifest } from "./content.ts";
import type { IndexEntry } from "./index-format.ts";
import { withMissingValues } from "./missing-values.ts";
import { learnSecretsIn } from "./stored-secrets.ts";

export interface WantedHooks {
  /** By key: the events at which the inventory says that a hook runs. */
  events: Map<string, HookEvent[]>;
  /** Gives the manifests from the files. It is called only for a revision of format 1 that lacks a hidden value. */
  render?: () => Promise<Manifest[]>;
}

/** The wanted hooks from the newest of these revisions that has them. If none has, `gaps` says why not. */
export async function hooksIn(
  run: Run,
  revisions: IndexEntry[],
  { events, render }: WantedHooks,
): Promise<{ hooks: DesiredObject[] } | { gaps: string[] }> {
  const { client, stack } = run;
  const allGaps: string[] = [];
  for (const revision of revisions.toReversed()) {
    const { manifests, gaps } = await readContent(client, stack, revision);
    const wanted = manifests.filter(({ object }) =>
      hookOf(object)?.events.some((event) => events.get(keyOf(idOf(object)))?.includes(event)),
    );
    allGaps.push(...gaps.map((gap) => `Revision ${revision.revision}: ${gap}`));
    const found = new Set(wanted.map(({ object }) => keyOf(idOf(object))));
    if (gaps.length > 0 && found.size < events.size) continue;
    learnSecretsIn(manifests, client.redactor);
    const options = { createNamespace: false, takeOver: [], replace: [] };
    return resolveManifests(await whole(run, wanted, render), await run.discovery, stack, options);
  }
  return { gaps: allGaps };
}

/** The wanted hooks from a chart's stored render, which a stack has even with no history. Undefined unless it has all. */
export async function hooksInRender(
  run: Run,
  events: WantedHooks["events"],
): Promise<{ hooks: DesiredObject[] } | undefined> {
  const manifests = (await readRender(run))?.manifests ?? [];
  const wanted = manifests.filter(({ object }) => hookOf(object) && events.has(keyOf(idOf(object))));
  if (new Set(wanted.map(({ object }) => keyOf(idOf(object)))).size < events.size) return undefined;
  learnSecretsIn(manifests, run.client.redactor);
  return resolveManifests(wanted, await run.discovery, run.stack, {
    createNamespace: false,
    takeOver: [],
    replace: [],
  });
}

async function whole(run: Run, stored: StoredManifest[], render: WantedHooks["render"]): Promise<Manifest[]> {
  let completed = await withMissingValues(run, stored, {});
  if (render && completed.some(({ problem }) => problem))
    completed = await withMissingValues(run, stored, { rendered: await render() });
  const next = advice`Set the variable after each field to its value, and run again. To go on without hooks, ${pass("no-hooks")}.`;
  const problems = completed.flatMap(({ problem }) => (problem ? { ...problem, next } : []));
  if (problems.length > 0) throw new Failure(problems);
  return completed.map(({ manifest }) => manifest);
}
