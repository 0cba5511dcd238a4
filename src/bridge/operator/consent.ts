// Why an object stalls until someone agrees, and the token with which they do.
import { sortKeys, stringAt, stringifyJson } from "../../model/json.ts";
import { uidOf } from "../../model/object.ts";
import type { TfObject } from "../../tfplugin/values.ts";
import { Stalled } from "../../operator/errors.ts";
import { jsonText } from "../plugin/values.ts";
import { keyedDigest, type StateRecord } from "../record.ts";
import { argumentsOf } from "../spec.ts";
import { type Reconciliation } from "./steps.ts";

/** Something that stalls an object, and what consent to it would do. */
export interface Doubt {
  reason: string;
  message: string;
  /** The other way out, to be followed by "Or, ...". */
  otherwise: string;
  consent: string;
}

export const IMPORT = "If it exists, set spec.importId to its ID.";

/** Whether something may exist that the record does not describe. */
export function unknownOutcome({ store, object }: Reconciliation): Doubt | undefined {
  const rest = { otherwise: IMPORT, consent: "to create it" };
  if (store.record.phase === "creating")
    return {
      reason: "CreateInterrupted",
      message: "A create was started and its outcome was not recorded, so the real resource may exist.",
      ...rest,
    };
  if (store.uid !== undefined || stringAt(object, "status", "record", "uid") === undefined) return undefined;
  return {
    reason: "RecordMissing",
    message: `It had a record, but there is no Secret ${store.location}: it was deleted, or --state-namespace has changed.`,
    ...rest,
  };
}

export function argumentsDigest({ object }: Reconciliation, nonce: string): string {
  return keyedDigest(nonce, stringifyJson(sortKeys(argumentsOf(object))));
}

/** Whether the resource comes from Terraform, an import or an earlier object of this name, and is not known to be the one meant. */
export function isInherited(work: Reconciliation): boolean {
  const { phase, settled, nonce } = work.store.record;
  if (!settled) return phase === "adopted";
  return settled.uid !== uidOf(work.object) && settled.arguments !== argumentsDigest(work, nonce);
}

/** Whether the resource is the one that `importId` names, and has not been seen to match the arguments. */
export function isImported({ phase, importId }: StateRecord): boolean {
  return phase === "adopted" && importId !== undefined;
}

/** It stands for this doubt about these arguments, until the nonce is renewed. */
function tokenFor({ store, object, resource }: Reconciliation, config: TfObject, { reason, message }: Doubt): string {
  // With no record there is no nonce. The lost record's UID is as good, since the next one has another.
  if (store.uid === undefined) return `ok-${keyedDigest(stringAt(object, "status", "record", "uid") ?? "", reason)}`;
  return `ok-${keyedDigest(store.record.nonce, [reason, message, jsonText(config, resource.type)].join("\n"))}`;
}

export function isConsented(work: Reconciliation, config: TfObject, doubt: Doubt): boolean {
  return stringAt(work.object, "spec", "consent") === tokenFor(work, config, doubt);
}

export function stall(work: Reconciliation, config: TfObject, doubt: Doubt): Stalled {
  const next = `${doubt.otherwise} Or, ${doubt.consent}, set spec.consent to ${tokenFor(work, config, doubt)}.`;
  return new Stalled(doubt.reason, { message: work.redactor.redact(doubt.message), next });
}
