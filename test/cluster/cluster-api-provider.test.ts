// The Cluster API provider on a real bridge, with the local example. The tests play Cluster API's core controller.
import { existsSync, readFileSync } from "node:fs";
import { loadAll } from "js-yaml";
import { describe, expect, test } from "vitest";
import { bridgeProject } from "../support/bridge.ts";
import { onCleanup } from "../support/cleanup.ts";
import { CORE, installCrds, ownedBy, standIn } from "../support/cluster-api.ts";
import { eventually, type Json } from "../support/index.ts";

const example = (kind: string): Json =>
  loadAll(readFileSync("examples/cluster-api/local/cluster.yaml", "utf8")).find((one: Json) => one.kind === kind);
const INFRASTRUCTURE = "infrastructure.cluster.x-k8s.io/v1alpha1";
const DATA = '#cloud-config\nruncmd: ["join --token Vk3mQ9xw.Tz71 $(date) $(machine.name)"]\n';
const BLOCK_MOVE = "clusterctl.cluster.x-k8s.io/block-move";
const bridgeMachine = (name: string) => ({ apiVersion: INFRASTRUCTURE, kind: "BridgeMachine", metadata: { name } });

/** A bridge, the controller with just the rights that its manifests give, and the example's Cluster. */
async function management() {
  const box = await bridgeProject(["local_file", "local_sensitive_file"]);
  const { api } = box;
  const printed = async (...args: string[]) =>
    loadAll(await box.succeed(box.tfk8s(["cluster-api", ...args]))) as Json[];
  await installCrds(api, [standIn("Cluster"), standIn("Machine"), ...(await printed("crds"))]);
  const rights = (await printed("manifests", "local", "-n", box.namespace)).filter(({ kind }) =>
    /Account|Role/.test(kind),
  );
  for (const object of rights) await api.create(object);
  const account = `/api/v1/namespaces/${box.namespace}/serviceaccounts/${rights[0].metadata.name}`;
  const { token } = (await api.send("POST", `${account}/token`, { spec: {} })).status;
  const env = { KUBECONFIG: box.cluster.writeKubeconfig({ token }) };
  const controller = box.start(["cluster-api", "run", "-n", box.namespace, "--verbose"], { env });
  const bridge = box.bridge(["--interval", "1s"]);
  const listAll = async (apiVersion: string, ...kinds: string[]) =>
    (await Promise.all(kinds.map((kind) => api.list({ apiVersion, kind })))).flat();
  const parents = () => listAll(INFRASTRUCTURE, "BridgeCluster", "BridgeMachine");
  const children = () => listAll("local.tfk8s.io/v1alpha1", "LocalFile", "LocalSensitiveFile");
  onCleanup(async () => {
    controller.child.kill("SIGKILL");
    for (const object of await parents()) await api.patch(object, { metadata: { finalizers: null } });
    for (const object of rights) await api.delete(object);
  });
  const cluster = await api.create(example("Cluster"));
  await api.create({ ...example("Secret"), stringData: { value: DATA } });

  /** Creates a Machine, and the copy of the template that it owns. */
  async function addMachine(name: string, spec = example("BridgeMachineTemplate").spec.template.spec, more: Json = {}) {
    const metadata = { name, labels: { "cluster.x-k8s.io/cluster-name": "demo" } };
    const infrastructureRef = { kind: "BridgeMachine", name };
    const machineSpec = { infrastructureRef, failureDomain: "north", bootstrap: { dataSecretName: "demo-bootstrap" } };
    const machine = await api.create({
      apiVersion: CORE,
      kind: "Machine",
      metadata,
      spec: { ...machineSpec, ...more },
    });
    await api.create({ ...bridgeMachine(name), metadata: { ...metadata, ...ownedBy(machine) }, spec });
    return machine;
  }
  async function provision() {
    const infrastructure = example("BridgeCluster");
    await api.create({ ...infrastructure, metadata: { name: "demo", ...ownedBy(cluster) } });
    await box.reaches(infrastructure, "Provisioned");
    await api.setStatus(cluster, { initialization: { infrastructureProvisioned: true } });
  }
  const conditions = async (object: Json) =>
    Object.fromEntries((await api.get(object)).status.conditions.map(({ type, status }: Json) => [type, status]));
  const has = (file: string) => existsSync(box.path("demo", file));
  return { ...box, cluster, controller, bridge, parents, children, addMachine, provision, conditions, has };
}

