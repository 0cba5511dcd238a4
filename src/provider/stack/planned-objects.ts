// Computes the planned `objects`. Terraform's second plan must repeat every value that the first one knew, so `objects`
// depends only on the inputs, the files and the prior state, and never on the cluster.
import { randomBytes } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { flattenManifest, type FlatField } from "../../merge/flatten.ts";
import { normalise } from "../../merge/normalise.ts";
import { isOmitted } from "../../merge/placeholders.ts";
import { addTo } from "../../model/collections.ts";
import { hookOf, isTest, runsOn } from "../../model/hooks.ts";
import { isObject, scalarsOf, type Json } from "../../model/json.ts";
import { isSecret, namespaceId } from "../../model/kinds.ts";
import { declaredPaths, type Manifest, type SensitiveReference } from "../../model/manifest.ts";
import { IGNORE, RESTART_ON } from "../../model/marks.ts";
import { annotationOf, idOf, listIn, nameOf } from "../../model/object.ts";
import { holdsUnknown, UNKNOWN_VALUE } from "../../model/values.ts";
import { MASK, type Redactor } from "../../redact/redactor.ts";
import { UNKNOWN, type TfObject, type TfValue } from "../../tfplugin/values.ts";
import type { PrivateData } from "../state.ts";
import {
  CONTENT,
  hiddenDigest,
  lastPart,
  manifestKeys,
  splitDigests,
  storable,
  summaryOf,
  type ObjectFields,
  type ObjectsAttribute,
} from "./objects.ts";

const LONGEST_WRITTEN = 4096;

/** The result of planning a stack's `objects`. */
export interface DesiredStack {
  manifests: Manifest[];
  /** Holds the secrets of these manifests. */
  redactor: Redactor;
  /** `objects` after the apply. */
  objects: ObjectsAttribute;
  /** `objects` in the plan. A hidden value that changes is unknown there. */
  planned: TfObject;
  digests: NonNullable<PrivateData["digests"]>;
  /** The keys whose entries differ from the prior state's, including the keys that are removed. */
  changed: Set<string>;
  /**
   * The keys of objects that may change although their entries do not: through a write-only variable, a hook's run or
   * `restart-on`.
   */
  mayChangeUnseen: Set<string>;
}

export interface PlanBasis {
  namespace: string;
  createNamespace: boolean;
  prior: ObjectsAttribute;
  digests: PrivateData["digests"];
  /** True while `show_vars` or `show_manifests` is unknown. */
  isShowUnknown: boolean;
  /** A variable is unknown, so any text may yet turn out to be a copy of a secret. */
  hasUnknownVariable: boolean;
  redactor: Redactor;
}

