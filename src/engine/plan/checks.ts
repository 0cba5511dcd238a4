// Mistakes that show only when the steps are seen beside the cluster: missing Namespaces, and what deserves a warning.
import { advice, pass } from "../../model/advice.ts";
import { groupBy } from "../../model/collections.ts";
import type { Problem } from "../../model/errors.ts";
import { at, equal } from "../../model/json.ts";
import { namespaceId } from "../../model/kinds.ts";
import { groupKind, keyOf, nameOf } from "../../model/object.ts";
import type { Snapshot } from "../../model/observation.ts";
import type { Step, Warning } from "../../model/plan.ts";
import { deployment, PAUSED } from "../../readiness/workloads.ts";
import { warningsOfChartCrd } from "./shared-crds.ts";

/** One problem for each Namespace that the run needs, and that neither the cluster nor the manifests hold. */
export function missingNamespaces(steps: Step[], { stack, liveStates }: Snapshot, needsHome: boolean): Problem[] {
  const desired = new Set(steps.map(({ item }) => item.key));
  const isMissing = (name: string): boolean =>
    liveStates.get(keyOf(namespaceId(name)))?.state === "absent" && !desired.has(keyOf(namespaceId(name)));
  // A dependency may create the Namespace.
  const affected = steps
    .map(({ item }) => item)
    .filter(({ id, dependsOn, role }) => isMissing(id.namespace) && dependsOn.length === 0 && role !== "patch");
  const byNamespace = groupBy(affected, ({ id }) => id.namespace);
  const problems = [...byNamespace]
    .filter(([name]) => name !== stack.namespace)
    .map(([name, [{ id, manifest }]]): Problem => ({
      object: id,
      source: manifest.source,
      message: `Its namespace ${name} does not exist.`,
      next: "Add that Namespace to the manifests, or create it first.",
    }));
  if (!isMissing(stack.namespace) || !(needsHome || byNamespace.has(stack.namespace))) return problems;
  const home: Problem = {
    message: `The stack's namespace ${stack.namespace} does not exist.`,
    next: advice`Add that Namespace to the manifests, or ${pass("create-namespace")}.`,
    remedy: { option: "create-namespace" },
  };
  return [home, ...problems];
}

export function warningsOf(steps: Step[], { liveStates }: Snapshot): Warning[] {
  const desired = new Set(steps.map(({ item }) => item.key));
  return steps.flatMap((step) => {
    const { item, action } = step;
    // A named object that exists nowhere may be created later, but more often its name is mistyped.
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
