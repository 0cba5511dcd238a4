import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { flag, head, plain, problemOf, specOf, typed } from "./support.ts";

describe("a reference", () => {
  const vars = { n: flag("3"), map: typed({ "a.b": [{ c: true }], none: null }), text: typed("7") };

  it.each([
    ["${var.n}", 3],
    ['"${var.n}"', "3"],
    ["'${var.n}'", "3"],
    ["!!str ${var.n}", "3"],
    ["|\n  ${var.n}", "3\n"],
    ["v${var.n}", "v3"],
    ["${var.n}${ var.n }", "33"],
    ["${var.text}", "7"],
    ["${output.port}", 80],
    ["${var.map}", { "a.b": [{ c: true }], none: null }],
    ["${var.map.none}", null],
    ['${var.map["a.b"][0].c}', true],
    ['"${var.map[\\"a.b\\"].0.c}"', "true"],
    ["[${var.n}, {a: ${var.n}}, x${var.n}]", [3, { a: 3 }, "x3"]],
    ["{${var.n}: a, k${var.n}: b}", { 3: "a", k3: "b" }],
    ["[&a ${var.n}, *a]", [3, 3]],
    ["[$${var.n}, a$${output.x}]", ["${var.n}", "a${output.x}"]],
    ["$${var.a | b} $${x} ${HOME} ${1} ${variable.x} $$", "${var.a | b} $${x} ${HOME} ${1} ${variable.x} $$"],
    ["1 # ${var.unknown} ${var.not a reference", 1],
  ])("written as %s gives %j", async (yaml, expected) => {
    expect(await specOf(yaml, vars, { port: typed(80) })).toEqual(expected);
  });

  it("types a flag's text only if it prints back the same", async () => {
    const read = (texts: string[]) => Promise.all(texts.map((text) => specOf("${var.x}", { x: flag(text) })));
    expect(await read(["-3", "1.5", "false", "9007199254740993"])).toEqual([-3, 1.5, false, 9007199254740993n]);
    const texts = ["1.10", "004", "no", "True", "null", "1e3", "-0", "", " 3", "[1]", "99999999999999999999"];
    expect(await read(texts)).toEqual(texts);
  });

  it("carries any text unchanged, adding no structure and scanning nothing again", async () => {
    const pieces = fc.constantFrom("\n---\n", "\n", "a: b", '"', "'", "\\", "#", "${var.x}", "$&", "*a", "]", "\0");
    const property = fc.asyncProperty(fc.string({ unit: pieces }), async (x) => {
      const spec = await specOf('[${var.x}, "<${var.x}>", {k${var.x}: 1}]', { x: flag(x) });
      expect(spec).toEqual([x, `<${x}>`, { [`k${x}`]: 1 }]);
    });
    await fc.assert(property, { seed: 1, numRuns: 200 });
  });

  it.each([
    ["${var.tex}", 'There is no variable named "tex".', "Did you mean ${var.text}?"],
    ["${output.text}", 'There is no output named "text".', "Did you mean ${var.text}?"],
    ["${var.elsewhere}", "no variable named", "--var elsewhere=VALUE"],
    ["${var.map.nome}", "var.map is a map that has no .nome.", 'Did you mean "none"?'],
    ["${var.map.constructor}", "has no .constructor", "Check"],
    ["a${var.map}", "var.map is a map, which cannot be part of a text.", "jsonencode"],
    ['"${var.map.none}"', "is null, which cannot be part of a text.", "no quotes"],
    ["${var.n + 1}", "with only .attribute and [index]", "-t"],
    ["${lower(var.n)}", "with only .attribute and [index]", "-t"],
    ["${vars.n}", "${var.NAME} or ${output.NAME}", "$${"],
    ["{'3': a, ${var.n}: b}", "duplicate key", "Remove"],
  ])("written as %s is refused with its line", async (yaml, message, next) => {
    const problem = await problemOf(specOf(`\n  a: 1\n  b: ${yaml}`, vars));
    expect(problem.message).toContain(message);
    expect(problem.next).toContain(next);
    expect(problem.source).toEqual({ file: "app.yaml", line: 6 });
  });
});

it("makes text of a number or boolean where Kubernetes takes only text", async () => {
  const text = `apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: ConfigMap, metadata: {name: $N, labels: \${var.labels}}, data: {a: $N}}
- {apiVersion: v1, kind: Secret, metadata: {name: a, annotations: {a: $N}}, stringData: {a: $N}}
- {apiVersion: v1, kind: Service, metadata: {name: a}, spec: {selector: {a: $N}, ports: [{port: $N}]}}
- {apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{args: [$N], env: [{value: $N}]}]}}
- {apiVersion: a.test/v1, kind: Widget, metadata: {name: a}, data: {a: $N}, spec: {value: $N}}`;
  const manifests = await plain(text.replaceAll("$N", "${var.n}"), { n: flag("3"), labels: typed({ a: true }) });
  expect(manifests.map(({ object }) => object)).toMatchObject([
    { metadata: { name: "3", labels: { a: "true" } }, data: { a: "3" } },
    { metadata: { annotations: { a: "3" } }, stringData: { a: "3" } },
    { spec: { selector: { a: "3" }, ports: [{ port: 3 }] } },
    { spec: { containers: [{ args: ["3"], env: [{ value: "3" }] }] } },
    { data: { a: 3 }, spec: { value: 3 } },
  ]);
});

describe("a bare ${NAME} in a plain file", () => {
  it("is refused, with both fixes, if NAME was passed and nothing uses it", async () => {
    const problem = await problemOf(plain(head("Secret") + "data: {a: ${tag}}", { tag: flag("1") }));
    expect(problem.source).toEqual({ file: "app.yaml", line: 4 });
    expect(problem.next).toMatch(/\$\{var\.tag\}.* -t/);
  });

  it("is refused with steps after it too", async () => {
    const problem = await problemOf(specOf("${labels.team}", { labels: typed({ team: "web" }) }));
    expect(problem.next).toContain("${var.labels}");
  });

  it.each(["${host}", "{args: [--url=https://${host}/]}"])(
    "is refused as %j if NAME is an unused output",
    async (yaml) => {
      const problem = await problemOf(specOf(yaml, {}, { host: typed("db") }));
      expect(problem.next).toMatch(/\$\{output\.host\}.* -t/);
    },
  );

  it("stays as it is in a script or a dashboard, even if NAME is an output", async () => {
    const command = ["sh", "-c", "for host in a b; do ping ${host}; done"];
    expect(await specOf(JSON.stringify({ command }), {}, { host: typed("db") })).toEqual({ command });
    const text = 'url: ${host}\n"expr": "up{host=${host}}"\n';
    expect(await specOf(`|\n${text.replace(/^(?=.)/gm, "  ")}`, {}, { host: typed("db") })).toBe(text);
  });

  it("stays as it is, as do near misses, if it names nothing that was given", async () => {
    const text = "${other} ${vars.other} ${f(var.other)} $${outputs.other}";
    expect(await specOf(text, { tag: flag("1") })).toBe(text);
  });

  it("stays as it is where NAME is used, in a comment or escaped", async () => {
    expect(await specOf("${tag} ${var.tag}", { tag: flag("1") })).toBe("${tag} 1");
    expect(await specOf("$${tag} # ${tag}", { tag: flag("1") })).toBe("$${tag}");
  });
});
