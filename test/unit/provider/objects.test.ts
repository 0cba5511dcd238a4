import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { withChecksum } from "../../../src/engine/plan/restart.ts";
import { objectToCreate } from "../../../src/merge/apply.ts";
import { flattenLive, flattenManifest } from "../../../src/merge/flatten.ts";
import { normalise } from "../../../src/merge/normalise.ts";
import { patchedFields } from "../../../src/merge/patch-annotation.ts";
import { idOf } from "../../../src/model/object.ts";
import { createProvider } from "../../../src/provider/provider.ts";
import { render } from "../../../src/provider/render.ts";
import { liveKeys, manifestKeys, objectsValue } from "../../../src/provider/stack/objects.ts";
import { desiredStackOf } from "../../../src/provider/stack/plan.ts";
import { refreshedObjects } from "../../../src/provider/stack/read.ts";
import { Dynamic, isUnknown, UNKNOWN, type TfType } from "../../../src/tfplugin/values.ts";
import { hostContext } from "../../support/host.ts";
import {
  configMap,
  crd,
  customResource,
  deployment,
  inNamespace,
  manifest,
  secret,
  service,
} from "../../support/manifests.ts";

const cwd = mkdtempSync(join(tmpdir(), "tfk8s-objects-"));
afterAll(() => rmSync(cwd, { recursive: true }));
const stack = { name: "shop", namespace: "shop" };

/** Plans a file with the variable x. Text is a template, and an object is a plain file. */
async function plan(
  file,
  x,
  { type = "string" as TfType, shown = true, before = undefined, attribute = "vars", create = false } = {},
) {
  const name = typeof file === "string" ? "a.tftpl" : "a.json";
  writeFileSync(join(cwd, name), typeof file === "string" ? file : JSON.stringify(file));
  const host = hostContext({ cwd });
  const call = { ...host, provider: createProvider(host, host.signal), emit: () => undefined, warnings: [] };
  const config = {
    ...stack,
    paths: [name],
    create_namespace: create,
    [attribute]: new Dynamic(["object", { x: type }], { x }),
    show_vars: shown ? ["x"] : [],
  };
  const prior = before ? { ...stack, objects: objectsValue(before.objects) } : null;
  const rendered = await render(call, config);
  const desired = desiredStackOf(call, { prior, config, privateData: { digests: before?.digests } }, rendered);
  return { ...desired, gaps: rendered.gaps };
}

const withData = (data: string) =>
  `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  fixed: same\n  ${data}\n`;
const ofSecret = (data: string) =>
  withData(data).replace("ConfigMap", "Secret").replace("fixed: same", "fixed: c2FtZQ==");
const widget = (rest: string) => `apiVersion: example.test/v1\nkind: Widget\nmetadata: {name: a}\n${rest}\n`;
const annotated = (key: string) => withData("v: a").replace("a}", `a, annotations: {${key}: "\${x}"}}`);
const MAP: TfType = ["map", "string"];
const OBJECT: TfType = ["object", { host: "string" }];

