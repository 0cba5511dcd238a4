// The order of objects within one task: by stage, which follows from the kind, and by what each object depends on.
import { neededBy, referenceKey, type Referenced } from "../../model/cluster-api.ts";
import { addTo, groupBy, memoized } from "../../model/collections.ts";
import type { DesiredObject } from "../../model/desired.ts";
import type { Problem } from "../../model/errors.ts";
import { listAt, stringAt, stringsAt } from "../../model/json.ts";
import { crdId, groupServedBy, isContainer, isCrd, isCustom, isNamespace, namespaceId } from "../../model/kinds.ts";
import { groupKind, keyOf, nameOf, type KubeObject, type ObjectId } from "../../model/object.ts";
import type { Removal, Step } from "../../model/plan.ts";
import { resolverOf, tryResolve, type RestMapper } from "../../model/reference.ts";
import type { Resource } from "../../model/resource.ts";
import { dependenciesOf } from "./annotations.ts";

const STAGES = [
  "namespaces and CRDs",
  "configuration",
  "bindings",
  "early custom",
  "workloads",
  "webhooks",
  "custom",
] as const;
type Stage = (typeof STAGES)[number];
const TEARDOWN: Stage[] = ["custom", "webhooks", "workloads", "configuration", "namespaces and CRDs"];

const WORKLOADS = new Set(["apps", "batch", "autoscaling"]);
const WEBHOOKS = new Set(["admissionregistration.k8s.io", "apiregistration.k8s.io"]);
// Several projects define custom resources under k8s.io, so the built-in groups are named.
const CONFIGURATION = new Set([
  "",
  "policy",
  ...[
    "rbac.authorization",
    "networking",
    "storage",
    "scheduling",
    "node",
    "coordination",
    "discovery",
    "certificates",
    "resource",
    "flowcontrol.apiserver",
  ].map((name) => `${name}.k8s.io`),
]);

function stageNameOf(id: ObjectId, object: KubeObject | undefined): Stage {
  if (isContainer(id)) return "namespaces and CRDs";
  if (WORKLOADS.has(id.group) || ["Pod", "ReplicationController"].includes(groupKind(id))) return "workloads";
  if (WEBHOOKS.has(id.group)) return "webhooks";
  if (!CONFIGURATION.has(id.group) || id.kind === "Ingress") return "custom";
  // Only a cluster admin may bind a Role that does not exist yet, and a token without its account is deleted.
  return id.kind.endsWith("RoleBinding") || stringAt(object, "type") === "kubernetes.io/service-account-token"
    ? "bindings"
    : "configuration";
}

/** Lower stages are applied first. */
export function stageOf({ id, manifest, beforeWorkloads }: DesiredObject): number {
  return STAGES.indexOf(beforeWorkloads ? "early custom" : stageNameOf(id, manifest.object));
}

export function inStageOrder<T extends Step>(steps: Iterable<T>): T[] {
  return [...groupBy(steps, ({ item }) => String(stageOf(item)))]
    .sort(([a], [b]) => Number(a) - Number(b))
    .flatMap(([, stage]) => stage);
}

/**
 * A custom resource may be read when a Pod is admitted, as a network or sidecar policy is. So it goes before the
 * workloads if the server can take it without them: its kind is served, and nothing among the manifests intercepts it.
 */
export function earlyAmong(items: DesiredObject[]): (item: DesiredObject) => boolean {
  const isIntercepted = interceptedAmong(items);
  return ({ id, api, resource }) => api === "served" && isCustom(id.group) && !isIntercepted(resource);
}

export function interceptedAmong(items: DesiredObject[]): (resource: Resource) => boolean {
  const interceptors = items.filter(({ id }) => WEBHOOKS.has(id.group) || isCrd(id));
  return memoized((resource) => interceptors.some((one) => intercepts(one, resource)));
}

/** Whether writes of a resource pass through this webhook, admission policy, APIService or CRD's conversion webhook. */
export function intercepts({ id, manifest: { object } }: DesiredObject, resource: Resource): boolean {
  if (isCrd(id))
    return id.name === crdId(resource).name && stringAt(object, "spec", "conversion", "strategy") === "Webhook";
  const rules = [
    ...listAt(object, "webhooks").flatMap((webhook) => listAt(webhook, "rules")),
    ...listAt(object, "spec", "matchConstraints", "resourceRules"),
  ];
  return (
    groupServedBy(id) === resource.group ||
    rules.some(
      (rule) =>
        stringsAt(rule, "apiGroups").some((group) => ["*", resource.group].includes(group)) &&
        stringsAt(rule, "resources").some((name) => ["*", "*/*", resource.plural].includes(name)),
    )
  );
}

/** Whether the first of two steps, given by key, is the second or can only start after it. */
export function waitsFor(first: string, second: string, steps: Map<string, Step>): boolean {
  return withPrerequisites([first], steps).has(second);
}

