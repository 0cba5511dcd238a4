// The stored format of the last-applied and patch annotations: versioned JSON, compressed when it is large.
import { brotliCompressSync, brotliDecompressSync, constants } from "node:zlib";
import * as v from "valibot";
import { Failure } from "../model/errors.ts";
import {
  entriesOf,
  equal,
  isObject,
  objectAt,
  sortKeys,
  stringifyJson,
  tryParseJson,
  type Json,
  type JsonObject,
} from "../model/json.ts";
import { declaredPaths, type Manifest } from "../model/manifest.ts";
import { annotationOf, idOf, type KubeObject } from "../model/object.ts";
import { isFieldPath, type FieldPath } from "../model/sensitive.ts";
import { secretValuePaths, valuesAt, withoutPaths } from "../redact/paths.ts";
import { annotationKeysOf } from "./metadata.ts";
import { isHiddenKey, mentionsHiddenKeys, revealKeys, storedPaths } from "./placeholders.ts";

const VERSION = 1;
const ANNOTATION_LIMIT = 256 * 1024;
// Bytes left free: a ReplicaSet gets its Deployment's annotations plus its own, and other tools need room too.
const HEADROOM = 16 * 1024;
const LARGEST_PLAIN = 64 * 1024;
const LARGEST_UNPACKED = 16 * 1024 * 1024;

// Every object's annotation is parsed on every run, so the schema neither walks nor copies the manifests in it. A damaged
// part counts as absent, and the other parts are still read.
const manifestPart = v.fallback(v.optional(v.custom<JsonObject>(isObject)), undefined);
const fieldPaths = v.fallback(
  v.pipe(
    v.optional(v.array(v.unknown()), () => []),
    v.transform((paths): FieldPath[] => (paths as Json[]).filter(isFieldPath)),
  ),
  () => [],
);

/** Format 1, the only one so far. */
const CONTENT = v.object({
  version: v.number(),
  /** The manifest, or the fields that a patch sets, with placeholders for secret and large values. */
  object: manifestPart,
  /** The paths that the manifest declares sensitive. */
  sensitive: fieldPaths,
  /** The other masked paths: copies of secrets, and secrets that an earlier manifest left in the object. */
  copies: fieldPaths,
  /** Only in a patch annotation: the stack's name and namespace. See `PatchAnnotation` for `before` and `keyed`. */
  stack: manifestPart,
  before: manifestPart,
  keyed: v.fallback(v.optional(v.boolean(), false), false),
});

export type AnnotationContent = v.InferOutput<typeof CONTENT>;

export interface StoredAnnotation {
  content: AnnotationContent;
  /** Every path that is masked: `content.sensitive` and `content.copies`. */
  sensitive: FieldPath[];
  copies: FieldPath[];
  /** The map keys in those paths that are themselves secret. */
  secretKeys: string[];
}

/**
 * Reads the annotation `key` of a live object. Undefined if it is missing or damaged. A secret key is stored as a digest,
 * and is restored if it occurs in `live` or in `others`.
 */
export function readAnnotation(live: KubeObject, key: string, others: KubeObject[] = []): StoredAnnotation | undefined {
  const packed = annotationOf(live, key);
  if (packed === undefined) return undefined;
  const text = unpack(packed);
  const parsed = v.safeParse(CONTENT, tryParseJson(text));
  if (!parsed.success) return undefined;
  const stored = parsed.output;
  if (stored.version > VERSION) {
    throw new Failure({
      message: `Its ${key} annotation was written by a newer tfk8s (format ${stored.version}; this one reads ${VERSION}).`,
      object: idOf(live),
      next: "Upgrade tfk8s.",
    });
  }
  const content = mentionsHiddenKeys(text) ? v.parse(CONTENT, revealKeys(stored, [live, ...others])) : stored;
  const sensitive = [...content.sensitive, ...content.copies];
  const hiddenSteps = [...stored.sensitive, ...stored.copies].flat().map(isHiddenKey);
  const secretKeys = sensitive.flat().filter((step, i): step is string => hiddenSteps[i] === true);
  return { content, sensitive, copies: content.copies, secretKeys };
}

