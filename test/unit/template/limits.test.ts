import { describe, expect, it } from "vitest";
import { problemOf, render } from "./support.ts";

// Without its limit, each of these would overflow the stack, exhaust the memory or outlast the test.

const nested = (open: string, inner: string, close: string, times = 10_000) =>
  open.repeat(times) + inner + close.repeat(times);
/** Applies `step` to `v` again and again. */
const repeated = (step: string, first: string, times = 60) =>
  `\${length(${nested("[for v in ", `[${first}]`, ` : ${step}]`, times)})}`;

function refuses(message: string, templates: Record<string, string>) {
  it.each(Object.entries(templates))("refuses %s", (_, text) => {
    expect(problemOf(`\n${text}`)).toMatchObject({ source: { line: 2 }, message });
  });
}

describe("the limit on nesting", () => {
  refuses("It nests deeper than the limit of 200 levels.", {
    brackets: `\${${nested("[(", "1", ")]")}}`,
    strings: nested('${"', "", '"}'),
    directives: nested("%{ if true }", "", "%{ endif }"),
    "a chain of operators": `\${${nested("1 + ", "1", "")}}`,
    "a chain of signs": `\${${nested("!", "true", "")}}`,
    "a chain of conditionals": `\${${nested("true ? 1 : ", "1", "")}}`,
    "a chain of splats": `\${${nested("", "1", "[*]")}}`,
    "a value that is wrapped again and again": repeated("[[[[v]]]]", "1"),
    JSON: `\${jsondecode("${nested("[", "", "]")}")}`,
    YAML: `\${yamldecode("${nested("[", "", "]")}")}`,
  });

  it("lets 190 levels pass", () => {
    expect(render(`\${${nested("upper(", '"a"', ")", 190)}}`).text).toBe("A");
  });
});

describe("the limit on size", () => {
  const aliases = Array.from({ length: 40 }, (_, i) => `a${i + 1}: &a${i + 1} [*a${i}, *a${i}]`).join("\\n");
  refuses("The text or a value grows past the limit of 16 MiB.", {
    "output that a loop repeats": `%{ for i in range(1024) }${"x".repeat(20_000)}%{ endfor }`,
    "text that doubles": repeated('"${v}${v}"', '"a"'),
    "a list that doubles": repeated("[v, v]", "1"),
    "a wide indent, even within try()": '${try(indent(1e12, "a\\nb"), "")}',
    "a wide format": '${format("%999999999999d", 1)}',
    "a replacement that squares": repeated('replace(v, "a", v)', '"aa"'),
    "YAML aliases that multiply": `\${yamldecode("a0: &a0 x\\n${aliases}")}`,
  });

  it("lets a template of 100,000 lines pass", () => {
    const text = "    description: a line of a long third-party manifest\n".repeat(100_000);
    expect(render(`${text}\${1}`).text === `${text}1`).toBe(true);
  });
});

describe("the limit on work", () => {
  const loops = (body: string) => nested("%{ for i in range(1024) }", body, "%{ endfor }", 4);
  refuses("It takes more than the limit of 5 million steps.", {
    "loops within loops that write nothing": loops(""),
    "loops whose errors try() catches": loops('${try({}.a, "")}'),
  });

  it("starts afresh for each template", () => {
    expect(render("%{ for i in range(100) }%{ for j in range(100) }x%{ endfor }%{ endfor }").text).toHaveLength(10_000);
  });

  it("is not needed for a regular expression that would backtrack", () => {
    const text = `${"a".repeat(100)}!`;
    expect(render(`\${replace("${text}", "/(a+)+$/", "")}`).text).toBe(text);
  });
});

describe("the limit on numbers", () => {
  refuses("A number is past the limit of 1000 digits.", {
    "a large exponent": "${1e999999999}",
    "a number that squares": repeated("v * v", "10"),
  });
});

describe("the limit on accents", () => {
  refuses("A letter has more than the limit of 100 accents.", {
    "a run that doubles": repeated('"${v}${v}"', '"\\u0301\\u0316"'),
  });
});

describe("the limit on regular expressions", () => {
  refuses("The regular expression is longer than the limit of 4096 characters.", {
    "a long one": `\${replace("", "/${"a".repeat(4097)}/", "")}`,
  });
});
