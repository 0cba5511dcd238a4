// Connects to the cluster that the provider block or a resource's `cluster` names.
import { operationOf } from "../command/options.ts";
import { connect, type Cluster, type ConnectOptions } from "../engine/cluster.ts";
import type { OperationOptions } from "../engine/operation.ts";
import type { Observed } from "../engine/run.ts";
import type { Access } from "../model/access.ts";
import { Failure, type Problem } from "../model/errors.ts";
import { isObject, objectAt, stringifyJson, type JsonObject } from "../model/json.ts";
import { accessFromProviderArguments } from "../sources/tfstate/provider-arguments.ts";
import type { HostContext } from "../system/host.ts";
import { isTfObject, isWhollyKnown, type TfObject } from "../tfplugin/values.ts";
import { clusterArgument, providerConnection } from "./arguments.ts";
import { stackIn, type ProviderCall } from "./call.ts";
import { jsonOf, textIn } from "./inputs.ts";
import type { ProviderProcess } from "./provider.ts";
import { durationOf } from "./request.ts";

/** The arguments that name a cluster, and where they were given. */
export interface ClusterArguments {
  fields: JsonObject;
  origin: string;
}

/**
 * True if the resource sets `cluster`. One whose attributes are all null does not count, so a module can pass its
 * inputs through.
 */
export function hasOwnCluster(attributes: TfObject): boolean {
  const cluster = clusterArgument(attributes);
  return isTfObject(cluster) ? Object.keys(cluster).length > 0 : cluster !== null;
}

/** The arguments of the resource's `cluster`, or else of the provider block. Undefined while any of them is unknown. */
export function clusterArgumentsOf({ config }: ProviderProcess, attributes: TfObject): ClusterArguments | undefined {
  const [given, origin] = hasOwnCluster(attributes)
    ? [clusterArgument(attributes), "cluster"]
    : [providerConnection(config), "the provider block"];
  return isWhollyKnown(given) ? { fields: objectAt(jsonOf(given)), origin } : undefined;
}

/** Like `clusterArgumentsOf`, but throws if an argument is unknown. During apply, none is. */
export function knownClusterArguments(provider: ProviderProcess, attributes: TfObject): ClusterArguments {
  const known = clusterArgumentsOf(provider, attributes);
  if (known) return known;
  throw new Failure({
    message: "The cluster is not known until apply.",
    next: "Add depends_on with the resource that makes the cluster, which puts this off until then.",
  });
}

/** The cached connection for these arguments. Stacks on one cluster share its sockets and its credential plugin. */
export function clusterFor(
  call: ProviderCall,
  given: ClusterArguments,
  options: ConnectOptions = {},
): Promise<Cluster> {
  const { clusters, host } = call.provider;
  const key = stringifyJson([given.fields, options.mayBeNew === true]);
  const cluster =
    clusters.get(key) ?? accessOf(call, given.fields, given.origin).then((access) => connect(access, host, options));
  clusters.set(key, cluster);
  // A kubeconfig that is missing now may be written later in the apply.
  cluster.catch(() => clusters.delete(key));
  return cluster;
}

export function operationFor(call: ProviderCall, attributes: TfObject): OperationOptions {
  return operationOf(call, { timeout: durationOf(textIn(attributes, "timeout")) }, call.emit);
}

export type ClusterIdentity =
  { identity: string; problems?: undefined } | { identity?: undefined; problems: Problem[]; unreachable?: boolean };

/** Asks which cluster the arguments lead to. A successful answer is cached for the process. */
export async function identify(
  call: ProviderCall,
  given: ClusterArguments,
  attributes: TfObject,
): Promise<ClusterIdentity> {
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

export type FirstAnswers = ClusterIdentity & { observed?: Observed };

/** Like `identify`, and makes the stack's first reads meanwhile, which saves a round trip. */
export async function identifyAndObserve(
  call: ProviderCall,
  given: ClusterArguments,
  attributes: TfObject,
): Promise<FirstAnswers> {
  const stack = stackIn(attributes);
  const isIdentified = call.provider.identities.has(stringifyJson(given.fields));
  if (isIdentified || !stack.name || !stack.namespace) return identify(call, given, attributes);
  const observing = clusterFor(call, given)
    .then((cluster) => cluster.stack(stack).observe(operationFor(call, attributes)))
    .catch(() => undefined);
  const found = await identify(call, given, attributes);
  return found.problems ? found : { ...found, observed: await observing };
}

/**
 * The access that the connection's arguments describe. `TFK8S_TOKEN` replaces their credentials, since nothing else can
 * give a fresh token to a saved plan or a destroy. With `exec` it is ignored.
 */
export function accessOf(context: HostContext, connection: JsonObject, origin: string): Promise<Access> {
  const token = context.env.TFK8S_TOKEN;
  if (!token || isObject(connection.exec)) return accessFromProviderArguments(connection, origin, context);
  const identity = { token, client_certificate: null, client_key: null, username: null, password: null };
  return accessFromProviderArguments({ ...connection, ...identity }, `${origin} with TFK8S_TOKEN`, context);
}
