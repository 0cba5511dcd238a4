// The `write` task: writes many objects, each once what it depends on is ready. write-object.ts does one write.
import { problemsOf } from "../../kube/explain.ts";
import { ConnectionError } from "../../kube/http/connection-error.ts";
import { rewriteDigest, rewritesSecrets } from "../../merge/rewrites.ts";
import { memoized } from "../../model/collections.ts";
import { Failure, type Problem } from "../../model/errors.ts";
import { jobRunOf, rewrittenIn, type Entry, type OwnedEntry } from "../../model/inventory.ts";
import { equal } from "../../model/json.ts";
import { crdId, isCrd, resourcesDefinedBy } from "../../model/kinds.ts";
import { keyOf, nameOf, uidOf, type KubeObject } from "../../model/object.ts";
import { liveIn, type Target } from "../../model/observation.ts";
import type { Step } from "../../model/plan.ts";
import { findResource } from "../../model/resource.ts";
import type { Task } from "../../model/task.ts";
import { exists } from "../../readiness/rollout.ts";
import { READY } from "../../readiness/verdict.ts";
import { hasPods } from "../../readiness/workload-pods.ts";
import { job } from "../../readiness/workloads.ts";
import { dryRun } from "../observe/dry-run.ts";
import { fetchOne } from "../observe/fetch.ts";
import { rememberLiveSecrets } from "../observe/live-secrets.ts";
import { changeOfStep } from "../plan/changes.ts";
import { entryOf } from "../plan/entries.ts";
import { hasUnknownEnding, withRunDigest } from "../plan/jobs.ts";
import { immutableProblem } from "../plan/replace.ts";
import { checksumFor, nextChecksum, withChecksum } from "../plan/restart.ts";
import { changeContextOf, type Run } from "../run.ts";
import { targetOf, untilServed, waitGroup, type WaitGroup } from "../wait/group.ts";
import { isMet, type Wait, type WaitTarget } from "../wait/wait.ts";
import { webhookGuard } from "../wait/webhooks.ts";
import { addProblems, recordChange, saveInventory, type AppliedStep, type Progress } from "./progress.ts";
import { recordWait, rolloutOf, untilEstablished } from "./rollout.ts";
import { schedule } from "./schedule.ts";
import { writeObject, type WriteRetries } from "./write-object.ts";

/** How long a change to a CRD, quota, role or admission policy may take to reach the caches that the server checks against. */
const PROPAGATION_DELAY = 5000;

export async function writeSteps(
  run: Run,
  { steps, watchesWorkloads }: Task & { type: "write" },
  progress: Progress,
): Promise<void> {
  const { operation } = run;
  const { applied, plan } = progress;
  const pending = steps.filter(({ action }) => action !== "unchanged");
  const waits = waitGroup(run, plan.isRollback);
  const whenDue = dueCheck(run, waits, progress);
  let [writing, done] = [0, 0];
  const inPlace = (): WaitTarget[] => [...applied.values()].flatMap((one) => rolloutOf(one, applied));
  if (pending.length > 0)
    run.waiter.writes = { areInFlight: () => writing > 0, rollouts: () => inPlace().filter(({ written }) => written) };
  const guard = webhookGuard(waits, inPlace, !watchesWorkloads);

  /** False if the step failed, or was not started because what it waits for did. */
  async function write(planned: Step, letLaterStagesStart: () => void): Promise<boolean> {
    const crd = applied.get(keyOf(crdId(planned.item.resource)));
    try {
      const step = await whenDue(planned, crd);
      if (!step) return false;
      const followsChange = step.after.length > 0 || crd?.step.action === "update";
      writing++;
      const options = {
        plannedKey: planned.item.key,
        retryRejectionsUntil: followsChange ? operation.clock.now() + PROPAGATION_DELAY : 0,
        // An operator may have registered a webhook by itself, which a workload of a later stage serves.
        onRetry: step.item.beforeWorkloads ? letLaterStagesStart : undefined,
      };
      await guard((mayRetry) => writeStep(run, step, progress, { ...options, mayRetry })).finally(() => writing--);
      if (step.action !== "unchanged")
        operation.emit({ type: "activity", text: "Applying", done: ++done, total: pending.length });
      return true;
    } catch (error) {
      // Without this, each of thousands of requests would meet the same dead server in turn.
      if (error instanceof ConnectionError) operation.abort(error);
      if (addProblems(progress, problemsOf(error)).some(({ timedOut }) => !timedOut)) waits.abort();
      return false;
    }
  }

  // An unchanged object that waits for nothing needs no scheduling. In most runs that is nearly every object.
  const isIdle = ({ action, item, desired }: Step): boolean =>
    action === "unchanged" && !desired && item.dependsOn.length + item.restartOn.length === 0;
  const mustSave = steps.filter(isIdle).map((step) => recordStep(run, { step, object: step.live }, progress));
  if (mustSave.includes(true)) await saveInventory(run, progress);
  await schedule(
    steps.filter((step) => !isIdle(step)),
    write,
  );
  operation.signal.throwIfAborted();
  progress.problems.push(...(await waits.problems()).map((problem) => withHeldBack(problem, pending)));
}

