// The tfk8s.io/ignore annotation: fields that are set when an object is created, and then left to others.
import { isObject, listAt, own, type Json, type JsonObject } from "../model/json.ts";
import { IGNORE } from "../model/marks.ts";
import { annotationOf } from "../model/object.ts";
import { itemLabel, parsePaths } from "./field-path.ts";
import { pairedItems, pairingOf } from "./lists.ts";
import { fieldStrategy, isStruct, itemStrategy, type MergeStrategy } from "./strategy.ts";
import { changeFields, fieldOf, fieldsOf, isEmpty, reusing, type Field } from "./values.ts";

export type IgnoredPath = string[];

export function ignoredPaths(object: JsonObject): IgnoredPath[] {
  const text = annotationOf(object, IGNORE);
  const paths = (text === undefined ? undefined : parsePaths(text)) ?? [];
  // A Secret's stringData has been folded into its data.
  return object.kind === "Secret"
    ? paths.map((path) => (path[0] === "stringData" ? path.with(0, "data") : path))
    : paths;
}

/** `desired`, with what `live` has (or lacks) at each of the paths. */
export function keepIgnored<T extends JsonObject>(
  desired: T,
  live: JsonObject,
  paths: IgnoredPath[],
  strategy: MergeStrategy,
): T {
  return paths.reduce((result, path) => keepInMap(result, live, path, strategy), desired);
}

function keep(desired: Field, live: Field, path: IgnoredPath, strategy: MergeStrategy): Field {
  if (path.length === 0 || desired === live) return live;
  let kept: Field;
  if (Array.isArray(desired ?? live)) {
    kept = keepInList(listAt(desired), listAt(live), path, strategy);
  } else if (isObject(desired ?? live) && (isObject(live) || !isStruct(strategy))) {
    kept = keepInMap(isObject(desired) ? desired : {}, live, path, strategy);
  } else {
    // The live object lacks this whole block, so it takes the manifest's values, as a new object would.
    return desired;
  }
  return isEmpty(kept) && (desired === undefined || (live === undefined && !isEmpty(desired))) ? undefined : kept;
}

function keepInMap<T extends JsonObject>(desired: T, live: Field, path: IgnoredPath, strategy: MergeStrategy): T {
  const matches = matchingFields(fieldsOf(desired, live), path);
  return changeFields(desired, matches.keys(), (value, field) =>
    keep(value, fieldOf(live, field), matches.get(field) ?? [], fieldStrategy(strategy, field)),
  );
}

function keepInList(desired: Json[], live: Json[], [step = "", ...rest]: IgnoredPath, strategy: MergeStrategy): Json[] {
  const pairing = pairingOf([desired, live], strategy);
  const [desiredItems, liveItems] = [pairedItems(desired, pairing), pairedItems(live, pairing)];
  const kept = [...desiredItems].flatMap(([id, item], i) => {
    if (!matchesItem(step, item, i, strategy) || (rest.length > 0 && !liveItems.has(id))) return [item];
    const result = keep(item, liveItems.get(id), rest, itemStrategy(strategy));
    return result === undefined ? [] : [result];
  });
  [...liveItems].forEach(([id, item], i) => {
    if (rest.length === 0 && !desiredItems.has(id) && matchesItem(step, item, i, strategy)) kept.splice(i, 0, item);
  });
  return reusing(desired, kept);
}

/** The value without the ignored fields, so that a change to them alone is no change. */
export function withoutIgnored<T extends JsonObject>(object: T, paths: IgnoredPath[], strategy: MergeStrategy): T {
  return paths.reduce((result, path) => omitFromMap(result, path, strategy), object);
}

function omit(value: Field, path: IgnoredPath, strategy: MergeStrategy): Field {
  const [step, ...rest] = path;
  if (step === undefined) return undefined;
  if (isObject(value)) return omitFromMap(value, path, strategy);
  if (!Array.isArray(value)) return value;
  const items = value.map((item, i) =>
    matchesItem(step, item, i, strategy) ? omit(item, rest, itemStrategy(strategy)) : item,
  );
  return items.filter((item) => item !== undefined);
}

function omitFromMap<T extends JsonObject>(map: T, path: IgnoredPath, strategy: MergeStrategy): T {
  const matches = matchingFields(fieldsOf(map), path);
  return changeFields(map, matches.keys(), (_, field) =>
    omit(own(map, field), matches.get(field) ?? [], fieldStrategy(strategy, field)),
  );
}

/**
 * The fields that match the start of the path, each with the rest of the path. A key that contains dots needs no
 * quotes.
 */
function matchingFields(fields: Set<string>, path: IgnoredPath): Map<string, IgnoredPath> {
  if (path[0] === "*") return new Map([...fields].map((field) => [field, path.slice(1)]));
  const starts = path.map((_, i): [string, IgnoredPath] => [path.slice(0, i + 1).join("."), path.slice(i + 1)]);
  return new Map(starts.filter(([field]) => fields.has(field)));
}

function matchesItem(step: string, item: Json, position: number, list: MergeStrategy): boolean {
  const label = itemLabel(item, list);
  const names = ["*", String(position), label, label?.replace(/\/TCP$/, ""), fieldOf(item, "name")];
  return names.includes(step) || names.includes(step.replace(/^name=/, ""));
}
