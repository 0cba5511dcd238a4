import type { Log } from "../../operator/log.ts";
import { nameOf } from "../../model/object.ts";
import type { Kind } from "../../operator/names.ts";
import type { Clock } from "../../system/host.ts";
import { defuse, oneLine } from "./escape.ts";
import { columns } from "./status.ts";
import { writeErr, writeOut } from "./streams.ts";
import { plainStyle } from "./style.ts";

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

export function printKinds(kinds: Kind[]): void {
  const rows = kinds.map(({ typeName, kind, apiVersion }) => [typeName, kind, apiVersion]);
  printLines(columns(["TYPE", "KIND", "APIVERSION"], rows, plainStyle()));
}

export function printLines(lines: string[]): void {
  writeOut(`${defuse(lines.map(oneLine).join("\n"))}\n`);
}
