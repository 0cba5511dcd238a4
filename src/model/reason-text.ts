// The words for typed reasons. Plans print them, and so do the errors that the engine makes.
import { counted } from "./collections.ts";
import { isEmptyImpact, mustBeKept, namesIn, protectedIn, type Impact } from "./impact.ts";
import { KEEP } from "./marks.ts";
import { nameOf } from "./object.ts";
import type { JobEnding } from "./observation.ts";
import type { HookProtection, OtherOwner, Reason, Unverified } from "./reason.ts";

const NAMED_IN_A_NOTE = 5;

const JOB_ENDINGS: Record<JobEnding, string> = {
  completed: "it ran and removed itself",
  failed: "its last run failed",
  deleted: "it was deleted before it finished",
  unknown: "nobody saw how its last run ended",
};
const UNDONE = { restored: "rolled back", deleted: "deleted again", left: "not rolled back" };
const WHY_PROTECTED = { marked: "marked to be kept", desired: "still in the stack", kept: "which this run keeps" };

/** All the reasons of one object as a single phrase. Undefined if they need no words. */
export function noteOf({ reasons }: { reasons: Reason[] }): string | undefined {
  // The plan shows an object that was deleted outside tfk8s as drift.
  const worded = reasons.filter((reason) => reason.type !== "deleted-outside");
  const phrases = worded.map((reason, i) => jointBetween(worded[i - 1], reason) + reasonText(reason));
  return phrases.join("") || undefined;
}

function jointBetween(previous: Reason | undefined, next: Reason): string {
  if (!previous) return "";
  if (previous.type === "hook-runs" || previous.type === "hook-recorded") return ": ";
  if (previous.type === "must-be-absent") return "; ";
  if (previous.type === "goes-with") return ", though ";
  return next.type === "cascade" && next.write === "replace" ? ", so it is deleted " : ", and ";
}

export function reasonText(reason: Reason): string {
  switch (reason.type) {
    case "deleted-outside":
      return "deleted outside tfk8s";
    case "still-terminating":
      return "once the old one has finished terminating";
    case "taken-from":
      return `from ${ownerText(reason.owner)}`;
    case "only-last-applied-changes":
      return reason.removesKubectlAnnotation
        ? "kubectl has applied it too, and only its record is removed"
        : "only tfk8s's record of the manifest changes";
    case "immutable":
      return `${reason.fields.join(", ")} cannot be changed in place`;
    case "update-refused":
      return "the server refuses to update it";
    case "crd-replaced":
      return `its CRD is replaced${reason.changesScope ? " with another scope, so this takes a second apply" : ""}`;
    case "job-ended":
      return JOB_ENDINGS[reason.ending];
    case "hook-runs":
      return `${reason.event} hook`;
    case "hook-recorded":
      return `${reason.events.join(", ")} hook, which does not run now`;
    case "hook-still-running":
      return "it is still running, and is waited for";
    case "hook-recreated":
      return "the old one is deleted first";
    case "hook-not-recreated":
      return `not deleted first, since ${hookProtectionText(reason.because)}`;
    case "must-be-absent":
      return "it must be absent";
    case "patch-undone":
      return `the fields that this stack set are taken back${reason.staysMarked ? ", but it stays marked to be kept" : ""}`;
    case "only-patched":
      return "this stack only patched it";
    case "keep-mark":
      return `marked ${reason.mark}`;
    case "new-owner":
      return `it now belongs to ${ownerText(reason.owner)}`;
    case "labels-lost":
      return "it has lost this stack's labels";
    case "forgotten":
      return "no longer managed";
    case "gets-keep-mark": {
      const risk = reason.atRiskFrom;
      return `marked ${KEEP} since ${"ownerKind" in risk ? `the ${risk.ownerKind} that owns it` : nameOf(risk)} could take it along`;
    }
    case "still-needed":
      return "the stack still needs it";
    case "shared-crd":
      return "it is from a chart's crds/, and shared";
    case "hook-secret":
      return "it is a hook's Secret, which Helm leaves too";
    case "helm-record":
      return `Helm's record of the release ${reason.release}`;
    case "cascade":
      return cascadeText(reason);
    case "goes-with":
      return `with ${nameOf(reason.id)}`;
    case "may-be-emptied":
      return `kept instead if it then still holds ${contentsText(reason.contents)}`;
    case "not-empty":
      return `it still holds ${contentsText(reason.contents)}`;
    case "would-take-along":
      return `it would take along ${protectedText(reason.protected)}`;
    case "owner-reference-returns":
      return `it would take along ${reattachedText(reason.dependents)}`;
    case "would-be-collected":
      return `with the patch taken back, ${collectedText(reason.impact)}`;
    case "undone":
      return UNDONE[reason.result];
    case "stored":
      return reason.text;
  }
}

