import { ApiError, hasStatus, isDenial, isTransient } from "../../kube/api-error.ts";
import { createObject } from "../../kube/objects.ts";
import type { DesiredObject } from "../../model/desired.ts";
import { Failure, type Problem } from "../../model/errors.ts";
import type { Entry } from "../../model/inventory.ts";
import { isClaim } from "../../model/kinds.ts";
import { isTerminating, uidOf, versionOf, type KubeObject } from "../../model/object.ts";
import { liveIn } from "../../model/observation.ts";
import type { Plan, Step } from "../../model/plan.ts";
import type { Stack } from "../../model/stack.ts";
import { dryRunReplacement, rejectionOf, withReplaceAdvice } from "../observe/dry-run.ts";
import { fetchOne } from "../observe/fetch.ts";
import { redactorFor } from "../observe/live-secrets.ts";
import { confirmAdoption } from "../plan/confirmations.ts";
import { writeOfStep } from "../plan/destructive-writes.ts";
import { refusalFor } from "../plan/judge.ts";
import { isNamespaceDefault } from "../plan/object-graph.ts";
import { keepMarkOf } from "../plan/owners.ts";
import { immutableProblem, notReplaced } from "../plan/replace.ts";
import { decideStep, isAdoption } from "../plan/steps.ts";
import type { Run } from "../run.ts";
import { deleteLive, waitUntilGone } from "../wait/deletion.ts";
import { waitUntilExists } from "../wait/group.ts";
import type { AppliedStep } from "./progress.ts";
import { afterCrdUpdates, recheckOf } from "./recheck.ts";
import { beforeRereading, preconditionsOn, update } from "./update.ts";

export interface WriteRetries {
  /** Until this time a rejection is retried: the server may still check against a CRD, quota, role or policy as it was before the run. */
  retryRejectionsUntil?: number;
  /** Called once if the write meets a transient error that lasts, before it is tried again. */
  onRetry?: () => void;
  /** Asked after each transient refusal. False gives up before the timeout. */
  mayRetry?: (error: ApiError) => boolean;
}

interface WriteContext extends WriteRetries {
  plan: Plan;
  entry?: Entry;
}

/** Carries out one step. Whenever the object turns out to have changed, it is read and decided again. */
export async function writeObject(run: Run, planned: Step, context: WriteContext): Promise<AppliedStep> {
  const { client, operation } = run;
  const { retryRejectionsUntil = 0 } = context;
  let step = planned.deferred ? await decideAgain(run, planned, planned.item, context) : planned;
  let tried: Step | undefined;
  let hasDeleted = false;
  let { onRetry } = context;
  for (let attempt = 0; ; attempt++) {
    const { item, live, desired } = step;
    // After a retry, nothing to write means that the first write landed and only its answer was lost.
    if (!desired) return { step: tried ?? step, object: live };
    try {
      if (live && step.action === "replace") {
        // Since the plan's own check, this run may have changed a CRD, a quota or an admission policy.
        await operation.pause(Math.max(retryRejectionsUntil - operation.clock.now(), 0));
        const objection = await dryRunReplacement(client, run.stack, step);
        if (objection) throw new Failure(notReplaced(objection.problem));
        await recheck(run, context.plan, step, planned);
        await deleteLive(client, item, live, preconditionsOn(live, attempt));
        hasDeleted = true;
        step = await decideAgain(run, planned, item, { ...context, entry: undefined });
        continue;
      }
      await recheck(run, context.plan, step, planned);
      const current = step;
      const options = {
        about: item.id,
        mayRetry: context.mayRetry,
        brief: onRetry !== undefined,
        redactor: () => redactorFor(current, operation.redactor),
      };
      const object = live
        ? await update(client, item, live, desired, attempt, options)
        : await createObject(client, item.resource, desired, options);
      if (planned.action === "replace") return { step: planned, object };
      return { step: live && versionOf(object) === versionOf(live) ? { ...step, action: "unchanged" } : step, object };
    } catch (error) {
      tried ??= planned.action === "replace" ? planned : step;
      const isRejection = error instanceof ApiError && (hasStatus(error, 400, 403, 404, 422) || isDenial(error));
      if (onRetry && error instanceof ApiError && isTransient(error)) {
        onRetry();
        onRetry = undefined;
      } else if (isRejection && operation.clock.now() < retryRejectionsUntil) await operation.pause(200);
      else {
        await beforeRereading(client, error, item.id.name, attempt).catch(async (error: unknown) => {
          throw error instanceof ApiError ? await refusal(run, error, step, hasDeleted) : error;
        });
      }
      step = await decideAgain(run, planned, item, context);
    }
  }
}

