import type { JsonObject } from "./json.ts";
import { labelOf } from "./object.ts";
import type { Stack } from "./stack.ts";

// Stored in users' clusters: a key here never changes its meaning.
export const STACK_LABEL = "tfk8s.io/stack";
export const STACK_NAMESPACE_LABEL = "tfk8s.io/stack-namespace";
export const LAST_APPLIED = "tfk8s.io/last-applied";
/** Followed by a digest of the stack, so that several stacks can patch one object. */
export const PATCH_RECORD_PREFIX = "tfk8s.io/patch-";
/** On a Pod template. */
export const RESTART_CHECKSUM = "tfk8s.io/restart-stamp";
/** On the ConfigMap that holds an inventory. */
export const INVENTORY_LABEL = "tfk8s.io/inventory";
/** On the Secrets that hold a revision: the stack's name, and its home namespace. */
export const HISTORY_LABEL = "tfk8s.io/history";
export const HISTORY_NAMESPACE_LABEL = "tfk8s.io/history-namespace";
export const LOCK = "tfk8s.io/lock";
export const FIELD_MANAGER = "tfk8s";
export const KUBECTL_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";

// Written by users on manifests.
export const KEEP = "tfk8s.io/keep";
export const REPLACE = "tfk8s.io/replace";
export const MODE = "tfk8s.io/mode";
export const IGNORE = "tfk8s.io/ignore";
export const WAIT = "tfk8s.io/wait";
export const DEPENDS_ON = "tfk8s.io/depends-on";
export const RESTART_ON = "tfk8s.io/restart-on";

export function ownerLabels(stack: Stack): Record<string, string> {
  return { [STACK_LABEL]: stack.name, [STACK_NAMESPACE_LABEL]: stack.namespace };
}

export function historyLabels(stack: Stack): Record<string, string> {
  return { [HISTORY_LABEL]: stack.name, [HISTORY_NAMESPACE_LABEL]: stack.namespace };
}

export function ownerSelector(stack: Stack): string {
  return `${STACK_LABEL}=${stack.name},${STACK_NAMESPACE_LABEL}=${stack.namespace}`;
}

export function stackOf(object: JsonObject): Stack | undefined {
  const name = labelOf(object, STACK_LABEL);
  return name === undefined ? undefined : { name, namespace: labelOf(object, STACK_NAMESPACE_LABEL) ?? "" };
}

export function isOwnedBy(object: JsonObject, stack: Stack): boolean {
  return labelOf(object, STACK_LABEL) === stack.name && labelOf(object, STACK_NAMESPACE_LABEL) === stack.namespace;
}
