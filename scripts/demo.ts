// Takes the application in fixtures/demo through its whole life, on a throw-away real control plane.
import { once } from "node:events";
import { cpSync, rmSync, writeFileSync } from "node:fs";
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
  const cwd = join(cluster.folder, "demo");
  cpSync(inRepository("fixtures/demo"), cwd, { recursive: true });
  // The user's own settings could name another cluster, workspace or backend.
  const inherited = Object.entries(process.env).filter(([name]) => !/^(TF_|TFK8S_|KUBE)|_proxy$/i.test(name));
  const env = { ...Object.fromEntries(inherited), CHECKPOINT_DISABLE: "1" };

  async function tfk8s(args: string): Promise<void> {
    echo(`tfk8s ${args}`);
    const command = [inRepository("bin/tfk8s.cjs"), ...args.split(" ")];
    const child = spawn(process.execPath, command, { cwd, env, stdio: ["ignore", "inherit", "inherit"] });
    const [code, signal] = await once(child, "exit");
    if (code !== 0) throw new Error(`tfk8s ${args} ended with ${code ?? signal}.`);
  }

  say("Terraform writes a state with the cluster's credentials and some values.");
  const variables = { host: cluster.url, cluster_ca_certificate: cluster.ca, token: cluster.token };
  writeFileSync(join(cwd, "terraform.tfvars.json"), JSON.stringify(variables));
  echo("terraform init && terraform apply -auto-approve");
  await outputOf(terraform, ["init"], { cwd, env });
  const applied = await outputOf(terraform, ["apply", "-auto-approve", "-no-color"], { cwd, env });
  console.log(/^Apply complete.*/m.exec(applied)?.[0] ?? applied);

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
  say("The application is gone. Stopping the control plane.");
}

try {
  await demo();
} catch (error) {
  console.error(`\nThe demo stopped. ${(error as Error).message}`);
  process.exitCode = 1;
} finally {
  await cleanUp();
}
