import { Failure } from "../model/errors.ts";
import { listAt, stringAt, stringsAt, tryParseJson, type Json } from "../model/json.ts";
import type { Discovery, Resource } from "../model/resource.ts";
import { hasStatus } from "./api-error.ts";
import type { Client } from "./client.ts";
import { notKubernetes } from "./objects.ts";

const ACCEPT = ["v2", "v2beta1"]
  .map((version) => `application/json;g=apidiscovery.k8s.io;v=${version};as=APIGroupDiscoveryList`)
  .concat("application/json")
  .join(",");

/** Every kind that the server serves, in two requests. */
export async function discover(client: Client): Promise<Discovery> {
  const groups = (await Promise.all(["/api", "/apis"].map((path) => readGroups(client, path)))).flat();
  const discovery: Discovery = { resources: [], staleGroups: [] };
  for (const entry of groups) {
    const group = stringAt(entry, "metadata", "name") ?? "";
    for (const version of listAt(entry, "versions")) {
      if (stringAt(version, "freshness") === "Stale") discovery.staleGroups.push(group);
      else discovery.resources.push(...resourcesOf(group, version));
    }
  }
  return discovery;
}

async function readGroups(client: Client, path: string): Promise<Json[]> {
  const body = await client.send({ method: "GET", path, accept: ACCEPT }).catch((error: unknown) => {
    if (hasStatus(error, 400, 404)) throw notKubernetes(client);
    throw error;
  });
  const document = tryParseJson(body);
  const kind = stringAt(document, "kind");
  if (kind === "APIGroupDiscoveryList") return listAt(document, "items");
  if (kind !== "APIVersions" && kind !== "APIGroupList") throw notKubernetes(client);
  throw new Failure({
    message: `${client.server} does not offer aggregated discovery.`,
    next: "Use Kubernetes 1.27 or later.",
  });
}

function resourcesOf(group: string, version: Json): Resource[] {
  const name = stringAt(version, "version") ?? "";
  const resources = listAt(version, "resources")
    .map((resource) => ({
      group,
      kind: stringAt(resource, "responseKind", "kind") ?? "",
      apiVersion: group === "" ? name : `${group}/${name}`,
      plural: stringAt(resource, "resource") ?? "",
      namespaced: stringAt(resource, "scope") === "Namespaced",
      shortNames: stringsAt(resource, "shortNames"),
      verbs: stringsAt(resource, "verbs"),
      hasStatus: listAt(resource, "subresources").some((sub) => stringAt(sub, "subresource") === "status"),
      subresources: listAt(resource, "subresources").map((sub) => ({
        name: stringAt(sub, "subresource") ?? "",
        kind: stringAt(sub, "responseKind", "kind") ?? "",
      })),
    }))
    .filter(({ kind }) => kind !== "");
  // OpenShift lists processedtemplates, which can only be created, under the kind Template too.
  const readable = new Set(resources.filter(({ verbs }) => verbs.includes("get")).map(({ kind }) => kind));
  return resources.filter(({ kind, verbs }) => verbs.includes("get") || !readable.has(kind));
}
