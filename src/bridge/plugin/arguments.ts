// Turns what users write into the value that a schema asks for. No message quotes a value.
import type { Problem } from "../../model/errors.ts";
import { isObject, tryParseJson, type Json, type Scalar } from "../../model/json.ts";
import { nearest } from "../../model/suggest.ts";
import { pathText, type ValuePath } from "../../operator/references.ts";
import { Decimal, Dynamic, isWhollyKnown, memberType, UNKNOWN } from "../../tfplugin/values.ts";
import type { TfObject, TfType, TfValue } from "../../tfplugin/values.ts";
import { isArgument, objectOf, plainFields, unsetValue, type SchemaField, type SchemaFields } from "./schema.ts";
import { jsonText } from "./values.ts";

/** The text of a Secret's key, in place among the arguments. With no text, it is not known yet. */
export class SecretText {
  constructor(readonly text?: string) {}
}

/** A value that comes from a reference, in place among the arguments. With no value, it is not known yet. */
export class ReferencedValue {
  constructor(readonly value?: Json) {}
}

/** JSON, in which a SecretText or a ReferencedValue may stand for any value. */
export type ArgumentValue = null | undefined | Scalar | SecretText | ReferencedValue | ArgumentValue[] | InputObject;
export interface InputObject {
  [name: string]: ArgumentValue;
}

interface ArgumentLocation {
  path: ValuePath;
  problems: Problem[];
  /**
   * The value is not written in an object's spec, but comes from a file, a Secret or a reference. So it may fill a
   * sensitive argument, and is converted as in Terraform, where "5" is a number.
   */
  isPrivate: boolean;
}

export function isInputObject(input: ArgumentValue): input is InputObject {
  return isObject(input) && !isIndirect(input);
}

function isIndirect(input: ArgumentValue): input is SecretText | ReferencedValue {
  return input instanceof SecretText || input instanceof ReferencedValue;
}

export function argumentsFrom(
  input: ArgumentValue,
  fields: SchemaFields,
  isPrivate: boolean,
): { config: TfObject; problems: Problem[] } {
  const problems: Problem[] = [];
  return { config: toObject(input ?? {}, fields, { path: [], problems, isPrivate }) ?? {}, problems };
}

const within = (place: ArgumentLocation, step: string | number): ArgumentLocation => ({
  ...place,
  path: [...place.path, step],
});

function refuse(
  { path, problems }: ArgumentLocation,
  fault: string,
  next = "See the provider's manual, or kubectl explain.",
): null {
  problems.push({ message: `${path.length > 0 ? `The argument ${pathText(path)}` : "The arguments"} ${fault}.`, next });
  return null;
}

function toObject(input: ArgumentValue, fields: SchemaFields, place: ArgumentLocation): TfObject | null {
  if (!isInputObject(input)) return refuse(place, "must be a map");
  for (const name of Object.keys(input).filter((one) => !fields.has(one))) {
    const meant = nearest(name, [...fields.keys()]);
    refuse(within(place, name), "does not exist", meant && `Did you mean ${meant}?`);
  }
  return objectOf(fields, (field, name) => {
    const [given, here] = [Object.hasOwn(input, name) ? input[name] : null, within(place, name)];
    const isUnset = given === null || given === undefined || (given instanceof ReferencedValue && given.value === null);
    if (isUnset) return field.required ? refuse(here, "is required") : unsetValue(field);
    if (!isArgument(field)) return refuse(here, "is set by the provider", "Remove it.");
    if ((field.sensitive || field.writeOnly) && !place.isPrivate && holdsPlainValue(given))
      return refuse(
        here,
        "is sensitive",
        "Put it in a Secret and name that in spec.argumentsFrom, or take it from a reference.",
      );
    return toValue(given, field, here);
  });
}

function holdsPlainValue(input: ArgumentValue): boolean {
  if (Array.isArray(input) || isInputObject(input)) return Object.values(input).some(holdsPlainValue);
  return !isIndirect(input) && input !== null && input !== undefined;
}

