// Parses the command line and the TFK8S_ variables with commander, and prints help.
import { Argument, Command, CommanderError, Help, Option, type HelpConfiguration } from "commander";
import { distance } from "fastest-levenshtein";
import { version } from "../../package.json";
import type { Call, Definition } from "../command/definition.ts";
import {
  longName,
  shortName,
  takesValue,
  variableOf,
  type Flag,
  type FlagGroup,
  type Flags,
} from "../command/flags.ts";
import { terminalWidth, writeErr, writeOut } from "../report/streams.ts";
import { misparsedFlagIn, swallowedObject } from "./habits.ts";

export type Parsed = { call: Call } | { exitCode: number } | { mistake: string; call?: Call };

const EXAMPLES = ["tfk8s plan -f k8s/ --from-tfstate", "tfk8s apply -f k8s/ --from-tfstate"];

/**
 * Prints help and the version itself, and then returns an exit code. Otherwise it returns the call to run, or the
 * mistake to report.
 */
export function parseCommandLine(
  definitions: Definition[],
  args: string[],
  env: NodeJS.ProcessEnv = process.env,
): Parsed {
  const program = new Command("tfk8s")
    .description("Applies Kubernetes manifests with credentials and values from Terraform.")
    .usage("<command> [options]")
    .version(version, "-V, --version", "print the version")
    // Otherwise `apply --version 1.2` would print tfk8s's version and exit 0, as if it had applied.
    .enablePositionalOptions()
    .helpOption("-h, --help", "print this help")
    .helpCommand("help [COMMAND]", "print a command's help")
    .addHelpText("after", () => helpFooter([], EXAMPLES, terminalWidth()))
    .configureHelp(HELP)
    .configureOutput({
      writeOut,
      writeErr,
      outputError: () => undefined,
      getOutHelpWidth: terminalWidth,
      getErrHelpWidth: terminalWidth,
    })
    .exitOverride();

  const commands = definitions.map((definition) => define(program, definition));
  let chosen: Defined | undefined;
  let mistake: string | undefined;
  for (const parent of [program, ...program.commands])
    parent.hook("preSubcommand", (_, command) => void (chosen = commands.find((one) => one.command === command)));
  const [verb, topic = "help", subtopic] = args;
  const isKnown = topic === "help" || definitions.some(({ name, alias }) => topic === name || topic === alias);
  try {
    // `help TYPO` is parsed as `TYPO`, to get commander's suggestion.
    const isNested = subtopic !== undefined && definitions.some(({ name, load }) => name === topic && !load);
    const words = verb !== "help" ? args : !isKnown ? [topic] : isNested ? [topic, verb, subtopic] : args;
    program.parse(words, { from: "user" });
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    if (error.exitCode === 0 || error.code === "commander.help") return { exitCode: error.exitCode };
    mistake = error.message;
  }
  if (!chosen) return mistake === undefined ? { exitCode: 0 } : { mistake };
  const { call, mistakes } = readCall(chosen, env);
  const everyFlag = commands.flatMap(({ options }) => [...options.keys()]);
  mistake = misparsedFlagIn(args, [...chosen.options.keys()]) ?? swallowedObject(call) ?? mistake ?? mistakes[0];
  if (chosen.options.size > 0) mistake ??= misspeltIn(env, everyFlag);
  return mistake === undefined ? { call } : { mistake, call };
}

interface Defined {
  definition: Definition;
  command: Command;
  options: Map<Flag, Option>;
}

function define(program: Command, definition: Definition): Defined {
  const { name, alias, operands, summary, description, groups, examples } = definition;
  const [own = name, outer] = name.split(" ").reverse();
  const parent = program.commands.find((one) => one.name() === outer) ?? program;
  const command = parent.command(own).summary(summary).description(description);
  command.addHelpText("after", () => helpFooter(groups, examples, terminalWidth()));
  if (alias) command.alias(alias);
  if (operands) {
    const argument = new Argument(operands.usage, operands.help);
    command.addArgument(operands.choices ? argument.choices(operands.choices) : argument);
  }
  const options = new Map<Flag, Option>();
  for (const group of groups) {
    for (const flag of group.flags) {
      const option = optionOf(flag, command).helpGroup(`${group.title}:`);
      options.set(flag, option);
      command.addOption(option.hideHelp(group.hidden === true));
    }
  }
  if (definition.load) command.action(() => undefined);
  else command.usage("<command> [options]").helpCommand("help [COMMAND]", "print a command's help");
  return { definition, command, options };
}

