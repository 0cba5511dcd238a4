// The three-way merge of a manifest, its last-applied form and the live object, as in `kubectl apply`.
import { equal, isObject, own, type Json, type JsonObject } from "../model/json.ts";
import { interleave, itemsByIdentity, lineUp } from "./lists.ts";
import { managersOfField, managersOfItems, writtenSinceByOthers, type Managers } from "./managers.ts";
import { hasPlaceholders } from "./placeholders.ts";
import { listStrategy, ourItems } from "./shared-lists.ts";
import { fieldStrategy, itemStrategy, type MergeStrategy } from "./strategy.ts";
import {
  changeFields,
  fieldOf,
  fieldsOf,
  hasNulls,
  isEmpty,
  isStoredAs,
  reusing,
  withoutNulls,
  type Field,
} from "./values.ts";

/**
 * Merges one value: fields in `desired` are set, fields that only `lastApplied` has are removed, and the rest of `live`
 * stays. Unchanged parts are the same objects as in `live`. With `managers`, shared lists also merge item by item.
 */
export function mergeValue(
  live: Field,
  desired: Json,
  lastApplied: Field,
  strategy: MergeStrategy,
  managers: Managers = [],
): Field {
  if (isObject(live) && isObject(desired) && !strategy.replace)
    return mergeMaps(live, desired, lastApplied, strategy, managers);
  if (Array.isArray(live) && Array.isArray(desired)) {
    if (strategy.key) return mergeLists(live, desired, lastApplied, strategy, managers);
    const list = listStrategy(strategy, managers, live, Array.isArray(lastApplied) ? lastApplied : desired);
    if (list.key)
      return mergeLists(live, desired, ourItems(live, desired, lastApplied, list, managers), list, managers);
  }
  if (isStoredAs(live, desired, strategy)) return live;
  const value = withoutNulls(desired, wereNullsDropped(live, desired, lastApplied, managers) ? undefined : strategy);
  return isStoredAs(live, value, strategy) ? live : value;
}

/** True if this list was applied before and the server dropped its nulls, which are then no reason to write. */
function wereNullsDropped(live: Field, desired: Json, lastApplied: Field, managers: Managers): boolean {
  if (!Array.isArray(live) || hasNulls(live) || writtenSinceByOthers(managers)) return false;
  return equal(lastApplied, desired) || hasPlaceholders(lastApplied);
}

export function mergeMaps<T extends JsonObject>(
  live: T,
  desired: JsonObject,
  lastApplied: Field,
  strategy: MergeStrategy,
  managers: Managers = [],
): T {
  const fields = fieldsOf(desired, lastApplied, strategy.displaces && live);
  return changeFields(live, fields, (old, field) => {
    const value = own(desired, field);
    if (old === value) return old;
    const [before, below] = [fieldOf(lastApplied, field), fieldStrategy(strategy, field)];
    if (value !== undefined && value !== null) {
      const isOmittedByServer = old === undefined && !value && value === fieldOf(strategy.defaults, field);
      return isOmittedByServer ? old : mergeValue(old, value, before, below, managersOfField(managers, field));
    }
    if (below.keepsNulls && value === null && before !== null) return null;
    if (below.keepsNulls && old === null && before !== undefined) return undefined;
    if (old === undefined || old === null) return old;
    if (strategy.displaces?.(desired, field, old)) return undefined;
    // A null removes a field only when it is first applied. After that, the server or another writer may fill the field
    // in.
    if (value === null) return before === null ? old : undefined;
    if (before === undefined || before === null) return old;
    return withoutOurs(old, before, below, managersOfField(managers, field));
  });
}

function withoutOurs(live: Json, lastApplied: Json, strategy: MergeStrategy, managers: Managers): Field {
  const isShared = (Array.isArray(live) ? listStrategy(strategy, managers, live, undefined) : strategy).shared;
  // In a custom resource, a block that others have written to may hold a list with entries of theirs.
  if (!isShared && !(strategy.custom && isObject(live) && hasSharedList(live, strategy, managers))) return undefined;
  const rest = mergeValue(live, Array.isArray(live) ? [] : {}, lastApplied, strategy, managers);
  return isEmpty(rest) ? undefined : rest;
}

function hasSharedList(live: Field, strategy: MergeStrategy, managers: Managers): boolean {
  if (!managers.some(({ who, owns }) => who !== "us" && owns === "parts")) return false;
  if (Array.isArray(live)) return listStrategy(strategy, managers, live, undefined).shared === true;
  return [...fieldsOf(live)].some((field) =>
    hasSharedList(fieldOf(live, field), fieldStrategy(strategy, field), managersOfField(managers, field)),
  );
}

function mergeLists(
  live: Json[],
  desired: Json[],
  lastApplied: Field,
  strategy: MergeStrategy,
  managers: Managers,
): Json[] {
  const managersOfItem = managersOfItems(managers, strategy);
  const mergeItem = (old: Field, item: Json, before: Field): Json =>
    mergeValue(old, item, before, itemStrategy(strategy), old === undefined ? [] : managersOfItem(old)) ?? null;
  // Fast path: usually no item was added, removed or moved.
  if (lineUp(live, desired, strategy) && Array.isArray(lastApplied) && lineUp(lastApplied, desired, strategy))
    return reusing(
      live,
      desired.map((item, i) => mergeItem(live[i], item, lastApplied[i])),
    );
  const liveItems = itemsByIdentity(live, strategy);
  const desiredItems = itemsByIdentity(desired, strategy);
  const lastAppliedItems = itemsByIdentity(lastApplied, strategy);
  const exclusiveOf = (item: Json): Field => (isObject(item) ? strategy.exclusive?.(item) : undefined);
  const taken = new Set(desired.map(exclusiveOf));
  taken.delete(undefined);
  const foreign = [...liveItems]
    .filter(([id, item]) => !desiredItems.has(id) && !lastAppliedItems.has(id) && !taken.has(exclusiveOf(item)))
    .map(([id]) => id);
  const merged = interleave([...desiredItems.keys()], foreign, [...liveItems.keys()], strategy).map((id) => {
    const [item, old] = [desiredItems.get(id), liveItems.get(id)];
    return item === undefined ? (old ?? null) : mergeItem(old, item, lastAppliedItems.get(id));
  });
  return reusing(live, merged);
}
