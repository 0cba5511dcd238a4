import { createRequire } from "node:module";

// An import would first scan the whole compiler for its exports.
const ts = createRequire(import.meta.url)("typescript");

/**
 * Turns each `{ ...a, b }` in the code into `{ ...null, ...a, b }`, which has the same properties.
 *
 * In Node 20, each object made by the first form gets a hidden class of its own. Building those, and reading objects
 * that never share one, took a sixth of a large run. This must be the last step, since a minifier removes `...null`.
 */
export function withSharedShapes(code) {
  const cuts = [0];
  const visit = (node) => {
    const [first, second] = ts.isObjectLiteralExpression(node) ? node.properties : [];
    if (second && ts.isSpreadAssignment(first)) cuts.push(first.pos);
    ts.forEachChild(node, visit);
  };
  visit(ts.createSourceFile("chunk.js", code, { languageVersion: ts.ScriptTarget.Latest }));
  return cuts.map((cut, i) => code.slice(cut, cuts[i + 1])).join("...null,");
}
