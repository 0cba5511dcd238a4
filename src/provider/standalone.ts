// `provider install --standalone`: a copy of tfk8s and Node, for runners that have neither.
import { createHash } from "node:crypto";
import { readdirSync, realpathSync } from "node:fs";
import { basename, dirname } from "node:path";
import { Failure } from "../model/errors.ts";
import { MEBIBYTE } from "../system/files.ts";
import type { HostContext } from "../system/host.ts";
import { runProgram, stderrTail } from "../system/programs.ts";

/** Terraform's name for this machine's platform, and the pattern that `uname -sm` matches on it. */
function platformHere(): { platform: string; uname: string } {
  const systems: Partial<Record<string, string>> = { linux: "Linux", darwin: "Darwin" };
  const system = systems[process.platform];
  if (system && process.arch === "x64") return { platform: `${process.platform}_amd64`, uname: `"${system} x86_64"` };
  if (system && process.arch === "arm64")
    return { platform: `${process.platform}_arm64`, uname: `"${system} arm64" | "${system} aarch64"` };
  throw new Failure({
    message: `A standalone copy cannot be made on ${process.platform} ${process.arch}.`,
    next: "Run this on the runner's own platform, for example in a Linux container.",
  });
}

/** The running program as arguments for tar, and the command that starts it once unpacked into `$copy`. */
function runningProgram(): { members: string[]; command: string } {
  const executable = realpathSync(process.execPath);
  const own = {
    members: ["-C", dirname(executable), basename(executable)],
    command: `"$copy/${basename(executable)}"`,
  };
  if (process.getBuiltinModule("node:sea").isSea()) return own;
  if (
    Object.entries(process.config.variables).some(([name, value]) => name.startsWith("node_shared") && value === true)
  )
    throw new Failure({
      message: "This Node needs shared libraries that a runner may lack, so a copy of it cannot stand alone.",
      next: "Run this with an official build of Node, such as the one in the node container image.",
    });
  // In the bundle, __dirname is the package's dist/.
  const bundle = readdirSync(__dirname).filter((name) => /\.(cjs|cache|txt)$/.test(name));
  const files = ["LICENSE", "bin/tfk8s.cjs", ...bundle.map((name) => `dist/${name}`)];
  return {
    members: [...own.members, "-C", dirname(__dirname), ...files],
    command: `${own.command} "$copy/bin/tfk8s.cjs"`,
  };
}

/**
 * The files for terraform.d/tfk8s: the running tfk8s with its Node as an archive, and the start.sh that the launcher
 * looks for. That script unpacks the archive once, into Terraform's data folder.
 */
export async function packStandalone(
  host: HostContext,
): Promise<{ platform: string; files: Record<string, string | Buffer> }> {
  const { platform, uname } = platformHere();
  const { members, command } = runningProgram();
  const result = await runProgram("tar", ["-czf", "-", ...members], { limit: 512 * MEBIBYTE }, host);
  if (result.status !== "succeeded") {
    const details = stderrTail(result, host.redactor);
    throw new Failure({ message: `tar ${result.cause}.`, details, next: "Check that tar and gzip are installed." });
  }
  const digest = createHash("sha256").update(result.stdout).digest("hex").slice(0, 16);
  const start = `# Written by "tfk8s provider install --standalone". The launcher runs it, with this folder as $1.
case $(uname -sm) in ${uname})
  copy=\${TF_DATA_DIR:-.terraform}/tfk8s-${digest}
  if [ ! -d "$copy" ]; then
    if ! { mkdir -p "$copy.$$" && tar -xzof "$1/tfk8s.tgz" -C "$copy.$$"; } >/dev/null 2>&1; then
      rm -rf "$copy.$$"
      echo "$1/tfk8s.tgz cannot be unpacked. Check that it is committed whole, and that tar and gzip are installed."
      exit 1
    fi
    # Terraform may start several providers at once.
    if [ -d "$copy" ]; then rm -rf "$copy.$$"; else mv "$copy.$$" "$copy"; fi
  fi
  exec ${command}
esac
`;
  const texts = { "start.sh": start, ".gitignore": "!*\n", ".gitattributes": "* -text\n" };
  return { platform, files: { "tfk8s.tgz": result.stdout, ...texts } };
}
