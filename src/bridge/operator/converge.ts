// Brings one real resource in step with its object. What could lose data or make a duplicate needs consent.
import { shortNameOf } from "../../model/bridged.ts";
import { digestOf } from "../../model/digest.ts";
import { sameKind } from "../../model/kinds.ts";
import { uidOf } from "../../model/object.ts";
import { NotReady } from "../../operator/errors.ts";
import { overlap } from "../../operator/references.ts";
import { announce, generationOf, type ReconcileOutcome } from "../../operator/subject.ts";
import type { TfObject } from "../../tfplugin/values.ts";
import { ProviderError } from "../plugin/provider.ts";
import { fromStored, read, type Instance } from "../plugin/resource.ts";
import { jsonText } from "../plugin/values.ts";
import { newNonce, openRecord, type StateRecord } from "../record.ts";
import { importIdOf, type Arguments } from "../spec.ts";
import {
  argumentsDigest,
  isConsented,
  isImported,
  requireConsent,
  stall,
  unknownOutcome,
  type Question,
} from "./consent.ts";
import { decide, recordedResource, type Decision } from "./decide.ts";
import { targetsOf } from "./graph.ts";
import { replace } from "./replace.ts";
import { begin, create, importById, isAbsenceCredible, refresh, sensitiveField, update } from "./steps.ts";
import type { ReconcileWork } from "./work.ts";

/** After this many corrections in a row by the same action, the object says so, and the corrections are no longer announced one by one. */
const REPEATED_CORRECTIONS = 3;

export const UP_TO_DATE: ReconcileOutcome = {
  state: "ready",
  reason: "UpToDate",
  message: "The real resource matches the arguments.",
};

// A field that a CRD no longer has vanishes from its objects, with no new generation, and would be planned as unset.
const ARGUMENTS_PRUNED: Question = {
  reason: "ArgumentsPruned",
  message: "Its arguments have changed though nobody edited it, so its CRD has lost a field.",
  otherwise: "Put the field back in the CRD, or change the arguments.",
  consent: "to go on without it",
};

export async function converge(work: ReconcileWork, args: Arguments): Promise<ReconcileOutcome> {
  const { store, object, history } = work;
  const { config } = args;
  await importIfAsked(work, config);
  const { settled } = store.record;
  const isSameSpec = settled?.uid === uidOf(object) && settled.generation === generationOf(object);
  if (isSameSpec && settled.arguments !== argumentsDigest(object, store.record.nonce))
    requireConsent(work, config, ARGUMENTS_PRUNED);

  const found = await refresh(work);
  if (store.record.phase !== "tainted") work.instance = found;
  const decision = await decide(work, args, found, isAbsenceCredible(work));
  const { action, question, isAnswered } = decision;
  // So that the object can still be deleted after a restart.
  if (question?.reason === "Vanished" && history.isSeen) await store.save({ ...store.record, expectedGone: true });
  if (question && !isAnswered && action !== "replace") requireConsent(work, config, question);
  if (action === "create" && store.record.instance) await requireTargetsExist(work);

  const digest = digestOf([generationOf(object), jsonText(config, work.resource.type)]);
  const isCorrection = action !== "none" && digest === history.config;
  const corrections = isCorrection ? 1 + (action === history.action ? history.corrections : 0) : 0;
  await carryOut(work, args, decision, found, { isSameSpec, corrections });
  Object.assign(history, { config: digest, action, corrections });

  // A new nonce for each generation, so that consent which was not needed after all cannot serve later.
  const nonce = isSameSpec ? store.record.nonce : newNonce();
  // An ignored argument keeps its old value, and so stays as sensitive as that was.
  const kept = (store.record.sensitive ?? []).filter((path) => args.ignored.some((one) => overlap(one, path)));
  work.secretPaths = [...kept, ...args.secretPaths];
  await store.save({
    ...store.record,
    nonce,
    phase: undefined,
    previous: undefined,
    sensitive: sensitiveField(work.secretPaths),
    settled: { uid: uidOf(object), generation: generationOf(object), arguments: argumentsDigest(object, nonce) },
  });
  return corrections < REPEATED_CORRECTIONS ? UP_TO_DATE : correctedEveryTime(work, decision);
}

/**
 * Throws `NotReady` if a real resource that this object refers to has vanished. Resources often vanish together, and the
 * referenced object stays ready until it is next reconciled. A create with its old ID would fail, and a provider may
 * retry that for many minutes. A read that fails here is reported when the referenced object is reconciled.
 */
