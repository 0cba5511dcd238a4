import { equal, isObject, type Json, type JsonObject } from "../model/json.ts";
import { hasBlanks } from "./blanks.ts";
import { stillHolds } from "./departures.ts";
import { itemsByIdentity } from "./lists.ts";
import { fieldShape, isStruct, itemShape, type Shape } from "./shape.ts";
import { changeFields, fieldOf, fieldsOf, isEmpty, reusing, type Field } from "./values.ts";

/** Takes back what a patch `set` where `before` was. What has been changed since is no longer ours, and stays. */
export function undo(live: Field, set: Field, before: Field, shape: Shape): Field {
  if (equal(set, before)) return live;
  let rest: Field;
  if (Array.isArray(live) && Array.isArray(set) && shape.key) {
    rest = undoInList(live, set, before, shape);
  } else if (isObject(live) && isObject(set) && !shape.replace && (isObject(before) || isOpen(before, shape))) {
    rest = undoInMap(live, set, before, shape);
  } else {
    return stillHolds(live, set, shape) && !hasBlanks(before) ? before : live;
  }
  return before === undefined && isEmpty(rest) ? undefined : rest;
}

/** A map that we added may have gained others' entries. A struct that we added goes whole, with its defaults. */
function isOpen(before: Field, shape: Shape): boolean {
  return before === undefined && !isStruct(shape);
}

export function undoInMap<T extends JsonObject>(live: T, set: JsonObject, before: Field, shape: Shape): T {
  const undoField = (value: Field, field: string): Field =>
    undo(value, fieldOf(set, field), fieldOf(before, field), fieldShape(shape, field));
  const undone = changeFields(live, fieldsOf(set), undoField);
  const displaced = [...fieldsOf(before)].filter((field) => fieldOf(set, field) === undefined);
  // An alternative cannot come back beside a value that has not gone back to what it was.
  const staying = changeFields(undone, fieldsOf(undone), (value, field) =>
    equal(value, fieldOf(before, field)) ? undefined : value,
  );
  return changeFields(undone, displaced, (value, field) =>
    shape.displaces?.(staying, field, null) ? value : undoField(value, field),
  );
}

function undoInList(live: Json[], set: Json[], before: Field, shape: Shape): Json[] {
  const setItems = itemsByIdentity(set, shape);
  const beforeItems = itemsByIdentity(before, shape);
  const items = [...itemsByIdentity(live, shape)].map(([id, item]) =>
    setItems.has(id) ? undo(item, setItems.get(id), beforeItems.get(id), itemShape(shape)) : item,
  );
  return reusing(
    live,
    items.filter((item) => item !== undefined),
  );
}
