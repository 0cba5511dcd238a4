import { existsSync, readdirSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { configMap, deployment, inNamespace, manifest, namespace, startRelay, uniqueName } from "../support/index.ts";
import { marksOn, project, refused, sent, succeeds } from "./stack-support.ts";

describe.concurrent("choosing a stack", () => {
  test("destroy takes the only stack of the folder, lists several, and finds one by paths that are gone", async () => {
    const box = await project();
    box.write({ "a/app.yaml": configMap("a"), "b/app.yaml": configMap("b") });
    const [a, b] = await Promise.all(["a", "b"].map((path) => succeeds(box.json(["apply", "-f", path]))));
    const names = [a, b].map((outcome) => outcome!.result.stack.name);
    expect(names[0]).toMatch(/^a-[\da-f]{8}$/);

    await refused(box.json(["destroy", "--yes"]), "more than one stack", ...names.map((name) => `--name ${name}`));
    box.write({ a: null });
    expect((await succeeds(box.json(["destroy", "-f", "a", "--yes"]))).did).toEqual(["delete ConfigMap/a"]);
    expect((await succeeds(box.json(["destroy", "--yes"]))).did).toEqual(["delete ConfigMap/b"]);
    await refused(box.json(["destroy", "--yes"]), "holds no stack");
    expect(await box.api.list("cm", { labelSelector: "tfk8s.io/inventory" })).toEqual([]);
  });

  test("an unknown stack is an error, and leaves no trace", async () => {
    const box = await project();
    const message = `There is no stack shop in namespace ${box.namespace} on ${box.cluster.url}`;
    await Promise.all([box.destroy(), box.forget("cm/a"), box.status()].map((run) => refused(run, message)));
    expect(existsSync(box.path(".tfk8s"))).toBe(false);
    expect(await box.api.exists("cm/tfk8s.shop")).toBe(false);
  });

  test("the same manifests under another -n are another stack, and an object keeps the namespace it names", async () => {
    const [box, other] = await Promise.all([project(), project()]);
    await succeeds(box.apply([configMap("a")]));
    expect((await succeeds(box.apply([configMap("a")], "-n", other.namespace))).did).toEqual(["create ConfigMap/a"]);

    const pinned = inNamespace(configMap("a"), box.namespace);
    await refused(box.apply([pinned], "-n", other.namespace), `the tfk8s stack shop in namespace ${box.namespace}`);
    await succeeds(box.destroy("-n", other.namespace));
    expect([await box.api.exists("cm/a"), await other.api.exists("cm/a")]).toEqual([true, false]);
  });

  test("a current context that now points at another server is refused until the cluster is named", async () => {
    const box = await project();
    await succeeds(box.apply([configMap("a")]));
    const relay = await startRelay(box);
    const switched = { env: { KUBECONFIG: relay.kubeconfig } };
    const apply = ["apply", "-f", "app.yaml", "--name", "shop"];

    for (const args of [apply, ["destroy", "--name", "shop", "--yes"]])
      await refused(
        box.json(args, switched),
        `applied to ${box.cluster.url}`,
        relay.url,
        "--from-tfstate",
        "--context",
      );
    expect(relay.requests).toEqual([]);
    const { said } = await succeeds(box.json([...apply, "--context", "test"], switched));
    for (const fact of [relay.url, relay.kubeconfig, "shop"]) expect(said).toContain(fact);
  });
});

describe.concurrent("the inventory", () => {
  const all = ["a", "b", "c"].map((name) => configMap(name));

  test.each(["file", "copy"])("prunes and destroys with only its %s", async (survivor) => {
    const box = await project();
    const lose = async () => (survivor === "file" ? box.api.delete("cm/tfk8s.shop") : box.write({ ".tfk8s": null }));
    await succeeds(box.apply(all));
    await lose();
    expect((await succeeds(box.apply(all.slice(0, 2)))).did).toEqual(["delete ConfigMap/c"]);
    await lose();
    expect((await succeeds(box.destroy())).did).toEqual(["delete ConfigMap/a", "delete ConfigMap/b"]);
  });

  test("stays out of the cluster with --local-inventory, in the file that --inventory names", async () => {
    const box = await project();
    const relay = await startRelay(box);
    const flags = ["--local-inventory", "--inventory", "state/shop.json", "--kubeconfig", relay.kubeconfig];
    await succeeds(box.apply([configMap("a")], ...flags));
    expect(JSON.parse(box.read("state/shop.json"))).toMatchObject({ version: 1, objects: [{ name: "a" }] });

    expect((await succeeds(box.json(["destroy", "--yes", ...flags]))).did).toEqual(["delete ConfigMap/a"]);
    expect(JSON.stringify(relay.requests)).not.toContain("tfk8s.shop");
    expect(readdirSync(box.path())).not.toContain(".tfk8s");
  });

  test("still works on a cluster that was restored from a backup, with new UIDs", async () => {
    const box = await project();
    await succeeds(box.apply(all));
    for (const name of ["a", "b", "c", "tfk8s.shop"]) {
      const saved = await box.api.get(`cm/${name}`);
      await box.api.delete(saved);
      await box.api.create({ ...saved, metadata: { ...saved.metadata, uid: undefined, resourceVersion: undefined } });
    }
    expect((await succeeds(box.apply(all.slice(0, 2)))).did).toEqual(["delete ConfigMap/c"]);
  });
});

describe.concurrent("the home Namespace", () => {
  test("is made before the lock with --create-namespace, outlives that flag, and is deleted last", async () => {
    const box = await project({ createNamespace: false });
    const relay = await startRelay(box);
    const via = ["--kubeconfig", relay.kubeconfig];
    const other = uniqueName();
    const objects = [configMap("a"), namespace(other)];
    const refusal = await refused(box.apply(objects, ...via), `namespace ${box.namespace} does not exist`);
    expect(relay.writes()).toEqual([]);

    await succeeds(box.paste(refusal));
    expect(JSON.parse(relay.writes()[0]!.body)).toMatchObject({ kind: "Namespace", metadata: { name: box.namespace } });
    expect((await succeeds(box.apply(objects, ...via))).did).toEqual([]);
    await refused(box.status(...via, "-n", "default"), `Did you mean -n ${box.namespace}?`);

    await succeeds(box.destroy(...via));
    expect(sent(relay, "DELETE")).toEqual(["configmaps/a", `namespaces/${other}`, `namespaces/${box.namespace}`]);
    expect(await box.api.exists(`ns/${box.namespace}`)).toBe(false);
    expect(readdirSync(box.path(".tfk8s"))).toEqual([]);
  });

  test("may be deleted by someone else: apply says so before any write, and destroy clears up the rest", async () => {
    const box = await project();
    const role = manifest("rbac.authorization.k8s.io/v1", "ClusterRole", box.namespace);
    await succeeds(box.apply([configMap("a"), role]));
    await box.api.delete(`ns/${box.namespace}`);
    await box.api.gone(`ns/${box.namespace}`);

    await refused(box.apply([configMap("a"), role]), "does not exist", "--create-namespace");
    expect((await succeeds(box.destroy())).did).toEqual([`delete ClusterRole/${box.namespace}`]);
  });
});

describe.concurrent("single objects", () => {
  test("forget leaves an object without our marks, and destroy takes kubectl's spellings", async () => {
    const box = await project();
    await succeeds(box.apply(["settings", "b", "c"].map((name) => configMap(name))));
    await refused(box.forget("cm/b", "cm/setings"), "not in the stack shop", `ConfigMap/${box.namespace}/settings?`);

    expect((await succeeds(box.forget("CM/settings"))).did).toEqual(["keep ConfigMap/settings"]);
    const left = await box.api.get("cm/settings");
    expect([left.data, marksOn(left)]).toEqual([{ key: "value" }, []]);

    expect((await succeeds(box.destroy(`configmaps/${box.namespace}/b`))).did).toEqual(["delete ConfigMap/b"]);
    expect((await succeeds(box.destroy())).did).toEqual(["delete ConfigMap/c"]);
    expect(await box.api.exists("cm/settings")).toBe(true);
  });

  test("status tells ready, waiting, drifted, missing and lost objects apart, and lists the stacks", async () => {
    const box = await project();
    const maps = ["calm", "drifted", "lost", "missing"].map((name) => configMap(name));
    await succeeds(box.apply([...maps, deployment("web", { image: "crash:1" })], "--no-wait"));
    await box.api.patch("cm/drifted", { data: { key: "edited" } });
    await box.api.patch("cm/lost", { metadata: { labels: { "tfk8s.io/stack": "other" } } });
    await box.api.delete("cm/missing");

    expect((await succeeds(box.status())).result.objects).toMatchObject([
      { name: "calm", state: "ready", drift: [] },
      { name: "drifted", state: "ready", drift: ["data.key"] },
      { name: "lost", state: "unknown", reason: expect.stringContaining("stack other") },
      { name: "missing", state: "missing" },
      { name: "web", state: "waiting" },
    ]);
    box.write({ ".tfk8s": null });
    const { stacks } = (await succeeds(box.json(["status", "-n", box.namespace]))).result;
    expect(stacks).toEqual([
      {
        name: "shop",
        namespace: box.namespace,
        objects: 5,
        locked: false,
        lastRun: expect.objectContaining({ outcome: "succeeded" }),
      },
    ]);
  });
});

test("every command prints one JSON document of the same shape, on failure too", async () => {
  const box = await project();
  const objects = [configMap("a"), configMap("b")];
  const counts = { create: 0, update: 0, adopt: 0, replace: 0, delete: 0, keep: 0, unchanged: 0 };
  const document = (command, action?, names: string[] = []) => ({
    ...{ version: 1, command, server: box.cluster.url, stack: { name: "shop", namespace: box.namespace } },
    summary: { ...counts, ...(action && { [action]: names.length }) },
    changes: names.map((name) => ({ action, apiVersion: "v1", kind: "ConfigMap", namespace: box.namespace, name })),
    ...{ values: {}, errors: [] },
  });

  expect(await box.plan(objects, "--detailed-exitcode")).toMatchObject({
    code: 2,
    result: document("plan", "create", ["a", "b"]),
  });
  expect(existsSync(box.path(".tfk8s"))).toBe(false);
  expect((await box.apply(objects, "--concurrency", "1")).result).toMatchObject(
    document("apply", "create", ["a", "b"]),
  );
  expect((await box.status()).result).toMatchObject(document("status"));
  expect((await box.forget("cm/a")).result).toMatchObject(document("forget", "keep", ["a"]));
  expect((await box.destroy()).result).toMatchObject(document("destroy", "delete", ["b"]));
  const errors = [{ message: expect.stringContaining("There is no stack"), next: expect.any(String) }];
  expect((await box.destroy()).result).toMatchObject({ ...document("destroy"), errors });
});
