import { isConflict } from "../../kube/api-error.ts";
import type { Client } from "../../kube/client.ts";
import { getObject } from "../../kube/objects.ts";
import { stringAt, type JsonObject } from "../../model/json.ts";
import { destroysResource } from "../../model/kinds.ts";
import { isTerminating, versionOf } from "../../model/object.ts";
import type { TfObject } from "../../tfplugin/values.ts";
import { NotReady, Stalled } from "../../operator/errors.ts";
import type { Kind, Namespaces } from "../../operator/names.ts";
import type { Instance } from "../plugin/resource.ts";
import type { Supervisor } from "../plugin/supervisor.ts";
import { isBlank, openRecord } from "../record.ts";
import { referencesOf } from "../spec.ts";
import { isImported } from "./consent.ts";
import { converge } from "./converge.ts";
import { finalize, goesWithItsCrd } from "./finalize.ts";
import type { Term } from "../../operator/lease.ts";
import { errorText, type Log } from "../../operator/log.ts";
import { readInputs, removeOutputs, writeOutputs } from "./secrets.ts";
import type { Steady } from "./steady.ts";
import { Postponed, type Reconciliation } from "./steps.ts";
import { announce, hasFinalizer, setFinalizer, setStatus, type Outcome, type Subject } from "../../operator/subject.ts";

export interface Reconciler extends Namespaces {
  supervisor: Supervisor;
  term: Term;
  log: Log;
}

export const READY: Outcome = {
  state: "ready",
  reason: "UpToDate",
  message: "The real resource matches the arguments.",
};

/** One turn for one object. It is read afresh, since a stale copy could hold a policy or consent that was withdrawn. */
export async function reconcile(
  reconciler: Reconciler,
  client: Client,
  kind: Kind,
  name: string,
): Promise<{ state: Outcome["state"] | "gone"; steady?: Steady }> {
  const { namespace, supervisor, term, log } = reconciler;
  const id = { group: kind.group, kind: kind.kind, namespace, name };
  let subject: Subject | undefined;
  let work: Reconciliation | undefined;
  let config: TfObject | undefined;
  const facts: JsonObject = {};

  async function withProvider<T>(given: Subject, step: (work: Reconciliation) => Promise<T>): Promise<T> {
    const store = await openRecord(client, reconciler, kind, name);
    const secretPaths = referencesOf(given.object)
      .map(({ path }) => path)
      .filter((path) => path.length > 0);
    return supervisor.use((provider) => {
      const resource = provider.resourceType(kind.typeName);
      work = Object.assign(given, { provider, resource, redactor: client.redactor, secretPaths, store, term });
      return step(work);
    });
  }

  async function turn(): Promise<Outcome | undefined> {
    const object = await getObject(client, kind, id);
    if (!object) {
      const store = await openRecord(client, reconciler, kind, name);
      return isBlank(store.record) ? store.remove().then(() => undefined) : undefined;
    }
    subject = { client, kind, object, log };
    if (!isTerminating(object)) {
      // Under Keep there is nothing to do at the end, so nothing waits for a bridge that may be gone.
      await setFinalizer(subject, destroysResource(object));
      const inputs = await readInputs(client, object);
      const versions = inputs.map((secret): [string, string] => [secret.metadata.name, versionOf(secret)]);
      facts.observedSecrets = versions.length > 0 ? Object.fromEntries(versions) : undefined;
      config = await withProvider(subject, (work) => converge(work, inputs));
      return READY;
    }
    if (!hasFinalizer(object)) return undefined;
    if (destroysResource(object) && !(await goesWithItsCrd(subject))) await withProvider(subject, finalize);
    else await announce(subject, "Normal", "Kept", "The real resource and its record are kept.");
    await setFinalizer(subject, false);
    return undefined;
  }

  const failed = (error: unknown): Outcome => ({
    state: error instanceof Stalled ? "stalled" : "reconciling",
    reason: error instanceof NotReady ? error.reason : "Error",
    message: errorText(error, client.redactor),
  });
  let outcome: Outcome | undefined;
  try {
    outcome = await turn();
  } catch (error) {
    if (error instanceof Postponed || isConflict(error)) return { state: "reconciling" };
    outcome = failed(error);
  }
  if (!outcome) return { state: "gone" };

  client.restartTimeout();
  try {
    if (!subject) log({ object: id, ...outcome });
    else {
      if (work) Object.assign(facts, recordFacts(work));
      // Pods need the Secret even while the object is stalled, but not that of what may be someone else's resource.
      if (work?.instance && !isTerminating(work.object) && !isImported(work.store.record))
        await publish(work, work.instance, facts).catch(
          (error: unknown) => (outcome = outcome === READY ? failed(error) : outcome),
        );
      const isNews = await setStatus(subject, outcome, facts);
      // Waiting for another object's Secret is the usual order of things, and would clutter later diagnoses.
      const type = outcome.reason === "SecretMissing" ? "Normal" : "Warning";
      if (isNews && outcome !== READY) await announce(subject, type, outcome.reason, outcome.message);
      else log({ object: id, ...outcome, isRoutine: !isNews });
    }
    const instance = outcome === READY && !work?.store.hasChanged ? work?.instance : undefined;
    return { state: outcome.state, steady: config && instance && { config, instance } };
  } catch (error) {
    log({ object: id, reason: "StatusFailed", message: errorText(error, client.redactor) });
    return { state: "reconciling" };
  }
}

/** The status names the record, so that its loss is not taken for a new object. */
function recordFacts({ store: { uid, location, record } }: Reconciliation): JsonObject {
  return uid === undefined ? {} : { record: isBlank(record) ? undefined : { secret: location, uid } };
}

async function publish(
  { client, object, resource }: Reconciliation,
  { state }: Instance,
  facts: JsonObject,
): Promise<void> {
  const [name, earlier] = [stringAt(object, "spec", "writeSecret"), stringAt(object, "status", "writtenSecret")];
  if (name) await writeOutputs(client, object, name, state, resource.fields);
  if (earlier && earlier !== name) await removeOutputs(client, object, earlier);
  facts.writtenSecret = name;
}