describe.each([true, false])("an unknown variable (shown: %s)", (shown) => {
  test.each<[string, unknown, unknown, TfType, string]>([
    ["in a text", configMap("a", { v: "pre-${var.x}", fixed: "same" }), "real", "string", "data.v"],
    ["in a Secret", secret("a", { v: "${var.x}", fixed: "other" }), "real", "string", "data.v"],
    ["as an object's member", configMap("a", { v: "${var.x.host}" }), { host: "db" }, OBJECT, "data.v"],
    ["in a map's member", configMap("a", { v: "at ${var.x.host}" }), { host: "db" }, MAP, "data.v"],
    ["in a function", withData("v: ${upper(x)}"), "real", "string", "data.v"],
    ["in arithmetic", withData('v: "${x + 1}"'), 2, "number", "data.v"],
    ["in a conditional", withData('v: ${x == "a" ? "b" : "c"}'), "a", "string", "data.v"],
    ["joined", withData('v: ${join(",", x)}'), ["a", "b"], ["list", "string"], "data.v"],
    ["as JSON in a string", withData("v: ${jsonencode(jsonencode({ a = x }))}"), "real", "string", "data.v"],
    ["encoded into a Secret", ofSecret("v: ${base64encode(jsonencode({ a = x }))}"), "real", "string", "data.v"],
    ["as YAML within a text", withData("v: |\n    ${indent(4, yamlencode(x))}"), { a: "b" }, MAP, "data.v"],
    [
      "as a map",
      "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: ${jsonencode(x)}",
      { a: "b" },
      MAP,
      "the object",
    ],
    ["as YAML after a key", widget("spec: ${x}"), '{"a": "b"}', "string", "the object"],
    ["in quotes after a key", widget('spec: "${x}"'), "a", "string", "spec"],
    ["as a block of YAML", widget("spec:\n  ${x}"), "a: b", "string", "the object"],
    ["as indented YAML", widget("spec:\n  - ${indent(4, x)}"), "a: b\nc: d", "string", "the object"],
    ["as YAML beside other keys", withData("${x}"), "a: b", "string", "all"],
    ["as a line of a text", withData("v: |\n    ${x}\n    ${indent(4, x)}"), "real", "string", "data.v"],
    ["in tfk8s.io/ignore", annotated("tfk8s.io/ignore"), "data.v", "string", "the object"],
    ["in helm.sh/hook", annotated("helm.sh/hook"), "test", "string", "all"],
    ["in an if", withData('%{ if x == "a" }v: b%{ endif }'), "a", "string", "all"],
    ["in a loop that try() guards", withData('v: "${try(length([for k in x : k]), 0)}"'), { a: "b" }, MAP, "all"],
    ["in a name", configMap("a-${var.x}"), "real", "string", "all"],
  ])("%s makes no more unknown than it must, and the apply's plan agrees", async (_, file, value, type, expected) => {
    const first = await plan(file, UNKNOWN, { type, shown });
    const second = await plan(file, value, { type, shown });
    const [fields] = Object.values(first.planned);
    const unknown = Object.entries(fields ?? {}).filter(([, text]) => isUnknown(text));
    expect(
      first.gaps.length > 0 ? "all" : isUnknown(fields) ? "the object" : unknown.map(([path]) => path).join(),
    ).toBe(expected);
    expect(second.gaps).toEqual([]);
    if (first.gaps.length > 0 || isUnknown(fields)) return;
    expect(Object.values(second.planned)).toEqual([{ ...(fields as object), [expected]: expect.any(String) }]);
  });
});

describe("the apply's plan repeats what the first plan of an update knew", () => {
  const many = (count: number, text: string) => Object.fromEntries(Array.from({ length: count }, (_, i) => [i, text]));
  const [spelled, long, huge] = ["eu-central-1", "long ".repeat(20), "x".repeat(40_000)];
  const beside = (data: object) => configMap("a", { ...data, v: "${var.x}" });
  const apart = (data: object) => ({ apiVersion: "v1", kind: "List", items: [beside({}), configMap("b", data)] });

  test.each<[string, object, boolean, string, string]>([
    ["becomes text that a manifest spells out", apart({ spelled }), false, "other-value", spelled],
    ["stays such text", apart({ spelled }), false, spelled, spelled],
    ["becomes the text around a reference", beside({ w: `${spelled}/\${var.x}` }), false, "other-value", spelled],
    ["becomes text in a large object", apart(many(300, spelled)), false, "other-value", spelled],
    ["stays text in a large object", apart(many(300, spelled)), false, spelled, spelled],
    ["takes its object past 32 KiB", beside(many(12, long)), true, "small", huge],
    ["keeps its object past 32 KiB", beside({ long }), true, huge, `${huge}y`],
    ["keeps its object a digest", beside(many(12, long)), true, huge, `${huge}y`],
  ])("when an unknown %s", async (_, file, shown, old, value) => {
    const before = await plan(file, old, { shown });
    const first = await plan(file, UNKNOWN, { shown, before });
    const second = await plan(file, value, { shown, before });
    for (const [key, fields] of Object.entries(first.planned)) {
      if (isUnknown(fields)) continue;
      const promised = Object.entries(fields!).map(([path, text]) => [
        path,
        isUnknown(text) ? expect.anything() : text,
      ]);
      expect(second.planned[key]).toEqual(Object.fromEntries(promised));
    }
  });

  test.each<[string, object]>([
    ["a long value", beside({ long })],
    ["many long values", beside(many(12, long))],
    ["a long list", { ...beside({}), kind: "Widget", apiVersion: "example.test/v1", args: [long, "b"] }],
  ])("when an unknown takes an object past 32 KiB that gets %s", async (_, file) => {
    for (const before of [undefined, await plan(beside({}), "small")]) {
      const [first] = Object.values((await plan(file, UNKNOWN, { before })).planned);
      const [second] = Object.values((await plan(file, huge, { before })).planned);
      expect(second).toEqual({ ...(first as object), "data.v": expect.any(String) });
    }
  });

  test("while a copy of a value that a file spells out in a Secret is hidden", async () => {
    const items = [
      secret("s", { literal: "marker-literal", v: "${var.x}" }),
      configMap("b", { a: "marker-literal", spelled }),
    ];
    for (const shown of [true, false]) {
      const { planned } = await plan({ apiVersion: "v1", kind: "List", items }, spelled, { shown });
      expect(planned["ConfigMap/shop/b"]).toEqual({
        apiVersion: "v1",
        "data.a": "(sensitive)",
        "data.spelled": spelled,
      });
    }
  });
});

