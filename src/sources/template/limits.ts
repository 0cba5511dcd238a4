import { UncatchableError } from "./errors.ts";

export const MAX_DEPTH = 200;
/** In characters, for the output and for any one value. */
export const MAX_SIZE = 16 * 1024 * 1024;
/** What each member of a list or map adds to its size, apart from its text. */
export const SIZE_OF_MEMBER = 16;
export const MAX_STEPS = 5_000_000;
export const MAX_TEMPLATE_NESTING = 10;
export const MAX_RANGE = 1024;
export const MAX_DIGITS = 1000;
export const MAX_PATTERN = 4096;
export const MAX_ACCENTS = 100;

const CHARACTERS_PER_STEP = 16;

// Rendering is synchronous, so one global counter is enough, and no function needs a context to use it.
let stepsLeft = MAX_STEPS;

export function resetSteps(): void {
  stepsLeft = MAX_STEPS;
}

/** Counts steps against the limit. All work that grows with its input calls this, which bounds time and memory. */
export function spend(steps: number): void {
  if ((stepsLeft -= steps) >= 0) return;
  throw new UncatchableError(
    `It takes more than the limit of ${MAX_STEPS / 1e6} million steps.`,
    "Look for loops within loops, or split the file.",
  );
}

/** Call this before building a string that can be much longer than its inputs. */
export function checkSize(size: number): void {
  if (size <= MAX_SIZE) return;
  throw new UncatchableError(
    `The text or a value grows past the limit of ${MAX_SIZE / 1024 / 1024} MiB.`,
    "Look for something that is repeated by mistake, or split the file.",
  );
}

export function spendOnText(length: number): void {
  checkSize(length);
  spend(length / CHARACTERS_PER_STEP);
}

export function checkDepth(depth: number, at?: number): void {
  if (depth > MAX_DEPTH)
    throw new UncatchableError(`It nests deeper than the limit of ${MAX_DEPTH} levels.`, "Flatten it.", at);
}
