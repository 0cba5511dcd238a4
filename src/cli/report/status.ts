import { counted, groupBy } from "../../model/collections.ts";
import type { ChartVersion } from "../../model/history.ts";
import { nameOf } from "../../model/object.ts";
import type { ObjectStatus, Result, StackSummary } from "../../model/result.ts";
import { pathList } from "./changes.ts";
import { oneLine } from "./escape.ts";
import { paragraphs, wrap, type Style } from "./style.ts";

export const STATE_COLOURS = {
  ready: "green",
  applied: "cyan",
  paused: "yellow",
  waiting: "yellow",
  failed: "red",
  missing: "red",
  unknown: "yellow",
} as const;

export function statusLines({ objects, stacks, chart }: Result, style: Style): string[] {
  const chartLine = chart ? [oneLine(`Chart: ${chartText(chart)}`)] : [];
  if (objects) return paragraphs([chartLine, objectTable(objects, style), wrap(statusSummary(objects), style)]);
  if (stacks) return stacks.length > 0 ? stackTable(stacks, style) : ["No stacks were found."];
  return [];
}

export function statusSummary(objects: ObjectStatus[]): string {
  const states = [...groupBy(objects, ({ state }) => state)].map(([state, group]) => `${group.length} ${state}`);
  const drifted = objects.filter(({ drift }) => drift.length > 0).length;
  if (objects.length === 0) return "The stack has no objects.";
  return `${counted(objects.length, "object")}: ${states.join(", ")}${drifted > 0 ? `; ${drifted} with drift` : ""}.`;
}

// Reasons and drift go below their object, since names alone can fill a terminal's width.
function objectTable(objects: ObjectStatus[], style: Style): string[] {
  if (objects.length === 0) return [];
  const below = (text: string): string[] => wrap(oneLine(text), style, " ".repeat(11), " ".repeat(13));
  const rows = objects.flatMap(({ id, state, reason, drift, added = [] }) => {
    const drifted = drift.length > 0 ? below(`drift: ${pathList(drift, style)}`) : [];
    return [
      `${style.paint[STATE_COLOURS[state]](state.padEnd(7))}  ${oneLine(nameOf(id))}`,
      ...(reason === "" ? [] : below(reason)),
      ...drifted.map((line) => style.paint.yellow(line)),
      ...(added.length > 0 ? below(`note: someone added ${pathList(added, style)}`) : []),
    ];
  });
  return [style.paint.bold("STATE    OBJECT"), ...rows];
}

function stackTable(stacks: StackSummary[], style: Style): string[] {
  const hasChart = stacks.some(({ lastRun }) => lastRun?.chart);
  const heading = ["STACK", "NAMESPACE", "OBJECTS", "LOCKED", "LAST RUN", ...(hasChart ? ["CHART"] : [])];
  const rows = stacks.map(({ name, namespace, objects, locked, lastRun }) => {
    const cells = [name, namespace, String(objects), locked ? "yes" : "no", lastRun?.outcome ?? "-"];
    return [...cells, ...(hasChart ? [chartText(lastRun?.chart)] : [])].map(oneLine);
  });
  return columns(heading, rows, style);
}

/** `redis-20.1.0`, as Helm writes it. */
export function chartText(chart: ChartVersion | undefined): string {
  return chart ? `${chart.name}-${chart.version}` : "-";
}

export function columns(heading: string[], rows: string[][], style: Style): string[] {
  const widths = heading.map((title, i) =>
    rows.reduce((most, row) => Math.max(most, row[i]?.length ?? 0), title.length),
  );
  const line = (row: string[]): string =>
    row
      .map((cell, i) => cell.padEnd(widths[i] ?? 0))
      .join("  ")
      .trimEnd();
  return [style.paint.bold(line(heading)), ...rows.map(line)];
}
