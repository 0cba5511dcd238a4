// Waits for deleted objects to be gone, and says what holds up those that are not.
import type { Client } from "../../kube/client.ts";
import { deleteObject } from "../../kube/objects.ts";
import type { Pod } from "../../model/api-types.ts";
import { Failure, type Problem } from "../../model/errors.ts";
import { listAt, stringAt, stringsAt } from "../../model/json.ts";
import { PODS } from "../../model/kinds.ts";
import { idOf, isTerminating, keyOf, uidOf, type KubeObject, type ObjectId } from "../../model/object.ts";
import { liveIn, type Target } from "../../model/observation.ts";
import { mayUse } from "../../readiness/pod-references.ts";
import { hasEnded } from "../../readiness/pod-status.ts";
import { READY, waiting } from "../../readiness/verdict.ts";
import { hasPods } from "../../readiness/workload-pods.ts";
import { mayHaveRunningPods } from "../../readiness/workloads.ts";
import { fetchLive } from "../observe/fetch.ts";
import type { Run } from "../run.ts";
import { haveNoPods, listPods } from "./pods.ts";
import { WAIT_LONGER } from "./problems.ts";
import { openReader, quote, type Reader } from "./reader.ts";
import { isMet, type Wait } from "./wait.ts";

const FOREGROUND = "foregroundDeletion";
const COLLECTOR_DELAY = 3000;
const MOST_PODS = 3;
const MOST_SINGLE_READS = 8;
// A Pod that is still there this long after its grace period is on a node that does not answer, or has a finalizer.
const KILL_DELAY = 5000;

export interface DeletedObject extends Target {
  uid: string;
}

/** Waits until these objects are gone, and calls `onGone` for each. Returns a problem for each that is left. */
export async function waitUntilGone(
  { client, stack, waiter }: Run,
  deleted: DeletedObject[],
  onGone: (key: string) => void = () => undefined,
): Promise<Problem[]> {
  // Most are gone by now. Many are looked for in a list, and a few one by one, which saves a round trip.
  const expected = deleted.length > MOST_SINGLE_READS;
  const liveStates = await fetchLive(
    client,
    stack,
    deleted.map((target) => ({ ...target, expected })),
  );
  const awaitingPods = new Map<string, DeletedObject & { live: KubeObject }>();
  const problems = deleted.map(async ({ id, resource, uid }): Promise<Problem[]> => {
    const liveState = liveStates.get(keyOf(id));
    if (liveState?.state === "unknown" && liveState.forbidden) return [liveState.problem];
    if (liveState?.state !== "absent") {
      const wait = await waiter.until({ id, resource, known: liveIn(liveState) }, (live) => {
        awaitingPods.delete(uid);
        if (!live || uidOf(live) !== uid) return READY;
        if (!awaitsPods(live)) return waiting(`being deleted${heldBy(live)}`);
        if (hasPods(id)) awaitingPods.set(uid, { id, resource, uid, live });
        return waiting("its Pods are shutting down");
      });
      if (!isMet(wait)) return [await stillThere(client, wait)];
    }
    onGone(keyOf(id));
    return [];
  });
  const reader = openReader(client);
  try {
    return (await Promise.race([Promise.all(problems), finishDeletions(reader, awaitingPods)])).flat();
  } finally {
    reader.stop();
  }
}

/**
 * The garbage collector ends a foreground deletion with an update of the workload, which an admission policy may refuse
 * for ever. So a workload that outlasts its Pods is deleted again, in the background, which needs no update.
 */
async function finishDeletions(
  reader: Reader,
  awaitingPods: Map<string, DeletedObject & { live: KubeObject }>,
): Promise<never> {
  for (;;) {
    await reader.pause(COLLECTOR_DELAY);
    const workloads = [...awaitingPods.values()];
    if (
      !(await haveNoPods(
        reader,
        workloads.map(({ live }) => live),
      ))
    )
      continue;
    // If this fails, the wait goes on and reports what is left.
    await Promise.allSettled(
      workloads.map(({ id, resource, uid }) => deleteObject(reader.client, resource, id, { uid }, { brief: true })),
    );
  }
}

/**
 * True when the object is gone at once. A workload is deleted in the foreground, so the server keeps it until its Pods
 * are gone, and a later run can still see that it has to wait.
 */
