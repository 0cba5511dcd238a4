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
    return [{ live, key, isCounted: (at(manifest.object, ...replicasPath(live)) ?? null) !== null }];
  });
  if (workloads.length === 0) return new Set();
  const declared = items.filter(({ role }) => role !== "patch").map(({ manifest }) => manifest.object);
  const counted = new Set(workloads.filter(({ isCounted }) => isCounted).map(({ key }) => key));
  return targetsAmong(
    client,
    await discovery,
    workloads.map(({ live }) => live),
    declared,
    {
      // If this run prunes the autoscaler, the manifest's `spec.replicas` applies again.
      isGoing: (autoscaler) =>
        leaving.has(keyOf(idOf(autoscaler))) && !keepMarkOf(autoscaler) && counted.has(targetKeyOf(autoscaler)),
      // If autoscalers cannot be listed, the live count stays unless the manifest has one: resetting it to 1 would do more harm.
      inDoubt: (live) => !counted.has(keyOf(idOf(live))) || isScaledByController(live),
    },
  );
}

/**
 * The keys of those workloads that an autoscaler targets. The cluster is asked only about those that none among the
 * `known` objects does. `inDoubt` answers where this user may not list autoscalers.
 */
export async function targetsAmong(
  client: Client,
  discovery: Discovery,
  workloads: KubeObject[],
  known: KubeObject[],
  { isGoing, inDoubt }: { isGoing?: (autoscaler: KubeObject) => boolean; inDoubt: (live: KubeObject) => boolean },
): Promise<Set<string>> {
  const autoscalers = known.filter((object) =>
    [AUTOSCALERS, SCALED_OBJECTS].some((kind) => sameKind(idOf(object), kind)),
  );
  const knownKeys = new Set(autoscalers.map((object) => keyOf(idOf(object))));
  const targets = new Set(autoscalers.map(targetKeyOf));
  for (const resource of [AUTOSCALERS, findResource(discovery, SCALED_OBJECTS)]) {
    if (!resource) continue;
    const open = workloads.filter((live) => !targets.has(keyOf(idOf(live))));
    const readNamespace = async (namespace: string): Promise<void> => {
      try {
        for (const found of (await listObjects(client, resource, namespace)).items)
          if (!knownKeys.has(keyOf(idOf(found))) && !isGoing?.(found)) targets.add(targetKeyOf(found));
      } catch (error) {
        if (!hasStatus(error, 403)) throw error;
        // Nearly every KEDA workload has an HPA too, so to have seen the HPAs is enough.
        if (resource !== AUTOSCALERS) return;
        for (const live of open)
          if (idOf(live).namespace === namespace && inDoubt(live)) targets.add(keyOf(idOf(live)));
      }
    };
    const namespaces = new Set(open.map((live) => idOf(live).namespace).filter((namespace) => namespace !== ""));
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

/** What others have done to a stack's live objects, with no manifests at hand. Only a changed replica count costs a request. */
export async function readDrift(
  { client, stack, discovery }: Run,
  objects: KubeObject[],
  strict: boolean,
): Promise<(live: KubeObject) => Drift> {
  const replicas = (live: KubeObject): string => replicasPath(live).join(".");
  const drifts = new Map(objects.map((live) => [live, driftedPaths(live, stack)]));
  const scaled = objects.filter((live) => isOwnedBy(live, stack) && drifts.get(live)?.includes(replicas(live)));
  const targets = await targetsAmong(client, await discovery, scaled, objects, { inDoubt: isScaledByController });
  return (live) => {
    const paths = drifts.get(live) ?? [];
    if (!isOwnedBy(live, stack)) return { drift: paths };
    const drift = targets.has(keyOf(idOf(live))) ? paths.filter((path) => path !== replicas(live)) : paths;
    const added = addedPaths(live);
    if (added.length === 0) return { drift };
    return strict ? { drift: [...new Set([...drift, ...added])] } : { drift, added };
  };
}
