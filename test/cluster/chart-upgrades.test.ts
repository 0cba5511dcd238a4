// The stored render: what a chart does with no change, on a change, and to the secrets that it generates.
import { cpSync, readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { configMap, job, namespace, onCleanup, toYaml, uniqueName } from "../support/index.ts";
import { chartFiles, chartProject, object, podOf, workload } from "./charts-support.ts";
import { hook } from "./hooks-support.ts";
import { refused, succeeds } from "./stack-support.ts";

type Box = Awaited<ReturnType<typeof chartProject>>;

const login = `{{- $password := randAlphaNum 20 }}{{ $ca := genSelfSignedCert "web" nil nil 365 }}
${object(
  "Secret",
  "login",
  `stringData:
  password: {{ $password }}
  url: postgres://shop:{{ $password }}@{{ .Values.host }}/db
  header: {{ print .Values.host ":" $password | b64enc }}
data:
  ca.crt: {{ $ca.Cert | b64enc }}`,
)}
${object("ConfigMap", "trust", "data: { bundle: {{ $ca.Cert | b64enc }}, build: '{{ .Values.host }}-{{ randAlpha 8 }}' }")}`;
const loginChart = chartFiles({ "login.yaml": login }, { host: "a" });

const keptByLookup = object(
  "Secret",
  "db",
  'data: { password: {{ dig "data" "password" (randAlphaNum 20 | b64enc) (lookup "v1" "Secret" .Release.Namespace "db") }} }',
);
const release = object("ConfigMap", "release", "data: { revision: '{{ .Release.Revision }}', a: '{{ .Values.a }}' }");

const revisionIn = async (box: Box) => (await box.api.get("cm/release")).data.revision;
const rendersIn = async ({ api }: Pick<Box, "api">) =>
  (await api.list("secret")).filter(({ type }) => type === "tfk8s.io/chart-render");
const on = (box: Box, ...args: string[]) => box.json([...args, "--name", "shop"]);

describe.concurrent("a chart with no change", () => {
  test("runs no helm, plans empty and heals to the same values, whatever it generates or reads of itself", async () => {
    const box = await chartProject();
    const env = '[{ name: STATE, value: "{{ .Release.IsInstall }} {{ now }}" }]';
    box.write(
      chartFiles({
        "db.yaml": keptByLookup,
        "app.yaml": workload("app", "{ restart: {{ randAlpha 8 }} }", env),
        "once.yaml": `{{ if not (lookup "v1" "ConfigMap" .Release.Namespace "once") }}\n${object("ConfigMap", "once", "")}{{ end }}`,
        "hook.yaml": toYaml(hook(configMap("hook"), "pre-delete")),
      }),
    );
    const flags = ["--history", "0", "--local-inventory"];
    await succeeds(box.plan("--out", "saved", ...flags));
    await succeeds(box.apply("--plan", "saved", ...flags));
    const state = async () => [await box.secret("db"), podOf(await box.api.get("cronjob/app"))];
    const first = await state();
    box.calls();
    expect((await succeeds(box.plan(...flags))).did).toEqual([]);

    await Promise.all([box.api.delete("secret/db"), box.api.delete("cronjob/app")]);
    expect((await succeeds(box.apply(...flags))).did).toEqual(["create CronJob/app", "create Secret/db"]);
    expect([await state(), box.calls()]).toEqual([first, []]);

    expect((await succeeds(box.destroy("--local-inventory"))).did).toContain("run ConfigMap/hook");
    expect(await box.api.list("secret")).toEqual([]);
  });

  test("is upgraded when lookup finds something else outside the stack, or on request", async () => {
    const box = await chartProject();
    const found = `data: { a: '{{ dig "data" "a" "none" (lookup "v1" "ConfigMap" .Release.Namespace "theirs") }}',
  count: '{{ len (lookup "v1" "Secret" .Release.Namespace "").items }}' }`;
    box.write(chartFiles({ "release.yaml": release, "found.yaml": object("ConfigMap", "found", found) }));
    await succeeds(box.apply());
    expect((await succeeds(box.plan())).did).toEqual([]);
    await box.api.create(configMap("theirs", { a: "there" }));
    await succeeds(box.apply());
    expect([(await box.api.get("cm/found")).data, await revisionIn(box)]).toEqual([{ a: "there", count: "0" }, "2"]);
    expect((await succeeds(box.apply("--rerender"))).did).toEqual(["update ConfigMap/release"]);
    expect(await revisionIn(box)).toBe("3");
  });

  test("hides what it makes of a value that has become sensitive, and is not upgraded for that", async () => {
    const box = await chartProject();
    const loud = object("ConfigMap", "loud", "data: { loud: {{ upper .Values.word }} }");
    box.write(chartFiles({ "release.yaml": release, "loud.yaml": loud }));
    await succeeds(box.apply("--set", "word=${var.word}", "--var", "word=swordfish"));
    await box.api.delete("cm/loud");
    const { did, result } = await succeeds(box.plan("--set", "word=${var.word}", "--sensitive-var", "word=swordfish"));
    expect(did).toEqual(["create ConfigMap/loud"]);
    expect(JSON.stringify(result)).not.toMatch(/swordfish/i);
  });

  test("is planned by the view role, which is told what is unverified, and applied only with rights to Secrets", async () => {
    const box = await chartProject();
    box.write({ ...loginChart, "chart/templates/db.yaml": keptByLookup, "chart/templates/release.yaml": release });
    await succeeds(box.apply());
    await succeeds(box.apply("--set", "a=1", "--secrets", "keep"));
    const user = await box.cluster.newUser();
    await user.grant("view", box.namespace);
    const as = ["--kubeconfig", box.cluster.writeKubeconfig({ token: user.token, namespace: box.namespace })];
    const same = await succeeds(box.plan("--set", "a=1", ...as));
    expect(same.did).toEqual([]);
    expect(same.said).toContain("may not read the chart's stored render, so the chart was rendered anew. Unverified:");
    expect((await succeeds(box.plan("--set", "a=2", ...as))).did).toEqual(["update ConfigMap/release"]);
    await refused(box.apply("--set", "a=2", ...as), "The chart's render must be kept in this Secret");
  });
});

describe.concurrent("a chart's render", () => {
  test("survives a failed run, and follows a rollback and an undo", async () => {
    const box = await chartProject();
    const failing = toYaml(hook(job("check", { image: "IMAGE" }), "post-install,post-upgrade"));
    box.write({
      ...loginChart,
      "chart/templates/release.yaml": release,
      "chart/templates/check.yaml": failing.replace("IMAGE", '{{ .Values.image | default "fine" }}'),
    });
    await succeeds(box.apply());
    const first = await box.secret("login");
    const bad = ["--set", "image=fail", "--secrets", "overwrite"];
    expect((await box.apply(...bad, "--rollback-on-failure")).result.rolledBack).toBe(true);
    expect([(await succeeds(box.plan())).did, await box.secret("login")]).toEqual([[], first]);

    expect((await box.apply(...bad)).code).toBe(1);
    expect(await revisionIn(box)).toBe("4");
    expect((await succeeds(box.plan("--set", "image=fail"))).did).toEqual(["run Job/check"]);

    await succeeds(on(box, "rollback", "1", "--yes", "--secrets", "overwrite"));
    expect([(await succeeds(box.plan())).did, await box.secret("login")]).toEqual([[], first]);
    expect((await succeeds(on(box, "history"))).result.revisions.at(-1).chart).toEqual({
      name: "shop",
      version: "1.0.0",
    });
  });

  test("keeps another namespace's secrets in that namespace, and ends when the chart leaves the stack", async () => {
    const box = await chartProject();
    const name = uniqueName();
    const other = { api: box.api.in(name) };
    onCleanup(() => box.api.delete(`namespace/${name}`));
    const far = object("Secret", "far", `  namespace: ${name}\nstringData: { a: "{{ .Values.a }}" }`);
    box.write({
      ...chartFiles({ "far.yaml": far }),
      "plain.yaml": [configMap("plain"), { apiVersion: "v1", kind: "Namespace", metadata: { name } }],
    });
    for (const a of ["first", "second"]) await succeeds(box.apply("-f", "plain.yaml", "--set", `a=${a}`));
    expect([(await rendersIn(box)).length, (await rendersIn(other)).length]).toEqual([1, 1]);
    box.calls();
    expect([(await succeeds(box.plan("-f", "plain.yaml", "--set", "a=second"))).did, box.calls()]).toEqual([[], []]);

    box.write({ chart: null });
    await succeeds(on(box, "apply", "-f", "plain.yaml"));
    expect([await rendersIn(box), await rendersIn(other)]).toEqual([[], []]);
  });

  test("gives each revision's Jobs their new names, with no consent needed", async () => {
    const box = await chartProject();
    const named = (name: string) => toYaml(job("NAME")).replace("NAME", name);
    box.write(chartFiles({ "a.yaml": named("a-{{ .Release.Revision }}"), "b.yaml": named("b-{{ randNumeric 9 }}") }));
    await succeeds(box.apply());
    const { did } = await succeeds(box.apply("--set", "tag=2"));
    expect(did.map((line) => line.replace(/\d{9}/, "N"))).toEqual([
      "create Job/a-2",
      "create Job/b-N",
      "delete Job/a-1",
      "delete Job/b-N",
    ]);
  });
});

describe.concurrent("an upgrade that would lose a generated secret", () => {
  test("is refused until the user keeps or overwrites it", async () => {
    const box = await chartProject();
    box.write(loginChart);
    await succeeds(box.apply());
    const [first, { bundle }] = [await box.secret("login"), (await box.api.get("cm/trust")).data];

    const planned = await refused(box.plan("--set", "host=b"), "/login: password would be regenerated");
    expect(planned.did).toEqual(["update ConfigMap/trust", "update Secret/login"]);
    const refusal = await refused(box.apply("--set", "host=b"), "--secrets keep", "--secrets overwrite");
    expect(refusal.result.errors[0].commands[0]).toContain("--secrets keep");

    const kept = await succeeds(box.apply("--set", "host=b", "--secrets", "keep"));
    expect(await box.secret("login")).toEqual({ ...first, url: `postgres://shop:${first.password}@b/db` });
    expect((await box.api.get("cm/trust")).data).toEqual({ bundle, build: expect.stringMatching(/^b-/) });
    expect(kept.said).toContain(
      `no other change reaches them: Secret/${box.namespace}/login (ca.crt, header, password). These fields were generated anew: ConfigMap/trust (data.build).`,
    );
    expect(JSON.stringify([planned, kept, await box.api.list("cm")])).not.toContain(first.password);
    expect((await succeeds(box.plan("--set", "host=b"))).did).toEqual([]);

    await succeeds(box.apply("--set", "host=c", "--secrets", "overwrite"));
    const { password, header } = await box.secret("login");
    expect([password === first.password, atob(header)]).toEqual([false, `c:${password}`]);
  });

  test("includes one that the chart prints only at install, in every later upgrade", async () => {
    const box = await chartProject();
    const once = object("Secret", "signing", "stringData: { key: {{ randAlphaNum 20 }} }");
    box.write(chartFiles({ "release.yaml": release, "once.yaml": `{{ if .Release.IsInstall }}\n${once}{{ end }}` }));
    await succeeds(box.apply());
    const first = await box.secret("signing");
    await refused(box.apply("--set", "a=1"), "/signing: key would be deleted");
    await succeeds(box.apply("--set", "a=1", "--secrets", "keep"));
    expect(await box.secret("signing")).toEqual(first);
    await refused(box.apply("--set", "a=2"), "/signing: key would be deleted");
    expect((await succeeds(box.apply("--set", "a=2", "--secrets", "overwrite"))).did).toContain(
      "delete Secret/signing",
    );
  });

  test("includes a password that was rotated by hand, unless the chart keeps it", async () => {
    const box = await chartProject();
    box.write({ ...loginChart, "chart/templates/db.yaml": keptByLookup });
    await succeeds(box.apply());
    for (const name of ["db", "login"])
      await box.api.patch(`secret/${name}`, { stringData: { password: "rotated-1" } });
    expect((await refused(box.apply(), "/login: password would be regenerated")).said).not.toContain("/db: password");
    await succeeds(box.apply("--secrets", "keep"));
    expect(await box.secret("db")).toEqual({ password: "rotated-1" });
    expect(await box.secret("login")).toMatchObject({ password: "rotated-1", url: "postgres://shop:rotated-1@a/db" });
    expect((await succeeds(box.plan())).did).toEqual([]);
  });

  test("is no concern of a take-over with the same chart and values", async () => {
    const [same, changed] = await Promise.all([chartProject(), chartProject()]);
    const state = async (box: Box) => [await box.secret("login"), (await box.api.get("cm/trust")).data];
    for (const box of [same, changed]) {
      box.write({ ...loginChart, "chart/templates/release.yaml": release });
      for (const verb of ["install", "upgrade"]) await box.run("helm", [verb, "shop", "chart", "--set", "a=1"]);
    }
    const before = await state(same);
    await succeeds(same.apply("--set", "a=1", "--take-over", "helm/shop"));
    expect([await state(same), await revisionIn(same)]).toEqual([before, "2"]);
    expect((await succeeds(same.plan("--set", "a=1"))).did).toEqual([]);

    await refused(changed.apply("--set", "a=2", "--take-over", "helm/shop"), "password would be regenerated");
    await succeeds(changed.apply("--set", "a=2", "--take-over", "helm/shop", "--secrets", "keep"));
    expect(await revisionIn(changed)).toBe("3");
  });
});

test.concurrent(
  "a chart that release 0.2.0 applied plans empty, keeps its generated values, and takes a change",
  async () => {
    const box = await chartProject();
    const fixture = (name: string) => new URL(`../../fixtures/format-1/chart/${name}`, import.meta.url);
    const api = box.api.in("format-one-chart");
    await api.create(namespace("format-one-chart"));
    onCleanup(() => api.delete("namespace/format-one-chart"));
    for (const one of JSON.parse(readFileSync(fixture("objects.json"), "utf8")))
      await api.create(one, { manager: "tfk8s" });
    cpSync(fixture("shop"), box.path("chart"), { recursive: true });
    const there = ["-n", "format-one-chart"];
    const { data } = await api.get("secret/login");

    // The version reaches nothing but a field that is generated too.
    const changed = await refused(box.plan(...there, "--set", "version=1.2.4"), "password would be regenerated");
    expect(changed.did).toContain("update ConfigMap/build");
    expect([(await succeeds(box.plan(...there))).did, (await succeeds(box.apply(...there))).did]).toEqual([[], []]);

    box.calls();
    expect((await succeeds(box.plan(...there))).did).toEqual([]);
    await api.delete("secret/login");
    await succeeds(box.apply(...there));
    expect([(await api.get("secret/login")).data, box.calls()]).toEqual([data, []]);
  },
);
