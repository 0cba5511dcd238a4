import { equal, objectAt } from "../model/json.ts";
import type { Manifest } from "../model/manifest.ts";
import { LAST_APPLIED } from "../model/marks.ts";
import type { KubeObject } from "../model/object.ts";
import type { Stack } from "../model/stack.ts";
import { ignoredPaths, keepIgnored } from "./ignore.ts";
import { shapeOf } from "./kind-shapes.ts";
import { recordKeysOf, withoutEntries } from "./metadata.ts";
import { overlayMap } from "./patch-overlay.ts";
import { patchedFields, patchRecordKey, readPatchRecord, withPatchRecord } from "./patch-record.ts";
import { undoInMap } from "./patch-undo.ts";

/** Sets the manifest's fields on an object that is someone else's. */
export function patchInto(live: KubeObject, manifest: Manifest, stack: Stack): KubeObject {
  const shape = shapeOf(manifest.object);
  const fields = patchedFields(manifest);
  const record = readPatchRecord(live, stack);
  const { value, before } = overlayMap(live, fields.object, { set: record?.object, before: record?.before }, shape);
  const patched = keepIgnored(value, live, ignoredPaths(manifest.object), shape);
  if (equal(before, fields.object)) return abandonPatch(patched, stack);
  return withPatchRecord(patched, fields, objectAt(before), stack);
}

/** Removes what this stack's patch added, and puts back what it overwrote. */
export function unpatch(live: KubeObject, stack: Stack): KubeObject {
  const record = readPatchRecord(live, stack);
  const undone = record ? undoInMap(live, record.object, record.before, shapeOf(live)) : live;
  return abandonPatch(undone, stack);
}

/** Leaves the patched fields as they are, and removes only the record of them. */
export function abandonPatch(live: KubeObject, stack: Stack): KubeObject {
  return withoutEntries(live, "annotations", [patchRecordKey(stack)]);
}

export function hasPatch(live: KubeObject, stack: Stack): boolean {
  return recordKeysOf(live).some((key) => key !== LAST_APPLIED && key === patchRecordKey(stack));
}
