import { getObject } from "../../kube/objects.ts";
import { NO_IMPACT, type Dependent, type DestructiveWrite, type Listing } from "../../model/impact.ts";
import { listAt, stringAt } from "../../model/json.ts";
import { isContainer } from "../../model/kinds.ts";
import { groupKind, idOf, keyOf, ownersOf, uidOf, type KubeObject } from "../../model/object.ts";
import type { Plan } from "../../model/plan.ts";
import { findResource, type Discovery } from "../../model/resource.ts";
import { readDependents } from "../observe/dependents.ts";
import { verdictOn } from "../plan/judge.ts";
import { graphOf, type ObjectGraph } from "../plan/object-graph.ts";
import type { Consent, JudgedWrite } from "../plan/policy.ts";
import { resourcesAfterUpdates } from "../plan/tasks.ts";
import type { Run } from "../run.ts";
import { beforeRereading, update } from "./update.ts";

const MOST_READS = 4;

/** Judges a write again just before it is sent. First it removes the owner references of dependents that must survive. */
export type Recheck = (write: DestructiveWrite, consent: Consent) => Promise<JudgedWrite>;

/** The writes in `together` share one read of the cluster. Any other write gets its own. */
export function recheckOf(run: Run, plan: Plan, discovery: Discovery, together: DestructiveWrite[]): Recheck {
  const { operation, stack } = run;
  const read = async (writes: DestructiveWrite[]): Promise<ObjectGraph> =>
    graphOf(await readAgain(run, plan, discovery, writes), plan, stack);
  const planned = new Set(together.flatMap(({ id, live }) => (live ? keyOf(id) : [])));
  let shared: Promise<ObjectGraph> | undefined;

  return async (write, consent) => {
    let graph = await (planned.has(keyOf(write.id)) ? (shared ??= read(together)) : read([write]));
    for (let reads = 1; ; reads++) {
      const verdict = verdictOn(write, graph, { ...consent, approved: consent.approved ?? NO_IMPACT });
      const attached = verdict.decision === "proceed" ? verdict.impact.dependents.filter((one) => one.detachFrom) : [];
      if (attached.length === 0 && (reads === MOST_READS || !awaitsCollection(verdict, graph))) return verdict;
      if (reads === MOST_READS) {
        const dependents = attached.map((one): Dependent => ({ ...one, detachFrom: undefined }));
        return { ...verdict, decision: "refuse", reason: "reattached", cause: { dependents, unlisted: [] } };
      }
      await Promise.all(attached.map((dependent) => detach(run, discovery, dependent)));
      await operation.pause(attached.length > 0 ? 250 : 1000);
      graph = await read([write]);
    }
  };
}

/** Lists only the kinds that the plan found or writes. Where a kind cannot be listed, its known objects are read one by one. */
async function readAgain(
  { client }: Run,
  plan: Plan,
  discovery: Discovery,
  writes: DestructiveWrite[],
): Promise<Listing> {
  const seen = plan.listing.objects;
  const kinds = new Set([...seen.map(idOf), ...plan.staying.map(({ id }) => id)].map(groupKind));
  const listing = await readDependents(client, discovery, writes, plan, { kinds });
  const hidden = new Set(listing.unlisted.map(({ kind }) => kind));
  const listed = new Set(listing.objects.map(uidOf));
  const rereads = seen
    .filter((object) => hidden.has(groupKind(idOf(object))) && !listed.has(uidOf(object)))
    .filter((object) => ownersOf(object).length > 0 || stringAt(object, "spec", "claimRef", "uid"))
    .map(async (object) => {
      const resource = findResource(discovery, idOf(object));
      return (resource && (await getObject(client, resource, idOf(object)))) ?? [];
    });
  const own = writes.flatMap(({ live }) => (live && !listed.has(uidOf(live)) ? [live] : []));
  return { ...listing, objects: [...listing.objects, ...own, ...(await Promise.all(rereads)).flat()] };
}

/** Whether the garbage collector may be about to remove what is in the way: the Pod of a Job that is gone, say. */
function awaitsCollection({ write, reason, cause }: JudgedWrite, { byUid }: ObjectGraph): boolean {
  const isOrphan = (owners: string[]): boolean => owners.length > 0 && !owners.some((uid) => byUid.has(uid));
  if (reason !== "unapproved" || !isContainer(write.id)) return false;
  return cause.dependents.some(({ uid }) => isOrphan(ownersOf(byUid.get(uid) ?? {})));
}

async function detach({ client }: Run, discovery: Discovery, { id, uid, detachFrom = [] }: Dependent): Promise<void> {
  const resource = findResource(discovery, id);
  for (let attempt = 0; resource; attempt++) {
    const live = await getObject(client, resource, id);
    if (!live || uidOf(live) !== uid) return;
    const others = listAt(live, "metadata", "ownerReferences").filter(
      (owner) => !detachFrom.includes(stringAt(owner, "uid") ?? ""),
    );
    const ownerReferences = others.length > 0 ? others : undefined;
    const desired: KubeObject = { ...live, metadata: { ...live.metadata, ownerReferences } };
    try {
      return void (await update(client, { id, resource }, live, desired, attempt));
    } catch (error) {
      await beforeRereading(client, error, id.name, attempt);
    }
  }
}

export function afterCrdUpdates(discovery: Discovery, { steps }: Plan): Discovery {
  return { ...discovery, resources: resourcesAfterUpdates(discovery.resources, steps) };
}
