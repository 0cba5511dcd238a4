import type { Client } from "../kube/client.ts";
import { getObject } from "../kube/objects.ts";
import { Failure } from "../model/errors.ts";
import { crdId, CRDS } from "../model/kinds.ts";
import { annotationOf } from "../model/object.ts";
import { TYPE_ANNOTATION, type Kind } from "../operator/names.ts";

/** The cluster must have the CRD for this very type, which also shows that it is a cluster meant for the bridge. */
export async function requireCrd(client: Client, kind: Kind): Promise<void> {
  const crd = await getObject(client, CRDS, crdId(kind));
  if (crd && annotationOf(crd, TYPE_ANNOTATION) === kind.typeName) return;
  throw new Failure({
    object: crdId(kind),
    message: crd ? `It was not made for ${kind.typeName}.` : `It does not exist at ${client.server}.`,
    next: `Apply what tfk8s bridge crds ${kind.typeName} prints.`,
  });
}
