import { problemsOf } from "../../kube/explain.ts";
import { advice, pass } from "../../model/advice.ts";
import { capped } from "../../model/collections.ts";
import type { Problem } from "../../model/errors.ts";
import type { Inventory } from "../../model/inventory.ts";
import { isCrd } from "../../model/kinds.ts";
import { keyOf, nameOf } from "../../model/object.ts";
import type { Plan, Removal } from "../../model/plan.ts";
import { READY } from "../../readiness/verdict.ts";
import { job } from "../../readiness/workloads.ts";
import { changeOfHook } from "../plan/changes.ts";
import { stepsBeforeHooks } from "../plan/hooks.ts";
import { record, type Run } from "../run.ts";
import { waitGroup } from "../wait/group.ts";
import { applySteps, rolloutOf, type Applying } from "./apply-steps.ts";
import { runHooks } from "./hooks.ts";
import { tearDown } from "./teardown.ts";

/** All that comes before the prune: the writes and the wait, between their hooks. Gives the removals as they then stand. */
export async function rollOut(
  run: Run,
  state: Applying,
  { wait, mayFinish }: { wait: boolean; mayFinish: boolean },
): Promise<Removal[]> {
  const { plan, progress } = state;
  const isWell = (): boolean => progress.problems.length === 0;
  const [pre, post] = ["pre-", "post-"].map((time) => plan.hooks?.events.find((event) => event.startsWith(time)));
  let { removals } = plan;
  if (pre) await applyBeforeHooks(run, state);
  if (pre && isWell() && (await runHooks(run, pre, state))) {
    progress.inventory.hooksDue = post;
    if (plan.hooks?.steps.some(({ event }) => event?.startsWith("pre-"))) await state.checkpoint();
  }
  if (isWell() && removals.some(goesFirst))
    removals = await tearDown(run, plan, progress, { waitForLast: true, only: goesFirst });
  if (isWell()) await applySteps(run, plan.steps, state);
  if (isWell() && wait) {
    await waitUntilReady(run, state, prunesIn(plan).length > 0);
    if (!isWell()) progress.problems.push(...hooksHeldBack(plan, progress.problems));
  }
  recordWaits(state);
  if (post && mayFinish && isWell() && (await runHooks(run, post, state))) settleHooks(progress.inventory);
  for (const step of isWell() ? (plan.hooks?.steps ?? []) : [])
    if (!step.event)
      record(run, progress, step.item.key, changeOfHook(step, { stack: run.stack, redactor: run.client.redactor }));
  return removals;
}

/** By default Helm runs post hooks without waiting, so a chart's workloads may need one of them to become ready. */
function hooksHeldBack({ hooks }: Plan, problems: Problem[]): Problem[] {
  const steps = hooks?.steps.filter(({ event }) => event?.startsWith("post-")) ?? [];
  if (steps.length === 0) return [];
  return [
    {
      message: "These hooks have not run, because they come after the wait:",
      details: capped(steps.map(({ item, event }) => `${nameOf(item.id)} (${event})`)),
      next: advice`If an object needs one of them to become ready, ${pass("no-wait")}.`,
      aside: true,
      timedOut: problems.every(({ timedOut }) => timedOut),
    },
  ];
}

function settleHooks(inventory: Inventory): void {
  inventory.hooksDue = undefined;
  for (const [key, entry] of inventory.entries)
    if (entry.digest) inventory.entries.set(key, { ...entry, pending: false });
}

async function applyBeforeHooks(run: Run, state: Applying): Promise<void> {
  const steps = stepsBeforeHooks(state.plan);
  if (steps.length === 0) return;
  await applySteps(run, steps, state);
  const waits = waitGroup(run);
  const crds = [...state.applied.values()].filter(({ step }) => isCrd(step.item.id));
  await Promise.all(crds.flatMap((one) => rolloutOf(one, state.applied)).map((target) => waits.untilReady(target)));
  state.progress.problems.push(...(await waits.problems()));
}

export function goesFirst({ stub }: Removal): boolean {
  return stub?.item.goesFirst === true;
}

async function waitUntilReady(
  run: Run,
  { applied, awaited, progress, isRollback }: Applying,
  prunes: boolean,
): Promise<void> {
  const waits = waitGroup(run, isRollback);
  const rollouts = [...applied].flatMap(([key, one]) => (awaited.has(key) ? [] : rolloutOf(one, applied)));
  await Promise.all(
    rollouts.map(async (target) =>
      awaited.set(keyOf(target.id), await waits.untilReady({ ...target, gates: prunes ? "prune" : undefined })),
    ),
  )
    .then(waits.problems)
    .catch(problemsOf)
    .then((problems) => progress.problems.push(...problems));
}

/** Notes how each wait ended, and which Jobs were seen to complete. */
function recordWaits({ awaited, progress: { changes, inventory } }: Applying): void {
  for (const [key, { verdict, latest }] of awaited) {
    const [change, entry] = [changes.get(key), inventory.entries.get(key)];
    if (change) changes.set(key, { ...change, readiness: verdict.state });
    if (entry?.unconfirmed && latest && job(latest) === READY)
      inventory.entries.set(key, { ...entry, unconfirmed: undefined });
  }
}

export function prunesIn({ removals }: Plan): Removal[] {
  return removals.filter((removal) => removal.action === "delete" && !goesFirst(removal));
}
