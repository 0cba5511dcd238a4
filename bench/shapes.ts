// The CPU and memory of a plan and an apply that change everything in inputs of awkward shapes.
import { randomBytes } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { dump } from "js-yaml";
import type { Json } from "../test/support/api.ts";
import { cleanUp } from "../test/support/cleanup.ts";
import { configMap, deployment, secret } from "../test/support/manifests.ts";
import { outputOf } from "../test/support/process.ts";
import { remarks } from "./measure.ts";
import { FILE, startSite, type Link } from "./site.ts";

const times = <T>(count: number, make: (i: number) => T): T[] => Array.from({ length: count }, (_, i) => make(i));
const mapOf = (count: number, value: (i: number) => string): Json =>
  Object.fromEntries(times(count, (i) => [`KEY_${i}`, value(i)]));
const lines = (bytes: number): string => randomBytes(bytes).toString("base64").replace(/.{60}/g, "$&\n");

/** Each gives the usual size, and its objects for a size and a version. */
const SHAPES: Record<string, [number, (count: number, version: string) => Json[]]> = {
  "env entries": [300, (count, version) => [deployment("web", { env: mapOf(count, (i) => `${version}-${i}`) })]],
  "Secret keys": [
    1000,
    (count, version) => [
      secret(
        "keys",
        mapOf(count, (i) => `${version}-value-${i}`),
      ),
    ],
  ],
  "sensitive values": [200, (count) => [deployment("web", { env: mapOf(count, (i) => `\${var.v${i}}`) })]],
  volumes: [
    200,
    (count, version) => {
      const volumes = times(count, (i) => ({ name: `v${i}`, configMap: { name: `${version}-${i}` } }));
      const volumeMounts = times(count, (i) => ({ name: `v${i}`, mountPath: `/data/${i}` }));
      return [deployment("web", { container: { volumeMounts } }, { spec: { template: { spec: { volumes } } } })];
    },
  ],
  certificates: [
    30,
    (count) => [
      ...times(count, (i) =>
        secret(`tls-${i}`, { crt: `-----BEGIN CERTIFICATE-----\n${lines(900)}-----END CERTIFICATE-----\n` }),
      ),
      configMap("rules", { text: `# ${"-".repeat(60)}\n`.repeat(5000) }),
    ],
  ],
  "ConfigMaps of 90 KB": [22, (count) => times(count, (i) => configMap(`text-${i}`, { text: lines(67_500) }))],
};

export async function shapes(link: Link): Promise<void> {
  if (link !== "loopback") return;
  const workspace = await startSite(link);
  for (const [name, [usual, objectsOf]] of Object.entries(SHAPES)) {
    const figures: string[] = [];
    for (const count of [usual, usual * 10]) {
      const { cwd, write, other } = await workspace("tfk8s");
      writeFileSync(
        join(cwd, "usage.cjs"),
        `process.on("exit", () => require("fs").writeFileSync("usage.json", JSON.stringify(process.resourceUsage())));`,
      );
      async function usageOf(version: string, verb: string, ...args: string[]): Promise<string> {
        write(
          objectsOf(count, version)
            .map((object) => dump(object, { skipInvalid: true, lineWidth: -1 }))
            .join("---\n"),
        );
        const variables = times(name === "sensitive values" ? count : 0, (i) => [
          `TFK8S_VAR_v${i}`,
          `${version}-secret-${i}`,
        ]);
        const [node, ...rest] = other(verb, ...args, "-f", FILE);
        await outputOf(node!, ["--require", "./usage.cjs", ...rest], {
          cwd,
          env: { HOME: cwd, ...Object.fromEntries(variables) },
        });
        const { userCPUTime, systemCPUTime, maxRSS } = JSON.parse(readFileSync(join(cwd, "usage.json"), "utf8"));
        return `${verb} ${((userCPUTime + systemCPUTime) / 1e6).toFixed(2)} s, ${(maxRSS / 1024).toFixed(0)} MB`;
      }
      await usageOf("first", "apply", "--no-wait");
      figures.push(`${count}: ${await usageOf("second", "plan")}, ${await usageOf("second", "apply", "--no-wait")}`);
    }
    remarks.push(`CPU and peak memory for ${name}. ${figures.join("; ")}.`);
  }
  await cleanUp();
}
