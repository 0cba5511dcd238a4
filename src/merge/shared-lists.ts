// Merges lists that kubectl replaces whole although others add to them: the keyed lists of custom resources, whose keys
// are known only from `managedFields`, and the few built-in lists that platforms append to.
import { isObject, listAt, put, type Json, type JsonObject } from "../model/json.ts";
import { MASK } from "../redact/redactor.ts";
import { identityOf, itemsByIdentity, keyValues } from "./lists.ts";
import {
  isPerson,
  listKeyOf,
  managersOfField,
  managersOfItems,
  writtenByUs,
  writtenOnlyByUs,
  type Managers,
} from "./managers.ts";
import { hasPlaceholders, isOmitted, omitted } from "./placeholders.ts";
import { fieldStrategy, itemStrategy, type MergeStrategy } from "./strategy.ts";
import { changeFields, fieldOf, fieldsOf, type Field } from "./values.ts";

/** Adds a `key` to the strategy if this live list merges item by item. `applied` is the list from a manifest. */
export function listStrategy(strategy: MergeStrategy, managers: Managers, live: Json[], applied: Field): MergeStrategy {
  if (strategy.key) return strategy;
  const { appended } = strategy;
  if (appended) {
    const isShared = appended.keeps === "controllers" ? !managers.some(isPerson) : true;
    return isShared && managers.length > 0 ? { ...strategy, key: appended.key, shared: true } : strategy;
  }
  const key = strategy.custom ? listKeyOf(managers) : undefined;
  if (!key) return strategy;
  const list = { ...strategy, key, shared: true };
  return {
    ...list,
    items: { ...itemStrategy(strategy), defaults: keyDefaults(list, managers, live, listAt(applied)) },
  };
}

/**
 * The defaults of key fields that a manifest leaves out, such as a port's protocol, read from the matching live items.
 */
function keyDefaults(list: MergeStrategy, managers: Managers, live: Json[], applied: Json[]): JsonObject {
  const { key = [] } = list;
  const defaults: JsonObject = {};
  for (const field of key) {
    const lacking = applied.filter((item) => isObject(item) && fieldOf(item, field) === undefined);
    if (lacking.length === 0) continue;
    const rest = { key: key.filter((other) => fieldOf(lacking[0], other) !== undefined) };
    const partial = new Set(lacking.map((item) => identityOf(item, rest)));
    const spelledOut = new Set(applied.map((item) => identityOf(item, list)));
    const matches = live.filter(
      (item) => partial.has(identityOf(item, rest)) && !spelledOut.has(identityOf(item, list)),
    );
    const managersOfItem = managersOfItems(managers, list);
    const value = fieldOf(matches.find((item) => writtenByUs(managersOfItem(item))) ?? matches[0], field);
    if (value !== undefined) put(defaults, field, value);
  }
  return defaults;
}

/** True if the last-applied list identifies its items, with no placeholders for their keys. */
export function namesItems(lastApplied: Field, list: MergeStrategy): boolean {
  if (!Array.isArray(lastApplied)) return !hasPlaceholders(lastApplied);
  return !lastApplied.some(
    (item) => hasPlaceholders(item) && (!isObject(item) || keyValues(item, list).some(hasPlaceholders)),
  );
}

/**
 * The items of a shared list that the merge may remove: the last-applied items, and live items that `managedFields`
 * attributes to us.
 */
export function ourItems(
  live: Json[],
  desired: Json[],
  lastApplied: Field,
  list: MergeStrategy,
  managers: Managers,
): Json[] {
  const restored = restoredItems(lastApplied, desired, list);
  const applied = listAt(restored);
  if (list.appended?.keeps === "all") return applied;
  const isNamed = namesItems(restored, list);
  const [liveItems, appliedItems] = [itemsByIdentity(live, list), itemsByIdentity(applied, list)];
  // True if a webhook may have rewritten an item's key, or if the annotation cannot say which item has left the
  // manifest.
  const isUnaccounted = !isNamed || [...appliedItems.keys()].some((id) => !liveItems.has(id));
  const managersOfItem = managersOfItems(managers, list);
  const isOurs = (owners: Managers): boolean => {
    // Whoever last wrote an atomic list owns all of it, others' items included.
    if (list.appended) return isUnaccounted && writtenOnlyByUs(owners);
    if (owners.length === 0) return isUnaccounted;
    return isNamed ? writtenOnlyByUs(owners) : writtenByUs(owners);
  };
  const unnamed = [...liveItems].filter(([id, item]) => !appliedItems.has(id) && isOurs(managersOfItem(item)));
  return [...applied, ...unnamed.map(([, item]) => ourPart(item, managersOfItem(item), list.key))];
}

/**
 * The last-applied list, with its placeholders replaced by the manifest's items or keys where they probably stand for
 * those.
 */
function restoredItems(lastApplied: Field, desired: Json[], list: MergeStrategy): Field {
  if (isOmitted(lastApplied) && lastApplied === omitted(desired)) return desired;
  if (!Array.isArray(lastApplied) || lastApplied.length !== desired.length) return lastApplied;
  return lastApplied.map((item, i) => {
    if (namesItems([item], list)) return item;
    if (!isObject(item) || !list.key?.length) return desired[i] ?? null;
    return changeFields(item, list.key, (_, field) => fieldOf(desired[i], field));
  });
}

/** Stands in for an item that the annotation lacks: its key, and a placeholder for each value that we wrote. */
function ourPart(value: Json, managers: Managers, key?: string[]): Json {
  if (key?.length === 0) return value;
  if (!isObject(value)) return MASK;
  return changeFields(value, fieldsOf(value), (part, field) => {
    if (part === undefined || key?.includes(field)) return part;
    const owners = managersOfField(managers, field);
    return writtenByUs(owners) ? ourPart(part, owners) : undefined;
  });
}

/**
 * The strategy for a patch, with a `key` on each shared list that one of `patches` names. A patch is merged without
 * managers, so the keys are added beforehand.
 */
export function withListKeys(
  strategy: MergeStrategy,
  live: Field,
  patches: Field[],
  managers: Managers,
): MergeStrategy {
  const { appended } = strategy;
  // A patch has to be undone as it was made, so how a list merges must not depend on its last writer.
  if (appended) return appended.keeps === "controllers" ? strategy : { ...strategy, key: appended.key, shared: true };
  if (Array.isArray(live)) {
    const items = patches.flatMap((patch) => listAt(patch));
    return listStrategy(strategy, managers, live, items);
  }
  if (!isObject(live)) return strategy;
  const keyed = [...fieldsOf(...patches)].flatMap((field): [string, MergeStrategy][] => {
    const [below, parts] = [fieldStrategy(strategy, field), patches.map((patch) => fieldOf(patch, field))];
    const found = withListKeys(below, fieldOf(live, field), parts, managersOfField(managers, field));
    return found === below ? [] : [[field, found]];
  });
  return keyed.length > 0 ? { ...strategy, fields: { ...strategy.fields, ...Object.fromEntries(keyed) } } : strategy;
}
