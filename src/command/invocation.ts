import type { Report, Result } from "../model/result.ts";
import { createRedactor } from "../redact/redactor.ts";
import { createReporter, type Reporter } from "../report/reporter.ts";
import type { Call } from "./definition.ts";
import type { Flags } from "./flags.ts";
import { problemsWhile, type Lifetime } from "./lifetime.ts";
import { withCommands } from "./remedies.ts";

/** A running command. */
export interface Invocation extends Lifetime {
  flags: Flags;
  reporter: Reporter;
}

/** Runs a command, reports how it ended, and returns the exit code. */
export async function invoke(
  command: Result["command"],
  call: Call,
  work: (invocation: Invocation) => Promise<Report | void>,
  { drains = false } = {},
): Promise<number> {
  const { flags } = call;
  const { output: format = "text", verbose = false, markdownFile } = flags;
  const reporter = createReporter({ format, verbose, markdownFile });
  let result: Result = { command, changes: [], values: {}, problems: [] };
  const redactor = createRedactor();
  const thrown = await problemsWhile(
    async (lifetime) => {
      redactor.include(lifetime.redactor);
      reporter.prepare();
      result = { ...result, ...(await work({ ...lifetime, flags, reporter })) };
    },
    verbose,
    drains,
  );
  const { problems } = reporter.finish({
    ...result,
    problems: withCommands([...result.problems, ...thrown], call, result.stack, redactor),
  });
  if (problems.length === 0) return 0;
  return problems.every(({ timedOut }) => timedOut) ? 3 : 1;
}
