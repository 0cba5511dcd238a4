// Finds the drift of live objects, and the workloads whose replica count belongs to an autoscaler.
import { hasStatus } from "../../kube/api-error.ts";
import type { Client } from "../../kube/client.ts";
import { listObjects } from "../../kube/objects.ts";
import { addedPaths } from "../../merge/additions.ts";
import { driftedPaths } from "../../merge/drift.ts";
import { isScaledByController, replicasPath, resetsReplicas } from "../../merge/replicas.ts";
import type { DesiredObject } from "../../model/desired.ts";
import { at, stringAt } from "../../model/json.ts";
import { AUTOSCALERS, sameKind } from "../../model/kinds.ts";
import { isOwnedBy } from "../../model/marks.ts";
import { groupOf, idOf, keyOf, type KubeObject } from "../../model/object.ts";
import { liveIn, type LiveStates } from "../../model/observation.ts";
import { findResource, type Discovery } from "../../model/resource.ts";
import type { ObjectStatus } from "../../model/result.ts";
import { keepMarkOf } from "../plan/owners.ts";
import type { Run } from "../run.ts";

// KEDA scales through an HPA of its own, but has none while it is paused.
const SCALED_OBJECTS = { group: "keda.sh", kind: "ScaledObject" };

/** The keys of the workloads whose live replica count stays, because an autoscaler targets them. */
export async function findAutoscaled(
  { client, stack, discovery }: Run,
  items: DesiredObject[],
  leaving: Set<string>,
  liveStates: LiveStates,
): Promise<Set<string>> {
  const workloads = items.flatMap(({ key, manifest, role }) => {
    const live = liveIn(liveStates.get(key));
    if (!live || role === "patch" || !resetsReplicas(live, manifest.object, stack)) return [];
    return [{ live, key, setsReplicas: (at(manifest.object, ...replicasPath(live)) ?? null) !== null }];
  });
  if (workloads.length === 0) return new Set();
  const declared = items.filter(({ role }) => role !== "patch").map(({ manifest }) => manifest.object);
  const withReplicas = new Set(workloads.filter(({ setsReplicas }) => setsReplicas).map(({ key }) => key));
  return autoscaledAmong(
    client,
    await discovery,
    workloads.map(({ live }) => live),
    declared,
    {
      // If this run prunes the autoscaler, the manifest's `spec.replicas` applies again.
      isPruned: (autoscaler) =>
        leaving.has(keyOf(idOf(autoscaler))) && !keepMarkOf(autoscaler) && withReplicas.has(targetKeyOf(autoscaler)),
      // If autoscalers cannot be listed, the live count stays when the manifest sets none, since a reset to 1 could do
      // harm. It also stays if an autoscaler may have been its last writer.
      assumeAutoscaled: (live) => !withReplicas.has(keyOf(idOf(live))) || isScaledByController(live),
    },
  );
}

/**
 * The keys that autoscalers target, enough to tell which of the `workloads` are autoscaled. Autoscalers are listed only
 * for workloads that no `known` autoscaler targets. `assumeAutoscaled` decides where this user may not list HPAs.
 */
export async function autoscaledAmong(
  client: Client,
  discovery: Discovery,
  workloads: KubeObject[],
  known: KubeObject[],
  {
    isPruned,
    assumeAutoscaled,
  }: { isPruned?: (autoscaler: KubeObject) => boolean; assumeAutoscaled: (live: KubeObject) => boolean },
): Promise<Set<string>> {
  const autoscalers = known.filter((object) =>
    [AUTOSCALERS, SCALED_OBJECTS].some((kind) => sameKind(idOf(object), kind)),
  );
  const knownKeys = new Set(autoscalers.map((object) => keyOf(idOf(object))));
  const targets = new Set(autoscalers.map(targetKeyOf));
  for (const resource of [AUTOSCALERS, findResource(discovery, SCALED_OBJECTS)]) {
    if (!resource) continue;
    const unmatched = workloads.filter((live) => !targets.has(keyOf(idOf(live))));
    const readNamespace = async (namespace: string): Promise<void> => {
      try {
        for (const found of (await listObjects(client, resource, namespace)).items)
          if (!knownKeys.has(keyOf(idOf(found))) && !isPruned?.(found)) targets.add(targetKeyOf(found));
      } catch (error) {
        if (!hasStatus(error, 403)) throw error;
        // Nearly every KEDA workload has an HPA too, so a forbidden list of ScaledObjects is ignored.
        if (resource !== AUTOSCALERS) return;
        for (const live of unmatched)
          if (idOf(live).namespace === namespace && assumeAutoscaled(live)) targets.add(keyOf(idOf(live)));
      }
    };
    const namespaces = new Set(unmatched.map((live) => idOf(live).namespace).filter((namespace) => namespace !== ""));
    await Promise.all([...namespaces].map(readNamespace));
  }
  return targets;
}

function targetKeyOf(autoscaler: KubeObject): string {
  const field = (name: string): string | undefined => stringAt(autoscaler, "spec", "scaleTargetRef", name);
  return keyOf({
    group: groupOf(field("apiVersion") ?? "apps/v1"),
    kind: field("kind") ?? "Deployment",
    namespace: idOf(autoscaler).namespace,
    name: field("name") ?? "",
  });
}

export type Drift = Pick<ObjectStatus, "drift" | "added">;

/**
 * Compares live objects with their last-applied annotations, so it needs no manifests. It sends requests only if a
 * replica count has changed, to look for an autoscaler. With `strict`, fields that others added count as drift.
 */
export async function readDrift(
  { client, stack, discovery }: Run,
  objects: KubeObject[],
  strict: boolean,
): Promise<(live: KubeObject) => Drift> {
  const replicas = (live: KubeObject): string => replicasPath(live).join(".");
  const drifts = new Map(objects.map((live) => [live, driftedPaths(live, stack)]));
  const scaled = objects.filter((live) => isOwnedBy(live, stack) && drifts.get(live)?.includes(replicas(live)));
  const targets = await autoscaledAmong(client, await discovery, scaled, objects, {
    assumeAutoscaled: isScaledByController,
  });
  return (live) => {
    const paths = drifts.get(live) ?? [];
    if (!isOwnedBy(live, stack)) return { drift: paths };
    const drift = targets.has(keyOf(idOf(live))) ? paths.filter((path) => path !== replicas(live)) : paths;
    const added = addedPaths(live);
    if (added.length === 0) return { drift };
    return strict ? { drift: [...new Set([...drift, ...added])] } : { drift, added };
  };
}
