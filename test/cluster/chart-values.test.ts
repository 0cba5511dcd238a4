import { describe, expect, test } from "vitest";
import { block, providerBlock, stackBlock, terraformProject } from "../support/terraform.ts";
import { chartRepository } from "./chart-repository.ts";
import { chartFiles, chartProject, object, podOf, workload } from "./charts-support.ts";
import { succeeds } from "./stack-support.ts";

describe.concurrent("a chart", () => {
  test("shows no value whose key names a password, however short or encoded, and shows the rest", async () => {
    const box = await chartProject();
    const env = `[{ name: A, value: {{ .Values.db.password }} }, { name: B, value: {{ upper .Values.apiToken }} },
            { name: C, value: {{ (first .Values.env).value }} }, { name: D, value: {{ .Values.existingSecret }} },
            { name: E, value: {{ .Values.smtpPassword }} }, { name: F, value: {{ .Values.tag }}-slim }]`;
    box.write({
      ...chartFiles({ "app.yaml": workload("app", "{}", env) }, { smtpPassword: "in-the-defaults" }),
      "values.yaml": "env: [{ name: AWS_SECRET_ACCESS_KEY, value: marlinspike }]\nexistingSecret: their-secret",
      token: "swordfish",
    });
    const flags = ["--values", "values.yaml", "--set", "db.password=xk7,tag=xk7", "--set-file", "apiToken=token"];
    const shown = (await box.tfk8s(["plan", "--chart", "chart", "--name", "shop", ...flags])).stdout;
    expect(shown).toMatch(/their-secret[^]*xk7-slim/);
    expect(shown).not.toMatch(/xk7$|swordfish|marlinspike|in-the-defaults/im);
    await succeeds(box.apply(...flags));
    const { containers } = podOf(await box.api.get("cronjob/app")).spec;
    expect(containers[0].env.map(({ value }) => value).join(" ")).toBe(
      "xk7 SWORDFISH marlinspike their-secret in-the-defaults xk7-slim",
    );
  });

  test("shows no URL that holds a password, nor what it makes of one", async () => {
    const box = await chartProject();
    const data = `data: { url: "{{ .Values.db }}", encoded: {{ b64enc .Values.db }}, site: "{{ .Values.site }}" }`;
    const check = '{{ if not (hasPrefix "postgres://" .Values.db) }}{{ fail "no database" }}{{ end }}\n';
    box.write(chartFiles({ "a.yaml": check + object("ConfigMap", "a", data) }));
    const flags = ["--set", "db=postgres://shop:xk7@db/orders,site=https://me@example.com:8443/"];
    const { stdout } = await box.tfk8s(["plan", "--chart", "chart", "--name", "shop", ...flags]);
    expect(stdout).toContain(
      "+   encoded: (sensitive)\n+   site: https://me@example.com:8443/\n+   url: (sensitive)\n",
    );
  });

  test("shows nothing that it makes of a private key, although it refuses any other key", async () => {
    const box = await chartProject();
    const check =
      '{{ with .Values.privateKey }}{{ if not (hasPrefix "BEGIN" .) }}{{ fail "no key" }}{{ end }}{{ end }}\n';
    const data = 'data: { loud: "{{ upper .Values.privateKey }}", mode: open }';
    box.write(chartFiles({ "a.yaml": check + object("ConfigMap", "a", data) }));
    const flags = ["--chart", "chart", "--name", "shop", "--set", "privateKey=BEGIN-swordfish"];
    expect((await box.tfk8s(["plan", ...flags])).stdout).toContain("+   loud: (sensitive)\n+   mode: open\n");
  });

  test("runs a hook that is also a test, and sees the kinds of subresources", async () => {
    const box = await chartProject();
    const hook = (name: string, events: string) =>
      object("ConfigMap", name, `  annotations: { helm.sh/hook: "${events}" }`);
    const facts = `data: { has: '{{ .Capabilities.APIVersions.Has "v1/Eviction" }}' }`;
    box.write(
      chartFiles({
        "a.yaml": object("ConfigMap", "facts", facts) + hook("smoke", "post-install,test") + hook("", "test"),
      }),
    );
    expect((await succeeds(box.apply())).did).toEqual(["create ConfigMap/facts", "run ConfigMap/smoke"]);
    expect((await box.api.get("cm/facts")).data).toEqual({ has: "true" });
  });

  test("takes what helm_release does in Terraform, with a password that changes in each plan", async () => {
    const box = await terraformProject("terraform", { programs: ["helm"], pluginTls: false });
    const data = `data:
  all: '{{ printf "%d %d %s %s" .Values.uid .Values.port .Values.tag .Values.db.password }}'`;
    box.write({ ...chartFiles({ "a.yaml": object("ConfigMap", "facts", data) }), "chart/crds/a.yaml": "not: one" });
    await box.run("helm", ["package", "chart"]);
    const repository = await chartRepository(box, box.path("shop-1.0.0.tgz"), /^me:token-/);
    const chart = block("", {
      ref: '"shop"',
      repository: `"oci://${repository.host}/charts"`,
      repository_username: '"me"',
      repository_ca_file: `"${repository.caFile}"`,
      skip_crds: "true",
      set: "{ uid = 1000680000, tag = 1 }",
      set_string: "{ tag = 2 }",
    });
    const secrets = {
      repository_password_wo: "var.login",
      set_sensitive: '{ port = 8080, "db.password" = "73915528" }',
    };
    box.write({ "main.tf": providerBlock() + stackBlock({ paths: undefined, chart, ...secrets }) });
    box.set({ login: "token-1" });
    await box.init();
    await box.apply();
    expect((await box.api.get("cm/facts")).data.all).toBe("1000680000 8080 2 73915528");
    box.set({ login: "token-2" });
    await box.expectEmptyPlan();
    expect(box.transcript.join()).not.toMatch(/73915528|token-/);
    expect(box.read("terraform.tfstate")).not.toContain("token-");
  });
});
