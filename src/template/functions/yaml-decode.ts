import { FAILSAFE_SCHEMA, loadAll, Type, YAMLException, type LoadOptions, type Schema, type State } from "js-yaml";
import { Mistake } from "../errors.ts";
import { checkDepth, MAX_DEPTH, spend } from "../limits.ts";
import { asEntries, asString } from "../values/convert.ts";
import type { Float } from "../values/number.ts";
import { mapping, scalar, sequence, type Value } from "../values/value.ts";
import { badCall } from "./definition.ts";
import { plainScalar, yamlBool, yamlNumber, yamlTimestamp } from "./yaml-scalars.ts";

/** A finished value inside js-yaml's result. js-yaml turns keys into strings, so a key leaves a ticket instead. */
class Node {
  readonly [Symbol.toStringTag] = "Node";
  readonly value: Value;
  readonly isPlain: boolean;
  tickets: Node[] = [];

  constructor(value: Value, isPlain: boolean = false) {
    this.value = value;
    this.isPlain = isPlain;
  }

  toString(): string {
    return `#${this.tickets.push(this) - 1}`;
  }
}

let schema: Schema | undefined;

function createSchema(): Schema {
  const type = (tag: string, read: (text: string) => null | boolean | string | Float | undefined): Type =>
    new Type(`tag:yaml.org,2002:${tag}`, {
      kind: "scalar",
      resolve: (data: unknown) => tag === "plain" || read(textOf(data)) !== undefined,
      construct: (data: unknown) => new Node(scalar(read(textOf(data)) ?? null), tag === "plain"),
    });
  const number = (text: string): Float | undefined => yamlNumber(text.replaceAll("_", ""));
  return FAILSAFE_SCHEMA.extend({
    implicit: [type("plain", plainScalar)],
    explicit: [
      type("null", () => null),
      type("bool", yamlBool),
      type("int", number),
      type("float", number),
      type("timestamp", yamlTimestamp),
      type("binary", (text) => (/^[A-Za-z\d+/=\r\n]*$/.test(text) ? text : undefined)),
    ],
  });
}

function textOf(data: unknown): string {
  const text = data instanceof Node ? data.value.data : data;
  return typeof text === "string" ? text : "";
}

function valueOf(result: unknown): Value {
  return result instanceof Node ? result.value : scalar(typeof result === "string" ? result : null);
}

function toMapping(members: object, tickets: Node[]): Value {
  const entries = Object.entries(members).flatMap(([ticket, member]): [string, Value][] => {
    const key = tickets[Number(ticket.slice(1))];
    if (!key?.isPlain || key.value.data !== "<<")
      return [[asString(key?.value ?? scalar(null), "A key in yamldecode()"), valueOf(member)]];
    const merged = [...asEntries(valueOf(member), "The value of << in yamldecode()")];
    spend(merged.length);
    return merged;
  });
  return mapping(entries);
}

/** Turns each node into a value as soon as it is read, so that an alias bomb meets the size limit before it grows. */
function nodeBuilder(): NonNullable<LoadOptions["listener"]> {
  const tickets: Node[] = [];
  const finished = new Map<object, Node>();
  let depth = 0;
  const finish = (result: unknown, isAlias: boolean): Node => {
    if (result instanceof Node) return result;
    if (typeof result !== "object" || result === null) return new Node(valueOf(result));
    const known = finished.get(result);
    if (known) return known;
    if (isAlias) throw badCall("An anchor in yamldecode() refers to itself.");
    const node = new Node(Array.isArray(result) ? sequence(result.map(valueOf)) : toMapping(result, tickets));
    finished.set(result, node);
    return node;
  };
  return (event, state: State) => {
    spend(4);
    checkDepth((depth += event === "open" ? 1 : -1));
    if (event === "close") state.result = Object.assign(finish(state.result, state.kind === null), { tickets });
  };
}

export function decodeYaml(text: string): Value {
  spend(text.length / 4);
  const options = { schema: (schema ??= createSchema()), listener: nodeBuilder(), maxDepth: MAX_DEPTH + 1 };
  try {
    const documents = loadAll(text, null, options);
    const isBlank = !/^(?![ \t\ufeff]*(?:#|$))/m.test(text);
    if (documents.length === 1 && !isBlank) return valueOf(documents[0]);
    throw badCall("yamldecode() takes exactly one YAML document.");
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    // The parser's message quotes the text.
    throw new Mistake("The argument of yamldecode() is not valid YAML.", "Check its syntax, tags and anchors.");
  }
}
