// One turn for a BridgeCluster or BridgeMachine: the steps of Cluster API's contract that both kinds share.
import { isConflict, isNotFound } from "../kube/api-error.ts";
import type { Client } from "../kube/client.ts";
import { getObject } from "../kube/objects.ts";
import { CLUSTER_NAME } from "../model/cluster-api.ts";
import { referencesOf, shortNameOf } from "../model/bridged.ts";
import { at, listAt, stringAt, type JsonObject } from "../model/json.ts";
import { annotationOf, groupOf, idOf, isTerminating, labelOf, type KubeObject } from "../model/object.ts";
import type { Resource } from "../model/resource.ts";
import { NotReady, Stalled } from "../operator/errors.ts";
import { errorText, type Log } from "../operator/log.ts";
import {
  announce,
  conditionsFor,
  hasFinalizer,
  newCondition,
  setFinalizer,
  setStatus,
  type ReconcileOutcome,
} from "../operator/subject.ts";
import { conditionOf, isTrue } from "../readiness/verdict.ts";
import { withAdvice } from "./advice.ts";
import {
  annotate,
  deleteChild,
  readChildren,
  reasonOf,
  setPaused,
  troubleOf,
  VANISHED,
  type Child,
  type Parent,
} from "./children.ts";
import { BLOCK_MOVE, CLUSTERS, DELETE_FOR_MOVE, MANAGED_BY, PAUSED } from "./names.ts";

/** What differs between the two kinds. */
export interface Role {
  kind: Resource;
  /** The kind that must own it before anything is done. */
  owner: Resource;
  /** Brings the children in step, and adds what Cluster API is told to `facts`. Throws NotReady until all is ready. */
  provision(parent: Parent, cluster: KubeObject, children: Child[], facts: JsonObject): Promise<void>;
  /** Throws NotReady while the children may not be deleted yet. */
  requireUnused?(parent: Parent): Promise<void>;
}

export interface Reconciler {
  namespace: string;
  watch: Parent["watch"];
  log: Log;
}

// Any other wait is the usual order of things, or is in a bridge's log already.
const OWN_FAULTS = ["Error", "Forbidden", "TypeNotServed"];
const READY: ReconcileOutcome = { state: "ready", reason: "Provisioned", message: "All its resources are ready." };

/** The name of the object's owner of this kind. */
export function ownerName(object: KubeObject, { group, kind }: Resource): string | undefined {
  const owner = listAt(object, "metadata", "ownerReferences").find(
    (one) => stringAt(one, "kind") === kind && groupOf(stringAt(one, "apiVersion") ?? "") === group,
  );
  return stringAt(owner, "name");
}

/** Empty until Cluster API has taken the object up. */
export function clusterNameOf(object: KubeObject): string {
  return ownerName(object, CLUSTERS) ?? labelOf(object, CLUSTER_NAME) ?? "";
}

/** Everything is read afresh, since a stale copy could miss a pause. Never throws. */
export async function reconcile(
  { namespace, watch, log }: Reconciler,
  client: Client,
  role: Role,
  name: string,
): Promise<{ state: ReconcileOutcome["state"] | "gone" }> {
  const id = { group: role.kind.group, kind: role.kind.kind, namespace, name };
  try {
    const object = await getObject(client, role.kind, id);
    // The contract calls it a label, and Cluster API's own helper reads an annotation.
    if (!object || (annotationOf(object, MANAGED_BY) ?? labelOf(object, MANAGED_BY)) !== undefined)
      return { state: "gone" };
    const parent = { client, kind: role.kind, object, log, watch, clusterName: clusterNameOf(object) };
    const cluster = parent.clusterName
      ? await getObject(client, CLUSTERS, { namespace, name: parent.clusterName })
      : undefined;
    if (isPaused(object, cluster)) return { state: await pause(parent) };
    const facts: JsonObject = {};
    const outcome = await turn(parent, role, cluster, facts).catch((error: unknown): ReconcileOutcome => {
      if (isConflict(error)) throw error;
      const reason = error instanceof NotReady ? error.reason : "Error";
      return {
        state: error instanceof Stalled ? "stalled" : "reconciling",
        reason,
        message: errorText(withAdvice(error, object), client.operation.redactor),
      };
    });
    if (outcome) await report(parent, outcome, facts);
    return { state: outcome?.state ?? "gone" };
  } catch (error) {
    if (isNotFound(error, name)) return { state: "gone" };
    if (!isConflict(error)) log({ object: id, reason: "Error", message: errorText(error, client.operation.redactor) });
    return { state: "reconciling" };
  }
}

function isPaused(object: KubeObject, cluster: KubeObject | undefined): boolean {
  return (
    at(cluster, "spec", "paused") === true ||
    [PAUSED, DELETE_FOR_MOVE].some((key) => annotationOf(object, key) !== undefined)
  );
}

