// Runs once before the cluster tests: builds the program, and starts or finds the control plane that they share.
import { resolve } from "node:path";
import type { TestProject } from "vitest/node";
import { connect } from "./cluster.ts";
import { startControlPlane } from "./control-plane.ts";
import { outputOf } from "./process.ts";

declare module "vitest" {
  interface ProvidedContext {
    clusterFolder: string;
  }
}

export default async function setUp(project: TestProject): Promise<(() => Promise<void>) | undefined> {
  const cwd = project.config.root;
  await outputOf(process.execPath, ["scripts/build.js"], { cwd });

  const reused = process.env.TFK8S_TEST_CLUSTER;
  if (reused) {
    await connect(reused).api.send("GET", "/readyz");
    project.provide("clusterFolder", resolve(reused));
    return undefined;
  }
  const { folder, stop } = await startControlPlane();
  project.provide("clusterFolder", folder);
  return stop;
}
