import { entriesOf, isObject, stringAt, type Json, type JsonObject } from "../model/json.ts";
import type { FieldPath } from "../model/sensitive.ts";

const SECRET_VALUES: FieldPath[] = [
  ["data", null],
  ["stringData", null],
];

export function secretValuePaths(object: JsonObject): FieldPath[] {
  return object.kind === "Secret" && object.apiVersion === "v1" ? SECRET_VALUES : [];
}

interface PathNode {
  /** The path that ends here. */
  path?: FieldPath;
  fields?: Map<string, PathNode>;
  items?: Map<string, PathNode>;
  any?: PathNode;
}

/**
 * The rest of some paths, seen from one field of an object. It is a prefix tree, so a step's cost does not grow with
 * their number.
 */
export type PathTree = PathNode[];

export function pathTree(paths: FieldPath[]): PathTree {
  const root: PathNode = {};
  const child = (children: Map<string, PathNode>, key: string): PathNode => {
    const node = children.get(key) ?? {};
    children.set(key, node);
    return node;
  };
  for (const path of paths) {
    let node = root;
    for (const step of path) {
      if (step === null) node = node.any ??= {};
      else if (typeof step === "string") node = child((node.fields ??= new Map<string, PathNode>()), step);
      else node = child((node.items ??= new Map<string, PathNode>()), step.name);
    }
    node.path = path;
  }
  return paths.length > 0 ? [root] : [];
}

/** True if one of the paths ends at this field, or at a parent of it. */
export function endsHere(tree: PathTree): boolean {
  return tree.some(({ path }) => path);
}

export function pathsInField(tree: PathTree, field: string): PathTree {
  return tree.length === 0 || endsHere(tree) ? tree : below(tree, "fields", field);
}

export function pathsInItem(tree: PathTree, item: Json | undefined): PathTree {
  return tree.length === 0 || endsHere(tree) ? tree : below(tree, "items", stringAt(item, "name"));
}

/** Whether a list item, given its own paths, is secret as a whole or in a field that identifies it. */
export function hasSecretKey(item: PathTree, key: readonly string[] = []): boolean {
  return endsHere(item) || key.some((field) => endsHere(pathsInField(item, field)));
}

function below(tree: PathTree, children: "fields" | "items", key: string | undefined): PathTree {
  const next: PathTree = [];
  for (const node of tree) {
    const named = key === undefined ? undefined : node[children]?.get(key);
    if (node.any) next.push(node.any);
    if (named) next.push(named);
  }
  return next;
}

/** The values that each path leads to. A path that leads nowhere is left out. */
export function valuesByPath(root: Json | undefined, paths: FieldPath[]): Map<FieldPath, Json[]> {
  const found = new Map<FieldPath, Json[]>();
  const visit = (value: Json, tree: PathTree): void => {
    if (tree.length === 0) return;
    for (const { path } of tree) if (path && !found.get(path)?.push(value)) found.set(path, [value]);
    if (Array.isArray(value)) for (const item of value) visit(item, below(tree, "items", stringAt(item, "name")));
    else if (isObject(value)) for (const [key, item] of entriesOf(value)) visit(item, below(tree, "fields", key));
  };
  if (root !== undefined) visit(root, pathTree(paths));
  return found;
}

export function valuesAt(root: Json | undefined, paths: FieldPath[]): Json[] {
  return paths.length === 0 ? [] : [...valuesByPath(root, paths).values()].flat();
}

export function withoutPaths(paths: FieldPath[], others: FieldPath[]): FieldPath[] {
  const excluded = new Set(others.map((path) => JSON.stringify(path)));
  return paths.filter((path) => !excluded.has(JSON.stringify(path)));
}
