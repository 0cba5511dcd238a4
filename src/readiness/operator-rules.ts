// Readiness rules for the custom resources that the general conventions would misjudge. operators.ts assigns them to
// kinds.
import { at, listAt, numberAt, stringAt, type Json } from "../model/json.ts";
import { annotationOf, type KubeObject } from "../model/object.ts";
import type { Readiness } from "../model/result.ts";
import { conditionsIn, conditionText, isNegative, reasonOf, type Condition } from "./conditions.ts";
import { byConventions, phaseText } from "./conventions.ts";
import {
  APPLIED,
  conditionOf,
  failed,
  hasValue,
  idle,
  isStale,
  isTrue,
  paused,
  READY,
  UNSEEN,
  waiting,
  withCause,
} from "./verdict.ts";

export type CustomRule = (object: KubeObject) => Readiness;

/** Gives a `verdict` when a condition has one of these types and this status, and matches the patterns that are set. */
export interface ConditionCase {
  types: string[];
  status: "True" | "False";
  reason?: RegExp;
  message?: RegExp;
  verdict: (text: string) => Readiness;
}

function matches(condition: Condition, { types, status, reason, message }: ConditionCase): boolean {
  return (
    types.includes(condition.type) &&
    hasValue(condition, status) &&
    (reason?.test(reasonOf(condition)) ?? true) &&
    (message?.test(stringAt(condition, "message") ?? "") ?? true)
  );
}

/**
 * A rule that gives the verdict of the first case that a current condition matches. Otherwise the general conventions
 * decide, and the object is ready only if the `needed` conditions are True.
 */
export function conditionRule(needed: string[], ...cases: ConditionCase[]): CustomRule {
  return (object) => {
    const current = conditionsIn(object.status).filter(
      (one) => !isStale(object, one) && !isStale(object, object.status),
    );
    for (const one of cases) {
      const found = current.find((condition) => matches(condition, one));
      if (found) return one.verdict(conditionText(found));
    }
    const usual = byConventions(object);
    if (usual.state === "applied") return UNSEEN;
    const missing = needed.find((type) => !isTrue(current.find((condition) => condition.type === type)));
    return usual.state === "ready" && missing !== undefined ? waiting(`${missing} is not True yet`) : usual;
  };
}

/** A rule that needs no particular condition, but waits until the object has a status. */
export const anyStatus = conditionRule([]);
export const ready = conditionRule(["Ready"]);
export const UNMANAGED: ConditionCase = {
  types: ["Paused", "ReconciliationPaused", "Unmanaged"],
  status: "True",
  verdict: idle,
};

/** Karpenter's beta versions wrote no conditions on these kinds. */
export function sinceV1(strict: CustomRule): CustomRule {
  return (object) => (/\/v1(alpha|beta)/.test(object.apiVersion) ? byConventions(object) : strict(object));
}

/** A connector may be Ready with a task that has failed. */
export function kafkaConnector(object: KubeObject): Readiness {
  const usual = conditionRule(["Ready"], UNMANAGED)(object);
  const task = listAt(object, "status", "connectorStatus", "tasks").find((one) => at(one, "state") === "FAILED");
  return usual === READY && task !== undefined ? waiting("one of its tasks has failed") : usual;
}

/**
 * With manual approval, an installed OLM operator has a pending upgrade until someone approves it, so that counts as
 * ready.
 */
export function subscription(object: KubeObject): Readiness {
  const awaitsApproval = reasonOf(conditionOf(object, "InstallPlanPending")) === "RequiresApproval";
  if (!at(object, "status", "installedCSV")) {
    const usual = byConventions(object);
    return usual.state === "waiting" || usual.state === "failed" ? usual : waiting("its operator is not installed yet");
  }
  return awaitsApproval ? READY : byConventions(object);
}

/** A DeploymentConfig that is scaled to zero is not Available, although it has rolled out. */
export function deploymentConfig(object: KubeObject): Readiness {
  const isRolledOut = reasonOf(conditionOf(object, "Progressing")) === "NewReplicationControllerAvailable";
  const isEmpty = numberAt(object, "status", "replicas") === 0 && !isStale(object, object.status);
  return isRolledOut && isEmpty ? READY : conditionRule(["Progressing"])(object);
}

