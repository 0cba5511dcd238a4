// The words for a planned or finished change to one object, and for the totals of a run.
import type { ForegroundColorName } from "chalk";
import { ACTIONS, HOOK_ACTIONS, isPending, type Action, type Change } from "../model/change.ts";
import { counted, groupBy } from "../model/collections.ts";
import { nameOf } from "../model/object.ts";
import type { Result } from "../model/result.ts";
import { diffLines, foldDiff } from "./diff.ts";
import { oneLine } from "./escape.ts";
import { placeOf } from "./problems.ts";
import { noteOf, unverifiedText } from "../model/reason-text.ts";
import { firstOf, wrap, type Style } from "./style.ts";

/** One object of a plan: what will happen to it, why, and its diff. */
export function changeBlock(change: Change, style: Style, verb = "will be"): string[] {
  const { action, id, source } = change;
  const note = noteOf(change);
  const { paint } = style;
  const fate = action === "unchanged" ? "looks unchanged" : `${verb} ${WORDS[action].past}`;
  const comment = (text: string): string[] => wrap(oneLine(text), style, "# ", "#   ");
  return [
    ...comment(`${nameOf(id)} ${fate}`).map((line) => paint.bold[WORDS[action].colour](line)),
    ...(source ? comment(`from ${placeOf(source)}`).map((line) => paint.dim(line)) : []),
    ...(note ? comment(note) : []),
    ...cautions(change, style).flatMap((text) => comment(text).map((line) => paint.yellow(line))),
    ...diffOf(change, style),
  ];
}

/** One object on one line, for progress, prompts and lists. */
export function changeLine(change: Change, tense: "future" | "past", style: Style, extra?: string): string[] {
  const { action, id, unverified } = change;
  const word = tense === "past" ? WORDS[action].past : action;
  const remarks = [
    hasDrift(change) && "drift",
    noteOf(change),
    extra,
    unverified && `unverified: ${unverifiedText(unverified)}`,
  ].filter(Boolean);
  const text = remarks.length > 0 ? `${nameOf(id)} (${remarks.join("; ")})` : nameOf(id);
  return labelled(word, style.paint[WORDS[action].colour], text, style);
}

export function labelled(label: string, colour: (text: string) => string, text: string, style: Style): string[] {
  const column = `  ${label.padEnd(8)} `;
  const lines = wrap(oneLine(text), style, column, " ".repeat(column.length));
  return lines.map((line, i) => (i === 0 ? line.replace(label, colour(label)) : line));
}

export function pathList(paths: string[], style: Style): string {
  const { shown, hidden } = firstOf(paths, 8, style);
  return shown.join(", ") + (hidden > 0 ? ` and ${hidden} more` : "");
}

/** Lists the fields that people added with kubectl to the objects of a plan. */
export function additionLines(changes: Change[], style: Style): string[] {
  const lines = changes.flatMap(({ id, added }) =>
    added ? wrap(oneLine(`${nameOf(id)}: ${pathList(added, style)}`), style, "  ", "    ") : [],
  );
  if (lines.length === 0) return [];
  return [...wrap("Note: someone added these with kubectl. They stay, unless you pass --strict.", style), ...lines];
}

function cautions({ action, cause, fields = [], unverified }: Change, style: Style): string[] {
  const pathsOf = (drift: boolean): string => {
    const paths = fields.filter((field) => field.drift === drift).map((field) => field.path);
    return paths.length > 0 ? ` at ${pathList(paths, style)}` : "";
  };
  const texts: string[] = [];
  if (cause === "drift" && action === "create") texts.push("drift: it was deleted from the cluster");
  else if (cause === "drift" && action === "delete") texts.push("drift: it has come back");
  else if (cause === "drift") texts.push("drift: the cluster changed, the manifest did not");
  if (cause === "both")
    texts.push(`drift: the cluster changed${pathsOf(true)}`, `change: the manifest changed${pathsOf(false)}`);
  if (unverified) texts.push(`unverified: ${unverifiedText(unverified)}`);
  return texts;
}

function diffOf({ action, before, after }: Change, { paint, fold }: Style): string[] {
  if (action === "keep" || action === "unchanged") return [];
  return foldDiff(diffLines(before, after), fold).map(({ sign, text, remark }) => {
    const line = text === "" ? sign.trim() : `${sign} ${text}`;
    if (sign !== " ") return sign === "+" ? paint.green(line) : paint.red(line);
    return remark ? paint.dim(line) : line;
  });
}

export const WORDS: Record<Action, { past: string; colour: ForegroundColorName }> = {
  create: { past: "created", colour: "green" },
  update: { past: "updated", colour: "yellow" },
  adopt: { past: "adopted", colour: "cyan" },
  replace: { past: "replaced", colour: "magenta" },
  delete: { past: "deleted", colour: "red" },
  run: { past: "run", colour: "cyan" },
  record: { past: "recorded", colour: "blue" },
  keep: { past: "kept", colour: "blue" },
  unchanged: { past: "unchanged", colour: "gray" },
};

export function hasDrift({ cause }: Change): boolean {
  return cause === "drift" || cause === "both";
}

/** An unverified object is listed even if it looks unchanged, since that is not certain. */
export function isWorthShowing(change: Change): boolean {
  return change.action !== "unchanged" || change.unverified !== undefined;
}

export function countActions(changes: Change[]): Partial<Record<Action, number>> {
  const groups = groupBy(changes, ({ action }) => action);
  const shown = ACTIONS.filter((action) => groups.has(action) || !HOOK_ACTIONS.includes(action));
  return Object.fromEntries(shown.map((action) => [action, groups.get(action)?.length ?? 0]));
}

/** "2 to create, 5 unchanged", or "2 created, 5 unchanged". */
export function tally(changes: Change[], tense: "future" | "past"): string {
  const counts = countActions(changes);
  const word = (action: Action): string =>
    tense === "past" || action === "unchanged" ? WORDS[action].past : `to ${action}`;
  return ACTIONS.filter((action) => counts[action])
    .map((action) => `${counts[action]} ${word(action)}`)
    .join(", ");
}

/** How the command ended, in one line. Undefined if the run failed before it changed anything. */
export function outcomeOf({ command, changes, problems, rolledBack }: Result): string | undefined {
  const title = command.charAt(0).toUpperCase() + command.slice(1);
  if (command === "render" || command === "status" || command === "history") return undefined;
  if (command === "plan" && changes.some(isPending))
    return `${problems.length > 0 ? "Plan refused. It had" : "Plan:"} ${tally(changes, "future")}.`;
  if (problems.length > 0) {
    if (command === "plan" || changes.every(({ action }) => action === "unchanged")) return undefined;
    const ending = problems.every((problem) => problem.timedOut) ? "timed out" : "failed";
    if (rolledBack) return `${title} ${ending}, and was rolled back. It had: ${tally(changes, "past")}.`;
    return `${title} ${ending}. Done so far: ${tally(changes, "past")}.`;
  }
  if (command === "forget") return `Forget complete: ${counted(changes.length, "object")} no longer managed.`;
  if (changes.length === 0) return "No changes.";
  if (command === "plan") return `No changes: ${tally(changes, "future")}.`;
  if (changes.every(({ action }) => action === "unchanged")) return `No changes: ${tally(changes, "past")}.`;
  return `${title} complete: ${tally(changes, "past")}.`;
}

/** "2 to create, 1 to delete, 5 unchanged", or "No changes". */
export function summaryText(changes: Change[]): string {
  return changes.some(isPending) ? tally(changes, "future") : "No changes";
}
