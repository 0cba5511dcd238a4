// Decides which values of an object may be printed. A live object can hold secrets that others put there, so a value is
// shown only if it is known to be harmless.
import { at, equal, scalarsOf, type Json, type Scalar } from "../model/json.ts";
import type { Manifest } from "../model/manifest.ts";
import { KEEP, RESTART_CHECKSUM, stackOf } from "../model/marks.ts";
import type { KubeObject } from "../model/object.ts";
import { addNames } from "../redact/copies.ts";
import { pathsInField, pathsInItem, type PathTree } from "../redact/paths.ts";
import { createRedactor, MASK, SHORTEST_IN_TEXT, type Redactor } from "../redact/redactor.ts";
import { readAnnotations } from "./annotation.ts";
import { strategyOf } from "./kind-strategies.ts";
import { isPerson, managersOfField, writtenOnlyByUs, writtenSinceByOthers, type Managers } from "./managers.ts";
import type { Masks } from "./masks.ts";
import { withoutBookkeeping } from "./metadata.ts";
import { kubectlLastApplied } from "./other-tools.ts";
import { hasPlaceholders, isOmitted, omitted, withPlaceholders } from "./placeholders.ts";
import { fieldStrategy, itemStrategy, type MergeStrategy } from "./strategy.ts";
import { fieldOf, type Field } from "./values.ts";

/** Stands for a live value that is not known to be harmless. */
export const NOT_SHOWN = "(not shown)";

// What the API server fills in, and the other values of those enums.
const SERVER_VALUES = new Set(
  `Always IfNotPresent Never OnFailure ClusterFirst ClusterFirstWithHostNet Default None default default-scheduler
  /dev/termination-log File FallbackToLogsOnError TCP UDP SCTP HTTP HTTPS / v1 ClusterIP NodePort LoadBalancer ExternalName
  ClientIP Cluster Local IPv4 IPv6 SingleStack PreferDualStack RequireDualStack RollingUpdate Recreate OnDelete 25%
  OrderedReady Parallel Retain Delete Filesystem Block Immediate WaitForFirstConsumer Opaque NonIndexed Indexed Allow Forbid
  Replace TerminatingOrFailed Failed Fail Ignore Equivalent Exact IfNeeded * Ingress Egress PreemptLowerPriority Max Min
  Exists Equal NoExecute NoSchedule PreferNoSchedule Pending kubernetes rbac.authorization.k8s.io
  node.kubernetes.io/not-ready node.kubernetes.io/unreachable`.split(/\s+/),
).add("");
const ADDRESS_FIELD = /^clusterIPs?$/;

/** The strings in a live object that are not known to come from a manifest or from the server's defaults. */
export function foreignTexts(live: KubeObject, manifest: Manifest): Scalar[] {
  const ours = new Set(scalarsOf([manifest.object, ...readAnnotations(live).map(({ content }) => content)]));
  return scalarsOf({ ...withoutBookkeeping(live, []), status: undefined }).filter(
    (value) =>
      typeof value === "string" && value.length >= SHORTEST_IN_TEXT && !ours.has(value) && !SERVER_VALUES.has(value),
  );
}

/** Decides how each value and key of one object is shown. */
export interface ValueDisplay {
  value: (value: Scalar, place: FieldContext, isChanging: boolean) => Scalar;
  /** For a value at a sensitive path. */
  sensitive: (value: Json) => Scalar;
  isSecretKey: (key: string) => boolean;
  /** True if the last-applied annotation stores this value as a digest. */
  wasApplied: (value: Json | undefined) => boolean;
}

export interface DisplayInput {
  live?: KubeObject;
  /** The result of the merge, or the server's answer to a dry run of it. */
  desired?: KubeObject;
  manifest?: Manifest;
  redactor: Redactor;
  /** Masks only known secrets. The result shows where the secrets are, and is not safe to print. */
  onlySecrets?: boolean;
}

/**
 * A value is shown only if a manifest holds or held it, or it cannot be free text: a boolean, an enum value, a quantity
 * and so on.
 */
