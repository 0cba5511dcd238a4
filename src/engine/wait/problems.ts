// Turns the waits that failed or timed out into problems for the user.
import type { Client } from "../../kube/client.ts";
import { advice, option, pass, sentences } from "../../model/advice.ts";
import { counted, groupBy } from "../../model/collections.ts";
import type { Problem } from "../../model/errors.ts";
import { removesItself } from "../../model/kinds.ts";
import { WAIT } from "../../model/marks.ts";
import { groupKind, nameOf } from "../../model/object.ts";
import { diagnose } from "./diagnose.ts";
import { openReader, quote } from "./reader.ts";
import type { Wait } from "./wait.ts";

const MOST_NAMED = 20;
const MOST_DIAGNOSED = 5;
const DIAGNOSIS_TIME = 20_000;
export const WAIT_LONGER = advice`Run again to keep waiting, or allow more time with ${option("timeout")}.`;
const WAIT_FOR_RECOVERY = advice`If the Pod may recover by itself, allow more time with ${option("timeout")}.`;

/**
 * A problem for each wait, failures first. Only the first few get a diagnosis, and those past `MOST_NAMED` share a
 * summary.
 */
export async function problemsFor(client: Client, waits: Wait[]): Promise<Problem[]> {
  const severity = (wait: Wait): number => (hasFailed(wait) ? 2 : wait.podFailure ? 1 : 0);
  const ranked = waits.map((wait) => ({ wait, rank: severity(wait) })).sort((a, b) => b.rank - a.rank);
  const named = ranked.slice(0, MOST_NAMED).map(({ wait }) => wait);
  const rest = ranked.slice(MOST_NAMED).map(({ wait }) => wait);
  const problems = [...named.map(problemOf), ...(rest.length > 0 ? [summaryOf(rest)] : [])];
  const diagnoses = await diagnoseAll(client, named.slice(0, MOST_DIAGNOSED));
  return problems.map((problem, i) => ({
    ...problem,
    // The message is redacted after the diagnosis, which may have read more secrets.
    message: quote(client, problem.message),
    details: [...(problem.details ?? []), ...(diagnoses[i] ?? [])],
  }));
}

function problemOf(wait: Wait): Problem {
  const { target, readError } = wait;
  const details = readError === undefined ? [] : [`The last look at it failed. ${readError}`];
  return {
    object: target.id,
    source: target.source,
    details,
    ...(hasFailed(wait) ? failureOf(wait) : timeoutOf(wait)),
  };
}

function hasFailed({ verdict }: Wait): boolean {
  return verdict.state === "failed";
}

function summaryOf(rest: Wait[]): Problem {
  return {
    message: `Also not ready: ${counted(rest.length, "more object")}.`,
    details: [...groupBy(rest, ({ target }) => target.id.kind)].map(([kind, group]) => `${kind}: ${group.length}`),
    next: "See them all with tfk8s status.",
    timedOut: !rest.some(hasFailed),
  };
}

function failureOf({ target: { id, source }, latest, verdict: { reason, next } }: Wait): Problem {
  const message = `${reason.charAt(0).toUpperCase()}${reason.slice(1)}${reason.endsWith(".") ? "" : "."}`;
  if (next !== undefined) return { message, next };
  if (groupKind(id) !== "Job.batch" || removesItself(latest) || !source)
    return { message, next: "Fix the cause, and apply again." };
  return {
    message,
    next: advice`Fix the cause. A Job runs only once, so ${pass("replace")} to run it again.`,
    remedy: { option: "replace", value: nameOf(id) },
  };
}

function timeoutOf({ target: { id }, verdict, podFailure }: Wait): Problem {
  if (podFailure)
    return {
      message: `Still waiting: ${verdict.reason}; ${podFailure.reason}.`,
      next: sentences(podFailure.next, WAIT_FOR_RECOVERY),
      timedOut: true,
    };
  const next =
    groupKind(id) === "Service"
      ? advice`${WAIT_LONGER} If nothing gives out addresses here, set ${WAIT}: none on it.`
      : WAIT_LONGER;
  return { message: `Still waiting: ${verdict.reason}.`, next, timedOut: true };
}

async function diagnoseAll(client: Client, waits: Wait[]): Promise<string[][]> {
  client.operation.emit({ type: "activity", text: "Finding out why" });
  const reader = openReader(client);
  const unfinished = new Set(waits.keys());
  const diagnoses = waits.map((): string[] => []);
  const work = waits.map(async ({ latest, savedLogs }, i) => {
    if (latest) for await (const lines of diagnose(reader, latest, savedLogs)) diagnoses[i]?.push(...lines);
    unfinished.delete(i);
  });
  try {
    await Promise.race([Promise.all(work), reader.pause(DIAGNOSIS_TIME)]);
  } finally {
    reader.stop();
  }
  client.operation.signal.throwIfAborted();
  return diagnoses.map((lines, i) =>
    unfinished.has(i) ? [...lines, "The server is too slow to find out more."] : lines,
  );
}
