/** One kind at one version, as the server's discovery or a CRD among the manifests describes it. */
export interface Resource {
  group: string;
  kind: string;
  apiVersion: string;
  plural: string;
  namespaced: boolean;
  shortNames: string[];
  verbs: string[];
  hasStatus: boolean;
  /** Such as `eviction` of the kind Eviction. A chart's `.Capabilities` lists their kinds too. */
  subresources?: { name: string; kind: string }[];
}

/** A resource that is known without discovery. Its plural is a guess unless it is given. */
export function assumedResource(
  { group, kind }: Pick<Resource, "group" | "kind">,
  apiVersion: string,
  namespaced: boolean,
  plural = `${kind.toLowerCase()}s`,
): Resource {
  return { group, kind, apiVersion, plural, namespaced, shortNames: [], verbs: [], hasStatus: false };
}

export interface Discovery {
  /** Each group's preferred version comes first. */
  resources: Resource[];
  /** Groups whose API did not answer: their kinds are unknown, not absent. */
  staleGroups: string[];
}

/** The kind at this version if it is served, or else at the preferred one. */
export function findResource(
  { resources }: Pick<Discovery, "resources">,
  { group, kind }: Pick<Resource, "group" | "kind">,
  apiVersion?: string,
): Resource | undefined {
  const versions = resources.filter((resource) => resource.kind === kind && resource.group === group);
  return versions.find((resource) => resource.apiVersion === apiVersion) ?? versions[0];
}