describe.concurrent("the Cluster API provider", { timeout: 300_000 }, () => {
  test("provisions in the contract's order, never makes a lost machine again, and deletes the cluster's resources last", async () => {
    const box = await management();
    const { api, has } = box;
    const [infrastructure, one] = [example("BridgeCluster"), bridgeMachine("one")];
    await api.create(infrastructure);
    const machine = await box.addMachine("one", undefined, { bootstrap: {} });
    await box.reaches(infrastructure, "WaitingForOwner");
    await box.reaches(one, "WaitingForCluster");
    expect((await api.get(infrastructure)).metadata.finalizers).toBeUndefined();

    await api.patch(infrastructure, { metadata: ownedBy(box.cluster) });
    await box.reaches(infrastructure, "Provisioned");
    expect(await api.get(infrastructure)).toMatchObject({
      spec: { controlPlaneEndpoint: { host: "127.0.0.1", port: 6443 } },
      status: { initialization: { provisioned: true }, failureDomains: [{ name: "north", controlPlane: true }] },
    });
    await api.setStatus(box.cluster, { initialization: { infrastructureProvisioned: true } });
    await box.reaches(one, "WaitingForBootstrapData");
    await api.patch(machine, { spec: { bootstrap: { dataSecretName: "demo-bootstrap" } } });
    await box.reaches(one, "Provisioned");
    expect(await api.get(one)).toMatchObject({
      spec: { providerID: "local://demo/servers/one" },
      status: { initialization: { provisioned: true }, addresses: [{ type: "Hostname", address: "one" }] },
    });
    expect(box.read("demo/servers/one")).toBe(DATA);
    expect(box.read("demo/members/one")).toBe("demo/servers/one in r1, behind demo/balancer");

    // The cluster follows its spec, and a provisioned machine does not.
    await api.patch(one, { spec: { resources: { member: { arguments: { content: "changed" } } } } });
    const extra = { type: "local_file", arguments: { filename: "demo/extra", content: "x" } };
    await api.patch(infrastructure, { spec: { resources: { extra } } });
    await eventually(() => has("extra"));
    await api.patch(infrastructure, { spec: { resources: { extra: null } } });
    await eventually(() => !has("extra"));
    box.write({ "demo/members/one": null });
    await eventually(() => expect(box.read("demo/members/one")).toContain("behind"));

    await box.addMachine("two");
    await box.reaches(bridgeMachine("two"), "Provisioned");
    // An object that goes and leaves its server, as when its CRD is deleted, loses no machine.
    const server = await api.get("localsensitivefile.local.tfk8s.io/two.server");
    await api.patch(box.cluster, { spec: { paused: true } });
    await box.reaches(server, "Paused");
    await api.delete(server);
    await api.patch(server, { metadata: { finalizers: null } });
    await api.patch(box.cluster, { spec: { paused: false } });
    await box.reaches(server, "UpToDate");
    await box.reaches(bridgeMachine("two"), "Provisioned");

    // One server vanishes, and the object of another is deleted.
    box.write({ "demo/servers/one": null });
    await api.delete("localsensitivefile.local.tfk8s.io/two.server");
    expect(await box.reaches(bridgeMachine("two"), "WaitingForDependents")).toContain("\nDelete the Machine");
    await api.delete("localfile.local.tfk8s.io/two.member");
    expect(await box.reaches(one, "Vanished")).toContain("LocalSensitiveFile/one.server");
    await eventually(async () => expect(await box.reaches(bridgeMachine("two"), "Vanished")).toContain("was deleted"));
    expect(await box.conditions(one)).toEqual({ Ready: "False", Stalled: "True", Paused: "False" });
    expect([has("servers/one"), has("servers/two")]).toEqual([false, false]);
    const seen = [
      await box.parents(),
      await box.children(),
      await api.list("event"),
      box.controller.output,
      box.bridge.output,
    ];
    for (const text of ["Vk3mQ9xw", Buffer.from(DATA).toString("base64")])
      expect(JSON.stringify(seen)).not.toContain(text);

    await api.delete(infrastructure);
    await box.reaches(infrastructure, "WaitingForMachines");
    for (const name of ["one", "two"]) await api.delete(bridgeMachine(name));
    for (const name of ["one", "two"]) await api.gone(bridgeMachine(name));
    expect([has("members/one"), has("balancer"), has("network")]).toEqual([false, true, true]);
    for (const name of ["one", "two"]) await api.delete({ ...machine, metadata: { name } });
    await api.gone(infrastructure);
    expect([has("balancer"), has("network"), await box.children()]).toEqual([false, false, []]);
  });

  test("touches nothing during a move, and creates nothing again where the state is missing", async () => {
    const box = await management();
    const { api, has } = box;
    const one = bridgeMachine("one");
    await box.provision();
    await box.addMachine("one");
    await box.reaches(one, "Provisioned");
    const blockers = async () => (await box.parents()).filter(({ metadata }) => BLOCK_MOVE in metadata.annotations);
    expect(await blockers()).toHaveLength(2);

    // As clusterctl move does, though here the copies come back to the same place.
    await api.patch(box.cluster, { spec: { paused: true } });
    await eventually(async () => expect(await blockers()).toEqual([]));
    expect(await box.conditions(one)).toEqual({ Ready: "True", Paused: "True" });
    const [parents, children, records] = [await box.parents(), await box.children(), await box.records()];
    for (const object of [...children, ...parents]) await api.delete(object);
    await eventually(async () =>
      expect((await api.get(one)).status.observedGeneration).toBeGreaterThan(parents[1].metadata.generation),
    );
    for (const object of [...children, ...parents]) await api.patch(object, { metadata: { finalizers: null } });
    await api.gone("secret/one.bootstrap-data");
    for (const record of records) await api.delete(record);
    expect(["network", "balancer", "servers/one", "members/one"].filter(has)).toHaveLength(4);

    // The server's object is left out too, as by a backup of Cluster API's kinds alone.
    const copyOf = (
      { metadata: { name, namespace, labels, annotations, ownerReferences }, ...rest }: Json,
      keepsOwner = false,
    ) => ({
      ...rest,
      status: undefined,
      metadata: { name, namespace, labels, annotations, ownerReferences: keepsOwner ? ownerReferences : undefined },
    });
    for (const object of parents) await api.create(copyOf(object, true));
    for (const object of children) if (object.kind === "LocalFile") await api.create(copyOf(object));
    box.write({ "demo/servers/one": null, "demo/network": null });
    await api.patch(box.cluster, { spec: { paused: false } });
    expect(await box.reaches(example("BridgeCluster"), "RecordMissing")).toMatch(/^LocalFile\/demo\.\w+: /);
    await eventually(async () => expect((await api.get(one)).status.initialization).toEqual({ provisioned: true }));
    expect(await box.conditions(one)).toMatchObject({ Ready: "Unknown" });
    expect([has("servers/one"), has("network")]).toEqual([false, false]);

    box.write({ "demo/network": "127.0.0.1" });
    const isServer = ({ metadata }: Json) => metadata.name.includes("one.server");
    for (const record of records) if (!isServer(record)) await api.create(copyOf(record));
    await box.reaches(example("BridgeCluster"), "Provisioned");
    expect(await box.reaches(one, "RecordMissing")).toContain("LocalSensitiveFile/one.server: ");
    expect(has("servers/one")).toBe(false);
    box.write({ "demo/servers/one": DATA });
    await api.create(copyOf(records.find(isServer)));
    await box.reaches(one, "Provisioned");
    expect(box.bridge.output.stderr.match(/ Created: /g)).toHaveLength(4);

    // A resource that a machine uses outlasts its removal from the spec.
    await api.patch(example("BridgeCluster"), { spec: { resources: { balancer: null } } });
    expect(await box.reaches(example("BridgeCluster"), "WaitingForDependents")).toContain("roll out a template");
    expect(has("balancer")).toBe(true);
  });

  test("names the cause of each fault in a spec, and goes on once it is corrected", async () => {
    const box = await management();
    await box.provision();
    const file = (args: Json, type = "local_file") => ({
      type,
      arguments: { filename: "demo/f", content: "x", ...args },
    });
    const faults: [Json, string, string][] = [
      [
        { a: file({ contnet: "x" }) },
        "InvalidSpec",
        'The resource a is not a valid local_file: unknown field "spec.arguments.contnet"',
      ],
      [{ a: file({ contnet: "$(cluster.network.id)" }) }, "InvalidArguments", "contnet"],
      [{ a: file({ content: "$(cluster.netwrok.id)" }) }, "InvalidSpec", "Did you mean network"],
      [{ a: file({ content: "$(cluster.network.idd)" }) }, "InvalidArguments", "has no attribute idd"],
      [{ a: file({ content: "$(b.id)" }), b: file({ content: "$(a.id)" }) }, "InvalidSpec", "in a cycle: a -> b -> a"],
      [
        { a: file({}), b: file({}, "local_fiel") },
        "TypeNotServed",
        "No bridge serves local_fiel, the type of the resource b",
      ],
      [{ a: file({}), b: file({}, "nowhere_vm") }, "TypeNotServed", "No bridge serves nowhere_vm"],
    ];
    const outputs = { providerID: "local://$(a.filename)" };
    for (const [i, [resources]] of faults.entries()) await box.addMachine(`m${i}`, { resources, outputs });
    for (const [i, [, reason, cause]] of faults.entries())
      expect(await box.reaches(bridgeMachine(`m${i}`), reason)).toContain(cause);
    expect(box.has("f")).toBe(false);

    const annotations = { "cluster.x-k8s.io/cloned-from-name": "small" };
    await box.api.patch(bridgeMachine("m2"), { metadata: { annotations } });
    await eventually(async () =>
      expect(await box.reaches(bridgeMachine("m2"), "InvalidSpec")).toContain(
        "Did you mean network? This machine has its own copy of the BridgeMachineTemplate small. If you correct",
      ),
    );

    await box.api.patch(bridgeMachine("m1"), { spec: { resources: { a: { arguments: { contnet: null } } } } });
    await box.reaches(bridgeMachine("m1"), "Provisioned");
    for (const i of faults.keys()) await box.api.delete(bridgeMachine(`m${i}`));
    for (const i of faults.keys()) await box.api.gone(bridgeMachine(`m${i}`));
    expect(box.has("f")).toBe(false);
  });
});
