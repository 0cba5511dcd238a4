// The hooks of a destroy, which has no manifests: the inventory says which there are, and the history what they are.
import { advice, pass } from "../model/advice.ts";
import { Failure } from "../model/errors.ts";
import { eventsOf, runsOn, type HookEvent } from "../model/hooks.ts";
import { isContainer, isCustom } from "../model/kinds.ts";
import type { Manifest } from "../model/manifest.ts";
import { keyOf, nameOf } from "../model/object.ts";
import type { Plan, Removal } from "../model/plan.ts";
import { runHooks, type HookContext } from "./execute/hooks.ts";
import { tearDown } from "./execute/teardown.ts";
import { inventoryText } from "./execute/transaction.ts";
import { hooksIn, hooksInRender } from "./history/hooks.ts";
import { indexIn, keptIn } from "./history/index-format.ts";
import type { Lock } from "./inventory/lock.ts";
import type { Stored } from "./inventory/store.ts";
import { fetchEntries } from "./observe/entries.ts";
import { draftHooks } from "./observe/hooks.ts";
import { confirmAdoption } from "./plan/confirmations.ts";
import { isAdoption } from "./plan/decide.ts";
import { keepingHookSecret, removalsOf } from "./plan/removals.ts";
import type { Outcome, Run } from "./run.ts";

export async function withDeleteHooks(
  run: Run,
  plan: Plan,
  { inventory, configMap }: Stored,
  render?: () => Promise<Manifest[]>,
): Promise<Plan> {
  const events = eventsOf("delete");
  const tracked = [...inventory.entries.values()].filter(({ hook }) => runsOn(hook, "delete"));
  // Without its ConfigMap, the stack was destroyed elsewhere or went with its Namespace.
  if (tracked.length === 0 || (run.inCluster && !configMap)) return plan;
  const eventsFor = (key: string): HookEvent[] =>
    events.filter((one) => inventory.entries.get(key)?.hook?.includes(one));
  const revisions = keptIn(indexIn(configMap?.object)).filter(({ outcome }) => outcome !== "rolled-back");
  const wanted = new Map(tracked.map(({ id }) => [keyOf(id), eventsFor(keyOf(id))]));
  const inHistory = await hooksIn(run, revisions, { events: wanted, render });
  const needsRender = "gaps" in inHistory && inventory.chartRevision !== undefined;
  const found = (needsRender ? await hooksInRender(run, wanted) : undefined) ?? inHistory;
  const withoutHooks = advice`To go on without hooks, ${pass("no-hooks")}.`;
  if ("gaps" in found)
    throw new Failure({
      message: "The stack has delete hooks, but no history to take their manifests from:",
      details: [...tracked.map(({ id }) => nameOf(id)), ...found.gaps.slice(0, 1)],
      next: advice`Apply it once with a history, which is kept in Secrets in the cluster. ${withoutHooks}`,
    });
  const { hooks } = found;
  const drafts = await draftHooks(run, hooks, { events, resumed: inventory.hooksDue });
  const steps = drafts.filter(({ item, event }) => event && eventsFor(item.key).includes(event));
  const foreign = steps.filter((step) => isAdoption(step, run.stack));
  const taken = confirmAdoption(foreign);
  const next = advice`Delete hooks need their names, so delete or rename these first. ${withoutHooks}`;
  if (taken) throw new Failure({ ...taken, next, remedy: undefined });
  return { ...plan, tracked, hooks: { steps, events } };
}

/** Takes the whole stack down between its delete hooks. What those leave behind goes last, with Namespaces and CRDs. */
export async function tearDownWithHooks(
  run: Run,
  plan: Plan,
  progress: Outcome,
  lock: Lock | undefined,
): Promise<void> {
  const { client, stack } = run;
  const { inventory } = progress;
  const checkpoint = async (): Promise<void> => lock?.save(() => inventoryText(run, inventory));
  const context: HookContext = { plan, progress, adopt: false, checkpoint };

  /** Once they have run, a destroy that is repeated leaves them out: what they need may be gone by then. */
  async function runOnce(event: HookEvent): Promise<boolean> {
    inventory.hooksDue = event;
    if (!(await runHooks(run, event, context))) return false;
    for (const [key, entry] of inventory.entries)
      if (entry.hook) inventory.entries.set(key, { ...entry, hook: entry.hook.filter((one) => one !== event) });
    inventory.hooksDue = undefined;
    await checkpoint();
    return true;
  }

  /** The objects of hooks that have run are no longer those that the plan saw. */
  async function reread(removals: Removal[]): Promise<Removal[]> {
    const keys = new Set(plan.hooks?.steps.map(({ item }) => item.key));
    const entries = [...inventory.entries.values()].filter(({ id }) => keys.has(keyOf(id)));
    const discovery = await run.discovery;
    const fresh = removalsOf(entries, discovery, await fetchEntries(client, stack, discovery, entries), stack);
    const planned = new Map(removals.map((removal) => [removal.key, removal]));
    return [
      ...removals.filter(({ key }) => !keys.has(key)),
      ...fresh.map((removal) => ({
        ...keepingHookSecret(removal),
        impact: planned.get(removal.key)?.impact,
        allowed: planned.get(removal.key)?.allowed,
      })),
    ];
  }

  // A custom resource may need its operator in order to go.
  const goesLast = ({ entry: { id, hook } }: Removal): boolean =>
    isContainer(id) || (hook !== undefined && (!isCustom(id.group) || hook.includes("post-delete")));
  if (!(await runOnce("pre-delete"))) return;
  const first = { ...plan, removals: await reread(plan.removals) };
  const late = new Set(first.removals.filter(goesLast).map(({ key }) => key));
  const options = { lock, waitForLast: true };
  const removals = await tearDown(run, first, progress, { ...options, only: ({ key }) => !late.has(key) });
  if (progress.problems.length > 0 || !(await runOnce("post-delete"))) return;
  const last = { ...plan, removals: await reread(removals) };
  await tearDown(run, last, progress, { ...options, only: ({ key }) => late.has(key) });
  for (const { key, action } of [...first.removals.filter(({ key }) => !late.has(key)), ...last.removals])
    if (action === "untrack") inventory.entries.delete(key);
}
