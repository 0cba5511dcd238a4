import { isPending, type Change } from "../../model/change.ts";
import type { Problem } from "../../model/errors.ts";
import { isWorthShowing, tally } from "./actions.ts";
import { changeLine } from "./changes.ts";
import { problemLines } from "./problems.ts";
import { paragraphs, wrap, type Style } from "./style.ts";

/** Everything that a yes agrees to, so nothing is folded. The way round the prompt is of no use to someone at it. */
export function briefing(changes: Change[], problems: Problem[], style: Style): string[] {
  const reasons = problems.map((problem) => ({ ...problem, next: undefined, commands: undefined }));
  return paragraphs([
    changes.filter(isWorthShowing).flatMap((change) => changeLine(change, "future", style)),
    changes.some(isPending) ? wrap(`Plan: ${tally(changes, "future")}.`, style) : [],
    problemLines(reasons, { ...style, fold: false }, "Caution"),
  ]);
}

/** The next line of stdin. Ctrl-C, a termination and the end of input give none. */
export async function readAnswer(): Promise<string | undefined> {
  const { createInterface } = await import("node:readline");
  if (process.stdin.readableEnded) return undefined;
  // The terminal keeps its own line editing, so Ctrl-C is a signal that the rest of the program sees too.
  const lines = createInterface({ input: process.stdin, terminal: false });
  const close = (): void => lines.close();
  process.on("SIGINT", close).on("SIGTERM", close);
  try {
    return await new Promise((resolve) => {
      lines.once("line", resolve);
      for (const ending of ["close", "error"]) lines.once(ending, () => resolve(undefined));
    });
  } finally {
    process.off("SIGINT", close).off("SIGTERM", close);
    close();
  }
}
