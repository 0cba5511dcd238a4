import { at, equal, listAt, stringAt, type Json } from "../model/json.ts";
import { isCustom } from "../model/kinds.ts";
import { FIELD_MANAGER, WAIT } from "../model/marks.ts";
import {
  annotationOf,
  groupKind,
  idOf,
  isTerminating,
  versionOf,
  type KubeObject,
  type ObjectId,
} from "../model/object.ts";
import type { Target } from "../model/observation.ts";
import { hasObserved, inputsOf } from "./bridged.ts";
import { sumsUpMachines } from "./cluster-api.ts";
import { readinessOf } from "./rules.ts";
import { hasRecentStatus, isReadyOnceStarted } from "./uptime.ts";
import { APPLIED, conditionOf, failed, isCurrent, READY, UNSEEN, waiting, type Verdict } from "./verdict.ts";
import { isNoWait } from "./wait-rule.ts";
import { PAUSED, PAUSED_BY_OTHERS } from "./workloads.ts";

/** One object whose readiness a run waits for. */
export interface Rollout extends Target {
  /** The write's answer, or what was read for an unchanged object. Someone else's object has none. */
  known?: KubeObject;
  /** This run has written it. */
  written?: boolean;
  /** The write left its generation as it was, so its status still holds. */
  sameSpec?: boolean;
  /** The change is to the workload that it rolls out, which leaves its own generation as it was. */
  workloadChanged?: boolean;
  /** The change is an earlier run's, made at this time of the server's, and the status is no newer. */
  changedAt?: number;
  /** The Secrets and objects of this run from which a bridged object takes arguments. A change to one leaves its generation as it was. */
  inputs?: KubeObject[];
  /** The manifest's `tfk8s.io/wait`, which overrides the live one: patched objects do not carry it. */
  wait?: string;
  /** True unless the manifest sets `spec.paused`. */
  mustRoll?: boolean;
  /** What goes ahead once it is ready. */
  gates?: "dependant" | "prune";
}

/** What the waiter knows beside the object itself. */
export interface WaitContext {
  /** When the operation started, by the server's clock. */
  startedAt: number;
  /** For how long a controller could have answered: the time since the run's other workloads were last starting. */
  quietFor: number;
  /** The run has changed something, which may fix a failure from before it. */
  hasWrites: boolean;
  /** It is a claim that will not be bound before a Pod uses it. */
  awaitsConsumer: boolean;
  /** For Cluster API: why the objects that it sums up were not done, when it had this resourceVersion. */
  machines?: { version: string; unfinished: string | undefined };
  /** This run has seen a crash in a Pod that had been ready, so the workload's probe may pass between two crashes. */
  crashedAfterReady?: boolean;
  /** The verdict on a workload that is ready by its own status, but has no probe or has crashed. It comes from the Pods. */
  uptime: Verdict;
  /** The run's time is up, so this is the last verdict. */
  isOverdue: boolean;
}

/** Judges an object, or its absence after the state `last`. A wait ends at the first verdict other than `waiting`. */
export type Predicate = (live: KubeObject | undefined, context: WaitContext, last: KubeObject | undefined) => Verdict;

/** Waiting, but only until the controller's grace period ends. */
export const UNANSWERED: Verdict = { ...UNSEEN };

const WORKLOAD_FIELDS = new Map([
  ["Canary.flagger.app", "targetRef"],
  ["Rollout.argoproj.io", "workloadRef"],
]);
const BRIEF_CONTROLLER_GRACE_PERIOD = 3000;
const CONTROLLER_GRACE_PERIOD = 30_000;
// Flagger looks at its target once in each analysis interval, a minute by default.
const CANARY_GRACE_PERIOD = 90_000;

