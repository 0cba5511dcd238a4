// The objects in a chart's `crds/` folder are shared: several stacks and Helm releases may bring the same CRD. So a stack
// never owns or deletes one. It writes one only if that is missing, or if its own chart has changed it since the last
// apply, which the inventory's digest tells.
import { disown, mergeInto } from "../../merge/apply.ts";
import { strategyOf } from "../../merge/kind-strategies.ts";
import { mergeMaps } from "../../merge/three-way.ts";
import { withoutNulls } from "../../merge/values.ts";
import type { Entry } from "../../model/inventory.ts";
import { at, entriesOf, equal, isObject, listAt, objectAt, stringAt, type Json } from "../../model/json.ts";
import { isOwnedBy, LAST_APPLIED } from "../../model/marks.ts";
import { annotationOf, type KubeObject } from "../../model/object.ts";
import type { ChartCrd, DesiredObject, Step } from "../../model/plan.ts";
import type { Stack } from "../../model/stack.ts";
import { ownerOf } from "./owners.ts";

/** In place of a digest: it matches no manifest, so the next run tries to write the CRD again. */
const NOT_WRITTEN = "not written";

/** Of several copies in `crds/` the first counts, as in Helm. An ordinary manifest of the same object wins over all. */
export function withoutRepeatedChartCrds(items: DesiredObject[]): DesiredObject[] {
  const seen = new Set(items.flatMap(({ chartCrd, key }) => (chartCrd ? [] : key)));
  return items.filter(({ chartCrd, key }) => !chartCrd || (!seen.has(key) && seen.add(key)));
}

export function decideChartCrd(
  item: DesiredObject & { chartCrd: ChartCrd },
  live: KubeObject | undefined,
  { stack, entry }: { stack: Stack; entry?: Entry },
): Step {
  const { object } = item.manifest;
  const step = { item, live, shared: true };
  if (!live) {
    const desired = withoutNulls(object, strategyOf(object)) as KubeObject;
    return { ...step, action: "create", desired, vanished: entry !== undefined && !entry.pending };
  }
  if (item.chartCrd.heldBack !== undefined) return unchanged(item, live, stack);
  if (isOwnedBy(live, stack)) {
    // Release 0.2.0 applied it, or it has moved here from the templates. Its annotation has the last manifest.
    const merged = mergeInto(live, item.manifest, stack, {});
    const isSame = annotationOf(merged, LAST_APPLIED) === annotationOf(live, LAST_APPLIED);
    return isSame ? unchanged(item, live, stack) : { ...step, action: "update", desired: disown(merged) };
  }
  if (entry?.chartCrd === undefined || entry.chartCrd === item.chartCrd.digest) return unchanged(item, live, stack);
  const desired = mergeMaps(live, object, undefined, strategyOf(object));
  if (equal(live, desired)) return unchanged(item, live, stack);
  const owner = ownerOf(live);
  if (owner) return heldBack(item, live, stack, `it belongs to ${owner}`);
  return { ...step, action: "update", desired };
}

/** The step that leaves a CRD as it is although the chart has changed it. `reason` is a phrase for the warning. */
export function heldBack(item: DesiredObject, live: KubeObject, stack: Stack, reason: string): Step {
  return unchanged({ ...item, chartCrd: { digest: NOT_WRITTEN, heldBack: reason } }, live, stack);
}

/** Taking the stack's marks off a CRD is a write, but no change for a plan to show or for hooks to run on. */
function unchanged(item: DesiredObject, live: KubeObject, stack: Stack): Step {
  return { item, action: "unchanged", live, shared: true, desired: isOwnedBy(live, stack) ? disown(live) : undefined };
}

/** Why a CRD that the run leaves alone may not suit the chart. */
export function warningsOfChartCrd({ item, action, live }: Step): string[] {
  if (!item.chartCrd || action !== "unchanged") return [];
  if (item.chartCrd.heldBack)
    return [`The chart has changed it, but it stays as it is, because ${item.chartCrd.heldBack}.`];
  const [lacking] = listAt(live && item.manifest.object, "spec", "versions").flatMap((version) => {
    const name = stringAt(version, "name");
    const found = listAt(live, "spec", "versions").find((other) => stringAt(other, "name") === name);
    if (!found) return `the version ${name}`;
    const field = fieldNotIn(at(found, "schema", "openAPIV3Schema"), at(version, "schema", "openAPIV3Schema"));
    return field ? `the field ${field.slice(1)}` : [];
  });
  if (lacking === undefined) return [];
  return [
    `It is shared and stays as it is, but lacks ${lacking} of the chart's. To update it, give ${item.manifest.source.file} to kubectl apply --server-side.`,
  ];
}

/** The path of a field that the schema `wanted` defines and `schema` does not. */
function fieldNotIn(schema: Json | undefined, wanted: Json | undefined): string | undefined {
  if (!isObject(wanted)) return undefined;
  for (const [name, field] of entriesOf(objectAt(wanted, "properties"))) {
    const found = at(schema, "properties", name);
    const below = found === undefined ? "" : fieldNotIn(found, field);
    if (below !== undefined) return `.${name}${below}`;
  }
  return fieldNotIn(at(schema, "items"), wanted.items);
}
