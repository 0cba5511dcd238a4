import type { KubeEvent } from "../model/api-types.ts";
import type { JobEnding } from "../model/observation.ts";

/** The Job condition that each of the Job controller's final events stands for, by the event's reason. */
export const CONDITION_BY_EVENT = new Map([
  ["Completed", "Complete"],
  ["BackoffLimitExceeded", "Failed"],
  ["DeadlineExceeded", "Failed"],
  ["PodFailurePolicy", "Failed"],
  ["FailedIndexes", "Failed"],
  ["MaxFailedIndexesExceeded", "Failed"],
]);

// A controller drops an object's events after a burst of this many, so the last one may be missing.
// https://github.com/kubernetes/client-go/blob/master/tools/record/events_cache.go
const EVENT_BURST = 25;

/**
 * How a deleted Job ended, judged by the events about its name, oldest first. `unconfirmed` is the Job's UID if no run
 * saw it complete. If it is undefined, the Job counts as completed unless an event says that it failed, because
 * inventories from 0.1.0 recorded a Job as run as soon as it was created.
 */
export function jobEnding(events: KubeEvent[], unconfirmed: string | undefined): JobEnding {
  const own = events.filter(({ involvedObject }) => unconfirmed === undefined || involvedObject?.uid === unconfirmed);
  const ending = own.map(({ reason }) => CONDITION_BY_EVENT.get(reason ?? "")).findLast(Boolean);
  if (ending === "Failed") return "failed";
  if (ending === "Complete" || unconfirmed === undefined) return "completed";
  // Events expire oldest first. If earlier ones are still there and no final one is, the Job was deleted while it ran.
  const total = own.reduce((sum, { count }) => sum + (count ?? 1), 0);
  return total > 0 && total < EVENT_BURST ? "deleted" : "unknown";
}
