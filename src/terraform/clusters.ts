import { hasCredentials } from "../kube/credentials/identity.ts";
import type { TerraformData } from "./data.ts";
import { getterOf } from "./description.ts";
import { describeOutputs } from "./outputs.ts";
import { PROVIDERS } from "./providers.ts";
import { isUsable, sightingOf, type Sighting } from "./sightings.ts";

/** The sightings of one cluster, the best first. */
export type Cluster = [Sighting, ...Sighting[]];

export async function findClusters(data: TerraformData): Promise<Cluster[]> {
  const { resources, origin } = data;
  const sightings: Sighting[] = [];
  for (const resource of resources.toSorted((a, b) => Number(a.isData) - Number(b.isData))) {
    const get = getterOf(resource.attributes);
    const description = PROVIDERS.get(resource.type)?.(get, resource, resources);
    if (description) sightings.push(await sightingOf({ name: get("name"), ...description }, resource.address, origin));
  }

  // An address with a generic name, or with no CA, may be some other service's. It is not a cluster of its own
  // when a better sighting explains the outputs beside it.
  const doubtful: Sighting[] = [];
  for (const { address, description, generic } of describeOutputs(data)) {
    const sighting = await sightingOf(description, address, origin);
    ((generic || sighting.needsCa) && !sighting.failure ? doubtful : sightings).push(sighting);
  }
  const certain = [...sightings];
  for (const sighting of doubtful) {
    const rivalled = sighting.needsCa
      ? certain.length > 0 || doubtful.some((other) => !other.needsCa)
      : certain.some((other) => sharesCa(other, sighting) || !isUsable(sighting));
    if (!rivalled || certain.some((other) => sameServer(other, sighting))) sightings.push(sighting);
  }

  const clusters: Cluster[] = [];
  for (const sighting of sightings.toSorted((a, b) => rank(a) - rank(b))) {
    const same = clusters.find((cluster) => cluster.some((seen) => sameCluster(seen, sighting)));
    if (same) same.push(sighting);
    else clusters.push([sighting]);
  }
  return clusters;
}

function rank(sighting: Sighting): number {
  if (!isUsable(sighting)) return sighting.failure ? 3 : sighting.access && !sighting.needsCa ? 4 : 5;
  return hasCredentials({ ...sighting.access?.identity, plugin: undefined }) ? 0 : sighting.hasExec ? 1 : 2;
}

function sameCluster(seen: Sighting, next: Sighting): boolean {
  return sameServer(seen, next) || (!isUsable(next) && next.id !== undefined && next.id === seen.id);
}

// Private clusters in two networks may have one address, but not one CA.
function sameServer(a: Sighting, b: Sighting): boolean {
  if (!a.access || a.access.server !== b.access?.server) return false;
  return !a.access.ca || !b.access.ca || sharesCa(a, b);
}

function sharesCa(a: Sighting, b: Sighting): boolean {
  const [first, second] = [a, b].map(({ access }) => access?.ca?.replace(/\s/g, ""));
  return !!first && !!second && (first.includes(second) || second.includes(first));
}
