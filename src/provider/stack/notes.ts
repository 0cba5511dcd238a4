// The warnings of a plan, which say what its diff cannot show.
import { RESTART_PATH } from "../../merge/flatten.ts";
import { isOmitted } from "../../merge/placeholders.ts";
import type { Change, FieldChange } from "../../model/change.ts";
import { capped, counted, groupBy } from "../../model/collections.ts";
import type { Problem } from "../../model/errors.ts";
import { stringifyJson, type Json } from "../../model/json.ts";
import { nameOf } from "../../model/object.ts";
import { oneLine } from "../../report/escape.ts";
import { noteOf, unverifiedText } from "../../model/reason-text.ts";
import { folded, NO_VALUE, transition, type ListedChange } from "./change-list.ts";
import { CONTENT, liveKeys } from "./objects.ts";
import type { DesiredStack } from "./planned-objects.ts";

const MOST_OBJECTS = 50;
const MOST_FIELDS = 10;

/** What the diff shows: the entries of `objects` that change, and `chart_changes` if that is known. */
export interface Diff extends Pick<DesiredStack, "objects" | "changed"> {
  chartChanges?: ListedChange[];
}

/** Warnings for what the engine's plan found and the diff does not show. */
export function notesOn(changes: Change[], namespace: string, diff: Diff): Problem[] {
  const inChart = new Map(diff.chartChanges?.map(({ name, action }) => [name, action]));
  const ids = changes.map(({ id }) => id);
  const keys = liveKeys(ids, namespace, new Set([...diff.objects.keys(), ...diff.changed, ...inChart.keys()]));
  const details = linesOf(changes.flatMap((change, i) => unshown(change, keys[i] ?? "", diff, inChart) ?? []));
  // An unknown value needs no warning, since the diff shows it.
  const unverified = changes.flatMap(({ id, unverified }) =>
    unverified && unverified.type !== "unknown-values" ? { id, reason: unverifiedText(unverified) } : [],
  );
  return [
    ...(details.length > 0 ? [{ message: "The diff cannot show all of this:", details }] : []),
    ...[...groupBy(unverified, ({ reason }) => reason)].map(([reason, some]) => ({
      message: `The server has not checked ${counted(some.length, "object")}: ${reason}.`,
      details: capped(
        some.map(({ id }) => nameOf(id)),
        MOST_FIELDS,
      ),
    })),
  ];
}

/** Undefined if the diff shows all of the change. */
function unshown(change: Change, key: string, diff: Diff, inChart: Map<string, string>): ListedChange | undefined {
  const { action } = change;
  const name = nameOf(change.id);
  const entry = diff.objects.get(key);
  const movesToChart = diff.changed.has(key) && !entry && (action === "unchanged" || action === "update");
  if (action === "unchanged")
    return movesToChart ? { name: `${name} (it moves into the chart)`, action: "keep", fields: new Map() } : undefined;
  if (action === "run" && inChart.get(key) === action) return undefined;

  const fields = (change.fields ?? []).filter(({ path }) => path !== RESTART_PATH);
  const restarts = action === "update" && fields.length < (change.fields?.length ?? 0);
  const note = noteOf(change) ?? (restarts ? "restart-on restarts its Pods" : undefined);
  const isShown = (diff.changed.has(key) && !movesToChart) || inChart.has(key);
  const isSummary = entry?.has(CONTENT) === true || [...(entry?.values() ?? [])].some(isOmitted);
  const showsFields = !isShown || isSummary || action === "adopt";
  const isPlain = action === "update" ? !showsFields : (action === "create" || action === "delete") && isShown && !note;
  if (isPlain && !restarts && !change.takesClaims) return undefined;
  const listed = showsFields && change.unverified?.type !== "unknown-values" ? fields : [];
  return { name: note ? `${name} (${note})` : name, action, fields: new Map(listed.map(fieldEntry)) };
}

/** A long list is cut short, but never by a deletion or a replacement. */
export function linesOf(changes: ListedChange[]): string[] {
  const { own, shared } = folded(changes);
  const kept = own.filter(({ action }, i) => i < MOST_OBJECTS || action === "delete" || action === "replace");
  const fieldLines = (fields: Map<string, string>): string[] =>
    capped(
      [...fields].map(([path, text]) => oneLine(`${path}: ${text}`)),
      MOST_FIELDS,
    ).map((line) => `  ${line}`);
  return [
    ...kept.flatMap(({ action, name, fields }) => [`${action} ${name}`, ...fieldLines(fields)]),
    ...(kept.length < own.length ? [`and ${own.length - kept.length} more`] : []),
    ...shared.flatMap(({ names, fields }) => [
      `update ${names.length} objects: ${names.join(", ")}`,
      ...fieldLines(fields),
    ]),
  ];
}

function fieldEntry({ path, before, after, drift }: FieldChange): [string, string] {
  const textOf = (value: Json | undefined): string =>
    value === undefined ? NO_VALUE : typeof value === "string" ? value : stringifyJson(value);
  return [path, transition(textOf(before), textOf(after)) + (drift ? " (drift)" : "")];
}

/** For a plan in which all of `objects` is unknown. `leaving` are the objects that no known manifest holds. */
export function cannotList(leaving: string[]): Problem {
  const fate =
    leaving.length > 0
      ? "Only these may be deleted, if no manifest turns out to hold them:"
      : "None of them is deleted.";
  return {
    message: `The objects cannot be listed until apply, so the diff prints each as removed. Guards hold then. ${fate}`,
    details: byKind(leaving),
    next: "To see the changes first, apply what these inputs come from with -target. Or pass the unknown values in vars, outside of loops, conditions and names.",
  };
}

/** For a plan that could not render the chart. `installed` is undefined if no refresh has listed the chart's objects. */
export function cannotRender(installed: string[] | undefined): Problem {
  const fate = installed
    ? installed.length > 0 && "These may be deleted, if it no longer holds them:"
    : "Any of its objects may be deleted, if it no longer holds them.";
  return {
    message: `The chart is rendered only during the apply, so this plan cannot show its changes. ${fate || "Nothing of it is deleted."}`,
    details: byKind(installed ?? []),
    next: "To see the changes first, apply what it depends on with -target.",
  };
}

/** One line for each kind, so that even a long list is whole. */
function byKind(keys: string[]): string[] {
  return [...groupBy(keys, (key) => key.slice(0, key.indexOf("/"))).values()].map((some) => some.join(", "));
}
