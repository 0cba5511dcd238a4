import { TemplateError, UncatchableError } from "../errors.ts";
import { MAX_DIGITS, spend } from "../limits.ts";

/**
 * Terraform's number: a binary float, `mantissa * 2 ** exponent`. Its rounding shows in the text (`1.1 * 3` is
 * 3.3000...02), so neither doubles nor decimals can stand in for it.
 */
export interface Float {
  /** Stored separately from the mantissa, because zero has a sign too. */
  negative: boolean;
  /** Odd, or zero. */
  mantissa: bigint;
  exponent: number;
  /** In bits. */
  precision: number;
}

const WRITTEN_PRECISION = 512;
const COUNTED_PRECISION = 64;
const MAX_BITS = Math.ceil(MAX_DIGITS * Math.log2(10));
const STEPS_PER_RESULT = 4;

export function bitLength(value: bigint): number {
  if (value <= 0xffffffffn) return 32 - Math.clz32(Number(value));
  const hex = value.toString(16);
  return (hex.length - 1) * 4 + bitLength(BigInt(`0x${hex.charAt(0)}`));
}

function outOfRange(): UncatchableError {
  return new UncatchableError(`A number is past the limit of ${MAX_DIGITS} digits.`, "Put it in quotes if it is text.");
}

/** To the nearest value of that precision, ties to even. */
function rounded(negative: boolean, mantissa: bigint, exponent: number, precision: number): Float {
  if (mantissa === 0n) return { negative, mantissa, exponent: 0, precision };
  const bits = bitLength(mantissa);
  spend(STEPS_PER_RESULT + bits / 64);
  if (Math.abs(bits + exponent) > MAX_BITS) throw outOfRange();
  if (bits > precision) {
    const excess = BigInt(bits - precision);
    const isOdd = (mantissa >> excess) & 1n;
    mantissa = (mantissa + (1n << (excess - 1n)) - 1n + isOdd) >> excess;
    exponent += bits - precision;
  }
  const zeros = bitLength(mantissa & -mantissa) - 1;
  return { negative, mantissa: mantissa >> BigInt(zeros), exponent: exponent + zeros, precision };
}

function quotient(negative: boolean, top: bigint, bottom: bigint, exponent: number, precision: number): Float {
  const shift = Math.max(0, precision + 2 + bitLength(bottom) - bitLength(top));
  const scaled = top << BigInt(shift);
  // One more bit stands for the remainder, so that an inexact result is never taken for a tie.
  const inexact = scaled % bottom === 0n ? 0n : 1n;
  return rounded(negative, ((scaled / bottom) << 1n) | inexact, exponent - shift - 1, precision);
}

/** A length or an index, which Terraform holds with fewer bits than a written number. */
export function fromInteger(count: number | bigint): Float {
  return rounded(count < 0, BigInt(count < 0 ? -count : count), 0, COUNTED_PRECISION);
}

export function infinite(): UncatchableError {
  return new UncatchableError("The number would be infinite.", "Check for a division by zero.");
}

export function parseNumber(text: string): Float | undefined {
  if (/^[+-]?[Ii]nf$/.test(text)) throw infinite();
  const match = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:[eE]([+-]?\d+)|[pP]([+-]?\d+))?$/.exec(text);
  if (!match) return undefined;
  const [, sign, whole = "", fraction = "", powerOfTen = "0", powerOfTwo = "0"] = match;
  if (whole.length + fraction.length > 2 * MAX_DIGITS || Math.abs(Number(powerOfTen)) > MAX_DIGITS) throw outOfRange();
  const digits = BigInt(whole + fraction);
  const tens = Number(powerOfTen) - fraction.length;
  const scale = 10n ** BigInt(Math.abs(tens));
  return tens >= 0
    ? rounded(sign === "-", digits * scale, Number(powerOfTwo), WRITTEN_PRECISION)
    : quotient(sign === "-", digits, scale, Number(powerOfTwo), WRITTEN_PRECISION);
}

export function isWhole(value: Float): boolean {
  return value.exponent >= 0;
}

/** In units of `2 ** exponent`, cut towards zero. */
function inUnits(value: Float, exponent: number): bigint {
  const size = value.mantissa << BigInt(value.exponent - exponent);
  return value.negative ? -size : size;
}

export function truncate(value: Float): bigint {
  return inUnits(value, 0);
}

/** The nearest whole number in a direction: 1 is up, and -1 is down. */
export function toWhole(value: Float, direction: 1 | -1): Float {
  const movesOn = !isWhole(value) && value.negative === (direction === -1);
  const whole = truncate(value) + (movesOn ? BigInt(direction) : 0n);
  return rounded(whole < 0n, whole < 0n ? -whole : whole, 0, value.precision);
}

export function compareNumbers(a: Float, b: Float): number {
  const unit = Math.min(a.exponent, b.exponent);
  return Math.sign(Number(inUnits(a, unit) - inUnits(b, unit)));
}

export function negate(value: Float): Float {
  return { ...value, negative: !value.negative };
}

