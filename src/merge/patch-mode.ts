// `tfk8s.io/mode: patch`: sets some fields on an object that the stack does not own, and undoes that later.
import { equal, isObject, objectAt, own, put, type Json, type JsonObject } from "../model/json.ts";
import type { Manifest } from "../model/manifest.ts";
import { PATCH_RECORD_PREFIX } from "../model/marks.ts";
import type { KubeObject } from "../model/object.ts";
import type { Stack } from "../model/stack.ts";
import { stillHolds } from "./drift.ts";
import { ignoredPaths, keepIgnored } from "./ignore.ts";
import { mayShareLists, strategyOf } from "./kind-strategies.ts";
import { itemsByIdentity } from "./lists.ts";
import { managersOf } from "./managers.ts";
import { annotationKeysOf, withoutEntries } from "./metadata.ts";
import { patchAnnotationKey, patchedFields, readPatchAnnotation, withPatchAnnotation } from "./patch-annotation.ts";
import { hasPlaceholders } from "./placeholders.ts";
import { withListKeys } from "./shared-lists.ts";
import { fieldStrategy, isStruct, itemStrategy, type MergeStrategy } from "./strategy.ts";
import { mergeValue } from "./three-way.ts";
import { changeFields, fieldOf, fieldsOf, isEmpty, isStoredAs, reusing, type Field } from "./values.ts";

/** Sets the manifest's fields on an object that is someone else's. */
export function patchInto(live: KubeObject, manifest: Manifest, stack: Stack): KubeObject {
  const fields = patchedFields(manifest);
  const stored = readPatchAnnotation(live, stack);
  const keyed = stored?.keyed ?? mayShareLists(live);
  const strategy = patchStrategy(live, keyed, [fields.object, stored?.object]);
  const { value, before } = overlayMap(live, fields.object, { set: stored?.object, before: stored?.before }, strategy);
  const patched = keepIgnored(value, live, ignoredPaths(manifest.object), strategy);
  if (equal(before, fields.object)) return abandonPatch(patched, stack);
  return withPatchAnnotation(live, patched, fields, { before: objectAt(before), keyed, strategy }, stack);
}

/** Removes what this stack's patch added, and puts back what it overwrote. */
export function unpatch(live: KubeObject, stack: Stack): KubeObject {
  const stored = readPatchAnnotation(live, stack);
  const undone = stored
    ? undoInMap(live, stored.object, stored.before, patchStrategy(live, stored.keyed, [stored.object]))
    : live;
  return abandonPatch(undone, stack);
}

function patchStrategy(live: KubeObject, keyed: boolean, patches: Field[]): MergeStrategy {
  return keyed ? withListKeys(strategyOf(live), live, patches, managersOf(live)) : strategyOf(live);
}

/** Leaves the patched fields as they are, and removes only the patch annotation. */
export function abandonPatch(live: KubeObject, stack: Stack): KubeObject {
  return withoutEntries(live, "annotations", [patchAnnotationKey(stack)]);
}

export function hasPatch(live: KubeObject, stack: Stack): boolean {
  // The prefix is checked first, since the stack's key costs a digest and few objects have any patch annotation.
  return annotationKeysOf(live).some((key) => key.startsWith(PATCH_RECORD_PREFIX) && key === patchAnnotationKey(stack));
}

/** One field of the stored patch annotation: what the patch set there, and the value before that. */
interface PreviousPatch {
  set: Field;
  before: Field;
}

const NO_PREVIOUS_PATCH: PreviousPatch = { set: undefined, before: undefined };

interface Overlay<T = Field> {
  value: T;
  /** The `before` value for the new annotation. It equals the manifest's value where there is nothing to undo. */
  before: Field;
}

/** Sets the manifest's fields, undoes those that it no longer has, and never reorders what is there. */
function overlay(live: Field, desired: Json, previous: PreviousPatch, strategy: MergeStrategy): Overlay {
  // A map and a plain value share no parts, so a change from one to the other starts afresh.
  if ([previous.set, previous.before].some((old) => old !== undefined && isObject(old) !== isObject(desired)))
    return overlay(undoPatchAt(live, previous.set, previous.before, strategy), desired, NO_PREVIOUS_PATCH, strategy);
  const isAdded = previous.before === undefined && previous.set !== undefined && previous.set !== null;
  if (Array.isArray(desired) && strategy.key && (live === undefined || Array.isArray(live)))
    return overlayList(live ?? [], desired, previous, strategy, isAdded || live === undefined);
  if (isObject(desired) && !strategy.replace && (live === undefined || isObject(live))) {
    const isNew = isAdded || live === undefined;
    if (isNew && isStruct(strategy))
      return { value: mergeValue(live, desired, previous.set, strategy), before: undefined };
    const { value, before } = overlayMap(live ?? {}, desired, previous, strategy);
    if (live === undefined && isEmpty(value) && !strategy.custom) return { value: live, before: desired };
    return { value, before: isNew && isEmpty(before) ? undefined : before };
  }
  const value = desired === null ? undefined : mergeValue(live, desired, undefined, strategy);
  if (isAdded || (previous.set !== undefined && stillHolds(live, previous.set, strategy))) {
    const wasAlreadySo = previous.before !== undefined && isStoredAs(previous.before, desired, strategy);
    return { value, before: wasAlreadySo ? desired : previous.before };
  }
  return { value, before: value === live ? desired : live };
}

