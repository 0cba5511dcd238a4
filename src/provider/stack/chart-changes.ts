// The `chart_changes` attribute: the difference between a chart's stored render and its next one, with the drift that
// the refresh found. It is a pure function, and shows nothing that varies between two renders.
import { keepMarkOf } from "../../engine/plan/owners.ts";
import { flattenManifest, type FlatField } from "../../merge/flatten.ts";
import { counted } from "../../model/collections.ts";
import { hookOf, runsOn } from "../../model/hooks.ts";
import { equal, type Json } from "../../model/json.ts";
import { isCrd, resourcesDefinedBy } from "../../model/kinds.ts";
import { isInCrdsFolder, type Manifest } from "../../model/manifest.ts";
import { idOf } from "../../model/object.ts";
import { findResource, type Discovery } from "../../model/resource.ts";
import { withCopiesOf } from "../../redact/copies.ts";
import { MASK } from "../../redact/redactor.ts";
import type { TfObject } from "../../tfplugin/values.ts";
import type { ChartBaseline } from "../state.ts";
import { changedLines, folded, NO_VALUE, transition, type ListedChange } from "./change-list.ts";
import { CONTENT, lastPart, manifestKeys, MOST_FIELDS, storable } from "./objects.ts";
import type { DesiredStack } from "./planned-objects.ts";

const GENERATED = "(generated)";

export interface ChartComparison extends Pick<ChartBaseline, "drift" | "hooks"> {
  namespace: string;
  stored: Manifest[];
  /** All of the stack's manifests, with those of the next render. */
  manifests: Manifest[];
  /** The keys of the stack's live objects that `objects` does not list. */
  installed: string[];
  /** The plan of `objects`. */
  listed: Pick<DesiredStack, "objects" | "changed">;
  /** Needed only if the chart has a `crds/` folder. */
  discovery?: Discovery;
  runsHooks: boolean;
}

export function chartChanges(comparison: ChartComparison): ListedChange[] {
  const { namespace, manifests, listed, discovery } = comparison;
  const installed = new Set(comparison.installed);
  // A value may have become a secret since the stored render was made.
  const stored = keyed(withCopiesOf(manifests, comparison.stored), namespace, installed);
  const known = new Set([...installed, ...stored.map(([key]) => key)]);
  const next = keyed(
    manifests.filter(({ fromChart }) => fromChart),
    namespace,
    known,
  );
  const isHook = ([, { object }]: [string, Manifest]): boolean => hookOf(object) !== undefined;
  const [oldHooks, oldObjects] = [new Map(stored.filter(isHook)), new Map(stored.filter((one) => !isHook(one)))];
  const nameFor = (key: string, { generated = [] }: Manifest): string =>
    !known.has(key) && generated.some((position) => position.join() === "metadata,name")
      ? key.slice(0, -lastPart(key).length) + GENERATED
      : key;

  const written = next.flatMap(([key, manifest]): ListedChange | [] => {
    if (isHook([key, manifest]) || listed.objects.has(key)) return [];
    const old = oldObjects.get(key);
    // An object that leaves `objects` in this plan moves into the chart.
    if (listed.changed.has(key)) return { name: key, action: "update", fields: new Map() };
    const exists = isInCrdsFolder(manifest.source.file) ? old || isServed(manifest, discovery) : installed.has(key);
    if (!exists) return { name: nameFor(key, manifest), action: "create", fields: newFields(manifest) };
    if (!old)
      return isInCrdsFolder(manifest.source.file) ? [] : { name: key, action: "update", fields: newFields(manifest) };
    const fields = changedFields(old, manifest, comparison.drift[key]);
    return fields.size > 0 ? { name: key, action: "update", fields } : [];
  });

  const staying = [...next.map(([key]) => key), ...listed.objects.keys()];
  const namespaces = [namespace, ...staying.flatMap((key) => key.split("/").slice(1, -1))];
  const spared = new Set([...staying, ...comparison.hooks, ...namespaces.map((name) => `Namespace/${name}`)]);
  const removed = [...installed]
    .filter((key) => !spared.has(key))
    .map((key): ListedChange => {
      const old = oldObjects.get(key);
      return { name: key, action: old && keepMarkOf(old.object) ? "keep" : "delete", fields: new Map() };
    });

  const hooks = next
    .filter(([, { object }]) => comparison.runsHooks && runsOn(hookOf(object)?.events, "upgrade"))
    .map(([key, manifest]): ListedChange => {
      const old = oldHooks.get(key);
      return {
        name: nameFor(key, manifest),
        action: "run",
        fields: old ? changedFields(old, manifest) : newFields(manifest),
      };
    });
  const changes = [...written, ...removed];
  const isUpgrade = changes.length + listed.changed.size > 0 || hooks.some(({ fields }) => fields.size > 0);
  return isUpgrade ? [...changes, ...hooks] : [];
}

