// For a chart with no stored render: checks whether a new render equals what the stack last applied.
import { maskedLike, readAnnotation } from "../../merge/annotation.ts";
import { strategyOf } from "../../merge/kind-strategies.ts";
import { lastAppliedForm } from "../../merge/last-applied.ts";
import { revealKeys } from "../../merge/placeholders.ts";
import { withField } from "../../merge/values.ts";
import type { ClusterView } from "../../model/cluster-view.ts";
import type { DesiredObject, HookObject } from "../../model/desired.ts";
import { hookOf } from "../../model/hooks.ts";
import type { Entry } from "../../model/inventory.ts";
import { equal, sortKeys, type Json } from "../../model/json.ts";
import { isContainer } from "../../model/kinds.ts";
import type { Manifest } from "../../model/manifest.ts";
import { LAST_APPLIED } from "../../model/marks.ts";
import { idOf, keyOf, type KubeObject } from "../../model/object.ts";
import { findResource } from "../../model/resource.ts";
import type { Stack } from "../../model/stack.ts";
import { secretValuePaths, valuesAt, withoutPaths } from "../../redact/paths.ts";
import { byRole, mustBeAbsent, toItem } from "../plan/desired.ts";
import { compareHooks, mayRunAgain, outlivesManifest } from "../plan/hooks.ts";

/** Implements `ClusterView.ifApplied`. An object that is missing or may not be read is assumed to match. */
export async function ifApplied(
  view: ClusterView,
  entries: Map<string, Entry>,
  manifests: Manifest[],
  others: Manifest[],
): Promise<Manifest[] | undefined> {
  const { stack } = view;
  const discovery = await view.discovery();
  const itemsOf = (some: Manifest[]): DesiredObject[] =>
    some.flatMap((manifest) => {
      const resource = findResource(discovery, idOf(manifest.object), manifest.object.apiVersion);
      return resource ? toItem(manifest, { resource, api: "served" }, stack) : [];
    });
  const items = itemsOf(manifests);
  const keys = new Set([...items, ...itemsOf(others)].map(({ key }) => key));
  const hasLeft = [...entries].some(([key, one]) => !keys.has(key) && !outlivesManifest(one) && !isContainer(one.id));
  const compared = manifests.filter(({ object }) => !hookOf(object) && !mustBeAbsent(object));
  const known = itemsOf(compared).filter(({ key }) => entries.has(key));
  if (hasLeft || known.length < compared.length) return undefined;

  const hooks = byRole(items).hooks.filter(({ events, manifest }) => mayRunAgain(events) && !manifest.generated);
  const { changed } = await compareHooks(hooks, { stack, entries, liveStates: new Map() });
  if (changed.size > 0) return undefined;
  const liveObjects = await view.live(compared.map(({ object }) => object));
  const applied = new Map(
    compared.map((manifest, i) => [manifest, liveObjects[i] ? asApplied(manifest, liveObjects[i]) : manifest]),
  );
  if ([...applied.values()].includes(undefined)) return undefined;
  return manifests.map((manifest) => applied.get(manifest) ?? manifest);
}

/**
 * Undefined if the manifest differs from the live object's last-applied annotation or secret values. Otherwise returns
 * the manifest with the annotation's sensitive paths, so that a difference in masking alone causes no write.
 */
function asApplied(given: Manifest, live: KubeObject): Manifest | undefined {
  const stored = readAnnotation(live, LAST_APPLIED, [given.object]);
  if (!stored) return undefined;
  const object = { ...given.object, metadata: withField(given.object.metadata, "namespace", live.metadata.namespace) };
  const declared = withoutPaths(stored.sensitive, stored.copies);
  const manifest = maskedLike({ ...given, object, sensitive: declared, declared: undefined }, stored);
  const hidden = [...stored.sensitive, ...secretValuePaths(object)];
  const secretsOf = (side: KubeObject): Json[] => valuesAt(sortKeys(side), hidden);
  const keyed = lastAppliedForm(manifest);
  const forms =
    hidden.length === 0 ? [keyed] : [revealKeys(keyed, [object]), lastAppliedForm(manifest, strategyOf(object))];
  const isSame =
    forms.some((form) => equal(form, stored.content.object)) && equal(secretsOf(manifest.object), secretsOf(live));
  const sensitive = [...declared, ...withoutPaths(given.sensitive, declared)];
  return isSame ? { ...given, sensitive, declared, positions: undefined } : undefined;
}

/**
 * The inventory has only a digest of each hook, and a hook that holds a generated value has a new digest in every
 * render. This copies the new digests into those hooks' entries, so that the hooks do not count as changed. Call it
 * only if the rest of the chart is unchanged.
 */
export async function recordGeneratedHooks(
  stack: Stack,
  entries: Map<string, Entry>,
  hooks: HookObject[],
): Promise<void> {
  const keys = new Set(hooks.filter(({ manifest }) => manifest.generated).map(({ key }) => key));
  const generated = hooks.filter(({ key }) => keys.has(key));
  for (const { id, digest } of (await compareHooks(generated, { stack, entries, liveStates: new Map() })).entries) {
    const known = entries.get(keyOf(id));
    if (known?.role === "hook") entries.set(keyOf(id), { ...known, digest });
  }
}
