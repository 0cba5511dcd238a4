// The body of a PATCH request: a JSON merge patch or a JSON patch.
import { equal, isObject, own, put, type Json, type JsonObject } from "../model/json.ts";
import { labelOf, uidOf, type KubeObject } from "../model/object.ts";
import { strategyOf } from "./kind-strategies.ts";
import { OWNER_LABELS } from "./metadata.ts";
import { changeFields, fieldsOf, hasNulls, type Field } from "./values.ts";

/** The JSON merge patch (RFC 7386) that turns `live` into `desired`, or undefined if they are equal. */
export function mergePatch(live: JsonObject, desired: JsonObject): JsonObject | undefined {
  if (live === desired) return undefined;
  let patch: JsonObject | undefined;
  for (const field of fieldsOf(live, desired)) {
    const [old, value] = [own(live, field), own(desired, field)];
    let change: Json | undefined;
    if (isObject(old) && isObject(value)) change = mergePatch(old, value);
    else if (!equal(old, value)) change = value ?? null;
    if (change !== undefined) put((patch ??= {}), field, change);
  }
  return patch;
}

/**
 * The patch that turns `live` into `desired`, conditional on `resourceVersion` if that is given. It is a merge patch,
 * unless a custom resource must store a null, which only a JSON patch (RFC 6902) can express.
 */
export function wirePatch(live: KubeObject, desired: KubeObject, resourceVersion?: string): Json {
  const guarded = { ...desired, metadata: { ...desired.metadata, resourceVersion } };
  const bare = { ...live, metadata: { ...live.metadata, resourceVersion: undefined } };
  if (!strategyOf(live).custom || !setsNulls(live, desired)) return mergePatch(bare, guarded) ?? {};
  const blocks = [...fieldsOf(live, desired)].filter((field) => field !== "metadata");
  const body = blocks.flatMap((field): JsonObject[] => {
    const [path, value] = [pointer("", field), own(desired, field)];
    if (equal(own(live, field), value)) return [];
    return [value === undefined ? { op: "remove", path } : { op: "add", path, value }];
  });
  return [...operations(bare.metadata, guarded.metadata, "/metadata").filter(({ op }) => op !== "test"), ...body];
}

function setsNulls(live: Field, desired: Field): boolean {
  if (desired === undefined || equal(live, desired)) return false;
  if (!isObject(live) || !isObject(desired)) return desired === null || hasNulls(desired);
  return [...fieldsOf(desired)].some((field) => setsNulls(own(live, field), own(desired, field)));
}

/** `live`, with the values from the server's `answer` at only the fields that the merge patch touches. */
export function withPatchedPlaces<T extends JsonObject>(live: T, patch: JsonObject, answer: JsonObject): T {
  return changeFields(live, Object.keys(patch), (old, field) => {
    const [change, value] = [own(patch, field), own(answer, field)];
    return isObject(old) && isObject(change) && isObject(value) ? withPatchedPlaces(old, change, value) : value;
  });
}

/**
 * The change as a JSON patch (RFC 6902) that needs no resourceVersion. It fails only if the object's UID, its stack or
 * a value that the patch changes is no longer as it was read.
 */
export function guardedPatch(live: JsonObject, desired: JsonObject): Json[] {
  const owner = OWNER_LABELS.map((label) => test(pointer("/metadata/labels", label), labelOf(live, label)));
  const hasLabels = isObject(live.metadata) && isObject(live.metadata.labels);
  return [test("/metadata/uid", uidOf(live)), ...(hasLabels ? owner : []), ...operations(live, desired, "")];
}

function operations(live: JsonObject, desired: JsonObject, parent: string): JsonObject[] {
  return [...fieldsOf(live, desired)].flatMap((field): JsonObject[] => {
    const [old, value] = [own(live, field), own(desired, field)];
    const path = pointer(parent, field);
    if (equal(old, value)) return [];
    if (isObject(old) && isObject(value)) return operations(old, value, path);
    if (value === undefined) return [test(path, old), { op: "remove", path }];
    return [test(path, old), { op: old === undefined ? "add" : "replace", path, value }];
  });
}

/** To the API server, a test for null also passes where the field is absent. */
function test(path: string, value: Json | undefined): JsonObject {
  return { op: "test", path, value: value ?? null };
}

function pointer(parent: string, field: string): string {
  return `${parent}/${field.replaceAll("~", "~0").replaceAll("/", "~1")}`;
}
