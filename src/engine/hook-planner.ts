// The part of planning an apply that decides which hooks run.
import { groupBy } from "../model/collections.ts";
import type { Lifecycle } from "../model/hooks.ts";
import type { Entry } from "../model/inventory.ts";
import { isContainer } from "../model/kinds.ts";
import { isOwnedBy } from "../model/marks.ts";
import { keyOf } from "../model/object.ts";
import type { Snapshot } from "../model/observation.ts";
import { isWritten, type DesiredObject, type Draft, type HookPlan, type HookStep } from "../model/plan.ts";
import type { Stored } from "./inventory/store.ts";
import { draftHooks, verifyHooks } from "./observe/hooks.ts";
import { compareHooks, eventsToRun, mayRunAgain } from "./plan/hooks.ts";
import type { Run } from "./run.ts";

export interface Occasion extends Pick<Draft, "steps" | "removals"> {
  stored: Stored;
  isRollback: boolean;
  /** The run takes a release over from Helm. */
  hasRelease: boolean;
  /** With false, hooks are only recorded. */
  enabled: boolean;
  takeOver: Set<string>;
}

export interface PlannedHooks extends Pick<HookPlan, "events"> {
  running: HookStep[];
  recorded: HookStep[];
  entries: Entry[];
}

export async function planHooks(
  run: Run,
  hooks: DesiredObject[],
  snapshot: Snapshot,
  occasion: Occasion,
): Promise<PlannedHooks> {
  const { steps, removals, enabled, takeOver } = occasion;
  const { hooksDue } = occasion.stored.inventory;
  const lifecycle = lifecycleOf(run, occasion);
  const { entries, changed } = await compareHooks(hooks, snapshot);
  // A chart that joins a stack is installed while the rest is upgraded. Its hooks' entries are pending until then.
  const isJoining = ({ key, manifest }: DesiredObject): boolean => {
    const known = snapshot.entries.get(key);
    return known ? known.digest !== undefined && known.pending === true : manifest.forInstall === true;
  };
  const joining = new Set(lifecycle === "upgrade" ? hooks.filter(isJoining).map(({ key }) => key) : []);
  const counting = hooks.filter(
    ({ key, hook }) => changed.has(key) && (lifecycle === "install" || joining.has(key) || mayRunAgain(hook?.events)),
  );
  const hasChanges =
    counting.length > 0 || steps.some(({ action }) => action !== "unchanged") || removals.some(isWritten);
  const hasHooks = enabled && entries.some(({ hook }) => hook?.length);
  const events = hasHooks ? eventsToRun(lifecycle, hasChanges, hooksDue) : [];
  const resumed = counting.length === 0 ? hooksDue : undefined;

  const byKey = new Map(steps.map((step) => [step.item.key, step]));
  const running = await verifyHooks(
    run,
    await draftHooks(run, hooks, { events, changed, takeOver, resumed, joining }),
    byKey,
  );
  const keys = new Set(running.map(({ item }) => item.key));
  const recorded = [...groupBy(counting, ({ key }) => key)].flatMap(([key, [item]]): HookStep[] =>
    keys.has(key) ? [] : [{ item, action: "create", changed: true }],
  );
  return {
    events,
    running,
    // A rollback may lack the secrets of the hooks that it does not run.
    recorded: lifecycle === "rollback" ? recorded : await verifyHooks(run, recorded, byKey),
    entries: entries.map((entry) => ({ ...entry, pending: events.length > 0 && joining.has(keyOf(entry.id)) })),
  };
}

function lifecycleOf({ stack }: Run, { stored, steps, isRollback, hasRelease }: Occasion): Lifecycle {
  if (isRollback) return "rollback";
  if (stored.installed || hasRelease) return "upgrade";
  if (stored.inventory.hooksDue) return stored.inventory.hooksDue.endsWith("-upgrade") ? "upgrade" : "install";
  // The labels tell of an installed stack whose inventory was lost.
  return steps.some(({ item, live }) => live && !isContainer(item.id) && isOwnedBy(live, stack))
    ? "upgrade"
    : "install";
}
