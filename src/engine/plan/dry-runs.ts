// Which dry runs to send, and what their answers make of a step.
import { changesNothing } from "../../merge/rewrites.ts";
import { onlyNormalised } from "../../merge/server-defaults.ts";
import { groupBy } from "../../model/collections.ts";
import type { Json } from "../../model/json.ts";
import { namespaceId } from "../../model/kinds.ts";
import { LAST_APPLIED } from "../../model/marks.ts";
import { annotationOf, keyOf, type KubeObject } from "../../model/object.ts";
import type { DryRunResult, Rejection, Snapshot } from "../../model/observation.ts";
import { stepFor, type Removal, type Step } from "../../model/plan.ts";
import type { Unverified } from "../../model/reason.ts";
import { addressesOf, freedBy } from "./node-ports.ts";
import { waitsFor } from "./order.ts";
import { cannotChange, immutableProblem, mayReplace, notReplaced, replacing } from "./replace.ts";

export interface DryRunRequest {
  step: Step;
  desired: KubeObject;
  /** Node ports and cluster IPs to leave out, since another Service gives them up only during the run. */
  freed: Json[];
  /** An existing namespace to validate the object in, since its own does not exist yet. */
  standIn?: string;
}

/** A step between its dry run and `excuseRejections`. `rejection` is the answer that its `problem` stems from. */
export type CheckedStep = Step & { rejection?: Rejection };

/** Whether the run changes or deletes an object that exists, so that to stop halfway could break something. */
export function modifiesAnything(steps: Step[], removals: Removal[]): boolean {
  return (
    steps.some(({ action }) => action !== "unchanged" && action !== "create") ||
    removals.some(({ action }) => action === "delete" || action === "unpatch")
  );
}

const MOST_ALIKE = 16;

/** The first few steps of each group whose objects have one kind, namespace and set of fields, and differ only in values. */
export function sampleOf(steps: Step[]): Step[] {
  const typeOf = (_: string, value: unknown): unknown => (typeof value === "object" ? value : typeof value);
  const fieldsOf = ({ item: { id, manifest } }: Step): string =>
    [manifest.object.apiVersion, id.kind, id.namespace, JSON.stringify(manifest.object, typeOf)].join(" ");
  return [...groupBy(steps, fieldsOf).values()].flatMap((alike) => alike.slice(0, MOST_ALIKE));
}

/**
 * The dry runs that can tell something about `some` of the steps. An object whose Namespace is new is left out, or with
 * `useStandIns` is validated in another namespace.
 */
export function dryRunsFor(
  some: Step[],
  steps: Map<string, Step>,
  { stack, liveStates }: Snapshot,
  useStandIns: boolean,
): DryRunRequest[] {
  if (!some.some(({ desired }) => desired)) return [];
  const isNew = (name: string): boolean => {
    const key = keyOf(namespaceId(name));
    return steps.get(key)?.action === "create" || liveStates.get(key)?.state === "absent";
  };
  const standIn = isNew(stack.namespace) ? "default" : stack.namespace;
  const givers = new Map([...steps].flatMap(([key, step]) => freedBy(step).map((address) => [address, key] as const)));
  const ordered = new Map(steps);
  return some.flatMap((draft) => {
    const { item, desired, problem, deferred } = draft;
    if (!desired || problem || deferred || item.api !== "served" || item.manifest.unverified) return [];
    if (isNew(item.id.namespace) && !useStandIns) return [];
    // Two Services cannot swap ports, since each would have to go after the other.
    const freed = addressesOf(desired).filter((address) => {
      const giver = givers.get(address);
      return giver !== undefined && !waitsFor(giver, item.key, ordered);
    });
    const step = freed.length > 0 ? { ...draft, after: freed.flatMap((address) => givers.get(address) ?? []) } : draft;
    ordered.set(item.key, step);
    return [{ step, desired, freed, standIn: isNew(item.id.namespace) ? standIn : undefined }];
  });
}

/** The step as the server's answer corrects it. A rejection may yet be excused by the run's other writes. */
export function afterDryRun(
  { step, freed, standIn }: DryRunRequest,
  result: DryRunResult,
  sameSecrets = false,
): CheckedStep {
  const { item, live } = step;
  if (standIn !== undefined)
    return result.verdict !== "accepted" && holdsAnywhere(step, result) ? rejected(step, result) : step;
  if (result.verdict === "accepted") {
    if (freed.length > 0 || step.action === "replace") return step;
    const isSame = live !== undefined && changesNothing(live, step.desired ?? live, result.object, sameSecrets);
    return isSame ? stepFor(item, "unchanged", { live, patches: step.patches }) : { ...step, preview: result.object };
  }
  if (step.action === "replace") return rejected(step, { ...result, problem: notReplaced(result.problem) });
  if (!callsForReplacement(step, result)) return rejected(step, result);
  const { fields, replacement } = result;
  const replaced = replacing(step, fields ? cannotChange(step, fields) : { type: "update-refused" });
  if (!replacement) return replaced;
  // If no immutable field is to blame, the server most likely objects to the new object for the same reason as to the update.
  return fields
    ? rejected(replaced, { ...replacement, problem: notReplaced(replacement.problem) })
    : rejected(step, result);
}

export function callsForReplacement(step: Step, { verdict }: Rejection): boolean {
  return verdict !== "inconclusive" && verdict !== "unauthorized" && mayReplace(step, verdict === "immutable");
}

/**
 * Whether a rejection in another namespace would hold in the object's own. Admission, quotas and rights differ between
 * namespaces, and so do the resources that a LimitRange gives a Pod.
 */
function holdsAnywhere({ item }: Step, { verdict, serverText }: Rejection): boolean {
  return verdict === "invalid" && !(item.id.kind === "Pod" && /\.resources\./.test(serverText));
}

function rejected(step: Step, rejection: Rejection): CheckedStep {
  const { item, action, live, desired, patches } = step;
  const { verdict, fields, problem } = rejection;
  if (fields) return { ...step, rejection, problem: immutableProblem(step, fields, problem) };
  if (verdict !== "inconclusive" && verdict !== "unauthorized") return { ...step, rejection, problem };
  const unverified: Unverified =
    verdict === "unauthorized" ? { type: "dry-run-forbidden" } : { type: "dry-run-failed", problem };
  const isSame = live && desired && sameLastApplied(live, desired) && onlyNormalised(live, desired, false);
  if (isSame && action !== "replace") return stepFor(item, "unchanged", { live, patches, unverified });
  // A step that is unverified and has a problem refuses `apply` but not `plan`: whoever applies may have more rights.
  return verdict === "unauthorized" ? { ...step, unverified, rejection, problem } : { ...step, unverified };
}

function sameLastApplied(live: KubeObject, desired: KubeObject): boolean {
  return annotationOf(live, LAST_APPLIED) === annotationOf(desired, LAST_APPLIED);
}
