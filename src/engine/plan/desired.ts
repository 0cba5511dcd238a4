import { normalise } from "../../merge/normalise.ts";
import { groupBy } from "../../model/collections.ts";
import type {
  AbsentObject,
  DesiredObject,
  HookObject,
  OrdinaryObject,
  OwnedObject,
  PatchObject,
  SharedObject,
} from "../../model/desired.ts";
import { Failure, type Problem } from "../../model/errors.ts";
import { hookOf, isTest, runsToCompletion, timeOf, type Hook } from "../../model/hooks.ts";
import { groupServedBy, isCrd, isCustom, isNamespace, NAMESPACES, resourcesDefinedBy } from "../../model/kinds.ts";
import { crdDigestOf, type Manifest } from "../../model/manifest.ts";
import { MODE } from "../../model/marks.ts";
import { annotationOf, idOf, keyOf, type KubeObject } from "../../model/object.ts";
import type { Target } from "../../model/observation.ts";
import type { ReleaseName } from "../../model/plan.ts";
import { resolveKnown, resolverOf, type RestMapper } from "../../model/reference.ts";
import { assumedResource, findResource, type Discovery, type Resource } from "../../model/resource.ts";
import { inventoryId, type Stack } from "../../model/stack.ts";
import { nearest } from "../../model/suggest.ts";
import { checkAnnotations, dependenciesOf, withReferences } from "./annotations.ts";
import { earlyAmong, findCycle } from "./order.ts";
import { releaseNamed } from "./owners.ts";
import { withoutRepeatedCrds } from "./shared-crds.ts";

/** The manifests, each with its kind's API, its namespace and its role. */
export interface ResolvedManifests {
  items: OrdinaryObject[];
  hooks: HookObject[];
  absent: AbsentObject[];
  /** The Helm releases that `--take-over` names. */
  releases: ReleaseName[];
  mapper: RestMapper;
  discovery: Discovery;
  /** The keys of the Jobs that `--assume-complete` names. */
  assumeComplete: Set<string>;
}

export interface ResolveOptions {
  createNamespace: boolean;
  takeOver: string[];
  replace: string[];
  assumeComplete?: string[];
  /** True for a plan whose apply comes after other work, which may bring a missing custom kind or Namespace. */
  tentative?: boolean;
  /** True if what a person added with kubectl is drift. */
  strict?: boolean;
}

export function allOf({ items, hooks, absent }: ResolvedManifests): DesiredObject[] {
  return [...items, ...hooks, ...absent];
}

export function byRole(all: DesiredObject[]): Pick<ResolvedManifests, "items" | "hooks" | "absent"> {
  return {
    items: all.filter((item) => item.role !== "hook" && item.role !== "absent"),
    hooks: all.filter((item) => item.role === "hook"),
    absent: all.filter((item) => item.role === "absent"),
  };
}

/** Refuses what cannot be applied as it is written. */
export function resolveManifests(
  manifests: Manifest[],
  discovery: Discovery,
  stack: Stack,
  { createNamespace, takeOver, replace, assumeComplete = [], tentative = false, strict = false }: ResolveOptions,
): ResolvedManifests {
  const ids = manifests.map(({ object }) => idOf(object));
  const defined = manifests.flatMap(({ object }) =>
    isCrd(idOf(object)) && !mustBeAbsent(object) ? resourcesDefinedBy(object) : [],
  );
  const promised = new Set(ids.map(groupServedBy));
  const apis = new Map<string, Api>();
  for (const resource of defined) apis.set(`${resource.apiVersion} ${resource.kind}`, { resource, api: "defined" });
  for (const resource of discovery.resources)
    apis.set(`${resource.apiVersion} ${resource.kind}`, { resource, api: "served" });

  const problems: Problem[] = [];
  let placed: DesiredObject[] = [];
  for (const manifest of manifests) {
    const { object } = manifest;
    const api = mustBeAbsent(object) ? apiOfAbsent(object, discovery) : apis.get(`${object.apiVersion} ${object.kind}`);
    if (api) placed.push(toItem(manifest, api, stack));
    else if (
      promised.has(idOf(object).group) ||
      dependenciesOf(object).length > 0 ||
      isTest(object) ||
      ((tentative || hookOf(object)) && isCustom(idOf(object).group))
    )
      placed.push(toItem(manifest, awaitedApi(object), stack));
    else problems.push(unknownKind(manifest, [...discovery.resources, ...defined], discovery.staleGroups));
  }
  placed = withoutRepeatedCrds(placed);
  if (createNamespace && !ids.some((id) => isNamespace(id) && id.name === stack.namespace))
    placed.unshift(impliedNamespace(stack));
  problems.push(...clashes(placed, stack), ...placed.flatMap(checkAnnotations));
  if (problems.length > 0) throw new Failure(problems);

  const resources = [
    ...discovery.resources,
    ...defined,
    ...placed.filter(({ api }) => api === "awaited").map(({ resource }) => resource),
  ];
  const mapper = { resources, known: placed.map(({ id }) => id), namespace: stack.namespace };
  const keysOf = (texts: string[]): Set<string> => new Set(resolveKnown(texts, mapper, "the manifests").map(keyOf));
  const releases = [...new Set(takeOver)].flatMap((text) => releaseNamed(text, stack.namespace) ?? []);
  const taken = keysOf(takeOver.filter((text) => !releaseNamed(text, stack.namespace)));
  const [replaced, goesEarly, resolve] = [keysOf(replace), earlyAmong(placed), resolverOf(mapper)];
  const { items, hooks, absent } = withOrderAmongRoles(
    placed.map((item) => ({
      ...withReferences(item, resolve),
      takeOver: taken.has(item.key) ? "object" : "no",
      replace: replaced.has(item.key),
      strict,
      beforeWorkloads: goesEarly(item),
    })),
  );
  const cycle = findCycle(items);
  if (cycle) throw new Failure(cycle);
  return { items, hooks, absent, releases, mapper, discovery, assumeComplete: keysOf(assumeComplete) };
}

