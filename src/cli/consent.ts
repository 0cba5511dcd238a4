import type { Review, SecretsQuestion } from "../engine/operation.ts";
import type { PlanOptions } from "../engine/planner.ts";
import type { ChartOptions } from "../model/cluster-view.ts";
import { Failure } from "../model/errors.ts";
import type { SecretsChoice } from "../model/history.ts";
import type { Flags } from "./flags.ts";
import type { Invocation } from "./invocation.ts";

/** What the flags allow a plan to do. */
export function planOptionsOf(flags: Flags): Omit<PlanOptions, "thorough"> & ChartOptions {
  const { createNamespace = false, prune = true, adopt = false, takeOver = [], replace = [], allowDelete = [] } = flags;
  return {
    createNamespace,
    prune,
    adopt,
    takeOver,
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

/** Asks what to do with the hidden values that a run would change. With --yes or no terminal, there is no answer. */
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
