import { describe, expect, test } from "vitest";
import { annotated, claim, configMap, crd, deployment, job, merged, toYaml, type Json } from "../support/index.ts";
import { block, providerBlock, stackBlock, terraformProject } from "../support/terraform.ts";
import { chartFiles } from "./charts-support.ts";
import { hook } from "./hooks-support.ts";
import { project, refused, succeeds } from "./stack-support.ts";

const ifOld = (...objects: Json[]) => `{{ if .Values.old }}\n${toYaml(objects)}{{ end }}`;
const templates = {
  "web.yaml": toYaml(merged(deployment("web"), { metadata: { labels: { "app.kubernetes.io/managed-by": "Helm" } } })),
  "hooks.yaml": toYaml([hook(configMap("seed"), "pre-install"), hook(job("migrate"), "pre-install,pre-upgrade")]),
  "old.yaml": ifOld(
    configMap("a"),
    configMap("b"),
    annotated(configMap("kept"), { "helm.sh/resource-policy": "keep" }),
  ),
};

describe.concurrent("a Helm release", () => {
  test("is taken over whole, as an upgrade that restarts nothing", async () => {
    const box = await project({ programs: ["helm"] });
    box.write({
      ...chartFiles({ ...templates, "data.yaml": ifOld(claim("data")) }),
      "chart/crds/widget.yaml": crd(box.group),
    });
    const helm = async (...args: string[]) => {
      const { code, stdout, stderr } = await box.run("helm", args);
      expect(code, stderr).toBe(0);
      return stdout;
    };
    await helm("install", "shop", "chart", "--set", "old=true");
    const metadataOf = async (name: string) => (await box.api.get(name)).metadata;
    const [seed, replicaSets] = [await metadataOf("cm/seed"), await box.api.list("replicaset")];
    const apply = (...flags: string[]) => box.json(["apply", "--chart", "chart", "--name", "shop", ...flags]);

    const { result: owned } = await refused(apply(), "To move the release here");
    expect(owned.errors[0].command.match(/--take-over \S+/g)).toEqual([`--take-over helm/${box.namespace}/shop`]);
    await refused(apply("--take-over", "helm/shoq"), "There is no Helm release shoq");
    const refusal = await refused(apply("--take-over", "helm/shop"), "Deleting 1 object needs your consent", "/data");
    const { did, result } = await succeeds(box.paste(refusal));
    expect(did).toEqual([
      "adopt Deployment/web",
      "delete ConfigMap/a",
      "delete ConfigMap/b",
      "delete PersistentVolumeClaim/data",
      "delete Secret/sh.helm.release.v1.shop.v1",
      "keep ConfigMap/kept",
      "run Job/migrate",
    ]);
    expect([result.changes[0].hook, result.changes.at(-1).kind]).toEqual(["pre-upgrade", "Secret"]);
    expect((await metadataOf("cm/seed")).uid).toBe(seed.uid);
    expect((await box.api.list("replicaset")).map(({ metadata }) => metadata.uid)).toEqual([
      replicaSets[0].metadata.uid,
    ]);
    expect(await helm("list", "--short")).toBe("");

    expect((await succeeds(apply("--take-over", "helm/shop"))).did).toEqual([]);
    expect((await succeeds(box.destroy())).did).toEqual(
      expect.arrayContaining(["delete ConfigMap/seed", "delete Job/migrate"]),
    );
  });

  test("moves from a helm_release in one apply, and hooks and stubs then plan empty", async () => {
    const box = await terraformProject("terraform", { programs: ["helm"] });
    const helm = `provider "helm" {\n  kubernetes = { config_path = "${box.kubeconfig}" }\n}\n`;
    const release = {
      name: '"shop"',
      namespace: "var.namespace",
      chart: '"./chart"',
      values: '["old: true"]',
      wait: "false",
    };
    const wipe = hook(configMap("wipe", { token: "${var.token}" }), "pre-delete");
    const stub = annotated(configMap("unwanted"), { "tfk8s.io/mode": "absent" });
    box.write({
      ...chartFiles(templates),
      "k8s/more.yaml": [wipe, hook(configMap("test"), "test"), stub],
      "main.tf": helm + providerBlock() + block('resource "helm_release" "shop"', release),
    });
    await box.init(["helm"]);
    await box.apply();
    const uids = await box.uidsOf("deployment/web", "cm/seed");

    const removed = block("removed", { from: "helm_release.shop" }, "lifecycle { destroy = false }");
    const stack = stackBlock({
      chart: '{ ref = "chart" }',
      take_over: '["helm/shop"]',
      sensitive_vars: '{ token = "swordfish" }',
    });
    box.write({ "main.tf": helm + providerBlock() + removed + stack });
    expect(await box.apply()).toMatch(/run Job\/\S+\/migrate \(pre-upgrade hook.*delete ConfigMap\/\S+\/a /);
    expect(await box.uidsOf("deployment/web", "cm/seed")).toEqual(uids);
    expect([await box.api.find("cm/a"), await box.api.list("secret", { labelSelector: "owner=helm" })]).toEqual([
      undefined,
      [],
    ]);
    await box.expectEmptyPlan();

    await box.api.create(configMap("unwanted"));
    expect(await box.apply()).toMatch(/"\(exists\)" = "\(changed in the cluster\)" -> null/);
    expect(await box.api.find("cm/unwanted")).toBeUndefined();
    expect(await box.succeed(["destroy", "-auto-approve"])).toMatch(/run ConfigMap\/\S+\/wipe \(pre-delete hook\)/);
    expect((await box.api.list("configmap")).map(({ metadata }) => metadata.name)).toEqual([
      "kept",
      "kube-root-ca.crt",
    ]);
    expect(box.transcript.join("")).not.toContain("swordfish");
  });
});

test.concurrent(
  "a chart that joins a stack runs its install hooks, and those with generated names plan empty",
  async () => {
    const box = await project({ programs: ["helm"] });
    const named = (name: string, events: string) =>
      toYaml(hook(configMap("NAME"), events, "hook-succeeded")).replace("NAME", `${name}-{{ randAlpha 5 | lower }}`);
    box.write(
      chartFiles({
        "a.yaml": toYaml(configMap("app")),
        "b.yaml": named("seed", "post-install"),
        "c.yaml": named("step", "pre-upgrade"),
      }),
    );
    await succeeds(box.apply([configMap("plain"), hook(configMap("first"), "pre-install")]));
    const apply = async (data: Json) => {
      const objects = [configMap("plain", data), hook(configMap("first"), "pre-install")];
      return (await succeeds(box.apply(objects, "--chart", "chart"))).did.map((line) => line.replace(/-\w+$/, ""));
    };
    expect(await apply(undefined)).toEqual(["create ConfigMap/app", "record ConfigMap/step", "run ConfigMap/seed"]);
    expect(await apply(undefined)).toEqual([]);
    expect(await apply({ key: "new" })).toEqual(["run ConfigMap/step", "update ConfigMap/plain"]);
  },
);
