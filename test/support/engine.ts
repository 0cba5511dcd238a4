// The engine in the test's own process, on a clock that the test can run fast or move ahead.
import { connect, type StackLocation } from "../../src/engine/cluster.ts";
import type { OperationOptions } from "../../src/engine/operation.ts";
import { adviceText } from "../../src/model/advice.ts";
import type { Event } from "../../src/model/events.ts";
import { createRedactor } from "../../src/redact/redactor.ts";
import { loadManifests } from "../../src/sources/manifests/load.ts";
import type { Json } from "./api.ts";
import { onCleanup } from "./cleanup.ts";
import { toYaml, type Sandbox } from "./sandbox.ts";

export type TestClock = ReturnType<typeof testClock>;

/** Runs `speed` times as fast as real time. The server's answers take real time, so give a fast run a long timeout. */
export function testClock(speed = 1) {
  let [base, since] = [Date.now(), performance.now()];
  const now = () => Math.floor(base + (performance.now() - since) * speed);
  const sleepers = new Set<() => void>();
  function set(time: number, newSpeed: number): void {
    [base, since, speed] = [time, performance.now(), newSpeed];
    for (const check of [...sleepers]) check();
  }
  return {
    now,
    advance: (milliseconds: number) => set(now() + milliseconds, speed),
    setSpeed: (newSpeed: number) => set(now(), newSpeed),
    sleep(milliseconds: number, signal?: AbortSignal): Promise<void> {
      const until = now() + milliseconds;
      return new Promise((resolve, reject) => {
        let timer: NodeJS.Timeout | undefined;
        function check(): void {
          clearTimeout(timer);
          if (!signal?.aborted && now() < until) return void (timer = setTimeout(check, (until - now()) / speed));
          sleepers.delete(check);
          signal?.removeEventListener("abort", check);
          if (signal?.aborted) reject(signal.reason);
          else resolve();
        }
        sleepers.add(check);
        signal?.addEventListener("abort", check);
        timer = setTimeout(check, signal?.aborted ? 0 : milliseconds / speed);
      });
    },
  };
}

export interface EngineOptions extends Partial<StackLocation> {
  clock?: TestClock;
  /** A relay's, in place of the server's. */
  url?: string;
  token?: string;
  mayBeNew?: boolean;
}

/** What a call may be given beside its manifests: options of the verb and of the operation, and variables. */
type Given = Partial<OperationOptions> & { vars?: Record<string, Json>; sensitiveVars?: Record<string, Json> } & Json;

/** The stack "shop" in the sandbox's namespace. Each call gives the engine's report, with `did`, `said` and `events`. */
export function engineIn(box: Sandbox, { clock = testClock(), url, token, mayBeNew, ...location }: EngineOptions = {}) {
  const host = { cwd: box.folder, env: box.env, clock };
  const { ca, ...admin } = box.cluster;
  const cluster = connect(
    { server: url ?? admin.url, origin: "a test", ca, identity: { token: token ?? admin.token } },
    host,
    { mayBeNew },
  );
  onCleanup(() => cluster.close());
  const defaults = {
    createNamespace: false,
    prune: true,
    adopt: false,
    takeOver: [],
    replace: [],
    allowDelete: [],
    reads: [],
    objects: [],
  };

  function stackAt(place: Partial<StackLocation>) {
    const stack = cluster.stack({ name: "shop", namespace: box.namespace, ...place });

    async function call(given: Given, verb: (options: Json, operation: OperationOptions) => Promise<Json>) {
      const events: Event[] = [];
      const report = await verb(
        { ...defaults, ...given },
        {
          ...{ signal: new AbortController().signal, redactor: createRedactor(), timeout: 3_600_000, concurrency: 32 },
          ...given,
          onEvent: (event) => (events.push(event), given.onEvent?.(event)),
        },
      );
      const did = report.changes
        .filter(({ action }) => action !== "unchanged")
        .map(({ action, id }) => `${action} ${id.kind}/${id.name}`);
      const said = report.problems
        .flatMap(({ message, details, next }) => [message, details ?? [], next ? adviceText(next) : []])
        .flat();
      return { ...report, events, did: did.sort(), said: said.join(" ") };
    }

    const withManifests =
      (verb: "plan" | "apply") =>
      (objects: Json[], given: Given = {}) =>
        call(given, (options, operation) => {
          const values = (map: Json, sensitive: boolean) =>
            Object.entries(map ?? {}).map(([name, value]): Json => [name, { value, sensitive }]);
          const scope = {
            vars: new Map([...values(given.vars, false), ...values(given.sensitiveVars, true)]),
            outputs: new Map(),
          };
          const sources = { files: [], templates: [], recursive: false, inline: [toYaml(objects)] };
          return stack[verb](
            () => loadManifests(sources, scope as Json, { ...host, ...operation }),
            options,
            operation,
          );
        });

    return {
      stack,
      call,
      plan: withManifests("plan"),
      apply: withManifests("apply"),
      destroy: (given: Given = {}) => call(given, stack.destroy),
      forget: (...objects: string[]) => call({}, (_, operation) => stack.forget(objects, operation)),
      status: (given: Given = {}) => call(given, stack.status),
    };
  }
  return { ...stackAt(location), clock, stackAt };
}
