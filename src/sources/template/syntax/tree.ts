// The syntax tree of expressions and templates.
import type { HclValue } from "../values/value.ts";
import { checkDepth } from "../limits.ts";

export type BinaryOperator = "||" | "&&" | "==" | "!=" | "<" | "<=" | ">" | ">=" | "+" | "-" | "*" | "/" | "%";

export interface Loop {
  keyName: string | undefined;
  valueName: string;
  collection: Expression;
}

export interface ForExpression {
  kind: "for";
  loop: Loop;
  /** Present when it builds an object. */
  key: Expression | undefined;
  value: Expression;
  /** `...` after the value gathers the values that share a key. */
  grouped: boolean;
  condition: Expression | undefined;
}

export interface FunctionCall {
  kind: "call";
  name: string;
  args: Expression[];
  /** `...` after the last argument. */
  expanded: boolean;
}

/** `at` is an offset in the file. */
export type Expression = { at: number } & (
  | { kind: "literal"; value: HclValue }
  | { kind: "name"; name: string }
  | { kind: "group"; inner: Expression }
  | { kind: "template"; parts: TemplatePart[] }
  | { kind: "tuple"; items: Expression[] }
  | { kind: "object"; entries: [Expression, Expression][] }
  | { kind: "access"; source: Expression; steps: AccessStep[] }
  | { kind: "unary"; operator: "-" | "!"; operand: Expression }
  | { kind: "binary"; operator: BinaryOperator; left: Expression; right: Expression }
  | { kind: "conditional"; condition: Expression; whenTrue: Expression; whenFalse: Expression }
  | ForExpression
  | FunctionCall
);

export type AccessStep =
  { kind: "attribute"; name: string } | { kind: "index"; key: Expression } | { kind: "splat"; steps: AccessStep[] };

export type TemplatePart = { at: number } & (
  | { kind: "text"; text: string }
  | { kind: "insert"; value: Expression }
  | { kind: "if"; condition: Expression; whenTrue: TemplatePart[]; whenFalse: TemplatePart[] }
  | { kind: "repeat"; loop: Loop; body: TemplatePart[] }
);

export type NameExpression = Extract<Expression, { kind: "name" }>;
type SyntaxNode = Expression | TemplatePart | AccessStep;

export interface ReferenceVisitor {
  /** A name that no loop binds, with the attribute or fixed key that follows it. */
  name: (node: NameExpression, member: string | undefined) => void;
  call: (name: string, at: number) => void;
}

/** Visits what the nodes refer to, in every branch, and refuses a tree too deep to evaluate. */
export function visitReferences(nodes: SyntaxNode[], visitor: ReferenceVisitor): void {
  const bound: (string | undefined)[] = [];
  const visit = (node: SyntaxNode, depth: number, following?: AccessStep): void => {
    if ("at" in node) checkDepth(depth, node.at);
    if (node.kind === "name" && !bound.includes(node.name)) visitor.name(node, memberOf(following));
    if (node.kind === "call") visitor.call(node.name, node.at);
    if (node.kind === "access") visit(node.source, depth + 1, node.steps[0]);
    const loop: Loop | undefined = "loop" in node ? node.loop : undefined;
    if (loop) {
      visit(loop.collection, depth + 1);
      bound.push(loop.keyName, loop.valueName);
    }
    for (const child of childrenOf(node)) visit(child, depth + 1);
    if (loop) bound.length -= 2;
  };
  for (const node of nodes) visit(node, 0);
}

function memberOf(step: AccessStep | undefined): string | undefined {
  if (step?.kind === "attribute") return step.name;
  const key = step?.kind === "index" && step.key.kind === "literal" ? step.key.value.data : undefined;
  return typeof key === "string" ? key : undefined;
}

/** A node's children, except a loop's collection and the source of an access, which the caller visits. */
function childrenOf(node: SyntaxNode): SyntaxNode[] {
  switch (node.kind) {
    case "literal":
    case "name":
    case "text":
    case "attribute":
      return [];
    case "group":
      return [node.inner];
    case "template":
      return node.parts;
    case "tuple":
      return node.items;
    case "object":
      return node.entries.flat();
    case "access":
    case "splat":
      return node.steps;
    case "index":
      return [node.key];
    case "unary":
      return [node.operand];
    case "binary":
      return [node.left, node.right];
    case "conditional":
    case "if":
      return [node.condition, node.whenTrue, node.whenFalse].flat();
    case "for":
      return [node.key, node.value, node.condition].filter((child) => child !== undefined);
    case "call":
      return node.args;
    case "insert":
      return [node.value];
    case "repeat":
      return node.body;
  }
}
