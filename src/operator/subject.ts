// One object during one reconcile: its finalizer, its status and its events.
import { randomBytes } from "node:crypto";
import type { Client } from "../kube/client.ts";
import { createObject, patchObject, patchStatus } from "../kube/objects.ts";
import { equal, numberAt, objectAt, stringAt, stringsAt, type JsonObject } from "../model/json.ts";
import { idOf, uidOf, versionOf, type KubeObject } from "../model/object.ts";
import { conditionOf } from "../readiness/verdict.ts";
import { FINALIZER, type Kind } from "./names.ts";
import type { Log } from "./log.ts";

export interface Subject {
  client: Client;
  kind: Kind;
  /** As last read or written. */
  object: KubeObject;
  log: Log;
}

export interface Outcome {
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
const timestamp = ({ clock }: Client): string => new Date(clock.now()).toISOString().replace(/\.\d+/, "");

export async function setFinalizer(subject: Subject, wanted: boolean): Promise<void> {
  const { client, kind, object } = subject;
  if (hasFinalizer(object) === wanted) return;
  const others = stringsAt(object.metadata, "finalizers").filter((one) => one !== FINALIZER);
  const metadata = { resourceVersion: versionOf(object), finalizers: wanted ? [...others, FINALIZER] : others };
  subject.object = await patchObject(client, kind, idOf(object), { metadata });
}

/** Conditions as kstatus reads them. Returns whether the outcome is news. No attribute ever goes into the status. */
export async function setStatus(
  subject: Subject,
  { state, reason, message }: Outcome,
  facts?: JsonObject,
): Promise<boolean> {
  const { client, kind, object } = subject;
  const observedGeneration = generationOf(object);
  function condition(type: string, status: string): JsonObject {
    const old = conditionOf(object, type);
    const lastTransitionTime = old?.status === status ? old.lastTransitionTime : timestamp(client);
    return { type, status, reason, message, observedGeneration, lastTransitionTime };
  }
  const conditions =
    state === "ready"
      ? [condition("Ready", "True")]
      : [condition("Ready", "False"), condition(state === "stalled" ? "Stalled" : "Reconciling", "True")];
  const status = { ...objectAt(object, "status"), ...facts, observedGeneration, conditions };
  if (equal(status, object.status)) return false;
  const written = await patchStatus(client, kind, object, status);
  // The spec stays the one that this reconcile is about. If that is out of date, so is the version, and writes conflict.
  subject.object = generationOf(written) === observedGeneration ? written : { ...object, status };
  return stringAt(conditionOf(object, "Ready"), "message") !== message;
}

/** Logs it and records an Event. A namespace that is being deleted takes none, which must not stop the work. */
export async function announce(
  { client, object, log }: Subject,
  type: "Normal" | "Warning",
  reason: string,
  message: string,
): Promise<void> {
  const id = idOf(object);
  const { namespace, name, kind } = id;
  log({ object: id, reason, message });
  const now = timestamp(client);
  const event = {
    apiVersion: "v1",
    kind: "Event",
    metadata: { namespace, name: `${name.slice(0, 200).replace(/[.-]+$/, "")}.${randomBytes(8).toString("hex")}` },
    involvedObject: { apiVersion: object.apiVersion, kind, namespace, name, uid: uidOf(object) },
    source: { component: "tfk8s-bridge" },
    ...{ type, reason, message: message.replace("\n", " "), firstTimestamp: now, lastTimestamp: now, count: 1 },
  };
  await createObject(client, EVENTS, event, { retryUntil: 0 }).catch(() => undefined);
}
