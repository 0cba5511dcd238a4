import type { Advice, OptionName, OptionUse } from "./advice.ts";
import type { ObjectId } from "./object.ts";

export interface Source {
  file: string;
  line?: number;
}

/** One thing that went wrong, fit to print: text from outside has been through `redact`. */
export interface Problem {
  /** The cause, as a sentence. It does not repeat the object or the file. */
  message: string;
  object?: ObjectId;
  source?: Source;
  /** Lines shown as they are below the message: what would be lost, Pod states, events, logs. */
  details?: string[];
  /** The next step, as a sentence. */
  next?: Advice;
  /** How to go ahead: this run again with one more option, maybe with a choice of values, or another command. */
  remedy?:
    | OptionUse
    | { option: OptionName; choices: readonly string[] }
    | { command: "destroy" | "forget"; objects: string[] };
  /** The remedy as command lines to paste: one for each choice. */
  commands?: string[];
  /** Time ran out while waiting, which is not known to be a failure. */
  timedOut?: boolean;
  /** It only follows from the other problems. */
  aside?: boolean;
}

/** Every error that users are meant to see. */
export class Failure extends Error {
  readonly problems: Problem[];

  constructor(problems: Problem | Problem[]) {
    const list = Array.isArray(problems) ? problems : [problems];
    super(list.map((problem) => problem.message).join("\n"));
    this.problems = list;
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** A system error's code, such as `ENOENT`. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && "code" in error && typeof error.code === "string" ? error.code : undefined;
}
