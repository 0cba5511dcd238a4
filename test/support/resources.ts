// Turns a kind's name into its REST path, for the tests' raw client.
import type { Json } from "./api.ts";
import { eventually } from "./eventually.ts";

export interface Resource {
  type: { apiVersion: string; kind: string };
  prefix: string;
  plural: string;
  namespaced: boolean;
  /** Every lower-case spelling that a test may use. */
  names: string[];
}

type Fetch = (path: string, accept: string) => Promise<Json>;

const aggregated = ["v2", "v2beta1"]
  .map((version) => `application/json;g=apidiscovery.k8s.io;v=${version};as=APIGroupDiscoveryList`)
  .join(",");
const known = new Map<string, Resource[]>();

/** A kind that is not served counts as a 404, after a short wait in case its CRD is new. */
export function resourceFinder(url: string, fetch: Fetch): (kind: string, apiVersion?: string) => Promise<Resource> {
  return async (kind, apiVersion) => {
    const matches = ({ type, names }: Resource): boolean =>
      apiVersion ? type.apiVersion === apiVersion && type.kind === kind : names.includes(kind.toLowerCase());
    const lookUp = async (): Promise<Resource> => {
      known.set(url, await discover(fetch));
      const resource = known.get(url)?.find(matches);
      if (resource) return resource;
      if (!apiVersion && !kind.includes(".")) throw new Error(`No built-in kind ${kind}. Add its group: kind.group`);
      throw Object.assign(new Error(`The server does not serve ${kind} ${apiVersion ?? ""}`), { status: 404 });
    };
    return known.get(url)?.find(matches) ?? eventually(lookUp, { timeout: 2000, interval: 200 });
  };
}

async function discover(fetch: Fetch): Promise<Resource[]> {
  const lists = await Promise.all(["/api", "/apis"].map((path) => fetch(path, aggregated)));
  return lists.flatMap((list) => list.items).flatMap(resourcesOf);
}

function resourcesOf({ metadata: { name: group }, versions }: Json): Resource[] {
  // Tests share a server and reuse custom kinds' names, so only built-in kinds may go without their group.
  const builtIn = !group?.includes(".") || group.endsWith(".k8s.io");
  return versions.flatMap(({ version, resources = [] }: Json) =>
    resources.map(({ resource, responseKind, scope, shortNames = [] }: Json): Resource => {
      const apiVersion = group ? `${group}/${version}` : version;
      const names: string[] = [resource, responseKind?.kind.toLowerCase(), ...shortNames];
      return {
        type: { apiVersion, kind: responseKind?.kind },
        prefix: `/${group ? "apis" : "api"}/${apiVersion}`,
        plural: resource,
        namespaced: scope === "Namespaced",
        names: [...(builtIn ? names : []), ...names.map((name) => `${name}.${group}`)],
      };
    }),
  );
}
