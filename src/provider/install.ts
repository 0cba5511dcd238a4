// `tfk8s provider install`: writes the files by which Terraform finds the provider with no registry.
import { existsSync, mkdirSync, rmSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import writeFileAtomic from "write-file-atomic";
import type { Call } from "../command/definition.ts";
import { problemsWhile } from "../command/lifetime.ts";
import { Failure, messageOf } from "../model/errors.ts";
import { problemText } from "../report/problems.ts";
import { writeErr, writeOut } from "../report/streams.ts";
import { configurationIn, readBytesAsText } from "./configuration.ts";
import { FIRST_LAUNCHER, LAUNCHER, packagesOf, SOURCE } from "./launcher.ts";
import { packStandalone } from "./standalone.ts";

const REQUIREMENT = `tfk8s = { source = "${SOURCE}" }`;

const REQUIRED_PROVIDERS = `terraform {
  required_providers {
    ${REQUIREMENT}
  }
}
`;

export async function run({ flags }: Call): Promise<number> {
  const problems = await problemsWhile(async (host) => {
    const { cwd, env } = host;
    const home =
      process.platform === "win32" ? join(env.APPDATA ?? homedir(), "terraform.d") : join(homedir(), ".terraform.d");
    const folder = flags.global ? home : "terraform.d";
    const isLockedToFirst = locksFirstLauncher(cwd);
    // The home folder serves projects whose lock files cannot be seen from here.
    writeLaunchers(resolve(cwd, folder, "plugins"), isLockedToFirst || flags.global === true);
    writeErr(`Wrote the provider's launcher to ${join(folder, "plugins")}.\n`);
    if (flags.standalone) {
      const { platform, files } = await packStandalone(host);
      for (const [name, content] of Object.entries(files)) write(resolve(cwd, folder, "tfk8s", name), content);
      writeErr(`Wrote tfk8s and Node for ${platform} to ${join(folder, "tfk8s")}. Repeat this after each upgrade.\n`);
    }
    if (!flags.global) writeErr(`Commit ${folder}.\n`);
    if (isLockedToFirst) {
      const why = flags.standalone ? "does not start the standalone copy" : "still works";
      writeErr(
        `.terraform.lock.hcl selects launcher 1.0.0, which ${why}. To move to the new one, delete tfk8s's block from that file.\n`,
      );
    }
    if (flags.write) {
      const file = requireProvider(cwd);
      writeErr(
        `${file ? `Added tfk8s to required_providers in ${file}` : "tfk8s is required already"}. Now run init.\n`,
      );
    } else {
      writeErr("Add this to each module that uses the provider, or pass --write. Then run init:\n\n");
      writeOut(REQUIRED_PROVIDERS);
    }
  });
  if (problems.length > 0) writeErr(`${problemText(problems)}\n`);
  return problems.length > 0 ? 1 : 0;
}

/** Whether the lock file in this folder selects the launcher of release 0.2.0. */
function locksFirstLauncher(folder: string): boolean {
  const file = join(folder, ".terraform.lock.hcl");
  const block = existsSync(file) ? readBytesAsText(file).split(`provider "${SOURCE}"`)[1] : undefined;
  return /version\s*=\s*"([^"]*)"/.exec(block ?? "")?.[1] === FIRST_LAUNCHER.version;
}

/** Terraform takes the newest launcher, unless a lock file selects the first one, which `withFirst` then provides. */
function writeLaunchers(plugins: string, withFirst: boolean): void {
  // Release 0.2.0 wrote its launcher as folders. They stay while they are needed, since .terraform links to them.
  const unpacked = join(plugins, SOURCE, FIRST_LAUNCHER.version);
  const first = packagesOf(FIRST_LAUNCHER);
  if (!withFirst)
    for (const path of [unpacked, ...[...first.keys()].map((name) => join(plugins, name))])
      rmSync(path, { recursive: true, force: true });
  const packages = [...(withFirst && !existsSync(unpacked) ? first : []), ...packagesOf(LAUNCHER)];
  for (const [path, bytes] of packages) write(join(plugins, path), bytes);
  // Many projects ignore *.zip.
  write(join(plugins, SOURCE, ".gitignore"), "!*.zip\n");
}

/**
 * Adds tfk8s to the folder's `required_providers` block, of which Terraform allows only one. If there is none, it adds
 * one in tfk8s.tf. Returns the name of the file that it changed, or undefined if tfk8s was required already.
 */
function requireProvider(folder: string): string | undefined {
  const files = configurationIn(folder);
  if (files.some(({ code }) => code.includes(`"${SOURCE}"`))) return undefined;
  const found = files.find(({ name, code }) => !/(^|_)override\./.test(name) && /\brequired_providers\b/.test(code));
  if (files.length === 0 && existsSync(join(folder, "terragrunt.hcl"))) {
    throw new Failure({
      message: "This Terragrunt unit has no .tf file, so its required_providers block is in another folder.",
      next: `Add this to the block in the unit's module: ${REQUIREMENT}`,
    });
  }
  if (!found) {
    const before = files.find(({ name }) => name === "tfk8s.tf")?.text;
    write(join(folder, "tfk8s.tf"), Buffer.from((before ? `${before}\n` : "") + REQUIRED_PROVIDERS, "latin1"));
    return "tfk8s.tf";
  }
  const { name, text, code } = found;
  const opening = /^([ \t]*)required_providers[ \t]*\{[ \t]*(\r?\n)/m.exec(code);
  if (!opening || /^\s*tfk8s\s*=/m.test(code)) {
    throw new Failure({
      source: { file: name },
      message: "Its required_providers block cannot be edited safely, so it is unchanged.",
      next: `Add this to the block by hand: ${REQUIREMENT}`,
    });
  }
  const [{ length }, indent = "", newline = ""] = opening;
  const entry = ["tfk8s = {", `  source = "${SOURCE}"`, "}"].map((line) => `${indent}  ${line}${newline}`).join("");
  const end = opening.index + length;
  write(join(folder, name), Buffer.from(text.slice(0, end) + entry + text.slice(end), "latin1"));
  return name;
}

function write(file: string, content: string | Uint8Array): void {
  try {
    mkdirSync(dirname(file), { recursive: true });
    writeFileAtomic.sync(file, Buffer.from(content), { fsync: false });
  } catch (error) {
    const message = `It cannot be written: ${messageOf(error)}.`;
    throw new Failure({ source: { file }, message, next: "Check the folder's permissions." });
  }
}
