import { ApiError, hasStatus, isConflict, isDenial, isNotFound } from "../../kube/api-error.ts";
import type { Client } from "../../kube/client.ts";
import { patchObject, type Options } from "../../kube/objects.ts";
import { sharingWith } from "../../merge/values.ts";
import { guardedPatch, wirePatch } from "../../merge/wire-patch.ts";
import { equal } from "../../model/json.ts";
import { uidOf, versionOf, type KubeObject } from "../../model/object.ts";
import type { Target } from "../../model/observation.ts";

/** A busy controller may change the resourceVersion before every try. After this many conflicts, a write stops naming it. */
const RACES = 2;

/** Patches `live` into `desired`, on condition that the resourceVersion, or after conflicts the patched fields, are unchanged. */
export async function update(
  client: Client,
  { id, resource }: Target,
  live: KubeObject,
  desired: KubeObject,
  attempt: number,
  options: Options = { about: id },
): Promise<KubeObject> {
  if (equal(live, desired)) return live;
  const body = attempt < RACES ? wirePatch(live, desired, versionOf(live)) : guardedPatch(live, desired);
  return sharingWith(desired, await patchObject(client, resource, id, body, options));
}

/** For a deletion. An unchanged resourceVersion also shows that the stack's labels and any keep marks are as they were read. */
export function preconditionsOn(live: KubeObject, attempt: number): { uid: string; resourceVersion?: string } {
  return { uid: uidOf(live), resourceVersion: attempt < RACES ? versionOf(live) : undefined };
}

/** Returns if the error says that the object has changed since it was read, and there is time to retry. Else it rethrows. */
export async function beforeRereading(client: Client, error: unknown, name: string, attempt: number): Promise<void> {
  // A failed test in a JSON patch is a 422 with no cause.
  const stale =
    isConflict(error) ||
    isNotFound(error, name) ||
    (attempt >= RACES && hasStatus(error, 422) && error.causes.length === 0 && !isDenial(error));
  if (!stale) throw error;
  if (attempt > RACES && client.operation.clock.now() > client.operation.deadline)
    throw hasStatus(error, 422) ? new ApiError(409, "", client.operation.redactor) : error;
  if (attempt > RACES) await client.operation.pause(Math.min(20 * 2 ** attempt, 1000) * Math.random());
}
