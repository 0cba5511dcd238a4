// Turns steps and removals into the changes that users see, with every hidden value masked.
import { addedPaths } from "../../merge/additions.ts";
import { readLastApplied } from "../../merge/last-applied.ts";
import { describeDifference } from "../../merge/view.ts";
import type { Change, FieldChange } from "../../model/change.ts";
import type { HookObject } from "../../model/desired.ts";
import { timeOf } from "../../model/hooks.ts";
import { KUBECTL_LAST_APPLIED } from "../../model/marks.ts";
import { annotationOf, idOf } from "../../model/object.ts";
import { stepFor, type HelmRelease, type HookStep, type Plan, type Removal, type Step } from "../../model/plan.ts";
import { hasReason, type Reason } from "../../model/reason.ts";
import type { Stack } from "../../model/stack.ts";
import type { Redactor } from "../../redact/redactor.ts";
import { isUnneededHome } from "./entries.ts";
import { pinnedIn } from "./policy.ts";
import { leftBehind } from "./removals.ts";

interface ChangeContext {
  stack: Stack;
  redactor: Redactor;
}

/** The whole plan, in the order of the run. Without `diffs`, a change has its fields' paths but not both sides. */
export function changesOf(plan: Plan, context: ChangeContext, diffs: boolean): Change[] {
  const hooks = (time: "pre" | "post"): Change[] =>
    plan.hooks.steps.filter(({ event }) => timeOf(event) === time).map((step) => changeOfHook(step, context, diffs));
  const postHooks = [...hooks("post"), ...plan.hooks.recorded.map((step) => changeOfHook(step, context, diffs))];
  const removals = plan.removals.flatMap((removal) => changeOfRemoval(removal, context, diffs) ?? []);
  return [
    ...hooks("pre"),
    ...plan.steps.filter((step) => !isUnneededHome(step)).map((step) => changeOfStep(step, context, diffs)),
    ...(plan.pruning ? [...postHooks, ...removals] : [...removals, ...postHooks]),
    ...plan.releases.flatMap(changesOfRecords),
  ];
}

/** For a hook that runs, or that is only recorded. Only a hook that is new or changed has a diff. */
export function changeOfHook(step: HookStep | Step<HookObject>, context: ChangeContext, diffs = false): Change {
  const { item, live, impact } = step;
  const { event, changed } = "event" in step ? step : { event: undefined, changed: true };
  // With no last manifest to compare with, a diff would show nothing but the server's defaults.
  const isFirst = step.action === "replace" && live && !readLastApplied(live);
  const shown = isFirst ? stepFor(item, "create", { impact }) : step;
  const change = changeOfStep(changed ? shown : { ...step, action: "unchanged" }, context, diffs);
  const isNew = change.action === "create" || change.fields?.some(({ drift }) => !drift);
  return {
    ...change,
    action: event ? "run" : "record",
    hook: event,
    cause: isNew ? "change" : undefined,
    added: undefined,
    reasons: [event ? { type: "hook-runs", event } : { type: "hook-recorded", events: item.events }, ...step.reasons],
  };
}

export function changesOfRecords({ name, records }: HelmRelease): Change[] {
  const reasons: Reason[] = [{ type: "helm-record", release: name }];
  return records.map((one) => ({
    action: "delete",
    id: idOf(one),
    apiVersion: one.apiVersion,
    reasons,
    incidental: true,
  }));
}

export function changeOfStep(step: Step, context: ChangeContext, diffs = false): Change {
  const { item, action, live, desired, preview, reasons, unverified, impact, patches } = step;
  const { id, manifest } = item;
  const change: Change = {
    action,
    id,
    apiVersion: manifest.object.apiVersion,
    source: manifest.source,
    reasons,
    unverified,
    takesClaims: pinnedIn(id, impact).length > 0,
  };
  const staying = patches || action === "replace" ? undefined : live && (desired ?? live);
  const added = staying ? addedPaths(staying, manifest) : [];
  if (added.length > 0) change.added = added;
  if (action === "unchanged") return change;
  if (action === "create") {
    change.cause = hasReason(step, "deleted-outside") ? "drift" : "change";
    // The object is shown as it is written, since a dry run would bury it in defaults and made-up addresses.
    if (diffs) change.after = describeDifference({ desired: desired ?? manifest.object, manifest, ...context }).after;
    return change;
  }
  if (!live || !desired) return change;
  const { fields, ...sides } = describeDifference({ live, desired: preview ?? desired, manifest, ...context });
  if (fields.length === 0 && action === "update" && reasons.length === 0) {
    const removesKubectlAnnotation = annotationOf(live, KUBECTL_LAST_APPLIED) !== undefined;
    change.reasons = [{ type: "only-last-applied-changes", removesKubectlAnnotation }];
  }
  return { ...change, ...(diffs && sides), fields, cause: causeOf(fields) };
}

/** Undefined for an object that only leaves the inventory. */
export function changeOfRemoval(removal: Removal, context: ChangeContext, diffs = false): Change | undefined {
  const { entry, action, live, reasons, unverified, cause } = removal;
  const takesClaims = pinnedIn(entry.id, removal.impact).length > 0;
  const change = { id: entry.id, apiVersion: entry.apiVersion, reasons, unverified, takesClaims };
  const source = cause.type === "absent" ? cause.item.manifest.source : undefined;
  if (action === "untrack") return source && { ...change, action: "unchanged", source };
  if (action === "orphan" || action === "retain") return { ...change, action: "keep" };
  if (action === "delete") {
    const before = diffs && live ? describeDifference({ live, ...context }).before : undefined;
    const incidental = cause.type !== "left" || entry.role === "hook" || undefined;
    if (cause.type !== "absent") return { ...change, action, incidental, before };
    const why: Reason[] = [{ type: "must-be-absent" }, ...reasons];
    return { ...change, action, incidental, before, source, reasons: why, cause: cause.wasGone ? "drift" : "change" };
  }
  const difference =
    live && describeDifference({ live, desired: leftBehind(removal, live, context.stack), ...context });
  const fields = difference?.fields.map((field) => ({ ...field, drift: false }));
  return { ...change, action: "update", cause: "change", ...(diffs && difference), fields };
}

function causeOf(fields: FieldChange[]): Change["cause"] {
  const drifted = fields.filter(({ drift }) => drift).length;
  if (drifted === 0) return "change";
  return drifted === fields.length ? "drift" : "both";
}
