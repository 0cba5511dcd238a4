// What a chart reads with `lookup`. What it finds outside the stack is an input of the render, like its values.
import {
  withEntries,
  withoutBookkeeping,
  withoutEntries,
  annotationKeysOf,
  OWNER_LABELS,
} from "../../merge/metadata.ts";
import type { Lookup } from "../../model/chart.ts";
import type { ClusterView } from "../../model/cluster-view.ts";
import { memoized } from "../../model/collections.ts";
import { digestOf } from "../../model/digest.ts";
import { hookOf } from "../../model/hooks.ts";
import {
  at,
  listAt,
  objectAt,
  stringAt,
  stringifyJson,
  tryParseJson,
  type Json,
  type Scalar,
} from "../../model/json.ts";
import type { Manifest } from "../../model/manifest.ts";
import { HISTORY_LABEL, INVENTORY_LABEL, isOwnedBy } from "../../model/marks.ts";
import {
  annotationOf,
  idOf,
  isKubeObject,
  keyOf,
  labelOf,
  type KubeObject,
  type ObjectId,
} from "../../model/object.ts";
import type { Stack } from "../../model/stack.ts";
import { withoutOtherOwners } from "../../merge/other-tools.ts";
import { secretValuesOf } from "../../redact/copies.ts";
import type { Redactor } from "../../redact/redactor.ts";

export interface Found {
  status: number;
  /** One object, a list, or a Status. */
  body: Json;
  /** The object or the list's items, without the records that tfk8s keeps for itself. */
  objects: KubeObject[];
}

/** Reads each path once, so that all renders of a run see the same cluster. */
export interface LookupReader {
  read(path: string): Promise<Found>;
  /** The values of the Secrets that it has read. */
  secrets: Scalar[];
}

export function lookupReader(view: ClusterView, redactor: Redactor): LookupReader {
  const secrets: Scalar[] = [];
  const read = memoized(async (path: string): Promise<Found> => {
    const { status, body: text } = await view.get(path);
    const body = tryParseJson(text) ?? null;
    const objects = objectsIn(body).filter((one) => !labelOf(one, INVENTORY_LABEL) && !labelOf(one, HISTORY_LABEL));
    const values = objects.flatMap(secretValuesOf);
    redactor.add(values);
    for (const value of values) secrets.push(value);
    return { status, body, objects };
  });
  return { read, secrets };
}

function objectsIn(body: Json): KubeObject[] {
  if (isKubeObject(body)) return [body];
  // The items of a built-in kind's list do not repeat their kind.
  const type = { apiVersion: stringAt(body, "apiVersion"), kind: stringAt(body, "kind")?.replace(/List$/, "") };
  return listAt(body, "items")
    .map((item): Json => ({ ...type, ...objectAt(item) }))
    .filter(isKubeObject);
}

/** A key that is the same for an object's manifest, which may leave out the namespace, and for the live object. */
export function keyIn(stack: Stack, id: ObjectId): string {
  return keyOf({ ...id, namespace: id.namespace || stack.namespace });
}

/** True for an object of the stack, or of the Helm release whose place the stack takes. */
export function belongsToRelease(object: KubeObject, stack: Stack): boolean {
  const helm = (part: string): string | undefined => annotationOf(object, `meta.helm.sh/release-${part}`);
  return isOwnedBy(object, stack) || (helm("name") === stack.name && helm("namespace") === stack.namespace);
}

/** Charts check Helm's marks to tell their own objects from others', so the stack's objects are shown with those. */
export function asHelmWouldMark(object: KubeObject, stack: Stack): KubeObject {
  if (!isOwnedBy(object, stack)) return object;
  const bare = withoutEntries(withoutEntries(object, "labels", OWNER_LABELS), "annotations", annotationKeysOf(object));
  if (hookOf(object)) return bare;
  return withEntries(withEntries(bare, "labels", { "app.kubernetes.io/managed-by": "Helm" }), "annotations", {
    "meta.helm.sh/release-name": stack.name,
    "meta.helm.sh/release-namespace": stack.namespace,
  });
}

/** What the paths lead to now. `manifests` are all of the stack's. */
export function lookupsOf(
  paths: string[],
  reader: LookupReader,
  stack: Stack,
  manifests: Manifest[],
): Promise<Lookup[]> {
  const keys = new Set(manifests.map(({ object }) => keyIn(stack, idOf(object))));
  const lookupOf = async (path: string): Promise<Lookup> => {
    const lookup: Lookup = { path, outside: {}, own: {} };
    const { status, objects } = await reader.read(path);
    if (status !== 200 && status !== 404) lookup.outside[""] = String(status);
    // Helm's records come and go with every release in the namespace.
    for (const object of objects.filter((one) => at(one, "type") !== "helm.sh/release.v1")) {
      const id = idOf(object);
      const isOwn = belongsToRelease(object, stack) || keys.has(keyIn(stack, id));
      lookup[isOwn ? "own" : "outside"][`${id.namespace}/${id.name}`] = contentDigest(object);
    }
    return lookup;
  };
  return Promise.all(paths.toSorted().map(lookupOf));
}

/** Leaves out what changes while the object stays the same: versions, ownership marks and a Node's heartbeats. */
function contentDigest(object: KubeObject): string {
  const text = stringifyJson(withoutBookkeeping(withoutOtherOwners(object), []));
  return digestOf(text.replace(/"lastHeartbeatTime":"[^"]*"/g, "")).slice(0, 16);
}

/** True if `lookup` would find outside the stack what it found for the stored render. */
export async function findsTheSame(
  stored: Lookup[],
  reader: LookupReader,
  stack: Stack,
  manifests: Manifest[],
): Promise<boolean> {
  const earlier = new Map(stored.map((lookup) => [lookup.path, lookup]));
  const current = await lookupsOf([...earlier.keys()], reader, stack, manifests);
  return current.every(({ path, outside, own }) => {
    const before = earlier.get(path);
    const known = { ...before?.own, ...before?.outside };
    return (
      Object.entries(outside).every(([name, digest]) => known[name] === digest) &&
      Object.keys(before?.outside ?? {}).every((name) => name in outside || name in own)
    );
  });
}
