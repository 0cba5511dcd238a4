import type { Log } from "../../operator/log.ts";
import { nameOf } from "../../model/object.ts";
import type { Clock } from "../../system/host.ts";
import { defuse, oneLine } from "./escape.ts";
import { writeErr, writeOut } from "./streams.ts";

/** One line for each entry, on stderr. */
export function logTo(clock: Clock, verbose: boolean): Log {
  return ({ object, reason, message, isRoutine }) => {
    if (isRoutine && !verbose) return;
    const words = [
      new Date(clock.now()).toISOString(),
      object && nameOf(object),
      `${reason}:`,
      message.replaceAll("\n", " "),
    ];
    writeErr(`${defuse(oneLine(words.filter(Boolean).join(" ")))}\n`);
  };
}

export function printLines(lines: string[]): void {
  writeOut(`${defuse(lines.map(oneLine).join("\n"))}\n`);
}
