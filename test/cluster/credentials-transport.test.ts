// Who the real server takes a client for, and the ways by which a connection gets there.
import dns from "node:dns";
import { writeFileSync } from "node:fs";
import { createServer as createHttpServer } from "node:http";
import { connect, createServer, type Socket } from "node:net";
import { rootCertificates } from "node:tls";
import { afterEach, describe, expect, test, vi } from "vitest";
import { chooseAccess, type ClusterFlags } from "../../src/command/access.ts";
import { openTransport } from "../../src/kube/transport.ts";
import { systemClock } from "../../src/system/host.ts";
import { hostContext } from "../support/host.ts";
import { cluster, onCleanup, type Json } from "../support/index.ts";
import { listen } from "../support/loopback.ts";
import { fakePlugin } from "../unit/credentials/plugin.ts";
import { base64, folder, kubeconfig, refusal } from "../unit/terraform/support.ts";

afterEach(() => void [vi.unstubAllEnvs(), vi.restoreAllMocks()]);

const REVIEW = {
  method: "POST",
  path: "/apis/authentication.k8s.io/v1/selfsubjectreviews",
  headers: { "content-type": "application/json" },
  body: "{}",
  idleTimeout: 30_000,
};
const strangeCa = { "certificate-authority-data": base64(rootCertificates[0]!) };

/** Gives a function that asks the server for the user's name. */
async function open(
  settings: Json = {},
  user?: Json,
  { path = folder(), flags = {} as ClusterFlags, env = {}, clock = systemClock } = {},
) {
  const config = kubeconfig(cluster, user);
  Object.assign(config.clusters[0].cluster, settings);
  writeFileSync(path("config"), JSON.stringify(config));
  const host = hostContext({ env: { PATH: process.env.PATH, ...env }, clock });
  const transport = openTransport(await chooseAccess({ kubeconfig: path("config"), ...flags }, undefined, host), host);
  onCleanup(transport.close);
  return async (): Promise<string> => JSON.parse((await transport.send(REVIEW)).body).status.userInfo.username;
}

const whoAmI = async (...args: Parameters<typeof open>) => (await open(...args))();

describe("a kubeconfig", () => {
  test("has its paths taken from its own folder", async () => {
    const path = folder({ "pki/ca": cluster.ca, "pki/crt": cluster.adminCert, "pki/key": cluster.adminKey });
    const settings = { "certificate-authority-data": undefined, "certificate-authority": "pki/ca" };
    expect(await whoAmI(settings, { "client-certificate": "pki/crt", "client-key": "pki/key" }, { path })).toBe(
      "admin",
    );
    const { plugin } = fakePlugin(path("pki/login"), [{ token: cluster.token }], {
      before: '[ "$PROFILE" = prod ] || exit 1',
    });
    const exec = { apiVersion: plugin.apiVersion, command: "./pki/login", env: [{ name: "PROFILE", value: "prod" }] };
    expect(await whoAmI(settings, { exec }, { path })).toBe("admin");
  });

  test("has its tokenFile read again when the token is rejected", async () => {
    const path = folder({ token: "not-yet-valid\n" });
    const user = await cluster.newUser();
    const clock = { ...systemClock };
    const ask = await open({}, { tokenFile: "token" }, { path, clock });
    expect(await refusal(ask())).toContain("401 Unauthorized");
    writeFileSync(path("token"), `${user.token}\n`);
    clock.now = () => Date.now() + 10_000;
    expect(await ask()).toBe(user.name);
  });

  test("that impersonates does so with --token too", async () => {
    expect(await whoAmI({}, { as: "deployer" }, { flags: { token: cluster.token } })).toBe("deployer");
  });
});

describe("a plugin", () => {
  const viaPlugin = async (statuses: object[]) => {
    const { plugin, runs } = fakePlugin(folder()("login"), statuses);
    return { runs, ask: await open({}, { exec: plugin }) };
  };
  const many = <T>(ask: () => Promise<T>) => Promise.all(Array.from({ length: 10 }, ask));

  test("runs once for many requests, and once more when all are rejected", async () => {
    const { ask, runs } = await viaPlugin([{ token: "revoked" }, { token: cluster.token }]);
    expect(new Set(await many(ask))).toEqual(new Set(["admin"]));
    expect(runs()).toHaveLength(2);
  });

  test("whose second token is rejected too is not run a third time", async () => {
    const { ask, runs } = await viaPlugin([{ token: "unknown" }]);
    for (const said of await many(() => refusal(ask()))) expect(said).toMatch(/401 Unauthorized.*login is signed in/s);
    expect(runs()).toHaveLength(2);
  });

  test("may give a client certificate", async () => {
    const { ask } = await viaPlugin([
      { token: "revoked" },
      { clientCertificateData: cluster.adminCert, clientKeyData: cluster.adminKey },
    ]);
    expect(await ask()).toBe("admin");
  });
});