/**
 * GitOps Promoter's Ready says only that it has reconciled, so each environment is asked too.
 * https://github.com/argoproj-labs/gitops-promoter/tree/main/api/v1alpha1
 */
export function promotion(object: KubeObject): Readiness {
  const usual = ready(object);
  if (usual.state !== "ready") return usual;
  for (const part of [object.status, ...listAt(object, "status", "environments")]) {
    const [branch, phase] = [stringAt(part, "branch") ?? "its branch", stringAt(part, "phase") ?? "success"];
    if (phase !== "success") return waiting(`the check of ${branch} says ${phase}`);
    if (at(part, "active", "dry", "sha") !== at(part, "proposed", "dry", "sha"))
      return waiting(`a change is not promoted to ${branch} yet`);
  }
  return usual;
}

const AWAITS_PROMOTION = paused("it is paused for promotion");

/** https://github.com/argoproj/argo-rollouts/blob/master/utils/rollout/rolloututil.go */
export function argoRollout(object: KubeObject): Readiness {
  const { status } = object;
  const workload = Number(annotationOf(object, "rollout.argoproj.io/workload-generation"));
  if (isStale(object, status) || Number(stringAt(status, "workloadObservedGeneration")) < workload) return UNSEEN;
  const phase = stringAt(status, "phase");
  if (phase === "Degraded") {
    // The spec is invalid for as long as a Service or a template that it names is missing.
    const mayMend = /^InvalidSpec.*not found/s.test(stringAt(status, "message") ?? "");
    return (mayMend ? waiting : failed)(phaseText(status, "phase"));
  }
  if (at(object, "spec", "paused") === true) return AWAITS_PROMOTION;
  const pauses = listAt(status, "pauseConditions").map((pause) => stringAt(pause, "reason"));
  if (pauses.some((reason) => !endsByItself(object, reason))) return AWAITS_PROMOTION;
  if (pauses.length > 0) return waiting("it is in a timed pause");
  if (at(status, "controllerPause") === true) return waiting("it is resuming");
  if (phase === "Paused") return AWAITS_PROMOTION;
  if (phase) return phase === "Healthy" ? READY : waiting(phaseText(status, "phase"));
  // Before version 1.0 there is no phase.
  const usual = byConventions(object);
  return usual.state === "applied" ? UNSEEN : usual;
}

function endsByItself(rollout: KubeObject, reason: string | undefined): boolean {
  const strategy = at(rollout, "spec", "strategy");
  if (reason === "BlueGreenPause")
    return (
      at(strategy, "blueGreen", "autoPromotionEnabled") !== false &&
      Boolean(at(strategy, "blueGreen", "autoPromotionSeconds"))
    );
  const step = at(strategy, "canary", "steps", numberAt(rollout, "status", "currentStepIndex") ?? 0);
  return reason === "CanaryPauseStep" && at(step, "pause", "duration") !== undefined;
}

/** https://github.com/fluxcd/flagger/blob/main/pkg/canary/status.go */
export function flaggerCanary(object: KubeObject): Readiness {
  const phase = stringAt(object, "status", "phase");
  if (!phase) return UNSEEN;
  if (phase === "Initialized" || phase === "Succeeded") return READY;
  if (phase === "Waiting" || phase === "WaitingPromotion") return AWAITS_PROMOTION;
  const message = stringAt(conditionOf(object, "Promoted"), "message");
  return (phase === "Failed" ? failed : waiting)(withCause(`its phase is ${phase}`, { message }));
}

