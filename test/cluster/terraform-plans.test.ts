import { cpSync, rmSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { claim, configMap, deployment, launcher, secret, toYaml } from "../support/index.ts";
import { announced, moduleBlock, terraformProject, TOOLS } from "../support/terraform.ts";

describe.each(TOOLS)("the module in %s", (tool) => {
  test("reaches a cluster that is unknown until apply, from a saved plan in a fresh checkout, unless the manifests changed", async () => {
    const project = await terraformProject(tool);
    const vars = '{ zones = toset(["b", "a"]), hosts = tolist(["b", "a"]), nothing = null }';
    project.write({
      "main.tf": `resource "terraform_data" "cluster" { input = var.host }\n${moduleBlock({ host: "terraform_data.cluster.output", vars })}`,
      "k8s/app.yaml": configMap("settings", { color: "red" }),
      "k8s/loops.tftpl": toYaml(
        configMap("loops", { keys: "%{ for k, v in zones }${k}%{ endfor } %{ for k, v in hosts }${k}%{ endfor }" }),
      ),
    });
    await project.init();
    expect(await project.succeed(["plan", "-out=plan"])).toContain("data.external.plan will be read during apply");
    for (const checkout of ["../edited", "../fresh"])
      cpSync(project.folder, project.path(checkout), { recursive: true, verbatimSymlinks: true });
    rmSync(project.path("k8s"), { recursive: true });

    project.write({ "../edited/k8s/app.yaml": configMap("settings", { color: "blue" }) });
    const refused = await project.attempt(["apply", "plan"], { cwd: "../edited" });
    expect(refused.code).toBe(1);
    expect(refused.text).toContain("The manifests have changed since the plan was made.");
    expect(await project.api.exists("configmap/settings")).toBe(false);

    await project.succeed(["apply", "plan"], { cwd: "../fresh" });
    expect((await project.api.get("configmap/settings")).data).toEqual({ color: "red" });
    expect((await project.api.get("configmap/loops")).data).toEqual({ keys: "ab 01" });
    await project.succeed(["plan", "-detailed-exitcode"], { cwd: "../fresh" });
  });

  test("shows no secret in its output or in process arguments, and keeps progress visible", async () => {
    const project = await terraformProject(tool);
    const inline = `yamlencode({ apiVersion = "v1", kind = "ConfigMap", metadata = { name = "inline" }, data = { url = "db://\${var.password}" } })`;
    project.set({ password: "marker-old" });
    project.write({
      "spy.cjs": `require("fs").appendFileSync("arguments.log", process.argv.join(" ") + "\\n"); require(${JSON.stringify(launcher)});`,
      "main.tf": `${moduleBlock({
        command: '["node", "spy.cjs"]',
        host: "sensitive(var.host)",
        manifests: `[${inline}]`,
        vars: '{ marked = var.password, plain = "visible-${length(nonsensitive(var.password))}" }',
        sensitive_vars: '{ declared = "${nonsensitive(var.password)}-declared" }',
        read: '{ password = "secret/db:{.data.password}", plain = "configmap/settings:{.data.plain}" }',
        sensitive_read: '{ marked = "configmap/settings:{.data.marked}" }',
      })}
        output "values" { value = module.shop.values }
        output "secrets" {
          value     = module.shop.sensitive_values
          sensitive = true
        }`,
      "k8s/app.yaml": [
        secret("db", { password: "${var.declared}" }),
        configMap("settings", { marked: "${var.marked}", plain: "${var.plain}" }),
        deployment("web", { env: { PASSWORD: "${var.declared}" } }),
      ],
    });
    await project.init();
    expect(await project.apply()).toContain(`created Secret/${project.namespace}/db`);
    project.set({ password: "marker-newer" });
    const changes = announced(await project.apply());
    expect(changes["ConfigMap/settings"]).toMatch(/^update data.marked: .*, data.plain: visible-10 => visible-12$/);
    expect(Object.keys(changes)).toEqual(["ConfigMap/inline", "ConfigMap/settings", "Deployment/web", "Secret/db"]);
    expect([project.output("values"), project.output("secrets")]).toEqual([
      { plain: "visible-12" },
      { password: "marker-newer-declared", marked: "marker-newer" },
    ]);
    expect((await project.api.get("configmap/inline")).data.url).toBe("db://marker-newer");
    const { resources } = JSON.parse(project.read("terraform.tfstate"));
    const key = resources.find(({ name }) => name === "key").instances[0].attributes.triggers_replace.value;
    const configuration = project.read("main.tf");
    project.write({ "main.tf": configuration.replace("{.data.plain}", "{.data.marked}") });
    expect((await project.attempt(["plan"])).text).toContain("Move it from read to sensitive_read");
    project.write({ "main.tf": configuration });
    await project.apply("-destroy");

    const shown = project.transcript.join("") + project.read("arguments.log");
    expect(shown).toContain("spy.cjs terraform destroy");
    for (const hidden of ["marker-", btoa("marker"), project.cluster.token, key]) expect(shown).not.toContain(hidden);
  });

  test("fails the plan on a guard or on inline manifests past the limit, and says how to go on", async () => {
    const project = await terraformProject(tool);
    project.write({
      "main.tf": `resource "terraform_data" "db" {}\n${moduleBlock({ wait: "false", vars: "{ db = terraform_data.db.id }" })}`,
      "k8s/app.yaml": [configMap("settings"), claim("data")],
    });
    await project.init();
    await project.apply();
    // By this, Terraform destroys the stack before what its variables come from.
    const stack = JSON.parse(project.read("terraform.tfstate")).resources.find(({ name }) => name === "stack");
    expect(stack.instances[0].dependencies).toContain("terraform_data.db");

    project.write({ "k8s/app.yaml": configMap("settings") });
    const held = await project.attempt(["plan"]);
    expect(held.code).toBe(1);
    expect(held.text).toContain(`PersistentVolumeClaim/${project.namespace}/data`);
    const allow_delete = /allow_delete = (\["\w+"\])/.exec(held.text)?.[1];
    project.write({ "main.tf": moduleBlock({ allow_delete }) });
    expect(announced(await project.succeed(["plan"]))).toEqual({ "PersistentVolumeClaim/data": "delete" });

    project.write({
      "main.tf": moduleBlock({ manifests: '[file("big.yaml")]' }),
      "big.yaml": configMap("big", { text: "x".repeat(140_000) }),
    });
    const tooBig = await project.attempt(["plan"]);
    expect(tooBig.code).toBe(1);
    expect(tooBig.text).toContain("Terraform can pass at most 128 KiB to a provisioner. Put the manifests in files");
  });
});
