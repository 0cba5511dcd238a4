// The AWS example of the Cluster API provider, against moto. The test plays Cluster API's core controller.
import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { loadAll } from "js-yaml";
import { expect, test } from "vitest";
import { bridgeProject } from "../support/bridge.ts";
import { CORE, installCrds, ownedBy, standIn } from "../support/cluster-api.ts";
import { eventually, type Json } from "../support/index.ts";
import { startMoto } from "../support/moto.ts";

const ACCOUNT = "111111111111";
const ZONE = "us-east-1a";
const DATA = "#cloud-config\nruncmd: [kubeadm init]\n";
const SLOW = { timeout: 400_000, interval: 2000 };
const TEXT = readFileSync("examples/cluster-api/aws/cluster.yaml", "utf8");
const EXAMPLE: Json[] = loadAll(TEXT.replaceAll("${var.zone}", ZONE).replaceAll("${var.ami}", "ami-12c6146b"));
const example = (kind: string): Json => EXAMPLE.find((one) => one.kind === kind);

test("the example's cluster gets a control plane machine behind its load balancer, and leaves nothing", async () => {
  const moto = await startMoto();
  const box = await bridgeProject([...new Set(TEXT.match(/(?<=type: )aws_\w+/g))], { plugins: [moto.plugins] });
  const { api } = box;
  await installCrds(api, [standIn("Cluster"), standIn("Machine")]);
  box.write({ "aws.yaml": moto.config(ACCOUNT) });
  const bridge = box.bridge(["--config", "aws.yaml", "--interval", "15s"], { env: moto.env, timeout: 900_000 });
  const controller = box.start(["cluster-api", "run", "-n", box.namespace, "--install-crds"], { timeout: 900_000 });
  await eventually(() => controller.output.stderr.includes("Leading"));
  const reaches = (object: Json, reason: string) =>
    eventually(async () => expect(await box.ready(object)).toMatchObject({ reason }), SLOW);

  const cluster = await api.create(example("Cluster"));
  const infrastructure = await api.create({
    ...example("BridgeCluster"),
    metadata: { name: "edge", ...ownedBy(cluster) },
  });
  await reaches(infrastructure, "Provisioned");
  await api.setStatus(cluster, { initialization: { infrastructureProvisioned: true } });
  await api.create({ apiVersion: "v1", kind: "Secret", metadata: { name: "data" }, stringData: { value: DATA } });
  const metadata = { name: "one", labels: { "cluster.x-k8s.io/cluster-name": "edge" } };
  const spec = { failureDomain: ZONE, bootstrap: { dataSecretName: "data" } };
  const owner = await api.create({ apiVersion: CORE, kind: "Machine", metadata, spec });
  const machine = await api.create({
    apiVersion: infrastructure.apiVersion,
    kind: "BridgeMachine",
    metadata: { ...metadata, ...ownedBy(owner) },
    spec: example("BridgeMachineTemplate").spec.template.spec,
  });
  await reaches(machine, "Provisioned");

  const [{ Reservations }, { LoadBalancers }, { TargetGroups }] = await moto.call(
    ACCOUNT,
    ["ec2", "describe_instances"],
    ["elbv2", "describe_load_balancers"],
    ["elbv2", "describe_target_groups"],
  );
  const { InstanceId } = Reservations[0].Instances[0];
  const [{ UserData }, { TargetHealthDescriptions }] = await moto.call(
    ACCOUNT,
    ["ec2", "describe_instance_attribute", { InstanceId, Attribute: "userData" }],
    ["elbv2", "describe_target_health", { TargetGroupArn: TargetGroups[0].TargetGroupArn }],
  );
  expect((await api.get(infrastructure)).spec.controlPlaneEndpoint).toEqual({
    host: LoadBalancers[0].DNSName,
    port: 6443,
  });
  expect((await api.get(machine)).spec.providerID).toBe(`aws:///${ZONE}/${InstanceId}`);
  expect(gunzipSync(Buffer.from(UserData.Value, "base64")).toString()).toBe(DATA);
  expect(TargetHealthDescriptions).toMatchObject([{ Target: { Id: InstanceId } }]);

  await moto.call(ACCOUNT, ["ec2", "terminate_instances", { InstanceIds: [InstanceId] }]);
  await reaches(machine, "Vanished");
  for (const object of [infrastructure, machine, owner]) await api.delete(object);
  const logs = () => bridge.output.stderr + controller.output.stderr;
  await eventually(async () => expect(await api.exists(infrastructure), logs()).toBe(false), SLOW);
  expect(
    await moto.call(
      ACCOUNT,
      ["ec2", "describe_vpcs", { Filters: [{ Name: "tag-key", Values: ["Name"] }] }],
      ["elbv2", "describe_load_balancers"],
      ["ec2", "describe_instances"],
    ),
  ).toMatchObject([
    { Vpcs: [] },
    { LoadBalancers: [] },
    { Reservations: [{ Instances: [{ State: { Name: "terminated" } }] }] },
  ]);
});