async function requireTargetsExist({ bridge, client, object, provider, redactor }: ReconcileWork): Promise<void> {
  for (const target of targetsOf(object)) {
    const kind = bridge.kinds.find((one) => sameKind(one, target));
    if (!kind) continue;
    const { instance, sensitive } = (await openRecord(client, bridge, kind, target.name)).record;
    if (!instance) continue;
    const caller = { provider, resource: provider.resourceType(kind.typeName), redactor, secretPaths: sensitive };
    try {
      if (await read(caller, await fromStored(caller, instance))) continue;
    } catch (error) {
      if (error instanceof ProviderError) continue;
      throw error;
    } finally {
      client.operation.restartTimeout();
    }
    bridge.wake(shortNameOf(target));
    throw new NotReady("ReferenceNotReady", {
      message: `It has vanished, and waits for ${shortNameOf(target)}, which has vanished too.`,
    });
  }
}

function correctedEveryTime({ redactor }: ReconcileWork, { action, paths }: Decision): ReconcileOutcome {
  const done = { none: "", create: "created again", update: "updated", replace: "replaced" }[action];
  const message =
    action === "create"
      ? `The real resource is ${done} in every pass.\nFind what keeps removing or changing it.`
      : `The real resource is ${done} in every pass, since ${paths.join(", ")} keeps differing from the arguments.\nWrite the value as the provider reports it. If something else should set it, name it in spec.ignoreChanges.`;
  return { state: "ready", reason: "CorrectedEveryPass", message: redactor.redact(message) };
}

async function importIfAsked(work: ReconcileWork, config: TfObject): Promise<void> {
  const { store, object } = work;
  const unknown = unknownOutcome(work);
  // An import that has not matched the arguments binds nobody, so a wrong ID can be corrected or taken out.
  if (isImported(store.record) && store.record.importId !== importIdOf(object)) await store.save({ nonce: newNonce() });
  const importId = pendingImport(store.record, importIdOf(object));
  if (unknown && !isConsented(work, config, unknown)) {
    if (!importId) throw stall(work, config, unknown);
    await importById(work, importId).catch((error: unknown) => {
      if (!(error instanceof NotReady)) throw error;
      const { problems } = stall(work, config, unknown);
      throw new NotReady(
        "ImportFailed",
        problems.map((one) => ({ ...one, message: error.message })),
      );
    });
  } else if (importId && !unknown) {
    // Terraform shows a plan before it changes what it imports. Only the object's own failed create needs none.
    await importById(work, importId, store.record.phase === "tainted" ? undefined : "adopted");
  }
}

/** The ID to import now, if any. An ID is used once: after that the resource is the bridge's own. */
export function pendingImport(
  { instance, phase, importId: used }: StateRecord,
  importId: string | undefined,
): string | undefined {
  return phase === "creating" || (importId !== used && (!instance || phase === "tainted")) ? importId : undefined;
}

async function carryOut(
  work: ReconcileWork,
  args: Arguments,
  decision: Decision,
  found: Instance | undefined,
  { isSameSpec, corrections }: { isSameSpec: boolean; corrections: number },
): Promise<void> {
  const { action, plan, paths } = decision;
  async function report(type: "Normal" | "Warning", reason: string, message: string): Promise<void> {
    if (corrections <= REPEATED_CORRECTIONS || action !== "update")
      await announce(work, type, reason, work.redactor.redact(message));
  }
  if (action === "none") return;
  if (action === "update") {
    await begin(work, "Updating");
    await update(work, plan);
    const updated = `Updated ${paths.join(", ")}`;
    if (!isSameSpec) return report("Normal", "Updated", `${updated}.`);
    if (corrections > 0) return report("Normal", "DriftCorrected", `${updated}, since the real resource had changed.`);
    if (work.history.config)
      return report("Normal", "Updated", `${updated}, since a Secret or a reference had changed.`);
    return report(
      "Normal",
      "DriftCorrected",
      `${updated}, since the real resource, a Secret or a reference had changed.`,
    );
  }
  if (found) {
    await replace(work, args, decision, found);
    const why = decision.isAnswered ? "as spec.replacePolicy allows" : "with consent";
    return report("Warning", "Replaced", `The real resource was destroyed and created again, ${why}.`);
  }
  await begin(work, "Creating");
  if (work.store.record.instance)
    await report(
      "Warning",
      "Vanished",
      `The provider no longer finds ${recordedResource(work)}, so it is created again.`,
    );
  await create(work, plan);
  return report("Normal", "Created", "The real resource was created.");
}
