// Starts a node that runs real containers, runs something against it, and takes it down.
//   npm run test:node [-- VITEST_ARGUMENTS]   the tests in this folder
//   npm run test:node record [SCENARIO...]    records the timelines that the unit tests replay
//   npm run test:node -- shell [-c COMMAND]   a shell with KUBECONFIG set, to try things by hand
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { factsFile } from "../support/cluster.ts";
import { program } from "../support/programs.ts";

const script = fileURLToPath(new URL("node.sh", import.meta.url));
const runtime = fileURLToPath(new URL("../../.cache/node-runtime", import.meta.url));
const PACKAGES = { unshare: "util-linux", nsenter: "util-linux", ip: "iproute2", pgrep: "procps", openssl: "openssl" };
/** The user id that is root inside the node. */
const NODE_USER = 1_000_000;

const isOnPath = (name: string): boolean => spawnSync("sh", ["-c", `command -v ${name}`]).status === 0;

function unmetNeeds(): string[] {
  if (process.platform !== "linux") return ["Linux"];
  const isRoot = process.getuid?.() === 0;
  const isReachable = !isRoot || spawnSync("test", ["-r", script], { uid: NODE_USER, gid: NODE_USER }).status === 0;
  return [
    ...(isRoot ? [] : ["root, to map user ids and to hand over cgroups"]),
    ...(existsSync("/sys/fs/cgroup/memory") ? [] : ["cgroup v1"]),
    ...(isReachable ? [] : ["a checkout in a folder that every user may read"]),
    ...Object.entries(PACKAGES).flatMap(([name, source]) => (isOnPath(name) ? [] : `${name}, from ${source}`)),
    ...(existsSync(join(runtime, "bin/nft")) || isOnPath("apt-get") ? [] : ["apt-get, to download containerd"]),
  ];
}

async function exitCodeOf(args: string[], env = process.env): Promise<number> {
  const [code] = await once(spawn(script, args, { env, stdio: "inherit" }), "exit");
  return code ?? 1;
}

function commandFor([first, ...rest]: string[]): string[] {
  if (first === "record") return ["npx", "tsx", "test/node/record.ts", ...rest];
  if (first === "shell") return ["bash", ...rest];
  return ["npx", "vitest", "run", "--config", "test/node/vitest.config.ts", ...(first ? [first] : []), ...rest];
}

/** Describes the node as support/cluster.ts expects of any control plane. */
function writeFacts(folder: string): void {
  const read = (name: string): string => readFileSync(join(folder, name), "utf8");
  const [token] = read("tokens.csv").split(",");
  const url = /server: (\S+)/.exec(read("kubeconfig"))?.[1];
  const facts = { url, token, ca: read("ca.crt"), folder, kubeconfig: join(folder, "kubeconfig") };
  writeFileSync(join(folder, factsFile), JSON.stringify(facts), { mode: 0o600 });
}

async function main(): Promise<number> {
  const needs = unmetNeeds();
  if (needs.length > 0) {
    console.error(`The real node cannot run here. It needs:\n${needs.map((need) => `  ${need}`).join("\n")}`);
    return 1;
  }
  if (!existsSync(join(runtime, "bin/nft")) && (await exitCodeOf(["tools", runtime])) !== 0) {
    console.error("Debian's containerd could not be downloaded. Run apt-get update, and try again.");
    return 1;
  }
  // The kubelet, the scheduler and kube-proxy lie beside the API server.
  const programs = [await program("kube-apiserver"), await program("etcd"), await program("kubectl")];
  const PATH = [join(runtime, "bin"), ...programs.map(dirname), process.env.PATH].join(delimiter);
  const folder = mkdtempSync(join(tmpdir(), "tfk8s-node-"));
  const env = { ...process.env, PATH, CNI_PATH: join(runtime, "cni"), TFK8S_TEST_CLUSTER: folder };
  // Ctrl-C reaches the child process too, and this one must live on to take the node down.
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => {});

  if ((await exitCodeOf(["up", folder], env)) !== 0) return 1;
  try {
    writeFacts(folder);
    return await exitCodeOf(["run", folder, ...commandFor(process.argv.slice(2))], env);
  } finally {
    await exitCodeOf(["down", folder], env);
    rmSync(folder, { recursive: true, force: true });
  }
}

process.exitCode = await main();
