// The `run-hooks` task. engine/plan/hooks.ts has decided which hooks run.
import { problemsOf } from "../../kube/explain.ts";
import { advice, pass, sentences } from "../../model/advice.ts";
import type { HookObject } from "../../model/desired.ts";
import { Failure, type Problem } from "../../model/errors.ts";
import { runsToCompletion } from "../../model/hooks.ts";
import { namesIn } from "../../model/impact.ts";
import { stringAt } from "../../model/json.ts";
import { isOwnedBy, WAIT } from "../../model/marks.ts";
import { annotationOf, isTerminating, keyOf, nameOf, uidOf, type KubeObject } from "../../model/object.ts";
import { liveIn } from "../../model/observation.ts";
import type { HookStep, Plan } from "../../model/plan.ts";
import { exists } from "../../readiness/rollout.ts";
import { readinessOf } from "../../readiness/rules.ts";
import { waiting, type Verdict } from "../../readiness/verdict.ts";
import { hookProtectionText, someOf } from "../../model/reason-text.ts";
import { fetchOne } from "../observe/fetch.ts";
import { rememberLiveSecrets } from "../observe/live-secrets.ts";
import { changeOfHook } from "../plan/changes.ts";
import { hookEntryOf } from "../plan/entries.ts";
import { decideHook, hookProtectionOf } from "../plan/hooks.ts";
import { changeContextOf, type Run } from "../run.ts";
import { deleteAndWait } from "../wait/deletion.ts";
import { targetOf, untilServed, waitGroup } from "../wait/group.ts";
import { recordChange, saveInventory, type Progress } from "./progress.ts";
import { recheckOf } from "./recheck.ts";
import { unagreedAdoption, writeObject } from "./write-object.ts";

interface StartedHook {
  item: HookObject;
  object: KubeObject;
}

/**
 * Writes each hook and waits for it to finish, until one fails. Then applies the delete policies of the hooks that ran.
 */
export async function runHooks(run: Run, steps: HookStep[], progress: Progress): Promise<void> {
  const { operation } = run;
  const ended: (StartedHook & { policy: string })[] = [];
  let failures: Problem[] = [];
  for (const step of steps) {
    try {
      const started = await startHook(run, step, progress);
      failures = await untilEnded(run, started);
      ended.push({ ...started, policy: failures.length > 0 ? "hook-failed" : "hook-succeeded" });
    } catch (error) {
      if (operation.signal.aborted) throw error;
      failures = problemsOf(error, { object: step.item.id, holdsSecrets: true });
    }
    progress.problems.push(...failures.map((problem) => asHookProblem(problem, step)));
    if (failures.length > 0) break;
  }
  // A hook that timed out may still be at work, and need the objects of the hooks before it.
  if (failures.some(({ timedOut }) => timedOut)) return;
  for (const hook of ended.toReversed().filter(({ item, policy }) => item.deletePolicies.includes(policy)))
    await deleteHook(run, hook, progress.plan).catch((error: unknown) => {
      if (operation.signal.aborted) throw error;
      const text = `Its delete policy could not remove it. ${problemsOf(error)[0]?.message}`;
      operation.emit({ type: "warning", object: hook.item.id, text });
    });
}

/** An earlier hook may have changed the object since the plan, so it is read and decided again. */
async function startHook(run: Run, planned: HookStep, progress: Progress): Promise<StartedHook> {
  const { client, operation, stack } = run;
  const { plan, inventory } = progress;
  const item = await untilPrerequisitesReady(run, planned.item);
  if (!inventory.entries.has(item.key)) {
    // The plan may have guessed the wrong scope for a kind that was not served yet.
    const guessed = inventory.entries.get(planned.item.key);
    inventory.entries.delete(planned.item.key);
    const { id, apiVersion, plural } = hookEntryOf(item);
    inventory.entries.set(item.key, guessed ? { ...guessed, id, apiVersion, plural } : hookEntryOf(item));
    await saveInventory(run, progress);
  }

  const step = decideHook(item, await fetchOne(client, item), stack, planned.resumed);
  const problem = step.problem ?? unagreedAdoption(step, planned, plan, stack);
  if (problem) throw new Failure(problem);
  if (step.live) rememberLiveSecrets(step.live, item.manifest, operation.redactor);
  const { object } = await writeObject(run, { ...step, impact: planned.impact, allowed: planned.allowed }, { plan });
  if (!object || (step.action === "replace" && uidOf(object) === uidOf(step.live ?? {})))
    throw new Failure({ object: item.id, message: "It changed while it was being replaced.", next: "Run again." });
  const change = changeOfHook({ ...planned, ...step, item, unverified: undefined }, changeContextOf(run));
  recordChange(run, progress, `${planned.event} ${item.key}`, change);
  return { item, object };
}