export function displayFor(object: KubeObject, masks: Masks, evidence: DisplayInput): ValueDisplay {
  const { live, desired, manifest, redactor, onlySecrets } = evidence;
  const secrets = createRedactor();
  secrets.include(redactor);
  secrets.add([...masks.values]);
  addNames(object, secrets);
  const openIn = (value: Json | undefined): Scalar[] =>
    scalarsOf(withPlaceholders(value ?? null, masks, strategyOf(object), object));
  const stored = live ? readAnnotations(live) : [];
  // kubectl's annotation counts as an earlier manifest only during adoption. After that, another writer put it there.
  const adopted = live && !stackOf(live) && desired && stackOf(desired) ? kubectlLastApplied(live) : undefined;
  const identity = [object.apiVersion, object.kind, object.metadata.name, at(object, "metadata", "namespace") ?? ""];
  const written = new Set([...scalarsOf(identity), ...openIn(manifest?.object ?? (live ? undefined : desired))]);
  const applied = new Set([adopted, ...stored.map(({ content }) => content.object)].flatMap(openIn));
  const hasDigests = [...applied].some(isOmitted);
  const wasApplied = (value: Json | undefined): boolean =>
    hasDigests && value !== undefined && applied.has(omitted(value));
  // After a change of API version, a sensitive value may be at any path, so the stored paths cannot be trusted.
  const isConverted = stored.some(
    ({ content, sensitive }) => sensitive.length > 0 && content.object?.apiVersion !== object.apiVersion,
  );

  function isHarmless(value: Scalar, place: FieldContext, isChanging: boolean): boolean {
    if (place.isHarmless || applied.has(value) || typeof value === "boolean") return true;
    const { custom, quantity, each } = place.strategy;
    const isOurs = isChanging || place.lastApplied !== undefined || place.declared !== undefined;
    if (typeof value !== "string") return !isConverted && (isOurs || !custom);
    if (SERVER_VALUES.has(value) || wasApplied(value)) return true;
    if (isConverted || each) return false;
    if (place.field === "image") return isOurs && /^[\w./:-]+(@sha\d+:[\da-f]+)?$/.test(value);
    return quantity === true || (!custom && ADDRESS_FIELD.test(place.field));
  }

  return {
    value(value, place, isChanging) {
      const text = String(value);
      if (
        place.mayBeCopy &&
        masks.values.has(text) &&
        !(secrets.isWord(text) && (written.has(value) || applied.has(value)))
      )
        return MASK;
      // The loader has already marked the copies of secrets in a manifest. An image that it did not mark merely has a
      // tag that a Secret also holds.
      if (place.field === "image" && (written.has(value) || applied.has(value))) return value;
      if (!written.has(value)) {
        if (secrets.isCopy(text, place.field)) return MASK;
        if (!onlySecrets && !isHarmless(value, place, isChanging)) return NOT_SHOWN;
      }
      return typeof value === "string" ? secrets.redactCopies(value) : value;
    },
    sensitive(value) {
      if (typeof value !== "object" && masks.beside.has(value)) return value;
      const text = typeof value === "string" && masks.withCopies.has(value) && secrets.redactCopies(value);
      return text && text !== value ? text : MASK;
    },
    isSecretKey: (key) => masks.keys.has(key) || secrets.redactCopies(key) !== key,
    wasApplied,
  };
}

// Fields that the server fills in from others: a sensitive port becomes a targetPort, a limit a request, and so on.
const COPIES = new Set([
  "labels",
  "selector",
  "requests",
  "targetPort",
  "hostPort",
  "clusterIP",
  "clusterIPs",
  "serviceAccount",
  "serviceAccountName",
  "default",
  "defaultRequest",
]);

/** What is known about one field of an object. A walk of the object narrows it at each step. */
export interface FieldContext {
  strategy: MergeStrategy;
  /** The nearest map key. */
  field: string;
  sensitive: PathTree;
  /**
   * True if the value may be shown: it is a list item's key, an annotation of tfk8s, or in a list that is unchanged
   * since it was applied.
   */
  isHarmless: boolean;
  mayBeCopy: boolean;
  managers: Managers;
  /** The field's last-applied value and its value in the manifest now, both with the annotation's placeholders. */
  lastApplied: Field;
  declared: Field;
}

export function fieldPlace(place: FieldContext, field: string): FieldContext {
  return {
    strategy: fieldStrategy(place.strategy, field),
    field,
    isHarmless: place.isHarmless || (place.field === "annotations" && (field === RESTART_CHECKSUM || field === KEEP)),
    sensitive: pathsInField(place.sensitive, field),
    mayBeCopy: place.mayBeCopy || (COPIES.has(field) && !place.strategy.each && !place.strategy.custom),
    managers: managersOfField(place.managers, field),
    lastApplied: isPlaceholder(place.lastApplied) ? place.lastApplied : fieldOf(place.lastApplied, field),
    declared: isPlaceholder(place.declared) ? place.declared : fieldOf(place.declared, field),
  };
}

/** The context of a list item. If the list's last-applied value is a placeholder, each item gets that placeholder. */
export function itemPlace(
  place: FieldContext,
  items: Json[],
  managers: Managers,
  lastApplied: Field,
  declared: Field,
): FieldContext {
  return {
    ...place,
    strategy: itemStrategy(place.strategy),
    sensitive: items.flatMap((item) => pathsInItem(place.sensitive, item)),
    managers,
    lastApplied: isPlaceholder(place.lastApplied) ? place.lastApplied : lastApplied,
    declared: isPlaceholder(place.declared) ? place.declared : declared,
  };
}

function isPlaceholder(value: Field): boolean {
  return value === MASK || isOmitted(value);
}

/**
 * True if someone else caused the difference in this field. `sameManifest` is true if the whole manifest is as last
 * applied.
 */
export function isDrift(
  { lastApplied, declared, managers }: FieldContext,
  live: Field,
  sameManifest: boolean,
): boolean {
  if (!equal(lastApplied, declared)) return false;
  // Nobody has written it since we did, so a webhook made the difference.
  if (live !== undefined && typeof live !== "object" && writtenOnlyByUs(managers)) return false;
  // Neither manifest names the field, so someone added it, or it is a default that follows from another change.
  if (lastApplied === undefined)
    return sameManifest || (live !== undefined && (writtenSinceByOthers(managers) || managers.some(isPerson)));
  if (isOmitted(lastApplied) || !hasPlaceholders(lastApplied)) return true;
  return live === undefined || writtenSinceByOthers(managers);
}