/** https://github.com/cloudnative-pg/cloudnative-pg/blob/main/api/v1/cluster_types.go */
export function postgresCluster(object: KubeObject): Readiness {
  if (annotationOf(object, "cnpg.io/hibernation") === "on") return idle("it is hibernated");
  const phase = stringAt(object, "status", "phase");
  if (!phase) return UNSEEN;
  const text = phaseText(object.status, "phase");
  if (/unrecoverable|^Invalid cluster definition/.test(phase)) return failed(text);
  // A supervised update stops here until someone switches the primary over.
  if (phase === "Waiting for user action") return paused(text);
  if (phase !== "Cluster in healthy state") return waiting(text);
  const [ready, wanted] = [
    numberAt(object, "status", "readyInstances") ?? 0,
    numberAt(object, "spec", "instances") ?? 0,
  ];
  if (ready < wanted) return waiting(`${ready} of ${wanted} instances ready`);
  const unready = conditionsIn(object.status).find((one) => one.type === "Ready" && !hasValue(one, "True"));
  return unready ? waiting(conditionText(unready)) : READY;
}

/** https://github.com/elastic/cloud-on-k8s/blob/main/pkg/apis/elasticsearch/v1/status.go */
export function elasticsearch(object: KubeObject): Readiness {
  const { status } = object;
  const [phase, health] = [stringAt(status, "phase"), stringAt(status, "health")];
  if (!phase || isStale(object, status)) return UNSEEN;
  if (phase !== "Ready") return (phase === "Invalid" ? failed : waiting)(phaseText(status, "phase"));
  const wanted = listAt(object, "spec", "nodeSets").reduce<number>(
    (sum, set) => sum + (numberAt(set, "count") ?? 0),
    0,
  );
  const ready = numberAt(status, "availableNodes") ?? 0;
  if (ready < wanted) return waiting(`${ready} of ${wanted} nodes ready`);
  // A single node has nowhere to put replica shards, so it stays yellow.
  const isWell = health === "green" || (health === "yellow" && wanted === 1);
  return isWell ? READY : waiting(`its health is ${health ?? "unknown"}`);
}

// https://github.com/kubernetes-sigs/gateway-api/tree/main/apis/v1

// Reasons that only a change to the object can resolve. A missing backend, ReferenceGrant or certificate may still be
// created.
const FINAL = /^(Unsupported(Value|Address|Protocol)|IncompatibleFilters)$/;

export function gatewayClass(object: KubeObject): Readiness {
  return byGatewayConditions(object, object.status, "Accepted");
}

export function gateway(object: KubeObject): Readiness {
  const listeners = listAt(object, "status", "listeners").map((listener) =>
    about(`listener ${stringAt(listener, "name")}`, byGatewayConditions(object, listener)),
  );
  return worstOf([byGatewayConditions(object, object.status, "Programmed"), ...listeners]);
}

/** Each parent that the route names must accept it. What a former parent left in the status does not count. */
export function route(object: KubeObject): Readiness {
  const names = new Set(listAt(object, "spec", "parentRefs").map((ref) => stringAt(ref, "name")));
  if (names.size === 0) return APPLIED;
  const current = listAt(object, "status", "parents").filter(
    (parent) => !conditionsIn(parent).every((condition) => isStale(object, condition)),
  );
  const verdicts = [...names].flatMap((name) => {
    const answers = current.filter((parent) => stringAt(parent, "parentRef", "name") === name);
    if (answers.length === 0) return waiting(`parent ${name} has not accepted it yet`);
    return answers.map((parent) => about(`parent ${name}`, byGatewayConditions(object, parent, "Accepted")));
  });
  return worstOf(verdicts);
}

function byGatewayConditions(object: KubeObject, holder: Json | undefined, needed?: string): Readiness {
  const conditions = conditionsIn(holder).filter((condition) => !isStale(object, condition));
  const against = conditions.filter(isNegative);
  const final = against.find((condition) => condition.type === "Accepted" && FINAL.test(reasonOf(condition)));
  if (final) return failed(conditionText(final));
  if (against[0]) return waiting(conditionText(against[0]));
  return needed === undefined || isTrue(conditions.find(({ type }) => type === needed)) ? READY : UNSEEN;
}

function about(part: string, verdict: Readiness): Readiness {
  return verdict === READY ? verdict : { ...verdict, reason: `${part}: ${verdict.reason}` };
}

function worstOf(verdicts: Readiness[]): Readiness {
  return verdicts.find(({ state }) => state === "failed") ?? verdicts.find(({ state }) => state === "waiting") ?? READY;
}
