// Serves the BridgeClusters and BridgeMachines of one namespace, until it is told to stop.
import type { Client } from "../kube/client.ts";
import { getObject, listPage } from "../kube/objects.ts";
import { CLUSTER_NAME } from "../model/cluster-api.ts";
import type { Access } from "../model/access.ts";
import { shortNameOf } from "../model/bridged.ts";
import { digestOf } from "../model/digest.ts";
import { Failure } from "../model/errors.ts";
import { at, equal, stringAt, type Json } from "../model/json.ts";
import { crdId, CRDS, resourcesDefinedBy } from "../model/kinds.ts";
import { annotationOf, idOf, labelOf, versionOf, type KubeObject } from "../model/object.ts";
import type { Resource } from "../model/resource.ts";
import { connectOperator, type OperatorConnection } from "../operator/connection.ts";
import { installCrds } from "../operator/crds.ts";
import { follow } from "../operator/follow.ts";
import { whileLeading, type Term } from "../operator/lease.ts";
import type { Log } from "../operator/log.ts";
import { startMonitor, type Address, type Monitor } from "../operator/monitor.ts";
import type { BridgedKind } from "../operator/names.ts";
import { createQueue } from "../operator/queue.ts";
import { generationOf } from "../operator/subject.ts";
import type { HostContext } from "../system/host.ts";
import { CLUSTER_ROLE } from "./cluster.ts";
import { clusterApiCrds } from "./crds.ts";
import { MACHINE_ROLE } from "./machine.ts";
import { BRIDGE_CLUSTERS, BRIDGE_MACHINES, CLUSTERS, CONTROLLER, GROUP, MACHINES, OWNER_ANNOTATION } from "./names.ts";
import { clusterNameOf, reconcile, type Role } from "./reconcile.ts";

const CONCURRENCY = 10;
const FIRST_RETRY = 500;
const LONGEST_RETRY = 30_000;
// Changes arrive through watches. This only makes up for one that was missed.
const INTERVAL = 10 * 60_000;

export interface ControllerOptions {
  namespace: string;
  installsCrds: boolean;
  /** Where probes and metrics are served, if anywhere. */
  listen?: Address;
  log: Log;
}

export async function runController(options: ControllerOptions, access: Access, host: HostContext): Promise<void> {
  const { namespace, log } = options;
  const monitor = await startMonitor(options.listen, log);
  const connection = connectOperator(access, host);
  try {
    // A missing CRD or right ends the process here, where it is seen, and not in a retry.
    await connection.withClient(async (client) => {
      for (const resource of [CLUSTERS, MACHINES]) await requireKind(client, resource, namespace);
      if (options.installsCrds)
        await installCrds(client, clusterApiCrds(), (crd) => getObject(client, CRDS, idOf(crd)), log);
      for (const resource of [BRIDGE_CLUSTERS, BRIDGE_MACHINES]) await requireKind(client, resource, namespace);
    }, host.signal);
    log({ reason: "Started", message: `Serving BridgeCluster and BridgeMachine in ${namespace} at ${access.server}.` });
    monitor.markReady();
    const place = { namespace, name: CONTROLLER };
    await whileLeading({ connection, place, clock: host.clock, stop: host.signal, log }, (term) =>
      monitor.leading(() => serve(options, connection, term, monitor)),
    );
  } finally {
    monitor.close();
    connection.close();
  }
}

async function requireKind(client: Client, resource: Resource, namespace: string): Promise<void> {
  const crd = await getObject(client, CRDS, crdId(resource));
  if (!crd || !resourcesDefinedBy(crd).some(({ apiVersion }) => apiVersion === resource.apiVersion))
    throw new Failure({
      message: `${client.server} does not serve ${resource.kind} of ${resource.apiVersion}.`,
      next:
        resource.group === GROUP
          ? "Apply what tfk8s cluster-api crds prints, or pass --install-crds."
          : "Install Cluster API 1.11 or later there, with clusterctl init.",
    });
  await listPage(client, resource, namespace, { query: { limit: "1" }, metadataOnly: true });
}

