// Builds the planner's input from plain manifests, with no server.
import { objectToCreate } from "../../../src/merge/apply.ts";
import { allOf, resolveManifests } from "../../../src/engine/plan/desired.ts";
import { planApply, type PlannerOptions } from "../../../src/engine/plan/planner.ts";
import { draftStep } from "../../../src/engine/plan/steps.ts";
import { entryOf } from "../../../src/engine/plan/entries.ts";
import { idOf, keyOf } from "../../../src/model/object.ts";
import { liveStateOf, type Snapshot } from "../../../src/model/observation.ts";
import type { Json } from "../../support/api.ts";
import { merged } from "../../support/manifests.ts";

const stack = { name: "shop", namespace: "home" };
const CLUSTER_WIDE = /^(Namespace|CustomResourceDefinition|Cluster\w+|\w+Class|Validating\w+|Mutating\w+|APIService)$/;

export interface State {
  /** The manifests of the last apply. */
  applied?: Json[];
  /** Merged into each live object of that name. Null deletes it. */
  drift?: Record<string, Json>;
  /** Live objects that the stack did not make. */
  others?: Json[];
  replace?: string[];
}

/** The planner's input for these manifests, on a server that serves every kind in sight. */
export function observed(objects: Json[], { applied = [], drift = {}, others = [], replace = [] }: State = {}) {
  const resources = [...objects, ...applied, ...others].map((object) => ({
    ...{ group: idOf(object).group, kind: object.kind, apiVersion: object.apiVersion },
    ...{ plural: `${object.kind.toLowerCase()}s`, namespaced: !CLUSTER_WIDE.test(object.kind) },
    ...{ shortNames: [], verbs: [], hasStatus: false },
  }));
  const discovery = { resources, staleGroups: [] };
  const resolve = (some: Json[], replace: string[] = []) => {
    const manifests = some.map((object) => ({ object, source: { file: "app.yaml" }, sensitive: [] }));
    return resolveManifests(manifests, discovery, stack, { createNamespace: false, takeOver: [], replace });
  };
  const [before, resolved] = [resolve(applied).items, resolve(objects, replace)];
  const live = [
    ...before.map(({ manifest }) => objectToCreate(manifest, stack)),
    ...resolve(others).items.map(({ manifest }) => manifest.object),
  ]
    .filter(({ metadata }) => drift[metadata.name] !== null)
    .map((object) => merged(merged(object, { metadata: { uid: object.metadata.name } }), drift[object.metadata.name]));
  const entries = new Map(before.map((item) => [item.key, entryOf({ item, patches: false })]));
  const keys = new Set(allOf(resolved).map(({ key }) => key));
  const snapshot: Snapshot = {
    stack,
    entries,
    installed: applied.length > 0,
    leaving: [...entries].flatMap(([key, entry]) => (keys.has(key) ? [] : entry)),
    arriving: [],
    unchangedCrds: new Set(),
    liveStates: new Map([
      ...[...keys].map((key) => [key, liveStateOf(undefined)] as const),
      ...live.map((object) => [keyOf(idOf(object)), liveStateOf(object)] as const),
    ]),
    autoscaled: new Set(),
    jobEndings: new Map(),
  };
  return { resolved, snapshot };
}

/** The steps for these manifests, before any dry run. */
export function drafted(objects: Json[], state: State = {}) {
  const { resolved, snapshot } = observed(objects, state);
  const steps = resolved.items.map((item) => draftStep(item, snapshot));
  return { steps, snapshot, byKey: new Map(steps.map((step) => [step.item.key, step])) };
}

/** The whole plan. The dry runs that it asks for succeed unless `rejections` has one for the object's name. */
export async function planned(
  objects: Json[],
  state: State = {},
  options: Partial<PlannerOptions> = {},
  rejections = {},
) {
  const { resolved, snapshot } = observed(objects, state);
  const dryRuns: string[] = [];
  const defaults = { adopt: false, allowDelete: [], runsHooks: true, isRollback: false, needsHome: false };
  const plan = await planApply(
    resolved,
    snapshot,
    { ...defaults, dryRunsOfInstall: "all", folder: { path: "/app", exists: () => false }, ...options },
    {
      async dryRun({ step: { item, desired } }) {
        dryRuns.push(item.id.name);
        return rejections[item.id.name] ?? { verdict: "accepted", object: desired };
      },
      dryRunCreate: async () => undefined,
      read: async () => new Map(),
      objectsOf: async () => [],
      dependents: async () => ({ objects: [], resources: [], unlisted: [] }),
    },
  );
  return { plan, dryRuns, resources: resolved.discovery.resources };
}
