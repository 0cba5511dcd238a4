import { createHash } from "node:crypto";
import { describe, expect, it } from "vitest";
import { unpatch } from "../../../src/merge/patch-mode.ts";
import { readLastApplied } from "../../../src/merge/last-applied.ts";
import { driftedPaths } from "../../../src/merge/drift.ts";
import * as k from "./support.ts";

const { applied, created, edited, RECORD } = k;
const recordOf = (object: k.Json): string => object.metadata.annotations[RECORD];
const noise = (seed: number) => createHash("sha256").update(`${seed}`).digest("hex");
const manyKeys = (count: number, key: (i: number) => string) =>
  Object.fromEntries(Array.from({ length: count }, (_, i) => [key(i), "1"]));

describe("the last-applied record", () => {
  it("is the manifest as versioned JSON, whatever the order of its keys", () => {
    expect(recordOf(created(k.configMap("c", { b: "2", a: "1" })))).toBe(
      '{"version":1,"object":{"apiVersion":"v1","data":{"a":"1","b":"2"},"kind":"ConfigMap","metadata":{"name":"c"}}}',
    );
  });

  it("holds a Secret's keys and nothing that depends on its values", () => {
    const [one, other] = ["first-password", "second"].map((password) => created(k.secret("s", { password })));
    expect(JSON.parse(recordOf(one)).object.data).toEqual({ password: "(sensitive)" });
    expect(recordOf(one)).toBe(recordOf(other));
  });

  it("blanks a sensitive value in any kind, and remembers where it was", () => {
    const live = created(k.deployment("web", { env: { MODE: "fast", TOKEN: "t0ps3cret" } }), k.envValue(1));
    const { object, sensitive } = JSON.parse(recordOf(live));
    expect(k.containerOf(object).env.map(({ value }: k.Json) => value)).toEqual(["fast", "(sensitive)"]);
    expect(sensitive).toEqual([
      ["spec", "template", "spec", "containers", { name: "app" }, "env", { name: "TOKEN" }, "value"],
    ]);
  });

  it("hides the keys of a sensitive map or list, and still removes them when they go", () => {
    const map = created(k.configMap("c", { "tenant-a": "1", "tenant-b": "2" }), ["data"]);
    const list = created(k.deployment("web", { env: { TENANT_A: "1", TENANT_B: "2" } }), k.envValue(0).slice(0, -2));
    expect(recordOf(map) + recordOf(list)).not.toMatch(/tenant/i);
    expect(applied(map, k.configMap("c", { "tenant-a": "1" })).data).toEqual({ "tenant-a": "1" });
    const shorter = applied(list, k.deployment("web", { env: { TENANT_B: "2" } }));
    expect(k.containerOf(shorter).env).toEqual([{ name: "TENANT_B", value: "2" }]);
  });

  it("keeps only the shape of a large object, which is enough to remove fields and see drift", () => {
    const large = k.annotated(k.configMap("c", { book: "x".repeat(500_000), note: "y".repeat(100), short: "z" }), {
      "tfk8s.io/depends-on": "configmap/other, ".repeat(9),
    });
    const live = created(large);
    expect(recordOf(live).length).toBeLessThan(500);
    expect(readLastApplied(live)?.object.metadata).toEqual(large.metadata);
    expect(applied(live, k.configMap("c", { short: "z" })).data).toEqual({ short: "z" });
    expect(driftedPaths(live)).toEqual([]);
    expect(driftedPaths(edited(live, ({ data }) => (data.book += "!")))).toEqual(["data.book"]);
  });

  it("is compressed when the keys alone are many", () => {
    const manifest = k.configMap(
      "c",
      manyKeys(20_000, (i) => `setting-${i}`),
    );
    const live = created(manifest);
    expect(recordOf(live)).toMatch(/^{"version":1,"brotli":"/);
    expect(applied(live, manifest)).toBe(live);
    expect(applied(live, k.configMap("c", { a: "1" })).data).toEqual({ a: "1" });
  });

  it("gives way, but for keep marks, when not even the keys fit", () => {
    const live = created(k.annotated(k.configMap("c", manyKeys(8000, noise)), { "tfk8s.io/keep": "true" }));
    expect(readLastApplied(live)?.object).toEqual({ metadata: { annotations: { "tfk8s.io/keep": "true" } } });
  });

  it("is refused when a newer tfk8s wrote it", () => {
    const live = k.annotated(created(k.configMap("c")), { [RECORD]: '{"version":2,"whatever":[]}' });
    expect(() => applied(live, k.configMap("c"))).toThrow(
      "Its tfk8s.io/last-applied annotation was written by a newer tfk8s (format 2; this one reads 1).",
    );
  });

  it.each(["", "{", "[]", '{"version":1}', '{"version":1,"brotli":"AAAA"}'])(
    "removes nothing when it is %j",
    (text) => {
      const live = k.annotated(created(k.configMap("c", { old: "1" })), { [RECORD]: text });
      const result = applied(live, k.configMap("c", { fresh: "2" }));
      expect(result.data).toEqual({ old: "1", fresh: "2" });
      expect(readLastApplied(result)?.object.data).toEqual({ fresh: "2" });
    },
  );
});

// Clusters hold records like these. Never edit them: a new format gets new samples.
describe("a record of version 1", () => {
  const labels = { "tfk8s.io/stack": "app", "tfk8s.io/stack-namespace": "shop" };
  const withRecord = (data: k.Json, text: string) =>
    k.configMap("c", data, { metadata: { labels, annotations: { [RECORD]: text } } });

  it("opens, with each kind of blank", () => {
    const live = withRecord(
      { book: "a long text", tenant: "1", token: "2", plain: "3", theirs: "4" },
      '{"version":1,"object":{"apiVersion":"v1","data":{"(sensitive #875b330760)":"(sensitive)","book":"(omitted #d8898cc4d8)","plain":"3","token":"(sensitive)"},"kind":"ConfigMap","metadata":{"name":"c"}},"sensitive":[["data","(sensitive #875b330760)"],["data","token"]]}',
    );
    expect(readLastApplied(live)?.sensitive).toEqual([
      ["data", "tenant"],
      ["data", "token"],
    ]);
    expect(driftedPaths(live)).toEqual([]);
    expect(applied(live, k.configMap("c", {})).data).toEqual({ theirs: "4" });
  });

  it("opens when compressed", () => {
    const text = '{"version":1,"brotli":"GygAQIzTFfOihHWvRWJY9pZOH2zAAXOBDzJPN8KB4cjVoxkvFyicHA=="}';
    expect(readLastApplied(withRecord({}, text))?.object).toEqual({ data: { a: "1" } });
  });

  it("undoes a patch", () => {
    const live = k.annotated(k.configMap("c", { added: "1", changed: "new" }), {
      "tfk8s.io/patch-402dc67d0d5d":
        '{"version":1,"before":{"data":{"changed":"old"}},"object":{"data":{"added":"1","changed":"new"}},"stack":{"name":"app","namespace":"shop"}}',
    });
    expect(unpatch(live, k.stack)).toEqual(k.configMap("c", { changed: "old" }));
  });
});

describe("a damaged annotation", () => {
  const read = (text: string) => {
    const live = created(k.configMap("c", { a: "1" }));
    live.metadata.annotations[RECORD] = text;
    return readLastApplied(live);
  };

  it.each(["{", "[]", '{"object":{}}', '{"version":"1","object":{}}', '{"version":1,"object":[]}'])(
    "counts as missing: %s",
    (text) => expect(read(text)).toBeUndefined(),
  );

  it("keeps its manifest and its valid sensitive paths when other parts are damaged", () => {
    expect(read('{"version":1,"object":{"a":1},"sensitive":[["a"],[7],"b"],"copies":"c","keyed":0}')).toEqual({
      object: { a: 1 },
      sensitive: [["a"]],
    });
  });
});
