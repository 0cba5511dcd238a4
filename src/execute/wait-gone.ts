import type { Problem } from "../model/errors.ts";
import { listAt, stringAt, stringsAt } from "../model/json.ts";
import { keyOf, uidOf, type KubeObject } from "../model/object.ts";
import { liveIn, type Sighting, type Target } from "../model/observation.ts";
import { redact } from "../model/secrets.ts";
import { sight } from "../observe/sight.ts";
import type { Run } from "./run.ts";

export interface Departing extends Target {
  uid: string;
}

/** Waits until these objects are gone, telling of each as it goes. Returns what still lingers at the deadline. */
export async function waitUntilGone(
  { client, stack }: Run,
  departing: Departing[],
  onGone: (key: string) => void = () => undefined,
): Promise<Problem[]> {
  let lingering = departing;
  for (let pause = 50; lingering.length > 0; pause = Math.min(pause * 1.5, 1000)) {
    const sightings = await sight(
      client,
      stack,
      lingering.map((target) => ({ ...target, expected: true })),
    );
    lingering = lingering.filter(({ id, uid }) => {
      const sighting = sightings.get(keyOf(id));
      const gone = sighting?.state === "absent" || (sighting?.state === "present" && uidOf(sighting.object) !== uid);
      if (gone) onGone(keyOf(id));
      return !gone;
    });
    if (lingering.length === 0) break;
    const forbidden = [...sightings.values()].some((sighting) => sighting.state === "unknown" && sighting.forbidden);
    if (forbidden || Date.now() >= client.deadline)
      return lingering.map((target) => stuck(target, sightings.get(keyOf(target.id))));
    client.emit({
      type: "waiting",
      pending: lingering.map(({ id }) => ({ id, reason: `being deleted${heldBy(liveIn(sightings.get(keyOf(id))))}` })),
    });
    await client.pause(pause);
  }
  return [];
}

function heldBy(live: KubeObject | undefined): string {
  const finalizers = stringsAt(live, "metadata", "finalizers");
  return finalizers.length > 0 ? `, held by the finalizer ${finalizers.join(", ")}` : "";
}

function stuck({ id }: Target, sighting: Sighting | undefined): Problem {
  if (sighting?.state === "unknown") return sighting.problem;
  const live = liveIn(sighting);
  // A Namespace or CRD says in its conditions what it is waiting for.
  const conditions = listAt(live, "status", "conditions").filter(
    (condition) =>
      stringAt(condition, "status") === "True" &&
      /Remaining|Failure|Terminating/.test(stringAt(condition, "type") ?? ""),
  );
  return {
    object: id,
    message: `It is still being deleted${heldBy(live)}.`,
    details: conditions.map((condition) => redact(stringAt(condition, "message") ?? "")),
    next: "Check the controller that has to finish this, then run again. tfk8s never removes a finalizer.",
    timedOut: true,
  };
}
