// Decides what to do with one manifest, given what the cluster holds.
import { disown, mergeInto, objectToCreate } from "../../merge/apply.ts";
import { hasPatch, patchInto, unpatch } from "../../merge/patch-mode.ts";
import { advice, pass } from "../../model/advice.ts";
import type { DesiredObject, OrdinaryObject } from "../../model/desired.ts";
import type { Problem } from "../../model/errors.ts";
import { wasApplied, type Entry } from "../../model/inventory.ts";
import { equal } from "../../model/json.ts";
import { isNamespace } from "../../model/kinds.ts";
import { isOwnedBy } from "../../model/marks.ts";
import { isTerminating, nameOf, type KubeObject } from "../../model/object.ts";
import { liveIn, type LiveState, type Snapshot } from "../../model/observation.ts";
import { stepFor, type Step } from "../../model/plan.ts";
import type { OtherOwner, Reason } from "../../model/reason.ts";
import type { Stack } from "../../model/stack.ts";
import { READY } from "../../readiness/verdict.ts";
import { job } from "../../readiness/workloads.ts";
import { ownerText } from "../../model/reason-text.ts";
import { afterEnding, hasRun } from "./jobs.ts";
import { helmReleaseOf, ownerOf } from "./owners.ts";
import { rerunningIfFailed } from "./replace.ts";
import { unreadableSourceOf } from "./restart.ts";
import { decideSharedCrd } from "./shared-crds.ts";

export interface StepFacts {
  stack: Stack;
  /** The object's entry in the inventory, if it has one. */
  entry?: Entry;
}

/** The step for an ordinary object, before the server has checked it. */
export function draftStep(given: OrdinaryObject, snapshot: Snapshot): Step {
  const { stack, entries, liveStates, autoscaled, jobEndings } = snapshot;
  const { key, manifest } = given;
  const item = given.role === "owned" && autoscaled.has(key) ? { ...given, autoscaled: true } : given;
  if (snapshot.unchangedCrds.has(key)) return stepFor(item, "unchanged", { patches: true });
  const [entry, liveState] = [entries.get(key), liveStates.get(key)];
  if (!liveState && item.api === "awaited")
    return stepFor(item, wasApplied(entry) ? "update" : "create", {
      deferred: true,
      unverified: { type: "kind-not-served" },
    });
  const ending = jobEndings.get(key);
  if (ending && ending !== "completed" && hasRun(item, entry))
    return afterEnding(decideStep(item, { state: "absent" }, { stack }), ending);
  const step = rerunningIfFailed(decideStep(item, liveState ?? { state: "absent" }, { stack, entry }));
  if (step.unverified) return step;
  if (manifest.unverified && step.action !== "unchanged")
    return step.problem ? step : { ...step, unverified: manifest.unverified };
  const id = unreadableSourceOf(item, snapshot);
  return id ? { ...step, unverified: { type: "restart-source-unreadable", id } } : step;
}

/** Called for the plan, and again during the run whenever the object turns out to have changed. */
export function decideStep(item: Step["item"], liveState: LiveState, facts: StepFacts): Step {
  if (liveState.state === "unknown") return stepForUnreadable(item, liveState, facts);
  const live = liveIn(liveState);
  // Its `ttlSecondsAfterFinished` is removing a Job that has completed.
  if (live && isTerminating(live) && hasRun(item, facts.entry) && job(live) === READY)
    return stepFor(item, "unchanged", { live, reasons: [{ type: "job-ended", ending: "completed" }] });
  if (live && isTerminating(live) && item.role !== "patch")
    return stepFor(item, "create", { deferred: true, reasons: [{ type: "still-terminating" }] });
  if (item.role === "shared") return decideSharedCrd(item, live, facts);
  if (!live) return stepForMissing(item, facts);

  const { stack } = facts;
  const { apiVersion } = item.resource;
  const isOurs = isOwnedBy(live, stack);
  if (isOurs && live.apiVersion !== apiVersion)
    return stepFor(item, "update", { live, deferred: true, unverified: { type: "version-not-served", apiVersion } });
  // A Namespace that exists already may hold others' objects, so the stack does not come to own it unasked.
  if (item.role === "patch" || (isNamespace(item.id) && !isOurs && item.takeOver === "no"))
    return { ...stepTowards(item, live, patchInto(isOurs ? disown(live) : live, item.manifest, stack)), patches: true };

  const desired = mergeInto(hasPatch(live, stack) ? unpatch(live, stack) : live, item.manifest, stack, {
    autoscaled: item.role === "owned" && item.autoscaled,
    strict: item.strict,
  });
  if (isOurs) return stepTowards(item, live, desired);
  const owner = ownerOf(live);
  return stepFor(item, "adopt", {
    live,
    desired,
    deferred: live.apiVersion !== apiVersion,
    reasons: owner ? [{ type: "taken-from", owner }] : [],
    problem: owner && item.takeOver === "no" ? ownedElsewhere(item, live, owner, stack) : undefined,
  });
}

