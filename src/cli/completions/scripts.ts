import type { Definition } from "../definitions.ts";
import { bashScript } from "./bash.ts";
import { offeredCommands } from "./commands.ts";
import { fishScript } from "./fish.ts";
import { zshScript } from "./zsh.ts";

/** Each shell's script, with the name of the file that the shell looks for. */
export function completionScripts(definitions: Definition[]): { shell: string; file: string; text: string }[] {
  const commands = offeredCommands(definitions);
  return [
    { shell: "bash", file: "tfk8s.bash", text: bashScript(commands) },
    { shell: "zsh", file: "_tfk8s", text: zshScript(commands) },
    { shell: "fish", file: "tfk8s.fish", text: fishScript(commands) },
  ];
}
