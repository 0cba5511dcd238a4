import { existsSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { Failure } from "../../src/model/errors.ts";
import { engineIn } from "../support/engine.ts";
import { configMap, deployment, eventually, sandbox, secret } from "../support/index.ts";

describe.concurrent("one process", () => {
  test("runs two stacks at once over one connection, and an interruption of one leaves the other alone", async () => {
    const box = await sandbox();
    const shop = engineIn(box);
    const stop = new AbortController();
    const stuck = shop
      .stackAt({ name: "stuck" })
      .apply([deployment("slow", { image: "never-ready" })], { signal: stop.signal });
    await eventually(() => box.api.exists("deployment/slow"));

    const running = shop.apply([configMap("settings"), deployment("web")]);
    await eventually(() => box.api.exists("deployment/web"));
    stop.abort(new Failure({ message: "Stopped." }));

    const [stopped, finished] = await Promise.all([stuck, running]);
    expect(stopped).toMatchObject({ did: ["create Deployment/slow"], said: "Stopped." });
    expect(finished).toMatchObject({ did: ["create ConfigMap/settings", "create Deployment/web"], problems: [] });
    expect(JSON.stringify(finished.events)).not.toContain("slow");
    expect(JSON.stringify(stopped.events)).not.toContain("settings");
    expect((await shop.stackAt({ name: "stuck" }).destroy()).did).toEqual(["delete Deployment/slow"]);
    expect(await box.api.exists("deployment/web")).toBe(true);
  });

  test("discovers the APIs once for all refreshes, even if the first of them is interrupted", async () => {
    const box = await sandbox();
    const shop = engineIn(box);
    await shop.apply([configMap("settings")]);
    const stop = new AbortController();
    const refreshes = [{ signal: stop.signal }, {}, {}].map((given) => shop.call(given, shop.stack.refresh));
    stop.abort(new Failure({ message: "Stopped." }));

    const [stopped, ...others] = await Promise.all(refreshes);
    expect(stopped.said).toBe("Stopped.");
    for (const { found } of others) expect(found).toMatchObject([{ id: { name: "settings" } }]);
    expect(others.flatMap(({ events }) => events).filter(({ path }) => path === "/apis")).toHaveLength(1);
  });

  test("does not let one stack's secret mask or change another's objects", async () => {
    const box = await sandbox();
    const shop = engineIn(box);
    const objects = [configMap("settings", { "database-host": "${var.host}" })];
    const given = { sensitiveVars: { host: "db.example.test" } };
    await shop.apply(objects, given);

    const vault = await shop
      .stackAt({ name: "vault" })
      .apply([secret("words", { a: "database-host", b: "an ordinary phrase" })]);
    expect(vault.problems).toEqual([]);
    expect((await shop.apply(objects, given)).did).toEqual([]);
    const { changes } = await shop.plan([...objects, configMap("banner", { text: "an ordinary phrase" })], given);
    expect(changes.find(({ id }) => id.name === "banner").after.data).toEqual({ text: "an ordinary phrase" });
  });

  test("runs one stack twice, and the first run's timeout does not reach the second", async () => {
    const box = await sandbox();
    const shop = engineIn(box, { inventory: { file: true } });
    const first = shop.apply([deployment("web", { image: "never-ready" }), configMap("old")]);
    await eventually(() => box.api.exists("deployment/web"));
    shop.clock.advance(2 * 3_600_000);
    expect((await first).problems).toMatchObject([{ timedOut: true }]);

    expect(await shop.apply([deployment("web")])).toMatchObject({
      did: ["delete ConfigMap/old", "update Deployment/web"],
      problems: [],
    });
    expect([existsSync(box.path(".tfk8s")), existsSync(".tfk8s")]).toEqual([true, false]);
  });

  test("gets a refusal as data, and stops the timeout while a person decides", async () => {
    const box = await sandbox();
    const shop = engineIn(box);
    await box.api.create(configMap("theirs"));
    const objects = [configMap("theirs"), deployment("web")];
    expect(await shop.apply(objects)).toMatchObject({ did: [], said: expect.stringContaining("outside this stack") });

    const approve = ({ confirmations }) => (shop.clock.advance(2 * 3_600_000), confirmations.length === 1);
    expect(await shop.apply(objects, { approve })).toMatchObject({
      did: ["adopt ConfigMap/theirs", "create Deployment/web"],
      problems: [],
    });
  });
});
