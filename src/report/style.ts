import { Chalk, supportsColor, supportsColorStderr, type ChalkInstance } from "chalk";
import { widthOf } from "./streams.ts";

/** How text is laid out for the place where it goes. */
export interface Style {
  paint: ChalkInstance;
  /** Infinite unless the stream is a terminal: logs are searched, and their viewers wrap lines themselves. */
  width: number;
  /** Whether very large diffs and very long lists are cut short. */
  fold: boolean;
}

export function plainStyle(): Style {
  return { paint: new Chalk({ level: 0 }), width: Infinity, fold: true };
}

export function styleOf(name: "stdout" | "stderr", verbose: boolean): Style {
  // Chalk knows FORCE_COLOR, but not NO_COLOR.
  const coloured = !process.env.NO_COLOR && (name === "stdout" ? supportsColor : supportsColorStderr);
  return { paint: new Chalk({ level: coloured ? 1 : 0 }), width: widthOf(process[name]) ?? Infinity, fold: !verbose };
}

/** Breaks a line between words only, so that names, paths and flags can still be copied. */
export function wrap(text: string, { width }: Style, first = "", rest = first): string[] {
  if (first.length + text.length <= width) return [first + text];
  const lines: string[] = [];
  let line: string | undefined;
  for (const word of text.split(" ")) {
    if (line === undefined) line = first + word;
    else if (line.length + 1 + word.length <= width) line += ` ${word}`;
    else {
      lines.push(line);
      line = rest + word;
    }
  }
  return [...lines, line ?? first];
}

/** The first few of a list, and how many are left out. */
export function firstOf<T>(items: T[], limit: number, { fold }: Style): { shown: T[]; hidden: number } {
  const shown = fold && items.length > limit + 1 ? items.slice(0, limit) : items;
  return { shown, hidden: items.length - shown.length };
}

/** Blocks of lines with an empty line between them. */
export function paragraphs(blocks: string[][]): string[] {
  return blocks.filter((block) => block.length > 0).flatMap((block, i) => (i === 0 ? block : ["", ...block]));
}
