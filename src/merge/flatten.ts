// An object as a flat list of fields, which is how Terraform's plan shows it. A manifest gives the same list as the
// last-applied annotation that is made from it.
import { groupBy } from "../model/collections.ts";
import { at, isObject, sortKeys, stringifyJson, type Json, type JsonObject } from "../model/json.ts";
import type { Manifest } from "../model/manifest.ts";
import { RESTART_CHECKSUM } from "../model/marks.ts";
import type { KubeObject } from "../model/object.ts";
import type { Stack } from "../model/stack.ts";
import { countOf } from "../model/text.ts";
import { endsHere, hasSecretKey, pathsInField, pathsInItem, type PathTree } from "../redact/paths.ts";
import { MASK, type Redactor } from "../redact/redactor.ts";
import { readAnnotation } from "./annotation.ts";
import { itemLabel, pathToField } from "./field-path.ts";
import { NOT_SHOWN } from "./harmless.ts";
import { strategyOf } from "./kind-strategies.ts";
import { lastAppliedForm } from "./last-applied.ts";
import { pairedItems, pairingOf } from "./lists.ts";
import { maskedPathsOf, type MaskedPaths } from "./masks.ts";
import { withoutAccountAlias } from "./normalise.ts";
import { appliedKeyOf } from "./patch-annotation.ts";
import { hasPlaceholders, isHiddenKey, isOmitted, omitted, revealKeys } from "./placeholders.ts";
import { fieldStrategy, itemStrategy, type MergeStrategy } from "./strategy.ts";
import { fieldOf, type Field } from "./values.ts";
import { describeDifference } from "./view.ts";

export interface FlatField {
  /** `spec.template.spec.containers[app].image` */
  path: string;
  /** Safe to print. A list of scalars is one field, and a long value is a digest. */
  text: string;
  /** Whether it holds something sensitive, so that its value can change while its text does not. */
  masked: boolean;
  /** The annotation's text, where `text` hides more than the annotation does. It must not be printed. */
  recorded?: string;
  /** The real value, which may be secret. */
  value: Field;
  /** Where `value` stands in the object. */
  position: (string | number)[];
  /**
   * Set if someone changed the field in the cluster: to a value that may be printed, to one that may not, or by
   * removing it.
   */
  drift?: { text: string } | "hidden" | "removed";
}

const LONGEST_TEXT = 4096;
const MOST_LINES = 80;
const POD_ANNOTATIONS = "spec.template.metadata.annotations";
export const RESTART_PATH = pathToField(POD_ANNOTATIONS, RESTART_CHECKSUM);
/**
 * Paths that are not listed: the object's identity, and the checksum of `restart-on` with its map, which only the
 * annotation has.
 */
const UNLISTED = new Set(["kind", "metadata", "metadata.name", "metadata.namespace", POD_ANNOTATIONS, RESTART_PATH]);

/**
 * The fields of a manifest, which must be normalised. A large object's annotation has a digest in place of each list of
 * maps that does not merge. With `everyList`, those lists are flattened too.
 */
export function flattenManifest(manifest: Manifest, { everyList = false } = {}): FlatField[] {
  const { object, sensitive } = manifest;
  const form = lastAppliedForm(manifest, undefined, everyList ? Infinity : undefined);
  return flatten(sensitive.length > 0 ? revealKeys(form, [object]) : form, object, maskedPathsOf(object, manifest));
}

/**
 * The fields that the stack last applied or patched, marked where they have drifted. Undefined if the object has no
 * such annotation.
 */
export function flattenLive(
  live: KubeObject,
  stack: Stack,
  drifted: string[],
  redactor: Redactor,
): FlatField[] | undefined {
  const applied = readAnnotation(live, appliedKeyOf(live, stack))?.content.object;
  if (!applied) return undefined;
  const form = { apiVersion: live.apiVersion, kind: live.kind, ...applied } as KubeObject;
  // A value may have become a secret since the annotation was written.
  const fields = flatten(form, live, maskedPathsOf(live)).map((field) =>
    redactor.redactCopies(field.text) === field.text
      ? field
      : { ...field, text: MASK, masked: true, recorded: field.masked ? MASK : field.text },
  );
  if (drifted.length === 0) return fields;

  const shown = describeDifference({ live, desired: { ...form, metadata: live.metadata }, stack, redactor }).before;
  const unexplained = new Set(drifted);
  const isDrifted = new Set(drifted);
  const within = groupBy(
    drifted.flatMap((path) => parentsOf(path).map((parent) => ({ parent, path }))),
    ({ parent }) => parent,
  );
  for (const field of fields) {
    const above = [...parentsOf(field.path), field.path].filter((path) => isDrifted.has(path));
    const causes = [...above, ...(within.get(field.path) ?? []).map(({ path }) => path)];
    if (causes.length === 0) continue;
    const text = textOf(at(shown, ...field.position) ?? NOT_SHOWN);
    if (field.value === undefined) field.drift = "removed";
    else if (field.masked) field.drift = "hidden";
    else if (textOf(field.value) === field.text) continue;
    else field.drift = text === textOf(field.value) ? { text } : "hidden";
    for (const path of causes) unexplained.delete(path);
  }
  const others = [...unexplained].map((path) => ({ path, text: "", masked: false, value: undefined, position: [] }));
  return [...fields, ...others.map((field): FlatField => ({ ...field, drift: "hidden" }))];
}

