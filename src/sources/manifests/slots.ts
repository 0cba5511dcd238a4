import { at, isObject, type Json } from "../../model/json.ts";
import type { Affixes, Manifest } from "../../model/manifest.ts";

/**
 * A slot holds a value outside the text while YAML is parsed, and a token stands in its place. The parser thus never
 * sees a referenced value, and it carries the token through aliases and merge keys to wherever the value lands.
 */
export type Slot = (form: "typed" | "text", location: SlotLocation) => SlotValue;

export interface SlotValue {
  value: Json;
  sensitive: boolean;
  /** For a sensitive value: the variables that it may come from, and the reference as it is written. */
  variables?: string[];
  written?: string;
}

/** The scalar that holds a token, and its position in the document. */
export interface SlotLocation {
  scalar: string;
  position: (string | number)[];
}

// Random, so that no manifest contains it. "z" starts no YAML escape, and "_" is not in base64.
export const TOKEN_PREFIX = `z${Math.random().toString(36).slice(2)}_slot`;
export const TEXT_TOKENS = new RegExp(`${TOKEN_PREFIX}(\\d+)_`, "g");
const TYPED_PREFIX = `${TOKEN_PREFIX}Typed`;

/** Stands for `null` and `~`, which the parser would turn into the text "null" where they are keys. */
export const NULL_TOKEN = `${TOKEN_PREFIX}Null`;

export function textToken(slots: Slot[], slot: Slot): string {
  return `${TOKEN_PREFIX}${slots.push(slot) - 1}_`;
}

export function typedToken(slots: Slot[], slot: Slot): string {
  return `${TYPED_PREFIX}${slots.push(slot) - 1}`;
}

/** An unquoted scalar that is one token and nothing else takes the type of its value. */
export function typedIfWhole(scalar: string): string {
  const index = /^(\d+)_$/.exec(scalar.slice(TOKEN_PREFIX.length))?.[1];
  return index === undefined ? scalar : TYPED_PREFIX + index;
}

export function typedSlot(slots: Slot[], scalar: string): Slot | undefined {
  return scalar.startsWith(TYPED_PREFIX) ? slots[Number(scalar.slice(TYPED_PREFIX.length))] : undefined;
}

const ANY_TOKEN = new RegExp(`${TYPED_PREFIX}\\d+|${TOKEN_PREFIX}\\d+_`);

/** Which parts of an object's name and namespace are tokens, before its slots are filled. */
export function variableParts(object: Json | undefined): Manifest["varies"] {
  const metadata = at(object, "metadata");
  const affixes = (field: string): Affixes | undefined => {
    if (!isObject(metadata)) return { prefix: "", suffix: "" };
    const text = metadata[field];
    const [prefix = "", ...rest] = typeof text === "string" ? text.split(ANY_TOKEN) : [];
    return rest.length > 0 ? { prefix, suffix: rest.at(-1) ?? "" } : undefined;
  };
  const [name, namespace] = [affixes("name"), affixes("namespace")];
  return (name ?? namespace) && { name, namespace };
}
