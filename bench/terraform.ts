// Whole runs of Terraform through each of our ways in and through two other providers.
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { chartRepository } from "../test/cluster/chart-repository.ts";
import { cleanUp } from "../test/support/cleanup.ts";
import { startDelay } from "../test/support/delay.ts";
import { outputOf } from "../test/support/process.ts";
import { program, providerDirectory } from "../test/support/programs.ts";
import { FILE, near, startSite, tfk8s, type Link, type Tool } from "./site.ts";
import { workload } from "./workload.ts";

const required = (name: string, source: string): string =>
  `terraform {\n required_providers {\n ${name} = { source = "${source}" }\n }\n}`;

/** The provider, in two blocks, and then a stack of the workspace's file. */
export const stackConfiguration = (kubeconfig: string, namespace: string, more: string): string[] => [
  required("tfk8s", "tfk8s.invalid/local/tfk8s"),
  `provider "tfk8s" { config_path = "${kubeconfig}" }`,
  `resource "tfk8s_stack" "bench" {\n name = "bench"\n namespace = "${namespace}"\n paths = ["${FILE}"]\n ${more}\n}`,
];

function configuration(tool: Tool, kubeconfig: string, namespace: string): string[] | undefined {
  const [access, place] = [
    `config_path = "${kubeconfig}"`,
    `name = "bench"\n namespace = "${namespace}"\n wait = false`,
  ];
  const configurations: Partial<Record<Tool, string[]>> = {
    provider: stackConfiguration(kubeconfig, namespace, "wait = false"),
    module: [`module "bench" {\n source = "${near("../terraform")}"\n ${access}\n ${place}\n paths = ["${FILE}"]\n}`],
    "data source": [
      `variable "action" { default = "apply" }`,
      `data "external" "bench" {\n program = ["tfk8s", "external"]\n query = {\n ${access}\n ${place}\n path = "${FILE}"`,
      ` action = var.action\n at = var.action == "apply" ? timestamp() : ""\n }\n}`,
    ],
    kubectl_manifest: [
      required("kubectl", "hashicorp/kubectl"),
      `provider "kubectl" { ${access} }`,
      `resource "kubectl_manifest" "bench" {\n for_each = { for i, text in split("---\\n", file("${FILE}")) : i => text }`,
      ` yaml_body = each.value\n override_namespace = "${namespace}"\n wait_for_rollout = false\n}`,
    ],
    helm_release: [
      `provider "helm" { kubernetes = { ${access} } }`,
      // It notices no change in a chart's files by itself.
      `resource "helm_release" "bench" {\n ${place}\n chart = "./chart"\n timeout = 900\n values = ["digest: \${filesha1("${FILE}")}"]\n}`,
    ],
  };
  return configurations[tool];
}

const PROVIDERS = { "data source": "external", kubectl_manifest: "kubectl", helm_release: "helm" } as const;

export async function init(tool: Tool, cwd: string, lines: string[]): Promise<void> {
  writeFileSync(join(cwd, "main.tf"), lines.join("\n"));
  mkdirSync(join(cwd, "bin"));
  symlinkSync(tfk8s[1]!, join(cwd, "bin/tfk8s"));
  symlinkSync(await program("helm"), join(cwd, "bin/helm"));
  const options = { cwd, env: { PATH: process.env.PATH, HOME: cwd, CHECKPOINT_DISABLE: "1" } };
  await outputOf(tfk8s[0]!, [tfk8s[1]!, "provider", "install"], options);
  const provider = PROVIDERS[tool as keyof typeof PROVIDERS];
  const folder = provider ? await providerDirectory(provider) : "terraform.d/plugins";
  await outputOf(await program("terraform"), ["init", `-plugin-dir=${folder}`], options);
}

export async function terraform(link: Link, tools: Tool[], count: number): Promise<void> {
  if (link !== "30 ms") return;
  const [workspace, binary] = [await startSite(link), await program("terraform")];
  const warmUp = await workspace("floor");
  warmUp.write(workload(1000));
  await outputOf(warmUp.apply[0]!, warmUp.apply.slice(1), warmUp);

  for (const tool of tools) {
    const { cwd, kubeconfig, namespace, write, run } = await workspace(tool);
    const lines = configuration(tool, kubeconfig, namespace);
    if (!lines) continue;
    await init(tool, cwd, lines);

    const timed = (work: string, ...args: string[]) =>
      run(`terraform ${work}, ${count.toLocaleString("en")}`, [binary, ...args]);
    write(workload(count));
    await timed("create", "apply", "-auto-approve");
    await timed("plan, no change", "plan", ...(tool === "data source" ? ["-var=action=plan"] : []));
    write(workload(count, 10));
    await timed("change 10", "apply", "-auto-approve");
    if (tool !== "data source") await timed("destroy", "destroy", "-auto-approve");
  }
  await cleanUp();
}

/** 30 releases of one pinned chart with eight objects, from a repository that is as far away as the cluster. */
export async function terraformCharts(link: Link, tools: Tool[]): Promise<void> {
  if (link !== "30 ms") return;
  const [workspace, binary] = [await startSite(link), await program("terraform")];
  for (const tool of tools.filter((tool) => tool === "provider" || tool === "helm_release")) {
    const { cwd, kubeconfig, namespace, write, run } = await workspace(tool);
    write(workload(8).replaceAll("app-", "app-{{ .Release.Name }}-").replaceAll("app:1.0", "app:{{ .Values.tag }}"));
    writeFileSync(join(cwd, "chart/Chart.yaml"), "apiVersion: v2\nname: shop\nversion: 1.0.0\n");
    await outputOf(await program("helm"), ["package", "chart"], { cwd });
    const { host } = await chartRepository({ home: cwd }, join(cwd, "shop-1.0.0.tgz"));
    const { port } = new URL((await startDelay(Number(host.split(":")[1]), 30)).url);
    const place = `count = 30\n name = "r\${count.index}"\n namespace = "${namespace}"\n wait = false`;
    const chart = `repository = "http://127.0.0.1:${port}"\n version = "1.0.0"\n values = ["tag: \${var.tag}"]`;
    const [head, resource] =
      tool === "provider"
        ? [2, `resource "tfk8s_stack" "bench" {\n ${place}\n chart = {\n ref = "shop"\n ${chart}\n }\n}`]
        : [1, `resource "helm_release" "bench" {\n ${place}\n chart = "shop"\n ${chart}\n}`];
    await init(tool, cwd, [
      ...configuration(tool, kubeconfig, namespace)!.slice(0, head),
      `variable "tag" {}`,
      resource,
    ]);

    const timed = (work: string, ...args: string[]) => run(`terraform ${work}, 30 charts`, [binary, ...args]);
    await timed("create", "apply", "-auto-approve", "-var=tag=1");
    await timed("plan, no change", "plan", "-var=tag=1");
    await timed("upgrade", "apply", "-auto-approve", "-var=tag=2");
    await timed("destroy", "destroy", "-auto-approve", "-var=tag=2");
  }
  await cleanUp();
}