/** Throws unless what the step would take along now is covered by what was planned and agreed. */
async function recheck(run: Run, plan: Plan, step: Step, { action, allowed, impact }: Step): Promise<void> {
  const write = writeOfStep(step, run.stack);
  // A create that the plan has judged deletes nothing else. Its owner could be deleted after any check, so none is repeated.
  if (!write || (write.type === "create" && action === "create" && impact)) return;
  const discovery = afterCrdUpdates(await run.discovery, plan);
  const verdict = await recheckOf(run, plan, discovery, [])(write, { allowed, approved: impact });
  if (verdict.decision !== "proceed") throw new Failure(refusalFor(verdict, step));
}

async function refusal({ client, stack }: Run, error: ApiError, step: Step, hasDeleted: boolean): Promise<Failure> {
  const { problem, fields } = await withReplaceAdvice(client, stack, step, rejectionOf(error, step));
  if (hasDeleted) {
    const message = `The old object is deleted, but the new one could not be created. ${problem.message}`;
    return new Failure({ ...problem, message });
  }
  return new Failure(fields ? immutableProblem(step, fields, problem) : problem);
}

async function decideAgain(run: Run, planned: Step, item: Step["item"], context: WriteContext): Promise<Step> {
  const { client, stack } = run;
  const liveState = await fetchOne(client, item);
  const live = liveIn(liveState);
  if (item.role === "patch" ? liveState.state === "absent" : live && isTerminating(live)) {
    const problems = live ? await untilGone(run, item, live) : await waitUntilExists(run, item);
    if (problems.length > 0) throw new Failure(problems);
    return decideAgain(run, planned, item, context);
  }

  const step = decideStep(item, liveState, { stack, entry: context.entry });
  // The control plane creates a new Namespace's defaults, and may be quicker about it than this run.
  const isDefault = planned.action === "create" && isNamespaceDefault(item.id);
  const problem = step.problem ?? (isDefault ? undefined : unagreedAdoption(step, planned, context.plan, stack));
  if (problem) throw new Failure(problem);
  const asPlanned = live !== undefined && uidOf(live) === uidOf(planned.live ?? {});
  return planned.action === "replace" && asPlanned && !keepMarkOf(live)
    ? { ...step, action: "replace", desired: step.desired ?? live }
    : step;
}

/** Consent to adopt covers the object that the plan showed, not one that has appeared or changed hands since. */
export function unagreedAdoption(step: Step, planned: Step, { adopts }: Plan, stack: Stack): Problem | undefined {
  const wasShown = isAdoption(planned, stack) && uidOf(step.live ?? {}) === uidOf(planned.live ?? {});
  const isAgreed = adopts || step.item.takeOver !== "no" || wasShown;
  return isAdoption(step, stack) && !isAgreed ? confirmAdoption([step]) : undefined;
}

async function untilGone(run: Run, item: DesiredObject, live: KubeObject): Promise<Problem[]> {
  const problems = await waitUntilGone(run, [{ ...item, uid: uidOf(live) }]);
  const next = "A claim stays while a Pod uses it. Scale down or delete what runs that Pod, then apply again.";
  return problems.map((problem) => ({
    ...problem,
    source: item.manifest.source,
    ...(isClaim(item.id) && problem.timedOut && { next }),
  }));
}
