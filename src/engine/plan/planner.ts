// Decides what an apply does. It has no connection: what it must ask the server goes through `ServerChecks`.
import { rewriteDigest } from "../../merge/rewrites.ts";
import type { OrdinaryObject } from "../../model/desired.ts";
import type { Problem } from "../../model/errors.ts";
import { rewrittenIn, type Derivation, type Entry } from "../../model/inventory.ts";
import { namespaceId } from "../../model/kinds.ts";
import { keyOf } from "../../model/object.ts";
import type { Snapshot } from "../../model/observation.ts";
import type { Plan, Removal, Step, SuspectInput } from "../../model/plan.ts";
import type { Discovery } from "../../model/resource.ts";
import { absenceProblem, decideAbsence } from "./absent.ts";
import { missingNamespaces, warningsOf } from "./checks.ts";
import { confirmAdoption } from "./confirmations.ts";
import { refuseSharedPrunes, withDerivation } from "./derived-name.ts";
import { allOf, byRole, type ResolvedManifests } from "./desired.ts";
import {
  afterDryRun,
  dryRunsFor,
  modifiesAnything,
  sampleOf,
  type CheckedStep,
  type DryRunRequest,
} from "./dry-runs.ts";
import { entryOf, hookEntryOf } from "./entries.ts";
import { outlivesManifest, planHooks } from "./hooks.ts";
import { heldByUnknownEndings, withRunDigests } from "./jobs.ts";
import { allowedBy, judgePlan } from "./judge.ts";
import { inStageOrder } from "./order.ts";
import { bindingsNamedIn, excuseRejections } from "./rejections.ts";
import { removalsOf, retainingNeeded } from "./removals.ts";
import { withExpectedChecksum } from "./restart.ts";
import type { ServerChecks } from "./server-checks.ts";
import { heldBackCrds } from "./shared-crds.ts";
import { adoptsUnowned, draftStep } from "./steps.ts";
import { locateFiles, type WorkingFolder } from "./unread-files.ts";

export interface PlannerOptions {
  adopt: boolean;
  allowDelete: string[];
  /** With false, hooks are only recorded. */
  runsHooks: boolean;
  isRollback: boolean;
  /**
   * Which new objects are dry-run in a run that changes no existing one, where stopping halfway breaks nothing:
   * none, a few of those that are alike, or all. Any other run dry-runs every write.
   */
  dryRunsOfInstall: "none" | "sample" | "all";
  /** True if the inventory is kept in the cluster, so that the home Namespace must exist. */
  needsHome: boolean;
  derivation?: Derivation;
  folder: WorkingFolder;
}

export async function planApply(
  resolved: ResolvedManifests,
  snapshot: Snapshot,
  options: PlannerOptions,
  server: ServerChecks,
): Promise<Plan> {
  const { stack, entries } = snapshot;
  const { derivation } = options;
  const files = locateFiles(withDerivation(allOf(resolved), entries, derivation), entries, options.folder);
  const desired = { ...resolved, ...byRole(files.items) };

  const checked = await checkedSteps(desired.items, snapshot, server);
  const lasting = entriesWithoutSteps(desired, snapshot);
  const staying = (steps: Iterable<Step>): Entry[] => [...[...steps].map(entryOf), ...lasting];
  const removals = draftRemovals(staying(checked.steps.values()), desired, snapshot, files.suspectInputOf);
  const steps = await checked.finish(removals, options.dryRunsOfInstall, resolved.discovery);
  const hooks = await planHooks(desired.hooks, { steps, removals }, snapshot, options, server);

  // Hooks replace their objects, so they are judged along with the other writes.
  const all = [...steps, ...hooks.steps];
  const mapper = { ...resolved.mapper, known: [...resolved.mapper.known, ...snapshot.leaving.map(({ id }) => id)] };
  const draft = { steps: all, removals, staying: staying(steps), pruning: true };
  const plan = judgePlan(draft, await server.dependents(draft), stack, allowedBy(options.allowDelete, mapper));
  const judgedHooks = hooks.steps.map((step, i) => ({ ...step, ...plan.steps[steps.length + i], item: step.item }));

  const pruned = plan.removals.filter(({ cause }) => cause.type === "left");
  const adoption = options.adopt ? undefined : confirmAdoption(all.filter((step) => adoptsUnowned(step, stack)));
  return {
    ...plan,
    steps: plan.steps.slice(0, steps.length),
    hooks: { events: hooks.events, steps: judgedHooks, recorded: hooks.recorded },
    otherEntries: [
      ...snapshot.arriving,
      ...hooks.entries,
      ...removals.flatMap(({ cause, entry }) => (cause.type === "absent" ? entry : [])),
    ],
    adopts: options.adopt,
    isRollback: options.isRollback,
    warnings: [...warningsOf(steps, snapshot), ...plan.warnings],
    problems: [
      ...missingNamespaces(all, snapshot, options.needsHome),
      ...heldByUnknownEndings(steps),
      ...(derivation ? refuseSharedPrunes(pruned, desired.items, derivation, stack) : []),
    ],
    confirmations: [...(adoption ? [adoption] : []), ...plan.confirmations],
  };
}

