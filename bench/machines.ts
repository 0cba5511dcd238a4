// How long the Cluster API provider and a bridge take to provision 100 machines of the local example, and to delete them.
import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { loadAll } from "js-yaml";
import type { Json } from "../test/support/api.ts";
import { onCleanup } from "../test/support/cleanup.ts";
import { CORE, installCrds, ownedBy, standIn } from "../test/support/cluster-api.ts";
import { eventually } from "../test/support/eventually.ts";
import { namespace } from "../test/support/manifests.ts";
import { outputOf } from "../test/support/process.ts";
import { localProvider, usageOf } from "./bridge.ts";
import { near, startSite, tfk8s } from "./site.ts";

const MACHINES = 100;
const BRIDGE_MACHINE = { apiVersion: "infrastructure.cluster.x-k8s.io/v1alpha1", kind: "BridgeMachine" };
const PATIENCE = { timeout: 300_000, interval: 250 };

const example = (kind: string): Json =>
  loadAll(readFileSync(near("../examples/cluster-api/local/cluster.yaml"), "utf8")).find(
    (one: Json) => one.kind === kind,
  );

/** The benchmark plays Cluster API's core controller. */
export async function benchMachines(): Promise<string> {
  const site = await (await startSite("loopback", { controllers: ["namespace"], simulator: false }))("tfk8s");
  const api = site.cluster.api.in(site.namespace);
  const [node, launcher] = tfk8s as [string, string];
  const types = ["local_file", "local_sensitive_file", "--provider", await localProvider()];
  const printed = async (...args: string[]) => loadAll(await outputOf(node, [launcher, ...args])) as Json[];
  const crds = [...(await printed("cluster-api", "crds")), ...(await printed("bridge", "crds", ...types))];
  await installCrds(api, [standIn("Cluster"), standIn("Machine"), ...crds]);
  await api.create(namespace("state"));

  function start(...args: string[]): number {
    const options = { cwd: site.cwd, env: { KUBECONFIG: site.kubeconfig }, stdio: "ignore" } as const;
    const child = spawn(node, [launcher, ...args, "-n", site.namespace], options);
    onCleanup(() => child.kill("SIGKILL"));
    return child.pid!;
  }
  start("bridge", "run", ...types, "--state-namespace", "state");
  const controller = start("cluster-api", "run");

  const isProvisioned = ({ status }: Json): boolean => status?.initialization?.provisioned === true;
  const cluster = await api.create(example("Cluster"));
  await api.create(example("Secret"));
  const infrastructure = await api.create({
    ...example("BridgeCluster"),
    metadata: { name: "demo", ...ownedBy(cluster) },
  });
  await eventually(async () => isProvisioned(await api.get(infrastructure)), PATIENCE);
  await api.setStatus(cluster, { initialization: { infrastructureProvisioned: true } });

  async function addMachine(name: string): Promise<Json> {
    const metadata = { name, labels: { "cluster.x-k8s.io/cluster-name": "demo" } };
    const spec = {
      infrastructureRef: { kind: BRIDGE_MACHINE.kind, name },
      failureDomain: "north",
      bootstrap: { dataSecretName: "demo-bootstrap" },
    };
    const machine = await api.create({ apiVersion: CORE, kind: "Machine", metadata, spec });
    const { template } = example("BridgeMachineTemplate").spec;
    return api.create({ ...BRIDGE_MACHINE, metadata: { ...metadata, ...ownedBy(machine) }, spec: template.spec });
  }
  const began = performance.now();
  const machines = await Promise.all(Array.from({ length: MACHINES }, (_, i) => addMachine(`worker-${i}`)));
  await eventually(async () => (await api.list(BRIDGE_MACHINE)).every(isProvisioned), PATIENCE);
  const provisioned = performance.now();
  await Promise.all(machines.map((machine) => api.delete(machine)));
  await eventually(async () => (await api.list(BRIDGE_MACHINE)).length === 0, PATIENCE);

  const seconds = (milliseconds: number): string => `${(milliseconds / 1000).toFixed(1)} s`;
  const { milliseconds, megabytes } = usageOf(controller)[0]!;
  return (
    `${MACHINES} machines were provisioned in ${seconds(provisioned - began)} and deleted in ${seconds(performance.now() - provisioned)}. ` +
    `The controller took ${seconds(milliseconds)} of CPU and ${megabytes.toFixed(0)} MB.`
  );
}
