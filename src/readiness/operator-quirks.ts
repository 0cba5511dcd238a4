// Rules for kinds whose conditions do not tell the whole story.
import { at, listAt, numberAt, stringAt } from "../model/json.ts";
import type { KubeObject } from "../model/object.ts";
import type { Readiness } from "../model/result.ts";
import { ready, rule, UNMANAGED, type CustomRule } from "./condition-rule.ts";
import { reasonOf } from "./conditions.ts";
import { byConventions } from "./conventions.ts";
import { conditionOf, isStale, READY, waiting } from "./verdict.ts";

/** Karpenter's beta versions wrote no conditions on these kinds. */
export function sinceV1(strict: CustomRule): CustomRule {
  return (object) => (/\/v1(alpha|beta)/.test(object.apiVersion) ? byConventions(object) : strict(object));
}

/** A connector may be Ready with a task that has failed. */
export function kafkaConnector(object: KubeObject): Readiness {
  const usual = rule(["Ready"], UNMANAGED)(object);
  const task = listAt(object, "status", "connectorStatus", "tasks").find((one) => at(one, "state") === "FAILED");
  return usual === READY && task !== undefined ? waiting("one of its tasks has failed") : usual;
}

/** With manual approval, an installed operator has an upgrade pending for as long as nobody wants it. */
export function subscription(object: KubeObject): Readiness {
  const awaitsApproval = reasonOf(conditionOf(object, "InstallPlanPending")) === "RequiresApproval";
  if (!at(object, "status", "installedCSV")) {
    const usual = byConventions(object);
    return usual.state === "waiting" || usual.state === "failed" ? usual : waiting("its operator is not installed yet");
  }
  return awaitsApproval ? READY : byConventions(object);
}

/** Scaled to zero, it is not Available, although it has rolled out. */
export function deploymentConfig(object: KubeObject): Readiness {
  const isRolledOut = reasonOf(conditionOf(object, "Progressing")) === "NewReplicationControllerAvailable";
  const isEmpty = numberAt(object, "status", "replicas") === 0 && !isStale(object, object.status);
  return isRolledOut && isEmpty ? READY : rule(["Progressing"])(object);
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
