import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { Failure } from "../../../src/model/errors.ts";
import { compileJsonPath } from "../../../src/readiness/jsonpath.ts";

const object = {
  metadata: { annotations: { "example.test/my-key": "marked" } },
  data: { "tls.crt": "certificate", "2fa": "code", empty: "" },
  spec: { big: 9007199254740993n, off: false, none: null, list: [], selector: { app: "web" } },
  ports: [
    { name: "http", port: 80, load: 0.5, meta: { "a.b": "x" } },
    { name: "dns.udp", port: 53, load: 2.5 },
  ],
};

describe("a JSONPath in kubectl's spelling", () => {
  it.each([
    ["{.ports[0].name}", "http"],
    [".ports[-1].port", "53"],
    ["ports[*].port", "80 53"],
    ["{ $.ports[0:2].name }", "http dns.udp"],
    ["{.ports.[0].name}", "http"],
    ["{..app}", "web"],
    ["{.metadata.annotations.example\\.test/my-key}", "marked"],
    ["{.data['tls\\.crt']}", "certificate"],
    ['{.data["tls.crt"]}', "certificate"],
    ["{.data.2fa}", "code"],
    ['{.ports[?(@.name=="dns.udp")].port}', "53"],
    ["{.ports[?(@.name != 'http')].port}", "53"],
    ["{.ports[?(@.load>1.5)].name}", "dns.udp"],
    ['{.ports[?(@.meta.a\\.b=="x")].name}', "http"],
    ["{.ports[?(@.meta)].name}", "http"],
    ["{.spec.big}", "9007199254740993"],
    ["{.spec.off}", "false"],
    ["{.spec.selector}", '{"app":"web"}'],
  ])("reads %s", (path, value) => {
    expect(compileJsonPath(path)(object)).toBe(value);
  });

  it.each([
    ".absent.deeper",
    ".ports[7]",
    ".data.empty",
    ".spec.none",
    ".spec.list",
    ".constructor",
    ".data.__proto__",
  ])("has no value for %s", (path) => expect(compileJsonPath(path)(object)).toBeUndefined());

  it.each(["", "{}", "{.a", ".a[", "{.a}{.b}", "{range .items[*]}", '.a[?(@.b="c")]'])("refuses %j", (path) => {
    expect(() => compileJsonPath(path)).toThrow(Failure);
    expect(() => compileJsonPath(path)).toThrow("is not a JSONPath");
  });

  it("finds any key that Kubernetes allows, once its dots are escaped", () => {
    const finds = (key: string) => compileJsonPath(`{.data.${key.replaceAll(".", "\\.")}}`)({ data: { [key]: "v" } });
    fc.assert(
      fc.property(fc.stringMatching(/^[-._/a-zA-Z0-9]{1,20}$/), (key) => finds(key) === "v"),
      { seed: 1 },
    );
  });
});
