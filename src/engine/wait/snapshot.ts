// Readiness for `status`, which reads once and does not wait.
import type { Client } from "../../kube/client.ts";
import { readLastApplied } from "../../merge/last-applied.ts";
import { at } from "../../model/json.ts";
import { WAIT } from "../../model/marks.ts";
import { annotationOf, uidOf, type KubeObject } from "../../model/object.ts";
import type { Readiness } from "../../model/result.ts";
import { describeFailure } from "../../readiness/container-failure.ts";
import { readinessOf } from "../../readiness/rules.ts";
import { failed, READY } from "../../readiness/verdict.ts";
import { PAUSED, PAUSED_BY_OTHERS } from "../../readiness/workloads.ts";
import { awaitingConsumer } from "./claims.ts";
import { failingPods } from "./pods.ts";
import { openReader, quote } from "./reader.ts";

/**
 * One read cannot tell whether a container's failure will last, so the failure is only added to the reason. The
 * exception is a failing Pod of an earlier revision that blocks the rollout, which makes the object `failed`.
 */
export async function readinessNow(client: Client, objects: KubeObject[]): Promise<(object: KubeObject) => Readiness> {
  const reader = openReader(client);
  const pending = objects.filter((object) => readinessOf(object).state === "waiting");
  const [idle, failures] = await Promise.all([awaitingConsumer(reader, pending), failingPods(reader, pending)]);
  const causes = new Map(
    failures.flatMap(({ workload, failure }) => (failure.kind === "mount" ? [] : [[workload, failure] as const])),
  );
  return (object) => {
    if (idle.has(uidOf(object)) && annotationOf(object, WAIT) === undefined) return READY;
    const [readiness, cause] = [readinessOf(object), causes.get(object)];
    if (readiness === PAUSED && at(readLastApplied(object)?.object, "spec", "paused") !== true)
      return failed(PAUSED_BY_OTHERS.reason);
    const reason = cause ? `${readiness.reason}; ${describeFailure(cause).reason}` : readiness.reason;
    return { state: cause?.stuckPod === undefined ? readiness.state : "failed", reason: quote(client, reason) };
  };
}