type Api = Pick<DesiredObject, "resource" | "api">;

/** The desired object for a manifest, before its references and the user's options are known. */
export function toItem(given: Manifest, { resource, api }: Api, stack: Stack): DesiredObject {
  const metadata = { ...given.object.metadata };
  if (resource.namespaced) metadata.namespace ||= stack.namespace;
  else delete metadata.namespace;
  const manifest = normalise({ ...given, object: { ...given.object, metadata } });
  const id = idOf(manifest.object);
  return {
    id,
    key: keyOf(id),
    resource,
    api,
    manifest,
    dependsOn: [],
    restartOn: [],
    beforeWorkloads: false,
    takeOver: "no",
    replace: false,
    strict: false,
    ...roleOf(manifest),
  };
}

/** Each role's own fields. */
type RoleFields =
  | Pick<OwnedObject, "role" | "isAlsoPreHook" | "implied" | "autoscaled">
  | Pick<PatchObject, "role" | "isAlsoPreHook">
  | Pick<SharedObject, "role" | "isAlsoPreHook" | "digest">
  | Pick<AbsentObject, "role" | "beforeWrites">
  | ({ role: "hook" } & Hook);

function roleOf(manifest: Manifest): RoleFields {
  const { object, chartCrd } = manifest;
  if (mustBeAbsent(object)) return { role: "absent", beforeWrites: false };
  if (chartCrd) return { role: "shared", isAlsoPreHook: false, digest: crdDigestOf(manifest) };
  if (annotationOf(object, MODE) === "patch") return { role: "patch", isAlsoPreHook: false };
  const hook = hookOf(object);
  return hook ? { role: "hook", ...hook } : { role: "owned", isAlsoPreHook: false, implied: false, autoscaled: false };
}

export function mustBeAbsent(object: KubeObject): boolean {
  return annotationOf(object, MODE) === "absent";
}

/** Any version of the kind will do. A kind that the server lacks has no objects, unless its name looks mistyped. */
function apiOfAbsent(object: KubeObject, discovery: Discovery): Api | undefined {
  const id = idOf(object);
  const resource = findResource(discovery, id, object.apiVersion);
  if (resource) return { resource, api: "served" };
  const near = discovery.resources.filter(({ group }) => (isCustom(id.group) ? group === id.group : !isCustom(group)));
  const isDoubtful =
    discovery.staleGroups.includes(id.group) ||
    nearest(
      id.kind,
      near.map(({ kind }) => kind),
    );
  return isDoubtful ? undefined : awaitedApi(object);
}

/** The object once its kind is served. Its namespace, and so its key, change if the scope was guessed wrong. */
export function servedAs<Item extends DesiredObject>(item: Item, resource: Resource, stack: Stack): Item {
  const { id, key, manifest } = toItem(item.manifest, { resource, api: "served" }, stack);
  return { ...item, id, key, manifest, resource, api: "served" };
}