export function unverifiedText(unverified: Unverified): string {
  const lowerFirst = (text: string): string => text.charAt(0).toLowerCase() + text.slice(1);
  switch (unverified.type) {
    case "unknown-values":
      return "some of it is not known until apply";
    case "crd-changes-in-other-stack":
      return "another stack changes a CRD of its group first";
    case "render-unreadable":
      return "this user may not read the chart's stored render";
    case "kind-not-served":
      return "the server does not serve its kind yet";
    case "version-not-served":
      return `the server does not serve ${unverified.apiVersion} yet`;
    case "patched-object-missing":
      return "it does not exist yet, so apply waits for it";
    case "read-forbidden":
      return "this user may not read it";
    case "read-failed":
      return "it cannot be read at present";
    case "restart-source-unreadable":
      return `${nameOf(unverified.id)}, which restarts it, cannot be read`;
    case "dry-run-forbidden":
      return "this user may not dry-run it";
    case "dry-run-failed":
      return `the dry run failed: ${lowerFirst(unverified.problem.message)}`;
    case "crd-changes":
      return "its CRD changes in this run";
    case "rejected-until-other-writes":
      return `as things stand, ${lowerFirst([unverified.problem.message, ...(unverified.problem.details ?? [])].join(" "))}`;
    case "job-ending-unknown":
      return "it is gone, and nobody saw whether it completed";
  }
}

export function ownerText(owner: OtherOwner): string {
  if (owner.type === "stack") return `the tfk8s stack ${owner.stack.name} in namespace ${owner.stack.namespace}`;
  return `the ${owner.type === "controller" ? owner.kind : owner.type} ${owner.name}`;
}

export function hookProtectionText(protection: HookProtection): string {
  if (protection.type === "keep-mark") return `it is marked ${protection.mark}`;
  return protection.type === "holds-data" ? "it holds data" : "it holds keys of its own";
}

/** The first few names, and a count of the rest. */
export function someOf(names: string[]): string {
  const rest = names.length - NAMED_IN_A_NOTE;
  return names.slice(0, NAMED_IN_A_NOTE).join(", ") + (rest > 0 ? ` and ${counted(rest, "other")}` : "");
}

/** `with PersistentVolumeClaim/shop/data`, and the objects that lose an owner reference so that they stay. */
function cascadeText({ write, lost, detached }: Reason & { type: "cascade" }): string {
  const kept = protectedIn({ ...lost, unlisted: [] }, mustBeKept);
  const others = protectedIn(lost, (dependent) => !mustBeKept(dependent));
  const names = [!isEmptyImpact(others) && someOf(namesIn(others)), !isEmptyImpact(kept) && protectedText(kept)].filter(
    Boolean,
  );
  const isSelf = write === "update" || write === "create";
  const lead = write === "scale-down" ? "scaling down deletes" : isSelf ? "that deletes" : "with";
  const parts = [
    names.length > 0 && `${lead} ${names.join(", and ")}`,
    detached.length > 0 && `without ${someOf(detached.map(nameOf).sort())}, whose owner reference is removed`,
  ];
  return parts.filter(Boolean).join("; ");
}

/** For an object that Kubernetes would delete as soon as it is written. */
export function collectedText({ dependents }: Impact): string {
  const isErased = dependents[0]?.via === "volume";
  return `Kubernetes would ${isErased ? "erase it, for lack of its claim" : "delete it, for lack of the owners that it names"}`;
}

export function reattachedText(impact: Impact): string {
  return `${someOf(namesIn(impact))}, whose owner reference a controller keeps putting back`;
}

/** The dependents that must be kept, each group with its reason. */
export function protectedText({ dependents, unlisted }: Impact): string {
  const parts = Object.entries(WHY_PROTECTED).flatMap(([protection, why]) => {
    const names = namesIn({ dependents: dependents.filter((one) => one.protection === protection), unlisted: [] });
    return names.length > 0 ? `${someOf(names)}, ${why}` : [];
  });
  return parts.join(", and ") || (unlisted.length > 0 ? "claims that cannot be listed" : "");
}

/** A claim stands for its volume, unless the volume is what must be kept. */
function contentsText(impact: Impact): string {
  const named = protectedIn(impact, (dependent) => dependent.via !== "volume" || mustBeKept(dependent));
  return someOf(namesIn(isEmptyImpact(named) ? impact : named));
}
