// Keeps an apply from resetting a replica count that an autoscaler manages.
import { at, entriesOf, listAt, objectAt, type JsonObject } from "../model/json.ts";
import type { KubeObject } from "../model/object.ts";
import type { Stack } from "../model/stack.ts";
import { baselineOf } from "./baseline.ts";
import { isOwnedBy } from "../model/marks.ts";
import { ignoredPaths } from "./ignore.ts";
import { isPerson, managersOf, managersOfField } from "./managers.ts";
import { hasPlaceholders } from "./placeholders.ts";

/**
 * The path of the replica count. For a custom resource, `managedFields` shows it once someone has written to the
 * `scale` subresource.
 */
export function replicasPath(live: KubeObject): string[] {
  const scaled = listAt(live.metadata, "managedFields").find((entry) => at(entry, "subresource") === "scale");
  const path: string[] = [];
  for (let [entry] = entriesOf(objectAt(scaled, "fieldsV1")); entry; [entry] = entriesOf(objectAt(entry[1])))
    path.push(entry[0].slice("f:".length));
  return path.length > 0 ? path : ["spec", "replicas"];
}

/**
 * True if the manifest's replica count has changed since the last apply. Only then is the count set on a workload with
 * an autoscaler.
 */
export function asksForNewCount(manifest: JsonObject, lastApplied: JsonObject | undefined, path: string[]): boolean {
  const [count, before] = [at(manifest, ...path) ?? null, at(lastApplied, ...path)];
  return count !== null && lastApplied !== undefined && count !== before && !hasPlaceholders(before);
}

/** Whether the merge would reset the live count, which is wrong if an autoscaler has taken it over. */
export function resetsReplicas(live: KubeObject, manifest: JsonObject, stack: Stack): boolean {
  const path = replicasPath(live);
  const [count, wanted] = [at(live, ...path) ?? null, at(manifest, ...path)];
  if (count === null || count === wanted || ignoredPaths(manifest).some((other) => other.join() === path.join()))
    return false;
  const lastApplied = baselineOf(live, stack);
  if (wanted !== undefined && wanted !== null) return !asksForNewCount(manifest, lastApplied, path);
  const before = at(lastApplied, ...path);
  // On adoption, the count may be removed along with the other fields that the former tool set.
  return before === undefined ? wanted === null || !isOwnedBy(live, stack) : before !== null;
}

/** Whether the last writer of the count may have been an autoscaler, for when autoscalers cannot be listed. */
export function isScaledByController(live: KubeObject): boolean {
  const managers = replicasPath(live).reduce(managersOfField, managersOf(live));
  return managers.some((manager) => manager.who !== "us" && manager.name !== "kubectl" && !isPerson(manager));
}
