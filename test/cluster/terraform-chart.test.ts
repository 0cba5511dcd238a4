import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { basename } from "node:path";
import { expect, test } from "vitest";
import { configMap, crd, onCleanup } from "../support/index.ts";
import { listen } from "../support/loopback.ts";
import { block, moduleBlock, providerBlock, stackBlock, terraformProject } from "../support/terraform.ts";
import { chartRepository } from "./chart-repository.ts";
import { chartFiles, noteHelmCalls, object } from "./charts-support.ts";
import { project } from "./stack-support.ts";

const data = `data:
  found: '{{ dig "data" "a" "nothing" (lookup "v1" "ConfigMap" .Release.Namespace "theirs") }}'
  loud: {{ upper .Values.password }}
  hosts: {{ .Values.hosts | quote }}
  size: "{{ .Values.size }}"`;
const chart = chartFiles({
  "facts.yaml": object("ConfigMap", "facts", data),
  "key.yaml": object("Secret", "key", "stringData: { key: {{ randAlphaNum 20 | quote }} }"),
  "cache.yaml": `{{ if .Values.cache }}\n${object("ConfigMap", "cache", "")}{{ end }}`,
  "NOTES.txt": "Welcome to {{ .Release.Name }}.",
});

test.concurrent("a chart that depends on the cluster is planned and applied by the module, consistently", async () => {
  const box = await terraformProject("terraform", { programs: ["helm"] });
  box.set({ password: "swordfish", cache: true, secrets: null, rerender: null });
  const inputs = {
    paths: undefined,
    raw: '["raw.yaml"]',
    secrets: "var.secrets",
    rerender: "var.rerender",
    vars: "{ size = terraform_data.size.output }",
    read: '{ found = "cm/facts:{.data.found}" }',
    chart: `{ ref = "chart", values_files = ["values.yaml"], values = [yamlencode({ cache = var.cache })], set = { password = var.password, hosts = "a,b" } }`,
  };
  box.write({
    ...chart,
    "values.yaml": "size: ${var.size}",
    "raw.yaml": configMap("raw", { a: "${var.theirs}" }),
    "main.tf": `resource "terraform_data" "size" { input = 3 }\n${moduleBlock(inputs)}output "found" { value = module.shop.values.found }`,
  });
  await box.init();
  expect(await box.apply()).toContain("Welcome to shop.");
  expect((await box.api.get("cm/facts")).data).toEqual({
    found: "nothing",
    loud: "SWORDFISH",
    hosts: "a,b",
    size: "3",
  });
  expect((await box.api.get("cm/raw")).data.a).toBe("${var.theirs}");
  const key = (await box.api.get("secret/key")).data;
  await box.expectEmptyPlan();

  box.set({ password: "marlinspike", cache: false });
  expect((await box.attempt(["plan"])).text).toMatch(/key would be regenerated.*set secrets = "keep"/);
  box.set({ secrets: "keep" });
  const plan = await box.succeed(["plan", "-out=saved"]);
  expect(plan).toMatch(/update ConfigMap\/\S+\/facts data.loud: \(sensitive\)/);
  expect(plan).toMatch(/delete ConfigMap\/\S+\/cache/);
  await box.api.create(configMap("theirs", { a: "since the plan" }));
  await box.succeed(["apply", "saved"]);
  expect(box.output("found")).toBe("since the plan");
  expect((await box.api.get("secret/key")).data).toEqual(key);
  expect(await box.api.exists("cm/cache")).toBe(false);

  box.set({ secrets: "overwrite", rerender: "once" });
  await box.apply();
  expect((await box.api.get("secret/key")).data).not.toEqual(key);
  await box.expectEmptyPlan();

  await box.api.patch("cm/facts", { data: { size: "4" } });
  expect(await box.succeed(["plan", "-out=saved"])).toContain("data.size:");
  box.write({ "chart/templates/more.yaml": configMap("more") });
  expect((await box.attempt(["apply", "saved"])).text).toContain("have changed since the plan was made");
  expect(box.transcript.join()).not.toMatch(/swordfish|marlinspike/i);
});

