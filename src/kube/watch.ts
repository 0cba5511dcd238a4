import { at, numberAt, stringAt, stringifyJson, tryParseJson } from "../model/json.ts";
import { isKubeObject, type KubeObject } from "../model/object.ts";
import { ApiError } from "./api-error.ts";
import type { Client } from "./client.ts";
import { collectionPath, type Endpoint, type Query } from "./paths.ts";

export interface Watch {
  namespace: string;
  query: Query;
  /** The resourceVersion after which changes are reported. */
  after: string;
  seconds: number;
  signal: AbortSignal;
}

export interface WatchEvent {
  /** The object was deleted, or no longer matches the selector. This was its last state. */
  removed: boolean;
  object: KubeObject;
}

// Milliseconds to wait past a watch's timeout. The server ends a watch on time, but a connection may have died
// silently.
const OVERRUN = 3000;

/** One watch, until its time is up, it is aborted or it breaks. An expired resourceVersion is an ApiError of 410. */
export async function* watchObjects(client: Client, endpoint: Endpoint, watch: Watch): AsyncIterable<WatchEvent> {
  const { namespace, after, seconds, signal } = watch;
  if (signal.aborted) return;
  const end = new AbortController();
  const stop = (): void => end.abort();
  const timer = setTimeout(stop, seconds * 1000 + OVERRUN);
  signal.addEventListener("abort", stop);
  const query = { ...watch.query, watch: "true", resourceVersion: after, timeoutSeconds: String(seconds) };
  try {
    for await (const line of client.lines(collectionPath(endpoint, namespace), query, end.signal)) {
      const event = tryParseJson(line);
      const type = stringAt(event, "type");
      const object = at(event, "object");
      if (type === "ERROR")
        throw new ApiError(numberAt(object, "code") ?? 500, stringifyJson(object ?? {}), client.operation.redactor);
      if (isKubeObject(object)) yield { removed: type === "DELETED", object };
    }
  } catch (error) {
    if (!end.signal.aborted) throw error;
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", stop);
    stop();
  }
}

/** A field selector for objects whose fields have exactly these values. */
export function fieldSelector(fields: Record<string, string>): Query {
  const terms = Object.entries(fields).map(([field, value]) => `${field}=${value.replace(/[\\,=]/g, "\\$&")}`);
  return { fieldSelector: terms.join(",") };
}
