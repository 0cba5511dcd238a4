import { ApiError, hasStatus } from "../kube/api-error.ts";
import { discover } from "../kube/discovery.ts";
import { createObject, deleteObject } from "../kube/objects.ts";
import { Failure } from "../model/errors.ts";
import type { Entry } from "../model/inventory.ts";
import { isTerminating, uidOf, versionOf, type KubeObject } from "../model/object.ts";
import { liveIn } from "../model/observation.ts";
import type { Item, Step } from "../model/plan.ts";
import { findResource } from "../model/resource.ts";
import { sightOne } from "../observe/sight.ts";
import { refusalOf } from "../observe/trial.ts";
import { decide, isAdoption } from "../plan/decide.ts";
import { adoptionHold } from "../plan/guards.ts";
import { keepMarkOf } from "../plan/keep.ts";
import { immutableProblem } from "../plan/trials.ts";
import type { Run } from "./run.ts";
import { waitUntilGone } from "./wait-gone.ts";
import { waitFor } from "./wait.ts";
import { beforeRereading, preconditionsOn, update } from "./write.ts";

export interface Leave {
  entry?: Entry;
  adopt: boolean;
  takeOver: boolean;
  /** Until this time, the server may still be validating against a CRD as it was before this run. */
  schemaSettlesAt: number;
}

export interface Applied {
  /** As it turned out. */
  step: Step;
  object?: KubeObject;
}

/** Carries out one step. Whenever the object turns out to have changed, it is read and decided again. */
export async function applyStep(run: Run, planned: Step, leave: Leave): Promise<Applied> {
  const { client } = run;
  let step = planned.late ? await decideAgain(run, planned, await withServedApi(run, planned.item), leave) : planned;
  let tried: Step | undefined;
  for (let attempt = 0; ; attempt++) {
    const { item, live, wanted } = step;
    // Nothing is left to do when a write landed and only its answer was lost.
    if (!wanted) return { step: tried ?? step, object: live };
    try {
      if (live && step.action === "replace") {
        await deleteObject(client, item.resource, item.id, preconditionsOn(live, attempt));
        step = await decideAgain(run, planned, item, { ...leave, entry: undefined });
        continue;
      }
      const object = live
        ? await update(client, item, live, wanted, attempt)
        : await createObject(client, item.resource, wanted, { about: item.id });
      if (planned.action === "replace") return { step: planned, object };
      return { step: live && versionOf(object) === versionOf(live) ? { ...step, action: "unchanged" } : step, object };
    } catch (error) {
      tried ??= planned.action === "replace" ? planned : step;
      if (hasStatus(error, 400, 422) && Date.now() < leave.schemaSettlesAt) await client.pause(200);
      else {
        await beforeRereading(client, error, item.id.name, attempt).catch((error: unknown) => {
          throw error instanceof ApiError ? refusal(error, step) : error;
        });
      }
      step = await decideAgain(run, planned, item, leave);
    }
  }
}

function refusal(error: ApiError, step: Step): Failure {
  const trial = refusalOf(error, step);
  return new Failure(
    trial.verdict === "immutable" ? immutableProblem(step, trial.fields, trial.problem) : trial.problem,
  );
}

async function decideAgain(run: Run, planned: Step, item: Item, leave: Leave): Promise<Step> {
  const { client, stack } = run;
  const sighting = await sightOne(client, item);
  const live = liveIn(sighting);
  if (item.patch ? sighting.state === "absent" : live && isTerminating(live)) {
    const problems = live
      ? await waitUntilGone(run, [{ ...item, uid: uidOf(live) }])
      : (
          await waitFor(client, stack, [
            {
              id: item.id,
              resource: item.resource,
              source: item.manifest.source,
              written: false,
              until: () => ({ state: "ready", reason: "" }),
            },
          ])
        ).problems;
    if (problems.length > 0) throw new Failure(problems);
    return decideAgain(run, planned, item, leave);
  }

  // Consent covers the object that the plan showed, not one that has appeared or changed hands since.
  const asPlanned = live !== undefined && uidOf(live) === uidOf(planned.live ?? {});
  const step = decide(item, sighting, {
    stack,
    entry: leave.entry,
    takeOver: leave.takeOver,
    autoscaled: planned.autoscaled,
  });
  const consented = leave.adopt || leave.takeOver || (asPlanned && isAdoption(planned, stack));
  const problem = step.problem ?? (isAdoption(step, stack) && !consented ? adoptionHold([step]) : undefined);
  if (problem) throw new Failure(problem);
  return planned.action === "replace" && asPlanned && !keepMarkOf(live) ? { ...step, action: "replace" } : step;
}

/** Waits for a kind that something else in the run installs. */
async function withServedApi({ client }: Run, item: Item): Promise<Item> {
  if (item.api !== "awaited") return item;
  const about = { object: item.id, source: item.manifest.source };
  const { apiVersion } = item.resource;
  for (;;) {
    const resource = findResource(await discover(client), item.id, apiVersion);
    if (resource?.apiVersion === apiVersion) {
      if (resource.namespaced === item.resource.namespaced) return { ...item, resource, api: "served" };
      const next = resource.namespaced
        ? "Set metadata.namespace, or run again."
        : "Remove metadata.namespace, or run again.";
      throw new Failure({
        ...about,
        message: `Its kind, new to this cluster, turns out to be ${resource.namespaced ? "namespaced" : "cluster-wide"}.`,
        next,
      });
    }
    if (Date.now() >= client.deadline)
      throw new Failure({
        ...about,
        message: `The server still has no kind ${item.id.kind} in ${apiVersion}.`,
        next: "Check the kind, and what should install it.",
        timedOut: true,
      });
    client.emit({ type: "waiting", pending: [{ id: item.id, reason: "its kind is not served yet" }] });
    await client.pause(1000);
  }
}
