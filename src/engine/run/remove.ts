// The `remove` task: deletes objects, or takes the stack's labels or patch off them.
import { BRIEF_GRACE_PERIOD } from "../../kube/client.ts";
import { problemsOf } from "../../kube/explain.ts";
import { ConnectionError } from "../../kube/http/connection-error.ts";
import { capped } from "../../model/collections.ts";
import { Failure } from "../../model/errors.ts";
import { destroysResource, groupServedBy, isContainer, isNamespace } from "../../model/kinds.ts";
import { isTerminating, nameOf, uidOf } from "../../model/object.ts";
import type { LiveState } from "../../model/observation.ts";
import type { Plan, Removal } from "../../model/plan.ts";
import { findResource, type Discovery } from "../../model/resource.ts";
import type { RemoveTask } from "../../model/task.ts";
import { fetchEntries } from "../observe/fetch.ts";
import { rememberLiveSecrets } from "../observe/live-secrets.ts";
import { absenceProblem, decideAbsence } from "../plan/absent.ts";
import { changeOfRemoval } from "../plan/changes.ts";
import { writeOfRemoval } from "../plan/destructive-writes.ts";
import { refusalFor, removalAfter } from "../plan/judge.ts";
import { decideRemoval, forgetting, hasChangedHands, leftBehind } from "../plan/removals.ts";
import { prunesIn } from "../plan/tasks.ts";
import { changeContextOf, type Run } from "../run.ts";
import type { Lock } from "../store/lock.ts";
import { deleteLive, waitUntilGone, type DeletedObject } from "../wait/deletion.ts";
import { addProblems, recordChange, type Progress } from "./progress.ts";
import { afterCrdUpdates, recheckOf, type Recheck } from "./recheck.ts";
import { beforeRereading, preconditionsOn, update } from "./update.ts";

/** Goes round by round, and stops after a round that leaves an object behind. */
export async function removeObjects(run: Run, task: RemoveTask, progress: Progress): Promise<void> {
  const { operation, stack } = run;
  const { plan, removals, inventory, problems } = progress;
  const paused = task.skipIfPaused && [...progress.awaited.values()].find(({ verdict }) => verdict.state === "paused");
  if (paused) {
    const names = capped(prunesIn(plan).map(({ entry }) => nameOf(entry.id))).join(", ");
    const text = `While it is paused, these are not pruned: ${names}. Apply again once its rollout has finished.`;
    return operation.emit({ type: "warning", object: paused.target.id, text });
  }
  const report = (removal: Removal): void =>
    recordChange(run, progress, removal.key, changeOfRemoval(removal, changeContextOf(run)));
  const forgetEntry = (key: string): void => {
    const entry = removals.get(key)?.entry;
    const mustBeAbsent = removals.get(key)?.cause.type === "absent" && entry?.role === "absent";
    if (mustBeAbsent) inventory.entries.set(key, { ...entry, seenGone: true });
    else inventory.entries.delete(key);
  };
  task.unwritten.forEach(report);

  let discovery = afterCrdUpdates(await run.discovery, plan);
  let done = 0;
  const total = task.rounds.flat().length;
  for (const round of task.rounds) {
    if (round.some(({ entry, action }) => isNamespace(entry.id) && action === "delete"))
      discovery = await currentDiscovery(run, plan);
    const writes = round.flatMap((removal) => writeOfRemoval(removal, plan, stack) ?? []);
    // The check sees earlier rounds as they turned out, so an object that was left in place also holds its Namespace.
    const recheck = recheckOf(run, { ...plan, removals: [...removals.values()] }, discovery, writes);
    const terminating: DeletedObject[] = [];
    const removing = round.map(async (planned) => {
      try {
        const { removal, isGone } = await removeObject(run, planned, { plan, discovery, recheck, lock: progress.lock });
        // An object that has gone by itself keeps its planned removal, which accounts for its dependents.
        if (removal.action !== "untrack" || hasChangedHands(removal)) removals.set(planned.key, removal);
        const { entry, live, resource } = removal;
        if (!isGone && live && resource) terminating.push({ id: entry.id, resource, uid: uidOf(live) });
        else if (removal.action !== "retain") forgetEntry(planned.key);
        report({ ...removal, unverified: undefined });
        operation.emit({ type: "activity", text: "Removing", done: ++done, total });
      } catch (error) {
        if (error instanceof ConnectionError) operation.abort(error);
        if (planned.live) rememberLiveSecrets(planned.live, undefined, operation.redactor);
        addProblems(progress, problemsOf(error, { object: planned.entry.id, holdsSecrets: true }));
      }
    });
    await Promise.all(removing);
    if (problems.length > 0 || (!task.waitForLast && round === task.rounds.at(-1))) return;
    problems.push(...(await waitUntilGone(run, terminating, forgetEntry)));
    if (problems.length > 0) return;
  }
}

interface RoundContext {
  plan: Plan;
  discovery: Discovery;
  recheck: Recheck;
  lock?: Lock;
}