test("a refresh keeps the items of a list that a large object's annotation has only as a digest", async () => {
  const file = customResource(crd("example.test"), "a", { huge: "x".repeat(40_000), rules: [{ a: "y".repeat(100) }] });
  const desired = await plan(file, "");
  const live = objectToCreate(normalise({ ...desired.manifests[0], object: inNamespace(file, "shop") }), stack);
  const found = [{ id: idOf(live), fields: flattenLive(live, stack, [], hostContext().redactor) }];
  expect(JSON.stringify(desired.planned)).toContain("spec.rules[0].a");
  expect(refreshedObjects(found, "shop", desired.objects, desired.digests).objects).toEqual(desired.objects);
});

test("an unknown that names a list item makes its object unknown", async () => {
  const { planned } = await plan(deployment("web", { env: { "${var.x}": "1" } }), UNKNOWN);
  expect(planned).toEqual({ "Deployment/shop/web": UNKNOWN });
});

describe("a variable that is not shown", () => {
  const loop =
    '%{ for name in x }---\n${jsonencode({ apiVersion = "v1", kind = "ConfigMap", metadata = { name = name }, data = { v = "marker" } })}\n%{ endfor }';

  test("may name objects, unlike a sensitive one", async () => {
    const options = { type: ["list", "string"] as TfType, shown: false };
    expect((await plan(loop, ["a"], options)).planned).toEqual({
      "ConfigMap/shop/a": { apiVersion: "v1", "data.v": "(sensitive)" },
    });
    await expect(plan(loop, ["a"], { ...options, attribute: "sensitive_vars" })).rejects.toThrow("is sensitive");
  });

  test.each([
    ["vars", "${var.x}/db", UNKNOWN],
    ["sensitive_vars", "${var.x}/db", UNKNOWN],
    ["vars_wo", "(sensitive)", "(sensitive)"],
  ])("in %s reads %s, and its change is marked where that can be repeated", async (attribute, text, changed) => {
    const file = configMap("a", { v: "${var.x}/db" });
    const before = await plan(file, "marker-1", { shown: false, attribute });
    const field = async (x) =>
      (await plan(file, x, { shown: false, attribute, before })).planned["ConfigMap/shop/a"]["data.v"];
    expect([await field("marker-1"), await field("marker-2")]).toEqual([text, changed]);
  });
});

test.each([
  ["a workload", deployment("web", { image: "app:${var.x}", env: { A: "1" }, container: { args: ["--a=${var.x}"] } })],
  ["a port from a variable", service("web", { spec: { ports: [{ port: 80, name: "${var.x}" }] } })],
  ["a key from a variable", configMap("a", { "${var.x}": "v" })],
  ["a Secret", secret("a", { v: "${var.x}", empty: "" })],
  ["many fields", configMap("a", { ...Array.from({ length: 300 }, () => "v"), v: "${var.x}" })],
  ["a long value", configMap("a", { long: "x".repeat(50_000), accent: "e\u0301", v: "${var.x}" })],
  ["a large object", configMap("a", { huge: "x".repeat(50_000), long: "y".repeat(100), v: "${var.x}" })],
  [
    "a large object's lists",
    deployment("web", {
      env: { HUGE: "x".repeat(50_000) },
      container: { command: ["y".repeat(100)], args: ["y".repeat(100), "--a=${var.x}"] },
    }),
  ],
  [
    "a custom resource",
    customResource(crd("example.test"), "a", { rules: [{ a: "${var.x}" }, { a: null }], none: {} }),
  ],
])("a refresh of %s gives back what was planned, also after an import", async (_, file) => {
  for (const shown of [true, false]) {
    const desired = await plan(file, "marker-value", { shown });
    const placed = normalise({ ...desired.manifests[0], object: inNamespace(desired.manifests[0].object, "shop") });
    const live = objectToCreate(placed, stack);
    const found = [{ id: idOf(live), fields: flattenLive(live, stack, [], hostContext().redactor) }];
    expect(refreshedObjects(found, "shop", desired.objects, desired.digests).objects).toEqual(desired.objects);

    const imported = refreshedObjects(found, "shop", new Map(), undefined);
    expect([...(await plan(file, "marker-value", { shown, before: imported })).changed]).toEqual([]);
    if (!shown) expect(JSON.stringify([objectsValue(imported.objects), desired.planned])).not.toContain("marker");
  }
});

