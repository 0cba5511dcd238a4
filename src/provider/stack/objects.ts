// The `objects` attribute, which maps each object's key to its fields by path. A plan and a refresh must write it
// alike.
import { createHmac } from "node:crypto";
import type { FlatField } from "../../merge/flatten.ts";
import { digestOf } from "../../model/digest.ts";
import { sortKeys, stringifyJson } from "../../model/json.ts";
import { MASK } from "../../redact/redactor.ts";
import { isTfObject, type TfObject } from "../../tfplugin/values.ts";
import { textsIn } from "../inputs.ts";
import { groupBy } from "../../model/collections.ts";
import { isCrd, isCustom, resourcesDefinedBy } from "../../model/kinds.ts";
import { groupKind, idOf, nameOf, type KubeObject, type ObjectId } from "../../model/object.ts";

export type ObjectFields = Map<string, string>;
export type ObjectsAttribute = Map<string, ObjectFields>;

/** The only field of an object that is too large to list. Its value is the number of fields and a digest. */
export const CONTENT = "(content)";
export const MOST_FIELDS = 200;
export const DRIFTED = "(changed in the cluster)";
const DIGEST_LENGTH = 6;

export function objectsIn(state: TfObject | null): ObjectsAttribute {
  const entries = Object.entries(isTfObject(state?.objects) ? state.objects : {});
  return new Map(entries.map(([key, fields]) => [key, textsIn(fields)]));
}

export function objectsValue(objects: ObjectsAttribute): TfObject {
  return Object.fromEntries([...objects].map(([key, fields]) => [key, Object.fromEntries(fields)]));
}

/**
 * The value of `CONTENT` if the object is too large to list, and otherwise undefined. This never depends on the length
 * of a variable, which may be unknown.
 */
export function summaryOf(fields: FlatField[]): string | undefined {
  if (fields.length <= MOST_FIELDS) return undefined;
  const digest = digestOf(fields.map(({ path, text, masked, recorded }) => [path, recorded ?? (masked ? MASK : text)]));
  return `${fields.length} fields #${digest.slice(0, 10)}`;
}

/** Normalises a string as Terraform does, to valid UTF-8 in NFC. Any other form would always differ from the state. */
export function storable(text: string): string {
  return /[^\0-\x7f]/.test(text) ? Buffer.from(text).toString().normalize() : text;
}

export function hiddenDigest(secretKey: string, object: string, { path, value = null }: FlatField): string {
  const text = stringifyJson([object, path, sortKeys(value)]);
  return createHmac("sha256", secretKey).update(text).digest("base64url").slice(0, DIGEST_LENGTH);
}

export function splitDigests(all: string): Set<string> {
  return new Set(all.match(new RegExp(`.{${DIGEST_LENGTH}}`, "g")));
}

// The keys of `objects` look like `Deployment/shop/web`. A plan cannot ask the cluster which kinds are namespaced, so
// the built-in cluster-scoped kinds are listed here.

const CLUSTER_WIDE =
  /^(Namespace|Node|PersistentVolume|Cluster\w+|CustomResourceDefinition|APIService|\w+Class|CSIDriver|CSINode|VolumeAttachment|\w+WebhookConfiguration|\w+AdmissionPolicy(Binding)?|CertificateSigningRequest|FlowSchema|PriorityLevelConfiguration|IPAddress|ServiceCIDR|ResourceSlice|DeviceTaintRule|StorageVersion(Migration)?)$/;

/**
 * The key of each object. If a custom kind's CRD is not among the objects, its scope is unknown: the object keeps its
 * key in `prior`, or else gets a namespace only if its manifest has one.
 */
export function manifestKeys(objects: KubeObject[], home: string, prior: Set<string>): string[] {
  const defined = objects.flatMap((object) => (isCrd(idOf(object)) ? resourcesDefinedBy(object) : []));
  const scopes = new Map(defined.map((resource) => [groupKind(resource), resource.namespaced]));
  return distinctNames(
    objects.map(idOf).map((id) => {
      const [inside, outside] = [id.namespace || home, ""].map((namespace) => ({ ...id, namespace })) as [
        ObjectId,
        ObjectId,
      ];
      if (inside.namespace === home && prior.has(nameOf(outside))) return outside;
      const namespaced = isCustom(id.group) ? scopes.get(groupKind(id)) : !CLUSTER_WIDE.test(id.kind);
      if (namespaced === undefined) return prior.has(nameOf(inside)) ? inside : id;
      return namespaced ? inside : outside;
    }),
  );
}

/** The key of each live object: the one in `known` that a plan gave it, or else its full name. */
export function liveKeys(ids: ObjectId[], home: string, known: Set<string>): string[] {
  const inNoNamespace = (key: string): string => key.replace(/\/.*\//, "/");
  const withNamespace = new Map([...known].map((key) => [inNoNamespace(key), key]));
  return distinctNames(ids).map((name, i) => {
    if (known.has(name)) return name;
    if (ids[i]?.namespace === "") return withNamespace.get(name) ?? name;
    return ids[i]?.namespace === home && known.has(inNoNamespace(name)) ? inNoNamespace(name) : name;
  });
}

/** The name in a key, or in a reference such as `cm/settings`, whose kind only a cluster could resolve. */
export function lastPart(key: string): string {
  return key.slice(key.lastIndexOf("/") + 1);
}

/** Adds the API group to the kind only where two objects would otherwise have the same key. */
function distinctNames(ids: ObjectId[]): string[] {
  const sameName = groupBy(ids, nameOf);
  return ids.map((id) => {
    const isShared = sameName.get(nameOf(id))?.some(({ group }) => group !== id.group);
    return nameOf(isShared ? { ...id, kind: groupKind(id) } : id).normalize();
  });
}
