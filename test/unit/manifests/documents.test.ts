import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { Failure } from "../../../src/model/errors.ts";
import { configMap, head, plain, problemOf, specOf } from "./support.ts";

const [a, b] = [configMap("a"), configMap("b")];
const json = (name: string, indent?: string) =>
  JSON.stringify({ apiVersion: "v1", kind: "ConfigMap", metadata: { name }, data: { x: '"} {\\' } }, null, indent);
const found = async (text: string) =>
  (await plain(text)).map(({ object, source }) => `${object.metadata.name}:${source.line}`);

describe("no document is lost", () => {
  it.each([
    ["--- # comment", `${a}--- # comment\n${b}`, 6],
    ["an unspaced comment", `${a}---# comment\n${b}`, 6],
    ["... without ---", `${a}...\n${b}`, 6],
    ["... and ---", `${a}...\n---\n${b}`, 7],
    ["empty, null and comment-only documents", `${a}---\n---\n# c\n---\nnull\n--- \n\n# c\n${b}---`, 13],
    ["a byte order mark where files were joined", `${a}\uFEFF---\n\uFEFF${b}`, 6],
    ["an object on the separator's line", `${a}--- ${json("b")}`, 5],
    ["--- in a block scalar", `${a}data:\n  x: |\n    ---\n    ...\n---\n${b}`, 10],
    ["JSON lines", `${json("a")}\n${json("b")}\n`, 2],
    ["JSON objects back to back", json("a", "\t") + json("b", "\t"), 10],
  ])("with %s", async (_, text, line) => {
    expect(await found(text)).toEqual(["a:1", `b:${line}`]);
  });

  it("names a forgotten ---", async () => {
    const problem = await problemOf(plain(a + b));
    expect(problem.source).toEqual({ file: "app.yaml", line: 5 });
    expect(problem.next).toContain('"---"');
  });

  it("finds both objects or refuses, whatever stands between them", async () => {
    const pieces = [
      "\n",
      "\n",
      "\r",
      " ",
      "\t",
      "---",
      "...",
      "-",
      "# c",
      "\uFEFF",
      "'",
      "x: |",
      "x: [",
      "%",
      ",",
      "&x",
    ];
    const glue = fc.array(fc.constantFrom(...pieces), { maxLength: 6 }).map((parts) => parts.join(""));
    const property = fc.asyncProperty(fc.constantFrom(a, json("a")), glue, async (first, between) => {
      const outcome = await plain(`${first}${between}\n${b}`).catch((error) => error);
      if (!(outcome instanceof Failure)) expect(outcome).toHaveLength(2);
    });
    await fc.assert(property, { seed: 1, numRuns: 2000 });
  });
});

describe("lists", () => {
  it("flattens a List and gives each item its own line", async () => {
    const item = (name: string) => `- apiVersion: v1\n  kind: ConfigMap\n  metadata: {name: ${name}}\n`;
    expect(await found(`apiVersion: v1\nkind: List\nitems:\n${item("a")}# c\n${item("b")}`)).toEqual(["a:4", "b:8"]);
    expect(await found(`{"kind": "List", "items": [\n${json("a")},\n${json("b")}]}`)).toEqual(["a:2", "b:3"]);
  });

  it("gives the items of a typed list their kind", async () => {
    const [item] = await plain("apiVersion: v1\nkind: ConfigMapList\nitems: [{metadata: {name: a}}]");
    expect(item!.object).toEqual({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "a" } });
  });

  it("keeps a custom resource that only looks like a list", async () => {
    expect(await found(`${head("AllowList")}items: [x]\n---\n${head("Menu", "b")}items: []`)).toEqual(["a:1", "b:6"]);
  });

  it.each([
    ["item: []", 'no list under "items"'],
    ["items:", 'no list under "items"'],
    ["items: [{kind: List, items: []}]", "cannot hold a List"],
    [`items: [${"3,".repeat(50_001)}]`, "limit of 50,000 objects"],
    ["items: [3]", "This is a number, not a Kubernetes object"],
  ])("refuses a faulty List (%#)", async (items, cause) => {
    expect((await problemOf(plain(`${a}---\napiVersion: v1\nkind: List\n${items}`))).message).toContain(cause);
  });
});

describe("limits", () => {
  const multiplying = Array.from({ length: 20 }, (_, i) => `&a${i + 1} [${`*a${i},`.repeat(9)}]`).join(",");

  it.each([
    ["aliases that multiply", `[&a0 x, ${multiplying}]`, "3,000,000 values"],
    ["aliases of long text", `[&a ${"x".repeat(200_000)}, ${"*a,".repeat(1000)}]`, "128 MiB of text"],
    ["a flood of escapes", `"${"\\n".repeat(3_000_001)}"`, "3,000,000 values"],
    ["an alias of itself", "&a [*a]", "200 levels"],
    ["deep nesting", "[".repeat(50_000), "200 levels"],
    ["a flood of references", "${var.a}".repeat(100_001), "100,000 references"],
  ])("refuses %s", async (_, yaml, limit) => {
    expect((await problemOf(specOf(yaml))).message).toContain(limit);
  });

  it("takes nesting up to the limit", async () => {
    const nested = "[".repeat(199) + "]".repeat(199);
    expect(JSON.stringify(await specOf(nested))).toBe(nested);
  });
});
