// Creates the state for a stack that already exists. The next refresh fills it in, and an update in place records the
// inputs.
import { randomUUID } from "node:crypto";
import { Failure } from "../../model/errors.ts";
import { checkedStack } from "../../model/stack.ts";
import type { TfObject } from "../../tfplugin/values.ts";
import { runCall, type ProviderCall } from "../call.ts";
import { configurationIn } from "../configuration.ts";
import type { ProviderProcess } from "../provider.ts";
import { migrateModuleState, type CallResponse } from "../state.ts";

export function importStack(provider: ProviderProcess, id: string): Promise<CallResponse> {
  const [namespace = "", name, ...rest] = id.split("/");
  const about = { namespace, name: name ?? null };
  return runCall(provider, { about, failed: "cannot be imported", unchanged: { state: null } }, (call) => {
    if (name === undefined || rest.length > 0)
      throw new Failure({ message: `"${id}" does not name a stack.`, next: "Write NAMESPACE/NAME." });
    return Promise.resolve({
      state: { ...checkedStack({ name, namespace }), id: randomUUID(), ...placeholderValues(call) },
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

const VALUE_REFERENCE =
  /\b(?:tfk8s_stack|module)\.[\w-]+(?:\[[^\]\n]*\])?\.(values|sensitive_values)(?:\.([\w-]+)|\[\\?"([^"\\]+)\\?"\])/g;

/**
 * `terraform import` evaluates outputs against the imported state, and fails if `values.NAME` lacks its key. It never
 * shows the provider the configuration. So each name that the root module refers to gets an empty value until the
 * first apply. A name that belongs to another stack does no harm.
 */
function placeholderValues(call: ProviderCall): TfObject {
  const references = configurationIn(call.cwd).flatMap(({ code }) => [...code.matchAll(VALUE_REFERENCE)]);
  if (references.length > 0) call.warnings.push({ message: "Its values are empty until the first apply reads them." });
  const placeholders = (attribute: string): TfObject =>
    Object.fromEntries(
      references.flatMap(([, of, name, quoted]) => (of === attribute ? [[name ?? quoted ?? "", ""]] : [])),
    );
  return { values: placeholders("values"), sensitive_values: placeholders("sensitive_values") };
}
