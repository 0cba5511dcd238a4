import { join } from "shlex";
import { printableUrl } from "../manifests/urls.ts";
import type { Problem } from "../model/errors.ts";
import { redact } from "../model/secrets.ts";
import type { Stack } from "../model/stack.ts";
import type { Call } from "./definitions.ts";
import { CLUSTER, longName, STACK, type Flag } from "./flags.ts";

/** Spells out each remedy as a command to paste. One command carries the flags of all, since each alone would be refused again. */
export function withCommands(problems: Problem[], call: Call, stack: Stack | undefined): Problem[] {
  const added = new Set(problems.flatMap(({ remedy }) => (remedy && "flags" in remedy ? [join(remedy.flags)] : [])));
  const again = [join(["tfk8s", call.definition.name, ...call.operands, ...wordsOf(call.typed)]), ...added].join(" ");
  const place = call.typed.filter(
    ({ flag }) => CLUSTER.includes(flag) || (STACK.includes(flag) && longName(flag).includes("inventory")),
  );
  const onStack = [...(stack ? ["--name", stack.name, "-n", stack.namespace] : []), ...wordsOf(place)];

  return problems.map((problem) => {
    const { remedy } = problem;
    if (!remedy) return problem;
    return {
      ...problem,
      command: "flags" in remedy ? again : join(["tfk8s", remedy.command, ...remedy.objects, ...onStack]),
    };
  });
}

function wordsOf(typed: Call["typed"]): string[] {
  return typed.flatMap(({ flag, values }) => {
    const name = /^-\w/.exec(flag.usage)?.[0] ?? longName(flag);
    return values.length === 0 ? [name] : values.flatMap((value) => [name, printable(flag, value)]);
  });
}

function printable(flag: Flag, value: string): string {
  if (!flag.secret) return redact(printableUrl(value));
  return `${flag.many ? value.slice(0, value.indexOf("=") + 1) : ""}...`;
}
