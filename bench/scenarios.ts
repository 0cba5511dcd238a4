import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { uniqueName } from "../test/support/cluster.ts";
import { fewControllers, startControlPlane } from "../test/support/control-plane.ts";
import { cleanUp } from "../test/support/cleanup.ts";
import { startDelay } from "../test/support/delay.ts";
import { namespace as namespaceManifest } from "../test/support/manifests.ts";
import { outputOf } from "../test/support/process.ts";
import { program } from "../test/support/programs.ts";
import { startRelay } from "../test/support/relay.ts";
import { keyOf, measure } from "./measure.ts";
import { workload } from "./workload.ts";

export const TOOLS = ["tfk8s", "floor", "kubectl", "helm"] as const;
export type Tool = (typeof TOOLS)[number];
/** "counted" is loopback through a relay that counts requests. */
export type Link = "counted" | "loopback" | "30 ms";

const near = (path: string): string => fileURLToPath(new URL(path, import.meta.url));
const tfk8s = [process.execPath, near("../bin/tfk8s.cjs")];
const FILE = "chart/templates/all.yaml";

/** A fresh control plane, which the caller's `cleanUp` stops, and a way to get a fresh folder and namespace on it. */
async function startSite(link: Link) {
  const cluster = await startControlPlane({ controllers: fewControllers, simulator: false });
  const relay = link === "counted" ? await startRelay({ cluster }) : undefined;
  const { url } = relay ?? (link === "30 ms" ? await startDelay(cluster.port, 30) : cluster);

  return async function workspace(tool: Tool) {
    const namespace = uniqueName(tool);
    const cwd = join(cluster.folder, namespace);
    await cluster.api.create(namespaceManifest(namespace));
    mkdirSync(join(cwd, "chart/templates"), { recursive: true });
    writeFileSync(join(cwd, "chart/Chart.yaml"), "apiVersion: v2\nname: bench\nversion: 1.0.0\n");
    const kubeconfig = cluster.writeKubeconfig({ url, namespace });
    const commands: Record<Tool, () => Promise<string[]>> = {
      tfk8s: async () => [...tfk8s, "apply", "-f", FILE, "--name", "bench", "--no-wait", "--kubeconfig", kubeconfig],
      floor: async () => [process.execPath, near("floor.js"), kubeconfig, FILE],
      kubectl: async () => [await program("kubectl"), "apply", "--server-side", "-f", FILE, "--kubeconfig", kubeconfig],
      helm: async () => [await program("helm"), "upgrade", "--install", "bench", "./chart", "--kubeconfig", kubeconfig],
    };
    return {
      cwd,
      apply: await commands[tool](),
      other: (...args: string[]) => [...tfk8s, ...args, "--name", "bench", "--kubeconfig", kubeconfig],
      write: (text: string) => writeFileSync(join(cwd, FILE), text),
      run: (work: string, command: string[]) => measure(keyOf(work, link, tool), command, cwd, relay),
    };
  };
}

async function life(link: Link, tools: Tool[], count: number): Promise<void> {
  const workspace = await startSite(link);
  const size = count.toLocaleString("en");
  // The server's first thousand writes are slower, whoever sends them.
  const warmUp = await workspace("floor");
  warmUp.write(workload(1000));
  await outputOf(warmUp.apply[0]!, warmUp.apply.slice(1), warmUp);

  for (const tool of tools) {
    const { write, run, apply, other } = await workspace(tool);
    write(workload(count));
    await run(`create ${size}`, apply);
    await run(`no change, ${size}`, apply);
    if (tool !== "tfk8s") continue;
    await run(`plan, no change, ${size}`, other("plan", "-f", FILE));
    write(workload(count, 10));
    await run(`change 10 of ${size}`, apply);
    write(workload(count, count, 2));
    await run(`change all ${size}`, apply);
    await run(`destroy ${size}`, other("destroy", "--yes"));
  }
  await cleanUp();
}

async function prometheus(link: Link, tools: Tool[]): Promise<void> {
  const folder = process.env.KUBE_PROMETHEUS ?? near("../../shared/manifests/kube-prometheus");
  if (!existsSync(folder))
    return console.error("Skipping kube-prometheus: set KUBE_PROMETHEUS to its manifests/ folder.");
  for (const tool of tools.filter((tool) => tool === "tfk8s" || tool === "kubectl")) {
    const { run, apply, cwd } = await (await startSite(link))(tool);
    const [command, ...args] = [...apply.map((word) => (word === FILE ? folder : word)), "-R"];
    const install = () => outputOf(command!, args, { cwd, env: { HOME: cwd } });
    // kubectl needs several tries, since it does not wait for Namespaces and CRDs.
    await install().catch(install).catch(install).catch(install);
    await run("no change, kube-prometheus", [command!, ...args]);
    await cleanUp();
  }
}

async function startUp(link: Link): Promise<void> {
  for (let i = 0; i < 10 && link === "loopback"; i++) {
    await measure(keyOf("node -e 0", link, "floor"), [process.execPath, "-e", "0"], ".");
    for (const flag of ["--version", "--help"]) await measure(keyOf(flag, link, "tfk8s"), [...tfk8s, flag], ".");
  }
}

export const SCENARIOS: Record<string, (link: Link, tools: Tool[]) => Promise<void>> = {
  start: startUp,
  "1000": (link, tools) => life(link, tools, 1000),
  prometheus,
  // The others would take most of an hour.
  "10000": (link, tools) =>
    life(
      link,
      tools.filter((tool) => tool === "tfk8s" || tool === "floor"),
      10_000,
    ),
};
