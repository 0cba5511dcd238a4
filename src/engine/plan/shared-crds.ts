// The objects in a chart's `crds/` folder are shared: several stacks and Helm releases may bring the same CRD. So a stack
// never owns or deletes one. It writes one only if that is missing, or if its own chart has changed it since the last
// apply, which the inventory's digest tells.
import { disown, mergeInto } from "../../merge/apply.ts";
import { strategyOf } from "../../merge/kind-strategies.ts";
import { mergeMaps } from "../../merge/three-way.ts";
import { withoutNulls } from "../../merge/values.ts";
import type { DesiredObject, OrdinaryObject, SharedObject } from "../../model/desired.ts";
import { wasWritten, type Entry } from "../../model/inventory.ts";
import { at, entriesOf, equal, isObject, listAt, objectAt, stringAt, stringsAt, type Json } from "../../model/json.ts";
import { isCrd } from "../../model/kinds.ts";
import { isOwnedBy, LAST_APPLIED } from "../../model/marks.ts";
import { annotationOf, idOf, keyOf, nameOf, type KubeObject } from "../../model/object.ts";
import { stepFor, type Step } from "../../model/plan.ts";
import type { Stack } from "../../model/stack.ts";
import { ownerText } from "../../model/reason-text.ts";
import { ownerOf } from "./owners.ts";

/** In place of a digest: it matches no manifest, so the next run tries to write the CRD again. */
const NOT_WRITTEN = "not written";

/** Of several copies in `crds/` the first counts, as in Helm. An ordinary manifest of the same object wins over all. */
export function withoutRepeatedCrds(items: DesiredObject[]): DesiredObject[] {
  const seen = new Set(items.flatMap(({ role, key }) => (role === "shared" ? [] : key)));
  return items.filter(({ role, key }) => role !== "shared" || (!seen.has(key) && seen.add(key)));
}

export function decideSharedCrd(
  item: SharedObject,
  live: KubeObject | undefined,
  { stack, entry }: { stack: Stack; entry?: Entry },
): Step {
  const { object } = item.manifest;
  if (!live) {
    const desired = withoutNulls(object, strategyOf(object)) as KubeObject;
    return stepFor(item, "create", {
      desired,
      patches: true,
      reasons: wasWritten(entry) ? [{ type: "deleted-outside" }] : [],
    });
  }
  if (item.heldBack !== undefined) return unchanged(item, live, stack);
  if (isOwnedBy(live, stack)) {
    // Release 0.2.0 applied it, or it has moved here from the templates. Its annotation has the last manifest.
    const merged = mergeInto(live, item.manifest, stack, {});
    const isSame = annotationOf(merged, LAST_APPLIED) === annotationOf(live, LAST_APPLIED);
    return isSame
      ? unchanged(item, live, stack)
      : stepFor(item, "update", { live, desired: disown(merged), patches: true });
  }
  if (entry?.role !== "shared" || entry.digest === item.digest) return unchanged(item, live, stack);
  const desired = mergeMaps(live, object, undefined, strategyOf(object));
  if (equal(live, desired)) return unchanged(item, live, stack);
  const owner = ownerOf(live);
  if (owner) return heldBack(item, live, stack, `it belongs to ${ownerText(owner)}`);
  return stepFor(item, "update", { live, desired, patches: true });
}

/** The step that leaves a CRD as it is although the chart has changed it. `cause` is a phrase for the warning. */
function heldBack(item: SharedObject, live: KubeObject, stack: Stack, cause: string): Step {
  return unchanged({ ...item, digest: NOT_WRITTEN, heldBack: cause }, live, stack);
}

/** Taking the stack's labels off a CRD is a write, but no change for a plan to show or for hooks to run on. */
function unchanged(item: SharedObject, live: KubeObject, stack: Stack): Step {
  return stepFor(item, "unchanged", {
    live,
    patches: true,
    desired: isOwnedBy(live, stack) ? disown(live) : undefined,
  });
}

interface CrdReader {
  /** Undefined if the CRD's objects cannot be listed. */
  objectsOf(crd: KubeObject): Promise<KubeObject[] | undefined>;
}

