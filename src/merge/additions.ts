// Finds the fields that people added with kubectl, which a plan lists and --strict removes.
import type { JsonObject } from "../model/json.ts";
import type { Manifest } from "../model/manifest.ts";
import type { KubeObject } from "../model/object.ts";
import { describePaths, type DriftPath } from "./drift.ts";
import { ignoredPaths, withoutIgnored } from "./ignore.ts";
import { strategyOf } from "./kind-strategies.ts";
import { readLastApplied } from "./last-applied.ts";
import { isPerson, managersOf, mayBeEditedByPerson } from "./managers.ts";
import { replicasPath } from "./replicas.ts";
import { setOnlyBy, sweep, withLiveValueAt } from "./sweep.ts";

/**
 * The paths that a person set with kubectl and that the manifest does not name. Without a manifest, the last-applied
 * annotation is used.
 */
export function addedPaths(live: KubeObject, manifest?: Manifest): string[] {
  const applied = mayBeEditedByPerson(live) && (manifest ?? readLastApplied(live))?.object;
  if (!applied) return [];
  const { removed } = withoutAdditions(withoutIgnored(live, ignoredPaths(applied), strategyOf(live)), applied);
  // Drop the last step for an item of a set: that step is the item's value, and values that others set are not shown.
  const paths = removed.map((path) => path.filter((step) => typeof step === "string" || step.list.key?.length));
  return describePaths(paths, live, manifest);
}

export function withoutAdditions(live: KubeObject, applied: JsonObject): { object: KubeObject; removed: DriftPath[] } {
  const managers = managersOf(live);
  if (!managers.some(isPerson)) return { object: live, removed: [] };
  // If the manifest has no replica count, the live one is never an addition, whichever command set it.
  return sweep(live, withLiveValueAt(applied, live, replicasPath(live)), managers, setOnlyBy(isPerson));
}
