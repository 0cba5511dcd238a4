// Terraform plans again during the apply, and fails with "inconsistent final plan" if a known value has changed.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { Failure } from "../../../src/model/errors.ts";
import { createProvider } from "../../../src/provider/provider.ts";
import { render } from "../../../src/provider/render.ts";
import { objectsValue } from "../../../src/provider/stack/objects.ts";
import { desiredStackOf } from "../../../src/provider/stack/plan.ts";
import { Dynamic, isTfObject, isUnknown, UNKNOWN } from "../../../src/tfplugin/values.ts";
import { hostContext } from "../../support/host.ts";

const cwd = mkdtempSync(join(tmpdir(), "tfk8s-unknown-"));
afterAll(() => rmSync(cwd, { recursive: true }));

const TEXTS = ["", "a", "true", "8080", "eu-west-1", "storefront", "spelled-in-a-secret", "x".repeat(40_000)];
const YAML = ['{"cpu": "1"}', '[{"name": "a", "b": 1}]', "[a, b]", "{}", "plain", ""];
const MAPS = [{}, { a: "eu-west-1" }, { a: "b", "storefront-key": "c" }];
const VALUES = {
  text: ["string", TEXTS],
  other: ["string", TEXTS],
  yaml: ["string", YAML],
  count: ["number", [0, 443, 12345678]],
  map: [["map", "string"], MAPS],
  list: [
    ["list", "string"],
    [[], ["a"], ["storefront", "eu-west-1"]],
  ],
  db: [["object", { host: "string", name: "string" }], TEXTS.map((host) => ({ host, name: "orders" }))],
} as const;

const head = (kind: string, apiVersion = "v1") => `apiVersion: ${apiVersion}\nkind: ${kind}\nmetadata: {name: NAME}\n`;
const config = (data: string) => `${head("ConfigMap")}data:\n  ${data}`;
const widget = (spec: string) => `${head("Widget", "example.test/v1")}spec:\n  ${spec}`;
const pod = (container: string) => `${head("Pod")}spec:\n  containers:\n  - name: storefront\n    ${container}`;
const many = Array.from({ length: 210 }, (_, i) => `k${i}: in eu-west-1`).join("\n  ");
const RULES = `rules: [{host: a.example.test, path: ${"/long".repeat(20)}}]`;

/** Documents that are valid both in a plain file and in a template. */
const PLAIN = [
  config('v: "${var.text}"\n  queue: https://eu-west-1.example.test\n  copy: spelled-in-a-secret'),
  config('host: "${var.db.host}"'),
  config('name: "${var.db.name}"\n  url: "eu-west-1/${var.other}"'),
  config('"k${var.count}": a'),
  config(many),
  config(`${many}\n  v: "\${var.text}"`),
  `${head("Secret")}stringData:\n  v: "\${var.text}"\n  fixed: spelled-in-a-secret`,
  `${head("Secret")}stringData:\n  v: "\${var.db.name}"\n  w: "a\${var.other}"`,
  pod('args: [a, "${var.text}"]\n    env: [{name: A, value: "${var.db.name}"}, {name: B, value: eu-west-1}]'),
  pod('env: [{name: "E${var.count}", value: a}]'),
  pod("ports:\n    - containerPort: ${var.count}\n    - containerPort: 80"),
  pod('volumeMounts: [{mountPath: /a, subPath: "${var.db.name}"}, {mountPath: /b, subPath: b}]'),
  widget(`v: "\${var.text}"\n  ${RULES}`),
  widget('rules: [{host: "${var.other}"}, {host: b}]\n  size: ${var.count}'),
  widget('items: [{name: "${var.db.name}", a: b}, {name: storefront}]'),
  `${head("APIService", "apiregistration.k8s.io/v1")}spec:\n  caBundle: "\${var.text}"`,
];
const ONLY_PLAIN = [widget("settings: ${var.map}"), widget("items: ${var.list}"), widget("db: ${var.db}")];
const ONLY_TEMPLATE = [
  widget("resources: ${yaml}"),
  widget("items:\n  - ${yaml} # a comment"),
  widget("flow: {a: ${yaml}, b: c}"),
  widget("block:\n    ${yaml}"),
  widget("settings: ${jsonencode(map)}\n  db: ${jsonencode(db)}"),
  widget("settings:\n    ${indent(4, yamlencode(map))}"),
  pod("image: ${text}\n    resources: ${yaml}"),
  pod("image: ${db.host}"),
  config('v: "${join(",", list)}"\n  w: "${length(text) > 1 ? "long" : "short"}"'),
  config('a: b\n%{ for k, v in map }  ${k}-key: "${v}"\n%{ endfor }'),
  `${head("Secret")}data:\n  v: "\${base64encode(other)}"`,
];