/** Undefined once the object has been let go. */
async function turn(
  parent: Parent,
  role: Role,
  cluster: KubeObject | undefined,
  facts: JsonObject,
): Promise<ReconcileOutcome | undefined> {
  const { object, clusterName } = parent;
  const unpausedChildren = async (): Promise<Child[]> =>
    Promise.all((await readChildren(parent)).map((child) => setPaused(parent, child, false)));
  if (isTerminating(object)) {
    if (!hasFinalizer(object)) return undefined;
    await role.requireUnused?.(parent);
    const children = await unpausedChildren();
    await Promise.all(children.map((child) => deleteChild(parent, child)));
    requireGone(children);
    await setFinalizer(parent, false);
    parent.log({ object: idOf(object), reason: "Deleted", message: "Its resources are gone." });
    return undefined;
  }
  if (ownerName(object, role.owner) === undefined)
    throw new NotReady("WaitingForOwner", { message: `No ${role.owner.kind} owns it yet.` });
  if (!cluster)
    throw new NotReady("WaitingForCluster", {
      message: clusterName ? `The Cluster ${clusterName} does not exist.` : `It has no label ${CLUSTER_NAME} yet.`,
    });
  await setFinalizer(parent, true);
  // clusterctl waits only for the objects that had this annotation before it paused the Cluster.
  await annotate(parent, BLOCK_MOVE, "");
  await role.provision(parent, cluster, await unpausedChildren(), facts);
  facts.initialization = { provisioned: true };
  return READY;
}

/** Passes the pause on to the children, and lets a move go ahead once their bridges have confirmed it. */
async function pause(parent: Parent): Promise<ReconcileOutcome["state"]> {
  const children = await Promise.all((await readChildren(parent)).map((child) => setPaused(parent, child, true)));
  const busy = children.flatMap(({ live }) => (live && reasonOf(live) !== "Paused" ? shortNameOf(idOf(live)) : []));
  if (busy.length === 0) await annotate(parent, BLOCK_MOVE, undefined);
  const message =
    busy.length === 0 ? "Nothing is changed or deleted." : `A move waits until its bridge has paused ${busy[0]}.`;
  const outcome: ReconcileOutcome = { state: busy.length === 0 ? "ready" : "reconciling", reason: "Paused", message };
  const old = conditionOf(parent.object, "Paused");
  if (!isTrue(old)) parent.log({ object: idOf(parent.object), ...outcome });
  const others = listAt(parent.object, "status", "conditions").filter((one) => one !== old);
  await setStatus(parent, outcome, {}, [...others, newCondition(parent, "Paused", "True", outcome)]);
  return outcome.state;
}

async function report(parent: Parent, outcome: ReconcileOutcome, facts: JsonObject): Promise<void> {
  const { object } = parent;
  // A move drops the status. A machine that did not seem provisioned afterwards would be replaced.
  if (stringAt(object, "spec", "providerID")) facts.initialization = { provisioned: true };
  const isProvisioned =
    facts.initialization !== undefined || at(object, "status", "initialization", "provisioned") === true;
  // A MachineHealthCheck replaces a machine whose Ready is False. An outage of the cloud's API must not replace them all.
  const notReady = isProvisioned && outcome.reason !== VANISHED && !isTerminating(object) ? "Unknown" : "False";
  const notPaused = newCondition(parent, "Paused", "False", { reason: "NotPaused", message: "" });
  const isNews = await setStatus(parent, outcome, facts, [...conditionsFor(parent, outcome, notReady), notPaused]);
  if (isNews && outcome.state === "stalled") await announce(parent, "Warning", outcome.reason, outcome.message);
  else {
    const isWorthLogging = outcome.state === "ready" || OWN_FAULTS.includes(outcome.reason);
    parent.log({ object: idOf(object), ...outcome, isRoutine: !(isNews && isWorthLogging) });
  }
}

/** Throws for the child that holds the others up: one that is stalled, or else one that waits for no other. */
export function requireReady(children: Child[]): void {
  const troubled = children.flatMap(({ live, kind }) => {
    const trouble = live && troubleOf(live, kind);
    return live && trouble ? { live, trouble } : [];
  });
  const first =
    troubled.find(({ trouble }) => trouble.reason === VANISHED) ??
    troubled.find(({ trouble }) => trouble instanceof Stalled) ??
    troubled.find(({ live }) => !troubled.some((other) => refersTo(live, other.live))) ??
    troubled[0];
  if (first) throw first.trouble;
}

/** Throws for a child that still exists: the one that is deleted next, as no other refers to it. */
export function requireGone(children: Child[]): void {
  const left = children.flatMap(({ live, kind }) => (live ? { live, kind } : []));
  const next = left.find(({ live }) => !left.some((other) => refersTo(other.live, live))) ?? left[0];
  if (!next) return;
  const trouble = isTerminating(next.live) ? troubleOf(next.live, next.kind) : undefined;
  if (trouble && trouble.reason !== "Updating") throw trouble;
  throw new NotReady("Deleting", { message: `${shortNameOf(idOf(next.live))} is being deleted.` });
}

export function refersTo(object: KubeObject, other: KubeObject): boolean {
  return referencesOf(object).some(({ target }) => shortNameOf(target) === shortNameOf(idOf(other)));
}
