import { counted } from "../../model/collections.ts";
import type { Result } from "../../model/result.ts";
import { hasDrift, isWorthShowing, outcomeOf } from "./actions.ts";
import { additionLines, changeBlock, changeLine } from "./changes.ts";
import { linesOf, oneLine } from "./escape.ts";
import { keptSecretLines, revisionLines, rollbackText, verbOf } from "./history.ts";
import { statusLines } from "./status.ts";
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

/** What someone who reads only the summary of a long plan must not miss. */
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
