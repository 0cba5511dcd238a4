import { operationOf } from "../command/options.ts";
import { connect, type Cluster, type ConnectOptions } from "../engine/cluster.ts";
import type { Operation } from "../engine/operation.ts";
import { Failure, type Problem } from "../model/errors.ts";
import { stringifyJson, type JsonObject } from "../model/json.ts";
import { isTfObject, isWhollyKnown, type TfObject } from "../tfplugin/values.ts";
import { accessOf } from "./access.ts";
import type { Call } from "./call.ts";
import { jsonOf, textIn } from "./inputs.ts";
import type { Provider } from "./provider.ts";
import { CONNECTION } from "./schema.ts";

/** The arguments that name a cluster, and where they were given. */
export interface ClusterArguments {
  fields: JsonObject;
  origin: string;
}

/** A `cluster` whose attributes are all null is none, so a module can pass its inputs on as they are. */
export function hasOwnCluster({ cluster = null }: TfObject): boolean {
  return isTfObject(cluster) ? Object.values(cluster).some((value) => value !== null) : cluster !== null;
}

/** Those of a resource's `cluster`, or else of the provider block. Undefined while any of them is unknown. */
export function clusterArgumentsOf({ config }: Provider, attributes: TfObject): ClusterArguments | undefined {
  const [given, origin] = hasOwnCluster(attributes) ? [attributes.cluster, "cluster"] : [config, "the provider block"];
  if (!isTfObject(given)) return undefined;
  const entries = Object.entries(given).filter(([name, value]) => name in CONNECTION && value !== null);
  if (!entries.every(([, value]) => isWhollyKnown(value))) return undefined;
  return { fields: Object.fromEntries(entries.map(([name, value]) => [name, jsonOf(value)])), origin };
}

/** For an apply, by which time Terraform knows everything. */
export function knownClusterArguments(provider: Provider, attributes: TfObject): ClusterArguments {
  const known = clusterArgumentsOf(provider, attributes);
  if (known) return known;
  throw new Failure({
    message: "The cluster is not known until apply.",
    next: "Add depends_on with the resource that makes the cluster, which puts this off until then.",
  });
}

/** All the stacks on one cluster share its connections and its credential plugin. */
export function clusterFor(call: Call, given: ClusterArguments, options: ConnectOptions = {}): Promise<Cluster> {
  const { clusters, host } = call.provider;
  const key = stringifyJson([given.fields, options.mayBeNew === true]);
  const cluster =
    clusters.get(key) ?? accessOf(call, given.fields, given.origin).then((access) => connect(access, host, options));
  clusters.set(key, cluster);
  // A kubeconfig that is missing now may be written later in the apply.
  cluster.catch(() => clusters.delete(key));
  return cluster;
}

export function operationFor(call: Call, attributes: TfObject): Operation {
  return operationOf(call, { timeout: textIn(attributes, "timeout") }, call.emit);
}

export type Identified =
  { identity: string; problems?: undefined } | { identity?: undefined; problems: Problem[]; unreachable?: boolean };

export async function identify(call: Call, given: ClusterArguments, attributes: TfObject): Promise<Identified> {
  const { identities } = call.provider;
  const key = stringifyJson(given.fields);
  const known = identities.get(key);
  if (known !== undefined) return { identity: known };
  const operation = operationFor(call, attributes);
  try {
    const { identity, problems, unreachable } = await (await clusterFor(call, given)).identify(operation);
    if (identity === undefined) return { problems, unreachable };
    identities.set(key, identity);
    return { identity };
  } catch (error) {
    if (error instanceof Failure) return { problems: error.problems };
    throw error;
  }
}
