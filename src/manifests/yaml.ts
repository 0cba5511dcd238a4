import { load, YAMLException, type EventType, type LoadOptions, type Mark } from "js-yaml";
import type { Problem } from "../model/errors.ts";
import type { Json } from "../model/json.ts";
import { failureAt, lineAt, type Document } from "./documents.ts";
import { COLLECTION_WEIGHT, DOCUMENT_TOO_LARGE, LIMITS, TOO_DEEP } from "./limits.ts";
import { schemaOf, type Dialect } from "./scalars.ts";

/** The part of js-yaml's state that listeners here use. */
export interface ParserState {
  position: number;
  line: number;
  kind: "scalar" | "sequence" | "mapping" | null;
  result: Json;
  anchor: string | null;
  anchorMap: Record<string, Json>;
}
export type Listener = (event: EventType, state: ParserState) => void;

/** The result still shares its aliased parts and holds tokens: `expand` makes it plain data. */
export function parseYaml(document: Document, dialect: Dialect, listener?: Listener): Json {
  const options = {
    schema: schemaOf(dialect),
    // The parser counts a level or two that the result does not have.
    maxDepth: LIMITS.depth + 3,
    maxTotalMergeKeys: LIMITS.documentValues / 2,
    listener:
      document.text.length * COLLECTION_WEIGHT > LIMITS.documentValues ? counting(document, listener) : listener,
  };
  try {
    return (load(document.text, options as LoadOptions) ?? null) as Json;
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    const lastPosition = document.text.trimEnd().length;
    const position = Math.min((error.mark as Mark | undefined)?.position ?? 0, lastPosition);
    const line = document.text.slice(document.text.lastIndexOf("\n", position - 1) + 1, position + 80);
    throw failureAt(document, lineAt(document, position), explain(error.reason, line, document));
  }
}

/** Stops a huge document while it is being parsed, before it has filled the memory. */
function counting(document: Document, listener: Listener | undefined): Listener {
  let values = 0;
  return (event, state) => {
    if (event === "close") values += state.kind === "mapping" || state.kind === "sequence" ? COLLECTION_WEIGHT : 1;
    if (values > LIMITS.documentValues) throw failureAt(document, document.line, DOCUMENT_TOO_LARGE);
    listener?.(event, state);
  };
}

/** Says what is wrong without a word of the input, which may be a secret: reasons about tags and aliases quote it. */
function explain(reason: string, line: string, document: Document): Problem {
  const invalid = (cause: string, next: string): Problem => ({ message: `It is not valid YAML: ${cause}.`, next });
  if (/\btag\b/.test(reason) && !reason.startsWith("unidentified alias"))
    return invalid("a tag is unknown or does not fit its value", 'Put quotes around a value that starts with "!".');
  if (/alias/.test(reason))
    return invalid("an alias has no anchor in its document", 'Put quotes around a value that starts with "*".');
  if (reason.includes("maxDepth")) return TOO_DEEP;
  if (reason.includes("maxTotalMergeKeys")) return DOCUMENT_TOO_LARGE;
  if (reason.includes("duplicated")) {
    const next = /^["']?(?:apiVersion|kind|metadata)\b/.test(line)
      ? 'If another object starts here, put a line with "---" before it.'
      : "Remove one of the two.";
    return { message: "The key on this line is a duplicate: its map already has it.", next };
  }
  if (reason.includes("null byte"))
    return invalid("it holds a null byte, as binary files and UTF-16 with no byte order mark do", "Save it as UTF-8.");
  if (/^(?:<{7}|>{7}) /m.test(document.text))
    return invalid("it holds merge conflict markers", "Resolve the conflict.");
  if (line.startsWith("%") || reason.includes("directive"))
    return invalid(
      'a line starts with "%"',
      "Remove a %YAML directive. For %{ if } and %{ for }, give the file with -t.",
    );
  if (/^ *\t/.test(line)) return invalid("the line is indented with a tab", "Indent with spaces.");
  if (/^ *\u00A0|[:-]\u00A0/.test(line)) return invalid("the line holds a no-break space", "Use ordinary spaces.");
  if (reason.includes("cannot merge"))
    return invalid('"<<" takes only a map or an alias of one', "To merge a variable's keys, use a template.");
  const next = document.rendered
    ? "Check the template, and pass values that hold line breaks or quotes through jsonencode() or indent()."
    : "Check the indentation, quotes and brackets on this line and the ones above it.";
  return invalid(reason.replace("end of the stream within", "end within"), next);
}
