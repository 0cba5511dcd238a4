import { distance } from "fastest-levenshtein";
import { longName, takesValue, variableOf, type Flag } from "./flags.ts";

const ON = /^(1|true|yes|on)$/i;
const OFF = /^(|0|false|no|off)$/i;

/** What a flag's `TFK8S_` variable says: a value, `true` for a switch that is on, or nothing. */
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
  // A CI secret or variable that is missing arrives empty, and must not come to mean the default cluster or stack.
  if (value === "")
    return { mistake: `${longName(flag)} is empty, as set by ${variable}. Give it a value, or unset it.` };
  if (flag.choices && !flag.choices.includes(value))
    return { mistake: `${variable} must be one of ${flag.choices.join(", ")}.` };
  if (flag.usage.endsWith("[PATH]") && ON.test(value))
    return { mistake: `${variable} takes a path, such as "." for this folder.` };
  return value;
}

/** A misspelt variable would silently leave the run with the default cluster, namespace or stack. */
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