/** Waits until the hook's dependencies are ready and its kind is served. Returns the hook with the served resource. */
async function untilPrerequisitesReady(run: Run, item: HookObject): Promise<HookObject> {
  const waits = waitGroup(run);
  await Promise.all(item.dependsOn.map((target) => waits.untilReady({ ...target, gates: "dependant" })));
  const problems = await waits.problems();
  if (problems.length > 0) throw new Failure(problems);
  return (item.api !== "served" && (await untilServed(run, item, waits.signal))) || item;
}

/** Waits for the hook's `tfk8s.io/wait` rule, or else for a Job or Pod to complete. Any other hook needs no wait. */
async function untilEnded(run: Run, { item, object }: StartedHook): Promise<Problem[]> {
  const waits = waitGroup(run);
  const target = { ...targetOf(item), known: object, written: true, isRollout: true };
  if (annotationOf(item.manifest.object, WAIT) !== undefined) await waits.untilReady(target);
  else if (runsToCompletion(item.id)) {
    const { verdict } = await waits.until(target, exists(completionOf));
    if (verdict.state === "ready") run.operation.emit({ type: "ready", id: item.id, state: "ready" });
  }
  // The advice for an ordinary Job is to replace it, which a hook does not need.
  const next = "Fix the cause and run again, which runs the hook again.";
  return (await waits.problems()).map((problem) =>
    problem.timedOut ? problem : { ...problem, next, remedy: undefined },
  );
}

/** Stricter than readiness, by which a suspended Job and a running Pod are ready. */
function completionOf(live: KubeObject): Verdict {
  const verdict = readinessOf(live);
  if (verdict.state !== "ready") return verdict;
  if (live.kind === "Pod" && stringAt(live, "status", "phase") !== "Succeeded") return waiting("it is still running");
  return verdict.reason === "" ? verdict : waiting(verdict.reason);
}

/** Deletes the hook's object for its delete policy, unless that would lose something. */
async function deleteHook(run: Run, { item, object }: StartedHook, plan: Plan): Promise<void> {
  const { client, operation, stack } = run;
  const { id } = item;
  const live = liveIn(await fetchOne(client, item));
  if (!live || uidOf(live) !== uidOf(object) || !isOwnedBy(live, stack) || isTerminating(live)) return;
  const warn = (cause: string): void =>
    operation.emit({ type: "warning", object: id, text: `It stays despite its delete policy, since ${cause}.` });
  const protection = hookProtectionOf(item, live);
  if (protection) return warn(hookProtectionText(protection));
  const { decision, cause } = await recheckOf(run, plan, await run.discovery, [])({ type: "destroy", id, live }, {});
  if (decision !== "proceed") return warn(`it would take along ${someOf(namesIn(cause))}`);
  await deleteAndWait(run, item, live);
}

function asHookProblem(problem: Problem, { item, event }: HookStep): Problem {
  const { object = item.id, details = [] } = problem;
  const line =
    keyOf(object) === item.key ? `It is a ${event} hook.` : `The ${event} hook ${nameOf(item.id)} waits for it.`;
  const next = sentences(problem.next, advice`To go on without hooks, ${pass("no-hooks")}.`);
  return { ...problem, details: [line, ...details], next };
}
