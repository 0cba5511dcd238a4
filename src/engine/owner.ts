// A stack has one owner: a Terraform resource, which its inventory names, or else the command line. Two owners would
// prune each other's objects, and destroying either would delete them all.
import { ApiError } from "../kube/api-error.ts";
import { listObjects } from "../kube/objects.ts";
import { advice, pass } from "../model/advice.ts";
import { capped, groupBy } from "../model/collections.ts";
import { Failure, type Problem } from "../model/errors.ts";
import type { Inventory } from "../model/inventory.ts";
import { stringAt } from "../model/json.ts";
import { LAST_APPLIED, ownerSelector } from "../model/marks.ts";
import { annotationOf, groupKind, idOf, isTerminating, nameOf, ownersOf, type KubeObject } from "../model/object.ts";
import { planOf, type Plan } from "../model/plan.ts";
import type { Resource } from "../model/resource.ts";
import type { Stack } from "../model/stack.ts";
import type { Run } from "./run.ts";
import type { StoredStack } from "./store/inventory.ts";

/** A `tfk8s_stack` resource. */
export interface TerraformOwner {
  id: string;
  /** It may take a stack that was applied from the command line. */
  adopt?: boolean;
  /** It was imported and has not been applied yet, so it may take the stack from anyone. */
  isImported?: boolean;
  /** This is its first apply. If that fails Terraform replaces it, so its successor may take the stack. */
  isNew?: boolean;
}

/** Who runs, and what they may do to a stack that is someone else's. */
export interface OwnerOptions {
  /** Absent on the command line and in the external data source. */
  owner?: TerraformOwner;
  /** The resources that the stack may be taken from, as `resourceName` writes them. */
  takeFrom?: string[];
  /** Changes a resource's stack, which stays that resource's. Absent for a caller that has no such option. */
  bypassTerraform?: boolean;
}

const RESOURCE_PREFIX = "tfk8s_stack/";

/**
 * Consent to take a stack names the resource that has it. So consent that is left in a configuration lapses once it
 * has been used, and cannot take the stack back from a later owner.
 */
function resourceName(id: string): string {
  return RESOURCE_PREFIX + id.slice(0, 8);
}

/** Splits the values of `--take-over` or `take_over` into objects and Helm releases, and Terraform resources. */
export function splitTakeOver(texts: string[]): { takeOver: string[]; takeFrom: string[] } {
  const isResource = (text: string): boolean => text.startsWith(RESOURCE_PREFIX);
  const takeFrom = texts.filter(isResource).map((text) => resourceName(text.slice(RESOURCE_PREFIX.length)));
  return { takeOver: texts.filter((text) => !isResource(text)), takeFrom };
}

export function ownerIn({ terraform }: Inventory): string | undefined {
  return stringAt(terraform, "owner");
}

/** `incomplete` marks a stack whose resource is being replaced, or will be because its first apply failed. */
function awaitsSuccessor({ terraform }: Inventory): boolean {
  return terraform?.incomplete === true;
}

function isCommandLineStack(inventory: Inventory): boolean {
  return inventory.entries.size > 0 && ownerIn(inventory) === undefined && !awaitsSuccessor(inventory);
}

const described = ({ name, namespace }: Stack): string => `The stack ${name} in namespace ${namespace}`;

/** Why this caller may not apply or destroy the stack. Undefined if it may. */
export function ownerConflict(inventory: Inventory, stack: Stack, options: OwnerOptions): Problem | undefined {
  const { owner, takeFrom = [], bypassTerraform } = options;
  const current = ownerIn(inventory);
  if (current === undefined) {
    if (!owner || owner.adopt || owner.isImported || !isCommandLineStack(inventory)) return undefined;
    return {
      message: `${described(stack)} exists already, and was applied from the command line or a data source.`,
      next: advice`If that is still in use, give this stack another name. To manage it here from now on, import it, or ${pass("adopt")}.`,
      remedy: { option: "adopt" },
    };
  }
  const name = resourceName(current);
  if (takeFrom.includes(name)) return undefined;
  const takeOver = { option: "take-over", value: name } as const;
  if (owner) {
    if (owner.id === current || owner.isImported || awaitsSuccessor(inventory)) return undefined;
    return {
      message: `${described(stack)} belongs to another Terraform resource, workspace or state.`,
      next: "If that is still in use, give this stack another name. If only its address has changed, add a moved block. To take the stack from it, or to replace it under create_before_destroy, name it in take_over.",
      remedy: takeOver,
    };
  }
  if (bypassTerraform) return undefined;
  const message = `${described(stack)} is managed by Terraform, whose next apply would undo this.`;
  if (bypassTerraform === undefined)
    return { message, next: "If its tfk8s_stack resource is gone, take the stack over.", remedy: takeOver };
  return {
    message,
    next: advice`Make the change in Terraform. If Terraform no longer manages the stack, apply once with --take-over ${name}. To go ahead anyway, ${pass("bypass-terraform")}.`,
    remedy: { option: "bypass-terraform" },
  };
}

