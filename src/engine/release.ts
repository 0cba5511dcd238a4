import type { Report } from "../model/result.ts";
import { ownerIn, planWithNoChanges } from "./owner.ts";
import type { Run } from "./run.ts";
import { transact } from "./run/transaction.ts";

/** The first half of Terraform's replacement of a resource: leaves the stack as it is, for the next resource to take. */
export function releaseOwnership(run: Run, id: string): Promise<Report> {
  return transact(run, ({ inventory }) => {
    if (ownerIn(inventory) === id) inventory.terraform = { incomplete: true };
    return Promise.resolve({ plan: planWithNoChanges(inventory), prepare: () => Promise.resolve({ tasks: [] }) });
  });
}
