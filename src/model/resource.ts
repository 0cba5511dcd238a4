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
}

export interface Catalog {
  /** Each group's preferred version comes first. */
  resources: Resource[];
  /** Groups whose API did not answer: their kinds are unknown, not absent. */
  staleGroups: string[];
}