export function add(a: Float, b: Float, precision: number = Math.max(a.precision, b.precision)): Float {
  const unit = Math.min(a.exponent, b.exponent);
  const sum = inUnits(a, unit) + inUnits(b, unit);
  return rounded(sum < 0n || (a.negative && b.negative), sum < 0n ? -sum : sum, unit, precision);
}

function product(a: Float, b: Float, precision: number): Float {
  return rounded(a.negative !== b.negative, a.mantissa * b.mantissa, a.exponent + b.exponent, precision);
}

export function multiply(a: Float, b: Float): Float {
  const result = product(a, b, WRITTEN_PRECISION);
  return { ...result, precision: Math.max(a.precision, b.precision, bitLength(result.mantissa)) };
}

export function divide(a: Float, b: Float): Float {
  if (a.mantissa === 0n && b.mantissa === 0n)
    throw new TemplateError("Zero is divided by zero.", "Check the divisor first.");
  if (b.mantissa === 0n) throw infinite();
  const precision = Math.max(a.precision, b.precision);
  return quotient(a.negative !== b.negative, a.mantissa, b.mantissa, a.exponent - b.exponent, precision);
}

export function remainder(a: Float, b: Float): Float {
  if (b.mantissa === 0n) return a;
  const times = truncate(divide(a, b));
  const whole = rounded(times < 0n, times < 0n ? -times : times, 0, a.precision);
  return add(a, negate(product(b, whole, a.precision)), a.precision);
}

/** The magnitude of a number as `0.digits * 10 ** point`, without trailing zeros. Zero has no digits. */
export interface Digits {
  digits: string;
  point: number;
}

function trimmed(digits: string, point: number): Digits {
  let end = digits.length;
  while (digits[end - 1] === "0") end--;
  return { digits: digits.slice(0, end), point: end === 0 ? 0 : point };
}

export function exactDigits({ mantissa, exponent }: Pick<Float, "mantissa" | "exponent">): Digits {
  const digits = String(exponent >= 0 ? mantissa << BigInt(exponent) : mantissa * 5n ** BigInt(-exponent));
  spend(digits.length / 16);
  return trimmed(digits, digits.length + Math.min(exponent, 0));
}

function cut({ digits, point }: Digits, count: number, upwards: boolean): Digits {
  if (count < 0 || count >= digits.length) return count < 0 ? trimmed("", 0) : { digits, point };
  if (!upwards) return trimmed(digits.slice(0, count), point);
  const raised = String(BigInt(digits.slice(0, count)) + 1n);
  return trimmed(raised, point + raised.length - count);
}

/** To that many significant digits, ties to even. */
export function roundDigits(exact: Digits, count: number): Digits {
  const rest = exact.digits.slice(count);
  return cut(exact, count, rest === "5" ? Number(exact.digits[count - 1] ?? 0) % 2 === 1 : rest > "5");
}

/** The fewest digits that tell the number from its neighbours at its own precision. */
export function shortestDigits(value: Float): Digits {
  const exact = exactDigits(value);
  const spare = value.precision - bitLength(value.mantissa);
  if (value.mantissa === 0n || (isWhole(value) && value.exponent <= spare)) return exact;
  const halfway = (side: bigint): string =>
    exactDigits({ mantissa: (value.mantissa << BigInt(spare + 1)) + side, exponent: value.exponent - spare - 1 })
      .digits;
  const [below, above] = [halfway(-1n), halfway(1n)];
  const winsTies = spare > 0;
  for (let count = 1; count < exact.digits.length; count++) {
    const digit = Number(exact.digits[count - 1]);
    const room = Number(above[count - 1] ?? 0) - digit;
    const mayLower = Number(below[count - 1] ?? 0) !== digit || (winsTies && count === below.length);
    const mayRaise = room !== 0 && (winsTies || room > 1 || count < above.length);
    if (mayLower && mayRaise) return roundDigits(exact, count);
    if (mayLower || mayRaise) return cut(exact, count, mayRaise);
  }
  return exact;
}

export function fixedNotation({ digits, point }: Digits, places: number = digits.length - point): string {
  const whole = point > 0 ? digits.slice(0, point).padEnd(point, "0") : "0";
  if (places <= 0) return whole;
  const fraction = "0".repeat(Math.max(-point, 0)) + digits.slice(Math.max(point, 0));
  return `${whole}.${fraction.padEnd(places, "0")}`;
}

/** As Terraform turns a number into a string: never with an exponent. */
export function numberText(value: Float): string {
  return (value.negative ? "-" : "") + fixedNotation(shortestDigits(value));
}

/** Fractions are equal when they print alike, which makes `0.1 + 0.2 == 0.3` hold. */
export function sameNumber(a: Float, b: Float): boolean {
  if (isWhole(a) || isWhole(b)) return compareNumbers(a, b) === 0;
  return numberText(a) === numberText(b);
}

/** Whole numbers stay exact; a fraction becomes the nearest double. */
export function toNative(value: Float): number | bigint {
  const native = Number(numberText(value));
  return isWhole(value) && !Number.isSafeInteger(native) ? truncate(value) : native;
}
