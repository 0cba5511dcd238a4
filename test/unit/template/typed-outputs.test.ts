import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { renderTemplate } from "../../../src/sources/template/render.ts";
import { stateContentsOf } from "../../../src/sources/tfstate/formats.ts";
import { guardSecrets } from "../../../src/sources/tfstate/secrets.ts";
import { hostContext } from "../../support/host.ts";
import { program } from "../../support/programs.ts";
import { outcome, redactor } from "./support.ts";

const OUTPUTS = {
  zones: 'toset(["b", "a", "10", "9"])',
  ports: "toset([443, 80, 8080])",
  users: 'toset([{ name = "z" }, { name = "a" }])',
  none: 'setsubtract(["a"], ["a"])',
  hosts: 'tolist(["z", "a", "a"])',
  empty: 'compact([""])',
  pair: '["b", 1, "b"]',
  sizes: "tomap({ s = 1, m = 2 })",
  others: "tomap({ t = 1, n = 2 })",
  counts: "tolist([2, 1])",
  nested: '{ zones = toset(["y", "x"]), unset = tostring(null), all = [toset([true, false])] }',
};
const NAMES = [...Object.keys(OUTPUTS), "nested.zones", "nested.unset", "nested.all[0]"];
const OTHERS = [
  "[]",
  '["z", "a", "z", null]',
  "[10, 9]",
  "{}",
  "null",
  "1",
  "zones",
  "ports",
  "hosts",
  "counts",
  "sizes",
  "pair",
];
const ALONE = `X | [for k, v in X : [k, v]] | X[0] | X[*] | X[*].name | element(X, 1) | concat(X, ["c"]) | concat(X, X)
  | flatten([X, [X]]) | length(X) | contains(X, "a") | distinct(X) | compact(X) | sort(X) | join(",", X) | max(X...)
  | keys(X) | values(X) | lookup(X, "l", "3") | merge(X, X) == X | yamlencode(X) | format("%v", X) | X == X`;
const TOGETHER = "true ? X : Y | false ? X : Y | X == Y | coalesce(Y, X)";

const forms = (text: string) =>
  text.split("|").flatMap((form) => NAMES.map((name) => form.trim().replaceAll("X", name)));
const EXPRESSIONS = [
  ...forms(ALONE),
  ...forms(TOGETHER).flatMap((form) => OTHERS.map((other) => form.replace("Y", other))),
];
const templateOf = (expression: string) => `\${jsonencode(${expression})}`;

const cwd = mkdtempSync(join(tmpdir(), "tfk8s-typed-"));
afterAll(() => rmSync(cwd, { recursive: true }));

let terraform: (...args: string[]) => string;
beforeAll(async () => {
  const path = await program("terraform");
  terraform = (...args) =>
    execFileSync(path, args, { cwd, env: { CHECKPOINT_DISABLE: "1", HOME: cwd }, encoding: "utf8" });
  for (const [i, expression] of EXPRESSIONS.entries()) writeFileSync(join(cwd, `${i}.tftpl`), templateOf(expression));
  const values = Object.entries(OUTPUTS).map(([name, value]) => `${name} = ${value}`);
  const texts = `[for i in range(${EXPRESSIONS.length}) : try(templatefile("\${i}.tftpl", local.all), false)]`;
  const blocks = Object.keys(OUTPUTS).map((name) => `output "${name}" { value = local.all.${name} }`);
  writeFileSync(
    join(cwd, "main.tf"),
    [`locals { all = { ${values.join(", ")} } }`, ...blocks, `output "texts" { value = ${texts} }`].join("\n"),
  );
  terraform("apply", "-auto-approve");
});

describe("an output keeps its type, so a template gives the same text as in Terraform", () => {
  it.each([
    ["a state", () => readFileSync(join(cwd, "terraform.tfstate"), "utf8")],
    ["output -json", () => terraform("output", "-json")],
    ["show -json", () => terraform("show", "-json")],
  ])("from %s", (file, read) => {
    const { outputs } = guardSecrets(stateContentsOf(JSON.parse(read()), file), file, hostContext().redactor);
    const options = { file, scope: { vars: new Map(), outputs }, redactor, readFile: readFileSync };
    const theirs = outputs.get("texts")!.value as (string | false)[];
    const differences = EXPRESSIONS.flatMap((expression, i) => {
      const ours = outcome(() => renderTemplate(templateOf(expression), options).text).result ?? false;
      return ours === theirs[i] ? [] : `${expression} gives ${ours}, not ${theirs[i]}`;
    });
    expect(differences).toEqual([]);
    expect(theirs[EXPRESSIONS.indexOf("[for k, v in ports : [k, v]]")]).toBe("[[80,80],[443,443],[8080,8080]]");
  });
});
