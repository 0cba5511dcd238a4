import fc from "fast-check";
import MarkdownIt from "markdown-it";
import { expect, test } from "vitest";
import { markdownText } from "../../../src/report/markdown.ts";
import { change, noted, hostileResult, id, result } from "./samples.ts";

const parser = new MarkdownIt({ html: true, linkify: true });

/** The page that a reader gets, without the text inside its code elements. */
const skeleton = (markdown: string): string => parser.render(markdown).replace(/(<code[^>]*>)[^<]*/g, "$1");

test("a plan is a summary table and one folded diff for each change, deletions first", () => {
  const changes = [change("create", "new", { after: { a: 1 } }), change("unchanged", "same"), change("delete", "old")];
  const html = parser.render(markdownText(result({ changes })));
  expect(html).toContain("<strong>Plan: 1 to create, 1 to delete, 1 unchanged.</strong>");
  expect([...html.matchAll(/<td[^>]*>(\d+)/g)].map((match) => match[1]).join("")).toBe("1000101");
  expect(html).toMatch(/<details><summary><b>delete.*shop\/old.*<b>create.*language-diff.*\+ a: 1\n<\/code><\/pre>/s);
  expect(html).not.toContain("same");
});

test("no outside text changes the page around the code that holds it", () => {
  const tame = (key, value) => (typeof value === "string" && !KEPT.includes(key) ? "text" : value);
  const KEPT = ["command", "action", "cause", "state"];
  const property = fc.property(hostileResult, (hostile) => {
    const harmless = JSON.parse(JSON.stringify(hostile), tame);
    expect(skeleton(markdownText(hostile))).toBe(skeleton(markdownText(harmless)));
  });
  fc.assert(property, { seed: 2, numRuns: 300 });
});

test("ten thousand large changes and errors fit a comment, and a deletion among them is shown", () => {
  const after = { data: { text: "😀```\n".repeat(100) } };
  const changes = Array.from({ length: 10_000 }, (_, i) => change("create", `n${i}`, { after }));
  const problems = changes.map(({ id }) => ({ object: id, message: id.name.repeat(999), details: ["x".repeat(9999)] }));
  const markdown = markdownText(result({ changes: [...changes, change("delete", "precious")], problems }));
  expect(Buffer.byteLength(markdown)).toBeLessThan(65_536);
  expect(markdown).toContain("precious will be deleted");
  expect(markdown).toMatch(/\.\.\. and \d+ more, with no room here\n```\n\n<\/details>\n$/);
});

test("results of any shape fit a comment", () => {
  const size = fc.constantFrom(0, 1, 30, 300);
  const shape = fc.tuple(fc.constantFrom("plan", "apply", "status"), size, size, fc.constantFrom("é", "##[", "\n```"));
  const property = fc.property(shape, ([command, count, length, piece]) => {
    const text = piece.repeat(length);
    const changes = Array.from({ length: count }, () =>
      change("update", text, { reasons: noted(text), after: { text } }),
    );
    const objects = changes.map(() => ({ id: id(text), apiVersion: "v1", state: "ready", reason: text, drift: [] }));
    const problems = changes.map((_, i) => ({ message: text + i, commands: [text] }));
    const all = { command, changes, problems, server: text, stack: { name: text, namespace: text } };
    const markdown = markdownText(result({ ...all, ...(command === "status" && { objects }) }));
    expect(Buffer.byteLength(markdown)).toBeLessThan(65_536);
  });
  fc.assert(property, { seed: 3, numRuns: 60 });
});

test("values are never shown", () => {
  expect(markdownText(result({ command: "apply", values: { password: "hunter2" } }))).not.toContain("hunter2");
});
