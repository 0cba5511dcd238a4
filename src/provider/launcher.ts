// Terraform starts a script that it finds in a local plugin folder, and that script starts tfk8s.
//
// Never change a released launcher. Lock files hold its hash, so `init` fails on other bytes under the same version, and
// on a version that is gone. In return, one hash holds for Linux and macOS, and for every release of tfk8s.
import { zipSync } from "fflate";

// If the launcher is missing, `init` contacts this host. Nobody can register a name under `.invalid`.
export const SOURCE = "tfk8s.invalid/local/tfk8s";

export interface Launcher {
  version: string;
  /** For Linux and macOS. */
  script: string;
}

// Terraform shows users what a plugin prints in place of its handshake.
// `terraform.d/tfk8s/start.sh` comes from `provider install --standalone`. It returns if it is for another platform.
export const LAUNCHER: Launcher = {
  version: "1.1.0",
  script: `#!/bin/sh
# Written by "tfk8s provider install". Do not edit: .terraform.lock.hcl holds its hash.
standalone() { if [ -f "$1/start.sh" ]; then . "$1/start.sh"; fi; }
start() {
  if ! command -v node >/dev/null && IFS= read -r first <"$1"; then
    case $first in '#!'*)
      if ! "$1" --version >/dev/null 2>&1; then
        echo "$1 needs Node.js, and there is no node on the PATH. Install Node, or run 'tfk8s provider install --standalone' on a machine that has it."
        exit 1
      fi
    esac
  fi
  exec "$1"
}
folder=$PWD
while :; do
  standalone "$folder/terraform.d/tfk8s"
  if [ -x "$folder/node_modules/.bin/tfk8s" ]; then start "$folder/node_modules/.bin/tfk8s"; fi
  case $folder in */*) folder=\${folder%/*} ;; *) break ;; esac
done
standalone "$HOME/.terraform.d/tfk8s"
if program=$(command -v tfk8s); then start "$program"; fi
if command -v node >/dev/null; then
  echo "tfk8s is neither in node_modules nor on the PATH. Install it from the source that your project uses."
else
  echo "This machine has neither tfk8s nor Node.js. Install both, or run 'tfk8s provider install --standalone' on a machine that has them."
fi
exit 1
`,
};

/** The launcher of release 0.2.0, for lock files that select it. Its advice names an npm package that is not ours. */
export const FIRST_LAUNCHER: Launcher = {
  version: "1.0.0",
  script: `#!/bin/sh
# Written by "tfk8s provider install". Do not edit: .terraform.lock.hcl holds its hash.
folder=$PWD
while :; do
  if [ -x "$folder/node_modules/.bin/tfk8s" ]; then exec "$folder/node_modules/.bin/tfk8s"; fi
  case $folder in */*) folder=\${folder%/*} ;; *) break ;; esac
done
if command -v tfk8s >/dev/null; then exec tfk8s; fi
echo "tfk8s is neither in node_modules nor on the PATH. Install it, as with: npm install tfk8s"
exit 1
`,
};

const WINDOWS_SCRIPT = `@echo off
rem Written by "tfk8s provider install". Do not edit: .terraform.lock.hcl holds its hash.
if exist node_modules\\.bin\\tfk8s.cmd (node_modules\\.bin\\tfk8s.cmd) else (tfk8s)
`.replaceAll("\n", "\r\n");

const PLATFORMS = ["darwin_amd64", "darwin_arm64", "linux_amd64", "linux_arm64", "windows_amd64"];

/**
 * One zip for each platform, by its path within a plugin folder. A zip has the same hash in every checkout. A folder
 * does not: Terragrunt adds a file to each folder that it copies, and git may change line ends.
 */
export function packagesOf({ version, script }: Launcher): Map<string, Uint8Array> {
  return new Map(
    PLATFORMS.map((platform) => [
      `${SOURCE}/terraform-provider-tfk8s_${version}_${platform}.zip`,
      platform.startsWith("windows")
        ? zipOf("terraform-provider-tfk8s.cmd", WINDOWS_SCRIPT)
        : zipOf("terraform-provider-tfk8s", script),
    ]),
  );
}

function zipOf(name: string, text: string): Uint8Array {
  const UNIX = 3;
  // A zip stores local time, so this date gives the same bytes in every time zone.
  const options = { level: 0, os: UNIX, attrs: 0o100755 << 16, mtime: new Date(2000, 0, 1) } as const;
  return zipSync({ [name]: [Buffer.from(text), options] });
}
