// The order of a run. Each function here turns a plan into a list of tasks, and reads nothing.
import { timeOf, type HookEvent } from "../../model/hooks.ts";
import { crdId, isContainer, isCrd, isCustom, isNamespace, resourcesDefinedBy } from "../../model/kinds.ts";
import { keyOf } from "../../model/object.ts";
import { isWritten, type HookPlan, type HookStep, type Plan, type Removal, type Step } from "../../model/plan.ts";
import type { Resource } from "../../model/resource.ts";
import type { RemoveTask, Task } from "../../model/task.ts";
import { givesAccess } from "../../readiness/pod-references.ts";
import { hasPods } from "../../readiness/workload-pods.ts";
import { isDeletedBeforeWrites } from "./absent.ts";
import { modifiesAnything } from "./dry-runs.ts";
import { awaitedUnknownEndings } from "./jobs.ts";
import { interceptedAmong, prerequisitesOf, teardownRounds, withPrerequisites } from "./order.ts";
import { keepingHookSecret } from "./removals.ts";

/** What an apply does besides what its plan says of objects. */
export interface ApplyTaskOptions {
  /** The home namespace. */
  home: string;
  /** The kinds that the server serves. */
  resources: Resource[];
  wait: boolean;
  /** What becomes of a chart's stored render. A new one is stored in these namespaces. */
  render: { type: "keep" } | { type: "store"; namespaces: string[] } | { type: "delete" };
  /** The id of the Terraform resource that applies the stack. */
  owner?: string;
}

/** The lock is kept in the home Namespace, so a run that creates that Namespace must do so first. */
export function tasksBeforeLock({ steps }: Plan, home: string): Task[] {
  const created = createdNamespaces(steps, [home]);
  return created.length > 0 ? [{ type: "create-namespaces", steps: created }] : [];
}

/** For `apply` and `rollback`: pre hooks, the writes, the wait, post hooks, and then the prune. */
export function tasksOfApply(plan: Plan, options: ApplyTaskOptions): Task[] {
  const { home, resources, wait, render, owner } = options;
  const tasks: Task[] = [];
  // Each step is written by one task, the first that needs it.
  const unwritten = new Set(plan.steps);
  const take = (steps: Step[]): Step[] => steps.filter((step) => unwritten.delete(step));
  take(createdNamespaces(plan.steps, [home]));

  if (render.type === "store") {
    const namespaces = take(createdNamespaces(plan.steps, render.namespaces));
    if (namespaces.length > 0) tasks.push({ type: "create-namespaces", steps: namespaces });
    tasks.push({ type: "store-render" });
  }

  const [pre, post] = [hooksAt(plan.hooks, "pre"), hooksAt(plan.hooks, "post")];
  const postEvent = plan.hooks.events.find((event) => timeOf(event) === "post");
  if (pre.length > 0) {
    const needed = stepsBeforeHooks(plan.steps, pre);
    tasks.push(...writeTasks(needed, take, wait), ...waitForCrds(needed), { type: "run-hooks", steps: pre });
  }
  if (postEvent) tasks.push({ type: "set-hooks-due", event: postEvent });
  if (pre.length > 0) tasks.push({ type: "save-inventory" });

  const deletedFirst = plan.removals.filter(isDeletedBeforeWrites);
  tasks.push(...removeTask(deletedFirst, { home, resources, waitForLast: true, skipIfPaused: false }));
  tasks.push(...writeTasks(plan.steps, take, wait));
  if (wait) tasks.push({ type: "wait-until-ready", gatesPrune: prunesIn(plan).length > 0, laterHooks: post });

  const unknownEndings = wait && !plan.isRollback ? awaitedUnknownEndings(plan.steps) : [];
  if (postEvent && unknownEndings.length === 0) tasks.push(...runHooks(post), { type: "finish-hooks" });
  if (plan.hooks.recorded.length > 0) tasks.push({ type: "report-stored-hooks", steps: plan.hooks.recorded });
  tasks.push({ type: "end-rollout" });
  if (unknownEndings.length > 0) return [...tasks, { type: "fail", problems: unknownEndings }];

  const pruned = plan.removals.filter((removal) => !isDeletedBeforeWrites(removal));
  const served = resourcesAfterUpdates(resources, plan.steps);
  tasks.push(
    ...plan.releases.map((release): Task => ({ type: "relabel-release", release })),
    ...(wait ? tasksForOldPods(plan.steps, pruned) : []),
    ...removeTask(pruned, { home, resources: served, waitForLast: wait, skipIfPaused: prunesIn(plan).length > 0 }),
    ...plan.releases.map((release): Task => ({ type: "delete-release", release })),
  );
  if (render.type === "delete") tasks.push({ type: "delete-render", onlyIfStackIsEmpty: false });
  if (owner !== undefined) tasks.push({ type: "confirm-owner", id: owner });
  return tasks;
}

