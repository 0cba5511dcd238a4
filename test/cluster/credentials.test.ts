import { existsSync } from "node:fs";
import { createServer } from "node:https";
import { connect } from "node:net";
import { join } from "node:path";
import { dump } from "js-yaml";
import { describe, expect, test } from "vitest";
import { cluster, configMap, onCleanup, sandbox, startRelay, type Sandbox } from "../support/index.ts";
import { freePorts, listen } from "../support/loopback.ts";
import { fakePlugin } from "../unit/credentials/plugin.ts";
import { fixture, kubeconfig, resource, state } from "../unit/terraform/support.ts";

const marked = { ...cluster, token: "MARKER-7f3a" };

async function project(files = {}) {
  const box = await sandbox();
  box.write({ "app.yaml": configMap("app"), ...files });
  return box;
}

const apply = (box: Sandbox, flags: string[], env = {}) =>
  box.tfk8s(["apply", "-f", "app.yaml", "-n", box.namespace, ...flags], { env });

/** One error with no secret in it, and nothing written, although the ambient kubeconfig would have worked. */
async function expectRefusal(box: Sandbox, flags: string[], cause: RegExp, env = {}) {
  const { code, stdout, stderr } = await apply(box, flags, env);
  expect(stderr).toMatch(cause);
  expect([code, stderr.match(/^Error/gm)?.length]).toEqual([1, 1]);
  expect(stdout + stderr).not.toMatch(/MARKER|\n\s+at /);
  expect(await box.api.list("cm", { fieldSelector: "metadata.name!=kube-root-ca.crt" })).toEqual([]);
  expect(existsSync(box.path(".tfk8s"))).toBe(false);
}

describe.concurrent("one clear error, and nothing written, for", () => {
  test("wrong credentials", async () => {
    const box = await project({ "terraform.tfstate": fixture("v4-scaleway", marked) });
    await expectRefusal(
      box,
      ["--from-tfstate", "--verbose"],
      /rejected the credentials from terraform.tfstate \(scaleway_k8s_cluster.main\) \(401/,
    );
  });

  test("an unreachable server", async () => {
    const url = `https://127.0.0.1:${(await freePorts(1))[0]}`;
    const box = await project({ "terraform.tfstate": fixture("v4-scaleway", { ...marked, url }) });
    await expectRefusal(box, ["--from-tfstate"], new RegExp(`Cannot reach ${url}: the connection was refused`));
  });

  test("a rejected token whose plugin is not installed", async () => {
    const box = await project({ "terraform.tfstate": fixture("v4-eks", marked) });
    const cause = /rejected the credentials.*plugin aws.*was not found.*Install the AWS CLI/s;
    await expectRefusal(box, ["--from-tfstate"], cause, { PATH: box.path("../bin") });
  });

  test("a state with no cluster", async () => {
    const box = await project({
      "terraform.tfstate": state([resource("aws_db_instance.main", { password: marked.token })]),
    });
    await expectRefusal(box, ["--from-tfstate"], /There is no Kubernetes cluster/);
  });

  test("a broken state", async () => {
    const box = await project({
      "terraform.tfstate": JSON.stringify(fixture("v4-eks", marked)).replace('"MARKER', "MARKER"),
    });
    await expectRefusal(box, ["--from-tfstate", "-o", "json"], /terraform.tfstate\s+It is not valid JSON/);
  });

  test("a broken kubeconfig", async () => {
    const box = await project({ config: dump(kubeconfig(marked)).replace("token: ", "token: a: ") });
    await expectRefusal(box, ["--kubeconfig", "config"], /config:\d+\s+This kubeconfig is not one valid YAML document/);
  });
});

describe.concurrent("a run", () => {
  test("in a Terraform folder must say whose cluster it means", async () => {
    const box = await project({ "main.tf": "" });
    await expectRefusal(box, [], /This is a Terraform folder.*--from-tfstate.*--context NAME/s);
    expect(await apply(box, ["--context", "test"])).toMatchObject({ code: 0 });
  });

  test("needs no file but the certificates, with kubectl's flags", async () => {
    const box = await project();
    const files = {
      "--certificate-authority": "ca.crt",
      "--client-certificate": "admin.crt",
      "--client-key": "admin.key",
    };
    const flags = Object.entries(files).flatMap(([flag, file]) => [flag, join(cluster.folder, file)]);
    const { stderr } = await apply(box, ["--server", cluster.url, ...flags], { KUBECONFIG: undefined });
    expect(stderr).toContain("Credentials: --server with --client-certificate");
    expect(await box.api.exists("cm/app")).toBe(true);
  });

  test("goes through a proxy that itself speaks TLS", async () => {
    let tunnels = 0;
    const proxy = createServer({ cert: cluster.serverCert, key: cluster.serverKey }).on("connect", (_, client) => {
      tunnels++;
      const server = connect(cluster.port, "127.0.0.1").on("error", () => client.destroy());
      client.on("error", () => server.destroy()).write("HTTP/1.1 200 OK\r\n\r\n");
      client.pipe(server).pipe(client);
    });
    const { port, stop } = await listen(proxy);
    onCleanup(stop);
    const config = kubeconfig(cluster);
    config.clusters[0].cluster["proxy-url"] = `https://127.0.0.1:${port}`;
    const box = await project({ config });
    const result = await apply(box, ["--kubeconfig", "config"], {
      NODE_EXTRA_CA_CERTS: join(cluster.folder, "ca.crt"),
    });
    expect(result, result.stderr).toMatchObject({ code: 0 });
    expect(tunnels).toBeGreaterThan(0);
  });

  test("outlasts a token that expires between two of its writes", async () => {
    const names = Array.from({ length: 12 }, (_, i) => `app-${i}`);
    const box = await project({ "app.yaml": names.map((name) => configMap(name)) });
    const user = await cluster.newUser();
    await user.grant("admin", box.namespace);
    let writes = 0;
    const relay = await startRelay(box, ({ write, body, headers }) => {
      if (write && body.includes('"name":"app-')) writes++;
      return writes > 4 && headers.authorization === `Bearer ${cluster.token}`
        ? { answer: { status: 401 } }
        : undefined;
    });
    const { plugin, runs } = fakePlugin(box.path("login"), [{ token: cluster.token }, { token: user.token }]);
    box.write({ config: kubeconfig({ ...cluster, url: relay.url }, { exec: plugin }) });

    expect(await apply(box, ["--kubeconfig", "config"])).toMatchObject({ code: 0 });
    expect(relay.writes().some(({ status }) => status === 401)).toBe(true);
    expect(runs()).toHaveLength(2);
    for (const name of names) expect(await box.api.exists(`cm/${name}`)).toBe(true);
  });
});
