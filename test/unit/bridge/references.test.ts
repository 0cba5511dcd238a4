import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { attributesOf } from "../../../src/bridge/attributes.ts";
import { withIgnored } from "../../../src/bridge/plugin/ignore.ts";
import { schemaFrom } from "../../../src/bridge/plugin/schema.ts";
import { referencesOf } from "../../../src/model/bridged.ts";
import { findCycle, parsePath, pathText, piecesOf } from "../../../src/operator/references.ts";
import { hasObserved, inputsOf } from "../../../src/readiness/bridged.ts";
import { NESTING } from "../../../src/tfplugin/messages.ts";

const attribute = (name, type, flags = {}) => ({
  name,
  type: Buffer.from(JSON.stringify(type)),
  optional: true,
  ...flags,
});
const rule = {
  attributes: [
    attribute("port", "number"),
    attribute("key", "string", { sensitive: true }),
    attribute("note", "string"),
  ],
};
const resource = {
  typeName: "aws_thing",
  ...schemaFrom({
    block: {
      attributes: [
        attribute("id", "string"),
        ...["tags", "tags_all"].map((name) => attribute(name, ["map", "string"])),
      ],
      blocks: ["list", "set"].map((name) => ({ name, nesting: NESTING[name], block: rule })),
    },
  }),
};

test.each([
  ["$(vpc.id)", [["id"]]],
  ['a$(vpc.tags["x)y"])b$(vpc.rule[0].id)', ["a", ["tags", "x)y"], "b", ["rule", 0, "id"]]],
  ["$(date) $(vpc --all) $(other.id) $$ ${vpc.id}", ["$(date) $(vpc --all) $(other.id) $$ ${vpc.id}"]],
  ["$(echo $(vpc.id))", ["$(echo ", ["id"], ")"]],
  ["$(./run $(vpc.id)) $(a.sh $(vpc.arn))", ["$(./run ", ["id"], ") $(a.sh ", ["arn"], ")"]],
  ['$(run.sh "$(vpc.id)")', ['$(run.sh "', ["id"], '")']],
  ["$$(vpc.id) $$(date)", ["$(vpc.id)", " $$(date)"]],
  ["$(vpc) $(vpc.tags[Name])", [[], " ", []]],
])("%s is split into text and paths", (text, expected) => {
  expect(piecesOf(text, new Set(["vpc"])).map((piece) => piece.path ?? piece)).toEqual(expected);
});

test("any path can be written, and used in a placeholder", () => {
  const steps = fc.array(fc.oneof(fc.nat(), fc.string({ unit: "binary" })), { minLength: 1 });
  const holds = (path) => {
    expect(parsePath(pathText(["vpc", ...path]))).toEqual(["vpc", ...path]);
    expect(piecesOf(`$(${pathText(["vpc", ...path])})`, new Set(["vpc"]))).toMatchObject([{ path }]);
  };
  fc.assert(fc.property(steps, holds), { seed: 1 });
});

test("a cycle is named only for the nodes that are on it", () => {
  const edges = { a: ["b"], b: ["x", "c"], c: ["a"], d: ["a"], self: ["self"] };
  const cycles = ["a", "d", "self"].map((start) => findCycle(start, (node) => edges[node] ?? []));
  expect(cycles).toEqual([["a", "b", "c", "a"], undefined, ["self", "self"]]);
});

test.each([
  ["aws", { kind: "AwsVpc" }, "aws.tfk8s.io"],
  ["aws", { kind: "AwsccVpc" }, "awscc.tfk8s.io"],
  ["my-cloud", { kind: "MyCloudVm" }, "my-cloud.tfk8s.io"],
  ["aws", { kind: "MyCloudVm", apiVersion: "my-cloud.tfk8s.io/v1alpha1" }, "my-cloud.tfk8s.io"],
  ["aws", { kind: "Secret" }, ""],
])("an object of %s finds %j in its group", (provider, reference, group) => {
  const object = {
    apiVersion: `${provider}.tfk8s.io/v1alpha1`,
    kind: "Any",
    metadata: {},
    spec: { references: { a: reference } },
  };
  expect(referencesOf(object)[0].target.group).toBe(group);
});

describe("an attribute", () => {
  const member = (port, note) => ({ port, key: "marked-Qq1", note });
  const tags = { Name: "web", Token: "given-Qq2" };
  const state = {
    id: "x-given-Qq3",
    tags,
    tags_all: tags,
    list: [member(1, "plain")],
    set: [member(1, "given-Qq3"), member(2, null)],
  };
  const attributes = attributesOf(resource, state, [
    ["tags", "Token"],
    ["set", 1, "note"],
  ]);

  test.each([
    ["tags.Name", false],
    ["list[0].port", false],
    ["list[0].key", true],
    ["list", true],
    ["set", true],
    ["tags", true],
    ["tags_all.Token", true],
    ["id", true],
  ])("at %s is sensitive: %s", (path, isSensitive) => {
    expect(attributes(parsePath(path))).toMatchObject({ isSensitive });
  });

  test.each([
    ["tag", "has no attribute tag"],
    ["list.port", "has no attribute list.port"],
    ["list[1].port", "has no value at list[1]"],
    ["tags.constructor", "has no value at tags.constructor"],
    ["set[0].port", "has several members in the set set, and they have no order"],
  ])("at %s is refused", (path, fault) => {
    expect(attributes(parsePath(path))).toMatchObject({ fault });
  });
});

test.each([
  ["id", { id: "old" }],
  ["tags", { tags: { a: "old", theirs: "old" } }],
  ["tags.theirs", { tags: { a: "new", ours: "new", theirs: "old" } }],
  ["tags.ours", { tags: { a: "new" } }],
  ["tags_all.theirs", { tags_all: { theirs: "old" } }],
  ["list[0].port", { list: [{ port: 1, note: "new" }, { port: 2 }] }],
  ["list[1].port", {}],
])("ignoring %s keeps its prior value, and nothing else", (path, change) => {
  const config = {
    id: "new",
    tags: { a: "new", ours: "new" },
    tags_all: null,
    list: [{ port: 5, note: "new" }, { port: 2 }],
  };
  const prior = {
    id: "old",
    tags: { a: "old", theirs: "old" },
    tags_all: { theirs: "old" },
    list: [{ port: 1, note: "old" }],
  };
  expect(withIgnored(config, prior, [parsePath(path)], resource.type)).toEqual({ ...config, ...change });
});

test("an apply waits until an object has seen the generation of all that its references lead to", () => {
  const object = (name, target, observedReferences) => ({
    apiVersion: "aws.tfk8s.io/v1alpha1",
    kind: "AwsThing",
    metadata: { name, generation: 10 },
    spec: { references: target && { it: { kind: "AwsThing", name: target } } },
    status: { observedReferences },
  });
  const all = [
    object("vpc"),
    object("subnet", "vpc"),
    object("server", "subnet", { "AwsThing/subnet": "10", "AwsThing/vpc": "9" }),
  ];
  const find = ({ name }) => all.find(({ metadata }) => metadata.name === name);
  expect(inputsOf(all[2], find).map((id) => [id.name, hasObserved(all[2], find(id))])).toEqual([
    ["subnet", true],
    ["vpc", false],
  ]);
});
