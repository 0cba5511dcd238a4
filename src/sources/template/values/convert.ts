import { TemplateError, UncatchableError } from "../errors.ts";
import { spend, spendOnText } from "../limits.ts";
import { compareNumbers, isWhole, numberText, parseNumber, sameNumber, truncate, type Float } from "./number.ts";
import { compareText } from "./text.ts";
import { BOOL, DYNAMIC, isSequence, NUMBER, sameType, STRING, unify, type HclType } from "./types.ts";
import {
  isCollection,
  isNumber,
  isSet,
  typeDescriptionOf,
  mapping,
  markedIf,
  scalar,
  sequence,
  setOf,
  type HclValue,
} from "./value.ts";

// Throughout, `what` names the value in an error and starts its sentence: "The condition".

type WantedKind = "a string" | "a number" | "true or false" | (typeof COLLECTION_KINDS)[number];
const COLLECTION_KINDS = ["a list", "a map", "a list or a map", "a string, a list or a map"] as const;

export function wrongKind(what: string, wanted: WantedKind, value: HclValue): TemplateError {
  const next =
    value.data === null
      ? "Give it a value, or a default with coalesce()."
      : isCollection(value.data) && wanted === "a string"
        ? "Pick one member, or write it out with jsonencode() or join()."
        : typeof value.data === "string" && COLLECTION_KINDS.some((kind) => kind === wanted)
          ? "Give lists and maps in a --var-file or an output, or use jsondecode()."
          : "Check the value and its type.";
  return new TemplateError(`${what} must be ${wanted}, but it is ${typeDescriptionOf(value)}.`, next);
}

export function asString(value: HclValue, what: string): string {
  const { data } = value;
  if (typeof data === "string") return data;
  if (typeof data === "boolean") return String(data);
  if (isNumber(data)) return numberText(data);
  throw wrongKind(what, "a string", value);
}

export function asNumber(value: HclValue, what: string): Float {
  if (typeof value.data === "string") spendOnText(value.data.length);
  const number = typeof value.data === "string" ? parseNumber(value.data) : value.data;
  if (number !== undefined && isNumber(number)) return number;
  throw wrongKind(what, "a number", value);
}

export function asInteger(value: HclValue, what: string): number {
  return Number(asInt64(value, what));
}

export function asInt64(value: HclValue, what: string): bigint {
  const number = asNumber(value, what);
  const whole = truncate(number);
  if (isWhole(number) && BigInt.asIntN(64, whole) === whole) return whole;
  throw new TemplateError(`${what} must be a whole number of at most 64 bits.`, "Check how it is calculated.");
}

export function asBool(value: HclValue, what: string): boolean {
  const { data } = value;
  if (data === true || data === "true" || data === "1") return true;
  if (data === false || data === "false" || data === "0") return false;
  throw wrongKind(what, "true or false", value);
}

export function asItems(value: HclValue, what: string): HclValue[] {
  if (Array.isArray(value.data)) return value.data;
  throw wrongKind(what, "a list", value);
}

/** Like `asItems`, but refuses a set, whose members have no positions. */
export function asList(value: HclValue, what: string): HclValue[] {
  if (!isSet(value)) return asItems(value, what);
  throw new TemplateError(`${what} must be a list, but it is a set.`, "Make it one with sort() or a for expression.");
}

export function asEntries(value: HclValue, what: string): Map<string, HclValue> {
  if (value.data instanceof Map) return value.data;
  throw wrongKind(what, "a map", value);
}

export function typeOf({ data, type }: HclValue): HclType {
  if (type || data === null) return type ?? DYNAMIC;
  if (!isCollection(data)) return typeof data === "string" ? STRING : typeof data === "boolean" ? BOOL : NUMBER;
  const members = new Map<string | number, HclType>();
  for (const [key, member] of data.entries()) members.set(key, typeOf(member));
  spend(8 + members.size);
  return { kind: Array.isArray(data) ? "tuple" : "object", members };
}

/** The type of the members of a list or map; none for a tuple or an object. */
export function elementOf({ type }: HclValue): HclType | undefined {
  return type && "element" in type ? type.element : undefined;
}

