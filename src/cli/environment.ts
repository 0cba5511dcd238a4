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
  return value;
}
