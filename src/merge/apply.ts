// Computes the object to write from a manifest and the live object, for an object that the stack owns.
import { at, entriesOf, equal, isObject, objectAt, own, scalarsOf, type Json, type JsonObject } from "../model/json.ts";
import { declaredPaths, withSensitive, type Manifest } from "../model/manifest.ts";
import { isOwnedBy, KUBECTL_LAST_APPLIED, LAST_APPLIED, ownerLabels, stackOf } from "../model/marks.ts";
import { annotationOf, groupKind, idOf, type KubeObject } from "../model/object.ts";
import type { FieldPath } from "../model/sensitive.ts";
import type { Stack } from "../model/stack.ts";
import { valuesByPath, withoutPaths } from "../redact/paths.ts";
import { withoutAdditions } from "./additions.ts";
import { readAnnotation } from "./annotation.ts";
import { baselineOf } from "./baseline.ts";
import { ignoredPaths, keepIgnored, withoutIgnored, type IgnoredPath } from "./ignore.ts";
import { mayShareLists, ownedStrategyOf } from "./kind-strategies.ts";
import { isLastAppliedCurrent, withLastApplied } from "./last-applied.ts";
import { certainManagersOf, managersOf, type Manager } from "./managers.ts";
import { keysIn, OWNER_LABELS, withEntries, withoutEntries } from "./metadata.ts";
import { formerTools, withKappLabels, withoutOtherOwners } from "./other-tools.ts";
import { asksForNewCount, replicasPath } from "./replicas.ts";
import { fieldStrategy, type MergeStrategy } from "./strategy.ts";
import { setOnlyBy, sweep, type SweepRule } from "./sweep.ts";
import { mergeMaps } from "./three-way.ts";
import { changeFields, fieldOf, fieldsOf, hasNulls, isEmpty, withoutNulls, type Field } from "./values.ts";

// The baseline for an object with no last-applied annotation. A null block such as `data:` then counts as having been
// null before, so it deletes nothing.
const NO_LAST_APPLIED: JsonObject = { data: null, binaryData: null, metadata: { labels: null, finalizers: null } };

export interface MergeOptions {
  /** An autoscaler targets the object. */
  autoscaled?: boolean;
  /** Also removes what a person added. */
  strict?: boolean;
}

export function objectToCreate(manifest: Manifest, stack: Stack): KubeObject {
  const object = withoutNulls(manifest.object, ownedStrategyOf(manifest.object)) as KubeObject;
  return withOwnership(withTemplateLabels(object), manifest, stack);
}

/** The whole object after the apply. It equals `live` if there is nothing to write. */
export function mergeInto(live: KubeObject, manifest: Manifest, stack: Stack, options: MergeOptions): KubeObject {
  const object = withKappLabels(manifest.object, live);
  const strategy = ownedStrategyOf(object);
  const baseline = baselineOf(live, stack);
  const lastApplied = baseline ?? NO_LAST_APPLIED;
  const taken = isOwnedBy(live, stack) ? live : withoutOtherOwners(live);
  const swept = withoutUnnamedFields(taken, object, lastApplied, options);
  let merged = mergeMaps(swept, object, lastApplied, strategy, mayShareLists(object) ? certainManagersOf(live) : []);
  if (leavesHeadless(live, object, at(swept, "spec", "clusterIP") ? lastApplied : live))
    merged = withAddressRequest(merged);
  const ignored = ignoredPaths(object);
  const count = options.autoscaled && replicasPath(live);
  if (count && !asksForNewCount(object, baseline, count)) ignored.push(count);
  const leftBehind = secretsLeftBehind(live, ignored, strategy);
  const finish = (result: KubeObject): KubeObject =>
    withoutEntries(keepIgnored(result, taken, ignored, strategy), "annotations", [KUBECTL_LAST_APPLIED]);
  const bare = finish(merged);
  if (
    bare === live &&
    isOwnedBy(live, stack) &&
    declaredPaths(manifest).length + leftBehind.length === 0 &&
    isLastAppliedCurrent(live, lastApplied, manifest)
  )
    return live;
  const marked = withSensitive(manifest, leftBehind);
  const desired = withOwnership(bare, marked, stack, live);
  // The server may have pruned a null that is missing, so that alone causes no write. It is sent along when the
  // manifest changes.
  if (!strategy.keepsNulls || annotationOf(desired, LAST_APPLIED) === annotationOf(live, LAST_APPLIED)) return desired;
  const complete = withMissingNulls(merged, object, strategy);
  return complete === merged ? desired : withOwnership(finish(complete), marked, stack, live);
}

