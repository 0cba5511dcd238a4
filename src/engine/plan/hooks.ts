// Decides which hooks a run has, in what order, and what each does to its object. engine/run/hooks.ts runs them.
// Helm's rules are in https://github.com/helm/helm/blob/main/pkg/action/hooks.go
import { groupBy } from "../../model/collections.ts";
import type { HookObject } from "../../model/desired.ts";
import { digestOf, slowDigest } from "../../model/digest.ts";
import { eventsOf, runsOn, runsToCompletion, timeOf, type HookEvent, type Lifecycle } from "../../model/hooks.ts";
import { jobRunOf, wasWritten, type Entry, type HookEntry } from "../../model/inventory.ts";
import { equal, numberAt, objectAt, stringAt } from "../../model/json.ts";
import { CONFIG_MAPS, crdId, holdsData, isContainer, isSecret, sameKind } from "../../model/kinds.ts";
import { isOwnedBy } from "../../model/marks.ts";
import { keyOf, type KubeObject } from "../../model/object.ts";
import { liveIn, type LiveState, type Snapshot } from "../../model/observation.ts";
import {
  isWritten,
  NO_HOOK_PLAN,
  stepFor,
  type Draft,
  type HookPlan,
  type HookStep,
  type Step,
} from "../../model/plan.ts";
import type { HookProtection } from "../../model/reason.ts";
import type { Stack } from "../../model/stack.ts";
import { READY } from "../../readiness/verdict.ts";
import { pod } from "../../readiness/workloads.ts";
import { hookEntryOf } from "./entries.ts";
import { runDigestOf } from "./jobs.ts";
import { keepMarkOf } from "./owners.ts";
import { replacing } from "./replace.ts";
import type { ServerChecks } from "./server-checks.ts";
import { decideStep } from "./steps.ts";

// Helm's order for hooks of one weight and name. Kinds that it does not list come last.
const KINDS = `PriorityClass NetworkPolicy ResourceQuota LimitRange PodDisruptionBudget ServiceAccount Secret ConfigMap
  StorageClass PersistentVolume PersistentVolumeClaim ClusterRole ClusterRoleBinding Role RoleBinding Service DaemonSet
  Pod ReplicationController ReplicaSet Deployment HorizontalPodAutoscaler StatefulSet Job CronJob IngressClass Ingress
  APIService MutatingWebhookConfiguration ValidatingWebhookConfiguration`.split(/\s+/);

/** A digest that matches no manifest, so that the next plan takes the manifest for changed. */
export const UNKNOWN_DIGEST = "unknown";
/** Marks the digest of a manifest that holds a secret, which is slow to compute and so to guess at. */
const SCRYPT = "scrypt:";

export interface PlannedHooks extends HookPlan {
  /** For the inventory. */
  entries: HookEntry[];
}

/** Hooks run only in an apply that changes something, or that finishes an earlier one. */
export async function planHooks(
  hooks: HookObject[],
  { steps, removals }: Pick<Draft, "steps" | "removals">,
  snapshot: Snapshot,
  { runsHooks, isRollback }: { runsHooks: boolean; isRollback: boolean },
  server: Pick<ServerChecks, "read" | "dryRunCreate">,
): Promise<PlannedHooks> {
  if (hooks.length === 0) return { ...NO_HOOK_PLAN, entries: [] };
  const { stack, hooksDue } = snapshot;
  const lifecycle = isRollback ? "rollback" : installOrUpgrade(snapshot, steps);
  const { entries, changed } = await compareHooks(hooks, snapshot);
  // A chart that is added to an installed stack is installed while the rest is upgraded.
  const awaitsInstall = ({ key, manifest }: HookObject): boolean => {
    const known = snapshot.entries.get(key);
    return known ? known.role === "hook" && known.awaitsInstall : manifest.forInstall === true;
  };
  const installing = new Set(lifecycle === "upgrade" ? hooks.filter(awaitsInstall).map(({ key }) => key) : []);
  // A change to an install hook of an installed stack has no effect, so it is no reason for a run.
  const changedHooks = hooks.filter(
    ({ key, events }) => changed.has(key) && (lifecycle === "install" || installing.has(key) || mayRunAgain(events)),
  );
  const hasChanges =
    changedHooks.length > 0 || steps.some(({ action }) => action !== "unchanged") || removals.some(isWritten);
  const hasEvents = runsHooks && entries.some(({ events }) => events.length > 0);
  const events = hasEvents ? eventsToRun(lifecycle, hasChanges, hooksDue) : [];

  const resumed = changedHooks.length === 0 ? hooksDue : undefined;
  const toRun = await hookSteps(hooks, { stack, events, changed, resumed, installing }, server);
  const keysToRun = new Set(toRun.map(({ item }) => item.key));
  const recorded = [...groupBy(changedHooks, ({ key }) => key)].flatMap(([key, [item]]) =>
    keysToRun.has(key) ? [] : stepFor(item, "create"),
  );
  const writtenKeys = new Set(steps.flatMap(({ item, desired }) => (desired ? item.key : [])));
  const check = <T extends Step>(step: T): Promise<T> => checkedHook(step, writtenKeys, server);
  return {
    events,
    steps: await Promise.all(toRun.map(check)),
    // A revision of format 1 lacks the secrets of the hooks that its rollback does not run.
    recorded: isRollback ? recorded : await Promise.all(recorded.map(check)),
    entries: entries.map((entry) => ({
      ...entry,
      awaitsInstall: events.length > 0 && installing.has(keyOf(entry.id)),
    })),
  };
}

