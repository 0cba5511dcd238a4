import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { uniqueName } from "../test/support/cluster.ts";
import { fewControllers, startControlPlane, type ControlPlaneOptions } from "../test/support/control-plane.ts";
import { startDelay } from "../test/support/delay.ts";
import { namespace as namespaceManifest } from "../test/support/manifests.ts";
import { program } from "../test/support/programs.ts";
import { startRelay } from "../test/support/relay.ts";
import { keyOf, measure } from "./measure.ts";

export const TOOLS = [
  "tfk8s",
  "floor",
  "kubectl",
  "helm",
  "action",
  "provider",
  "module",
  "data source",
  "kubectl_manifest",
  "helm_release",
] as const;
export type Tool = (typeof TOOLS)[number];
/** "counted" is loopback through a relay that counts requests. */
export type Link = "counted" | "loopback" | "30 ms";

export const near = (path: string): string => fileURLToPath(new URL(path, import.meta.url));
export const tfk8s = [process.execPath, near("../bin/tfk8s.cjs")];
export const FILE = "chart/templates/all.yaml";

/** A fresh control plane, which the caller's `cleanUp` stops, and a way to get a fresh folder and namespace on it. */
export async function startSite(
  link: Link,
  options: ControlPlaneOptions = { controllers: fewControllers, simulator: false },
) {
  const cluster = await startControlPlane(options);
  const relay = link === "counted" ? await startRelay({ cluster }) : undefined;
  const { url } = relay ?? (link === "30 ms" ? await startDelay(cluster.port, 30) : cluster);

  return async function workspace(tool: Tool) {
    const namespace = uniqueName(tool.replace(/[ _]/, "-"));
    const cwd = join(cluster.folder, namespace);
    await cluster.api.create(namespaceManifest(namespace));
    mkdirSync(join(cwd, "chart/templates"), { recursive: true });
    writeFileSync(join(cwd, "chart/Chart.yaml"), "apiVersion: v2\nname: bench\nversion: 1.0.0\n");
    const kubeconfig = cluster.writeKubeconfig({ url, namespace });
    /** A command of tfk8s on the stack, through the Action if that is the tool. */
    function other(verb: string, ...args: string[]): string[] {
      const flags = [...args, "--name", "bench", "--kubeconfig", kubeconfig];
      if (tool !== "action") return [...tfk8s, verb, ...flags];
      const inputs = [`INPUT_ACTION=${verb}`, `INPUT_ARGS=${flags.join(" ")}`];
      const runner = ["GITHUB_OUTPUT=out", "GITHUB_STEP_SUMMARY=md", `RUNNER_TEMP=${cwd}`];
      return ["env", ...inputs, ...runner, process.execPath, near("../action/main.js")];
    }
    const commands: Partial<Record<Tool, () => Promise<string[]>>> = {
      tfk8s: async () => other("apply", "-f", FILE, "--no-wait"),
      action: async () => other("apply", "-f", FILE, "--no-wait"),
      floor: async () => [process.execPath, near("floor.js"), kubeconfig, FILE],
      kubectl: async () => [await program("kubectl"), "apply", "--server-side", "-f", FILE, "--kubeconfig", kubeconfig],
      helm: async () => [await program("helm"), "upgrade", "--install", "bench", "./chart", "--kubeconfig", kubeconfig],
    };
    return {
      ...{ cluster, cwd, namespace, kubeconfig },
      apply: (await commands[tool]?.()) ?? [],
      other,
      write: (text: string) => writeFileSync(join(cwd, FILE), text),
      run: (work: string, command: string[], exitCode?: number) =>
        measure(keyOf(work, link, tool), command, cwd, relay, exitCode),
    };
  };
}
