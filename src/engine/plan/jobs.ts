// A Job with `ttlSecondsAfterFinished` removes itself, and must not run again for that. The inventory records its runs.
import { advice, adviceText, pass } from "../../model/advice.ts";
import type { DesiredObject, OrdinaryObject } from "../../model/desired.ts";
import { slowDigest } from "../../model/digest.ts";
import type { Problem } from "../../model/errors.ts";
import { jobRunOf, type Entry } from "../../model/inventory.ts";
import { removesItself } from "../../model/kinds.ts";
import { WAIT } from "../../model/marks.ts";
import { annotationOf, keyOf, nameOf } from "../../model/object.ts";
import type { JobEnding } from "../../model/observation.ts";
import { stepFor, type Step, type Warning } from "../../model/plan.ts";
import { isNoWait } from "../../readiness/wait-rule.ts";

/** Whether the inventory records the object's runs: it is a Job of the stack's own that removes itself. */
export function runsOnce(item: DesiredObject): boolean {
  return item.role !== "patch" && removesItself(item.manifest.object);
}

/** The same whether or not a value is sensitive, so that passing the value in another way does not run the Job again. */
export function runDigestOf({ manifest, key }: DesiredObject): Promise<string> {
  return slowDigest(manifest.object, key);
}

export async function withRunDigest<Item extends DesiredObject>(item: Item): Promise<Item> {
  return item.role === "owned" && runsOnce(item) ? { ...item, runDigest: await runDigestOf(item) } : item;
}

export async function withRunDigests(items: OrdinaryObject[]): Promise<OrdinaryObject[]> {
  return items.some(runsOnce) ? Promise.all(items.map(withRunDigest)) : items;
}

/** Whether the inventory records that a Job was started with this very manifest. */
export function hasRun(item: DesiredObject, entry: Entry | undefined): boolean {
  const jobRun = jobRunOf(entry);
  return jobRun !== undefined && item.role === "owned" && jobRun.digest === item.runDigest;
}

export function hasUnknownEnding({ unverified }: Step): boolean {
  return unverified?.type === "job-ending-unknown";
}

export const SAY_HOW_IT_ENDED = advice`If it did, ${pass("assume-complete")}. To run it again, ${pass("replace")}.`;

/** The step for an unchanged Job that is gone and not known to have completed, given the step that creates it. */
export function afterEnding(create: Step, ending: Exclude<JobEnding, "completed">): Step {
  if (ending === "unknown" && !create.item.replace)
    return stepFor(create.item, "unchanged", { unverified: { type: "job-ending-unknown" } });
  return { ...create, reasons: [{ type: "job-ended", ending }] };
}

/** To run a Job of unknown ending again may do as much harm as to skip it. So a write that depends on one is refused. */
export function heldByUnknownEndings(steps: Step[]): Problem[] {
  return steps.filter(hasUnknownEnding).flatMap(({ item: job }) => {
    const held = steps.filter(
      ({ action, item }) => action !== "unchanged" && item.dependsOn.some(({ id }) => keyOf(id) === job.key),
    );
    return held.length === 0 ? [] : unknownEnding(job, held);
  });
}

/** A run that waits promises that its Jobs have completed, so with one of unknown ending it neither succeeds nor prunes. */
export function awaitedUnknownEndings(steps: Step[]): Problem[] {
  return steps
    .filter((step) => hasUnknownEnding(step) && !isNoWait(annotationOf(step.item.manifest.object, WAIT)))
    .map(({ item }) => unknownEnding(item, []));
}

/** Warns of each Job of unknown ending that the run's problems do not name. */
export function warningsOfUnknownEndings(steps: Step[], problems: Problem[]): Warning[] {
  const reported = new Set(problems.map(({ object }) => object && keyOf(object)));
  const text = `Nobody saw whether it completed. ${adviceText(SAY_HOW_IT_ENDED)}`;
  return steps
    .filter((step) => hasUnknownEnding(step) && !reported.has(step.item.key))
    .map(({ item }) => ({ object: item.id, text }));
}

function unknownEnding(job: DesiredObject, held: Step[]): Problem {
  return {
    object: job.id,
    source: job.manifest.source,
    message: `It is gone, and nobody saw whether it completed.${held.length > 0 ? " These depend on it:" : ""}`,
    details: held.map(({ item }) => nameOf(item.id)),
    next: SAY_HOW_IT_ENDED,
    remedy: { option: "replace", value: nameOf(job.id) },
  };
}
