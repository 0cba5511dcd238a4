// Joins impact.ts, which finds what a write would delete, with policy.ts, which says whether it may, and corrects the plan.
import { advice, pass } from "../../model/advice.ts";
import { isCluster } from "../../model/cluster-api.ts";
import type { Problem } from "../../model/errors.ts";
import {
  isEmptyImpact,
  namesIn,
  NO_IMPACT,
  protectedIn,
  type DestructiveWrite,
  type Impact,
  type Listing,
} from "../../model/impact.ts";
import { at, stringAt } from "../../model/json.ts";
import {
  crdId,
  destroysResource,
  erasedWithClaim,
  isClaim,
  isContainer,
  isCrd,
  isVolume,
  takesClaimsAlong,
} from "../../model/kinds.ts";
import { REPLACE } from "../../model/marks.ts";
import { idOf, keyOf, nameOf, uidOf, type KubeObject } from "../../model/object.ts";
import { planOf, stepFor, type Draft, type Plan, type Removal, type Step } from "../../model/plan.ts";
import type { Reason } from "../../model/reason.ts";
import { resolverOf, tryResolve, type RestMapper } from "../../model/reference.ts";
import type { Stack } from "../../model/stack.ts";
import { collectedText, noteOf, protectedText, reattachedText, someOf } from "../../model/reason-text.ts";
import { confirmDeletions, type AllowDelete } from "./confirmations.ts";
import { writeOfRemoval, writeOfStep } from "./destructive-writes.ts";
import { impactOf } from "./impact.ts";
import { afterUpdates, graphOf, type ObjectGraph } from "./object-graph.ts";
import { judge, type Consent, type JudgedWrite } from "./policy.ts";
import { hasChangedHands } from "./removals.ts";

export function verdictOn(write: DestructiveWrite, graph: ObjectGraph, consent: Consent): JudgedWrite {
  const impact = impactOf(write, graph);
  return { write, impact, ...judge(write, impact, consent) };
}

export const NOTHING_ALLOWED: AllowDelete = { keys: new Set(), tokens: [] };

/** Reads the values of `--allow-delete`. One that names no known object is ignored, since it may have been deleted. */
export function allowedBy(texts: string[], mapper: RestMapper): AllowDelete {
  const resolve = resolverOf(mapper);
  return {
    keys: new Set(texts.flatMap((text) => tryResolve(resolve, text) ?? []).map(keyOf)),
    tokens: texts.filter((text) => !text.includes("/")),
  };
}

export function writesOf(draft: Draft, stack: Stack): DestructiveWrite[] {
  return [
    ...draft.removals.flatMap((removal) => writeOfRemoval(removal, draft, stack) ?? []),
    ...draft.steps.flatMap((step) => writeOfStep(step, stack) ?? []),
  ];
}

/** Completes a draft with the verdict on each of its destructive writes, and the consent that is still needed. */
export function judgePlan(draft: Draft, listing: Listing, stack: Stack, allow: AllowDelete): Plan {
  const foreseen = afterUpdates(listing, draft);
  const verdicts = new Map<string, JudgedWrite>();
  let { steps, removals } = draft;

  /** Judges the writes to Namespaces and CRDs, or all the others. True if one more object stays, which changes their impact. */
  function judgeAll(containers: boolean): boolean {
    const graph = graphOf(foreseen, { ...draft, steps, removals }, stack);
    const ask = (write: DestructiveWrite | undefined, flagged?: boolean): JudgedWrite | undefined => {
      if (!write || isContainer(write.id) !== containers) return undefined;
      const verdict = verdictOn(write, graph, { allowed: allow.keys.has(keyOf(write.id)), flagged });
      verdicts.set(keyOf(write.id), verdict);
      return verdict;
    };
    const before = removals;
    removals = draft.removals.map((removal, i) => {
      const last = before[i] ?? removal;
      const verdict = last.action === removal.action ? ask(writeOfRemoval(removal, draft, stack)) : undefined;
      return verdict ? removalAfter({ ...removal, allowed: allow.keys.has(removal.key) }, verdict, draft) : last;
    });
    steps = draft.steps.map((step, i) => {
      const verdict = ask(writeOfStep(step, stack), step.action === "replace" && step.item.replace);
      return verdict ? stepAfter({ ...step, allowed: allow.keys.has(step.item.key) }, verdict) : (steps[i] ?? step);
    });
    return removals.some(({ action }, i) => action !== before[i]?.action);
  }
  // Namespaces and CRDs come second: an object that another deletion takes along no longer keeps them from going.
  if (writesOf(draft, stack).length > 0) for (const containers of [false, true]) while (judgeAll(containers));

  const confirmation = confirmDeletions({ ...draft, steps, removals }, [...verdicts.values()], stack, allow);
  const plan = { ...draft, steps: afterReplacedCrds(steps), removals: withThoseTakenAlong(removals, steps) };
  return {
    ...planOf(plan),
    listing,
    dataLost: dataLostIn(plan, foreseen),
    warnings: draft.removals.filter(hasChangedHands).map((removal) => ({
      object: removal.entry.id,
      text: `It is left in the cluster, since ${noteOf(removal)}.`,
    })),
    confirmations: confirmation ? [confirmation] : [],
  };
}

