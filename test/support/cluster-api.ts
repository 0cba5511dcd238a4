// Stand-ins for Cluster API's own kinds, with no schema and no controller.
import { expect } from "vitest";
import type { Api, Json } from "./api.ts";
import { eventually } from "./eventually.ts";

export const CORE = "cluster.x-k8s.io/v1beta2";

/** CRDs have fixed names, so tests share them. */
export async function installCrds(api: Api, crds: Json[]): Promise<void> {
  for (const crd of crds) await api.create(crd).catch((error) => expect(error.status, error.message).toBe(409));
  for (const { spec } of crds)
    await eventually(() => api.list({ apiVersion: `${spec.group}/${spec.versions[0].name}`, kind: spec.names.kind }));
}

export function standIn(kind: string, group = "cluster.x-k8s.io"): Json {
  const plural = `${kind.toLowerCase()}${kind.endsWith("s") ? "es" : "s"}`;
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  const subresources = /Template$|Class$/.test(kind) ? {} : { status: {} };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: "Namespaced",
      names: { kind, plural },
      versions: [{ name: "v1beta2", served: true, storage: true, subresources, schema }],
    },
  };
}

export const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }: Json) => ({
  ownerReferences: [{ apiVersion, kind, name, uid, controller: true }],
});
