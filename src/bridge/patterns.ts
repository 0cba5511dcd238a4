// Resource types that are given as patterns, such as aws_s3_*.
import { Failure } from "../model/errors.ts";
import { providerOf } from "../operator/names.ts";

export const isPattern = (operand: string): boolean => operand.includes("*");

/** The provider whose types the pattern selects. */
export function providerOfPattern(pattern: string): string {
  if (/^[a-z][a-z0-9-]*_[\w*-]+$/.test(pattern)) return providerOf(pattern);
  throw new Failure({
    message: `"${pattern}" is not a pattern of resource types.`,
    next: "Start it with the provider's name and an underscore, as in aws_s3_* or aws_*.",
  });
}

/** The types that the pattern matches, sorted. A star stands for any text. Throws if there is none. */
export function typesMatching(pattern: string, typeNames: string[]): string[] {
  const [first = "", ...parts] = pattern.split("*");
  const last = parts.pop() ?? "";
  const matches = (name: string): boolean => {
    let from = first.length;
    for (const part of parts) {
      const found = name.indexOf(part, from);
      if (found < 0) return false;
      from = found + part.length;
    }
    return name.startsWith(first) && name.slice(from).endsWith(last);
  };
  const matching = typeNames.filter(matches).sort();
  if (matching.length > 0) return matching;
  throw new Failure({
    message: `No resource type of the provider matches ${pattern}.`,
    next: `List them with tfk8s bridge types '${providerOf(pattern)}_*'.`,
  });
}
