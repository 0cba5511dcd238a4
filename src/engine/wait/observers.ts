// Starts and stops the background work behind the waiter: the watches, the checks of Pods and claims, and the timer.
import type { Client } from "../../kube/client.ts";
import { keyOf } from "../../model/object.ts";
import type { Stack } from "../../model/stack.ts";
import { isReady, UNANSWERED, type Predicate } from "../../readiness/rollout.ts";
import { inspectClaims } from "./claims.ts";
import { follow } from "./follow.ts";
import { inspectPods } from "./inspect.ts";
import { inspectMachines } from "./machines.ts";
import { openReader } from "./reader.ts";
import { inspectUptime } from "./uptime.ts";
import { mayServeOthers, type OpenWait, type WaitTarget } from "./wait.ts";

/** What the waiter needs to know of an operation's writes. */
export interface Writes {
  areInFlight(): boolean;
  /** A wait target for each object that has been applied so far. */
  rollouts(): WaitTarget[];
}

/** The watches, inspections and timer that run for as long as any object is awaited. */
export interface Observers {
  add(wait: OpenWait): void;
  /**
   * The unready rollouts that another object may be waiting for, such as a database, an operator or a Job that makes a
   * Secret.
   */
  starting(): OpenWait[];
  /** Rejects when an observer fails or the operation is interrupted. */
  broken: Promise<never>;
  stop(): void;
}

interface WaiterCallbacks {
  writes: () => Writes | undefined;
  open: (target: WaitTarget, predicate: Predicate) => OpenWait;
  tick: () => void;
  showProgress: () => void;
}

const TICK = 100;
const LONGEST_BATCHING = 1000;

export function startObservers(
  client: Client,
  stack: Stack,
  { writes, open, tick, showProgress }: WaiterCallbacks,
): Observers {
  const { clock } = client.operation;
  const reader = openReader(client);
  const followed: OpenWait[] = [];
  const rollouts = new Set<string>();
  const batch: OpenWait[] = [];
  const unsettled = (): OpenWait[] => followed.filter(({ isSettled }) => !isSettled);
  let writesReadAt = 0;
  let fail: (error: unknown) => void = () => undefined;
  const broken = new Promise<never>((_, reject) => (fail = reject));

  function add(wait: OpenWait): void {
    followed.push(wait);
    if (wait.target.isRollout) rollouts.add(keyOf(wait.target.id));
    if (batch.push(wait) === 1) followBatch().catch(fail);
  }

  // The waits that begin during one burst of writes share their lists and watches.
  async function followBatch(): Promise<void> {
    const until = clock.now() + LONGEST_BATCHING;
    do await reader.pause(5);
    while (writes()?.areInFlight() && clock.now() < until);
    const waits = batch.splice(0).filter(({ isSettled }) => !isSettled);
    showProgress();
    await Promise.all([
      follow(reader, stack, waits),
      inspectClaims(reader, waits),
      inspectMachines(reader, waits),
      inspectUptime(reader, waits),
    ]);
  }

  function starting(): OpenWait[] {
    // Objects that are applied but not yet awaited are watched only from here on, when another wait depends on their
    // state.
    if (clock.now() - writesReadAt >= LONGEST_BATCHING) {
      writesReadAt = clock.now();
      for (const target of writes()?.rollouts() ?? [])
        if (mayServeOthers(target.id) && !rollouts.has(keyOf(target.id))) add(open(target, isReady(target)));
    }
    return unsettled().filter(
      ({ target, verdict, podFailure }) =>
        target.isRollout && mayServeOthers(target.id) && verdict !== UNANSWERED && !podFailure,
    );
  }

  async function keepTime(): Promise<never> {
    for (;;) await reader.pause(TICK).then(tick);
  }

  keepTime().catch(fail);
  inspectPods(reader, {
    unsettled,
    othersStarting: ({ target }) => target.mayNeedHeldWrite === true || starting().length > 0,
  }).catch(fail);
  return { add, starting, broken, stop: () => reader.stop() };
}
