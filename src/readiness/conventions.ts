// The rules for any custom resource, from the API conventions, kstatus and the habits of operators:
// https://github.com/kubernetes/community/blob/master/contributors/devel/sig-architecture/api-conventions.md#typical-status-properties
// https://github.com/kubernetes-sigs/cli-utils/blob/master/pkg/kstatus/README.md
import {
  at,
  entriesOf,
  isObject,
  numberAt,
  objectAt,
  scalarsOf,
  stringAt,
  type Json,
  type JsonObject,
} from "../model/json.ts";
import type { KubeObject } from "../model/object.ts";
import type { Readiness } from "../model/result.ts";
import {
  conditionsIn,
  conditionText,
  isFailure,
  isMinor,
  isNegative,
  isPositive,
  isSuperseded,
  meaningOf,
  meaningOfPhase,
  outweighs,
  reasonOf,
  type Condition,
} from "./conditions.ts";
import { APPLIED, failed, hasValue, idle, isCurrent, isStale, paused, READY, UNSEEN, waiting } from "./verdict.ts";

// The summary condition of an object is the first of these types that it has.
const SUMMARIES = ["ready", "available", "programmed", "healthy", "succeeded", "synced", "ack.resourcesynced"];
// Kinds that run to completion: for them, Running is not ready, and Failed is final.
const RUNS_ONCE = /^(?!.*(Cron|Schedule|Scaled)).*(Run|Job|Task|Workflow|Experiment|Build|Backup|Restore|Migration)$/;

/**
 * An error leaves an object waiting, since most controllers retry. It fails only on a state that is final by
 * convention.
 */
export function byConventions(object: KubeObject): Readiness {
  const status = objectAt(object, "status");
  const all = conditionsIn(status);
  const conditions = all.filter((condition) => !isStale(object, condition) && !isSuperseded(condition, all));
  const summary = SUMMARIES.flatMap((type) => all.filter((condition) => condition.type.toLowerCase() === type))[0];
  const isAllOld = all.length > 0 && conditions.length === 0 && !isCurrent(object, status);
  if (isStale(object, status) || isAllOld) return UNSEEN;

  const final = conditions.find(isFinal);
  if (final) return failed(conditionText(final));
  const phases = phasesOf(status);
  const phase = (pattern: RegExp): string | undefined => phases.find(([, word]) => pattern.test(word))?.[0];
  if (RUNS_ONCE.test(object.kind)) {
    const [ended, running] = [phase(/^(failed|error)$/i), phase(/^(running|started)$/i)];
    if (ended) return failed(phaseText(status, ended));
    if (running) return waiting(phaseText(status, running));
    const verdict = runByConditions(conditions);
    if (verdict) return verdict;
  }
  // Like a PersistentVolumeClaim, a KubeVirt volume may be provisioned only once something uses it.
  if (phase(/^(WaitForFirstConsumer|PendingPopulation)$/)) return READY;
  if (isStale(object, summary)) return UNSEEN;
  const stop = RUNS_ONCE.test(object.kind) ? undefined : stoppedOnPurpose(object, conditions, summary);
  if (stop) return stop;
  if (summary && !hasValue(summary, "True")) return waiting(conditionText(summary));

  // The more clearly an object reports that it is ready, the fewer of its other fields count, since they may be
  // optional or out of date.
  const saysReady = summary !== undefined && /^(ready|succeeded)$/i.test(summary.type);
  // An ACK status mirrors the AWS resource's, in which some parts stay pending for ever.
  const isMirror = summary?.type === "ACK.ResourceSynced";
  const hasGoodPhase = phases.some(([, word]) => meaningOfPhase(word) === "good");
  const against = conditions
    .filter((condition) => !((summary || hasGoodPhase) && isMinor(condition)))
    .find((condition) => (!saysReady || outweighs(condition, summary)) && isNegative(condition));
  const reason =
    (against && conditionText(against)) ??
    badPhase(status) ??
    (saysReady ? oldReplicas(object) : (missingReplicas(object) ?? badField(status))) ??
    (saysReady || hasGoodPhase || isMirror ? undefined : (reportedError(status) ?? badPart(object, status)));
  if (reason !== undefined) return waiting(reason);

  const pause = phase(/^paused$/i);
  if (pause) return paused(phaseText(status, pause));
  if (hasGoodPhase || conditions.some(isPositive) || status.ready === true || status.applied === true) return READY;
  const doubt = isBlank(status) ? "no condition yet" : badMessage(status);
  return doubt === undefined ? APPLIED : waiting(doubt);
}