/**
 * For `destroy` and `forget`. With delete hooks, most objects go between the pre and the post hooks. What the post
 * hooks need or leave behind goes last.
 */
export function tasksOfDestroy(
  plan: Plan,
  { deletesRender, ...place }: Pick<ApplyTaskOptions, "home" | "resources"> & { deletesRender: boolean },
): Task[] {
  const remove = (removals: Removal[]): Task[] =>
    removeTask(removals, { ...place, waitForLast: true, skipIfPaused: false }, plan.hooks.steps);
  const deleteRender: Task[] = deletesRender ? [{ type: "delete-render", onlyIfStackIsEmpty: true }] : [];
  if (plan.hooks.events.length === 0) return [...remove(plan.removals), ...deleteRender];

  const runOnce = (event: HookEvent): Task[] => [
    { type: "set-hooks-due", event },
    ...runHooks(hooksAt(plan.hooks, timeOf(event))),
    { type: "forget-hook-event", event },
    { type: "save-inventory" },
  ];
  // A hook that is a custom resource may need its operator in order to be deleted, so it does not wait until the end.
  const goesLast = ({ entry }: Removal): boolean =>
    isContainer(entry.id) ||
    (entry.role === "hook" && (!isCustom(entry.id.group) || entry.events.includes("post-delete")));
  return [
    ...runOnce("pre-delete"),
    ...remove(plan.removals.filter((removal) => !goesLast(removal))),
    ...runOnce("post-delete"),
    ...remove(plan.removals.filter(goesLast)),
    ...deleteRender,
  ];
}

/** For `--rollback-on-failure`: puts back what these steps changed, between the rollback hooks. */
export function tasksOfUndo(steps: Step[], hooks: HookPlan, wait: boolean): Task[] {
  const changed = steps.filter(({ action }) => action !== "unchanged" && action !== "create");
  return [
    ...runHooks(hooksAt(hooks, "pre")),
    { type: "restore", steps: changed, wait },
    ...runHooks(hooksAt(hooks, "post")),
  ];
}

/**
 * A rollout is complete while the Pods that it replaced are still shutting down. If these removals delete an account, a
 * role or a Secret, they must wait for those Pods.
 */
export function tasksForOldPods(steps: Step[], removals: Removal[]): Task[] {
  const workloads = steps.flatMap(({ item, live }) => (live && hasPods(item.id) ? [live] : []));
  const toBeDeleted = removals.flatMap(({ action, entry }) =>
    action === "delete" && givesAccess(entry.id) ? entry.id : [],
  );
  return workloads.length > 0 && toBeDeleted.length > 0 ? [{ type: "wait-for-old-pods", workloads, toBeDeleted }] : [];
}

/** The deletions that come after the wait. */
export function prunesIn({ removals }: Plan): Removal[] {
  return removals.filter((removal) => removal.action === "delete" && !isDeletedBeforeWrites(removal));
}

function createdNamespaces(steps: Step[], names: string[]): Step[] {
  return steps.filter(({ action, item: { id } }) => action === "create" && isNamespace(id) && names.includes(id.name));
}

function hooksAt({ steps }: HookPlan, time: "pre" | "post"): HookStep[] {
  return steps.filter(({ event }) => timeOf(event) === time);
}

function runHooks(steps: HookStep[]): Task[] {
  return steps.length > 0 ? [{ type: "run-hooks", steps }] : [];
}

/** What pre hooks may need: new Namespaces and CRDs, what a hook depends on or is a copy of, and what those need. */
function stepsBeforeHooks(steps: Step[], hooks: HookStep[]): Step[] {
  const goesFirst = ({ item, action }: Step): boolean =>
    (action === "create" && isContainer(item.id) && item.dependsOn.length === 0) ||
    (item.role !== "hook" && item.isAlsoPreHook);
  const keys = withPrerequisites(
    [
      ...steps.filter(goesFirst).map(({ item }) => item.key),
      ...hooks.flatMap(({ item }) => [crdId(item.resource), ...item.dependsOn.map(({ id }) => id)].map(keyOf)),
    ],
    new Map(steps.map((step) => [step.item.key, step])),
  );
  return steps.filter(({ item }) => keys.has(item.key));
}

