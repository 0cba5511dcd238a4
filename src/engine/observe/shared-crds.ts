// A chart's CRDs may be megabytes. One that the chart has not changed is written only if it is missing, so a run reads
// no more than its metadata.
import { ApiError } from "../../kube/api-error.ts";
import type { Client } from "../../kube/client.ts";
import { getCachedMetadata } from "../../kube/objects.ts";
import type { Entry } from "../../model/inventory.ts";
import { CRDS, isCrd, resourcesDefinedBy } from "../../model/kinds.ts";
import { isOwnedBy } from "../../model/marks.ts";
import { isTerminating, keyOf } from "../../model/object.ts";
import { findResource } from "../../model/resource.ts";
import type { Stack } from "../../model/stack.ts";
import type { ResolvedManifests } from "../plan/desired.ts";

export function isSharedCrd({ role, id }: Entry): boolean {
  return role === "shared" && isCrd(id);
}

/** The keys of the shared CRDs among `entries` that exist, are not being deleted, and have no marks of the stack left. */
export async function findSharedCrds(client: Client, stack: Stack, entries: Iterable<Entry>): Promise<Set<string>> {
  const reads = [...entries].filter(isSharedCrd).map(async ({ id }) => {
    const live = await getCachedMetadata(client, CRDS, id).catch((error: unknown) => {
      // The CRD is then read in full, which reports the error.
      if (!(error instanceof ApiError)) throw error;
    });
    return live && !isTerminating(live) && !isOwnedBy(live, stack) ? [keyOf(id)] : [];
  });
  return new Set((await Promise.all(reads)).flat());
}

/** The keys of those `found` CRDs whose manifests are as the stack last applied them, and whose kinds are served. */
export function unchangedSharedCrds(
  { items, discovery }: ResolvedManifests,
  entries: Map<string, Entry>,
  found: Set<string>,
): Set<string> {
  const unchanged = items.filter((item) => {
    const entry = entries.get(item.key);
    return (
      item.role === "shared" &&
      found.has(item.key) &&
      entry?.role === "shared" &&
      entry.digest === item.digest &&
      resourcesDefinedBy(item.manifest.object).some((resource) => findResource(discovery, resource))
    );
  });
  return new Set(unchanged.map(({ key }) => key));
}
