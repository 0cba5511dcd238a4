// Interprets the conditions and phases of custom resources by the words in them.
import { isObject, listAt, stringAt, type Json, type JsonObject } from "../model/json.ts";
import { causeOf, hasValue, isTrue, withCause } from "./verdict.ts";

export type Condition = JsonObject & { type: string };

// Condition types that describe the whole object, and so count even when Ready is True.
const OF_THE_WHOLE =
  /^(healthy|synced|reconciled|valid|updated|uptodate|completed?|reconciling|degraded|(reconcile|reconciliation|sync)?(failed|failure|error)|invalid(spec)?|notready)$/i;
// Condition types for one-time setup steps, which some operators leave True afterwards.
const FIRST_STEP = /^(initiali[sz]ing|provisioning|creating|bootstrapping)(started)?$/i;
// Condition types for work that waits for a user or a maintenance window, such as PendingFailoverAck.
const PUT_OFF = /^Pending[A-Z]/;

/** The conditions of a status or of a part of one. Where a type is repeated, the last one holds. */
export function conditionsIn(holder: Json | undefined): Condition[] {
  const all = listAt(holder, "conditions").filter(
    (item): item is Condition => isObject(item) && typeof item.type === "string",
  );
  return [...new Map(all.map((condition) => [condition.type.toLowerCase(), condition])).values()];
}

export function conditionText(condition: Condition): string {
  const { type, status } = condition;
  const value = typeof status === "boolean" ? (status ? "True" : "False") : stringAt(status) || "Unknown";
  return withCause(`${type} is ${value}`, condition);
}

export function reasonOf(condition: JsonObject | undefined): string {
  return stringAt(condition, "reason") ?? "";
}

export function isPositive(condition: Condition): boolean {
  return isTrue(condition) && meaningOf(condition.type) === "good";
}

/** Whether a condition of either polarity says that something is wrong or under way. */
export function isNegative(condition: Condition): boolean {
  const meaning = meaningOf(condition.type);
  const [isSet, isUnset] = [hasValue(condition, "True"), hasValue(condition, "False")];
  if (meaning === "bad") return isSet;
  // Operators built with Ansible keep Running true, and say in the reason whether a run is under way.
  if (condition.type === "Running" && isSet && reasonOf(condition) === "Running" && condition.ansibleResult)
    return true;
  // As on a Deployment, Progressing may stay true after the end, and turn false on a failure.
  if (meaning === "busy") return isSet ? !hasEnded(condition) : isUnset && isFailure(condition);
  if (isOptional(condition)) return false;
  return (meaning === "good" && !isSet) || ((isSet || isUnset) && isFailure(condition));
}

/** True for a condition that is ignored once a summary condition or a phase says that the object is healthy. */
export function isMinor(condition: Condition): boolean {
  if (OF_THE_WHOLE.test(condition.type)) return false;
  if (hasValue(condition, "True")) return FIRST_STEP.test(condition.type) || isRancherStep(condition);
  // Ignore a False condition whose type has no known meaning, and an Unknown one whose reason has none.
  return hasValue(condition, "False")
    ? meaningOf(condition.type) === undefined
    : meaningOf(reasonOf(condition)) === undefined;
}

/** True if a condition counts although the Ready condition is True. */
export function outweighs(condition: Condition, ready: Condition): boolean {
  // Some operators leave every past step as a True condition, even an Error.
  const isPast = changedAt(condition) < changedAt(ready);
  if (OF_THE_WHOLE.test(condition.type)) return !(isPast && /^error$/i.test(condition.type));
  return meaningOf(condition.type) === "busy" && !isPast && !PUT_OFF.test(condition.type);
}

/**
 * True if a later success replaces this error. Some operators never clear `ReconcileError`, and add `ReconcileSuccess`
 * beside it.
 */
export function isSuperseded(condition: Condition, all: Condition[]): boolean {
  const step = /^(.+)(Error|Failed|Failure)$/.exec(condition.type)?.[1];
  if (step === undefined) return false;
  const success = all.find(
    ({ type }) => type === `${step}Success` || type === `${step}Succeeded` || type === `${step}Successful`,
  );
  return success !== undefined && hasValue(success, "True") && changedAt(condition) < changedAt(success);
}

/** In Rancher, a True condition with no reason or message marks a finished step, whatever its type. */
function isRancherStep(condition: Condition): boolean {
  return /^(Waiting|Pending)$/.test(condition.type) && causeOf(condition) === "";
}

function changedAt(condition: Condition): number {
  return Date.parse(stringAt(condition, "lastTransitionTime") ?? "");
}

function hasEnded(condition: Condition): boolean {
  const reason = reasonOf(condition);
  // A reason such as NewReplicaSetCreated marks the start of a rollout, not its end.
  const isEnd =
    meaningOf(reason) === "good"
      ? !/(created|updated|scheduled|accepted|initiali[sz]ed)$/i.test(reason)
      : /.Running$/.test(reason) && !/not/i.test(reason);
  return /progressing$/i.test(condition.type) && isEnd;
}

export function isFailure(condition: Condition): boolean {
  const reason = reasonOf(condition);
  const words = isTrue(condition) ? /fail|error|abort|exceeded/i : /fail|error|abort|exceeded|invalid|notfound/i;
  return words.test(reason) && meaningOf(reason) === "bad";
}

