// Helm reads the cluster through this, so it needs no credentials, cannot write, and sees the same in every render.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import type { ClusterView } from "../../model/cluster-view.ts";
import { groupBy } from "../../model/collections.ts";
import { digestOf } from "../../model/digest.ts";
import { isKubeObject, idOf, type KubeObject } from "../../model/object.ts";
import { objectAt, stringifyJson, type Json } from "../../model/json.ts";
import { isCrd, isSecret } from "../../model/kinds.ts";
import type { Manifest } from "../../model/manifest.ts";
import type { Resource } from "../../model/resource.ts";
import { asHelmWouldMark, keyIn, type LookupReader } from "./lookups.ts";

export interface Relay {
  /** Its path is a secret, since other users of this machine can reach the port. */
  url: string;
  /** Kinds to show although the cluster does not serve them yet. */
  expected: Resource[];
  /** The names of the CRDs in `crds/`. Helm does not mark those as its release's. */
  unmarkedCrds: Set<string>;
  /** What kept a request from being answered. */
  errors: unknown[];
  /** True once `lookup` has asked for an object that does not exist. */
  hasMissed(): boolean;
  /** The paths that `lookup` has asked for, except those that name one of these objects. */
  pathsBeside(manifests: Manifest[]): string[];
  /** True once `lookup` has found a Secret at this URL. */
  hasShownSecret(): boolean;
  /** The same relay at another URL, where `lookup` finds what `change` makes of each object, which may be nothing. */
  showing(change: Change): Relay;
  /** The same relay at another URL, which notes its responses. */
  recording(responses: Responses): Relay;
  /** True if the relay gives the same responses now. The requests count as helm's own would. */
  repeats(responses: Responses): Promise<boolean>;
  close(): void;
}

/** A digest of the response to each path, in the order of the requests. */
export type Responses = Map<string, string>;

type RelayResponse = Awaited<ReturnType<ClusterView["get"]>> & { type?: string };
type Change = (object: KubeObject) => KubeObject | undefined;

const PATH = /^\/(?:api\/(v1)|apis\/([^/]+\/[^/]+))(?:\/namespaces\/([^/]+)(?=\/))?(?:\/([^/]+)(?:\/([^/]+))?)?$/;
const NOT_FOUND: RelayResponse = {
  status: 404,
  body: '{"apiVersion":"v1","kind":"Status","status":"Failure","reason":"NotFound","code":404,"message":"the server could not find the requested resource"}',
};

/** With `mayNotRead`, an object that is forbidden counts as missing, so that the render does not fail for it. */
export async function openRelay(
  view: ClusterView,
  reader: LookupReader,
  { mayNotRead }: { mayNotRead: boolean },
): Promise<Relay> {
  const { stack } = view;
  // Helm always asks for it, so it need not wait for the answer.
  const version = view.get("/version");
  version.catch(() => undefined);
  /** By the secret first step of a URL's path. */
  const responders = new Map<string, (path: string) => Promise<RelayResponse>>();
  /** The key of the object that each path names. That of a list has no name. */
  const asked = new Map<string, string>();
  const expected: Resource[] = [];
  const unmarkedCrds = new Set<string>();
  const errors: unknown[] = [];
  let hasMissed = false;

  async function answer(path: string, change: Change): Promise<RelayResponse> {
    if (path === "/version") return version;
    const resources = [...(await view.discovery()).resources, ...expected];
    if (path === "/api" || path === "/apis")
      return groupsOf(resources.filter(({ group }) => (group === "") === (path === "/api")));
    const [, core, apiVersion = core, namespace = "", plural, name = ""] = PATH.exec(path) ?? [];
    const kinds = resources.filter((resource) => resource.apiVersion === apiVersion);
    if (plural === undefined) return kinds.length > 0 ? kindsOf(kinds) : NOT_FOUND;
    const resource = kinds.find((kind) => kind.plural === plural);
    if (!resource) return NOT_FOUND;

    asked.set(path, keyIn(stack, { group: resource.group, kind: resource.kind, namespace, name }));
    const { status, body, objects } = await reader.read(path);
    hasMissed ||= status === 404 && name !== "";
    if (status === 404 || (status === 403 && mayNotRead)) return NOT_FOUND;
    if (status !== 200) return { status, body: stringifyJson(body) };
    const shown = objects
      .flatMap((object) => change(object) ?? [])
      .map((object) =>
        isCrd(resource) && unmarkedCrds.has(object.metadata.name) ? object : asHelmWouldMark(object, stack),
      );
    if (!isKubeObject(body)) return ok({ ...objectAt(body), items: shown });
    return shown[0] ? ok(shown[0]) : NOT_FOUND;
  }

  const server = createServer(({ method, url = "" }, response) => {
    const [, secret = "", path = ""] = /^\/([^/]*)(.*)/.exec(new URL(url, "http://relay").pathname) ?? [];
    const respond = method === "GET" ? responders.get(secret) : undefined;
    void (respond?.(path) ?? Promise.resolve(NOT_FOUND))
      .catch((error: unknown): RelayResponse => {
        errors.push(error);
        return { status: 400, body: "{}" };
      })
      .then(({ status, body, type = "application/json" }) =>
        response.writeHead(status, { "content-type": type }).end(body),
      );
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  function showing(change: Change, recorded?: Responses): Relay {
    const secret = randomUUID();
    let hasShownSecret = false;
    const show: Change = (object) => {
      const shown = change(object);
      hasShownSecret ||= shown !== undefined && isSecret(idOf(shown));
      return shown;
    };
    responders.set(secret, async (path) => {
      const response = await answer(path, show);
      recorded?.set(path, digestOf(response));
      return response;
    });
    return {
      url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/${secret}`,
      expected,
      unmarkedCrds,
      errors,
      hasMissed: () => hasMissed,
      pathsBeside(manifests) {
        const keys = new Set(manifests.map(({ object }) => keyIn(stack, idOf(object))));
        return [...asked].flatMap(([path, key]) => (keys.has(key) ? [] : path));
      },
      hasShownSecret: () => hasShownSecret,
      showing: (further) =>
        showing((object) => {
          const shown = change(object);
          return shown && further(shown);
        }),
      recording: (responses) => showing(show, responses),
      async repeats(responses) {
        for (const [path, digest] of responses) if (digestOf(await answer(path, show)) !== digest) return false;
        return true;
      },
      close: () => server.close().closeAllConnections(),
    };
  }
  return showing((object) => object);
}

function ok(body: Json): RelayResponse {
  return { status: 200, body: stringifyJson(body) };
}

/** https://kubernetes.io/docs/concepts/overview/kubernetes-api/#aggregated-discovery */
function groupsOf(resources: Resource[]): RelayResponse {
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

function kindsOf(kinds: Resource[]): RelayResponse {
  const resources = kinds.flatMap(({ plural, kind, namespaced, verbs, subresources = [] }) => [
    { name: plural, kind, namespaced, verbs },
    ...subresources.map((sub) => ({ name: `${plural}/${sub.name}`, kind: sub.kind, namespaced })),
  ]);
  return ok({ apiVersion: "v1", kind: "APIResourceList", groupVersion: kinds[0]?.apiVersion ?? "", resources });
}
