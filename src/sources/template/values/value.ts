import { holdsUnknown, UNKNOWN_SCALAR, UNKNOWN_VALUE } from "../../../model/values.ts";
import { UncatchableError } from "../errors.ts";
import { checkDepth, checkSize, SIZE_OF_MEMBER, spend, spendOnText } from "../limits.ts";
import type { Float } from "./number.ts";
import { compareText, normalForm } from "./text.ts";
import type { HclType } from "./types.ts";

/** The members of a map are in the order of their keys. */
export type HclData = null | boolean | string | Float | HclValue[] | Map<string, HclValue>;

export interface HclValue {
  readonly data: HclData;
  /** Set only where `data` does not imply it: for a list, a set, a map, and a null with a type. */
  readonly type: HclType | undefined;
  /** All of it is sensitive, its keys and length too. */
  readonly sensitive: boolean;
  /** It, or something within it, is sensitive. */
  readonly tainted: boolean;
  /** It, or something within it, is not known until Terraform applies. */
  readonly unknown: boolean;
  /**
   * The size if written out. A shared member counts each time that it occurs, so this bounds any walk over the value.
   */
  readonly size: number;
  readonly depth: number;
}

const STEPS_PER_COLLECTION = 4;

export function scalar(data: null | boolean | string | Float, type?: HclType): HclValue {
  if (typeof data !== "string")
    return { data, type, sensitive: false, tainted: false, unknown: false, size: 0, depth: 0 };
  spendOnText(data.length);
  return {
    data: normalForm(data),
    type,
    sensitive: false,
    tainted: false,
    unknown: holdsUnknown(data),
    size: data.length,
    depth: 0,
  };
}

function collection(data: HclValue[] | Map<string, HclValue>, type: HclType | undefined, size: number): HclValue {
  let tainted = false;
  let unknown = false;
  let depth = 1;
  spend(STEPS_PER_COLLECTION);
  for (const member of data.values()) {
    spend(1);
    tainted ||= member.tainted;
    unknown ||= member.unknown;
    depth = Math.max(depth, member.depth + 1);
    size += member.size + SIZE_OF_MEMBER;
  }
  checkSize(size);
  checkDepth(depth);
  return { data, type, sensitive: false, tainted, unknown, size, depth };
}

/** A list if its members' type is given, or else a tuple. */
export function sequence(items: HclValue[], element?: HclType): HclValue {
  return collection(items, element && { kind: "list", element }, 0);
}

/** The items must be distinct, and in the order in which Terraform goes through them. */
export function setOf(items: HclValue[], element: HclType): HclValue {
  return collection(items, { kind: "set", element }, 0);
}

export function isSet({ type }: HclValue): boolean {
  return type?.kind === "set";
}

/** A map if its members' type is given, or else an object. Of two entries with one key, the later wins. */
export function mapping(entries: Iterable<[string, HclValue]>, element?: HclType): HclValue {
  const sorted = [...entries].sort(([a], [b]) => compareText(a, b));
  const sizeOfKeys = sorted.reduce((sum, [key]) => sum + key.length, 0);
  spend(STEPS_PER_COLLECTION + sorted.length);
  spendOnText(sizeOfKeys);
  return collection(new Map(sorted), element && { kind: "map", element }, sizeOfKeys);
}

export function markedIf(sensitive: boolean, value: HclValue): HclValue {
  return sensitive && !value.sensitive ? { ...value, sensitive, tainted: true } : value;
}

export function isNumber(data: HclData): data is Float {
  return typeof data === "object" && data !== null && "mantissa" in data;
}

export function isCollection(data: HclData): data is HclValue[] | Map<string, HclValue> {
  return Array.isArray(data) || data instanceof Map;
}

/** For errors, which may name a value's kind but never show it. */
export function typeDescriptionOf(value: HclValue): string {
  const { data } = value;
  if (data === null) return "null";
  if (isSet(value)) return "a set";
  if (isCollection(data)) return Array.isArray(data) ? "a list" : "a map";
  return typeof data === "string" ? "a string" : typeof data === "boolean" ? "a bool" : "a number";
}

// The functions below handle unknown values: whatever derives from a value that Terraform does not know yet is unknown
// too.

export function unknownFrom(sources: HclValue[], isScalar: boolean): HclValue {
  const sensitive = sources.some(({ tainted }) => tainted);
  return markedIf(sensitive, scalar(isScalar ? UNKNOWN_SCALAR : UNKNOWN_VALUE));
}

/** Whether it is a list or a map, or text that may be one in YAML. */
export function mayHaveMembers({ data }: HclValue): boolean {
  return isCollection(data) || (typeof data === "string" && (data.includes(UNKNOWN_VALUE) || data.includes("\n")));
}

/**
 * Throws if the value is unknown. It is for conditions, keys and loops, where a placeholder cannot replace the value.
 */
export function known(value: HclValue, what: string): HclValue {
  if (!value.unknown || isCollection(value.data)) return value;
  throw new UncatchableError(`${what} is not known until apply.`, "Give it a value that is known during plan.");
}
