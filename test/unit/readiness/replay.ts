// Plays a timeline that test/node/record.ts recorded on a real node to the waiter, on a clock that does not sleep.
import { readFileSync } from "node:fs";
import { setImmediate as nextTurn } from "node:timers/promises";
import { problemsFor } from "../../../src/engine/wait/problems.ts";
import { createWaiter } from "../../../src/engine/wait/waiter.ts";
import { ApiError } from "../../../src/kube/api-error.ts";
import { idOf } from "../../../src/model/object.ts";
import { isReady } from "../../../src/readiness/rollout.ts";
import { createRedactor } from "../../../src/redact/redactor.ts";
import type { Json } from "../../support/api.ts";

interface Change {
  at: number;
  object: Json;
  removed: boolean;
}

export interface ReplayOptions {
  /** The second of the timeline at which the run begins. After 0, it finds the workloads unchanged. */
  from?: number;
  timeout?: number;
  /** The kubelet's answer to a request for a log. Timelines hold none. */
  log?: (query: Json) => string;
}

function patched(object: Json, patch: Json): Json {
  if (typeof patch !== "object" || Array.isArray(patch)) return patch;
  const fields = Object.entries({ ...object, ...patch }).filter(([, value]) => value !== null);
  return Object.fromEntries(fields.map(([key, value]) => [key, key in patch ? patched(object?.[key], value) : value]));
}

export function timeline(name: string): Change[] {
  const objects = new Map<string, Json>();
  const lines = readFileSync(new URL(`fixtures/${name}.jsonl`, import.meta.url), "utf8")
    .trim()
    .split("\n");
  return lines.map((line) => {
    const { at, uid, patch } = JSON.parse(line);
    if (patch) objects.set(uid, patched(objects.get(uid), patch));
    return { at: Date.parse(at), object: objects.get(uid), removed: !patch };
  });
}

/** Time jumps to the next sleeper whenever nothing else is left to do. */
function jumpingClock(start: number) {
  let now = start;
  const sleepers = new Set<{ until: number; wake: () => void }>();
  return {
    now: () => now,
    sleep: (milliseconds: number, signal?: AbortSignal) =>
      new Promise<void>((wake, reject) => {
        signal?.throwIfAborted();
        sleepers.add({ until: now + milliseconds, wake: () => (signal?.aborted ? reject(signal.reason) : wake()) });
      }),
    async runUntil<T>(work: Promise<T>): Promise<T> {
      let isDone = false;
      const done = work.finally(() => (isDone = true));
      while ((await nextTurn(), !isDone)) {
        const [next] = [...sleepers].sort((a, b) => a.until - b.until);
        now = next.until;
        sleepers.delete(next);
        next.wake();
      }
      return done;
    },
  };
}

/** How and when the wait for each workload ends, and what is then said of those that are not ready. */
export async function replay(name: string, { from = 0, timeout = 105 - from, log = () => "" }: ReplayOptions = {}) {
  const changes = timeline(name);
  const start = changes[0].at;
  // The run has written all its workloads before it begins to wait.
  const written = changes.filter(({ object }) => /Deployment|Job/.test(object.kind)).reverse();
  const firstVersions = [...new Map(written.map((one) => [one.object.metadata.uid, one])).values()];
  const clock = jumpingClock(start + from * 1000);
  const requests: string[] = [];
  const isAt = (path: string, { kind }: Json): boolean => path.endsWith(`/${kind.toLowerCase()}s`);
  const isSelected = ({ metadata, involvedObject }: Json, { fieldSelector }: Json = {}): boolean =>
    !fieldSelector || fieldSelector.endsWith(`name=${(involvedObject ?? metadata).name}`);
  function present(): Json[] {
    const last = new Map(
      [...firstVersions, ...changes.filter(({ at }) => at <= clock.now())].map((one) => [one.object.metadata.uid, one]),
    );
    return [...last.values()].filter(({ removed }) => !removed).map(({ object }) => object);
  }

  const client: Json = {
    operation: {
      clock,
      signal: new AbortController().signal,
      redactor: createRedactor(),
      emit: () => {},
      deadline: clock.now() + timeout * 1000,
    },
    serverTime: () => Math.floor(clock.now() / 1000) * 1000,
    async send({ path, query }: Json) {
      requests.push(path);
      if (path.endsWith("/log")) return present().some(({ kind }) => kind === "Pod") ? log(query) : "";
      if (path.includes("/secrets/"))
        throw new ApiError(404, JSON.stringify(notFound(path)), client.operation.redactor);
      const items = present().filter((object) => isAt(path, object) && isSelected(object, query));
      return JSON.stringify({ items, metadata: { resourceVersion: String(clock.now()) } });
    },
    async *lines(path: string, query: Json, signal: AbortSignal) {
      for (const { at, object, removed } of changes) {
        if (at <= Number(query.resourceVersion) || !isAt(path, object) || !isSelected(object, query)) continue;
        await clock.sleep(Math.max(at - clock.now(), 0), signal);
        yield JSON.stringify({ type: removed ? "DELETED" : "MODIFIED", object });
      }
    },
  };

  const waiter = createWaiter(client, { name: "shop", namespace: "shop" } as Json);
  if (from === 0) waiter.writes = { areInFlight: () => false, rollouts: () => [] };
  const workloads = present().filter(({ kind }) => /Deployment|Job/.test(kind));
  const failure = new AbortController();
  const ends: Record<string, { state: string; second: number }> = {};
  const waits = workloads.map(async (known) => {
    const resource: Json = { apiVersion: known.apiVersion, kind: known.kind, plural: `${known.kind.toLowerCase()}s` };
    const target = { id: idOf(known), resource, known, written: from === 0, isRollout: true };
    const wait = await waiter.until(target, isReady(target), failure.signal);
    ends[known.metadata.name] = { state: wait.verdict.state, second: (clock.now() - start) / 1000 };
    if (wait.verdict.state === "failed") failure.abort();
    return wait.verdict.state === "ready" ? [] : [wait];
  });
  const unmet = (await clock.runUntil(Promise.all(waits))).flat();
  const problems = await clock.runUntil(problemsFor(client, unmet));
  const said = problems.flatMap(({ message, details = [] }) => [message, ...details]).join("\n");
  return { ends, requests, problems, said };
}

function notFound(path: string): Json {
  return { kind: "Status", reason: "NotFound", details: { name: path.split("/").at(-1) } };
}
