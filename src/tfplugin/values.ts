// Terraform's values in MessagePack:
// https://github.com/hashicorp/terraform/blob/main/docs/plugin-protocol/object-wire-format.md
import { decode, encode, ExtData } from "@msgpack/msgpack";
import { put } from "../model/json.ts";

/** A type constraint, as Terraform writes it in JSON. */
export type TfType =
  | "string"
  | "number"
  | "bool"
  | "dynamic"
  | ["list" | "set" | "map", TfType]
  | ["tuple", TfType[]]
  | ["object", Record<string, TfType>];

/** A value that is not known until apply. It keeps what Terraform already knows of it, such as "not null". */
export type Unknown = ExtData;
export const UNKNOWN: Unknown = new ExtData(0, Uint8Array.of(0));

/** The value of an attribute of type `dynamic`, together with its actual type. */
export class Dynamic {
  constructor(
    readonly type: TfType,
    readonly value: TfValue,
  ) {}
}

/** A number that neither a double nor a 64-bit integer holds exactly. */
export class Decimal {
  constructor(readonly digits: string) {}
}

export type TfValue = null | boolean | number | bigint | string | Decimal | Unknown | Dynamic | TfValue[] | TfObject;
/** An object or a map. */
export interface TfObject {
  [name: string]: TfValue;
}

export function isUnknown(value: unknown): value is Unknown {
  return value instanceof ExtData;
}

export function isTfObject(value: TfValue | undefined): value is TfObject {
  return typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}

export function isWhollyKnown(value: TfValue | undefined): boolean {
  if (value instanceof Dynamic) return isWhollyKnown(value.value);
  if (Array.isArray(value)) return value.every(isWhollyKnown);
  return isTfObject(value) ? Object.values(value).every(isWhollyKnown) : !isUnknown(value);
}

/** The type of a collection's member. */
export function memberType(type: TfType, key: string | number): TfType {
  if (typeof type === "string") return "dynamic";
  if (type[0] === "tuple") return type[1][Number(key)] ?? "dynamic";
  return type[0] === "object" ? (type[1][key] ?? "dynamic") : type[1];
}

const PROTO = "__proto__";

export function decodeValue(bytes: Uint8Array, type: TfType): TfValue {
  if (bytes.length === 0) return null;
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  // The decoder refuses the key `__proto__`. So a key that ends in `__proto__` gets a leading dot, which `fromWire`
  // removes.
  const keyDecoder = {
    canBeCached: () => true,
    decode(_: Uint8Array, start: number, length: number): string {
      const key = buffer.toString("utf8", start, start + length);
      return key.endsWith(PROTO) ? `.${key}` : key;
    },
  };
  return fromWire(decode(buffer, { useBigInt64: true, keyDecoder }), type);
}

function fromWire(wire: unknown, type: TfType): TfValue {
  if (typeof wire === "string") return type === "number" ? new Decimal(wire) : wire;
  if (wire === null || isUnknown(wire)) return wire;
  if (type === "dynamic") {
    const [json, value] = wire as [Uint8Array, unknown];
    const actual = JSON.parse(Buffer.from(json).toString()) as TfType;
    return new Dynamic(actual, fromWire(value, actual));
  }
  if (typeof wire === "bigint") return Number.isSafeInteger(Number(wire)) ? Number(wire) : wire;
  if (typeof wire !== "object") return wire as boolean | number;
  if (Array.isArray(wire)) return wire.map((item, i) => fromWire(item, memberType(type, i)));
  const object: TfObject = {};
  for (const [key, item] of Object.entries(wire)) {
    const name = key.endsWith(PROTO) ? key.slice(1) : key;
    put(object, name, fromWire(item, memberType(type, name)));
  }
  return object;
}

/** A missing attribute is encoded as null. Terraform will normalise every string to Unicode NFC. */
export function encodeValue(value: TfValue, type: TfType): Uint8Array {
  return encode(toWire(value, type), { useBigInt64: true, maxDepth: Infinity });
}

function toWire(value: TfValue, type: TfType): unknown {
  if (typeof value === "string") return value;
  if (value instanceof Dynamic) return [Buffer.from(JSON.stringify(value.type)), toWire(value.value, value.type)];
  if (value instanceof Decimal) return value.digits;
  if (typeof value === "bigint") return BigInt.asIntN(64, value) === value ? value : String(value);
  if (Array.isArray(value)) return value.map((item, i) => toWire(item, memberType(type, i)));
  if (!isTfObject(value)) return value;
  const names = Object.keys(typeof type !== "string" && type[0] === "object" ? type[1] : value);
  const wire: Record<string, unknown> = {};
  for (const name of names)
    put(wire, name, toWire(Object.hasOwn(value, name) ? (value[name] ?? null) : null, memberType(type, name)));
  return wire;
}