/** The step once all that it waits for has come. Undefined if a wait has failed. */
type DueCheck = (step: Step, crd: AppliedStep | undefined) => Promise<Step | undefined>;

function dueCheck(run: Run, waits: WaitGroup, progress: Progress): DueCheck {
  const { applied } = progress;
  const isEstablished = memoized((crd: AppliedStep) => untilEstablished(waits, crd, progress));
  const dependencies = new Map<string, Promise<Wait>>();

  async function dependencyIsReady(target: Target): Promise<boolean> {
    const key = keyOf(target.id);
    const ours = applied.get(key);
    const [rollout] = ours ? rolloutOf(ours, applied) : [target];
    if (!rollout) return true;
    const waiting = dependencies.get(key) ?? waits.untilReady({ ...rollout, gates: "dependant" });
    dependencies.set(key, waiting);
    const wait = await waiting;
    // A CRD's own `tfk8s.io/wait` rule need not mean that the CRD is established, so the last wait looks at it again.
    if (ours && !isCrd(target.id)) recordWait(progress, key, wait);
    return isMet(wait);
  }

  return async (step, crd) => {
    if (step.action === "unchanged") return step;
    // A workload among `after` makes the write valid only once it has rolled out, as a webhook's server does.
    const workloads = step.after.flatMap((key) => applied.get(key)?.step.item ?? []).filter(({ id }) => hasPods(id));
    const needed = [
      ...(crd ? [isEstablished(crd)] : []),
      ...[...step.item.dependsOn, ...workloads].map(dependencyIsReady),
    ];
    if (!(await Promise.all(needed)).every(Boolean)) return undefined;
    if (crd?.object && crd.step.action === "replace") return afterReplacedCrd(step, crd.object);
    if (!step.deferred) return step;
    const item = step.item.api === "awaited" ? await untilServed(run, step.item, waits.signal) : step.item;
    if (item?.role === "patch" && !isMet(await waits.until(targetOf(item), exists()))) return undefined;
    return item && { ...step, item };
  };
}

/** Adds to the problem of a dependency which writes it has held back. */
function withHeldBack(problem: Problem, pending: Step[]): Problem {
  const key = problem.object && keyOf(problem.object);
  const [first, ...rest] = pending.filter(({ item }) => item.dependsOn.some(({ id }) => keyOf(id) === key));
  if (!first) return problem;
  const names = `${nameOf(first.item.id)}${rest.length > 0 ? ` and ${rest.length} more` : ""}`;
  return { ...problem, details: [`Held back until it is ready: ${names}`, ...(problem.details ?? [])] };
}

/** The plan knew the kind as the old CRD defined it. The new CRD may give it another plural or scope. */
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

/** Writes one ordinary object, and records that. `plannedKey` is the key that the plan knew the object by. */
export async function writeStep(
  run: Run,
  planned: Step,
  progress: Progress,
  { plannedKey = planned.item.key, ...retries }: { plannedKey?: string } & WriteRetries = {},
): Promise<void> {
  const { plan, applied, inventory } = progress;
  const { entries } = inventory;
  const { key } = planned.item;
  if (plannedKey !== key) {
    // The plan guessed the wrong scope for a kind that was not served yet.
    entries.delete(plannedKey);
    entries.set(key, { ...entryOf(planned), written: false });
    await saveInventory(run, progress);
  }
  const step = planned.action === "unchanged" ? planned : await withFinalChecksum(run, planned, applied);
  // A Pod's log may still quote the values that this write overwrites.
  if (step.live && step.action !== "unchanged")
    rememberLiveSecrets(step.live, step.item.manifest, run.operation.redactor);
  const entry = entries.get(key);
  const result = await writeObject(run, step, { plan, entry, ...retries });
  const [{ item, desired }, { object }] = [result.step, result];
  if (desired && object && (entry?.role === "owned" || entry?.role === "patch")) {
    const isRewritten = rewritesSecrets(desired, object, item.manifest);
    entries.set(key, { ...entry, rewritten: isRewritten ? await rewriteDigest(object, item.manifest) : undefined });
  }
  if (recordStep(run, result, progress, plannedKey)) await saveInventory(run, progress);
}

