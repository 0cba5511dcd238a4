import pLimit from "p-limit";
import { messageOf } from "../model/errors.ts";
import { stringifyJson } from "../model/json.ts";
import type { ObjectId } from "../model/object.ts";
import { truncated } from "../model/text.ts";
import type { Redactor } from "../redact/redactor.ts";
import { ApiError, failedWebhookIn, isTransient } from "./api-error.ts";
import { explain } from "./explain.ts";
import { isLag, noteAnswer, warmUpDeadline, type WarmUp } from "./new-cluster.ts";
import type { Operation } from "./operation.ts";
import { withQuery, type Query } from "./paths.ts";
import { ConnectionError, type Transport, type WireRequest, type WireResponse } from "./transport.ts";

export interface Request {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  path: string;
  query?: Query;
  body?: unknown;
  contentType?: string;
  accept?: string;
  /** The user's object that this request writes. Warnings about tfk8s's own requests are not shown. */
  about?: ObjectId;
  /** Masks its warnings and its refusal, in place of the operation's redactor. */
  redactor?: () => Redactor;
  /** The run can do without this request, so its errors are retried only briefly. A 429 or a lost connection still is. */
  brief?: boolean;
  /** Gives up on transient errors at this time, in place of the run's deadline. */
  retryUntil?: number;
  /** Asked after each transient refusal. False gives up before the deadline. */
  mayRetry?: (error: ApiError) => boolean;
  /** Skips the queue and the write gate, and is sent even after an interruption: for the lock and the inventory. */
  urgent?: boolean;
  /** Once sent, it gets a few seconds more after an interruption, because its answer decides what must be cleaned up. */
  finish?: boolean;
}

/** Sends one operation's requests and retries them, over a transport that outlives the operation. */
export interface Client {
  readonly server: string;
  /** Its deadline ends the retries, and its signal the requests. */
  readonly operation: Operation;
  /** The body of a 2xx answer. Retries transient errors, then throws an ApiError or a ConnectionError. */
  send(request: Request): Promise<string>;
  /** The lines of a streamed answer, with no retry. Throws as `send` does. */
  lines(path: string, query: Query, signal: AbortSignal): AsyncIterable<string>;
  /** The server's clock, to the second. */
  serverTime(): number;
}

export interface ClientOptions {
  server: string;
  /** Requests at a time. */
  concurrency: number;
  warmUp?: WarmUp;
}

// A server that has never answered is more likely wrong than busy, so it is not given the whole timeout.
const FIRST_CONTACT_GRACE_PERIOD = 1500;
// The same goes for one that has answered nothing but 404, though a proxy may do that while it reloads.
const NOT_FOUND_GRACE_PERIOD = 5000;
export const BRIEF_GRACE_PERIOD = 3000;
const URGENT_IDLE_TIMEOUT = 5000;
// Admission webhooks may take 30 seconds.
const LONGEST_IDLE_TIMEOUT = 35_000;
const QUIET_RETRIES = 1000;
const LONGEST_CAUSE = 300;
const TIME_TO_FINISH = 5000;

