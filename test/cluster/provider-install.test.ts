import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { configMap, launcher, sandbox } from "../support/index.ts";
import { outputOf } from "../support/process.ts";
import { program } from "../support/programs.ts";
import { providerBlock, stackBlock, terraformProject } from "../support/terraform.ts";

const ENTRY = '    tfk8s = {\n      source = "tfk8s.invalid/local/tfk8s"\n    }\n';
const versions = (entries = "") => `terraform {\n  required_providers { # pinned\n${entries}    random = {}\n  }\n}\n`;
const windows = (text: string) => Buffer.from(`# caf\xe9\n${text}`.replaceAll("\n", "\r\n"), "latin1");

describe.concurrent("provider install --write", () => {
  async function install(files: Record<string, unknown>) {
    const box = await sandbox({ createNamespace: false });
    box.write(files);
    const run = () => box.tfk8s(["provider", "install", "--write"]);
    return { ...box, ...(await run()), again: run };
  }

  test.for([
    ["as it is", (text: string) => Buffer.from(text)],
    ["as Windows saves it", windows],
  ] as const)("adds one entry to a required_providers block %s, and only once", async ([, saved]) => {
    const box = await install({ "providers.tf": 'provider "random" {}\n', "versions.tf": saved(versions()) });
    expect(box).toMatchObject({ code: 0, stdout: "", stderr: expect.stringContaining("in versions.tf") });
    expect((await box.again()).stderr).toContain("required already");
    expect(readFileSync(box.path("versions.tf"))).toEqual(saved(versions(ENTRY)));
    expect(box.read("providers.tf")).toBe('provider "random" {}\n');
    expect(existsSync(box.path("tfk8s.tf"))).toBe(false);
  });

  test("adds a block to tfk8s.tf if the only one is in a comment or a heredoc", async () => {
    const main = `/*\n${versions()}*/\nlocals {\n  text = <<-END\n${versions()}  END\n}\n`;
    const box = await install({ "main.tf": main, "tfk8s.tf": "# mine" });
    expect(box.read("main.tf")).toBe(main);
    expect(box.read("tfk8s.tf")).toMatch(/^# mine\nterraform \{\n {2}required_providers \{\n {4}tfk8s = /);
  });

  test.for([
    ["main.tf.json", '{"terraform": {"required_providers": {}}}'],
    ["terragrunt.hcl", 'terraform { source = "../module" }'],
    ["main.tf", "terraform {\n  required_providers { random = {} }\n}\n"],
  ])("says what to add by hand to %s: %j", async ([name, text]) => {
    const box = await install({ [name!]: text });
    expect(box).toMatchObject({ code: 1, stderr: expect.stringContaining('tfk8s = { source = "tfk8s.invalid') });
    expect([box.read(name!), existsSync(box.path("tfk8s.tf"))]).toEqual([text, false]);
  });
});

// A Node that is split into a shared library cannot be copied.
test.skipIf(process.config.variables.node_shared)(
  "on a runner without Node the launcher says so, and a standalone copy works with the same lock file",
  async () => {
    const project = await terraformProject("terraform", { pluginTls: false });
    project.write({ "main.tf": providerBlock() + stackBlock(), "k8s/a.yaml": configMap("a") });
    await project.init();

    // Like Terragrunt, which adds a file to each folder that it copies.
    for (const entry of readdirSync(project.path("terraform.d"), { recursive: true, withFileTypes: true }))
      if (entry.isDirectory()) writeFileSync(join(entry.parentPath, entry.name, ".terragrunt-module-manifest"), "x");
    project.write({ ".terraform": null });
    await project.succeed(["init", "-lockfile=readonly"]);

    const bin = join(project.home, "bin");
    mkdirSync(bin);
    symlinkSync(await program("terraform"), join(bin, "terraform"));
    for (const name of ["uname", "mkdir", "mv", "rm", "tar", "gzip"])
      symlinkSync((await outputOf("sh", ["-c", `command -v ${name}`])).trim(), join(bin, name));
    const runner = { env: { PATH: bin } };
    const lacking = await project.fail(["validate"], runner);
    expect(lacking).toContain("neither tfk8s nor Node.js");
    expect(lacking).not.toContain("npm install");
    symlinkSync(launcher, join(bin, "tfk8s"));
    expect(await project.fail(["validate"], runner)).toMatch(/needs Node\.js.*provider install --standalone/);

    expect((await project.start(["provider", "install", "--standalone"]).done).code).toBe(0);
    await project.succeed(["apply", "-auto-approve"], runner);
    expect(await project.api.exists("cm/a")).toBe(true);
  },
  600_000,
);
