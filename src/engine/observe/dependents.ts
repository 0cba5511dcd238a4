// Lists the objects that Kubernetes could delete along with a destructive write. plan/impact.ts works out which it would.
import { ApiError, hasStatus } from "../../kube/api-error.ts";
import type { Client } from "../../kube/client.ts";
import { discover } from "../../kube/discovery.ts";
import { listObjects } from "../../kube/objects.ts";
import { groupBy } from "../../model/collections.ts";
import type { DestructiveWrite, Listing } from "../../model/impact.ts";
import { stringAt } from "../../model/json.ts";
import {
  groupServedBy,
  isBridged,
  isClaim,
  isControllerMade,
  isCrd,
  isNamespace,
  isStatefulSet,
  isVolume,
  resourcesDefinedBy,
} from "../../model/kinds.ts";
import { groupKind, idOf, ownerKindsOf, ownersOf, uidOf, type KubeObject } from "../../model/object.ts";
import type { Draft } from "../../model/plan.ts";
import { findResource, type Discovery, type Resource } from "../../model/resource.ts";
import { erasingClaimOf } from "../plan/destructive-writes.ts";
import { writesOf } from "../plan/judge.ts";
import type { Run } from "../run.ts";

const NEVER_PROTECTED = new Set(["Event", "Event.events.k8s.io", "Lease.coordination.k8s.io"]);

/** Lists what the draft's destructive writes could reach. If it has none, no request is sent. */
export async function dependentsOfDraft(run: Run, draft: Draft): Promise<Listing> {
  const writes = writesOf(draft, run.stack);
  const discovery = await run.discovery;
  // An API group that is down counts as unlisted, unless this run deletes its APIService.
  const removed = new Set(writes.map(({ id }) => groupServedBy(id)));
  const staleGroups = discovery.staleGroups.filter((group) => !removed.has(group));
  const known = writes.length === 0 ? [] : [...draft.steps, ...draft.removals].flatMap(({ live }) => live ?? []);
  return readDependents(run.client, { ...discovery, staleGroups }, writes, draft, { known });
}

/**
 * Lists the objects that these writes could delete, and then the kinds of their owners, to any depth. `known` objects
 * are added where the lists lack them. `kinds` limits the search, except that claims and the contents of a deleted
 * Namespace or CRD are always listed.
 */
export async function readDependents(
  client: Client,
  discovery: Discovery,
  writes: DestructiveWrite[],
  { staying, removals }: Draft,
  { known = [], kinds }: { known?: KubeObject[]; kinds?: Set<string> },
): Promise<Listing> {
  const live = writes.flatMap((write) => write.live ?? []);
  const updated = writes.flatMap((write) => (write.type === "scale-down" ? [] : (write.desired ?? [])));
  // Nothing depends on a new object, so only its owners are looked for, and for a PersistentVolume its claim.
  const created = writes.flatMap((write) => (write.type === "create" ? [write.desired] : []));
  const ownerScope = nextScope(created, false);
  const claimScope = created.filter(erasingClaimOf).map((one) => stringAt(one, "spec", "claimRef", "namespace") ?? "");
  const ids = live.map(idOf);
  const deletedNamespaces = ids.filter(isNamespace).map(({ name }) => name);
  const defined = live.flatMap((object) => (isCrd(idOf(object)) ? resourcesDefinedBy(object).slice(0, 1) : []));
  // An owner reference cannot cross namespaces, but a cluster-scoped object can own anything.
  const everywhere = ids.some(({ namespace }) => namespace === "");
  // A user who may not list the whole cluster may still list the stack's own namespaces.
  const stackIds = everywhere ? [...staying, ...removals.map(({ entry }) => entry)].map(({ id }) => id) : [];
  const namespaces = new Set([...ids, ...stackIds].map(({ namespace }) => namespace).filter(Boolean));
  const reachesClaims = everywhere || ids.some((id) => isClaim(id) || isStatefulSet(id));

  /** The namespaces in which the first round lists a kind, where "" stands for all. */
  function firstScope(resource: Resource): string[] {
    if (defined.includes(resource)) return ["", ...namespaces, ...deletedNamespaces];
    const isSearched = isClaim(resource) || (kinds?.has(groupKind(resource)) ?? true);
    if (!resource.namespaced) return isSearched && everywhere ? [""] : [];
    const all = everywhere && !isControllerMade(resource);
    return isSearched ? [...(all ? [""] : []), ...namespaces, ...deletedNamespaces] : deletedNamespaces;
  }

  const deletable = discovery.resources.filter(({ verbs }) => verbs.includes("list") && verbs.includes("delete"));
  const resources = [...groupBy([...defined, ...deletable], groupKind)].flatMap(([kind, [preferred]]) =>
    NEVER_PROTECTED.has(kind) ? [] : preferred,
  );
  const listing: Listing = { objects: [], resources, unlisted: [] };
  const asked = new Set<string>();
  let scopeOf = (resource: Resource): string[] => [
    ...firstScope(resource),
    ...ownerScope(resource),
    ...(isClaim(resource) ? claimScope : []),
  ];
  for (;;) {
    const reads = resources.flatMap((resource) => {
      const key = (namespace: string): string => `${groupKind(resource)}/${resource.namespaced ? namespace : ""}`;
      const scope = new Set(asked.has(key("")) ? [] : scopeOf(resource).filter((one) => !asked.has(key(one))));
      for (const namespace of scope) asked.add(key(namespace));
      return scope.size === 0 ? [] : listKind(client, resource, scope);
    });
    if (reads.length === 0) break;
    const lists = await Promise.all(reads);
    listing.objects = listing.objects.concat(lists.flatMap(({ objects }) => objects));
    listing.unlisted.push(...lists.flatMap(({ unlisted }) => unlisted));
    scopeOf = nextScope([...live, ...updated, ...listing.objects], reachesClaims);
  }
  for (const namespace of deletedNamespaces)
    listing.unlisted.push(...discovery.staleGroups.map((kind) => ({ kind, namespace })));
  const listed = new Set(listing.objects.map(uidOf));
  return { ...listing, objects: [...known.filter((object) => !listed.has(uidOf(object))), ...listing.objects] };
}

