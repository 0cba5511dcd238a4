import { createHash } from "node:crypto";
import { describe, expect, test } from "vitest";
import { chartArgument, clusterArgument } from "../../../src/provider/arguments.ts";
import { jsonOf } from "../../../src/provider/inputs.ts";
import { FIRST_LAUNCHER, LAUNCHER, packagesOf } from "../../../src/provider/launcher.ts";
import { createProvider } from "../../../src/provider/provider.ts";
import { requestOf } from "../../../src/provider/request.ts";
import { handlersOf, validateStack } from "../../../src/provider/serve.ts";
import { decodePrivateData, upgradeState } from "../../../src/provider/state.ts";
import { decodeMessage, encodeMessage, pathOf } from "../../../src/tfplugin/messages.ts";
import {
  Decimal,
  decodeValue,
  Dynamic,
  encodeValue,
  UNKNOWN,
  type TfType,
  type TfValue,
} from "../../../src/tfplugin/values.ts";
import { hostContext } from "../../support/host.ts";

const host = hostContext();
const handlers = handlersOf(createProvider(host, host.signal), () => undefined);
const call = (name, bytes = new Uint8Array()) => handlers.get(pathOf(name, 6))!(bytes);

describe("a value survives the wire", () => {
  test.each<[string, TfValue, TfType]>([
    ["an integer past 2^53", 2n ** 53n + 1n, "number"],
    ["a decimal that no double holds", new Decimal("0.1"), "number"],
    ["the key __proto__", JSON.parse('{"__proto__":"a","constructor":"b"}'), ["map", "string"]],
    ["an unknown in a set in a dynamic value", new Dynamic(["set", "string"], ["a", UNKNOWN]), "dynamic"],
    ["a null attribute", { a: null, b: [true] }, ["object", { a: "dynamic", b: ["tuple", ["bool"]] }]],
  ])("with %s", (_, value, type) => {
    expect(jsonOf(decodeValue(encodeValue(value, type), type), type)).toEqual(jsonOf(value, type));
  });
});

test("every attribute of the schema has a description", async () => {
  const { provider, resources, dataSources } = decodeMessage("SchemaResponse", await call("GetProviderSchema"));
  const all = (attributes) => attributes.flatMap((one) => [one, ...all(one.nestedType?.attributes ?? [])]);
  const schemas = [provider!, ...Object.values(resources!), ...Object.values(dataSources!)];
  const attributes = schemas.flatMap(({ block }) => all(block!.attributes));
  expect(attributes.map(({ name }) => name)).toEqual(expect.arrayContaining(["vars_wo", "forget_if_gone"]));
  expect(attributes.filter(({ description }) => !/\w.*\.$/.test(description ?? ""))).toEqual([]);
});

test("the state of a newer tfk8s is refused", async () => {
  const answer = await call("UpgradeResourceState", encodeMessage("UpgradeRequest", { version: 3 }));
  expect(decodeMessage("StateResponse", answer).diagnostics).toMatchObject([{ detail: "Upgrade tfk8s." }]);
});

test("a stored state is passed on unchanged, and a damaged one is refused without quoting it", () => {
  const json = Buffer.from('{"name":"shop","id":"1","objects":null,"history":10000000000000000001}');
  expect(upgradeState(2, json)).toEqual({ state: { json } });
  const { diagnostics } = upgradeState(1, Buffer.from('{"name":"shop","sensitive_values":"hunter2"}'));
  expect(diagnostics).toMatchObject([{ summary: "This stack's state has no valid sensitive_values" }]);
  expect(JSON.stringify(diagnostics)).not.toContain("hunter2");
});

test("a state of format 1 keeps its chart, its cluster and every digit of its numbers", () => {
  const chart = '{"ref":"shop","version":null,"values":["a: \\"1\\""],"set":{"password":"hunter2"}}';
  const vars = '"vars":{"value":[0.33333333333333333333333333],"type":["tuple",["number"]]}';
  const stored = `{"name":"shop",${vars},"chart":${chart},"cluster":{"host":"h","insecure":true,"token":null}}`;
  const text = Buffer.from(upgradeState(1, Buffer.from(stored)).state!.json!).toString();
  expect(text).toContain(vars);
  const state = JSON.parse(text);
  expect(JSON.stringify(state.chart), "only a sensitive attribute may hold it").not.toContain("hunter2");
  for (const name of ["chart", "cluster"]) state[name] = new Dynamic(state[name].type, state[name].value);
  expect(chartArgument(state)).toEqual({ ref: "shop", values: ['a: "1"'], set: { password: "hunter2" } });
  expect(clusterArgument(state)).toEqual({ host: "h", insecure: true });
});

test.each([
  [{ chart: { ref: "a", value_files: [] } }, 'chart has an unknown key, "value_files"', "Did you mean values_files?"],
  [{ chart: { ref: "a", set_sensitive: {} } }, 'chart has an unknown key, "set_sensitive"', "Move set_sensitive out"],
  [{ chart: { version: UNKNOWN } }, "chart has no ref", "Add it."],
  [{ chart: { ref: "a", values: "a: b" } }, "chart.values cannot be read", "a list of strings"],
  [{ chart: { ref: "a", set: { a: { b: 1 } } } }, "An entry of chart.set cannot be read", "a string"],
  [{ cluster: { config_contex: UNKNOWN } }, 'cluster has an unknown key, "config_contex"', "config_context?"],
  [{ cluster: { exec: { command: "a", arg: [] } } }, 'cluster.exec has an unknown key, "arg"', "Did you mean args?"],
])("a misspelt key or a wrong type is refused: %j", (config, summary, detail) => {
  expect(validateStack(config as never, true)).toMatchObject([{ summary, detail: expect.stringContaining(detail) }]);
});

test("a timeout without a unit is in seconds", () => {
  expect(["300", "1.5", "5m"].map((timeout) => requestOf({ timeout }).timeout)).toEqual(["300s", "1.5s", "5m"]);
});

test("the private data of release 0.2.0 is read, and data in any other form counts as none", () => {
  const decode = (data: unknown) => decodePrivateData(Buffer.from(JSON.stringify(data)));
  const stored = { version: 1, digests: { key: "k", all: "abcdef" }, readFrom: { ip: "Service/a/b" }, refreshed: null };
  expect(decode({ ...stored, ticket: "of a plan in another process" })).toEqual(stored);
  for (const other of [{ schema_version: "1" }, { version: 1, destroys: "yes" }, null])
    expect(decode(other)).toEqual({});
  expect(decodePrivateData(undefined)).toEqual({});
});

test.each([
  [{ vars: new Dynamic("string", "a=b") }, true, "vars is not a map"],
  [{ show_manifests: new Dynamic(["list", "number"], [0]) }, true, "show_manifests is not a bool"],
  [{ vars_wo: new Dynamic(["map", "string"], {}) }, false, "vars_wo needs Terraform or OpenTofu 1.11 or later"],
  [{ vars: UNKNOWN, show_manifests: new Dynamic(["list", "bool"], [UNKNOWN, true]) }, false, undefined],
])("validation of %j", (config, takesWriteOnly, summary) => {
  expect(validateStack(config, takesWriteOnly)[0]?.summary).toBe(summary);
});

test("the launchers never change, since lock files hold their hashes", () => {
  const digests = [FIRST_LAUNCHER, LAUNCHER].map((launcher) => {
    const hash = createHash("sha256");
    for (const [path, bytes] of packagesOf(launcher)) hash.update(path).update(bytes);
    return hash.digest("hex").slice(0, 16);
  });
  expect(digests).toEqual(["3b4e732c1aabd8e8", "b113c4931349c155"]);
});
