// A command's whole conversation with the user: progress, prompts, and the result in the chosen format.
import { writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { isPending, type Change } from "../model/change.ts";
import { Failure, messageOf, type Problem } from "../model/errors.ts";
import type { Emit } from "../model/events.ts";
import type { Format, Result } from "../model/result.ts";
import { changeBlock, changeLine, isWorthShowing, tally } from "./changes.ts";
import { defuse, oneLine } from "./escape.ts";
import { resultJson } from "./json.ts";
import { markdownText } from "./markdown.ts";
import { problemLines } from "./problems.ts";
import { createProgress } from "./progress.ts";
import { widthOf, writeErr, writeOut } from "./streams.ts";
import { paragraphs, styleOf, wrap, type Style } from "./style.ts";
import { resultLines } from "./text.ts";

export interface ReporterOptions {
  format: Format;
  verbose: boolean;
  /** Receives the result as markdown, whatever the format. */
  markdownFile?: string;
}

export interface Reporter {
  emit: Emit;
  /** Throws if the markdown file cannot be written, so that this is known before the cluster is changed. */
  prepare: () => void;
  /** Whether someone is there to answer `confirm`. */
  interactive: boolean;
  /** Prints a plan with its diffs, on stderr. */
  showPlan: (changes: Change[]) => void;
  confirm: (question: string, changes: Change[], problems: Problem[]) => Promise<boolean>;
  /** Asks until the answer is one of the choices. Undefined after an empty line or the end of input. */
  choose: <T extends string>(question: string, choices: readonly T[], problems: Problem[]) => Promise<T | undefined>;
  /** Returns the result as printed, which has one more problem if the markdown file could not be written. */
  finish: (result: Result) => Result;
}

export function createReporter({ format, verbose, markdownFile }: ReporterOptions): Reporter {
  const style = styleOf("stderr", verbose);
  const attended = process.stderr.isTTY === true && ["", "0", "false"].includes(process.env.CI ?? "");
  const live = attended && widthOf(process.stderr) !== undefined && process.env.TERM !== "dumb";

  let atParagraphStart = true;
  let finished = false;
  let savesMarkdown = true;
  const print = (lines: string[]): void => {
    writeErr(textOf(lines));
    atParagraphStart = (lines.at(-1) ?? "") === "";
  };
  const startParagraph = (): void => (atParagraphStart ? undefined : print([""]));
  const progress = createProgress({ print, style, live, verbose });

  function brief(changes: Change[], problems: Problem[]): void {
    progress.pause();
    startParagraph();
    print(briefing(changes, problems, style));
    startParagraph();
  }

  async function prompt(question: string): Promise<string> {
    writeErr(`${style.paint.bold(defuse(wrap(oneLine(question), style).join("\n")))} `);
    const answer = await readAnswer();
    print(answer === undefined ? ["", ""] : [""]);
    return answer?.trim().toLowerCase() ?? "";
  }

  const confirm: Reporter["confirm"] = async (question, changes, problems) => {
    brief(changes, problems);
    return /^y(es)?$/.test(await prompt(`${question} [y/N]`));
  };

  const choose: Reporter["choose"] = async (question, choices, problems) => {
    brief([], problems);
    for (;;) {
      const answer = await prompt(`${question} [${choices.join("/")}, or Enter to cancel]`);
      const chosen = choices.find((choice) => choice.startsWith(answer));
      if (answer === "" || chosen) return answer === "" ? undefined : chosen;
    }
  };

  const finish = (given: Result): Result => {
    finished = true;
    progress.pause();
    const unsaved = savesMarkdown ? saveMarkdown(markdownFile, () => markdownText(given)) : [];
    const result = { ...given, problems: [...given.problems, ...unsaved] };
    const output = outputOf(result, format, verbose);
    if (output !== "") {
      startParagraph();
      writeOut(output);
      atParagraphStart = !process.stdout.isTTY;
    }
    if (result.problems.length > 0) {
      startParagraph();
      print(problemLines(result.problems, style));
    }
    return result;
  };

  return {
    // Events from work that is still ending must not be printed below the result.
    emit: (event) => (finished ? undefined : progress.emit(event)),
    prepare() {
      const problems = saveMarkdown(markdownFile, () => "");
      savesMarkdown = problems.length === 0;
      if (!savesMarkdown) throw new Failure(problems);
    },
    interactive: attended && process.stdin.isTTY === true,
    showPlan(changes) {
      progress.pause();
      startParagraph();
      print([...paragraphs(changes.filter(isWorthShowing).map((change) => changeBlock(change, style))), ""]);
    },
    confirm,
    choose,
    finish,
  };
}

function outputOf(result: Result, format: Format, verbose: boolean): string {
  if (result.command === "render" && result.problems.length === 0) return "";
  if (format === "json") return resultJson(result);
  if (format === "markdown") return markdownText(result);
  return textOf(resultLines(result, styleOf("stdout", verbose)));
}

function textOf(lines: string[]): string {
  return lines.length === 0 ? "" : `${defuse(lines.join("\n"))}\n`;
}

function saveMarkdown(file: string | undefined, text: () => string): Problem[] {
  if (file === undefined) return [];
  try {
    writeFileSync(resolve(process.cwd(), file), text());
    return [];
  } catch (error) {
    const message = `The markdown could not be written: ${messageOf(error)}`;
    const next = "Give --markdown-file a path in a folder that exists and may be written to.";
    return [{ source: { file }, message, next }];
  }
}

/**
 * The plan shown above a prompt. Nothing is folded, since the user agrees to all of it. Advice on skipping the prompt
 * is left out.
 */
export function briefing(changes: Change[], problems: Problem[], style: Style): string[] {
  const reasons = problems.map((problem) => ({ ...problem, next: undefined, commands: undefined }));
  return paragraphs([
    changes.filter(isWorthShowing).flatMap((change) => changeLine(change, "future", style)),
    changes.some(isPending) ? wrap(`Plan: ${tally(changes, "future")}.`, style) : [],
    problemLines(reasons, { ...style, fold: false }, "Caution"),
  ]);
}

/** The next line of stdin. Undefined after Ctrl-C, SIGTERM or the end of input. */
export async function readAnswer(): Promise<string | undefined> {
  const { createInterface } = await import("node:readline");
  if (process.stdin.readableEnded) return undefined;
  // The terminal keeps its own line editing, so Ctrl-C is a signal that the rest of the program sees too.
  const lines = createInterface({ input: process.stdin, terminal: false });
  const close = (): void => lines.close();
  process.on("SIGINT", close).on("SIGTERM", close);
  try {
    return await new Promise((resolve) => {
      lines.once("line", resolve);
      for (const ending of ["close", "error"]) lines.once(ending, () => resolve(undefined));
    });
  } finally {
    process.off("SIGINT", close).off("SIGTERM", close);
    close();
  }
}
