// A loopback HTTPS relay in front of the API server, which records requests and injects faults.
// It ends TLS itself, so clients must identify with a token rather than a certificate.
// Like the API server, it speaks HTTP/2 and HTTP/1.1.
import type { IncomingHttpHeaders, IncomingMessage } from "node:http";
import { createSecureServer, type Http2ServerRequest, type Http2ServerResponse } from "node:http2";
import { Agent, request as httpsRequest } from "node:https";
import { buffer, text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import type { Json } from "./api.ts";
import { onCleanup } from "./cleanup.ts";
import type { Cluster } from "./cluster.ts";
import { listen } from "./loopback.ts";

export interface Relayed {
  method: string;
  /** Without the query. */
  path: string;
  query: URLSearchParams;
  headers: IncomingHttpHeaders;
  body: string;
  /** Whether it asks for a lasting change: not a read, a dry run or an access review. */
  write: boolean;
  watch: boolean;
  /** The status sent to the client, if it got that far. */
  status?: number;
  /** The size of the answer's body as sent, so compressed if the client asked for that. */
  bytes: number;
}

export interface Answer {
  status: number;
  /** Text is sent as plain text, anything else as JSON. By default, a Kubernetes Status. */
  body?: Json;
  headers?: Record<string, string>;
}

export interface Action {
  /** Answers in the server's place. */
  answer?: Answer;
  /** "reset" and "hang" keep the request from the server. "lose" forwards it, then drops the answer. */
  fault?: "reset" | "hang" | "lose";
  /** Changes the server's answer, given as parsed JSON. Not for watches. */
  rewrite?: (body: Json) => Json;
  /** Runs before the server sees the request. */
  before?: () => unknown;
  /** Runs once the server has answered, and before the client hears of it. */
  after?: () => unknown;
}

/** Returning nothing lets the request pass. */
export type Rule = (request: Relayed) => Action | undefined | Promise<Action | undefined>;

export interface Relay {
  url: string;
  port: number;
  /** An admin's, by way of the relay. */
  kubeconfig: string;
  /** May be changed at any time. */
  rule?: Rule;
  /** In order of arrival. The request that a rule is asked about is already here. */
  requests: Relayed[];
  writes(): Relayed[];
  /** Throws what a rule threw, if one did. */
  stop(): Promise<void>;
}

/** Takes a sandbox, or just `{ cluster }`. */
export async function startRelay(site: { cluster: Cluster; namespace?: string }, rule?: Rule): Promise<Relay> {
  const { cluster, namespace } = site;
  const agent = new Agent({ keepAlive: true, ca: cluster.ca });
  const ruleErrors: unknown[] = [];

  async function handle(incoming: Http2ServerRequest, response: Http2ServerResponse): Promise<unknown> {
    const body = await buffer(incoming).catch(() => undefined);
    if (!body) return;
    const record = describe(incoming, body.toString());
    relay.requests.push(record);
    const { answer, fault, rewrite, before, after } = (await relay.rule?.(record)) ?? {};

    await before?.();
    if (fault === "hang") return;
    if (fault === "reset") return response.destroy();
    if (answer) return reply(response, record, answer);

    const headers: IncomingHttpHeaders = { ...endToEnd(incoming.headers), host: `127.0.0.1:${cluster.port}` };
    if (rewrite) delete headers["accept-encoding"];
    const upstream = await new Promise<IncomingMessage | undefined>((resolve) => {
      httpsRequest(cluster.url + incoming.url, { method: incoming.method, headers, agent }, resolve)
        .on("error", () => resolve(undefined))
        .end(body);
    });
    if (!upstream) return response.destroy();

    await after?.();
    const status = upstream.statusCode!;
    if (fault === "lose") return [upstream.destroy(), response.destroy()];
    if (rewrite) {
      const original = JSON.parse(await text(upstream));
      const headers = { "content-type": upstream.headers["content-type"]! };
      return reply(response, record, { status, headers, body: (await rewrite(original)) ?? original });
    }
    record.status = status;
    response.writeHead(status, endToEnd(upstream.headers));
    // Sends the headers now, since the first event may be long in coming.
    if (record.watch) response.write("");
    upstream.on("data", (chunk) => (record.bytes += chunk.length));
    // Either side may hang up, as at the end of every watch.
    await pipeline(upstream, response).catch(() => upstream.destroy());
  }

  const options = { cert: cluster.serverCert, key: cluster.serverKey, allowHTTP1: true, maxSessionMemory: 4096 };
  const server = createSecureServer(options, (incoming, response) => {
    handle(incoming, response).catch((error) => [ruleErrors.push(error), response.destroy()]);
  });
  // Node would close idle connections after five seconds, which is a fault that no test asked for.
  Object.assign(server, { keepAliveTimeout: 0 });
  const { port, stop } = await listen(server);
  const url = `https://127.0.0.1:${port}`;

  const relay: Relay = {
    ...{ url, port, rule, requests: [] },
    kubeconfig: cluster.writeKubeconfig({ url, namespace }),
    writes: () => relay.requests.filter(({ write }) => write),
    async stop() {
      await stop();
      agent.destroy();
      if (ruleErrors.length > 0) throw ruleErrors.splice(0)[0];
    },
  };
  onCleanup(relay.stop);
  return relay;
}

/** A rule that acts on the first `count` requests that match. */
export function firstTimes(count: number, matches: (request: Relayed) => boolean, action: Action): Rule {
  let left = count;
  return (request) => (matches(request) && left-- > 0 ? action : undefined);
}

/** Without the headers that belong to one connection or one version of HTTP. */
function endToEnd(headers: IncomingHttpHeaders): IncomingHttpHeaders {
  const isPerHop = (name: string): boolean => /^(:|connection$|keep-alive$|transfer-encoding$)/.test(name);
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !isPerHop(name)));
}

function describe({ method, url, headers }: Http2ServerRequest, body: string): Relayed {
  const { pathname: path, searchParams: query } = new URL(url, "https://127.0.0.1");
  // The server takes a deletion's options from the body alone, when there is one.
  const dryRun = method === "DELETE" && body ? JSON.parse(body).dryRun?.length > 0 : query.has("dryRun");
  const review = /^\/apis\/auth(entic|oriz)ation\.k8s\.io\//.test(path);
  const write = !["GET", "HEAD"].includes(method) && !dryRun && !review;
  return { method, path, query, headers, body, write, watch: /^(true|1)$/.test(query.get("watch") ?? ""), bytes: 0 };
}

function reply(response: Http2ServerResponse, record: Relayed, { status, body, headers }: Answer): void {
  body ??= { apiVersion: "v1", kind: "Status", status: "Failure", code: status, message: `injected ${status}` };
  const [type, payload] = typeof body === "string" ? ["text/plain", body] : ["application/json", JSON.stringify(body)];
  Object.assign(record, { status, bytes: Buffer.byteLength(payload) });
  response.setHeader("content-type", type);
  response.writeHead(status, headers).end(payload);
}
