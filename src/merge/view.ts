// Compares a live object with the desired one for display, with secrets masked and drift marked.
import type { FieldChange } from "../model/change.ts";
import { equal, isObject, listAt, put, type Json, type JsonObject } from "../model/json.ts";
import { isOwnedBy } from "../model/marks.ts";
import type { KubeObject } from "../model/object.ts";
import type { Stack } from "../model/stack.ts";
import { endsHere, hasSecretKey, pathsInItem } from "../redact/paths.ts";
import { MASK } from "../redact/redactor.ts";
import { maskedLike, readAnnotation } from "./annotation.ts";
import { withoutAddressRequest } from "./apply.ts";
import { itemLabel, pathToField } from "./field-path.ts";
import {
  displayFor,
  fieldPlace,
  isDrift,
  itemPlace,
  NOT_SHOWN,
  type DisplayInput,
  type FieldContext,
  type ValueDisplay,
} from "./harmless.ts";
import { strategyOf } from "./kind-strategies.ts";
import { lastAppliedForm } from "./last-applied.ts";
import { pairedItems, pairingOf } from "./lists.ts";
import {
  certainManagersOf,
  isRolledBack,
  listKeyOf,
  managersOf,
  managersOfItems,
  writtenSinceByOthers,
} from "./managers.ts";
import { masksFor } from "./masks.ts";
import { withoutBookkeeping } from "./metadata.ts";
import { withoutAccountAlias } from "./normalise.ts";
import { FOREIGN_LAST_APPLIED } from "./other-tools.ts";
import { appliedKeyOf, patchedFields } from "./patch-annotation.ts";
import { revealKeys } from "./placeholders.ts";
import type { MergeStrategy } from "./strategy.ts";
import { fieldOf, fieldsOf, withField, type Field } from "./values.ts";

interface DifferenceInput extends DisplayInput {
  stack: Stack;
}

/**
 * Both objects without bookkeeping and with only harmless values, and the fields that differ. Every object that is
 * printed passes through here.
 */
export function describeDifference(input: DifferenceInput): {
  before?: JsonObject;
  after?: JsonObject;
  fields: FieldChange[];
} {
  const { live, desired, manifest } = input;
  const object = live ?? desired;
  if (!object) return { fields: [] };
  const masks = masksFor([live, desired], manifest);
  const { lastApplied, declared } = lastAndNext(input);
  const rolledBack = live !== undefined && isOwnedBy(live, input.stack) && isRolledBack(live);
  const managers = live && (lastApplied || rolledBack) ? (rolledBack ? managersOf : certainManagersOf)(live) : [];
  const root: FieldContext = {
    strategy: strategyOf(object),
    field: "",
    sensitive: masks.paths,
    isHarmless: false,
    mayBeCopy: false,
    managers,
    lastApplied,
    declared,
  };
  const sameManifest = equal(lastApplied, declared);
  const { before, after, fields } = compare(live && visiblePart(live), desired && visiblePart(desired), root, {
    display: displayFor(object, masks, input),
    isUpdate: live !== undefined && desired !== undefined,
    isDrift: (place, value) =>
      (rolledBack && (value === undefined || writtenSinceByOthers(place.managers))) ||
      (lastApplied !== undefined && isDrift(place, value, sameManifest)),
  });
  return {
    ...(isObject(before) && { before }),
    ...(isObject(after) && { after }),
    fields: live && desired ? fields.map((field) => ({ ...field, path: field.path("") })) : [],
  };
}

function visiblePart(object: KubeObject): JsonObject {
  return withField(
    withoutAccountAlias(withoutBookkeeping(withoutAddressRequest(object), FOREIGN_LAST_APPLIED)),
    "status",
    undefined,
  );
}

/** The last-applied manifest and the current one, both in the annotation's form, so that they can be compared. */
function lastAndNext({ live, desired, manifest, stack }: DifferenceInput): {
  lastApplied?: JsonObject;
  declared?: JsonObject;
} {
  if (!live || !desired || !manifest) return {};
  const stored = readAnnotation(live, appliedKeyOf(live, stack), [manifest.object]);
  const lastApplied = stored?.content.object;
  if (!stored || !lastApplied) return {};
  const masked = maskedLike(isOwnedBy(live, stack) ? manifest : patchedFields(manifest), stored);
  const declared = lastAppliedForm(masked);
  return {
    lastApplied,
    declared: masked.sensitive.length > 0 ? revealKeys(declared, [live, manifest.object]) : declared,
  };
}

/** Both sides of a value, masked, and the fields that differ. */
export interface Comparison {
  before: Field;
  after: Field;
  /** A path is built last, from its parent's, because a list item's label is known only after the item is masked. */
  fields: (Omit<FieldChange, "path"> & { path: (parent: string) => string })[];
}

export interface ComparisonContext {
  display: ValueDisplay;
  /** True if there are two objects. A field that one of them lacks is then being added or removed. */
  isUpdate: boolean;
  isDrift: (place: FieldContext, live: Field) => boolean;
}

