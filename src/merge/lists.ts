// Identifies and orders the items of lists that merge by key.
import { equal, listAt, sortKeys, stringifyJson, type Json } from "../model/json.ts";
import { itemStrategy, type MergeStrategy } from "./strategy.ts";
import { fieldOf, isEmpty, type Field } from "./values.ts";

/** The values that identify an item of a merged list, such as 53 and UDP. */
export function keyValues(item: Json, list: MergeStrategy): Field[] {
  if (!list.key?.length) return [item];
  return list.key.map((field) => {
    const value = fieldOf(item, field);
    return value && !isEmpty(value) ? value : fieldOf(itemStrategy(list).defaults, field);
  });
}

export function identityOf(item: Json, list: MergeStrategy): string {
  return stringifyJson(list.key?.length ? keyValues(item, list) : sortKeys([item]));
}

/** A merged list's items by identity, in order. A repeated identity, which `env` allows, is numbered. */
export function itemsByIdentity(value: Field, list: MergeStrategy): Map<string, Json> {
  const items = new Map<string, Json>();
  const repeats = new Map<string, number>();
  for (const item of Array.isArray(value) ? value : []) {
    const identity = identityOf(item, list);
    const count = repeats.get(identity) ?? 0;
    repeats.set(identity, count + 1);
    items.set(identity + count, item);
  }
  return items;
}

/** Whether two merged lists hold the same items in the same order. */
export function lineUp(a: Json[], b: Json[], list: MergeStrategy): boolean {
  return (
    a.length === b.length &&
    a.every((item, i) => equal(keyValues(item, list) as Json, keyValues(b[i] ?? null, list) as Json))
  );
}

/** How the items of any lists pair up: by identity where they merge, else by name if all have one, else by position. */
export function pairingOf(lists: Field[], strategy: MergeStrategy): MergeStrategy | undefined {
  if (strategy.key) return strategy;
  const items = lists.flatMap((list) => listAt(list));
  return items.every((item) => typeof fieldOf(item, "name") === "string") ? { key: ["name"] } : undefined;
}

export function pairedItems(list: Field, pairing: MergeStrategy | undefined): Map<string, Json> {
  return pairing ? itemsByIdentity(list, pairing) : new Map(listAt(list).map((item, i) => [`${i}`, item]));
}

/**
 * Orders a merged list as kubectl does. Another writer's item goes before our next item only if that item is live and
 * came after it. For each map removed from the list, the server treats one new item as if it had been at the end.
 */
export function interleave(ours: string[], foreign: string[], live: string[], list: MergeStrategy): string[] {
  if (foreign.length === 0) return ours;
  const [staying, existing] = [new Set([...ours, ...foreign]), new Set(live)];
  const added = list.key?.length ? ours.filter((id) => !existing.has(id)) : [];
  const slots = [...live.filter((id) => staying.has(id)), ...added];
  const positions = new Map(slots.slice(0, live.length).map((identity, i) => [identity, i]));
  const position = (identity: string | undefined): number => positions.get(identity ?? "") ?? NaN;
  const order: string[] = [];
  let next = 0;
  for (const identity of ours) {
    const first = next;
    while (position(foreign[next]) < position(identity)) next++;
    order.push(...foreign.slice(first, next), identity);
  }
  return [...order, ...foreign.slice(next)];
}