test.concurrent(
  "a saved plan holds what a chart's upgrade does, and the apply does that",
  async () => {
    const box = await terraformProject("tofu", { programs: ["helm"], pluginTls: false });
    const labelled = (name: string, rest = "") =>
      `apiVersion: v1\nkind: ConfigMap\nmetadata: { name: ${name}, labels: { chart: v{{ .Chart.Version }} } }\n${rest}\n`;
    const files = chartFiles({
      "all.yaml": ["a", "b", "c"].map((name) => labelled(name)).join("---\n"),
      "stamp.yaml": labelled(
        "stamp",
        'data: { level: "{{ .Values.level }}", fixed: same, id: a{{ randAlphaNum 20 }} }',
      ),
      "cache.yaml": `{{ if .Values.cache }}\n${object("ConfigMap", "cache", "")}{{ end }}`,
      "monitor.yaml": `{{ if .Capabilities.APIVersions.Has "${box.namespace}.test/v1" }}\n${object("ConfigMap", "monitor", "")}{{ end }}`,
    });
    const main = (set: string) =>
      providerBlock() +
      'resource "terraform_data" "level" { input = "warn" }\n' +
      stackBlock({
        paths: undefined,
        create_namespace: "true",
        timeout: "300",
        chart: `{ ref = "./chart", set = ${set} }`,
        show_chart_values: "true",
      });
    box.write({ ...files, "main.tf": main('{ level = "info", cache = true }') });
    await box.init();
    const created = await box.apply();
    expect(created).toMatch(/chart_version = "1.0.0".*create ConfigMap\/\S+\/cache/);
    expect(created).not.toContain("Namespace/");

    box.write({
      "main.tf": main('{ level = "debug", cache = false }'),
      "chart/Chart.yaml": box.read("chart/Chart.yaml").replace("1.0.0", "1.1.0"),
    });
    await box.api.patch("cm/stamp", { data: { fixed: "edited" } });
    expect(await box.succeed(["plan", "-out=saved"])).not.toMatch(/About the stack|Namespace\//);
    const { resource_changes } = JSON.parse((await box.run("tofu", ["show", "-json", "saved"])).stdout);
    const key = (name: string) => `ConfigMap/${box.namespace}/${name}`;
    const { after } = resource_changes.find(({ type }) => type === "tfk8s_stack").change;
    expect([after.chart_version, after.chart_changes]).toEqual([
      "1.1.0",
      {
        [key("cache")]: { action: "delete", fields: null, objects: null },
        [key("stamp")]: {
          action: "update",
          objects: null,
          fields: {
            "data.fixed": "(changed in the cluster) -> same (drift)",
            "data.id": "(sensitive) -> (generated)",
            "data.level": "info -> debug",
          },
        },
        "4 objects": {
          action: "update",
          objects: ["a", "b", "c", "stamp"].map(key).join(", "),
          fields: { "metadata.labels.chart": "v1.0.0 -> v1.1.0" },
        },
      },
    ]);

    // Neither later drift nor a new API makes the plan inconsistent.
    await box.api.patch("cm/a", { metadata: { labels: { chart: "edited" } } });
    const definition = await box.api.create(crd(`${box.namespace}.test`));
    onCleanup(() => box.api.delete(definition));
    expect(await box.succeed(["apply", "saved"])).toContain(
      `which did not show this of the chart: create ${key("monitor")}`,
    );
    expect(await box.api.exists("cm/cache")).toBe(false);
    await box.expectEmptyPlan();

    box.write({ "main.tf": main("{ level = terraform_data.level.output }") });
    const plan = await box.succeed(["plan", "-out=saved", "-replace=terraform_data.level"]);
    expect(plan).toMatch(/These may be deleted.*\/monitor/);
    await box.succeed(["apply", "saved"]);
    expect((await box.api.get("cm/stamp")).data.level).toBe("warn");
  },
  600_000,
);

test.concurrent(
  "an imported chart shows only what changes, and a saved plan keeps to its version of a range",
  async () => {
    const box = await terraformProject("terraform", { programs: ["helm"], pluginTls: false });
    const data = 'data: { level: "{{ .Values.level }}", chart: "{{ .Chart.Version }}" }';
    box.write(chartFiles({ "a.yaml": object("ConfigMap", "facts", data), "b.yaml": object("ConfigMap", "stays", "") }));
    const publish = async (version: string) => {
      await box.run("helm", ["package", "chart", "--version", version, "-d", "repo"]);
      await box.run("helm", ["repo", "index", "repo"]);
    };
    await publish("1.0.0");
    const server = await listen(
      createServer(({ url }, response) => response.end(readFileSync(box.path(`repo/${basename(url!)}`)))),
    );
    onCleanup(server.stop);
    const chart = `{ ref = "shop", repository = "http://127.0.0.1:${server.port}", version = "^1", set = { level = var.level } }`;
    box.write({
      "main.tf":
        providerBlock() +
        block("import", { to: "tfk8s_stack.shop", id: `"${box.namespace}/shop"` }) +
        stackBlock({ paths: undefined, chart, show_chart_values: "true" }),
    });
    await box.tfk8s(["apply", "--chart", "./chart", "--set", "level=info", "--name", "shop", "--context", "test"]);
    box.set({ level: "debug" });
    await box.init();
    const imported = await box.apply();
    expect(imported).toContain('"data.level" = "info -> debug"');
    expect(imported).not.toContain("/stays");

    box.set({ level: "warn" });
    await box.succeed(["plan", "-out=saved"]);
    await publish("1.1.0");
    await box.succeed(["apply", "saved"]);
    expect((await box.api.get("cm/facts")).data).toEqual({ level: "warn", chart: "1.0.0" });
    expect(await box.succeed(["plan"])).toContain('chart_version = "1.0.0" -> "1.1.0"');

    // No refresh has seen a range that the plan itself sets.
    box.write({ "main.tf": box.read("main.tf").replace("^1", "^1.1") });
    await box.succeed(["plan", "-out=saved"]);
    await publish("1.2.0");
    expect(await box.fail(["apply", "saved"])).toMatch(/that fits is 1\.2\.0\. If a newer one .* plan again/);
    expect((await box.api.get("cm/facts")).data.chart).toBe("1.0.0");
  },
  600_000,
);

test.concurrent("stacks share a download, and an apply uses its plan's render", async () => {
  const box = await terraformProject("terraform", { pluginTls: false });
  const calls = await noteHelmCalls(box);
  const theirs = '{{ dig "data" "a" "nothing" (lookup "v1" "ConfigMap" .Release.Namespace "theirs") }}';
  const login = object(
    "Secret",
    "{{ .Release.Name }}",
    `stringData: { password: a{{ randAlpha 12 }}, found: ${theirs} }`,
  );
  box.write(chartFiles({ "a.yaml": login }));
  await box.run("helm", ["package", "chart"]);
  const { host } = await chartRepository(box, box.path("shop-1.0.0.tgz"));
  const chart = `{ ref = "shop", repository = "http://${host}", version = "1.0.0" }`;
  box.write({
    "main.tf": providerBlock() + stackBlock({ count: "2", name: '"s${count.index}"', paths: undefined, chart }),
  });
  await box.init();
  await box.succeed(["plan", "-out=saved"]);
  await box.api.create(configMap("theirs", { a: "new" }));
  calls();
  await box.succeed(["apply", "saved"]);
  const commands = calls().map((line) => line.split(" ")[0]);
  expect(commands.sort().join(" ")).toBe("install install install install pull template template version");
  const [first, second] = await Promise.all(
    ["s0", "s1"].map(async (name) => (await box.api.get(`secret/${name}`)).data),
  );
  expect([atob(first.found), first.password === second.password]).toEqual(["new", false]);
  await box.expectEmptyPlan();
});

test.concurrent("the module refuses a misspelt key", async () => {
  const box = await terraformProject("terraform", { pluginTls: false });
  const inputs = { chart: '{ ref = "chart", value_files = ["a"] }', exec: '{ command = "a", arg = ["b"] }' };
  box.write({ ...chart, "main.tf": moduleBlock({ ...inputs, paths: undefined }) });
  await box.init();
  expect(await box.fail(["plan"])).toMatch(/"value_files".*Did you mean values_files\?.*"arg".*Did you mean args\?/);
});

test.concurrent("the external data source applies a chart", async () => {
  const box = await project({ programs: ["helm"] });
  box.write(chart);
  const query = {
    ...{
      action: "apply",
      at: new Date().toISOString(),
      name: "shop",
      namespace: box.namespace,
      config_path: box.kubeconfig,
    },
    chart: JSON.stringify({ ref: "chart", values: ["password: ${var.password}"], set: { size: 2 } }),
    sensitive_vars: JSON.stringify({ password: "swordfish" }),
  };
  const { stdout, stderr } = await box.start(["external"], { stdin: JSON.stringify(query) }).done;
  expect(JSON.parse(stdout || "{}"), stderr).toMatchObject({ changed: "true", notes: "Welcome to shop." });
  expect((await box.api.get("cm/facts")).data).toMatchObject({ loud: "SWORDFISH", size: "2" });
});
