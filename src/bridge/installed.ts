// The CRDs that a bridge needs in its cluster.
import type { Client } from "../kube/client.ts";
import { getObject } from "../kube/objects.ts";
import { Failure } from "../model/errors.ts";
import { crdId, CRDS } from "../model/kinds.ts";
import { annotationOf, type KubeObject } from "../model/object.ts";
import { installCrds } from "../operator/crds.ts";
import type { Log } from "../operator/log.ts";
import { kindOf, TYPE_ANNOTATION, type BridgedKind } from "../operator/names.ts";
import { crdOf } from "./crd.ts";
import type { ResourceType } from "./plugin/provider.ts";

/** The cluster must have the CRD for this very type, which also shows that it is a cluster meant for the bridge. */
export async function requireCrd(client: Client, kind: BridgedKind): Promise<void> {
  if (await liveCrd(client, kind)) return;
  throw new Failure({
    object: crdId(kind),
    message: `It does not exist at ${client.server}.`,
    next: `Apply what tfk8s bridge crds ${kind.typeName} prints, or start the bridge with --install-crds.`,
  });
}

export function installCrdsOf(client: Client, types: ResourceType[], log: Log): Promise<void> {
  const findLive = (crd: KubeObject): Promise<KubeObject | undefined> =>
    liveCrd(client, kindOf(annotationOf(crd, TYPE_ANNOTATION) ?? ""));
  return installCrds(client, types.map(crdOf), findLive, log);
}

/** Throws if the CRD of that name is someone else's. */
async function liveCrd(client: Client, kind: BridgedKind): Promise<KubeObject | undefined> {
  const crd = await getObject(client, CRDS, crdId(kind));
  if (!crd || annotationOf(crd, TYPE_ANNOTATION) === kind.typeName) return crd;
  throw new Failure({
    object: crdId(kind),
    message: `It was not made for ${kind.typeName}.`,
    next: `If nothing else uses it, apply what tfk8s bridge crds ${kind.typeName} prints.`,
  });
}