function optionOf(flag: Flag, command: Command): Option {
  const option = new Option(flag.usage, flag.help);
  if (flag.default) option.default(flag.default, flag.default);
  if (!option.required) return option;
  return option.argParser((given: string, earlier: string | string[] | undefined) => {
    // As in kubectl, `-n=shop` is `-n shop`.
    const value = shortName(flag) ? given.replace(/^=/, "") : given;
    if (flag.choices && !flag.choices.includes(value))
      command.error(`${longName(flag)} must be one of ${flag.choices.join(", ")}.`);
    if (flag.once && earlier !== undefined) command.error(`${longName(flag)} can be given only once.`);
    return flag.many ? [earlier ?? [], value].flat() : value;
  });
}

function readCall(
  { definition, command, options }: Defined,
  env: NodeJS.ProcessEnv,
): { call: Call; mistakes: string[] } {
  const typed = [...options]
    .filter(([, option]) => command.getOptionValueSource(option.attributeName()) === "cli")
    .map(([flag, option]) => {
      const values = [command.getOptionValue(option.attributeName()) as unknown].flat();
      return { flag, values: values.filter((value) => typeof value === "string") };
    });
  const typedFlags = typed.map(({ flag }) => flag);
  const mistakes: string[] = [];
  for (const [flag, option] of options) {
    const setting = settingOf(flag, typedFlags, env);
    if (typeof setting === "object") mistakes.push(setting.mistake);
    else if (setting !== undefined) command.setOptionValue(option.attributeName(), option.negate ? false : setting);
  }
  return { call: { definition, operands: command.args, flags: command.opts<Flags>(), typed }, mistakes };
}

const ON = /^(1|true|yes|on)$/i;
const OFF = /^(|0|false|no|off)$/i;

/**
 * The value of a flag's `TFK8S_` variable: `true` for a switch that is on, and undefined if the variable does not
 * apply.
 */
export function settingOf(
  flag: Flag,
  typed: Flag[],
  env: NodeJS.ProcessEnv,
): string | true | undefined | { mistake: string } {
  const variable = variableOf(flag);
  const value = env[variable];
  if (!flag.env || value === undefined) return undefined;
  if (typed.some((other) => other === flag || flag.yieldsTo?.includes(longName(other)))) return undefined;

  if (!takesValue(flag)) {
    if (OFF.test(value.trim())) return undefined;
    return ON.test(value.trim()) || { mistake: `${variable} must be true or false.` };
  }
  // A missing CI secret or variable arrives empty, and must not select the default cluster or stack.
  if (value === "")
    return { mistake: `${longName(flag)} is empty, as set by ${variable}. Give it a value, or unset it.` };
  if (flag.choices && !flag.choices.includes(value))
    return { mistake: `${variable} must be one of ${flag.choices.join(", ")}.` };
  if (flag.usage.endsWith("[PATH]") && ON.test(value))
    return { mistake: `${variable} takes a path, such as "." for this folder.` };
  return value;
}

/**
 * Reports a `TFK8S_` variable that is nearly a known one. Ignoring it would silently select the default cluster,
 * namespace or stack.
 */
export function misspeltIn(env: NodeJS.ProcessEnv, flags: Flag[]): string | undefined {
  const known = flags.map(variableOf);
  const settable = flags.filter((flag) => flag.env).map(variableOf);
  for (const name of Object.keys(env)) {
    if (!name.startsWith("TFK8S_") || name.startsWith("TFK8S_VAR_") || known.includes(name)) continue;
    const meant = settable.find((variable) => distance(name.toUpperCase(), variable) <= 2);
    if (meant) return `There is no variable ${name}. Did you mean ${meant}?`;
  }
  return undefined;
}

const NARROWEST_COLUMN = 40;

export const HELP: HelpConfiguration = {
  minWidthToWrap: 1,
  subcommandTerm: (command) => [command.name(), ...command.aliases()].join(", "),
  argumentDescription: ({ description }) => description,
  optionDescription: ({ description, defaultValueDescription: value }) =>
    value === undefined ? description : `${description} (default: ${value})`,

  /** Where two columns do not fit, the description goes below its term. */
  formatItem(term, termWidth, description, helper) {
    const width = helper.helpWidth ?? 80;
    if (width - termWidth - 4 >= NARROWEST_COLUMN)
      return Help.prototype.formatItem.call(helper, term, termWidth, description, helper);
    return `  ${term}\n${indented(description, 6, width)}`;
  },
};

/** Examples are never wrapped, so that they can be copied. */
export function helpFooter(groups: FlagGroup[], examples: string[], width: number): string {
  const flags = groups.flatMap((group) => (group.hidden ? [] : group.flags));
  const variables = flags.filter((flag) => flag.env).map(variableOf);
  const environment = `Variables that stand for flags:\n${indented(variables.join(", "), 2, width)}\n\n`;
  return `\n${variables.length > 0 ? environment : ""}Examples:\n${examples.map((line) => `  ${line}`).join("\n")}`;
}

function indented(text: string, indent: number, width: number): string {
  const help = Object.assign(new Help(), HELP);
  return help.boxWrap(text, width - indent).replace(/^/gm, " ".repeat(indent));
}
