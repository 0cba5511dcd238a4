import { entriesOf, equal, isObject, own, put, type Json, type JsonObject } from "../model/json.ts";
import { sameQuantity } from "./quantity.ts";
import { fieldShape, itemShape, type Shape } from "./shape.ts";

/** A field that may be absent. */
export type Field = Json | undefined;

export function fieldOf(value: Field, field: string): Field {
  return isObject(value) ? own(value, field) : undefined;
}

export function fieldsOf(...values: Field[]): Set<string> {
  const fields = new Set<string>();
  for (const value of values) if (isObject(value)) for (const field in value) fields.add(field);
  return fields;
}

export function isEmpty(value: Field): boolean {
  return Array.isArray(value) ? value.length === 0 : isObject(value) && Object.keys(value).length === 0;
}

/** The map with each of the fields set to what `change` gives, or removed. It is copied only if something changes. */
export function changeFields<T extends JsonObject>(
  map: T,
  fields: Iterable<string>,
  change: (value: Field, field: string) => Field,
): T {
  let result = map;
  for (const field of fields) {
    const old = own(map, field);
    const value = change(old, field);
    if (value === old) continue;
    if (result === map) result = { ...map };
    if (value === undefined) delete result[field];
    else put(result, field, value);
  }
  return result;
}

export function withField<T extends JsonObject>(map: T, field: string, value: Field): T {
  return changeFields(map, [field], () => value);
}

/** `list`, unless it has the very items of `old`: an unchanged value keeps its identity, so comparing it is free. */
export function reusing(old: Json[], list: Json[]): Json[] {
  return old.length === list.length && list.every((item, i) => item === old[i]) ? old : list;
}

/** Sent as it is, a null would be stored as an empty string, or refused. */
export function withoutNulls(value: Json): Json {
  if (Array.isArray(value)) return reusing(value, value.map(withoutNulls));
  if (!isObject(value)) return value;
  return changeFields(value, Object.keys(value), (item) =>
    item === null || item === undefined ? undefined : withoutNulls(item),
  );
}

/** Whether writing `wanted` in place of `live` is certain to store `live` again. */
export function isStoredAs(live: Field, wanted: Field, shape: Shape): boolean {
  if (live === wanted) return true;
  if (shape.custom) return equal(live, wanted);
  if (shape.assigned && (wanted === "" || wanted === 0)) return true;
  if (Array.isArray(live) && Array.isArray(wanted))
    return live.length === wanted.length && live.every((item, i) => isStoredAs(item, wanted[i], itemShape(shape)));
  if (isObject(live) && isObject(wanted)) {
    return [...fieldsOf(live, wanted)].every((field) =>
      isFieldStoredAs(own(live, field), own(wanted, field), shape, field),
    );
  }
  return (
    (isDropped(live, shape) && isDropped(wanted, shape)) || (shape.quantity === true && sameQuantity(live, wanted))
  );
}

function isFieldStoredAs(live: Field, wanted: Field, parent: Shape, field: string): boolean {
  const byDefault = fieldOf(parent.defaults, field);
  return isStoredAs(live ?? byDefault, wanted ?? byDefault, fieldShape(parent, field));
}

// An empty struct is not among these: `emptyDir: {}` says something.
function isDropped(value: Field, shape: Shape): boolean {
  if (value === undefined || value === null) return true;
  return isEmpty(value) && (Array.isArray(value) || shape.each !== undefined);
}

/** Every string, number and boolean within a value. */
export function scalarsOf(value: Field): Json[] {
  if (Array.isArray(value)) return value.flatMap(scalarsOf);
  if (isObject(value)) return entriesOf(value).flatMap(([, item]) => scalarsOf(item));
  return value === undefined || value === null ? [] : [value];
}
