// What a bridged object refers to. The bridge follows these references, and `tfk8s apply` waits until it has.
import { entriesOf, objectAt, stringAt } from "./json.ts";
import { BRIDGE_DOMAIN } from "./kinds.ts";
import { groupOf, idOf, type KubeObject, type ObjectId } from "./object.ts";

/** One entry of `spec.references`. */
export interface Reference {
  /** The name under which the arguments use it: `vpc` in `$(vpc.id)`. */
  alias: string;
  /** A bridged object or a Secret, in the same namespace. */
  target: ObjectId;
}

export function referencesOf(object: KubeObject): Reference[] {
  const { namespace } = idOf(object);
  return entriesOf(objectAt(object, "spec", "references")).map(([alias, entry]) => {
    const [kind = "", name = "", apiVersion] = ["kind", "name", "apiVersion"].map((field) => stringAt(entry, field));
    const group = apiVersion === undefined ? groupOfKind(kind, object) : groupOf(apiVersion);
    return { alias, target: { group, kind, namespace, name } };
  });
}

/**
 * A kind starts with its provider's name: `AwsVpc` is in `aws.tfk8s.io`. A hyphen in that name is lost in the kind, so
 * the referring object's own provider is tried first.
 */
function groupOfKind(kind: string, referrer: KubeObject): string {
  if (kind === "Secret") return "";
  const { group } = idOf(referrer);
  const ownWords = group.replace(/\..*/, "").split("-");
  const words = kind.split(/(?=[A-Z])/).map((word) => word.toLowerCase());
  return ownWords.every((word, i) => word === words[i]) ? group : `${words[0]}.${BRIDGE_DOMAIN}`;
}

/** `AwsVpc/net`: how the bridge names an object of its namespace, in messages and in the status. */
export function shortNameOf({ kind, name }: Pick<ObjectId, "kind" | "name">): string {
  return `${kind}/${name}`;
}
