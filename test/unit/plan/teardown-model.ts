// Carries out a plan on the model of Kubernetes, with the engine's order and rechecks.
import { writeOfRemoval } from "../../../src/engine/plan/destructive-writes.ts";
import { removalAfter, verdictOn } from "../../../src/engine/plan/judge.ts";
import { graphOf } from "../../../src/engine/plan/object-graph.ts";
import { teardownRounds } from "../../../src/engine/plan/order.ts";
import { NO_IMPACT } from "../../../src/model/impact.ts";
import type { Plan } from "../../../src/model/plan.ts";
import type { Json } from "../../support/api.ts";
import { merged } from "../../support/manifests.ts";
import { settled } from "./graphs.ts";
import { stack } from "./support.ts";
import { listingOf } from "./world.ts";

export function carryOut(plan: Plan, before: Json[]) {
  let objects = before;
  const removals = new Map(plan.removals.map((removal) => [removal.key, removal]));
  const deletions = plan.removals.filter(({ action }) => action === "delete");
  for (const round of teardownRounds(deletions, [], stack.namespace)) {
    const graph = graphOf(listingOf(objects), { ...plan, removals: [...removals.values()] }, stack);
    for (const removal of round.filter(({ entry }) => graph.byUid.has(entry.id.name))) {
      const consent = { allowed: removal.allowed, approved: removal.impact ?? NO_IMPACT };
      const verdict = verdictOn(writeOfRemoval(removal, plan, stack)!, graph, consent);
      removals.set(removal.key, removalAfter(removal, verdict, plan));
      if (verdict.decision !== "proceed") continue;
      const detached = verdict.impact.dependents.filter(({ detachFrom }) => detachFrom).map(({ uid }) => uid);
      objects = objects
        .filter(({ metadata }) => metadata.uid !== removal.entry.id.name)
        .map((one) => (detached.includes(one.metadata.uid) ? merged(one, { metadata: { ownerReferences: [] } }) : one));
    }
    objects = settled(objects);
  }
  return { left: objects.map(({ metadata }) => metadata.name as string), removals: [...removals.values()] };
}
