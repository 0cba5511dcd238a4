import { existsSync } from "node:fs";
import { cleanUp } from "../test/support/cleanup.ts";
import { outputOf } from "../test/support/process.ts";
import { keyOf, measure } from "./measure.ts";
import { workload } from "./workload.ts";

import { chart } from "./chart.ts";
import { shapes } from "./shapes.ts";
import { FILE, near, startSite, tfk8s, type Link, type Tool } from "./site.ts";
import { terraform, terraformCharts } from "./terraform.ts";
import { waiting } from "./waiting.ts";

async function life(link: Link, tools: Tool[], count: number): Promise<void> {
  const workspace = await startSite(link);
  const size = count.toLocaleString("en");
  // The server's first thousand writes are slower, whoever sends them.
  const warmUp = await workspace("floor");
  warmUp.write(workload(1000));
  await outputOf(warmUp.apply[0]!, warmUp.apply.slice(1), warmUp);

  for (const tool of tools) {
    const { write, run, apply, other } = await workspace(tool);
    if (apply.length === 0) continue;
    write(workload(count));
    await run(`create ${size}`, apply);
    await run(`no change, ${size}`, apply);
    if (tool !== "tfk8s" && tool !== "action") continue;
    await run(`plan, no change, ${size}`, other("plan", "-f", FILE));
    write(workload(count, 10));
    await run(`change 10 of ${size}`, apply);
    write(workload(count, count, 2));
    await run(`change all ${size}`, apply);
    await run(`history of change all ${size}`, other("history", "3"));
    await run(`rollback ${size}`, other("rollback", "--yes", "--secrets", "overwrite", "--no-wait"));
    if (tool === "action") continue;
    await run(`status ${size}`, other("status"));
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
  "20": (link, tools) => life(link, tools, 20),
  "1000": (link, tools) => life(link, tools, 1000),
  prometheus,
  "terraform-20": (link, tools) => terraform(link, tools, 20),
  "terraform-1000": (link, tools) => terraform(link, tools, 1000),
  "terraform-charts": terraformCharts,
  chart,
  waiting,
  shapes,
  // The others would take most of an hour.
  "10000": (link, tools) =>
    life(
      link,
      tools.filter((tool) => tool === "tfk8s" || tool === "floor"),
      10_000,
    ),
};
