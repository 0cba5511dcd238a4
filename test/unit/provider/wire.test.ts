import { createHash } from "node:crypto";
import { describe, expect, test } from "vitest";
import { handlersOf } from "../../../src/provider/calls.ts";
import { jsonOf } from "../../../src/provider/inputs.ts";
import { launchers } from "../../../src/provider/install.ts";
import { createProvider } from "../../../src/provider/provider.ts";
import { mistakesIn } from "../../../src/provider/validate.ts";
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
  expect(attributes.map(({ name }) => name)).toEqual(expect.arrayContaining(["vars_wo", "command", "forget_if_gone"]));
  expect(attributes.filter(({ description }) => !/\w.*\.$/.test(description ?? ""))).toEqual([]);
});

test("the state of a newer tfk8s is refused", async () => {
  const answer = await call("UpgradeResourceState", encodeMessage("UpgradeRequest", { version: 2 }));
  expect(decodeMessage("StateResponse", answer).diagnostics).toMatchObject([{ detail: "Upgrade tfk8s." }]);
});

test.each([
  [{ vars: new Dynamic("string", "a=b") }, true, "vars is not a map"],
  [{ show_manifests: new Dynamic(["list", "number"], [0]) }, true, "show_manifests is not a bool"],
  [{ vars_wo: new Dynamic(["map", "string"], {}) }, false, "vars_wo needs Terraform or OpenTofu 1.11 or later"],
  [{ vars: UNKNOWN, show_manifests: new Dynamic(["list", "bool"], [UNKNOWN, true]) }, false, undefined],
])("validation of %j", (config, takesWriteOnly, summary) => {
  expect(mistakesIn(config, takesWriteOnly)[0]?.summary).toBe(summary);
});

test("the launchers never change, since lock files hold their hashes", () => {
  expect(createHash("sha256").update(JSON.stringify(launchers())).digest("hex").slice(0, 16)).toBe("39d450fe26a45011");
});
