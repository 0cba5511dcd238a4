import type { Client } from "../kube/client.ts";
import type { Entry } from "../model/inventory.ts";
import { stringAt } from "../model/json.ts";
import { crdId, CRDS } from "../model/kinds.ts";
import { groupKind, keyOf } from "../model/object.ts";
import type { Sighting, Sightings } from "../model/observation.ts";
import { findResource, type Catalog } from "../model/resource.ts";
import type { Stack } from "../model/stack.ts";
import { sight, type Sought } from "./sight.ts";

/** Reads the objects that inventory entries name, whose kinds the server may no longer serve, along with any others. */
export async function sightEntries(
  client: Client,
  stack: Stack,
  catalog: Catalog,
  entries: Entry[],
  { others = [], optional = false, earlier }: { others?: Sought[]; optional?: boolean; earlier?: Sightings } = {},
): Promise<Sightings> {
  const sought = new Map<string, Sought>();
  const unserved: Entry[] = [];
  for (const entry of entries) {
    const served = findResource(catalog, entry.id, entry.apiVersion);
    const resource = served?.namespaced === (entry.id.namespace !== "") ? served : undefined;
    const target = resource
      ? { id: entry.id, resource, expected: !entry.patch }
      : { id: definitionOf(entry), resource: CRDS };
    sought.set(keyOf(target.id), { ...target, optional });
    if (!resource) unserved.push(entry);
  }
  for (const target of others) sought.set(keyOf(target.id), target);
  const sightings = await sight(client, stack, [...sought.values()], earlier);
  for (const entry of unserved)
    sightings.set(keyOf(entry.id), withoutApi(entry, catalog, sightings.get(keyOf(definitionOf(entry)))));
  return sightings;
}

function definitionOf({ id, plural }: Entry): Entry["id"] {
  return crdId({ plural, group: id.group });
}

/** A kind can be missing from discovery while its objects exist. They are gone only if its CRD is. */
function withoutApi({ id }: Entry, catalog: Catalog, crd: Sighting | undefined): Sighting {
  const stale = catalog.staleGroups.includes(id.group);
  if (!stale && crd?.state === "absent") return crd;
  // A CRD's scope cannot change, so one with the other scope has been deleted and made again.
  const otherScope = id.namespace === "" ? "Namespaced" : "Cluster";
  if (crd?.state === "present" && stringAt(crd.object, "spec", "scope") === otherScope) return { state: "absent" };
  const problem = {
    object: id,
    message: stale
      ? `The API group ${id.group} does not answer.`
      : `The server does not serve ${groupKind(id)}, but its objects may still exist.`,
    next: "It stays in the inventory. Run again when that API is back, or stop tracking it with tfk8s forget.",
  };
  return { state: "unknown", problem, forbidden: crd?.state === "unknown" && crd.forbidden && !stale };
}
