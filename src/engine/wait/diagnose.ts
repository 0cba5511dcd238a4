// Explains why an object is not ready, from its Pods' states, its Events and its containers' logs.
import type { KubeEvent, Pod } from "../../model/api-types.ts";
import { counted, groupBy } from "../../model/collections.ts";
import { idOf, isTerminating, type KubeObject } from "../../model/object.ts";
import { hasStarted, secretsOf } from "../../readiness/pod-references.ts";
import {
  containerFailures,
  containerState,
  containersToShow,
  podState,
  probeKillIn,
} from "../../readiness/pod-status.ts";
import { causeOf } from "../../readiness/verdict.ts";
import { hasPods } from "../../readiness/workload-pods.ts";
import { logLines, readLogs } from "./logs.ts";
import { groupPodsByWorkload, isUnready, listPods, lookFor, type WorkloadPods } from "./pods.ts";
import { eventsAbout, quote, type Reader } from "./reader.ts";
import type { Log } from "./wait.ts";

const MOST_PODS = 3;
const MOST_CONTAINERS = 3;
const MOST_EVENTS = 6;
/** The reasons of events that quote what a command in the container printed. */
const QUOTES_OUTPUT = /^(Unhealthy|ProbeWarning|Failed\w+Hook)$/;

/**
 * Yields the diagnosis in parts, so that the caller keeps the earlier parts if time runs out. `savedLogs` are shown if
 * no Pod is left to read a log from.
 */
export async function* diagnose(reader: Reader, object: KubeObject, savedLogs: Log[] = []): AsyncIterable<string[]> {
  if (!hasPods(idOf(object))) {
    yield await eventLines(reader, [object]);
    return;
  }
  const [workloadPods] = await groupPodsByWorkload(reader, [object], await listPods(reader, [object]));
  if (workloadPods === undefined) return;
  const groups = [...groupBy(podsToShow(workloadPods).sort(worstFirst), (pod) => stateLines(pod).join()).values()];
  const shown = groups.slice(0, MOST_PODS).map(([pod]) => pod);
  // Replicas mostly fail alike, so only one Pod's logs are read. They are read first, since the Pod may soon be
  // deleted.
  const withLogs = shown.find((pod) => containersToShow(pod).some(hasStarted));
  const [logs] = await Promise.all([withLogs ? readLogs(reader, withLogs) : [], learnSecrets(reader, shown)]);
  const quoted = (line: string): string => quote(reader.client, line);
  yield groups.slice(0, MOST_PODS).flatMap((group) => podLines(group, quoted));
  const others = groups.slice(MOST_PODS).flat().length;
  if (others > 0) yield [`... and ${counted(others, "more Pod")} not ready`];
  yield blockerLines(workloadPods).map(quoted);
  yield await eventLines(reader, [...new Set([object, workloadPods.replicaSet ?? object, ...shown])]);
  for (const log of logs.length > 0 ? logs : savedLogs) yield await logLines(reader, log);
}

/** The unready Pods. If all are ready, those that still hold things up: one that hangs, or is between two crashes. */
function podsToShow({ pods }: WorkloadPods): Pod[] {
  const unready = pods.filter(isUnready);
  if (unready.length > 0) return unready;
  return pods.filter((pod) => pod.status?.phase === "Running" && containersToShow(pod).length > 0);
}

function worstFirst(a: Pod, b: Pod): number {
  const severity = (pod: Pod): number => {
    if (pod.status?.phase === "Failed" || containerFailures(pod).some(({ kind }) => kind !== "mount")) return 2;
    return isTerminating(pod) ? 0 : 1;
  };
  const createdAt = (pod: Pod): number => Date.parse(pod.metadata.creationTimestamp ?? "");
  return severity(b) - severity(a) || createdAt(b) - createdAt(a);
}

/** Reads the Pods' Secrets, so that their values are masked in the states and events that quote them. */
async function learnSecrets(reader: Reader, pods: Pod[]): Promise<void> {
  const namespace = pods[0]?.metadata.namespace ?? "";
  const names = new Set(pods.flatMap((pod) => secretsOf(pod).map(({ name }) => name)));
  await Promise.all([...names].map((name) => lookFor(reader, namespace, { kind: "Secret", name })));
}

function podLines([pod, ...alike]: [Pod, ...Pod[]], quoted: (line: string) => string): string[] {
  const [state, ...containers] = stateLines(pod);
  const more = alike.length > 0 ? ` and ${alike.length} more` : "";
  return [quoted(`Pod ${pod.metadata.name}${more}: ${state}`), ...containers.map((line) => `  ${quoted(line)}`)];
}

function stateLines(pod: Pod): string[] {
  const containers = containersToShow(pod).slice(0, MOST_CONTAINERS);
  return [podState(pod), ...containers.map((one) => `container ${one.name}: ${containerState(one)}`)];
}

// A StatefulSet does not move on from a Pod that never became ready, even after its template has been fixed.
function blockerLines({ workload, outdated }: WorkloadPods): string[] {
  const blocker = workload.kind === "StatefulSet" ? outdated.find(isUnready) : undefined;
  if (blocker === undefined) return [];
  const { name } = blocker.metadata;
  return [`Pod ${name} of an earlier revision is not ready (${podState(blocker)}). Delete it to have it replaced.`];
}

async function eventLines(reader: Reader, objects: KubeObject[]): Promise<string[]> {
  const lines = new Map<string, string>();
  for (const event of (await Promise.all(objects.map((object) => eventsAbout(reader, object)))).flat()) {
    const kind = event.involvedObject?.kind ?? "";
    if (!isWorthShowing(event)) continue;
    const cause = QUOTES_OUTPUT.test(event.reason ?? "")
      ? reader.client.operation.redactor.redactLog(causeOf(event))
      : causeOf(event);
    const times = event.count ?? event.series?.count ?? 1;
    // Events that differ only in a Pod's random name suffix are shown once.
    const text = quote(reader.client, `${kind} ${cause}`).replace("(combined from similar events): ", "");
    lines.set(text.replace(/-[a-z0-9]{5}\b/g, ""), `  ${text}${times > 1 ? ` (${times} times)` : ""}`);
  }
  return lines.size === 0 ? [] : ["Events:", ...[...lines.values()].slice(-MOST_EVENTS)];
}

/** Normal events tell what a claim or a load balancer is waiting for, and that a probe had a container killed. */
function isWorthShowing(event: KubeEvent): boolean {
  const kind = event.involvedObject?.kind;
  const isAwaited = kind === "PersistentVolumeClaim" || kind === "Service";
  return event.type === "Warning" || isAwaited || probeKillIn(event) !== undefined;
}
