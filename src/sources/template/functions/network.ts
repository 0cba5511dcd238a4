import { isIPv6 } from "node:net";
import { TemplateError } from "../errors.ts";
import { spend } from "../limits.ts";
import { asInteger, asNumber, asString } from "../values/convert.ts";
import { isWhole, truncate } from "../values/number.ts";
import { scalar, type HclValue } from "../values/value.ts";
import { argument, badCall, type FunctionArguments, type FunctionDefinition } from "./definition.ts";

interface Network {
  first: bigint;
  /** The size of an address: 32 or 128. */
  bits: number;
  hostBits: number;
}

const STEPS_PER_ADDRESS = 20;

function asNetwork(value: HclValue, what: string): Network {
  spend(STEPS_PER_ADDRESS);
  const [, text = "", length] = /^([\da-f:.]+)\/(\d+)$/i.exec(asString(value, what)) ?? [];
  const bits = text.includes(":") ? 128 : 32;
  const address = bits === 32 ? parseIPv4(text) : parseIPv6(text);
  const hostBits = bits - Number(length);
  if (address === undefined || hostBits < 0)
    throw new TemplateError(`${what} is not an address range.`, "Write it like 10.0.0.0/16 or fd00::/48.");
  return { first: (address >> BigInt(hostBits)) << BigInt(hostBits), bits, hostBits };
}

/** Terraform reads a leading zero as decimal. */
function parseIPv4(text: string): bigint | undefined {
  const bytes = /^\d+(\.\d+){3}$/.test(text) ? text.split(".").map(Number) : [Infinity];
  return bytes.every((byte) => byte < 256) ? BigInt(Buffer.from(bytes).readUInt32BE()) : undefined;
}

function parseIPv6(text: string): bigint | undefined {
  if (!isIPv6(text)) return undefined;
  const [head = "", tail = ""] = shortestIPv6(text)
    .split("::")
    .map((part) => part.replace(/:?(\w+)/g, (_, group: string) => group.padStart(4, "0")));
  return BigInt(`0x${head}${tail.padStart(32 - head.length, "0")}`);
}

function shortestIPv6(text: string): string {
  return new URL(`http://[${text}]`).hostname.slice(1, -1);
}

function addressText(address: bigint, bits: number): string {
  const hex = address.toString(16).padStart(bits / 4, "0");
  return bits === 32 ? Buffer.from(hex, "hex").join(".") : shortestIPv6(hex.replace(/.{4}(?!$)/g, "$&:"));
}

function asWhole(value: HclValue, what: string): bigint {
  const number = asNumber(value, what);
  if (isWhole(number)) return truncate(number);
  throw badCall(`${what} must be a whole number.`);
}

/** A negative number counts from the end. */
function cidrhost(args: FunctionArguments): HclValue {
  const { first, bits, hostBits } = argument(args, 0, asNetwork);
  const [host, size] = [argument(args, 1, asWhole), 1n << BigInt(hostBits)];
  if (host >= size || host < -size) throw badCall("The range given to cidrhost() has no host of that number.");
  return scalar(addressText(first + (host < 0n ? size + host : host), bits));
}

function cidrsubnet(args: FunctionArguments): HclValue {
  const { first, bits, hostBits } = argument(args, 0, asNetwork);
  const [added, subnet] = [argument(args, 1, asInteger), argument(args, 2, asWhole)];
  if (added < 0 || added > hostBits) throw badCall("The range given to cidrsubnet() has no room for that many bits.");
  if (subnet >> BigInt(added) !== 0n) throw badCall("The range given to cidrsubnet() has no subnet of that number.");
  return scalar(`${addressText(first + (subnet << BigInt(hostBits - added)), bits)}/${bits - hostBits + added}`);
}

export const NETWORK_FUNCTIONS: Record<string, FunctionDefinition> = {
  cidrhost: { arity: [2, 2], run: cidrhost },
  cidrsubnet: { arity: [3, 3], run: cidrsubnet },
};
