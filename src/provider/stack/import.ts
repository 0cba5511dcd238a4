// Creates the state for a stack that already exists. The next refresh fills it in, and an update in place records the
// inputs.
import { randomUUID } from "node:crypto";
import { Failure } from "../../model/errors.ts";
import { checkedStack } from "../../model/stack.ts";
import { runCall } from "../call.ts";
import type { ProviderProcess } from "../provider.ts";
import { migrateModuleState, type CallResponse } from "../state.ts";

export function importStack(provider: ProviderProcess, id: string): Promise<CallResponse> {
  return runCall(provider, { about: {}, failed: "cannot be imported", unchanged: { state: null } }, () => {
    const [namespace = "", name, ...rest] = id.split("/");
    if (name === undefined || rest.length > 0)
      throw new Failure({ message: `"${id}" does not name a stack.`, next: "Write NAMESPACE/NAME." });
    return Promise.resolve({
      state: { ...checkedStack({ name, namespace }), id: randomUUID() },
      privateData: { imported: true },
    });
  });
}

/** Answers a `moved` block whose source is the `terraform_data.stack` of the tfk8s module in release 0.1.0. */
export function moveStack(provider: ProviderProcess, sourceType: string, json: string): Promise<CallResponse> {
  return runCall(provider, { about: {}, failed: "cannot be moved", unchanged: { state: null } }, () => {
    const state = sourceType === "terraform_data" ? migrateModuleState(json) : undefined;
    if (state) return Promise.resolve({ state });
    throw new Failure({
      message: `This ${sourceType} is not the terraform_data.stack of the tfk8s module.`,
      next: "Replace the moved block by a removed block with destroy = false, and set adopt = true.",
    });
  });
}
