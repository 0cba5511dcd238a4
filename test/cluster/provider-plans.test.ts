import { cpSync } from "node:fs";
import { describe, expect, test, vi } from "vitest";
import { configMap, deployment, secret, service, startRelay, toYaml } from "../support/index.ts";
import { block, moduleBlock, providerBlock, stackBlock, terraformProject, TOOLS } from "../support/terraform.ts";

vi.setConfig({ testTimeout: 600_000 });

const IMAGE = "registry.example.test/a-team-with-a-long-name/and-a-long-project/the-web-application";
const large = (last: string) =>
  Object.fromEntries(Array.from({ length: 300 }, (_, i) => [`k${i}`, i < 299 ? "v" : last]));

describe.each(TOOLS)("a plan in %s", (tool) => {
  test("shows content, changes, drift and prunes, keeps unknowns and secrets to their fields, and then is empty", async () => {
    const project = await terraformProject(tool);
    const relay = await startRelay(project);
    const ns = project.namespace;
    project.set({ host: relay.url, release: "1.2.0", rotation: "1" });
    const web = deployment("web", { image: `${IMAGE}:\${var.release}` }, { spec: { replicas: 2 } });
    project.write({
      "main.tf":
        providerBlock() +
        block('resource "random_password" "db"', { length: "24", special: "false", keepers: "{ r = var.rotation }" }) +
        stackBlock({
          templates: '["zones.tftpl"]',
          manifests: `[sensitive(${JSON.stringify(toYaml(configMap("inline", { key: "marker-inline" })))})]`,
          vars: '{ release = var.release, pw = random_password.db.result, site = { zones = toset(["b", "a"]) } }',
          show_vars: '["release", "site"]',
          read: '{ ip = "svc/web:{.spec.clusterIP}", password = "secret/db:{.data.password}" }',
        }) +
        block('resource "terraform_data" "dns"', { triggers_replace: "tfk8s_stack.shop.values.ip" }),
      "k8s/app.yaml": [web, service("web"), secret("db", { password: "${var.pw}", fixed: "marker-fixed" })],
      "k8s/settings.yaml": configMap("settings", {
        url: "postgres://shop:${var.pw}@db",
        level: "info",
        name: "Zoe\u0301",
      }),
      "k8s/banner.yaml": configMap("banner", { text: "Sale" }),
      "k8s/large.yaml": configMap("large", large("old")),
      "zones.tftpl": toYaml(configMap("zones", { keys: "%{ for k, v in site.zones }${k}%{ endfor }" })),
    });
    await project.init(["random"]);

    const created = await project.succeed(["plan", "-out=plan"]);
    expect(relay.writes()).toEqual([]);
    expect(created).toContain(`+ "spec.template.spec.containers[app].image" = "${IMAGE}:1.2.0"`);
    expect(created).toContain('+ "data.keys" = "ab"');
    expect(created).toMatch(/"ConfigMap\/\S+\/large" = { \+ "\(content\)" = "301 fields #\w+" }/);
    await project.apply("plan");
    const password = async () => atob((await project.api.get("secret/db")).data.password);
    const first = await password();
    // Another manager, as after a restore, comes to hold a hidden field with the same value.
    for (const fixed of ["other", "marker-fixed"]) await project.api.patch("secret/db", { stringData: { fixed } });
    relay.requests.length = 0;
    await project.expectEmptyPlan();
    const lists = relay.requests.filter(({ path }) => path.endsWith("/configmaps"));
    expect(lists, "the refresh and the plan share one reading").toHaveLength(1);

    project.set({ release: "1.3.0", rotation: "2" });
    project.write({ "k8s/banner.yaml": null, "k8s/large.yaml": configMap("large", large("new")) });
    await project.api.patch("deployment/web", { spec: { replicas: 5 } });
    await project.api.patch("secret/db", { stringData: { fixed: "marker-drifted" } });
    const changed = await project.apply();
    for (const line of [
      "tfk8s_stack.shop will be updated in-place",
      `~ "spec.template.spec.containers[app].image" = "${IMAGE}:1.2.0" -> "${IMAGE}:1.3.0"`,
      '~ "spec.replicas" = "5" -> "2"',
      `- "ConfigMap/${ns}/banner" = { - "apiVersion" = "v1" - "data.text" = "Sale" }`,
      '~ "data.url" = "postgres://shop:${var.pw}@db" -> (known after apply) # (3 unchanged elements hidden)',
      '~ "data.fixed" = "(sensitive) (changed in the cluster)" -> "(sensitive)"',
      '~ "data.password" = "(sensitive)" -> (known after apply)',
      `update ConfigMap/${ns}/large data.k299: old -> new`,
    ])
      expect(changed).toContain(line);
    expect(changed).not.toMatch(/terraform_data\.dns must be|"(Service\/\S+\/web|ConfigMap\/\S+\/inline)"/);
    expect((await project.api.get("deployment/web")).spec.replicas).toBe(2);
    expect(await project.api.exists("cm/banner")).toBe(false);
    await project.expectEmptyPlan();

    project.set({ rotation: "3" });
    project.write({ "k8s/typo.yaml": configMap("typo", undefined, { datta: {} }) });
    expect(await project.fail(["plan"])).toMatch(/ConfigMap\/\S+\/typo \(k8s\/typo.yaml:1\).*unknown field "datta"/);
    const printed = project.transcript.join("");
    for (const hidden of [first, await password(), "marker-", project.cluster.token]) {
      expect(printed).not.toContain(hidden);
      expect(printed).not.toContain(btoa(hidden).slice(0, 8) + btoa(hidden).slice(8).replace(/=*$/, ""));
    }
  });

  test("takes an ephemeral value into neither state nor plan, and notices when it changes", async () => {
    const project = await terraformProject(tool);
    project.write({
      "main.tf": `variable "key" { ephemeral = true }\n${providerBlock()}${stackBlock({ vars_wo: "{ key = var.key }" })}`,
      "k8s/a.yaml": secret("api", { key: "${var.key}" }),
    });
    await project.init();
    await project.apply("-var=key=marker-one");
    await project.succeed(["plan", "-detailed-exitcode", "-var=key=marker-one"]);
    expect(await project.apply("-var=key=marker-two")).toMatch(/update Secret\/\S+\/api data.key: \(sensitive\) ->/);
    expect(atob((await project.api.get("secret/api")).data.key)).toBe("marker-two");
    expect(project.read("terraform.tfstate") + project.transcript.join("")).not.toContain("marker-");
    const [{ private: memory }] = JSON.parse(project.read("terraform.tfstate")).resources[0].instances;
    expect(JSON.parse(atob(memory)).digests.all).toBe("");
  });
});

