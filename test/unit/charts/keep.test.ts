import { X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { adviceText } from "../../../src/model/advice.ts";
import { warnOfExpiry } from "../../../src/sources/charts/certificates.ts";
import { differingPositions, withGenerated } from "../../../src/sources/charts/generated.ts";
import { withLostKeysKept } from "../../../src/sources/charts/keep.ts";
import { compareSecrets } from "../../../src/sources/charts/lost-secrets.ts";
import type { Json } from "../../support/index.ts";

const stack = { name: "shop", namespace: "store" };
const encoded = (data: Record<string, string>) =>
  Object.fromEntries(Object.entries(data).map(([key, text]) => [key, btoa(text)]));
const secret = (data: Record<string, string>, annotations = {}): Json => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name: "login", annotations },
  data: encoded(data),
});
const configMap = (data: Json): Json => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "config" }, data });

/** The manifests of a chart that gives `first` and then `second`. */
const rendered = (first: Json[], second: Json[]) =>
  first.map((object, i) =>
    withGenerated({ object, source: { file: "shop/a.yaml" }, sensitive: [] }, differingPositions(object, [second[i]])),
  );

async function upgrade(
  chart: (random: string) => Json[],
  live: Json,
  earlier = chart,
  randoms = ["Fresh123", "Again456"],
) {
  const [first, again] = randoms.map(chart) as [Json[], Json[]];
  const view: Json = { stack, live: async (objects: Json[]) => objects.map(() => live) };
  const fresh = { revision: 2, manifests: rendered(first, again), again, crds: [], notes: "", record: null };
  const { render, lost } = await compareSecrets(fresh, rendered(earlier("Old"), earlier("Older")), [], view);
  const { manifests, warning } = withLostKeysKept(render, lost);
  return { lost: lost.map(({ key, fate }) => `${key} ${fate}`), kept: manifests.map(({ object }) => object), warning };
}

describe("an upgrade loses", () => {
  const plain = (random: string) => [secret({ password: random })];
  const live = secret({ password: "Live" });
  const as = (annotations: Json) => (random: string) => [secret({ password: random }, annotations)];

  test.each([
    ["a key that is generated anew", plain, live, ["password regenerated"]],
    ["a generated key that leaves its Secret", () => [secret({ user: "shop" })], live, ["password deleted"]],
    ["a generated key that becomes empty", () => [secret({ password: "" })], live, ["password deleted"]],
    ["the key of a hook that runs", as({ "helm.sh/hook": "pre-upgrade" }), live, ["password regenerated"]],
    ["nothing of a hook that is only for install", as({ "helm.sh/hook": "pre-install" }), live, []],
    ["nothing where the values now give the password", () => [secret({ password: "Chosen" })], live, []],
    ["nothing that the live Secret lacks", plain, secret({}), []],
    ["nothing of a Secret that is never pruned", () => [], as({ "helm.sh/resource-policy": "keep" })("Live")[0], []],
  ])("%s", async (_, chart, held, expected) => {
    expect((await upgrade(chart, held, plain)).lost).toEqual(expected);
  });
});

describe("keeping", () => {
  test("gives what the chart would print with the live password, whatever bytes that has", async () => {
    let seed = 1;
    const next = (below: number) => (seed = (seed * 48271) % 2147483647) % below;
    const text = (length: number, codes: number) =>
      String.fromCharCode(...Array.from({ length }, () => (codes === 256 ? next(256) : 33 + next(codes))));
    for (let round = 0; round < 200; round++) {
      const [before, after, length] = [text(next(20), 94), text(1 + next(20), 94), 6 + next(20)];
      const chart = (random: string) => [
        secret({ url: before + random + after, password: random, twice: `${random} ${random}` }),
        configMap({ bundle: btoa(random) }),
      ];
      const password = text(1 + next(30), 256);
      const live = secret({ url: "old", password, twice: "old" });
      const { kept, warning } = await upgrade(chart, live, chart, [text(length, 94), text(length, 94)]);
      expect(kept).toEqual(chart(password));
      expect(warning).toMatch(/reaches them: Secret\/login \(password\)\.$/);
    }
  });

  test("does not warn of a hook that the upgrade does not run", async () => {
    const hook = (random: string) => ({
      ...configMap({ a: random.toLowerCase() }),
      metadata: { name: "once", annotations: { "helm.sh/hook": "pre-install" } },
    });
    const chart = (random: string) => [secret({ password: random }), hook(random)];
    expect((await upgrade(chart, secret({ password: "Live" }))).warning).toMatch(/Secret\/login \(password\)\.$/);
  });

  test("leaves two keys their own live values although the chart gives them the same", async () => {
    const live = secret({ a: "First", b: "Rotated" });
    expect((await upgrade((random) => [secret({ a: random, b: random })], live)).kept).toEqual([live]);
  });
});

test("a generated certificate gets a warning in its last 30 days", () => {
  const objects = JSON.parse(readFileSync("fixtures/format-1/chart/objects.json", "utf8"));
  const object = objects.find(({ kind }: Json) => kind === "Secret");
  const end = Date.parse(new X509Certificate(atob(object.data["ca.crt"])).validTo);
  const warnings = (daysLeft: number, generated = [["data", "ca.crt"]]) => {
    const said: string[] = [];
    const emit = ({ text, next }: Json) => void said.push(`${text} ${adviceText(next)}`);
    warnOfExpiry(
      [{ object, source: { file: "a" }, sensitive: [], generated }],
      { stack, emit },
      end - daysLeft * 86_400_000,
    );
    return said.join();
  };
  expect([warnings(31), warnings(29, [])]).toEqual(["", ""]);
  expect(warnings(29)).toMatch(/in ca.crt expires on \d{4}-.* pass --rerender and pass --secrets overwrite/);
  expect(warnings(-1)).toContain("expired on");
});
