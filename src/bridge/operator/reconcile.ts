// One reconcile of one object: read it, act on it, and report the outcome in its status.
import { isConflict } from "../../kube/api-error.ts";
import type { Client } from "../../kube/client.ts";
import { getObject, patchObject } from "../../kube/objects.ts";
import { shortNameOf } from "../../model/bridged.ts";
import { listAt, stringAt, type JsonObject } from "../../model/json.ts";
import { destroysResource } from "../../model/kinds.ts";
import { annotationOf, idOf, isTerminating, uidOf } from "../../model/object.ts";
import { NotReady, Stalled } from "../../operator/errors.ts";
import { errorText } from "../../operator/log.ts";
import { HAS_RECORD_ANNOTATION, type BridgedKind } from "../../operator/names.ts";
import {
  announce,
  hasFinalizer,
  setFinalizer,
  setStatus,
  type ReconcileOutcome,
  type Subject,
} from "../../operator/subject.ts";
import { conditionOf } from "../../readiness/verdict.ts";
import { ProviderError } from "../plugin/provider.ts";
import { isBlank, openRecord } from "../record.ts";
import { argumentsOf, pausedBy, type Arguments } from "../spec.ts";
import { isImported } from "./consent.ts";
import { converge, UP_TO_DATE } from "./converge.ts";
import { finalize, goesWithItsCrd } from "./finalize.ts";
import { targetsOf } from "./graph.ts";
import {
  inputsOf,
  observedStatus,
  readInputObjects,
  recordedAttributes,
  refuseCycle,
  requireReadyTargets,
} from "./inputs.ts";
import { publish } from "./outputs.ts";
import type { Steady } from "./steady.ts";
import { Postponed, UnconfirmedAbsence } from "./steps.ts";
import { startWork, type Bridge, type ReconcileWork } from "./work.ts";

/** An error that came this soon is not shown before a new provider has confirmed it. A slower one is worth seeing. */
const QUICK_ERROR = 5000;
/** Waiting for another object is the usual order of things. Warnings about it would clutter later diagnoses. */
const WAITS = ["SecretMissing", "ReferenceNotReady", "WaitingForDependents", "Paused"];

export interface ReconcileResult {
  state: ReconcileOutcome["state"] | "gone";
  steady?: Steady;
  /** The record was written, so the attributes that other objects refer to may have changed. */
  hasChanged?: boolean;
}

/** What a reconcile has got so far, for the report at its end. */
interface ReconcileProgress {
  subject?: Subject;
  work?: ReconcileWork;
  args?: Arguments;
  /** Fields for the status, beside the conditions. */
  status: JsonObject;
}

export async function reconcile(
  bridge: Bridge,
  client: Client,
  kind: BridgedKind,
  name: string,
): Promise<ReconcileResult> {
  const id = { group: kind.group, kind: kind.kind, namespace: bridge.namespace, name };
  const history = bridge.historyOf(shortNameOf(id));
  const started = client.operation.clock.now();
  const progress: ReconcileProgress = { status: {} };
  const again = async (): Promise<ReconcileResult> => {
    client.operation.restartTimeout();
    return { ...(await reconcile(bridge, client, kind, name)), hasChanged: true };
  };
  let outcome: ReconcileOutcome | undefined;
  try {
    outcome = await act(bridge, client, kind, name, progress);
    history.confirmed.delete("error");
  } catch (error) {
    if (error instanceof Postponed || isConflict(error))
      return { state: "reconciling", hasChanged: progress.work?.store.hasChanged };
    outcome = outcomeOf(error, client);
    // A provider whose login has expired gives errors, or finds nothing. So a new process gets the next try.
    const doubt = error instanceof UnconfirmedAbsence ? "gone" : error instanceof ProviderError ? "error" : undefined;
    if (doubt && !history.confirmed.has(doubt)) {
      history.confirmed.add(doubt);
      history.providerSince = started;
      const phase = progress.work?.store.record.phase;
      const isHarmless =
        phase !== "creating" && phase !== "tainted" && client.operation.clock.now() - started < QUICK_ERROR;
      if (doubt === "gone" || isHarmless) return again();
    }
  }
  if (!outcome) return { state: "gone" };

  client.operation.restartTimeout();
  try {
    const { subject, work, args } = progress;
    if (subject) outcome = await report(subject, outcome, progress);
    else bridge.log({ object: id, ...outcome });
    const hasChanged = work?.store.hasChanged;
    const instance = outcome.reason === UP_TO_DATE.reason && !hasChanged ? work?.instance : undefined;
    return { state: outcome.state, hasChanged, steady: args && instance && { args, instance } };
  } catch (error) {
    bridge.log({ object: id, reason: "StatusFailed", message: errorText(error, client.operation.redactor) });
    return { state: "reconciling" };
  }
}

