import type { Json } from "../model/json.ts";

const QUANTITY = /^([+-]?)(?=\.?\d)(\d{0,30})(?:\.(\d{0,30}))?(?:([KMGTPE])i|([numkMGTPE])|[eE]([+-]?\d{1,2}))?$/;
const DECIMAL_PREFIXES = "num_kMGTPE";
const BINARY_PREFIXES = "_KMGTPE";
// Enough to make a whole number of anything that the pattern accepts.
const SCALE = 130;

/** Whether two spellings, such as `0.5` and `500m`, stand for one amount. */
export function sameQuantity(a: Json | undefined, b: Json | undefined): boolean {
  const amount = scaledAmount(a);
  return amount !== undefined && amount === scaledAmount(b);
}

function scaledAmount(value: Json | undefined): bigint | undefined {
  const match = typeof value === "object" || value === undefined ? null : QUANTITY.exec(String(value));
  if (!match) return undefined;
  const [, sign = "", whole = "", fraction = "", binary = "_", decimal = "_", exponent = "0"] = match;
  const tens = SCALE - fraction.length + Number(exponent) + 3 * (DECIMAL_PREFIXES.indexOf(decimal) - 3);
  return BigInt(sign + whole + fraction) * 10n ** BigInt(tens) * 1024n ** BigInt(BINARY_PREFIXES.indexOf(binary));
}
