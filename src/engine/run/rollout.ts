// The tasks that wait for what a run has written.
import { problemsOf } from "../../kube/explain.ts";
import { advice, pass } from "../../model/advice.ts";
import { capped } from "../../model/collections.ts";
import { at, equal } from "../../model/json.ts";
import { isCustom } from "../../model/kinds.ts";
import { WAIT } from "../../model/marks.ts";
import { annotationOf, keyOf, nameOf, uidOf } from "../../model/object.ts";
import type { Task } from "../../model/task.ts";
import { inputsOf } from "../../readiness/bridged.ts";
import { exists, unansweredSince, workloadOf } from "../../readiness/rollout.ts";
import { readinessOf } from "../../readiness/rules.ts";
import { READY } from "../../readiness/verdict.ts";
import { job } from "../../readiness/workloads.ts";
import type { Run } from "../run.ts";
import { targetOf, waitGroup, type WaitGroup } from "../wait/group.ts";
import { isMet, type Wait, type WaitTarget } from "../wait/wait.ts";
import type { AppliedStep, Progress } from "./progress.ts";

export async function waitUntilReady(
  run: Run,
  { gatesPrune, laterHooks }: Task & { type: "wait-until-ready" },
  progress: Progress,
): Promise<void> {
  const { applied, awaited, plan, problems } = progress;
  const waits = waitGroup(run, plan.isRollback);
  const rollouts = [...applied].flatMap(([key, one]) => (awaited.has(key) ? [] : rolloutOf(one, applied)));
  const waiting = rollouts.map(async (target) => {
    const wait = await waits.untilReady({ ...target, gates: gatesPrune ? "prune" : undefined });
    recordWait(progress, keyOf(target.id), wait);
  });
  problems.push(...(await Promise.all(waiting).then(waits.problems).catch(problemsOf)));
  if (problems.length === 0 || laterHooks.length === 0) return;
  // By default Helm runs post hooks without waiting, so a chart's workloads may need one of them to become ready.
  problems.push({
    message: "These hooks have not run, because they come after the wait:",
    details: capped(laterHooks.map(({ item, event }) => `${nameOf(item.id)} (${event})`)),
    next: advice`If an object needs one of them to become ready, ${pass("no-wait")}.`,
    aside: true,
    timedOut: problems.every(({ timedOut }) => timedOut),
  });
}

/** Notes how a wait ended, and whether a Job was seen to complete. */
export function recordWait({ awaited, changes, inventory }: Progress, key: string, wait: Wait): void {
  awaited.set(key, wait);
  const [change, entry] = [changes.get(key), inventory.entries.get(key)];
  if (change) changes.set(key, { ...change, readiness: wait.verdict.state });
  if (entry?.role === "owned" && entry.jobRun && wait.latest && job(wait.latest) === READY)
    inventory.entries.set(key, { ...entry, jobRun: { digest: entry.jobRun.digest } });
}

export async function waitForCrds(run: Run, keys: string[], progress: Progress): Promise<void> {
  const waits = waitGroup(run);
  await Promise.all(
    keys.flatMap((key) => progress.applied.get(key) ?? []).map((crd) => untilEstablished(waits, crd, progress)),
  );
  progress.problems.push(...(await waits.problems()));
}

/** False if the wait failed. Whatever `tfk8s.io/wait` a CRD carries, its custom resources need it to be established. */
export async function untilEstablished(waits: WaitGroup, crd: AppliedStep, progress: Progress): Promise<boolean> {
  const { key } = crd.step.item;
  const [target] = rolloutOf(crd, progress.applied);
  if (!target || progress.established.has(key)) return true;
  const isEstablished = exists((live) =>
    readinessOf({ ...live, metadata: { ...live.metadata, annotations: undefined } }),
  );
  if (isMet(await waits.until({ ...target, isRollout: false }, isEstablished))) progress.established.add(key);
  return progress.established.has(key);
}

/** What to wait for after a step. There is nothing for a Job that has run and removed itself. */
export function rolloutOf(
  { step: { item, action, live }, object }: AppliedStep,
  applied: Map<string, AppliedStep>,
): WaitTarget[] {
  if (!object) return [];
  const { object: manifest } = item.manifest;
  const workloadId = workloadOf(object);
  const workload = workloadId && applied.get(keyOf(workloadId));
  const [before, after] = [workload?.step.live, workload?.object].map((one) => at(one, "spec", "template"));
  const sameSpec = live && uidOf(live) === uidOf(object) && live.metadata.generation === object.metadata.generation;
  const workloadChanged = before !== undefined && !equal(before, after);
  // An earlier run may have written the change, and ended before the controller had time to answer it.
  const [own, ofWorkload] =
    sameSpec && !workloadChanged && isCustom(item.id.group)
      ? [unansweredSince(live, live), unansweredSince(live, workload?.step.live)]
      : [];
  return [
    {
      ...targetOf(item),
      isRollout: true,
      known: object,
      written: action !== "unchanged",
      sameSpec,
      workloadChanged: workloadChanged || ofWorkload !== undefined,
      changedAt: ofWorkload ?? own,
      inputs: inputsOf(object, (id) => applied.get(keyOf(id))?.object).flatMap(
        (id) => applied.get(keyOf(id))?.object ?? [],
      ),
      wait: annotationOf(manifest, WAIT),
      mustRoll: at(manifest, "spec", "paused") !== true,
    },
  ];
}
