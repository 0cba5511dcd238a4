// HTTP/1.1: a pool of kept connections, direct or through a proxy, each with one request at a time.
import http from "node:http";
import https from "node:https";
import { TLSSocket } from "node:tls";
import type { HostContext } from "../../system/host.ts";
import { connectionCauseOf, dropped, idleTimedOut, tlsError, unreachable } from "./connection-error.ts";
import { connectTimeout, watchdog } from "./exchange.ts";
import type { Destination, IncomingResponse, Watchdog, WireRequest } from "./exchange.ts";

export interface Http1Pool {
  /** Settles when the response's headers have arrived. */
  request(wire: WireRequest): Promise<IncomingResponse>;
  closeIdleConnections(): void;
}

const POOL_OPTIONS = { keepAlive: true, maxFreeSockets: Infinity, noDelay: true };

/** The host's signal closes the pool. Idle connections do not keep the process alive. */
export async function openHttp1Pool(
  { server, host, port, tls }: Destination,
  proxyUrl: URL | undefined,
  { redactor, signal: closing }: HostContext,
): Promise<Http1Pool> {
  const { Agent, request: newRequest } = tls ? https : http;
  const agent = proxyUrl
    ? (await import("../../system/proxy-agent.ts")).proxyAgent(proxyUrl, closing, POOL_OPTIONS)
    : new Agent({ ...POOL_OPTIONS, ...tls });
  closing.addEventListener("abort", () => agent.destroy());
  // A proxy agent uses its own TLS options to reach the proxy, and each request's to reach the server. It also needs
  // `protocol`: without that it guesses from the call stack, and then never reuses a tunnel.
  const options = { agent, protocol: tls ? "https:" : "http:", host, port, ...(proxyUrl && tls) };
  // For messages, so without the proxy's credentials.
  const proxy = proxyUrl && `${proxyUrl.protocol}//${proxyUrl.host}`;

  function send(wire: WireRequest): Promise<IncomingResponse> {
    const { method, path, headers, signal, idleTimeout } = wire;
    return new Promise((resolve, reject) => {
      const request = newRequest({ ...options, method, path, headers });
      let connected = false;
      let timer: Watchdog | undefined;

      const fail = (error: Error): void => {
        timer?.stop();
        signal?.removeEventListener("abort", abort);
        reject(error);
        request.destroy();
      };
      const abort = (): void => fail(signal?.reason as Error);
      const onConnected = (): void => {
        connected = true;
        timer?.stop();
        timer = watchdog(idleTimeout, () => fail(idleTimedOut(server, idleTimeout)));
      };

      if (request.reusedSocket) onConnected();
      else {
        timer = watchdog(connectTimeout(wire), () => fail(unreachable(server, proxy, "the connection timed out")));
        request.once("socket", (socket) => {
          if (socket instanceof TLSSocket) socket.once("secureConnect", onConnected);
          else if (socket.connecting) socket.once("connect", onConnected);
          else if (!request.destroyed) onConnected();
        });
        request.once("proxyConnect", ({ statusCode }: { statusCode: number }) => {
          if (statusCode !== 200) fail(unreachable(server, proxy, `the proxy answered ${statusCode}`));
        });
      }
      signal?.addEventListener("abort", abort);
      request.on("error", (error) => {
        const untrusted = !connected && request.socket instanceof TLSSocket && !!request.socket.authorizationError;
        const failure = connected
          ? dropped(server, error)
          : unreachable(server, proxy, redactor.redact(connectionCauseOf(error)));
        fail(tlsError(server, error, untrusted) ?? failure);
      });
      request.once("response", (body) => {
        timer?.stop();
        resolve({ status: body.statusCode ?? 0, headers: body.headers, body, isComplete: () => body.complete });
      });
      request.once("close", () => signal?.removeEventListener("abort", abort));
      request.end(wire.body);
    });
  }

  return {
    request: send,
    closeIdleConnections() {
      for (const socket of Object.values(agent.freeSockets).flat()) socket?.destroy();
    },
  };
}
