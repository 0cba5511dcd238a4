import { at, equal } from "../../model/json.ts";
import { groupKind, keyOf, nameOf } from "../../model/object.ts";
import type { Snapshot } from "../../model/observation.ts";
import type { Step, Warning } from "../../model/plan.ts";
import { deployment, PAUSED } from "../../readiness/workloads.ts";
import { warningsOfChartCrd } from "./chart-crds.ts";

export function warningsOf(steps: Step[], { liveStates }: Snapshot): Warning[] {
  const desired = new Set(steps.map(({ item }) => item.key));
  return steps.flatMap((step) => {
    const { item, action } = step;
    // Such an object may come later, but more often its name is mistyped.
    const texts = [...item.restartOn, ...(action === "unchanged" ? [] : item.dependsOn)]
      .filter(({ id }) => !desired.has(keyOf(id)) && liveStates.get(keyOf(id))?.state === "absent")
      .map(({ id }) => `It names ${nameOf(id)}, which is neither in the manifests nor in the cluster yet.`);
    if (isPausedByOthers(step))
      texts.push("Someone has paused it, so its change will not roll out until kubectl rollout resume is run on it.");
    return [...texts, ...warningsOfChartCrd(step)].map((text) => ({ object: item.id, text }));
  });
}

/** Whether it is a Deployment with a change to roll out, which is paused in the cluster but not in its manifest. */
function isPausedByOthers({ item, action, live, preview, desired }: Step): boolean {
  const next = preview ?? desired ?? live;
  if (action === "replace" || !live || at(next, "spec", "paused") !== true) return false;
  if (groupKind(item.id) !== "Deployment.apps" || at(item.manifest.object, "spec", "paused") === true) return false;
  return !equal(at(live, "spec", "template"), at(next, "spec", "template")) || deployment(live) === PAUSED;
}