/**
 * No dry run can check an object against a CRD that the server does not have yet. So a run that changes existing
 * objects writes such CRDs first, and dry-runs their objects before it writes anything else.
 */
function writeTasks(steps: Step[], take: (steps: Step[]) => Step[], watchesWorkloads: boolean): Task[] {
  const write = (some: Step[]): Task[] => (some.length > 0 ? [{ type: "write", steps: some, watchesWorkloads }] : []);
  const { definitions, unchecked } = awaitingSchemas(steps);
  if (unchecked.length === 0) return write(take(steps));
  const followsUpdate = definitions.some(({ live, desired }) => live && desired);
  return [
    ...write(take(definitions)),
    ...waitForCrds(definitions),
    { type: "dry-run", steps: unchecked, followsUpdate },
    ...write(take(steps)),
  ];
}

/** The custom resources whose CRD the run writes, and the CRDs and Namespaces that their dry runs need. */
function awaitingSchemas(steps: Step[]): { definitions: Step[]; unchecked: Step[] } {
  if (!modifiesAnything(steps, [])) return { definitions: [], unchecked: [] };
  const byKey = new Map(steps.map((step) => [step.item.key, step]));
  const waitsForNothing = ({ item, action, deferred }: Step): boolean =>
    action !== "replace" && !deferred && item.dependsOn.length === 0;
  const prerequisites = ({ item }: Step): Step[] => prerequisitesOf(item).flatMap((key) => byKey.get(key) ?? []);
  const isIntercepted = interceptedAmong(steps.map(({ item }) => item));
  const unchecked = steps.filter(
    (step) =>
      step.desired &&
      byKey.get(keyOf(crdId(step.item.resource)))?.desired &&
      step.item.restartOn.length === 0 &&
      [step, ...prerequisites(step)].every(waitsForNothing) &&
      !isIntercepted(step.item.resource),
  );
  return { definitions: [...new Set(unchecked.flatMap(prerequisites))], unchecked };
}

function waitForCrds(steps: Step[]): Task[] {
  const keys = steps.flatMap(({ item }) => (isCrd(item.id) ? item.key : []));
  return keys.length > 0 ? [{ type: "wait-for-crds", keys }] : [];
}

function removeTask(
  removals: Removal[],
  {
    home,
    resources,
    ...options
  }: Pick<ApplyTaskOptions, "home" | "resources"> & Pick<RemoveTask, "waitForLast" | "skipIfPaused">,
  hooksThatRun: HookStep[] = [],
): Task[] {
  // The plan has not seen the object that a hook leaves. Its manifest gives its place, and it is read in its turn.
  const manifests = new Map(hooksThatRun.map(({ item }) => [item.key, item.manifest.object]));
  const expected = removals.map((removal): Removal => {
    const live = manifests.get(removal.key);
    return live ? keepingHookSecret({ ...removal, action: "delete", live }) : removal;
  });
  const rounds = teardownRounds(expected.filter(isWritten), resources, home).map((round) =>
    round.map((removal) => (manifests.has(removal.key) ? { ...removal, live: undefined } : removal)),
  );
  const unwritten = expected.filter(
    ({ action, cause }) => action === "retain" || (action === "untrack" && cause.type === "absent"),
  );
  return rounds.length + unwritten.length > 0 ? [{ type: "remove", rounds, unwritten, ...options }] : [];
}

/** The served kinds as these steps' updates of CRDs leave them. The server's own discovery lags behind those writes. */
export function resourcesAfterUpdates(resources: Resource[], steps: Step[]): Resource[] {
  const updated = steps.flatMap(({ item, live, desired }) => (isCrd(item.id) && live && desired ? [desired] : []));
  const names = new Set(updated.map(({ metadata }) => metadata.name));
  const others = resources.filter((resource) => !names.has(crdId(resource).name));
  return [...others, ...updated.flatMap(resourcesDefinedBy).map((one) => ({ ...one, verbs: ["list", "delete"] }))];
}