function keyed(manifests: Manifest[], namespace: string, known: Set<string>): [string, Manifest][] {
  const objects = manifests.map(({ object }) => object);
  return manifestKeys(objects, namespace, known).map((key, i) => [key, manifests[i] as Manifest]);
}

/** True if a manifest from `crds/` defines a kind that the cluster already has. Such a CRD is left as it is. */
function isServed({ object }: Manifest, discovery: Discovery | undefined): boolean {
  return (
    discovery !== undefined &&
    isCrd(idOf(object)) &&
    resourcesDefinedBy(object).some((resource) => findResource(discovery, resource))
  );
}

function fieldsOf(manifest: Manifest): Map<string, FlatField> {
  return new Map(flattenManifest(manifest, { everyList: true }).map((field) => [field.path, field]));
}

function isGenerated({ position }: FlatField, { generated = [] }: Manifest): boolean {
  return generated.some((place) => position.every((step, i) => i >= place.length || step === place[i]));
}

function newFields(manifest: Manifest): Map<string, string> {
  const fields = [...fieldsOf(manifest).values()];
  if (fields.length > MOST_FIELDS) return new Map([[CONTENT, counted(fields.length, "field")]]);
  return new Map(fields.map((field) => [field.path, isGenerated(field, manifest) ? GENERATED : field.text]));
}

/** `drift` has the live text of each path where the live object differs from `old`. */
function changedFields(old: Manifest, next: Manifest, drift: Record<string, string | null> = {}): Map<string, string> {
  const live = new Map(Object.entries(drift));
  const withoutNamespace = ({ object }: Manifest): Json => ({
    ...object,
    metadata: { ...object.metadata, namespace: "" },
  });
  if (live.size === 0 && equal(withoutNamespace(old), withoutNamespace(next))) return new Map();

  const [before, after] = [fieldsOf(old), fieldsOf(next)];
  const changed = [...new Set([...after.keys(), ...before.keys(), ...live.keys()])].flatMap(
    (path): [string, string][] => {
      const [from, to] = [before.get(path), after.get(path)];
      const stays = equal(from?.value, to?.value);
      if (stays && !live.has(path)) return [];
      const fromText = live.has(path) ? live.get(path) : from?.text;
      const isNew = to !== undefined && !stays && isGenerated(to, next);
      if (!isNew && !to?.masked && (fromText ?? undefined) === to?.text && live.has(path)) return [];
      const isPlain = !live.has(path) && !isNew && !from?.masked && !to?.masked;
      const lines = isPlain ? linesBetween(from?.value, to?.value) : undefined;
      const shownFrom = fromText && to?.masked ? MASK : (fromText ?? NO_VALUE);
      const text = lines ?? transition(shownFrom, isNew ? GENERATED : (to?.text ?? NO_VALUE));
      return [[path, stays ? `${text} (drift)` : text]];
    },
  );
  const rest = changed.length - MOST_FIELDS;
  return new Map(rest > 0 ? [...changed.slice(0, MOST_FIELDS), [CONTENT, `${counted(rest, "more field")}`]] : changed);
}

/** Undefined unless both are texts, and one has several lines. */
function linesBetween(from: Json | undefined, to: Json | undefined): string | undefined {
  const areTexts = typeof from === "string" && typeof to === "string";
  return areTexts && /\n./.test(from + to) ? changedLines(from, to) : undefined;
}

/** The value of `chart_changes`. Changes that several objects share are in entries such as "46 objects". */
export function chartChangesValue(changes: ListedChange[]): TfObject {
  const { own, shared } = folded(changes);
  const entries = new Map<string, TfObject>();
  const add = (name: string, action: string, fields: Map<string, string>, objects: string | null): void => {
    let key = name;
    for (let n = 2; entries.has(key); n++) key = `${name} (${n})`;
    const texts = [...fields].map((field) => field.map(storable));
    entries.set(key, { action, objects, fields: texts.length > 0 ? (Object.fromEntries(texts) as TfObject) : null });
  };
  for (const { name, action, fields } of own) add(name, action, fields, null);
  for (const { names, fields } of shared) add(`${names.length} objects`, "update", fields, names.join(", "));
  return Object.fromEntries(entries);
}
