import type { Problem } from "../../model/errors.ts";
import { groupKind, keyOf } from "../../model/object.ts";
import type { DesiredObject } from "../../model/plan.ts";
import { exists, isReady, type Predicate } from "../../readiness/rollout.ts";
import { isCurrent, READY, UNSEEN } from "../../readiness/verdict.ts";
import { learnStoredSecrets } from "../history/stored-secrets.ts";
import type { Run } from "../run.ts";
import { problemsFor } from "./problems.ts";
import { quote } from "./quote.ts";
import { deleteStuckPods } from "./stuck-pods.ts";
import { isMet, type Wait, type WaitTarget } from "./wait.ts";

/** Waits that end together when one of them fails. After a timeout, each says what it still awaited. */
export interface WaitGroup {
  until(target: WaitTarget, predicate: Predicate): Promise<Wait>;
  /** Waits for a rollout, and tells the user how it ended. */
  untilReady(target: WaitTarget): Promise<Wait>;
  readonly signal: AbortSignal;
  abort(): void;
  /** The failures and timeouts so far, diagnosed. */
  problems: () => Promise<Problem[]>;
}

export function waitGroup(run: Run, isRollback = false): WaitGroup {
  const { client, waiter } = run;
  const failure = new AbortController();
  const unmet = new Map<string, Wait>();

  async function until(target: WaitTarget, predicate: Predicate): Promise<Wait> {
    const wait = await waiter.until(target, predicate, failure.signal);
    const hasFailed = wait.verdict.state === "failed";
    if (!isMet(wait) && (hasFailed || wait.timedOut)) unmet.set(keyOf(target.id), wait);
    if (hasFailed && !wait.timedOut) failure.abort();
    return wait;
  }

  async function untilReady(target: WaitTarget): Promise<Wait> {
    if (isRollback && target.written && groupKind(target.id) === "StatefulSet.apps") {
      const seen = await until(
        { ...target, isRollout: false },
        exists((live) => (isCurrent(live, live.status) ? READY : UNSEEN)),
      );
      if (!isMet(seen) || !seen.latest) return seen;
      await deleteStuckPods(client, seen.latest);
    }
    const wait = await until({ ...target, isRollout: true }, isReady(target));
    const { state, reason } = wait.verdict;
    if (state === "waiting" || state === "failed") return wait;
    client.emit({ type: "ready", id: target.id, state });
    if (reason !== "" && (state === "paused" || (state === "ready" && target.written)))
      client.emit({ type: "warning", object: target.id, text: `It counts as ready, but ${quote(client, reason)}.` });
    return wait;
  }

  return {
    until,
    untilReady,
    signal: failure.signal,
    abort: () => failure.abort(),
    async problems() {
      if (unmet.size === 0) return [];
      await learnStoredSecrets(run);
      return problemsFor(client, [...unmet.values()]);
    },
  };
}

export function targetOf({ id, resource, manifest }: DesiredObject): WaitTarget {
  return { id, resource, source: manifest.source };
}

/** Gives the reason if the object does not come to exist. */
export async function waitUntilExists(run: Run, item: DesiredObject): Promise<Problem[]> {
  const waits = waitGroup(run);
  await waits.until(targetOf(item), exists());
  return waits.problems();
}
