import { expect, test } from "vitest";
import { namesIn } from "../../../src/model/impact.ts";
import { idOf, nameOf } from "../../../src/model/object.ts";
import { noteOf } from "../../../src/model/reason-text.ts";
import { generate } from "./graphs.ts";
import { carryOut } from "./teardown-model.ts";
import { planFor } from "./world.ts";

const DATA = /^(PersistentVolume|PersistentVolumeClaim|Namespace|CustomResourceDefinition)$/;

test("whatever is pruned or destroyed, nothing protected is gone without consent", () => {
  const seen = { asked: 0, detached: 0, keptHolder: 0, dataGone: 0, markedGone: 0 };
  const faults: string[] = [];
  for (let seed = 1; seed <= 2000; seed++) {
    const { objects, destroy, allow } = generate(seed);
    const plan = planFor(objects, { destroy, allow });
    const { left, removals } = carryOut(plan, objects);
    const allowed = plan.removals.filter(({ entry }) => allow.includes(entry.id.name));
    const byFlag = allowed.flatMap(({ entry, impact }) => (impact ? [nameOf(entry.id), ...namesIn(impact)] : []));
    const byToken = plan.confirmations.flatMap(({ details }) => details!.map((line) => line.replace("  with ", "")));

    for (const object of objects.filter(({ metadata }) => !left.includes(metadata.name))) {
      const { role, kind, metadata } = object;
      const name = nameOf(idOf(object));
      const fault = (what: string) => faults.push(`seed ${seed}: ${name} is gone, though ${what}`);
      const removal = removals.find(({ entry }) => entry.id.name === metadata.name);
      if (removal && removal.action !== "delete") fault("it is reported as kept");
      seen.markedGone += Number(Boolean(metadata.annotations));
      if (byFlag.includes(name)) continue;
      if (metadata.annotations) fault("it is marked");
      if (role === "stays") fault("it is in the manifests");
      const isDestroyed =
        destroy && (role === "leaves" || plan.removals.some(({ impact }) => namesIn(impact).includes(name)));
      if (DATA.test(kind) && !byToken.includes(name) && !isDestroyed) fault("it holds data");
      if (!role && !metadata.ownerReferences && !DATA.test(kind) && !byToken.includes(name))
        fault("it is someone else's");
      seen.dataGone += Number(DATA.test(kind));
    }
    seen.asked += plan.confirmations.length;
    seen.detached += Number(plan.removals.some((removal) => noteOf(removal)?.includes("without")));
    seen.keptHolder += Number(plan.removals.some((removal) => noteOf(removal)?.includes("would take along")));
  }
  expect(faults.slice(0, 5)).toEqual([]);
  // The graphs must reach every kind of outcome, or the property would hold for nothing.
  for (const [outcome, count] of Object.entries(seen)) expect(count, outcome).toBeGreaterThan(50);
});
