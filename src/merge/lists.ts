import { stringifyJson, type Json } from "../model/json.ts";
import { itemShape, type Shape } from "./shape.ts";
import { fieldOf, type Field } from "./values.ts";

/** The values that identify an item of a merged list, such as 53 and UDP. */
export function keyValues(item: Json, list: Shape): Field[] {
  if (!list.key?.length) return [item];
  return list.key.map((field) => fieldOf(item, field) || fieldOf(itemShape(list).defaults, field));
}

/** A merged list's items by identity, in order. A repeated identity, which `env` allows, is numbered. */
export function itemsByIdentity(value: Field, list: Shape): Map<string, Json> {
  const items = new Map<string, Json>();
  const repeats = new Map<string, number>();
  for (const item of Array.isArray(value) ? value : []) {
    const identity = stringifyJson(keyValues(item, list));
    const count = repeats.get(identity) ?? 0;
    repeats.set(identity, count + 1);
    items.set(identity + count, item);
  }
  return items;
}

/** kubectl's order: a foreign item goes ahead of our next item only if that one is live and stood after it. */
export function interleave(ours: string[], foreign: string[], live: string[]): string[] {
  if (foreign.length === 0) return ours;
  const positions = new Map(live.map((identity, i) => [identity, i]));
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
