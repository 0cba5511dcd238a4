import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { brotliDecompressSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { engineIn } from "../support/engine.ts";
import {
  annotated,
  configMap,
  crd,
  customResource,
  deployment,
  eventually,
  inNamespace,
  job,
  manifest,
  namespace,
  secret,
  startRelay,
  statefulSet,
  type Json,
} from "../support/index.ts";
import { killedAfter, maps, site } from "./faults-support.ts";
import { project, refused, succeeds, type Project } from "./stack-support.ts";

const on = (box: Project, command: string, ...args: string[]) => box.json([command, ...args, "--name", "shop"]);
const revisionsOf = async (box: Project): Promise<Json[]> => (await succeeds(on(box, "history"))).result.revisions;
const partsIn = ({ api }: Pick<Project, "api">) => api.list("secret", { labelSelector: "tfk8s.io/history" });
const textOf = (parts: Json[]) =>
  parts.map(({ data }) => brotliDecompressSync(Buffer.from(data["revision.json.br"], "base64"))).join();
const version = (n: number | string) => configMap("settings", { version: String(n) });
const containerOf = async ({ api }: Project) => (await api.get("deployment/web")).spec.template.spec.containers[0];

describe.concurrent("a stack's history", () => {
  test("gets a revision for each change, shows its diffs, and goes with destroy", async () => {
    const box = await project();
    Object.assign(box.env, { GITHUB_ACTOR: "release-bot", GITHUB_SHA: "0123456789abcdef" });
    await succeeds(box.apply([version(1), configMap("old"), configMap("stays")]));
    const second = [version(2), configMap("new"), configMap("stays")];
    await succeeds(box.apply(second));

    const relay = await startRelay(box);
    await succeeds(box.apply(second, "--kubeconfig", relay.kubeconfig, "--inventory", "other.json"));
    expect(relay.requests.filter(({ path, write }) => write || /tfk8s\.shop\./.test(path))).toEqual([]);

    const common = { outcome: "succeeded", user: "release-bot", commit: "0123456789abcdef" };
    expect(await revisionsOf(box)).toMatchObject([
      { ...common, revision: 1, summary: { create: 3 } },
      { ...common, revision: 2, summary: { create: 1, update: 1, delete: 1 } },
    ]);
    const { stdout } = await box.tfk8s(["history", "2", "--name", "shop"]);
    expect(stdout).toMatch(/^2 +\S+Z +succeeded +release-bot +0123456 +1 created, 1 updated, 1 deleted$/m);
    expect(stdout).toMatch(
      /new was created.*settings was updated.*- +version: "1"\n\+ +version: "2".*old was deleted/s,
    );
    expect((await box.tfk8s(["history", "2", "--name", "shop", "-o", "markdown"])).stdout).toContain("```diff");
    await refused(on(box, "history", "7"), "has no revision 7", "those that are kept: 1, 2");

    await succeeds(box.destroy());
    expect(await box.api.list("configmap", { fieldSelector: "metadata.name!=kube-root-ca.crt" })).toEqual([]);
    expect(await partsIn(box)).toEqual([]);
  });

  test("keeps another namespace's secrets there, needs every part for a rollback, and deletes all with destroy", async () => {
    const box = await project();
    const [made, theirs] = [`${box.namespace}-made`, `${box.namespace}-theirs`];
    await box.api.create(namespace(theirs));
    const release = (n: number) => [
      namespace(made),
      inNamespace(secret("database", { password: `made-marker-${n}` }), made),
      inNamespace(configMap("settings", { url: "db://${var.token}@db", n: String(n) }), theirs),
    ];
    for (const n of [1, 2]) await succeeds(box.apply(release(n), "--sensitive-var", "token=theirs-marker"));
    const [home, inMade, inTheirs] = await Promise.all(
      [box.namespace, made, theirs].map((name) => partsIn({ api: box.api.in(name) })),
    );
    expect(textOf(home)).not.toMatch(new RegExp(`-marker|${btoa("made-marker-1")}`));
    expect(textOf(inMade)).toContain(btoa("made-marker-1"));
    expect(textOf(inTheirs)).toContain("theirs-marker");

    await box.api.delete(inMade[0]);
    const lacking = `Secret/${made}/${inMade[0].metadata.name} does not exist`;
    await refused(on(box, "rollback", "--yes", "--secrets", "overwrite"), "Revision 1 cannot be read whole", lacking);
    await succeeds(box.destroy());
    expect([await box.api.exists(`namespace/${made}`), await partsIn({ api: box.api.in(theirs) })]).toEqual([
      false,
      [],
    ]);
  });

  test("is listed for the view role, which can also plan but not read a revision", async () => {
    const box = await project();
    await succeeds(box.apply([version(1)]));
    const user = await box.cluster.newUser();
    await user.grant("view", box.namespace);
    const as = ["--kubeconfig", box.cluster.writeKubeconfig({ token: user.token, namespace: box.namespace })];
    expect((await succeeds(on(box, "history", ...as))).result.revisions).toHaveLength(1);
    expect((await succeeds(box.plan([version(2)], ...as))).did).toEqual(["update ConfigMap/settings"]);
    await refused(on(box, "history", "1", ...as), "cannot be read", "use credentials that may read those");
  });

  test("warns of a revision that a quota refuses, and still rolls back to the one before it", async () => {
    const box = await project();
    for (const n of [1, 2]) await succeeds(box.apply([version(n)]));
    await box.api.create(manifest("v1", "ResourceQuota", "few", { spec: { hard: { secrets: "2" } } }));
    await eventually(async () => (await box.api.get("resourcequota/few")).status.used?.secrets === "2");
    expect((await succeeds(box.apply([version(3)]))).said).toMatch(/Revision 3 could not be stored .* exceeded quota/);
    expect((await box.tfk8s(["history", "--name", "shop"])).stdout).toContain("1 updated (not stored)");
    await succeeds(on(box, "rollback", "--yes"));
    expect((await box.api.get("configmap/settings")).data.version).toBe("2");
    await refused(on(box, "rollback", "3", "--yes"), "Its run could not store it.");
  });

  test("does not let destroy run an outdated delete hook in place of one whose revision is lost", async () => {
    const box = await project();
    const hook = (text: string) => annotated(configMap("farewell", { text }), { "helm.sh/hook": "pre-delete" });
    for (const n of [1, 2]) await succeeds(box.apply([version(n), hook(String(n))]));
    const newest = (await partsIn(box)).find(({ metadata }) => metadata.name.startsWith("tfk8s.shop.2-"));
    await box.api.delete(`secret/${newest.metadata.name}`);
    await refused(on(box, "destroy", "--yes"), "Revision 2", "--no-hooks");
    expect((await box.api.get("configmap/settings")).data).toEqual({ version: "2" });
  });

  test("counts what an interrupted run did, and the list of stacks says how it ended", async () => {
    const box = await site();
    const held = annotated(configMap("held"), { "tfk8s.io/depends-on": "deployment/web" });
    const running = box.beginWith("apply", [deployment("web", { image: "never-ready" }), held]);
    await eventually(() => /created +Deployment/.test(running.output.stderr));
    running.child.kill("SIGINT");
    await running.done;
    expect((await box.begin("history").done).stdout).toMatch(/interrupted .* 1 created$/m);
    expect((await box.tfk8s(["status", "-n", box.namespace])).stdout).toMatch(/^shop +\S+ +2 +no +interrupted$/m);
  });

  test("keeps as many as it is told to, the last good one among them", async () => {
    const box = await project();
    const kept = async () => [
      (await revisionsOf(box)).map(({ revision, outcome }) => `${revision} ${outcome}`),
      (await partsIn(box)).length,
    ];
    await succeeds(box.apply([version(1)]));
    for (const n of [2, 3, 4]) await box.apply([version(n), job(`bad-${n}`, { image: "job-fails" })], "--history", "2");
    expect(await kept()).toEqual([["1 succeeded", "4 failed"], 2]);
    await succeeds(
      box.apply(
        [version(5), ...[2, 3].map((n) => job(`bad-${n}`, { image: "job-fails" }))],
        "--history",
        "1",
        "--no-wait",
      ),
    );
    expect(await kept()).toEqual([["5 succeeded"], 1]);
    await succeeds(box.apply([version(6)], "--history", "0", "--no-prune"));
    expect(await kept()).toEqual([[], 0]);
    await refused(on(box, "rollback", "--yes"), "nothing to go back to");
  });

  test("spreads a large revision over several Secrets", async () => {
    const box = await project();
    const large = () => ["a", "b"].map((name) => configMap(name, { text: randomBytes(500_000).toString("base64") }));
    const first = large();
    await succeeds(box.apply(first));
    expect(await partsIn(box)).toHaveLength(2);
    await succeeds(box.apply(maps("a", "b")));
    await succeeds(on(box, "rollback", "--yes"));
    expect((await box.api.get("configmap/b")).data.text === first[1].data.text).toBe(true);
  });

  test("stays usable when a run is killed after any of its writes", async () => {
    const box = await site();
    const run = (...args: string[]) =>
      box.tfk8s([...args, "--name", "shop", "--kubeconfig", box.relay.kubeconfig, "-o", "json"]);
    expect((await box.apply([version("good")], "--history", "2")).code).toBe(0);
    let writes = 0;
    for (let killed = true; killed;) {
      killed = await killedAfter(box.relay, ++writes, () =>
        box.beginWith("apply", [version(writes), configMap("extra")], "--history", "2"),
      );
      await box.ageLock();
      const { code, stderr } = await run("rollback", "--yes");
      expect(code, stderr).toBe(0);
      expect([(await box.api.get("configmap/settings")).data.version, await box.owned()]).toEqual([
        "good",
        ["ConfigMap/settings"],
      ]);
      expect((await box.apply([version("between")], "--history", "2")).code).toBe(0);
      expect((await box.apply([version("good")], "--history", "2")).code).toBe(0);
      expect([JSON.parse((await run("history")).stdout).revisions.length, (await partsIn(box)).length]).toEqual([2, 2]);
    }
    expect(writes).toBeGreaterThan(5);
  });
});

describe.concurrent("rollback", () => {
  const release = (image: string, args: string[], host = "db", more = {}) => [
    secret("database", { password: "${var.password}", ...more }),
    deployment("web", { image, env: { URL: "db://shop:${var.password}@" + host }, container: { args } }),
  ];
  const key = "--key=${var.password}";
  const password = (text: string) => ["--sensitive-var", `password=${text}`, "--no-wait"];

  test("names the hidden values that it would change, and keeps or overwrites them as told", async () => {
    const box = await project();
    await succeeds(box.apply(release("app:1", ["--level=1", key]), ...password("first-marker")));
    const second = [...release("app:2", [key, "--level=2"], "bad", { added: "added-marker" }), configMap("extra")];
    await succeeds(box.apply(second, ...password("second-marker")));
    box.write({ ".tfk8s": null });

    const container = "spec.template.spec.containers[app]";
    const fields = ["data.added", "data.password", `${container}.args`, `${container}.env[URL]`];
    const refusal = await refused(on(box, "rollback", "--no-wait"), "- image: app:2", "+ image: app:1", ...fields);
    const [overwrite, keep] = refusal.result.errors[0].commands;
    expect([overwrite, keep]).toEqual(
      ["overwrite", "keep"].map((one) => expect.stringContaining(`--yes --secrets ${one}`)),
    );

    const kept = await succeeds(box.paste({ ...refusal, command: keep }));
    expect(kept.did).toEqual(["delete ConfigMap/extra", "update Deployment/web"]);
    expect(kept.result.keptSecrets.flatMap(({ fields }) => fields).sort()).toEqual(fields);
    expect(await containerOf(box)).toMatchObject({
      image: "app:1",
      args: ["--key=second-marker", "--level=2"],
      env: [{ value: "db://shop:second-marker@bad" }],
    });
    expect((await revisionsOf(box)).at(-1)).toMatchObject({ revision: 3, rollbackTo: 1, outcome: "succeeded" });
    const plan = await box.tfk8s(["plan", "-f", "app.yaml", "--name", "shop", ...password("second-marker")]);
    expect(plan.stdout).toMatch(/The stack was rolled back to revision 1, by \S+ at \S+Z\./);

    const restored = await succeeds(on(box, "rollback", "--yes", "--secrets", "overwrite", "--no-wait"));
    expect(await containerOf(box)).toMatchObject({
      args: ["--level=1", "--key=first-marker"],
      env: [{ value: "db://shop:first-marker@db" }],
    });
    expect((await box.api.get("secret/database")).data).toEqual({ password: btoa("first-marker") });
    const shown = await Promise.all(["1", "2", "3", "4"].map((n) => box.tfk8s(["history", n, "--name", "shop"])));
    const printed = [refusal.said, kept.said, restored.said, ...shown.map(({ stdout }) => stdout)].join();
    for (const text of ["-marker", btoa("first-marker"), btoa("second-marker")]) expect(printed).not.toContain(text);
  });

  test("needs only --yes if no hidden value changes, or if one only comes back", async () => {
    const box = await project();
    const pruned = secret("old", { token: "gone-marker" });
    await succeeds(box.apply([...release("app:1", ["--level=1", key]), pruned], ...password("same-marker")));
    await succeeds(box.apply(release("app:2", [key, "--new", "--level=2"]), ...password("same-marker")));
    await refused(on(box, "rollback"), "pass --yes");
    await succeeds(on(box, "rollback", "--yes", "--no-wait"));
    expect((await containerOf(box)).args).toEqual(["--level=1", "--key=same-marker"]);
    expect((await box.api.get("secret/old")).data).toEqual({ token: btoa("gone-marker") });
  });

  test("asks before it prunes a Secret, and leaves it when told to keep", async () => {
    const box = await project();
    await succeeds(box.apply([version(1)]));
    await succeeds(box.apply([version(2), secret("added", { token: "new-marker" })]));
    await refused(on(box, "rollback", "--yes"), "Secret/", "data.token", "--secrets keep");
    expect((await succeeds(on(box, "rollback", "--yes", "--secrets", "keep"))).did).toEqual([
      "update ConfigMap/settings",
    ]);
    expect((await succeeds(on(box, "rollback", "--yes", "--secrets", "overwrite"))).did).toEqual([
      "delete Secret/added",
    ]);
  });

  test("shows and restores an image whose tag a Secret holds too, also when it keeps that Secret", async () => {
    const box = await project();
    for (const tag of ["2027.01.1", "2027.01.2"])
      await succeeds(
        box.apply([secret("env", { RELEASE: tag }), deployment("web", { image: `shop:${tag}` })], "--no-wait"),
      );
    const { said } = await succeeds(on(box, "rollback", "--yes", "--secrets", "keep", "--no-wait"));
    expect(said).toContain("- image: shop:2027.01.2 + image: shop:2027.01.1");
    expect((await containerOf(box)).image).toBe("shop:2027.01.1");
  });

  test("goes on to the same revision after a timeout, however short the history", async () => {
    const box = await project();
    for (const image of ["never-ready", "buggy"])
      await succeeds(box.apply([deployment("web", { image })], "--no-wait", "--history", "2"));
    expect((await on(box, "rollback", "--yes", "--timeout", "1s")).result.errors).toMatchObject([{ timedOut: true }]);
    expect((await succeeds(on(box, "rollback", "--yes", "--no-wait"))).said).toContain("Going back to revision 1");
    expect((await containerOf(box)).image).toBe("never-ready");
  });

  test("replaces the broken Pod that a StatefulSet would wait for", async () => {
    const box = await project();
    await succeeds(box.apply([statefulSet("db")]));
    await succeeds(box.apply([statefulSet("db", { image: "app:crash" })], "--no-wait"));
    await eventually(async () => JSON.stringify(await box.api.list("pod")).includes("CrashLoopBackOff"));
    expect((await succeeds(on(box, "rollback", "--yes"))).said).toContain("Pod db-0 was not ready and held up");
  });

  test("replaces a Pod of the bad release that breaks only while the rollback waits", async () => {
    const box = await project();
    const db = (image: string) => statefulSet("db", { image }, { spec: { replicas: 2 } });
    const breakPod = (name: string) =>
      box.api.setStatus(`pod/${name}`, { conditions: [{ type: "Ready", status: "False" }] });
    await succeeds(box.apply([db("app:good")]));
    await succeeds(box.apply([db("app:bad")]));
    await box.api.patch("pod/db-1", { metadata: { finalizers: ["example.test/hold"] } });
    const rollingBack = on(box, "rollback", "--yes");
    await eventually(async () => (await box.api.get("pod/db-1")).metadata.deletionTimestamp !== undefined);
    await breakPod("db-0");
    await box.api.patch("pod/db-1", { metadata: { finalizers: null } });
    expect((await succeeds(rollingBack)).said).toContain("Pod db-0 was not ready and held up");
  });

  test("replaces a broken Pod also when an earlier rollback, which did not wait, has written the StatefulSet", async () => {
    const box = await project();
    await succeeds(box.apply([statefulSet("db")]));
    await succeeds(box.apply([statefulSet("db", { image: "app:crash" })], "--no-wait"));
    await eventually(async () => JSON.stringify(await box.api.list("pod")).includes("CrashLoopBackOff"));
    await succeeds(on(box, "rollback", "--yes", "--no-wait"));
    expect((await succeeds(on(box, "rollback", "1", "--yes"))).said).toContain("Pod db-0 was not ready and held up");
  });

  test("does not run a finished Job again, nor wait for it", async () => {
    const box = await project();
    const release = (n: number) => [
      job(`migrate-${n}`),
      annotated(version(n), { "tfk8s.io/depends-on": `job/migrate-${n}` }),
    ];
    await succeeds(box.apply(release(1)));
    await succeeds(box.apply(release(2)));
    expect((await succeeds(on(box, "rollback", "--yes"))).did).toEqual([
      "delete Job/migrate-2",
      "update ConfigMap/settings",
    ]);
  });

  test("leaves a CRD whose earlier form would lose what is stored", async () => {
    const box = await project();
    const withFields = (...names: string[]) => {
      const definition = crd(box.group);
      const spec = { type: "object", properties: Object.fromEntries(names.map((name) => [name, { type: "string" }])) };
      definition.spec.versions[0].schema.openAPIV3Schema = { type: "object", properties: { spec } };
      return definition;
    };
    await succeeds(box.apply([version(1), withFields("size")]));
    await succeeds(box.apply([version(2), withFields("size", "colour")]));
    await eventually(() =>
      box.api.send(
        "POST",
        `/apis/${box.group}/v1/namespaces/${box.namespace}/widgets?fieldValidation=Strict`,
        customResource(withFields(), "theirs", { colour: "red" }),
      ),
    );
    const { did, said } = await succeeds(on(box, "rollback", "--yes"));
    expect(did).toEqual(["update ConfigMap/settings"]);
    expect(said).toContain("that definition would drop spec.colour from Widget/");
    await box.api.delete(withFields());
  });

  test("leaves an object whose earlier version its CRD no longer serves", async () => {
    const box = await project();
    const [first, second] = [crd(box.group), crd(box.group)];
    const [v1] = first.spec.versions;
    second.spec.versions = [
      { ...v1, served: false, storage: false },
      { ...v1, name: "v2" },
    ];
    const widget = customResource(first, "one");
    await succeeds(box.apply([version(1), first, widget], "--no-wait"));
    await succeeds(box.apply([version(2), second, { ...widget, apiVersion: `${box.group}/v2` }], "--no-wait"));
    const { did, said } = await succeeds(on(box, "rollback", "--yes"));
    expect(did).toEqual(["update ConfigMap/settings"]);
    expect(said).toContain(`one: It is not rolled back, because ${box.group}/v1 is no longer served.`);
    await box.api.delete(second);
  });
});

test("a value that becomes sensitive is not shown in the earlier revisions, which can still be rolled back to", async () => {
  const box = await project();
  const shop = engineIn(box);
  const settings = (n: number) =>
    configMap("settings", { n: String(n), pin: "${var.pin}", url: `db://shop:\${var.token}@db-${n}` });
  const vars = { pin: "p1n-x", token: "token-marker" };
  await shop.apply([settings(1), configMap("moved", { password: "moved-marker" })], { vars });
  await shop.apply([settings(2), configMap("moved", { password: "moved-marker", more: "x" })], { vars });
  await shop.apply([settings(2), configMap("moved"), secret("moved", { password: "moved-marker" })], {
    sensitiveVars: vars,
  });

  const shown = await Promise.all(["1", "2", "3"].map((n) => box.tfk8s(["history", n, "--name", "shop"])));
  const { said } = await succeeds(on(box, "rollback", "1", "--yes", "--secrets", "overwrite"));
  expect(shown[0].stdout).toContain('"n": "1"');
  expect([said, ...shown.map(({ stdout }) => stdout)].join()).not.toMatch(/-marker|p1n-x/);
  expect((await box.api.get("configmap/settings")).data).toEqual({
    n: "1",
    pin: "p1n-x",
    url: "db://shop:token-marker@db-1",
  });
  expect((await box.api.get("configmap/moved")).data).toEqual({ password: "moved-marker" });
});

// The fixture holds what release 0.2.0 left after three applies: with a Secret "pruned", without it, with a new password.
test("revisions that release 0.2.0 stored are listed, restored without their hidden values, and dropped in turn", async () => {
  const box = await project({ createNamespace: false });
  const fixture = (name: string) =>
    readFileSync(new URL(`../../fixtures/format-1/history/${name}`, import.meta.url), "utf8");
  const api = box.api.in("history-one");
  await api.create(namespace("history-one"));
  for (const object of JSON.parse(fixture("objects.json"))) await api.create(object, { manager: "tfk8s" });
  const run = (args: string, env = {}) =>
    box.json([...args.split(" "), "--name", "shop", "-n", "history-one"], { env });
  const oldParts = async () => (await api.list("configmap", { labelSelector: "tfk8s.io/history" })).length;

  expect((await succeeds(run("history"))).result.revisions).toMatchObject([1, 2, 3].map((revision) => ({ revision })));
  expect((await succeeds(run("history 2"))).did).toEqual(["delete Secret/pruned", "update ConfigMap/settings"]);
  for (const choice of ["", " --secrets overwrite"])
    await refused(
      run(`rollback --yes${choice}`),
      "database: data.password",
      "settings: data.url",
      "pass --secrets keep",
    );

  const variable = "TFK8S_VAR_Secret_history_one_pruned_data_token";
  await refused(run("rollback 1 --yes --secrets keep"), `data.token: ${variable}`);
  const { result } = await succeeds(run("rollback 1 --yes --secrets keep", { [variable]: "supplied" }));
  expect(result.keptSecrets.map(({ name }) => name).sort()).toEqual(["database", "settings"]);
  expect((await api.get("configmap/settings")).data).toEqual({ release: "1", url: "db://shop:second-made-up@db" });
  expect((await api.get("secret/pruned")).data).toEqual({ token: btoa("supplied") });
  expect(await oldParts()).toBe(3);

  await succeeds(run("rollback 3 --yes --secrets keep --history 3"));
  expect(await oldParts()).toBe(1);
  expect((await succeeds(run("destroy --yes"))).did).toContain("run Secret/clean-up");
  expect([await oldParts(), await partsIn({ api })]).toEqual([0, []]);
  await api.delete("namespace/history-one");
});
