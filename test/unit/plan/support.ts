import type { Removal } from "../../../src/model/plan.ts";
import { keyOf, nameOf, type ObjectId } from "../../../src/model/object.ts";

export const stack = { name: "shop", namespace: "home" };

/** From `Kind.group/namespace/name`, where the group and the namespace may be left out. */
export function idFrom(text: string): ObjectId {
  const [type = "", ...place] = text.split("/");
  const [kind = "", ...group] = type.split(".");
  return { kind, group: group.join("."), namespace: place.at(-2) ?? "", name: place.at(-1) ?? "" };
}

export function objectFrom(text: string, metadata = {}, fields = {}) {
  const { group, kind, namespace, name } = idFrom(text);
  return {
    apiVersion: group ? `${group}/v1` : "v1",
    kind,
    metadata: { namespace, name, uid: name, ...metadata },
    ...fields,
  };
}

export function deletion(text: string, metadata = {}, fields = {}): Removal {
  const [id, live] = [idFrom(text), objectFrom(text, metadata, fields)];
  const entry = {
    id,
    apiVersion: live.apiVersion,
    plural: `${id.kind.toLowerCase()}s`,
    role: "owned" as const,
    written: true,
  };
  return { key: keyOf(id), entry, cause: { type: "left" }, action: "delete", reasons: [], allowed: false, live };
}

export const namesOf = (removals: Removal[]): string[] => removals.map(({ entry }) => nameOf(entry.id));