export function desiredOf(
  { manifests, writeOnly }: { manifests: Manifest[]; writeOnly: Set<string> },
  basis: PlanBasis,
): DesiredStack {
  const { namespace, prior, isShowUnknown, hasUnknownVariable } = basis;
  const secretKey = basis.digests?.key ?? randomBytes(16).toString("base64url");
  const [before, after] = [splitDigests(basis.digests?.all ?? ""), new Set<string>()];
  const desired = {
    objects: new Map<string, ObjectFields>(),
    changed: new Set<string>(),
    mayChangeUnseen: new Set<string>(),
  };
  const planned = new Map<string, TfValue>();
  const written = manifests.map(({ object }) => object);

  // Test hooks are never applied. If a hook and an ordinary object have the same key, the ordinary object is listed.
  const listed = new Map<string, Manifest>();
  for (const [i, key] of manifestKeys(written, namespace, new Set(prior.keys())).entries()) {
    const manifest = manifests[i] as Manifest;
    if (!isTest(manifest.object) && !(listed.has(key) && hookOf(manifest.object))) listed.set(key, manifest);
  }

  for (const [key, manifest] of listed) {
    const [old, hasUnknown] = [prior.get(key), holdsUnknown(manifest.object)];
    const flat = flattenLikePrior(manifest, old);
    const referencesAt = referenceFinder(manifest);
    const summary = summaryOf(flat);
    const fields: ObjectFields = new Map(summary === undefined ? [] : [[CONTENT, summary]]);
    const unknown = new Set<string>();

    for (const field of flat) {
      const path = summary === undefined ? storable(field.path) : CONTENT;
      const references = field.masked ? referencesAt(field) : [];
      let text = shownText(field, references, manifest, basis.redactor, old?.get(path));
      if (references.some(({ variables }) => variables.some((name) => writeOnly.has(name)))) {
        desired.mayChangeUnseen.add(key);
        text = MASK;
      } else if (field.masked) {
        const digest = hiddenDigest(secretKey, key, field);
        after.add(digest);
        const isChanging = old?.has(path) === true && !before.has(digest);
        if (isChanging || (hasUnknown && (isShowUnknown || isUnknownField(field, manifest)))) unknown.add(path);
        else if (old?.get(path) === MASK) text = MASK;
      } else if (hasUnknown && holdsUnknown(field.value)) unknown.add(path);
      else if (hasUnknownVariable && old?.get(path)?.startsWith(MASK)) unknown.add(path);
      if (summary === undefined) fields.set(path, storable(text));
    }

    if (hasUnknownVariable && old && summary !== undefined && summary !== old.get(CONTENT)) unknown.add(CONTENT);
    const mayShorten = hasUnknown ? noLongerShortened(fields, old) : [];
    for (const path of mayShorten) unknown.add(path);
    const hasUnknownPaths =
      hasUnknown &&
      (holdsUnknown(annotationOf(manifest.object, IGNORE)) ||
        mayShorten.some((path) => !fields.has(path)) ||
        flat.some((field) => shapeIsUnknown(field, isShowUnknown)));
    desired.objects.set(key, fields);
    const entries = [...fields].map(([path, text]): [string, TfValue] => [path, unknown.has(path) ? UNKNOWN : text]);
    planned.set(key, hasUnknownPaths ? UNKNOWN : Object.fromEntries(entries));
    if (hasUnknownPaths || unknown.size > 0 || !isDeepStrictEqual(old, fields)) desired.changed.add(key);
  }

  for (const [key, fields] of keptNamespaces(desired.objects, basis)) {
    desired.objects.set(key, fields);
    planned.set(key, Object.fromEntries(fields));
    if (!isDeepStrictEqual(prior.get(key), fields)) desired.changed.add(key);
  }
  for (const key of prior.keys()) if (!planned.has(key)) desired.changed.add(key);
  const sources = [...desired.changed, ...desired.mayChangeUnseen].filter((key) => /^(ConfigMap|Secret)\//.test(key));
  const changing = new Set(sources.map(lastPart));
  for (const [key, { object }] of listed) {
    const restarts = listIn(object, RESTART_ON).some((source) => changing.has(lastPart(source)));
    if (restarts || runsOn(hookOf(object)?.events, "upgrade")) desired.mayChangeUnseen.add(key);
  }
  const digests = { key: secretKey, all: [...after].join("") };
  return { ...desired, manifests, redactor: basis.redactor, planned: Object.fromEntries(planned), digests };
}

/**
 * The text to show for a field. If it is hidden only because it refers to a variable, that is its template, such as
 * `${var.tag}`.
 */
function shownText(
  field: FlatField,
  [only, ...others]: SensitiveReference[],
  { object }: Manifest,
  redactor: Redactor,
  old: string | undefined,
): string {
  const isWhole = only?.position.length === field.position.length && others.length === 0;
  if (!isWhole || only.text === undefined || isSecret(idOf(object))) return field.text;
  const isFit = only.text.length <= LONGEST_WRITTEN && redactor.redactCopies(only.text) === only.text;
  return isFit || storable(only.text) === old ? only.text : field.text;
}

/** Returns a function that finds the sensitive references in a field, in its parents and in its children. */
function referenceFinder({ object, references = [] }: Manifest): (field: FlatField) => SensitiveReference[] {
  const [at, within] = [new Map<string, SensitiveReference[]>(), new Map<string, SensitiveReference[]>()];
  const prefixesOf = (position: (string | number)[]): string[] => {
    const steps = position.map((step, i) =>
      i === 0 && step === "stringData" && isSecret(idOf(object)) ? "data" : step,
    );
    return [...steps.map((_, i) => steps.slice(0, i)), steps].map((prefix) => JSON.stringify(prefix));
  };
  for (const reference of references) {
    const prefixes = prefixesOf(reference.position);
    addTo(at, prefixes.pop() ?? "", reference);
    for (const prefix of prefixes) addTo(within, prefix, reference);
  }
  return ({ position }) => {
    const prefixes = references.length > 0 ? prefixesOf(position) : [];
    return [...prefixes.flatMap((prefix) => at.get(prefix) ?? []), ...(within.get(prefixes.at(-1) ?? "") ?? [])];
  };
}

/** A Secret's `stringData` has been encoded into `data` by now, so a placeholder there is in base64. */
function isUnknownField({ value, position }: FlatField, { object }: Manifest): boolean {
  const isEncoded = isSecret(idOf(object)) && position[0] === "data" && typeof value === "string";
  return holdsUnknown(value) || (isEncoded && holdsUnknown(Buffer.from(value, "base64").toString()));
}

/**
 * True if the field's paths may differ during apply: an unknown may turn out to be a map, or is the key of a list item.
 */
function shapeIsUnknown({ path, value, masked }: FlatField, isShowUnknown: boolean): boolean {
  if (holdsUnknown(path) || scalarsOf(value).includes(UNKNOWN_VALUE)) return true;
  return isShowUnknown && masked && (/\[\d+\]/.test(path) || hasMembers(value));
}

function hasMembers(value: Json | undefined): boolean {
  return isObject(value) || (Array.isArray(value) && value.some(isObject));
}

/**
 * The Namespaces that are in no manifest but belong in `objects`: the one that `create_namespace` makes, and those
 * still in use.
 */
function keptNamespaces(
  objects: ObjectsAttribute,
  { namespace, createNamespace, prior }: PlanBasis,
): [string, ObjectFields][] {
  const used = new Set([...objects.keys()].map((key) => key.split("/")).flatMap((parts) => parts.slice(1, -1)));
  return [...used.add(namespace)].flatMap((name): [string, ObjectFields][] => {
    const key = nameOf(namespaceId(name));
    if (objects.has(key)) return [];
    // If the stack already has objects and its namespace is not among them, someone else created that namespace.
    const isCreated = createNamespace && name === namespace && (prior.size === 0 || prior.has(key));
    const fields = isCreated ? new Map([["apiVersion", "v1"]]) : prior.get(key);
    return fields ? [[key, fields]] : [];
  });
}

// Whether a field is hidden as a copy of a secret, or shortened because its object is large, depends on other values.
// Those may be unknown in Terraform's first plan, which the second must repeat. So the functions below follow the prior
// state where they can.

/** A manifest's fields. A field whose value the state already shows is not hidden as a copy of a secret. */
export function flattenLikePrior(manifest: Manifest, old: ObjectFields | undefined): FlatField[] {
  const flat = flattenManifest(normalise(manifest));
  if (!old) return flat;
  const isInState = ({ path, text, masked }: FlatField): boolean =>
    !masked && old.get(storable(path)) === storable(text);
  const sensitive = declaredPaths(manifest);
  const hasCopies = sensitive.length < manifest.sensitive.length && flat.some(({ masked }) => masked);
  const bare = hasCopies ? flattenManifest(normalise({ ...manifest, sensitive, sensitiveKeys: [] })) : [];
  if (old.has(CONTENT)) return summaryOf(bare) === old.get(CONTENT) ? bare : flat;
  const unchanged = new Map(bare.filter(isInState).map((field) => [JSON.stringify(field.position), field]));
  return flat.map((field) => (field.masked ? (unchanged.get(JSON.stringify(field.position)) ?? field) : field));
}

/**
 * The paths that are shortened to a digest in the state, but not in `fields`. An unknown value may make them that large
 * again.
 */
export function noLongerShortened(fields: ObjectFields, old: ObjectFields | undefined): string[] {
  const isShortened = (path: string, text?: string): boolean =>
    path === CONTENT ? text !== undefined : isOmitted(text);
  return [...(old ?? [])].flatMap(([path, text]) =>
    isShortened(path, text) && !isShortened(path, fields.get(path)) ? path : [],
  );
}
