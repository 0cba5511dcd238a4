import { readdirSync } from "node:fs";
import { delimiter, join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { cluster, configMap, sandbox, type Json, type Sandbox } from "../support/index.ts";
import { fakePlugin } from "../unit/credentials/plugin.ts";
import { eksToken, fixture, fixtures, folder } from "../unit/terraform/support.ts";

const aws = "aws --region eu-west-1 eks get-token --cluster-name demo --output json";
const gke = "gke-gcloud-auth-plugin";
const plugins: Record<string, string> = {
  "v4-eks-module-count": aws,
  "output-eks-module": aws,
  "v4-gke-dns-only": gke,
  "output-gke-module": gke,
  "v4-aks-entra-only": "kubelogin get-token --login azurecli --server-id 6dae42f8-4368-4678-94ff-3960e28e3630",
  "v4-oci": "oci ce cluster generate-token --cluster-id ocid1.cluster.oc1.eu-frankfurt-1.demo --region eu-frankfurt-1",
};
const errors: Record<string, string> = {
  "error-backend-pointer": "it only says which backend holds the state",
  "error-civo-no-kubeconfig": "Set `write_kubeconfig = true`",
  "error-output-learn-eks": "has no CA certificate",
  "error-tofu-encrypted": "It is an encrypted OpenTofu state",
};
const names = readdirSync(fixtures).flatMap((file) => /^(.*)\.json$/.exec(file)?.[1] ?? []);

let box: Sandbox;
beforeAll(async () => {
  box = await sandbox();
  box.write({ "app.yaml": configMap("${var.name}") });
});

/** Applies one ConfigMap, with a stand-in for every cloud's plugin on PATH. The sandbox's kubeconfig stays ambient. */
async function apply(name: string, document: Json, flags: string[] = [], env = {}) {
  const bin = folder();
  const fakes = ["aws", gke, "kubelogin", "doctl", "oci"].map((command) => ({
    command,
    ...fakePlugin(bin(command), [{ token: cluster.token }]),
  }));
  box.write({ [`${name}.json`]: document });
  const stack = ["--name", name, "-n", box.namespace, "--local-inventory", "--var", `name=${name}`];
  const result = await box.tfk8s(["apply", "-f", "app.yaml", "--from-tfstate", `${name}.json`, ...stack, ...flags], {
    env: { PATH: bin() + delimiter + box.env.PATH, ...env },
  });
  const ran = fakes.flatMap(({ command, runs }) => runs().map(({ args }) => `${command} ${args}`.trim()));
  return { ...result, ran, created: await box.api.exists(`cm/${name}`) };
}

describe.concurrent("fixtures/state", () => {
  test.for(names.filter((name) => !name.startsWith("error-")))("%s reaches the cluster", async (name) => {
    const flags = name === "v4-two-clusters-deposed" ? ["--cluster", "prod"] : [];
    const env = name === "v4-gke-dns-only" ? { NODE_EXTRA_CA_CERTS: join(cluster.folder, "ca.crt") } : {};
    const result = await apply(name, fixture(name, cluster), flags, env);
    expect(result, result.stderr).toMatchObject({ code: 0, created: true, ran: plugins[name] ? [plugins[name]] : [] });
    expect(result.stderr).toContain(`Credentials: ${name}.json (`);
    expect(result.stdout + result.stderr).not.toContain(cluster.token);
  });

  test.for(names.filter((name) => name.startsWith("error-")))("%s fails, and no kubeconfig steps in", async (name) => {
    const result = await apply(name, fixture(name, cluster));
    expect(result).toMatchObject({ code: 1, created: false, ran: [] });
    expect(result.stderr).toContain(errors[name]!);
  });
});

describe.concurrent("the cloud's plugin steps in for a stored token", () => {
  test("that says it has expired", async () => {
    const token = eksToken(new Date(Date.now() - 16 * 60_000));
    expect(await apply("stale-eks", fixture("v4-eks", { ...cluster, token }))).toMatchObject({
      created: true,
      ran: [aws],
    });
  });

  test("whose date has passed", async () => {
    const document = fixture("v4-digitalocean", cluster);
    const { id, kube_config } = document.resources[0].instances[0].attributes;
    kube_config[0].expires_at = "2020-01-01T00:00:00Z";
    const doctl = `doctl kubernetes cluster kubeconfig exec-credential --version=v1beta1 ${id}`;
    expect(await apply("stale-do", document)).toMatchObject({ created: true, ran: [doctl] });
  });

  test("that the server rejects", async () => {
    const document = fixture("v4-gke", { ...cluster, token: "no-longer-valid" });
    expect(await apply("stale-gke", document)).toMatchObject({ created: true, ran: [gke] });
  });

  test("but not when TFK8S_TOKEN gives the identity", async () => {
    const result = await apply("given", fixture("v4-eks-module-count", cluster), [], { TFK8S_TOKEN: cluster.token });
    expect(result).toMatchObject({ created: true, ran: [] });
    expect(result.stderr).toContain("aws_eks_cluster.this[0]) with TFK8S_TOKEN");
  });
});
