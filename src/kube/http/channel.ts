// Chooses a connection for each request.
//
// Requests share one HTTP/2 connection, so a wave of them needs no new TLS handshake. A request that cannot start on it
// at once goes over HTTP/1.1, on a connection to itself. So does every request to a server without HTTP/2, or through
// a proxy.
import { createPrivateKey, X509Certificate } from "node:crypto";
import { isIP } from "node:net";
import { checkServerIdentity, createSecureContext, type ConnectionOptions, type SecureContext } from "node:tls";
import type { Access, Identity } from "../../model/access.ts";
import { codeOf, Failure } from "../../model/errors.ts";
import { unlessAborted, type HostContext } from "../../system/host.ts";
import { bareHost, proxyFor } from "../../system/proxy.ts";
import { ConnectionError } from "./connection-error.ts";
import { connectTimeout, readBody, readLines } from "./exchange.ts";
import type { Destination, IncomingResponse, WireRequest, WireResponse } from "./exchange.ts";
import { openHttp1Pool } from "./http1.ts";
import { connectHttp2, type Http2Connection } from "./http2.ts";

/** The connections to one server that present the same client certificate. */
export interface Channel {
  /** Settles when the response's headers have arrived. */
  request(wire: WireRequest): Promise<ChannelResponse>;
}

/** The caller must call exactly one of the methods. */
export interface ChannelResponse {
  status: number;
  read(): Promise<WireResponse>;
  lines(): AsyncIterable<string>;
  discard(): void;
}

/** The host's signal closes the channel. Idle connections do not keep the process alive. */
export async function openChannel(access: Access, client: Identity, host: HostContext): Promise<Channel> {
  const { server } = access;
  const url = new URL(server);
  const pathPrefix = url.pathname.replace(/\/$/, "");
  const destination = destinationOf(url, access, client);
  const proxy = proxyFor(url, access.proxyUrl, host.env);
  host.redactor.add(proxy?.password);
  const http1 = await openHttp1Pool(destination, proxy, host);
  // DISABLE_HTTP2 is kubectl's variable.
  let useHttp2 = destination.tls !== undefined && proxy === undefined && !host.env.DISABLE_HTTP2;
  let http2: Http2Connection | undefined;
  let connecting: Promise<void> | undefined;

  async function reconnect(wire: WireRequest): Promise<void> {
    try {
      http2 = await connectHttp2(destination, connectTimeout(wire), host.signal);
      useHttp2 = http2 !== undefined;
    } finally {
      connecting = undefined;
    }
  }

  async function send(wire: WireRequest): Promise<IncomingResponse> {
    const throwIfStopped = (): void => [wire.signal, host.signal].forEach((signal) => signal?.throwIfAborted());
    throwIfStopped();
    if (useHttp2 && !http2?.isOpen() && !wire.urgent) {
      await unlessAborted((connecting ??= reconnect(wire)), wire.signal);
      throwIfStopped();
    }
    if (useHttp2 && http2?.isOpen() && http2.hasRoomFor(wire)) {
      const result = await http2.request(wire);
      if (typeof result === "object") return result;
      if (result === "needs HTTP/1.1") useHttp2 = false;
      throwIfStopped();
    }
    return http1.request(wire);
  }

  /**
   * A NAT gateway or a VPN that has lost one connection without a word has often lost them all. So after an idle
   * timeout no kept connection is used again, and a retry gets a new one.
   */
  function rethrow(error: unknown): never {
    if (error instanceof ConnectionError && error.kind === "silent") {
      http2?.retire();
      http1.closeIdleConnections();
    }
    throw error;
  }

  return {
    async request(wire) {
      // The server names the field manager after the user agent.
      const headers: WireRequest["headers"] = { "user-agent": "tfk8s", ...wire.headers };
      // Over HTTP/1.1, the body of a DELETE is not delimited unless Node is told its length.
      if (wire.body !== undefined) headers["content-length"] = String(Buffer.byteLength(wire.body));
      const response = await send({ ...wire, path: pathPrefix + wire.path, headers }).catch(rethrow);
      const { status } = response;
      return {
        status,
        read: () =>
          readBody(response, wire, server).then((body) => ({ status, headers: response.headers, body }), rethrow),
        lines: () => readLines(response, wire, server),
        discard: () => void response.body.destroy(),
      };
    },
  };
}

function destinationOf(url: URL, access: Access, client: Identity): Destination {
  const [server, host] = [access.server, bareHost(url)];
  if (url.protocol !== "https:") return { server, host, port: Number(url.port || 80) };
  const name = access.tlsServerName ?? host;
  const tls: ConnectionOptions = {
    secureContext: secureContextFor(access, client),
    rejectUnauthorized: access.insecure !== true,
    servername: isIP(name) ? "" : name,
    // In a tunnel to an IP address, Node's own check would compare the certificate with the proxy's name.
    checkServerIdentity: (_, certificate) => checkServerIdentity(name, certificate),
  };
  return { server, host, port: Number(url.port || 443), tls };
}

/** Checks each PEM text first: Node ignores a damaged CA, and its other errors do not say which text is at fault. */
function secureContextFor({ ca, origin }: Access, client: Identity): SecureContext {
  const { clientCertificate: cert, clientKey: key } = client;
  const refuse = (what: string, cause: string, next: string): never => {
    throw new Failure({ message: `The ${what} from ${origin} ${cause}.`, next });
  };
  const parse = <T>(what: string, read: () => T): T => {
    try {
      return read();
    } catch {
      return refuse(what, "is not valid PEM", "Give the whole text, from -----BEGIN to -----END, with no passphrase.");
    }
  };
  if (ca !== undefined) parse("certificate authority", () => new X509Certificate(ca));
  if (cert !== undefined && key !== undefined) {
    const certificate = parse("client certificate", () => new X509Certificate(cert));
    if (!certificate.checkPrivateKey(parse("client key", () => createPrivateKey(key))))
      refuse("client key", "does not belong to the client certificate", "Give the two that were issued together.");
  } else if (cert !== undefined) refuse("client certificate", "has no key", "Give the client key too.");
  else if (key !== undefined) refuse("client key", "has no certificate", "Give the client certificate too.");
  try {
    // As in kubectl, the given CA is trusted even if it is an intermediate one. Without a CA the option stays off,
    // because it makes Node ignore NODE_EXTRA_CA_CERTS.
    return createSecureContext({ ca, cert, key, allowPartialTrustChain: ca !== undefined });
  } catch (error) {
    return refuse("client certificate", `cannot be used (${codeOf(error) ?? "unknown cause"})`, "Issue a new one.");
  }
}
