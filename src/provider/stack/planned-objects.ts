// Computes the planned `objects`. Terraform's second plan must repeat every value that the first one knew, so `objects`
// depends only on the inputs, the files and the prior state, and never on the cluster.
import { randomBytes } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { flattenManifest, type FlatField } from "../../merge/flatten.ts";
import { normalise } from "../../merge/normalise.ts";
import { addTo } from "../../model/collections.ts";
import { hookOf, isTest, runsOn } from "../../model/hooks.ts";
import { isObject, scalarsOf, type Json } from "../../model/json.ts";
import { isCustom, isSecret, namespaceId } from "../../model/kinds.ts";
import { type Manifest, type SensitiveReference } from "../../model/manifest.ts";
import { IGNORE, RESTART_ON } from "../../model/marks.ts";
import { annotationOf, idOf, listIn, nameOf } from "../../model/object.ts";
import { holdsUnknown, UNKNOWN_VALUE, UNKNOWN_YAML } from "../../model/values.ts";
import { MASK, type Redactor } from "../../redact/redactor.ts";
import { UNKNOWN, type TfObject, type TfValue } from "../../tfplugin/values.ts";
import type { PrivateData } from "../state.ts";
import {
  CONTENT,
  hiddenDigest,
  lastPart,
  manifestKeys,
  MOST_FIELDS,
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
  /** The keys of the prior state's objects that no known manifest holds. */
  leaving: string[];
  /**
   * The keys of objects that may change although their entries do not: through a write-only variable, a hook's run or
   * `restart-on`.
   */
  mayChangeUnseen: Set<string>;
}

export interface RenderedManifests {
  manifests: Manifest[];
  /** The variables that must leave no trace in the state. */
  writeOnly: Set<string>;
  /** Knows the values of Secrets that the files spell out. */
  literalSecrets: Redactor;
}

export interface PlanBasis {
  namespace: string;
  /** True if `create_namespace` makes the home namespace, or has made it. */
  createsNamespace: boolean;
  prior: ObjectsAttribute;
  digests: PrivateData["digests"];
  /** The variables that may or may not be shown, because `show_vars` is unknown. */
  undecided: Set<string>;
  /** True if the objects that no manifest holds may be the chart's. Their entries then stay as they are. */
  mayBeInChart: boolean;
  redactor: Redactor;
}

export function desiredOf(rendered: RenderedManifests, basis: PlanBasis): DesiredStack {
  const { manifests } = rendered;
  const { namespace, prior } = basis;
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
    const old = prior.get(key);
    const entry = entryOf(manifest, old, {
      ...rendered,
      ...basis,
      before,
      digestOf: (field) => hiddenDigest(secretKey, key, field),
    });
    const { fields, unknown } = entry;
    for (const digest of entry.digests) after.add(digest);
    if (entry.hasWriteOnly) desired.mayChangeUnseen.add(key);
    desired.objects.set(key, fields);
    const entries = [...fields].map(([path, text]): [string, TfValue] => [path, unknown.has(path) ? UNKNOWN : text]);
    planned.set(key, entry.hasUnknownPaths ? UNKNOWN : Object.fromEntries(entries));
    if (entry.hasUnknownPaths || unknown.size > 0 || !isDeepStrictEqual(old, fields)) desired.changed.add(key);
  }

  const namespaces = new Map(keptNamespaces(desired.objects, basis));
  const others = [...prior].filter(([key]) => !planned.has(key) && !namespaces.has(key));
  for (const [key, fields] of [...namespaces, ...(basis.mayBeInChart ? others : [])]) {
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
  const leaving = others.map(([key]) => key);
  return { ...desired, leaving, manifests, redactor: basis.redactor, planned: Object.fromEntries(planned), digests };
}

/** One object's entry in `objects`. */
interface Entry {
  fields: ObjectFields;
  /** The paths whose texts are known only after apply. */
  unknown: Set<string>;
  /** True if the apply may find other paths, which makes the whole entry unknown. */
  hasUnknownPaths: boolean;
  /** Of the hidden values. */
  digests: string[];
  hasWriteOnly: boolean;
}

interface EntryBasis extends Pick<RenderedManifests, "writeOnly" | "literalSecrets">, Pick<PlanBasis, "undecided"> {
  /** The digests of the hidden values in the prior state. */
  before: Set<string>;
  digestOf: (field: FlatField) => string;
}

