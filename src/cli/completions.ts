// Completion scripts for bash, zsh and fish, made from the command definitions.
import type { Definition } from "../command/definition.ts";
import { longName, shortName, takesValue, type Flag } from "../command/flags.ts";
import { groupBy } from "../model/collections.ts";
import { writeOut } from "../report/streams.ts";

/** `tfk8s completion SHELL`. Returns the exit code. */
export function printCompletions(definitions: Definition[], wanted: string | undefined): number {
  for (const { shell, text } of completionScripts(definitions)) if (shell === wanted) writeOut(text);
  return 0;
}

/** Each shell's script, with the name of the file that the shell looks for. */
export function completionScripts(definitions: Definition[]): { shell: string; file: string; text: string }[] {
  const commands = offeredCommands(definitions);
  return [
    { shell: "bash", file: "tfk8s.bash", text: bashScript(commands) },
    { shell: "zsh", file: "_tfk8s", text: zshScript(commands) },
    { shell: "fish", file: "tfk8s.fish", text: fishScript(commands) },
  ];
}

/** A command as a shell offers it. */
export interface Offered {
  /** The command's name and any alias. A subcommand is written `bridge/run`. */
  names: string[];
  summary: string;
  flags: Flag[];
  /** The operands that can be listed without a cluster. */
  operands: readonly string[];
  /** True if the operands are subcommands. */
  isParent?: boolean;
}

export const NOTICE = "# Completions for tfk8s, made by `tfk8s completion`. Do not edit.";

const HELP_FLAG: Flag = { usage: "-h, --help", help: "print help" };
export const TOP_FLAGS: Flag[] = [HELP_FLAG, { usage: "-V, --version", help: "print the version" }];

export function offeredCommands(definitions: Definition[]): Offered[] {
  const commands = definitions.map(({ name, alias, summary, groups, operands, load }) => ({
    names: alias ? [name, alias] : [name.replace(" ", "/")],
    summary,
    flags: [...groups.flatMap(({ flags, hidden }) => (hidden ? [] : flags)), HELP_FLAG],
    operands:
      operands?.choices ??
      definitions.flatMap((other) => (other.name.startsWith(`${name} `) ? other.name.slice(name.length + 1) : [])),
    isParent: !load,
  }));
  const topics = definitions.map(({ name }) => name).filter((name) => !name.includes(" "));
  return [...commands, { names: ["help"], summary: "print a command's help", flags: [], operands: topics }];
}

export function topCommands(commands: Offered[]): Offered[] {
  return commands.filter(({ names }) => !names.join().includes("/"));
}

export function parentNames(commands: Offered[]): string[] {
  return commands.flatMap(({ names, isParent }) => (isParent ? names : []));
}

/** `-f` and `--filename`. */
export function spellingsOf(flag: Flag): string[] {
  return [shortName(flag), longName(flag)].filter((name) => name !== undefined);
}

export function needsValue(flag: Flag): boolean {
  return takesValue(flag) && !flag.usage.endsWith("]");
}

/** Needs no bash-completion package. Bash itself completes paths, and so quotes them. */
export function bashScript(commands: Offered[]): string {
  const cases = commands.map(
    ({ names, flags, operands }) =>
      `      ${names.join(" | ")}) flags="${flagNames(flags)}" words="${operands.join(" ")}" ;;`,
  );
  const valued = commands.flatMap(({ flags }) => flags.filter(takesValue));
  const values = [...groupBy(valued, bashValueAction)].map(
    ([action, flags]) => `    ${[...new Set(flags.flatMap(spellingsOf))].join(" | ")}) ${action} ;;`,
  );
  return `${NOTICE}

_tfk8s() {
  local current=\${COMP_WORDS[COMP_CWORD]} previous=\${COMP_WORDS[COMP_CWORD - 1]} flags="" words=""
  COMPREPLY=()
  # Bash splits --flag=value into three words.
  if [[ $current == = ]]; then
    current=""
  elif [[ $previous == = ]]; then
    previous=\${COMP_WORDS[COMP_CWORD - 2]}
  fi

  if ((COMP_CWORD == 1)); then
    flags="${flagNames(TOP_FLAGS)}" words="${topCommands(commands)
      .flatMap(({ names }) => names)
      .join(" ")}"
  else
    local command=\${COMP_WORDS[1]}
    case $command in
      ${parentNames(commands).join(" | ")}) ((COMP_CWORD > 2)) && command+=/\${COMP_WORDS[2]} ;;
    esac
    case $command in
${cases.join("\n")}
    esac
  fi

  case $previous in
${values.join("\n")}
  esac

  # Bash 3 has no compopt, and so offers files wherever nothing else fits.
  compopt +o default 2>/dev/null
  [[ $current == -* || -z $words ]] && words=$flags
  local word
  for word in $words; do
    [[ $word == "$current"* ]] && COMPREPLY+=("$word")
  done
  return 0
}

complete -o default -F _tfk8s tfk8s
`;
}

function flagNames(flags: Flag[]): string {
  return flags.map(longName).join(" ");
}

