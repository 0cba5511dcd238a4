import { hasCredentials } from "../../kube/auth/settings.ts";
import type { HostContext } from "../../system/host.ts";
import type { TerraformData } from "./data.ts";
import { getterOf } from "./description.ts";
import { describeOutputs } from "./outputs.ts";
import { PROVIDERS } from "./providers.ts";
import { isUsable, candidateOf, endpointsOf, type Candidate } from "./candidates.ts";

/** The candidates for one cluster, the best first. */
export type Cluster = [Candidate, ...Candidate[]];

export async function findClusters(data: TerraformData, host: HostContext): Promise<Cluster[]> {
  const { resources, origin } = data;
  const candidates: Candidate[] = [];
  for (const resource of resources.toSorted((a, b) => Number(a.isData) - Number(b.isData))) {
    const get = getterOf(resource.attributes);
    const description = PROVIDERS.get(resource.type)?.(get, resource, resources);
    if (description)
      candidates.push(await candidateOf({ name: get("name"), ...description }, resource.address, origin, host));
  }

  // An address with a generic name, or with no CA, may be some other service's. It is dropped when a
  // better candidate has the same CA at another address, or when it lacks a CA or credentials that another has.
  const doubtful: Candidate[] = [];
  for (const { address, description, generic } of describeOutputs(data)) {
    const candidate = await candidateOf(description, address, origin, host);
    ((generic || candidate.needsCa) && !candidate.failure ? doubtful : candidates).push(candidate);
  }
  const certain = [...candidates];
  for (const candidate of doubtful) {
    const superseded = candidate.needsCa
      ? certain.length > 0 || doubtful.some((other) => !other.needsCa)
      : certain.some((other) => sharesCa(other, candidate) || !isUsable(candidate));
    if (!superseded || certain.some((other) => sameServer(other, candidate))) candidates.push(candidate);
  }

  const clusters: Cluster[] = [];
  for (const candidate of candidates.toSorted((a, b) => rank(a) - rank(b))) {
    const same = clusters.find((cluster) => cluster.some((seen) => sameCluster(seen, candidate)));
    if (same) same.push(candidate);
    else clusters.push([candidate]);
  }
  return clusters;
}

function rank(candidate: Candidate): number {
  if (!isUsable(candidate)) return candidate.failure ? 3 : candidate.access && !candidate.needsCa ? 4 : 5;
  return hasCredentials({ ...candidate.access?.identity, plugin: undefined }) ? 0 : candidate.hasExec ? 1 : 2;
}

function sameCluster(seen: Candidate, next: Candidate): boolean {
  return sameServer(seen, next) || (!isUsable(next) && next.id !== undefined && next.id === seen.id);
}

function sameServer(a: Candidate, b: Candidate): boolean {
  return endpointsOf(a).some((one) => endpointsOf(b).some((other) => sameEndpoint(one, other)));
}

// Private clusters in two networks may have one address, but not one CA.
function sameEndpoint(a: Candidate, b: Candidate): boolean {
  if (!a.access || a.access.server !== b.access?.server) return false;
  return !a.access.ca || !b.access.ca || sharesCa(a, b);
}

function sharesCa(a: Candidate, b: Candidate): boolean {
  const [first, second] = [a, b].map(({ access }) => access?.ca?.replace(/\s/g, ""));
  return !!first && !!second && (first.includes(second) || second.includes(first));
}