/**
 * Removes the fields that must go although the last-applied annotation does not name them: people's additions under
 * `strict`, fields moved by a change of API version, and on adoption those of the former tool.
 */
function withoutUnnamedFields(
  live: KubeObject,
  manifest: KubeObject,
  lastApplied: JsonObject,
  { strict }: MergeOptions,
): KubeObject {
  let rest = strict ? withoutAdditions(live, manifest).object : live;
  if (stackOf(live) && lastApplied.apiVersion === live.apiVersion) return rest;
  const isFormerTool = stackOf(live) ? (): boolean => false : formerTools(live, manifest);
  rest = withoutConverted(rest, manifest, lastApplied, isFormerTool);
  return sweep(rest, manifest, managersOf(live), setOnlyBy(isFormerTool)).object;
}

function withMissingNulls<T extends JsonObject>(merged: T, manifest: JsonObject, strategy: MergeStrategy): T {
  return changeFields(merged, fieldsOf(manifest), (value, field) => {
    const [desired, below] = [own(manifest, field), fieldStrategy(strategy, field)];
    if (!below.keepsNulls || desired === undefined) return value;
    if (isObject(value) && isObject(desired)) return withMissingNulls(value, desired, below);
    if (desired === null) return value ?? null;
    return hasNulls(desired) && equal(value, withoutNulls(desired)) ? withoutNulls(desired, below) : value;
  });
}

/**
 * The sensitive paths of ignored fields. Such a field keeps its live value whatever the manifest says now, so it stays
 * sensitive.
 */
function secretsLeftBehind(live: KubeObject, ignored: IgnoredPath[], strategy: MergeStrategy): FieldPath[] {
  if (ignored.length === 0) return [];
  const { sensitive = [], copies = [] } = readAnnotation(live, LAST_APPLIED) ?? {};
  const paths = withoutPaths(sensitive, copies);
  const managed = valuesByPath(withoutIgnored(live, ignored, strategy), paths);
  return [...valuesByPath(live, paths)].flatMap(([path, values]) => (equal(values, managed.get(path)) ? [] : [path]));
}

/** The object without the stack's labels and last-applied annotation. */
export function disown(live: KubeObject): KubeObject {
  return withoutEntries(withoutEntries(live, "labels", OWNER_LABELS), "annotations", [LAST_APPLIED]);
}

function withOwnership(object: KubeObject, manifest: Manifest, stack: Stack, live?: KubeObject): KubeObject {
  return withLastApplied(withEntries(object, "labels", ownerLabels(stack)), manifest, live);
}

/**
 * The server copies the Pod template's labels to a Job or ReplicationController that has none. The stack's labels would
 * prevent that, so they are copied here.
 */
function withTemplateLabels(object: KubeObject): KubeObject {
  const inherits = ["Job.batch", "ReplicationController"].includes(groupKind(idOf(object)));
  const labels = at(object, "spec", "template", "metadata", "labels");
  if (!inherits || !isObject(labels) || keysIn(object, "labels").length > 0) return object;
  return { ...object, metadata: { ...object.metadata, labels } };
}

// The server keeps the old `clusterIP` if a write leaves it out, so a Service that should no longer be headless would
// silently stay so. Asking for any address instead makes the server refuse the update, and the user learns that the
// Service must be replaced.
const ANY_ADDRESS = "0.0.0.0";

/** True if a Service was applied as headless, and its manifest no longer asks for that. */
export function leavesHeadless(live: KubeObject, desired: KubeObject, lastApplied: JsonObject): boolean {
  const address = (object: JsonObject): Json | undefined =>
    at(object, "spec", "clusterIP") || at(object, "spec", "clusterIPs", 0);
  if (address(live) !== "None" || address(lastApplied) !== "None" || groupKind(idOf(live)) !== "Service") return false;
  const isIgnored = ignoredPaths(desired).some((path) => path.join(".") === "spec.clusterIP");
  return !isIgnored && !address(desired) && at(desired, "spec", "type") !== "ExternalName";
}

