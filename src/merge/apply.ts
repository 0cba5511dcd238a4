import { at, equal, isObject, own, type JsonObject } from "../model/json.ts";
import { declaredPaths, withSensitive, type Manifest } from "../model/manifest.ts";
import { isOwnedBy, KUBECTL_LAST_APPLIED, LAST_APPLIED, ownerLabels, stackOf } from "../model/marks.ts";
import { annotationOf, groupKind, idOf, type KubeObject } from "../model/object.ts";
import type { FieldPath } from "../model/sensitive.ts";
import type { Stack } from "../model/stack.ts";
import { withoutAdditions } from "./additions.ts";
import { readAnnotation } from "./annotation.ts";
import { baselineOf } from "./baseline.ts";
import { withoutConverted } from "./conversion.ts";
import { formerTools } from "./former-tools.ts";
import { leavesHeadless, withAddressRequest } from "./headless.ts";
import { ignoredPaths, keepIgnored, withoutIgnored, type IgnoredPath } from "./ignore.ts";
import { mayShareLists, ownedStrategyOf } from "./kind-strategies.ts";
import { certainManagersOf, managersOf } from "./managers.ts";
import { keysIn, OWNER_LABELS, withEntries, withoutEntries } from "./metadata.ts";
import { withKappLabels, withoutOtherOwners } from "./other-tools.ts";
import { isLastAppliedCurrent, withLastApplied } from "./last-applied.ts";
import { valuesByPath, withoutPaths } from "../redact/paths.ts";
import { asksForNewCount, replicasPath } from "./replicas.ts";
import { fieldStrategy, type MergeStrategy } from "./strategy.ts";
import { setOnlyBy, sweep } from "./sweep.ts";
import { mergeMaps } from "./three-way.ts";
import { changeFields, fieldsOf, hasNulls, withoutNulls } from "./values.ts";

// Without a last-applied annotation, a null block such as `data:` counts as having been null before, so it deletes nothing.
const NO_LAST_APPLIED: JsonObject = { data: null, binaryData: null, metadata: { labels: null, finalizers: null } };

export interface MergeOptions {
  /** An autoscaler targets the object. */
  autoscaled?: boolean;
  /** Also removes what a person added. */
  strict?: boolean;
}

export function objectToCreate(manifest: Manifest, stack: Stack): KubeObject {
  const object = withoutNulls(manifest.object, ownedStrategyOf(manifest.object)) as KubeObject;
  return withOwnership(withInheritedLabels(object), manifest, stack);
}

/** The whole object as it should be. It equals `live` when there is nothing to do. */
export function mergeInto(live: KubeObject, manifest: Manifest, stack: Stack, options: MergeOptions): KubeObject {
  const object = withKappLabels(manifest.object, live);
  const strategy = ownedStrategyOf(object);
  const baseline = baselineOf(live, stack);
  const lastApplied = baseline ?? NO_LAST_APPLIED;
  const taken = isOwnedBy(live, stack) ? live : withoutOtherOwners(live);
  const swept = withoutLeftovers(taken, object, lastApplied, options);
  let merged = mergeMaps(swept, object, lastApplied, strategy, mayShareLists(object) ? certainManagersOf(live) : []);
  if (leavesHeadless(live, object, at(swept, "spec", "clusterIP") ? lastApplied : live))
    merged = withAddressRequest(merged);
  const ignored = ignoredPaths(object);
  const count = options.autoscaled && replicasPath(live);
  if (count && !asksForNewCount(object, baseline, count)) ignored.push(count);
  const marked = withSensitive(manifest, secretsLeftBehind(live, ignored, strategy));
  const finish = (result: KubeObject): KubeObject =>
    withoutEntries(keepIgnored(result, taken, ignored, strategy), "annotations", [KUBECTL_LAST_APPLIED]);
  const bare = finish(merged);
  if (
    bare === live &&
    isOwnedBy(live, stack) &&
    declaredPaths(marked).length === 0 &&
    isLastAppliedCurrent(live, lastApplied, manifest)
  )
    return live;
  const desired = withOwnership(bare, marked, stack, live);
  // A missing null may have been pruned, so it is no reason to write. It goes along with any change of the manifest.
  if (!strategy.keepsNulls || annotationOf(desired, LAST_APPLIED) === annotationOf(live, LAST_APPLIED)) return desired;
  const complete = withMissingNulls(merged, object, strategy);
  return complete === merged ? desired : withOwnership(finish(complete), marked, stack, live);
}

/** Without what has to go although the last-applied annotation does not name it. */
function withoutLeftovers(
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

/** An ignored field keeps its sensitive value whatever the manifest says now, so its path stays sensitive. */
function secretsLeftBehind(live: KubeObject, ignored: IgnoredPath[], strategy: MergeStrategy): FieldPath[] {
  if (ignored.length === 0) return [];
  const { sensitive = [], copies = [] } = readAnnotation(live, LAST_APPLIED) ?? {};
  const paths = withoutPaths(sensitive, copies);
  const managed = valuesByPath(withoutIgnored(live, ignored, strategy), paths);
  return [...valuesByPath(live, paths)].flatMap(([path, values]) => (equal(values, managed.get(path)) ? [] : [path]));
}

export function disown(live: KubeObject): KubeObject {
  return withoutEntries(withoutEntries(live, "labels", OWNER_LABELS), "annotations", [LAST_APPLIED]);
}

function withOwnership(object: KubeObject, manifest: Manifest, stack: Stack, live?: KubeObject): KubeObject {
  return withLastApplied(withEntries(object, "labels", ownerLabels(stack)), manifest, live);
}

/** The server gives these kinds their template's labels if they have none, which our own labels would prevent. */
function withInheritedLabels(object: KubeObject): KubeObject {
  const inherits = ["Job.batch", "ReplicationController"].includes(groupKind(idOf(object)));
  const labels = at(object, "spec", "template", "metadata", "labels");
  if (!inherits || !isObject(labels) || keysIn(object, "labels").length > 0) return object;
  return { ...object, metadata: { ...object.metadata, labels } };
}
