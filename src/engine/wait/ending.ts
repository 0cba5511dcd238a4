// Finds out whether a Job completed or failed after it has been deleted, as by `ttlSecondsAfterFinished`.
import { ApiError } from "../../kube/api-error.ts";
import type { Client } from "../../kube/client.ts";
import type { Query } from "../../kube/paths.ts";
import { jobRunOf, type Entry } from "../../model/inventory.ts";
import { objectAt } from "../../model/json.ts";
import { uidOf, versionOf, type KubeObject } from "../../model/object.ts";
import type { JobEnding, LiveStates } from "../../model/observation.ts";
import type { Resource } from "../../model/resource.ts";
import { CONDITION_BY_EVENT, jobEnding } from "../../readiness/job-events.ts";
import { eventsAbout, eventsNaming, openReader, type Reader } from "./reader.ts";
import type { OpenWait } from "./wait.ts";

interface Selection {
  resource: Resource;
  namespace: string;
  query: Query;
}

const REPLAY_SECONDS = 2;

/**
 * For Jobs deleted between two reads: gives each wait the Job's final state, from a replayed watch or else from Events.
 */
export async function recoverEndings(reader: Reader, selection: Selection, waits: OpenWait[]): Promise<void> {
  if (waits.length === 0) return;
  await replay(reader, selection, waits);
  for (const wait of waits) {
    const ended = !wait.isSettled && wait.latest && (await endingFromEvents(reader, wait.latest));
    if (ended) wait.observe(ended);
  }
}

/**
 * Watches from the oldest resourceVersion that the waits have seen, since a DELETED event holds the Job's final state.
 */
async function replay(reader: Reader, { resource, namespace, query }: Selection, waits: OpenWait[]): Promise<void> {
  const gone = new Map(waits.map((wait) => [uidOf(wait.latest ?? {}), wait]));
  const versions = waits.map(({ latest }) => versionOf(latest ?? {}));
  const [after = ""] = versions.sort((a, b) => a.length - b.length || (a < b ? -1 : 1));
  const history = reader.watch(resource, { namespace, query, after, seconds: REPLAY_SECONDS });
  try {
    for await (const { removed, object } of history) {
      if (!removed) continue;
      gone.get(uidOf(object))?.observe(object);
      gone.delete(uidOf(object));
      if (gone.size === 0) return;
    }
  } catch (error) {
    // A transient error is thrown, so that the caller tries again. After any other, such as 410 or 403, Events are
    // used.
    if (!(error instanceof ApiError) || error.status >= 429) throw error;
  }
}

async function endingFromEvents(reader: Reader, job: KubeObject): Promise<KubeObject | undefined> {
  for (const { reason, message } of await eventsAbout(reader, job)) {
    const type = CONDITION_BY_EVENT.get(reason ?? "");
    if (type === undefined) continue;
    return { ...job, status: { ...objectAt(job, "status"), conditions: [{ type, status: "True", reason, message }] } };
  }
  return undefined;
}

/**
 * From Events: the outcome of each Job that the inventory says was started, and that no longer exists. A Job whose key
 * is in `assumed` counts as completed if its outcome is unknown.
 */
export async function readJobEndings(
  client: Client,
  entries: Map<string, Entry>,
  liveStates: LiveStates,
  assumed?: Set<string>,
): Promise<Map<string, JobEnding>> {
  const gone = [...entries].filter(([key, entry]) => jobRunOf(entry) && liveStates.get(key)?.state === "absent");
  if (gone.length === 0) return new Map();
  const reader = openReader(client);
  const endings = gone.map(async ([key, entry]): Promise<[string, JobEnding]> => {
    const ending = jobEnding(await eventsNaming(reader, entry.id), jobRunOf(entry)?.unconfirmedUid);
    return [key, ending === "unknown" && assumed?.has(key) ? "completed" : ending];
  });
  return new Map(await Promise.all(endings));
}
