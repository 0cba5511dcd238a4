import { ACTIONS, type Action, type Change } from "../../model/change.ts";
import { counted } from "../../model/collections.ts";
import { nameOf } from "../../model/object.ts";
import type { Result } from "../../model/result.ts";
import { countActions, hasDrift, isWorthShowing, outcomeOf } from "./actions.ts";
import { additionLines, changeBlock, changeLine } from "./changes.ts";
import { keptSecretLines, revisionLines, rollbackText, verbOf } from "./history.ts";
import { code, fencedWithin, folded, sizeOf } from "./markup.ts";
import { problemLines } from "./problems.ts";
import { statusLines } from "./status.ts";
import { plainStyle } from "./style.ts";
import { planCautions } from "./text.ts";

// GitHub refuses a comment past 65,536 characters. The difference is room for a job's own heading or link.
const LIMIT = 64_000;
const PROBLEMS_LIMIT = 16_000;
const NOTE_LIMIT = 4_000;
const DIFF_LIMIT = 12_000;
const LIST_LIMIT = 16_000;

// What can lose data comes first, so it is the last to go without room.
const ORDER: Action[] = ["delete", "replace", "adopt", "update", "create", "run", "record", "keep", "unchanged"];

/** A pull request comment. It never shows `values`, which may have been read from a Secret. */
export function markdownText(result: Result): string {
  const parts = [...heading(result), ...table(result.changes)];
  if (result.problems.length > 0) {
    const title = result.problems.every((problem) => problem.timedOut) ? "#### Timed out" : "#### Errors";
    parts.push(title, fencedWithin(problemLines(result.problems, plainStyle()), "text", PROBLEMS_LIMIT));
  }
  const additions = result.command === "plan" ? additionLines(result.changes, plainStyle()) : [];
  for (const lines of [additions, keptSecretLines(result)])
    if (lines.length > 0) parts.push(fencedWithin(lines, "text", NOTE_LIMIT));
  return `${[...parts, ...body(result, LIMIT - sizeOf(parts.join("\n\n")))].join("\n\n")}\n`;
}

function heading(result: Result): string[] {
  const { command, stack, server } = result;
  const outcome = outcomeOf(result);
  const parts = [`### tfk8s ${command}`];
  // As a block of HTML, the line is not read as markdown at all.
  if (stack) {
    const where = server === undefined ? "" : ` on ${code(server)}`;
    parts.push(`<p>Stack ${code(stack.name)} in namespace ${code(stack.namespace)}${where}</p>`);
  }
  if (outcome !== undefined) parts.push(`**${outcome}**`);
  // It names a user, so it must not be read as markdown.
  const rollback = result.lastRollback ? [`<p>${code(rollbackText(result.lastRollback))}</p>`] : [];
  return command === "plan" ? [...parts, ...planCautions({ ...result, lastRollback: undefined }), ...rollback] : parts;
}

function table(changes: Change[]): string[] {
  if (changes.length === 0) return [];
  const counts = countActions(changes);
  const shown = ACTIONS.filter((action) => action in counts);
  const row = (cell: (action: Action) => string | number): string => `| ${shown.map(cell).join(" | ")} |`;
  return [[row((action) => action), row(() => "--:"), row((action) => counts[action] ?? 0)].join("\n")];
}

function body(result: Result, room: number): string[] {
  const status = statusLines(result, plainStyle());
  if (status.length > 0) return [fencedWithin(status, "text", room)];
  const changes = result.changes.filter(isWorthShowing);
  changes.sort((a, b) => ORDER.indexOf(a.action) - ORDER.indexOf(b.action));
  if (result.command === "plan") return diffs(changes, room);
  if (result.revisions) {
    const revisions = fencedWithin(revisionLines(result, plainStyle()), "text", room);
    return [revisions, ...diffs(changes, room - sizeOf(revisions) - 2, verbOf(result))];
  }
  return changes.length > 0 ? [list(counted(changes.length, "object"), changes, "past", room)] : [];
}

function diffs(changes: Change[], room: number, verb?: string): string[] {
  const style = plainStyle();
  const lineSizes = changes.map((change) => sizeOf(changeLine(change, "future", style).join("")) + 1);
  let listSize = lineSizes.reduce((sum, size) => sum + size, 500);
  const parts: string[] = [];
  for (const [i, change] of changes.entries()) {
    const part = folded(titleOf(change), fencedWithin(changeBlock(change, style, verb), "diff", DIFF_LIMIT));
    listSize -= lineSizes[i] ?? 0;
    if (sizeOf(part) + Math.min(listSize, LIST_LIMIT) > room) break;
    room -= sizeOf(part) + 2;
    parts.push(part);
  }
  const rest = changes.slice(parts.length);
  if (rest.length === 0) return parts;
  return [...parts, list(`${counted(rest.length, "more object")}, with no room for diffs`, rest, "future", room)];
}

function titleOf(change: Change): string {
  const remarks = [change.hook, hasDrift(change) && "drift", change.unverified && "unverified"]
    .filter(Boolean)
    .join(", ");

  return `<b>${change.action}</b> ${code(nameOf(change.id))}${remarks && ` (${remarks})`}`;
}

function list(title: string, changes: Change[], tense: "future" | "past", room: number): string {
  const style = plainStyle();
  const lines = changes.flatMap((change) => {
    const note = [change.note, change.readiness].filter(Boolean).join("; ") || undefined;
    return changeLine({ ...change, note }, tense, style);
  });
  return folded(title, fencedWithin(lines, "text", room - 200));
}
