import { load, YAMLException, type EventType, type LoadOptions, type Mark } from "js-yaml";
import { entriesOf, isObject, objectAt, put, type Json } from "../../model/json.ts";
import { countOf } from "../../model/text.ts";
import { failureAt, lineAt, skipComments, type Document } from "./documents.ts";
import { COLLECTION_WEIGHT, DOCUMENT_TOO_LARGE, LIMITS } from "./limits.ts";
import { schemaOf, type Dialect } from "./scalars.ts";
import { DUPLICATE, explain } from "./yaml-errors.ts";

const MERGE = "tag:yaml.org,2002:merge";

/** The part of js-yaml's state that listeners here use. */
export interface ParserState {
  position: number;
  line: number;
  kind: "scalar" | "sequence" | "mapping" | null;
  result: Json;
  tag: string | null;
  anchor: string | null;
  anchorMap: Record<string, Json>;
}
export type Listener = (event: EventType, state: ParserState) => void;

/** What a map's repeated key does. For Helm the last always wins, even where a `<<` key brings it. */
type Repeats = "refuse" | "last wins" | "as Helm";

/** The result still shares its aliased parts and holds tokens: `expand` makes it plain data. */
export function parseYaml(
  document: Document,
  dialect: Dialect,
  listener?: Listener,
  repeats: Repeats = "refuse",
): Json {
  const { text } = document;
  if (text.length * COLLECTION_WEIGHT > LIMITS.documentValues) listener = counting(document, listener);
  if (text.includes("<<")) listener = (repeats === "as Helm" ? mergingInOrder : mergingOnce)(document, listener);
  const options = {
    schema: schemaOf(dialect),
    // The parser counts a level or two that the result does not have.
    maxDepth: LIMITS.depth + 3,
    maxTotalMergeKeys: LIMITS.documentValues / 2,
    listener,
    json: repeats !== "refuse",
  };
  try {
    return (load(text, options as LoadOptions) ?? null) as Json;
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    const position = Math.min((error.mark as Mark | undefined)?.position ?? 0, text.trimEnd().length);
    throw failureAt(document, lineAt(document, position), explain(error.reason, document, position));
  }
}

/** Stops a huge document while it is being parsed, before it has filled the memory. */
function counting(document: Document, listener: Listener | undefined): Listener {
  // While a quoted scalar is read, each of its escapes takes as much memory as a value.
  let values = countOf("\\", document.text) + countOf("''", document.text);
  return (event, state) => {
    if (event === "close") values += state.kind === "mapping" || state.kind === "sequence" ? COLLECTION_WEIGHT : 1;
    if (values > LIMITS.documentValues) throw failureAt(document, document.line, DOCUMENT_TOO_LARGE);
    listener?.(event, state);
  };
}

/** Of two `<<` keys in a map, kubectl lets the second win and the parser the first. */
function mergingOnce(document: Document, listener: Listener | undefined): Listener {
  const hasMerged: boolean[] = [];
  return (event, state) => {
    if (event === "open") hasMerged.push(false);
    else {
      hasMerged.pop();
      const isMergeKey = state.tag === MERGE && document.text[state.position] === ":";
      if (isMergeKey && hasMerged.at(-1)) {
        const next = 'Write one, as "<<: [*first, *second]", where the first wins.';
        throw failureAt(document, document.line + state.line, { message: DUPLICATE, next });
      }
      if (isMergeKey) hasMerged[hasMerged.length - 1] = true;
    }
    listener?.(event, state);
  };
}

/** Sets the entries of a map that has a `<<` key again, in the order in which they were written. */
function mergingInOrder(document: Document, listener: Listener | undefined): Listener {
  const open: { result: Json; isKey: boolean; isMerge: boolean }[][] = [];
  return (event, state) => {
    listener?.(event, state);
    if (event === "open") return void open.push([]);
    const [{ result }, children = []] = [state, open.pop()];
    if (isObject(result) && children.some(({ isKey, isMerge }) => isKey && isMerge))
      for (const [i, { result: key, isKey, isMerge }] of children.entries()) {
        if (!isKey || typeof key === "object") continue;
        const value = children[i + 1]?.isKey === false ? (children[i + 1]?.result ?? null) : null;
        if (!isMerge) put(result, String(key), value);
        // In a list of maps to merge, the first wins.
        else
          for (const map of [value].flat().reverse())
            for (const entry of entriesOf(objectAt(map))) put(result, ...entry);
      }
    const isKey = typeof result !== "object" && document.text[skipComments(document.text, state.position)] === ":";
    open.at(-1)?.push({ result, isKey, isMerge: state.tag === MERGE });
  };
}
