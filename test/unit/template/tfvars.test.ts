import fc from "fast-check";
import { expect, it } from "vitest";
import { readVariables } from "../../../src/sources/manifests/variables.ts";
import { hostContext } from "../../support/host.ts";
import { parseJson } from "../../../src/model/json.ts";
import { parseTfvars } from "../../../src/sources/template/body.ts";
import { folder } from "../manifests/support.ts";
import { damagedVariableFiles, variableFiles } from "./generate.ts";
import { outcome } from "./support.ts";
import { decodeWithTerraform, evaluateWithTerraform } from "./terraform.ts";

const FILE = `# The shop
region   = "eu-west-1" // inline
replicas = 2 * 3
ratio    = 0.25
labels = {
  team              = "web"
  "example.com/tier" : "front",
}
/* zones,
   in order */
zones = [
  "a",
  { name = "b", spare = true, note = null },
]
script = <<-EOT
    echo $\${HOME}
      done
    EOT
`;

const parse = (text: string) => outcome(() => Object.fromEntries(parseTfvars(text, "prod.tfvars")));

it("reads the values that Terraform reads from terraform.tfvars", async () => {
  const { result } = parse(FILE);
  const names = ["region", "replicas", "ratio", "labels", "zones", "script"];
  const files = { "terraform.tfvars": FILE, "main.tf": names.map((name) => `variable "${name}" {}\n`).join("") };
  expect(result).toEqual(
    await evaluateWithTerraform(`{ ${names.map((name) => `${name} = var.${name}`).join()} }`, files),
  );
});

it("agrees with Terraform on generated files, whole and damaged", async () => {
  // Terraform gets them through file(), which would normalise them first.
  const files = fc.oneof(variableFiles, damagedVariableFiles).map((text) => text.normalize());
  const texts = fc.sample(files, { seed: 5, numRuns: 500 });
  const theirs = await decodeWithTerraform(texts.map((text) => `${text}\n`));
  for (const [i, text] of texts.entries()) {
    const { result, problem } = parse(text);
    expect(result, text).toEqual(theirs[i] && parseJson(theirs[i]));
    if (problem) expect(problem.source.line, text).toBeLessThanOrEqual(text.split("\n").length);
  }
  expect(theirs.filter(Boolean).length).toBeGreaterThan(250);
});

it("reads a file from Windows as it reads a clean one", async () => {
  const windows = `\ufeff${FILE.replaceAll("\n", "\r\n")}`;
  const path = folder({ "utf8.tfvars": windows, "utf16.tfvars": Buffer.from(windows, "utf16le") });
  for (const name of ["utf8.tfvars", "utf16.tfvars"]) {
    const read = await readVariables({ varFiles: [path(name)], vars: [], sensitiveVars: [] }, hostContext());
    expect(Object.fromEntries([...read].map(([key, { value }]) => [key, value]))).toEqual(parse(FILE).result);
  }
});

it("takes a heredoc that ends the file without a line feed, which Terraform refuses", () => {
  expect(parse("a = <<EOT\nb\nEOT").result).toEqual({ a: "b\n" });
});

it.each([
  ["key = hunter2", "A .tfvars file takes literal values, not names or function calls."],
  ['key = "${hunter2}"', "A .tfvars file takes literal values, not names or function calls."],
  ['key = "hunter2', "A string is not closed on its line."],
  ["key = “hunter2”", "Expected a value at column 7, but text takes straight double quotes."],
  ["hunter2\u00a0= 1", 'Expected "=" at column 8, but there is a non-breaking space or another invisible character.'],
  ["key = <<EOT \nhunter2\nEOT", "A heredoc's marker does not end its line."],
  ["hunter2: 1", 'Expected "=" at column 8.'],
  ["key = { a = 1 }.hunter2", "This value cannot be worked out."],
  ['first = "hunter2"', "This variable is already set on line 1."],
])("gives the line of %j and quotes none of it", (line, message) => {
  const { problem } = parse(`first = 1\n${line}\n`);
  expect(problem).toMatchObject({ source: { file: "prod.tfvars", line: 2 }, message });
  expect(problem.next).not.toContain("hunter2");
});
