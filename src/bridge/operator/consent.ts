// The questions with which an object stalls, and the tokens with which someone answers them.
import { sortKeys, objectAt, stringAt, stringifyJson } from "../../model/json.ts";
import { annotationOf, uidOf, type KubeObject } from "../../model/object.ts";
import { Stalled } from "../../operator/errors.ts";
import { HAS_RECORD_ANNOTATION } from "../../operator/names.ts";
import type { TfObject } from "../../tfplugin/values.ts";
import type { ResourceCaller } from "../plugin/resource.ts";
import { jsonText } from "../plugin/values.ts";
import { keyedDigest, type RecordStore, type StateRecord } from "../record.ts";

/** One object with its record and its provider: all that is needed to plan for it. */
export interface Managed extends ResourceCaller {
  object: KubeObject;
  store: RecordStore;
}

/** Something that could lose data or make a duplicate, so the bridge asks before it goes on. */
export interface Question {
  reason: string;
  message: string;
  /** The way out that needs no consent. */
  otherwise: string;
  /** What consent does, as in "to create it". Undefined if consent cannot help. */
  consent?: string;
  /** What the token stands for, if not for `message`. */
  scope?: string;
}

export const IMPORT = "If it exists, set spec.importId to its ID.";

/** The question to ask if a real resource may exist that the record does not describe. */
export function unknownOutcome({ store, object }: Managed): Question | undefined {
  const rest = { otherwise: IMPORT, consent: "to create it" };
  if (store.record.phase === "creating")
    return {
      reason: "CreateInterrupted",
      message: "A create was started and its outcome was not recorded, so the real resource may exist.",
      ...rest,
    };
  const hadRecord =
    (stringAt(object, "status", "record", "uid") ?? annotationOf(object, HAS_RECORD_ANNOTATION)) !== undefined;
  if (store.uid !== undefined || !hadRecord) return undefined;
  return {
    reason: "RecordMissing",
    message: `It had a record, but there is no Secret ${store.location}: it was deleted, or --state-namespace has changed.`,
    ...rest,
  };
}

export function argumentsDigest(object: KubeObject, nonce: string): string {
  return keyedDigest(nonce, stringifyJson(sortKeys(objectAt(object, "spec", "arguments"))));
}

/**
 * True if the recorded resource is not known to be the one that this object means: it comes from Terraform, an import
 * or an earlier object of this name, and has not matched this object's arguments yet.
 */
export function isUnconfirmed({ store, object }: Managed): boolean {
  const { phase, settled, nonce } = store.record;
  if (!settled) return phase === "adopted";
  return settled.uid !== uidOf(object) && settled.arguments !== argumentsDigest(object, nonce);
}

/** True if the resource is the one that `importId` names, and has not matched the arguments yet. */
export function isImported({ phase, importId }: StateRecord): boolean {
  return phase === "adopted" && importId !== undefined;
}

/** A token stands for one question about one set of arguments, until the nonce is renewed. A deletion has no arguments. */
function tokenFor({ store, object, resource }: Managed, config: TfObject | null, question: Question): string {
  const { reason, message, scope = message } = question;
  // With no record there is no nonce. The UID of the lost record, or of a restored object, never comes again either.
  if (store.uid === undefined)
    return `ok-${keyedDigest(stringAt(object, "status", "record", "uid") ?? uidOf(object), reason)}`;
  return `ok-${keyedDigest(store.record.nonce, [reason, scope, jsonText(config, resource.type)].join("\n"))}`;
}

export function isConsented(managed: Managed, config: TfObject | null, question: Question): boolean {
  const given = stringAt(managed.object, "spec", "consent");
  return question.consent !== undefined && given === tokenFor(managed, config, question);
}

/** The error that shows the question, and both ways out. */
export function stall(managed: Managed, config: TfObject | null, question: Question): Stalled {
  const { reason, message, otherwise, consent } = question;
  const next = consent
    ? `${otherwise} Or, ${consent}, set spec.consent to ${tokenFor(managed, config, question)}.`
    : otherwise;
  return new Stalled(reason, { message: managed.redactor.redact(message), next });
}

/** Stalls the object unless `spec.consent` answers the question. */
export function requireConsent(managed: Managed, config: TfObject | null, question: Question): void {
  if (!isConsented(managed, config, question)) throw stall(managed, config, question);
}
