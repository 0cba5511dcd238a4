// The plugin's side of the protocol: the gRPC server that Terraform connects to.
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createSecureServer, createServer, type Http2Server } from "node:http2";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createCertificate } from "./certificate.ts";
import { answerCall, SESSION_OPTIONS, WINDOW, type UnaryHandler } from "./grpc.ts";
import { SHUTDOWN_PATH, type Handshake } from "./handshake.ts";

// Terraform connects as soon as it has read the handshake, unless it was killed meanwhile.
const LONGEST_START = 60_000;

export interface PluginServer {
  endpoint: Omit<Handshake, "protocol">;
  /** Settles when Terraform calls Shutdown, closes the connection, or has not connected within a minute. */
  ended: Promise<void>;
}

/**
 * Terraform normally passes its TLS certificate. The server then listens on loopback, and accepts only that client.
 * Without a certificate, it listens on a Unix socket in a private folder.
 */
export async function startServer(
  handlers: Map<string, UnaryHandler>,
  clientCertificate: string | undefined,
): Promise<PluginServer> {
  const { server, endpoint } = await (clientCertificate ? listenWithTls(clientCertificate) : listenInPrivate());
  const all = new Map(handlers).set(SHUTDOWN_PATH, () => Promise.resolve(new Uint8Array()));
  const ended = new Promise<void>((resolve) => {
    const abandoned = setTimeout(resolve, LONGEST_START);
    server.on("session", (session) => {
      clearTimeout(abandoned);
      session.setLocalWindowSize(WINDOW);
      session.on("close", resolve);
    });
    server.on("stream", (stream, headers) => {
      if (headers[":path"] === SHUTDOWN_PATH) stream.on("close", resolve);
      void answerCall(stream, headers, all);
    });
  });
  return { endpoint, ended: ended.then(() => void server.close()) };
}

interface Listening {
  server: Http2Server;
  endpoint: PluginServer["endpoint"];
}

async function listenWithTls(ca: string): Promise<Listening> {
  const { key, cert, der } = createCertificate();
  const server = createSecureServer({ ...SESSION_OPTIONS, key, cert, ca, requestCert: true, rejectUnauthorized: true });
  // TCP works everywhere. A Unix socket's path can be too long under TMPDIR, and Node has no such sockets on Windows.
  await once(server.listen({ port: 0, host: "127.0.0.1" }), "listening");
  const { address, port } = server.address() as AddressInfo;
  return { server, endpoint: { network: "tcp", address: `${address}:${port}`, certificate: der } };
}

async function listenInPrivate(): Promise<Listening> {
  const folder = mkdtempSync(join(tmpdir(), "tfk8s-"));
  const address = join(folder, "plugin");
  const server = createServer(SESSION_OPTIONS);
  for (const event of ["connection", "close"])
    server.once(event, () => rmSync(folder, { recursive: true, force: true }));
  await once(server.listen(address), "listening");
  return { server, endpoint: { network: "unix", address } };
}
