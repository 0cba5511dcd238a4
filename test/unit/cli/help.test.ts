import { readFileSync } from "node:fs";
import { split } from "shlex";
import { afterEach, describe, expect, test, vi } from "vitest";
import { parseCommandLine } from "../../../src/cli/parse.ts";
import { longName, variableOf } from "../../../src/command/flags.ts";
import { DEFINITIONS } from "../../../src/definitions.ts";

const screen = { width: 80 };
afterEach(() => void (screen.width = 80));

function helpOf(...args: string[]) {
  let text = "";
  const terminal = { isTTY: true, columns: screen.width, on() {}, write: (part) => (text += part) };
  const stdout = vi.spyOn(process, "stdout", "get").mockReturnValue(terminal as never);
  try {
    expect(parseCommandLine(DEFINITIONS, [...args, "--help"], {})).toEqual({ exitCode: 0 });
  } finally {
    stdout.mockRestore();
  }
  return text;
}

function expectToParse(line: string) {
  const words = split(/\btfk8s ([^|>)#]*)/.exec(line)[1]);
  expect(parseCommandLine(DEFINITIONS, words, {}).mistake, line).toBeUndefined();
}

const shown = DEFINITIONS.filter(({ hidden }) => !hidden);
const manual = readFileSync("docs/commands.md", "utf8");
const rows = manual.split("\n").filter((line) => line.startsWith("|"));

describe.each(shown)("$name", ({ name, groups }) => {
  const flags = groups.flatMap((group) => (group.hidden ? [] : group.flags));

  test.each([80, 40])("has help with every flag in a group, and examples, within %i columns", (width) => {
    screen.width = width;
    const [body, tail] = helpOf(...name.split(" ")).split("\nExamples:\n");
    for (const { usage } of flags) expect(body).toContain(`\n  ${usage}`);
    expect(body).toContain("\nOptions:\n  -h, --help");
    expect(body.split("\n").filter((line) => line.length > width && !line.startsWith("Usage"))).toEqual([]);
    expect(tail).toMatch(new RegExp(`tfk8s\\W+${name}`));
  });

  test("is in the manual, with each flag and variable", () => {
    expect(rows.some((row) => row.startsWith(`| \`${name}`))).toBe(true);
    for (const flag of flags) {
      const row = rows.find((line) => line.startsWith(`| \`${flag.usage.replace(/[<>]/g, "").replace("|", "\\|")}\``));
      expect(row, flag.usage).toBeDefined();
      expect(row.includes(`\`${variableOf(flag)}\``), variableOf(flag)).toBe(flag.env === true);
    }
  });
});

test("every command line among the examples parses", () => {
  const lines = shown.flatMap(({ examples }) => examples).filter((example) => example.includes("tfk8s "));
  expect(lines.length).toBeGreaterThan(10);
  lines.forEach(expectToParse);
});

test("the top help lists the commands that are not hidden", () => {
  const listed = [
    ...helpOf()
      .split("Commands:")[1]
      .split("Examples:")[0]
      .matchAll(/^ {2}([\w-]+)/gm),
  ].map((m) => m[1]);
  expect(listed).toEqual([...shown.map(({ name }) => name).filter((name) => !name.includes(" ")), "help"]);
});

test("the manual lists no flag that does not exist", () => {
  const known = DEFINITIONS.flatMap(({ groups }) => groups.flatMap(({ flags }) => flags.map(longName)));
  const listed = rows.flatMap((row) => /^\| `(?:-\w, )?(--[\w-]+)/.exec(row)?.[1] ?? []);
  expect(known).toEqual(expect.arrayContaining(listed));
});

test.each(["docs/commands.md", "docs/guide/ci.md"])("every command line in %s parses", (page) => {
  const lines = readFileSync(page, "utf8").match(/^(?: +- )?tfk8s \w+ (?:-|\w+\/|bash|zsh|fish).*/gm);
  expect(lines.length).toBeGreaterThan(3);
  lines.forEach(expectToParse);
});