export function compare(
  before: Field,
  after: Field,
  place: FieldContext,
  context: ComparisonContext,
  listKey: string[] = [],
): Comparison {
  const sides = [before, after].filter((side) => side !== undefined);
  let result: Comparison;
  if (endsHere(place.sensitive)) result = maskPair(before, after, context.display.sensitive);
  else if (sides.every(isObject)) result = compareMaps(before, after, place, context, listKey);
  else if (sides.every(Array.isArray)) result = compareLists(before, after, place, context);
  else
    result = maskPair(before, after, (side) => maskAlone(side, place, context, context.isUpdate && before !== after));
  // A map such as `labels` or `data` is listed key by key even when it is new, so that each key is named.
  const isItemised = result.fields.length > 0 && (sides.length === 2 || place.strategy.shared === true);
  if (isItemised || (result.fields.length === 0 && equal(before, after))) return result;
  const drift = context.isDrift(place, before);
  return { ...result, fields: [{ path: (path) => path, before: result.before, after: result.after, drift }] };
}

function maskPair(before: Field, after: Field, mask: (side: Json) => Field): Comparison {
  const old = before === undefined ? undefined : mask(before);
  const value = after === before ? old : after === undefined ? undefined : mask(after);
  if (
    (old === MASK || old === NOT_SHOWN) &&
    typeof before === "string" &&
    typeof value === "string" &&
    value.includes("\n")
  ) {
    // Lines that the new text also has are shown there anyway, so only the other old lines are masked.
    const kept = new Set(value.split("\n"));
    const lines = before.split("\n").map((line) => (kept.has(line) ? line : old));
    return { before: lines.join("\n"), after: value, fields: [] };
  }
  const hidesChange = typeof value === "string" && old === value && !equal(before, after);
  const mark = value === NOT_SHOWN ? NOT_SHOWN : MASK;
  return {
    before: old,
    after: hidesChange ? value.replaceAll(mark, mark.replace(")", ", changed)")) : value,
    fields: [],
  };
}

function maskAlone(value: Json, place: FieldContext, context: ComparisonContext, isChanging: boolean): Field {
  if (typeof value === "object") return value && compare(value, undefined, place, context).before;
  return context.display.value(value, place, isChanging);
}

function compareMaps(
  before: Field,
  after: Field,
  place: FieldContext,
  context: ComparisonContext,
  listKey: string[],
): Comparison {
  const [old, value]: [JsonObject, JsonObject] = [{}, {}];
  const fields: Comparison["fields"] = [];
  let hidden = 0;
  for (const field of fieldsOf(before, after)) {
    const [was, is] = [fieldOf(before, field), fieldOf(after, field)];
    if (was === undefined && is === undefined) continue;
    const below = fieldPlace(place, field);
    below.isHarmless ||= listKey.includes(field);
    const part = compare(was, is, below, context);
    const shown = context.display.isSecretKey(field) ? `(sensitive key ${++hidden})` : field;
    if (part.before !== undefined) put(old, shown, part.before);
    if (part.after !== undefined) put(value, shown, part.after);
    for (const change of part.fields) fields.push({ ...change, path: (path) => change.path(pathToField(path, shown)) });
  }
  return { before: before && old, after: after && value, fields };
}

/**
 * How to pair the items of two lists. Items with sensitive keys are paired by position, since a changed key would
 * otherwise look like no change.
 */
function pairingIn(
  before: Field,
  after: Field,
  { strategy, managers, sensitive }: FieldContext,
): MergeStrategy | undefined {
  if (strategy.key) return strategy;
  const key = strategy.custom ? listKeyOf(managers) : undefined;
  const items = [...listAt(before), ...listAt(after)];
  const isKeyed = key && items.every((item) => key.every((field) => fieldOf(item, field) !== undefined));
  const pairing = isKeyed ? { key } : pairingOf([before, after], strategy);
  return items.some((item) => hasSecretKey(pathsInItem(sensitive, item), pairing?.key)) ? undefined : pairing;
}

function compareLists(before: Field, after: Field, place: FieldContext, context: ComparisonContext): Comparison {
  const pairing = pairingIn(before, after, place);
  // Names, and the keys of built-in lists, may be shown. Any other key of an item is a value that someone else may have
  // set.
  const shownKey = place.strategy.key ?? pairing?.key?.filter((field) => field === "name");
  const [oldItems, newItems] = [pairedItems(before, pairing), pairedItems(after, pairing)];
  const [lastApplied, declared] = [pairedItems(place.lastApplied, pairing), pairedItems(place.declared, pairing)];
  const isAsApplied = !place.strategy.key && context.display.wasApplied(before);
  const managersOfItem = managersOfItems(place.managers, place.strategy);
  const parts = new Map<string, Comparison>();
  const fields: Comparison["fields"] = [];
  for (const id of new Set([...oldItems.keys(), ...newItems.keys()])) {
    const [was, is] = [oldItems.get(id), newItems.get(id)];
    const items = [was, is].filter((item) => item !== undefined);
    const below = itemPlace(place, items, managersOfItem(items[0] ?? null), lastApplied.get(id), declared.get(id));
    below.isHarmless ||= isAsApplied || place.strategy.key?.length === 0;
    const part = compare(was, is, below, context, shownKey);
    parts.set(id, part);
    const label = (): string => (pairing && itemLabel(part.before ?? part.after ?? null, pairing)) ?? id;
    for (const change of part.fields) fields.push({ ...change, path: (path) => change.path(`${path}[${label()}]`) });
  }
  // If the items have no names and the length changes, positions mean nothing, so the list is reported as one value.
  const isOneValue = !pairing && oldItems.size !== newItems.size;
  return {
    before: before && [...oldItems.keys()].map((id) => parts.get(id)?.before ?? null),
    after: after && [...newItems.keys()].map((id) => parts.get(id)?.after ?? null),
    fields: isOneValue ? [] : fields,
  };
}
