// Hints for the commands and flags that people type out of habit from kubectl, Helm and Terraform.
import { existsSync } from "node:fs";
import { dirname, resolve } from "node:path";
import type { Call } from "../command/definition.ts";
import { longName, type Flag } from "../command/flags.ts";

export const COMMAND_HABITS = new Map([
  ...["delete", "uninstall", "rm"].map((word) => [word, "Did you mean destroy?"] as const),
  ...["install", "upgrade", "deploy", "create"].map((word) => [word, "Did you mean apply?"] as const),
  ...["list", "ls", "get"].map((word) => [word, "Did you mean status?"] as const),
  ["undo", "Did you mean rollback?"],
  ["template", "Did you mean render?"],
  ["version", "Did you mean --version?"],
]);

export const FLAG_HABITS = new Map([
  ["--atomic", "Did you mean --rollback-on-failure?"],
  ["--history-max", "Did you mean --history?"],
  ["--auto-approve", "Did you mean --yes?"],
  ["--ca-file", "Did you mean --chart-ca-file?"],
  ["--chart-password", "Set TFK8S_CHART_PASSWORD, since others can read a program's arguments."],
  ["--dry-run", "To see what apply would do, run tfk8s plan."],
  ["--force", "There is no blanket switch: a refusal names the flag that it needs."],
  ["--no-color", "Set NO_COLOR=1."],
  ["--prune", "Apply prunes unless you pass --no-prune."],
  ["--repo", "Did you mean --chart-repo?"],
  ["--set-json", "Put the value in a file for --values."],
  ["--set-literal", "Use --set-string, with a backslash before each comma and backslash."],
  ["--wait", "Apply waits unless you pass --no-wait."],
]);

/**
 * Reports two mistakes that commander would accept. Terraform's `-no-color` would parse as the namespace "o-color", and
 * in `--inventory $UNSET --no-prune` the switch would be taken for the file.
 */
export function misparsedFlagIn(args: string[], flags: Flag[]): string | undefined {
  const names = new Set(flags.map(longName));
  const isKnown = (word: string): boolean => names.has(word) || FLAG_HABITS.has(word);
  for (const [i, word] of args.entries()) {
    const doubled = `-${nameIn(word)}`;
    if (isKnown(doubled))
      return `Unknown option '${nameIn(word)}'. ${FLAG_HABITS.get(doubled) ?? `Did you mean ${doubled}?`}`;
    const needsValue = flags.some(({ usage }) => usage.endsWith(">") && usage.split(/,? /).includes(word));
    if (needsValue && word.startsWith("-") && names.has(nameIn(args[i + 1] ?? ""))) return `${word} has no value.`;
  }
  return undefined;
}

/** Reports `destroy --from-tfstate deploy/web`, where the object would be taken for the state's path. */
export function swallowedObject({ definition, operands, flags: { fromTfstate: path } }: Call): string | undefined {
  if (!definition.operands || operands.length > 0 || typeof path !== "string") return undefined;
  if (!/^\w[\w.]*\/[\w./:-]+$/.test(path) || existsSync(resolve(process.cwd(), dirname(path)))) return undefined;
  return `There is no path ${path} for --from-tfstate. If that is an object, put it before the flags.`;
}

/** A flag without its `=VALUE`, since the value may be a secret. */
export function nameIn(word: string): string {
  return word.replace(/=.*/s, "");
}
