// A result as a pull request comment.
import { ACTIONS, type Action, type Change } from "../model/change.ts";
import { counted } from "../model/collections.ts";
import { nameOf } from "../model/object.ts";
import type { Result } from "../model/result.ts";
import {
  additionLines,
  changeBlock,
  changeLine,
  countActions,
  hasDrift,
  isWorthShowing,
  outcomeOf,
} from "./changes.ts";
import { defuse, oneLine, shorten } from "./escape.ts";
import { problemLines } from "./problems.ts";
import { plainStyle } from "./style.ts";
import { keptSecretLines, planCautions, revisionLines, rollbackText, statusLines, verbOf } from "./text.ts";

// GitHub refuses a comment past 65,536 characters. The difference is room for a job's own heading or link.
const LIMIT = 64_000;
const PROBLEMS_LIMIT = 16_000;
const NOTE_LIMIT = 4_000;
const DIFF_LIMIT = 12_000;
const LIST_LIMIT = 16_000;

// Actions that can lose data come first, so they are the last to be cut for lack of room.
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
  // GitHub does not parse markdown inside a block of HTML.
  if (stack) {
    const where = server === undefined ? "" : ` on ${code(server)}`;
    parts.push(`<p>Stack ${code(stack.name)} in namespace ${code(stack.namespace)}${where}</p>`);
  }
  if (outcome !== undefined) parts.push(`**${outcome}**`);
  // The text contains a user name, which must not be parsed as markdown.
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
  const lines = changes.flatMap((change) => changeLine(change, tense, style, change.readiness));
  return folded(title, fencedWithin(lines, "text", room - 200));
}

// Untrusted text enters markdown only as code, where links, images, HTML and @mentions have no effect.

/**
 * A code block. A line that would close it is indented by four spaces: a longer fence would not do, as GitHub counts
 * only 255 backticks. The lines must be free of control characters.
 */
export function fenced(lines: string[], language: string): string {
  const body = lines.map((line) => line.replace(/^ {0,3}(?=```)/, "    ")).join("\n");
  return `\`\`\`${language}\n${defuse(body)}\n\`\`\``;
}

export function code(text: string): string {
  const entities = shorten(oneLine(text), 400).replace(/[!-,:-@[-`{-~]/g, (sign) => `&#${sign.charCodeAt(0)};`);
  return `<code>${entities}</code>`;
}

export function folded(summary: string, body: string): string {
  return `<details><summary>${summary}</summary>\n\n${body}\n\n</details>`;
}

/** The size in bytes. That is never less than the number of characters, however a site counts those. */
export function sizeOf(text: string): number {
  return Buffer.byteLength(text);
}

/** A code block of at most `limit` bytes, whose last line says how much is left out. */
export function fencedWithin(lines: string[], language: string, limit: number): string {
  const kept: string[] = [];
  let room = limit - 100;
  for (const line of lines) {
    const short = shorten(line, 2000);
    if ((room -= sizeOf(defuse(short)) + (short.includes("```") ? 5 : 1)) < 0) break;
    kept.push(short);
  }
  if (kept.length < lines.length) kept.push(`... and ${lines.length - kept.length} more, with no room here`);
  return fenced(kept, language);
}