/** The verdict on a run-to-completion object whose conditions say that it has failed, or only that it has started. */
function runByConditions(conditions: Condition[]): Readiness | undefined {
  const set = conditions.filter((condition) => hasValue(condition, "True"));
  const ended = set.find((one) => one.type === "Failed" || (/^Completed?$/.test(one.type) && isFailure(one)));
  if (ended) return failed(conditionText(ended));
  const last = set.at(-1);
  return last && set.every(({ type }) => /^(Created|Started|Running)$/.test(type))
    ? waiting(conditionText(last))
    : undefined;
}

/** The verdict on an object that is not ready because it was told to stop. Waiting would not change that. */
function stoppedOnPurpose(object: KubeObject, conditions: Condition[], summary?: Condition): Readiness | undefined {
  if (conditions.some(isFailure)) return undefined;
  // Such as Available=False for the reason Offline, with `offline: true` in the spec.
  const reason = hasValue(summary, "False") ? reasonOf(summary) : "";
  const isAsked = at(object, "spec", reason.charAt(0).toLowerCase() + reason.slice(1)) === true;
  if (isAsked && meaningOfPhase(reason) !== "busy") return idle("its manifest stops it");
  // Here only the status says that it is stopped, and it may start again. So it counts as paused, which does not allow
  // a prune.
  const saysStopped =
    conditions.some((one) => one.type === "Stopped" && hasValue(one, "True")) ||
    phasesOf(objectAt(object, "status")).some(([, word]) => /^stopped$/i.test(word));
  const against = conditions.filter(isNegative);
  const explainsAll = against.length > 0 && against.every((one) => reasonOf(one).endsWith("Stopped"));
  return saysStopped && explainsAll ? paused("it is stopped") : undefined;
}

function isFinal(condition: Condition): boolean {
  if (hasValue(condition, "True")) return /^(stalled|(\w+\.)?terminal)$/i.test(condition.type);
  if (!hasValue(condition, "False")) return false;
  // Only a run to completion, such as Tekton's, is over when its condition is False.
  if (/^succeeded$/i.test(condition.type)) return true;
  return /^progressing$/i.test(condition.type) && /^ProgressDeadlineExceeded$|Aborted$/.test(reasonOf(condition));
}

/** True if the status has a list of conditions, but no value anywhere yet. */
function isBlank(status: JsonObject): boolean {
  return Array.isArray(at(status, "conditions")) && !scalarsOf(status).some(Boolean);
}

// The functions below read the status fields other than conditions. Each returns the first sign that the object is not
// ready.

const MAIN_PHASE = /^(current|overall|printable)?(phase|state|status|health)$/i;
const ANY_PHASE = /(phase|state|status|health|result|compliant|progress|stage|robustness)$/i;
const GOOD_FLAG =
  /^(is)?(ready(ToUse)?|healthy|available|applied|synced|reconciled|succeeded|success|valid|provisioned|created|registered|initialized)$/i;
const ERROR = /^(last|reconcile|sync|validation)?(err|errors?|failure|problems)(message|msg|reason|description)?$/i;
const NO_ERROR = /^(none|<?nil>?|null|no errors?)$/i;
// Status fields that do not describe the object's present state: desired and past values, scheduled backups, and
// monitored things.
const NOT_THE_PRESENT =
  /desired|target|expected|previous|history|backup|monitor|alarm|^conditions$|^last(?!operation|error|update)/i;
