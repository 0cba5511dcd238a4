import { ApiError, hasStatus } from "../kube/api-error.ts";
import type { Client } from "../kube/client.ts";
import { explain } from "../kube/explain.ts";
import { getObject, listObjects, listPage, type Options } from "../kube/objects.ts";
import { groupBy } from "../model/collections.ts";
import { namespaceId, NAMESPACES } from "../model/kinds.ts";
import { ownerSelector } from "../model/marks.ts";
import { idOf, keyOf, type KubeObject, type ObjectId } from "../model/object.ts";
import { sightingOf, type Sighting, type Sightings, type Target } from "../model/observation.ts";
import type { Stack } from "../model/stack.ts";
import { learnSecretsOf } from "./live-secrets.ts";

export interface Sought extends Target {
  /** It probably carries our labels, so a list by label will find it. */
  expected?: boolean;
  /** The run can get started without it, so a fault is not ridden out for long. */
  optional?: boolean;
}

type Group = [Sought, ...Sought[]];

// Below these counts, single reads are as cheap as a list.
const FEW_OURS = 3;
const FEW_NEW = 9;
const FEW_NAMESPACES = 3;

/** Reads many objects in few requests, without downloading what else their namespaces hold or what was seen `earlier`. */
export async function sight(client: Client, stack: Stack, sought: Sought[], earlier?: Sightings): Promise<Sightings> {
  const sightings: Sightings = new Map();
  for (const target of earlier ? sought : []) {
    const key = keyOf(target.id);
    const sighting = earlier?.get(key);
    if (sighting && answers(sighting, target)) sightings.set(key, sighting);
  }
  const inNamespaces = (targets: Sought[]): Group[] => [...groupBy(targets, ({ id }) => id.namespace).values()];

  /** Undefined when listing is not allowed, in which case single reads may still be. */
  async function attempt<T>(group: Sought[], list: Promise<T>): Promise<T | undefined> {
    try {
      return await list;
    } catch (error) {
      if (!hasStatus(error, 403, 405)) for (const { id } of group) sightings.set(keyOf(id), unknown(error, id));
      return undefined;
    }
  }

  async function listOurs(group: Group, namespace: string, options: Options): Promise<boolean> {
    const query = { labelSelector: ownerSelector(stack) };
    const page = await attempt(group, listObjects(client, group[0].resource, namespace, { ...options, query }));
    const ours = new Map(page?.items.map((object) => [keyOf(idOf(object)), object]));
    for (const { id } of group) {
      const object = ours.get(keyOf(id));
      if (object) sightings.set(keyOf(id), seen(object));
    }
    return page !== undefined;
  }

  /** One short page of names shows which objects are absent, unless the namespace holds many more. */
  async function ruleOutAbsent(group: Group, kin: number, options: Options): Promise<void> {
    const [{ resource, id }] = group;
    const query = { limit: String(kin + group.length) };
    const page = await attempt(
      group,
      listPage(client, resource, id.namespace, { ...options, query, metadataOnly: true }),
    );
    if (!page || page.next) return;
    const present = new Set(page.items.map((object) => object.metadata.name));
    for (const { id } of group) if (!present.has(id.name)) sightings.set(keyOf(id), { state: "absent" });
  }

  async function sightKind(all: Group): Promise<void> {
    const options = { brief: all.every(({ optional }) => optional) };
    const unseen = (targets: Sought[]): Sought[] => targets.filter(({ id }) => !sightings.has(keyOf(id)));
    if (unseen(all).length === 0) return;
    const spread = inNamespaces(unseen(all).filter(({ expected }) => expected)).length >= FEW_NAMESPACES;
    const listedEverywhere = spread && (await listOurs(all, "", options));
    await Promise.all(
      inNamespaces(all).map(async (group) => {
        const expected = unseen(group).filter((target) => target.expected);
        if (!listedEverywhere && expected.length >= FEW_OURS) await listOurs(group, group[0].id.namespace, options);
        const [first, ...rest] = unseen(group);
        if (first && rest.length + 1 >= FEW_NEW) await ruleOutAbsent([first, ...rest], group.length, options);
        await Promise.all(
          unseen(group).map(async (target) => sightings.set(keyOf(target.id), await sightOne(client, target, options))),
        );
      }),
    );
  }

  const kinds = groupBy(sought, ({ resource }) => `${resource.apiVersion}/${resource.plural}`);
  await Promise.all([...kinds.values()].map(sightKind));
  return sightings;
}

/** Where new objects are spread over many Namespaces, one more round trip for those spares asking for each object. */
export async function ruleOutByNamespace(
  client: Client,
  stack: Stack,
  sought: Sought[],
  earlier: Sightings | undefined,
): Promise<Sightings | undefined> {
  const unexpected = sought.filter(({ id, expected }) => !expected && id.namespace !== "");
  const names = new Set(unexpected.map(({ id }) => id.namespace));
  if (names.size < FEW_NEW) return earlier;
  const targets = [...names].map((name) => ({ id: namespaceId(name), resource: NAMESPACES, optional: true }));
  const namespaces = await sight(client, stack, targets, earlier);
  const absent = unexpected.filter(({ id }) => namespaces.get(keyOf(namespaceId(id.namespace)))?.state === "absent");
  return new Map([
    ...absent.map(({ id }): [string, Sighting] => [keyOf(id), { state: "absent" }]),
    ...(earlier ?? []),
    ...namespaces,
  ]);
}

export async function sightOne(client: Client, { id, resource }: Target, options?: Options): Promise<Sighting> {
  try {
    return seen(await getObject(client, resource, id, options));
  } catch (error) {
    return unknown(error, id);
  }
}

function answers(sighting: Sighting, { resource, optional = false }: Sought): boolean {
  if (sighting.state === "unknown") return optional || sighting.forbidden;
  return sighting.state === "absent" || sighting.object.apiVersion === resource.apiVersion;
}

function seen(object: KubeObject | undefined): Sighting {
  if (object) learnSecretsOf(object);
  return sightingOf(object);
}

function unknown(error: unknown, object: ObjectId): Sighting {
  if (!(error instanceof ApiError)) throw error;
  return { state: "unknown", problem: explain(error, { object }), forbidden: error.status === 403 };
}
