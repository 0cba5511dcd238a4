// HTTP/2: one connection that carries many requests at once. https://www.rfc-editor.org/rfc/rfc9113
import { connect, constants, type ClientHttp2Session, type ClientHttp2Stream, type Settings } from "node:http2";
import { connect as connectTls, type TLSSocket } from "node:tls";
import { codeOf } from "../../model/errors.ts";
import { connectionCauseOf, dropped, idleTimedOut, tlsError, unreachable } from "./connection-error.ts";
import { CONNECTION_CLOSED, watchdog, type Destination, type IncomingResponse, type WireRequest } from "./exchange.ts";

/** Why the server did not process a request, which is therefore safe to send again. */
export type NotProcessed = "refused" | "needs HTTP/1.1";

export interface Http2Connection {
  /** False after the server's GOAWAY, after `retire`, and once the connection has broken. */
  isOpen(): boolean;
  /** Whether the request can start at once: within the server's limit of streams and, if it is urgent, alone. */
  hasRoomFor(wire: WireRequest): boolean;
  /** Settles when the response's headers have arrived. */
  request(wire: WireRequest): Promise<IncomingResponse | NotProcessed>;
  /** Takes no more requests, and closes the connection when those in flight have ended. */
  retire(): void;
}

// With HTTP/2's default window of 64 KiB, a large list would take one round trip for every 64 KiB.
const STREAM_WINDOW = 16 * 1024 * 1024;
const CONNECTION_WINDOW = 1024 * 1024 * 1024;
// The limit that applies until the server has sent its own. kube-apiserver allows at least as many.
const ASSUMED_STREAM_LIMIT = 100;

const SESSION_OPTIONS = {
  settings: { initialWindowSize: STREAM_WINDOW, enablePush: false },
  peerMaxConcurrentStreams: ASSUMED_STREAM_LIMIT,
  // In megabytes. Node's default of 10 would reset streams while a few large objects are being sent.
  maxSessionMemory: 4096,
  // Each of the server's warnings is a header. This is Node's limit for HTTP/1.1.
  maxHeaderListPairs: 2000,
};

// A connection that is silent for this long gets a PING, and is closed if the answer takes as long again.
const PING_AFTER = 10_000;

/**
 * Connects, and offers HTTP/2 in the TLS handshake. Undefined if the server chooses HTTP/1.1.
 * `closing` closes the connection. While it is idle, it does not keep the process alive.
 */
export async function connectHttp2(
  destination: Destination,
  timeout: number,
  closing: AbortSignal,
): Promise<Http2Connection | undefined> {
  const socket = await handshake(destination, timeout, closing);
  if (socket.alpnProtocol === "h2") return startSession(socket, destination.server);
  socket.destroy();
  return undefined;
}

function handshake(
  { server, host, port, tls }: Destination,
  timeout: number,
  closing: AbortSignal,
): Promise<TLSSocket> {
  return new Promise((resolve, reject) => {
    const socket = connectTls({ ...tls, host, port, ALPNProtocols: ["h2", "http/1.1"] }).setNoDelay();
    const close = (): void => void socket.destroy();
    const timer = watchdog(timeout, () => socket.destroy(new Error("the connection timed out")));
    closing.addEventListener("abort", close);
    socket.once("secureConnect", () => {
      timer.stop();
      resolve(socket);
    });
    socket.on("error", (error) => {
      reject(
        tlsError(server, error, !!socket.authorizationError) ??
          unreachable(server, undefined, connectionCauseOf(error)),
      );
    });
    socket.once("close", () => {
      timer.stop();
      closing.removeEventListener("abort", close);
      reject(unreachable(server, undefined, CONNECTION_CLOSED));
    });
  });
}

