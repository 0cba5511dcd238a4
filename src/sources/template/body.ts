// Parses HCL whose values are literal: a .tfvars file, or a provider block.
import { put, type Json, type JsonObject } from "../../model/json.ts";
import { lineNumber } from "../../model/text.ts";
import { locating, TemplateError, UncatchableError } from "./errors.ts";
import { evaluate, newContext } from "./evaluate/expression.ts";
import { resetSteps } from "./limits.ts";
import {
  accept,
  expect,
  expectName,
  LINE_END,
  NAME,
  parseFile,
  skip,
  take,
  Unexpected,
  within,
  type Cursor,
} from "./syntax/cursor.ts";
import { parseExpression } from "./syntax/parser.ts";
import { visitReferences, type Expression } from "./syntax/tree.ts";
import { toJson } from "./values/json.ts";

type BodyItem = { name: string; at: number } & ({ value: Expression } | { labels: string[]; body: BodyItem[] });

/**
 * A provider's arguments, from its `provider` block or from a file that is just that block's body. A nested block
 * becomes a list of maps. As with a .tfvars file, no error quotes the text.
 */
export function parseProviderBlock(text: string, file: string, provider: string): JsonObject {
  return locating(file, text, () => {
    const items = parseBody(text, { hasBlocks: true });
    const labelled = items.flatMap((item) => ("labels" in item && item.labels.length > 0 ? item : []));
    if (items.length > 0 && labelled.length === 0) return constantsOf(items);
    const isWanted = (label = ""): boolean => label === provider || label.startsWith(`${provider}-`);
    const [block, second] = labelled.filter(({ name, labels }) => name === "provider" && isWanted(labels[0]));
    if (block && !second) return constantsOf(block.body);
    throw new TemplateError(
      `It has ${block ? "more than one" : "no"} block for the provider ${provider}.`,
      "Give a file with exactly one.",
      second?.at,
    );
  });
}

export function parseBody(text: string, { hasBlocks }: { hasBlocks: boolean }): BodyItem[] {
  resetSteps();
  return parseFile(text, (cursor) => parseItems(cursor, hasBlocks, false));
}

function parseItems(cursor: Cursor, hasBlocks: boolean, isNested: boolean): BodyItem[] {
  const items: BodyItem[] = [];
  const isAtEnd = (): boolean => skip(cursor) >= cursor.text.length || (isNested && cursor.text[cursor.at] === "}");
  while (!isAtEnd()) {
    if (take(cursor, LINE_END)) continue;
    const [at, name] = [cursor.at, expectName(cursor)];
    if (accept(cursor, "=")) items.push({ name, at, value: parseExpression(cursor) });
    else if (!hasBlocks) throw new Unexpected(cursor, '"="');
    else {
      const labels: string[] = [];
      for (let label; (label = take(cursor, /"[^"\n]*"/y) ?? take(cursor, NAME));)
        labels.push(label.replaceAll('"', ""));
      if (!accept(cursor, "{")) throw new Unexpected(cursor, '"=" or "{"');
      items.push({ name, at, labels, body: within(cursor, true, () => parseItems(cursor, true, true)) });
      expect(cursor, "}");
    }
    if (!isAtEnd() && !take(cursor, LINE_END)) throw new Unexpected(cursor, "a new line");
  }
  return items;
}

function constantsOf(items: BodyItem[]): JsonObject {
  const [object, blocks] = [{} as JsonObject, new Map<string, JsonObject[]>()];
  for (const item of items) {
    const earlier = "body" in item ? blocks.get(item.name) : undefined;
    if (!earlier && Object.hasOwn(object, item.name))
      throw new TemplateError("This argument is already set.", "Remove one.", item.at);
    if ("value" in item) put(object, item.name, constantOf(item.value, "This file"));
    else {
      const list = earlier ?? [];
      list.push(constantsOf(item.body));
      blocks.set(item.name, list);
      put(object, item.name, list);
    }
  }
  return object;
}

export function constantOf(expression: Expression, holder: string): Json {
  const refuse = (at: number): never => {
    const next = "Put text in double quotes, and write $${ to keep ${ as text.";
    throw new TemplateError(`${holder} takes literal values, not names or function calls.`, next, at);
  };
  visitReferences([expression], { name: ({ at }) => refuse(at), call: (_, at) => refuse(at) });
  const context = newContext(new Map(), () => refuse(expression.at));
  try {
    return toJson(evaluate(expression, context));
  } catch (error) {
    if (!(error instanceof TemplateError)) throw error;
    if (error instanceof UncatchableError)
      throw new UncatchableError(error.message, error.next, error.at ?? expression.at);
    // The evaluator's own message could name a key.
    throw new TemplateError("This value cannot be worked out.", "Write it as a literal value.", error.at);
  }
}

/** The variables of a `.tfvars` file. It may hold secrets, so no error quotes any of it, not even a name. */
export function parseTfvars(text: string, file: string): Map<string, Json> {
  return locating(file, text, () => {
    const assignments = parseBody(text, { hasBlocks: false }).filter((item) => "value" in item);
    const places = new Map<string, number>();
    for (const { name, at } of assignments) {
      const earlier = places.get(name);
      if (earlier !== undefined)
        throw new TemplateError(
          `This variable is already set on line ${lineNumber(text, earlier)}.`,
          "Remove one.",
          at,
        );
      places.set(name, at);
    }
    return new Map(assignments.map(({ name, value }) => [name, constantOf(value, "A .tfvars file")]));
  });
}
