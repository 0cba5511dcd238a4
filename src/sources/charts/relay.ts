// Helm reads the cluster through this, so it needs no credentials, cannot write, and sees the same in every render.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import type { ClusterView } from "../../model/cluster-view.ts";
import { groupBy, memoized } from "../../model/collections.ts";
import { listAt, objectAt, stringifyJson, tryParseJson, type Json, type Scalar } from "../../model/json.ts";
import type { KubeObject } from "../../model/object.ts";
import type { Resource } from "../../model/resource.ts";
import { secretValuesOf } from "../../redact/copies.ts";
import type { Redactor } from "../../redact/redactor.ts";

export interface Relay {
  /** Its path is a secret, since other users of this machine can reach the port. */
  url: string;
  /** Kinds to show although the cluster does not serve them yet. */
  expected: Resource[];
  /** Objects to answer with in place of "not found", by `lookupKey`. */
  standIns: Map<string, KubeObject>;
  /** What `lookup` did not find, by `lookupKey`. */
  missed: Set<string>;
  /** The values of the Secrets that it found. */
  secrets: Scalar[];
  /** What kept a request from being answered. */
  errors: unknown[];
  close(): void;
}

type Answer = Awaited<ReturnType<ClusterView["get"]>> & { type?: string };

const PATH = /^\/(?:api\/(v1)|apis\/([^/]+\/[^/]+))(?:\/namespaces\/([^/]+)(?=\/))?(?:\/([^/]+)(?:\/([^/]+))?)?$/;
const NOT_FOUND: Answer = {
  status: 404,
  body: '{"apiVersion":"v1","kind":"Status","status":"Failure","reason":"NotFound","code":404,"message":"the server could not find the requested resource"}',
};

export function lookupKey(kind: string, namespace: string, name: string): string {
  return [kind, namespace, name].join("/");
}

export async function openRelay(view: ClusterView, redactor: Redactor): Promise<Relay> {
  const prefix = `/${randomUUID()}`;
  const get = memoized(async (path: string) => {
    const answer = await view.get(path);
    const body = path.includes("/secrets") ? tryParseJson(answer.body) : undefined;
    for (const secret of body ? [body, ...listAt(body, "items")] : []) {
      const values = secretValuesOf({ ...objectAt(secret), apiVersion: "v1", kind: "Secret" });
      redactor.add(values);
      relay.secrets.push(...values);
    }
    return answer;
  });

  async function answer(path: string): Promise<Answer> {
    if (path === "/version") return get(path);
    const served = (await view.discovery()).resources;
    const resources = [...served, ...relay.expected];
    if (path === "/api" || path === "/apis")
      return groupsOf(resources.filter(({ group }) => (group === "") === (path === "/api")));
    const [, core, apiVersion = core, namespace = "", plural, name] = PATH.exec(path) ?? [];
    const kinds = resources.filter((resource) => resource.apiVersion === apiVersion);
    if (plural === undefined) return kinds.length > 0 ? kindsOf(kinds) : NOT_FOUND;
    const resource = kinds.find((kind) => kind.plural === plural);
    if (!resource) return NOT_FOUND;
    const found = served.includes(resource) ? await get(path) : NOT_FOUND;
    if (found.status !== 404 || name === undefined) return found;
    const key = lookupKey(resource.kind, namespace, name);
    relay.missed.add(key);
    const standIn = relay.standIns.get(key);
    return standIn ? ok(standIn) : found;
  }

  const server = createServer(({ method, url = "" }, response) => {
    const { pathname } = new URL(url, "http://relay");
    const isAllowed = method === "GET" && pathname.startsWith(`${prefix}/`);
    void (isAllowed ? answer(pathname.slice(prefix.length)) : Promise.resolve(NOT_FOUND))
      .catch((error: unknown): Answer => {
        relay.errors.push(error);
        return { status: 400, body: "{}" };
      })
      .then(({ status, body, type = "application/json" }) =>
        response.writeHead(status, { "content-type": type }).end(body),
      );
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const relay: Relay = {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}${prefix}`,
    expected: [],
    standIns: new Map(),
    missed: new Set(),
    secrets: [],
    errors: [],
    close: () => server.close().closeAllConnections(),
  };
  // Helm always asks for it, so it need not wait for the answer.
  get("/version").catch(() => undefined);
  return relay;
}

function ok(body: Json): Answer {
  return { status: 200, body: stringifyJson(body) };
}

/** https://kubernetes.io/docs/concepts/overview/kubernetes-api/#aggregated-discovery */
function groupsOf(resources: Resource[]): Answer {
  const items = [...groupBy(resources, ({ group }) => group)].map(([group, ofGroup]) => ({
    metadata: { name: group },
    versions: [...groupBy(ofGroup, ({ apiVersion }) => apiVersion.replace(/.*\//, ""))].map(([version, kinds]) => ({
      version,
      resources: kinds.map(({ plural, kind, namespaced, verbs, subresources = [] }) => ({
        resource: plural,
        responseKind: { group, version, kind },
        scope: namespaced ? "Namespaced" : "Cluster",
        verbs,
        subresources: subresources.map((sub) => ({
          subresource: sub.name,
          responseKind: { group, version, kind: sub.kind },
        })),
      })),
    })),
  }));
  return {
    ...ok({ apiVersion: "apidiscovery.k8s.io/v2", kind: "APIGroupDiscoveryList", items }),
    type: "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList",
  };
}

function kindsOf(kinds: Resource[]): Answer {
  const resources = kinds.flatMap(({ plural, kind, namespaced, verbs, subresources = [] }) => [
    { name: plural, kind, namespaced, verbs },
    ...subresources.map((sub) => ({ name: `${plural}/${sub.name}`, kind: sub.kind, namespaced })),
  ]);
  return ok({ apiVersion: "v1", kind: "APIResourceList", groupVersion: kinds[0]?.apiVersion ?? "", resources });
}
