import { randomBytes } from "node:crypto";
import { describe, expect, it } from "vitest";
import { abandonPatch, patchInto, unpatch } from "../../../src/merge/patch-mode.ts";
import * as k from "./support.ts";

const { configMap, containerOf, edited, patched, stack } = k;
const undone = (live: k.Json): k.Json => unpatch(live, stack);

describe("a patch", () => {
  it("leaves no trace where the object is already as it says", () => {
    const live = configMap("c", { a: "1", b: "2" });
    expect(patched(live, k.annotated(configMap("c", { a: "1" }), { "tfk8s.io/mode": "patch" }))).toBe(live);
  });

  it("leaves what someone has changed since", () => {
    const live = patched(configMap("c", { a: "old", b: "old" }), configMap("c", { a: "new", b: "new", c: "new" }));
    const changed = edited(live, ({ data }) => Object.assign(data, { a: "theirs", c: "theirs" }));
    expect(undone(changed)).toEqual(configMap("c", { a: "theirs", b: "old", c: "theirs" }));
  });

  it("restores the owner's latest value after setting the field a second time", () => {
    const live = patched(configMap("c", { a: "first" }), configMap("c", { a: "ours" }));
    const again = patched({ ...live, data: { a: "second" } }, configMap("c", { a: "ours" }));
    expect([again.data.a, undone(again).data.a]).toEqual(["ours", "second"]);
  });

  it("removes a field with null, also when the owner has put it back, and restores it", () => {
    const [original, removal] = [configMap("c", { a: "1", b: "2" }), configMap("c", { a: null })];
    const live = patched(original, removal);
    expect(live.data).toEqual({ b: "2" });
    expect(patched(live, removal)).toBe(live);
    expect(patched({ ...live, data: original.data }, removal).data).toEqual({ b: "2" });
    expect(undone(live)).toEqual(original);
  });

  it("takes a blank block for no request", () => {
    const live = configMap("c", { a: "1" }, { metadata: { labels: { theirs: "x" } } });
    expect(patched(live, configMap("c", null, { metadata: { labels: null } }))).toBe(live);
  });

  it("gives back the valueFrom that its value displaced", () => {
    const variable = { name: "A", valueFrom: { fieldRef: { fieldPath: "metadata.name" } } };
    const original = k.daemonSet("d", { container: { env: [variable] } });
    const live = patched(original, k.daemonSet("d", { env: { A: "1" } }));
    expect(containerOf(live).env).toEqual([{ name: "A", value: "1" }]);
    expect(undone(live)).toEqual(original);
  });

  it("stores no secret, so an overwritten one does not come back", () => {
    const live = patched(
      k.manifest("v1", "Secret", "s", { data: { a: "b2xk" } }),
      k.secret("s", { a: "new", b: "add" }),
    );
    expect(JSON.stringify(live.metadata)).not.toMatch(/b2xk|bmV3|YWRk/);
    expect(undone(live).data).toEqual({ a: "bmV3" });
  });

  it("does not store a value that its owner's record calls sensitive", () => {
    const owned = k.created(configMap("c", { token: "t0ps3cret" }), ["data", "token"]);
    const live = patchInto(owned, k.from(configMap("c", { token: "plain" })), { name: "other", namespace: "shop" });
    expect(JSON.stringify(live)).not.toContain("t0ps3cret");
  });

  it("is undone apart from another stack's", () => {
    const other = { name: "app", namespace: "elsewhere" };
    const both = patchInto(
      patched(configMap("c", {}), configMap("c", { a: "1" })),
      k.from(configMap("c", { b: "2" })),
      other,
    );
    expect([undone(both).data, unpatch(both, other).data]).toEqual([{ b: "2" }, { a: "1" }]);
  });

  it("leaves its fields when it is abandoned", () => {
    const live = patched(configMap("c", { a: "1" }), configMap("c", { a: "2" }));
    expect(abandonPatch(live, stack)).toEqual(configMap("c", { a: "2" }));
  });

  it("restores a large value, and is refused where it could not", () => {
    const original = configMap("c", { a: "line\n".repeat(100_000) });
    expect(undone(patched(original, configMap("c", { a: "other\n".repeat(100_000) })))).toEqual(original);
    const incompressible = configMap("c", { a: randomBytes(300_000).toString("base64") });
    expect(() => patched(incompressible, configMap("c", { a: "1" }))).toThrow("could not be undone");
  });
});
