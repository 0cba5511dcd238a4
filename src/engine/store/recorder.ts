import { randomBytes } from "node:crypto";
import { ApiError, isNamespaceGone, isTransient } from "../../kube/api-error.ts";
import { problemsOf } from "../../kube/explain.ts";
import { isPending, type Change } from "../../model/change.ts";
import type { ChartRelease } from "../../model/chart.ts";
import { capped, groupBy } from "../../model/collections.ts";
import { digestOf } from "../../model/digest.ts";
import type { Revision } from "../../model/history.ts";
import { runsOn } from "../../model/hooks.ts";
import { hookEventsOf } from "../../model/inventory.ts";
import type { JsonObject } from "../../model/json.ts";
import { isNamespace } from "../../model/kinds.ts";
import { nameOf } from "../../model/object.ts";
import { isWritten, NO_HOOK_PLAN, type Plan } from "../../model/plan.ts";
import { authorOf } from "../../system/author.ts";
import { changesOf } from "../plan/changes.ts";
import { changesAnything } from "../plan/entries.ts";
import { started, type Run } from "../run.ts";
import { indexFields, indexIn, keptIn, trimmed, type IndexEntry, type PartCount } from "./history-index.ts";
import type { StoredStack } from "./inventory.ts";
import type { Lock } from "./lock.ts";
import { withoutMissingValues } from "./revision-format-1.ts";
import {
  deleteParts,
  packContent,
  partIds,
  readContent,
  writePart,
  type PackedShare,
  type StoredManifest,
} from "./revision.ts";

/** What a run applies, which becomes its revision. */
export interface Release {
  manifests: StoredManifest[];
  chart?: ChartRelease;
  /** How many revisions to keep. By default, as many as the last run did. */
  limit?: number;
  rollbackTo?: number;
  keepsSecrets?: boolean;
  /** Whether the run waits for readiness. */
  wait: boolean;
}

/**
 * Keeps a stack's history in step with one transaction. A revision enters the index before its Secrets are written,
 * and leaves the index after they are deleted, so a run that is killed leaves no Secret that nobody knows of.
 * A revision that cannot be stored or deleted is a warning, and fails no run.
 */
export interface Recorder {
  /** Called before the lock is taken. True if there is something to record, for which the run must take the lock. */
  begin(plan: Plan, release: Release): Promise<boolean>;
  /** The fields that each write of the inventory ConfigMap carries along. */
  fields: () => JsonObject;
  /** Starts writing the revision, beside the run's own writes. */
  store(lock: Lock): void;
  /** Called before the lock is released, with the changes that the run made. */
  end(outcome: Revision["outcome"], changes: Change[], lock: Lock): Promise<void>;
  /** Deletes every revision, for a stack that ends. */
  deleteAll(): Promise<void>;
}

type PendingShare = PackedShare & { written: number };

