import { normalise } from "../../merge/normalise.ts";
import { groupBy } from "../../model/collections.ts";
import { digestOf } from "../../model/digest.ts";
import { Failure, type Problem } from "../../model/errors.ts";
import { hookOf, isTest, runsToCompletion } from "../../model/hooks.ts";
import { groupServedBy, isCrd, isCustom, isNamespace, NAMESPACES, resourcesDefinedBy } from "../../model/kinds.ts";
import type { Manifest } from "../../model/manifest.ts";
import { MODE } from "../../model/marks.ts";
import { annotationOf, idOf, keyOf, type KubeObject } from "../../model/object.ts";
import type { DesiredObject, ReleaseName } from "../../model/plan.ts";
import { resolveKnown, resolverOf, type RestMapper } from "../../model/reference.ts";
import { assumedResource, findResource, type Discovery, type Resource } from "../../model/resource.ts";
import { inventoryId, type Stack } from "../../model/stack.ts";
import { nearest } from "../../model/suggest.ts";
import { checkDirectives, dependenciesOf, withReferences } from "./directives.ts";
import { setApart } from "./apart.ts";
import { withoutRepeatedChartCrds } from "./chart-crds.ts";
import { earlyAmong, findCycle } from "./order.ts";
import { releaseNamed } from "./owners.ts";

/** The manifests as the server's kinds make sense of them. */
export interface ResolvedManifests {
  /** The ordinary objects. */
  items: DesiredObject[];
  hooks: DesiredObject[];
  stubs: DesiredObject[];
  /** Those that `--take-over` names. */
  releases: ReleaseName[];
  mapper: RestMapper;
  discovery: Discovery;
  /** The keys of the objects that `--take-over` names. */
  takeOver: Set<string>;
  assumeComplete: Set<string>;
}

export function allOf({ items, hooks, stubs }: ResolvedManifests): DesiredObject[] {
  return [...items, ...hooks, ...stubs];
}

/** Gives each manifest its kind's API, its namespace and its references. Refuses what cannot be applied as written. */
export function resolveManifests(
  manifests: Manifest[],
  discovery: Discovery,
  stack: Stack,
  {
    createNamespace,
    takeOver,
    replace,
    assumeComplete = [],
    tentative = false,
    strict,
  }: {
    createNamespace: boolean;
    takeOver: string[];
    replace: string[];
    assumeComplete?: string[];
    tentative?: boolean;
    strict?: boolean;
  },
): ResolvedManifests {
  const ids = manifests.map(({ object }) => idOf(object));
  const defined = manifests.flatMap(({ object }) =>
    isCrd(idOf(object)) && !isStub(object) ? resourcesDefinedBy(object) : [],
  );
  const promised = new Set(ids.map(groupServedBy));
  const apis = new Map<string, Pick<DesiredObject, "resource" | "api">>();
  for (const resource of defined) apis.set(`${resource.apiVersion} ${resource.kind}`, { resource, api: "defined" });
  for (const resource of discovery.resources)
    apis.set(`${resource.apiVersion} ${resource.kind}`, { resource, api: "served" });

  const problems: Problem[] = [];
  let placed: DesiredObject[] = [];
  for (const manifest of manifests) {
    const { object } = manifest;
    const api = isStub(object) ? apiOfStub(object, discovery) : apis.get(`${object.apiVersion} ${object.kind}`);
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
  placed = withoutRepeatedChartCrds(placed);
  if (createNamespace && !ids.some((id) => isNamespace(id) && id.name === stack.namespace))
    placed.unshift(impliedNamespace(stack));
  problems.push(...clashes(placed, stack), ...placed.flatMap(checkDirectives));
  if (problems.length > 0) throw new Failure(problems);

  const resources = [
    ...discovery.resources,
    ...defined,
    ...placed.filter(({ api }) => api === "awaited").map(({ resource }) => resource),
  ];
  const mapper = { resources, known: placed.map(({ id }) => id), namespace: stack.namespace };
  const keysOf = (texts: string[]): Set<string> => new Set(resolveKnown(texts, mapper, "the manifests").map(keyOf));
  const [replaced, goesEarly, resolve] = [keysOf(replace), earlyAmong(placed), resolverOf(mapper)];
  const { items, hooks, stubs } = setApart(
    placed.map((item) => ({
      ...withReferences(item, resolve),
      replace: replaced.has(item.key),
      strict,
      early: goesEarly(item),
    })),
  );
  const cycle = findCycle(items);
  if (cycle) throw new Failure(cycle);
  const releases = [...new Set(takeOver)].flatMap((text) => releaseNamed(text, stack.namespace) ?? []);
  const taken = keysOf(takeOver.filter((text) => !releaseNamed(text, stack.namespace)));
  return { items, hooks, stubs, releases, mapper, discovery, takeOver: taken, assumeComplete: keysOf(assumeComplete) };
}

export function toItem(manifest: Manifest, api: Pick<DesiredObject, "resource" | "api">, stack: Stack): DesiredObject {
  const metadata = { ...manifest.object.metadata };
  if (api.resource.namespaced) metadata.namespace ||= stack.namespace;
  else delete metadata.namespace;
  const object = { ...manifest.object, metadata };
  const id = idOf(object);
  const patch = annotationOf(object, MODE) === "patch";
  const normalised = normalise({ ...manifest, object });
  return {
    resource: api.resource,
    api: api.api,
    id,
    key: keyOf(id),
    manifest: normalised,
    patch,
    absent: isStub(object),
    hook: manifest.chartCrd ? undefined : hookOf(object),
    chartCrd: manifest.chartCrd ? { digest: digestOf(normalised.object).slice(0, 16) } : undefined,
    dependsOn: [],
    restartOn: [],
  };
}

export function isStub(object: KubeObject): boolean {
  return annotationOf(object, MODE) === "absent";
}

/** Any version will do. A kind that the server lacks has no objects, unless the stub looks like a slip. */
function apiOfStub(object: KubeObject, discovery: Discovery): Pick<DesiredObject, "resource" | "api"> | undefined {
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
export function servedAs(item: DesiredObject, resource: Resource, stack: Stack): DesiredObject {
  const { id, key, manifest } = toItem(item.manifest, { resource, api: "served" }, stack);
  return { ...item, id, key, manifest, resource, api: "served" };
}

function impliedNamespace(stack: Stack): DesiredObject {
  const object = { apiVersion: "v1", kind: NAMESPACES.kind, metadata: { name: stack.namespace } };
  const manifest = { object, source: { file: "--create-namespace" }, sensitive: [] };
  return { ...toItem(manifest, { resource: NAMESPACES, api: "served" }, stack), implied: true };
}

/** The guess is checked against discovery when the object's turn comes. */
function awaitedApi(object: KubeObject): Pick<DesiredObject, "resource" | "api"> {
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

/** Hooks may if they never run together, and one that does not run to an end may be a copy of an ordinary object. */
function mayShareName(a: DesiredObject, b: DesiredObject): boolean {
  if (a.hook && b.hook) return !a.hook.events.some((event) => b.hook?.events.includes(event));
  return Boolean(a.hook ?? b.hook) && !a.absent && !b.absent && !runsToCompletion(a.id);
}

function clashes(items: DesiredObject[], stack: Stack): Problem[] {
  const reserved = keyOf(inventoryId(stack));
  return [...groupBy(items, ({ key }) => key).values()].flatMap((namesakes): Problem[] => {
    const [{ id, key, manifest }] = namesakes;
    const others = namesakes.filter((one, i) => namesakes.slice(0, i).some((earlier) => !mayShareName(earlier, one)));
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
