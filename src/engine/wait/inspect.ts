import { idOf, uidOf, type KubeObject } from "../../model/object.ts";
import { classifyPull, describeFailure, type ContainerFailure } from "../../readiness/container-failure.ts";
import { observeFailure, type FailureHistory } from "../../readiness/grace-period.ts";
import type { Need } from "../../readiness/pod-needs.ts";
import { failingPods, lookFor, type FailingPod, type Presence } from "./pods.ts";
import { eventsAbout, type Reader } from "./reader.ts";
import type { OpenWait } from "./wait.ts";

// How long a container must have been failing before its Pod's Secrets, ConfigMaps and Events are read. Most Pods have
// started by then.
const LOOK_UP_AFTER = 5000;
const GRAVITY = ["open", "likely", "certain"];

/** Lists the Pods of unready workloads every few seconds, and fails the waits whose containers keep failing. */
export async function inspectPods(
  reader: Reader,
  unsettled: () => OpenWait[],
  othersStarting: () => boolean,
): Promise<never> {
  const { clock } = reader.client.operation;
  const histories = new Map<string, FailureHistory>();
  const presences = new Map<string, Presence>();
  for (let round = 0; ; round++) {
    await reader.pause(round === 0 ? 1000 : round < 15 ? 2000 : 5000);
    const waits = unsettled().filter(({ target }) => target.isRollout);
    const waitOf = new Map(waits.flatMap((wait) => (wait.latest ? [[wait.latest, wait] as const] : [])));
    for (const [key, presence] of presences) if (presence === "missing") presences.delete(key);

    const found: (FailingPod & { wait: OpenWait; isConfirmed: boolean })[] = [];
    const pulls = new Map<KubeObject, ContainerFailure["pull"]>();
    for (const failing of await failingPods(reader, [...waitOf.keys()])) {
      const { workload, pod } = failing;
      const earlier = histories.get(keyFor(failing));
      const isDue = earlier !== undefined && clock.now() - earlier.since >= LOOK_UP_AFTER;
      let failure = isDue ? await withMissingNeeds(reader, failing, presences) : failing.failure;
      // One Pod's events speak for a workload's replicas.
      if (isDue && failure?.kind === "image" && !failure.pull && !earlier.failure.pull) {
        if (!pulls.has(workload)) pulls.set(workload, await pullInEvents(reader, pod));
        failure = { ...failure, pull: pulls.get(workload) };
      }
      const wait = waitOf.get(workload);
      if (failure && wait) found.push({ ...failing, failure, wait, isConfirmed: failure.kind !== "mount" || isDue });
    }

    // A workload whose own containers fail does not count as starting.
    for (const wait of waits) wait.podFailure = undefined;
    for (const { wait, failure, isConfirmed } of found)
      if (isConfirmed) wait.podFailure = { ...describeFailure(failure), isLikely: false };
    const context = {
      now: clock.now(),
      othersStarting: found.some(({ isConfirmed }) => isConfirmed) && othersStarting(),
    };
    const gravest = new Map<OpenWait, FailureHistory>();
    for (const failing of found) {
      const { wait, pod, failure, isConfirmed } = failing;
      const isNew = wait.target.written && Date.parse(pod.metadata.creationTimestamp ?? "") >= wait.context.startedAt;
      const mayBeFixed = wait.context.hasWrites && !isNew;
      const history = observeFailure(histories.get(keyFor(failing)), failure, { ...context, mayBeFixed });
      histories.set(keyFor(failing), history);
      const worst = GRAVITY.indexOf(gravest.get(wait)?.verdict ?? "");
      if (isConfirmed && GRAVITY.indexOf(history.verdict) > worst) gravest.set(wait, history);
    }
    for (const [wait, { failure, verdict }] of gravest) {
      wait.podFailure = { ...describeFailure(failure), isLikely: verdict === "likely" };
      if (verdict === "certain") wait.settle(describeFailure(failure));
    }
  }
}

function keyFor({ pod, failure }: FailingPod): string {
  return `${uidOf(pod)} ${failure.container} ${failure.kind}`;
}

async function pullInEvents(reader: Reader, pod: KubeObject): Promise<ContainerFailure["pull"]> {
  const events = await eventsAbout(reader, pod);
  return classifyPull(events.findLast(({ message }) => message?.startsWith("Failed to pull"))?.message ?? "");
}

/**
 * Narrows the failure to the Secrets and ConfigMaps that are really missing. Undefined if the kubelet only has to try
 * again.
 */
async function withMissingNeeds(
  reader: Reader,
  { pod, failure }: FailingPod,
  presences: Map<string, Presence>,
): Promise<ContainerFailure | undefined> {
  if (failure.needs.length === 0) return failure;
  const { namespace } = idOf(pod);
  const missing: Need[] = [];
  let isUnknown = false;
  for (const need of failure.needs) {
    const key = JSON.stringify([namespace, need]);
    const presence = presences.get(key) ?? (await lookFor(reader, namespace, need));
    presences.set(key, presence);
    if (presence === "missing") missing.push(need);
    isUnknown ||= presence === "unknown";
  }
  return missing.length > 0 || (isUnknown && failure.kind === "config") ? { ...failure, needs: missing } : undefined;
}
