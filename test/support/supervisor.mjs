// The parent of a control plane's programs. Its channel to the owner closes however the owner ends, `kill -9`
// included; it then kills them and removes their folder.
import { spawn } from "node:child_process";
import { openSync, rmSync } from "node:fs";
import { join } from "node:path";

const folder = process.argv[2];
const running = [];

process.on("message", ({ name, command, args, env }) => {
  const log = openSync(join(folder, `${name}.log`), "a");
  // No proxy settings are inherited. A lazier garbage collector saves CPU, which tests have less of than memory.
  const child = spawn(command, args, { cwd: folder, env: { GOGC: "300", ...env }, stdio: ["ignore", log, log] });
  const ended = new Promise((resolve) => child.on("exit", resolve).on("error", resolve));
  ended.then(() => process.connected && process.send(name, () => {}));
  running.push({ child, ended });
});

async function stop() {
  for (const { child } of running) child.kill("SIGKILL");
  await Promise.all(running.map(({ ended }) => ended));
  rmSync(folder, { recursive: true, force: true });
  process.exit(0);
}

for (const event of ["disconnect", "SIGINT", "SIGTERM"]) process.on(event, stop);
if (!process.connected) await stop();
