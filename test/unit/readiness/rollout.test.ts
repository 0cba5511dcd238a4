import { describe, expect, it } from "vitest";
import { quote } from "../../../src/engine/wait/reader.ts";
import { idOf } from "../../../src/model/object.ts";
import { isReady, unansweredSince } from "../../../src/readiness/rollout.ts";
import { createRedactor } from "../../../src/redact/redactor.ts";
import { condition, widget } from "./objects.ts";

const START = Date.parse("2024-01-01T01:00:00Z");
const saying = (type, status, rest = {}) => widget({ conditions: [condition(type, status, rest)] });
const [ready, unready, stalled] = [saying("Ready", "True"), saying("Ready", "False"), saying("Stalled", "True")];

/** How and when the wait ends for an object that was written as `known`, and later changes as `later` says. */
function ends(known, later = {}, { timeout = 300, hasStatus = true, ...rest } = {}) {
  const predicate = isReady({ id: idOf(known), resource: { hasStatus }, known, written: true, ...rest });
  for (let second = 0, live = known; ; second++) {
    live = later[second] ?? live;
    const isOverdue = second >= timeout;
    const { state } = predicate(live, { startedAt: START, quietFor: second * 1000, isOverdue }, live);
    if (state !== "waiting" || isOverdue) return `${state} at ${second}`;
  }
}

describe("a status that is older than the write", () => {
  const gates = "prune";

  it("is no evidence, and holds a prune back for 30 seconds but an ordinary run for 3", () => {
    expect(ends(ready)).toBe("applied at 3");
    expect(ends(ready, {}, { gates })).toBe("applied at 30");
    expect(ends(ready, {}, { gates, hasStatus: false })).toBe("applied at 30");
    expect(ends(ready, { 20: unready }, { gates })).toBe("waiting at 300");
  });

  it("lets no prune through when time runs out first", () => {
    expect(ends(ready, {}, { gates, timeout: 10 })).toBe("waiting at 10");
    expect(ends(ready, {}, { timeout: 1 })).toBe("applied at 1");
  });

  it("is replaced by a new verdict or a current generation", () => {
    expect(ends(ready, { 5: unready, 7: ready }, { gates })).toBe("ready at 7");
    expect(ends(ready, { 5: saying("Ready", "True", { observedGeneration: 2 }) }, { gates })).toBe("ready at 5");
    expect(ends(widget(), { 5: ready }, { gates })).toBe("ready at 5");
  });

  it("fails the run only after the controller has had 30 seconds to take it back", () => {
    expect(ends(stalled, { 10: ready })).toBe("ready at 10");
    expect(ends(stalled)).toBe("failed at 30");
  });

  it("is also that of an unchanged canary whose workload this run has changed", () => {
    const current = saying("Ready", "True", { observedGeneration: 2 });
    const given = { written: false, workloadChanged: true };
    expect(ends(current, { 60: unready, 80: stalled }, given)).toBe("failed at 80");
    expect(ends(stalled, { 60: unready, 80: ready }, given)).toBe("ready at 80");
  });

  it("is known by its time to the next run, if that has something to hold back", () => {
    const entry = (manager, second, field) => ({
      manager,
      time: `2024-01-01T01:00:0${second}Z`,
      fieldsV1: { [field]: {} },
    });
    const statusAt = (second, generation = 2) => {
      const managedFields = [entry("tfk8s", 5, "f:spec"), entry("operator", second, "f:status")];
      const object = { ...ready, metadata: { ...ready.metadata, generation, managedFields } };
      return unansweredSince(object, object);
    };
    expect([statusAt(1), statusAt(5), statusAt(6), statusAt(5, 1)]).toEqual([
      START + 5000,
      START + 5000,
      undefined,
      undefined,
    ]);
    const rerun = { written: false, sameSpec: true, changedAt: START };
    expect(ends(ready, { 9: stalled }, { ...rerun, gates })).toBe("failed at 9");
    expect(ends(ready, {}, rerun)).toBe("ready at 0");
  });

  it("still holds after a write that left the spec alone", () => {
    expect(ends(ready, {}, { gates, sameSpec: true })).toBe("ready at 0");
  });
});

it("a kind that never gets a status holds nothing up", () => {
  const old = widget();
  old.metadata.creationTimestamp = "2024-01-01T00:00:00Z";
  expect(ends(old, {}, { gates: "prune" })).toBe("applied at 0");
  expect(ends(widget(), {}, { gates: "prune", hasStatus: false })).toBe("applied at 0");
});

it("a reason has its secrets masked before it is cut short", () => {
  const redactor = createRedactor();
  redactor.add("correct-horse-battery");
  expect(quote({ operation: { redactor } }, `${"x".repeat(490)} correct-horse-battery`)).toBe(
    `${"x".repeat(490)} (sensitiv...`,
  );
});
