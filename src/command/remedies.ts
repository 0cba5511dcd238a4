import { join, quote } from "shlex";
import { sentences } from "../model/advice.ts";
import type { Problem } from "../model/errors.ts";
import type { Stack } from "../model/stack.ts";
import type { Redactor } from "../redact/redactor.ts";
import { printableUrl } from "../sources/manifests/urls.ts";
import type { Call } from "./definition.ts";
import { ALLOW_DELETE, CLUSTER, longName, shortName, STACK, type Flag } from "./flags.ts";

const HIDDEN = "HIDDEN_";

/**
 * Adds to each problem a command that resolves it. The command carries the flags for all the problems, since with only
 * some it would be refused again.
 */
export function withCommands(problems: Problem[], call: Call, stack: Stack | undefined, redactor: Redactor): Problem[] {
  const options = problems.flatMap(({ remedy }) => (remedy && "option" in remedy ? remedy : []));
  const added = new Set(
    options.flatMap((remedy) => ("choices" in remedy ? [] : join([`--${remedy.option}`, remedy.value ?? []].flat()))),
  );
  const choice = options.find((remedy) => "choices" in remedy);
  // A new --allow-delete token covers every refused deletion, so a token typed earlier is dropped.
  const hasToken = [...added].some((flags) => flags.startsWith(longName(ALLOW_DELETE)));
  const typed = call.typed
    .filter(({ flag }) => longName(flag) !== `--${choice?.option}`)
    .flatMap(({ flag, values }) =>
      flag === ALLOW_DELETE && hasToken
        ? values.filter((value) => value.includes("/")).map((value) => ({ flag, values: [value] }))
        : [{ flag, values }],
    );
  const again = [join(["tfk8s", call.definition.name, ...call.operands]), ...wordsOf(typed, redactor), ...added];
  const place = call.typed.filter(
    ({ flag }) => CLUSTER.includes(flag) || (STACK.includes(flag) && longName(flag).includes("inventory")),
  );
  const onStack = [
    ...(stack ? [join(["--name", stack.name, "-n", stack.namespace])] : []),
    ...wordsOf(place, redactor),
  ];

  const reruns = (choice?.choices.map((value) => [...again, `--${choice.option}`, value]) ?? [again]).map(commandOf);

  return problems.map((problem) => {
    const { remedy } = problem;
    if (!remedy) return problem;
    const all =
      "option" in remedy ? reruns : [commandOf([join(["tfk8s", remedy.command, ...remedy.objects]), ...onStack])];
    const next = sentences(problem.next, ...(all[0]?.needs ?? []));
    return { ...problem, commands: all.map(({ command }) => command), next };
  });
}

function commandOf(words: string[]): { command: string; needs: string[] } {
  const needs = [
    ...(words.some((word) => word.endsWith(':?}"')) ? [`Set each ${HIDDEN} variable to the value that it hides.`] : []),
    ...(words.includes("-") ? ["Pipe the same input in again."] : []),
  ];
  return { command: words.join(" "), needs };
}

/** The typed flags and their values, quoted for a shell. */
function wordsOf(typed: Call["typed"], redactor: Redactor): string[] {
  return typed.flatMap(({ flag, values }) => {
    const name = shortName(flag) ?? longName(flag);
    return values.length === 0 ? [name] : values.flatMap((value, i) => [name, wordFor(flag, value, i, redactor)]);
  });
}

/**
 * A secret is printed as `${HIDDEN_NAME:?}`, which fails unless the variable is set. A mask would be applied as the
 * value when pasted.
 */
function wordFor(flag: Flag, value: string, position: number, { redact }: Redactor): string {
  const isVariable = flag.usage.endsWith("<NAME=VALUE>");
  const lead = isVariable ? value.slice(0, value.indexOf("=") + 1) : "";
  const rest = value.slice(lead.length);
  // Paths and names are shown even if a Secret holds the same word, as they are in all other output.
  const isHidden = flag.secret === true || printableUrl(rest) !== rest || (isVariable && redact(rest) !== rest);
  if (!isHidden) return quote(value);
  const name = lead.slice(0, -1) || longName(flag).slice(2) + (flag.many ? `_${position + 1}` : "");
  return `${lead && quote(lead)}"\${${HIDDEN}${name.replace(/\W/g, "_")}:?}"`;
}