export function withAddressRequest(merged: KubeObject): KubeObject {
  return { ...merged, spec: { ...objectAt(merged, "spec"), clusterIP: ANY_ADDRESS, clusterIPs: [ANY_ADDRESS] } };
}

/** Removes `ANY_ADDRESS` for display, since the replacement Service gets its address from the cluster. */
export function withoutAddressRequest(object: KubeObject): KubeObject {
  if (object.kind !== "Service" || at(object, "spec", "clusterIP") !== ANY_ADDRESS) return object;
  return { ...object, spec: changeFields(objectAt(object, "spec"), ["clusterIP", "clusterIPs"], () => undefined) };
}

// A new API version may keep a field under another path, where the last-applied annotation does not find it. The server
// cannot be asked where a field went, and `managedFields` keeps the paths of the version that was written.

/** Where autoscaling/v1 keeps the fields of autoscaling/v2. */
const CONVERTED_ANNOTATION = /^autoscaling\.alpha\.kubernetes\.io\/(metrics|behavior)$/;

/**
 * Removes the converted forms of fields that were applied at another API version and that the manifest no longer names.
 */
export function withoutConverted(
  live: KubeObject,
  manifest: JsonObject,
  lastApplied: JsonObject,
  isFormerTool: (manager: Manager) => boolean,
): KubeObject {
  const isConverted = (lastApplied.apiVersion ?? live.apiVersion) !== live.apiVersion;
  const managers = managersOf(live);
  const elsewhere = managers.filter(({ apiVersion }) => apiVersion !== live.apiVersion);
  const applied = isConverted ? lastApplied : undefined;
  const ours = [applied, ...elsewhere.filter(isFormerTool).map(({ fields }) => skeletonOf(fields))];
  const ourTraces = new Set(ours.flatMap((value) => tracesOfMoved(value, live)));
  if (ourTraces.size === 0) return live;

  // A field with no other manager is ours. If other managers' fields were converted too, it is ours only if its name or
  // value matches one that we applied.
  const others = elsewhere.filter((manager) => manager.who !== "us" && !isFormerTool(manager));
  const theirTraces = others.flatMap(({ fields }) => tracesOfMoved(skeletonOf(fields), live));
  const isAmbiguous = managers.length === 0 || theirTraces.some((trace) => !ourTraces.has(trace));
  const looksOurs = (value: Json): boolean => scalarsOf(value).some((scalar) => ourTraces.has(scalar));
  const judge: SweepRule = ({ value, path, managers }) => {
    const field = path.at(-1);
    if (path[0] === "metadata" && !(typeof field === "string" && CONVERTED_ANNOTATION.test(field))) return "keep";
    if (typeof field !== "string") return "keep";
    if (managers.some((manager) => manager.who !== "us" && !isFormerTool(manager))) return "enter";
    if (!isAmbiguous || ourTraces.has(field.slice(field.lastIndexOf("/") + 1))) return "remove";
    if (isObject(value)) return "enter";
    return looksOurs(value) ? "remove" : "keep";
  };
  return sweep(live, manifest, managers, judge).object;
}

/** The names and values of the applied fields that the live object does not have at the same path. */
function tracesOfMoved(applied: Field, live: Field): Json[] {
  if (Array.isArray(applied) && Array.isArray(live)) return applied.flatMap((item, i) => tracesOfMoved(item, live[i]));
  if (!isObject(applied)) return [];
  return entriesOf(applied).flatMap(([field, value]) => {
    const found = fieldOf(live, field);
    // The server leaves out what is empty.
    if (found === undefined && (!value || isEmpty(value))) return [];
    const values = isObject(value) ? [] : scalarsOf(value).filter((scalar) => typeof scalar !== "boolean");
    return [...(found === undefined ? [field, ...values] : []), ...tracesOfMoved(value, found)];
  });
}

/** Turns a manager's `fieldsV1` into an object with the same maps, and `true` for each value. */
function skeletonOf(fields: JsonObject): JsonObject {
  const named = entriesOf(fields).filter(([step]) => step.startsWith("f:"));
  const partOf = (part: Json): Json => {
    const below = isObject(part) ? skeletonOf(part) : {};
    return isEmpty(below) ? true : below;
  };
  return Object.fromEntries(named.map(([step, part]) => [step.slice(2), partOf(part)]));
}
