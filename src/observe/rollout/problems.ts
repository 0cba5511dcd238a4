import type { Client } from "../../kube/client.ts";
import { counted, groupBy } from "../../model/collections.ts";
import type { Problem } from "../../model/errors.ts";
import { groupKind, nameOf } from "../../model/object.ts";
import { redact } from "../../model/secrets.ts";
import type { Finding } from "../../readiness/trouble-text.ts";
import { diagnose } from "./diagnose.ts";
import { removesItself } from "./ending.ts";
import { openReader } from "./reader.ts";
import type { Tracker } from "./tracker.ts";

const MOST_NAMED = 20;
const MOST_DIAGNOSED = 5;
const DIAGNOSIS_TIME = 4000;
const LONGER = "Run again to keep waiting, or allow more time with --timeout.";

/** One problem for each object that failed or is still pending, the first few with a diagnosis. */
export async function problemsFor(client: Client, trackers: Tracker[]): Promise<Problem[]> {
  const failures = new Map(trackers.map((one) => [one, one.isSettled ? one.readiness : one.likelyFailure]));
  const gravity = (tracker: Tracker): number => (failures.get(tracker) ? 2 : tracker.suspicion ? 1 : 0);
  const ranked = trackers.toSorted((a, b) => gravity(b) - gravity(a));
  const diagnoses = await diagnoseAll(client, ranked.slice(0, MOST_DIAGNOSED));
  const problems = ranked.slice(0, MOST_NAMED).map((tracker, i): Problem => {
    const failure = failures.get(tracker);
    const problem = failure ? failureOf(tracker, failure) : timeoutOf(tracker);
    const details = [
      ...(tracker.fault ? [`The last look at it failed. ${tracker.fault}`] : []),
      ...(diagnoses[i] ?? []),
    ];
    // The diagnosis may have come upon secrets that were not known when the reason was put into words.
    const message = redact(problem.message);
    return { ...problem, message, object: tracker.id, source: tracker.source, ...(details.length > 0 && { details }) };
  });
  const rest = ranked.slice(MOST_NAMED);
  if (rest.length === 0) return problems;
  const kinds = [...groupBy(rest, ({ id }) => id.kind)].map(([kind, group]) => `${kind}: ${group.length}`);
  const message = `Also not ready: ${counted(rest.length, "more object")}.`;
  const timedOut = !rest.some((tracker) => failures.get(tracker));
  return [...problems, { message, details: kinds, timedOut, next: "See them all with tfk8s status." }];
}

function failureOf(tracker: Tracker, { reason, next }: Finding): Problem {
  const message = `${reason.charAt(0).toUpperCase()}${reason.slice(1)}${reason.endsWith(".") ? "" : "."}`;
  if (next !== undefined) return { message, next };
  if (groupKind(tracker.id) !== "Job.batch" || removesItself(tracker) || !tracker.source)
    return { message, next: "Fix the cause, and apply again." };
  return {
    message,
    next: "Fix the cause. A Job runs only once, so delete it before you apply again:",
    remedy: { command: "destroy", objects: [nameOf(tracker.id)] },
  };
}

function timeoutOf({ readiness, suspicion }: Tracker): Problem {
  const reason = suspicion ? `${readiness.reason}; ${suspicion.reason}` : readiness.reason;
  return { message: `Still waiting: ${reason}.`, next: LONGER, timedOut: true };
}

async function diagnoseAll(client: Client, trackers: Tracker[]): Promise<string[][]> {
  const reader = openReader(client);
  const diagnoses = trackers.map((): string[] => []);
  const work = trackers.map(async ({ latest }, i) => {
    if (latest) for await (const lines of diagnose(reader, latest)) diagnoses[i]?.push(...lines);
  });
  try {
    await Promise.race([Promise.all(work), reader.pause(DIAGNOSIS_TIME)]);
  } finally {
    reader.stop();
  }
  client.signal.throwIfAborted();
  return diagnoses;
}
