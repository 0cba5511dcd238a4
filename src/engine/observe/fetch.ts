// Reads live objects, choosing between lists and single GETs to keep the requests few.
import { ApiError, hasStatus } from "../../kube/api-error.ts";
import type { Client } from "../../kube/client.ts";
import { explain } from "../../kube/explain.ts";
import { getObject, listObjects, listPage, type Options } from "../../kube/objects.ts";
import { groupBy } from "../../model/collections.ts";
import { isUnlabelled, type Entry } from "../../model/inventory.ts";
import { stringAt } from "../../model/json.ts";
import { crdId, CRDS, namespaceId, NAMESPACES } from "../../model/kinds.ts";
import { ownerSelector } from "../../model/marks.ts";
import { groupKind, idOf, keyOf, type KubeObject, type ObjectId } from "../../model/object.ts";
import { liveStateOf, type LiveState, type LiveStates, type Target } from "../../model/observation.ts";
import { findResource, type Discovery } from "../../model/resource.ts";
import type { Stack } from "../../model/stack.ts";
import { learnSecretsOf } from "./live-secrets.ts";

export interface ObjectReference extends Target {
  /** True if the object probably has the stack's labels, so that a list by label will find it. */
  expected?: boolean;
  /** True if the run can start without the object, so that a failed read is retried only briefly. */
  optional?: boolean;
}

type NonEmptyReferences = [ObjectReference, ...ObjectReference[]];

// Below these counts, single reads are as cheap as a list.
const MIN_EXPECTED_TO_LIST = 3;
const MIN_NEW_TO_LIST = 9;
const MIN_NAMESPACES_TO_LIST_ALL = 3;

/**
 * Reads many objects in few requests, and reuses the states read `earlier`. Its lists select by the stack's labels or
 * ask only for metadata, so the rest of a namespace is not downloaded.
 */
export async function fetchLive(
  client: Client,
  stack: Stack,
  references: ObjectReference[],
  earlier?: LiveStates,
): Promise<LiveStates> {
  const liveStates: LiveStates = new Map();
  for (const target of earlier ? references : []) {
    const key = keyOf(target.id);
    const liveState = earlier?.get(key);
    if (liveState && isReusable(liveState, target)) liveStates.set(key, liveState);
  }
  const inNamespaces = (targets: ObjectReference[]): NonEmptyReferences[] => [
    ...groupBy(targets, ({ id }) => id.namespace).values(),
  ];

  /**
   * Undefined if the list fails. After a 403 or 405 the objects are left for single GETs. Any other error marks them
   * unknown.
   */
  async function tryList<T>(group: ObjectReference[], list: Promise<T>): Promise<T | undefined> {
    try {
      return await list;
    } catch (error) {
      if (!hasStatus(error, 403, 405)) for (const { id } of group) liveStates.set(keyOf(id), unknown(error, id));
      return undefined;
    }
  }

  async function listByStackLabel(group: NonEmptyReferences, namespace: string, options: Options): Promise<boolean> {
    const query = { labelSelector: ownerSelector(stack) };
    const page = await tryList(group, listObjects(client, group[0].resource, namespace, { ...options, query }));
    const ours = new Map(page?.items.map((object) => [keyOf(idOf(object)), object]));
    for (const { id } of group) {
      const object = ours.get(keyOf(id));
      if (object) liveStates.set(keyOf(id), seen(client, object));
    }
    return page !== undefined;
  }

  /**
   * Lists one short page of metadata, and marks the objects not on it as absent. If there is a second page, it marks
   * none.
   */
  async function ruleOutAbsent(group: NonEmptyReferences, referenced: number, options: Options): Promise<void> {
    const [{ resource, id }] = group;
    const query = { limit: String(referenced + group.length) };
    const page = await tryList(
      group,
      listPage(client, resource, id.namespace, { ...options, query, metadataOnly: true }),
    );
    if (!page || page.next) return;
    const present = new Set(page.items.map((object) => object.metadata.name));
    for (const { id } of group) if (!present.has(id.name)) liveStates.set(keyOf(id), { state: "absent" });
  }

  async function fetchKind(all: NonEmptyReferences): Promise<void> {
    const options = { brief: all.every(({ optional }) => optional) };
    const unseen = (targets: ObjectReference[]): ObjectReference[] =>
      targets.filter(({ id }) => !liveStates.has(keyOf(id)));
    if (unseen(all).length === 0) return;
    const spread = inNamespaces(unseen(all).filter(({ expected }) => expected)).length >= MIN_NAMESPACES_TO_LIST_ALL;
    const listedEverywhere = spread && (await listByStackLabel(all, "", options));
    await Promise.all(
      inNamespaces(all).map(async (group) => {
        const expected = unseen(group).filter((target) => target.expected);
        if (!listedEverywhere && expected.length >= MIN_EXPECTED_TO_LIST)
          await listByStackLabel(group, group[0].id.namespace, options);
        const [first, ...rest] = unseen(group);
        if (first && rest.length + 1 >= MIN_NEW_TO_LIST) await ruleOutAbsent([first, ...rest], group.length, options);
        await Promise.all(
          unseen(group).map(async (target) =>
            liveStates.set(keyOf(target.id), await fetchOne(client, target, options)),
          ),
        );
      }),
    );
  }

  const kinds = groupBy(references, ({ resource }) => `${resource.apiVersion}/${resource.plural}`);
  await Promise.all([...kinds.values()].map(fetchKind));
  return liveStates;
}

