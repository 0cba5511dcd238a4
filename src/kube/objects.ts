import { Failure } from "../model/errors.ts";
import { isObject, listAt, stringAt, tryParseJson, type Json } from "../model/json.ts";
import { FIELD_MANAGER } from "../model/marks.ts";
import { idOf, isKubeObject, uidOf, versionOf, type KubeObject } from "../model/object.ts";
import type { Resource } from "../model/resource.ts";
import { isNotFound } from "./api-error.ts";
import type { Client, Request } from "./client.ts";
import { collectionPath, objectPath, type Endpoint, type Query } from "./paths.ts";

type NamespacedName = { namespace: string; name: string };
export type Options = Pick<Request, "brief" | "retryUntil" | "mayRetry" | "urgent" | "finish" | "about" | "redactor">;
export type DeleteOptions = Options & { propagationPolicy?: "Background" | "Foreground" };
export type WriteOptions = Options & { dryRun?: boolean; metadataOnly?: boolean };

/** Undefined only when the server says that the object does not exist. */
export async function getObject(
  client: Client,
  endpoint: Endpoint,
  place: NamespacedName,
  options?: Options,
): Promise<KubeObject | undefined> {
  try {
    return asObject(client, await client.send({ method: "GET", path: objectPath(endpoint, place), ...options }));
  } catch (error) {
    if (isNotFound(error, place.name)) return undefined;
    throw error;
  }
}

/** An object's metadata from the server's watch cache, which spares the server decoding a large object. It may lag. */
export async function getCachedMetadata(
  client: Client,
  endpoint: Endpoint,
  place: NamespacedName,
): Promise<KubeObject> {
  const [path, query] = [objectPath(endpoint, place), { resourceVersion: "0" }];
  return asObject(client, await client.send({ method: "GET", path, query, accept: METADATA, brief: true }));
}

export interface Page {
  items: KubeObject[];
  resourceVersion: string;
  /** Set when `limit` cut the list short. */
  next?: string;
}

export type ListOptions = Options & { query?: Query; metadataOnly?: boolean };
export type Listable = Endpoint & Pick<Resource, "kind">;

const METADATA = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
const METADATA_LIST = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

export async function listPage(
  client: Client,
  resource: Listable,
  namespace: string,
  { metadataOnly, ...options }: ListOptions = {},
): Promise<Page> {
  const path = collectionPath(resource, namespace);
  const list = tryParseJson(
    await client.send({ method: "GET", path, accept: metadataOnly ? METADATA_LIST : undefined, ...options }),
  );
  // A response that is not a list must not be taken for an empty one.
  if (!isObject(list) || !("items" in list)) throw notKubernetes(client);
  const { apiVersion, kind } = resource;
  return {
    items: listAt(list, "items")
      .map((item): Json => (isObject(item) ? Object.assign(item, { apiVersion, kind }) : item))
      .filter(isKubeObject),
    resourceVersion: stringAt(list, "metadata", "resourceVersion") ?? "",
    next: stringAt(list, "metadata", "continue") || undefined,
  };
}

export async function listObjects(
  client: Client,
  resource: Listable,
  namespace: string,
  options: ListOptions = {},
): Promise<Page> {
  const items: KubeObject[] = [];
  for (let next: string | undefined; ;) {
    const page = await listPage(client, resource, namespace, {
      ...options,
      query: { ...options.query, limit: "1000", continue: next },
    });
    items.push(...page.items);
    next = page.next;
    if (next === undefined) return { items, resourceVersion: page.resourceVersion };
  }
}

export function createObject(
  client: Client,
  endpoint: Endpoint,
  object: KubeObject,
  options?: WriteOptions,
): Promise<KubeObject> {
  const path = collectionPath(endpoint, stringAt(object.metadata, "namespace") ?? "");
  return write(client, { method: "POST", path, body: object }, options);
}

/** Replaces the object on condition of its resourceVersion, or creates it if it has none. */
export function putObject(
  client: Client,
  endpoint: Endpoint,
  object: KubeObject,
  options?: WriteOptions,
): Promise<KubeObject> {
  if (versionOf(object) === "") return createObject(client, endpoint, object, options);
  return write(client, { method: "PUT", path: objectPath(endpoint, idOf(object)), body: object }, options);
}

/** Replaces the status of this very object, and not that of a later one with its name. */
export function patchStatus(client: Client, endpoint: Endpoint, object: KubeObject, status: Json): Promise<KubeObject> {
  const body = [
    { op: "test", path: "/metadata/uid", value: uidOf(object) },
    { op: "add", path: "/status", value: status },
  ];
  const path = `${objectPath(endpoint, idOf(object))}/status`;
  return write(client, { method: "PATCH", path, body, contentType: "application/json-patch+json" });
}

/** A list is sent as a JSON patch, anything else as a JSON merge patch. */
export function patchObject(
  client: Client,
  endpoint: Endpoint,
  place: NamespacedName,
  patch: Json,
  options?: WriteOptions,
): Promise<KubeObject> {
  const contentType = Array.isArray(patch) ? "application/json-patch+json" : "application/merge-patch+json";
  return write(client, { method: "PATCH", path: objectPath(endpoint, place), body: patch, contentType }, options);
}

/** True when the object is gone; false when it may linger, as it does behind a finalizer. */
export async function deleteObject(
  client: Client,
  endpoint: Endpoint,
  place: NamespacedName,
  preconditions: { uid?: string; resourceVersion?: string },
  { propagationPolicy = "Background", ...options }: DeleteOptions = {},
): Promise<boolean> {
  // The policy is always sent, since the server's default for a Job leaves its Pods behind.
  const body = { apiVersion: "v1", kind: "DeleteOptions", propagationPolicy, preconditions };
  try {
    const answer = tryParseJson(
      await client.send({ method: "DELETE", path: objectPath(endpoint, place), body, ...options }),
    );
    return stringAt(answer, "kind") === "Status" && stringAt(answer, "status") === "Success";
  } catch (error) {
    if (isNotFound(error, place.name)) return true;
    throw error;
  }
}

async function write(
  client: Client,
  request: Request,
  { dryRun, metadataOnly, ...options }: WriteOptions = {},
): Promise<KubeObject> {
  const query = { fieldManager: FIELD_MANAGER, fieldValidation: "Strict", dryRun: dryRun ? "All" : undefined };
  return asObject(
    client,
    await client.send({ ...request, query, accept: metadataOnly ? METADATA : undefined, ...options }),
  );
}

function asObject(client: Client, body: string): KubeObject {
  const object = tryParseJson(body);
  if (isKubeObject(object)) return object;
  throw notKubernetes(client);
}

export function notKubernetes(client: Client): Failure {
  return new Failure({
    message: `${client.server} does not answer like a Kubernetes API server.`,
    next: "Check the address, and any proxy in front of it.",
  });
}
