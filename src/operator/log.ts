import { ApiError } from "../kube/api-error.ts";
import { explain } from "../kube/explain.ts";
import { adviceText } from "../model/advice.ts";
import { Failure, messageOf, type Problem } from "../model/errors.ts";
import type { ObjectId } from "../model/object.ts";
import type { Redactor } from "../redact/redactor.ts";

export interface LogEntry {
  object?: ObjectId;
  reason: string;
  /** Fit to print. */
  message: string;
  /** Only for `--verbose`. */
  isRoutine?: boolean;
}

export type Log = (entry: LogEntry) => void;

const LONGEST_CAUSE = 1000;

/** Any error as a line for its causes and, if there is one, a line for the next step. */
export function errorText(error: unknown, redactor: Redactor): string {
  let problems: Problem[];
  if (error instanceof Failure) problems = error.problems;
  else if (error instanceof ApiError) problems = [{ ...explain(error, { holdsSecrets: true }), next: undefined }];
  else
    problems = [
      {
        message: `Unexpected error: ${redactor.redact(messageOf(error))}`,
        next: "This is a fault in tfk8s. Please report it.",
      },
    ];
  const cause = problems
    .flatMap(({ message, details = [] }) => [message, ...details])
    .join(" ")
    .replaceAll("\n", " ");
  const steps = new Set(problems.flatMap(({ next }) => (next ? adviceText(next) : [])));
  return [
    cause.length > LONGEST_CAUSE ? `${cause.slice(0, LONGEST_CAUSE)}...` : cause,
    [...steps].slice(0, 3).join(" "),
  ]
    .filter(Boolean)
    .join("\n");
}
