// Lists a kind's objects and then watches them. The client library's informer is not used: it keeps every object in
// memory, Secrets included, stops at its first error, and loads the whole generated API.
import { hasStatus } from "../kube/api-error.ts";
import type { Client } from "../kube/client.ts";
import { listObjects } from "../kube/objects.ts";
import { watchObjects } from "../kube/watch.ts";
import { isSecret } from "../model/kinds.ts";
import { versionOf, type KubeObject } from "../model/object.ts";
import type { Resource } from "../model/resource.ts";
import type { OperatorConnection } from "./connection.ts";
import { errorText, type Log } from "./log.ts";

const WATCH_SECONDS = 240;
const SHORTEST_ROUND = 1000;
const LONGEST_PAUSE = 10_000;

export interface Following {
  connection: OperatorConnection;
  namespace: string;
  signal: AbortSignal;
  log: Log;
}

/**
 * Calls `onChange` for each object, and for each change to one, until the signal aborts. A deleted object is undefined.
 * `onListed` is called each time that all existing objects have been reported.
 */
export async function follow(
  { connection, namespace, signal, log }: Following,
  resource: Pick<Resource, "group" | "kind" | "apiVersion" | "plural">,
  onChange: (name: string, object: KubeObject | undefined) => void,
  onListed?: () => void,
): Promise<void> {
  const versions = new Map<string, string>();
  let after: string | undefined;
  let failures = 0;

  function note(name: string, object?: KubeObject): void {
    if (object && versions.get(name) === versionOf(object)) return;
    if (object) versions.set(name, versionOf(object));
    else versions.delete(name);
    onChange(name, object);
  }

  async function list(client: Client): Promise<string> {
    const { items, resourceVersion } = await listObjects(client, resource, namespace, {
      metadataOnly: isSecret(resource),
    });
    const present = new Set(items.map(({ metadata }) => metadata.name));
    for (const name of [...versions.keys()]) if (!present.has(name)) note(name);
    for (const object of items) note(object.metadata.name, object);
    onListed?.();
    return resourceVersion;
  }

  async function round(client: Client): Promise<void> {
    const started = client.operation.clock.now();
    try {
      after ??= await list(client);
      for await (const { removed, object } of watchObjects(client, resource, {
        namespace,
        query: {},
        after,
        seconds: WATCH_SECONDS,
        signal,
      })) {
        after = versionOf(object);
        note(object.metadata.name, removed ? undefined : object);
      }
      failures = 0;
    } catch (error) {
      after = undefined;
      // A kind whose CRD is gone has no objects.
      if (hasStatus(error, 404)) onListed?.();
      if (!signal.aborted && !hasStatus(error, 410) && failures++ === 0)
        log({
          reason: "WatchFailed",
          message: `${resource.plural} cannot be watched, so that is tried again. ${errorText(error, client.operation.redactor)}`,
        });
    }
    const pause = Math.min(SHORTEST_ROUND * 2 ** failures, LONGEST_PAUSE) - (client.operation.clock.now() - started);
    await client.operation.pause(Math.max(pause, 0)).catch(() => undefined);
  }

  while (!signal.aborted) await connection.withClient(round, signal);
}
