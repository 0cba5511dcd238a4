import { entriesOf, isObject, type Json, type JsonObject } from "../model/json.ts";
import type { FieldPath } from "../model/sensitive.ts";
import { fieldOf, type Field } from "./values.ts";

// Within this folder a null step matches every key of a map too, so a Secret needs two paths however many keys it has.
const SECRET_VALUES: FieldPath[] = [
  ["data", null],
  ["stringData", null],
];

export function secretValuePaths(object: JsonObject): FieldPath[] {
  return object.kind === "Secret" && object.apiVersion === "v1" ? SECRET_VALUES : [];
}

/** Whether the walk has reached the end of one of the paths. */
export function endsHere(paths: FieldPath[]): boolean {
  return paths.some((path) => path.length === 0);
}

/** What is left of the paths inside a field. All that lies within a sensitive value is sensitive. */
export function pathsInField(paths: FieldPath[], field: string): FieldPath[] {
  if (paths.length === 0) return paths;
  return paths.filter(([step]) => step === undefined || step === null || step === field).map((path) => path.slice(1));
}

export function pathsInItem(paths: FieldPath[], item: Field): FieldPath[] {
  if (paths.length === 0) return paths;
  return paths
    .filter(([step]) => typeof step !== "string" && (!step || step.name === fieldOf(item, "name")))
    .map((path) => path.slice(1));
}

export function valuesAt(value: Field, paths: FieldPath[]): Json[] {
  if (value === undefined || paths.length === 0) return [];
  if (endsHere(paths)) return [value];
  if (Array.isArray(value)) return value.flatMap((item) => valuesAt(item, pathsInItem(paths, item)));
  return isObject(value) ? entriesOf(value).flatMap(([key, item]) => valuesAt(item, pathsInField(paths, key))) : [];
}
