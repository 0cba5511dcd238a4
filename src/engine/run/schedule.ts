import { groupBy, memoized } from "../../model/collections.ts";
import { isClaim } from "../../model/kinds.ts";
import { keyOf } from "../../model/object.ts";
import type { Step } from "../../model/plan.ts";
import { keysBefore, stageOf } from "../plan/order.ts";

/** Steps of one stage that wait for the same things. */
type Batch = [Step, ...Step[]];

/**
 * Calls `work` for each step once the earlier stages and the step's own prerequisites are done. No later stage starts
 * after `work` has returned false. A step that waits for something, such as a dependency, holds up only the steps that
 * wait for the same thing, since any other step could be what it waits for. If `work` finds that it must wait after all,
 * it calls `letLaterStagesStart`.
 */
export async function schedule(
  steps: Step[],
  work: (step: Step, letLaterStagesStart: () => void) => Promise<boolean>,
): Promise<boolean> {
  const byKey = new Map(steps.map((step) => [step.item.key, step]));
  const before = (step: Step): Step[] => keysBefore(step).flatMap((key) => byKey.get(key) ?? []);
  const waitsOf = memoized(
    (step: Step): Set<string> =>
      new Set([...ownWaits(step, byKey), ...before(step).flatMap((one) => [...waitsOf(one)])]),
  );
  const nameOfBatch = (step: Step): string => [stageOf(step.item), ...[...waitsOf(step)].sort()].join(" ");
  const batches = [...groupBy(steps, nameOfBatch).values()];
  const batchOf = new Map(batches.flatMap((batch) => batch.map((step) => [step, batch] as const)));

  const precedes = ([earlier]: Batch, [later]: Batch): boolean =>
    stageOf(earlier.item) < stageOf(later.item) && [...waitsOf(earlier)].every((wait) => waitsOf(later).has(wait));
  // A batch precedes only batches that have all of its waits. Indexing each by its rarest wait keeps the search linear.
  const sharing = groupBy(
    batches.flatMap(([step]) => [...waitsOf(step)]),
    (wait) => wait,
  );
  const countOf = (wait: string): number => sharing.get(wait)?.length ?? 0;
  const byRarestWait = groupBy(
    batches,
    ([step]) => [...waitsOf(step)].sort((a, b) => countOf(a) - countOf(b))[0] ?? "",
  );
  const earlierThan = (batch: Batch): Batch[] =>
    ["", ...waitsOf(batch[0])]
      .flatMap((wait) => byRarestWait.get(wait) ?? [])
      .filter((other) => precedes(other, batch));
  const mayStart = memoized((batch: Batch | undefined) => all(batch ? earlierThan(batch).map(batchDone) : []));
  const letLaterStagesStart = new Map<Step, () => void>();
  const batchDone = memoized((batch: Batch): Promise<boolean> =>
    all(
      batch.map(
        (step) =>
          new Promise((resolve) => {
            letLaterStagesStart.set(step, () => resolve(true));
            done(step).then(resolve, () => resolve(false));
          }),
      ),
    ),
  );
  const done = memoized(
    async (step: Step): Promise<boolean> =>
      (await mayStart(batchOf.get(step))) &&
      (await all(before(step).map(done))) &&
      work(step, () => letLaterStagesStart.get(step)?.()),
  );

  return all([...batches.map(batchDone), ...steps.map(done)]);
}

/** A name for each thing outside the order of stages that the step waits for. */
function ownWaits({ item, deferred, action, after }: Step, byKey: Map<string, Step>): string[] {
  const { id, key, dependsOn, role, api } = item;
  const followsLaterStage = after.some((other) => stageOf(byKey.get(other)?.item ?? item) > stageOf(item));
  const isAbsent = deferred && (role === "patch" || api === "awaited");
  // An old claim stays for as long as a Pod uses it, and a later stage may be what removes that Pod.
  const isInUse = isClaim(id) && (deferred || action === "replace");
  return [
    ...dependsOn.map((target) => `ready:${keyOf(target.id)}`),
    ...(isAbsent || isInUse || followsLaterStage ? [`own:${key}`] : []),
  ];
}

async function all(outcomes: Promise<boolean>[]): Promise<boolean> {
  return (await Promise.all(outcomes)).every(Boolean);
}
