import { mkdirSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { cleanUp } from "../test/support/cleanup.ts";
import { program } from "../test/support/programs.ts";
import { startSite, type Link, type Tool } from "./site.ts";

// Nothing here could answer the operator's webhook.
const VALUES = ["prometheusOperator.admissionWebhooks.enabled=false", "prometheusOperator.tls.enabled=false"];

export async function chart(link: Link, tools: Tool[]): Promise<void> {
  if (link !== "30 ms") return;
  if (!process.env.KUBE_PROMETHEUS_STACK)
    return console.error("Skipping the chart: set KUBE_PROMETHEUS_STACK to its folder or archive.");
  const [path, helm] = [resolve(process.env.KUBE_PROMETHEUS_STACK), await program("helm")];
  const values = (release: number): string[] =>
    [...VALUES, `commonLabels.bench=v${release}`].flatMap((one) => ["--set", one]);

  for (const tool of tools.filter((tool) => tool === "tfk8s" || tool === "action" || tool === "helm")) {
    const { cwd, kubeconfig, run, other } = await (await startSite(link))(tool);
    mkdirSync(join(cwd, "bin"));
    symlinkSync(helm, join(cwd, "bin/helm"));
    const apply = (release: number): string[] =>
      tool === "helm"
        ? [helm, "upgrade", "--install", "bench", path, "--kubeconfig", kubeconfig, ...values(release)]
        : other("apply", "--chart", path, "--no-wait", ...values(release));
    await run("chart, install", apply(1));
    await run("chart, no change", apply(1));
    await run("chart, upgrade", apply(2));
    if (tool === "helm") await run("helm template", [helm, "template", "bench", path, "--include-crds", ...values(2)]);
    await cleanUp();
  }
}
