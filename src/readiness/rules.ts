import type { Claim, Service } from "../model/api-types.ts";
import { isCustom } from "../model/kinds.ts";
import { WAIT } from "../model/marks.ts";
import { annotationOf, groupKind, idOf, isTerminating, type KubeObject } from "../model/object.ts";
import type { Readiness } from "../model/result.ts";
import { customResource } from "./operators.ts";
import { conditionOf, describeCondition, failed, hasValue, isTrue, READY, waiting } from "./verdict.ts";
import { isNoWait, parseWaitRule } from "./wait-rule.ts";
import { daemonSet, deployment, job, pod, replicaSet, statefulSet, unrolled } from "./workloads.ts";

type KindRule = (object: KubeObject) => Readiness;

// A built-in kind that is not here is ready as soon as it exists.
const RULES: Record<string, KindRule> = {
  "Deployment.apps": deployment,
  "StatefulSet.apps": statefulSet,
  "DaemonSet.apps": daemonSet,
  "ReplicaSet.apps": replicaSet,
  ReplicationController: replicaSet,
  "Job.batch": job,
  Pod: pod,
  PersistentVolumeClaim: claim,
  Service: service,
  "CustomResourceDefinition.apiextensions.k8s.io": definition,
  "APIService.apiregistration.k8s.io": (object) => byCondition(object, "Available"),
};

/** `wait` stands in for the object's own `tfk8s.io/wait`. */
export function readinessOf(object: KubeObject, wait: string | undefined = annotationOf(object, WAIT)): Readiness {
  if (wait === undefined) return byKind(object);
  const rule = parseWaitRule(wait);
  if (rule === undefined) return failed(`its ${WAIT} annotation is not valid`);
  const rolling = !isNoWait(wait) && groupKind(idOf(object)) === "Deployment.apps" ? unrolled(object) : undefined;
  const asked = rolling ?? rule(object);
  if (asked.state !== "waiting") return asked;
  // If the object has failed by its usual rule, stop waiting for the annotation's condition.
  const usual = byKind(object);
  return usual.state === "failed" ? usual : asked;
}

function byKind(object: KubeObject): Readiness {
  const id = idOf(object);
  const verdict = isCustom(id.group) ? customResource(object) : (RULES[groupKind(id)]?.(object) ?? READY);
  // A Job that removes itself is deleted because it ended, and how it ended still counts.
  const hasEnded = groupKind(id) === "Job.batch" && verdict.state !== "waiting";
  return isTerminating(object) && !hasEnded ? failed("it is being deleted") : verdict;
}

function claim(object: KubeObject): Readiness {
  const { spec, status } = object as Claim;
  const phase = status?.phase;
  if (phase === "Lost") return failed("its volume is lost");
  if (phase === "Bound") return READY;
  // Admission gives a claim the default StorageClass, if the cluster has one.
  const hasNoClass = spec?.storageClassName === undefined && spec?.volumeName === undefined;
  return waiting(`not bound to a volume yet${hasNoClass ? ", and it has no StorageClass" : ""}`);
}

function service(object: KubeObject): Readiness {
  const { spec, status } = object as Service;
  if (spec?.type !== "LoadBalancer") return READY;
  const hasAddress = status?.loadBalancer?.ingress?.some(({ ip, hostname }) => Boolean(ip) || Boolean(hostname));
  return hasAddress ? READY : waiting("no load balancer address yet");
}

function definition(object: KubeObject): Readiness {
  const names = conditionOf(object, "NamesAccepted");
  if (hasValue(names, "False")) return failed(describeCondition("NamesAccepted", names));
  return byCondition(object, "Established");
}

function byCondition(object: KubeObject, type: string): Readiness {
  const condition = conditionOf(object, type);
  return isTrue(condition) ? READY : waiting(describeCondition(type, condition));
}
