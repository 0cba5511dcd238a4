import { gunzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { annotated, claim, configMap, crd, customResource, eventually, job, pod, secret } from "../support/index.ts";
import { Failure } from "../../src/model/errors.ts";
import { hook, watched } from "./hooks-support.ts";
import { project, refused, succeeds } from "./stack-support.ts";

const app = (version: number) => configMap("app", { version: String(version) });
const marker = (events: string, policy = "hook-succeeded") => hook(configMap(events), events, policy);
const migrate = (image: string, events = "pre-install,pre-upgrade", policy?: string) =>
  hook(job("migrate", { image, log: "relation users does not exist" }), events, policy);
const posts = (writes: string[]) => writes.flatMap((write) => /^(?:POST|PATCH) (.*)/.exec(write)?.[1] ?? []);

describe.concurrent("hooks", () => {
  test("run at their time and by weight, through install, upgrade, rollback and destroy", async () => {
    const box = await watched();
    const others = [
      hook(configMap("a-heavy"), "pre-install,pre-upgrade", "hook-succeeded", 5),
      hook(configMap("z-light"), "pre-install, Pre-Upgrade", undefined, -5),
      ...["post-install", "post-upgrade", "pre-rollback", "post-rollback", "pre-delete"].map((one) => marker(one)),
      hook(configMap("post-delete"), "post-delete"),
      hook(pod("test"), "test"),
    ];
    const first = [app(1), migrate("app:1"), ...others];
    expect((await box.apply(first)).said).toBe("");
    expect(box.writes().join(", ")).toBe(
      "POST z-light, POST migrate, POST a-heavy, DELETE a-heavy, POST app, POST post-install, DELETE post-install",
    );
    expect((await box.api.get("job/migrate")).status.succeeded).toBe(1);

    const before = box.relay.writes().length;
    expect(await box.plan(first)).toMatchObject({ did: [], writes: false });
    expect((await box.apply(first)).did).toEqual([]);
    expect(box.relay.writes()).toHaveLength(before);
    expect((await box.status()).objects.map(({ id, state }) => `${id.name} ${state}`)).toEqual(
      ["app", "z-light", "migrate"].map((name) => `${name} ready`),
    );

    const second = [app(2), migrate("app:2"), ...others];
    await box.apply(second);
    expect(box.writes().join(", ")).toBe(
      "DELETE z-light, POST z-light, DELETE migrate, POST migrate, POST a-heavy, DELETE a-heavy, PATCH app, POST post-upgrade, DELETE post-upgrade",
    );

    expect((await box.rollback()).said).toBe("");
    expect(posts(box.writes())).toEqual(["pre-rollback", "app", "post-rollback"]);
    expect((await box.plan(first)).did).toEqual([]);

    expect((await box.destroy()).said).toBe("");
    const writes = box.writes();
    expect(writes.slice(0, 4)).toEqual(["POST pre-delete", "DELETE pre-delete", "DELETE app", "POST post-delete"]);
    expect(await box.left()).toEqual([]);
  });

  test("are listed by a plan in every form, masked, and a change to one alone is a change", async () => {
    const box = await project();
    const token = (value: string) => hook(secret("token", { value }), "pre-install,pre-upgrade", "hook-succeeded");
    const rest = [app(1), marker("post-upgrade")];
    const wipe = (image: string) => hook(job("wipe", { image }), "pre-delete");
    await succeeds(box.apply([...rest, wipe("app:1"), token("swordfish")]));

    const { result } = await succeeds(box.plan([...rest, wipe("app:2"), token("marlinspike")], "--out", "saved"));
    expect(result).toMatchObject({ changed: true, summary: { run: 2, record: 1, unchanged: 1 } });
    expect(result.changes.map(({ action, name, hook }) => [action, name, hook])).toEqual([
      ["run", "token", "pre-upgrade"],
      ["unchanged", "app", undefined],
      ["run", "post-upgrade", "post-upgrade"],
      ["record", "wipe", undefined],
    ]);
    const plan = ["plan", "-f", "app.yaml", "--name", "shop"];
    const text = await box.tfk8s([...plan, "--detailed-exitcode", "--markdown-file", "plan.md"]);
    expect(text.code).toBe(2);
    expect(text.stdout).toMatch(/token will be run\n.*\n# pre-upgrade hook\n.*wipe will be recorded.*image: app:2/s);
    expect(text.stdout).toContain("Plan: 2 to run, 1 to record, 1 unchanged.");
    expect(box.read("plan.md")).toMatch(/<b>run<\/b> .*token.* \(pre-upgrade\)/);

    await refused(box.apply([...rest, wipe("app:3"), token("marlinspike")], "--plan", "saved"), "have changed");
    await succeeds(box.apply([...rest, wipe("app:2"), token("marlinspike")], "--plan", "saved"));
    const history = await box.tfk8s(["history", "2", "--name", "shop"]);
    expect(history.stdout).toContain("token was run");
    for (const shown of [text.stdout, box.read("plan.md"), history.stdout])
      expect(shown).not.toMatch(new RegExp(`marlinspike|${btoa("marlinspike")}`));
    expect(await box.api.find("job/wipe")).toBeUndefined();
  });

  test("that fail stop the run with a diagnosis, and run again though nothing is left to write", async () => {
    const box = await watched();
    const objects = (image: string) => [
      app(1),
      marker("pre-install"),
      migrate(image, "post-install", "hook-succeeded,hook-failed"),
      marker("pre-upgrade"),
    ];
    const failed = await box.apply(objects("fail"));
    expect(failed.said).toMatch(/The Job failed.*It is a post-install hook.*relation users does not exist.*--no-hooks/);
    expect(await box.api.find("job/migrate")).toBeUndefined();
    box.writes();

    expect((await box.plan(objects("fail"))).did).toEqual(["run Job/migrate"]);
    expect((await box.apply(objects("fail"))).said).toContain("The Job failed");
    expect(posts(box.writes())).toEqual(["migrate"]);
    expect((await box.apply(objects("app:1"))).said).toBe("");
    expect(posts(box.writes())).toEqual(["pre-install", "migrate"]);
    expect((await box.plan(objects("app:1"))).did).toEqual([]);
  });

  test("that still run when their run is stopped are waited for by the next, and not started anew", async () => {
    const box = await watched();
    const objects = [
      app(1),
      hook(configMap("config"), "pre-install"),
      hook(pod("migrate"), "pre-install", undefined, 1),
    ];
    async function stoppedOnceRunning(): Promise<string[]> {
      const stop = new AbortController();
      const onEvent = ({ pending = [] }) => {
        if (pending.some(({ reason }) => reason === "it is still running"))
          stop.abort(new Failure({ message: "Stopped." }));
      };
      expect((await box.apply(objects, { signal: stop.signal, onEvent })).said).toContain("Stopped.");
      return box.writes();
    }
    expect(await stoppedOnceRunning()).toEqual(["POST config", "POST migrate"]);
    expect(await stoppedOnceRunning()).toEqual([]);
    expect((await box.destroy()).did).toEqual(["delete ConfigMap/config", "delete Pod/migrate"]);
  });

  test("are known to the inventory, and owed, before they are created", async () => {
    const box = await watched();
    const stored: string[] = [];
    const note = async () => {
      const { binaryData } = await box.api.get("cm/tfk8s.shop");
      const { hooksDue, objects } = JSON.parse(
        gunzipSync(Buffer.from(binaryData["inventory.json.gz"], "base64")).toString(),
      );
      stored.push(`${hooksDue}: ${objects.map(({ name }) => name)}`);
    };
    box.relay.rule = ({ write, body }) => (write && body.includes("helm.sh/hook") ? { before: note } : undefined);
    await box.apply([marker("pre-install"), marker("post-install")]);
    expect(stored).toEqual(["pre-install: post-install,pre-install", "post-install: post-install,pre-install"]);
  });

  test("never delete data, a marked object or someone else's", async () => {
    const box = await watched();
    const always = "pre-install,pre-upgrade";
    const hooks = [
      hook(claim("data"), always, "before-hook-creation,hook-succeeded"),
      hook(secret("filled", {}), always),
      hook(configMap("marked"), always),
    ];
    await box.apply([app(1), ...hooks]);
    await box.api.patch("secret/filled", { stringData: { key: "made-by-a-job" } });
    await box.api.patch("cm/marked", { metadata: { annotations: { "tfk8s.io/keep": "true" } } });
    await box.api.create(configMap("theirs"));
    box.writes();

    const more = [app(2), ...hooks, hook(configMap("theirs"), "post-upgrade")];
    expect((await box.apply(more)).said).toContain("1 object already exists outside this stack");
    const invalid = hook(job("bad", {}, { spec: { backoffLimit: -1 } }), "post-upgrade");
    expect((await box.apply([app(2), ...hooks, invalid])).said).toContain("backoffLimit");
    expect((await box.apply([app(2), hook(job("typo"), "pre-upgrad")])).said).toContain("Did you mean pre-upgrade?");
    expect(box.writes()).toEqual([]);

    const { said, events } = await box.apply(more, { adopt: true });
    expect(said).toBe("");
    expect(box.writes()).toEqual(["PATCH app", "PATCH theirs"]);
    expect(events.map(({ text }) => text)).toContain("It stays despite its delete policy, since it holds data.");
  });

  test("that leave the manifests are pruned, except what a chart renders only once", async () => {
    const box = await watched();
    const once = [hook(secret("password"), "pre-install,pre-upgrade"), hook(configMap("seed"), "pre-install")];
    await box.apply([app(1), ...once, hook(configMap("old"), "pre-install,pre-upgrade"), marker("pre-delete")]);
    expect((await box.apply([app(1)])).did).toEqual(["delete ConfigMap/old"]);
    expect((await box.plan([app(1)])).did).toEqual([]);
    expect((await box.destroy()).did).toEqual([
      "delete ConfigMap/app",
      "delete ConfigMap/seed",
      "keep Secret/password",
    ]);
    // The next install of the stack finds its Secret, and needs no --adopt.
    expect((await box.apply([app(1), ...once])).did).toContain("run Secret/password");
  });

  test("that a failed wait holds back are named", async () => {
    const box = await project();
    const { code, said } = await box.apply([job("fails", { image: "fail:1" }), marker("post-install")]);
    expect(code).toBe(1);
    expect(said).toMatch(/have not run, .* ConfigMap\/\S+\/post-install \(post-install\) .* pass --no-wait/);
  });

  test("come after new Namespaces and CRDs, and after what they depend on", async () => {
    const box = await watched({ createNamespace: false });
    const definition = crd(box.cli.group);
    const objects = [
      app(1),
      configMap("needed"),
      configMap("twin"),
      hook(configMap("twin"), "pre-install", "hook-succeeded"),
      definition,
      hook(annotated(customResource(definition, "early"), { "tfk8s.io/depends-on": "cm/needed" }), "pre-install"),
      marker("post-delete"),
    ];
    expect((await box.apply(objects, { createNamespace: true })).said).toBe("");
    expect(posts(box.writes()).slice(4)).toEqual(["early", "app"]);
    expect((await box.plan(objects, { createNamespace: true })).did).toEqual([]);
    expect((await box.destroy()).said).toBe("");
    expect(box.writes().slice(-4)).toEqual([
      "POST post-delete",
      "DELETE post-delete",
      `DELETE ${definition.metadata.name}`,
      `DELETE ${box.cli.namespace}`,
    ]);
  });

  test("for rollback run when a failed apply is put back, and the old migration does not", async () => {
    const box = await watched();
    const hooks = [marker("pre-upgrade"), marker("pre-rollback"), marker("post-rollback")];
    const failing = [app(2), ...hooks, migrate("fail", "post-install,post-upgrade")];
    expect((await box.apply(failing, { rollbackOnFailure: true })).rolledBack).toBe(true);
    await eventually(async () => expect(await box.left()).toEqual([]));

    await box.apply([app(1), ...hooks]);
    box.writes();
    expect((await box.apply(failing, { rollbackOnFailure: true })).rolledBack).toBe(true);
    expect(posts(box.writes())).toEqual(["pre-upgrade", "app", "migrate", "pre-rollback", "app", "post-rollback"]);
    expect((await box.plan([app(1), ...hooks])).did).toEqual([]);
    expect((await box.plan(failing)).did).toContain("run Job/migrate");
  });

  test("for delete come from the revision with their secrets, and hold the destroy back if they fail", async () => {
    const box = await project();
    const cleanUp = hook(secret("clean-up", { shared: "swordfish", own: "marlinspike" }), "pre-delete");
    const check = hook(job("check", { image: "fail" }), "pre-delete", undefined, 1);
    await succeeds(box.apply([secret("db", { password: "swordfish" }), cleanUp, check]));

    const failed = await box.destroy();
    expect([failed.code, failed.did]).toEqual([1, ["run Job/check", "run Secret/clean-up"]]);
    expect((await box.api.get("secret/clean-up")).data).toEqual({
      shared: btoa("swordfish"),
      own: btoa("marlinspike"),
    });
    const { did } = await succeeds(box.destroy("--no-hooks"));
    expect(did).toEqual(["delete Job/check", "delete Secret/db", "keep Secret/clean-up"]);
  });

  test("that an earlier release applied as ordinary objects plan empty, and stay", async () => {
    const box = await watched();
    const objects = [app(1), ...["pre-install", "pre-delete", "test"].map((one) => marker(one))];
    // What that release stored: the objects as ordinary ones, and an inventory with no word of hooks.
    const renamed = (from: string, to: string, value: unknown) =>
      JSON.parse(JSON.stringify(value).replaceAll(from, to));
    await box.apply(renamed("helm.sh/hook", "helm.sh/hoop", objects), { history: 0 });
    for (const { metadata } of objects.slice(1)) {
      const { annotations } = (await box.api.get(`cm/${metadata.name}`)).metadata;
      const removed = Object.fromEntries(Object.keys(annotations).map((key) => [key, null]));
      await box.api.patch(`cm/${metadata.name}`, {
        metadata: { annotations: { ...removed, ...renamed("helm.sh/hoop", "helm.sh/hook", annotations) } },
      });
    }
    box.writes();

    expect((await box.plan(objects)).did).toEqual([]);
    expect((await box.apply(objects)).did).toEqual([]);
    expect((await box.apply([app(2), ...objects.slice(1)])).did).toEqual(["update ConfigMap/app"]);
    expect(box.writes()).toEqual(["PATCH app"]);
    expect((await box.destroy()).did).toContain("run ConfigMap/pre-delete");
    expect(await box.left()).toEqual([]);
  });
});
