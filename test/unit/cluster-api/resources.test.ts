import { expect, test } from "vitest";
import { outputsOf, wantedChildren } from "../../../src/cluster-api/resources.ts";
import type { Json } from "../../support/api.ts";

const named = (kind: string, name: string, spec: Json): Json => ({
  apiVersion: "x/v1",
  kind,
  metadata: { name },
  spec,
});
const vm = (args: Json = {}, more: Json = {}) => ({ type: "aws_instance", arguments: args, ...more });
const infrastructure = named("BridgeCluster", "edge", {
  resources: { load_balancer: { type: "aws_lb" }, zone: { type: "dns_zone", outputs: ["name"] } },
});

function machineScope(resources: Json, outputs: Json = { providerID: "$(server.id)" }, machine: Json = {}) {
  const object = named("Machine", "m-1", { version: "v1.34.3", failureDomain: "a", ...machine });
  const failureDomains = [{ name: "a", attributes: { subnet: "subnet-1" } }];
  const owner = named("BridgeMachine", "m", { resources, outputs });
  return { owner, clusterName: "edge", machine: { object, infrastructure, failureDomains } };
}
const specsOf = (...args: Parameters<typeof machineScope>): Json =>
  Object.fromEntries(wantedChildren(machineScope(...args)).map(({ resource, spec }) => [resource, spec]));

test("what is known is filled in, and the rest becomes the bridge's references", () => {
  const args = {
    subnet_id: "$(failureDomain.subnet)",
    tags: { Name: "$(cluster.name)-$(machine.name)-$(machine.version)", "a.b": "$(cluster.zone.name)" },
    groups: ["$(cluster.load_balancer.security_groups[0])", "sg-1"],
    user_data: "x $(machine.bootstrapData)",
  };
  expect(specsOf({ server: vm(args, { importId: "$(machine.name)" }) }).server).toEqual({
    arguments: {
      subnet_id: "subnet-1",
      tags: { Name: "edge-m-1-v1.34.3" },
      groups: ["$(cluster--load_balancer.security_groups[0])", "sg-1"],
    },
    argumentsFromReferences: { 'tags["a.b"]': "$(cluster--zone.name)", user_data: "x $(machine.bootstrapData)" },
    references: {
      "cluster--load_balancer": { apiVersion: "aws.tfk8s.io/v1alpha1", kind: "AwsLb", name: "edge.load-balancer" },
      "cluster--zone": { apiVersion: "dns.tfk8s.io/v1alpha1", kind: "DnsZone", name: "edge.zone" },
      machine: { kind: "Secret", name: "m.bootstrap-data" },
    },
    importId: "m-1",
    outputs: ["id"],
    deletionPolicy: "Delete",
    replacePolicy: "Never",
  });
});

test("a shell's substitutions and escaped placeholders reach the provider as text", () => {
  const script = "$(date) $$(date) $(cat a.txt) $$(run.sh) $$(disk.id) $(disk.id)";
  expect(specsOf({ disk: vm(), server: vm({ script }) }).server.argumentsFromReferences).toEqual({
    script: "$(date) $$(date) $(cat a.txt) $(run.sh) $$(disk.id) $(disk.id)",
  });
});

test("an attribute is published only for the outputs and for another provider, so a sensitive one can be passed on", () => {
  const specs = specsOf({
    key: { type: "aws_iam_access_key" },
    pet: { type: "random_pet" },
    wait: { type: "time_sleep" },
    server: vm({ a: "$(key.secret)", b: "$(pet.prefix)" }, { dependsOn: ["wait"] }),
  });
  expect([specs.key.outputs, specs.pet.outputs, specs.wait.outputs]).toEqual([undefined, ["prefix"], ["id"]]);
});

test.each([
  ["$(server.id)", {}, ["disk", "server"]],
  ["$(server.id)", { replacePolicy: "Always" }, ["server"]],
  ["$(machine.name)", {}, ["disk", "server", "member"]],
])("with the providerID %s and a disk of %j, only %j are never made again", (providerID, policy, expected) => {
  const resources = {
    disk: vm({ data: "$(machine.bootstrapDataBase64)" }, policy),
    server: vm({ disk: "$(disk.id)" }),
    member: vm(),
  };
  const specs = specsOf(resources, { providerID });
  expect(Object.keys(specs).filter((name) => specs[name].replacePolicy === "Never")).toEqual(expected);
});

test("outputs keep the type of an attribute that stands alone", () => {
  const scope = machineScope(
    { server: vm() },
    { port: "$(server.port)", id: "x://$(server.port)", none: "x://$(server.ip)" },
  );
  const server: Json = { status: { outputs: { port: 6443, ip: null } } };
  expect(outputsOf(scope, new Map([["server", server]]))).toEqual({ port: 6443, id: "x://6443", none: null });
});

test.each<[string, Json, Json?, Json?]>([
  [
    "spec.resources.server.arguments.a[0] uses $(sever.id), but there is no resource sever.",
    { server: vm({ a: ["$(sever.id)"] }) },
  ],
  ["uses $(machine.nmae), but machine has no such value.", { server: vm({ a: "$(machine.nmae)" }) }],
  ["the Machine has no version.", { server: vm({ a: "$(machine.version)" }) }, undefined, { version: undefined }],
  [
    "the Machine has no failure domain.",
    { server: vm({ a: "$(failureDomain.name)" }) },
    undefined,
    { failureDomain: "" },
  ],
  [
    "the cluster has no failure domain b.",
    { server: vm({ a: "$(failureDomain.subnet)" }) },
    undefined,
    { failureDomain: "b" },
  ],
  ["needs id of the cluster's zone, which is of another provider", { server: vm({ a: "$(cluster.zone.id)" }) }],
  ["in a cycle: server -> server.", { server: vm({}, { dependsOn: ["server"] }) }],
  ["dependsOn names cluster.lb, which is not a resource.", { server: vm({}, { dependsOn: ["cluster.lb"] }) }],
  ["spec.outputs.providerID uses the bootstrap data", { server: vm() }, { providerID: "$(machine.bootstrapData)" }],
  [
    "server.importId uses an attribute or the bootstrap data.",
    { server: vm({}, { importId: "$(machine.bootstrapData)" }) },
  ],
  ["gives the providerID, so it is never made again.", { server: vm({}, { replacePolicy: "Always" }) }],
  ['"Web" cannot name a resource.', { Web: vm() }],
  ["A resource cannot be named machine", { machine: vm() }],
  ["a-b and a_b would have objects of the same name.", { "a-b": vm(), a_b: vm() }],
  ["The type of the resource server is not valid.", { server: { type: "AwsInstance" } }],
])("is refused: %s", (message, ...args) => {
  expect(() => specsOf(...(args as [Json]))).toThrow(message);
});
