// Passes a resource's attributes on: to the Secret in `spec.writeSecret`, and to `status.outputs`.
import type { Client } from "../../kube/client.ts";
import { deleteObject, getObject, putObject } from "../../kube/objects.ts";
import { at, equal, listAt, objectAt, stringAt, type JsonObject } from "../../model/json.ts";
import { SECRETS } from "../../model/kinds.ts";
import { idOf, uidOf, type KubeObject } from "../../model/object.ts";
import { Stalled } from "../../operator/errors.ts";
import type { TfObject } from "../../tfplugin/values.ts";
import { attributesOf, outputsOf } from "../attributes.ts";
import type { SchemaFields } from "../plugin/schema.ts";
import { plainText } from "../plugin/values.ts";
import type { ReconcileWork } from "./work.ts";

/** Writes the Secret, and puts the fields for the status into `status`. Even if it throws, it has done what it can. */
export async function publish(work: ReconcileWork, state: TfObject, status: JsonObject): Promise<void> {
  const { client, object, resource, secretPaths = [] } = work;
  const { outputs, problems } = outputsOf(object, attributesOf(resource, state, secretPaths));
  status.outputs = Object.keys(outputs).length > 0 ? outputs : undefined;

  const [name, earlier] = [stringAt(object, "spec", "writeSecret"), stringAt(object, "status", "writtenSecret")];
  if (name) await writeSecret(client, object, name, state, resource.fields);
  if (earlier && earlier !== name) await removeSecret(client, object, earlier);
  status.writtenSecret = name;
  if (problems.length > 0) throw new Stalled("InvalidOutputs", problems);
}

/** A Secret's data with a key for each attribute that is not null. */
export function secretData(state: TfObject, fields: SchemaFields): JsonObject {
  const data: JsonObject = {};
  for (const [key, { type }] of fields)
    if (state[key] !== null) data[key] = Buffer.from(plainText(state[key] ?? null, type)).toString("base64");
  return data;
}

/** Writes the attributes to the Secret of this name, unless that is someone else's. */
async function writeSecret(
  client: Client,
  object: KubeObject,
  name: string,
  state: TfObject,
  fields: SchemaFields,
): Promise<void> {
  const place = { namespace: idOf(object).namespace, name };
  const live = await getObject(client, SECRETS, place);
  if (live && !isWrittenBy(live, object))
    throw new Stalled("SecretTaken", {
      message: `The Secret ${name} exists, and is not this object's.`,
      next: "Delete it, or give spec.writeSecret another name.",
    });
  const data = secretData(state, fields);
  const { apiVersion, kind, metadata } = object;
  const owner = { apiVersion, kind, name: metadata.name, uid: uidOf(object), controller: true };
  const owners = listAt(live, "metadata", "ownerReferences");
  if (live && equal(objectAt(live, "data"), data) && owners.some((one) => equal(one, owner))) return;
  const ownerReferences = [owner, ...owners.filter((one) => at(one, "controller") !== true)];
  await putObject(client, SECRETS, {
    apiVersion: "v1",
    kind: "Secret",
    ...live,
    metadata: { ...(live?.metadata ?? place), ownerReferences },
    data,
  });
}

async function removeSecret(client: Client, object: KubeObject, name: string): Promise<void> {
  const place = { namespace: idOf(object).namespace, name };
  const live = await getObject(client, SECRETS, place);
  if (live && isWrittenBy(live, object)) await deleteObject(client, SECRETS, place, { uid: uidOf(live) });
}

/** The owner is compared by name, so that an object that was restored with another UID still owns its Secret. */
function isWrittenBy(secret: KubeObject, { apiVersion, kind, metadata: { name } }: KubeObject): boolean {
  const wanted = Object.entries({ apiVersion, kind, name, controller: true });
  return listAt(secret, "metadata", "ownerReferences").some((owner) =>
    wanted.every(([key, value]) => at(owner, key) === value),
  );
}
