import { dump } from "js-yaml";
import { describe, expect, test } from "vitest";
import { accessFromTerraform } from "../../../src/sources/tfstate/clusters.ts";
import { accessFromProviderArguments } from "../../../src/sources/tfstate/provider-arguments.ts";
import { hostContext } from "../../support/host.ts";
import {
  accessIn,
  base64,
  fixture,
  pluginIn,
  folder,
  kubeconfig,
  pem,
  read,
  refusal,
  resource,
  sample,
  state,
} from "./support.ts";

const { url, ca, token } = sample;
const minikube = (name: string, attributes: object, extra?: object) =>
  resource(
    `minikube_cluster.${name}`,
    { cluster_name: "demo", host: url, cluster_ca_certificate: ca, token, ...attributes },
    extra,
  );

describe("several clusters", () => {
  test("are listed as choices, without the deposed one", async () => {
    const text = await refusal(accessIn(fixture("v4-two-clusters-deposed")));
    expect(text.split("\n").slice(1)).toEqual([
      "It holds 2 clusters:",
      `--cluster prod  (minikube_cluster.env["prod"], ${url})`,
      '--cluster staging  (minikube_cluster.env["staging"], https://wrong.example.invalid)',
      "Pick one with --cluster.",
    ]);
    expect(await refusal(accessIn(fixture("v4-two-clusters-deposed"), "prod-old"))).toContain(
      'no cluster named "prod-old"',
    );
  });

  test.each(["prod", 'minikube_cluster.env["prod"]', url])("one is picked by %s", async (wanted) => {
    expect((await accessIn(fixture("v4-two-clusters-deposed"), wanted)).server).toBe(url);
  });

  test("of one name are told apart by their modules, whose keys may hold dots", async () => {
    const other = "https://other.example.invalid";
    const document = state([
      minikube("this", {}, { module: 'module.env["a.b"]' }),
      minikube("this", { host: other }, { module: 'module.env["c"]' }),
    ]);
    const text = await refusal(accessIn(document, "demo"));
    expect(text).toContain('2 clusters named "demo"');
    expect(text).toContain(`--cluster 'module.env["a.b"].minikube_cluster.this'`);
    expect((await accessIn(document, "a.b")).server).toBe(url);
    expect((await accessIn(document, "c")).server).toBe(other);
  });

  test("at one private address are told apart by their CAs", async () => {
    const document = state([
      minikube("a", {}),
      minikube("b", { cluster_ca_certificate: pem("CERTIFICATE", "another") }),
    ]);
    expect(await refusal(accessIn(document))).toContain("It holds 2 clusters");
  });

  test("are seen when outputs still describe the cluster that a failed replacement deposed", async () => {
    const replacement = minikube("main", {
      host: "https://new.example.invalid",
      cluster_ca_certificate: pem("CERTIFICATE", "new"),
    });
    expect(await refusal(accessIn(state([replacement], { host: url, cluster_ca_certificate: ca, token })))).toContain(
      "It holds 2 clusters",
    );
  });

  test("do not lend each other credentials", async () => {
    const document = state([minikube("a", {}), minikube("b", { host: "https://b.example.invalid", token: "" })]);
    expect(await refusal(accessIn(document, "b"))).toContain("minikube_cluster.b has no credentials");
  });
});

test("one cluster in a resource and in two outputs is one cluster, and an address picks the identity", async () => {
  const viewer = dump(kubeconfig({ ...sample, url: `${url}:443/`, token: "viewer-token" }));
  const document = state([minikube("main", {})], { viewer, host: url, cluster_ca_certificate: base64(ca) });
  expect((await accessIn(document)).identity.token).toBe(token);
  expect((await accessIn(document, "output.viewer")).identity.token).toBe("viewer-token");
});

describe("beside an EKS cluster, a kubeconfig output", () => {
  const eks = resource("aws_eks_cluster.main", { name: "demo", endpoint: url, certificate_authority: [{ data: ca }] });

  test("that is picked does not fall back to the cluster's plugin", async () => {
    const document = state([eks], { viewer: dump(kubeconfig()) });
    expect(await pluginIn(document)).toContain("eks get-token");
    expect(await pluginIn(document, "output.viewer")).toBeUndefined();
  });

  test("supplies the plugin, with its role, for a missing token and for a stored one", async () => {
    const exec = { apiVersion: "client.authentication.k8s.io/v1beta1", command: "aws", args: ["--role-arn", "deploy"] };
    const auth = resource("data.aws_eks_cluster_auth.main", { name: "demo", token });
    for (const resources of [[eks], [eks, auth]])
      expect(await pluginIn(state(resources, { config: dump(kubeconfig(sample, { exec })) }))).toBe(
        "aws --role-arn deploy",
      );
  });
});

test("an identity given beside the state replaces the stored one, plugin and all", async () => {
  const identity = { token: "given" };
  const access = await accessFromTerraform(
    await read(fixture("v4-aks-entra-admin")),
    undefined,
    { identity },
    hostContext(),
  );
  expect(access).toMatchObject({ server: url, ca });
  expect(access.identity).toEqual(identity);
});

test("a state with no cluster lists what was looked for", async () => {
  const text = await refusal(accessIn(state([resource("aws_s3_bucket.logs", {})], { bucket: "logs" })));
  expect(text).toMatch(/among its 1 resource and 1 output.*aws_eks_cluster.*holds a kubeconfig.*cluster_endpoint/s);
  expect(await refusal(accessIn(state([])))).toContain("Run `terraform apply` first");
});

describe("the kubernetes provider's arguments", () => {
  const from = (args: Record<string, string | null | string[]>) =>
    accessFromProviderArguments(args, "the query", hostContext());

  test("name a server, and empty ones count as not set", async () => {
    const access = await from({
      host: "cluster.example.invalid",
      cluster_ca_certificate: base64(ca),
      token,
      username: "",
      exec: null,
      config_path: "",
    });
    expect(access).toMatchObject({ server: url, ca, identity: { token, plugin: undefined } });
  });

  test("name a kubeconfig, whose identity they may replace", async () => {
    const config_path = folder({ config: kubeconfig() })("config");
    expect(await from({ config_path })).toMatchObject({ server: url, identity: { token } });
    expect(await from({ config_path, config_context: "demo", token: "given" })).toMatchObject({
      identity: { token: "given" },
    });
  });

  test("never mean an ambient kubeconfig", async () => {
    expect(await refusal(from({ token }))).toContain("No cluster is named in the query");
    expect(await refusal(from({ config_context: "demo" }))).toContain("a config_context but no config_path");
  });

  test("are not printed when a kubeconfig stands in place of its path", async () => {
    expect(await refusal(from({ config_path: dump(kubeconfig()) }))).toMatch(
      /^config_path takes the path of a file.*\n.*$/,
    );
  });
});
