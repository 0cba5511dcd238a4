import { at, isObject, listAt, numberAt, stringAt, type Json, type JsonObject } from "../model/json.ts";
import type { Readiness } from "../model/result.ts";

/** A verdict's texts may quote the cluster, whole and unmasked. The engine redacts and cuts them before they are shown. */
export interface Verdict extends Readiness {
  /** What the user can do about a failure. */
  next?: string;
}

export const READY: Readiness = { state: "ready", reason: "" };
export const APPLIED: Readiness = { state: "applied", reason: "" };
export const UNSEEN: Readiness = { state: "waiting", reason: "its controller has not seen this change yet" };

/** Ready with a warning: there is nothing to wait for, yet what the manifest describes does not run. */
export function idle(reason: string): Readiness {
  return { state: "ready", reason };
}

export function paused(reason: string): Readiness {
  return { state: "paused", reason };
}

export function waiting(reason: string): Readiness {
  return { state: "waiting", reason };
}

export function failed(reason: string, next?: string): Verdict {
  return { state: "failed", reason, ...(next && { next }) };
}

/** Where a type is repeated, the last one holds. */
export function conditionOf(object: JsonObject, type: string): JsonObject | undefined {
  return listAt(object, "status", "conditions")
    .filter(isObject)
    .findLast((condition) => stringAt(condition, "type")?.toLowerCase() === type.toLowerCase());
}

export function hasValue(condition: JsonObject | undefined, value: string): boolean {
  const status = condition?.status;
  // Some operators write a boolean here.
  return (typeof status === "boolean" ? String(status) : stringAt(status))?.toLowerCase() === value.toLowerCase();
}

export function isTrue(condition: JsonObject | undefined): condition is JsonObject {
  return hasValue(condition, "True");
}

/** The `reason: message` of a condition, an event or a container's state. */
export function causeOf(holder: Json | undefined): string {
  return [stringAt(holder, "reason"), stringAt(holder, "message")].filter(Boolean).join(": ");
}

export function withCause(phrase: string, holder: Json | undefined): string {
  const cause = causeOf(holder);
  return cause === "" ? phrase : `${phrase} (${cause})`;
}

export function describeCondition(type: string, condition: JsonObject | undefined): string {
  if (condition === undefined) return `no ${type} condition yet`;
  const status = ["True", "False"].find((value) => hasValue(condition, value)) ?? "Unknown";
  return withCause(`${type} is ${status}`, condition);
}

/**
 * Whether a status or a condition is for the object's current generation. Undefined if it has no `observedGeneration`.
 */
export function isCurrent(object: JsonObject, report: Json | undefined): boolean | undefined {
  const observed = at(report, "observedGeneration");
  // Argo Rollouts writes the number as text.
  const seen = typeof observed === "string" && /^\d+$/.test(observed) ? Number(observed) : numberAt(observed);
  const generation = numberAt(object, "metadata", "generation");
  return seen === undefined || generation === undefined ? undefined : seen >= generation;
}

export function isStale(object: JsonObject, report: Json | undefined): boolean {
  return isCurrent(object, report) === false;
}
