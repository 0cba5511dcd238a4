import { Argument, Command, CommanderError, Option } from "commander";
import { version } from "../../package.json";
import { terminalWidth, writeErr, writeOut } from "../report/streams.ts";
import { DEFINITIONS, type Call, type Definition } from "./definitions.ts";
import { takesValue, variableOf, type Flag, type Flags } from "./flags.ts";

export type Parsed = { call: Call } | { exitCode: number } | { mistake: string; call?: Call };

/** Help and the version are printed here. Anything else is left to the caller. */
export function parseCommandLine(args: string[]): Parsed {
  const program = new Command("tfk8s")
    .description("Applies Kubernetes manifests with credentials and values from Terraform.")
    .version(version, "-V, --version", "print the version")
    .helpOption("-h, --help", "print this help")
    .helpCommand("help [COMMAND]", "print a command's help")
    .addHelpText("after", examplesText(["tfk8s plan -f k8s/ --from-tfstate", "tfk8s apply -f k8s/ --from-tfstate"]))
    .configureHelp({ subcommandTerm: (command) => [command.name(), ...command.aliases()].join(", ") })
    .configureOutput({
      writeOut,
      writeErr,
      outputError: () => undefined,
      getOutHelpWidth: terminalWidth,
      getErrHelpWidth: terminalWidth,
    })
    .exitOverride();

  const readers = new Map(DEFINITIONS.map((definition) => define(program, definition)));
  let readCall: (() => Call) | undefined;
  program.hook("preSubcommand", (_, command) => void (readCall = readers.get(command)));
  try {
    program.parse(args, { from: "user" });
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    const printed = error.exitCode === 0 || error.code === "commander.help";
    return printed ? { exitCode: error.exitCode } : { mistake: error.message, call: readCall?.() };
  }
  return readCall ? { call: readCall() } : { exitCode: 0 };
}

function define(program: Command, definition: Definition): [Command, () => Call] {
  const { name, alias, operands, summary, description, groups, examples, hidden } = definition;
  const command = program.command(name, { hidden }).summary(summary).description(description);
  command.addHelpText("after", examplesText(examples));
  if (alias) command.alias(alias);
  if (operands) {
    const argument = new Argument(operands.usage, operands.help);
    command.addArgument(operands.choices ? argument.choices(operands.choices) : argument);
  }
  const options = groups.flatMap((group) =>
    group.flags.map((flag) => ({
      flag,
      option: optionOf(flag)
        .helpGroup(`${group.title}:`)
        .hideHelp(group.hidden === true),
    })),
  );
  for (const { option } of options) command.addOption(option);
  command.action(() => undefined);

  const readCall = (): Call => ({
    definition,
    operands: command.args,
    flags: command.opts<Flags>(),
    typed: options
      .filter(({ option }) => command.getOptionValueSource(option.attributeName()) === "cli")
      .map(({ flag, option }) => {
        const values = [command.getOptionValue(option.attributeName()) as unknown].flat();
        return { flag, values: values.filter((value) => typeof value === "string") };
      }),
  });
  return [command, readCall];
}

function optionOf(flag: Flag): Option {
  const option = new Option(flag.usage, flag.help);
  if (flag.many) option.argParser((value: string, earlier: string[] = []) => [...earlier, value]);
  if (flag.choices) option.choices(flag.choices);
  if (flag.default) option.default(flag.default, flag.default);
  // Commander takes any value of a switch's variable for "on", even "false".
  const isOff = !takesValue(flag) && /^(|0|false|no|off)$/i.test(process.env[variableOf(flag)] ?? "on");
  return flag.env && !isOff ? option.env(variableOf(flag)) : option;
}

function examplesText(examples: string[]): string {
  return `\nExamples:\n${examples.map((example) => `  ${example}`).join("\n")}`;
}
