import { at, type JsonObject } from "../model/json.ts";
import type { KubeObject } from "../model/object.ts";
import type { Readiness } from "../model/result.ts";
import {
  conditionOf,
  describeCondition,
  failed,
  hasValue,
  isCurrent,
  isStale,
  isTrue,
  READY,
  UNSEEN,
  waiting,
} from "./verdict.ts";

// The first of these that an object has sums it up.
const SUMMARIES = ["Ready", "Available", "Programmed", "Healthy", "Succeeded", "Synced"];

export function customResource(object: KubeObject): Readiness {
  if (at(object, "spec", "suspend") === true || at(object, "spec", "paused") === true) return READY;
  if (isStale(object, object.status)) return UNSEEN;
  const [stalled, reconciling] = ["Stalled", "Reconciling"].map((type) => {
    const condition = conditionOf(object, type);
    return isTrue(condition) && !isStale(object, condition) ? describeCondition(type, condition) : undefined;
  });
  if (stalled !== undefined) return failed(stalled);
  if (reconciling !== undefined) return waiting(reconciling);
  const summary = summaryOf(object);
  if (summary === undefined) return READY;
  const { type, condition } = summary;
  if (isStale(object, condition)) return UNSEEN;
  if (hasValue(condition, "True")) return READY;
  // Only a run to completion, such as Tekton's, is over when its condition is False.
  const isOver = type === "Succeeded" && hasValue(condition, "False");
  return (isOver ? failed : waiting)(describeCondition(type, condition));
}

function summaryOf(object: KubeObject): { type: string; condition: JsonObject } | undefined {
  for (const type of SUMMARIES) {
    const condition = conditionOf(object, type);
    if (condition) return { type, condition };
  }
  return undefined;
}

/** Whether the status is known to be a controller's answer to the write that returned `written`. */
export function hasAnswered(object: KubeObject, written: KubeObject | undefined): boolean {
  const summary = summaryOf(object)?.condition;
  if (isCurrent(object, object.status) === true || isCurrent(object, summary) === true) return true;
  const isStalled = (one: KubeObject): boolean => isTrue(conditionOf(one, "Stalled"));
  return [summaryOf, isStalled].some((says) => says(object) && !(written && says(written)));
}