/** Gives each object a turn when it, its owners or its children change. Returns when the term is over. */
async function serve(
  { namespace, log }: ControllerOptions,
  connection: OperatorConnection,
  term: Term,
  monitor: Monitor,
): Promise<void> {
  const tracked = new Map<string, { role: Role; name: string; clusterName: string; failures: number }>();
  const watches = new Map<string, Promise<void>>();

  const queue = createQueue(CONCURRENCY, async (key) => {
    const entry = tracked.get(key);
    if (!entry || term.isOver()) return undefined;
    const { role, name } = entry;
    const { state } = await monitor.timed(role.kind.kind, () =>
      connection.withClient((client) => reconcile({ namespace, watch: watchChildren, log }, client, role, name)),
    );
    entry.failures = state === "reconciling" ? entry.failures + 1 : 0;
    if (state === "gone") return undefined;
    return entry.failures > 0 ? Math.min(FIRST_RETRY * 2 ** (entry.failures - 1), LONGEST_RETRY) : INTERVAL;
  });

  /** Calls `onChange` when what `partOf` takes from an object changes, and with its last `partOf` when it is deleted. */
  function watch<Part extends Json>(
    resource: Resource | BridgedKind,
    partOf: (object: KubeObject) => Part,
    onChange: (name: string, part: Part, object: KubeObject | undefined) => void,
  ): void {
    const key = `${resource.group}/${resource.kind}`;
    if (watches.has(key)) return;
    const seen = new Map<string, Part>();
    const following = follow({ connection, namespace, signal: term.signal, log }, resource, (name, object) => {
      if (resource.group === GROUP) monitor.observe(resource.kind, name, object);
      const [before, now] = [seen.get(name), object && partOf(object)];
      if (now === undefined) seen.delete(name);
      else seen.set(name, now);
      const part = now ?? before;
      if (part !== undefined && !equal(before, now)) onChange(name, part, object);
    });
    watches.set(key, following);
  }

  function watchChildren(kind: BridgedKind): void {
    watch(
      kind,
      (child) => ({ owner: annotationOf(child, OWNER_ANNOTATION), version: versionOf(child) }),
      (_, { owner }) => owner !== undefined && queue.add(owner),
    );
  }

  function wakeCluster(clusterName: string | undefined, only?: Role): void {
    for (const [key, entry] of tracked)
      if (entry.clusterName === clusterName && (only ?? entry.role) === entry.role) queue.add(key);
  }

  for (const role of [CLUSTER_ROLE, MACHINE_ROLE])
    watch(
      role.kind,
      (object) => ({
        clusterName: clusterNameOf(object),
        metadata: digestOf({ ...object.metadata, resourceVersion: undefined, managedFields: undefined }),
        failureDomains: at(object, "status", "failureDomains"),
      }),
      (name, { clusterName }, object) => {
        const key = shortNameOf({ kind: role.kind.kind, name });
        if (object) tracked.set(key, { role, name, clusterName, failures: 0 });
        else tracked.delete(key);
        queue.add(key);
        // Machines use the cluster's resources, and those wait for the last machine to go.
        if (role === CLUSTER_ROLE) wakeCluster(clusterName, MACHINE_ROLE);
        else if (!object) wakeCluster(clusterName, CLUSTER_ROLE);
      },
    );
  watch(
    CLUSTERS,
    (cluster) => [
      at(cluster, "spec", "paused") ?? null,
      at(cluster, "status", "initialization", "infrastructureProvisioned") ?? null,
    ],
    (name) => wakeCluster(name),
  );
  watch(
    MACHINES,
    (machine) => ({
      clusterName: labelOf(machine, CLUSTER_NAME),
      name: stringAt(machine, "spec", "infrastructureRef", "name") ?? "",
      generation: generationOf(machine),
    }),
    (_, { clusterName, name }, machine) => {
      queue.add(shortNameOf({ kind: BRIDGE_MACHINES.kind, name }));
      if (!machine) wakeCluster(clusterName, CLUSTER_ROLE);
    },
  );

  await Promise.all(watches.values());
  await queue.close();
  // A reconcile that was still under way may have started one more.
  await Promise.all(watches.values());
}
