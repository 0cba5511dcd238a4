// Takes the application in fixtures/demo through its whole life, on a throw-away real control plane.
import { once } from "node:events";
import { cpSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import chalk from "chalk";
import spawn from "cross-spawn";
import { cleanUp } from "../test/support/cleanup.ts";
import { startControlPlane } from "../test/support/control-plane.ts";
import { outputOf } from "../test/support/process.ts";
import { program } from "../test/support/programs.ts";

const inRepository = (path: string): string => fileURLToPath(new URL(`../${path}`, import.meta.url));
const say = (text: string): void => console.log(`\n${chalk.bold(`# ${text}`)}`);
const echo = (command: string): void => console.log(chalk.cyan(`\n$ ${command}`));

async function demo(): Promise<void> {
  say("Starting etcd, kube-apiserver and kube-controller-manager on loopback.");
  console.log("They are real, but no containers run: a simulator marks Pods as ready.");
  const terraform = await program("terraform");
  const cluster = await startControlPlane();

  // Inside the control plane's folder, which is removed however the demo ends.
  let cwd = join(cluster.folder, "demo");
  cpSync(inRepository("fixtures/demo"), cwd, { recursive: true });
  // The user's own settings could name another cluster, workspace or backend.
  const inherited = Object.entries(process.env).filter(([name]) => !/^(TF_|TFK8S_|KUBE)|_proxy$/i.test(name));
  const env = { ...Object.fromEntries(inherited), CHECKPOINT_DISABLE: "1" };

  async function show(name: string, [command, ...first]: string[], args: string): Promise<void> {
    echo(`${name} ${args}`);
    const child = spawn(command, [...first, ...args.split(" ")], { cwd, env, stdio: ["ignore", "inherit", "inherit"] });
    const [code, signal] = await once(child, "exit");
    if (code !== 0) throw new Error(`${name} ${args} ended with ${code ?? signal}.`);
  }
  const tfk8s = (args: string) => show("tfk8s", [process.execPath, inRepository("bin/tfk8s.cjs")], args);

  async function applyQuietly(args: string): Promise<void> {
    echo(`terraform ${args}`);
    const printed = await outputOf(terraform, [...args.split(" "), "-no-color"], { cwd, env });
    console.log(/^\w+ complete!.*/m.exec(printed)?.[0] ?? printed);
  }

  say("Terraform writes a state with the cluster's credentials and some values.");
  const variables = { host: cluster.url, cluster_ca_certificate: cluster.ca, token: cluster.token };
  writeFileSync(join(cwd, "terraform.tfvars.json"), JSON.stringify(variables));
  echo("terraform init");
  await outputOf(terraform, ["init"], { cwd, env });
  await applyQuietly("apply -auto-approve");

  const stack = "-f k8s --from-tfstate";
  say("Install the application. Its manifests use ${output.NAME} and ${var.NAME}.");
  await tfk8s(`apply ${stack} --var release=1.0.0`);

  say("A change: review a new release, then roll it out.");
  await tfk8s(`plan ${stack} --var release=1.1.0`);
  await tfk8s(`apply ${stack} --var release=1.1.0`);

  say("Drift: someone scales the Deployment to 5 by hand. Apply puts it back.");
  await cluster.api.patch("deployment/shop/web", { spec: { replicas: 5 } });
  await tfk8s(`plan ${stack} --var release=1.1.0`);
  await tfk8s(`apply ${stack} --var release=1.1.0`);

  say("A prune: remove a manifest, and its object goes too.");
  echo("rm k8s/banner.yaml");
  rmSync(join(cwd, "k8s", "banner.yaml"));
  await tfk8s(`apply ${stack} --var release=1.1.0`);

  say("Destroy the rest.");
  await tfk8s(`destroy ${stack} --yes`);
  for (const object of ["namespace/shop", "crd/backups.shop.example.test"]) {
    if (await cluster.api.exists(object)) throw new Error(`${object} is still in the cluster.`);
  }

  say("That was the command line. The same program is a Terraform provider, with native plans.");
  cwd = join(cluster.folder, "demo-provider");
  cpSync(inRepository("fixtures/demo-provider"), cwd, { recursive: true });
  cpSync(cluster.kubeconfig, join(cwd, "kubeconfig"));
  mkdirSync(join(cwd, "node_modules/.bin"), { recursive: true });
  symlinkSync(inRepository("bin/tfk8s.cjs"), join(cwd, "node_modules/.bin/tfk8s"));
  echo("cat main.tf");
  console.log(readFileSync(join(cwd, "main.tf"), "utf8").trimEnd());
  echo("tfk8s provider install --write && terraform init");
  await outputOf(process.execPath, [inRepository("bin/tfk8s.cjs"), "provider", "install", "--write"], {
    cwd,
    env,
  });
  await outputOf(terraform, ["init"], { cwd, env });
  await applyQuietly("apply -auto-approve -var release=1.0.0");

  say("A new release, drift and a prune, in one plan.");
  await cluster.api.patch("deployment/blog/web", { spec: { replicas: 5 } });
  echo("rm k8s/banner.yaml");
  rmSync(join(cwd, "k8s", "banner.yaml"));
  await show("terraform", [terraform], "apply -auto-approve -var release=1.1.0");

  await applyQuietly("destroy -auto-approve -var release=1.1.0");
  if (await cluster.api.exists("namespace/blog")) throw new Error("namespace/blog is still in the cluster.");
  say("Both applications are gone. Stopping the control plane.");
}

try {
  await demo();
} catch (error) {
  console.error(`\nThe demo stopped. ${(error as Error).message}`);
  process.exitCode = 1;
} finally {
  await cleanUp();
}
