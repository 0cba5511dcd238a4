// All commands, in the order in which --help lists them. Only this file and main.ts import more than one front end.
import { BRIDGE_DEFINITIONS } from "./bridge/definitions.ts";
import { CLUSTER_API_DEFINITIONS } from "./cluster-api/definitions.ts";
import { STACK_DEFINITIONS } from "./cli/definitions.ts";
import type { Definition } from "./command/definition.ts";
import { PROVIDER_DEFINITIONS } from "./provider/definitions.ts";

export const DEFINITIONS: Definition[] = [
  ...STACK_DEFINITIONS,
  ...BRIDGE_DEFINITIONS,
  ...CLUSTER_API_DEFINITIONS,
  ...PROVIDER_DEFINITIONS,
  {
    name: "completion",
    operands: { usage: "<SHELL>", help: "bash, zsh or fish", choices: ["bash", "zsh", "fish"] },
    summary: "print completions for bash, zsh or fish",
    description: "Prints a script that completes commands, flags and their values.",
    groups: [],
    examples: ['eval "$(tfk8s completion bash)"', "tfk8s completion fish > ~/.config/fish/completions/tfk8s.fish"],
    load: async () => {
      const { printCompletions } = await import("./cli/completions.ts");
      return { run: ({ operands: [shell] }) => printCompletions(DEFINITIONS, shell) };
    },
  },
];
