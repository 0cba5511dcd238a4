import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import MarkdownIt from "markdown-it";
import { expect, test } from "vitest";

const inDocs = readdirSync("docs", { recursive: true, encoding: "utf8" }).flatMap((name) =>
  name.endsWith(".md") ? `docs/${name}` : [],
);
const pages = new Map(
  ["README.md", "CHANGELOG.md", ...inDocs].map((page) => [
    page,
    new MarkdownIt().parse(readFileSync(page, "utf8"), {}),
  ]),
);

/** As GitHub makes them from the headings. */
const anchorsOf = (page: string) =>
  pages.get(page).flatMap(({ type }, index, tokens) =>
    type === "heading_open"
      ? tokens[index + 1].content
          .toLowerCase()
          .replace(/[^\w -]/g, "")
          .replaceAll(" ", "-")
      : [],
  );

const linksOf = (page: string) =>
  pages
    .get(page)
    .flatMap(({ children }) => children ?? [])
    .flatMap((token) => token.attrGet("href") ?? token.attrGet("src") ?? [])
    .filter((link) => !link.startsWith("https://"));

test.each([...pages.keys()])("every link in %s leads to a file and a heading", (page) => {
  const broken = linksOf(page).filter((link) => {
    const [path, anchor] = link.split("#");
    const target = path ? join(dirname(page), path) : page;
    return !existsSync(target) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
  });
  expect(broken).toEqual([]);
});

test("the README leads to every page", () => {
  expect(linksOf("README.md")).toEqual(expect.arrayContaining(inDocs));
});
