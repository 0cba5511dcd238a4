import { Failure } from "../../model/errors.ts";
import { equal, type Json } from "../../model/json.ts";
import { failureAt, skipComments, type Document } from "./documents.ts";
import { expand } from "./expand.ts";
import { kubectlScalar } from "./scalars.ts";
import type { Slot } from "./slots.ts";
import { DUPLICATE } from "./yaml-errors.ts";
import { parseYaml, type Listener } from "./yaml.ts";

/** A key that its map already has. */
interface RepeatedKey {
  line: number;
  isTopLevel: boolean;
  values: [Json, Json];
}

interface Node {
  result: Json;
  line: number;
  /** A colon follows it. */
  isKey: boolean;
}

/** Chart helpers repeat a label, and kubectl takes that. Two different values are a mistake, such as a missing `---`. */
export function parseAllowingRepeats(
  document: Document,
  slots: Slot[],
  listener: () => Listener | undefined,
  onRepeat: (line: number) => void,
): Json {
  try {
    return parseYaml(document, kubectlScalar, listener());
  } catch (error) {
    if (!(error instanceof Failure) || !error.problems[0]?.message.startsWith(DUPLICATE)) throw error;
    const repeats: RepeatedKey[] = [];
    const parsed = parseYaml(document, kubectlScalar, findingRepeats(document, repeats, listener()), "last wins");
    if (repeats.length === 0) throw error;
    const usage = { values: 0, characters: 0 };
    for (const { line, values } of repeats.sort((a, b) => a.line - b.line)) {
      const [first, second] = values.map((value) => expand(value, document, slots, usage).value);
      if (equal(first, second)) continue;
      // A missing `---` is best shown where the next object starts, which is the first repeat.
      throw repeats[0]?.isTopLevel
        ? error
        : failureAt(document, line, { message: DUPLICATE, next: "Remove one of the two." });
    }
    for (const { line } of repeats) onRepeat(line);
    return parsed;
  }
}

/** A listener that collects the repeated keys of a document, for a parser that lets the last one win. */
function findingRepeats(document: Document, repeats: RepeatedKey[], listener: Listener | undefined): Listener {
  const open: Node[][] = [];
  return (event, state) => {
    const { result } = state;
    listener?.(event, state);
    if (event === "open") return void open.push([]);
    const children = open.pop() ?? [];
    const values = new Map<string, Json>();
    for (const [i, key] of children.entries()) {
      if (state.kind !== "mapping" || !key.isKey || typeof key.result === "object") continue;
      const next = children[i + 1];
      const [first, value] = [values.get(String(key.result)), next && !next.isKey ? next.result : null];
      if (first !== undefined) repeats.push({ line: key.line, isTopLevel: open.length === 0, values: [first, value] });
      values.set(String(key.result), value);
    }
    const isKey = typeof result !== "object" && document.text[skipComments(document.text, state.position)] === ":";
    open.at(-1)?.push({ result: isKey ? result : state.result, line: document.line + state.line, isKey });
  };
}
