import fc from "fast-check";
import { expect, it } from "vitest";
import { schedule } from "../../../src/engine/run/schedule.ts";
import { keyOf } from "../../../src/model/object.ts";
import type { Step } from "../../../src/model/plan.ts";
import { stageOf } from "../../../src/engine/plan/order.ts";

const KINDS = [
  { group: "", kind: "ConfigMap" },
  { group: "rbac.authorization.k8s.io", kind: "RoleBinding" },
  { group: "apps", kind: "Deployment" },
  { group: "example.test", kind: "Widget" },
];

// Each object depends only on earlier ones, so there is no cycle, but dependencies cross the stages both ways.
const stacks = fc
  .array(fc.record({ kind: fc.constantFrom(...KINDS), picks: fc.array(fc.nat(3), { maxLength: 2 }) }), {
    maxLength: 12,
  })
  .map((drafts) => {
    const ids = drafts.map(({ kind }, i) => ({ ...kind, namespace: "shop", name: `n${i}` }));
    return drafts.map(({ kind, picks }, i) => {
      const dependsOn = picks.filter((pick) => pick < i).map((pick) => ({ id: ids[pick] }));
      const resource = { ...kind, plural: "things" };
      const item = { id: ids[i], key: keyOf(ids[i]), resource, manifest: { object: {} }, dependsOn, restartOn: [] };
      return { item, action: "create", after: [] } as unknown as Step;
    });
  });

const needsOf = ({ item }: Step) => item.dependsOn.map(({ id }) => keyOf(id));

it("runs every step once, after its dependencies and after earlier stages that wait for nothing else", async () => {
  const property = fc.asyncProperty(stacks, fc.scheduler(), async (steps, timing) => {
    const done: string[] = [];
    const work = async (step: Step) => {
      const earlier = steps.filter(
        (other) =>
          stageOf(other.item) < stageOf(step.item) && needsOf(other).every((key) => needsOf(step).includes(key)),
      );
      expect(done).toEqual(expect.arrayContaining([...needsOf(step), ...earlier.map(({ item }) => item.key)]));
      await timing.schedule(Promise.resolve());
      return done.push(step.item.key) > 0;
    };
    await timing.waitFor(schedule(steps, work));
    expect(done.sort()).toEqual(steps.map(({ item }) => item.key).sort());
  });
  await fc.assert(property, { seed: 1, numRuns: 300, timeout: 20_000 });
});
