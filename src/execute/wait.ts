import type { Client } from "../kube/client.ts";
import { groupBy } from "../model/collections.ts";
import type { Problem } from "../model/errors.ts";
import { isClaim } from "../model/kinds.ts";
import { keyOf, uidOf, type KubeObject } from "../model/object.ts";
import type { Stack } from "../model/stack.ts";
import { awaitingConsumer } from "../observe/rollout/claims.ts";
import { follow } from "../observe/rollout/follow.ts";
import { inspectPods } from "../observe/rollout/inspect.ts";
import { problemsFor } from "../observe/rollout/problems.ts";
import { showProgress } from "../observe/rollout/progress.ts";
import { openReader, type Reader } from "../observe/rollout/reader.ts";
import { Tracker, type Awaited } from "../observe/rollout/tracker.ts";

export type { Awaited };

export interface Waited {
  /** The final state of each object that is ready, by `keyOf`. */
  ready: Map<string, KubeObject>;
  problems: Problem[];
}

const CONTROLLER_GRACE = 3000;
const TICK = 100;
const LONGEST_CLAIM_PAUSE = 5000;

/**
 * Waits until all are ready, one has failed or the client's deadline has passed.
 * `runHasWritten` says that the run may have mended Pods that are still backing off; pass it with a partial list.
 */
export async function waitFor(
  client: Client,
  stack: Stack,
  awaited: Awaited[],
  runHasWritten: boolean = awaited.some(({ written }) => written),
): Promise<Waited> {
  client.signal.throwIfAborted();
  const groups = groupBy(awaited, ({ id }) => keyOf(id));
  const trackers = [...groups.values()].map((group) => new Tracker(group, runHasWritten));
  const inState = (state: string): Tracker[] => trackers.filter(({ readiness }) => readiness.state === state);
  if (inState("failed").length === 0 && inState("waiting").length > 0)
    await supervise(client, stack, inState("waiting"), runHasWritten);

  const ready = new Map<string, KubeObject>();
  for (const { id, latest } of inState("ready")) if (latest) ready.set(keyOf(id), latest);
  const unready = inState(inState("failed").length > 0 ? "failed" : "waiting");
  return { ready, problems: unready.length === 0 ? [] : await problemsFor(client, unready) };
}

async function supervise(client: Client, stack: Stack, trackers: Tracker[], runHasWritten: boolean): Promise<void> {
  const reader = openReader(client);
  const progress = showProgress(client, trackers);
  const stopExpecting = (): void => trackers.forEach((tracker) => tracker.stopExpectingController());
  const outcome = new Promise<void>((resolve) => {
    let pending = trackers.length;
    for (const tracker of trackers) {
      tracker.onSettled = () => {
        const isReady = tracker.readiness.state === "ready";
        if (isReady && tracker.followsRules) client.emit({ type: "ready", id: tracker.id });
        if (!isReady || --pending === 0) resolve();
      };
    }
  });
  const keepTime = async (): Promise<void> => {
    // The deadline is read anew each time, because a prompt moves it.
    do {
      await reader.pause(TICK);
      progress.update();
    } while (Date.now() < client.deadline);
    stopExpecting();
  };
  const observers = [
    follow(reader, stack, trackers),
    inspectPods(client, reader, trackers, runHasWritten),
    inspectClaims(client, reader, trackers),
    reader.pause(CONTROLLER_GRACE).then(stopExpecting),
  ];
  try {
    await Promise.race([outcome, keepTime(), Promise.all(observers)]);
  } finally {
    reader.stop();
    for (const tracker of trackers) tracker.onSettled = undefined;
    progress.close();
  }
}

async function inspectClaims(client: Client, reader: Reader, trackers: Tracker[]): Promise<void> {
  for (let delay = 250; ; delay = Math.min(delay * 2, LONGEST_CLAIM_PAUSE)) {
    const claims = trackers.filter(({ id, isSettled }) => isClaim(id) && !isSettled);
    if (claims.length === 0) return;
    const objects = claims.flatMap(({ latest }) => (latest ? [latest] : []));
    const idle = await awaitingConsumer(client, objects, reader);
    for (const claim of claims) if (claim.latest && idle.has(uidOf(claim.latest))) claim.awaitsConsumer();
    await reader.pause(delay);
  }
}
