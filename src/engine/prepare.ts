// Reads what the planner needs, and calls it. `plan`, `apply` and `rollback` share this. It writes nothing.
import { existsSync } from "node:fs";
import { setImmediate } from "node:timers/promises";
import { groupServedBy } from "../model/kinds.ts";
import type { Manifest } from "../model/manifest.ts";
import { idOf } from "../model/object.ts";
import type { Snapshot } from "../model/observation.ts";
import type { Plan } from "../model/plan.ts";
import { findResource, type Discovery } from "../model/resource.ts";
import { serverChecksFor } from "./observe/server-checks.ts";
import { takeSnapshot } from "./observe/snapshot.ts";
import { resolveManifests, type ResolvedManifests, type ResolveOptions } from "./plan/desired.ts";
import { planApply, type PlannerOptions } from "./plan/planner.ts";
import type { Run } from "./run.ts";
import type { StoredStack } from "./store/inventory.ts";

/** What the user allows a plan to do. */
export interface PlanOptions extends ResolveOptions {
  prune: boolean;
  adopt: boolean;
  allowDelete: string[];
  /** With false, no hook runs. */
  hooks?: boolean;
  /** True if Terraform calls. What a Helm release had is then pruned whatever `prune` says, and a missing release is no error. */
  inTerraform?: boolean;
  /** True if a plan that only creates may dry-run just a few of the objects that are alike. */
  sampled?: boolean;
}

export async function resolveDesired(
  run: Run,
  manifests: Manifest[],
  options: ResolveOptions,
): Promise<ResolvedManifests> {
  let discovery = await run.discovery;
  // Resolving keeps the CPU busy, so the reads that follow from the inventory are sent first.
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
    run.operation.emit({ type: "activity", text: `Waiting for the API group ${down} to answer` });
    discovery = await run.waiter.untilDiscovery((latest) => neededDown(latest) === undefined);
  }
  return resolveManifests(manifests, discovery, run.stack, options);
}

/** A `preview` dry-runs even a run that only creates, since nobody will see the real writes fail. */
export async function observeAndPlan(
  run: Run,
  resolved: ResolvedManifests,
  stored: StoredStack,
  options: PlanOptions,
  purpose: "preview" | "apply" | "rollback",
): Promise<Plan & Pick<Snapshot, "liveStates">> {
  run.operation.emit({ type: "activity", text: "Reading the cluster" });
  const observed = { resolved, snapshot: await takeSnapshot(run, resolved, stored, options.prune), releases: [] };
  const {
    resolved: desired,
    snapshot,
    releases,
  } = resolved.releases.length > 0
    ? await (await import("./helm/take-over.ts")).withReleases(run, observed, stored, options)
    : observed;
  const plannerOptions: PlannerOptions = {
    adopt: options.adopt,
    allowDelete: options.allowDelete,
    runsHooks: options.hooks ?? true,
    isRollback: purpose === "rollback",
    dryRunsOfInstall: purpose !== "preview" ? "none" : options.sampled ? "sample" : "all",
    needsHome: run.inCluster,
    derivation: run.derivation,
    folder: { path: run.host.cwd, exists: existsSync },
  };
  return {
    ...(await planApply(desired, snapshot, plannerOptions, serverChecksFor(run))),
    releases,
    liveStates: snapshot.liveStates,
  };
}
