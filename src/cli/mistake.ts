import { createReporter } from "../report/reporter.ts";
import type { Call } from "./definitions.ts";

const COMMANDS = ["plan", "apply", "destroy", "forget", "status", "render"] as const;

/** Reports a command line that could not be parsed, in the form that every other error has. */
export function reportMistake(mistake: string, call: Call | undefined): number {
  const [said = "", suggestion] = mistake.replace(/^error: /, "").split(/\n\((?=Did you mean)/);
  // What follows the "=" of a mistyped flag may well be a secret.
  const cause = said.replace(/^(unknown (?:option|command) '[^=]*)=.*'$/s, "$1'").replace(/\.?$/, ".");
  const name = call?.definition.name;
  const takesPaths =
    cause.startsWith("too many arguments") && name !== undefined && ["apply", "plan", "render"].includes(name);
  const hint = takesPaths ? "Give each file or folder with its own -f." : suggestion?.slice(0, -1);
  const next = `${hint ? `${hint} ` : ""}See tfk8s ${name ? `${name} ` : ""}--help.`;
  const command = COMMANDS.find((known) => known === name);
  createReporter({ format: call?.flags.output ?? "text", verbose: false }).finish({
    command: command ?? "render",
    changes: [],
    values: {},
    problems: [{ message: cause.charAt(0).toUpperCase() + cause.slice(1), next }],
  });
  return 1;
}
