// The names that the bridge gives things in Kubernetes. They are stored in clusters, so none may change.
import { digestOf } from "../model/digest.ts";
import { Failure } from "../model/errors.ts";
import { BRIDGE_DOMAIN } from "../model/kinds.ts";
import type { Resource } from "../model/resource.ts";

export const VERSION = "v1alpha1";
export const FINALIZER = "tfk8s.io/bridge";
/** On a CRD, the resource type. Not under tfk8s.io/, where `tfk8s apply` refuses all but its own directives. */
export const TYPE_ANNOTATION = "bridge.tfk8s.io/type";
/** On the Secret that holds a record: the object's namespace, and its kind and name. */
export const RECORD_LABEL = "tfk8s.io/bridge-namespace";
export const RECORD_ANNOTATION = "tfk8s.io/bridge-object";
/** On a bridged object that has a record. Unlike the status, an annotation survives a restore or a move. */
export const HAS_RECORD_ANNOTATION = "bridge.tfk8s.io/has-record";
/** The bridge does nothing for an object that has either annotation, whatever its value. */
export const PAUSE_ANNOTATIONS = ["bridge.tfk8s.io/paused", "cluster.x-k8s.io/paused"];

/** What names a Secret or a custom resource: a DNS subdomain. */
export const OBJECT_NAME = {
  maxLength: 253,
  pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$",
};

// With "List" or "-one" added, it must still be a DNS label.
const LONGEST_KIND = 59;
const LONGEST_READABLE_PART = 200;

export type BridgedResource = Pick<Resource, "group" | "kind" | "apiVersion" | "plural">;

/** A resource type, as a kind. */
export interface BridgedKind extends BridgedResource {
  typeName: string;
  singular: string;
}

export function isObjectName(name: string): boolean {
  return name.length <= OBJECT_NAME.maxLength && new RegExp(OBJECT_NAME.pattern).test(name);
}

/** `local` for `local_file`. */
export function providerOf(typeName: string): string {
  return typeName.replace(/_.*/, "");
}

export function kindOf(typeName: string): BridgedKind {
  if (!/^[a-z][a-z0-9-]*(_[\w-]+)?$/.test(typeName))
    throw new Failure({
      message: `"${typeName}" is not the name of a resource type.`,
      next: "Write it as Terraform does, such as local_file.",
    });
  const whole = typeName.replace(/(?:^|[_-]+)(.?)/g, (_, letter: string) => letter.toUpperCase());
  const kind = whole.length > LONGEST_KIND ? whole.slice(0, LONGEST_KIND - 8) + digestOf(typeName).slice(0, 8) : whole;
  const lower = kind.toLowerCase();
  // The singular of x_tags would be the plural of x_tag, and the second CRD would never be established.
  const singular = lower.endsWith("s") ? `${lower}-one` : lower;
  const group = `${providerOf(typeName)}.${BRIDGE_DOMAIN}`;
  return { ...bridgedResource({ group, kind }), typeName, singular };
}

/** Where the objects of a bridged kind are served. */
export function bridgedResource({ group, kind }: Pick<Resource, "group" | "kind">): BridgedResource {
  const lower = kind.toLowerCase();
  const plural = /(s|x|z|ch|sh)$/.test(lower) ? `${lower}es` : `${lower.replace(/(?<=[^aeiou])y$/, "ie")}s`;
  return { group, kind, apiVersion: `${group}/${VERSION}`, plural };
}

/** The name of an object's record. It does not depend on the UID, so an object that is restored or made again finds it. */
export function recordName({ typeName, singular }: BridgedKind, namespace: string, name: string): string {
  const readable = `${singular}.${namespace}.${name}`.slice(0, LONGEST_READABLE_PART).replace(/[.-]+$/, "");
  return `${readable}.${digestOf([typeName, namespace, name]).slice(0, 16)}`;
}

/** The name of a bridge's Lease, and of the objects that run it in a Pod. */
export function bridgeName(provider: string, namespace: string): string {
  return `tfk8s-bridge.${provider}.${namespace}`;
}

/** The namespace that a bridge serves, and the one in which it keeps its records. */
export interface Namespaces {
  namespace: string;
  stateNamespace: string;
}