/** These keys, and those of all that must go before their steps, to any depth. */
export function withPrerequisites(keys: string[], steps: Map<string, Step>): Set<string> {
  const reached = new Set(keys);
  for (const key of reached) {
    const step = steps.get(key);
    for (const next of step ? keysBefore(step) : []) reached.add(next);
  }
  return reached;
}

export function keysBefore({ item, after }: Step): string[] {
  return [...prerequisitesOf(item), ...after];
}

/** The keys of what must be applied first, if the stack holds it. */
export function prerequisitesOf({ id, resource, dependsOn, restartOn }: DesiredObject): string[] {
  return [namespaceId(id.namespace), crdId(resource), ...[...dependsOn, ...restartOn].map((target) => target.id)].map(
    keyOf,
  );
}

export function findCycle(items: DesiredObject[]): Problem | undefined {
  const byKey = new Map(items.map((item) => [item.key, item]));
  const clear = new Set<DesiredObject>();
  const visit = (item: DesiredObject | undefined, trail: DesiredObject[]): DesiredObject[] | undefined => {
    if (!item || clear.has(item)) return undefined;
    if (trail.includes(item)) return [...trail.slice(trail.indexOf(item)), item];
    for (const key of prerequisitesOf(item)) {
      const cycle = visit(byKey.get(key), [...trail, item]);
      if (cycle) return cycle;
    }
    clear.add(item);
    return undefined;
  };
  for (const item of items) {
    const [first, ...rest] = (item.dependsOn.length > 0 && visit(item, [])) || [];
    if (!first) continue;
    const details = [nameOf(first.id), ...rest.map(({ id }) => `-> ${nameOf(id)}`)];
    return {
      object: first.id,
      source: first.manifest.source,
      message: "Its dependencies form a cycle:",
      details,
      next: "Remove one of these from its depends-on annotation.",
    };
  }
  return undefined;
}

/** The rounds of a teardown. Each must be gone before the next begins. */
export function teardownRounds(removals: Removal[], resources: RestMapper["resources"], home: string): Removal[][] {
  const dependants = dependantsAmong(removals, resources, home);
  const rounds: Removal[][] = [];
  const left = new Set(removals);
  const blockersOf = (removal: Removal): Removal[] =>
    (dependants.get(removal.key) ?? []).filter((one) => left.has(one));
  const isFree = (removal: Removal): boolean => blockersOf(removal).length === 0;

  const steps = [...groupBy(removals, (removal) => String(teardownStepOf(removal, home)))];
  for (const [, step] of steps.sort(([a], [b]) => Number(a) - Number(b))) {
    for (let due; (due = step.filter((removal) => left.has(removal))).length > 0;) {
      // An object that depends on a due one is moved forward. Moving the due one back could leave it without its controller.
      const reached = new Set(due);
      for (const removal of reached) for (const blocker of blockersOf(removal)) reached.add(blocker);
      // Live annotations from different applies can form a cycle. All the due objects then go in one round.
      const round = [due.filter(isFree), [...reached].filter(isFree)].find((free) => free.length > 0) ?? due;
      rounds.push(round);
      for (const removal of round) left.delete(removal);
    }
  }
  return rounds;
}

/** By key: the removals that depend on it. A Namespace or CRD is never among them: moved forward, it would take its contents along. */
function dependantsAmong(
  removals: Removal[],
  resources: RestMapper["resources"],
  home: string,
): Map<string, Removal[]> {
  const resolve = resolverOf({ resources, known: removals.map(({ entry }) => entry.id), namespace: home });
  const dependants = new Map<string, Removal[]>();
  const byReference = groupBy(removals, ({ entry }) => referenceKey(entry.id));
  // A reference to a cluster-wide object, such as a cloud identity, looks like one within the namespace.
  const named = (target: Referenced): Removal[] =>
    byReference.get(referenceKey(target)) ?? byReference.get(referenceKey({ ...target, namespace: "" })) ?? [];
  for (const removal of removals) {
    const { live, entry } = removal;
    for (const { key } of live ? neededBy(live).flatMap(named) : [])
      if (key !== removal.key) addTo(dependants, key, removal);
    for (const text of live && !isContainer(entry.id) ? dependenciesOf(live) : []) {
      const id = tryResolve(resolve, text, entry.id.namespace);
      if (id) addTo(dependants, keyOf(id), removal);
    }
  }
  return dependants;
}

function teardownStepOf({ entry: { id }, live }: Removal, home: string): number {
  if (isNamespace(id)) return TEARDOWN.length + (id.name === home ? 1 : 0);
  // A LoadBalancer Service goes first, since the controller that releases its load balancer may be among the workloads.
  if (groupKind(id) === "Service" && stringAt(live, "spec", "type") === "LoadBalancer") return 0;
  const stage = stageNameOf(id, live);
  return TEARDOWN.indexOf(stage === "bindings" ? "configuration" : stage);
}
