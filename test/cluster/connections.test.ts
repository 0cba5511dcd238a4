// How requests are spread over connections, and what happens when a connection fails. The answers are a real server's.
import { constants, createSecureServer, type Http2ServerRequest, type Http2ServerResponse } from "node:http2";
import type { SecureServerOptions } from "node:http2";
import { createServer as createHttpServer } from "node:http";
import { get } from "node:https";
import { connect, createServer, type Socket } from "node:net";
import { createServer as createTlsServer } from "node:tls";
import { describe, expect, test } from "vitest";
import { openTransport, type WireRequest } from "../../src/kube/transport.ts";
import { hostContext } from "../support/host.ts";
import { cluster, configMap, eventually, onCleanup, sandbox } from "../support/index.ts";
import { listen } from "../support/loopback.ts";
import { LOCK, stackIn } from "./faults-support.ts";

const VERSION = { method: "GET", path: "/version", headers: {}, idleTimeout: 30_000 };
const WATCH = { ...VERSION, path: "/api/v1/namespaces?watch=true&fieldSelector=metadata.name%3Ddefault" };

function transportTo(port: number, env = {}) {
  const access = { server: `https://127.0.0.1:${port}`, ca: cluster.ca, origin: "the test" };
  const transport = openTransport({ ...access, identity: { token: cluster.token } }, hostContext({ env }));
  onCleanup(transport.close);
  const status = async (request: Partial<WireRequest> = {}) =>
    (await transport.send({ ...VERSION, ...request })).status;
  return {
    transport,
    status,
    wave: async (size: number) => new Set(await Promise.all(Array.from({ length: size }, () => status()))),
  };
}

/** Passes TCP through to the API server. A stalled connection stays open and carries nothing, as after a NAT timeout. */
async function startLink() {
  const connections: { stall(): void; cut(): void }[] = [];
  const server = createServer({ noDelay: true }, (client: Socket) => {
    const upstream = connect({ host: "127.0.0.1", port: cluster.port, noDelay: true });
    const cut = () => [client, upstream].forEach((socket) => socket.destroy());
    client.on("error", cut).on("close", cut).pipe(upstream.on("error", cut)).pipe(client);
    connections.push({ cut, stall: () => void [client.unpipe(upstream), upstream.unpipe(client)] });
  });
  const { port, stop } = await listen(server);
  onCleanup(stop);
  return { port, connections };
}

type Fault = (request: Http2ServerRequest, response: Http2ServerResponse) => unknown;

function forward({ url }: { url?: string }, response: Pick<Http2ServerResponse, "statusCode"> & NodeJS.WritableStream) {
  get(cluster.url + url, { ca: cluster.ca, headers: { authorization: `Bearer ${cluster.token}` } }, (upstream) => {
    response.statusCode = upstream.statusCode!;
    upstream.pipe(response);
  });
}

/** A load balancer that ends TLS. It forwards each GET for which `fault` returns nothing, and notes its HTTP version. */
async function startBalancer(options: SecureServerOptions = {}, fault?: Fault) {
  const forwarded: string[] = [];
  const settings = { cert: cluster.serverCert, key: cluster.serverKey, allowHTTP1: true, ...options };
  const server = createSecureServer(settings, (request, response) => {
    request.stream?.on("error", () => {});
    if (request.httpVersion === "2.0" && fault?.(request, response)) return;
    forwarded.push(request.httpVersion);
    forward(request, response);
  });
  const { port, stop } = await listen(server);
  onCleanup(stop);
  return { port, forwarded };
}

async function rest(lines: AsyncIterable<string>): Promise<void> {
  for await (const line of lines) expect(line).toContain('"type"');
}

describe.concurrent("requests", () => {
  test("share one connection with each other and with watches", async () => {
    const { port, connections } = await startLink();
    const { transport, wave } = transportTo(port);
    const watch = await transport.stream(WATCH);
    expect([watch.status, await wave(30), await wave(60)]).toEqual([200, new Set([200]), new Set([200])]);
    expect(connections).toHaveLength(1);
  });

  test("do not wait for watches that fill the server's limit of streams", async () => {
    const { port, forwarded } = await startBalancer({ settings: { maxConcurrentStreams: 2 } });
    const { transport, wave } = transportTo(port);
    await wave(1);
    await Promise.all([transport.stream(WATCH), transport.stream(WATCH)]);
    expect(await wave(2)).toEqual(new Set([200]));
    expect(forwarded).toEqual(["2.0", "2.0", "2.0", "1.1", "1.1"]);
  });

  test("that are sent before the server has told its limit all arrive, once each", async () => {
    const { port, forwarded } = await startBalancer({ settings: { maxConcurrentStreams: 2 } });
    expect(await transportTo(port).wave(20)).toEqual(new Set([200]));
    expect(forwarded).toHaveLength(20);
  });

  test("go on after the GOAWAY that the API server sends with a 401", async () => {
    const access = { server: cluster.url, ca: cluster.ca, origin: "the test", identity: { token: "unknown" } };
    const transport = openTransport(access, hostContext());
    onCleanup(transport.close);
    for (const size of [20, 20]) {
      const said = Array.from({ length: size }, () => transport.send(VERSION).catch((error) => error.message));
      for (const message of await Promise.all(said)) expect(message).toContain("401 Unauthorized");
    }
  });

  test("take a new connection after a GOAWAY, while a watch stays on the old one", async () => {
    const sessions = new Set<unknown>();
    const { port, forwarded } = await startBalancer({}, ({ stream: { session }, url }) => {
      sessions.add(session);
      if (url === "/healthz") session!.goaway();
    });
    const { transport, status } = transportTo(port);
    const watch = await transport.stream({ ...WATCH, path: `${WATCH.path}&timeoutSeconds=2` });
    expect([await status({ path: "/healthz" }), await status()]).toEqual([200, 200]);
    await rest(watch.lines);
    expect([forwarded, sessions.size]).toEqual([["2.0", "2.0", "2.0"], 2]);
  });

  test("let the server send megabytes without waiting for a window update", async () => {
    let windows: (number | undefined)[] = [];
    const { port } = await startBalancer({}, ({ stream: { session } }) => {
      windows = [session!.remoteSettings.initialWindowSize, session!.state.remoteWindowSize];
    });
    const { status } = transportTo(port);
    await status();
    await status();
    expect(windows.map((size) => size! >= 16 * 1024 * 1024)).toEqual([true, true]);
  });
});

