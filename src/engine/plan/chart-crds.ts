// The objects in a chart's `crds/` folder are shared: several stacks and Helm releases may bring the same CRD. So a stack
// never owns or deletes one. It writes one only if that is missing, or if its own chart has changed it since the last
// apply, which the inventory's digest tells.
import { disown, mergeInto } from "../../merge/apply.ts";
import { strategyOf } from "../../merge/kind-strategies.ts";
import { mergeMaps } from "../../merge/three-way.ts";
import { withoutNulls } from "../../merge/values.ts";
import type { Entry } from "../../model/inventory.ts";
import { equal } from "../../model/json.ts";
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
