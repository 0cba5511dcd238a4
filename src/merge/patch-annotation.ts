// The annotation in which a stack records its patch, so that the patch can be undone.
import { advice, pass } from "../model/advice.ts";
import { digestOf } from "../model/digest.ts";
import { Failure } from "../model/errors.ts";
import { equal, type JsonObject } from "../model/json.ts";
import { declaredPaths, type Manifest } from "../model/manifest.ts";
import { isOwnedBy, KEEP, LAST_APPLIED, MODE, PATCH_RECORD_PREFIX } from "../model/marks.ts";
import { annotationOf, idOf, type KubeObject } from "../model/object.ts";
import type { Stack } from "../model/stack.ts";
import { pathTree, secretValuePaths, valuesByPath, withoutPaths } from "../redact/paths.ts";
import {
  annotationText,
  copiesIn,
  fitAnnotation,
  nextAnnotation,
  readAnnotation,
  readAnnotations,
  storedMasks,
} from "./annotation.ts";
import { ignoredPaths, withoutIgnored } from "./ignore.ts";
import { strategyOf } from "./kind-strategies.ts";
import { lastAppliedForm } from "./last-applied.ts";
import { keysIn, withEntries, withoutEntries } from "./metadata.ts";
import { withPlaceholders } from "./placeholders.ts";
import type { MergeStrategy } from "./strategy.ts";

export interface PatchAnnotation {
  /** The fields that the manifest sets. */
  object: JsonObject;
  /**
   * The earlier values of those fields, and of any alternatives that they replaced. A field that is missing here was
   * added by the patch.
   */
  before: JsonObject;
  /** True if the patch merged shared lists item by item. If not, `before` holds each such list whole. */
  keyed: boolean;
}

export function patchAnnotationKey({ name, namespace }: Stack): string {
  return PATCH_RECORD_PREFIX + digestOf([namespace, name]).slice(0, 12);
}

/**
 * The key of the last-applied annotation if the stack owns the object, and otherwise the key of its patch annotation.
 */
export function appliedKeyOf(live: KubeObject, stack: Stack): string {
  return isOwnedBy(live, stack) ? LAST_APPLIED : patchAnnotationKey(stack);
}

export function readPatchAnnotation(live: KubeObject, stack: Stack): PatchAnnotation | undefined {
  const { object, before, keyed = false } = readAnnotation(live, patchAnnotationKey(stack))?.content ?? {};
  return object && before && { object, before, keyed };
}

/** The part of a manifest that is to be set on someone else's object. */
export function patchedFields(manifest: Manifest): Manifest {
  const { object } = manifest;
  // `tfk8s.io/keep` has an effect only on the live object, so an explicit patch sets it. A Namespace that is only
  // shared does not get it, so its owner can still delete it.
  const isField = (key: string): boolean => key === KEEP && annotationOf(object, MODE) === "patch";
  const controls = keysIn(object, "annotations").filter((key) => key.startsWith("tfk8s.io/") && !isField(key));
  const fields = withoutIgnored(
    withoutEntries(object, "annotations", controls),
    ignoredPaths(object),
    strategyOf(object),
  );
  return { ...manifest, object: { ...fields, metadata: { ...fields.metadata, name: object.metadata.name } } };
}

export function withPatchAnnotation(
  live: KubeObject,
  patched: KubeObject,
  fields: Manifest,
  { before, keyed, strategy }: Omit<PatchAnnotation, "object"> & { strategy: MergeStrategy },
  stack: Stack,
): KubeObject {
  const key = patchAnnotationKey(stack);
  const stored = readAnnotations(patched);
  const marked = stored.flatMap(({ sensitive, copies }) => withoutPaths(sensitive, copies));
  const text = nextAnnotation({ live, desired: patched, manifest: fields }, key, (masked) => {
    // An overwritten value must be restorable. So where the patch sets a copy of a secret, the old value is masked only
    // if it is that same copy.
    const copies = copiesIn(masked);
    const set = valuesByPath(masked.object, copies);
    const same = [...valuesByPath(before, copies)].filter(([path, old]) => equal(old, set.get(path)));
    const paths = [...declaredPaths(masked), ...marked, ...secretValuePaths(patched), ...same.map(([path]) => path)];
    const keys = new Set([...(masked.sensitiveKeys ?? []), ...stored.flatMap(({ secretKeys }) => secretKeys)]);
    const content = {
      stack: { name: stack.name, namespace: stack.namespace },
      object: lastAppliedForm(masked, strategy),
      keyed: keyed || undefined,
      before: withPlaceholders(before, { paths: pathTree(paths), keys }, strategy, patched),
      ...storedMasks(masked, patched),
    };
    return fitAnnotation(annotationText(content), patched, key);
  });
  if (text !== undefined) return withEntries(patched, "annotations", { [key]: text });
  throw new Failure({
    message: "The values that this patch overwrites are too large to keep in an annotation, so it could not be undone.",
    object: idOf(patched),
    source: fields.source,
    next: advice`Patch fewer fields, or manage the whole object: remove tfk8s.io/mode and ${pass("adopt")}.`,
  });
}
