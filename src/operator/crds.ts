// Installs a controller's own CRDs as it starts.
import type { Client } from "../kube/client.ts";
import { getObject } from "../kube/objects.ts";
import { objectPath } from "../kube/paths.ts";
import { Failure } from "../model/errors.ts";
import { at, entriesOf, isObject, listAt, objectAt, stringAt, type Json } from "../model/json.ts";
import { CRDS } from "../model/kinds.ts";
import { FIELD_MANAGER } from "../model/marks.ts";
import { idOf, isTerminating, type KubeObject, type ObjectId } from "../model/object.ts";
import { conditionOf, describeCondition, isTrue } from "../readiness/verdict.ts";
import type { Log } from "./log.ts";

const PAUSE = 100;

/** Creates or updates the CRDs, and waits until they are served. `findLive` throws for a CRD that is someone else's. */
export async function installCrds(
  client: Client,
  crds: KubeObject[],
  findLive: (crd: KubeObject) => Promise<KubeObject | undefined>,
  log: Log,
): Promise<void> {
  const live = await Promise.all(crds.map(findLive));
  await Promise.all(crds.map((crd, i) => write(client, crd, live[i], log)));
  for (const [i, crd] of crds.entries()) if (!isEstablished(live[i])) await untilEstablished(client, idOf(crd));
}

/** An update that takes a field away is not made: the API server would drop it from the objects of every namespace. */
async function write(client: Client, crd: KubeObject, live: KubeObject | undefined, log: Log): Promise<void> {
  const object = idOf(crd);
  if (live && isTerminating(live))
    throw new Failure({ object, message: "It is being deleted.", next: "Start again once it has gone." });
  const [lost, ...more] = live ? lostFields(live, crd) : [];
  if (lost !== undefined) {
    const fields = more.length > 0 ? `${lost} and ${more.length} more` : lost;
    const message = `It is not updated, since its objects would lose ${fields}. If none needs that, apply the CRD yourself.`;
    return log({ object, reason: "CrdKept", message });
  }
  // With server-side apply the name is in the path, so RBAC can limit even a create to certain names.
  await client.send({
    method: "PATCH",
    path: objectPath(CRDS, object),
    query: { fieldManager: FIELD_MANAGER, force: "true" },
    contentType: "application/apply-patch+yaml",
    body: crd,
  });
  client.operation.restartTimeout();
  if (!live) log({ object, reason: "CrdInstalled", message: "It was created." });
}

const isEstablished = (crd: KubeObject | undefined): boolean => isTrue(conditionOf(crd ?? {}, "Established"));

async function untilEstablished(client: Client, object: ObjectId): Promise<void> {
  for (client.operation.restartTimeout(); ; await client.operation.pause(PAUSE)) {
    const crd = await getObject(client, CRDS, object);
    if (isEstablished(crd)) return;
    if (client.operation.clock.now() + PAUSE < client.operation.deadline) continue;
    const names = describeCondition("NamesAccepted", conditionOf(crd ?? {}, "NamesAccepted"));
    throw new Failure({ object, message: `It is not served: ${names}.`, next: "See kubectl describe for the cause." });
  }
}

/** The paths that the live CRD has and the next one lacks, or has with another type. */
export function lostFields(live: KubeObject, next: KubeObject): string[] {
  return listAt(live, "spec", "versions").flatMap((version) => {
    const name = stringAt(version, "name");
    const counterpart = listAt(next, "spec", "versions").find((one) => stringAt(one, "name") === name);
    if (!counterpart) return `the version ${name}`;
    return lostBelow("", at(version, "schema", "openAPIV3Schema"), at(counterpart, "schema", "openAPIV3Schema"));
  });
}

function lostBelow(path: string, before: Json | undefined, after: Json | undefined): string[] {
  if (!isObject(before) || at(after, "x-kubernetes-preserve-unknown-fields") === true) return [];
  if (!isObject(after) || before.type !== after.type) return [path];
  return [
    ...entriesOf(objectAt(before, "properties")).flatMap(([name, field]) =>
      lostBelow(path === "" ? name : `${path}.${name}`, field, at(after, "properties", name)),
    ),
    ...["items", "additionalProperties"].flatMap((key) => lostBelow(`${path}[*]`, before[key], after[key])),
  ];
}
