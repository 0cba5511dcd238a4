// Applying and deleting Cluster API's own kinds. The tests play its controllers, as 1.13 was seen to behave.
import { describe, expect, test } from "vitest";
import { onCleanup } from "../support/cleanup.ts";
import { CORE, installCrds, ownedBy, standIn } from "../support/cluster-api.ts";
import { configMap, eventually, sandbox, type Json } from "../support/index.ts";
import { toYaml } from "../support/sandbox.ts";

const INFRASTRUCTURE = "infrastructure.cluster.x-k8s.io";
const labels = { "cluster.x-k8s.io/cluster-name": "edge" };
const core = (kind: string, name: string, spec: Json = {}, metadata: Json = {}) => ({
  apiVersion: CORE,
  kind,
  metadata: { name, ...metadata },
  spec,
});
const sample = (kind: string, name: string) => ({ ...core(kind, name), apiVersion: `${INFRASTRUCTURE}/v1beta2` });
const ref = ({ kind, metadata: { name } }: Json) => ({ apiGroup: INFRASTRUCTURE, kind, name });
const [platform, small, large] = [
  sample("SampleCluster", "edge"),
  sample("SampleMachineTemplate", "small"),
  sample("SampleMachineTemplate", "large"),
];
const machinesOf = (template: Json) => ({
  clusterName: "edge",
  replicas: 1,
  template: { spec: { infrastructureRef: ref(template) } },
});
// Enough stays for a prune not to be most of the stack.
const others = ["a", "b", "c", "d"].map((name) => configMap(name));

async function management() {
  const box = await sandbox();
  await installCrds(box.api, [
    ...["Cluster", "ClusterClass", "MachineDeployment", "MachineSet", "Machine"].map((kind) => standIn(kind)),
    ...["SampleCluster", "SampleMachineTemplate"].map((kind) => standIn(kind, INFRASTRUCTURE)),
  ]);
  async function tfk8s(args: string[], objects: Json[] = []) {
    const { code, stdout, stderr } = await box.tfk8s([...args, "--name", "edge"], { stdin: toYaml(objects) });
    return { code, text: `${stdout} ${stderr}`.replaceAll(`/${box.namespace}/`, "/").replace(/\s+/g, " ") };
  }
  const apply = (objects: Json[], ...flags: string[]) => tfk8s(["apply", "-f", "-", ...flags], [...others, ...objects]);
  return { api: box.api, tfk8s, apply };
}

describe.concurrent("Cluster API's kinds", () => {
  test("a Cluster is pruned only with consent, and the plan names what goes with it", async () => {
    const { api, apply } = await management();
    const cluster = core("Cluster", "edge", { infrastructureRef: ref(platform) });
    expect(await apply([cluster, platform], "--no-wait")).toMatchObject({ code: 0 });
    await api.create(core("Machine", "one", {}, { labels }));
    await api.create(core("Machine", "stranger", {}, { labels: { "cluster.x-k8s.io/cluster-name": "other" } }));
    await api.patch(platform, { metadata: ownedBy(await api.get(cluster)) });

    expect((await apply([platform], "--no-wait")).text).toContain("it would take along SampleCluster/edge");
    expect((await api.get(platform)).metadata.ownerReferences).toHaveLength(1);
    expect(await apply([cluster], "--no-wait")).toMatchObject({
      code: 1,
      text: expect.stringContaining("needs your consent"),
    });
    const refused = await apply([]);
    expect(refused.code).toBe(1);
    expect(refused.text).toContain("takes the machines and their data along");
    expect(refused.text).toMatch(/ Cluster\/edge with Machine\/one /);
    expect(refused.text).not.toContain("stranger");
    expect([await api.exists(cluster), await api.exists(platform)]).toEqual([true, true]);

    expect(await apply([], "--allow-delete", /--allow-delete (\w+)/.exec(refused.text)![1]!)).toMatchObject({
      code: 0,
    });
    expect([await api.exists(cluster), await api.exists(platform)]).toEqual([false, false]);
  });

  test("destroy finishes a Cluster before its infrastructure, its class and their templates", async () => {
    const { api, apply, tfk8s } = await management();
    const finalizers = ["example.test/controller"];
    const spec = { infrastructureRef: ref(platform), topology: { classRef: { name: "standard" } } };
    const cluster = core("Cluster", "edge", spec, { finalizers });
    const workers = { machineDeployments: [{ infrastructure: { templateRef: ref(small) } }] };
    const clusterClass = core("ClusterClass", "standard", { workers }, { finalizers });
    await apply([small, clusterClass, platform, cluster], "--no-wait");
    const release = (object: Json) => api.patch(object, { metadata: { finalizers: null } });
    onCleanup(() => Promise.allSettled([cluster, clusterClass].map(release)));
    const states = () =>
      Promise.all(
        [cluster, platform, clusterClass, small].map(async (object) => {
          const live = await api.find(object);
          return !live ? "gone" : live.metadata.deletionTimestamp ? "going" : "there";
        }),
      );

    expect((await tfk8s(["destroy"])).text).toContain("The data in Cluster/edge will be lost.");
    expect(await tfk8s(["destroy", "--yes", "--timeout", "8s"])).toMatchObject({ code: 3 });
    expect(await states()).toEqual(["going", "there", "there", "there"]);
    await release(cluster);
    const destroying = tfk8s(["destroy", "--yes"]);
    await eventually(async () => expect(await states()).toEqual(["gone", "gone", "going", "there"]));
    await release(clusterClass);
    expect(await destroying).toMatchObject({ code: 0 });
  });

  test.each(["MachineDeployment", "Cluster"])(
    "a %s is not ready while an old MachineSet has machines, whatever its status says",
    async (kind) => {
      const { api, apply } = await management();
      const workers = (template: Json) => core("MachineDeployment", "workers", machinesOf(template), { labels });
      // The Cluster's controller would make and change the MachineDeployment.
      const applied = (template: Json) =>
        kind === "Cluster"
          ? core(kind, "edge", { topology: { variables: [template.metadata.name] } })
          : workers(template);
      async function sayReady(object: Json) {
        const observedGeneration = (await api.get(object)).metadata.generation;
        const conditions = ["Available", "TopologyReconciled"].map((type) => ({
          type,
          status: "True",
          observedGeneration,
        }));
        await api.setStatus(object, { observedGeneration, conditions });
      }
      await apply([small, applied(small)], "--no-wait");
      const owner = (await api.find(workers(small))) ?? (await api.create(workers(small)));
      const oldSet = await api.create(core("MachineSet", "old", machinesOf(small), { labels, ...ownedBy(owner) }));
      await apply([small, large, applied(large)], "--no-wait");
      await api.patch(owner, { spec: machinesOf(large) });
      for (const object of [owner, applied(large)]) await sayReady(object);

      const early = await apply([large, applied(large)], "--timeout", "8s");
      expect(early).toMatchObject({
        code: 3,
        text: expect.stringContaining("the old MachineSet old still has machines"),
      });
      expect(await api.exists(small)).toBe(true);
      await api.patch(oldSet, { spec: { replicas: 0 } });
      expect(await apply([large, applied(large)])).toMatchObject({ code: 0 });
      expect(await api.exists(small)).toBe(false);
    },
  );
});
