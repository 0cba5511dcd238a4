// The Secrets that an object reads and writes, all in its own namespace.
import { isUtf8 } from "node:buffer";
import type { Client } from "../../kube/client.ts";
import { deleteObject, getObject, putObject } from "../../kube/objects.ts";
import { at, equal, listAt, objectAt, stringAt, tryParseJson, type JsonObject } from "../../model/json.ts";
import { SECRETS } from "../../model/kinds.ts";
import { idOf, uidOf, type KubeObject } from "../../model/object.ts";
import type { TfObject } from "../../tfplugin/values.ts";
import { NotReady, Stalled } from "../../operator/errors.ts";
import type { Fields } from "../plugin/schema.ts";
import { plainText } from "../plugin/values.ts";
import { referencesOf } from "../spec.ts";

/** Those of the Secrets in `spec.argumentsFrom` that exist. */
export async function readInputs(client: Client, object: KubeObject): Promise<KubeObject[]> {
  const { namespace } = idOf(object);
  const names = [...new Set(referencesOf(object).map(({ name }) => name))];
  const secrets = await Promise.all(names.map((name) => getObject(client, SECRETS, { namespace, name })));
  return secrets.filter((secret) => secret !== undefined);
}

/** The text for each of `spec.argumentsFrom`. The client's redactor learns them. */
export function inputTexts(client: Client, object: KubeObject, secrets: KubeObject[]): string[] {
  return referencesOf(object).map(({ name, key }) => {
    const secret = secrets.find(({ metadata }) => metadata.name === name);
    const encoded = stringAt(secret, "data", key);
    if (encoded === undefined)
      throw new NotReady("SecretMissing", {
        message: `The Secret ${name} ${secret ? `has no key ${key}` : "does not exist"}.`,
      });
    const bytes = Buffer.from(encoded, "base64");
    if (!isUtf8(bytes))
      throw new Stalled("InvalidArguments", {
        message: `The key ${key} of the Secret ${name} is not UTF-8 text.`,
        next: "Terraform has no binary values: store it as base64 text.",
      });
    const text = bytes.toString();
    client.redactor.add([text, text.normalize(), tryParseJson(text) ?? null]);
    return text;
  });
}

/** Writes the attributes to the Secret of this name, unless that is someone else's. */
export async function writeOutputs(
  client: Client,
  object: KubeObject,
  name: string,
  state: TfObject,
  fields: Fields,
): Promise<void> {
  const place = { namespace: idOf(object).namespace, name };
  const live = await getObject(client, SECRETS, place);
  if (live && !isWrittenBy(live, object))
    throw new Stalled("SecretTaken", {
      message: `The Secret ${name} exists, and is not this object's.`,
      next: "Delete it, or give spec.writeSecret another name.",
    });
  const data: JsonObject = {};
  for (const [key, { type }] of fields)
    if (state[key] !== null) data[key] = Buffer.from(plainText(state[key] ?? null, type)).toString("base64");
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

export async function removeOutputs(client: Client, object: KubeObject, name: string): Promise<void> {
  const place = { namespace: idOf(object).namespace, name };
  const live = await getObject(client, SECRETS, place);
  if (live && isWrittenBy(live, object)) await deleteObject(client, SECRETS, place, { uid: uidOf(live) });
}

/** By name, like the record, so that it holds for an object that was restored with another UID. */
function isWrittenBy(secret: KubeObject, { apiVersion, kind, metadata: { name } }: KubeObject): boolean {
  const wanted = Object.entries({ apiVersion, kind, name, controller: true });
  return listAt(secret, "metadata", "ownerReferences").some((owner) =>
    wanted.every(([key, value]) => at(owner, key) === value),
  );
}
