// Finds conflicts between the plans of two stacks. Terraform orders two resources only if one refers to the other, but
// one provider process plans them all, so it can refuse plans that would lose data in the wrong order.
import type { Change } from "../../model/change.ts";
import type { Problem } from "../../model/errors.ts";
import { nameOf, type ObjectId } from "../../model/object.ts";
import type { Stack } from "../../model/stack.ts";
import { lastPart, liveKeys } from "./objects.ts";

export interface PlannedStack {
  /** Names for the stack's cluster: its identity if known, and "provider" if the provider block configures it. */
  clusters: string[];
  /** The namespace is "" while it is unknown. */
  stack: Stack;
  /** The resource's id. Absent in the plan of a create. */
  id?: string;
  destroys?: boolean;
  changes: Change[];
  /** Set when the changes are not known yet: the keys of the objects that no known manifest holds, and `take_over`. */
  mayDelete?: string[];
  mayTake?: string[];
}

/** The conflicts between a stack's plan and the plans that this process has already made. */
export function conflictsOf(planned: PlannedStack, earlier: PlannedStack[]): Problem[] {
  return earlier
    .filter(({ id }) => !id || id !== planned.id)
    .flatMap((other) => {
      const gone = [planned, other].find(({ destroys }) => destroys);
      const [a, b] = [planned.stack, other.stack];
      const mayShareHome = a.namespace && b.namespace ? a.namespace === b.namespace : gone !== undefined;
      if (!other.clusters.some((one) => planned.clusters.includes(one))) {
        // While a cluster is unknown, a destroy beside a create of the same name may well be a changed label.
        const mayBeRelabelled = [planned, other].some(isCreate) && [planned, other].some(hasUnknownCluster);
        return gone && mayBeRelabelled && a.name === b.name && mayShareHome ? [plannedTwice(gone.stack, true)] : [];
      }
      if (a.name !== b.name || !mayShareHome)
        return [...unorderedMoves(planned, other), ...unorderedMoves(other, planned)];
      return planned.destroys && other.destroys ? [] : [plannedTwice((gone ?? planned).stack, gone !== undefined)];
    });
}

const isCreate = ({ id, destroys }: PlannedStack): boolean => id === undefined && !destroys;
const hasUnknownCluster = ({ clusters }: PlannedStack): boolean => clusters.every((one) => one === "provider");

function plannedTwice({ name, namespace }: Stack, oneGoes: boolean): Problem {
  if (!oneGoes)
    return {
      message: `Two resources are the stack ${name} in namespace ${namespace}, so each would prune the other's objects.`,
      next: "Give one of them another name.",
    };
  return {
    message: `One resource would delete the stack ${name} in namespace ${namespace}, and another would apply it.`,
    next: "If a label, count or for_each key has changed, add a moved block from the old address to the new one. To delete every object and create it anew, or if the new one is for another cluster, remove the old one in an apply of its own.",
  };
}

function unorderedMoves(from: PlannedStack, to: PlannedStack): Problem[] {
  const idsOf = ({ changes }: PlannedStack, wanted: Change["action"]): ObjectId[] =>
    changes.filter(({ action }) => action === wanted).map(({ id }) => id);
  const leaving = new Set([...idsOf(from, "delete").map(nameOf), ...(from.mayDelete ?? [])]);
  const adopted = new Set(liveKeys(idsOf(to, "adopt"), from.stack.namespace, leaving));
  const named = new Set(to.mayTake?.map(lastPart));
  const moving = [...leaving].filter((key) => adopted.has(key) || named.has(lastPart(key)));
  if (moving.length === 0) return [];
  return [
    {
      message: `The stack ${from.stack.name} could delete this before the stack ${to.stack.name} takes it:`,
      details: moving,
      next: `Move it in two applies. First leave ${from.stack.name} and its inputs as they were, and give ${to.stack.name} the manifest and take_over = ${JSON.stringify(moving)}. Then remove it from ${from.stack.name}.`,
    },
  ];
}

export function clustersOf(isOwn: boolean, identity: string | undefined): string[] {
  return [...(isOwn ? [] : ["provider"]), ...(identity === undefined ? [] : [identity])];
}