/** True if the inventory must be stored at once, because it alone records that a Job has run. */
function recordStep(run: Run, result: AppliedStep, progress: Progress, plannedKey = result.step.item.key): boolean {
  const { step, object } = result;
  const { entries } = progress.inventory;
  const known = entries.get(step.item.key);
  progress.applied.set(plannedKey, result);
  if (!known) return false;

  const entry = entryOf(step);
  if (entry.role !== "shared") entry.rewritten = rewrittenIn(known);
  if (entry.role === "owned") Object.assign(entry, jobRunAfter(result, known));
  entries.set(step.item.key, entry);
  const unverified = hasUnknownEnding(step) ? step.unverified : undefined;
  recordChange(run, progress, plannedKey, changeOfStep({ ...step, unverified, preview: object }, changeContextOf(run)));
  return !equal(jobRunOf(entry), jobRunOf(known));
}

/** What the inventory is to say of a Job that removes itself. Any other object has no `jobRun`. */
function jobRunAfter({ step: { item }, object }: AppliedStep, known: Entry): Pick<OwnedEntry, "jobRun" | "written"> {
  if (!object) return { written: true, jobRun: jobRunOf(known) };
  if (item.role !== "owned" || item.runDigest === undefined) return { written: true };
  const verdict = job(object);
  // A Job that is seen to have failed has not run, whether or not anyone goes on to wait for it.
  if (verdict.state === "failed") return { written: false };
  return {
    written: true,
    jobRun: { digest: item.runDigest, unconfirmedUid: verdict === READY ? undefined : uidOf(object) },
  };
}

/** A `restart-on` checksum is final only once its sources are written. */
async function withFinalChecksum({ client }: Run, step: Step, applied: Map<string, AppliedStep>): Promise<Step> {
  const { id, restartOn } = step.item;
  if (restartOn.length === 0) return step;
  const read = async (target: Target): Promise<KubeObject | undefined> => {
    const liveState = await fetchOne(client, target);
    if (liveState.state !== "unknown") return liveIn(liveState);
    throw new Failure({ ...liveState.problem, message: `${nameOf(id)} restarts on it. ${liveState.problem.message}` });
  };
  const sources = await Promise.all(
    restartOn.map(async (target) => applied.get(keyOf(target.id))?.object ?? read(target)),
  );
  const sourceSteps = restartOn.map((target) => applied.get(keyOf(target.id))?.step);
  const item = withChecksum(step.item, nextChecksum(checksumFor(sources), step.live, sourceSteps));
  return { ...step, item: await withRunDigest(item), deferred: true };
}

/** The `dry-run` task. Just after a CRD was updated the server may still answer by its old schema, so that is waited out. */
export async function dryRunAgainstNewCrds(
  run: Run,
  task: Task & { type: "dry-run" },
  progress: Progress,
): Promise<void> {
  const { client, operation, stack } = run;
  const until = task.followsUpdate ? operation.clock.now() + PROPAGATION_DELAY : 0;
  const problemOf = async (step: Step): Promise<Problem | undefined> => {
    const result = step.desired && (await dryRun(client, stack, { step, desired: step.desired, freed: [] }));
    if (result?.verdict === "invalid") return result.problem;
    return result?.verdict === "immutable" ? immutableProblem(step, result.fields ?? [], result.problem) : undefined;
  };
  for (let { steps } = task; ; await operation.pause(500)) {
    const problems = await Promise.all(steps.map(problemOf));
    steps = steps.filter((_, i) => problems[i]);
    if (steps.length > 0 && operation.clock.now() < until) continue;
    progress.problems.push(...problems.filter((problem) => problem !== undefined));
    return;
  }
}
