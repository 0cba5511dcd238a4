import { describe, expect, it } from "vitest";
import * as k from "../support/index.ts";
import { comparable, containerOf, drifted, mergeBox, pending, succeeds } from "./merge-support.ts";

const patch = (apiVersion: string, kind: string, name: string, fields: k.Json) =>
  k.annotated(k.manifest(apiVersion, kind, name, fields), { "tfk8s.io/mode": "patch" });

/** All that the object's owner could notice. */
const asOwned = (live: k.Json) => ({ ...live, status: undefined, metadata: keptOf(live.metadata) });
const keptOf = ({ uid, labels, annotations }: k.Json) => ({
  uid,
  labels,
  annotations: { ...annotations, "deprecated.daemonset.template.generation": undefined },
});

describe.concurrent("tfk8s.io/mode: patch", () => {
  it("sets one key of aws-auth, sees its drift, and removes it with the manifest", async () => {
    const box = await mergeBox();
    await box.api.create(k.configMap("aws-auth", { mapRoles: "- rolearn: nodes\n" }));
    const users = patch("v1", "ConfigMap", "aws-auth", { data: { mapUsers: "- userarn: ci\n" } });
    await box.apply([users, k.configMap("own")]);
    const live = await box.api.get("configmap/aws-auth");
    expect(live.data).toEqual({ mapRoles: "- rolearn: nodes\n", mapUsers: "- userarn: ci\n" });
    expect(live.metadata.labels).toBeUndefined();

    await box.api.patch("configmap/aws-auth", { data: { mapRoles: "- rolearn: more\n", mapUsers: "[]" } });
    expect(pending(await box.plan())).toMatchObject([{ cause: "drift", fields: [{ path: "data.mapUsers" }] }]);
    await box.apply();

    await box.apply(k.configMap("own"));
    const left = await box.api.get("configmap/aws-auth");
    expect([left.data, left.metadata.annotations]).toEqual([{ mapRoles: "- rolearn: more\n" }, undefined]);
  });

  it("switches off the default StorageClass, and destroy switches it on again", async () => {
    const box = await mergeBox();
    // The real annotation would give this class to the claims of other tests, so it is on only in this spelling.
    const [key, on] = ["storageclass.kubernetes.io/is-default-class", "True"];
    const [version, name] = ["storage.k8s.io/v1", box.namespace];
    const original = await box.api.create(
      k.annotated(k.manifest(version, "StorageClass", name, { provisioner: "example.test/disk" }), { [key]: on }),
    );
    k.onCleanup(() => box.api.delete(original));
    await box.apply(patch(version, "StorageClass", name, { metadata: { annotations: { [key]: "false" } } }));
    expect((await box.api.get(original)).metadata.annotations[key]).toBe("false");
    await box.destroy();
    expect(asOwned(await box.api.get(original))).toEqual(asOwned(original));
  });

  it("sets env values of a DaemonSet that kubectl made, in place, and takes them back", async () => {
    const box = await mergeBox();
    const nowhere = { spec: { template: { spec: { nodeSelector: { none: "such" } } } } };
    await box.kubectlApply(k.daemonSet("aws-node", { env: { FIRST: "1", PREFIXES: "false", LAST: "2" } }, nowhere));
    const original = await box.api.get("daemonset/aws-node");
    const withEnv = (...env: k.Json[]) =>
      patch("apps/v1", "DaemonSet", "aws-node", {
        spec: { template: { spec: { containers: [{ name: "app", env }] } } },
      });
    const env = async () =>
      containerOf(await box.api.get(original)).env.map(({ name, value }: k.Json) => `${name}=${value}`);

    await box.apply(withEnv({ name: "ADDED", value: "1" }, { name: "PREFIXES", value: "true" }));
    expect(await env()).toEqual(["FIRST=1", "PREFIXES=true", "LAST=2", "ADDED=1"]);
    expect(pending(await box.plan())).toEqual([]);
    await box.apply(withEnv({ name: "ADDED", value: "2" }));
    expect(await env()).toEqual(["FIRST=1", "PREFIXES=false", "LAST=2", "ADDED=2"]);
    await box.destroy();
    expect(asOwned(await box.api.get(original))).toEqual(asOwned(original));
  });

  it("changes a Service that Helm owns, which stays Helm's", async () => {
    const box = await mergeBox();
    const helm = async (...args: string[]) => succeeds(box.run(await k.program("helm"), args));
    box.write({
      "chart/Chart.yaml": { apiVersion: "v2", name: "chart", version: "1.0.0" },
      "chart/templates/service.yaml": k.service("web"),
    });
    await helm("install", "release", "./chart", "--disable-openapi-validation");
    const original = await box.api.get("service/web");

    const spec = { type: "NodePort", ports: [{ name: "metrics", port: 9090 }] };
    await box.apply(patch("v1", "Service", "web", { metadata: { annotations: { scrape: "true" } }, spec }));
    expect(comparable(await box.api.get(original))).toMatchObject({
      metadata: { labels: original.metadata.labels, annotations: { ...original.metadata.annotations, scrape: "true" } },
      spec: { type: "NodePort", ports: [{ port: 80 }, { port: 9090, nodePort: "allocated" }] },
    });
    expect(pending(await box.plan())).toEqual([]);
    await box.destroy();
    expect(asOwned(await box.api.get(original))).toEqual(asOwned(original));
  });

  it("waits for the object and never creates it, and status shows drift in the patched fields", async () => {
    const box = await mergeBox();
    box.write({ "app.yaml": patch("v1", "ConfigMap", "late", { data: { ours: "1" } }) });
    const run = box.start(["apply", "-f", "app.yaml", "--name", "app"]);
    await k.eventually(() => run.child.exitCode !== null || /waiting/i.test(run.output.stderr));
    await box.api.create(k.configMap("late", { theirs: "2" }));
    await succeeds(run.done);
    expect((await box.api.get("configmap/late")).data).toEqual({ ours: "1", theirs: "2" });

    await box.api.patch("configmap/late", { data: { ours: "3", theirs: "3" } });
    expect(drifted(await box.status())).toEqual({ late: ["data.ours"] });
  });
});
