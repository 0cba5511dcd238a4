import { isObject, own, type Json } from "../model/json.ts";

/** Whether the two differ only as they do when the server drops empty values and fills in defaults within lists. */
export function onlyNormalised(live: Json | undefined, desired: Json | undefined, inList: boolean): boolean {
  if (desired === undefined) return inList || live === undefined;
  if (Array.isArray(desired)) {
    const items = live ?? [];
    return (
      Array.isArray(items) &&
      items.length === desired.length &&
      desired.every((item, i) => onlyNormalised(items[i], item, true))
    );
  }
  if (!isObject(desired)) return live === desired || (live === undefined && !desired);
  const fields = live ?? {};
  return (
    isObject(fields) &&
    Object.keys({ ...fields, ...desired }).every((key) => onlyNormalised(own(fields, key), own(desired, key), inList))
  );
}
