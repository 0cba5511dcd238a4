import { groupBy } from "../model/collections.ts";
import type { Problem } from "../model/errors.ts";
import { stringAt } from "../model/json.ts";
import { crdId, isCrd, isNamespace, namespaceId } from "../model/kinds.ts";
import { groupKind, keyOf, nameOf, type KubeObject, type ObjectId } from "../model/object.ts";
import type { Item, Removal } from "../model/plan.ts";
import { tryResolve, type Directory } from "../model/reference.ts";
import { dependenciesOf } from "./directives.ts";

const STAGES = ["containers", "needs", "bindings", "workloads", "hooks", "custom"] as const;
type Stage = (typeof STAGES)[number];
const TEARDOWN: Stage[] = ["custom", "hooks", "workloads", "bindings", "needs", "containers"];

const WORKLOADS = new Set(["apps", "batch", "autoscaling"]);
const HOOKS = new Set(["admissionregistration.k8s.io", "apiregistration.k8s.io"]);
// Several projects define custom resources under k8s.io, so the built-in groups are named.
const NEEDS = new Set([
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
  if (isNamespace(id) || isCrd(id)) return "containers";
  if (WORKLOADS.has(id.group) || ["Pod", "ReplicationController"].includes(groupKind(id))) return "workloads";
  if (HOOKS.has(id.group)) return "hooks";
  if (!NEEDS.has(id.group) || id.kind === "Ingress") return "custom";
  // Only a cluster admin may bind a Role that does not exist yet, and a token without its account is deleted.
  return id.kind.endsWith("RoleBinding") || stringAt(object, "type") === "kubernetes.io/service-account-token"
    ? "bindings"
    : "needs";
}

/** Lower stages are applied first. */
export function stageOf({ id, manifest }: Item): number {
  return STAGES.indexOf(stageNameOf(id, manifest.object));
}

/** The keys of what must be applied first, if the stack holds it. */
export function prerequisitesOf({ id, resource, dependsOn, restartOn }: Item): string[] {
  return [namespaceId(id.namespace), crdId(resource), ...[...dependsOn, ...restartOn].map((target) => target.id)].map(
    keyOf,
  );
}

export function findCycle(items: Item[]): Problem | undefined {
  const byKey = new Map(items.map((item) => [item.key, item]));
  const clear = new Set<Item>();
  const visit = (item: Item | undefined, trail: Item[]): Item[] | undefined => {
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
export function teardownRounds(removals: Removal[], resources: Directory["resources"], home: string): Removal[][] {
  const last = TEARDOWN.length;
  const rounds = new Map(removals.map((removal) => [removal.key, firstRoundOf(removal)]));
  const known = removals.map(({ entry }) => entry.id);
  const edges = removals.flatMap(({ key, live, entry }) =>
    (live ? dependenciesOf(live) : []).flatMap((text): [string, string][] => {
      const id = tryResolve(text, { resources, known, namespace: entry.id.namespace || home });
      return id && rounds.has(keyOf(id)) ? [[key, keyOf(id)]] : [];
    }),
  );
  // Bounded, since live annotations from different applies can form a cycle.
  for (let pass = 0, moved = true; moved && pass < edges.length; pass++) {
    moved = false;
    for (const [dependant, dependency] of edges) {
      const earliest = (rounds.get(dependant) ?? 0) + 1;
      if ((rounds.get(dependency) ?? 0) >= earliest) continue;
      rounds.set(dependency, earliest);
      moved = true;
    }
  }
  const afterAll = last + edges.length ** 2;
  const roundOf = ({ key, entry: { id } }: Removal): number => {
    if (isNamespace(id)) return afterAll + (id.name === home ? 2 : 1);
    return isCrd(id) ? afterAll : (rounds.get(key) ?? 0);
  };
  return [...groupBy(removals, (removal) => String(roundOf(removal)))]
    .sort(([a], [b]) => Number(a) - Number(b))
    .map(([, round]) => round);
}

function firstRoundOf({ entry: { id }, live }: Removal): number {
  // A load balancer is released by a controller, which may be among the workloads.
  if (groupKind(id) === "Service" && stringAt(live, "spec", "type") === "LoadBalancer") return 0;
  const stage = stageNameOf(id, live);
  return TEARDOWN.indexOf(stage === "bindings" ? "needs" : stage);
}