describe.concurrent("HTTP/1.1 is used", () => {
  test("with DISABLE_HTTP2, as in kubectl", async () => {
    const { port, forwarded } = await startBalancer();
    expect([await transportTo(port, { DISABLE_HTTP2: "1" }).status(), forwarded]).toEqual([200, ["1.1"]]);
  });

  test("when the server asks for it", async () => {
    let asked = 0;
    const { port, forwarded } = await startBalancer({}, ({ stream }) => {
      stream.close(constants.NGHTTP2_HTTP_1_1_REQUIRED);
      return ++asked;
    });
    const { status } = transportTo(port);
    expect([await status(), await status(), forwarded, asked]).toEqual([200, 200, ["1.1", "1.1"], 1]);
  });

  test.for([
    ["offers no protocol", undefined],
    ["offers only HTTP/1.1", ["http/1.1"]],
    ["agrees to HTTP/2 for a server that lacks it", ["h2", "http/1.1"]],
  ] as [string, string[]][])("when a load balancer %s", async ([, ALPNProtocols]) => {
    const behind = createHttpServer(forward);
    const options = { cert: cluster.serverCert, key: cluster.serverKey, ALPNProtocols };
    const { port, stop } = await listen(createTlsServer(options, (socket) => behind.emit("connection", socket)));
    onCleanup(stop);
    const { wave } = transportTo(port);
    expect([await wave(5), await wave(5)]).toEqual([new Set([200]), new Set([200])]);
  });
});

describe.concurrent("an answer that breaks off is an error, and never a shorter answer", () => {
  const endings: [string, Fault][] = [
    ["the stream is cancelled", ({ stream }) => stream.destroy(Object.assign(new Error(), { name: "AbortError" }))],
    ["the server fails", ({ stream }) => stream.destroy(new Error())],
    ["the connection is closed", ({ stream }) => stream.session!.destroy()],
    ["the connection fails", ({ stream }) => stream.session!.destroy(new Error())],
  ];
  test.for(endings)("when %s", async ([, end]) => {
    const { port } = await startBalancer({}, (request, response) => {
      request.stream.session!.on("error", () => {});
      response.write('{"type": "ADDED"}\n', () => setTimeout(end, 50, request, response));
      return true;
    });
    const { transport } = transportTo(port);
    await expect(transport.send(VERSION)).rejects.toThrow("broke off");
    await expect(rest((await transport.stream(WATCH)).lines)).rejects.toThrow("broke off");
  });

  test("when the link is cut", async () => {
    const { port, connections } = await startLink();
    const { transport, status } = transportTo(port);
    const reading = rest((await transport.stream(WATCH)).lines);
    connections[0]!.cut();
    await expect(reading).rejects.toThrow("broke off: the connection was closed");
    expect(await status()).toBe(200);
  });
});

describe.concurrent("a stalled connection", () => {
  test("costs one timeout, however many connections were kept", async () => {
    const { port, connections } = await startLink();
    const { status } = transportTo(port);
    await Promise.all([status(), status({ urgent: true }), status({ urgent: true })]);
    expect(connections).toHaveLength(3);
    for (const each of connections) each.stall();
    await expect(status({ urgent: true, idleTimeout: 300 })).rejects.toThrow("sent nothing for 0.3 s");
    expect([await status({ urgent: true }), await status()]).toEqual([200, 200]);
  });

  test("ends a watch on it, while a quiet watch on a sound connection stays", async () => {
    const { port, connections } = await startLink();
    const stalled = await transportTo(port).transport.stream(WATCH);
    const sound = await transportTo(port).transport.stream({ ...WATCH, path: `${WATCH.path}&timeoutSeconds=21` });
    connections[0]!.stall();
    await Promise.all([expect(rest(stalled.lines)).rejects.toThrow("stopped responding"), rest(sound.lines)]);
  });

  test("does not stop the lock's renewal, and the run finishes", async () => {
    const box = await sandbox();
    const { port, connections } = await startLink();
    const kubeconfig = cluster.writeKubeconfig({ url: `https://127.0.0.1:${port}`, namespace: box.namespace });
    const stack = stackIn(box, kubeconfig, "shop");
    const held = configMap("held");
    held.metadata.finalizers = ["example.com/hold"];
    expect(await stack.apply([held])).toMatchObject({ code: 0 });

    const run = stack.begin("destroy", "--yes", "--timeout", "60s");
    await eventually(async () => (await box.api.get("configmap/held")).metadata.deletionTimestamp);
    const renewal = async () => JSON.parse((await box.api.get(stack.copy)).metadata.annotations[LOCK]).renewed;
    for (const each of connections) each.stall();
    const renewals = new Set<string>();
    await expect.poll(async () => renewals.add(await renewal()).size, { timeout: 14_000 }).toBeGreaterThan(2);
    await box.api.patch("configmap/held", { metadata: { finalizers: null } });
    expect(await run.done).toMatchObject({ code: 0 });
  });
});