function installOrUpgrade({ stack, installed, hooksDue }: Snapshot, steps: Step[]): Lifecycle {
  if (installed) return "upgrade";
  if (hooksDue) return hooksDue.endsWith("-upgrade") ? "upgrade" : "install";
  // Objects with the stack's labels show that it was installed, and that its inventory was lost.
  const hasObjects = steps.some(({ item, live }) => live && !isContainer(item.id) && isOwnedBy(live, stack));
  return hasObjects ? "upgrade" : "install";
}

/** A run with changes has both events. One without resumes at the event that an earlier run left `due`, if any. */
function eventsToRun(lifecycle: Lifecycle, hasChanges: boolean, due: HookEvent | undefined): HookEvent[] {
  const [pre, post] = eventsOf(lifecycle);
  if (!hasChanges && due === post) return [post];
  return hasChanges || due === pre || (due && lifecycle === "rollback") ? [pre, post] : [];
}

export interface HookSelection {
  stack: Stack;
  events: HookEvent[];
  /** The keys of the hooks that are new or changed. */
  changed?: Set<string>;
  /** The event at which an earlier run stopped, if this run resumes it with the same hooks. */
  resumed?: HookEvent;
  /** The keys of the hooks that run at their install events, although the stack is upgraded. */
  installing?: Set<string>;
}

/** A step for each hook at each of the events, in the order in which they run. */
export async function hookSteps(
  hooks: HookObject[],
  { stack, events, changed, resumed, installing }: HookSelection,
  server: Pick<ServerChecks, "read">,
): Promise<HookStep[]> {
  const ordered = events.flatMap((event) => {
    const eventOf = ({ key }: HookObject): HookEvent => (installing?.has(key) ? `${timeOf(event)}-install` : event);
    const chosen = hooks.filter((item) => item.events.includes(eventOf(item)));
    return inHookOrder(chosen).map((item) => ({ item, event: eventOf(item), resumed: event === resumed }));
  });
  const served = new Map(ordered.flatMap(({ item }) => (item.api === "served" ? [[item.key, item] as const] : [])));
  const liveStates = await server.read([...served.values()]);
  return ordered.map(({ item, event, resumed }) => {
    const step = decideHook(item, liveStates.get(item.key) ?? { state: "absent" }, stack, resumed);
    return { ...step, item, event, resumed, changed: changed?.has(item.key) ?? false };
  });
}

/** By weight, then by name, then by kind. */
function inHookOrder(hooks: HookObject[]): HookObject[] {
  const compare = (a: string, b: string): number => (a < b ? -1 : Number(a > b));
  const rankOf = ({ id }: HookObject): number => KINDS.indexOf(id.kind) + 1 || KINDS.length + 1;
  return hooks.toSorted(
    (a, b) =>
      a.weight - b.weight || compare(a.id.name, b.id.name) || rankOf(a) - rankOf(b) || compare(a.id.kind, b.id.kind),
  );
}

/**
 * Dry-runs the hook. Only an invalid hook refuses the run, since an earlier hook may remove the cause of any other
 * rejection.
 */
async function checkedHook<T extends Step>(
  step: T,
  writtenKeys: Set<string>,
  server: Pick<ServerChecks, "dryRunCreate">,
): Promise<T> {
  const { api, manifest, resource } = step.item;
  if (step.problem || api !== "served" || writtenKeys.has(keyOf(crdId(resource)))) return step;
  if (manifest.unverified) return { ...step, unverified: manifest.unverified };
  const rejection = await server.dryRunCreate(step);
  return rejection?.verdict === "invalid" ? { ...step, problem: rejection.problem } : step;
}

/** What running a hook does to its object. Called for the plan, and again when the hook's turn comes. */
export function decideHook(item: HookObject, liveState: LiveState, stack: Stack, resumed: boolean): Step {
  const step = decideStep(item, liveState, { stack });
  const { live, desired = live } = step;
  if (!live || !desired || step.problem) return step;
  const isOurs = isOwnedBy(live, stack);
  const recreated = replacing({ ...step, desired }, { type: "hook-recreated" });

  if (runsToCompletion(item.id)) {
    // Restarting a migration that is halfway done could do harm, so the resumed run waits for it.
    if (resumed && isOurs && step.action === "unchanged" && isRunning(live))
      return { ...step, reasons: [{ type: "hook-still-running" }] };
    const mark = hookKeepMarkOf(item, live);
    if (!mark) return recreated;
    const message = `The hook cannot run again, because its last run is marked ${mark}.`;
    const next = "Remove that mark, or delete the object.";
    return { ...step, problem: { object: item.id, source: item.manifest.source, message, next } };
  }
  // In a resumed run, a hook Job that still runs may be using this object.
  if (resumed || !isOurs || !item.deletePolicies.includes("before-hook-creation")) return step;
  const because =
    hookProtectionOf(item, live) ?? (hasOtherKeys(item, desired) ? { type: "has-other-keys" } : undefined);
  const isForced = item.replace && !keepMarkOf(live);
  return because && !isForced ? { ...step, reasons: [{ type: "hook-not-recreated", because }] } : recreated;
}

