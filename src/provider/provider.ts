import type { Cluster } from "../engine/cluster.ts";
import type { Observed } from "../engine/run.ts";
import type { HelmCache } from "../sources/charts/cache.ts";
import type { SourceText } from "../sources/manifests/sources.ts";
import type { Host } from "../system/host.ts";
import type { TfObject } from "../tfplugin/values.ts";
import type { PlannedStack } from "./stack/conflicts.ts";
import type { DesiredStack } from "./stack/planned-objects.ts";

/**
 * The state of the provider's process. Terraform starts one for each provider block and each phase, such as plan or
 * apply.
 */
export interface ProviderProcess {
  host: Host;
  signal: AbortSignal;
  config: TfObject;
  /** The calls in progress. */
  calls: Set<Promise<unknown>>;
  /** This and `identities` are keyed by the connection's arguments. */
  clusters: Map<string, Promise<Cluster>>;
  identities: Map<string, string>;
  /** The files that a tfk8s_files has read, keyed by its inputs, for the stack that reads the same files next. */
  files: Map<string, SourceText[]>;
  /** The resources that this process has refreshed, by id, with what the refresh read until the plan has used it. */
  refreshed: Map<string, Observed | undefined>;
  helm: HelmCache;
  /** What refreshes record of each cluster's APIs and version, by its identity. */
  capabilities: Map<string, Promise<string>>;
  planned: PlannedStack[];
  /** The summaries of the warnings so far. */
  summaries: Set<string>;
  /** By `planId`. Terraform plans again just before it applies, and the apply uses that plan's manifests and reads. */
  rendered: Map<string, DesiredStack & { observed?: Observed }>;
}

export function createProvider(host: Host, signal: AbortSignal): ProviderProcess {
  return {
    host,
    signal,
    config: {},
    calls: new Set(),
    clusters: new Map(),
    identities: new Map(),
    files: new Map(),
    refreshed: new Map(),
    helm: { archives: new Map(), runs: new Map() },
    capabilities: new Map(),
    planned: [],
    summaries: new Set(),
    rendered: new Map(),
  };
}
