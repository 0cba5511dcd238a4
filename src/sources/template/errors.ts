import type { Advice } from "../../model/advice.ts";
import { Failure } from "../../model/errors.ts";
import { nearest } from "../../model/suggest.ts";
import { lineNumber } from "../../model/text.ts";

/** An error in a template, which `try` and `can` catch. Its message never holds a value that may be sensitive. */
export class TemplateError extends Error {
  readonly next: Advice;
  /** An offset in the file. Code that only sees values leaves it for the evaluator to fill in. */
  at: number | undefined;
  /** The end of the message. It is computed only if the error is shown, since `try` may discard many errors. */
  hint: (() => string) | undefined;

  constructor(message: string, next: Advice, at?: number) {
    super(message);
    this.next = next;
    this.at = at;
  }
}

/**
 * A limit or a missing feature of tfk8s. Terraform would have succeeded, so `try` must not catch it and render
 * something else.
 */
export class UncatchableError extends TemplateError {}

export function isCatchable(error: unknown): error is TemplateError {
  return error instanceof TemplateError && !(error instanceof UncatchableError);
}

/** Runs `work`, and turns a TemplateError into a Failure with the file and line. */
export function locating<T>(file: string, text: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    if (!(error instanceof TemplateError)) throw error;
    const source = { file, line: lineNumber(text, error.at ?? 0) };
    throw new Failure({ source, message: error.message + (error.hint?.() ?? ""), next: error.next });
  }
}

const LONGEST_NAME = 200;

export function quoted(name: string): string {
  return JSON.stringify(name.length > LONGEST_NAME ? `${name.slice(0, LONGEST_NAME)}...` : name);
}

/** A sentence to append to a message, or nothing. */
export function suggestionFor(name: string, known: Iterable<string>): string {
  const isShort = (candidate: string): boolean => candidate.length <= LONGEST_NAME;
  const best = isShort(name) ? nearest(name, [...known].filter(isShort)) : undefined;
  return best === undefined ? "" : ` Did you mean ${quoted(best)}?`;
}
