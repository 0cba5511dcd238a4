// The bridge's CPU time for each object in a pass with no change, and its memory over many passes. Linux only.
import { spawn } from "node:child_process";
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { load } from "js-yaml";
import { onCleanup } from "../test/support/cleanup.ts";
import { startControlPlane } from "../test/support/control-plane.ts";
import { eventually } from "../test/support/eventually.ts";
import { namespace } from "../test/support/manifests.ts";
import { outputOf } from "../test/support/process.ts";
import { providerDirectory } from "../test/support/programs.ts";

const [OBJECTS, PASSES] = [1000, 20];
/** In each pass. */
const SAMPLES = 10;
const TICK = 10;
const KIND = { apiVersion: "local.tfk8s.io/v1alpha1", kind: "LocalFile" };
const launcher = resolve("bin/tfk8s.cjs");

const proc = (pid: number, file: string): string => readFileSync(`/proc/${pid}/${file}`, "utf8");

/** The bridge's own, and that of its providers. The time of those that have ended is counted with their parent's. */
export function usageOf(pid: number): { milliseconds: number; megabytes: number }[] {
  function of(one: number) {
    const ticks = proc(one, "stat").split(") ")[1]!.split(" ").slice(11, 15).map(Number);
    const megabytes = Number(/VmRSS:\s*(\d+)/.exec(proc(one, "status"))?.[1] ?? 0) / 1024;
    return { milliseconds: (ticks[0]! + ticks[1]!) * TICK, ended: (ticks[2]! + ticks[3]!) * TICK, megabytes };
  }
  try {
    const own = of(pid);
    const children = proc(pid, `task/${pid}/children`).split(" ").filter(Boolean).map(Number).map(of);
    const sum = (field: "milliseconds" | "megabytes") => children.reduce((total, child) => total + child[field], 0);
    return [own, { milliseconds: own.ended + sum("milliseconds"), megabytes: sum("megabytes") }];
  } catch (error) {
    // A provider ended meanwhile.
    if (existsSync(`/proc/${pid}`)) return usageOf(pid);
    throw error;
  }
}

/** The path of the local provider's program. */
export async function localProvider(): Promise<string> {
  const plugins = await providerDirectory("local");
  const paths = readdirSync(plugins, { recursive: true, encoding: "utf8" });
  return join(
    plugins,
    paths.find((path) => path.includes("terraform-provider-"))!,
  );
}

export async function benchBridge(): Promise<string> {
  const { api, kubeconfig } = await startControlPlane({ controllers: ["namespace"], simulator: false });
  const cwd = mkdtempSync(join(tmpdir(), "tfk8s-bench-"));
  onCleanup(() => rmSync(cwd, { recursive: true, force: true, maxRetries: 3 }));
  const provider = ["local_file", "--provider", await localProvider()];

  await api.create(load(await outputOf(process.execPath, [launcher, "bridge", "crds", ...provider])));
  for (const name of ["shop", "bridge"]) await api.create(namespace(name));
  await eventually(() => api.list(KIND));
  const objects = Array.from({ length: OBJECTS }, (_, i) => ({
    ...KIND,
    metadata: { name: `file-${i}`, namespace: "shop" },
    // They form a tree, in which ten objects refer to each parent.
    spec: {
      references: i === 0 ? undefined : { parent: { kind: KIND.kind, name: `file-${Math.floor((i - 1) / 10)}` } },
      arguments: { filename: `${i}.txt`, content: i === 0 ? "The root" : `File ${i} below $(parent.id)` },
    },
  }));
  await Promise.all(objects.map((object) => api.create(object)));

  const args = [
    launcher,
    "bridge",
    "run",
    ...provider,
    "-n",
    "shop",
    "--state-namespace",
    "bridge",
    "--interval",
    "1s",
    "--verbose",
  ];
  const bridge = spawn(process.execPath, args, {
    cwd,
    env: { KUBECONFIG: kubeconfig },
    stdio: ["ignore", "ignore", "pipe"],
  });
  onCleanup(() => bridge.kill("SIGKILL"));
  // A pass is as many looks as there are objects, counted from when every object is ready.
  const ready = new Set<string>();
  const samples: ReturnType<typeof usageOf>[] = [];
  let looks = 0;
  const start = performance.now();
  const created = { count: 0, seconds: 0 };
  for await (const line of createInterface(bridge.stderr)) {
    const [, object = "", reason] = line.split(" ");
    if (reason === "Created:" && ++created.count === OBJECTS) created.seconds = (performance.now() - start) / 1000;
    if (reason !== "UpToDate:" || ready.add(object).size < OBJECTS || looks++ % (OBJECTS / SAMPLES) > 0) continue;
    const taken = samples.push(usageOf(bridge.pid!)) - 1;
    if (taken % SAMPLES === 0) console.error(`bridge, pass ${taken / SAMPLES}: ${JSON.stringify(samples.at(-1))}`);
    if (taken === PASSES * SAMPLES) break;
  }
  if (samples.length <= PASSES * SAMPLES) throw new Error("The bridge ended early.");

  const rows = ["bridge", "provider"].map((name, i) => {
    const own = samples.map((sample) => sample[i]!);
    const each = (own.at(-1)!.milliseconds - own[0]!.milliseconds) / PASSES / OBJECTS;
    const tens = Array.from({ length: PASSES / 10 }, (_, ten) =>
      own.slice(ten * 10 * SAMPLES, (ten + 1) * 10 * SAMPLES),
    );
    const peaks = tens.map((ten) => Math.max(...ten.map(({ megabytes }) => megabytes)).toFixed(0));
    return `| ${name} | ${each.toFixed(1)} ms | ${peaks.join(", ")} |`;
  });
  return [
    `The bridge created ${OBJECTS} objects of local_file that refer to each other in ${created.seconds.toFixed(1)} s.`,
    `Over ${PASSES} passes with no change, Node ${process.versions.node}:\n`,
    "| Process | CPU for each object in a pass | Peak MB in each ten passes |",
    "| --- | ---: | ---: |",
    ...rows,
  ].join("\n");
}
