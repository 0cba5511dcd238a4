// `--take-over helm/RELEASE`: moves a Helm release's objects into the stack, and then deletes Helm's records of it.
import { deleteObject } from "../../kube/objects.ts";
import { withEntries } from "../../merge/metadata.ts";
import { withoutOtherOwners } from "../../merge/other-tools.ts";
import { advice, option } from "../../model/advice.ts";
import type { DesiredObject } from "../../model/desired.ts";
import { Failure } from "../../model/errors.ts";
import { HOOK, hookOf, isTest } from "../../model/hooks.ts";
import type { Entry } from "../../model/inventory.ts";
import { listAt, stringAt } from "../../model/json.ts";
import { isCrd } from "../../model/kinds.ts";
import { ownerLabels } from "../../model/marks.ts";
import { annotationOf, idOf, keyOf, labelOf, uidOf, type KubeObject } from "../../model/object.ts";
import {
  liveIn,
  liveOrThrow,
  liveStateOf,
  type LiveStates,
  type Snapshot,
  type Target,
} from "../../model/observation.ts";
import type { HelmRelease, ReleaseName } from "../../model/plan.ts";
import { findResource } from "../../model/resource.ts";
import type { Stack } from "../../model/stack.ts";
import { fetchLive, fetchOne } from "../observe/fetch.ts";
import { changesOfRecords } from "../plan/changes.ts";
import { allOf, byRole, type ResolvedManifests } from "../plan/desired.ts";
import { outlivesManifest } from "../plan/hooks.ts";
import { helmReleaseOf, ownerOf } from "../plan/owners.ts";
import type { Run } from "../run.ts";
import { recordChange, type Progress } from "../run/progress.ts";
import { beforeRereading, update } from "../run/update.ts";
import type { StoredStack } from "../store/inventory.ts";
import { listRecords, objectsIn } from "./record.ts";

/**
 * Reads a release's records and live objects. Undefined if there is no such release, as after an earlier take-over.
 * `liveStates` holds the objects that have been read already.
 */
export async function readRelease(
  run: Run,
  name: ReleaseName,
  liveStates: LiveStates,
): Promise<HelmRelease | undefined> {
  const { client, stack } = run;
  const { resource, records } = await listRecords(run, name);
  const statuses = records.map((one) => labelOf(one, "status") ?? "");
  const status = statuses.at(-1);
  if (status === undefined || status === "uninstalled") return undefined;
  if (status.startsWith("pending-") || status === "uninstalling")
    throw new Failure({
      message: `Helm is at work on the release ${name.name}, or was stopped halfway: its status is ${status}.`,
      next: "Let that end, or bring the release to rest with helm rollback. Then run again.",
    });

  // A failed upgrade may have created some objects and pruned none, so the last deployed revision and all later ones
  // are read.
  const current = records.slice(Math.max(statuses.lastIndexOf("deployed"), 0));
  const rendered = (await Promise.all(current.map((one) => objectsIn(run, resource, one)))).flat();
  const discovery = await run.discovery;
  const targets = new Map<string, Target>();
  for (const object of rendered) {
    const served = findResource(discovery, idOf(object), object.apiVersion);
    const id = { ...idOf(object), namespace: served?.namespaced ? idOf(object).namespace || name.namespace : "" };
    if (served) targets.set(keyOf(id), { id, resource: served });
  }
  const all = new Map([...liveStates, ...(await fetchLive(client, stack, [...targets.values()], liveStates))]);
  const objects = [...all].flatMap(([key, liveState]) => {
    const [live, target] = [liveIn(liveState), targets.get(key)];
    if (target && liveState.state === "unknown") throw new Failure(liveState.problem);
    const resource = target?.resource ?? (live && findResource(discovery, idOf(live), live.apiVersion));
    return live && resource && belongsTo(name, live, target !== undefined) ? [{ id: idOf(live), resource, live }] : [];
  });
  return { ...name, resource, records, objects };
}

/**
 * Whether a live object is part of the release. Helm puts no ownership annotations on hooks or on the CRDs of a chart's
 * `crds/`. So a hook counts if a record lists it, and a CRD, which no record lists, if Helm is among its field
 * managers.
 */
function belongsTo({ name, namespace }: ReleaseName, live: KubeObject, isListed: boolean): boolean {
  if (ownerOf(live) !== undefined) return helmReleaseOf(live) === `${namespace}/${name}`;
  if (isListed) return annotationOf(live, HOOK) !== undefined;
  const managers = listAt(live, "metadata", "managedFields").map((entry) => stringAt(entry, "manager") ?? "");
  return isCrd(idOf(live)) && managers.some((manager) => /^(terraform-provider-)?helm($|_)/.test(manager));
}

export function noSuchRelease({ name, namespace }: ReleaseName): Failure {
  return new Failure({
    message: `There is no Helm release ${name} in namespace ${namespace}.`,
    next: advice`Check the name with helm list, and write helm/NAMESPACE/RELEASE for another namespace. For a new install, leave it out of ${option("take-over")}.`,
  });
}