function randomOf(seed: number) {
  const next = () => (seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0) / 2 ** 32;
  return <T>(items: readonly T[]): T => items[Math.floor(next() * items.length)]!;
}

/** Undefined if the manifests are refused, or if all of `objects` is unknown. */
async function plan(file: string, variables, before) {
  const host = hostContext({ cwd });
  const call = { ...host, provider: createProvider(host, host.signal), emit: () => undefined, warnings: [] };
  const mapOf = (attribute: string) => {
    const given = variables.filter((one) => one.attribute === attribute);
    const by = (part: string) => Object.fromEntries(given.map((one) => [one.name, one[part]]));
    return new Dynamic(["object", by("type")], by("value"));
  };
  const stack = { name: "shop", namespace: "shop" };
  const show_vars = variables.filter(({ attribute }) => attribute === "vars").map(({ entry }) => entry);
  const config = { ...stack, paths: [file], vars: mapOf("vars"), sensitive_vars: mapOf("sensitive_vars"), show_vars };
  const prior = before ? { ...stack, objects: objectsValue(before.objects) } : null;
  const rendered = await render(call, config).catch((error) => {
    if (!(error instanceof Failure)) throw error;
  });
  if (!rendered || rendered.gaps.length > 0) return undefined;
  return desiredStackOf(call, { prior, config, privateData: { digests: before?.digests } }, rendered);
}

/** The first plan's value, with each unknown filled in from the second plan. */
function filled(first, second) {
  if (isUnknown(first)) return second;
  if (!isTfObject(first)) return first;
  return Object.fromEntries(Object.entries(first).map(([key, value]) => [key, filled(value, second?.[key] ?? null)]));
}

test("the plan during the apply repeats all that the first plan knew, whatever is unknown", async () => {
  const pick = randomOf(1);
  const rounds = Number(process.env.TFK8S_TEST_ROUNDS ?? 300);
  let compared = 0;
  for (let round = 0; round < rounds; round++) {
    const file = pick(["a.yaml", "a.tftpl"]);
    const documents = [...PLAIN, ...(file === "a.yaml" ? ONLY_PLAIN : ONLY_TEMPLATE)];
    const chosen = [0, 1, 2].map((i) => pick(documents).replace("NAME", `n${i}`)).join("\n---\n");
    writeFileSync(join(cwd, file), file === "a.yaml" ? chosen : chosen.replaceAll("{var.", "{"));

    const variables = Object.entries(VALUES)
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .map(([name, [type, values]]) => {
        const [attribute, entry] = [pick(["vars", "vars", "sensitive_vars"]), pick([name, ""])];
        const value = pick<unknown>(values);
        return { name, type, attribute, entry, value, old: pick([value, pick<unknown>(values)]) };
      });
    // The module cannot tell whether to show a variable that is not wholly known.
    const isModule = pick([true, false]);
    const unknowns = variables.map((one) => {
      if (pick([true, false])) return one;
      const partly =
        one.name === "db"
          ? { host: UNKNOWN, name: "orders" }
          : Array.isArray(one.value)
            ? one.value.map(() => UNKNOWN)
            : UNKNOWN;
      return { ...one, value: pick([UNKNOWN, partly]), entry: isModule ? UNKNOWN : one.entry };
    });
    const olds = variables.map((one) => ({ ...one, value: one.old }));
    const before = pick([true, false]) ? await plan(file, olds, undefined) : undefined;

    const [first, second] = [await plan(file, unknowns, before), await plan(file, variables, before)];
    if (!first || !second) continue;
    compared++;
    const shapes = unknowns.map(({ name, attribute, entry, value }) => [name, attribute, entry, value]);
    const about = `round ${round}: ${JSON.stringify(shapes).replace(/x{100,}/g, "x...")}\n${chosen.replaceAll(many, "...")}`;
    expect(second.planned, about).toEqual(filled(first.planned, second.planned));
  }
  expect(compared).toBeGreaterThan(rounds / 2);
}, 600_000);
