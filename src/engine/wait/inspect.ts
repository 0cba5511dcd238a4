// Lists the Pods of unready workloads every few seconds, and fails the waits whose containers keep failing.
import { problemsOf } from "../../kube/explain.ts";
import { deleteObject } from "../../kube/objects.ts";
import type { KubeEvent, Pod } from "../../model/api-types.ts";
import { memoized } from "../../model/collections.ts";
import { stringAt } from "../../model/json.ts";
import { isStatefulSet, PODS } from "../../model/kinds.ts";
import { idOf, isTerminating, uidOf, type KubeObject } from "../../model/object.ts";
import { awaitsRetry, observeFailure, type FailureHistory } from "../../readiness/grace-period.ts";
import type { Need } from "../../readiness/pod-references.ts";
import {
  describeFailure,
  hasKillingProbe,
  withCauseInEvents,
  type ContainerFailure,
} from "../../readiness/pod-status.ts";
import { hasBeenReady } from "../../readiness/uptime.ts";
import { awaitsOutdatedPod } from "../../readiness/workload-pods.ts";
import { saveJobLogs } from "./logs.ts";
import {
  failingPods,
  groupPodsByWorkload,
  isUnready,
  listPods,
  lookFor,
  type FailingPod,
  type Presence,
} from "./pods.ts";
import { eventsAbout, type Reader } from "./reader.ts";
import { mayServeOthers, type OpenWait } from "./wait.ts";

// How long a container must have been failing before its Pod's Secrets, ConfigMaps and Events are read. Most Pods have
// started by then.
const LOOK_UP_AFTER = 5000;
const SEVERITY = ["open", "likely", "certain"];

/** What the inspection needs to know of the rest of the run. */
export interface Surroundings {
  unsettled(): OpenWait[];
  /** Whether something else is still starting that this workload's Pods may be waiting for. */
  othersStarting(wait: OpenWait): boolean;
}

interface Finding extends FailingPod {
  wait: OpenWait;
  /** False for a Pod that is being created, until its volumes' Secrets and ConfigMaps have been looked for. */
  isConfirmed: boolean;
}

/** What is kept from one round to the next. */
interface Inspection {
  /** By `keyFor`. */
  histories: Map<string, FailureHistory>;
  presences: Map<string, Presence>;
  /** The UIDs of the stuck Pods whose deletion has been tried. */
  stuckPods: Set<string>;
  /** When a rollout of the run last became ready. */
  otherReadyAt?: number;
}

export async function inspectPods(reader: Reader, surroundings: Surroundings): Promise<never> {
  const inspection: Inspection = { histories: new Map(), presences: new Map(), stuckPods: new Set() };
  let waits: OpenWait[] = [];
  for (let round = 0; ; round++) {
    await reader.pause(round === 0 ? 1000 : round < 15 ? 2000 : 5000);
    const earlier = waits;
    waits = surroundings.unsettled().filter(({ target }) => target.isRollout);
    const findings = await findFailures(reader, waits, inspection);
    const now = reader.client.operation.clock.now();
    if ([...earlier, ...waits].some(({ target, verdict }) => mayServeOthers(target.id) && verdict.state === "ready"))
      inspection.otherReadyAt = now;
    waits = waits.filter(({ isSettled }) => !isSettled);

    // A workload whose own containers fail does not count as starting, so this comes before `judge` asks.
    for (const wait of waits) wait.podFailure = undefined;
    for (const { wait, pod, failure, isConfirmed } of findings) {
      if (isConfirmed) wait.podFailure = { ...describeFailure(failure), isLikely: false };
      if (failure.kind === "crash" && hasBeenReady(pod)) wait.context.crashedAfterReady = true;
    }
    for (const [wait, { failure, verdict }] of judge(findings, inspection, surroundings, now)) {
      wait.podFailure = { ...describeFailure(failure), isLikely: verdict === "likely" };
      if (verdict === "certain") wait.settle(describeFailure(failure));
    }
  }
}

