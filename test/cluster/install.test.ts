import { cpSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { beforeAll, describe, expect, test } from "vitest";
import { version } from "../../package.json";
import { configMap, deployment, onCleanup, sandbox, toYaml, type Sandbox } from "../support/index.ts";
import { outputOf } from "../support/process.ts";
import { nodeFolder, program } from "../support/programs.ts";
import { providerBlock, stackBlock, terraformProject } from "../support/terraform.ts";

const root = mkdtempSync(join(tmpdir(), "tfk8s-install-"));
const repository = join(root, "repository");
let packed: { filename: string; files: { path: string }[] };

// A copy, so that what is not committed yet is tested and nothing that git ignores can help.
beforeAll(async () => {
  onCleanup(() => rmSync(root, { recursive: true, force: true }));
  const files = (await outputOf("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"])).split("\0");
  for (const file of files.filter((path) => existsSync(path))) cpSync(file, join(repository, file));
  const settings = ["user.name=test", "user.email=test@example.test", "commit.gpgsign=false"].flatMap((s) => ["-c", s]);
  for (const args of [["init"], ["add", "."], ["commit", "-m", "Copy"]])
    await outputOf("git", [...settings, ...args], { cwd: repository });

  symlinkSync(resolve("node_modules"), join(repository, "node_modules"), "junction");
  [packed] = JSON.parse(await outputOf("npm", ["pack", "--json", "--pack-destination", root], { cwd: repository }));
});

/** Runs the npm of that Node, with the user's registry and cache. */
async function npm(node: string, cwd: string, args: string[]) {
  const env = { ...process.env, PATH: node + delimiter + process.env.PATH };
  await outputOf(join(node, "npm"), [...args, "--prefer-offline", "--no-audit", "--no-fund"], { cwd, env });
}

/** The main job, with nothing on PATH but these folders. */
async function expectToWork(box: Sandbox, folders: string[]) {
  const { url: host, ca: cluster_ca_certificate, token } = box.cluster;
  const values = Object.entries({ host, cluster_ca_certificate, token, region: "north" });
  const outputs = Object.fromEntries(values.map(([name, value]) => [name, { value, type: "string" }]));
  box.write({
    "terraform.tfstate": { version: 4, terraform_version: "1.15.5", serial: 1, lineage: "a", outputs, resources: [] },
    "k8s/app.yaml": [configMap("settings", { region: "${output.region}" }), deployment("web")],
    // The regular expressions come from a library that is loaded on demand.
    "k8s/zone.tftpl": toYaml(configMap("zone", { zone: '${replace(region, "/o.*/", "1")}' })),
  });
  for (const folder of folders) expect(readdirSync(folder)).not.toContain("kubectl");
  const env = { PATH: folders.join(delimiter), KUBECONFIG: undefined };
  const tfk8s = (...args: string[]) =>
    box.run("tfk8s", [...args, "-f", "k8s", "--from-tfstate", "-n", box.namespace], { env });

  const applied = await tfk8s("apply");
  expect(applied, applied.stderr).toMatchObject({ code: 0, stdout: "Apply complete: 3 created.\n" });
  expect(applied.stderr).not.toContain("Warning");
  expect((await box.api.get("configmap/settings")).data).toEqual({ region: "north" });
  expect((await box.api.get("configmap/zone")).data).toEqual({ zone: "n1" });
  expect(await tfk8s("destroy", "--yes")).toMatchObject({ code: 0, stdout: "Destroy complete: 3 deleted.\n" });
  expect(await box.api.exists("deployment/web")).toBe(false);
}