/** The last-applied annotation and every patch annotation. */
export function readAnnotations(live: KubeObject, others: KubeObject[] = []): StoredAnnotation[] {
  return annotationKeysOf(live).flatMap((key) => readAnnotation(live, key, others) ?? []);
}

/** The paths of a manifest that are sensitive only because their values contain a copy of a secret. */
export function copiesIn({ object, sensitive, declared }: Manifest): FieldPath[] {
  return declared ? withoutPaths(sensitive, [...declared, ...secretValuePaths(object)]) : [];
}

/** A manifest's sensitive paths as an annotation stores them. */
export function storedMasks(manifest: Manifest, owner: KubeObject): JsonObject {
  const keys = new Set(manifest.sensitiveKeys);
  return {
    sensitive: storedPaths(declaredPaths(manifest), keys, owner),
    copies: storedPaths(copiesIn(manifest), keys, owner),
  };
}

/** The manifest, masked at the annotation's `copies` in place of its own, so that the two can be compared. */
export function maskedLike(manifest: Manifest, { copies, secretKeys }: StoredAnnotation): Manifest {
  const declared = declaredPaths(manifest);
  return { ...manifest, sensitive: [...declared, ...copies], declared, sensitiveKeys: secretKeys };
}

/**
 * The text of the annotation `key` when `live` becomes `desired`. Which values count as copies of secrets depends on
 * other objects. If the current annotation differs only in that, it is kept, so masking alone never causes a write.
 */
export function nextAnnotation<Text extends string | undefined>(
  { live, desired, manifest }: { live?: KubeObject; desired: KubeObject; manifest: Manifest },
  key: string,
  textOf: (manifest: Manifest) => Text,
): Text | string {
  const [text, current] = [textOf(manifest), live && annotationOf(live, key)];
  const stored = live && text !== current ? readAnnotation(live, key, [manifest.object]) : undefined;
  if (!stored || current === undefined) return text;
  const copiesStay = equal(valuesAt(live, stored.copies), valuesAt(desired, stored.copies));
  return copiesStay && textOf(maskedLike(manifest, stored)) === current ? current : text;
}

export function annotationText(content: JsonObject): string {
  return `{"version":${VERSION},${stringifyJson(sortKeys(content)).slice(1)}`;
}

/** The text as it can be stored under `key`, or undefined if the object's other annotations leave no room for it. */
export function fitAnnotation(text: string, object: KubeObject, key: string): string | undefined {
  let room = ANNOTATION_LIMIT - HEADROOM - key.length;
  for (const [other, value] of entriesOf(objectAt(object.metadata, "annotations"))) {
    if (other !== key && typeof value === "string") room -= other.length + Buffer.byteLength(value);
  }
  if (Buffer.byteLength(text) <= Math.min(room, LARGEST_PLAIN)) return text;
  // Another version of Node may compress the same text to other bytes, which must not count as a change.
  const current = annotationOf(object, key);
  const packed = current !== undefined && unpack(current) === text ? current : pack(text);
  return packed.length <= room ? packed : undefined;
}

const PACKED = `{"version":${VERSION},"brotli":"`;

function pack(text: string): string {
  const bytes = brotliCompressSync(text, { params: { [constants.BROTLI_PARAM_QUALITY]: 5 } });
  return `${PACKED}${bytes.toString("base64")}"}`;
}

function unpack(text: string): string {
  if (!text.startsWith(PACKED)) return text;
  try {
    const bytes = Buffer.from(text.slice(PACKED.length, -2), "base64");
    return brotliDecompressSync(bytes, { maxOutputLength: LARGEST_UNPACKED }).toString();
  } catch {
    return "null";
  }
}
