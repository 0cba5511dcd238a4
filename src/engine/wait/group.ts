// The waits that tasks use: for rollouts, for an object to exist and for a kind to be served.
import type { DesiredObject } from "../../model/desired.ts";
import { Failure, type Problem } from "../../model/errors.ts";
import { keyOf } from "../../model/object.ts";
import { findResource, type Discovery, type Resource } from "../../model/resource.ts";
import { exists, isReady, type Predicate } from "../../readiness/rollout.ts";
import { servedAs } from "../plan/desired.ts";
import type { Run } from "../run.ts";
import { learnStoredSecrets } from "../store/stored-secrets.ts";
import { problemsFor } from "./problems.ts";
import { quote } from "./reader.ts";
import { isMet, type Wait, type WaitTarget } from "./wait.ts";

/** A set of waits in which one failure ends all the others. A timeout does not, so each wait reports its own reason. */
export interface WaitGroup {
  /** `cancel` ends this one wait, with no problem. */
  until(target: WaitTarget, predicate: Predicate, cancel?: AbortSignal): Promise<Wait>;
  /** Waits for a rollout, and tells the user how it ended. */
  untilReady(target: WaitTarget): Promise<Wait>;
  readonly signal: AbortSignal;
  abort(): void;
  /** The failures and timeouts so far, diagnosed. */
  problems: () => Promise<Problem[]>;
}

export function waitGroup(run: Run, isRollback = false): WaitGroup {
  const { client, operation, waiter } = run;
  const failure = new AbortController();
  const unmet = new Map<string, Wait>();

  async function until(target: WaitTarget, predicate: Predicate, cancel?: AbortSignal): Promise<Wait> {
    const signal = cancel ? AbortSignal.any([failure.signal, cancel]) : failure.signal;
    const wait = await waiter.until(target, predicate, signal);
    const hasFailed = wait.verdict.state === "failed";
    if (!isMet(wait) && (hasFailed || wait.timedOut)) unmet.set(keyOf(target.id), wait);
    if (hasFailed && !wait.timedOut) failure.abort();
    return wait;
  }

  async function untilReady(target: WaitTarget): Promise<Wait> {
    const wait = await until({ ...target, isRollout: true, isRollback }, isReady(target));
    const { state, reason } = wait.verdict;
    if (state === "waiting" || state === "failed") return wait;
    operation.emit({ type: "ready", id: target.id, state });
    if (reason !== "" && (state === "paused" || (state === "ready" && target.written)))
      operation.emit({ type: "warning", object: target.id, text: `It counts as ready, but ${quote(client, reason)}.` });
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

/** Waits until the object exists. Returns the problem if the wait fails or times out. */
export async function waitUntilExists(run: Run, item: DesiredObject): Promise<Problem[]> {
  const waits = waitGroup(run);
  await waits.until(targetOf(item), exists());
  return waits.problems();
}

/**
 * Waits until the server serves the item's kind, and returns the item with that resource. Undefined if the signal
 * aborts. Throws on a timeout.
 */
export async function untilServed<Item extends DesiredObject>(
  { waiter, stack }: Run,
  item: Item,
  signal: AbortSignal,
): Promise<Item | undefined> {
  const { apiVersion } = item.resource;
  const resourceIn = (discovery: Discovery): Resource | undefined => findResource(discovery, item.id, apiVersion);
  const pending = { id: item.id, reason: "its kind is not served yet" };
  const resource = resourceIn(
    await waiter.untilDiscovery((one) => resourceIn(one)?.apiVersion === apiVersion, { pending, signal }),
  );
  if (signal.aborted) return undefined;
  if (resource?.apiVersion === apiVersion) return servedAs(item, resource, stack);
  throw new Failure({
    object: item.id,
    source: item.manifest.source,
    message: `The server still has no kind ${item.id.kind} in ${apiVersion}.`,
    next: "Check the kind, and what should install it.",
    timedOut: true,
  });
}
