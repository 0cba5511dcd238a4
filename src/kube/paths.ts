import type { Resource } from "../model/resource.ts";

export type Endpoint = Pick<Resource, "apiVersion" | "plural">;
export type Query = Record<string, string | undefined>;

/** With an empty namespace, the collection across the whole cluster. */
export function collectionPath({ apiVersion, plural }: Endpoint, namespace: string): string {
  const root = apiVersion.includes("/") ? "apis" : "api";
  const steps = [root, ...apiVersion.split("/"), ...(namespace === "" ? [] : ["namespaces", namespace]), plural];
  return `/${steps.map(encodeURIComponent).join("/")}`;
}

export function objectPath(endpoint: Endpoint, { namespace, name }: { namespace: string; name: string }): string {
  return `${collectionPath(endpoint, namespace)}/${encodeURIComponent(name)}`;
}

export function withQuery(path: string, query: Query = {}): string {
  const given = Object.entries(query).filter((entry): entry is [string, string] => entry[1] !== undefined);
  return given.length === 0 ? path : `${path}?${new URLSearchParams(given).toString()}`;
}
