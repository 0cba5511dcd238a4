// The syntax of `$(name.path)`, and cycles among references. Pure.
import { tryParseJson } from "../model/json.ts";

/** The steps to a value: names, map keys and list indexes. */
export type ValuePath = (string | number)[];

/** Reads a path such as `rule[0].tags["a.b"]`. Undefined if the text is not one. */
export function parsePath(text: string): ValuePath | undefined {
  const steps = [...`.${text}`.matchAll(/\.([\w-]+)|\[(\d+|"(?:[^"\\]|\\.)*")\]/gy)];
  const path = steps.map(([, name, key = ""]) => name ?? tryParseJson(key));
  const isWhole = steps.map(([step]) => step).join("") === `.${text}`;
  return isWhole && path.every((step) => typeof step === "string" || typeof step === "number") ? path : undefined;
}

/** The inverse of `parsePath`. */
export function pathText(path: ValuePath): string {
  const step = (one: string | number): string =>
    typeof one === "string" && /^[\w-]+$/.test(one) ? `.${one}` : `[${JSON.stringify(one)}]`;
  return path.map(step).join("").replace(/^\./, "");
}

/** Whether the two paths are equal, or one leads into the value at the other. */
export function overlap(a: ValuePath, b: ValuePath): boolean {
  return a.every((step, i) => i >= b.length || step === b[i]);
}

/** One `$(name.path)` in a string. */
export interface Placeholder {
  /** As written, with `$(` and `)`. */
  text: string;
  name: string;
  /** Empty if no path follows the name, or if what follows is not a valid path. */
  path: ValuePath;
}

// Quotes count only within brackets, so a shell's `$(run.sh "$(vpc.id)")` does not swallow the placeholder in it.
const PLACEHOLDER = /(\$?)(\$\((([\w-]+)(?:(?=[.[])(?:\["(?:[^"\\]|\\.){0,1000}"\]|[^"()]){1,1000})?)\))/g;

/**
 * Splits a string into plain text and placeholders. Only the given names make a placeholder, so a shell's `$(date)` is
 * plain text. As in a Pod's command, `$$(name.path)` is the plain text `$(name.path)`.
 */
export function piecesOf(text: string, names: Pick<Set<string>, "has">): (string | Placeholder)[] {
  const pieces: (string | Placeholder)[] = [];
  let end = 0;
  for (const match of text.matchAll(PLACEHOLDER)) {
    const [whole, escape, written = "", inner = "", name = ""] = match;
    if (!names.has(name)) continue;
    pieces.push(text.slice(end, match.index));
    pieces.push(escape ? written : { text: written, name, path: parsePath(inner)?.slice(1) ?? [] });
    end = match.index + whole.length;
  }
  return [...pieces, text.slice(end)].filter((piece) => piece !== "");
}

/** Every node that `next` leads to from `start`, nearest first, with the node from which it was first reached. */
export function reachableFrom(start: string, next: (node: string) => Iterable<string>): Map<string, string> {
  const reached = new Map<string, string>();
  for (const node of next(start)) reached.set(node, start);
  for (const node of reached.keys())
    for (const further of next(node)) if (!reached.has(further)) reached.set(further, node);
  return reached;
}

/** The shortest way from `start` back to itself, as in `[a, b, a]`. Undefined if there is none. */
export function findCycle(start: string, next: (node: string) => Iterable<string>): string[] | undefined {
  const reached = reachableFrom(start, next);
  if (!reached.has(start)) return undefined;
  const cycle = [start];
  for (let node = reached.get(start); node !== undefined && node !== start; node = reached.get(node)) cycle.push(node);
  return [...cycle, start].reverse();
}
