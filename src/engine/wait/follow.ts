import { ApiError, hasStatus, isTransient } from "../../kube/api-error.ts";
import { explain } from "../../kube/explain.ts";
import type { Query } from "../../kube/paths.ts";
import { ConnectionError } from "../../kube/transport.ts";
import { fieldSelector } from "../../kube/watch.ts";
import { groupBy } from "../../model/collections.ts";
import { removesItself } from "../../model/kinds.ts";
import { isOwnedBy, ownerSelector, WAIT } from "../../model/marks.ts";
import { idOf, isTerminating, keyOf, type KubeObject } from "../../model/object.ts";
import type { Resource } from "../../model/resource.ts";
import type { Stack } from "../../model/stack.ts";
import { failed } from "../../readiness/verdict.ts";
import { recoverEndings } from "./ending.ts";
import type { Reader } from "./reader.ts";
import type { OpenWait } from "./wait.ts";

/** Objects of one kind that one list and one watch cover. */
interface Feed {
  resource: Resource;
  /** Empty for the whole cluster. */
  namespace: string;
  query: Query;
  /** By `keyOf`. */
  waits: Map<string, OpenWait[]>;
  /** The best way that has not been refused. */
  method: "watch" | "list" | "get";
  /** Aborts once all its waits have ended. */
  done: AbortSignal;
}

type NonEmptyWaits = [OpenWait, ...OpenWait[]];

const MOST_NAMESPACE_FEEDS = 4;
const WATCH_SECONDS = 30;
const LONGEST_PAUSE = 3000;

/** Tells each wait what happens to its object, until all are settled or the reader stops. */
export async function follow(reader: Reader, stack: Stack, waits: OpenWait[]): Promise<void> {
  const byLabel = { labelSelector: ownerSelector(stack) };
  const groups = groupBy(waits, ({ target: { id, resource }, latest }) =>
    latest && isOwnedBy(latest, stack) ? `${resource.apiVersion} ${resource.plural}` : keyOf(id),
  );
  await Promise.all(
    [...groups.values()].map((group) => {
      const spread = new Set(group.map(({ target }) => target.id.namespace)).size > MOST_NAMESPACE_FEEDS;
      return spread ? run(reader, feedOf(group, "", byLabel)) : byNamespace(reader, group, byLabel);
    }),
  );
}

async function byNamespace(reader: Reader, waits: OpenWait[], query: Query): Promise<void> {
  const groups = groupBy(waits, ({ target }) => target.id.namespace);
  await Promise.all(
    [...groups].map(([namespace, group]) => {
      const { name } = group[0].target.id;
      const isOne = group.every(({ target }) => target.id.name === name);
      return run(reader, feedOf(group, namespace, isOne ? fieldSelector({ "metadata.name": name }) : query));
    }),
  );
}

function feedOf(group: NonEmptyWaits, namespace: string, query: Query): Feed {
  const waits = groupBy(group, ({ target }) => keyOf(target.id));
  const end = new AbortController();
  void Promise.all(group.map(({ settled }) => settled)).then(() => end.abort());
  return { resource: group[0].target.resource, namespace, query, waits, method: "watch", done: end.signal };
}

function unsettled({ waits }: Feed): OpenWait[] {
  return [...waits.values()].flat().filter(({ isSettled }) => !isSettled);
}

// Every round starts from a fresh list, so a dropped watch and an expired one need no handling of their own.
async function run(reader: Reader, feed: Feed): Promise<void> {
  for (let delay = 250; ; delay = Math.min(delay * 2, LONGEST_PAUSE)) {
    const started = reader.client.operation.clock.now();
    let step: Feed["method"] = feed.method === "get" ? "get" : "list";
    try {
      if (step === "get") await readEach(reader, feed, unsettled(feed));
      else {
        const after = await list(reader, feed);
        step = "watch";
        if (unsettled(feed).length > 0 && feed.method === step && reader.mayWatch()) await watch(reader, feed, after);
      }
    } catch (error) {
      if (hasStatus(error, 403, 405) && step !== "get") {
        const isClusterWide = feed.namespace === "" && feed.resource.namespaced;
        if (step === "list" && isClusterWide) return byNamespace(reader, unsettled(feed), feed.query);
        feed.method = step === "watch" ? "list" : "get";
      } else for (const wait of unsettled(feed)) report(wait, error);
    }
    if (unsettled(feed).length === 0) return;
    await reader.pause(Math.max(started + delay - reader.client.operation.clock.now(), 0));
    await reader.turn();
  }
}

function report(wait: OpenWait, error: unknown): void {
  if (error instanceof ConnectionError && error.kind !== "tls") wait.readError = error.message;
  else if (!(error instanceof ApiError)) throw error;
  else if (isTransient(error)) wait.readError = explain(error).message;
  else if (error.status !== 410) {
    const next = `Use credentials that may read it${wait.target.isRollout && wait.target.known ? `, or set ${WAIT}: none on it` : ""}.`;
    wait.settle(failed(`its state cannot be read. ${explain(error).message}`, next));
  }
}

async function list(reader: Reader, feed: Feed): Promise<string> {
  const { items, resourceVersion } = await reader.list(feed.resource, feed.namespace, { query: feed.query });
  const listed = new Map(items.map((object) => [keyOf(idOf(object)), object]));
  const absent: OpenWait[] = [];
  for (const wait of unsettled(feed)) {
    wait.readError = undefined;
    const object = listed.get(keyOf(wait.target.id));
    if (object) wait.observe(object);
    else absent.push(wait);
  }
  await recoverEndings(reader, feed, absent.filter(awaitsEnding));
  await confirmAbsence(reader, feed, absent);
  return resourceVersion;
}

async function watch(reader: Reader, feed: Feed, after: string): Promise<void> {
  const { resource, namespace, query, waits } = feed;
  for await (const { removed, object } of reader.watch(
    resource,
    { namespace, query, after, seconds: WATCH_SECONDS },
    feed.done,
  )) {
    const concerned = waits.get(keyOf(idOf(object))) ?? [];
    for (const wait of concerned) if (!removed || awaitsEnding(wait)) wait.observe(object);
    if (removed) await confirmAbsence(reader, feed, concerned);
  }
}

/** The last state of a Job that has removed itself says how it ended. */
function awaitsEnding({ target, latest }: OpenWait): boolean {
  return target.isRollout === true && removesItself(latest);
}

// An object also drops out of a selection by label when someone takes the label off. One that was terminating is gone.
async function confirmAbsence(reader: Reader, feed: Feed, absent: OpenWait[]): Promise<void> {
  for (const wait of absent)
    if (feed.query.labelSelector === undefined || isTerminating(wait.latest ?? {})) wait.observe(undefined);
  await readEach(
    reader,
    feed,
    feed.query.labelSelector === undefined ? [] : absent.filter(({ isSettled }) => !isSettled),
  );
}

async function readEach(reader: Reader, feed: Feed, waits: OpenWait[]): Promise<void> {
  for (const wait of waits) {
    await reader.turn();
    let object: KubeObject | undefined;
    try {
      object = await reader.get(feed.resource, wait.target.id);
    } catch (error) {
      report(wait, error);
      continue;
    }
    wait.readError = undefined;
    if (object) wait.observe(object);
    else {
      if (feed.method === "get" && awaitsEnding(wait)) await recoverEndings(reader, feed, [wait]);
      wait.observe(undefined);
    }
  }
}
