// `bridge adopt`: copies an instance from a Terraform state into a record. No provider is called, so no resource changes.
import type { Client } from "../kube/client.ts";
import { Failure } from "../model/errors.ts";
import { at, isObject, listAt, numberAt, stringAt, stringifyJson, type Json } from "../model/json.ts";
import { nearest } from "../model/suggest.ts";
import { addressOf } from "../sources/tfstate/formats.ts";
import { requireCrd } from "./installed.ts";
import { kindOf, type BridgedKind, type Namespaces } from "../operator/names.ts";
import type { StoredInstance } from "./plugin/resource.ts";
import { newNonce, openRecord } from "./record.ts";

export interface FoundInstance {
  kind: BridgedKind;
  instance: StoredInstance;
}

/** The instance at this address of a Terraform state. `file` names the state in errors. */
export function findInstance(state: Json, address: string, file: string): FoundInstance {
  const refuse = (message: string, next: string): Failure => new Failure({ source: { file }, message, next });
  if (at(state, "version") !== 4)
    throw refuse(
      "It is not a state of version 4, and nothing else holds all of an instance.",
      "Give the Terraform folder, or what terraform state pull prints.",
    );
  const all = listAt(state, "resources")
    .filter((resource) => at(resource, "mode") === "managed")
    .flatMap((resource) =>
      listAt(resource, "instances")
        .filter((instance) => !at(instance, "deposed"))
        .map((instance) => ({
          resource,
          instance,
          address: addressOf(resource, stringAt(resource, "module"), at(instance, "index_key")),
        })),
    );
  const found = all.find((one) => one.address === address);
  if (!found) {
    const known = all.map((one) => one.address);
    const meant = known.find((one) => one.startsWith(`${address}[`)) ?? nearest(address, known);
    throw refuse(
      `It holds no resource ${address}.`,
      meant ? `Did you mean ${meant}?` : "Give an address that terraform state list prints.",
    );
  }
  const { resource, instance } = found;
  const [attributes, identity] = [at(instance, "attributes"), at(instance, "identity")];
  if (at(instance, "status") === "tainted")
    throw refuse(`${address} is tainted.`, "Run terraform apply or terraform untaint first.");
  if (!isObject(attributes))
    throw refuse(`${address} is still in the form of Terraform 0.11.`, "Run terraform apply -refresh-only first.");
  return {
    kind: kindOf(stringAt(resource, "type") ?? ""),
    instance: {
      schemaVersion: numberAt(instance, "schema_version") ?? 0,
      attributes: stringifyJson(attributes),
      private: stringAt(instance, "private"),
      identity: isObject(identity)
        ? { version: numberAt(instance, "identity_schema_version") ?? 0, attributes: stringifyJson(identity) }
        : undefined,
    },
  };
}

/** Writes the record that the object of this name will find. Returns the Secret's namespace and name. */
export async function adopt(
  client: Client,
  namespaces: Namespaces,
  { kind, instance }: FoundInstance,
  name: string,
): Promise<string> {
  await requireCrd(client, kind);
  const store = await openRecord(client, namespaces, kind, name);
  const { record, location } = store;
  if (record.instance && !(record.phase === "adopted" && record.instance.attributes === instance.attributes))
    throw new Failure({
      object: { ...kind, namespace: namespaces.namespace, name },
      message: `It already stands for a resource, which the Secret ${location} records.`,
      next: "Choose another name. Or, to have the bridge forget that resource, delete the object under deletionPolicy: Keep, and then the Secret.",
    });
  client.operation.redactor.add(instance.attributes);
  await store.save({ nonce: newNonce(), phase: "adopted", instance });
  return location;
}
