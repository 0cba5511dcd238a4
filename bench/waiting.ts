// Waiting for 200 Deployments, and undoing a release in which ten of them crash, through each way in.
import { createInterface } from "node:readline";
import { dump } from "js-yaml";
import { cleanUp } from "../test/support/cleanup.ts";
import { deployment } from "../test/support/manifests.ts";
import { program } from "../test/support/programs.ts";
import { remarks } from "./measure.ts";
import { FILE, startSite, type Link, type Tool } from "./site.ts";
import { init, stackConfiguration } from "./terraform.ts";

const container = { readinessProbe: { tcpSocket: { port: 8080 } } };

/** The simulated kubelet keeps a container in CrashLoopBackOff if its image is called backoff. */
const release = (crashing: number): string =>
  Array.from({ length: 200 }, (_, i) => deployment(`app-${i}`, { image: i < crashing ? "backoff" : "app", container }))
    .map((object) => dump(object, { skipInvalid: true }))
    .join("---\n");

export async function waiting(link: Link, tools: Tool[]): Promise<void> {
  if (link !== "30 ms") return;
  for (const tool of tools.filter((tool) => tool === "tfk8s" || tool === "action" || tool === "provider")) {
    const { cluster, cwd, kubeconfig, namespace, write, run, other } = await (await startSite(link, {}))(tool);
    let apply = other("apply", "-f", FILE, "--rollback-on-failure");
    if (tool === "provider") {
      await init(tool, cwd, stackConfiguration(kubeconfig, namespace, "rollback_on_failure = true"));
      apply = [await program("terraform"), "apply", "-auto-approve"];
    }

    // A watch of our own, on loopback, tells when the last Deployment became ready.
    const watch = await cluster.api.open("GET", `/apis/apps/v1/namespaces/${namespace}/deployments?watch=true`);
    const ready = new Map<string, number>();
    createInterface(watch)
      .on("error", () => {})
      .on("line", (line) => {
        const { metadata, status } = JSON.parse(line).object;
        if (status.availableReplicas === 1 && !ready.has(metadata.name)) ready.set(metadata.name, performance.now());
      });
    write(release(0));
    await run("create 200 Deployments, waiting", apply);
    const delay = performance.now() - Math.max(...ready.values());
    remarks.push(`200 Deployments, ${tool}: the run ended ${delay.toFixed(0)} ms after the last was ready.`);
    watch.destroy();

    write(release(10));
    await run("10 of 200 Deployments crash, and are rolled back", apply, 1);
    const { spec } = await cluster.api.in(namespace).get("deployment/app-0");
    if (spec.template.spec.containers[0].image !== "app") throw new Error(`${tool} did not roll back.`);
    await cleanUp();
  }
}
