// The list of a stack's revisions. It is a key of the inventory ConfigMap, so it is written with the lock and costs no
// request. Anyone who may read that ConfigMap can read the list, so it holds nothing that is derived from a secret.
import * as v from "valibot";
import { Failure } from "../../model/errors.ts";
import { OUTCOMES, type Revision } from "../../model/history.ts";
import { listAt, numberAt, stringAt, tryParseJson, type Json, type JsonObject } from "../../model/json.ts";
import { idOf, type KubeObject } from "../../model/object.ts";

const VERSION = 2;
export const DEFAULT_LIMIT = 10;
const KEY = "history.json";
// A ConfigMap holds 1 MiB, and the inventory needs the rest.
const LARGEST_INDEX = 512 * 1024;

/** How many Secrets in one namespace hold a revision. */
export interface PartCount {
  namespace: string;
  count: number;
}

export interface IndexEntry extends Revision {
  /** Format 2 is stored in Secrets. Format 1 is stored in ConfigMaps, without its hidden values. */
  format: 1 | 2;
  /** Random, and part of the parts' names, so that they never collide with those of another stack of the same name. */
  id: string;
  parts: PartCount[];
  /** True for a rollback that left some hidden values as they were. */
  keptSecrets?: boolean;
  /** The revision has left the history, and is listed only until its parts are deleted. */
  dropped?: boolean;
}

export interface HistoryIndex {
  /** How many revisions the last run was told to keep. */
  limit: number;
  /** Oldest first. */
  entries: IndexEntry[];
}

const count = v.pipe(v.number(), v.maxValue(1000));
const common = {
  revision: v.number(),
  time: v.string(),
  outcome: v.picklist(OUTCOMES),
  user: v.string(),
  commit: v.optional(v.string()),
  rollbackTo: v.optional(v.number()),
  summary: v.record(v.string(), v.number()),
  id: v.string(),
  dropped: v.optional(v.boolean()),
};
const entryOfFormat1 = v.object({ ...common, parts: count });
const entryOfFormat2 = v.object({
  ...common,
  chart: v.optional(v.object({ name: v.string(), version: v.string() })),
  summaryIsPlan: v.optional(v.boolean()),
  keptSecrets: v.optional(v.boolean()),
  incomplete: v.optional(v.boolean()),
  format: v.picklist([1, 2]),
  parts: v.array(v.object({ namespace: v.pipe(v.string(), v.regex(/^[a-z\d-]+$/)), count })),
});

/** Damaged entries are left out. An index from a newer tfk8s is refused, since rewriting it would lose what it added. */
export function indexIn(configMap: KubeObject | undefined): HistoryIndex {
  if (!configMap) return { limit: DEFAULT_LIMIT, entries: [] };
  const document = tryParseJson(stringAt(configMap, "data", KEY) ?? "null");
  const version = numberAt(document, "version") ?? VERSION;
  if (version > VERSION)
    throw new Failure({
      object: idOf(configMap),
      message: `A newer tfk8s wrote this stack's history, in format ${version}. This one reads format ${VERSION}.`,
      next: "Upgrade tfk8s.",
    });
  const parse = (stored: Json): IndexEntry | [] => {
    const { success, output } = v.safeParse(entryOfFormat2, version === 1 ? migrated(stored, configMap) : stored);
    return success ? output : [];
  };
  return { limit: numberAt(document, "limit") ?? DEFAULT_LIMIT, entries: listAt(document, "revisions").flatMap(parse) };
}

function migrated(stored: Json, configMap: KubeObject): IndexEntry | undefined {
  const { success, output: entry } = v.safeParse(entryOfFormat1, stored);
  if (!success) return undefined;
  const parts = [{ namespace: idOf(configMap).namespace, count: entry.parts }];
  return { ...entry, format: 1, parts, summaryIsPlan: entry.outcome !== "succeeded" || undefined };
}

/** The inventory ConfigMap's fields, as a merge patch. */
export function indexFields({ limit, entries }: HistoryIndex): JsonObject {
  return {
    data: { [KEY]: entries.length > 0 ? JSON.stringify({ version: VERSION, limit, revisions: entries }) : null },
  };
}

export function keptIn({ entries }: HistoryIndex): IndexEntry[] {
  return entries.filter(({ dropped }) => !dropped);
}

/**
 * Where `rollback` goes when no revision is named: to the last revision that succeeded, the newest aside. But that is
 * the release that the user was leaving if a rollback is unfinished, so the rollback then goes to its target again.
 */
export function defaultRollbackTarget(kept: IndexEntry[]): IndexEntry | undefined {
  const unfinished = unfinishedRollback(kept);
  if (unfinished) return kept.find(({ revision }) => revision === unfinished.rollbackTo);
  return kept.slice(0, -1).findLast(({ outcome }) => outcome === "succeeded");
}

/** A rollback that has failed since the last success, or the newest revision if that was a rollback with `--secrets keep`. */
function unfinishedRollback(kept: IndexEntry[]): IndexEntry | undefined {
  const last = kept.findLast(({ outcome, rollbackTo }) => outcome === "succeeded" || rollbackTo !== undefined);
  return last?.outcome !== "succeeded" || (last.keptSecrets && last === kept.at(-1)) ? last : undefined;
}

/**
 * Marks the oldest revisions as dropped. Unless the limit is 0, these stay even past it: the newest, the last that
 * succeeded, and an unfinished rollback with its target.
 */
export function trimmed(index: HistoryIndex): HistoryIndex {
  const all = keptIn(index);
  const unfinished = unfinishedRollback(all);
  const needed = [
    all.at(-1),
    all.findLast(({ outcome }) => outcome === "succeeded"),
    unfinished,
    unfinished && defaultRollbackTarget(all),
  ];
  const kept = new Set(index.limit > 0 ? needed.filter(Boolean) : []);
  let size = 0;
  for (const entry of all.toReversed()) {
    size += JSON.stringify(entry).length;
    if (kept.size < index.limit && size < LARGEST_INDEX) kept.add(entry);
  }
  return { ...index, entries: index.entries.map((entry) => (kept.has(entry) ? entry : { ...entry, dropped: true })) };
}

/** The revisions as users see them. Only the newest can still be running, and only while its run holds the lock. */
export function revisionsIn(index: HistoryIndex, isLocked: boolean): Revision[] {
  return keptIn(index).map((entry, i, all) => {
    const { revision, time, user, commit, chart, rollbackTo, summary, summaryIsPlan, incomplete } = entry;
    const wasKilled = entry.outcome === "running" && !(isLocked && i === all.length - 1);
    const outcome = wasKilled ? "interrupted" : entry.outcome;
    return { revision, time, outcome, user, commit, chart, rollbackTo, summary, summaryIsPlan, incomplete };
  });
}

/** The newest revision, if its run rolled the stack back. */
export function lastRollback(configMap: KubeObject | undefined): Revision | undefined {
  const last = revisionsIn(indexIn(configMap), false).at(-1);
  return last?.rollbackTo !== undefined || last?.outcome === "rolled-back" ? last : undefined;
}