/** The live object with the stack's labels in place of Helm's ownership label and annotations. */
export function relabelled(live: KubeObject, stack: Stack): KubeObject {
  return withEntries(withoutOtherOwners(live), "labels", ownerLabels(stack));
}

function entryFor({ id, resource: { apiVersion, plural }, live }: HelmRelease["objects"][number]): Entry {
  const events = hookOf(live)?.events;
  if (events) return { role: "hook", id, apiVersion, plural, events, awaitsInstall: false };
  return { role: "owned", id, apiVersion, plural, written: false };
}

/**
 * Gives the stack's labels to the release's objects that the run has not written, so that they can be pruned or
 * destroyed.
 */
export async function relabelLeftovers(run: Run, release: HelmRelease, { inventory }: Progress): Promise<void> {
  const { client, stack } = run;
  await Promise.all(
    release.objects.map(async (target) => {
      const entry = inventory.entries.get(keyOf(target.id));
      for (
        let attempt = 0;
        entry && (entry.role === "hook" || (entry.role !== "absent" && !entry.written));
        attempt++
      ) {
        const live = liveOrThrow(await fetchOne(client, target));
        if (!live || uidOf(live) !== uidOf(target.live) || !belongsTo(release, live, true)) return;
        try {
          await update(client, target, live, relabelled(live, stack), attempt);
          if (entry.role !== "hook") inventory.entries.set(keyOf(target.id), { ...entry, written: true });
          return;
        } catch (error) {
          await beforeRereading(client, error, target.id.name, attempt);
        }
      }
    }),
  );
}

/**
 * Deletes Helm's records, oldest first. The newest lists the release's objects, so an interrupted run can be repeated.
 */
export async function deleteRecords(run: Run, release: HelmRelease, progress: Progress): Promise<void> {
  const planned = new Set(release.records.map(uidOf));
  if ((await listRecords(run, release)).records.some((one) => !planned.has(uidOf(one))))
    throw new Failure({
      message: `Helm has changed the release ${release.name} during this run, so its record stays.`,
      next: "Stop whatever runs Helm, and apply again.",
    });
  const changes = changesOfRecords(release);
  for (const [i, one] of release.records.entries()) {
    await deleteObject(run.client, release.resource, idOf(one), { uid: uidOf(one) });
    recordChange(run, progress, keyOf(idOf(one)), changes[i]);
  }
}

/** What the planner is given. */
export interface PlannerInput {
  resolved: ResolvedManifests;
  snapshot: Snapshot;
  releases: HelmRelease[];
}

/**
 * Adds the Helm releases that `--take-over` names to the planner's input. A manifest may take over its object from the
 * release. The release's other objects join the inventory, and are pruned like objects that have left the manifests.
 */
export async function withReleases(
  run: Run,
  { resolved, snapshot }: PlannerInput,
  { exists }: StoredStack,
  { prune, inTerraform }: { prune: boolean; inTerraform?: boolean },
): Promise<PlannerInput> {
  const releases: HelmRelease[] = [];
  for (const name of resolved.releases) {
    const release = await readRelease(run, name, snapshot.liveStates);
    if (release) releases.push(release);
    // A missing release is no error for an existing stack, which may keep the option after the take-over. Under
    // Terraform a new stack only gets a warning, since the same configuration may be applied to a new environment.
    else if (!exists && !inTerraform) throw noSuchRelease(name);
    else if (!exists)
      run.operation.emit({ type: "warning", text: `${noSuchRelease(name).message} The stack is installed anew.` });
  }
  const objects = releases.flatMap((release) => release.objects);
  const all = allOf(resolved);
  const inManifests = new Set(all.flatMap(({ key, manifest }) => (isTest(manifest.object) ? [] : key)));
  const left = objects.filter(({ id }) => !inManifests.has(keyOf(id)));
  const leftovers = left.map(entryFor);
  const keys = new Set(left.map(({ id }) => keyOf(id)));
  const leaving = [
    ...snapshot.leaving.filter(({ id }) => !keys.has(keyOf(id))),
    ...(prune || inTerraform ? leftovers.filter((entry) => !outlivesManifest(entry)) : []),
  ];
  const liveStates = new Map(snapshot.liveStates);
  for (const { id, live } of left) liveStates.set(keyOf(id), liveStateOf(relabelled(live, run.stack)));
  const taken = new Set(objects.map(({ id }) => keyOf(id)));
  const items = all.map((item): DesiredObject => (taken.has(item.key) ? { ...item, takeOver: "all" } : item));
  return {
    resolved: { ...resolved, ...byRole(items) },
    snapshot: {
      ...snapshot,
      installed: snapshot.installed || releases.length > 0,
      leaving,
      arriving: leftovers,
      liveStates,
    },
    releases,
  };
}