describe("an update", () => {
  const web = (podAnnotations = "") =>
    `apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web, annotations: {tfk8s.io/restart-on: "cm/a, secret/b"}}\nspec:\n  template:\n    metadata: {labels: {a: b}${podAnnotations}}\n`;

  test.each(["", ", annotations: {}", ", annotations: null", ", annotations: {c: d}"])(
    "does not show the checksum of restart-on as removed (%s)",
    async (podAnnotations) => {
      const desired = await plan(web(podAnnotations), "");
      const [given] = desired.manifests;
      const placed = normalise({ ...given, object: inNamespace(given.object, "shop") });
      const live = objectToCreate(withChecksum({ manifest: placed } as never, "0123").manifest, stack);
      const found = [{ id: idOf(live), fields: flattenLive(live, stack, [], hostContext().redactor) }];
      expect(refreshedObjects(found, "shop", desired.objects, desired.digests).objects).toEqual(desired.objects);
    },
  );

  test("does not show the mode of a patch as added", async () => {
    const desired = await plan(withData("v: a").replace("a}", "a, annotations: {tfk8s.io/mode: patch}}"), "");
    const placed = { ...desired.manifests[0], object: inNamespace(desired.manifests[0].object, "shop") };
    const found = [{ id: idOf(placed.object), patched: true, fields: flattenManifest(patchedFields(placed)) }];
    expect(refreshedObjects(found, "shop", desired.objects, desired.digests).objects).toEqual(desired.objects);
  });

  test("does not show someone else's home namespace as created", async () => {
    const before = await plan(configMap("a"), "");
    expect([...(await plan(configMap("a"), "", { create: true })).changed]).toContain("Namespace/shop");
    expect([...(await plan(configMap("a"), "", { create: true, before })).changed]).toEqual([]);
  });

  test.each([
    ["a", ["Deployment/shop/web", "Job/shop/migrate"]],
    ["other", ["Job/shop/migrate"]],
  ])("of the ConfigMap %s may also change %s", async (name, keys) => {
    const hook = "apiVersion: batch/v1\nkind: Job\nmetadata: {name: migrate, annotations: {helm.sh/hook: pre-upgrade}}";
    const file = [web(), hook, withData("v: ${x}").replace("name: a", `name: ${name}`)].join("\n---\n");
    expect([...(await plan(file, "new", { before: await plan(file, "old") })).mayChangeUnseen]).toEqual(keys);
  });
});

test("an object has one key in a plan and in a refresh, whatever its kind's scope turns out to be", () => {
  const objects = [
    inNamespace(manifest("rbac.authorization.k8s.io/v1", "ClusterRole", "a"), "ignored"),
    manifest("one.test/v1", "Widget", "a"),
    inNamespace(manifest("one.test/v1", "Issuer", "a"), "ignored"),
    ...["one.test", "two.test"].map((group) => inNamespace(manifest(`${group}/v1`, "Gadget", "a"), "shop")),
  ];
  const keys = manifestKeys(objects, "shop", new Set());
  expect(keys).toEqual([
    "ClusterRole/a",
    "Widget/a",
    "Issuer/ignored/a",
    "Gadget.one.test/shop/a",
    "Gadget.two.test/shop/a",
  ]);
  const ids = ["", "shop", "", "shop", "shop"].map((namespace, i) => ({ ...idOf(objects[i]), namespace }));
  expect(liveKeys(ids, "shop", new Set(keys))).toEqual(keys);
});
