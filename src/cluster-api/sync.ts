// Makes an object's children match its `spec.resources`.
import { patchObject } from "../kube/objects.ts";
import type { JsonObject } from "../model/json.ts";
import { idOf, isTerminating, versionOf, type KubeObject } from "../model/object.ts";
import {
  deleteChild,
  isRestored,
  isSame,
  readChild,
  recordChildren,
  requireServed,
  writeChild,
  type Child,
  type Parent,
} from "./children.ts";
import type { PlaceholderScope } from "./placeholders.ts";
import { refersTo, requireGone, requireReady } from "./reconcile.ts";
import { outputsOf, type Wanted } from "./resources.ts";

/**
 * Creates, updates and deletes children, and returns the outputs once all are ready. `known` are those that were made
 * earlier. Throws NotReady until then.
 */
export async function syncChildren(
  parent: Parent,
  scope: PlaceholderScope,
  wanted: Wanted[],
  known: Child[],
): Promise<JsonObject> {
  const wasRestored = isRestored(parent.object);
  const pairs = await Promise.all(
    wanted.map(async (one) => {
      const made = known.find((child) => isSame(child, one));
      return { ...one, wasMade: made !== undefined, child: made ?? (await readChild(parent, one.resource, one.kind)) };
    }),
  );
  for (const one of pairs) if (!one.child.live) await requireServed(parent, one);

  const dropped = known.filter((child) => child.live && !wanted.some((one) => isSame(child, one)));
  const terminating = known.flatMap(({ live }) => (live && isTerminating(live) ? [live] : []));
  const children: Child[] = [];
  try {
    for (const { child, spec, wasMade } of pairs) {
      const mayCreate = !wasMade || (!wasRestored && spec.replacePolicy !== "Never");
      // A new object would hold up the deletion of one that it refers to, and wait for that one in turn.
      const mustWait = !child.live && terminating.some((other) => refersTo({ ...parent.object, spec }, other));
      children.push(mustWait ? child : await writeChild(parent, child, spec, mayCreate));
    }
  } catch (error) {
    // Those that were made before the refusal must still be paused and deleted with their owner.
    const added = children.filter((child) => !known.some((one) => isSame(child, one)));
    if (added.length > 0 && !wasRestored) await recordChildren(parent, [...known, ...added]);
    throw error;
  }
  await recordChildren(parent, [...children, ...dropped]);
  await Promise.all(dropped.map((child) => deleteChild(parent, child)));
  requireReady(children);
  requireGone(dropped);
  return outputsOf(
    scope,
    new Map(children.flatMap(({ resource, live }): [string, KubeObject][] => (live ? [[resource, live]] : []))),
  );
}

export async function setInSpec(parent: Parent, spec: JsonObject): Promise<void> {
  const { client, kind, object } = parent;
  parent.object = await patchObject(client, kind, idOf(object), {
    metadata: { resourceVersion: versionOf(object) },
    spec,
  });
}