test("a saved plan applies in a fresh checkout, unless the files have changed or it would delete what it did not show", async () => {
  const project = await terraformProject("terraform");
  const files = { "k8s/a.yaml": configMap("a", { release: "${var.release}" }), "k8s/b.yaml": secret("b") };
  const main = (release: string) =>
    moduleBlock({ vars: `{ release = "${release}" }` }) +
    providerBlock() +
    stackBlock({ name: '"bare"', paths: '["bare"]' }, "bare");
  project.write({ ...files, "main.tf": main("1"), "bare/c.yaml": secret("c") });
  await project.init();
  expect(await project.succeed(["plan", "-out=plan"])).toContain('+ "data.release" = "1"');

  const fresh = { cwd: "../fresh" };
  cpSync(project.folder, project.path(fresh.cwd), { recursive: true, filter: (path) => !path.endsWith(".terraform") });
  await project.init([], fresh);
  project.write({
    "../fresh/k8s/b.yaml": secret("b", { password: "x" }),
    "../fresh/bare/c.yaml": secret("c", { password: "x" }),
  });
  const refused = await project.fail(["apply", "plan"], fresh);
  expect(refused).toContain("The manifests have changed since the plan was made. Nothing was changed. Plan again.");
  expect(refused).toMatch(/inconsistent final plan.*\.digest: was/);
  expect(await project.api.list("secret")).toEqual([]);

  project.write({
    "../fresh/k8s/b.yaml": secret("b"),
    "../fresh/bare/c.yaml": secret("c"),
    "../fresh/terraform.tfstate": null,
  });
  await project.succeed(["apply", "plan"], fresh);
  expect((await project.api.get("cm/a")).data).toEqual({ release: "1" });

  project.write({ "../fresh/main.tf": main("2"), "other.yaml": configMap("late") });
  await project.succeed(["plan", "-out=plan"], fresh);
  expect(
    await project.tfk8s([
      "apply",
      "-f",
      "other.yaml",
      "--name",
      "shop",
      "--bypass-terraform",
      "--no-prune",
      "--context",
      "test",
    ]),
  ).toMatchObject({
    code: 0,
    stderr: expect.not.stringContaining("Error"),
  });
  project.write({ "other.yaml": null });
  expect(await project.fail(["apply", "plan"], fresh)).toContain(
    `did not show this: delete ConfigMap/${project.namespace}/late`,
  );
  expect((await project.api.get("cm/a")).data).toEqual({ release: "1" });
});

test.each(TOOLS)(
  "the module in %s shows what is not marked, and keeps values known while a password rotates",
  async (tool) => {
    const project = await terraformProject(tool);
    project.set({ rotation: "1" });
    project.write({
      "main.tf":
        block('resource "random_password" "db"', { length: "24", special: "false", keepers: "{ r = var.rotation }" }) +
        block('resource "terraform_data" "db"', { triggers_replace: "var.rotation" }) +
        moduleBlock({
          vars: '{ pw = random_password.db.result, release = var.rotation, db = { host = terraform_data.db.id, user = "shop" } }',
          read: '{ ip = "svc/web:{.spec.clusterIP}" }',
        }) +
        block('resource "terraform_data" "dns"', { triggers_replace: "module.shop.values.ip" }),
      "k8s/a.yaml": [
        service("web"),
        configMap("a", { url: "x:${var.pw}", host: "${var.db.host}", user: "${var.db.user}" }),
        configMap("b", { release: "v${var.release}" }),
      ],
    });
    await project.init(["random"]);
    await project.apply();
    project.set({ rotation: "2" });
    const changed = await project.apply();
    expect(changed).toContain('~ "data.release" = "v1" -> "v2"');
    expect(changed).toContain('~ "data.url" = "x:${var.pw}" -> (known after apply)');
    expect(changed).not.toContain("terraform_data.dns must be");
    expect(project.transcript.join("")).not.toContain((await project.api.get("cm/a")).data.url.slice(2));
  },
);
