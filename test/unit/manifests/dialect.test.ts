import { devNull } from "node:os";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { parseJson, type JsonObject } from "../../../src/model/json.ts";
import { run } from "../../support/process.ts";
import { program } from "../../support/programs.ts";
import { folder, head, plain, problemOf, specOf } from "./support.ts";

async function expectSameAsKubectl(body: string) {
  const text = head() + body;
  const file = folder({ "a.yaml": text })("a.yaml");
  const args = ["label", "--local", "-f", file, "a=b", "-o", "json"];
  const result = await run(await program("kubectl"), args, { env: { KUBECONFIG: devNull } });
  expect(result.stderr).toBe("");
  expect((await plain(text))[0]!.object.spec).toEqual((parseJson(result.stdout) as JsonObject).spec);
}

const byText = (scalars: string[]) => `spec:\n${[...new Set(scalars)].map((s) => `  "${s}": ${s}\n`).join("")}`;

describe("beside real kubectl", () => {
  it("reads unquoted scalars alike", () =>
    expectSameAsKubectl(
      byText(
        `y Y yes Yes YES yEs n N no No NO on On ON oN off Off OFF true True TRUE tRuE false False ~ null Null NULL nULL
        = _1 1_ 12e03456 0644 0o644 0O644 -0o17 0X1F 089 0x1F -0x1F +0x1F 0b11 -0b11 0b2 1_000 1_0.5 1e3 1.5E-3 1.0 1.10
        .5 -.5 1. +1 -0 0 00 22:22 2001-12-14 2001-12-14T21:59:43Z 1.2.3 500m 1Gi 1e 0x . + .e1 .1_0 inf nan << 1,000
        9007199254740991 9007199254740993 -9223372036854775808 9223372036854775807 0x7fffffffffffffff
        0x52908400098527886E0F7030069857D2E4169EE7`.split(/\s+/),
      ),
    ));

  it("reads generated number-like scalars alike", () => {
    const scalar = fc.string({ unit: fc.constantFrom(..."0011789__..+-exob"), minLength: 1, maxLength: 6 });
    // Past 2^53, kubectl prints a float's digits, which read back as an integer.
    const comparable = (text: string) => text !== "-" && !(Math.abs(Number(text.replaceAll("_", ""))) > 2 ** 53);
    return expectSameAsKubectl(byText(fc.sample(scalar, { seed: 1, numRuns: 8000 }).filter(comparable)));
  });

  it("reads keys, tags, merges and layouts alike", () =>
    expectSameAsKubectl(`spec:
  keys: {1: a, on: b, n: c, 0x10: d, 1.5: e, "null": f, "<<": g}
  tags: [!!str 1, !!int "3", !!float 1, !!bool yes, !!null "", !!binary aGk=, !!timestamp 2001-12-14]
  a: &a {x: 1, z: 1}
  b: &b {x: 2, w: 2}
  merged: [{<<: *a, x: 3}, {<<: [*a, *b]}]
  closedAtKeyColumn: {
    app: web
  }
  quoted: '{
    "level": 1
  }'
  escapes: "\\t\\u00e9\\x41\\
    b"
  folded: >
    one
    two

      three
  kept: |+
    text
    ---

  last: |
    no line end`));
});

describe("where kubectl guesses", () => {
  it("lets a map's own key win over a merged one, wherever it stands", async () => {
    expect(await specOf("{base: &a {x: 1}, map: {x: 2, <<: *a}}")).toMatchObject({ map: { x: 2 } });
  });

  it.each([
    ["{a: 1, a: 2}", "duplicate"],
    ["!vault abc", "tag is unknown"],
    ["{~: 1}", "key in this map is null"],
    [".inf", "JSON has no .inf"],
    ["{{ .Values.image }}", "{{ ... }}"],
  ])("refuses %s", async (yaml, cause) => {
    const problem = await problemOf(specOf(yaml));
    expect(problem.message).toContain(cause);
    expect(problem.source).toEqual({ file: "app.yaml", line: 4 });
  });
});

it("keeps __proto__ as an ordinary key", async () => {
  const spec = await specOf("{a: &a {__proto__: {x: 1}, constructor: 2}, b: {<<: *a}}");
  const map = '{"__proto__":{"x":1},"constructor":2}';
  expect(JSON.stringify(spec)).toBe(`{"a":${map},"b":${map}}`);
});

it("gives each alias a copy of its own", async () => {
  const [first, second] = (await specOf("[&a {x: [1]}, *a]")) as JsonObject[];
  expect(second).toEqual({ x: [1] });
  expect(second!.x).not.toBe(first!.x);
});

it.each([
  "*hunter2",
  "!hunter2",
  "!hunter2!x y",
  "!hunter2%zz y",
  "!!int hunter2",
  "!hunter2 [a]",
  '"hunter2',
  "hunter2: x: y",
  "{hunter2: 1, hunter2: 2}",
  "@hunter2",
  "1\n%TAG !hunter2! hunter2%zz",
])("does not quote the file in the error for %j", async (yaml) => {
  const problem = await problemOf(specOf(yaml));
  expect(JSON.stringify(problem)).not.toContain("hunter");
  expect(problem.source?.line).toBeGreaterThanOrEqual(4);
});
