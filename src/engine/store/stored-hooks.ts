// The hooks for a run that has no manifests of its own: a destroy, and undoing a failed apply.
import { advice, pass } from "../../model/advice.ts";
import type { HookObject } from "../../model/desired.ts";
import { Failure } from "../../model/errors.ts";
import { hookOf } from "../../model/hooks.ts";
import type { Entry } from "../../model/inventory.ts";
import type { Manifest } from "../../model/manifest.ts";
import { idOf, keyOf } from "../../model/object.ts";
import { resolveManifests } from "../plan/desired.ts";
import { compareHooks } from "../plan/hooks.ts";
import type { Run } from "../run.ts";
import { readRender } from "./chart-render.ts";
import type { IndexEntry } from "./history-index.ts";
import { withMissingValues } from "./revision-format-1.ts";
import { readContent, type StoredManifest } from "./revision.ts";
import { learnSecretsIn } from "./stored-secrets.ts";

/**
 * The hooks that these entries name, from the newest of the revisions. If that cannot be read, an older one will do
 * where its hooks are the same. Otherwise `gaps` says what is missing. `render` gives the manifests from the files, and
 * is called only if format 1 stored a hook without a secret that the cluster lacks too.
 */
export async function storedHooks(
  run: Run,
  revisions: IndexEntry[],
  wanted: Entry[],
  render?: () => Promise<Manifest[]>,
): Promise<{ hooks: HookObject[] } | { gaps: string[] }> {
  const { client, operation, stack } = run;
  const entries = new Map(wanted.map((entry) => [keyOf(entry.id), entry]));
  const allGaps: string[] = [];
  for (const revision of revisions.toReversed()) {
    const isNewest = revision === revisions.at(-1);
    const { manifests, gaps } = await readContent(client, stack, revision);
    allGaps.push(...gaps.map((gap) => `Revision ${revision.revision}: ${gap}`));
    const found = hooksAmong(manifests, wanted);
    if (!found.hasAll && (gaps.length > 0 || !isNewest)) continue;
    learnSecretsIn(manifests, operation.redactor);
    const hooks = await resolveHooks(run, await withAllValues(run, found.manifests, render));
    if (isNewest || (await compareHooks(hooks, { stack, entries, liveStates: new Map() })).changed.size === 0)
      return { hooks };
  }
  return { gaps: allGaps };
}

/** The same from a chart's stored render, which a stack has even with no history. Undefined unless that has all of them. */
export async function hooksInRender(run: Run, wanted: Entry[]): Promise<{ hooks: HookObject[] } | undefined> {
  const manifests = (await readRender(run))?.manifests ?? [];
  const found = hooksAmong(manifests, wanted);
  learnSecretsIn(manifests, run.operation.redactor);
  return found.hasAll ? { hooks: await resolveHooks(run, found.manifests) } : undefined;
}

function hooksAmong(all: StoredManifest[], wanted: Entry[]): { manifests: StoredManifest[]; hasAll: boolean } {
  const keys = new Set(wanted.map(({ id }) => keyOf(id)));
  const manifests = all.filter(({ object }) => hookOf(object) && keys.has(keyOf(idOf(object))));
  return { manifests, hasAll: new Set(manifests.map(({ object }) => keyOf(idOf(object)))).size === keys.size };
}

async function resolveHooks(run: Run, manifests: Manifest[]): Promise<HookObject[]> {
  const options = { createNamespace: false, takeOver: [], replace: [] };
  return resolveManifests(manifests, await run.discovery, run.stack, options).hooks;
}

async function withAllValues(
  run: Run,
  stored: StoredManifest[],
  render?: () => Promise<Manifest[]>,
): Promise<Manifest[]> {
  let completed = await withMissingValues(run, stored, {});
  if (render && completed.some(({ problem }) => problem))
    completed = await withMissingValues(run, stored, { rendered: await render() });
  const next = advice`Set the variable after each field to its value, and run again. To go on without hooks, ${pass("no-hooks")}.`;
  const problems = completed.flatMap(({ problem }) => (problem ? { ...problem, next } : []));
  if (problems.length > 0) throw new Failure(problems);
  return completed.map(({ manifest }) => manifest);
}