/** An object that would be kept, but goes with one that `--allow-delete` names, must not be reported as kept. */
function withThoseTakenAlong(removals: Removal[], steps: Step[]): Removal[] {
  const takers = new Map<string, KubeObject>();
  for (const { allowed, impact, live } of [...removals, ...steps])
    for (const { uid, detachFrom } of allowed && impact ? impact.dependents : [])
      if (live && !detachFrom) takers.set(uid, live);
  return removals.map((removal) => {
    const taker = removal.action !== "delete" && removal.action !== "unpatch" && takers.get(uidOf(removal.live ?? {}));
    if (!taker) return removal;
    return {
      ...removal,
      action: "delete",
      allowed: true,
      reasons: [{ type: "goes-with", id: idOf(taker) }, ...removal.reasons],
    };
  });
}

/** Deleting a CRD deletes its objects, so those in the manifests are created again. */
function afterReplacedCrds(steps: Step[]): Step[] {
  const replaced = steps.filter(({ action, item }) => action === "replace" && isCrd(item.id));
  const crds = new Map(replaced.map((step) => [step.item.key, step]));
  return steps.map((step) => {
    const crd = crds.size > 0 && crds.get(keyOf(crdId(step.item.resource)));
    if (!crd) return step;
    const changesScope = at(crd.live, "spec", "scope") !== at(crd.desired, "spec", "scope");
    return stepFor(step.item, "create", { deferred: true, reasons: [{ type: "crd-replaced", changesScope }] });
  });
}

/**
 * The names of what goes with its data: Cluster API's Clusters, bridged objects that destroy a resource, and claims and
 * volumes unless the volume is known to be retained.
 */
function dataLostIn({ steps, removals }: Draft, { objects }: Listing): string[] {
  const retained = new Set(
    [...new Map(objects.map((object) => [uidOf(object), object])).values()]
      .filter((object) => isVolume(idOf(object)) && !erasedWithClaim(object))
      .flatMap((volume) => [uidOf(volume), stringAt(volume, "spec", "claimRef", "uid")]),
  );
  const destroying = new Set(
    [...objects, ...[...removals, ...steps].flatMap(({ live }) => live ?? [])].filter(destroysResource).map(uidOf),
  );
  const taken = (impact?: Impact): Impact["dependents"] => impact?.dependents.filter((one) => !one.detachFrom) ?? [];
  const gone = [...removals, ...steps].flatMap(({ action, live, impact }) => [
    ...(live && (action === "delete" || action === "replace") ? [{ id: idOf(live), uid: uidOf(live) }] : []),
    ...taken(impact),
  ]);
  const lost = gone.filter(
    ({ id, uid }) => ((isClaim(id) || isVolume(id)) && !retained.has(uid)) || destroying.has(uid) || isCluster(id),
  );
  return [...new Set(lost.map(({ id }) => nameOf(id)))].sort();
}

const VERBS = {
  create: "created",
  update: "updated",
  replace: "replaced",
  "scale-down": "scaled down",
  prune: "pruned",
  destroy: "deleted",
};

/** The removal as the verdict leaves it. A refused one stays in a stack that goes on, so that consent can come later. */
export function removalAfter(removal: Removal, verdict: JudgedWrite, { staying }: Pick<Plan, "staying">): Removal {
  const { impact, decision } = verdict;
  if (decision === "defer")
    return { ...removal, impact: NO_IMPACT, reasons: [{ type: "may-be-emptied", contents: impact }] };
  if (decision === "refuse") {
    const action = staying.length > 0 || removal.cause.type === "absent" ? "retain" : "orphan";
    return { ...removal, action, impact: undefined, reasons: [reasonNotToRemove(verdict)] };
  }
  return {
    ...removal,
    impact,
    reasons: [...(removal.action === "unpatch" ? removal.reasons : []), ...cascadeOf(verdict)],
  };
}

