// The attributes that a plan changes, fit to print. Pure.
import { isObject, parseJson, stringifyJson, entriesOf, type Json } from "../../model/json.ts";
import { overlap, parsePath, pathText, type ValuePath } from "../../operator/references.ts";
import { MASK } from "../../redact/redactor.ts";
import { Dynamic, isTfObject, isUnknown, isWhollyKnown, memberType } from "../../tfplugin/values.ts";
import type { TfObject, TfType, TfValue } from "../../tfplugin/values.ts";
import { attributesOf } from "../attributes.ts";
import type { Decision } from "../operator/decide.ts";
import type { ResourceCaller } from "../plugin/resource.ts";
import { fieldAt } from "../plugin/schema.ts";
import { isSame, jsonText, memberOf, SECRET_NAME, textsOf } from "../plugin/values.ts";

const UNKNOWN_TEXT = "(known after apply)";

/** One value that is added, changed or removed. A side that is absent is undefined. */
export interface Difference {
  path: string;
  before?: string;
  after?: string;
  forcesReplacement: boolean;
}

/** Attributes that the provider will compute are left out: they are noise, and their old values may be digests of secrets. */
export function differencesOf(
  caller: ResourceCaller,
  prior: TfObject | undefined,
  config: TfObject,
  decision: Decision,
): Difference[] {
  const { resource, redactor, secretPaths = [] } = caller;
  const { planned } = decision.plan;
  const sides = [prior, planned].filter(isTfObject).map((state) => attributesOf(resource, state, secretPaths));
  const forcing = decision.action === "replace" ? decision.paths.flatMap((text) => [parsePath(text) ?? [text]]) : [];
  const found: Difference[] = [];

  function add(path: ValuePath, before: TfValue, after: TfValue, type: TfType): void {
    const isSensitive = sides.some((side) => {
      const lookup = side(path);
      return "isSensitive" in lookup && lookup.isSensitive;
    });
    function shown(value: TfValue): string | undefined {
      if (value === null) return undefined;
      if (isUnknown(value)) return UNKNOWN_TEXT;
      const json = withoutNulls(parseJson(jsonText(value, type)));
      const hasSecretName =
        [...path, ...keysIn(json)].some((step) => SECRET_NAME.test(String(step))) && textsOf(value).length > 0;
      const text = stringifyJson(json);
      const isCopy = redactor.redact(text) !== text || textsOf(value).some((one) => redactor.isCopy(one, ""));
      if (isSensitive || hasSecretName || isCopy) return MASK;
      return isWhollyKnown(value) ? text : `${text} and more ${UNKNOWN_TEXT}`;
    }
    const forcesReplacement = forcing.some((one) => overlap(one, path));
    found.push({
      path: redactor.redact(pathText(path)),
      before: shown(before),
      after: shown(after),
      forcesReplacement,
    });
  }

  function compare(path: ValuePath, before: TfValue, after: TfValue, wanted: TfValue, type: TfType): void {
    if (isSame(before, after, type) || (isEmpty(before) && isEmpty(after))) return;
    // A new resource starts without the zero values that the legacy SDK has filled in for the old one.
    if (decision.action === "replace" && after === null && (before === false || before === 0)) return;
    if (isUnknown(after))
      return isEmpty(wanted) && !forcing.some((one) => overlap(one, path)) ? undefined : add(path, before, after, type);
    if (before instanceof Dynamic || after instanceof Dynamic) {
      const actual = after instanceof Dynamic ? after.type : before instanceof Dynamic ? before.type : type;
      const [old, next, given] = [before, after, wanted].map((one) => (one instanceof Dynamic ? one.value : one));
      return compare(path, old ?? null, next ?? null, given ?? null, actual);
    }
    const isCollection = (value: TfValue): boolean => value === null || Array.isArray(value) || isTfObject(value);
    // The keys of a sensitive map are as secret as its values.
    const isWhole =
      path.length > 0 &&
      (secretPaths.some((one) => one.length === path.length && overlap(one, path)) ||
        fieldAt(resource.fields, path)?.sensitive);
    if (isWhole || !isCollection(before) || !isCollection(after)) return add(path, before, after, type);
    if (type[0] === "set") {
      const member = memberType(type, 0);
      const textOf = (one: TfValue): string => (isWhollyKnown(one) ? jsonText(one, member) : "");
      const [old, next] = [Array.isArray(before) ? before : [], Array.isArray(after) ? after : []];
      const [oldTexts, nextTexts] = [new Set(old.map(textOf)), new Set(next.map(textOf))];
      for (const one of old) if (!nextTexts.has(textOf(one))) add(path, one, null, member);
      for (const one of next) if (!oldTexts.has(textOf(one))) add(path, null, one, member);
      return;
    }
    const isList = Array.isArray(before) || Array.isArray(after);
    const keys = [...new Set([...Object.keys(before ?? {}), ...Object.keys(after ?? {})])];
    for (const key of isList ? keys.map(Number) : keys.sort())
      compare(
        [...path, key],
        memberOf(before, key),
        memberOf(after, key),
        isUnknown(wanted) ? wanted : memberOf(wanted, key),
        memberType(type, key),
      );
  }

  if (decision.action !== "none") compare([], prior ?? null, planned, config, resource.type);
  return found;
}

/** The legacy SDK gives an empty value where a plan has null, which is no change that anyone means. */
function isEmpty(value: TfValue): boolean {
  return (
    value === null || value === "" || ((Array.isArray(value) || isTfObject(value)) && Object.keys(value).length === 0)
  );
}

function withoutNulls(json: Json): Json {
  if (Array.isArray(json)) return json.map(withoutNulls);
  if (!isObject(json)) return json;
  return Object.fromEntries(
    entriesOf(json).flatMap(([key, item]) => (item === null ? [] : [[key, withoutNulls(item)]])),
  );
}

function keysIn(json: Json): string[] {
  if (Array.isArray(json)) return json.flatMap(keysIn);
  return isObject(json) ? entriesOf(json).flatMap(([key, item]) => [key, ...keysIn(item)]) : [];
}
