// One object during one reconcile: its finalizer, its status and its events.
import { randomBytes } from "node:crypto";
import type { Client } from "../kube/client.ts";
import { createObject, patchObject, patchStatus } from "../kube/objects.ts";
import { equal, numberAt, objectAt, stringAt, stringsAt, type Json, type JsonObject } from "../model/json.ts";
import { idOf, uidOf, versionOf, type KubeObject } from "../model/object.ts";
import type { Resource } from "../model/resource.ts";
import { conditionOf } from "../readiness/verdict.ts";
import { FINALIZER } from "./names.ts";
import type { Log } from "./log.ts";

export interface Subject {
  client: Client;
  kind: Pick<Resource, "group" | "apiVersion" | "plural">;
  /** As last read or written. */
  object: KubeObject;
  log: Log;
}

export interface ReconcileOutcome {
  state: "ready" | "reconciling" | "stalled";
  reason: string;
  message: string;
}

const EVENTS = { apiVersion: "v1", plural: "events" };

export const generationOf = (object: KubeObject): number => numberAt(object.metadata, "generation") ?? 0;
export const isObserved = (object: KubeObject): boolean =>
  numberAt(object, "status", "observedGeneration") === generationOf(object);
export const hasFinalizer = (object: KubeObject): boolean =>
  stringsAt(object.metadata, "finalizers").includes(FINALIZER);
const timestamp = ({ operation: { clock } }: Client): string =>
  new Date(clock.now()).toISOString().replace(/\.\d+/, "");

export async function setFinalizer(subject: Subject, wanted: boolean): Promise<void> {
  const { client, kind, object } = subject;
  if (hasFinalizer(object) === wanted) return;
  const others = stringsAt(object.metadata, "finalizers").filter((one) => one !== FINALIZER);
  const metadata = { resourceVersion: versionOf(object), finalizers: wanted ? [...others, FINALIZER] : others };
  subject.object = await patchObject(client, kind, idOf(object), { metadata });
}

/** A condition about the object's present generation. Its time is kept unless its status changes. */
export function newCondition(
  { client, object }: Subject,
  type: string,
  status: "True" | "False" | "Unknown",
  { reason, message }: Omit<ReconcileOutcome, "state">,
): JsonObject {
  const old = conditionOf(object, type);
  const lastTransitionTime = old?.status === status ? old.lastTransitionTime : timestamp(client);
  return { type, status, reason, message, observedGeneration: generationOf(object), lastTransitionTime };
}

/** The conditions for an outcome, as kstatus reads them. `notReady` is the status of Ready for any other than ready. */
export function conditionsFor(
  subject: Subject,
  outcome: ReconcileOutcome,
  notReady: "False" | "Unknown" = "False",
): JsonObject[] {
  if (outcome.state === "ready") return [newCondition(subject, "Ready", "True", outcome)];
  const type = outcome.state === "stalled" ? "Stalled" : "Reconciling";
  return [newCondition(subject, "Ready", notReady, outcome), newCondition(subject, type, "True", outcome)];
}

/** Writes the status, with `facts` on top of what it holds. Returns whether the outcome is news. */
export async function setStatus(
  subject: Subject,
  outcome: ReconcileOutcome,
  facts?: JsonObject,
  conditions: Json[] = conditionsFor(subject, outcome),
): Promise<boolean> {
  const { client, kind, object } = subject;
  const observedGeneration = generationOf(object);
  const status = { ...objectAt(object, "status"), ...facts, observedGeneration, conditions };
  if (equal(status, object.status)) return false;
  const written = await patchStatus(client, kind, object, status);
  // If the object was edited meanwhile, this reconcile keeps the old spec and resourceVersion, so its writes conflict.
  subject.object = generationOf(written) === observedGeneration ? written : { ...object, status };
  return stringAt(conditionOf(object, "Ready"), "message") !== outcome.message;
}

/** Logs the message and records an Event. A failure to record it, as in a terminating namespace, is ignored. */
export async function announce(
  { client, object, log }: Subject,
  type: "Normal" | "Warning",
  reason: string,
  message: string,
): Promise<void> {
  const id = idOf(object);
  const { namespace, name, kind } = id;
  log({ object: id, reason, message });
  // An Event outlives its next step, which may hold a consent token. That stays in the status and the log.
  const [cause] = message.split("\n");
  const now = timestamp(client);
  const event = {
    apiVersion: "v1",
    kind: "Event",
    metadata: { namespace, name: `${name.slice(0, 200).replace(/[.-]+$/, "")}.${randomBytes(8).toString("hex")}` },
    involvedObject: { apiVersion: object.apiVersion, kind, namespace, name, uid: uidOf(object) },
    source: { component: "tfk8s-bridge" },
    ...{ type, reason, message: cause, firstTimestamp: now, lastTimestamp: now, count: 1 },
  };
  await createObject(client, EVENTS, event, { retryUntil: 0 }).catch(() => undefined);
}
