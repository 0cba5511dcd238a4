import { rewriteDigest, rewritesSecrets } from "../../merge/rewrites.ts";
import { problemsOf } from "../../kube/explain.ts";
import { ConnectionError } from "../../kube/transport.ts";
import { memoized } from "../../model/collections.ts";
import { Failure, type Problem } from "../../model/errors.ts";
import { at, equal } from "../../model/json.ts";
import { crdId, isCrd, isCustom, resourcesDefinedBy } from "../../model/kinds.ts";
import { WAIT } from "../../model/marks.ts";
import { annotationOf, keyOf, nameOf, uidOf, type KubeObject } from "../../model/object.ts";
import { liveIn, type Target } from "../../model/observation.ts";
import type { Plan, Step } from "../../model/plan.ts";
import { findResource } from "../../model/resource.ts";
import type { Readiness } from "../../model/result.ts";
import { inputsOf } from "../../readiness/bridged.ts";
import { hasPods } from "../../readiness/revision.ts";
import { exists, unansweredSince, workloadOf } from "../../readiness/rollout.ts";
import { readinessOf } from "../../readiness/rules.ts";
import { READY } from "../../readiness/verdict.ts";
import { job } from "../../readiness/workloads.ts";
import { fetchOne } from "../observe/fetch.ts";
import { rememberLiveSecrets } from "../observe/live-secrets.ts";
import { changeOfStep } from "../plan/changes.ts";
import { entryOf } from "../plan/entries.ts";
import { checksumFor, nextChecksum, withChecksum } from "../plan/restart.ts";
import { withRunDigest } from "../plan/self-removing.ts";
import { record, type Outcome, type Run } from "../run.ts";
import { targetOf, waitGroup } from "../wait/group.ts";
import { untilServed } from "../wait/served.ts";
import { isMet, type Wait, type WaitTarget } from "../wait/wait.ts";
import { applyStep, type Applied, type StepContext } from "./apply-step.ts";
import { awaitingSchemas, dryRunAgain } from "./new-schemas.ts";
import { schedule } from "./schedule.ts";

// How long a change to a CRD, quota, role or admission policy may take to reach the caches that the server checks against.
const PROPAGATION_DELAY = 5000;

export interface Applying {
  plan: Plan;
  progress: Outcome;
  /** By key. Steps that are here already are not done again. */
  applied: Map<string, Applied>;
  /** By key: the waits that have ended, as those for dependencies do before the last write. */
  awaited: Map<string, Wait>;
  adopt: boolean;
  isRollback: boolean;
  takeOver: Set<string>;
  /** Stores the inventory now, for what must not be lost if the run is killed. */
  checkpoint(): Promise<void>;
}

