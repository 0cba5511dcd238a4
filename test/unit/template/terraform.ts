import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { stringifyJson } from "../../../src/model/json.ts";
import { program } from "../../support/programs.ts";
import type { Given } from "./support.ts";

/** Evaluates an expression with `terraform console`, in a folder that holds these files. */
export async function evaluateWithTerraform(expression: string, files: Given["files"]) {
  const terraform = await program("terraform");
  const cwd = mkdtempSync(join(tmpdir(), "tfk8s-template-"));
  try {
    for (const [name, content] of Object.entries(files)) writeFileSync(join(cwd, name), content);
    const env = { CHECKPOINT_DISABLE: "1", HOME: cwd };
    const input = `base64encode(jsonencode(${expression}))\n`;
    const printed = execFileSync(terraform, ["console"], { cwd, env, input, encoding: "utf8", maxBuffer: Infinity });
    return JSON.parse(Buffer.from(JSON.parse(printed), "base64").toString());
  } finally {
    rmSync(cwd, { recursive: true });
  }
}

/** Each file's result as text, or undefined where the expression fails on it, all from one run. */
async function forEachFile(expression: string, contents: string[], { vars = {}, files }: Given) {
  const named = Object.fromEntries(contents.map((text, i) => [`${i}.txt`, text]));
  const job = stringifyJson({ vars, names: Object.keys(named) });
  const each = `[for name in job.names : try(base64encode(${expression}), null)]`;
  const all = `[for job in [jsondecode(file("job.json"))] : ${each}][0]`;
  const results: (string | null)[] = await evaluateWithTerraform(all, { ...files, ...named, "job.json": job });
  return results.map((result) => (result === null ? undefined : Buffer.from(result, "base64").toString()));
}

export function renderWithTerraform(templates: string[], given: Given) {
  return forEachFile("templatefile(name, job.vars)", templates, given);
}

/** As JSON. Terraform's built-in provider has the parser of .tfvars files as a function. */
export function decodeWithTerraform(variableFiles: string[]) {
  const files = {
    "main.tf": 'terraform {\n required_providers {\n terraform = { source = "terraform.io/builtin/terraform" }\n}\n}',
  };
  return forEachFile("jsonencode(provider::terraform::decode_tfvars(file(name)))", variableFiles, { files });
}
