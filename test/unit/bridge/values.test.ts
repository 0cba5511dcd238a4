import { describe, expect, test } from "vitest";
import { crdOf } from "../../../src/bridge/crd.ts";
import { argumentsFrom, SecretText } from "../../../src/bridge/plugin/arguments.ts";
import { overridden, proposedState } from "../../../src/bridge/plugin/proposed.ts";
import { schemaFrom } from "../../../src/bridge/plugin/schema.ts";
import { differsAt, jsonText, normalised } from "../../../src/bridge/plugin/values.ts";
import { secretArgumentsOf } from "../../../src/bridge/spec.ts";
import { checkAnnotations } from "../../../src/engine/plan/annotations.ts";
import { kindOf, recordName } from "../../../src/operator/names.ts";
import { createQueue } from "../../../src/operator/queue.ts";
import { parseProviderBlock } from "../../../src/sources/template/body.ts";
import { NESTING } from "../../../src/tfplugin/messages.ts";
import { UNKNOWN } from "../../../src/tfplugin/values.ts";

const attribute = (name, type, flags = {}) => ({
  name,
  type: Buffer.from(JSON.stringify(type)),
  optional: true,
  ...flags,
});
const rule = {
  attributes: [
    attribute("port", "number"),
    attribute("zone", "string", { computed: true }),
    attribute("id", "string", { optional: false, computed: true }),
  ],
};
const { fields, type } = schemaFrom({
  block: {
    attributes: [
      attribute("size", "number"),
      attribute("tags", ["set", "string"]),
      attribute("any", "dynamic"),
      attribute("keys", ["map", "string"], { sensitive: true }),
      attribute("once", "string", { writeOnly: true }),
      { name: "typed", optional: true, computed: true, nestedType: { ...rule, nesting: NESTING.single } },
    ],
    blocks: ["list", "set", "map", "single", "group"].map((name) => ({
      name,
      nesting: NESTING[name],
      block: rule,
      maxItems: name === "list" ? 2 : 0,
    })),
  },
});
const configOf = (input) => argumentsFrom(input, fields, false).config;
const plain = (value) => JSON.parse(jsonText(value, type));

describe("arguments", () => {
  test("that are not set are null, but blocks are empty", () => {
    expect(plain(configOf({}))).toMatchObject({
      size: null,
      typed: null,
      list: [],
      set: [],
      map: {},
      single: null,
      group: { port: null },
    });
    expect(normalised({ list: null, once: "x" }, fields)).toMatchObject({ list: [], once: null });
  });

  test.each([
    [{ size: 0.1 }, '"size":0.1,'],
    [{ size: 2n ** 70n }, '"size":1180591620717411303424,'],
    [{ size: new SecretText("5432\n") }, '"size":5432,'],
    [{ tags: ["b", "e\u0301", "b"] }, '"tags":["b","é"]'],
    [{ keys: { a: new SecretText("1") } }, '"keys":{"a":"1"}'],
    [{ any: { a: [1, "b"] } }, '"any":{"type":["object",{"a":["tuple",["number","string"]]}],"value":{"a":[1,"b"]}}'],
  ])("become Terraform's values: %$", (input, text) => {
    expect(jsonText(configOf(input), type, true)).toContain(text);
  });

  test.each([
    [{ size: "5" }, "size must be a number"],
    [{ size: new SecretText("five") }, "size is not a string, so its Secret must hold JSON"],
    [{ list: [{ prot: 1 }] }, "list[0].prot does not exist"],
    [{ list: [{}, {}, {}] }, "list takes at most 2 in its list"],
    [{ list: [null] }, "list[0] must be a map"],
    [{ map: { "a.b": { id: "x" } } }, 'map["a.b"].id is set by the provider'],
    [{ keys: { a: new SecretText("1"), b: "plain" } }, "keys is sensitive"],
    [{ once: "plain" }, "once is sensitive"],
    [{ constructor: 1 }, "constructor does not exist"],
  ])("are refused: %$", (input, message) => {
    expect(argumentsFrom(input, fields, false).problems).toMatchObject([{ message: `The argument ${message}.` }]);
  });

  test.each([
    ['a[0].b["c.d"]', ["a", 0, "b", "c.d"]],
    ["a..b", []],
    ["a[x]", []],
    ["", []],
  ])("are named by paths such as %j", (path, steps) => {
    expect(secretArgumentsOf({ spec: { argumentsFrom: [{ path }] } })[0].path).toEqual(steps);
  });
});

