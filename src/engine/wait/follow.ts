// Keeps waits up to date by list and watch. Where RBAC forbids those, it falls back to polling with lists or GETs.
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
interface ListWatch {
  resource: Resource;
  /** Empty for the whole cluster. */
  namespace: string;
  query: Query;
  /** By `keyOf`. */
  waits: Map<string, OpenWait[]>;
  /** Starts as `watch`, and falls back to `list` and then `get` when the server forbids a verb. */
  method: "watch" | "list" | "get";
  /** Aborts once all its waits have ended. */
  done: AbortSignal;
}

type NonEmptyWaits = [OpenWait, ...OpenWait[]];

const MOST_NAMESPACE_WATCHES = 4;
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
      const spread = new Set(group.map(({ target }) => target.id.namespace)).size > MOST_NAMESPACE_WATCHES;
      return spread ? listAndWatch(reader, listWatchOf(group, "", byLabel)) : byNamespace(reader, group, byLabel);
    }),
  );
}

async function byNamespace(reader: Reader, waits: OpenWait[], query: Query): Promise<void> {
  const groups = groupBy(waits, ({ target }) => target.id.namespace);
  await Promise.all(
    [...groups].map(([namespace, group]) => {
      const { name } = group[0].target.id;
      const isOne = group.every(({ target }) => target.id.name === name);
      return listAndWatch(
        reader,
        listWatchOf(group, namespace, isOne ? fieldSelector({ "metadata.name": name }) : query),
      );
    }),
  );
}

function listWatchOf(group: NonEmptyWaits, namespace: string, query: Query): ListWatch {
  const waits = groupBy(group, ({ target }) => keyOf(target.id));
  const end = new AbortController();
  void Promise.all(group.map(({ settled }) => settled)).then(() => end.abort());
  return { resource: group[0].target.resource, namespace, query, waits, method: "watch", done: end.signal };
}

function unsettled({ waits }: ListWatch): OpenWait[] {
  return [...waits.values()].flat().filter(({ isSettled }) => !isSettled);
}

// Every round starts from a fresh list, so a dropped watch and an expired one need no handling of their own.
async function listAndWatch(reader: Reader, listWatch: ListWatch): Promise<void> {
  for (let delay = 250; ; delay = Math.min(delay * 2, LONGEST_PAUSE)) {
    const started = reader.client.operation.clock.now();
    let step: ListWatch["method"] = listWatch.method === "get" ? "get" : "list";
    try {
      if (step === "get") await readEach(reader, listWatch, unsettled(listWatch));
      else {
        const after = await list(reader, listWatch);
        step = "watch";
        if (unsettled(listWatch).length > 0 && listWatch.method === step && reader.mayWatch())
          await watch(reader, listWatch, after);
      }
    } catch (error) {
      if (hasStatus(error, 403, 405) && step !== "get") {
        const isClusterWide = listWatch.namespace === "" && listWatch.resource.namespaced;
        if (step === "list" && isClusterWide) return byNamespace(reader, unsettled(listWatch), listWatch.query);
        listWatch.method = step === "watch" ? "list" : "get";
      } else for (const wait of unsettled(listWatch)) recordReadError(wait, error);
    }
    if (unsettled(listWatch).length === 0) return;
    await reader.pause(Math.max(started + delay - reader.client.operation.clock.now(), 0));
    await reader.turn();
  }
}

function recordReadError(wait: OpenWait, error: unknown): void {
  if (error instanceof ConnectionError && error.kind !== "tls") wait.readError = error.message;
  else if (!(error instanceof ApiError)) throw error;
  else if (isTransient(error)) wait.readError = explain(error).message;
  else if (error.status !== 410) {
    const next = `Use credentials that may read it${wait.target.isRollout && wait.target.known ? `, or set ${WAIT}: none on it` : ""}.`;
    wait.settle(failed(`its state cannot be read. ${explain(error).message}`, next));
  }
}

async function list(reader: Reader, listWatch: ListWatch): Promise<string> {
  const { items, resourceVersion } = await reader.list(listWatch.resource, listWatch.namespace, {
    query: listWatch.query,
  });
  const listed = new Map(items.map((object) => [keyOf(idOf(object)), object]));
  const absent: OpenWait[] = [];
  for (const wait of unsettled(listWatch)) {
    wait.readError = undefined;
    const object = listed.get(keyOf(wait.target.id));
    if (object) wait.observe(object);
    else absent.push(wait);
  }
  await recoverEndings(reader, listWatch, absent.filter(needsFinalState));
  await confirmAbsence(reader, listWatch, absent);
  return resourceVersion;
}

async function watch(reader: Reader, listWatch: ListWatch, after: string): Promise<void> {
  const { resource, namespace, query, waits } = listWatch;
  for await (const { removed, object } of reader.watch(
    resource,
    { namespace, query, after, seconds: WATCH_SECONDS },
    listWatch.done,
  )) {
    const concerned = waits.get(keyOf(idOf(object))) ?? [];
    for (const wait of concerned) if (!removed || needsFinalState(wait)) wait.observe(object);
    if (removed) await confirmAbsence(reader, listWatch, concerned);
  }
}

/** True for a Job that deletes itself when it finishes. Only its final state shows whether it succeeded. */
function needsFinalState({ target, latest }: OpenWait): boolean {
  return target.isRollout === true && removesItself(latest);
}

// Tells the waits that their objects are gone. An object also leaves a label selection when someone removes the label,
// so a GET confirms its absence, unless it was already terminating.
async function confirmAbsence(reader: Reader, listWatch: ListWatch, absent: OpenWait[]): Promise<void> {
  for (const wait of absent)
    if (listWatch.query.labelSelector === undefined || isTerminating(wait.latest ?? {})) wait.observe(undefined);
  await readEach(
    reader,
    listWatch,
    listWatch.query.labelSelector === undefined ? [] : absent.filter(({ isSettled }) => !isSettled),
  );
}

async function readEach(reader: Reader, listWatch: ListWatch, waits: OpenWait[]): Promise<void> {
  for (const wait of waits) {
    await reader.turn();
    let object: KubeObject | undefined;
    try {
      object = await reader.get(listWatch.resource, wait.target.id);
    } catch (error) {
      recordReadError(wait, error);
      continue;
    }
    wait.readError = undefined;
    if (object) wait.observe(object);
    else {
      if (listWatch.method === "get" && needsFinalState(wait)) await recoverEndings(reader, listWatch, [wait]);
      wait.observe(undefined);
    }
  }
}
