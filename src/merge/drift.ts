// Finds where a live object differs from its last-applied annotation.
import { entriesOf, equal, isObject, type Json, type JsonObject } from "../model/json.ts";
import type { Manifest } from "../model/manifest.ts";
import { LAST_APPLIED } from "../model/marks.ts";
import type { KubeObject } from "../model/object.ts";
import type { Stack } from "../model/stack.ts";
import { endsHere, hasSecretKey, pathsInField, pathsInItem } from "../redact/paths.ts";
import { MASK } from "../redact/redactor.ts";
import { readAnnotation } from "./annotation.ts";
import { itemLabel, pathToField } from "./field-path.ts";
import { ignoredPaths, withoutIgnored } from "./ignore.ts";
import { strategyOf } from "./kind-strategies.ts";
import { itemsByIdentity } from "./lists.ts";
import {
  certainManagersOf,
  isRolledBack,
  managersOfField,
  managersOfItems,
  writtenByUs,
  writtenOnlyByUs,
  writtenSinceByOthers,
  type Managers,
} from "./managers.ts";
import { maskedPathsOf, type MaskedPaths } from "./masks.ts";
import { withoutAccountAlias } from "./normalise.ts";
import { appliedKeyOf } from "./patch-annotation.ts";
import { isHiddenKey, isOmitted, omitted } from "./placeholders.ts";
import { listStrategy, namesItems } from "./shared-lists.ts";
import { fieldStrategy, itemStrategy, type MergeStrategy } from "./strategy.ts";
import { fieldOf, isStoredAs, type Field } from "./values.ts";

/**
 * The paths at which a live object differs from what the stack last applied or, if it does not own the object, patched.
 */
export function driftedPaths(live: KubeObject, stack?: Stack): string[] {
  const key = stack ? appliedKeyOf(live, stack) : LAST_APPLIED;
  if (key === LAST_APPLIED && isRolledBack(live)) return ["spec.template"];
  const lastApplied = readAnnotation(live, key)?.content.object;
  if (!lastApplied) return [];
  const strategy = strategyOf(live);
  // Ignore `apiVersion`, since the object may be read at another version than it was applied at, and `status`, which
  // controllers change.
  const { apiVersion, kind } = live;
  const expected = withoutAccountAlias({ ...lastApplied, apiVersion, kind, status: undefined });
  const found = withoutIgnored(live, ignoredPaths(lastApplied), strategy);
  return describePaths(findDrift(found, expected, strategy, certainManagersOf(live)), live);
}

/** Paths within a live object as people read them, without what is sensitive. */
export function describePaths(paths: DriftPath[], live: KubeObject, manifest?: Manifest): string[] {
  if (paths.length === 0) return [];
  const masks = maskedPathsOf(live, manifest);
  return [...new Set(paths.map((steps) => describePath(steps, masks)))];
}

/** The path stops at a sensitive value, whose own keys are secret too. */
function describePath(steps: DriftPath, masks: MaskedPaths): string {
  let path = "";
  let sensitive = masks.paths;
  for (const step of steps) {
    if (endsHere(sensitive)) break;
    if (typeof step === "string") {
      sensitive = pathsInField(sensitive, step);
      path = pathToField(path, masks.keys.has(step) || isHiddenKey(step) ? "(sensitive key)" : step);
    } else {
      sensitive = pathsInItem(sensitive, step.item);
      path += `[${hasSecretKey(sensitive, step.list.key) ? MASK : itemLabel(step.item, step.list)}]`;
    }
  }
  return path;
}

/** The path to a field: map keys, and for a merged list the last-applied item. */
export type DriftPath = (string | { item: Json; list: MergeStrategy })[];

// The server leaves out most fields that are false or 0, but stores these, where absence means something else.
const KEEPS_ZERO = new Set([
  "allowPrivilegeEscalation",
  "automountServiceAccountToken",
  "enableServiceLinks",
  "hostUsers",
  "privileged",
  "runAsUser",
  "runAsGroup",
  "fsGroup",
  "ttlSecondsAfterFinished",
]);

