// Reads `managedFields` to tell who set a field:
// https://kubernetes.io/docs/reference/using-api/server-side-apply/#field-management
import { groupBy } from "../model/collections.ts";
import {
  at,
  entriesOf,
  isObject,
  listAt,
  objectAt,
  stringAt,
  tryParseJson,
  type Json,
  type JsonObject,
} from "../model/json.ts";
import { isSecret } from "../model/kinds.ts";
import { FIELD_MANAGER, KUBECTL_LAST_APPLIED, LAST_APPLIED } from "../model/marks.ts";
import { annotationOf, groupKind, idOf, type KubeObject } from "../model/object.ts";
import { identityOf } from "./lists.ts";
import { annotationKeysOf } from "./metadata.ts";
import type { MergeStrategy } from "./strategy.ts";
import { fieldOf, isEmpty } from "./values.ts";

/** One entry of `managedFields`, narrowed to one field of the object. */
export interface Manager {
  name: string;
  /** `us` is tfk8s. Another manager is `since` if it last wrote after tfk8s did, and otherwise `earlier`. */
  who: "us" | "since" | "earlier";
  /** True if the manager used server-side apply. */
  isApply: boolean;
  /** The API version that the paths in `fields` refer to. */
  apiVersion: string;
  fields: JsonObject;
  /**
   * Whether the manager owns `parts` of this field, the `whole` field as one value, or an `enclosing` field as one
   * value.
   */
  owns: "parts" | "whole" | "enclosing";
}

/**
 * The managers of one field. A walk of the object narrows them at each step, with `managersOfField` or
 * `managersOfItems`.
 */
export type Managers = Manager[];

export const CLIENT_SIDE_APPLY = "kubectl-client-side-apply";

/** The commands by which a person changes fields. `rollout` and `scale` are not among them. */
const PERSON = /^kubectl-(edit|patch|set|label|annotate|replace)$/;

export function managersOf(live: KubeObject): Managers {
  const entries = listAt(live.metadata, "managedFields").filter((entry) => at(entry, "subresource") !== "status");
  const isOurs = (entry: Json): boolean => at(entry, "manager") === FIELD_MANAGER;
  const ourTimes = entries.filter(isOurs).map((entry) => stringAt(entry, "time") ?? "");
  const ourTime = ourTimes.sort().at(-1) ?? "";
  const isLater = (entry: Json): boolean => {
    // Times are in whole seconds. In a tie, `kubectl apply` came later only if its annotation is there, since tfk8s
    // removes that.
    const time = stringAt(entry, "time") ?? ourTime;
    if (time !== ourTime) return time > ourTime;
    return at(entry, "manager") !== CLIENT_SIDE_APPLY || annotationOf(live, KUBECTL_LAST_APPLIED) !== undefined;
  };
  return entries
    .filter((entry) => isObject(at(entry, "fieldsV1")))
    .map((entry) => ({
      name: stringAt(entry, "manager") ?? "",
      who: isOurs(entry) ? "us" : isLater(entry) ? "since" : "earlier",
      isApply: at(entry, "operation") === "Apply",
      apiVersion: stringAt(entry, "apiVersion") ?? live.apiVersion,
      fields: asStored(objectAt(entry, "fieldsV1"), live),
      owns: "parts",
    }));
}

/** Server-side apply lists a Secret's keys under `stringData`, which the server stores as `data`. */
function asStored(fields: JsonObject, live: KubeObject): JsonObject {
  if (!fields["f:stringData"] || !isSecret(idOf(live))) return fields;
  return { ...fields, "f:data": { ...objectAt(fields, "f:data"), ...objectAt(fields, "f:stringData") } };
}

/**
 * Like `managersOf`, but no manager is `us` if several stacks have written to the object, since all stacks use one
 * manager name.
 */
export function certainManagersOf(live: KubeObject): Managers {
  const managers = managersOf(live);
  if (annotationKeysOf(live).length <= 1) return managers;
  return managers.map((manager) => (manager.who === "us" ? { ...manager, who: "earlier" } : manager));
}

export function managersOfField(managers: Managers, field: string): Managers {
  if (managers.length === 0) return managers;
  return orEnclosing(
    managers.flatMap((manager) => narrowed(manager, fieldOf(manager.fields, `f:${field}`))),
    managers,
  );
}

/** Indexes the managers of a list's items, so that looking one up costs the same for any length. */
export function managersOfItems(managers: Managers, list: MergeStrategy): (item: Json) => Managers {
  const key = list.key ?? listKeyOf(managers);
  if (!key || managers.length === 0) return () => orEnclosing([], managers);
  const keyed = { ...list, key };
  const listed = managers.flatMap((manager) =>
    entriesOf(manager.fields).flatMap(([step, part]) => {
      const item = itemIn(step);
      return item === undefined ? [] : [{ identity: identityOf(item, keyed), managers: narrowed(manager, part) }];
    }),
  );
  const index = groupBy(listed, ({ identity }) => identity);
  return (item) => orEnclosing(index.get(identityOf(item, keyed))?.flatMap(({ managers }) => managers) ?? [], managers);
}

/** The fields by which the server tells a list's items apart: none for a set, and undefined for an atomic list. */
export function listKeyOf(managers: Managers): string[] | undefined {
  const steps = managers.flatMap(({ fields }) => Object.keys(fields));
  if (steps.some((step) => step.startsWith("v:"))) return [];
  const key = new Set(steps.flatMap((step) => Object.keys(objectAt(itemIn(step)))));
  return key.size > 0 ? [...key].sort() : undefined;
}

/** `k:` is followed by an item's key fields, and `v:` by an item of a set. */
function itemIn(step: string): Json | undefined {
  return /^[kv]:/.test(step) ? tryParseJson(step.slice(2)) : undefined;
}

function narrowed(manager: Manager, part: Json | undefined): Managers {
  return isObject(part) ? [{ ...manager, fields: part, owns: isEmpty(part) ? "whole" : "parts" }] : [];
}

/** A field with no manager of its own belongs to the managers that wrote its parent as one value. */
function orEnclosing(listed: Managers, ofParent: Managers): Managers {
  if (listed.length > 0) return listed;
  return ofParent.filter(({ owns }) => owns !== "parts").map((manager) => ({ ...manager, owns: "enclosing" }));
}

export function isPerson({ name }: Manager): boolean {
  return PERSON.test(name);
}

/** False if no manager is a person. It is much cheaper than `managersOf`, and nearly always false. */
export function mayBeEditedByPerson(live: KubeObject): boolean {
  return listAt(live.metadata, "managedFields").some((entry) => PERSON.test(stringAt(entry, "manager") ?? ""));
}

export function writtenOnlyByUs(managers: Managers): boolean {
  return managers.length > 0 && managers.every(({ who }) => who === "us");
}

export function writtenByUs(managers: Managers): boolean {
  return managers.some(({ who }) => who === "us");
}

export function writtenSinceByOthers(managers: Managers): boolean {
  return !writtenByUs(managers) && managers.some(({ who }) => who === "since");
}

/**
 * True after `kubectl rollout undo`. That restores the old revision's annotations too, so the last-applied annotation
 * cannot show the drift.
 */
export function isRolledBack(live: KubeObject): boolean {
  if (groupKind(idOf(live)) !== "Deployment.apps") return false;
  const managers = managersOf(live);
  const ofAnnotation = ["metadata", "annotations", LAST_APPLIED].reduce(managersOfField, managers);
  return (
    writtenByUs(managers) && (annotationOf(live, LAST_APPLIED) === undefined || writtenSinceByOthers(ofAnnotation))
  );
}
