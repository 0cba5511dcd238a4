// Readiness for `status`, which reads once and does not wait.
import type { Client } from "../../kube/client.ts";
import { readLastApplied } from "../../merge/last-applied.ts";
import { at } from "../../model/json.ts";
import { WAIT } from "../../model/marks.ts";
import { annotationOf, uidOf, type KubeObject } from "../../model/object.ts";
import type { Readiness } from "../../model/result.ts";
import {
  describeFailure,
  hasKillingProbe,
  withCauseInEvents,
  type ContainerFailure,
} from "../../readiness/pod-status.ts";
import { readinessOf } from "../../readiness/rules.ts";
import { hasRecentStatus, isReadyOnceStarted, judgeUptime } from "../../readiness/uptime.ts";
import { failed, READY } from "../../readiness/verdict.ts";
import { PAUSED, PAUSED_BY_OTHERS } from "../../readiness/workloads.ts";
import { awaitingConsumer } from "./claims.ts";
import { failingPods, listPods } from "./pods.ts";
import { eventsAbout, openReader, quote, type Reader } from "./reader.ts";
import { podsByWorkload } from "./uptime.ts";

/**
 * One read cannot tell whether a container's failure will last, so the failure is only added to the reason. The
 * exception is a failing Pod of an earlier revision that blocks the rollout, which makes the object `failed`.
 */
export async function readinessNow(client: Client, objects: KubeObject[]): Promise<(object: KubeObject) => Readiness> {
  const reader = openReader(client);
  const pending = objects.filter((object) => readinessOf(object).state === "waiting");
  const [idle, causes, restarted] = await Promise.all([
    awaitingConsumer(reader, pending),
    failuresIn(reader, pending),
    justRestarted(reader, objects),
  ]);
  return (object) => {
    if (idle.has(uidOf(object)) && annotationOf(object, WAIT) === undefined) return READY;
    const [readiness, cause] = [restarted.get(object) ?? readinessOf(object), causes.get(object)];
    if (readiness === PAUSED && at(readLastApplied(object)?.object, "spec", "paused") !== true)
      return failed(PAUSED_BY_OTHERS.reason);
    const reason = cause ? `${readiness.reason}; ${describeFailure(cause).reason}` : readiness.reason;
    return { state: cause?.stuckPod === undefined ? readiness.state : "failed", reason: quote(client, reason) };
  };
}

/** One failure for each workload that has any. */
async function failuresIn(reader: Reader, objects: KubeObject[]): Promise<Map<KubeObject, ContainerFailure>> {
  const all = await failingPods(reader, objects, await listPods(reader, objects));
  const last = new Map(all.filter(({ failure }) => failure.kind !== "mount").map((one) => [one.workload, one]));
  const failures = [...last.values()].map(async ({ workload, pod, failure }) => {
    const mayBeKill = failure.kind === "crash" && hasKillingProbe(pod);
    return [workload, mayBeKill ? withCauseInEvents(failure, pod, await eventsAbout(reader, pod)) : failure] as const;
  });
  return new Map(await Promise.all(failures));
}

/** The verdicts on workloads that may be ready only because they are between two crashes. */
async function justRestarted(reader: Reader, objects: KubeObject[]): Promise<Map<KubeObject, Readiness>> {
  const serverTime = reader.client.serverTime();
  const doubtful = objects
    .filter((object) => isReadyOnceStarted(object) && hasRecentStatus(object, serverTime))
    .filter((object) => annotationOf(object, WAIT) === undefined && readinessOf(object) === READY);
  const context = { serverTime, watchedFor: 0, isChanged: false };
  const pods = [...(await podsByWorkload(reader, doubtful))];
  return new Map(pods.map(([workload, own]) => [workload, judgeUptime(own, context).verdict]));
}
