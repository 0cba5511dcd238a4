import { existsSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { configMap, deployment, secret, service, startRelay } from "../support/index.ts";
import { announced, moduleBlock, terraformProject, TOOLS } from "../support/terraform.ts";

describe.each(TOOLS)("the module in %s", (tool) => {
  test("plans without writing, lists each change, heals the same drift twice, and destroys", async () => {
    const project = await terraformProject(tool);
    const relay = await startRelay(project);
    const web = (image) => deployment("web", { image }, { spec: { replicas: 2 } });
    project.set({ host: relay.url });
    project.write({
      "main.tf": `${moduleBlock({ read: '{ address = "service/web:{.spec.clusterIP}" }' })}
        resource "terraform_data" "dns" { triggers_replace = module.shop.values.address }
        output "address" { value = terraform_data.dns.triggers_replace }`,
      "k8s/app.yaml": [web("app:1"), service("web"), configMap("settings"), configMap("banner")],
    });
    await project.init();

    const first = await project.succeed(["plan", "-out=plan"]);
    expect(announced(first)).toEqual({
      "ConfigMap/banner": "create",
      "ConfigMap/settings": "create",
      "Deployment/web": "create",
      "Service/web": "create",
    });
    expect(relay.writes()).toEqual([]);
    expect(await project.apply("plan")).toContain(`created Deployment/${project.namespace}/web`);
    expect(project.output("address")).toBe((await project.api.get("service/web")).spec.clusterIP);
    await project.expectEmptyPlan();
    const uid = await project.uidOf("deployment/web");

    project.write({ "k8s/app.yaml": [web("app:2"), service("web"), configMap("settings"), secret("added")] });
    relay.requests.length = 0;
    const second = await project.succeed(["plan", "-out=plan"]);
    expect(announced(second)).toEqual({
      "ConfigMap/banner": "delete",
      "Deployment/web": "update spec.template.spec.containers[app].image: app:1 => app:2",
      "Secret/added": "create",
    });
    expect(second).not.toContain("terraform_data.dns must be replaced");
    expect(relay.writes()).toEqual([]);
    await project.apply("plan");
    expect(await project.api.exists("configmap/banner")).toBe(false);

    for (let round = 0; round < 2; round++) {
      await project.api.patch("deployment/web", { spec: { replicas: 5 } });
      await project.api.delete("configmap/settings");
      expect(announced(await project.apply())).toEqual({
        "ConfigMap/settings": "create (drift)",
        "Deployment/web": "update spec.replicas: 5 => 2 (drift)",
      });
      expect(await project.api.get("deployment/web")).toMatchObject({ metadata: { uid }, spec: { replicas: 2 } });
      expect(await project.api.exists("configmap/settings")).toBe(true);
    }
    await project.expectEmptyPlan();

    // A destroy needs neither the manifests nor an inventory file.
    project.write({ k8s: null });
    expect(existsSync(project.path(".tfk8s"))).toBe(false);
    await project.apply("-destroy");
    for (const object of [
      "deployment/web",
      "service/web",
      "configmap/settings",
      "secret/added",
      "configmap/tfk8s.shop",
    ])
      expect(await project.api.exists(object), object).toBe(false);
  });

  test("survives a failed apply, a rotated token and a new name, then goes with count = 0 on the new token", async () => {
    const project = await terraformProject(tool);
    const [first, second] = [await project.cluster.newUser(), await project.cluster.newUser()];
    for (const user of [first, second]) await user.grant("admin", project.namespace);
    project.set({ token: first.token });
    const denied = { answer: { status: 403, body: "not today" } };
    const relay = await startRelay(project, ({ write, body }) =>
      write && body.includes('"name":"second"') ? denied : undefined,
    );
    project.set({ host: relay.url });
    project.write({
      "main.tf": moduleBlock({ count: "1" }),
      "k8s/app.yaml": [configMap("first"), configMap("second")],
    });
    await project.init();

    const failed = await project.attempt(["apply", "-auto-approve"]);
    expect(failed.code).toBe(1);
    expect(failed.text).toContain(`ConfigMap/${project.namespace}/second (k8s/app.yaml`);
    const uid = await project.uidOf("configmap/first");
    relay.rule = undefined;
    expect(announced(await project.apply())).toEqual({ "ConfigMap/second": "create" });

    project.set({ token: second.token });
    relay.rule = ({ headers }) =>
      headers.authorization?.includes(first.token) ? { answer: { status: 401 } } : undefined;
    expect(await project.apply()).toContain("0 added, 1 changed, 0 destroyed");

    for (const change of [{ name: '"renamed"' }, { namespace: '"default"' }]) {
      project.write({ "main.tf": moduleBlock({ count: "1", ...change }) });
      const refused = await project.attempt(["apply", "-auto-approve"]);
      expect(refused.code).toBe(1);
      expect(refused.text).toContain(
        `The stack is shop in namespace ${project.namespace}, and its name and namespace cannot change.`,
      );
    }
    project.write({ "main.tf": moduleBlock({ for_each: 'toset(["eu"])' }) });
    const readdressed = await project.attempt(["apply", "-auto-approve"]);
    expect(readdressed.code).toBe(1);
    expect(readdressed.text).toContain("count or for_each key has changed, add a moved block.");
    expect(await project.uidOf("configmap/first")).toBe(uid);

    project.write({ "main.tf": moduleBlock({ count: "0" }) });
    expect(await project.apply()).toContain("Destroy complete: 2 deleted.");
    expect(await project.api.exists("configmap/first")).toBe(false);
    for (const { token } of [first, second]) expect(project.transcript.join("")).not.toContain(token);
  });
});
