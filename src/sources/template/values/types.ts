import { spend } from "../limits.ts";

/** `dynamic` is the type of a bare `null`, and as a target it stands for any type. */
export type HclType =
  | { kind: "dynamic" | "string" | "number" | "bool" }
  | { kind: "list" | "set" | "map"; element: HclType }
  | { kind: "tuple" | "object"; members: Map<string | number, HclType> };

export const DYNAMIC: HclType = { kind: "dynamic" };
export const STRING: HclType = { kind: "string" };
export const NUMBER: HclType = { kind: "number" };
export const BOOL: HclType = { kind: "bool" };

export function sameType(a: HclType, b: HclType | undefined): boolean {
  spend(1);
  if (a === b || a.kind !== b?.kind) return a === b;
  if ("element" in a && "element" in b) return sameType(a.element, b.element);
  if (!("members" in a && "members" in b)) return true;
  return a.members.size === b.members.size && [...a.members].every(([key, type]) => sameType(type, b.members.get(key)));
}

export function isSequence(type: HclType | undefined): boolean {
  return type?.kind === "list" || type?.kind === "set" || type?.kind === "tuple";
}

export function memberTypes(type: HclType): HclType[] {
  return "members" in type ? [...type.members.values()] : "element" in type ? [type.element] : [];
}

/** The type that values of all these types convert to, if there is one. */
export function unify(types: HclType[]): HclType | undefined {
  spend(4 + types.length);
  const known = types.filter((type) => type.kind !== "dynamic");
  const [first] = known;
  if (!first) return DYNAMIC;
  const areAll = (...kinds: HclType["kind"][]): boolean => known.every((type) => kinds.includes(type.kind));
  const has = (kind: HclType["kind"]): boolean => known.some((type) => type.kind === kind);
  const fallback = known.length < types.length ? DYNAMIC : undefined;
  if (areAll("string", "number", "bool")) {
    if (areAll(first.kind)) return first;
    return has("string") ? STRING : fallback;
  }
  if (areAll("list", "tuple")) return fallback ?? unifyCollections(known, "list");
  if (areAll("list", "tuple", "set")) return fallback ?? unifyWithSets(known, has("list") ? "list" : "set");
  if (areAll("map", "object")) return fallback ?? unifyCollections(known, "map");
  return has("tuple") && has("object") ? undefined : fallback;
}

/** The lists, or else the sets, decide the type. The rest must fit it. */
function unifyWithSets(types: HclType[], kind: "list" | "set"): HclType | undefined {
  const element = unify(types.filter((type) => type.kind === kind).flatMap(memberTypes));
  const fits = element && types.flatMap(memberTypes).every((member) => unify([member, element]));
  return fits ? { kind, element } : undefined;
}

function unifyCollections(types: HclType[], kind: "list" | "map"): HclType | undefined {
  const shapes = types.filter((type) => "members" in type);
  const [first] = shapes;
  const keys = [...(first?.members.keys() ?? [])];
  const hasThoseKeys = ({ members }: (typeof shapes)[number]): boolean =>
    members.size === keys.length && keys.every((key) => members.has(key));
  if (!first || shapes.length < types.length || !shapes.every(hasThoseKeys)) {
    const element = unify(types.flatMap(memberTypes));
    return element && { kind, element };
  }
  const members = new Map<string | number, HclType>();
  for (const key of keys) {
    const member = unify(shapes.map((shape) => shape.members.get(key) ?? DYNAMIC));
    if (!member) return undefined;
    members.set(key, member);
  }
  return { kind: first.kind, members };
}