export function recorderFor(run: Run, stored: StoredStack): Recorder {
  const { client, operation, host, stack } = run;
  const first = indexIn(stored.configMap?.object);
  let index = first;
  /** This run's revision. The shares in `later` wait for the run's own writes, such as that of their Namespace. */
  let current: { entry: IndexEntry; now: PendingShare[]; later: PendingShare[] } | undefined;
  /** An earlier revision that this run, which changes nothing, may see become ready. */
  let unconfirmed: IndexEntry | undefined;
  let storing: Promise<unknown> | undefined;

  function update(id: string, change: (entry: IndexEntry) => Partial<IndexEntry>): void {
    index = { ...index, entries: index.entries.map((one) => (one.id === id ? { ...one, ...change(one) } : one)) };
  }

  /** A revision that cannot be deleted now stays listed for the next run. */
  async function deleteDropped(): Promise<void> {
    const deleting = index.entries
      .filter(({ dropped }) => dropped)
      .map(async (entry) => {
        await deleteParts(client, stack, entry);
        index = { ...index, entries: index.entries.filter(({ id }) => id !== entry.id) };
      });
    await Promise.allSettled(deleting);
  }

  /** Throws what the server said against a part. `share.written` counts those before it. */
  async function writeShare(entry: IndexEntry, share: PendingShare, lock: Lock): Promise<void> {
    const { namespace, parts } = share;
    // One at a time, since each part is held in memory several times over while it is sent.
    for (const bytes of parts.slice(share.written)) {
      await writePart(client, stack, entry, { namespace, index: share.written, bytes }, lock.uid);
      share.written++;
    }
  }

  /** A share that is refused now gets a second try at the end, since the run may repair a quota or a webhook. */
  async function writeFirstShares(lock: Lock): Promise<void> {
    if (!current) return;
    const { entry, now, later } = current;
    await Promise.all(now.splice(0).map((share) => writeShare(entry, share, lock).catch(() => later.push(share))));
  }

  async function writeLastShares(lock: Lock): Promise<void> {
    if (!current) return;
    const { entry, later } = current;
    let hasWarned = false;
    const giveUp = ({ namespace, written }: PendingShare, error: unknown): void => {
      if (operation.signal.aborted) return;
      const isRefused = error instanceof ApiError && !isTransient(error);
      // A user who may not create a Secret may not delete one either, so the refused parts must leave the index.
      const counted = (one: PartCount): PartCount =>
        isRefused && one.namespace === namespace ? { namespace, count: written } : one;
      update(entry.id, ({ parts }) => ({
        incomplete: true,
        parts: parts.map(counted).filter(({ count }) => count > 0),
      }));
      // A Namespace is missing only if the run failed before it, and that failure says enough.
      if (hasWarned || (isRefused && isNamespaceGone(error))) return;
      hasWarned = true;
      const text = `Revision ${entry.revision} could not be stored in a Secret in namespace ${namespace}, so it cannot be rolled back to. ${problemsOf(error)[0]?.message}`;
      operation.emit({ type: "warning", text });
    };
    await Promise.all(
      later.splice(0).map((share) => writeShare(entry, share, lock).catch((error: unknown) => giveUp(share, error))),
    );
  }

  return {
    async begin(plan, release) {
      const { manifests, chart, limit = first.limit, rollbackTo } = release;
      const latest = keptIn(first).at(-1);
      // A destroy has nowhere else to take its hooks from.
      const lacksHooks =
        (latest?.format !== 2 || latest.incomplete) &&
        plan.otherEntries.some((entry) => runsOn(hookEventsOf(entry), "delete"));
      if (!changesAnything(plan) && !lacksHooks) {
        unconfirmed = latest && (await isConfirmedBy(run, latest, release)) ? latest : undefined;
        return unconfirmed !== undefined;
      }
      if (limit === 0) {
        if (first.entries.length > 0) index = trimmed({ ...first, limit });
        return false;
      }
      const author = started(authorOf({ ...host, redactor: operation.redactor, signal: operation.signal }));
      const changes = changesToStore(run, plan);
      const shares = (await packContent(stack, { manifests, changes, chart })).map((share) => ({
        ...share,
        written: 0,
      }));
      const entry: IndexEntry = {
        revision: Math.max(0, ...first.entries.map(({ revision }) => revision)) + 1,
        time: new Date(client.serverTime()).toISOString().replace(/\.\d+/, ""),
        outcome: "running",
        ...(await author),
        chart: chart && { name: chart.name, version: chart.version },
        rollbackTo,
        keptSecrets: release.keepsSecrets || undefined,
        summary: summaryOf(changes),
        summaryIsPlan: true,
        format: 2,
        id: randomBytes(3).toString("hex"),
        parts: shares.map(({ namespace, parts }) => ({ namespace, count: parts.length })),
      };
      const existing = existingNamespaces(run, plan);
      const exists = ({ namespace }: PackedShare): boolean => existing.has(namespace);
      current = { entry, now: shares.filter(exists), later: shares.filter((share) => !exists(share)) };
      index = trimmed({ limit, entries: [...first.entries, entry] });
      return true;
    },

    fields: () => (index === first ? {} : indexFields(index)),

    store(lock) {
      // The dropped revisions go first, in case a quota counts Secrets.
      if (index !== first) storing = started(deleteDropped().then(() => writeFirstShares(lock)));
    },

    async end(outcome, changes, lock) {
      await storing;
      await writeLastShares(lock);
      if (current) update(current.entry.id, () => ({ outcome, summary: summaryOf(changes), summaryIsPlan: undefined }));
      if (unconfirmed && outcome === "succeeded") update(unconfirmed.id, () => ({ outcome }));
      if (index === first) return;
      const before = keptIn(index).length;
      index = trimmed(index);
      if (keptIn(index).length < before) await lock.save();
      await deleteDropped();
    },

    async deleteAll() {
      await storing;
      if (index.entries.length === 0) return;
      index = trimmed({ ...index, limit: 0 });
      await deleteDropped();
      // The garbage collector deletes those in the home namespace, which the inventory ConfigMap owns.
      const left = index.entries.flatMap((entry) =>
        entry.parts.flatMap((share) => (share.namespace === stack.namespace ? [] : partIds(stack, entry, share))),
      );
      const text = `These parts of the history may be left. Delete them by hand: ${capped(left.map(nameOf)).join(", ")}.`;
      if (left.length > 0) operation.emit({ type: "warning", text });
    },
  };
}

/** A rollout that outlasted its run's timeout counts as good once a later run of the same manifests has seen it ready. */
async function isConfirmedBy({ client, stack }: Run, latest: IndexEntry, release: Release): Promise<boolean> {
  if (!release.wait || latest.outcome === "succeeded" || latest.outcome === "rolled-back") return false;
  if (release.rollbackTo !== undefined) return release.rollbackTo === latest.rollbackTo;
  const { manifests, gaps } = await readContent(client, stack, latest);
  const digests = (objects: JsonObject[]): string => objects.map(digestOf).sort().join();
  const applied = withoutMissingValues(release.manifests, manifests);
  return gaps.length === 0 && digests(applied) === digests(manifests.map(({ object }) => object));
}

/** The namespaces that need not wait for a write of this run. */
function existingNamespaces({ stack }: Run, { steps, hooks }: Plan): Set<string> {
  const created = new Set(
    steps.flatMap(({ item: { id }, action }) => (isNamespace(id) && action !== "unchanged" ? id.name : [])),
  );
  // A dependency may create the Namespace.
  const named = [...steps, ...hooks.steps].flatMap(({ item, live }) =>
    live || (item.dependsOn.length === 0 && !created.has(item.id.namespace)) ? item.id.namespace : [],
  );
  return new Set([stack.namespace, ...named]);
}

function changesToStore({ operation, stack }: Run, plan: Plan): Change[] {
  const context = { stack, redactor: operation.redactor };
  const created = plan.steps.filter(({ action }) => action === "create");
  const changed = plan.steps.filter(({ action }) => action !== "create" && action !== "unchanged");
  return [
    ...changesOf({ ...plan, steps: created, removals: [], hooks: NO_HOOK_PLAN, releases: [] }, context, false),
    ...changesOf({ ...plan, steps: changed, removals: plan.removals.filter(isWritten) }, context, true),
  ];
}

function summaryOf(changes: Change[]): Revision["summary"] {
  const byAction = groupBy(changes.filter(isPending), ({ action }) => action);
  return Object.fromEntries([...byAction].map(([action, all]) => [action, all.length]));
}
