// Turns the text of flags and Terraform attributes into the engine's options.
import parseDuration from "parse-duration";
import type { ApplyOptions } from "../engine/apply.ts";
import { connect, type Cluster, type ConnectOptions } from "../engine/cluster.ts";
import type { OperationOptions } from "../engine/operation.ts";
import type { Access } from "../model/access.ts";
import { advice, option, type Advice } from "../model/advice.ts";
import { Failure } from "../model/errors.ts";
import type { Emit } from "../model/events.ts";
import { MOST_REVISIONS } from "../model/history.ts";
import type { HostContext } from "../system/host.ts";
import { DEFAULT_CONCURRENCY, DEFAULT_TIMEOUT, type Flags } from "./flags.ts";
import type { Lifetime } from "./lifetime.ts";

const LONGEST = 7 * 24 * 60 * 60 * 1000;
const MOST = 256;

/** Parses a duration into milliseconds. For the error, `what` names the quantity and `given` the option. */
export function durationIn(text: string, what: string, given: Advice): number {
  // Check the form first: parse-duration skips unknown text, and reads a bare number as milliseconds.
  const milliseconds = /^(\d+(\.\d+)?(ms|s|m|h))+$/.test(text) ? parseDuration(text) : null;
  if (milliseconds && milliseconds <= LONGEST) return milliseconds;
  throw new Failure({
    message: `"${text}" is not a valid ${what}.`,
    next: advice`Give ${given} a time with its unit, such as 90s, 10m or 1h30m, of at most 168h.`,
  });
}

/** Parses a limit on concurrency. For the error, `what` names the quantity and `given` the option. */
export function countIn(text: string, what: string, given: string): number {
  if (/^[1-9]\d*$/.test(text) && Number(text) <= MOST) return Number(text);
  throw new Failure({
    message: `"${text}" is not a valid ${what}.`,
    next: `Give ${given} a whole number from 1 to ${MOST}.`,
  });
}

export function historyOptionsOf({
  history,
  rollbackOnFailure,
}: Pick<Flags, "history" | "rollbackOnFailure">): Pick<ApplyOptions, "history" | "rollbackOnFailure"> {
  if (history === undefined) return { rollbackOnFailure };
  if (/^\d+$/.test(history) && Number(history) <= MOST_REVISIONS)
    return { history: Number(history), rollbackOnFailure };
  throw new Failure({
    message: `"${history}" is not a valid number of revisions.`,
    next: advice`Give ${option("history")} a whole number from 0 to ${String(MOST_REVISIONS)}.`,
  });
}

export function revisionIn([text]: string[]): number | undefined {
  if (text === undefined) return undefined;
  if (/^[1-9]\d{0,8}$/.test(text)) return Number(text);
  throw new Failure({
    message: `"${text}" is not the number of a revision.`,
    next: "Give one of the numbers that tfk8s history lists, and name the stack with --name.",
  });
}

/** A connection that ends with the command. */
export function connectFor(lifetime: Lifetime, access: Access, options?: ConnectOptions): Cluster {
  const cluster = connect(access, lifetime, options);
  void lifetime.ended.then(() => cluster.close());
  return cluster;
}

export function operationOf(
  { signal, redactor }: HostContext,
  pace: Pick<Flags, "timeout" | "concurrency">,
  onEvent: Emit,
): OperationOptions {
  const timeout = durationIn(pace.timeout ?? DEFAULT_TIMEOUT, "timeout", option("timeout"));
  const concurrency = countIn(
    pace.concurrency ?? DEFAULT_CONCURRENCY,
    "concurrency",
    "--concurrency or TFK8S_CONCURRENCY",
  );
  return { signal, redactor, onEvent, timeout, concurrency };
}
