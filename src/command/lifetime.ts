import { problemsOf } from "../kube/explain.ts";
import { Failure, messageOf, type Problem } from "../model/errors.ts";
import { createRedactor, type Redactor } from "../redact/redactor.ts";
import { GRACE, processHost, type HostContext } from "../system/host.ts";

export interface Lifetime extends HostContext {
  /** Aborts when the process is told to stop. Its reason is a Failure. */
  signal: AbortSignal;
  /** Resolves when the command has ended and cleaned up. */
  ended: Promise<unknown>;
}

/**
 * Runs `work` with signal handlers in place, and returns whatever it throws as printable problems. After a signal the
 * process exits within a grace period, unless the work `drains`: then it may take any time, until a second signal.
 */
export function problemsWhile(
  work: (lifetime: Lifetime) => Promise<void>,
  verbose = false,
  drains = false,
): Promise<Problem[]> {
  const redactor = createRedactor();
  const stop = new AbortController();
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) {
    process.on(name, () => {
      if (drains && stop.signal.aborted) process.exit(1);
      stop.abort(new Failure({ message: `Interrupted by ${name}.`, next: "Nothing is lost. Run again to finish." }));
      // A read of manifests or a state from stdin does not watch the abort signal, so end it here.
      process.stdin.destroy();
      if (!drains) setTimeout(() => process.exit(1), GRACE).unref();
    });
  }
  const ended: Promise<Problem[]> = Promise.resolve()
    .then(() => work({ ...processHost(), redactor, signal: stop.signal, ended }))
    .then(
      () => [],
      (error: unknown) => explained(stop.signal.aborted ? stop.signal.reason : error, verbose, redactor),
    );
  return ended;
}

export function explained(error: unknown, verbose: boolean, { redact }: Redactor): Problem[] {
  try {
    return problemsOf(error);
  } catch {
    const frames =
      verbose && error instanceof Error ? error.stack?.split("\n").filter((line) => /^\s+at /.test(line)) : undefined;
    const next = "This is a fault in tfk8s. Please report it, with the output of --verbose.";
    return [{ message: `Unexpected error: ${redact(messageOf(error))}`, details: frames, next }];
  }
}