/** New steps for the shared CRDs among `items` whose update would drop a stored version or field. */
export async function heldBackCrds(
  items: OrdinaryObject[],
  steps: Map<string, Step>,
  stack: Stack,
  server: CrdReader,
): Promise<Step[]> {
  // A field that the run itself takes out of an object is no loss.
  const afterRun = (object: KubeObject): KubeObject => steps.get(keyOf(idOf(object)))?.desired ?? object;
  const checks = items
    .filter((item) => item.role === "shared")
    .map(async (item) => {
      const { live, desired } = steps.get(item.key) ?? {};
      const loss = live && desired && isCrd(item.id) && (await lossByUpdate(desired, live, server, afterRun));
      return live && loss ? [heldBack(item, live, stack, loss)] : [];
    });
  return (await Promise.all(checks)).flat();
}

/** What would be lost if the definition `next` took the place of a live CRD, as a phrase. Undefined if nothing would. */
export async function lossByUpdate(
  next: KubeObject,
  live: KubeObject,
  server: CrdReader,
  afterRun = (object: KubeObject): KubeObject => object,
): Promise<string | undefined> {
  if (equal(at(next, "spec", "versions"), at(live, "spec", "versions"))) return undefined;
  const objects = await server.objectsOf(live);
  return (
    lossByDowngrade(next, live, objects?.map(afterRun) ?? []) ?? (objects ? undefined : "its objects cannot be listed")
  );
}

/** Why a CRD that the run leaves alone may not suit the chart. */
export function warningsOfChartCrd({ item, action, live }: Step): string[] {
  if (item.role !== "shared" || action !== "unchanged") return [];
  if (item.heldBack) return [`The chart has changed it, but it stays as it is, because ${item.heldBack}.`];
  const [lacking] = listAt(live && item.manifest.object, "spec", "versions").flatMap((version) => {
    const name = stringAt(version, "name");
    const found = listAt(live, "spec", "versions").find((other) => stringAt(other, "name") === name);
    if (!found) return `the version ${name}`;
    const field = fieldNotIn(at(found, "schema", "openAPIV3Schema"), at(version, "schema", "openAPIV3Schema"));
    return field ? `the field ${field.slice(1)}` : [];
  });
  if (lacking === undefined) return [];
  return [
    `It is shared and stays as it is, but lacks ${lacking} of the chart's. To update it, give ${item.manifest.source.file} to kubectl apply --server-side.`,
  ];
}

/** The path of a field that the schema `wanted` defines and `schema` does not. */
function fieldNotIn(schema: Json | undefined, wanted: Json | undefined): string | undefined {
  if (!isObject(wanted)) return undefined;
  for (const [name, field] of entriesOf(objectAt(wanted, "properties"))) {
    const found = at(schema, "properties", name);
    const below = found === undefined ? "" : fieldNotIn(found, field);
    if (below !== undefined) return `.${name}${below}`;
  }
  return fieldNotIn(at(schema, "items"), wanted.items);
}

function lossByDowngrade(earlier: KubeObject, live: KubeObject, objects: KubeObject[]): string | undefined {
  const versionNamed = (name: string): Json | undefined =>
    listAt(earlier, "spec", "versions").find((version) => stringAt(version, "name") === name);
  const stored = stringsAt(live, "status", "storedVersions").find((name) => !versionNamed(name));
  if (stored) return `objects are stored as ${stored}, which that definition lacks`;
  for (const object of objects) {
    const schema = at(versionNamed(object.apiVersion.split("/")[1] ?? ""), "schema", "openAPIV3Schema");
    const field = prunedField({ ...object, apiVersion: undefined, kind: undefined, metadata: undefined }, schema, "");
    if (field) return `that definition would drop ${field.slice(1)} from ${nameOf(idOf(object))}`;
  }
  return undefined;
}

/** The path of a field that the schema lacks, and that the server would drop. See
 * https://kubernetes.io/docs/tasks/extend-kubernetes/custom-resources/custom-resource-definitions/#field-pruning */
function prunedField(value: Json, schema: Json | undefined, path: string): string | undefined {
  if (!isObject(schema)) return undefined;
  if (Array.isArray(value)) return value.map((item) => prunedField(item, schema.items, `${path}[]`)).find(Boolean);
  const isOpen =
    schema["x-kubernetes-preserve-unknown-fields"] === true || schema["x-kubernetes-embedded-resource"] === true;
  for (const [key, item] of isObject(value) ? entriesOf(value) : []) {
    const below = at(schema, "properties", key) ?? schema.additionalProperties;
    const found = below === undefined && !isOpen ? `${path}.${key}` : prunedField(item, below, `${path}.${key}`);
    if (found) return found;
  }
  return undefined;
}