describe("TLS", () => {
  test("is verified, whatever Node's own switch says, unless the user turns that off", async () => {
    vi.stubEnv("NODE_TLS_REJECT_UNAUTHORIZED", "0");
    vi.spyOn(process, "emitWarning").mockReturnValue();
    const noCa = { "certificate-authority-data": undefined };
    for (const settings of [strangeCa, noCa])
      expect(await refusal(whoAmI(settings))).toContain("not signed by a trusted authority");
    expect(await whoAmI({ ...noCa, "insecure-skip-tls-verify": true })).toBe("admin");
    expect(await whoAmI(strangeCa, undefined, { flags: { insecureSkipTlsVerify: true } })).toBe("admin");
  });

  test("checks the name in tls-server-name", async () => {
    expect(await whoAmI({ "tls-server-name": "kubernetes" })).toBe("admin");
    expect(await refusal(whoAmI({ "tls-server-name": "other" }))).toMatch(/for another name \(.*DNS:kubernetes/);
  });

  test("names the part that is damaged or does not fit", async () => {
    const pair = (key: string) => ({
      "client-certificate-data": base64(cluster.adminCert),
      "client-key-data": base64(key),
    });
    expect(await refusal(whoAmI({ "certificate-authority-data": base64(cluster.ca.slice(0, 99)) }))).toMatch(
      /^The certificate authority .* is not valid PEM/,
    );
    expect(await refusal(whoAmI({}, pair(cluster.serverKey)))).toContain("does not belong to the client certificate");
  });

  test("is needed for credentials to be sent", async () => {
    const seen: unknown[] = [];
    const plain = await listen(
      createHttpServer(({ headers }, response) => [seen.push(headers.authorization), response.writeHead(401).end()]),
    );
    onCleanup(plain.stop);
    expect(await refusal(whoAmI({ server: `http://127.0.0.1:${plain.port}` }))).toContain("never sent over plain http");
    expect(await refusal(whoAmI({ server: `https://127.0.0.1:${plain.port}` }))).toContain("it does not speak TLS");
    expect(seen).toEqual([undefined]);
  });
});

describe("a proxy", () => {
  function joinToCluster(client: Socket): void {
    const server = connect(cluster.port, "127.0.0.1");
    client.on("error", () => server.destroy()).on("close", () => server.destroy());
    client.pipe(server.on("error", () => client.destroy())).pipe(client);
  }

  /** Leads every tunnel to the test cluster, whatever address is asked for. */
  async function startProxy(login?: string) {
    const tunnels: string[] = [];
    const server = createHttpServer().on("connect", ({ url, headers }, client: Socket) => {
      if (login && headers["proxy-authorization"] !== `Basic ${base64(login)}`)
        return client.end("HTTP/1.1 407 Refused\r\n\r\n");
      tunnels.push(url!);
      client.write("HTTP/1.1 200 OK\r\n\r\n");
      return joinToCluster(client);
    });
    const { port, stop } = await listen(server);
    onCleanup(stop);
    return { address: `127.0.0.1:${port}`, tunnels };
  }

  test("in proxy-url carries requests through one kept tunnel, with TLS verified inside it", async () => {
    const { address, tunnels } = await startProxy();
    const settings = { "proxy-url": `http://${address}` };
    const ask = await open(settings, {
      "client-certificate-data": base64(cluster.adminCert),
      "client-key-data": base64(cluster.adminKey),
    });
    expect([await ask(), await ask(), await ask()]).toEqual(["admin", "admin", "admin"]);
    expect(tunnels).toEqual([`127.0.0.1:${cluster.port}`]);
    expect(await refusal(whoAmI({ ...settings, ...strangeCa }))).toContain("not signed by a trusted authority");
    expect(await refusal(whoAmI({ ...settings, "tls-server-name": "other" }))).toContain("for another name");
  });

  test("in HTTPS_PROXY is used unless NO_PROXY exempts the server", async () => {
    // Loopback addresses are always exempt, so the server goes by a name that only this process resolves.
    const lookup = dns.lookup;
    vi.spyOn(dns, "lookup").mockImplementation(((_: string, ...rest: [Json, Json]) =>
      lookup("127.0.0.1", ...rest)) as Json);
    const { address, tunnels } = await startProxy();
    const settings = { server: `https://kubernetes:${cluster.port}` };
    const ask = (NO_PROXY: string) =>
      whoAmI(settings, undefined, { env: { HTTPS_PROXY: `http://${address}`, NO_PROXY } });
    expect([await ask("kubernetes"), tunnels]).toEqual(["admin", []]);
    expect([await ask("other"), tunnels]).toEqual(["admin", [`kubernetes:${cluster.port}`]]);
  });

  test("gets its password, and its refusal is told without it", async () => {
    const { address } = await startProxy("user:p@ss");
    expect(await whoAmI({ "proxy-url": `http://user:p%40ss@${address}` })).toBe("admin");
    const said = await refusal(whoAmI({ "proxy-url": `http://user:MARKER@${address}` }));
    expect(said).toContain(`through the proxy http://${address}: the proxy answered 407`);
    expect(said).not.toContain("MARKER");
  });

  test("may speak SOCKS5, as `ssh -D` does", async () => {
    const asked: string[] = [];
    const server = createServer((client) => {
      client.once("data", () => {
        client.write(Buffer.from([5, 0]));
        client.once("data", (request: Buffer) => {
          asked.push(request.subarray(5, -2).toString());
          client.write(Buffer.from([5, 0, 0, 1, 127, 0, 0, 1, 0, 0]));
          joinToCluster(client);
        });
      });
    });
    const { port, stop } = await listen(server);
    onCleanup(stop);
    const settings = { server: `https://localhost:${cluster.port}`, "proxy-url": `socks5://127.0.0.1:${port}` };
    expect([await whoAmI(settings), asked]).toEqual(["admin", ["localhost"]]);
    expect(await refusal(whoAmI({ ...settings, ...strangeCa }))).toContain("not signed by a trusted authority");
  });
});