/** Why no delete policy removes the hook's object. Undefined if one may. */
export function hookProtectionOf(item: HookObject, live: KubeObject): HookProtection | undefined {
  const mark = hookKeepMarkOf(item, live);
  if (mark) return { type: "keep-mark", mark };
  return holdsData(item.id, live) ? { type: "holds-data" } : undefined;
}

/** A Job or Pod must be deleted before it can run again, so a keep mark from its own manifest does not prevent that. */
function hookKeepMarkOf({ id, manifest }: HookObject, live: KubeObject): string | undefined {
  return runsToCompletion(id) && keepMarkOf(manifest.object) ? undefined : keepMarkOf(live);
}

function isRunning(live: KubeObject): boolean {
  if (live.kind === "Pod") return stringAt(live, "status", "phase") === "Running" && pod(live) === READY;
  return (numberAt(live, "status", "ready") ?? 0) > 0;
}

/** Whether someone has given a Secret or ConfigMap keys that its manifest lacks, which deleting it would lose. */
function hasOtherKeys({ id, manifest }: HookObject, merged: KubeObject): boolean {
  if (!isSecret(id) && !sameKind(id, CONFIG_MAPS)) return false;
  return ["data", "binaryData"].some((field) =>
    Object.keys(objectAt(merged, field)).some((key) => !Object.hasOwn(objectAt(manifest.object, field), key)),
  );
}

/** Whether a hook with these events can run in a stack that is installed. Install hooks and tests cannot. */
export function mayRunAgain(events: HookEvent[]): boolean {
  return (["upgrade", "rollback", "delete"] as const).some((lifecycle) => runsOn(events, lifecycle));
}

/**
 * Whether a hook's object stays in the stack after the hook has left the manifests. Helm never prunes a hook, so some
 * charts render a password only once, on install or while `lookup` finds none, and count on its staying.
 */
export function outlivesManifest(entry: Entry): boolean {
  return entry.role === "hook" && (!mayRunAgain(entry.events) || isSecret(entry.id) || holdsData(entry.id));
}

type KnownHooks = Pick<Snapshot, "stack" | "entries" | "liveStates">;

/** The hooks' entries for the inventory, and the keys of the hooks that differ from what was last applied. */
export async function compareHooks(
  hooks: HookObject[],
  known: KnownHooks,
): Promise<{ entries: HookEntry[]; changed: Set<string> }> {
  const changed = new Set<string>();
  // Hooks for different events may share a name, and then share one entry.
  const comparing = [...groupBy(hooks, ({ key }) => key)].map(async ([key, group]): Promise<HookEntry[]> => {
    const [[item], entry] = [group, known.entries.get(key)];
    const events = group.flatMap((hook) => hook.events);
    if (events.length === 0) return entry ? [hookEntryOf(item)] : [];
    const holdsSecret = group.some(({ manifest }) => manifest.sensitive.length > 0);
    const digest = await hookDigestOf(group, holdsSecret);
    if (entry?.role === "hook") {
      // Passing the same value as sensitive is no change, so the digest is compared in the form that was stored.
      const heldSecret = entry.digest?.startsWith(SCRYPT) ?? holdsSecret;
      if (entry.digest !== (heldSecret === holdsSecret ? digest : await hookDigestOf(group, heldSecret)))
        changed.add(key);
    } else if (!(await wasAppliedAsOrdinary(item, known))) changed.add(key);
    return [{ ...hookEntryOf(item), events, digest }];
  });
  return { entries: (await Promise.all(comparing)).flat(), changed };
}

async function hookDigestOf(group: HookObject[], holdsSecret: boolean): Promise<string> {
  const objects = group.map(({ manifest }) => manifest.object);
  if (!holdsSecret) return digestOf(objects).slice(0, 16);
  return SCRYPT + (await slowDigest(objects, SCRYPT + objects[0]?.metadata.name));
}

/** Release 0.1.0 applied hooks as ordinary objects, so their entries have no digest. The live object is compared. */
async function wasAppliedAsOrdinary(item: HookObject, { stack, entries, liveStates }: KnownHooks): Promise<boolean> {
  const [entry, liveState] = [entries.get(item.key), liveStates.get(item.key)];
  if (!wasWritten(entry) || !liveState) return false;
  const [live, jobRun] = [liveIn(liveState), jobRunOf(entry)];
  if (!live) return !jobRun || jobRun.digest === (await runDigestOf(item));
  const { desired = live } = decideStep(item, liveState, { stack, entry });
  return isOwnedBy(live, stack) && equal(live, desired);
}
