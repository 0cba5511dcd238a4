// Unary gRPC over node:http2: https://github.com/grpc/grpc/blob/master/doc/PROTOCOL-HTTP2.md
import { once } from "node:events";
import type { ClientHttp2Session, ClientHttp2Stream, IncomingHttpHeaders, ServerHttp2Stream } from "node:http2";
import { unescape } from "node:querystring";
import { messageOf } from "../model/errors.ts";

export const CONTENT_TYPE = "application/grpc";
export const STATUS = { ok: 0, unimplemented: 12, internal: 13 };

// With Node's defaults, a message of several megabytes would arrive 64 KiB at a time, and other calls would be refused
// meanwhile for lack of session memory.
export const WINDOW = 16 * 1024 * 1024;
export const SESSION_OPTIONS = { maxSessionMemory: 4096, settings: { initialWindowSize: WINDOW } };

// Each message starts with a compression flag, which plugins never set, and its length in four bytes.
const PREFIX = 5;

export type UnaryHandler = (request: Uint8Array) => Promise<Uint8Array>;

export function frame(message: Uint8Array): Buffer {
  const prefix = Buffer.alloc(PREFIX);
  prefix.writeUInt32BE(message.length, 1);
  return Buffer.concat([prefix, message]);
}

/** The one message in the body of a unary request or response. */
export function unframe(body: Buffer): Buffer {
  if (body.length >= PREFIX && body[0] === 0 && body.readUInt32BE(1) === body.length - PREFIX)
    return body.subarray(PREFIX);
  throw new Error("The body is not one uncompressed gRPC message.");
}

/** Answers one call with the handler for its path. It never rejects. */
export async function answerCall(
  stream: ServerHttp2Stream,
  headers: IncomingHttpHeaders,
  handlers: Map<string, UnaryHandler>,
): Promise<void> {
  const head = { ":status": 200, "content-type": CONTENT_TYPE };
  const fail = (status: number, message: string): void => {
    const trailers = { "grpc-status": status, "grpc-message": encodeURIComponent(message) };
    if (!stream.destroyed) stream.respond({ ...head, ...trailers }, { endStream: true });
  };
  // The caller may cancel at any time.
  stream.on("error", () => undefined);
  const handler = handlers.get(headers[":path"] ?? "");
  if (!handler) return fail(STATUS.unimplemented, "Not implemented.");
  try {
    const chunks: Buffer[] = [];
    stream.on("data", (chunk: Buffer) => chunks.push(chunk));
    await once(stream, "end");
    const response = frame(await handler(unframe(Buffer.concat(chunks))));
    if (stream.destroyed) return;
    stream.respond(head, { waitForTrailers: true });
    stream.once("wantTrailers", () => stream.sendTrailers({ "grpc-status": STATUS.ok }));
    stream.end(response);
  } catch (error) {
    fail(STATUS.internal, messageOf(error));
  }
}

/** A call that ended with a status other than OK, or with none because the connection broke. */
export class CallError extends Error {
  constructor(
    readonly status: number | undefined,
    message: string,
  ) {
    super(message);
  }
}

/** Sends a request, and returns the stream for the caller to read the response from. */
export function openCall(session: ClientHttp2Session, path: string, request: Uint8Array): ClientHttp2Stream {
  const stream = session.request({ ":method": "POST", ":path": path, "content-type": CONTENT_TYPE, te: "trailers" });
  // A failed stream also emits "close", where the caller finds that it has no gRPC status.
  return stream.on("error", () => undefined).end(frame(request));
}

/** Makes one unary call. It is cancelled after `timeout` milliseconds, or when `signal` aborts. */
export function makeCall(
  session: ClientHttp2Session,
  path: string,
  request: Uint8Array,
  timeout?: number,
  signal?: AbortSignal,
): Promise<Buffer> {
  return new Promise<Buffer>((resolve, reject) => {
    const stream = openCall(session, path, request);
    const chunks: Buffer[] = [];
    let ending: IncomingHttpHeaders = {};
    const cancel = (): void => {
      reject(new CallError(undefined, signal?.aborted ? "it was cancelled" : "it took too long"));
      stream.destroy();
    };
    const timer = timeout === undefined ? undefined : setTimeout(cancel, timeout);
    signal?.addEventListener("abort", cancel);
    for (const event of ["response", "trailers"])
      stream.on(event, (headers: IncomingHttpHeaders) => (ending = headers));
    stream.on("data", (chunk: Buffer) => chunks.push(chunk));
    stream.on("close", () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", cancel);
      const { "grpc-status": status, "grpc-message": message = "" } = ending;
      if (status === undefined) reject(new CallError(undefined, "the connection broke, as when it crashes"));
      else if (Number(status) === STATUS.ok) resolve(Buffer.concat(chunks));
      else reject(new CallError(Number(status), unescape(String(message))));
    });
  }).then(unframe);
}
