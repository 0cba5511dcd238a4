// Runs real Terraform or OpenTofu in a sandbox, with the module where `npm install` would put it.
import { cpSync, readFileSync, symlinkSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect } from "vitest";
import type { Json } from "./api.ts";
import type { RunOptions } from "./process.ts";
import { providerDirectory } from "./programs.ts";
import { sandbox, type SandboxOptions } from "./sandbox.ts";

export const TOOLS = ["terraform", "tofu"] as const;
export type Tool = (typeof TOOLS)[number];

const inRepository = (path: string): string => fileURLToPath(new URL(`../../${path}`, import.meta.url));

/** The fenced HCL of a page under docs/, in order. */
export function examplesIn(page: string): string[] {
  return [...readFileSync(inRepository(`docs/${page}`), "utf8").matchAll(/^```hcl\n(.*?)^```/gms)].map(
    ([, text]) => text!,
  );
}

/** A module block for the stack "shop" in k8s/, on the project's cluster. `inputs` are HCL and replace the defaults. */
export function moduleBlock(inputs: Record<string, string | undefined> = {}): string {
  const all = {
    source: '"./node_modules/tfk8s/terraform"',
    host: "var.host",
    cluster_ca_certificate: "var.cluster_ca_certificate",
    token: "var.token",
    name: '"shop"',
    namespace: "var.namespace",
    paths: '["k8s"]',
    ...inputs,
  };
  const lines = Object.entries(all).flatMap(([name, value]) => (value === undefined ? [] : [`  ${name} = ${value}\n`]));
  return `module "shop" {\n${lines.join("")}}\n`;
}

export async function terraformProject(tool: Tool, { programs = [], ...options }: SandboxOptions = {}) {
  const box = await sandbox({ ...options, programs: [tool, ...programs] });
  cpSync(inRepository("terraform"), box.path("node_modules/tfk8s/terraform"), { recursive: true });
  symlinkSync(inRepository("bin"), box.path("node_modules/tfk8s/bin"), "junction");
  const values: Record<string, Json> = {};
  /** Everything that the tool has printed. */
  const transcript: string[] = [];

  /** Declares variables and gives them values. */
  function set(more: Record<string, Json>): void {
    Object.assign(values, more);
    const declared = Object.keys(values).map(
      (name) => `variable "${name}" { sensitive = ${/token|password/.test(name)} }\n`,
    );
    box.write({ "variables.tf": declared.join(""), "terraform.tfvars.json": values });
  }
  set({
    host: box.cluster.url,
    cluster_ca_certificate: box.cluster.ca,
    token: box.cluster.token,
    namespace: box.namespace,
  });

  /** `text` has its runs of white space joined, since the tools wrap and align. */
  async function attempt([command, ...args]: string[], runOptions?: RunOptions) {
    const { code, stdout, stderr } = await box.run(tool, [command!, "-no-color", ...args], runOptions);
    transcript.push(stdout, stderr);
    return { code, text: `${stdout}\n${stderr}`.replace(/\s+/g, " ") };
  }

  async function succeed(args: string[], runOptions?: RunOptions): Promise<string> {
    const { code, text } = await attempt(args, runOptions);
    expect(code, text).toBe(0);
    return text;
  }

  async function init(
    providers: Parameters<typeof providerDirectory>[0][] = [],
    runOptions?: RunOptions,
  ): Promise<void> {
    const folders = await Promise.all([undefined, ...providers].map((name) => providerDirectory(name)));
    await succeed(["init", ...folders.map((folder) => `-plugin-dir=${folder}`)], runOptions);
  }

  return {
    ...{ ...box, set, attempt, succeed, init, transcript },
    apply: (...args: string[]) => succeed(["apply", "-auto-approve", ...args]),
    /** Exits with 0 only if the plan is empty. */
    expectEmptyPlan: () => succeed(["plan", "-detailed-exitcode"]),
    output: (name: string): Json => JSON.parse(box.read("terraform.tfstate")).outputs[name]?.value,
    uidOf: async (object: string): Promise<string> => (await box.api.get(object)).metadata.uid,
  };
}

/** What a plan announces, by object: the right-hand side of each changed line, without its time. */
export function announced(plan: string): Record<string, string> {
  const lines = plan.matchAll(/[+~] "([A-Z]\w+\/[^"]+)" = (?:"(?:[^"\\]|\\.)*" -> )?"[\d:TZ-]+ ((?:[^"\\]|\\.)*)"/g);
  return Object.fromEntries([...lines].map(([, object, text]) => [object!.replace(/\/.*\//, "/"), text!]));
}