/** Whether the step takes in an object that the stack does not own yet, by update or by replacement. */
export function isAdoption({ live, patches }: Step, stack: Stack): boolean {
  return live !== undefined && !patches && !isOwnedBy(live, stack);
}

/** Whether the step adopts an object that nobody owns, which needs `--adopt` or a yes. */
export function adoptsUnowned(step: Step, stack: Stack): boolean {
  return step.live !== undefined && isAdoption(step, stack) && !ownerOf(step.live) && step.item.takeOver === "no";
}

function stepTowards(item: Step["item"], live: KubeObject, desired: KubeObject): Step {
  return equal(live, desired) ? stepFor(item, "unchanged", { live }) : stepFor(item, "update", { live, desired });
}

function stepForMissing(item: Step["item"], { stack, entry }: StepFacts): Step {
  if (item.role === "patch")
    return stepFor(item, "update", { patches: true, deferred: true, unverified: { type: "patched-object-missing" } });
  if (hasRun(item, entry)) return stepFor(item, "unchanged", { reasons: [{ type: "job-ended", ending: "completed" }] });
  const wasDeleted = entry?.role === "owned" && entry.written && !entry.jobRun;
  const reasons: Reason[] = wasDeleted ? [{ type: "deleted-outside" }] : [];
  return stepFor(item, "create", { desired: objectToCreate(item.manifest, stack), reasons });
}

function stepForUnreadable(
  item: Step["item"],
  { problem, forbidden }: LiveState & { state: "unknown" },
  { entry }: StepFacts,
): Step {
  // A user who is confined to one namespace may be unable to read the Namespace itself.
  const hasNothingToSet = isNamespace(item.id) && Object.keys(item.manifest.object.metadata).length === 1;
  if (forbidden && hasNothingToSet) return stepFor(item, "unchanged", { patches: true });
  const next =
    forbidden && item.role === "shared"
      ? advice`If others install the chart's CRDs, ${pass("skip-crds")}.`
      : problem.next;
  return stepFor(item, wasApplied(entry) ? "unchanged" : "update", {
    problem: { ...problem, source: item.manifest.source, next },
    unverified: forbidden ? { type: "read-forbidden" } : undefined,
  });
}

function ownedElsewhere({ id, manifest }: DesiredObject, live: KubeObject, owner: OtherOwner, stack: Stack): Problem {
  const release = helmReleaseOf(live);
  const message = `It already exists and belongs to ${ownerText(owner)}.`;
  const problem = { object: id, source: manifest.source, message };
  // The chart is rendered as this very release. If Helm's record stayed, helm uninstall would delete the stack's objects.
  if (manifest.fromChart && release === `${stack.namespace}/${stack.name}`) {
    const value = `helm/${release}`;
    const next = advice`To move the release here, ${pass("take-over", value)}.`;
    return { ...problem, next, remedy: { option: "take-over", value } };
  }
  const whole = release ? advice` To take the whole release, ${pass("take-over", `helm/${release}`)}.` : "";
  return {
    ...problem,
    next:
      owner.type === "stack"
        ? advice`Other paths, or another Terraform workspace, make another stack. If you meant that one, ${pass("name", owner.stack.name)} -n ${owner.stack.namespace}. To split that stack instead, ${pass("take-over")}.`
        : advice`To set only some of its fields, annotate the manifest with tfk8s.io/mode: patch. To move it here, make its owner let go of it and ${pass("take-over")}.${whole}`,
    remedy: { option: "take-over", value: nameOf(id) },
  };
}
