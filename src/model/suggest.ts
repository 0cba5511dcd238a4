import { distance } from "fastest-levenshtein";

/** The known name that a mistyped one most likely meant, if any is close. */
export function nearest(name: string, known: readonly string[]): string | undefined {
  // Of two that are equally close, the one of the same length is more likely: two letters were swapped.
  const cost = (other: string): number =>
    distance(name.toLowerCase(), other.toLowerCase()) + (other.length === name.length ? 0 : 0.5);
  const [best] = known.map((other) => ({ other, cost: cost(other) })).sort((a, b) => a.cost - b.cost);
  return best && Math.floor(best.cost) <= Math.max(2, name.length * 0.3) ? best.other : undefined;
}