export function overlayMap<T extends JsonObject>(
  live: T,
  desired: JsonObject,
  previous: PreviousPatch,
  strategy: MergeStrategy,
): Overlay<T> {
  const before: JsonObject = {};
  const fields = fieldsOf(desired, previous.set, previous.before, strategy.displaces && live);
  const value = changeFields(live, fields, (old, field) => {
    const result = overlayField(old, desired, field, previous, strategy);
    if (result.before !== undefined) put(before, field, result.before);
    return result.value;
  });
  return { value, before };
}

function overlayField(
  live: Field,
  desired: JsonObject,
  field: string,
  previous: PreviousPatch,
  parent: MergeStrategy,
): Overlay {
  const strategy = fieldStrategy(parent, field);
  const here = { set: fieldOf(previous.set, field), before: fieldOf(previous.before, field) };
  const value = own(desired, field);
  // A blank `labels:` or `data:` in a patch does not remove the owner's entries.
  if (value === null && strategy.shared)
    return { value: undoPatchAt(live, here.set, here.before, strategy), before: null };
  if (value !== undefined) {
    // If the patch has not set this field before, `before` is the value that it removed as a conflicting alternative.
    return here.set === undefined
      ? overlay(live === undefined ? here.before : live, value, NO_PREVIOUS_PATCH, strategy)
      : overlay(live, value, here, strategy);
  }
  const undone = undoPatchAt(live, here.set, here.before, strategy);
  const original = undone ?? (here.set === undefined ? here.before : undefined);
  const isDisplaced = original !== undefined && parent.displaces?.(desired, field, original);
  return isDisplaced ? { value: undefined, before: original } : { value: undone, before: undefined };
}

function overlayList(
  live: Json[],
  desired: Json[],
  previous: PreviousPatch,
  strategy: MergeStrategy,
  isNew: boolean,
): Overlay {
  const liveItems = itemsByIdentity(live, strategy);
  const desiredItems = itemsByIdentity(desired, strategy);
  const setItems = itemsByIdentity(previous.set, strategy);
  const beforeItems = itemsByIdentity(previous.before, strategy);
  const befores = new Map<string, Field>();
  const items = [...new Set([...liveItems.keys(), ...desiredItems.keys()])].map((id) => {
    const [old, item] = [liveItems.get(id), desiredItems.get(id)];
    const here = { set: setItems.get(id), before: beforeItems.get(id) };
    if (item === undefined) return undoPatchAt(old, here.set, here.before, itemStrategy(strategy));
    const result = overlay(old, item, here, itemStrategy(strategy));
    befores.set(id, result.before);
    return result.value;
  });
  const value = reusing(
    live,
    items.filter((item) => item !== undefined),
  );
  const before = [...desiredItems.keys()].map((id) => befores.get(id)).filter((item) => item !== undefined);
  if (isNew && value.length === 0) return { value: undefined, before: desired };
  return { value, before: isNew && before.length === 0 ? undefined : before };
}

/** Restores `before` where a patch `set` a value. A value that someone has changed since then stays. */
export function undoPatchAt(live: Field, set: Field, before: Field, strategy: MergeStrategy): Field {
  if (equal(set, before)) return live;
  let rest: Field;
  if (Array.isArray(live) && Array.isArray(set) && strategy.key) {
    rest = undoInList(live, set, before, strategy);
  } else if (
    isObject(live) &&
    isObject(set) &&
    !strategy.replace &&
    (isObject(before) || mayHoldOthersEntries(before, strategy))
  ) {
    rest = undoInMap(live, set, before, strategy);
  } else {
    return stillHolds(live, set, strategy) && !hasPlaceholders(before) ? before : live;
  }
  return before === undefined && isEmpty(rest) ? undefined : rest;
}

/**
 * A map that the patch added may have gained others' entries since. A struct that it added is removed whole, with its
 * defaults.
 */
function mayHoldOthersEntries(before: Field, strategy: MergeStrategy): boolean {
  return before === undefined && !isStruct(strategy);
}

export function undoInMap<T extends JsonObject>(live: T, set: JsonObject, before: Field, strategy: MergeStrategy): T {
  const undoField = (value: Field, field: string): Field =>
    undoPatchAt(value, fieldOf(set, field), fieldOf(before, field), fieldStrategy(strategy, field));
  const undone = changeFields(live, fieldsOf(set), undoField);
  const displaced = [...fieldsOf(before)].filter((field) => fieldOf(set, field) === undefined);
  // Of two fields that exclude each other, the old one is restored only if the other has been undone.
  const staying = changeFields(undone, fieldsOf(undone), (value, field) =>
    equal(value, fieldOf(before, field)) ? undefined : value,
  );
  return changeFields(undone, displaced, (value, field) =>
    strategy.displaces?.(staying, field, null) ? value : undoField(value, field),
  );
}

function undoInList(live: Json[], set: Json[], before: Field, strategy: MergeStrategy): Json[] {
  const setItems = itemsByIdentity(set, strategy);
  const beforeItems = itemsByIdentity(before, strategy);
  const items = [...itemsByIdentity(live, strategy)].map(([id, item]) =>
    setItems.has(id) ? undoPatchAt(item, setItems.get(id), beforeItems.get(id), itemStrategy(strategy)) : item,
  );
  return reusing(
    live,
    items.filter((item) => item !== undefined),
  );
}
