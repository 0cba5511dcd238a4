import { describe, expect, test } from "vitest";
import { crd, customResource, job, onCleanup, startRelay, type Json } from "../support/index.ts";
import { chartFiles, chartProject, object } from "./charts-support.ts";
import { marksOn, noteOn, succeeds } from "./stack-support.ts";

/** A chart of one ConfigMap, with a CRD in crds/ whose objects have the given fields. */
async function withCrd(helm?: "helm3") {
  const box = await chartProject(helm);
  const name = `widgets.${box.group}`;
  onCleanup(() => box.api.delete(`crd/${name}`));
  const definition = (fields: string[], version = "v1"): Json => {
    const spec = { type: "object", properties: Object.fromEntries(fields.map((field) => [field, { type: "string" }])) };
    const schema = { openAPIV3Schema: { type: "object", properties: { spec } } };
    const base = crd(box.group);
    return { ...base, spec: { ...base.spec, versions: [{ name: version, served: true, storage: true, schema }] } };
  };
  const define = (...args: Parameters<typeof definition>) => box.write({ "chart/crds/a.yaml": definition(...args) });
  box.write(chartFiles({ "a.yaml": object("ConfigMap", "{{ .Release.Name }}", "") }));
  define(["a"]);
  const live = () => box.api.get(`crd/${name}`);
  const fields = async () =>
    Object.keys((await live()).spec.versions[0].schema.openAPIV3Schema.properties.spec.properties ?? {});
  return { ...box, name, target: `CustomResourceDefinition/${name}`, definition, define, live, fields };
}

describe.concurrent("a CRD in a chart's crds/", () => {
  test("is shared: written when it is missing or the stack's own chart changes it, and never deleted", async () => {
    const box = await withCrd();
    await box.run("cp", ["-r", "chart", "older"]);
    const other = (command: string) => succeeds(box.json([command, "--chart", "older", "--name", "other"]));
    expect((await succeeds(box.apply())).did).toEqual(["create ConfigMap/shop", `create ${box.target}`]);
    box.define(["a", "b"]);
    expect((await succeeds(box.apply())).did).toEqual([`update ${box.target}`]);

    expect((await other("apply")).did).toEqual(["create ConfigMap/other"]);
    expect([(await other("plan")).did, (await succeeds(box.plan())).did]).toEqual([[], []]);
    expect([await box.fields(), marksOn(await box.live())]).toEqual([["a", "b"], []]);

    const destroyed = await succeeds(box.destroy());
    expect(destroyed.did).toEqual(["delete ConfigMap/shop", `keep ${box.target}`]);
    expect(noteOn(destroyed, box.name)).toBe("it is from a chart's crds/, and shared");
    await box.kubectl(["delete", "crd", box.name]);
    expect((await other("apply")).did).toEqual([`create ${box.target}`]);
  });

  test("is not downloaded while the chart has not changed it", async () => {
    const box = await withCrd();
    await succeeds(box.apply());
    const relay = await startRelay(box);
    const flags = ["--kubeconfig", relay.kubeconfig, "--set", "a=b"];
    expect((await succeeds(box.apply(...flags))).did).toEqual([]);
    const reads = relay.requests.filter(({ path }) => path.includes("/customresourcedefinitions"));
    expect(reads.map(({ headers }) => headers.accept)).toEqual([expect.stringContaining("as=PartialObjectMetadata;")]);
  });

  test("stays as it is while its change would drop a stored field or version", async () => {
    const box = await withCrd();
    await succeeds(box.apply());
    await box.api.create(customResource(box.definition(["a"]), "theirs", { a: "kept" }));
    box.define(["a"], "v2");
    expect((await succeeds(box.plan())).said).toContain("stays as it is, because objects are stored as v1");
    box.define(["b"]);
    const held = await succeeds(box.apply());
    expect([held.did, await box.fields()]).toEqual([[], ["a"]]);
    expect(held.said).toContain("would drop spec.a from Widget/");
    await box.api.delete(`${box.name}/theirs`);
    expect((await succeeds(box.apply())).did).toEqual([`update ${box.target}`]);
  });

  test("that is older than the chart's at the first apply stays, with a warning", async () => {
    const box = await withCrd();
    await box.api.create(box.definition([]));
    const { did, said } = await succeeds(box.apply());
    expect([did, await box.fields()]).toEqual([["create ConfigMap/shop"], []]);
    expect(said).toContain("lacks the field spec.a of the chart's. To update it, give shop/crds/a.yaml to kubectl");
  });

  test("is written again after an apply that was put back", async () => {
    const box = await withCrd();
    await succeeds(box.apply());
    box.define(["a", "b"]);
    box.write({ "job.yaml": job("fails", { image: "fail:1" }) });
    expect((await box.apply("-f", "job.yaml", "--rollback-on-failure")).said).toContain("The apply was rolled back.");
    expect(await box.fields()).toEqual(["a"]);
    expect((await succeeds(box.apply())).did).toEqual([`update ${box.target}`]);
  });

  test("is released, with an empty plan, by a stack that owned it", async () => {
    const box = await withCrd();
    box.write({ "crd.yaml": box.definition(["a"]) });
    // An ordinary manifest of the same CRD wins over crds/.
    await succeeds(box.apply("-f", "crd.yaml"));
    expect(marksOn(await box.live())).toContain("tfk8s.io/stack");
    expect([(await succeeds(box.plan())).did, (await succeeds(box.apply())).did]).toEqual([[], []]);
    expect(marksOn(await box.live())).toEqual([]);
  });

  test("may come twice, and Helm 3 sees the kinds of every file", async () => {
    const box = await withCrd("helm3");
    onCleanup(() => box.api.delete(`crd/gates.${box.group}`));
    const demand = `{{ if not (.Capabilities.APIVersions.Has "${box.group}/v1/Widget") }}{{ fail "no CRD" }}{{ end }}`;
    box.write({
      "chart/templates/demand.yaml": demand,
      "chart/crds/b.yaml": crd(box.group, "Gate"),
      "chart/charts/sub/Chart.yaml": { apiVersion: "v2", name: "sub", version: "1.0.0" },
      "chart/charts/sub/crds/b.yaml": crd(box.group, "Gate"),
    });
    expect((await box.apply("--skip-crds")).said).toContain("no CRD");
    expect((await succeeds(box.apply())).did).toHaveLength(3);
  });

  test("is left out with --skip-crds, and stays when that is added later", async () => {
    const box = await withCrd();
    expect((await succeeds(box.apply("--skip-crds"))).did).toEqual(["create ConfigMap/shop"]);
    expect((await succeeds(box.apply())).did).toEqual([`create ${box.target}`]);
    expect((await succeeds(box.apply("--skip-crds"))).did).toEqual([`keep ${box.target}`]);
    expect((await succeeds(box.plan("--skip-crds"))).did).toEqual([]);
  });
});
