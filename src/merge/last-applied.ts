// Builds the last-applied annotation from a manifest. annotation.ts has the stored format.
import { entriesOf, equal, objectAt, stringifyJson, type JsonObject } from "../model/json.ts";
import { declaredPaths, type Manifest } from "../model/manifest.ts";
import { IGNORE, LAST_APPLIED } from "../model/marks.ts";
import { annotationOf, type KubeObject } from "../model/object.ts";
import type { FieldPath } from "../model/sensitive.ts";
import { pathTree, secretValuePaths, valuesByPath } from "../redact/paths.ts";
import { annotationText, fitAnnotation, nextAnnotation, readAnnotation, storedMasks } from "./annotation.ts";
import { ignoredPaths, withoutIgnored } from "./ignore.ts";
import { storedStrategyOf, strategyOf } from "./kind-strategies.ts";
import { withEntries } from "./metadata.ts";
import { omitLongValues, withPlaceholders } from "./placeholders.ts";
import type { MergeStrategy } from "./strategy.ts";

// Past this size, long values are stored as digests: every run downloads the annotation, and every ReplicaSet keeps a
// copy.
const LARGEST_WHOLE = 32 * 1024;
const LONGEST_VALUE = 64;

/**
 * The annotations that decide what happens to an object after its manifest is gone: those of tfk8s, and other tools'
 * annotations against pruning.
 */
export const DIRECTIVE =
  /^(tfk8s\.io|helm\.sh|kapp\.k14s\.io|kustomize\.toolkit\.fluxcd\.io|cli-utils\.sigs\.k8s\.io|argocd\.argoproj\.io|config\.kubernetes\.io)\//;

/** The manifest as it was last applied, with placeholders for secrets. */
export function readLastApplied(live: KubeObject): { object: JsonObject; sensitive: FieldPath[] } | undefined {
  const stored = readAnnotation(live, LAST_APPLIED);
  const object = stored?.content.object;
  if (!stored || !object) return undefined;
  return { object, sensitive: stored.sensitive };
}

export function withLastApplied(desired: KubeObject, given: Manifest, live?: KubeObject): KubeObject {
  const manifest = live ? withRemainingSecrets(given, live, desired) : given;
  const textBy = (strategy: MergeStrategy): string =>
    nextAnnotation({ live, desired, manifest }, LAST_APPLIED, (masked) => {
      const object = lastAppliedForm(masked, strategy);
      const { sensitive, copies } = storedMasks(masked, masked.object);
      return (
        fitAnnotation(annotationText({ object, sensitive, copies }), desired, LAST_APPLIED) ??
        // Even the field names do not fit. The object can still be applied, but fields that later leave the manifest
        // will not be removed.
        annotationText({ object: { metadata: { annotations: directivesOf(object) } }, sensitive })
      );
    });
  const [keyed, plain] = [storedStrategyOf(manifest.object), strategyOf(manifest.object)];
  // Older annotations have a plain mask where a list's secret key is now a digest. That difference alone must not cause
  // a write.
  if (live && keyed !== plain && equal(live, desired) && textBy(plain) === annotationOf(live, LAST_APPLIED))
    return desired;
  return withEntries(desired, "annotations", { [LAST_APPLIED]: textBy(keyed) });
}

/** A sensitive value that stays in the object although the manifest lacks it, as after a take-over, stays sensitive. */
function withRemainingSecrets(manifest: Manifest, live: KubeObject, desired: KubeObject): Manifest {
  const stored = readAnnotation(live, LAST_APPLIED);
  if (!stored?.sensitive.length) return manifest;
  const written = valuesByPath(manifest.object, stored.sensitive);
  const left = [...valuesByPath(desired, stored.sensitive).keys()].filter((path) => !written.has(path));
  if (left.length === 0) return manifest;
  const sensitiveKeys = [...(manifest.sensitiveKeys ?? []), ...stored.secretKeys];
  return { ...manifest, sensitive: [...manifest.sensitive, ...left], declared: declaredPaths(manifest), sensitiveKeys };
}

/** True only if `withLastApplied` would change nothing. A fast path for a small annotation with no sensitive paths. */
export function isLastAppliedCurrent(live: KubeObject, lastApplied: JsonObject, { object }: Manifest): boolean {
  const text = annotationOf(live, LAST_APPLIED) ?? "";
  // Such an annotation ends with its manifest, in "}}". Sensitive paths would follow the manifest, and a compressed one
  // ends in a string.
  const isPlain = text.length <= LARGEST_WHOLE && text.endsWith("}}");
  if (!isPlain || annotationOf(object, IGNORE) !== undefined) return false;
  return equal(
    lastApplied,
    withPlaceholders(object, { paths: pathTree(secretValuePaths(object)) }, strategyOf(object), object),
  );
}

/** The manifest as the annotation stores it: without ignored fields, and with placeholders. */
export function lastAppliedForm(
  { object, sensitive, sensitiveKeys }: Manifest,
  strategy: MergeStrategy = storedStrategyOf(object),
  largestWhole = LARGEST_WHOLE,
): JsonObject {
  const masks = { paths: pathTree([...sensitive, ...secretValuePaths(object)]), keys: new Set(sensitiveKeys) };
  const masked = objectAt(withPlaceholders(object, masks, strategy, object));
  const whole = withoutIgnored(masked, ignoredPaths(object), strategy);
  const isLarge = stringifyJson(whole).length > largestWhole;
  const lastApplied = isLarge ? objectAt(omitLongValues(whole, strategy, LONGEST_VALUE)) : whole;
  const directives = directivesOf(masked);
  if (lastApplied === masked || !directives) return lastApplied;
  const annotations = { ...objectAt(lastApplied, "metadata", "annotations"), ...directives };
  return { ...lastApplied, metadata: { ...objectAt(lastApplied, "metadata"), annotations } };
}

function directivesOf(object: JsonObject): JsonObject | undefined {
  const directives = entriesOf(objectAt(object, "metadata", "annotations")).filter(([key]) => DIRECTIVE.test(key));
  return directives.length > 0 ? Object.fromEntries(directives) : undefined;
}
