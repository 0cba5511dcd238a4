// The waiter holds an operation's open waits, shows their progress and times them out. observers.ts feeds it the objects.
import type { Client } from "../../kube/client.ts";
import { discover } from "../../kube/discovery.ts";
import type { ObjectId } from "../../model/object.ts";
import type { Discovery } from "../../model/resource.ts";
import type { Stack } from "../../model/stack.ts";
import { UNANSWERED, type Predicate } from "../../readiness/rollout.ts";
import { UPTIME_UNREAD } from "../../readiness/uptime.ts";
import { startObservers, type Observers, type Writes } from "./observers.ts";
import { quote } from "./reader.ts";
import { isUnread, openWait, type OpenWait, type Wait, type WaitTarget } from "./wait.ts";

/** Each operation has one. It holds no timer and no connection while nothing is awaited. */
export interface Waiter {
  /**
   * Watches one object until the predicate is met or fails, the signal aborts, or the operation's time is up.
   * Waits that begin together share their lists and watches.
   */
  until(target: WaitTarget, predicate: Predicate, signal?: AbortSignal): Promise<Wait>;
  /**
   * Polls discovery, which cannot be watched, until `isDone` accepts it or time is up. Returns the last discovery read.
   */
  untilDiscovery(isDone: (discovery: Discovery) => boolean, options?: PollOptions): Promise<Discovery>;
  /** Set by an operation that writes, before its first write. */
  writes?: Writes;
}

export interface PollOptions {
  /** The object and reason that the progress line shows during the poll. */
  pending?: Pending;
  /** In milliseconds, in place of the operation's deadline. */
  timeout?: number;
  signal?: AbortSignal;
}

interface Pending {
  id: ObjectId;
  reason: string;
}

const PROGRESS_INTERVAL = 500;
const SHORTEST_POLL_INTERVAL = 200;
const LONGEST_POLL_INTERVAL = 1000;
// Even with no time left, an object is read before it is said not to be ready.
const FIRST_READ = 2000;
// How long a dependent object can be held back for a custom resource with no status, while other objects are starting.
const STARTUP_GRACE_PERIOD = 90_000;

export function createWaiter(client: Client, stack: Stack): Waiter {
  const { clock } = client.operation;
  const createdAt = clock.now();
  const awaited = new Map<OpenWait, { since: number; quietSince: number; signal?: AbortSignal }>();
  const polled = new Set<Pending>();
  let observers: Observers | undefined;
  let startedAt: number | undefined;
  let shownAt = 0;
  let discovering: { answer: Promise<Discovery>; askedAt: number } | undefined;

  function open(target: WaitTarget, predicate: Predicate): OpenWait {
    // The server's time is known only to the second.
    startedAt ??= client.serverTime() - (clock.now() - createdAt) - 1000;
    const hasWrites = waiter.writes !== undefined;
    return openWait(target, predicate, {
      startedAt,
      hasWrites,
      quietFor: 0,
      awaitsConsumer: false,
      uptime: UPTIME_UNREAD,
      isOverdue: false,
    });
  }

  function showProgress(): void {
    shownAt = clock.now();
    const pending = [...awaited.keys()]
      .filter((wait) => !wait.isSettled && (!isUnread(wait) || wait.readError !== undefined))
      .map(({ target, verdict, podFailure }) => ({
        id: target.id,
        reason: quote(client, (podFailure ?? verdict).reason),
      }));
    client.operation.emit({ type: "waiting", pending: [...pending, ...polled] });
  }

  function tick(): void {
    const now = clock.now();
    const hasUnanswered = [...awaited.keys()].some(({ verdict }) => verdict === UNANSWERED);
    const starting = (hasUnanswered && observers?.starting()) || [];
    const workloadsStarting = starting.some(({ target }) => target.id.group === "apps");
    for (const [wait, times] of awaited) {
      const { gates } = wait.target;
      // A custom resource's controller may be among the workloads that are starting, so its grace period waits for
      // them. Those workloads may in turn need an object that this wait holds back, so in that case the extension is
      // limited.
      const mayBlock = gates === "dependant" && now - times.since >= STARTUP_GRACE_PERIOD;
      const isExcused = !mayBlock && (gates ? starting.length > 0 : workloadsStarting);
      if (isExcused || wait.verdict !== UNANSWERED) times.quietSince = now;
      wait.context.quietFor = now - times.quietSince;
      // The deadline is read on each tick, because time spent at a prompt extends it.
      const isOverdue = now >= client.operation.deadline && (!isUnread(wait) || now >= times.since + FIRST_READ);
      if (times.signal?.aborted) wait.settle(wait.verdict);
      else if (isOverdue) timeOut(wait);
      else if (wait.verdict === UNANSWERED) wait.observe(wait.latest);
    }
    if (now - shownAt >= PROGRESS_INTERVAL) showProgress();
  }

  const waiter: Waiter = {
    async until(target, predicate, signal) {
      client.operation.signal.throwIfAborted();
      const wait = open(target, predicate);
      if (wait.isSettled || signal?.aborted) return wait;
      const waitedBefore = Math.max(client.serverTime() - (target.changedAt ?? Infinity), 0);
      awaited.set(wait, { since: clock.now(), quietSince: clock.now() - waitedBefore, signal });
      const current = (observers ??= startObservers(client, stack, {
        writes: () => waiter.writes,
        open,
        tick,
        showProgress,
      }));
      current.add(wait);
      try {
        return await Promise.race([wait.settled, current.broken]);
      } finally {
        awaited.delete(wait);
        if (awaited.size === 0) {
          current.stop();
          observers = undefined;
          showProgress();
        }
      }
    },

    async untilDiscovery(isDone, { pending, timeout, signal } = {}) {
      const since = clock.now();
      try {
        for (let interval = SHORTEST_POLL_INTERVAL; ; interval = Math.min(interval * 2, LONGEST_POLL_INTERVAL)) {
          // Concurrent polls share one discovery request.
          if (!discovering || clock.now() - discovering.askedAt >= SHORTEST_POLL_INTERVAL)
            discovering = { answer: discover(client), askedAt: clock.now() };
          const answer = await discovering.answer;
          const deadline = timeout === undefined ? client.operation.deadline : since + timeout;
          if (isDone(answer) || signal?.aborted || clock.now() >= deadline) return answer;
          if (pending) polled.add(pending);
          if (pending && clock.now() - shownAt >= PROGRESS_INTERVAL) showProgress();
          await client.operation.pause(interval);
        }
      } finally {
        if (pending && polled.delete(pending) && polled.size === 0) showProgress();
      }
    },
  };

  return waiter;
}

function timeOut(wait: OpenWait): void {
  if (wait.isSettled) return;
  wait.timedOut = wait.context.isOverdue = true;
  if (wait.podFailure?.isLikely) wait.settle(wait.podFailure);
  if (wait.latest) wait.observe(wait.latest);
  wait.settle(wait.verdict);
}
