import { disown, mergeInto, objectToCreate } from "../../merge/apply.ts";
import { hasPatch, patchInto, unpatch } from "../../merge/patch-mode.ts";
import { advice, pass } from "../../model/advice.ts";
import type { Problem } from "../../model/errors.ts";
import type { Entry } from "../../model/inventory.ts";
import { equal } from "../../model/json.ts";
import { isNamespace } from "../../model/kinds.ts";
import { isOwnedBy, stackOf } from "../../model/marks.ts";
import { isTerminating, nameOf, type KubeObject } from "../../model/object.ts";
import { liveIn, type LiveState } from "../../model/observation.ts";
import type { DesiredObject, Step } from "../../model/plan.ts";
import type { Stack } from "../../model/stack.ts";
import { decideChartCrd } from "./chart-crds.ts";
import { helmReleaseOf, ownerOf } from "./owners.ts";

export interface Situation {
  stack: Stack;
  entry?: Entry;
  takeOver: boolean;
  autoscaled?: boolean;
}

/** What to do with one manifest, given what the cluster holds. Also asked again when that changes mid-run. */
export function decide(item: DesiredObject, liveState: LiveState, situation: Situation): Step {
  if (liveState.state === "unknown") return unreadable(item, liveState, situation);
  const { chartCrd } = item;
  if (chartCrd && !(liveState.state === "present" && isTerminating(liveState.object)))
    return decideChartCrd({ ...item, chartCrd }, liveIn(liveState), situation);
  if (liveState.state === "absent") return absent(item, situation);

  const { stack, takeOver, autoscaled = false } = situation;
  const live = liveState.object;
  const ours = isOwnedBy(live, stack);
  if (isTerminating(live) && !item.patch)
    return { item, action: "create", deferred: true, note: "once the old one has finished terminating" };
  if (live.apiVersion !== item.resource.apiVersion && ours) {
    return {
      item,
      action: "update",
      live,
      deferred: true,
      unverified: `the server does not serve ${item.resource.apiVersion} yet`,
    };
  }
  if (item.patch || (isNamespace(item.id) && !ours && !takeOver))
    return { ...towards(item, live, patchInto(ours ? disown(live) : live, item.manifest, stack)), shared: true };
  const desired = mergeInto(hasPatch(live, stack) ? unpatch(live, stack) : live, item.manifest, stack, {
    autoscaled,
    strict: item.strict,
  });
  if (ours) return { ...towards(item, live, desired), autoscaled };

  const owner = ownerOf(live);
  const step: Step = {
    item,
    action: "adopt",
    live,
    desired,
    autoscaled,
    deferred: live.apiVersion !== item.resource.apiVersion,
  };
  if (owner === undefined) return step;
  return { ...step, note: `from ${owner}`, problem: takeOver ? undefined : claimed(item, live, owner, stack) };
}

/** Whether the step takes in an object that the stack does not own yet, by update or by replacement. */
export function isAdoption({ live, shared }: Step, stack: Stack): boolean {
  return live !== undefined && !shared && !isOwnedBy(live, stack);
}

function towards(item: DesiredObject, live: KubeObject, desired: KubeObject): Step {
  return equal(live, desired) ? { item, action: "unchanged", live } : { item, action: "update", live, desired };
}

function absent(item: DesiredObject, { stack, entry }: Situation): Step {
  if (item.patch)
    return {
      item,
      action: "update",
      shared: true,
      deferred: true,
      unverified: "it does not exist yet, so apply waits for it",
    };
  if (entry?.ran !== undefined && entry.ran === item.runDigest)
    return { item, action: "unchanged", note: "it ran and removed itself" };
  const vanished =
    entry !== undefined && !entry.pending && !entry.patch && !entry.hook && !entry.absent && entry.ran === undefined;
  return { item, action: "create", desired: objectToCreate(item.manifest, stack), vanished };
}

function unreadable(
  item: DesiredObject,
  { problem, forbidden }: LiveState & { state: "unknown" },
  { entry }: Situation,
): Step {
  // A user confined to one namespace may well be unable to read the Namespace itself.
  const nothingToSet = isNamespace(item.id) && Object.keys(item.manifest.object.metadata).length === 1;
  if (forbidden && nothingToSet) return { item, action: "unchanged", shared: true };
  const skip = forbidden && item.chartCrd && advice`If others install the chart's CRDs, ${pass("skip-crds")}.`;
  const step: Step = {
    item,
    action: entry && !entry.pending ? "unchanged" : "update",
    problem: { ...problem, source: item.manifest.source, ...(skip && { next: skip }) },
  };
  return forbidden ? { ...step, unverified: "this user may not read it" } : step;
}

function claimed({ id, manifest }: DesiredObject, live: KubeObject, owner: string, stack: Stack): Problem {
  const other = stackOf(live);
  const release = helmReleaseOf(live);
  const problem = { object: id, source: manifest.source, message: `It already exists and belongs to ${owner}.` };
  // The chart is rendered as this very release. With Helm's record left, helm uninstall would delete the stack's objects.
  if (manifest.fromChart && release === `${stack.namespace}/${stack.name}`) {
    const value = `helm/${release}`;
    const next = advice`To move the release here, ${pass("take-over", value)}.`;
    return { ...problem, next, remedy: { option: "take-over", value } };
  }
  const whole = release ? advice` To take the whole release, ${pass("take-over", `helm/${release}`)}.` : "";
  return {
    ...problem,
    next: other
      ? advice`Other paths, or another Terraform workspace, make another stack. If you meant that one, ${pass("name", other.name)} -n ${other.namespace}. To split that stack instead, ${pass("take-over")}.`
      : advice`To set only some of its fields, annotate the manifest with tfk8s.io/mode: patch. To move it here, make its owner let go of it and ${pass("take-over")}.${whole}`,
    remedy: { option: "take-over", value: nameOf(id) },
  };
}
