// When an object is deleted and created again, in place of being updated.
import { onlyNormalised } from "../../merge/server-defaults.ts";
import { advice, pass, sentences, type Advice } from "../../model/advice.ts";
import type { Problem } from "../../model/errors.ts";
import { objectAt, own } from "../../model/json.ts";
import { holdsData } from "../../model/kinds.ts";
import { REPLACE } from "../../model/marks.ts";
import { annotationOf, groupKind, nameOf } from "../../model/object.ts";
import type { Step } from "../../model/plan.ts";
import type { Reason } from "../../model/reason.ts";
import { job } from "../../readiness/workloads.ts";
import { reasonText } from "../../model/reason-text.ts";
import { keepMarkOf } from "./owners.ts";

// For these kinds, only the matching fields of `spec` may change. The server's refusal does not say which other one did.
const MUTABLE_IN_SPEC = new Map([
  [
    "StatefulSet.apps",
    /^(replicas|ordinals|template|updateStrategy|revisionHistoryLimit|minReadySeconds|persistentVolumeClaimRetentionPolicy)$/,
  ],
  ["PersistentVolumeClaim", /^(resources|volumeAttributesClassName)$/],
]);

/** Whether the user has asked for a replacement, should the server refuse the update for this reason. */
export function mayReplace(step: Step, immutable: boolean): boolean {
  const { item, live, patches } = step;
  if (!live || patches || keepMarkOf(live)) return false;
  return item.replace || (immutable && isAnnotated(step) && !holdsData(item.id, live));
}

export function replacing(step: Step, reason: Reason): Step {
  return { ...step, action: "replace", reasons: [reason] };
}

/** No update makes a failed Job run again, so it is replaced where that is allowed, changed or not. */
export function rerunningIfFailed(step: Step): Step {
  const { item, live, desired = live } = step;
  const hasFailed = live !== undefined && groupKind(item.id) === "Job.batch" && job(live).state === "failed";
  return hasFailed && mayReplace(step, true)
    ? replacing({ ...step, desired }, { type: "job-ended", ending: "failed" })
    : step;
}

function isAnnotated({ item }: Step): boolean {
  return annotationOf(item.manifest.object, REPLACE) === "true";
}

export function notReplaced(objection: Problem): Problem {
  return { ...objection, message: `It is not replaced, because the new object would be refused. ${objection.message}` };
}

export function immutableProblem(step: Step, fields: string[], problem: Problem): Problem {
  const message = `${reasonText(cannotChange(step, fields))}.`;
  if (step.patches)
    return { ...problem, message, next: "Undo the change: an object that is only patched is never replaced." };
  const keepMark = step.live && keepMarkOf(step.live);
  if (keepMark) {
    const next = `It is marked ${keepMark}, so it is never replaced. Undo the change, or first apply it without that mark.`;
    return { ...problem, message, next };
  }
  return offeringReplacement(step, { ...problem, message }, advice`Undo the change, or ${pass("replace")}`);
}

/** For a refused update of an object whose replacement the server would accept. */
export function replaceableProblem(step: Step, problem: Problem): Problem {
  const lead = advice`Or, since the server would accept it as a new object, ${pass("replace")}`;
  return offeringReplacement(step, problem, sentences(problem.next, lead));
}

function offeringReplacement(step: Step, problem: Problem, lead: Advice): Problem {
  const loss = ` The data that it holds is then lost${isAnnotated(step) ? `, so ${REPLACE} is not enough` : ""}.`;
  return {
    ...problem,
    next: advice`${lead} to delete it and create it again.${holdsData(step.item.id, step.live) ? loss : ""}`,
    remedy: { option: "replace", value: nameOf(step.item.id) },
  };
}

/** Names the fields that changed, where the server blames only the whole `spec`. */
export function cannotChange({ item, live, desired }: Step, blamed: string[]): Reason {
  const mutable = MUTABLE_IN_SPEC.get(groupKind(item.id));
  const [before, after] = [objectAt(live, "spec"), objectAt(desired, "spec")];
  const changed = Object.keys({ ...before, ...after })
    .filter((key) => mutable && !mutable.test(key) && !onlyNormalised(own(before, key), own(after, key), false))
    .map((key) => `spec.${key}`);
  const fields = blamed.flatMap((field) => (field === "spec" && changed.length > 0 ? changed : field));
  return { type: "immutable", fields: [...new Set(fields)] };
}
