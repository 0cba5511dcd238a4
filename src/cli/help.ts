import { Help, type HelpConfiguration } from "commander";
import { variableOf, type FlagGroup } from "./flags.ts";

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
