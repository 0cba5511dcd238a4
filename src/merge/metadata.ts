import { isObject, objectAt } from "../model/json.ts";
import { LAST_APPLIED, STACK_LABEL, STACK_NAMESPACE_LABEL, PATCH_RECORD_PREFIX } from "../model/marks.ts";
import type { KubeObject } from "../model/object.ts";
import { changeFields, isEmpty, withField } from "./values.ts";

type MetadataBlock = "labels" | "annotations";

export const OWNER_LABELS = [STACK_LABEL, STACK_NAMESPACE_LABEL];

export function annotationKeysOf(object: KubeObject): string[] {
  return keysIn(object, "annotations").filter((key) => key === LAST_APPLIED || key.startsWith(PATCH_RECORD_PREFIX));
}

export function keysIn(object: KubeObject, block: MetadataBlock): string[] {
  return Object.keys(objectAt(object.metadata, block));
}

/** Sets labels or annotations, and removes those given as undefined. */
export function withEntries(
  object: KubeObject,
  block: MetadataBlock,
  entries: Record<string, string | undefined>,
): KubeObject {
  const old = objectAt(object.metadata, block);
  const changed = changeFields(old, Object.keys(entries), (_, key) => entries[key]);
  if (changed === old) return object;
  return { ...object, metadata: withField(object.metadata, block, isEmpty(changed) ? undefined : changed) };
}

export function withoutEntries(object: KubeObject, block: MetadataBlock, keys: string[]): KubeObject {
  const old = object.metadata[block];
  if (!isObject(old) || !keys.some((key) => Object.hasOwn(old, key))) return object;
  return withEntries(object, block, Object.fromEntries(keys.map((key) => [key, undefined])));
}

const BOOKKEEPING = [
  "uid",
  "resourceVersion",
  "generation",
  "creationTimestamp",
  "deletionTimestamp",
  "deletionGracePeriodSeconds",
  "managedFields",
  "selfLink",
];

// Controllers raise these on every rollout.
const COUNTERS = ["deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation"];

/**
 * The object without the metadata that the server, controllers and tfk8s maintain, and without the annotations in
 * `stored`.
 */
export function withoutBookkeeping(object: KubeObject, stored: string[]): KubeObject {
  const metadata = changeFields(object.metadata, BOOKKEEPING, () => undefined);
  const unlabelled = withoutEntries(withField(object, "metadata", metadata), "labels", OWNER_LABELS);
  if (!object.metadata.annotations) return unlabelled;
  const annotations = [...annotationKeysOf(object), ...stored, ...COUNTERS];
  return withoutEntries(unlabelled, "annotations", annotations);
}
