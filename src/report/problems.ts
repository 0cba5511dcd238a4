// Errors and timeouts as text: the object, its file, the cause and the next step.
import { adviceText } from "../model/advice.ts";
import { counted, groupBy } from "../model/collections.ts";
import type { Problem, Source } from "../model/errors.ts";
import { nameOf } from "../model/object.ts";
import { defuse, linesOf, oneLine, shorten } from "./escape.ts";
import { firstOf, paragraphs, plainStyle, wrap, type Style } from "./style.ts";

const MOST_CAUSES = 10;
const MOST_OBJECTS = 10;
const MOST_DIAGNOSES = 3;
const LONGEST_LINE = 2000;

/** The word that starts a problem. It is empty where another program prints its own. */
type ProblemLabel = "Error" | "Caution" | "";

type ProblemGroup = [Problem, ...Problem[]];

export function placeOf({ file, line }: Source): string {
  return line === undefined ? file : `${file}:${line}`;
}

/**
 * Many problems can share one suggested command, whose length grows with their number. A long command is kept only on
 * the first of them.
 */
export function withLongCommandsOnce(problems: Problem[]): Problem[] {
  const seen = new Set<string>();
  return problems.map((problem) => {
    const command = problem.commands?.join("\n") ?? "";
    if (seen.has(command)) return { ...problem, commands: undefined };
    if (command.length > LONGEST_LINE) seen.add(command);
    return problem;
  });
}

/** Groups problems that have the same message. Advice that consecutive groups share is printed once. */
export function problemLines(
  problems: Problem[],
  style: Style,
  label: ProblemLabel = "Error",
  firstLabel = label,
): string[] {
  const causes = [
    ...groupBy(withLongCommandsOnce(problems), (one) => JSON.stringify([one.timedOut, one.message, one.next])).values(),
  ];
  // Failures go first, so that many timeouts cannot hide the failure that caused them.
  causes.sort(([a], [b]) => Number(a.timedOut ?? false) - Number(b.timedOut ?? false));
  const { shown } = firstOf(causes, MOST_CAUSES, style);
  const advice = shown.map((cause) => adviceLines(cause, style));
  const blocks = shown.map((cause, i) => {
    const own = advice[i] ?? [];
    return [
      ...causeLines(cause, style, i === 0 ? firstLabel : label),
      ...(own.join("\n") === advice[i + 1]?.join("\n") ? [] : own),
    ];
  });
  const hidden = causes.slice(shown.length).flat().length;
  const rest = hidden > 0 ? wrap(`... and ${counted(hidden, "more problem")} (--verbose shows them)`, style) : [];
  return paragraphs([...blocks, rest]);
}

function causeLines(cause: ProblemGroup, style: Style, label: ProblemLabel): string[] {
  const [first] = cause;
  const word = first.aside ? "Note" : first.timedOut ? "Timed out" : label;
  const colour = style.paint.bold[first.aside || first.timedOut || label === "Caution" ? "yellow" : "red"];
  const titled = (text: string): string[] => withLabel(word, colour, text, style);
  const [opening = "", ...more] = textLines(first.message, style);
  const indented = (lines: string[]): string[] => lines.flatMap((line) => wrap(line, style, "  "));

  const subject = subjectOf(first);
  if (cause.length === 1 && subject !== "")
    return [...titled(subject), ...indented([opening, ...more]), ...detailLines(first, "    ", style)];
  return [...titled(opening), ...indented(more), ...memberLines(cause, style)];
}

/** Wraps `Label: text`, and paints the label. */
export function withLabel(word: string, paint: (text: string) => string, text: string, style: Style): string[] {
  if (word === "") return wrap(text, style, "", "  ");
  const label = `${word}:`;
  const [first = "", ...rest] = wrap(`${label} ${text}`, style, "", "  ");
  return [first.replace(label, paint(label)), ...rest];
}

function memberLines(cause: ProblemGroup, style: Style): string[] {
  const { shown, hidden } = firstOf(cause, MOST_OBJECTS, style);
  const diagnosed = firstOf(shown, MOST_DIAGNOSES, style).shown;
  const lines = shown.flatMap((problem) => {
    const subject = subjectOf(problem);
    if (subject === "") return detailLines(problem, "    ", style);
    const details = diagnosed.includes(problem) ? detailLines(problem, "      ", style) : [];
    return [...wrap(subject, style, "    ", "      "), ...details];
  });
  return hidden > 0 ? [...lines, `    ... and ${hidden} more (--verbose shows them)`] : lines;
}

function subjectOf({ object, source }: Problem): string {
  if (object && source) return oneLine(`${nameOf(object)} (${placeOf(source)})`);
  return oneLine(object ? nameOf(object) : source ? placeOf(source) : "");
}

function detailLines({ details = [] }: Problem, indent: string, style: Style): string[] {
  return details
    .flatMap((detail) => textLines(detail, style))
    .flatMap((line) => {
      const text = line.trimStart();
      const lead = indent + line.slice(0, line.length - text.length);
      return text === "" ? [""] : wrap(text, style, lead, `${lead}  `);
    });
}

function adviceLines(cause: ProblemGroup, style: Style): string[] {
  const { next } = cause[0];
  const commands = new Set(cause.flatMap(({ commands = [] }) => commands.map(oneLine)));
  const { shown } = firstOf([...commands], MOST_OBJECTS, style);
  const sentence = next === undefined ? [] : linesOf(adviceText(next)).flatMap((line) => wrap(line, style, "  "));
  return [...sentence, ...shown.map((command) => `    ${style.paint.bold(command)}`)];
}

function textLines(text: string, { fold }: Style): string[] {
  return linesOf(text).map((line) => (fold ? shorten(line, LONGEST_LINE) : line));
}

/** Problems for another program, such as Terraform, to show: no colour, no wrapping and no final newline. */
export function problemText(problems: Problem[], label: ProblemLabel = "Error", firstLabel = label): string {
  return defuse(problemLines(problems, plainStyle(), label, firstLabel).join("\n"));
}