describe.concurrent("the package", () => {
  test.for([20, 24] as const)("works when installed from git into a project, on Node %i", async (major) => {
    const [box, node] = await Promise.all([sandbox(), nodeFolder(major)]);
    box.write({ "package.json": { name: "shop", private: true } });
    await npm(node, box.folder, ["install", "--save-dev", `git+${pathToFileURL(repository)}`]);
    expect(readdirSync(box.path("node_modules")).filter((name) => !name.startsWith("."))).toEqual(["tfk8s"]);
    await expectToWork(box, [box.path("node_modules/.bin"), node]);
  });

  // A Node that is split into a shared library cannot be made into one file.
  test.skipIf(process.config.variables.node_shared)("works as a single executable, with no Node", async () => {
    const box = await sandbox();
    const folder = join(box.home, "executable");
    await outputOf(process.execPath, ["scripts/executable.js", folder]);
    expect(readdirSync(folder).sort()).toEqual(["THIRD-PARTY-NOTICES.txt", "tfk8s"]);
    await expectToWork(box, [folder]);
  });

  test.skipIf(process.config.variables.node_shared)(
    "works as a zipped provider from a mirror, with no Node",
    async () => {
      const project = await terraformProject("terraform");
      const folder = project.path("mirror/tfk8s.invalid/local/tfk8s");
      await outputOf(process.execPath, ["scripts/provider-zip.js", folder]);
      const sums = await outputOf("sha256sum", ["--check", `terraform-provider-tfk8s_${version}_SHA256SUMS`], {
        cwd: folder,
      });
      expect(sums).toMatch(/_[a-z]+_\w+\.zip: OK\n.*_manifest\.json: OK/);
      project.write({ "terraform.d": null, "main.tf": providerBlock() + stackBlock(), "k8s/a.yaml": configMap("a") });
      await project.succeed(["init", "-plugin-dir=mirror"]);
      await outputOf(await program("terraform"), ["apply", "-auto-approve"], {
        cwd: project.folder,
        env: { ...project.env, PATH: "" },
      });
      expect(await project.api.exists("cm/a")).toBe(true);
    },
  );

  test.for([20, 24] as const)("works when its tarball is installed globally, on Node %i", async (major) => {
    const [box, node] = await Promise.all([sandbox(), nodeFolder(major)]);
    const prefix = join(box.home, "global");
    await npm(node, box.folder, ["install", "--global", "--prefix", prefix, join(root, packed.filename)]);
    const env = { PATH: node };
    expect((await box.run("node", ["--version"], { env })).stdout).toMatch(`v${major}.`);
    expect((await box.run(join(prefix, "bin/tfk8s"), ["--version"], { env })).stdout).toBe(`${version}\n`);
    await expectToWork(box, [join(prefix, "bin"), node]);
  });

  test("holds what users need and nothing else", () => {
    const paths = packed.files.map(({ path }) => path);
    const needed =
      /^(package\.json|LICENSE|\w+\.md|(bin|dist)\/[^/]+\.(cjs|cache|txt)|completions\/.*|terraform\/\w+\.tf|docs\/[\w/-]+\.(md|svg)|examples\/.*\.(yaml|tf))$/;
    expect(paths.filter((path) => !needed.test(path))).toEqual([]);
    expect(paths).toEqual(expect.arrayContaining(["LICENSE", "completions/_tfk8s", "dist/THIRD-PARTY-NOTICES.txt"]));
  });

  test("holds the Terraform module", () => {
    const files = readdirSync("terraform").filter((name) => name.endsWith(".tf"));
    expect(files).not.toEqual([]);
    expect(packed.files.map(({ path }) => path)).toEqual(
      expect.arrayContaining(files.map((name) => `terraform/${name}`)),
    );
  });

  test("carries the licence of each bundled library, and of no tool", () => {
    const notices = readFileSync(join(repository, "dist/THIRD-PARTY-NOTICES.txt"), "utf8");
    for (const name of ["commander", "js-yaml", "re2js", "@exodus/bytes", "shebang-regex"])
      expect(notices).toMatch(new RegExp(`^${name} \\d`, "m"));
    expect(notices).toContain(readFileSync("node_modules/commander/LICENSE", "utf8").trim());
    expect(notices).not.toMatch(/^(vitest|esbuild|typescript) \d/m);
  });
});
