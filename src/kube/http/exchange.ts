// One request and its response, in the form that HTTP/1.1 and HTTP/2 share.
import type { IncomingHttpHeaders } from "node:http";
import type { Readable } from "node:stream";
import type { ConnectionOptions } from "node:tls";
import { gunzipSync } from "node:zlib";
import { ConnectionError, dropped, idleTimedOut } from "./connection-error.ts";

export interface WireRequest {
  method: string;
  path: string;
  headers: Record<string, string | string[]>;
  body?: string;
  /** The request fails after this many milliseconds without a byte from the server. */
  idleTimeout: number;
  /** The request is not queued behind others on a shared connection. Renewals of a lock need this. */
  urgent?: boolean;
  /** The time limit, in milliseconds, for a credential plugin that this request starts. */
  pluginTimeout?: number;
  signal?: AbortSignal;
}

export interface WireResponse {
  status: number;
  headers: IncomingHttpHeaders;
  body: string;
}

/** A response whose headers have arrived. Destroying the body cancels the request. */
export interface IncomingResponse {
  status: number;
  headers: IncomingHttpHeaders;
  body: Readable;
  /** Once the body has ended: false if that was because the connection broke. */
  isComplete(): boolean;
}

/** Where connections go. */
export interface Destination {
  /** The server's URL, for messages. */
  server: string;
  host: string;
  port: number;
  /** Absent for plain http. */
  tls?: ConnectionOptions;
}

const LONGEST_CONNECT_TIMEOUT = 10_000;

/** How long to wait for a new connection, TLS handshake included, in milliseconds. */
export function connectTimeout({ idleTimeout }: WireRequest): number {
  return Math.min(idleTimeout, LONGEST_CONNECT_TIMEOUT);
}

export const CONNECTION_CLOSED = "the connection was closed";

/** Reads and decompresses the whole body. Throws a ConnectionError, or the signal's reason if the request is aborted. */
export async function readBody(response: IncomingResponse, wire: WireRequest, server: string): Promise<string> {
  const { body, headers } = response;
  const timer = watchdog(wire.idleTimeout, () => body.destroy(idleTimedOut(server, wire.idleTimeout)));
  try {
    const chunks: Buffer[] = [];
    await new Promise((resolve, reject) => {
      if (body.destroyed) resolve(undefined);
      body.on("data", (chunk: Buffer) => {
        chunks.push(chunk);
        timer.reset();
      });
      body.on("end", resolve).on("close", resolve).on("error", reject);
    });
    timer.stop();
    if (!body.readableEnded || !response.isComplete()) throw body.errored ?? new Error(CONNECTION_CLOSED);
    const sent = Buffer.concat(chunks);
    return (headers["content-encoding"] === "gzip" ? gunzipSync(sent, { chunkSize: 1024 * 1024 }) : sent).toString();
  } catch (error) {
    timer.stop();
    wire.signal?.throwIfAborted();
    throw error instanceof ConnectionError ? error : dropped(server, error);
  }
}

/** Yields the body's lines as they arrive, with no time limit. Ends without an error if the request is aborted. */
export async function* readLines(response: IncomingResponse, wire: WireRequest, server: string): AsyncIterable<string> {
  let unfinished = "";
  try {
    for await (const chunk of response.body.setEncoding("utf8") as AsyncIterable<string>) {
      const lines = chunk.split("\n");
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop() ?? "";
      yield* lines.filter((line) => line !== "");
    }
    if (!response.isComplete()) throw new Error(CONNECTION_CLOSED);
  } catch (error) {
    if (wire.signal?.aborted) return;
    throw dropped(server, error);
  }
  if (unfinished !== "") yield unfinished;
}

export interface Watchdog {
  /** Starts the time again. */
  reset(): void;
  stop(): void;
}

/** Calls `onTimeout` once the time has passed, unless it is reset or stopped before. */
export function watchdog(milliseconds: number, onTimeout: () => void): Watchdog {
  // After a long computation Node runs timers before it reads sockets. The extra turn lets it read what has arrived.
  let extraTurn: NodeJS.Immediate | undefined;
  const timer = setTimeout(() => (extraTurn = setImmediate(onTimeout)), milliseconds);
  return {
    reset() {
      clearImmediate(extraTurn);
      timer.refresh();
    },
    stop() {
      clearImmediate(extraTurn);
      clearTimeout(timer);
    },
  };
}