function startSession(socket: TLSSocket, server: string): Http2Connection {
  const session = connect(server, { ...SESSION_OPTIONS, createConnection: () => socket });
  session.setLocalWindowSize(CONNECTION_WINDOW);
  session.unref();
  const authority = new URL(server).host;
  const streams = new Set<ClientHttp2Stream>();
  let streamLimit: number | undefined;
  let isRetired = false;

  session.on("remoteSettings", ({ maxConcurrentStreams = Infinity }: Settings) => (streamLimit = maxConcurrentStreams));
  // Each stream reports the session's error to its own request.
  session.on("error", () => undefined);
  session.on("timeout", () => streams.size > 0 && checkHealth(session)).setTimeout(PING_AFTER);

  const isOpen = (): boolean => !isRetired && !session.closed && !session.destroyed && !socket.destroyed;

  function releaseIfIdle(): void {
    if (streams.size > 0) return;
    if (isOpen()) socket.unref();
    else socket.destroy();
  }

  function notProcessed(stream: ClientHttp2Stream): NotProcessed | undefined {
    // A load balancer that ends TLS may agree to HTTP/2 for a server that then answers in HTTP/1.1.
    const spokeAnotherProtocol = streamLimit === undefined && codeOf(stream.errored) === "ERR_HTTP2_ERROR";
    if (spokeAnotherProtocol || stream.rstCode === constants.NGHTTP2_HTTP_1_1_REQUIRED) return "needs HTTP/1.1";
    // This is also the code of a stream that crossed the server's GOAWAY on the way.
    return stream.rstCode === constants.NGHTTP2_REFUSED_STREAM ? "refused" : undefined;
  }

  function request(wire: WireRequest): Promise<IncomingResponse | NotProcessed> {
    const { method, path, headers, body, signal, idleTimeout } = wire;
    return new Promise((resolve, reject) => {
      const allHeaders = { ":method": method, ":path": path, ":authority": authority, ...headers };
      const stream = session.request(allHeaders, { endStream: body === undefined });
      streams.add(stream);
      socket.ref();

      // "close" comes a turn of the event loop too late for the caller's next request to find the connection free.
      const release = (): void => {
        if (streams.delete(stream)) releaseIfIdle();
      };
      const cancel = (error: Error): void => {
        reject(error);
        stream.close(constants.NGHTTP2_CANCEL);
        stream.destroy();
        release();
      };
      const abort = (): void => cancel(signal?.reason as Error);
      const timer = watchdog(idleTimeout, () => cancel(idleTimedOut(server, idleTimeout)));
      signal?.addEventListener("abort", abort);

      // Node also emits "end" for a stream that was cut off, but destroys that stream first.
      let isComplete = false;
      let hasResponse = false;
      stream.once("end", () => {
        isComplete = !stream.destroyed && !stream.rstCode;
        release();
      });
      stream.once("response", (received) => {
        timer.stop();
        hasResponse = true;
        resolve({ status: received[":status"] ?? 0, headers: received, body: stream, isComplete: () => isComplete });
      });
      // "close" follows every error. Once the response has begun, the body's reader reports the error.
      stream.on("error", () => undefined);
      stream.once("close", () => {
        timer.stop();
        signal?.removeEventListener("abort", abort);
        release();
        if (hasResponse) return;
        const reason = notProcessed(stream);
        if (reason) return resolve(reason);
        const error = stream.errored ?? new Error(CONNECTION_CLOSED);
        reject(tlsError(server, error, false) ?? dropped(server, error));
      });
      if (body !== undefined) stream.end(body);
    });
  }

  return {
    isOpen,
    hasRoomFor: ({ urgent }) => streams.size < (streamLimit ?? ASSUMED_STREAM_LIMIT) && !(urgent && streams.size > 0),
    request,
    retire() {
      isRetired = true;
      releaseIfIdle();
    },
  };
}

/** A watch may be silent for minutes, so only a PING can tell whether its connection is still there. */
function checkHealth(session: ClientHttp2Session): void {
  const timer = watchdog(PING_AFTER, () => session.destroy(new Error("the connection stopped responding")));
  session.ping((error) => {
    timer.stop();
    if (!error) session.setTimeout(PING_AFTER);
  });
}