function impliedNamespace(stack: Stack): DesiredObject {
  const object = { apiVersion: "v1", kind: NAMESPACES.kind, metadata: { name: stack.namespace } };
  const manifest = { object, source: { file: "--create-namespace" }, sensitive: [] };
  const item = toItem(manifest, { resource: NAMESPACES, api: "served" }, stack);
  return { ...item, role: "owned", isAlsoPreHook: false, implied: true, autoscaled: false };
}

/** Guesses the plural and the scope. The guess is checked against discovery when the object's turn comes. */
function awaitedApi(object: KubeObject): Api {
  const id = idOf(object);
  return { api: "awaited", resource: assumedResource(id, object.apiVersion, id.namespace !== "") };
}

function unknownKind({ object, source }: Manifest, resources: Resource[], staleGroups: string[]): Problem {
  const id = idOf(object);
  if (staleGroups.includes(id.group)) {
    return {
      object: id,
      source,
      message: `The API group ${id.group} does not answer.`,
      next: "Run again when its APIService is available.",
    };
  }
  const message = `The server has no kind ${id.kind} in ${object.apiVersion}.`;
  const versions = [...new Set(resources.filter(({ kind }) => kind === id.kind).map(({ apiVersion }) => apiVersion))];
  if (versions.length > 0) return { object: id, source, message, next: `Use apiVersion ${versions.join(" or ")}.` };
  const guess = nearest(
    id.kind,
    resources.filter(({ group }) => group === id.group).map(({ kind }) => kind),
  );
  const next = guess
    ? `Did you mean ${guess}?`
    : "Add its CRD to the manifests, or name what installs that in tfk8s.io/depends-on, or in depends_on if Terraform installs it.";
  return { object: id, source, message, next };
}

/** Two hooks may share a name if they have no event in common. So may an ordinary object and a hook that is no Job or Pod. */
function mayShareName(a: DesiredObject, b: DesiredObject): boolean {
  if (a.role === "hook" && b.role === "hook") return !a.events.some((event) => b.events.includes(event));
  const roles = [a.role, b.role];
  return roles.includes("hook") && !roles.includes("absent") && !runsToCompletion(a.id);
}

function clashes(items: DesiredObject[], stack: Stack): Problem[] {
  const reserved = keyOf(inventoryId(stack));
  return [...groupBy(items, ({ key }) => key).values()].flatMap((group): Problem[] => {
    const [{ id, key, manifest }] = group;
    const others = group.filter((one, i) => group.slice(0, i).some((earlier) => !mayShareName(earlier, one)));
    const { file, line } = manifest.source;
    if (key === reserved)
      return [
        {
          object: id,
          source: manifest.source,
          message: "The stack's inventory is kept under this name.",
          next: "Rename it.",
        },
      ];
    return others.map((other) => ({
      object: id,
      source: other.manifest.source,
      message: `It is defined twice: here and in ${file}${line === undefined ? "" : `:${line}`}.`,
      next: "Remove or rename one of them.",
    }));
  });
}

/** A hook or an absent object is never ready, so a dependency on one is no wait. It only decides which goes first. */
function withOrderAmongRoles(all: DesiredObject[]): Pick<ResolvedManifests, "items" | "hooks" | "absent"> {
  const { items, hooks, absent } = byRole(all);
  if (items.length === all.length) return { items, hooks, absent };
  const ordinary = new Set(items.map(({ key }) => key));
  const others = new Set(all.flatMap(({ key }) => (ordinary.has(key) ? [] : key)));
  const preHooks = new Set(
    hooks.flatMap(({ key, events }) => (events.some((event) => timeOf(event) === "pre") ? key : [])),
  );
  const namedIn = (list: "dependsOn" | "restartOn"): Set<string> =>
    new Set(items.flatMap((item) => item[list].map(({ id }) => keyOf(id))));
  const [needed, watched] = [namedIn("dependsOn"), namedIn("restartOn")];
  const waitsOf = ({ dependsOn }: DesiredObject): Target[] => dependsOn.filter(({ id }) => !others.has(keyOf(id)));
  return {
    items: items.map((item) => ({ ...item, dependsOn: waitsOf(item), isAlsoPreHook: preHooks.has(item.key) })),
    hooks: hooks
      .filter(({ key }) => !ordinary.has(key))
      .map((hook) => ({
        ...hook,
        dependsOn: waitsOf(hook),
        restartOn: [],
        // A `restart-on` checksum covers its source's UID, so recreating the source would restart Pods in every run.
        deletePolicies: watched.has(hook.key) ? [] : hook.deletePolicies,
      })),
    absent: absent.map((item) => ({ ...item, beforeWrites: needed.has(item.key) })),
  };
}
