import type { Call, Definition } from "../command/definition.ts";
import { longName, shortName, takesValue, type Flag } from "../command/flags.ts";
import type { Problem } from "../model/errors.ts";
import { nearest } from "../model/suggest.ts";
import { createReporter } from "../report/reporter.ts";
import { COMMAND_HABITS, FLAG_HABITS, nameIn } from "./habits.ts";

const COMMANDS = ["plan", "apply", "destroy", "forget", "status", "render", "history", "rollback"] as const;

/** Reports a command line that could not be parsed, in the form that every other error has. */
export function reportMistake(definitions: Definition[], mistake: string, call: Call | undefined): number {
  createReporter({ format: call?.flags.output ?? "text", verbose: false }).finish({
    command: COMMANDS.find((known) => known === call?.definition.name) ?? "render",
    changes: [],
    values: {},
    problems: [explainMistake(definitions, mistake, call?.definition)],
  });
  return 1;
}

export function explainMistake(
  definitions: Definition[],
  mistake: string,
  definition: Definition | undefined,
): Problem {
  const [said = "", suggestion] = mistake.replace(/^error: /, "").split(/\n\((?=Did you mean)/);
  const problem = (message: string, hint = suggestion?.slice(0, -1)): Problem => ({
    message: message.charAt(0).toUpperCase() + message.slice(1).replace(/(?<![.?])$/, "."),
    next: `${hint ? `${hint} ` : ""}See tfk8s ${definition ? `${definition.name} ` : ""}--help.`,
  });

  const [, wrong, choices] = /^command-argument value '(.*)' is invalid .* Allowed choices are (.*)/s.exec(said) ?? [];
  if (choices !== undefined) return problem(`'${wrong}' is not one of ${choices}`);
  const [, what, word] = /^unknown (option|command) '(.*)'$/s.exec(said) ?? [];
  if (word === undefined) {
    const takesPaths = definition && !definition.operands && find(definition, "-f");
    return said.startsWith("too many arguments") && takesPaths
      ? problem(said, "Give each file or folder with its own -f, and quote a value that has spaces.")
      : problem(said);
  }
  // Text attached to a short flag is its value, as in -pSECRET, and is not printed.
  const name = /^-[^-]/.exec(word)?.[0] ?? nameIn(word);
  if (what === "command") return problem(`Unknown command '${name}'`, COMMAND_HABITS.get(name));
  const own = definition && find(definition, name);
  if (own && !takesValue(own)) return problem(`${name} takes no value`, "");
  return problem(
    `Unknown option '${name}'`,
    FLAG_HABITS.get(name) ?? whereFlagBelongs(definitions, name, definition) ?? guess(name, definition),
  );
}

/** The nearest known flag. Commander suggests none for a flag that is written with "=". */
function guess(name: string, definition: Definition | undefined): string | undefined {
  const known = definition?.groups.flatMap(({ flags }) => flags.map((flag) => longName(flag).slice(2))) ?? [];
  const meant = name.startsWith("--") ? nearest(name.slice(2), known) : undefined;
  return meant && `Did you mean --${meant}?`;
}

/** Names the commands that have this flag, if any does. */
function whereFlagBelongs(
  definitions: Definition[],
  name: string,
  definition: Definition | undefined,
): string | undefined {
  const homes = definitions.filter((other) => find(other, name)).map((other) => other.name);
  if (homes.length === 0) return undefined;
  return definition ? `It is a flag of ${new Intl.ListFormat("en-GB").format(homes)}.` : "Put it after the command.";
}

function find({ groups }: Definition, name: string): Flag | undefined {
  return groups.flatMap(({ flags }) => flags).find((flag) => [longName(flag), shortName(flag)].includes(name));
}
