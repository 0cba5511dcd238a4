// Decides what to do about one object. Whatever could lose data or make a duplicate stalls until someone consents.
import { uidOf, type KubeObject } from "../../model/object.ts";
import type { TfObject } from "../../tfplugin/values.ts";
import { NotReady } from "../../operator/errors.ts";
import { plan, type Instance, type InstancePlan } from "../plugin/resource.ts";
import { newNonce, type StateRecord } from "../record.ts";
import { configOf } from "../spec.ts";
import { argumentsDigest, isConsented, isImported, isInherited, stall, unknownOutcome, type Doubt } from "./consent.ts";
import { inputTexts } from "./secrets.ts";
import { begin, change, create, destroy, importById, importIdOf, refresh, type Reconciliation } from "./steps.ts";
import { announce, generationOf } from "../../operator/subject.ts";

const CHECK_IMPORT = "Check spec.importId, and give the arguments that the resource has.";

/** Brings the real thing in step with the arguments, and returns those. */
export async function converge(work: Reconciliation, inputs: KubeObject[]): Promise<TfObject> {
  const { store, object } = work;
  const config = await configOf(work, object, inputTexts(work.client, object, inputs));
  const unknown = unknownOutcome(work);
  // An import that has not been seen to match binds nobody, so a wrong ID can be corrected or taken out.
  if (isImported(store.record) && store.record.importId !== importIdOf(work)) await store.save({ nonce: newNonce() });
  const importId = pendingImport(work);
  if (unknown && !isConsented(work, config, unknown)) {
    if (!importId) throw stall(work, config, unknown);
    await importById(work, importId).catch((error: unknown) => {
      if (!(error instanceof NotReady)) throw error;
      throw new NotReady(
        "ImportFailed",
        stall(work, config, unknown).problems.map((one) => ({ ...one, message: error.message })),
      );
    });
  } else if (importId && !unknown) {
    // Terraform shows a plan before it changes what it imports. Only the object's own failed create needs none.
    await importById(work, importId, store.record.phase === "tainted" ? undefined : "adopted");
  }

  const insist = (doubt: Doubt): void => {
    if (!isConsented(work, config, doubt)) throw stall(work, config, doubt);
  };
  const { phase, settled, instance: known } = store.record;
  const isSameSpec = settled?.uid === uidOf(object) && settled.generation === generationOf(object);
  // What a CRD no longer has vanishes from its objects, with no new generation, and would be planned as unset.
  if (isSameSpec && settled.arguments !== argumentsDigest(work, store.record.nonce))
    insist({
      reason: "ArgumentsPruned",
      message: "Its arguments have changed though nobody edited it, so its CRD has lost a field.",
      otherwise: "Put the field back in the CRD, or change the arguments.",
      consent: "to go on without it",
    });

  const instance = await refresh(work);
  const isKept = phase === undefined && isInherited(work);
  if (phase !== "tainted") work.instance = instance;
  const next = await plan(work, phase === "tainted" ? undefined : instance, config);
  const doubt = isKept && next.action === "update" ? keptDiffers(next) : doubtAbout(next, instance, store.record);
  if (doubt) insist(doubt);
  await carryOut(work, config, next, { instance, wasKnown: known !== undefined, isSameSpec });

  // A new nonce for each generation, so that consent which was not needed after all cannot serve later.
  const nonce = isSameSpec ? store.record.nonce : newNonce();
  const now = { uid: uidOf(object), generation: generationOf(object), arguments: argumentsDigest(work, nonce) };
  await store.save({ ...store.record, nonce, phase: undefined, settled: now });
  return config;
}

function keptDiffers({ paths }: InstancePlan): Doubt {
  return {
    reason: "KeptDiffers",
    message: `An earlier object of this name left a resource, which differs from the arguments in ${paths.join(", ")}.`,
    otherwise: "Give the arguments that it had, or give this object another name.",
    consent: "to take it over and update it",
  };
}

function doubtAbout(
  { action, paths }: InstancePlan,
  instance: Instance | undefined,
  record: StateRecord,
): Doubt | undefined {
  const { phase } = record;
  const consent = "to destroy the real resource, with all its data, and create it again";
  if (phase === "tainted" && instance)
    return {
      reason: "Tainted",
      message: "Its creation failed half way, and left something behind.",
      otherwise: "If that is sound, set spec.importId to its ID.",
      consent,
    };
  if (action === "replace")
    return {
      reason: "ReplacementNeeded",
      message: `The provider cannot change ${paths.join(", ")} in place.`,
      otherwise: isImported(record) ? CHECK_IMPORT : "Undo the change.",
      consent,
    };
  if (phase !== "adopted" || action === "none") return undefined;
  if (isImported(record))
    return {
      reason: "ImportedDiffers",
      message: instance
        ? `The imported resource differs from the arguments in ${paths.join(", ")}.`
        : "The provider no longer finds the imported resource.",
      otherwise: CHECK_IMPORT,
      consent: `to ${action} it`,
    };
  return {
    reason: "AdoptedDiffers",
    message: instance
      ? `The adopted resource differs from the arguments in ${paths.join(", ")}.`
      : "The provider does not find the adopted resource.",
    otherwise: instance ? "Give the arguments that Terraform had." : "Configure the provider as it was in Terraform.",
    consent: `to ${action} it`,
  };
}

async function carryOut(
  work: Reconciliation,
  config: TfObject,
  next: InstancePlan,
  { instance, wasKnown, isSameSpec }: { instance?: Instance; wasKnown: boolean; isSameSpec: boolean },
): Promise<void> {
  if (next.action === "none") return;
  if (next.action === "update") {
    await begin(work, "Updating");
    await change(work, next);
    const cause = isSameSpec ? ", since the real resource or a Secret had changed" : "";
    return announce(
      work,
      "Normal",
      isSameSpec ? "DriftCorrected" : "Updated",
      work.redactor.redact(`Updated ${next.paths.join(", ")}${cause}.`),
    );
  }
  if (instance) {
    // Planned before anything is destroyed, since the provider may refuse it.
    const creation = await plan(work, undefined, config);
    await destroy(work, instance, "Replacing");
    await create(work, creation);
    return announce(work, "Warning", "Replaced", "The real resource was destroyed and created again, with consent.");
  }
  await begin(work, "Creating");
  if (wasKnown)
    await announce(
      work,
      "Warning",
      "Vanished",
      "The provider no longer finds the real resource, so it is created again.",
    );
  await create(work, next);
  return announce(work, "Normal", "Created", "The real resource was created.");
}

/** An ID is used once. After that the resource is the bridge's own, and is created again if it vanishes. */
function pendingImport(work: Reconciliation): string | undefined {
  const { instance, phase, importId: used } = work.store.record;
  const importId = importIdOf(work);
  return phase === "creating" || (importId !== used && (!instance || phase === "tainted")) ? importId : undefined;
}