/** Where a live value differs from the last-applied one. The server's own defaults and spellings do not count. */
export function findDrift(live: Field, lastApplied: Json, strategy: MergeStrategy, managers: Managers): DriftPath[] {
  if (lastApplied === null || live === lastApplied) return [];
  // `managedFields` lists a field that we sent even if a webhook then removed it. That is not drift.
  if (
    live === undefined &&
    managers.some(({ who, owns }) => who === "us" && owns === "whole") &&
    !isObject(lastApplied)
  )
    return [];
  if (isObject(lastApplied) && !strategy.replace) {
    const below = driftInMap(live, lastApplied, strategy, managers);
    return isObject(live) || below.length === 0 ? below : [[]];
  }
  if (Array.isArray(lastApplied) && strategy.key) return driftInList(live, lastApplied, strategy, managers);
  const list = Array.isArray(live) ? listStrategy(strategy, managers, live, lastApplied) : strategy;
  if (list.key && Array.isArray(live)) {
    if (writtenOnlyByUs(managers) && list.appended) return [];
    if (Array.isArray(lastApplied) && namesItems(lastApplied, list))
      return driftInList(live, lastApplied, list, managers);
    if (list.appended) return [];
  }
  return hasDrifted(live, lastApplied, strategy, managers) ? [[]] : [];
}

/** True if the live value still equals the last-applied one. A masked value is assumed to be unchanged. */
export function stillHolds(live: Field, lastApplied: Field, strategy: MergeStrategy): boolean {
  if (lastApplied === undefined || lastApplied === null) return live === undefined || live === null;
  return findDrift(live, lastApplied, strategy, []).length === 0;
}

function driftInMap(live: Field, lastApplied: JsonObject, strategy: MergeStrategy, managers: Managers): DriftPath[] {
  const drifted: DriftPath[] = [];
  for (const [field, value] of entriesOf(lastApplied)) {
    const found = fieldOf(live, field);
    if (equal(found, value)) continue;
    if (found === undefined && !value && !strategy.each && !strategy.custom && !KEEPS_ZERO.has(field)) continue;
    for (const steps of findDrift(found, value, fieldStrategy(strategy, field), managersOfField(managers, field)))
      drifted.push([field, ...steps]);
  }
  return drifted;
}

function driftInList(live: Field, lastApplied: Json[], list: MergeStrategy, managers: Managers): DriftPath[] {
  const liveItems = itemsByIdentity(live, list);
  const lastAppliedItems = itemsByIdentity(lastApplied, list);
  const managersOfItem = managersOfItems(managers, list);
  const drifted = [...lastAppliedItems].flatMap(([id, item]): DriftPath[] => {
    const found = liveItems.get(id);
    // `managedFields` lists an item that we sent even if a webhook then removed or renamed it. That is not drift.
    if (found === undefined)
      return managersOfItem(item).some(({ who, owns }) => who === "us" && owns !== "enclosing")
        ? []
        : [[{ item, list }]];
    const below = findDrift(found, item, itemStrategy(list), managersOfItem(found));
    return below.map((steps) => [{ item, list }, ...steps]);
  });
  const order = [...liveItems.keys()].filter((id) => lastAppliedItems.has(id));
  const expected = [...lastAppliedItems.keys()].filter((id) => liveItems.has(id));
  return drifted.length === 0 && !equal(order, expected) ? [[]] : drifted;
}

function hasDrifted(live: Field, lastApplied: Json, strategy: MergeStrategy, managers: Managers): boolean {
  if (isStoredAs(live, lastApplied, strategy)) return false;
  if (live === undefined) return true;
  // Nobody has written it since we did, so the difference is the work of the server or its admission webhooks.
  if (writtenByUs(managers)) return false;
  if (isOmitted(lastApplied) && omitted(live) === lastApplied) return false;
  if (writtenSinceByOthers(managers)) return true;
  if (lastApplied === MASK) return false;
  if (isOmitted(lastApplied)) return !Array.isArray(live) || managers.length === 0;
  if (isObject(lastApplied)) return driftInMap(live, lastApplied, strategy, []).length > 0;
  if (!Array.isArray(lastApplied) || !Array.isArray(live) || live.length !== lastApplied.length) return true;
  return lastApplied.some((item, i) => !stillHolds(live[i], item, itemStrategy(strategy)));
}
