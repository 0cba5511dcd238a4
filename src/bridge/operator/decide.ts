// Decides what to do about one real resource, and whether to ask first. It changes nothing, so `bridge plan` shares it.
import { attributesOf } from "../attributes.ts";
import { plan, type Instance, type InstancePlan } from "../plugin/resource.ts";
import { isTfObject } from "../../tfplugin/values.ts";
import { parseJson } from "../../model/json.ts";
import { valueFromJson } from "../plugin/values.ts";
import type { StateRecord } from "../record.ts";
import { replacePolicyOf, type Arguments } from "../spec.ts";
import { isImported, isUnconfirmed, type Managed, type Question } from "./consent.ts";

export interface Decision {
  action: "none" | "create" | "update" | "replace";
  /** The plan to apply. For a replacement, it is the plan of the create. */
  plan: InstancePlan;
  /** The arguments that change, or for a replacement those that force it. */
  paths: string[];
  /** Why the action is not a matter of course. */
  question?: Question;
  /** True if `spec.replacePolicy: Always` has answered the question. */
  isAnswered: boolean;
}

const CHECK_IMPORT = "Check spec.importId, and give the arguments that the resource has.";
const DESTROY = "to destroy the real resource, with all its data, and create it again";

/** `found` is the resource as the provider has just read it. `isSeen` says that this bridge has found it before. */
export async function decide(
  managed: Managed,
  { config, ignored }: Arguments,
  found: Instance | undefined,
  isSeen: boolean,
): Promise<Decision> {
  const { record } = managed.store;
  const isTainted = record.phase === "tainted";
  const first = await plan(managed, isTainted ? undefined : found, config, ignored);
  const { paths } = first;
  const action = !found ? "create" : first.action === "none" || first.action === "update" ? first.action : "replace";
  // The create is planned before anything is destroyed, since the provider may refuse it.
  const next = first.action === "replace" ? await plan(managed, undefined, config) : first;

  const policy = replacePolicyOf(managed.object);
  const makesAnother = action === "replace" || (action === "create" && record.instance !== undefined);
  const question =
    makesAnother && policy === "Never"
      ? refusal(managed, action, paths)
      : questionAbout(managed, action, paths, isSeen);
  // The policy speaks for the object's own resource, and not for one that may be someone else's.
  return {
    action,
    plan: next,
    paths,
    question,
    isAnswered: makesAnother && policy === "Always" && !isUnconfirmed(managed),
  };
}

function questionAbout(
  managed: Managed,
  action: Decision["action"],
  paths: string[],
  isSeen: boolean,
): Question | undefined {
  const { record } = managed.store;
  if (action === "none") return undefined;
  if (action === "replace") return replacementQuestion(record, paths);
  if (record.phase === "adopted") return adoptionQuestion(record, action, paths);
  // Consent to an interrupted create is consent to a create.
  if (action === "create")
    return record.instance && record.phase !== "creating" && !isSeen
      ? notFound(managed, "to create it again")
      : undefined;
  if (record.phase !== undefined || !isUnconfirmed(managed)) return undefined;
  return {
    reason: "KeptDiffers",
    message: `An earlier object of this name left a resource, which differs from the arguments in ${paths.join(", ")}.`,
    otherwise: "Give the arguments that it had, or give this object another name.",
    consent: "to take it over and update it",
  };
}

function replacementQuestion(record: StateRecord, paths: string[]): Question {
  if (record.phase === "tainted")
    return {
      reason: "Tainted",
      message: "Its creation failed half way, and left something behind.",
      otherwise: "If that is sound, set spec.importId to its ID.",
      consent: DESTROY,
    };
  return {
    reason: "ReplacementNeeded",
    message: `The provider cannot change ${paths.join(", ")} in place.`,
    otherwise: isImported(record) ? CHECK_IMPORT : "Undo the change.",
    consent: DESTROY,
  };
}

function adoptionQuestion(record: StateRecord, action: "create" | "update", paths: string[]): Question {
  const isFound = action === "update";
  if (isImported(record))
    return {
      reason: "ImportedDiffers",
      message: isFound
        ? `The imported resource differs from the arguments in ${paths.join(", ")}.`
        : "The provider no longer finds the imported resource.",
      otherwise: CHECK_IMPORT,
      consent: `to ${action} it`,
    };
  return {
    reason: "AdoptedDiffers",
    message: isFound
      ? `The adopted resource differs from the arguments in ${paths.join(", ")}.`
      : "The provider does not find the adopted resource.",
    otherwise: isFound ? "Give the arguments that Terraform had." : "Configure the provider as it was in Terraform.",
    consent: `to ${action} it`,
  };
}

/** With the credentials of another account, or the address of another server, every resource seems to be gone. */
export function notFound(managed: Managed, consent: string): Question {
  return {
    reason: "NotFound",
    message: `The provider does not find ${recordedResource(managed)}, and has not found it since the bridge started.`,
    otherwise: "Check that the bridge has the right account, region and server.",
    consent: `if it is really gone, ${consent}`,
  };
}

function refusal(managed: Managed, action: Decision["action"], paths: string[]): Question {
  const otherwise = "Delete the object, or change spec.replacePolicy.";
  if (action === "create")
    return {
      reason: "Vanished",
      message: `The provider no longer finds ${recordedResource(managed)}, and spec.replacePolicy is Never.`,
      otherwise,
    };
  const question = replacementQuestion(managed.store.record, paths);
  return {
    reason: question.reason,
    message: `${question.message} It is not replaced, since spec.replacePolicy is Never.`,
    otherwise: `${question.otherwise} Or delete the object, or change spec.replacePolicy.`,
  };
}

/**
 * "the real resource vpc-0a1", or without the ID if that is sensitive. Only a missing resource is named so: the ID of a
 * type such as `random_id` is its secret value.
 */
export function recordedResource({ store, resource, secretPaths = [], redactor }: Managed): string {
  const state = valueFromJson(parseJson(store.record.instance?.attributes ?? "{}"));
  const id = attributesOf(resource, isTfObject(state) ? state : {}, secretPaths)(["id"]);
  const text = "value" in id && !id.isSensitive && typeof id.value === "string" ? id.value : "";
  return redactor.redact(`the real resource ${text.slice(0, 300)}`).trim();
}