/**
 * If new objects are spread over many Namespaces, reads those Namespaces first. An object in a missing Namespace is
 * then known to be absent. Returns `earlier` with these states added.
 */
export async function ruleOutByNamespace(
  client: Client,
  stack: Stack,
  references: ObjectReference[],
  earlier: LiveStates | undefined,
): Promise<LiveStates | undefined> {
  const unexpected = references.filter(({ id, expected }) => !expected && id.namespace !== "");
  const names = new Set(unexpected.map(({ id }) => id.namespace));
  if (names.size < MIN_NEW_TO_LIST) return earlier;
  const targets = [...names].map((name) => ({ id: namespaceId(name), resource: NAMESPACES, optional: true }));
  const namespaces = await fetchLive(client, stack, targets, earlier);
  const absent = unexpected.filter(({ id }) => namespaces.get(keyOf(namespaceId(id.namespace)))?.state === "absent");
  return new Map([
    ...absent.map(({ id }): [string, LiveState] => [keyOf(id), { state: "absent" }]),
    ...(earlier ?? []),
    ...namespaces,
  ]);
}

export async function fetchOne(client: Client, { id, resource }: Target, options?: Options): Promise<LiveState> {
  try {
    return seen(client, await getObject(client, resource, id, options));
  } catch (error) {
    return unknown(error, id);
  }
}

/** Whether a state that was read earlier can stand in for a new read of this reference. */
function isReusable(liveState: LiveState, { resource, optional = false }: ObjectReference): boolean {
  if (liveState.state === "unknown") return optional || liveState.forbidden;
  return liveState.state === "absent" || liveState.object.apiVersion === resource.apiVersion;
}

function seen({ operation: { redactor } }: Client, object: KubeObject | undefined): LiveState {
  if (object) learnSecretsOf(object, redactor);
  return liveStateOf(object);
}

function unknown(error: unknown, object: ObjectId): LiveState {
  if (!(error instanceof ApiError)) throw error;
  return { state: "unknown", problem: explain(error, { object }), forbidden: error.status === 403 };
}

/**
 * Reads the objects of inventory entries, and the `others`. For an entry whose kind is not served, it reads the CRD
 * instead.
 */
export async function fetchEntries(
  client: Client,
  stack: Stack,
  discovery: Discovery,
  entries: Entry[],
  {
    others = [],
    optional = false,
    earlier,
  }: { others?: ObjectReference[]; optional?: boolean; earlier?: LiveStates } = {},
): Promise<LiveStates> {
  const references = new Map<string, ObjectReference>();
  const unserved: Entry[] = [];
  for (const entry of entries) {
    const served = findResource(discovery, entry.id, entry.apiVersion);
    const resource = served?.namespaced === (entry.id.namespace !== "") ? served : undefined;
    const target = resource
      ? { id: entry.id, resource, expected: !isUnlabelled(entry) }
      : { id: definitionOf(entry), resource: CRDS };
    references.set(keyOf(target.id), { ...target, optional });
    if (!resource) unserved.push(entry);
  }
  for (const target of others) references.set(keyOf(target.id), target);
  const liveStates = await fetchLive(client, stack, [...references.values()], earlier);
  for (const entry of unserved)
    liveStates.set(keyOf(entry.id), stateWhenUnserved(entry, discovery, liveStates.get(keyOf(definitionOf(entry)))));
  return liveStates;
}

function definitionOf({ id, plural }: Entry): Entry["id"] {
  return crdId({ plural, group: id.group });
}

/** The state of an object whose kind is not served. It may still exist, unless its CRD is gone too. */
function stateWhenUnserved({ id }: Entry, discovery: Discovery, crd: LiveState | undefined): LiveState {
  const stale = discovery.staleGroups.includes(id.group);
  if (!stale && crd?.state === "absent") return crd;
  // A CRD's scope cannot change, so one with the other scope has been deleted and made again.
  const otherScope = id.namespace === "" ? "Namespaced" : "Cluster";
  if (crd?.state === "present" && stringAt(crd.object, "spec", "scope") === otherScope) return { state: "absent" };
  const problem = {
    object: id,
    message: stale
      ? `The API group ${id.group} does not answer.`
      : `The server does not serve ${groupKind(id)}, but its objects may still exist.`,
    next: "It stays in the inventory. Run again when that API is back, or stop tracking it with tfk8s forget.",
  };
  return { state: "unknown", problem, forbidden: crd?.state === "unknown" && crd.forbidden && !stale };
}