function toValue(input: ArgumentValue, field: Pick<SchemaField, "type" | "nested">, place: ArgumentLocation): TfValue {
  const { type, nested } = field;
  if (input === null || input === undefined) return null;
  if (input instanceof ReferencedValue)
    return input.value === undefined ? UNKNOWN : toValue(input.value, field, { ...place, isPrivate: true });
  if (input instanceof SecretText) {
    if (input.text === undefined) return UNKNOWN;
    const value = type === "string" || type === "dynamic" ? input.text : tryParseJson(input.text);
    if (value === undefined)
      return refuse(place, "is not a string, so its Secret must hold JSON", "Correct the Secret.");
    return toValue(value, field, { ...place, isPrivate: true });
  }
  if (type === "dynamic") {
    const actual = impliedType(input);
    return new Dynamic(actual, toValue(input, { type: actual }, place));
  }
  if (typeof type === "string") return toScalar(input, type, place);

  // In HCL a block looks the same whether or not it may repeat.
  const isBlock = nested !== undefined && place.isPrivate;
  if (type[0] === "object") {
    const only = isBlock && Array.isArray(input) && input.length === 1 ? input[0] : input;
    return toObject(only, nested?.fields ?? plainFields(type[1]), place);
  }
  const member = (item: ArgumentValue, key: string | number): TfValue =>
    nested?.isBlock && item === null
      ? refuse(within(place, key), "must be a map")
      : toValue(item, { type: memberType(type, key), nested }, within(place, key));
  if (type[0] === "map") {
    if (!isInputObject(input)) return refuse(place, "must be a map");
    return Object.fromEntries(Object.entries(input).map(([key, item]) => [key.normalize(), member(item, key)]));
  }
  const items = isBlock && isInputObject(input) ? [input] : input;
  if (!Array.isArray(items)) return refuse(place, "must be a list");
  const [least, most] = type[0] === "tuple" ? [type[1].length, type[1].length] : [nested?.minItems, nested?.maxItems];
  if (least && items.length < least) return refuse(place, `needs at least ${least} in its list`);
  if (most && items.length > most) return refuse(place, `takes at most ${most} in its list`);
  const values = items.map(member);
  if (type[0] !== "set") return values;
  return [...new Map(values.map((one, i) => [isWhollyKnown(one) ? jsonText(one, type[1]) : i, one])).values()];
}

function toScalar(input: ArgumentValue, type: "string" | "number" | "bool", place: ArgumentLocation): TfValue {
  const isNumber = typeof input === "number" || typeof input === "bigint";
  const fits = type === "number" ? isNumber : typeof input === (type === "bool" ? "boolean" : "string");
  const text = typeof input !== "object" && (fits || place.isPrivate) ? String(input) : undefined;
  if (text !== undefined && type === "string") return text.normalize();
  if (type === "bool" && (text === "true" || text === "false")) return text === "true";
  // Terraform reads 0.1 to 512 bits, which is not the double that is nearest to it.
  if (type === "number" && text !== undefined && /^-?\d+(\.\d+)?(e[-+]?\d{1,3})?$/i.test(text))
    return /^-?\d{1,15}$/.test(text) ? Number(text) : new Decimal(text);
  return refuse(place, `must be ${type === "bool" ? "true or false" : `a ${type}`}`);
}

function impliedType(input: ArgumentValue): TfType {
  if (input instanceof SecretText) return "string";
  if (input instanceof ReferencedValue) return impliedType(input.value);
  if (Array.isArray(input)) return ["tuple", input.map(impliedType)];
  if (isInputObject(input))
    return ["object", Object.fromEntries(Object.entries(input).map(([key, item]) => [key, impliedType(item)]))];
  if (input === null || input === undefined) return "dynamic";
  return typeof input === "string" ? "string" : typeof input === "boolean" ? "bool" : "number";
}
