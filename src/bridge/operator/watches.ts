// The bridge's watches: on its own kinds, and on those of other bridges once references lead to them or come from them.
import { hasStatus } from "../../kube/api-error.ts";
import { discover } from "../../kube/discovery.ts";
import { listPage, type Page } from "../../kube/objects.ts";
import { groupKind, type KubeObject } from "../../model/object.ts";
import { isBridged } from "../../model/kinds.ts";
import type { Client } from "../../kube/client.ts";
import { follow, type Following } from "../../operator/follow.ts";
import type { BridgedResource } from "../../operator/names.ts";

export interface Watches {
  /** Starts to watch the kind, unless that is done already. Resolves once its objects have been listed. */
  watch(resource: BridgedResource): Promise<void>;
  /** Like `watch`, but does nothing for a kind that does not exist or may not be read. */
  watchIfReadable(resource: BridgedResource): Promise<void>;
  /** Watches every bridged kind that may be read and has objects in the namespace. */
  watchAll(): Promise<void>;
  /** Resolves when all watches have ended, which they do when the signal aborts. */
  ended(): Promise<void>;
}

export function createWatches(
  following: Following,
  onChange: (resource: BridgedResource, name: string, object: KubeObject | undefined) => void,
): Watches {
  const { connection, namespace, signal } = following;
  const listed = new Map<string, Promise<void>>();
  const running: Promise<void>[] = [];
  let search: Promise<void> | undefined;

  function watch(resource: BridgedResource): Promise<void> {
    const promise =
      listed.get(groupKind(resource)) ??
      new Promise<void>((resolve) => {
        running.push(
          follow(following, resource, (name, object) => onChange(resource, name, object), resolve).then(resolve),
        );
      });
    listed.set(groupKind(resource), promise);
    return promise;
  }

  async function watchIf(test: (page: Page) => boolean, client: Client, resource: BridgedResource): Promise<void> {
    if (listed.has(groupKind(resource))) return watch(resource);
    const page = await listPage(client, resource, namespace, { query: { limit: "1" }, metadataOnly: true }).catch(
      ignoreUnreadable,
    );
    client.operation.restartTimeout();
    if (page && test(page)) await watch(resource);
  }

  async function watchAll(client: Client): Promise<void> {
    await Promise.all(
      (await bridgedKinds(client)).map((resource) => watchIf(({ items }) => items.length > 0, client, resource)),
    );
  }

  return {
    watch,
    watchIfReadable: (resource) =>
      listed.get(groupKind(resource)) ??
      connection.withClient((client) => watchIf(() => true, client, resource), signal),
    // Objects that are deleted together share one search.
    watchAll: () => (search ??= connection.withClient(watchAll, signal).finally(() => (search = undefined))),
    ended: async () => void (await Promise.all(running)),
  };
}

/** Every bridged kind that the cluster serves. */
export async function bridgedKinds(client: Client): Promise<BridgedResource[]> {
  return (await discover(client)).resources.filter(isBridged);
}

/** For the `catch` of a list: a kind that does not exist, or may not be read, gives no page. */
export function ignoreUnreadable(error: unknown): undefined {
  if (hasStatus(error, 403, 404)) return undefined;
  throw error;
}