describe("a proposed state", () => {
  const made = (port, zone = "a") => ({ port, zone, id: `${port}${zone}` });
  const prior = {
    ...configOf({ size: 1 }),
    list: [made(1), made(2)],
    set: [made(1), made(1, "b"), made(2)],
    map: { a: made(1) },
    single: made(1),
    typed: made(1),
  };
  const propose = (input) => plain(proposedState(fields, prior, configOf(input)));

  test("pairs lists by index, maps by key, and sets by what was configured", () => {
    const fresh = (port) => ({ port, zone: null, id: null });
    const proposed = propose({
      list: [{ port: 2 }],
      map: { a: { port: 5 }, b: { port: 1 } },
      set: [{ port: 3 }, { port: 1, zone: "b" }, { port: 2 }],
    });
    expect(proposed).toMatchObject({
      size: null,
      single: null,
      list: [{ port: 2, id: "1a" }],
      map: { a: { port: 5, id: "1a" }, b: fresh(1) },
    });
    expect(proposed.set).toEqual([made(1, "b"), made(2), fresh(3)]);
  });

  test("drops a computed nested value that came from arguments, and every write-only one", () => {
    expect(propose({ once: new SecretText("x") })).toMatchObject({ typed: null, once: null });
    expect(proposedState(fields, { ...prior, typed: made(null) }, configOf({})).typed).toEqual(made(null));
  });

  test("may not be planned into other arguments", () => {
    const config = configOf({ size: 2, list: [{ port: 3 }] });
    expect(overridden(fields, null, config, { ...config, list: [made(3)] })).toEqual([]);
    expect(overridden(fields, null, config, { ...config, size: 9, list: [made(4)] })).toEqual(["size", "list.port"]);
  });

  test("differs at a path only if the values there do, or are unknown", () => {
    const planned = { ...prior, set: prior.set.toReversed(), list: [made(1), { ...made(2), id: UNKNOWN }] };
    const paths = [["set"], ["set", 0, "port"], ["list", 1, "port"], ["list", 5], ["list", 1, "id"], ["list"]];
    expect(paths.map((path) => differsAt(path, prior, planned, type))).toEqual([
      false,
      false,
      false,
      false,
      true,
      true,
    ]);
  });
});

test("names are valid and distinct, however long or alike the types", () => {
  const long = `aws_${"very_long_".repeat(9)}`;
  const kinds = ["aws_lf_tag", "aws_lf_tags", "aws_iam_policy", `${long}a`, `${long}b`].map(kindOf);
  const names = kinds.flatMap(({ kind, plural, singular }) => [plural, singular, `${kind}list`.toLowerCase()]);
  expect(new Set(names).size).toBe(names.length);
  expect(names.filter((name) => !/^[a-z][a-z0-9-]{0,62}$/.test(name))).toEqual([]);
  expect(kinds[2]).toMatchObject({
    kind: "AwsIamPolicy",
    plural: "awsiampolicies",
    apiVersion: "aws.tfk8s.io/v1alpha1",
  });
  expect(recordName(kinds[3], "n".repeat(63), "a.".repeat(126) + "a")).toMatch(
    /^(?=.{1,253}$)[a-z0-9]+(\.[a-z0-9]+)+$/,
  );
  // Stored records are found by this name.
  expect(recordName(kindOf("local_file"), "shop", "a")).toBe("localfile.shop.a.97e091c29a4379e0");
});

test("a CRD is cut in depth until kubectl can apply it", () => {
  const nest = (depth) => ({
    ...rule,
    blocks:
      depth === 0 ? [] : ["and", "or", "not"].map((name) => ({ name, nesting: NESTING.list, block: nest(depth - 1) })),
  });
  const text = JSON.stringify(crdOf({ ...schemaFrom({ block: nest(7) }), typeName: "aws_acl" }));
  expect(text.length).toBeGreaterThan(50_000);
  expect(text.length).toBeLessThan(210_000);
  expect(text).toContain("x-kubernetes-preserve-unknown-fields");
});

test("tfk8s apply takes a CRD's annotations", () => {
  const object = crdOf({ ...schemaFrom({ block: { attributes: [], blocks: [] } }), typeName: "local_file" });
  expect(checkAnnotations({ manifest: { object } })).toEqual([]);
});

test.each([
  ['host = "a"\nexec {\n args = ["b"]\n}\nexec { x = 1 }\n', { host: "a", exec: [{ args: ["b"] }, { x: 1 }] }],
  ['terraform {\n}\nresource "pg_role" a {\n name = var.x\n}\nprovider "pg" { port = 1 }', { port: 1 }],
  ['provider "other" {}', "no block for the provider pg"],
  ['# host = "a"\n', "no block for the provider pg"],
  ["password = var.hidden", "takes literal values"],
  ["a = 1\na = 2", "already set"],
  ["a {\n b = 1\n", 'Expected "}"'],
])("a provider's configuration is read from HCL: %j", (text, expected) => {
  const parse = () => parseProviderBlock(text, "pg.tf", "pg");
  if (typeof expected === "string") expect(parse).toThrow(expected);
  else expect(parse()).toEqual(expected);
});

test("the queue works on a key once at a time, and puts changes before routine", async () => {
  const order: string[] = [];
  let finish;
  const ended = new Promise((resolve) => (finish = resolve));
  const queue = createQueue(1, async (key) => void (order.push(key) === 4 && finish()));
  for (const [key, isRoutine] of [
    ["a", false],
    ["routine", true],
    ["b", false],
    ["a", false],
    ["b", false],
  ])
    queue.add(key, isRoutine);
  await ended;
  await queue.close();
  expect(order).toEqual(["a", "b", "a", "routine"]);
});