function entryOf(manifest: Manifest, old: ObjectFields | undefined, basis: EntryBasis): Entry {
  const { object } = manifest;
  const refersTo = (references: SensitiveReference[], names: Set<string>): boolean =>
    references.some(({ variables }) => variables.some((name) => names.has(name)));
  const [hasUnknown, hasUndecided] = [holdsUnknown(object), refersTo(manifest.references ?? [], basis.undecided)];
  // An unknown value has an unknown length. So an object's size in bytes decides its paths only if it has many values,
  // and then any unknown value makes all of it unknown.
  const isSmall = scalarsOf(object).length <= MOST_FIELDS;
  const flat = flattenManifest(normalise(manifest), { everyList: isSmall });
  const summary = summaryOf(flat);
  const entry: Entry = {
    fields: new Map(summary === undefined ? [] : [[CONTENT, summary]]),
    unknown: new Set(),
    hasUnknownPaths: ((hasUnknown || hasUndecided) && !isSmall) || holdsUnknown(annotationOf(object, IGNORE)),
    digests: [],
    hasWriteOnly: false,
  };

  const referencesAt = referenceFinder(manifest);
  for (const field of flat) {
    const path = summary === undefined ? storable(field.path) : CONTENT;
    const references = field.masked ? referencesAt(field) : [];
    let text = shownText(field, references, manifest, basis.literalSecrets, old?.get(path));
    // A field with no reference of its own may be hidden for the sake of another item of its list.
    const mayBeShown =
      hasUndecided && field.masked && (references.length === 0 || refersTo(references, basis.undecided));
    const isUnknown = (hasUnknown && isUnknownField(field, manifest)) || (mayBeShown && !isSecretData(field, manifest));
    entry.hasUnknownPaths ||= (hasUnknown && shapeIsUnknown(field, manifest)) || (mayBeShown && mayHidePaths(field));

    if (refersTo(references, basis.writeOnly)) {
      entry.hasWriteOnly = true;
      text = MASK;
    } else if (field.masked || old?.get(path) === MASK) {
      const digest = basis.digestOf(field);
      const stays = basis.before.has(digest);
      // A value that the state hides stays hidden until it changes.
      if (stays && old?.get(path) === MASK) text = MASK;
      if (field.masked || stays) entry.digests.push(digest);
      if (field.masked && !stays && old?.has(path)) entry.unknown.add(path);
    }
    if (isUnknown) entry.unknown.add(path);
    if (summary === undefined) entry.fields.set(path, storable(text));
  }
  return entry;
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

function isSecretData({ position }: FlatField, { object }: Manifest): boolean {
  return isSecret(idOf(object)) && position[0] === "data";
}

/** A Secret's `stringData` has been encoded into `data` by now, so a placeholder there is in base64. */
function isUnknownField(field: FlatField, manifest: Manifest): boolean {
  const { value } = field;
  const isEncoded = isSecretData(field, manifest) && typeof value === "string";
  return holdsUnknown(value) || (isEncoded && holdsUnknown(Buffer.from(value, "base64").toString()));
}

/**
 * True if the field's paths may differ during apply: an unknown may turn out to be a map, or is the key of a list item.
 * An empty `caBundle` is left out of its object.
 */
function shapeIsUnknown({ path, value, position }: FlatField, { object }: Manifest): boolean {
  const scalars = scalarsOf(value);
  if (holdsUnknown(path) || scalars.includes(UNKNOWN_VALUE) || holdsUnknown(position.map(String))) return true;
  if (position.at(-1) === "caBundle" || hasMembers(value)) return holdsUnknown(value);
  const place = position.filter((step) => typeof step === "string").join(" ");
  const isNeverMap =
    TEXT_IN_ANY_KIND.test(place) || (!isCustom(idOf(object).group) && TEXT_IN_BUILT_IN_KINDS.test(place));
  return scalars.includes(UNKNOWN_YAML) && !isNeverMap;
}

// Common places where the API takes no map, as the keys that lead to them, joined by spaces.
const TEXT_IN_ANY_KIND = /^metadata (labels|annotations) \S+$/;
const TEXT_IN_BUILT_IN_KINDS =
  /^(data|binaryData) \S+$| (labels|annotations|matchLabels|nodeSelector|limits|requests) \S+$| (image|value|name|\w+Name|hosts?|path|server|args|command|replicas|\w+Replicas|schedule|\w+IP|ip|cidr|volumeHandle)$/;

/** True if a hidden field may have other paths once it is shown: its keys, or the names of its list's items. */
function mayHidePaths({ path, value }: FlatField): boolean {
  return /\[\d+\]|\(sensitive/.test(path) || hasMembers(value);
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
  { namespace, createsNamespace, prior }: PlanBasis,
): [string, ObjectFields][] {
  const used = new Set([...objects.keys()].map((key) => key.split("/")).flatMap((parts) => parts.slice(1, -1)));
  return [...used.add(namespace)].flatMap((name): [string, ObjectFields][] => {
    const key = nameOf(namespaceId(name));
    if (objects.has(key)) return [];
    const fields = createsNamespace && name === namespace ? new Map([["apiVersion", "v1"]]) : prior.get(key);
    return fields ? [[key, fields]] : [];
  });
}