/**
 * Records the caller as the owner in the inventory, which is stored before the first write. A resource that may not
 * have the stack gets an error. Any other caller gets a confirmation, which a person at a terminal can give.
 */
export function takeOwnership(inventory: Inventory, stack: Stack, options: OwnerOptions): Problem[] {
  const { owner, takeFrom = [] } = options;
  const conflict = ownerConflict(inventory, stack, options);
  if (conflict && owner) throw new Failure(conflict);
  if (conflict) return [conflict];
  const current = ownerIn(inventory);
  if (owner) inventory.terraform = { owner: owner.id, incomplete: owner.isNew || undefined };
  else if (current === undefined || takeFrom.includes(resourceName(current))) inventory.terraform = undefined;
  return [];
}

/** For a plan: warns of what the apply would mean for the stack's owner, which no diff shows. */
export function warnOfOwnerChange(run: Run, inventory: Inventory, options: OwnerOptions): void {
  const { owner } = options;
  const conflict = ownerConflict(inventory, run.stack, options);
  if (conflict && !owner) warnIfTerraformOwns(run, inventory, "An apply from here will need consent.");
  if (conflict || !owner?.adopt || owner.isImported || !isCommandLineStack(inventory)) return;
  const text = "The stack was applied from the command line or a data source. This resource takes it, as adopt is set.";
  run.operation.emit({ type: "warning", text });
}

/** For the commands that need no consent on a stack of Terraform's. `effect` is the warning's second sentence. */
export function warnIfTerraformOwns({ operation, stack }: Run, inventory: Inventory, effect: string): void {
  if (ownerIn(inventory) === undefined) return;
  operation.emit({ type: "warning", text: `${described(stack)} is managed by Terraform. ${effect}` });
}

/**
 * Whether destroying this resource deletes the stack. It does not if another resource has taken the stack, or if nothing
 * is left of it. Throws where the destroy would succeed and leave objects that no resource manages.
 */
export async function isDestroyedWith(run: Run, stored: StoredStack, owner: TerraformOwner): Promise<boolean> {
  const { operation, stack } = run;
  const current = ownerIn(stored.inventory);
  if (stored.exists && (current === owner.id || owner.isImported)) return true;
  const toLeave = "To leave the objects in place, use a removed block with destroy = false, or terraform state rm.";
  if (stored.exists && current === undefined)
    throw new Failure({
      message: `${described(stack)} is now applied from the command line or a data source, so nothing is deleted.`,
      next: advice`To delete it, run tfk8s destroy, or ${pass("adopt")} and apply first. ${toLeave}`,
    });
  const left = stored.exists ? [] : await labelledObjects(run);
  if (left.length > 0)
    throw new Failure({
      message: `${described(stack)} has lost its inventory, and these objects of it still exist:`,
      details: capped(left.map((object) => nameOf(idOf(object))).sort()),
      next: `Apply the stack once, which makes the inventory again, and then destroy it. Or delete them with kubectl. ${toLeave}`,
    });
  const reason = stored.exists ? "it belongs to another resource now" : "none of its objects was found";
  operation.emit({ type: "warning", text: `Nothing of the stack ${stack.name} is deleted: ${reason}.` });
  return false;
}

/** The objects that the stack applied, found by their labels. A kind that this user may not list is skipped. */
async function labelledObjects({ client, stack, discovery }: Run): Promise<KubeObject[]> {
  const options = { query: { labelSelector: ownerSelector(stack) }, metadataOnly: true, brief: true };
  async function list(resource: Resource, namespace: string): Promise<KubeObject[]> {
    try {
      return (await listObjects(client, resource, namespace, options)).items;
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      return error.status === 403 && resource.namespaced && namespace === "" ? list(resource, stack.namespace) : [];
    }
  }
  const listable = (await discovery).resources.filter(({ verbs }) => verbs.includes("list"));
  const lists = await Promise.all([...groupBy(listable, groupKind).values()].map(([preferred]) => list(preferred, "")));
  // Controllers copy labels and annotations to the objects that they make.
  const wasApplied = (object: KubeObject): boolean =>
    annotationOf(object, LAST_APPLIED) !== undefined && ownersOf(object).length === 0;
  return lists.flat().filter((object) => wasApplied(object) && !isTerminating(object));
}

export function planWithNoChanges({ entries }: Inventory): Plan {
  return planOf({ steps: [], removals: [], staying: [...entries.values()], pruning: false });
}
