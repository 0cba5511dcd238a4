import { closest, distance } from "fastest-levenshtein";

/** The known name that a mistyped one most likely meant, if any is close. */
export function nearest(name: string, known: readonly string[]): string | undefined {
  if (known.length === 0) return undefined;
  const best = closest(name, known);
  return distance(name.toLowerCase(), best.toLowerCase()) <= Math.max(2, name.length / 2) ? best : undefined;
}
