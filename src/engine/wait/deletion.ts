// Waits for deleted objects to be gone, and says what holds up those that are not.
import type { Client } from "../../kube/client.ts";
import { deleteObject } from "../../kube/objects.ts";
import { Failure, type Problem } from "../../model/errors.ts";
import { listAt, stringAt, stringsAt } from "../../model/json.ts";
import { keyOf, uidOf, type KubeObject } from "../../model/object.ts";
import { liveIn, type Target } from "../../model/observation.ts";
import { READY, waiting } from "../../readiness/verdict.ts";
import { fetchLive } from "../observe/fetch.ts";
import type { Run } from "../run.ts";
import { quote } from "./reader.ts";
import { isMet, type Wait } from "./wait.ts";

export interface Departing extends Target {
  uid: string;
}

/** Waits until these objects are gone, and calls `onGone` for each. Returns a problem for each that is left. */
export async function waitUntilGone(
  { client, stack, waiter }: Run,
  departing: Departing[],
  onGone: (key: string) => void = () => undefined,
): Promise<Problem[]> {
  // Most are gone by now, and this read finds that out in the fewest requests.
  const liveStates = await fetchLive(
    client,
    stack,
    departing.map((target) => ({ ...target, expected: true })),
  );
  const problems = departing.map(async ({ id, resource, uid }): Promise<Problem[]> => {
    const liveState = liveStates.get(keyOf(id));
    if (liveState?.state === "unknown" && liveState.forbidden) return [liveState.problem];
    if (liveState?.state !== "absent") {
      const wait = await waiter.until({ id, resource, known: liveIn(liveState) }, (live) =>
        live && uidOf(live) === uid ? waiting(`being deleted${heldBy(live)}`) : READY,
      );
      if (!isMet(wait)) return [stillThere(client, wait)];
    }
    onGone(keyOf(id));
    return [];
  });
  return (await Promise.all(problems)).flat();
}

/** Deletes this very object, and throws unless it goes. */
export async function deleteAndWait(run: Run, { id, resource }: Target, uid: string): Promise<void> {
  if (await deleteObject(run.client, resource, id, { uid })) return;
  const problems = await waitUntilGone(run, [{ id, resource, uid }]);
  if (problems.length > 0) throw new Failure(problems);
}

function heldBy(live: KubeObject | undefined): string {
  const finalizers = stringsAt(live, "metadata", "finalizers");
  return finalizers.length > 0 ? `, held by the finalizer ${finalizers.join(", ")}` : "";
}

function stillThere(client: Client, { target, latest, verdict, readError }: Wait): Problem {
  if (verdict.state === "failed")
    return { object: target.id, message: `It is being deleted, but ${verdict.reason}`, next: verdict.next };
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