export function deleteLive(
  client: Client,
  { id, resource }: Target,
  live: KubeObject,
  preconditions: { uid: string; resourceVersion?: string } = { uid: uidOf(live) },
): Promise<boolean> {
  const propagationPolicy = mayHaveRunningPods(live) ? "Foreground" : "Background";
  return deleteObject(client, resource, id, preconditions, { propagationPolicy });
}

/** Deletes the object with this UID and waits until it is gone. Throws if it stays. */
export async function deleteAndWait(run: Run, { id, resource }: Target, live: KubeObject): Promise<void> {
  if (await deleteLive(run.client, { id, resource }, live)) return;
  const problems = await waitUntilGone(run, [{ id, resource, uid: uidOf(live) }]);
  if (problems.length > 0) throw new Failure(problems);
}

/** Waits until no Pod of the `workloads` that is shutting down may use one of the objects that are `toBeDeleted`. */
export async function waitForOldPods(run: Run, workloads: KubeObject[], toBeDeleted: ObjectId[]): Promise<Problem[]> {
  const { client, waiter } = run;
  const isShuttingDown = (pod: Pod): boolean =>
    isTerminating(pod) &&
    !hasEnded(pod) &&
    client.serverTime() < Date.parse(pod.metadata.deletionTimestamp ?? "") + KILL_DELAY;
  for (;;) {
    const pods = (await listPods(openReader(client), workloads)).filter(isShuttingDown);
    const pod = pods.find((one) => toBeDeleted.some((id) => mayUse(one, id)));
    if (!pod) return [];
    const wait = await waiter.until({ id: idOf(pod), resource: PODS, known: pod }, (live) =>
      live && uidOf(live) === uidOf(pod) && isShuttingDown(live) ? waiting("shutting down") : READY,
    );
    // Without the right to read the Pod again, there is nothing to wait on.
    if (wait.verdict.state === "failed") return [];
    if (isMet(wait)) continue;
    const message = `It is not deleted yet, because Pod ${pod.metadata.name} is still shutting down and may need it.`;
    return [{ object: toBeDeleted.find((id) => mayUse(pod, id)), message, next: WAIT_LONGER, timedOut: true }];
  }
}

function awaitsPods(live: KubeObject | undefined): boolean {
  return (
    live !== undefined && mayHaveRunningPods(live) && stringsAt(live, "metadata", "finalizers").includes(FOREGROUND)
  );
}

function heldBy(live: KubeObject | undefined): string {
  const finalizers = stringsAt(live, "metadata", "finalizers");
  return finalizers.length > 0 ? `, held by the finalizer ${finalizers.join(", ")}` : "";
}

async function stillThere(client: Client, { target, latest, verdict, readError }: Wait): Promise<Problem> {
  if (verdict.state === "failed")
    return { object: target.id, message: `It is being deleted, but ${verdict.reason}`, next: verdict.next };
  const pods = latest && awaitsPods(latest) ? await podsLeftOf(client, latest) : [];
  if (pods.length > 0)
    return {
      object: target.id,
      message: "It is still being deleted, since its Pods have not gone yet.",
      details: pods.slice(0, MOST_PODS).map((pod) => quote(client, departureOf(pod))),
      next: WAIT_LONGER,
      timedOut: true,
    };
  // A Namespace or CRD says in its conditions what it is waiting for.
  const conditions = listAt(latest, "status", "conditions").filter(
    (condition) =>
      stringAt(condition, "status") === "True" &&
      /Remaining|Failure|Terminating/.test(stringAt(condition, "type") ?? ""),
  );
  return {
    object: target.id,
    message: `It is still being deleted${heldBy(latest)}.`,
    details: [...conditions.map((condition) => stringAt(condition, "message")), readError].flatMap((text) =>
      text ? quote(client, text) : [],
    ),
    next: "Check the controller that has to finish this, then run again. tfk8s never removes a finalizer.",
    timedOut: true,
  };
}

async function podsLeftOf(client: Client, workload: KubeObject): Promise<Pod[]> {
  return (await listPods(openReader(client), [workload])).filter(isTerminating);
}

function departureOf(pod: Pod): string {
  const { name, deletionTimestamp } = pod.metadata;
  return `Pod ${name}: Terminating, with a grace period until ${deletionTimestamp}${heldBy(pod)}`;
}