function parentsOf(path: string): string[] {
  return [...path.matchAll(/[.[]/g)].map(({ index }) => path.slice(0, index));
}

/** The fields of `form`, which has placeholders, each with the value that `object` has there. */
function flatten(form: JsonObject, object: KubeObject, masks: MaskedPaths): FlatField[] {
  const fields: FlatField[] = [];
  const position: FlatField["position"] = [];

  function visit(shape: Json, value: Field, path: string, strategy: MergeStrategy, sensitive: PathTree): void {
    const isSecret = endsHere(sensitive);
    if (!isSecret && isObject(shape) && Object.keys(shape).length > 0) {
      let hidden = 0;
      for (const key of Object.keys(shape).sort()) {
        if (shape[key] === undefined) continue;
        const name = masks.keys.has(key) || isHiddenKey(key) ? `(sensitive key ${++hidden})` : key;
        position.push(key);
        const below = pathToField(path, name);
        visit(shape[key], fieldOf(value, key), below, fieldStrategy(strategy, key), pathsInField(sensitive, key));
        position.pop();
      }
    } else if (!isSecret && Array.isArray(shape) && shape.some(isObject)) {
      visitList(shape, value, path, strategy, sensitive);
    } else if (!UNLISTED.has(path) || (path === POD_ANNOTATIONS && (isSecret || typeof shape === "string"))) {
      const isList = Array.isArray(shape)
        ? shape.some((item) => pathsInItem(sensitive, item).length > 0)
        : isOmitted(shape) && sensitive.length > 0 && isScalarList(value);
      const masked = isSecret || isList || (isOmitted(shape) && sensitive.length > 0);
      const text = isSecret || isList ? MASK : textOf(masked ? shape : unshortened(shape, value));
      fields.push({ path, text, masked, value, position: [...position] });
    }
  }

  function visitList(shape: Json[], value: Field, path: string, strategy: MergeStrategy, sensitive: PathTree): void {
    const isNameless = !strategy.key && shape.some((item) => hasPlaceholders(fieldOf(item, "name")));
    const pairing = isNameless ? undefined : pairingOf([shape], strategy);
    const items = new Map([...pairedItems(value, pairing)].map(([id, item], index) => [id, { item, index }]));
    const labels = new Set<string>();
    for (const [i, [id, itemShape]] of [...pairedItems(shape, pairing)].entries()) {
      const found = items.get(id);
      const below = pathsInItem(sensitive, itemShape);
      let label =
        (pairing && !hasSecretKey(below, pairing.key) ? itemLabel(itemShape, pairing) : undefined) ?? String(i);
      if (labels.has(label)) label += ` #${i}`;
      labels.add(label);
      position.push(found?.index ?? -1);
      visit(itemShape, found?.item, `${path}[${label}]`, itemStrategy(strategy), below);
      position.pop();
    }
  }

  const { apiVersion, kind } = object;
  visit(withoutAccountAlias({ apiVersion, kind, ...form }), object, "", strategyOf(object), masks.paths);
  return fields;
}

/**
 * Restores a text or list of scalars that a large object's annotation stores as a digest. The object's size may be
 * unknown in Terraform's first plan, so it must not decide how such a field is shown.
 */
function unshortened(shape: Json, value: Field): Json {
  const isOneField = typeof value === "string" ? value.length <= LONGEST_TEXT : isScalarList(value);
  return isOmitted(shape) && isOneField && value !== undefined && omitted(value) === shape ? value : shape;
}

function isScalarList(value: Field): boolean {
  return Array.isArray(value) && !value.some(isObject);
}

function textOf(value: Json): string {
  const text = typeof value === "string" ? value : stringifyJson(sortKeys(value));
  return text.length > LONGEST_TEXT || countOf("\n", text) >= MOST_LINES ? omitted(value) : text;
}
