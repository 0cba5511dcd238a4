import { readdirSync } from "node:fs";
import { delimiter, join } from "node:path";
import { describe, expect, test } from "vitest";
import { chooseAccess, type ClusterFlags } from "../../src/command/access.ts";
import { openTransport } from "../../src/kube/transport.ts";
import { hostContext } from "../support/host.ts";
import { cluster, configMap, onCleanup, sandbox, type Json } from "../support/index.ts";
import { fakePlugin } from "../unit/credentials/plugin.ts";
import { eksToken, fixture, fixtures, folder, read, refusal } from "../unit/terraform/support.ts";

const aws = "aws --region eu-west-1 eks get-token --cluster-name demo --output json";
const gke = "gke-gcloud-auth-plugin --use_application_default_credentials";
const kubelogin = "kubelogin get-token --login azurecli --server-id 6dae42f8-4368-4678-94ff-3960e28e3630";
const plugins: Record<string, string> = {
  "v4-eks-module-count": aws,
  "output-eks-module": aws,
  "output-gke-module": gke,
  "v4-aks-entra-only": kubelogin,
  "v4-aks-automatic": kubelogin,
  "v4-oci": "oci ce cluster generate-token --cluster-id ocid1.cluster.oc1.eu-frankfurt-1.demo --region eu-frankfurt-1",
};
const errors: Record<string, string> = {
  "error-backend-pointer": "it only says which backend holds the state",
  "error-civo-no-kubeconfig": "Set `write_kubeconfig = true`",
  "error-output-learn-eks": "has no CA certificate",
  "error-tofu-encrypted": "It is an encrypted OpenTofu state",
};
const names = readdirSync(fixtures).flatMap((file) => /^(.*)\.json$/.exec(file)?.[1] ?? []);

/** A stand-in for every cloud's plugin. */
function fakePlugins() {
  const bin = folder();
  const fakes = ["aws", "gke-gcloud-auth-plugin", "kubelogin", "doctl", "oci"].map((command) => ({
    command,
    ...fakePlugin(bin(command), [{ token: cluster.token }]),
  }));
  return {
    PATH: bin() + delimiter + process.env.PATH,
    ran: () => fakes.flatMap(({ command, runs }) => runs().map(({ args }) => `${command} ${args}`)),
  };
}

/** Makes one request that needs an admin's rights, with a working kubeconfig ambient. */
async function reach(document: Json, flags: ClusterFlags = {}) {
  const { PATH, ran } = fakePlugins();
  const host = hostContext({ env: { PATH, KUBECONFIG: cluster.kubeconfig } });
  const access = await chooseAccess(flags, await read(document, host), host);
  const transport = openTransport(access, host);
  onCleanup(transport.close);
  const { status } = await transport.send({
    method: "GET",
    path: "/api/v1/namespaces/default",
    headers: {},
    idleTimeout: 30_000,
  });
  expect([status, access.origin]).toEqual([200, expect.stringMatching(/^stdin \(/)]);
  host.redactor.include(transport.redactor);
  if (!access.identity.clientKey) expect(host.redactor.redact(cluster.token)).toBe("(sensitive)");
  return ran();
}

describe.concurrent("fixtures/state", () => {
  test.for(names.filter((name) => !/^error-|dns-only/.test(name)))("%s reaches the cluster", async (name) => {
    const flags = name === "v4-two-clusters-deposed" ? { cluster: "prod" } : {};
    expect(await reach(fixture(name, cluster), flags)).toEqual(plugins[name] ? [plugins[name]] : []);
  });

  test.for(names.filter((name) => name.startsWith("error-")))("%s fails, and no kubeconfig steps in", async (name) => {
    expect(await refusal(reach(fixture(name, cluster)))).toContain(errors[name]!);
  });

  test.for([
    [
      "v4-gke-dns-only",
      { NODE_EXTRA_CA_CERTS: join(cluster.folder, "ca.crt") },
      [gke],
      "state.json (google_container_cluster.",
    ],
    ["v4-eks-module-count", { TFK8S_TOKEN: cluster.token }, [], "aws_eks_cluster.this[0]) with TFK8S_TOKEN"],
  ] as const)("%s is applied to, and its token is not shown", async ([name, env, plugins, origin]) => {
    const [box, { PATH, ran }] = [await sandbox(), fakePlugins()];
    box.write({ "app.yaml": configMap("app"), "state.json": fixture(name, cluster) });
    const args = ["apply", "-f", "app.yaml", "--from-tfstate", "state.json", "-n", box.namespace];
    const { code, stdout, stderr } = await box.tfk8s(args, { env: { PATH, ...env } });
    expect([code, ran(), await box.api.exists("cm/app")], stderr).toEqual([0, plugins, true]);
    expect(stderr).toContain(origin);
    expect(stdout + stderr).not.toContain(cluster.token);
  });
});

describe.concurrent("the cloud's plugin steps in for a stored token", () => {
  test("that says it has expired", async () => {
    const token = eksToken(new Date(Date.now() - 16 * 60_000));
    expect(await reach(fixture("v4-eks", { ...cluster, token }))).toEqual([aws]);
  });

  test("whose date has passed", async () => {
    const document = fixture("v4-digitalocean", cluster);
    const { id, kube_config } = document.resources[0].instances[0].attributes;
    kube_config[0].expires_at = "2020-01-01T00:00:00Z";
    expect(await reach(document)).toEqual([
      `doctl kubernetes cluster kubeconfig exec-credential --version=v1beta1 ${id}`,
    ]);
  });

  test("that the server rejects", async () => {
    expect(await reach(fixture("v4-gke", { ...cluster, token: "no-longer-valid" }))).toEqual([gke]);
  });
});
