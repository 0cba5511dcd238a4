import { describeDifference } from "../merge/view.ts";
import { Failure } from "../model/errors.ts";
import { idOf, keyOf } from "../model/object.ts";
import type { Report } from "../model/result.ts";
import type { Run } from "./run.ts";
import { indexIn, keptIn, revisionsIn, type IndexEntry } from "./store/history-index.ts";
import { loadInventory, unknownStack, type StoredStack } from "./store/inventory.ts";
import { isLocked } from "./store/lock.ts";
import { readContent, type Content } from "./store/revision.ts";
import {
  learnSecretsIn,
  readHiddenManifests,
  withLaterSecretsMarked,
  withLaterSecretsMasked,
} from "./store/stored-secrets.ts";

/** Lists a stack's revisions, or gives one of them with its changes. */
export async function history(run: Run, revision?: number): Promise<Partial<Report>> {
  const { client, operation, stack } = run;
  const stored = await loadInventory(run, "read");
  const entries = entriesOf(run, stored);
  const revisions = revisionsIn(indexIn(stored.configMap?.object), isLocked(client, stored.configMap));
  if (revision === undefined) return { revisions };
  const entry = numbered(entries, revision);
  const [content, later] = await Promise.all([
    contentOf(run, entry),
    readHiddenManifests(run, entries.slice(entries.indexOf(entry) + 1)),
  ]);
  const manifests = withLaterSecretsMarked(content.manifests, later);
  const byKey = new Map(manifests.map((manifest) => [keyOf(idOf(manifest.object)), manifest]));
  const context = { stack, redactor: operation.redactor };
  return {
    revisions: revisions.filter((one) => one.revision === revision),
    changes: withLaterSecretsMasked(content.changes, later).map((change) => {
      const manifest = byKey.get(keyOf(change.id));
      const isNew = manifest && change.action === "create";
      const { after } = isNew ? describeDifference({ desired: manifest.object, manifest, ...context }) : change;
      return { ...change, source: manifest?.source, after };
    }),
  };
}

/** The revisions that are kept, oldest first. */
export function entriesOf(run: Run, { exists, configMap }: StoredStack): IndexEntry[] {
  if (!exists) throw unknownStack(run);
  if (run.inCluster) return keptIn(indexIn(configMap?.object));
  throw new Failure({
    message: "A stack's history is kept in the cluster, so a stack with only a local inventory has none.",
    next: "To start one, apply without --local-inventory.",
  });
}

export function numbered(entries: IndexEntry[], revision: number): IndexEntry {
  const found = entries.find((entry) => entry.revision === revision);
  if (found) return found;
  const numbers = entries.map((entry) => entry.revision).join(", ");
  throw new Failure({
    message: `The stack has no revision ${revision}.`,
    next: numbers
      ? `Choose one of those that are kept: ${numbers}.`
      : "Its history starts with the next apply that changes something.",
  });
}

/** The whole revision, or an error. The redactor learns its secrets. */
export async function contentOf({ client, operation, stack }: Run, entry: IndexEntry): Promise<Content> {
  const { gaps, ...content } = await readContent(client, stack, entry);
  learnSecretsIn(content.manifests, operation.redactor);
  if (gaps.length === 0) return content;
  throw new Failure({
    message: `Revision ${entry.revision} cannot be read whole:`,
    details: gaps,
    next: entry.incomplete
      ? "Choose another revision. tfk8s history lists them."
      : "A revision is stored in Secrets, so use credentials that may read those. If a part is gone, choose another revision: tfk8s history lists them.",
  });
}
