import fc from "fast-check";
import { expect, test } from "vitest";
import { diffLines } from "../../../src/report/diff.ts";
import { yamlLines } from "../../../src/report/yaml.ts";
import { change, textOf } from "./samples.ts";

const diff = (before, after, style = {}) =>
  textOf({ changes: [change("update", "a", { before, after })] }, style)
    .split("\n")
    .slice(1, -2)
    .join("\n");
const numbered = (count, prefix = "line") => Array.from({ length: count }, (_, i) => `${prefix} ${i}`);
const file = (lines) => ({ data: { file: `${lines.join("\n")}\n` } });

test("a change deep in an object shows the keys and the list item that lead to it", () => {
  const web = (level) => ({
    kind: "Deployment",
    apiVersion: "apps/v1",
    spec: {
      containers: [
        { image: "proxy:1", name: "proxy" },
        { args: numbered(5), env: [{ value: level, name: "LEVEL" }], image: "app:1", name: "app", ports: [80] },
      ],
    },
  });
  expect(diff(web("info"), web("debug"))).toBe(
    [
      "  ... 2 unchanged lines",
      "  spec:",
      "    containers:",
      "      ... 2 unchanged lines",
      "      - name: app",
      "        ... 6 unchanged lines",
      "        env:",
      "          - name: LEVEL",
      "-           value: info",
      "+           value: debug",
      "        ... 3 unchanged lines",
    ].join("\n"),
  );
});

test("a new list item borrows no lines from its neighbour", () => {
  const item = (name) => ({ name, image: "app:1", ports: [80] });
  const lines = diff({ list: [item("b")] }, { list: [item("a"), item("b")] }).split("\n");
  expect(lines.filter((line) => /^[+-]/.test(line))).toEqual([
    "+   - name: a",
    "+     image: app:1",
    "+     ports:",
    "+       - 80",
  ]);
});

test("the order of keys is no change, and the type of a value is", () => {
  expect(diff({ a: 1, b: 2 }, { b: "2", a: 1 })).toBe('  a: 1\n- b: 2\n+ b: "2"');
});

test("one changed line of a long file shows with its neighbours, even with CRLF", () => {
  const lines = numbered(1000).map((line) => `${line}\r`);
  const text = diff(file(lines), file(lines.with(500, "new\r")));
  expect(text).toContain("  data:\n    file: |\n      ... 498 unchanged lines\n      line 498\\r\n");
  expect(text).toContain("-     line 500\\r\n+     new\\r\n");
  expect(text.split("\n")).toHaveLength(10);
});

test("a very large part is folded, unless verbose", () => {
  expect(diff(undefined, file(numbered(5000)))).toMatch(
    /line 37\n\+ +\.\.\. 4962 more lines \(--verbose shows them\)$/,
  );
  expect(diff(undefined, file(numbered(5000)), { fold: false })).toContain("line 4999");
});

test("a very long line is folded around the place where it differs", () => {
  const blob = (middle) => ({ blob: "x".repeat(50_000) + middle + "y".repeat(50_000) });
  const [removed, added] = diff(blob("OLD"), blob("NEW")).split("\n");
  expect(removed).toMatch(/^- blob: x+\[\.\.\. \d+ characters\]x+OLDy+\[\.\.\. \d+ characters\]$/);
  expect(added).toContain("xNEWy");
  expect(added.length).toBeLessThan(200);
});

test("a huge shuffled file gives up the search and still shows a short diff", () => {
  const lines = numbered(50_000);
  const text = diff(file(["first", ...lines]), file(["first", ...lines.toReversed()]));
  expect(text).toContain("      first\n-     line 0\n");
  expect(text).toContain("+     line 49999\n");
  expect(text.split("\n").length).toBeLessThan(100);
});

test("changes all over a huge object are cut off, and the cut is told", () => {
  const lines = numbered(20_000);
  const text = diff(file(lines), file(lines.map((line, i) => (i % 10 === 0 ? `new ${i}` : line))));
  expect(text).toContain("-     line 10\n+     new 10\n");
  expect(text).toMatch(/more changes \(--verbose shows them\)$/);
});

test("a diff holds exactly the lines of both sides, in order", () => {
  const { object } = fc.letrec((tie) => ({
    value: fc.oneof({ maxDepth: 3 }, fc.constantFrom(1, "a", "a\nb\n", "a\nc"), tie("object"), tie("list")),
    list: fc.array(tie("value"), { maxLength: 3 }),
    object: fc.dictionary(fc.constantFrom("name", "a", "b"), tie("value")),
  }));
  const property = fc.property(object, object, (before, after) => {
    const lines = diffLines(before, after);
    const side = (without) => lines.filter(({ sign }) => sign !== without).map(({ text }) => text);
    expect(side("+")).toEqual(yamlLines(before, "review").map(({ text }) => text));
    expect(side("-")).toEqual(yamlLines(after, "review").map(({ text }) => text));
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
