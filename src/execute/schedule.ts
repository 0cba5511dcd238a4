import { groupBy, memoized } from "../model/collections.ts";
import type { Step } from "../model/plan.ts";
import { prerequisitesOf, stageOf } from "../plan/order.ts";

/**
 * Runs each step once the earlier stages and its own prerequisites are done, and starts none after a stage has failed.
 * A step that waits on something, or follows one that does, holds up no later stage: that could be what it waits for.
 */
export async function schedule(steps: Step[], work: (step: Step) => Promise<boolean>): Promise<void> {
  const byKey = new Map(steps.map((step) => [step.item.key, step]));
  const before = (step: Step): Step[] => prerequisitesOf(step.item).flatMap((key) => byKey.get(key) ?? []);

  const waits = memoized((step: Step): boolean => {
    const { dependsOn, patch, api } = step.item;
    return dependsOn.length > 0 || (step.late === true && (patch || api === "awaited")) || before(step).some(waits);
  });
  const stages = groupBy(
    steps.filter((step) => !waits(step)),
    ({ item }) => String(stageOf(item)),
  );
  const stageDone = memoized(
    async (stage: number): Promise<boolean> =>
      stage < 0 || ((await stageDone(stage - 1)) && allDone(stages.get(String(stage)) ?? [])),
  );
  const done = memoized(
    async (step: Step): Promise<boolean> =>
      (await stageDone(stageOf(step.item) - 1)) && (await allDone(before(step))) && work(step),
  );
  const allDone = async (some: Step[]): Promise<boolean> => (await Promise.all(some.map(done))).every(Boolean);

  await allDone(steps);
}