interface CheckedSteps {
  /** By key. The updates among them have been dry-run. */
  steps: Map<string, Step>;
  /** Dry-runs the rest, and gives all steps in the order of their stages. */
  finish(removals: Removal[], ofInstall: PlannerOptions["dryRunsOfInstall"], discovery: Discovery): Promise<Step[]>;
}

/**
 * Updates are dry-run first. Their answers show what a `restart-on` source will hold, and whether the run changes any
 * existing object, which decides how many of the other writes are dry-run.
 */
async function checkedSteps(items: OrdinaryObject[], snapshot: Snapshot, server: ServerChecks): Promise<CheckedSteps> {
  const steps = new Map<string, CheckedStep>();

  async function draft(some: OrdinaryObject[]): Promise<Step[]> {
    for (const item of await withRunDigests(some)) steps.set(item.key, draftStep(item, snapshot));
    for (const step of await heldBackCrds(some, steps, snapshot.stack, server)) steps.set(step.item.key, step);
    return some.flatMap(({ key }) => steps.get(key) ?? []);
  }

  async function dryRun(request: DryRunRequest): Promise<void> {
    const { item, live } = request.step;
    const result = await server.dryRun(request);
    const step = afterDryRun(request, result);
    // The digest is slow, so it is worked out only where it may change the answer.
    const recorded = live && step.action === "update" && rewrittenIn(snapshot.entries.get(item.key));
    const sameSecrets = recorded && recorded === (await rewriteDigest(live, item.manifest));
    steps.set(item.key, sameSecrets ? afterDryRun(request, result, true) : step);
  }
  const dryRunAll = (some: Step[], inOtherNamespace: boolean): Promise<unknown> =>
    Promise.all(dryRunsFor(some, steps, snapshot, inOtherNamespace).map(dryRun));

  const plain = await draft(items.filter(({ restartOn }) => restartOn.length === 0));
  await dryRunAll(
    plain.filter(({ live }) => live),
    false,
  );
  const restarting = await draft(
    items.filter(({ restartOn }) => restartOn.length > 0).map((item) => withExpectedChecksum(item, steps, snapshot)),
  );
  return {
    steps,
    async finish(removals, ofInstall, discovery) {
      const rest = [...plain.filter(({ live }) => !live), ...restarting];
      if (modifiesAnything([...steps.values()], removals)) await dryRunAll(rest, true);
      else if (ofInstall !== "none") await dryRunAll(ofInstall === "sample" ? sampleOf(rest) : rest, false);
      const ordered = inStageOrder(steps.values());
      const bindings = await server.read(bindingsNamedIn(ordered, discovery));
      return excuseRejections(ordered, new Map([...snapshot.liveStates, ...bindings]), removals);
    },
  };
}

/** The entries that stay in the stack although no step writes their objects: those of hooks, present and former. */
function entriesWithoutSteps({ hooks, absent }: ResolvedManifests, { entries, arriving }: Snapshot): Entry[] {
  const unwanted = new Set(absent.map(({ key }) => key));
  return [
    ...hooks.filter(({ key, events }) => events.length > 0 || entries.has(key)).map((item) => hookEntryOf(item)),
    ...[...entries.values(), ...arriving].filter((entry) => outlivesManifest(entry) && !unwanted.has(keyOf(entry.id))),
  ];
}

/** What to do with the objects that have left the manifests or must be absent, before their dependents are known. */
function draftRemovals(
  staying: Entry[],
  { absent, discovery }: ResolvedManifests,
  { leaving, arriving, entries, liveStates, stack }: Snapshot,
  suspectInputOf: (entry: Entry) => SuspectInput | undefined,
): Removal[] {
  const takenOver = new Set(arriving.map(({ id }) => keyOf(id)));
  const left = removalsOf(leaving, discovery, liveStates, stack).map((removal): Removal => ({
    ...removal,
    cause: takenOver.has(removal.key)
      ? { type: "taken-over" }
      : { type: "left", suspectInput: suspectInputOf(removal.entry) },
  }));
  const unwanted = absent.map((item) => {
    const entry = entries.get(item.key);
    const wasGone = entry?.role === "absent" && entry.seenGone;
    return decideAbsence({ type: "absent", item, wasGone }, liveStates.get(item.key) ?? { state: "absent" }, stack);
  });
  // The home Namespace stays for as long as the stack does, so the plan does not mention it.
  const isHome = ({ action, key, cause }: Removal): boolean =>
    action === "retain" && cause.type !== "absent" && key === keyOf(namespaceId(stack.namespace));
  return retainingNeeded([...left, ...unwanted], staying, stack).filter((removal) => !isHome(removal));
}

/** Every reason to refuse the plan that no consent lifts. */
export function faultsOf(plan: Plan): Problem[] {
  return [...plan.problems, ...plan.steps.flatMap(({ problem }) => problem ?? []), ...faultsOfHooksAndRemovals(plan)];
}

export function faultsOfHooksAndRemovals({ hooks, removals }: Plan): Problem[] {
  // A hook with two events has two steps, and one problem.
  const byKey = new Map(
    [...hooks.steps, ...hooks.recorded].flatMap(({ item, problem }) => (problem ? [[item.key, problem] as const] : [])),
  );
  return [...byKey.values(), ...removals.flatMap((removal) => absenceProblem(removal) ?? [])];
}
