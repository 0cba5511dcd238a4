import { createHash } from "node:crypto";
import { readdirSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { configMap, onCleanup } from "../support/index.ts";
import { chartFiles, chartProject, object, podOf, workload } from "./charts-support.ts";
import { refused, succeeds } from "./stack-support.ts";

const crd = (group: string, field: string) => ({
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: { name: `widgets.${group}` },
  spec: {
    group,
    scope: "Namespaced",
    names: { kind: "Widget", plural: "widgets" },
    versions: [
      {
        name: "v1",
        served: true,
        storage: true,
        schema: { openAPIV3Schema: { type: "object", properties: { [field]: { type: "string" } } } },
      },
    ],
  },
});

describe.concurrent("a chart", () => {
  test.for(["helm", "helm3"] as const)("gives the objects that %s installs and upgrades", async (helm) => {
    const [box, theirs] = await Promise.all([chartProject(helm), chartProject(helm)]);
    const facts = `data:
  release: "{{ .Release.Name }} {{ .Release.Revision }} {{ .Release.IsInstall }} {{ .Release.IsUpgrade }}"
  cluster: '{{ .Capabilities.KubeVersion }} {{ .Capabilities.APIVersions.Has "policy/v1beta1" }} {{ .Capabilities.APIVersions.Has "apps/v1/Deployment" }}'
  own: '{{ .Capabilities.APIVersions.Has (print .Values.group "/v1/Widget") }}'
  found: '{{ (lookup "v1" "ConfigMap" .Release.Namespace "theirs").data.a }} {{ len (lookup "v1" "Secret" .Release.Namespace "absent") }}'
  values: '{{ toJson .Values.given | b64enc }} {{ .Values.given.big }} {{ kindOf .Values.given.small }}'
  text: "\${var.absent}"
  twice: first
  twice: last`;
    const flags = [
      "--values",
      "a.yaml",
      "--values",
      "b.yaml",
      "--set",
      "given.big=10000000,given.small=1,given.list[1].x\\.y=a\\,b",
      "--set",
      "given.tags={a,true},given.gone=null",
    ];
    for (const one of [box, theirs]) {
      onCleanup(() => one.api.delete(`crd/widgets.${one.group}`));
      await one.api.create(configMap("theirs", { a: "looked up" }));
      one.write({
        ...chartFiles(
          {
            "facts.yaml": object("ConfigMap", "facts", facts),
            "test.yaml": object("ConfigMap", "test", "  annotations: { helm.sh/hook: test }"),
            "NOTES.txt": "Welcome to {{ .Release.Name }}.",
          },
          { group: one.group, given: { gone: 1, kept: 2 } },
        ),
        "chart/crds/widget.yaml": crd(one.group, "a"),
        "a.yaml": 'given: { map: { a: 1, b: 1 }, list: [1], on: 010, text: "é\\x7f\\u2028😀" }',
        "b.yaml": "given:\n  map: { b: 0 }\n  map: { b: 2 }\n",
        "extra.yaml": configMap("extra"),
      });
    }
    box.write({ "chart/templates/widget.yaml": object("Widget", "one", "", `${box.group}/v1`) });
    const expectSame = async (verb: string) => {
      const { code, stderr } = await theirs.run("helm", [verb, "shop", "chart", ...flags]);
      expect(code, stderr).toBe(0);
      const [ours, helms] = await Promise.all([box, theirs].map((one) => one.api.get("cm/facts")));
      // Helm 4 may render before the server lists the CRD that it has just installed.
      expect(ours.data).toEqual({ ...helms.data, own: "true" });
    };

    // It is installed although the stack exists.
    await succeeds(box.json(["apply", "-f", "extra.yaml", "--name", "shop"]));
    const installed = await succeeds(box.apply("-f", "extra.yaml", ...flags));
    expect(installed.did).toEqual([
      "create ConfigMap/facts",
      `create CustomResourceDefinition/widgets.${box.group}`,
      "create Widget/one",
    ]);
    expect(installed.result.notes).toBe("Welcome to shop.");
    await expectSame("install");

    box.write({ "chart/crds/widget.yaml": crd(box.group, "b") });
    const upgraded = await succeeds(box.apply("-f", "extra.yaml", ...flags));
    expect(upgraded.did).toEqual(["update ConfigMap/facts", `update CustomResourceDefinition/widgets.${box.group}`]);
    await expectSame("upgrade");

    box.calls();
    const unchanged = await succeeds(box.apply("-f", "extra.yaml", ...flags));
    expect([unchanged.did, unchanged.result.notes]).toEqual([[], undefined]);
    expect(box.calls()).toEqual([]);
    await refused(box.json(["apply", "-f", "extra.yaml", "--name", "shop"]), "chart still exists but was not read");
  });

  test("has an empty second plan where it keeps passwords with lookup, for a checksum and in hooks", async () => {
    const box = await chartProject();
    const password =
      '{{ dig "data" "password" (randAlphaNum 20 | b64enc) (lookup "v1" "Secret" .Release.Namespace "db") }}';
    const hook = "  annotations: { helm.sh/hook: 'pre-install,pre-upgrade' }";
    const checksum = '{ checksum/db: {{ include (print $.Template.BasePath "/db.yaml") . | sha256sum | quote }} }';
    box.write(
      chartFiles({
        "db.yaml": object("Secret", "db", `data: { password: ${password} }`),
        "app.yaml": workload("app", checksum, "[]"),
        "copy.yaml": object("Secret", "copy", `${hook}\ndata: { password: ${password.replace('"db"', '"copy"')} }`),
        "hook.yaml": object(
          "Secret",
          "key",
          `${hook}\ndata: { password: ${password.replace('"db"', '"key"')}, nonce: {{ randBytes 12 }} }`,
        ),
      }),
    );
    await succeeds(box.apply());
    expect((await succeeds(box.plan())).did).toEqual([]);
  });

  test("runs a hook with a generated name only along with a change", async () => {
    const box = await chartProject();
    const hook = "  annotations: { helm.sh/hook: 'pre-install,pre-upgrade' }";
    box.write(
      chartFiles({
        "a.yaml": object("ConfigMap", "a", "data: { a: {{ .Values.a | quote }} }"),
        "hook.yaml": object("ServiceAccount", "hook-{{ randAlphaNum 8 | lower }}", hook),
      }),
    );
    const hooksRun = async (...flags: string[]) =>
      (await succeeds(box.apply(...flags))).did.filter((line) => /^run .*hook-/.test(line)).length;
    expect([await hooksRun(), await hooksRun(), await hooksRun("--set", "a=1")]).toEqual([1, 0, 1]);
  });

  test("hides what it makes of a Secret that lookup finds, and shows ordinary words in its notes", async () => {
    const box = await chartProject();
    box.write({ "theirs.yaml": object("Secret", "theirs", "stringData: { password: swordfish }") });
    await succeeds(box.tfk8s(["apply", "-f", "theirs.yaml", "--name", "theirs"]));
    const password = '((lookup "v1" "Secret" .Release.Namespace "theirs").data.password | b64dec)';
    const header = `{{ print "u:" ${password} | b64enc }}`;
    box.write(
      chartFiles({
        "a.yaml": object("ConfigMap", "a", `data: { header: ${header}, mode: open }`),
        "login.yaml": object(
          "Secret",
          "login",
          'stringData: { user: admin, database: orders, tls: "true", password: redis }',
        ),
        "NOTES.txt": `Log in to orders as admin with tls=true and password=redis or ${header}`,
      }),
    );
    const run = (command: string) => box.tfk8s([command, "--chart", "chart", "--name", "shop"]);
    expect((await run("plan")).stdout).toContain("+   header: (sensitive)\n+   mode: open\n");
    expect((await run("apply")).stdout).toContain(
      "Log in to orders as admin with tls=true and password=(sensitive) or (sensitive)\n",
    );
    expect((await box.api.get("cm/a")).data.header).toBe(btoa("u:swordfish"));
  });

  test("hides what it makes of a key that lookup finds, also if it refuses any other key", async () => {
    const box = await chartProject();
    const key = "-----BEGIN PRIVATE KEY-----\nswordfishmarlin\n-----END PRIVATE KEY-----";
    await box.kubectl(["create", "secret", "generic", "theirs", `--from-literal=key=${key}`]);
    const found = '{{ $key := dig "data" "key" "" (lookup "v1" "Secret" .Release.Namespace "theirs") | b64dec }}';
    const loud = "{{ upper $key | nospace | quote }}";
    const objects =
      object("ConfigMap", "a", `data: { loud: ${loud}, mode: open }`) + workload("b", `{ a: ${loud} }`, "[]");
    const run = async (command: string, template: string) => {
      box.write(chartFiles({ "a.yaml": `${found}\n${template}`, "NOTES.txt": `${found}Use ${loud}` }));
      const { stdout, stderr } = await box.tfk8s([command, "--chart", "chart", "--name", "shop"]);
      expect(stdout + stderr).not.toMatch(/swordfish/i);
      return stdout + stderr;
    };
    const refusing = (condition: string) => `{{ if ${condition} }}{{ fail "no key" }}{{ end }}\n${objects}`;
    const isOther = '(not (contains "BEGIN" $key))';
    expect(await run("plan", objects)).toContain("+   loud: (sensitive)\n+   mode: open\n");
    expect(await run("plan", refusing(`and $key ${isOther}`))).toContain("+   loud: (sensitive)\n+   mode: open\n");
    expect(await run("plan", `{{ if not ${isOther} }}\n${objects}{{ end }}`)).toContain("+   mode: (sensitive)\n");
    expect(await run("plan", refusing(isOther))).toContain("+   mode: (sensitive)\n");
    expect(await run("plan", '{{ fail (print "bad " (upper $key | nospace)) }}')).toContain("bad (sensitive)");
    expect(await run("apply", refusing(isOther))).toContain("Apply complete");
    expect((await box.api.get("cm/a")).data.loud).toContain("SWORDFISH");
    expect((await succeeds(box.plan())).did).toEqual([]);
  });

  test("hides all that it makes of a secret, which reaches no argument and no file", async () => {
    const box = await chartProject();
    const env = `[{ name: UPPER, value: {{ upper .Values.password }} }, { name: BASIC, value: {{ print "u:" .Values.password | b64enc }} },
            { name: PIN, value: "pin {{ .Values.pin }}" }, { name: MODE, value: {{ .Values.mode }} }, { name: OPEN, value: {{ .Values.open }} }]`;
    box.write({
      ...chartFiles({
        "app.yaml": `{{ if not (has .Values.mode (list "fast" "slow")) }}{{ fail (print "no mode " (upper .Values.mode)) }}{{ end }}\n${workload("app", "{ sum: {{ sha256sum .Values.password | quote }} }", env)}`,
        "NOTES.txt": "Log in as admin with {{ upper .Values.password }}",
      }),
      "values.yaml": "password: ${var.password}\nopen: ${var.open}\nmode: ${var.mode}",
      "secrets.yaml": "pin: 4711\nmode: fast",
      "../tmp/.keep": "",
    });
    const run = (command: string, password: string, open: string, ...more: string[]) =>
      box.tfk8s(
        [
          command,
          "--chart",
          "chart",
          "--name",
          "shop",
          "--values",
          "values.yaml",
          "--set",
          "pin=${var.pin}",
          "--sensitive-var-file",
          "secrets.yaml",
          "--var",
          `open=${open}`,
          ...more,
        ],
        {
          env: { TFK8S_VAR_password: password, TMPDIR: box.path("../tmp"), NODE_NO_WARNINGS: "1" },
        },
      );
    const applied = await run("apply", "swordfish", "visible");
    expect(applied.stdout, applied.stderr).toContain("Notes:\n  Log in as admin with (sensitive)\n");
    expect(podOf(await box.api.get("cronjob/app")).spec.containers[0].env.map(({ value }) => value)).toEqual([
      "SWORDFISH",
      btoa("u:swordfish"),
      "pin 4711",
      "fast",
      "visible",
    ]);
    const planned = await run("plan", "marlinspike", "shown");
    expect(planned.stdout).toMatch(/visible[^]*shown/);
    const failed = await run("plan", "marlinspike", "shown", "--set", "mode=${var.password}");
    expect(failed.stderr).toContain("no mode (sensitive)");
    expect((await run("plan", "swordfish", "visible", "--detailed-exitcode")).code).toBe(0);

    const { metadata } = await box.api.get("cronjob/app");
    const seen = JSON.stringify([
      applied,
      planned,
      failed,
      box.calls(),
      metadata.annotations,
      await box.api.list("cm"),
    ]);
    for (const password of ["swordfish", "marlinspike"])
      for (const form of [
        password,
        password.toUpperCase(),
        btoa(`u:${password}`),
        createHash("sha256").update(password).digest("hex"),
        "pin 4711",
        "pin=4711",
      ])
        expect(seen).not.toContain(form);
    expect(readdirSync(box.path("../tmp"))).toEqual([".keep"]);
  });
});