/** A feature that is turned off, an offer of a new version, or a condition that is only informative. */
function isOptional(condition: Condition): boolean {
  return (
    condition.severity === "Info" ||
    /(update|upgrade|version)s?available$/i.test(condition.type) ||
    /disabled|not(enabled|required|needed|configured|applicable|requested)|skipped|^noreason$/i.test(
      reasonOf(condition),
    )
  );
}

/** What a phase, a condition's type or a reason says of an object. */
export type WordMeaning = "good" | "bad" | "busy";

const oneOf = (words: string): RegExp => new RegExp(`^(?:${words.trim().split(/\s+/).join("|")})$`);

const BAD = oneOf(`
  fail(?:s|ed|ing|ures?)? err(?:ors?|ored)? degraded invalid stalled stuck broken crash(?:ed|ing|loop)? fatal faulted
  aborted rejected denied refused forbidden unauthorized blocked conflict(?:s|ed|ing)? mismatch misconfigured lost
  orphan(?:ed)? expired exceeded exhausted insufficient timeout timedout backoff terminal critical exception problems?
  abnormal irreconcilable rejection
  un(?:healthy|available|ready|reachable|schedulable|recoverable|resolved|successful|supported|synced|satisfiable|stable)
  un(?:scheduled|bound|initiali[sz]ed|registered) nomatching not(?:ready|found|available) incomplete incompatible inconsistent disconnected noncompliant outofsync`);

const BUSY = oneOf(`
  pending progress(?:ing)? inprogress reconciling waiting creating updating upgrading downgrading installing deploying
  provisioning initiali[sz]ing starting restarting stopping deleting terminating uninstalling scaling resizing rolling
  migrating restoring recovering applying configuring preparing bootstrapping building issuing processing retrying
  remediating promoting finali[sz]ing unpacking modifying rebalancing queued`);

const GOOD = oneOf(`
  ready available healthy succeeded success(?:ful|fully)? completed? done finished ok green synced synchroni[sz]ed
  reconciled applied deployed installed provisioned established programmed accepted admitted resolved valid(?:ated)?
  configured initiali[sz]ed created bound connected reachable registered scheduled stable uptodate online compliant
  updated passed`);

const NEGATION = oneOf("not no non never cannot unable without");

// These mean something as a phase only: Running=False, Warning=True and the like are found on healthy objects.
const GOOD_PHASE = oneOf("running active up serving");
const BAD_PHASE = oneOf(
  "red yellow warn(?:ing)? down offline missing partial(?:ly)? cancell?ed inconclusive unknown stale rollback",
);
const EARLY_PHASE = oneOf(`
  new init initial initiali[sz]ation submitted requested bootstrap setup install upgrade update rollout restart`);
// Phases in -ing that are steady states. Any other phase in -ing counts as transitional.
const LASTING = oneOf(`
  running serving listening watching monitoring working streaming replicating polling forwarding routing logging
  leading following sleeping passing enforcing existing accepting nothing`);

function wordsOf(text: string): string[] {
  const spaced = text.slice(0, 200).replace(/([a-z\d])(?=[A-Z])|([A-Z])(?=[A-Z][a-z])/g, "$1$2 ");
  const joined = spaced
    .toLowerCase()
    .replace(/\b(?:up.to.date|out.of.sync|timed.out|back.off|not.found|no.matching)\b/g, (phrase) =>
      phrase.replace(/[^a-z]/g, ""),
    );
  return joined.split(/[^a-z]+/).filter(Boolean);
}

/** The meaning of a condition's type when it is true, or of a reason. */
export function meaningOf(text: string): WordMeaning | undefined {
  const words = wordsOf(text);
  const has = (pattern: RegExp): boolean => words.some((word) => pattern.test(word));
  const negation = words.findIndex((word) => NEGATION.test(word));
  const bad = words.findIndex((word) => BAD.test(word));
  if (bad >= 0) return negation >= 0 && negation === bad - 1 ? "good" : "bad";
  if (negation >= 0) return has(GOOD) ? "bad" : undefined;
  // The last word decides between ProvisioningSucceeded and InstallPlanPending.
  if (GOOD.test(words.at(-1) ?? "") && !words.includes("waiting")) return "good";
  if (has(BUSY)) return "busy";
  return has(GOOD) ? "good" : undefined;
}

/** The meaning of a phase, a state or a health, be it one word or a sentence. */
export function meaningOfPhase(text: string): WordMeaning | undefined {
  const words = wordsOf(text);
  const meaning = meaningOf(text);
  if (words.some((word) => BAD_PHASE.test(word))) return "bad";
  if (meaning !== undefined) return meaning;
  if (words.some((word) => NEGATION.test(word)))
    return /required|needed|applicable|enabled|change/i.test(text) ? undefined : "bad";
  const passesBy = (word = ""): boolean => EARLY_PHASE.test(word) || (word.endsWith("ing") && !LASTING.test(word));
  if (passesBy(words[0]) || passesBy(words.at(-1))) return "busy";
  return words.some((word) => GOOD_PHASE.test(word)) ? "good" : undefined;
}
