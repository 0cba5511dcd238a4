import { describe, expect, test } from "vitest";
import { configMap, firstTimes, service, type Json, type Rule } from "../support/index.ts";
import { isObjectWrite, maps, site, succeeds, unwrapped } from "./faults-support.ts";

describe.concurrent("a controller that writes between every read and write", () => {
  /** It wins every race, since it acts while the run's request is on its way. */
  function meddling(box, change: (turn: number) => Json): Rule {
    let turn = 0;
    return (request) =>
      isObjectWrite(request) ? { before: () => box.api.patch("configmap/busy", change(++turn)) } : undefined;
  }

  test("keeps its fields and cannot starve an update or a deletion", async () => {
    const box = await site();
    await succeeds(box.apply([configMap("busy", { ours: "old", dropped: "old" })]));
    box.relay.rule = meddling(box, (turn) => ({ data: { theirs: `turn ${turn}` } }));
    await succeeds(box.apply([configMap("busy", { ours: "new" })]));
    expect((await box.api.get("configmap/busy")).data).toEqual({ ours: "new", theirs: "turn 3" });
    await succeeds(box.destroy());
    expect(await box.owned()).toEqual([]);
  });

  test("does not get its own writes into a plan", async () => {
    const box = await site();
    // Only a dry run shows that the empty text, for which the server puts a default, is no change.
    const web = (port: number) => [service("web", { spec: { sessionAffinity: "", ports: [{ name: "http", port }] } })];
    await succeeds(box.apply(web(80)));
    let turn = 0;
    const before = () => box.api.patch("service/web", { metadata: { annotations: { theirs: `turn ${++turn}` } } });
    box.relay.rule = ({ query }) => (query.has("dryRun") ? { before } : undefined);

    expect((await succeeds(box.beginWith("plan", web(80)).done)).stdout).toContain("No changes");
    const { stdout } = await succeeds(box.beginWith("plan", web(443)).done);
    expect(stdout).toMatch(/\+ .*port: 443/);
    expect(stdout).not.toContain("turn 2");
    expect(turn).toBe(2);
  });

  test("is outlasted when for a while it sets the very field that the run sets", async () => {
    const box = await site();
    await succeeds(box.apply([configMap("busy", { ours: "old" })]));
    box.relay.rule = meddling(box, (turn) => ({ data: turn < 6 ? { ours: `turn ${turn}` } : {} }));
    await succeeds(box.apply([configMap("busy", { ours: "new" })]));
    expect((await box.api.get("configmap/busy")).data).toEqual({ ours: "new" });
  });

  test("is named as the cause when it never stops setting that field", async () => {
    const box = await site();
    await succeeds(box.apply([configMap("busy", { ours: "old" })]));
    box.relay.rule = meddling(box, (turn) => ({ data: { ours: `turn ${turn}` } }));
    const { code, stderr } = await box.apply([configMap("busy", { ours: "new" })], "--timeout", "2s");
    expect(code).toBe(1);
    expect(unwrapped(stderr)).toMatch(/ConfigMap\/\S+\/busy.*Something else keeps changing it/);
  });

  test.for([
    ["marks it to be kept", { annotations: { "tfk8s.io/keep": "true" } }],
    ["gives it to another stack", { labels: { "tfk8s.io/stack": "other" } }],
  ] as const)("saves an object from deletion if it %s at the last moment", async ([, metadata]) => {
    const box = await site();
    await succeeds(box.apply(maps("busy")));
    box.relay.rule = meddling(box, () => ({ metadata }));
    await succeeds(box.destroy());
    expect([await box.api.exists("configmap/busy"), await box.api.exists(box.copy)]).toEqual([true, false]);
  });

  test("does not lose an object that it put in the place of ours", async () => {
    const box = await site();
    await succeeds(box.apply(maps("busy")));
    const swap = () => box.api.delete("configmap/busy").then(() => box.api.create(configMap("busy", { is: "theirs" })));
    box.relay.rule = firstTimes(1, isObjectWrite, { before: swap });
    await succeeds(box.destroy());
    expect((await box.api.get("configmap/busy")).data).toEqual({ is: "theirs" });
  });
});