/**
 * The namespaces in which to list a kind next: those where it owns one of the objects, or all for the volumes of
 * claims.
 */
function nextScope(objects: KubeObject[], reachesClaims: boolean): (resource: Resource) => string[] {
  const owners = groupBy(
    objects.flatMap((object) => ownerKindsOf(object).map((kind) => ({ kind, namespace: idOf(object).namespace }))),
    ({ kind }) => kind,
  );
  const hasClaims = objects.some((object) => isClaim(idOf(object)) && (reachesClaims || ownersOf(object).length > 0));
  return (resource) =>
    isVolume(resource) && hasClaims ? [""] : (owners.get(groupKind(resource)) ?? []).map(({ namespace }) => namespace);
}

// Past this many namespaces, one list of the whole cluster is quicker than one for each.
const MOST_NAMESPACES = 4;

/**
 * Lists a kind in these namespaces, where "" stands for all. Those in which the list fails are returned as `unlisted`.
 */
export async function listKind(
  client: Client,
  resource: Resource,
  namespaces: Set<string>,
): Promise<Omit<Listing, "resources">> {
  const unlisted: Listing["unlisted"] = [];
  const kind = groupKind(resource);

  async function list(namespace: string, version = resource): Promise<KubeObject[] | undefined> {
    // A failed list of claims is retried until the timeout. Other kinds are retried briefly, since their API may be
    // down for good.
    const options = { metadataOnly: !isVolume(resource) && !isBridged(resource), brief: !isClaim(resource) };
    try {
      return (await listObjects(client, version, namespace, options)).items;
    } catch (error) {
      if (!(error instanceof ApiError) || (isClaim(resource) && !hasStatus(error, 403))) throw error;
      if (error.status !== 404) return undefined;
      // Since discovery was read, its CRD may have been deleted, made cluster-wide, or moved to another version.
      const discovery = await discover(client);
      const served = findResource(discovery, resource, version.apiVersion);
      if (!served) return discovery.staleGroups.includes(resource.group) ? undefined : [];
      if (served.namespaced !== resource.namespaced) return [];
      return version === resource && served.apiVersion !== version.apiVersion ? list(namespace, served) : undefined;
    }
  }

  const wantsAll = namespaces.has("") || !resource.namespaced;
  if (wantsAll || namespaces.size > MOST_NAMESPACES) {
    const all = await list("");
    if (all) return { objects: all.filter((one) => wantsAll || namespaces.has(idOf(one).namespace)), unlisted };
    if (wantsAll) unlisted.push({ kind, namespace: "" });
  }
  const each = [...namespaces].filter((namespace) => namespace !== "" && resource.namespaced);
  const lists = await Promise.all(each.map((namespace) => list(namespace)));
  for (const [i, namespace] of each.entries()) if (!lists[i]) unlisted.push({ kind, namespace });
  return { objects: lists.flatMap((objects) => objects ?? []), unlisted };
}