/** Gives the removal as it turned out. `isGone` is false only for a deleted object that may still be terminating. */
async function removeObject(
  run: Run,
  planned: Removal,
  round: RoundContext,
): Promise<{ removal: Removal; isGone: boolean }> {
  const { client, stack } = run;
  const { id } = planned.entry;
  const version = planned.resource?.apiVersion;
  const isCurrent = planned.live && findResource(round.discovery, id, version)?.apiVersion === version;
  let removal = isCurrent ? planned : await decideAgain(run, planned, round.discovery);
  for (let attempt = 0; ; attempt++) {
    const { live, resource } = removal;
    // After a retry, an object that is no longer the stack's means that the first write landed.
    if (!live || !resource)
      return { removal: attempt > 0 && planned.action !== "delete" ? planned : removal, isGone: true };
    if (removal.action === "delete" && !removal.allowed && destroysResource(live) && !destroysResource(planned.live))
      throw new Failure({
        object: id,
        message: "It is not deleted, because that would now destroy its real resource, which the plan did not show.",
        next: "Run again, and review the new plan.",
      });
    if (!isTerminating(live)) removal = await rechecked(run, removal, round);
    const problem = absenceProblem(removal);
    if (problem) throw new Failure(problem);
    if (removal.action === "retain") return { removal, isGone: true };
    try {
      if (removal.action !== "delete") {
        await update(client, { id, resource }, live, leftBehind(removal, live, stack), attempt);
        return { removal, isGone: true };
      }
      if (isNamespace(id) && id.name === stack.namespace) await round.lock?.expectLoss();
      const isGone =
        !isTerminating(live) && (await deleteLive(client, { id, resource }, live, preconditionsOn(live, attempt)));
      return { removal, isGone };
    } catch (error) {
      await beforeRereading(client, error, id.name, attempt);
      removal = await decideAgain(run, planned, round.discovery);
    }
  }
}

/** The removal as a fresh look at its dependents leaves it. Throws if it would now delete more than was agreed. */
async function rechecked({ stack }: Run, removal: Removal, { plan, recheck }: RoundContext): Promise<Removal> {
  const write = writeOfRemoval(removal, plan, stack);
  if (!write) return removal;
  const { allowed, impact, reasons } = removal;
  const verdict = await recheck(write, { allowed, approved: impact });
  // What the plan said of a Namespace's or CRD's contents is outdated, since earlier rounds have deleted those.
  if (verdict.decision === "proceed")
    return { ...removal, impact: verdict.impact, reasons: isContainer(write.id) && !allowed ? [] : reasons };
  if (verdict.reason === "unapproved" && !isContainer(write.id)) throw new Failure(refusalFor(verdict));
  return removalAfter(removal, verdict, plan);
}

/** Reads the object again. That can save it from deletion, but never deletes an object that the plan left in place. */
async function decideAgain({ client, stack, waiter }: Run, planned: Removal, first: Discovery): Promise<Removal> {
  const { entry, key, action, cause, impact, allowed, reasons } = planned;
  const isServed = ({ staleGroups }: Discovery): boolean => !staleGroups.includes(entry.id.group);
  const read = async (discovery: Discovery): Promise<LiveState> =>
    (await fetchEntries(client, stack, discovery, [entry])).get(key) ?? { state: "absent" };
  let [discovery, liveState] = [first, await read(first)];
  if (liveState.state === "unknown" && !isServed(first)) {
    discovery = await waiter.untilDiscovery(isServed, { pending: { id: entry.id, reason: "its API does not answer" } });
    liveState = await read(discovery);
  }
  if (liveState.state === "unknown") throw new Failure(liveState.problem);
  if (cause.type === "absent") {
    // An object that has been created again since the plan is drift, which the next plan judges.
    const isSame = liveState.state === "present" && uidOf(liveState.object) === uidOf(planned.live ?? {});
    return { ...decideAbsence(cause, isSame ? liveState : { state: "absent" }, stack), impact, allowed };
  }
  const removal = decideRemoval(entry, findResource(discovery, entry.id, entry.apiVersion), liveState, stack);
  if (removal.action === action)
    return { ...removal, cause, impact, allowed, reasons: reasons.length > 0 ? reasons : removal.reasons };
  if (action === "delete" || (action === "unpatch" && removal.action !== "delete")) return removal;
  return { ...forgetting(removal), reasons };
}

/** Discovery once it has caught up with the APIServices that this run deleted. */
function currentDiscovery({ waiter }: Run, { removals }: Plan): Promise<Discovery> {
  const deleted = removals.filter(({ action }) => action === "delete").map(({ entry }) => groupServedBy(entry.id));
  const isCurrent = ({ staleGroups }: Discovery): boolean => !staleGroups.some((group) => deleted.includes(group));
  return waiter.untilDiscovery(isCurrent, { timeout: BRIEF_GRACE_PERIOD });
}
