// `tfk8s provider install`, and the launcher scripts that it writes.
import { mkdirSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { problemsWhile } from "../command/lifetime.ts";
import { Failure, messageOf } from "../model/errors.ts";
import { problemText } from "../report/problems.ts";
import { writeErr, writeOut } from "../report/streams.ts";
import type { Call } from "../command/definition.ts";

export async function run({ flags }: Call): Promise<number> {
  const problems = await problemsWhile(({ cwd, env }) => {
    const home =
      process.platform === "win32" ? join(env.APPDATA ?? homedir(), "terraform.d") : join(homedir(), ".terraform.d");
    const folder = join(flags.global ? home : "terraform.d", "plugins");
    for (const { path, text } of launchers()) write(resolve(cwd, folder, path), text);
    const commit = flags.global ? "" : "Commit that folder. ";
    writeErr(
      `Wrote the provider's launcher to ${folder}. ${commit}Add this to each module that uses it, and run init:\n\n`,
    );
    writeOut(REQUIRED_PROVIDERS);
    return Promise.resolve();
  });
  if (problems.length > 0) writeErr(`${problemText(problems)}\n`);
  return problems.length > 0 ? 1 : 0;
}

function write(file: string, text: string): void {
  try {
    mkdirSync(dirname(file), { recursive: true });
    writeFileAtomic.sync(file, text, { mode: 0o755, fsync: false });
  } catch (error) {
    throw new Failure({
      source: { file },
      message: `It cannot be written: ${messageOf(error)}.`,
      next: "Check the folder.",
    });
  }
}

// Terraform starts a launcher script that it finds in a local plugin folder, and the script starts tfk8s.
//
// Never change the scripts or their version. Lock files hold their hash, and `init` fails if the bytes change under the
// same version, or if that version is gone. One hash covers Linux and macOS, and every release of tfk8s.

// If the launcher is missing, `init` contacts this host, so it is under a domain that nobody can register.
const SOURCE = "tfk8s.invalid/local/tfk8s";
const VERSION = "1.0.0";
const PLATFORMS = ["darwin_amd64", "darwin_arm64", "linux_amd64", "linux_arm64"];

// Terraform shows what a plugin prints in place of its handshake.
const SCRIPT = `#!/bin/sh
# Written by "tfk8s provider install". Do not edit: .terraform.lock.hcl holds its hash.
folder=$PWD
while :; do
  if [ -x "$folder/node_modules/.bin/tfk8s" ]; then exec "$folder/node_modules/.bin/tfk8s"; fi
  case $folder in */*) folder=\${folder%/*} ;; *) break ;; esac
done
if command -v tfk8s >/dev/null; then exec tfk8s; fi
echo "tfk8s is neither in node_modules nor on the PATH. Install it, as with: npm install tfk8s"
exit 1
`;

const WINDOWS_SCRIPT = `@echo off
rem Written by "tfk8s provider install". Do not edit: .terraform.lock.hcl holds its hash.
if exist node_modules\\.bin\\tfk8s.cmd (node_modules\\.bin\\tfk8s.cmd) else (tfk8s)
`.replaceAll("\n", "\r\n");

export const REQUIRED_PROVIDERS = `terraform {
  required_providers {
    tfk8s = { source = "${SOURCE}" }
  }
}
`;

/** The files to write, with paths relative to a plugin folder. */
export function launchers(): { path: string; text: string }[] {
  return [
    ...PLATFORMS.map((platform) => ({
      path: `${SOURCE}/${VERSION}/${platform}/terraform-provider-tfk8s`,
      text: SCRIPT,
    })),
    { path: `${SOURCE}/${VERSION}/windows_amd64/terraform-provider-tfk8s.cmd`, text: WINDOWS_SCRIPT },
    // Git could give the scripts other line ends, and so other hashes.
    { path: `${SOURCE}/.gitattributes`, text: "* -text\n" },
  ];
}