export function createClient(
  transport: Transport,
  operation: Operation,
  { server, concurrency, warmUp }: ClientOptions,
): Client {
  const { signal, emit, clock, redactor, timeout } = operation;
  const finishing = new AbortController();
  signal.addEventListener("abort", () => setTimeout(() => finishing.abort(signal.reason), TIME_TO_FINISH).unref());
  const limit = pLimit(concurrency);
  // A short timeout still leaves room to try a hung request again.
  const idleTimeout = Math.min(Math.max(timeout / 4, 2000), LONGEST_IDLE_TIMEOUT);
  const warned = new Set<string>();
  let answered = false;
  let served = false;
  let clockOffset: number | undefined;
  let throttledUntil = 0;

  async function exchange(request: Request, wire: WireRequest): Promise<WireResponse> {
    if (!request.urgent) {
      while (clock.now() < throttledUntil) await operation.pause(throttledUntil - clock.now());
      if (request.method !== "GET") await operation.untilWritable();
      signal.throwIfAborted();
    }
    const started = clock.now();
    let response: WireResponse | undefined;
    try {
      response = await transport.send(wire);
      answered = true;
      served ||= response.status !== 404;
      readClock(response, started);
      // One 429 holds back every request, not only the one that met it.
      if (response.status === 429)
        throttledUntil = Math.max(throttledUntil, Math.min(clock.now() + retryAfter(response), operation.deadline));
      if (request.about) warn(response, request);
      return response;
    } finally {
      emit({
        type: "request",
        method: wire.method,
        path: wire.path,
        status: response?.status,
        milliseconds: clock.now() - started,
      });
    }
  }

  /** A slow answer makes the server's clock seem behind, so it is not trusted: a lock stamped by it would seem expired. */
  function readClock({ headers }: WireResponse, started: number): void {
    const offset = Date.parse(headers.date ?? "") - clock.now();
    if (Number.isNaN(offset)) return;
    clockOffset = clock.now() - started < 1000 ? offset : Math.max(offset, clockOffset ?? offset);
  }

  /** When to give up on a transient error. */
  function retryDeadline(fault: ApiError | ConnectionError, request: Request, firstFault: number): number {
    const until = request.retryUntil ?? operation.deadline;
    if (fault instanceof ConnectionError)
      return !answered && fault.kind === "unreachable" ? firstFault + FIRST_CONTACT_GRACE_PERIOD : until;
    if (request.brief && fault.status !== 429) return Math.min(firstFault + BRIEF_GRACE_PERIOD, until);
    return served ? until : Math.min(firstFault + NOT_FOUND_GRACE_PERIOD, until);
  }

  function warn({ headers }: WireResponse, request: Request): void {
    // Node reads headers as Latin-1, in which a secret with other letters would not be recognised.
    const warnings = Buffer.from(String(headers.warning ?? ""), "latin1").toString();
    for (const [, quoted = ""] of warnings.matchAll(/299 \S+ "((?:[^"\\]|\\.)*)"/g)) {
      const text = (request.redactor?.() ?? redactor).redact(quoted.replace(/\\(.)/g, "$1"));
      if (!warned.has(text)) emit({ type: "warning", text, object: request.about });
      warned.add(text);
    }
  }

  /** Like `send`, but waits for a new cluster to come up. A `brief` request does not: its 403 may be permanent. */
  async function sendWhileWarmingUp(request: Request): Promise<string> {
    for (let attempt = 0; ; attempt++) {
      const until = Math.min(warmUpDeadline(warmUp, clock.now()), request.retryUntil ?? operation.deadline);
      try {
        const body = await send(request);
        noteAnswer(warmUp, request.method, request.path, "ok");
        return body;
      } catch (error) {
        if (error instanceof ApiError) noteAnswer(warmUp, request.method, request.path, error);
        const delay = Math.min(100 * 2 ** attempt, 5000);
        if (!isLag(error) || (request.brief && error instanceof ApiError) || clock.now() + delay > until) throw error;
        if (attempt === 3) notice(`${messageOf(error)} The cluster may be new, so it gets two minutes.`);
        await operation.pause(delay);
      }
    }
  }

  /** Says it once for each `topic`. */
  function notice(text: string, topic = text): void {
    if (!warned.has(topic)) emit({ type: "notice", text });
    warned.add(topic);
  }

  /** A webhook that is down is named at once. Most other faults pass within a moment, and need no mention. */
  function announceRetry(fault: ApiError | ConnectionError, isLasting: boolean): void {
    const say = (cause: string, topic: string): void =>
      notice(`${cause.replace(/\.$/, "")}. Trying again until the timeout.`, topic);
    if (fault instanceof ConnectionError) return isLasting ? say(fault.message, fault.message) : undefined;
    const webhook = failedWebhookIn(fault);
    const quoted = (text: string): string => truncated(fault.redactor.redact(text), LONGEST_CAUSE);
    if (webhook) say(quoted(`The server cannot call the webhook ${webhook.name}: ${webhook.cause}`), webhook.name);
    else if (isLasting) say(truncated(explain(fault).message, LONGEST_CAUSE), fault.message);
  }

  async function send(request: Request): Promise<string> {
    const wire: WireRequest = {
      method: request.method,
      path: withQuery(request.path, request.query),
      headers: { accept: request.accept ?? "application/json" },
      idleTimeout: request.urgent ? URGENT_IDLE_TIMEOUT : idleTimeout,
      urgent: request.urgent,
      pluginTimeout: timeout,
      signal: request.urgent || request.finish ? finishing.signal : signal,
    };
    if (request.body !== undefined) {
      wire.body = stringifyJson(request.body);
      wire.headers["content-type"] = request.contentType ?? "application/json";
    }
    const sentAt = clock.now();
    let firstFault: number | undefined;
    for (let attempt = 0; ; attempt++) {
      let fault: ApiError | ConnectionError;
      let delay = Math.min(100 * 2 ** attempt, 2000) * (0.75 + Math.random() / 2);
      try {
        const response = await (request.urgent ? exchange(request, wire) : limit(exchange, request, wire));
        if (response.status >= 200 && response.status < 300) return response.body;
        fault = new ApiError(response.status, response.body, request.redactor?.() ?? redactor);
        if (response.headers["retry-after"] !== undefined) delay = Math.max(delay, retryAfter(response));
      } catch (error) {
        if (!request.urgent) signal.throwIfAborted();
        if (!(error instanceof ConnectionError)) throw error;
        fault = error;
      }
      const transient = fault instanceof ApiError ? isTransient(fault) : fault.kind !== "tls";
      // The server may be slow rather than gone, so an idle timeout always earns a second try, and a longer one.
      const wasIdle = fault instanceof ConnectionError && fault.kind === "silent";
      if (wasIdle && !request.urgent) wire.idleTimeout = Math.min(wire.idleTimeout * 3, LONGEST_IDLE_TIMEOUT);
      const outOfTime = clock.now() + delay > retryDeadline(fault, request, (firstFault ??= clock.now()));
      if (!transient || (outOfTime && !(wasIdle && attempt === 0))) throw fault;
      if (fault instanceof ApiError && request.mayRetry?.(fault) === false) throw fault;
      const isLasting = clock.now() - sentAt >= QUIET_RETRIES;
      if (request.retryUntil === undefined && !request.brief) announceRetry(fault, isLasting);
      await (request.urgent ? clock.sleep(delay) : operation.pause(delay));
    }
  }

  async function* lines(path: string, query: Query, until: AbortSignal): AsyncIterable<string> {
    const wire = {
      method: "GET",
      path: withQuery(path, query),
      headers: { accept: "application/json" },
      idleTimeout,
      pluginTimeout: timeout,
      signal: until,
    };
    const started = clock.now();
    const response = await transport.stream(wire);
    emit({
      type: "request",
      method: "GET",
      path: wire.path,
      status: response.status,
      milliseconds: clock.now() - started,
    });
    if (response.status === 200) return void (yield* response.lines);
    let body = "";
    for await (const line of response.lines) body += line;
    throw new ApiError(response.status, body, redactor);
  }

  return {
    server,
    operation,
    send: warmUp ? sendWhileWarmingUp : send,
    lines,
    serverTime: () => clock.now() + (clockOffset ?? 0),
  };
}

function retryAfter({ headers }: WireResponse): number {
  return (Number(headers["retry-after"]) || 1) * 1000;
}
