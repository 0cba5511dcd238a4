// The output of commands that have no `Result`: manifests, lists and a controller's log.
import { stringifyJson } from "../model/json.ts";
import { nameOf, type KubeObject } from "../model/object.ts";
import type { Format } from "../model/result.ts";
import type { Log } from "../operator/log.ts";
import type { BridgedKind } from "../operator/names.ts";
import type { Clock } from "../system/host.ts";
import { defuse, harmlessJson, oneLine } from "./escape.ts";
import { fenced } from "./markdown.ts";
import { writeErr, writeOut } from "./streams.ts";
import { plainStyle } from "./style.ts";
import { columns } from "./text.ts";
import { yamlLines } from "./yaml.ts";

export function printManifests(objects: KubeObject[], format: Format): void {
  writeOut(manifestsText(objects, format));
}

export function manifestsText(objects: KubeObject[], format: Format): string {
  if (format === "json")
    return `${harmlessJson(stringifyJson({ apiVersion: "v1", kind: "List", items: objects }, 2))}\n`;
  const lines = objects.flatMap((object) => ["---", ...yamlLines(object, "exact").map((line) => line.text)]);
  return `${format === "markdown" ? fenced(lines, "yaml") : lines.join("\n")}\n`;
}

/** A controller's log: one line on stderr for each entry. */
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

export function printKinds(kinds: BridgedKind[]): void {
  const rows = kinds.map(({ typeName, kind, apiVersion }) => [typeName, kind, apiVersion]);
  printLines(columns(["TYPE", "KIND", "APIVERSION"], rows, plainStyle()));
}

export function printLines(lines: string[]): void {
  writeOut(`${defuse(lines.map(oneLine).join("\n"))}\n`);
}