async function findFailures(reader: Reader, waits: OpenWait[], inspection: Inspection): Promise<Finding[]> {
  const { histories, presences } = inspection;
  const waitOf = new Map(waits.flatMap((wait) => (wait.latest ? [[wait.latest, wait] as const] : [])));
  const pods = await listPods(reader, [...waitOf.keys()]);
  await Promise.all([saveJobLogs(reader, waits, pods), deleteStuckPods(reader, waits, pods, inspection.stuckPods)]);
  for (const [key, presence] of presences) if (presence === "missing") presences.delete(key);

  const findings: Finding[] = [];
  const events = new Map<KubeObject, KubeEvent[]>();
  for (const failing of await failingPods(reader, [...waitOf.keys()], pods)) {
    const { workload, pod } = failing;
    const earlier = histories.get(keyFor(failing));
    const isDue = earlier !== undefined && reader.client.operation.clock.now() - earlier.firstSeenAt >= LOOK_UP_AFTER;
    let failure = isDue ? await withMissingNeeds(reader, failing, presences) : failing.failure;
    if (failure && (failure.kind === "crash" ? hasKillingProbe(pod) : isDue && lacksPullCause(failure, earlier))) {
      // Replicas pull the same image, so the Events of only one Pod are read.
      if (!events.has(workload)) events.set(workload, await eventsAbout(reader, pod));
      failure = withCauseInEvents(failure, pod, events.get(workload) ?? []);
    }
    const wait = waitOf.get(workload);
    if (failure && wait) findings.push({ ...failing, failure, wait, isConfirmed: failure.kind !== "mount" || isDue });
  }
  return findings;
}

/** Adds the findings to their histories, and gives the most severe history of each wait. */
function judge(
  findings: Finding[],
  { histories, otherReadyAt }: Inspection,
  surroundings: Surroundings,
  now: number,
): Map<OpenWait, FailureHistory> {
  const observe = (finding: Finding, othersStarting: boolean): FailureHistory => {
    const { wait, pod, failure } = finding;
    const isNew = wait.target.written && Date.parse(pod.metadata.creationTimestamp ?? "") >= wait.context.startedAt;
    const mayBeFixed = wait.context.hasWrites && !isNew;
    return observeFailure(histories.get(keyFor(finding)), failure, { now, mayBeFixed, othersStarting, otherReadyAt });
  };
  // An API that gets another try, now that its database is up, is still starting for the web server that needs it.
  const retrying = new Set(findings.filter((one) => awaitsRetry(observe(one, false))).map(({ wait }) => wait));
  const isExcused = memoized(
    (wait: OpenWait) => retrying.size > (retrying.has(wait) ? 1 : 0) || surroundings.othersStarting(wait),
  );
  const mostSevere = new Map<OpenWait, FailureHistory>();
  for (const finding of findings) {
    const { wait, isConfirmed } = finding;
    const history = observe(finding, isConfirmed && isExcused(wait));
    histories.set(keyFor(finding), history);
    const worst = SEVERITY.indexOf(mostSevere.get(wait)?.verdict ?? "");
    if (isConfirmed && SEVERITY.indexOf(history.verdict) > worst) mostSevere.set(wait, history);
  }
  return mostSevere;
}

function lacksPullCause({ kind, pull }: ContainerFailure, earlier: FailureHistory): boolean {
  return kind === "image" && !pull && !earlier.failure.pull;
}

function keyFor({ pod, failure }: FailingPod): string {
  return `${uidOf(pod)} ${failure.container} ${failure.kind}`;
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

/**
 * A StatefulSet that is rolled back never replaces a broken Pod of the bad revision, so that Pod has to be deleted. A Pod
 * with no probe is ready between its crashes, so this looks again in each round.
 * https://kubernetes.io/docs/concepts/workloads/controllers/statefulset/#forced-rollback
 */
async function deleteStuckPods(reader: Reader, waits: OpenWait[], pods: Pod[], tried: Set<string>): Promise<void> {
  const { client } = reader;
  const statefulSets = waits
    .flatMap(({ target, latest }) => (target.isRollback && isStatefulSet(target.id) && latest ? [latest] : []))
    .filter((one) => stringAt(one, "spec", "updateStrategy", "type") !== "OnDelete");
  for (const { workload, outdated } of await groupPodsByWorkload(reader, statefulSets, pods)) {
    const warn = (text: string): void => client.operation.emit({ type: "warning", object: idOf(workload), text });
    for (const pod of outdated) {
      if (!isUnready(pod) || isTerminating(pod) || !awaitsOutdatedPod(workload, pod) || tried.has(uidOf(pod))) continue;
      tried.add(uidOf(pod));
      const { name } = pod.metadata;
      try {
        await deleteObject(client, PODS, idOf(pod), { uid: uidOf(pod) }, { brief: true });
        warn(`Pod ${name} was not ready and held up the rollback, so it was deleted to be replaced.`);
      } catch (error) {
        reader.signal.throwIfAborted();
        warn(`Pod ${name} holds up the rollback, and could not be deleted. ${problemsOf(error)[0]?.message}`);
      }
    }
  }
}
