// Sequences the stages of planning an apply: snapshot, draft, dry runs and dependents, plan. It writes nothing.
import { existsSync } from "node:fs";
import { setImmediate } from "node:timers/promises";
import { rewriteDigest } from "../merge/rewrites.ts";
import { groupServedBy } from "../model/kinds.ts";
import type { Manifest } from "../model/manifest.ts";
import { idOf, keyOf } from "../model/object.ts";
import type { DesiredObject, Plan, Step } from "../model/plan.ts";
import { findResource, type Discovery } from "../model/resource.ts";
import type { Inheritance } from "./helm/inherit.ts";
import { planHooks } from "./hook-planner.ts";
import type { Stored } from "./inventory/store.ts";
import { heldBackAmong } from "./observe/crd-downgrade.ts";
import { withImpact } from "./observe/dependents.ts";
import { dryRun } from "./observe/dry-run.ts";
import { fetchLive } from "./observe/fetch.ts";
import { takeSnapshot } from "./observe/snapshot.ts";
import { confirmAdoption } from "./plan/confirmations.ts";
import { allOf, resolveManifests, type ResolvedManifests } from "./plan/desired.ts";
import { draftRemovals, draftStep, unclaimed, withExpectedChecksum } from "./plan/draft.ts";
import { afterDryRun, dryRunsFor, modifiesAnything, sampleOf } from "./plan/dry-runs.ts";
import { entryOf } from "./plan/entries.ts";
import { outlivesManifest } from "./plan/hooks.ts";
import { missingNamespaces } from "./plan/namespaces.ts";
import { inStageOrder } from "./plan/order.ts";
import { bindingsNamedIn, excuseRejections } from "./plan/rejections.ts";
import { heldByUnknownEndings, withRunDigest } from "./plan/self-removing.ts";
import { refuseSharedPrunes, withDerivation } from "./plan/shared-name.ts";
import { locateFiles } from "./plan/slips.ts";
import { warningsOf } from "./plan/warnings.ts";
import type { Run } from "./run.ts";

export type { ResolvedManifests };

export interface PlanOptions {
  createNamespace: boolean;
  prune: boolean;
  adopt: boolean;
  takeOver: string[];
  replace: string[];
  assumeComplete?: string[];
  allowDelete: string[];
  /** With false, no hook runs. */
  hooks?: boolean;
  /** What a Helm release had is pruned whatever `prune` says, and a release that does not exist is no error. */
  inTerraform?: boolean;
  /** What a person added with kubectl is drift. */
  strict?: boolean;
  /** Dry-runs the new objects even of a run that only creates, as `plan` does. */
  thorough: boolean;
  /** Limits that to a few of the objects that are alike. */
  sampled?: boolean;
  /** For a plan: other work comes before the apply, and may bring a custom kind or a Namespace that is missing. */
  tentative?: boolean;
}

export async function resolveDesired(
  run: Run,
  manifests: Manifest[],
  options: PlanOptions,
): Promise<ResolvedManifests> {
  const { client } = run;
  let discovery = await run.discovery;
  // The reads that the inventory starts are to be under way during the work below.
  await run.prefetch?.configMap.catch(() => undefined);
  await setImmediate();
  const ids = manifests.map(({ object }) => idOf(object));
  // An API group that is down is waited for only if the manifests use it and do not hold its APIService.
  const neededDown = (known: Discovery): string | undefined =>
    known.staleGroups.find(
      (group) =>
        ids.some((id) => id.group === group && !findResource(known, id)) &&
        !ids.some((id) => groupServedBy(id) === group),
    );
  const down = neededDown(discovery);
  if (down !== undefined) {
    client.emit({ type: "activity", text: `Waiting for the API group ${down} to answer` });
    discovery = await run.waiter.untilDiscovery((latest) => neededDown(latest) === undefined);
  }
  return resolveManifests(manifests, discovery, run.stack, options);
}

