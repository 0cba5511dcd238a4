import { groupBy } from "./collections.ts";
import { Failure } from "./errors.ts";
import { sameKind } from "./kinds.ts";
import { groupKind, nameOf, type ObjectId } from "./object.ts";
import type { Target } from "./observation.ts";
import type { Resource } from "./resource.ts";
import { nearest } from "./suggest.ts";

/** What an `OBJECT` argument is looked up in. */
export interface RestMapper {
  resources: Resource[];
  /** The stack's own objects, which a reference without a namespace finds wherever they are. */
  known: ObjectId[];
  namespace: string;
}

/** Resolves `kind/name` or `kind/namespace/name`, with kubectl's plurals and short names, in any letter case. */
export type Resolve = (text: string, namespace?: string) => Target;

/** Indexes the mapper at the first reference, for any number of them. Most stacks have none. */
export function resolverOf(mapper: RestMapper): Resolve {
  let index: ReferenceIndex | undefined;
  return (text, home) => lookUp(text, home || mapper.namespace, (index ??= indexOf(mapper)));
}

function indexOf({ resources, known }: RestMapper): ReferenceIndex {
  const spellings = resources.flatMap((resource) => spellingsOf(resource).map((word) => ({ word, resource })));
  return {
    kinds: groupBy(spellings, ({ word }) => word),
    names: groupBy(known, ({ name }) => name.toLowerCase()),
    places: groupBy(known, placeOf),
  };
}

interface ReferenceIndex {
  kinds: Map<string, { resource: Resource }[]>;
  names: Map<string, ObjectId[]>;
  places: Map<string, ObjectId[]>;
}

function placeOf({ namespace, name }: Pick<ObjectId, "namespace" | "name">): string {
  return `${namespace}/${name.toLowerCase()}`;
}

function lookUp(text: string, home: string, index: ReferenceIndex): Target {
  const parts = text.split("/");
  const [word = "", name = ""] = [parts[0]?.toLowerCase(), parts.at(-1)];
  const namespace = parts.length === 3 ? parts[1]?.toLowerCase() : undefined;
  if (parts.length < 2 || parts.length > 3 || parts.some((part) => /^\.{0,2}$/.test(part))) {
    throw new Failure({
      message: `"${text}" does not name an object.`,
      next: "Write kind/name or kind/namespace/name.",
    });
  }
  const kinds = (index.kinds.get(word) ?? []).map(({ resource }) => resource);
  const [first] = kinds;
  if (!first) {
    const guess = nearest(word, [...index.kinds.keys()]);
    throw new Failure({
      message: `The kind in "${text}" is unknown to this cluster.`,
      next: guess ? `Did you mean ${guess}?` : "Check its spelling.",
    });
  }

  const ofKind = (ids: ObjectId[] = []): ObjectId[] => ids.filter((id) => kinds.some((kind) => sameKind(kind, id)));
  // A name that recurs in many namespaces is mostly meant for the nearest, which is found without going through all.
  const near = ofKind(index.places.get(placeOf({ namespace: namespace ?? home, name })));
  const isSettled = namespace !== undefined || near.some((id) => id.name === name);
  let matches = isSettled ? near : ofKind(index.names.get(name.toLowerCase()));
  for (const isCloser of [(id: ObjectId) => id.name === name, (id: ObjectId) => id.namespace === home]) {
    if (matches.some(isCloser)) matches = matches.filter(isCloser);
  }
  if (matches.length > 1) {
    const details = matches.map((id) => nameOf({ ...id, kind: groupKind(id) }));
    throw new Failure({
      message: `"${text}" could mean any of these:`,
      details,
      next: "Write the one you mean in full.",
    });
  }
  const [match] = matches;
  if (match) return { id: match, resource: kinds.find((kind) => sameKind(kind, match)) ?? first };
  return {
    id: { group: first.group, kind: first.kind, namespace: first.namespaced ? (namespace ?? home) : "", name },
    resource: first,
  };
}

/** For objects that must be the stack's. */
export function resolveKnown(texts: string[], mapper: RestMapper, where: string): ObjectId[] {
  const resolve = resolverOf(mapper);
  return texts.map((text) => {
    const { id } = resolve(text);
    if (mapper.known.includes(id)) return id;
    const guess = nearest(nameOf(id), mapper.known.map(nameOf));
    throw new Failure({
      object: id,
      message: `It is not in ${where}.`,
      next: guess ? `Did you mean ${guess}?` : "Check its name.",
    });
  });
}

/** For a reference that may have outlived its object or its kind. */
export function tryResolve(resolve: Resolve, text: string, namespace?: string): ObjectId | undefined {
  try {
    return resolve(text, namespace).id;
  } catch (error) {
    if (error instanceof Failure) return undefined;
    throw error;
  }
}

function spellingsOf({ kind, plural, shortNames, group }: Resource): string[] {
  return [kind.toLowerCase(), plural, ...shortNames].flatMap((word) => [word, `${word}.${group}`]);
}