function bashValueAction(flag: Flag): string {
  if (flag.path === "folder") return "compopt +o default -o dirnames 2>/dev/null; return 0";
  if (flag.path === "file") return needsValue(flag) ? "return 0" : "[[ $current == -* ]] || return 0";
  return `flags="" words="${(flag.choices ?? []).join(" ")}"`;
}

/** Works both as `_tfk8s` in a folder of `fpath` and when sourced after `compinit`. */
export function zshScript(commands: Offered[]): string {
  const described = topCommands(commands).flatMap(({ names, summary }) =>
    names.map((name) => zshQuoted(`${name}:${summary}`)),
  );
  return `#compdef tfk8s
${NOTICE}

_tfk8s() {
  if ((CURRENT == 2)); then
    local -a subcommands=(
      ${described.join("\n      ")}
    )
    if [[ $PREFIX == -* ]]; then
      _arguments ${TOP_FLAGS.flatMap(flagSpecs).join(" ")}
    else
      _describe command subcommands
    fi
    return
  fi

  shift words
  ((CURRENT--))
  if [[ $words[1] == (${parentNames(commands).join("|")}) ]] && ((CURRENT > 2)); then
    words[2]=$words[1]/$words[2]
    shift words
    ((CURRENT--))
  fi
  case $words[1] in
${commands.map(commandCase).join("\n")}
  esac
}

if [[ $funcstack[1] == _tfk8s ]]; then
  _tfk8s "$@"
else
  compdef _tfk8s tfk8s
fi
`;
}

function commandCase({ names, flags, operands }: Offered): string {
  // Without the guard, zsh offers no more flags once an operand has been typed.
  const rest = operands.length > 0 ? `1:name:(${operands.join(" ")})` : '*: :_guard "^-*" argument';
  const words = ["_arguments", ...flags.flatMap(flagSpecs), zshQuoted(rest)];
  return `    ${names.join(" | ")})\n      ${words.join(" \\\n        ")}\n      ;;`;
}

function flagSpecs(flag: Flag): string[] {
  const help = flag.help.replace(/[[\]:\\]/g, "\\$&");
  const label = /[<[](.*)[>\]]$/.exec(flag.usage)?.[1]?.replaceAll(":", "\\:");
  const value = takesValue(flag) ? `${needsValue(flag) ? ":" : "::"}${label}:${zshValueAction(flag)}` : "";
  return spellingsOf(flag).map((name) => {
    const joint = name.startsWith("--") ? "=" : "+";
    return zshQuoted(`${flag.many ? "*" : ""}${name}${value && joint}[${help}]${value}`);
  });
}

function zshValueAction({ path, choices }: Flag): string {
  if (path) return path === "folder" ? "_files -/" : "_files";
  return choices ? `(${choices.join(" ")})` : " ";
}

function zshQuoted(text: string): string {
  return `'${text.replaceAll("'", "'\\''")}'`;
}

export function fishScript(commands: Offered[]): string {
  const atTop = [
    ...topCommands(commands).flatMap(({ names, summary }) =>
      names.map((name) => `-a ${name} -d ${fishQuoted(summary)}`),
    ),
    ...TOP_FLAGS.map(flagRule),
  ];
  const optional = commands.flatMap(({ flags }) => flags.filter((flag) => flag.path && !needsValue(flag)));
  return `${NOTICE}

# Only the first word counts, so that "apply -f plan" is not taken for the command plan.
function __tfk8s_command_is
    set -l words (commandline -opc)
    set -l name "$words[2]"
    if contains -- "$name" ${parentNames(commands).join(" ")}; and set -q words[3]
        set name "$name/$words[3]"
    end
    contains -- "$name" $argv
end

function __tfk8s_follows
    set -l words (commandline -opc)
    contains -- "$words[-1]" $argv
end

complete -c tfk8s -f
complete -c tfk8s -n '__tfk8s_follows ${[...new Set(optional.map(longName))].join(" ")}' -F
${[when('""', atTop), ...commands.map(commandRules)].join("\n\n")}
`;
}

function commandRules({ names, flags, operands }: Offered): string {
  const words = operands.length > 0 ? [`-a ${fishQuoted(operands.join(" "))}`] : [];
  return when(names.join(" "), [...flags.map(flagRule), ...words]);
}

function when(names: string, rules: string[]): string {
  return rules.map((rule) => `complete -c tfk8s -n '__tfk8s_command_is ${names}' ${rule}`).join("\n");
}

function flagRule(flag: Flag): string {
  const short = shortName(flag)?.replace("-", "-s ");
  return [short, `-l ${longName(flag).slice(2)}`, valueRule(flag), `-d ${fishQuoted(flag.help)}`]
    .filter(Boolean)
    .join(" ");
}

function valueRule(flag: Flag): string {
  if (!takesValue(flag)) return "";
  if (flag.path === "file") return needsValue(flag) ? "-r -F" : "-F";
  if (flag.path === "folder") return "-x -a '(__fish_complete_directories)'";
  return flag.choices ? `-x -a ${fishQuoted(flag.choices.join(" "))}` : "-x";
}

function fishQuoted(text: string): string {
  return `'${text.replace(/['\\]/g, "\\$&")}'`;
}
