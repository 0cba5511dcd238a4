import { at, scalarsOf, type Json, type Scalar } from "../model/json.ts";
import type { Manifest } from "../model/manifest.ts";
import { stackOf } from "../model/marks.ts";
import type { KubeObject } from "../model/object.ts";
import { addNames } from "../redact/copies.ts";
import { createRedactor, MASK, SHORTEST_IN_TEXT, type Redactor } from "../redact/redactor.ts";
import { readAnnotations } from "./annotation.ts";
import { strategyOf } from "./kind-strategies.ts";
import type { Masks } from "./masks.ts";
import { withoutBookkeeping } from "./metadata.ts";
import { kubectlLastApplied } from "./other-tools.ts";
import type { Place } from "./place.ts";
import { isOmitted, omitted, withPlaceholders } from "./placeholders.ts";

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

/** The texts of a live object that neither a manifest nor the server is known to have put there. */
export function foreignTexts(live: KubeObject, manifest: Manifest): Scalar[] {
  const ours = new Set(scalarsOf([manifest.object, ...readAnnotations(live).map(({ content }) => content)]));
  return scalarsOf({ ...withoutBookkeeping(live, []), status: undefined }).filter(
    (value) =>
      typeof value === "string" && value.length >= SHORTEST_IN_TEXT && !ours.has(value) && !SERVER_VALUES.has(value),
  );
}

/** Decides how each value and key of one object is shown. */
export interface Display {
  value: (value: Scalar, place: Place, isChanging: boolean) => Scalar;
  /** For a value at a sensitive path. */
  sensitive: (value: Json) => Scalar;
  isSecretKey: (key: string) => boolean;
  /** Whether the last-applied annotation holds the digest of this very value, in place of the value. */
  wasApplied: (value: Json | undefined) => boolean;
}

export interface Evidence {
  live?: KubeObject;
  /** The result of the merge, or the server's answer to a dry run of it. */
  desired?: KubeObject;
  manifest?: Manifest;
  redactor: Redactor;
  /** Masks known secrets and shows all else. It tells where secrets are, and is not fit to print. */
  onlySecrets?: boolean;
}

/** A value is shown only if it is known to be harmless: a manifest holds or held it, or it is no free text. */
export function displayFor(object: KubeObject, masks: Masks, evidence: Evidence): Display {
  const { live, desired, manifest, redactor, onlySecrets } = evidence;
  const secrets = createRedactor();
  secrets.include(redactor);
  secrets.add([...masks.values]);
  addNames(object, secrets);
  const openIn = (value: Json | undefined): Scalar[] =>
    scalarsOf(withPlaceholders(value ?? null, masks, strategyOf(object), object));
  const stored = live ? readAnnotations(live) : [];
  // kubectl's annotation was the object's manifest only if it is being adopted. Later it is another writer's.
  const adopted = live && !stackOf(live) && desired && stackOf(desired) ? kubectlLastApplied(live) : undefined;
  const identity = [object.apiVersion, object.kind, object.metadata.name, at(object, "metadata", "namespace") ?? ""];
  const written = new Set([...scalarsOf(identity), ...openIn(manifest?.object ?? (live ? undefined : desired))]);
  const applied = new Set([adopted, ...stored.map(({ content }) => content.object)].flatMap(openIn));
  const hasDigests = [...applied].some(isOmitted);
  const wasApplied = (value: Json | undefined): boolean =>
    hasDigests && value !== undefined && applied.has(omitted(value));
  // In another API version, a sensitive value may stand anywhere.
  const isConverted = stored.some(
    ({ content, sensitive }) => sensitive.length > 0 && at(content, "object", "apiVersion") !== object.apiVersion,
  );

  function isHarmless(value: Scalar, place: Place, isChanging: boolean): boolean {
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
      // The loader has marked the copies in a manifest. An image that it left open only shares its tag with a Secret.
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