/** Judges the successive states of one object. A status from before the run's write is no evidence. */
export function isReady(rollout: Rollout): Predicate {
  const { id, resource, known, written, sameSpec, mustRoll, workloadChanged = false } = rollout;
  const rule = rollout.wait ?? annotationOf(known ?? {}, WAIT);
  const mayGetStatus = isCustom(id.group) && !isNoWait(rule) && (resource.hasStatus || known?.status !== undefined);
  // Someone else's object may be as new as one that this run wrote.
  const isNew = !known || workloadChanged || (written === true && !sameSpec);
  let expectsAnswer = mayGetStatus && (rollout.changedAt === undefined ? isNew : rollout.gates !== undefined);
  const before = expectsAnswer && known ? readinessOf(known, rule) : APPLIED;
  let first: KubeObject | undefined;

  return (live, context, last) => {
    if (!live) return absent(last);
    first ??= live;
    const verdict = readinessOf(live, rule);
    expectsAnswer &&= verdict.state === before.state && (workloadChanged || !reportsGeneration(live));
    if (verdict.state === "waiting")
      return context.awaitsConsumer && (rule ?? annotationOf(live, WAIT)) === undefined ? READY : verdict;
    if (isTerminating(live)) return verdict;
    const isReadyByKind = verdict === READY && (rule ?? annotationOf(live, WAIT)) === undefined;
    if (isReadyByKind && sumsUpMachines(live)) {
      if (context.machines?.unfinished) return waiting(context.machines.unfinished);
      if (context.machines?.version !== versionOf(live)) return waiting("its machines are being checked");
    }
    const isUnproven = isReadyOnceStarted(live) && (written || hasRecentStatus(live, context.startedAt));
    if (isReadyByKind && (isUnproven || (context.crashedAfterReady && live.kind !== "Job"))) return context.uptime;
    if (verdict === PAUSED && mustRoll) return PAUSED_BY_OTHERS;
    const unseen = isNoWait(rule) ? undefined : rollout.inputs?.find((secret) => !hasObserved(live, secret));
    if (unseen) return waiting(`the bridge has not seen the change to the ${unseen.kind} ${unseen.metadata.name} yet`);
    if (expectsAnswer) return withoutAnswer(live, verdict, rollout, context);
    // The fix for a bridged object may be in a Secret that something else is about to write.
    const mayBeFixed = verdict.state === "failed" && context.hasWrites && inputsOf(live).length > 0;
    const isUnchanged = equal(live.status, first.status) && (!written || sameSpec === true);
    if (mayBeFixed && isUnchanged && context.quietFor < BRIEF_CONTROLLER_GRACE_PERIOD && !context.isOverdue)
      return UNANSWERED;
    // A Deployment keeps saying that it passed its deadline until its Pods make progress again.
    const isOldFailure =
      verdict.state === "failed" &&
      groupKind(id) === "Deployment.apps" &&
      equal(conditionOf(live, "Progressing"), conditionOf(first, "Progressing"));
    return isOldFailure && context.hasWrites && !context.isOverdue ? waiting(verdict.reason) : verdict;
  };
}

/** The workload whose changes a Flagger Canary, or an Argo Rollout with a `workloadRef`, rolls out. */
export function workloadOf(object: KubeObject): ObjectId | undefined {
  const id = idOf(object);
  const field = WORKLOAD_FIELDS.get(groupKind(id));
  const [kind, name] = ["kind", "name"].map((key) => field && stringAt(object, "spec", field, key));
  return kind && name ? { group: "apps", kind, namespace: id.namespace, name } : undefined;
}

/** When tfk8s last wrote `changed`, if the status of `live` is no newer. The server keeps both times to the second. */
export function unansweredSince(live: KubeObject, changed: KubeObject | undefined): number | undefined {
  // Whatever status an object has in its first generation speaks of that one.
  if (!changed || (changed.metadata.generation === 1 && live.status !== undefined)) return undefined;
  const lastWrite = (object: KubeObject, counts: (entry: Json) => boolean): number =>
    Math.max(
      ...listAt(object.metadata, "managedFields")
        .filter(counts)
        .map((entry) => Date.parse(stringAt(entry, "time") ?? "") || 0),
    );
  const written = lastWrite(changed, (entry) => at(entry, "manager") === FIELD_MANAGER);
  const answered = lastWrite(live, (entry) => at(entry, "fieldsV1", "f:status") !== undefined);
  return written > 0 && written >= answered ? written : undefined;
}

function reportsGeneration(live: KubeObject): boolean {
  const reports = [live.status, ...listAt(live, "status", "conditions")];
  return reports.some((report) => isCurrent(live, report) === true);
}

/** The verdict on a custom resource whose controller has said nothing since the write. */
function withoutAnswer(
  live: KubeObject,
  old: Verdict,
  { gates, workloadChanged }: Rollout,
  context: WaitContext,
): Verdict {
  const { startedAt, quietFor, isOverdue } = context;
  const age = startedAt - Date.parse(stringAt(live.metadata, "creationTimestamp") ?? "");
  // It had gone without a verdict for a whole grace period before this run, so its kind never gets one.
  if (old.state === "applied" && age > CONTROLLER_GRACE_PERIOD) return old;
  const usual = gates || old.state === "failed" ? CONTROLLER_GRACE_PERIOD : BRIEF_CONTROLLER_GRACE_PERIOD;
  const gracePeriod = workloadChanged ? CANARY_GRACE_PERIOD : usual;
  if (quietFor < gracePeriod && !isOverdue) return UNANSWERED;
  if (old.state === "failed") return old;
  if (quietFor < gracePeriod && (gates || workloadChanged)) return UNSEEN;
  return old.state === "ready" ? { ...APPLIED, reason: "its status is older than this change" } : old;
}

/** A predicate that the object exists and passes `check`. */
export function exists(check: (live: KubeObject) => Verdict = () => READY): Predicate {
  return (live, _, last) => (live ? check(live) : absent(last));
}

/** The verdict on an object that is not there, given its last state. */
function absent(last: KubeObject | undefined): Verdict {
  if (last === undefined) return waiting("it does not exist yet");
  return last.kind === "Job"
    ? failed(
        "it was deleted before it was seen to finish",
        "Check whether it ran. If it removes itself, raise its ttlSecondsAfterFinished.",
      )
    : failed("it was deleted while tfk8s waited for it", "Find out what deleted it, and apply again.");
}