function reasonNotToRemove({ write, impact, reason, cause }: JudgedWrite): Reason {
  if (reason === "self") return { type: "would-be-collected", impact: cause };
  if (isContainer(write.id)) return { type: "not-empty", contents: reason === "kept" ? impact : cause };
  if (reason === "reattached") return { type: "owner-reference-returns", dependents: cause };
  return { type: "would-take-along", protected: cause };
}

function stepAfter(step: Step, verdict: JudgedWrite): Step {
  const problem = verdict.decision === "refuse" ? refusalFor(verdict, step) : undefined;
  return {
    ...step,
    impact: verdict.impact,
    reasons: [...step.reasons, ...cascadeOf(verdict)],
    problem: step.problem ?? problem,
  };
}

/** The reason that tells what a write loses or detaches. There is none if it does neither. */
function cascadeOf({ write, impact }: JudgedWrite): Reason[] {
  const lost = protectedIn(impact, ({ requested }) => !requested || write.type === "scale-down");
  const detached = impact.dependents.flatMap(({ id, detachFrom }) => (detachFrom ? id : []));
  return isEmptyImpact(lost) && detached.length === 0 ? [] : [{ type: "cascade", write: write.type, lost, detached }];
}

/** Why a write is not sent, and how to go ahead. */
export function refusalFor({ write, impact, reason, cause }: JudgedWrite, step?: Step): Problem {
  const about = { object: write.id, source: step?.item.manifest.source };
  const verb = VERBS[write.type];
  if (reason === "self") {
    const keepVolume =
      write.type === "update" ? "Set its persistentVolumeReclaimPolicy to Retain" : "Take out spec.claimRef.uid";
    const fix = cause.dependents[0]?.via === "volume" ? keepVolume : "Take out metadata.ownerReferences";
    return {
      ...about,
      message: `It is not ${verb}, because ${collectedText(cause)}.`,
      next: advice`${fix} in the manifest. Or, to lose it, ${pass("allow-delete")}.`,
      remedy: { option: "allow-delete", value: nameOf(write.id) },
    };
  }
  if (reason === "unapproved")
    return {
      ...about,
      message: `It is not ${verb}, because that would now delete ${someOf(namesIn(cause))}, which the plan did not show.`,
      next: "Run again, and review the new plan.",
    };
  if (reason === "reattached")
    return {
      ...about,
      message: `It is not ${verb}, because that would delete ${reattachedText(cause)}.`,
      next: "Stop that controller, or delete the owner with kubectl delete --cascade=orphan. Then run again.",
    };
  if (reason === "takes-data")
    return {
      ...about,
      message: `${step && noteOf(step)}, and a replacement would take along ${someOf(namesIn(cause))}.`,
      next: advice`Undo the change, or ${pass("replace")}. The data that it holds is then lost, so ${REPLACE} is not enough.`,
      remedy: { option: "replace", value: nameOf(write.id) },
    };
  const count = namesIn(impact).length;
  const all = count > 1 ? `all ${count} objects that would go` : "it all the same";
  return {
    ...about,
    message: `It is not ${verb}, because that would delete ${protectedText(cause)}.`,
    next: advice`${wayToKeep(write, cause)} Or, to lose ${all}, ${pass("allow-delete")}.`,
    remedy: { option: "allow-delete", value: nameOf(write.id) },
  };
}

function wayToKeep({ type, id, live }: DestructiveWrite, { dependents }: Impact): string {
  const isOwned = dependents.some(({ id, via }) => isClaim(id) && via === "owner");
  if (type === "scale-down" && !isOwned) return "To keep the claims, set whenScaled: Retain.";
  if (isContainer(id)) return "Undo the change.";
  if (dependents.length > 0 && dependents.every(({ via }) => via === "volume"))
    return "To keep a volume, set its persistentVolumeReclaimPolicy to Retain first.";
  const detach = "remove its owner from its metadata.ownerReferences";
  if (type === "update" || type === "scale-down" || !takesClaimsAlong(live)) return `To keep one, ${detach}.`;
  // The controller updates only the claims of Pods that exist, so one that was scaled away keeps its owner.
  const also = isOwned ? ` For a claim whose Pod was scaled away, also ${detach}.` : "";
  return `To keep the claims, undo the change, apply with whenDeleted: Retain, and then make the change again.${also}`;
}
