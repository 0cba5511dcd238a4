// The hooks' part in putting back a failed apply.
import { eventsOf, runsOn, runsToCompletion } from "../../model/hooks.ts";
import { keyOf } from "../../model/object.ts";
import type { Plan } from "../../model/plan.ts";
import { hooksIn } from "../history/hooks.ts";
import { indexIn, keptIn } from "../history/index-format.ts";
import type { Stored } from "../inventory/store.ts";
import { draftHooks } from "../observe/hooks.ts";
import type { ResolvedManifests } from "../plan/desired.ts";
import { UNKNOWN_DIGEST } from "../plan/hooks.ts";
import type { Outcome, Run } from "../run.ts";

/** The plan with the rollback hooks of the last revision that succeeded. With no history, the run's own stand in. */
export async function withRollbackHooks(
  run: Run,
  plan: Plan,
  stored: Stored,
  { hooks }: ResolvedManifests,
): Promise<Plan> {
  const { entries } = stored.inventory;
  const events = eventsOf("rollback");
  const hasHooks = [...entries.values(), ...(plan.tracked ?? [])].some(({ hook }) => runsOn(hook, "rollback"));
  if (!stored.installed || !hasHooks) return { ...plan, hooks: undefined };
  const succeeded = keptIn(indexIn(stored.configMap?.object)).filter(({ outcome }) => outcome === "succeeded");
  const earlier = await hooksIn(run, succeeded, {
    events: new Map(
      [...entries].flatMap(([key, { hook }]) => (runsOn(hook, "rollback") ? [[key, events] as const] : [])),
    ),
    render: () => Promise.resolve(hooks.map(({ manifest }) => manifest)),
  });
  return {
    ...plan,
    hooks: { events, steps: await draftHooks(run, "hooks" in earlier ? earlier.hooks : hooks, { events }) },
  };
}

/** The keys of the hooks whose objects the run brought into the stack. */
export function newHooks({ hooks }: Plan, { inventory }: Stored): string[] {
  return (hooks?.steps ?? [])
    .filter(
      ({ item, action }) => !inventory.entries.has(item.key) && (action === "create" || runsToCompletion(item.id)),
    )
    .map(({ item }) => item.key);
}

/** Makes the inventory speak of hooks and stubs as it did before the run, so that the next plan shows their changes again. */
export function restoreTracked({ tracked = [], hooks }: Plan, stored: Stored, { inventory, changes }: Outcome): void {
  const written = new Set([...changes.values()].map(({ id }) => keyOf(id)));
  const rewritten = new Set(hooks?.steps.filter(({ changed }) => changed).map(({ item }) => item.key));
  for (const entry of tracked) {
    const key = keyOf(entry.id);
    const old = stored.inventory.entries.get(key);
    if (!inventory.entries.has(key)) continue;
    // Such an object keeps what this run gave it, and so matches neither the old manifest nor a failed one.
    if (entry.hook && written.has(key) && (!old || (rewritten.has(key) && !runsToCompletion(entry.id))))
      inventory.entries.set(key, { ...entry, digest: UNKNOWN_DIGEST });
    else if (old) inventory.entries.set(key, old);
    else inventory.entries.delete(key);
  }
  if (stored.installed || inventory.hooksDue === undefined) inventory.hooksDue = stored.inventory.hooksDue;
  else inventory.hooksDue = inventory.hooksDue.endsWith("-install") ? "pre-install" : "pre-upgrade";
}
