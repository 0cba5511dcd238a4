import type { Flag, FlagGroup, Flags } from "./flags.ts";

/** One command line, parsed. */
export interface Call {
  definition: Definition;
  operands: string[];
  flags: Flags;
  /** The flags that were typed, as opposed to defaults and variables. */
  typed: { flag: Flag; values: string[] }[];
}

/** A command. Help, parsing and completions are all made from these definitions. */
export interface Definition {
  /** A subcommand's name has two words: `bridge run`. */
  name: string;
  alias?: string;
  /** In commander's notation: `[OBJECT...]`. */
  operands?: { usage: string; help: string; choices?: readonly string[] };
  summary: string;
  description: string;
  groups: FlagGroup[];
  examples: string[];
  /**
   * Loads the command's code on demand, so that `--help` starts fast. `run` returns the exit code. Absent if the
   * command has subcommands.
   */
  load?: () => Promise<{ run: (call: Call) => Promise<number> | number }>;
}