export function convert(value: HclValue, type: HclType, what: string): HclValue {
  spend(1);
  return type.kind === "dynamic" ? value : markedIf(value.sensitive, converted(value, type, what));
}

function converted(value: HclValue, type: HclType, what: string): HclValue {
  if (value.data === null) {
    const isPossible = !value.type || unify([value.type, type]);
    if (isPossible) return scalar(null, type);
    throw new TemplateError(`${what} is a null of another type.`, "Check the value and its type.");
  }
  if (!("element" in type || "members" in type)) {
    const as = type.kind === "string" ? asString : type.kind === "number" ? asNumber : asBool;
    return scalar(as(value, what));
  }
  const element = "element" in type ? elementFor(value, type.element, what) : undefined;
  const member = (key: string | number, item: HclValue): HclValue =>
    convert(item, element ?? ("members" in type ? type.members.get(key) : undefined) ?? DYNAMIC, what);
  const actualElementType = (items: HclValue[]): HclType | undefined =>
    element && (items[0] ? typeOf(items[0]) : element);
  if (isSequence(type)) {
    const items = asItems(value, what).map((item, index) => member(index, item));
    if (type.kind !== "set") return sequence(items, actualElementType(items));
    const isInOrder = isSet(value) && sameType(type, value.type);
    return setOf(isInOrder ? items : inSetOrder(items, what), actualElementType(items) ?? DYNAMIC);
  }
  const entries = new Map([...asEntries(value, what)].map(([key, item]) => [key, member(key, item)]));
  return mapping(entries, actualElementType([...entries.values()]));
}

/**
 * Sorts a set's members and drops repeats. Terraform sorts strings, numbers and bools, with null last, and orders all
 * else by a hash.
 */
function inSetOrder(items: HclValue[], what: string): HclValue[] {
  const order = ({ data: a }: HclValue, { data: b }: HclValue): number => {
    spend(1);
    if (a === null || b === null) return Number(a === null) - Number(b === null);
    if (typeof a === "string" && typeof b === "string") return compareText(a, b);
    if (isNumber(a) && isNumber(b)) return compareNumbers(a, b);
    if (typeof a === "boolean" && typeof b === "boolean") return Number(a) - Number(b);
    throw new UncatchableError(
      `${what} would be a new set of lists or maps.`,
      "Make the set a list first: [for x in SET : x].",
    );
  };
  const sorted = items.toSorted(order);
  return sorted.filter((item, i) => order(item, sorted[i + 1] ?? item) !== 0 || i === sorted.length - 1);
}

/** A list or map "of anything" still needs one type for all of its members. */
function elementFor(value: HclValue, wanted: HclType, what: string): HclType {
  if (wanted.kind !== "dynamic" || !isCollection(value.data)) return wanted;
  const types = [...value.data.values()].map(typeOf);
  const element = elementOf(value) ?? unify(types);
  const isMixed = element?.kind === "dynamic" && types.some((type) => type.kind !== "dynamic");
  if (element && !isMixed) return element;
  throw new TemplateError(`${what} must hold members of one type.`, "Convert them, for example with tostring().");
}

/** Nothing is converted: `3` differs from `"3"`, and a list from a tuple with the same members. */
export function equals(a: HclValue, b: HclValue): boolean {
  if (a.data === null || b.data === null) return a.data === b.data;
  return sameData(a, b) && sameType(typeOf(a), typeOf(b));
}

function sameData({ data: a }: HclValue, { data: b }: HclValue): boolean {
  spend(1);
  if (typeof a === "string" && typeof b === "string" && a.length === b.length) spendOnText(a.length);
  if (isNumber(a) && isNumber(b)) return sameNumber(a, b);
  if (!isCollection(a) || !isCollection(b)) return a === b;
  const others = b.values();
  for (const member of a.values()) {
    const other = others.next();
    if (other.done || !sameData(member, other.value)) return false;
  }
  // Two maps of one type may have other keys, and two lists another length.
  return (
    others.next().done === true && (!(a instanceof Map && b instanceof Map) || [...a.keys()].every((key) => b.has(key)))
  );
}
