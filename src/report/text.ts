// A result as text, including the tables of `status` and `history`.
import { ACTIONS } from "../model/change.ts";
import { counted, groupBy } from "../model/collections.ts";
import type { ChartVersion, Revision } from "../model/history.ts";
import { nameOf } from "../model/object.ts";
import type { ObjectStatus, Result, StackSummary } from "../model/result.ts";
import {
  additionLines,
  changeBlock,
  changeLine,
  hasDrift,
  isWorthShowing,
  outcomeOf,
  pathList,
  WORDS,
} from "./changes.ts";
import { linesOf, oneLine } from "./escape.ts";
import { paragraphs, wrap, type Style } from "./style.ts";

/** The result without its problems, which go to stderr. */
export function resultLines(result: Result, style: Style): string[] {
  if (result.command === "history")
    return paragraphs([
      revisionLines(result, style),
      ...result.changes.map((change) => changeBlock(change, style, verbOf(result))),
    ]);
  if (result.command === "status") return paragraphs([statusLines(result, style), valueLines(result.values)]);
  const { changes, values } = result;
  const outcome = outcomeOf(result);
  const summary = outcome === undefined ? [] : wrap(outcome, style).map((line) => style.paint.bold(line));
  if (result.command === "plan") {
    const blocks = changes.filter(isWorthShowing).map((change) => changeBlock(change, style));
    const cautions = planCautions(result).flatMap((text) => wrap(text, style).map((line) => style.paint.yellow(line)));
    return paragraphs([...blocks, additionLines(changes, style), [...cautions, ...summary], valueLines(values)]);
  }
  const notes =
    result.notes === undefined ? [] : ["Notes:", ...linesOf(result.notes).map((line) => `  ${line}`.trimEnd())];
  const kept = changes.filter(({ action }) => action === "keep").flatMap((one) => changeLine(one, "past", style));
  return paragraphs([
    kept.length > 0 ? ["Left in the cluster:", ...kept] : [],
    keptSecretLines(result),
    notes,
    summary,
    valueLines(values),
  ]);
}

/** The warnings printed beside a plan's summary, for readers who skip the diffs. */
export function planCautions({ changes, lastRollback }: Result): string[] {
  const drifted = changes.filter(hasDrift).length;
  const unverified = changes.filter((change) => change.unverified !== undefined).length;
  return [
    ...(lastRollback ? [rollbackText(lastRollback)] : []),
    ...(drifted > 0 ? [`Drift: ${counted(drifted, "object")} changed outside tfk8s.`] : []),
    ...(unverified > 0 ? [`Unverified: ${counted(unverified, "object")} could not be fully checked.`] : []),
  ];
}

function valueLines(values: Record<string, string>): string[] {
  const lines = Object.entries(values).flatMap(([name, value]) => {
    const text = linesOf(value);
    if (text.length === 1) return [`  ${oneLine(name)} = ${text.join("")}`];
    return [`  ${oneLine(name)} =`, ...text.map((line) => `    ${line}`)];
  });
  return lines.length > 0 ? ["Values:", ...lines] : [];
}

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

export function revisionLines({ revisions }: Result, style: Style): string[] {
  if (!revisions) return [];
  if (revisions.length === 0)
    return ["The stack has no history yet. It starts with the next apply that changes something."];
  const hasChart = revisions.some(({ chart }) => chart);
  const rows = revisions.map((one) => {
    const { revision, time, outcome, user, commit = "", chart } = one;
    const cells = [String(revision), time, outcome, user, commit.slice(0, 7)];
    return [...cells, ...(hasChart ? [chartText(chart)] : []), changesText(one)].map(oneLine);
  });
  return columns(
    ["REVISION", "TIME", "OUTCOME", "BY", "COMMIT", ...(hasChart ? ["CHART"] : []), "CHANGES"],
    rows,
    style,
  );
}

function changesText({ summary, summaryIsPlan, rollbackTo, incomplete }: Revision): string {
  const counts = ACTIONS.filter((action) => summary[action]).map(
    (action) => `${summary[action]} ${summaryIsPlan ? `to ${action}` : WORDS[action].past}`,
  );
  const lead = `${rollbackTo === undefined ? "" : `rollback to ${rollbackTo}: `}${summaryIsPlan ? "planned " : ""}`;
  return `${lead}${counts.join(", ") || "none"}${incomplete ? " (not stored)" : ""}`;
}

/** Lists the fields that `--secrets keep` left at their live values. */
export function keptSecretLines({ keptSecrets = [] }: Result): string[] {
  const lines = keptSecrets.flatMap(({ id, fields }) =>
    fields.map((field) => `  ${oneLine(`${nameOf(id)}: ${field}`)}`),
  );
  return lines.length > 0 ? ["These hidden values were left as they are:", ...lines] : [];
}

/** A revision stores the planned changes. Only a run that succeeded is known to have made them all. */
export function verbOf({ revisions }: Result): string {
  return revisions?.[0]?.outcome === "succeeded" ? "was" : "was to be";
}

export function rollbackText({ revision, rollbackTo, user, time }: Revision): string {
  const what = rollbackTo === undefined ? `when revision ${revision} failed` : `to revision ${rollbackTo}`;
  return oneLine(`The stack was rolled back ${what}, by ${user} at ${time}.`);
}