const DEEPEST_PART = 3;

const READY_COUNTS = [
  "readyReplicas",
  "availableReplicas",
  "readyInstances",
  "availableNodes",
  "numberReady",
  "numberAvailable",
  "currentHealthy",
];
const UPDATED_COUNTS = [
  "updatedReplicas",
  "upToDateReplicas",
  "updatedReadyReplicas",
  "updatedNumberScheduled",
  "upToDateNodes",
];
const WANTED_COUNTS = ["desiredReplicas", "desiredNumberScheduled", "expectedNodes", "expectedMachines", "replicas"];

/** The fields such as `phase` or `state` that summarise a status, as `[key, word]`. */
export function phasesOf(status: JsonObject): [string, string][] {
  return textsOf(status).filter(([key]) => MAIN_PHASE.test(key));
}

export function phaseText(status: Json | undefined, key: string, path = key): string {
  const cause = ["message", `${key}Reason`, "reason"].map((field) => stringAt(status, field)).find(Boolean);
  return `its ${path} is ${stringAt(status, key)}${cause ? ` (${cause})` : ""}`;
}

export function badPhase(status: JsonObject): string | undefined {
  const found = phasesOf(status).find(([, word]) => isAgainst(word));
  return found && phaseText(status, found[0]);
}

/** Lesser phases such as `syncStatus`, flags such as `ready: false`, counts such as `1/3`, and a part's health. */
export function badField(holder: JsonObject, prefix = ""): string | undefined {
  for (const [key, value] of entriesOf(holder)) {
    if (NOT_THE_PRESENT.test(key)) continue;
    const path = prefix + key;
    if (GOOD_FLAG.test(key) && (value === false || /^false$/i.test(stringAt(value) ?? "")))
      return `its ${path} is false`;
    if (value === true && isBadFlag(key)) return `its ${path} is true`;
    // The object's own replicas have a rule of their own.
    const wanted = path === "readyReplicas" ? undefined : wantedBeside(holder, key);
    if (typeof value === "number" && value < (wanted ?? 0)) return `its ${path} is ${value} of ${wanted}`;
    if (prefix === "" && isAgainst(stringAt(value, "health"))) return phaseText(value, "health", `${path}.health`);
    if (typeof value !== "string") continue;
    // A component that is never checked often stays Unknown, and a working one may keep a Warning.
    if (ANY_PHASE.test(key) && !/^(unknown|warning)$/i.test(value) && isAgainst(value))
      return phaseText(holder, key, path);
    const count = /ready|replicas/i.test(key) ? /^(\d+)\/(\d+)$/.exec(value) : null;
    if (count && Number(count[1]) < Number(count[2])) return `its ${path} is ${value}`;
  }
  return undefined;
}

/** Such as `failed` or `isRollingUpdate`, but not a setting such as `scalingEnabled`. */
function isBadFlag(key: string): boolean {
  const [, first = ""] = /^(?:is|has)?([A-Z]?[a-z]+)/.exec(key) ?? [];
  return (meaningOf(first) ?? "good") !== "good" && !/enabled|allowed|supported/i.test(key);
}

/** For a count such as `readyMembers`, the one beside it that it should reach: `desiredMembers` or `members`. */
function wantedBeside(holder: JsonObject, key: string): number | undefined {
  const what = /^ready(.*)/.exec(key)?.[1];
  if (what === undefined) return undefined;
  const keys = [`desired${what}`, `expected${what}`, what.charAt(0).toLowerCase() + what.slice(1)];
  return keys.map((one) => numberAt(holder, one)).find((count) => count !== undefined);
}

/** The last resort, for a status that has nothing but prose. */
export function badMessage(status: JsonObject): string | undefined {
  const found = textsOf(status).find(([key, text]) => /^(message|reason)$/.test(key) && meaningOf(text) === "bad");
  if (found) return `it reports an error (${found[1]})`;
  // A phase that is a whole sentence is taken for an error message.
  const sentence = phasesOf(status).find(([, text]) => text.split(" ").length > 3);
  return sentence && phaseText(status, sentence[0]);
}

