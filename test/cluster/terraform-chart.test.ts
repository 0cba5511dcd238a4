import { expect, test } from "vitest";
import { configMap } from "../support/index.ts";
import { moduleBlock, terraformProject } from "../support/terraform.ts";
import { chartFiles, object } from "./charts-support.ts";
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