/** Undefined if the object is gone or has been let go. It is read afresh: a cached copy could hold withdrawn consent. */
async function act(
  bridge: Bridge,
  client: Client,
  kind: BridgedKind,
  name: string,
  progress: ReconcileProgress,
): Promise<ReconcileOutcome | undefined> {
  const object = await getObject(client, kind, { namespace: bridge.namespace, name });
  if (!object) {
    const store = await openRecord(client, bridge, kind, name);
    if (isBlank(store.record)) await store.remove();
    return undefined;
  }
  const subject = (progress.subject = { client, kind, object, log: bridge.log });
  const { providerSince } = bridge.historyOf(shortNameOf(idOf(object)));
  const withProvider = <T>(step: (work: ReconcileWork) => Promise<T>): Promise<T> =>
    bridge.supervisor.use(async (provider) => {
      client.operation.restartTimeout();
      return step((progress.work = await startWork(bridge, subject, provider)));
    }, providerSince);

  const pause = pausedBy(object);
  if (pause)
    return { state: "reconciling", reason: "Paused", message: `Nothing is done while it has the annotation ${pause}.` };
  if (isTerminating(object)) {
    if (!hasFinalizer(object)) return undefined;
    if (destroysResource(object) && !(await goesWithItsCrd(subject))) await withProvider(finalize);
    else await announce(subject, "Normal", "Kept", "The real resource and its record are kept.");
    await setFinalizer(subject, false);
    return undefined;
  }

  // Under Keep there is nothing to do at the end, so nothing waits for a bridge that may be gone.
  await setFinalizer(subject, destroysResource(object));
  Object.assign(progress.status, observedStatus(new Map()));
  const sources = await readInputObjects(client, object);
  Object.assign(progress.status, observedStatus(sources));
  await refuseCycle(client, bridge.graph, object, sources);
  requireReadyTargets(object, sources);
  const outcome = await withProvider(async (work) => {
    const inputs = await inputsOf(client, object, sources, recordedAttributes(client, work.provider, bridge));
    return converge(work, (progress.args = await argumentsOf(work, object, inputs)));
  });
  const dependsOn = targetsOf(object).map(shortNameOf);
  progress.status.dependsOn = dependsOn.length > 0 ? dependsOn : undefined;
  return outcome;
}

function outcomeOf(error: unknown, { operation: { redactor } }: Client): ReconcileOutcome {
  return {
    state: error instanceof Stalled ? "stalled" : "reconciling",
    reason: error instanceof NotReady ? error.reason : "Error",
    message: errorText(error, redactor),
  };
}

/** Publishes the attributes, and writes the status and the Events. Returns the outcome, which publishing may spoil. */
async function report(
  subject: Subject,
  given: ReconcileOutcome,
  { work, status }: ReconcileProgress,
): Promise<ReconcileOutcome> {
  let outcome = given;
  if (listAt(subject.object, "spec", "outputs").length === 0) status.outputs = undefined;
  if (work) {
    await noteRecord(work, status);
    // Pods need the Secret even while the object is stalled, but not that of what may be someone else's resource.
    if (work.instance && !isTerminating(work.object) && !isImported(work.store.record))
      await publish(work, work.instance.state, status).catch((error: unknown) => {
        if (given.state === "ready") outcome = outcomeOf(error, work.client);
      });
    for (const warning of work.warnings)
      if (!work.history.warnings.has(warning)) await announce(work, "Warning", "ProviderWarning", warning);
    work.history.warnings = work.warnings;
    if (outcome === UP_TO_DATE && work.warnings.size > 0)
      outcome = { ...outcome, message: [outcome.message, ...work.warnings].join(" ").slice(0, 2000) };
  }
  const lastReason = stringAt(conditionOf(subject.object, "Ready"), "reason");
  const isNews = await setStatus(subject, outcome, status);
  const isWait = WAITS.includes(outcome.reason);
  // The message of a wait changes with each object that it no longer waits for.
  if (isNews && outcome.reason !== UP_TO_DATE.reason && !(isWait && outcome.reason === lastReason))
    await announce(subject, isWait ? "Normal" : "Warning", outcome.reason, outcome.message);
  else subject.log({ object: idOf(subject.object), ...outcome, isRoutine: !isNews || isWait });
  return outcome;
}

/** The status and an annotation say that the object has a record, so that its loss is not taken for a new object. */
async function noteRecord({ client, kind, object, store }: ReconcileWork, status: JsonObject): Promise<void> {
  if (store.uid === undefined) return;
  const hasRecord = !isBlank(store.record);
  status.record = hasRecord ? { secret: store.location, uid: store.uid } : undefined;
  if (!hasRecord) status.outputs = undefined;
  if (hasRecord === (annotationOf(object, HAS_RECORD_ANNOTATION) !== undefined)) return;
  const annotations = { [HAS_RECORD_ANNOTATION]: hasRecord ? "true" : null };
  await patchObject(client, kind, idOf(object), { metadata: { uid: uidOf(object), annotations } });
}