export function reportedError(status: JsonObject): string | undefined {
  for (const [key, value] of entriesOf(status)) {
    const first = Array.isArray(value) ? value[0] : value;
    const text = ERROR.test(key) ? (stringAt(first) ?? stringAt(first, "message")) : undefined;
    if (text && !NO_ERROR.test(text)) return `it reports an error (${text})`;
  }
  return undefined;
}

/** Looks into the parts of a status, such as `listeners[]`, `ancestors[]` or a map of components. */
export function badPart(object: KubeObject, holder: JsonObject, prefix = "", depth = 1): string | undefined {
  for (const [key, value] of entriesOf(holder)) {
    if (NOT_THE_PRESENT.test(key)) continue;
    for (const [index, part] of (Array.isArray(value) ? value : [value]).entries()) {
      if (!isObject(part)) continue;
      const path = prefix + key + (Array.isArray(value) ? `[${stringAt(part, "name") ?? index}]` : "");
      const condition = conditionsIn(part).find((one) => !isStale(object, one) && isNegative(one));
      if (condition) return `${path}: ${conditionText(condition)}`;
      const found =
        badField(part, `${path}.`) ??
        reportedError(part) ??
        (depth < DEEPEST_PART ? badPart(object, part, `${path}.`, depth + 1) : undefined);
      if (found) return found;
    }
  }
  return undefined;
}

/** Only counts that the status gives are compared, since a kind may not have the others. */
export function missingReplicas(object: KubeObject): string | undefined {
  const counts = (keys: string[]): number[] => keys.flatMap((key) => numberAt(object, "status", key) ?? []);
  const wanted =
    numberAt(object, "spec", "replicas") ?? numberAt(object, "spec", "instances") ?? counts(WANTED_COUNTS)[0];
  if (wanted === undefined) return undefined;
  const updated = updatesOnlySome(object) ? Infinity : Math.min(...counts(UPDATED_COUNTS));
  if (updated < wanted) return `${updated} of ${wanted} replicas updated`;
  // Go omits a count of zero. Agones counts allocated replicas separately from ready ones.
  const isLeftOut =
    counts(["updatedReplicas"]).length > 0 &&
    !Object.keys(objectAt(object, "status")).some((key) => /ready|available/i.test(key));
  const ready = isLeftOut ? 0 : Math.min(...counts(READY_COUNTS)) + (counts(["allocatedReplicas"])[0] ?? 0);
  if (ready < wanted) return `${ready} of ${wanted} replicas ready`;
  const unavailable = numberAt(object, "status", "unavailableReplicas") ?? 0;
  if (unavailable > 0) return `${unavailable} of ${wanted} replicas unavailable`;
  return oldReplicas(object);
}

/** Ready often stays true all through a rolling update. */
export function oldReplicas(object: KubeObject): string | undefined {
  const updated = Math.min(...UPDATED_COUNTS.flatMap((key) => numberAt(object, "status", key) ?? []));
  const old = updatesOnlySome(object) ? 0 : (numberAt(object, "status", "replicas") ?? 0) - updated;
  return old > 0 ? `${old} old ${old === 1 ? "replica" : "replicas"} left` : undefined;
}

function updatesOnlySome(object: KubeObject): boolean {
  const strategy = at(object, "spec", "updateStrategy");
  const partition = at(strategy, "partition") ?? at(strategy, "rollingUpdate", "partition");
  return Boolean(partition) || at(strategy, "type") === "OnDelete";
}

function textsOf(holder: JsonObject): [string, string][] {
  return entriesOf(holder).filter((entry): entry is [string, string] => typeof entry[1] === "string");
}

function isAgainst(word: string | undefined): boolean {
  return (meaningOfPhase(word ?? "") ?? "good") !== "good";
}