export async function applySteps(run: Run, steps: Step[], applying: Applying): Promise<void> {
  const { client } = run;
  const { progress, applied } = applying;
  const pending = steps.filter(({ action }) => action !== "unchanged");
  const waits = waitGroup(run, applying.isRollback);
  let [writing, done] = [0, 0];
  if (pending.length > 0) {
    const rollouts = (): WaitTarget[] =>
      [...applied.values()].flatMap((one) => rolloutOf(one, applied)).filter(({ written }) => written);
    run.waiter.writes = { areInFlight: () => writing > 0, rollouts };
  }

  const dependencies = new Map<string, Promise<Wait>>();
  async function dependencyIsReady(target: Target): Promise<boolean> {
    const key = keyOf(target.id);
    const ours = applied.get(key);
    const [rollout] = ours ? rolloutOf(ours, applied) : [target];
    if (!rollout) return true;
    const waiting = dependencies.get(key) ?? waits.untilReady({ ...rollout, gates: "dependant" });
    dependencies.set(key, waiting);
    const wait = await waiting;
    // A CRD's own rule need not mean that it is established.
    if (ours && !isCrd(target.id)) applying.awaited.set(key, wait);
    return isMet(wait);
  }
  const isEstablished = memoized(async (crd: Applied): Promise<boolean> => {
    const [target] = rolloutOf(crd, applied);
    return !target || isMet(await waits.until({ ...target, isRollout: false }, exists(established)));
  });

  /** The step once all that it waits for has come, or nothing if that has failed. */
  async function whenDue(step: Step, crd: Applied | undefined): Promise<Step | undefined> {
    if (step.action === "unchanged") return step;
    // A workload lifts a rejection by rolling out, as a webhook's server does.
    const workloads = (step.after ?? [])
      .flatMap((key) => applied.get(key)?.step.item ?? [])
      .filter(({ id }) => hasPods(id));
    const needed = [
      ...(crd ? [isEstablished(crd)] : []),
      ...[...step.item.dependsOn, ...workloads].map(dependencyIsReady),
    ];
    if (!(await Promise.all(needed)).every(Boolean)) return undefined;
    if (crd?.object && crd.step.action === "replace") return afterReplacedCrd(step, crd.object);
    if (!step.deferred) return step;
    const item = step.item.api === "awaited" ? await untilServed(run, step.item, waits.signal) : step.item;
    if (item?.patch && !isMet(await waits.until(targetOf(item), exists()))) return undefined;
    return item && { ...step, item };
  }

  // What is unchanged and waits for nothing holds nothing up. In most runs that is nearly everything.
  const isIdle = ({ action, item, desired }: Step): boolean =>
    action === "unchanged" && !desired && item.dependsOn.length + item.restartOn.length === 0;
  const mustStore = steps.filter(isIdle).map((step) => settle(run, { step, object: step.live }, applying));
  if (mustStore.includes(true)) await applying.checkpoint();

  async function work(planned: Step, stepAside: () => void): Promise<boolean> {
    if (applied.has(planned.item.key)) return true;
    const crd = applied.get(keyOf(crdId(planned.item.resource)));
    try {
      const step = await whenDue(planned, crd);
      if (!step) return false;
      writing++;
      const settlesAt = step.after || crd?.step.action === "update" ? client.clock.now() + PROPAGATION_DELAY : 0;
      // An operator may have registered a webhook by itself, and a workload of this run may be what serves it.
      const onStall = step.item.early ? stepAside : undefined;
      await applyOne(run, step, applying, { key: planned.item.key, settlesAt, onStall }).finally(() => writing--);
      if (step.action !== "unchanged")
        client.emit({ type: "activity", text: "Applying", done: ++done, total: pending.length });
      return true;
    } catch (error) {
      // Without this, each of thousands of requests would meet the same dead server in turn.
      if (error instanceof ConnectionError) client.abort(error);
      const problems = problemsOf(error).filter((problem) => !progress.problems.includes(problem));
      progress.problems.push(...problems);
      if (problems.some(({ timedOut }) => !timedOut)) waits.abort();
      return false;
    }
  }

  const { definitions, unverified } = awaitingSchemas(steps);
  const crdsAreEstablished = (): Promise<boolean[]> =>
    Promise.all(definitions.flatMap(({ item }) => (isCrd(item.id) && applied.get(item.key)) || []).map(isEstablished));
  if ((await schedule(definitions, work)) && (await crdsAreEstablished()).every(Boolean)) {
    const settlesAt = definitions.some(({ live, desired }) => live && desired)
      ? client.clock.now() + PROPAGATION_DELAY
      : 0;
    const rejections = await dryRunAgain(run, unverified, settlesAt);
    progress.problems.push(...rejections);
    if (rejections.length === 0)
      await schedule(
        steps.filter((step) => !isIdle(step)),
        work,
      );
  }
  if (!client.signal.aborted)
    progress.problems.push(...(await waits.problems()).map((problem) => withHeldBack(problem, pending)));
}

function withHeldBack(problem: Problem, pending: Step[]): Problem {
  const key = problem.object && keyOf(problem.object);
  const [first, ...rest] = pending.filter(({ item }) => item.dependsOn.some(({ id }) => keyOf(id) === key));
  if (!first) return problem;
  const names = `${nameOf(first.item.id)}${rest.length > 0 ? ` and ${rest.length} more` : ""}`;
  return { ...problem, details: [`Held back until it is ready: ${names}`, ...(problem.details ?? [])] };
}

/** The plan knew the kind as the old CRD defined it. */
function afterReplacedCrd(step: Step, crd: KubeObject): Step {
  const { item } = step;
  const resource = findResource({ resources: resourcesDefinedBy(crd) }, item.id, item.resource.apiVersion);
  if (!resource) return step;
  if (resource.namespaced === item.resource.namespaced) return { ...step, item: { ...item, resource, api: "served" } };
  throw new Failure({
    object: item.id,
    source: item.manifest.source,
    message: `It is not created, because its kind turns out to be ${resource.namespaced ? "namespaced" : "cluster-wide"}.`,
    next: "Apply again, now that the server knows the kind.",
  });
}

