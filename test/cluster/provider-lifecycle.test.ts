import { describe, expect, test, vi } from "vitest";
import {
  annotated,
  claim,
  configMap,
  crd,
  customResource,
  deployment,
  eventually,
  job,
  onCleanup,
  service,
} from "../support/index.ts";
import { launch } from "../support/process.ts";
import { block, CONNECTION, moduleBlock, providerBlock, stackBlock } from "../support/terraform.ts";
import { terraformProject, TOOLS } from "../support/terraform.ts";

vi.setConfig({ testTimeout: 600_000 });

const APPLY = ["apply", "-auto-approve"];

describe.each(TOOLS)("in %s", (tool) => {
  test("no object is lost to a failed first apply, Ctrl-C, a taint, a replacement or a new label", async () => {
    const project = await terraformProject(tool, { pluginTls: false });
    const main = (inputs = {}, label = "shop", more = "") =>
      project.write({
        "main.tf":
          providerBlock() +
          stackBlock({ vars: "{ image = var.image }", show_vars: '["image"]', ...inputs }, label, more),
      });
    main();
    project.set({ image: "app:unpullable" });
    project.write({ "k8s/app.yaml": [configMap("data"), deployment("web", { image: "${var.image}" })] });
    await project.init();

    const failed = await project.fail(APPLY);
    expect(failed).toMatch(/The stack shop was not applied in full.*Deployment\/\S+\/web \(k8s\/app.yaml:\d+\)/);
    expect(failed).toContain('Failed to pull image "app:unpullable"');
    expect(failed).not.toMatch(/ --[a-z]/);
    const uids = await project.uidsOf("cm/data", "deployment/web");

    // At a terminal, Ctrl-C goes to Terraform and to the provider.
    project.set({ image: "app:never-ready" });
    const env = { ...project.env, TF_IN_AUTOMATION: undefined };
    const terminal = launch("script", ["-qec", `${tool} apply -auto-approve -no-color`, "/dev/null"], {
      cwd: project.folder,
      env,
      keepStdin: true,
    });
    onCleanup(() => terminal.child.kill("SIGKILL"));
    await eventually(() => /tfk8s shop: Waiting for Deployment\/\S+\/web \(/.test(terminal.output.stdout));
    terminal.child.stdin!.write("\x03");
    expect((await terminal.done).stdout).toMatch(/is tainted, so.*Interrupt/s);
    expect(JSON.parse(project.read("terraform.tfstate")).resources[0].instances[0].status).toBe("tainted");

    project.set({ image: "app:1" });
    const cautious = "lifecycle { create_before_destroy = true }";
    main({}, "shop", cautious);
    expect(await project.apply()).toContain("1 added, 0 changed, 1 destroyed");
    const refused = await project.fail([...APPLY, "-replace=tfk8s_stack.shop"]);
    main({ take_over: /take_over = (\["tfk8s_stack\/\w+"\])/.exec(refused)![1] }, "shop", cautious);
    expect(await project.apply("-replace=tfk8s_stack.shop")).toContain("1 added, 0 changed, 1 destroyed");
    main();
    expect(await project.apply("-replace=tfk8s_stack.shop")).toContain("1 added, 0 changed, 1 destroyed");
    main({}, "store");
    expect(await project.fail(APPLY)).toContain("add a moved block");
    main({ name: '"store"' });
    expect(await project.fail(APPLY)).toContain("its name and namespace cannot change");
    expect(await project.uidsOf("cm/data", "deployment/web")).toEqual(uids);

    project.write({ "main.tf": providerBlock() });
    expect(await project.apply()).toContain(`- "ConfigMap/${project.namespace}/data" = {`);
    expect([await project.api.exists("cm/data"), await project.api.exists("deployment/web")]).toEqual([false, false]);
  });

  test("a stack uses an earlier one's CRD in one run, an object moves with its UID, and guards fail the plan of a removal", async () => {
    const project = await terraformProject(tool, { pluginTls: false });
    const definition = crd(project.group);
    const addon = (more = {}) =>
      stackBlock(
        { name: '"addon"', paths: '["addon"]', read: '{ uid = "cm/addon:{.metadata.uid}" }', ...more },
        "addon",
      );
    const app = (more = {}) => stackBlock({ name: '"app"', paths: '["app"]', ...more }, "app");
    const after = { vars: "{ after = tfk8s_stack.addon.values.uid }" };
    project.write({
      "main.tf": providerBlock() + addon() + app(after),
      "addon/a.yaml": [definition, configMap("addon")],
      "addon/lb.yaml": service("lb"),
      "app/a.yaml": [customResource(definition, "w"), configMap("app")],
    });
    await project.init();
    expect(await project.apply()).toContain("the server does not serve its kind yet");
    const uids = await project.uidsOf("service/lb");

    const taking = { take_over: '["service/lb"]' };
    project.write({
      "main.tf": providerBlock() + addon() + app(taking),
      "addon/lb.yaml": null,
      "app/lb.yaml": service("lb"),
    });
    expect(await project.fail(APPLY)).toContain(
      "The stack addon could delete this before the stack app takes it: Service/",
    );
    project.write({ "addon/lb.yaml": service("lb") });
    await project.apply();

    // The CRD goes with its stack, and would take the other's object along.
    project.write({ "main.tf": providerBlock() + app(taking) });
    const refused = await project.fail(["plan"]);
    expect(refused).toMatch(/The stack addon cannot be destroyed.*with Widget\/\S+\/w.*allow_delete = \["\w+"\]/);
    project.write({ "main.tf": providerBlock({ allow_delete: `["crd/${definition.metadata.name}"]` }) + app(taking) });
    await project.apply();
    expect(await project.api.exists(definition)).toBe(false);
    expect(await project.uidsOf("service/lb")).toEqual(uids);
  });
});

test("a for_each key and count = 0 delete their stacks with the token of the day, and a module's allow_delete holds", async () => {
  const project = await terraformProject("terraform", { pluginTls: false });
  const definition = crd(project.group);
  const user = await project.cluster.newUser();
  await user.grant("admin", project.namespace);
  const admin = { token: JSON.stringify(project.cluster.token) };
  const main = (keys: string[], count: number) =>
    providerBlock() +
    stackBlock({ for_each: `toset(${JSON.stringify(keys)})`, name: "each.key", vars: "{ key = each.key }" }) +
    moduleBlock({
      ...admin,
      count: `${count}`,
      paths: '["crd.yaml"]',
      allow_delete: `["crd/${definition.metadata.name}"]`,
    });
  const keys = [..."abcdefghij"];
  project.set({ token: user.token });
  project.write({ "main.tf": main(keys, 1), "k8s/a.yaml": configMap("of-${var.key}"), "crd.yaml": definition });
  await project.init();
  expect(await project.apply()).toContain("11 added");

  await project.api.create(customResource(definition, "foreign"));
  await project.api.delete(`serviceaccount/kube-public/${user.name.split(":").at(-1)}`);
  project.set({ token: project.cluster.token });
  project.write({ "main.tf": main(keys.slice(1), 0) });
  expect(await project.apply()).toContain("0 added, 0 changed, 2 destroyed");
  const left = (await project.api.list("cm"))
    .map(({ metadata }) => metadata.name)
    .filter((name) => name.startsWith("of-"));
  expect(left).toEqual(keys.slice(1).map((key) => `of-${key}`));
  expect(await project.api.exists(definition)).toBe(false);
});

test("a guard on a prune fails the plan, and the data that goes is listed", async () => {
  const project = await terraformProject("terraform", { pluginTls: false });
  const values = block('data "tfk8s_values" "a"', {
    cluster: block("", CONNECTION),
    namespace: "var.namespace",
    read: '{ key = "cm/a:{.data.key}" }',
    depends_on: "[tfk8s_stack.shop]",
  });
  const main = (inputs = {}) =>
    `${providerBlock()}${stackBlock({ wait: "false", ...inputs })}${values}output "key" { value = data.tfk8s_values.a.values.key }`;
  project.write({ "main.tf": main(), "k8s/a.yaml": [configMap("a"), configMap("b")], "k8s/data.yaml": claim("data") });
  await project.init();
  await project.apply();
  expect(project.output("key")).toBe("value");

  project.write({ "k8s/data.yaml": null });
  const [consent] = /\["\w{10}"\]/.exec(await project.fail(["plan"]))!;
  project.write({ "main.tf": main({ allow_delete: consent }) });
  expect(await project.apply()).toContain(`data_lost = [ + "PersistentVolumeClaim/${project.namespace}/data", ]`);

  project.write({ k8s: null });
  expect(await project.fail(["destroy", "-auto-approve"])).toContain(
    "To destroy the stack regardless, add -refresh=false",
  );
  await project.succeed(["destroy", "-auto-approve", "-refresh=false"]);
  expect(await project.api.exists("cm/a")).toBe(false);
});

test("rollback_on_failure puts the stack back, and the next plan is not empty", async () => {
  const project = await terraformProject("terraform", { pluginTls: false });
  project.write({
    "main.tf": moduleBlock({ vars: "{ image = var.image }", rollback_on_failure: "true" }),
    "k8s/app.yaml": [configMap("settings", { image: "${var.image}" }), job("check", { image: "${var.image}" })].map(
      (object) => annotated(object, { "tfk8s.io/replace": "true" }),
    ),
  });
  project.set({ image: "app:1" });
  await project.init();
  await project.apply();

  project.set({ image: "job-fails" });
  expect(await project.fail(APPLY)).toMatch(/The apply was rolled back.*The Job failed/);
  expect((await project.api.get("cm/settings")).data.image).toBe("app:1");
  const { code, text } = await project.attempt(["plan", "-detailed-exitcode"]);
  expect(code, text).toBe(2);
  expect(text).toContain("The stack was rolled back when revision 2 failed");
});
