import { adviceText } from "../../../src/model/advice.ts";
import { describe, expect, test } from "vitest";
import { KEEP, leaves, ownedBy, planFor, stays, theirs } from "./world.ts";

const many = (count: number, make, prefix: string) => Array.from({ length: count }, (_, i) => make(`${prefix}-${i}`));
const old = (count: number) => many(count, leaves, "ConfigMap/home/old");
const asked = (...given: Parameters<typeof planFor>) => planFor(...given).confirmations[0];
const tokenOf = (...given: Parameters<typeof planFor>): string =>
  /--allow-delete (\w+)/.exec(adviceText(asked(...given)!.next!))![1]!;
const others = many(3, stays, "ConfigMap/home/stays");

describe("pruning most of a stack", () => {
  test.each([
    [2, 1, false],
    [3, 3, false],
    [3, 2, true],
    [50, 50, false],
    [51, 50, true],
  ])("%i deleted beside %i that stay needs consent: %s", (deleted, staying, needed) => {
    expect(asked([...old(deleted), ...many(staying, stays, "ConfigMap/home/stays")]) !== undefined).toBe(needed);
  });

  test("is measured against the stack as it was, so new objects do not hide it", () => {
    const steps = {
      new: { action: "create" },
      found: { action: "adopt" },
      patched: { action: "update", patches: true },
      vanished: { action: "create", reasons: [{ type: "deleted-outside" }] },
    };
    const objects = [
      ...old(3),
      leaves("Secret/home/kept", KEEP),
      ...Object.keys(steps).map((name) => stays(`Secret/home/${name}`)),
    ];
    expect(asked(objects, { steps })?.message).toContain("3 of the stack's 5 objects");
  });

  test("names every claim, however many other objects it leaves out", () => {
    const claims = many(25, String, "PersistentVolumeClaim/home/data");
    expect(asked([...old(30), ...claims.map((name) => leaves(name))])?.details).toEqual(
      expect.arrayContaining([...claims, "10 more"]),
    );
  });
});

test("pruning a StatefulSet needs consent only if its claims go with it, and says how to save them", () => {
  const set = (whenDeleted: string) =>
    leaves("StatefulSet.apps/home/db", { spec: { persistentVolumeClaimRetentionPolicy: { whenDeleted } } });
  expect(asked([set("Delete"), ...others])?.message).toContain(
    "a StatefulSet with whenDeleted: Delete, takes them along",
  );
  expect(asked([set("Retain"), ...others])).toBeUndefined();
  const claim = theirs("PersistentVolumeClaim/home/data", ownedBy("StatefulSet.apps/home/db"));
  expect(adviceText(asked([set("Retain"), claim, ...others])!.next!)).toContain(
    "To save what would go with one, annotate that with tfk8s.io/keep=true.",
  );
});

describe("a change of namespace", () => {
  const objects = [leaves("ConfigMap/staging/old"), stays("ConfigMap/prod/a")];

  test.each(["create", "adopt"])("needs consent when one is left and another entered by %s", (action) => {
    expect(asked(objects, { steps: { a: { action } } })?.details).toEqual(["ConfigMap/staging/old"]);
  });

  test.each(["prod", "staging"])("needs none when the stack was and stays in %s", (namespace) => {
    expect(
      asked([...objects, stays(`ConfigMap/${namespace}/b`)], { steps: { a: { action: "create" } } }),
    ).toBeUndefined();
  });
});

test("destroy needs no further consent for the stack's own objects", () => {
  expect(
    asked([...old(5), leaves("Namespace/home"), leaves("PersistentVolumeClaim/home/data")], { destroy: true }),
  ).toBeUndefined();
});

describe("the token", () => {
  const [space, volume] = [leaves("Namespace/old"), leaves("PersistentVolume/data")];
  const token = tokenOf([space, volume, ...others]);

  test("covers its set in any order", () => {
    expect(asked([...others, volume, space], { tokens: [token] })).toBeUndefined();
  });

  test("covers no other set, stack, incarnation or contents", () => {
    const sets = [
      [space],
      [space, volume, leaves("Namespace/more")],
      [space, leaves("PersistentVolume/data", { metadata: { uid: "later" } })],
      [space, volume, theirs("Secret/old/theirs")],
    ];
    const elsewhere = tokenOf([space, volume, ...others], { on: { name: "shop", namespace: "other" } });
    expect(new Set([token, elsewhere, ...sets.map((set) => tokenOf([...set, ...others]))]).size).toBe(6);
  });

  test("stands for what --allow-delete does not name", () => {
    expect(asked([space, volume, ...others], { allow: ["old"] })?.details).toEqual(["PersistentVolume/data"]);
    expect(asked([space, volume, ...others], { allow: ["old", "data"] })).toBeUndefined();
  });
});