export async function planApply(
  run: Run,
  given: ResolvedManifests,
  stored: Stored,
  options: PlanOptions,
  isRollback = false,
): Promise<Plan> {
  const { client, stack } = run;
  const { mapper, discovery } = given;
  const traced = withDerivation(allOf(given), stored.inventory.entries, run.derivation);
  const { items: located, slipOf } = locateFiles(traced, stored.inventory.entries, run.host.cwd);
  const items = located.filter(({ hook, absent }) => !hook && !absent);
  client.emit({ type: "activity", text: "Reading the cluster" });
  const read = await takeSnapshot(run, given, stored, options.prune);
  const { snapshot, releases, inherited, leftovers }: Inheritance =
    given.releases.length > 0
      ? await (await import("./helm/inherit.ts")).inherit(run, given, stored, read, options)
      : { snapshot: read, releases: [], inherited: new Set(), leftovers: [] };
  const resolved = { ...given, takeOver: new Set([...given.takeOver, ...inherited]) };

  const drafts = new Map<string, Step>();
  const draft = async (some: DesiredObject[]): Promise<Step[]> => {
    for (const item of await Promise.all(some.map(withRunDigest)))
      drafts.set(item.key, draftStep(item, resolved, snapshot));
    for (const step of await heldBackAmong(run, some, drafts)) drafts.set(step.item.key, step);
    return some.flatMap(({ key }) => drafts.get(key) ?? []);
  };
  const verify = (some: Step[], standIns = false): Promise<unknown> =>
    Promise.all(
      dryRunsFor(
        some.filter(({ item }) => !item.manifest.unverified),
        drafts,
        snapshot,
        standIns,
      ).map(async (request) => {
        const { item, live } = request.step;
        const result = await dryRun(client, stack, request);
        const step = afterDryRun(request, result);
        // The digest is slow, so it is worked out only where it may change the answer.
        const recorded = live && step.action === "update" && snapshot.entries.get(item.key)?.rewritten;
        const sameSecrets = recorded && recorded === (await rewriteDigest(live, item.manifest));
        drafts.set(item.key, sameSecrets ? afterDryRun(request, result, true) : step);
      }),
    );

  // Updates go first. They show what a `restart-on` source will hold, and whether the run changes anything at all.
  const plain = await draft(items.filter(({ restartOn }) => restartOn.length === 0));
  await verify(plain.filter(({ live }) => live));
  const restarting = await draft(
    items.filter(({ restartOn }) => restartOn.length > 0).map((item) => withExpectedChecksum(item, drafts, snapshot)),
  );
  const lasting = [
    ...resolved.hooks
      .filter(({ key, hook }) => hook?.events.length || snapshot.entries.has(key))
      .map((item) => entryOf({ item })),
    ...[...snapshot.entries.values(), ...leftovers].filter(
      (entry) => outlivesManifest(entry) && !resolved.stubs.some(({ key }) => key === keyOf(entry.id)),
    ),
  ];
  const removals = draftRemovals([...[...drafts.values()].map(entryOf), ...lasting], resolved, snapshot).map(
    (removal) => ({
      ...removal,
      inherited: inherited.has(removal.key),
      slip: removal.stub || inherited.has(removal.key) ? undefined : slipOf(removal.entry, existsSync),
    }),
  );
  const modifies = modifiesAnything([...drafts.values()], removals);
  const rest = [...plain.filter(({ live }) => !live), ...restarting];
  if (modifies || options.thorough) await verify(options.sampled && !modifies ? sampleOf(rest) : rest, modifies);

  const verified = inStageOrder(drafts.values());
  const bindings = await fetchLive(client, stack, bindingsNamedIn(verified, discovery));
  const steps = excuseRejections(verified, new Map([...snapshot.liveStates, ...bindings]), removals).map((step) =>
    inherited.has(step.item.key) ? { ...step, inherited: true } : step,
  );
  const warnings = warningsOf(steps, snapshot);
  for (const warning of warnings) client.emit({ type: "warning", ...warning });

  const hooks = await planHooks(
    run,
    located.filter(({ hook }) => hook),
    snapshot,
    {
      ...{ stored, steps, removals, isRollback },
      hasRelease: releases.length > 0,
      enabled: options.hooks ?? true,
      takeOver: resolved.takeOver,
    },
  );
  const { running } = hooks;

  const known = [...mapper.known, ...snapshot.leaving.map(({ id }) => id)];
  const plan = await withImpact(
    run,
    {
      steps: [...steps, ...running],
      removals,
      staying: [...steps.map(entryOf), ...lasting],
      pruning: true,
    },
    { ...mapper, known },
    options.allowDelete,
  );
  const adoption = options.adopt ? undefined : confirmAdoption(unclaimed([...steps, ...running], resolved, stack));
  const judged = running.map((step, i) => ({ ...step, ...plan.steps[steps.length + i] }));
  return {
    ...plan,
    steps: plan.steps.slice(0, steps.length),
    hooks: { events: hooks.events, steps: [...judged, ...hooks.recorded] },
    releases,
    tracked: [...leftovers, ...hooks.entries, ...removals.flatMap(({ stub, entry }) => (stub ? entry : []))],
    warnings,
    problems: [
      ...missingNamespaces([...steps, ...running], snapshot, run.inCluster),
      ...heldByUnknownEndings(steps),
      ...(run.derivation
        ? refuseSharedPrunes(
            plan.removals.filter(({ stub, inherited }) => !stub && !inherited),
            items,
            run.derivation,
            stack,
          )
        : []),
    ],
    confirmations: [...(adoption ? [adoption] : []), ...plan.confirmations],
  };
}
