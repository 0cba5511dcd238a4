// What the commands for stacks share: finding the stack that the flags name, and asking for consent.
import { chooseAccess } from "../command/access.ts";
import type { Flags } from "../command/flags.ts";
import { manifestsOf, requiredSources, sourcesOf, terraformOf } from "../command/inputs.ts";
import type { Invocation } from "../command/invocation.ts";
import { connectFor, operationOf } from "../command/options.ts";
import type { ManifestLoader, StackClient } from "../engine/cluster.ts";
import type { OperationOptions, Review, SecretsQuestion } from "../engine/operation.ts";
import { splitTakeOver, type OwnerOptions } from "../engine/owner.ts";
import type { PlanOptions } from "../engine/prepare.ts";
import type { Access } from "../model/access.ts";
import type { ChartOptions } from "../model/cluster-view.ts";
import { Failure } from "../model/errors.ts";
import type { SecretsChoice } from "../model/history.ts";
import type { Report } from "../model/result.ts";
import { defaultStackName } from "../sources/manifests/stack-name.ts";
import type { TerraformData } from "../sources/tfstate/data.ts";

/** The stack that the flags name. */
export interface OpenStack {
  stack: StackClient;
  server: string;
  operation: OperationOptions;
}

/** For `apply` and `plan`. */
export async function openWithManifests(invocation: Invocation): Promise<OpenStack & { load: ManifestLoader }> {
  const sources = requiredSources(invocation.flags);
  const terraform = await terraformOf(invocation);
  const name = await stackNameOf(invocation, terraform);
  const load: ManifestLoader = (cluster) => manifestsOf(invocation, sources, terraform, cluster);
  try {
    return { ...(await open(invocation, terraform, name)), load };
  } catch (error) {
    // Report an error in the manifests before one in the connection. A chart is skipped, since rendering it may need
    // the cluster.
    if (!sources.chart) await manifestsOf(invocation, sources, terraform);
    throw error;
  }
}

/** For the commands that need no manifests. */
export async function openExisting(invocation: Invocation): Promise<OpenStack> {
  const terraform = await terraformOf(invocation);
  return open(invocation, terraform, await stackNameOf(invocation, terraform));
}

export async function listStacks(invocation: Invocation): Promise<Report> {
  const { flags, reporter } = invocation;
  const access = await chooseAccess(flags, await terraformOf(invocation), invocation);
  const scope = { namespace: homeOf(flags, access), everywhere: flags.namespace === undefined };
  return connectFor(invocation, access).stacks(scope, operationOf(invocation, flags, reporter.emit));
}

export function namesStack(flags: Flags): boolean {
  return (flags.name ?? flags.inventory ?? sourcesOf(flags)) !== undefined;
}

export async function stackNameOf(
  { flags, cwd }: Invocation,
  terraform: TerraformData | undefined,
): Promise<string | undefined> {
  const sources = sourcesOf(flags);
  return flags.name ?? (sources && defaultStackName(sources, terraform?.workspace ?? "default", cwd));
}

function homeOf(flags: Flags, access: Access): string {
  return flags.namespace ?? access.namespace ?? "default";
}

async function open(
  invocation: Invocation,
  terraform: TerraformData | undefined,
  name: string | undefined,
): Promise<OpenStack> {
  const { flags, reporter } = invocation;
  const access = await chooseAccess(flags, terraform, invocation);
  if (flags.inventory === "")
    throw new Failure({ message: "--inventory is empty.", next: "Give it a value, or leave it out." });
  const cluster = connectFor(invocation, access);
  const identity =
    name === undefined
      ? cluster.onlyStack({ file: flags.inventory, namespace: flags.namespace })
      : { name, namespace: homeOf(flags, access) };
  const stack = cluster.stack({
    ...identity,
    derivation: flags.name === undefined ? terraform?.derivation : undefined,
    inventory: { file: flags.inventory ?? true, inCluster: !flags.localInventory },
  });
  return { stack, server: access.server, operation: operationOf(invocation, flags, reporter.emit) };
}

/** What the flags allow a plan to do. */
export function planOptionsOf(flags: Flags): PlanOptions & ChartOptions & OwnerOptions {
  const { createNamespace = false, prune = true, adopt = false, takeOver = [], replace = [], allowDelete = [] } = flags;
  return {
    createNamespace,
    prune,
    adopt,
    ...splitTakeOver(takeOver),
    bypassTerraform: flags.bypassTerraform === true,
    replace,
    assumeComplete: flags.assumeComplete,
    allowDelete,
    strict: flags.strict,
    hooks: flags.hooks,
    secrets: flags.secrets,
    rerender: flags.rerender,
  };
}

/** Shows the plan at the prompt, and throws unless the answer is yes. */
export async function ask({ reporter, signal }: Invocation, review: Review, question: string): Promise<true> {
  if (await reporter.confirm(question, review.changes(), review.confirmations)) return true;
  throw cancelled(signal);
}

/**
 * Asks whether to keep or overwrite the hidden values that a run would change. Undefined with --yes or without a
 * terminal.
 */
export async function askAboutSecrets(
  { reporter, flags, signal }: Invocation,
  { problem, choices, changes }: SecretsQuestion,
): Promise<SecretsChoice | undefined> {
  reporter.showPlan(changes());
  if (flags.yes || !reporter.interactive) return undefined;
  const question = choices.length > 1 ? "Overwrite the live values, or keep them?" : "Keep the live values?";
  const choice = await reporter.choose(question, choices, [problem]);
  if (!choice) throw cancelled(signal);
  return choice;
}

function cancelled(signal: AbortSignal): Failure {
  signal.throwIfAborted();
  return new Failure({ message: "Cancelled. Nothing was changed." });
}
