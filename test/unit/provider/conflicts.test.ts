import { expect, test } from "vitest";
import { conflictsOf } from "../../../src/provider/stack/conflicts.ts";

const id = { group: "", kind: "ConfigMap", namespace: "shop", name: "data" };
const KEY = "ConfigMap/shop/data";
const planned = (name: string, rest = {}, namespace = "shop") => ({
  clusters: ["provider"],
  stack: { name, namespace },
  changes: [],
  ...rest,
});
const [deletes, adopts] = ["delete", "adopt"].map((action) => ({ changes: [{ action, id }] }));
const gone = { id: "1", destroys: true, clusters: ["uid"] };
const MOVES = "The stack a could delete this before the stack b takes it:";
const RELABELLED = "One resource would delete the stack a in namespace shop, and another would apply it.";

test.each([
  ["a known move", planned("a", deletes), planned("b", adopts), [MOVES]],
  ["a move from unknown manifests", planned("a", { mayDelete: [KEY] }), planned("b", adopts), [MOVES]],
  ["a move to unknown manifests", planned("a", deletes), planned("b", { mayTake: ["cm/data"] }), [MOVES]],
  ["a move between unknown manifests", planned("a", { mayDelete: [KEY] }), planned("b", { mayTake: [KEY] }), [MOVES]],
  ["a take-over of something else", planned("a", { mayDelete: [KEY] }), planned("b", { mayTake: ["cm/other"] }), []],
  ["a new label with an unknown namespace", planned("a", { destroys: true }), planned("a", {}, ""), [RELABELLED]],
  ["a new label with an unknown cluster", planned("a", gone), planned("a", { clusters: [] }), [RELABELLED]],
  ["a namesake on another cluster", planned("a", gone), planned("a", { clusters: ["other-uid"] }), []],
  ["an older namesake on an unknown cluster", planned("a", gone), planned("a", { id: "2", clusters: [] }), []],
  ["a namesake in another namespace", planned("a", { destroys: true }), planned("a", {}, "other"), []],
  ["two new namesakes with unknown namespaces", planned("a", {}, ""), planned("a", {}, ""), []],
])("%s is judged alike in either order", (_, first, second, messages) => {
  expect(conflictsOf(first, [second]).map(({ message }) => message)).toEqual(messages);
  expect(conflictsOf(second, [first]).map(({ message }) => message)).toEqual(messages);
});
