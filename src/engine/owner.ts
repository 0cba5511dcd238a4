// A stack that Terraform manages belongs to one resource, which its inventory names. Two resources with one stack
// would prune each other's objects, and destroying either would delete them all.
import { advice, pass } from "../model/advice.ts";
import { Failure, type Problem } from "../model/errors.ts";
import type { Inventory } from "../model/inventory.ts";
import { stringAt } from "../model/json.ts";
import { planOf, type Plan } from "../model/plan.ts";
import type { Report } from "../model/result.ts";
import type { Stack } from "../model/stack.ts";
import type { Run } from "./run.ts";
import { transact } from "./run/transaction.ts";

export interface TerraformOwner {
  /** The resource's id. */
  id: string;
  /** It may take the stack from another owner. */
  adopt?: boolean;
  /** This is its first apply. If that fails Terraform replaces it, so its successor may take the stack. */
  isNew?: boolean;
}

export function ownerIn({ terraform }: Inventory): string | undefined {
  return stringAt(terraform, "owner");
}

/** Why this owner may not apply the stack, if it may not. */
export function ownerConflict(inventory: Inventory, stack: Stack, { id, adopt }: TerraformOwner): Problem | undefined {
  if (adopt || inventory.terraform?.incomplete === true || (ownerIn(inventory) ?? id) === id) return undefined;
  return {
    message: `The stack ${stack.name} in namespace ${stack.namespace} belongs to another Terraform resource, workspace or state.`,
    next: advice`If that is still in use, give this stack another name. If only its address has changed, add a moved block. To take the stack from it, or to replace it under create_before_destroy, ${pass("adopt")}.`,
    remedy: { option: "adopt" },
  };
}

/** Names the owner in the inventory, which is stored before the first write. */
export function takeOwnership(inventory: Inventory, stack: Stack, owner: TerraformOwner): void {
  const conflict = ownerConflict(inventory, stack, owner);
  if (conflict) throw new Failure(conflict);
  inventory.terraform = { owner: owner.id, incomplete: owner.isNew || undefined };
}

/** Leaves the stack as it is, for any resource to take. */
export function releaseOwnership(run: Run, id: string): Promise<Report> {
  return transact(run, ({ inventory }) => {
    if (ownerIn(inventory) === id) inventory.terraform = undefined;
    return Promise.resolve({ plan: planWithNoChanges(inventory), prepare: () => Promise.resolve({ tasks: [] }) });
  });
}

export function planWithNoChanges({ entries }: Inventory): Plan {
  return planOf({ steps: [], removals: [], staying: [...entries.values()], pruning: false });
}
