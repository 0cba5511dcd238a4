// The rate-limited reads that waits and diagnoses use, and the reading of Events.
import { setMaxListeners } from "node:events";
import pLimit from "p-limit";
import { ApiError } from "../../kube/api-error.ts";
import type { Client } from "../../kube/client.ts";
import { getObject, listObjects, type Listable, type ListOptions, type Page } from "../../kube/objects.ts";
import type { Endpoint, Query } from "../../kube/paths.ts";
import { fieldSelector, watchObjects, type Watch, type WatchEvent } from "../../kube/watch.ts";
import type { KubeEvent } from "../../model/api-types.ts";
import { Failure } from "../../model/errors.ts";
import { idOf, uidOf, type KubeObject, type ObjectId } from "../../model/object.ts";
import { truncated } from "../../model/text.ts";

/** Requests that `stop` cancels together. Each is tried once, since the client's own retries would outlive the wait. */
export interface Reader {
  readonly client: Client;
  readonly signal: AbortSignal;
  get(endpoint: Endpoint, place: { namespace: string; name: string }): Promise<KubeObject | undefined>;
  list(resource: Listable, namespace: string, options: ListOptions): Promise<Page>;
  text(path: string, query: Query): Promise<string>;
  watch(endpoint: Endpoint, watch: Omit<Watch, "signal">, until?: AbortSignal): AsyncIterable<WatchEvent>;
  /** False while the limit of open watches is reached. The caller then polls. */
  mayWatch(): boolean;
  /** Rate-limits polling: resolves at least `POLL_SPACING` milliseconds after the previous caller's turn. */
  turn(): Promise<void>;
  pause(milliseconds: number): Promise<void>;
  stop(): void;
}

const MOST_WATCHES = 24;
const POLL_SPACING = 50;
const READS_AT_ONCE = 8;
const ONCE = { retryUntil: 0 };

export function openReader(client: Client): Reader {
  let [watches, nextPoll] = [0, 0];
  const end = new AbortController();
  const signal = AbortSignal.any([client.operation.signal, end.signal]);
  setMaxListeners(0, signal);
  const limit = pLimit(READS_AT_ONCE);
  const queued = <T>(read: () => Promise<T>): Promise<T> =>
    limit(() => {
      signal.throwIfAborted();
      return read();
    });
  const pause = (milliseconds: number): Promise<void> => client.operation.clock.sleep(milliseconds, signal);

  return {
    client,
    signal,
    get: (endpoint, place) => queued(() => getObject(client, endpoint, place, ONCE)),
    list: (resource, namespace, options) =>
      queued(() => listObjects(client, resource, namespace, { ...options, ...ONCE })),
    text: (path, query) => queued(() => client.send({ method: "GET", path, query, accept: "*/*", ...ONCE })),
    async *watch(endpoint, watch, until) {
      watches++;
      try {
        yield* watchObjects(client, endpoint, { ...watch, signal: until ? AbortSignal.any([signal, until]) : signal });
      } finally {
        watches--;
      }
    },
    mayWatch: () => watches < MOST_WATCHES,
    turn() {
      const mine = Math.max(nextPoll, client.operation.clock.now());
      nextPoll = mine + POLL_SPACING;
      return pause(Math.max(mine - client.operation.clock.now(), 0));
    },
    pause,
    stop: () => end.abort(),
  };
}

/** For optional reads: returns undefined if the request is forbidden or fails. */
export async function ifReadable<T>(read: Promise<T>): Promise<T | undefined> {
  try {
    return await read;
  } catch (error) {
    if (error instanceof ApiError || error instanceof Failure) return undefined;
    throw error;
  }
}

const LONGEST_QUOTE = 500;

/**
 * Redacts text from the cluster and cuts it to one short line. Redaction comes first, since it would miss half a
 * secret.
 */
export function quote({ operation: { redactor } }: Client, text: string): string {
  return truncated(redactor.redact(text).replace(/\s+/g, " ").trim(), LONGEST_QUOTE);
}

export const EVENTS = { apiVersion: "v1", kind: "Event", plural: "events" };

/** The Events about any object of this kind and name, oldest first. Empty if Events cannot be read. */
export async function eventsNaming(reader: Reader, { kind, namespace, name }: ObjectId): Promise<KubeEvent[]> {
  const query = fieldSelector({ "involvedObject.kind": kind, "involvedObject.name": name });
  // Events about a cluster-wide object are kept in the default namespace.
  const page = await ifReadable(reader.list(EVENTS, namespace || "default", { query }));
  return ((page?.items ?? []) as KubeEvent[]).sort((a, b) => timeOf(a) - timeOf(b));
}

/** The Events about this object, without those about an earlier object of the same name. */
export async function eventsAbout(reader: Reader, object: KubeObject): Promise<KubeEvent[]> {
  const events = await eventsNaming(reader, idOf(object));
  return events.filter((event) => [undefined, uidOf(object)].includes(event.involvedObject?.uid));
}

function timeOf({ series, lastTimestamp, metadata }: KubeEvent): number {
  return Date.parse(series?.lastObservedTime ?? lastTimestamp ?? metadata.creationTimestamp ?? "");
}