/** `key` is the one that the plan knew the object by. */
export async function applyOne(
  run: Run,
  planned: Step,
  applying: Applying,
  { key = planned.item.key, settlesAt = 0, onStall }: { key?: string } & Partial<StepContext> = {},
): Promise<void> {
  const { plan, progress, applied, adopt, takeOver } = applying;
  const { entries } = progress.inventory;
  if (key !== planned.item.key) {
    // The plan guessed the wrong scope for a kind that was not served yet.
    entries.delete(key);
    entries.set(planned.item.key, { ...entryOf(planned), pending: true });
    await applying.checkpoint();
  }
  const step = planned.action === "unchanged" ? planned : await withFinalChecksum(run, planned, applied);
  // A Pod's log may still quote the values that this write overwrites.
  if (step.live && step.action !== "unchanged") rememberLiveSecrets(step.live, step.item.manifest, run.client.redactor);
  const entry = entries.get(step.item.key);
  const outcome = await applyStep(run, step, { plan, entry, adopt, takeOver: takeOver.has(key), settlesAt, onStall });
  const [{ item, desired }, { object }] = [outcome.step, outcome];
  if (desired && object && entry) {
    const isRewritten = rewritesSecrets(desired, object, item.manifest);
    entries.set(item.key, {
      ...entry,
      rewritten: isRewritten ? await rewriteDigest(object, item.manifest) : undefined,
    });
  }
  if (settle(run, outcome, applying, key)) await applying.checkpoint();
}

/** Notes how a step ended. True if the inventory must be stored at once, since a Job's run is recorded nowhere else. */
function settle(run: Run, outcome: Applied, { progress, applied }: Applying, key = outcome.step.item.key): boolean {
  const { step, object } = outcome;
  const { entries } = progress.inventory;
  const entry = entries.get(step.item.key);
  applied.set(key, outcome);
  if (!entry) return false;

  const digest = object ? step.item.runDigest : entry.ran;
  // A Job that is seen to have failed has not run, whether or not anyone goes on to wait for it.
  const hasFailed = digest !== undefined && object !== undefined && job(object).state === "failed";
  const ran = hasFailed ? undefined : digest;
  const unconfirmed = object ? (ran && job(object) !== READY ? uidOf(object) : undefined) : entry.unconfirmed;
  entries.set(step.item.key, { ...entryOf(step), ran, unconfirmed, rewritten: entry.rewritten, pending: hasFailed });
  record(
    run,
    progress,
    key,
    changeOfStep(
      { ...step, unverified: step.endingUnknown ? step.unverified : undefined, preview: object },
      { stack: run.stack, redactor: run.client.redactor },
    ),
  );
  return ran !== entry.ran || unconfirmed !== entry.unconfirmed;
}

/** A `restart-on` checksum is final only once its sources are written. */
async function withFinalChecksum({ client }: Run, step: Step, applied: Map<string, Applied>): Promise<Step> {
  if (step.item.restartOn.length === 0) return step;
  const read = async (target: Target): Promise<KubeObject | undefined> => {
    const liveState = await fetchOne(client, target);
    if (liveState.state === "unknown")
      throw new Failure({
        ...liveState.problem,
        message: `${nameOf(step.item.id)} restarts on it. ${liveState.problem.message}`,
      });
    return liveIn(liveState);
  };
  const sources = await Promise.all(
    step.item.restartOn.map(async (target) => applied.get(keyOf(target.id))?.object ?? read(target)),
  );
  const written = step.item.restartOn.map(({ id }) => applied.get(keyOf(id))?.step);
  return {
    ...step,
    item: await withRunDigest(withChecksum(step.item, nextChecksum(checksumFor(sources), step.live, written))),
    deferred: true,
  };
}

/** Nothing, for a Job that has run and removed itself. */
export function rolloutOf(
  { step: { item, action, live }, object }: Applied,
  applied: Map<string, Applied>,
): WaitTarget[] {
  if (!object) return [];
  const { object: manifest } = item.manifest;
  const workloadId = workloadOf(object);
  const workload = workloadId && applied.get(keyOf(workloadId));
  const [before, after] = [workload?.step.live, workload?.object].map((one) => at(one, "spec", "template"));
  const sameSpec = live && uidOf(live) === uidOf(object) && live.metadata.generation === object.metadata.generation;
  const workloadChanged = before !== undefined && !equal(before, after);
  // An earlier run may have ended before the controller had its time.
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
      inputs: inputsOf(object).flatMap((id) => applied.get(keyOf(id))?.object ?? []),
      wait: annotationOf(manifest, WAIT),
      mustRoll: at(manifest, "spec", "paused") !== true,
    },
  ];
}

/** Whatever `tfk8s.io/wait` the CRD carries, its custom resources need it to be established. */
function established(crd: KubeObject): Readiness {
  return readinessOf({ ...crd, metadata: { ...crd.metadata, annotations: undefined } });
}
