// What belongs to one call of the engine, or one pass of a controller: its deadline, its events and its interruption.
import { setMaxListeners } from "node:events";
import type { Emit } from "../model/events.ts";
import type { Redactor } from "../redact/redactor.ts";
import type { Clock } from "../system/host.ts";

export interface Operation {
  /** Aborts on Ctrl-C, on SIGTERM and when the lock is lost. Its reason is a Failure. */
  readonly signal: AbortSignal;
  readonly emit: Emit;
  readonly clock: Clock;
  readonly redactor: Redactor;
  /** The whole time that the operation may take, in milliseconds. */
  readonly timeout: number;
  /** When retries and waits end, in epoch milliseconds. */
  readonly deadline: number;
  /** Gives the operation its whole timeout again, as for undoing a failed apply. */
  restartTimeout(): void;
  /** Moves the deadline by the time that the work takes, as for a prompt. */
  untimed<T>(work: () => T | Promise<T>): Promise<T>;
  /** Sleeps, and throws if the operation is aborted meanwhile. */
  pause(milliseconds: number): Promise<void>;
  /** Makes every write wait for `gate`, until the signal aborts. The lock uses it to hold writes back. */
  gateWrites(gate: () => Promise<void>, until: AbortSignal): void;
  /** Resolves when a write may be sent. */
  untilWritable(): Promise<void> | undefined;
  /** Stops every request and wait. Without a reason, it is the operation's normal end. */
  abort(reason?: Error): void;
}

export function startOperation(
  given: Pick<Operation, "signal" | "emit" | "clock" | "redactor" | "timeout">,
): Operation {
  const { signal: outer, emit, clock, redactor, timeout } = given;
  const stop = new AbortController();
  const { signal } = stop;
  setMaxListeners(0, signal);
  if (outer.aborted) stop.abort(outer.reason);
  outer.addEventListener("abort", () => stop.abort(outer.reason), { signal });
  let deadline = clock.now() + timeout;
  let writeGate: (() => Promise<void>) | undefined;
  return {
    signal,
    emit,
    clock,
    redactor,
    timeout,
    get deadline() {
      return deadline;
    },
    restartTimeout: () => void (deadline = clock.now() + timeout),
    async untimed(work) {
      const started = clock.now();
      const result = await work();
      deadline += clock.now() - started;
      return result;
    },
    pause: (milliseconds) => clock.sleep(milliseconds, signal),
    gateWrites(gate, until) {
      writeGate = gate;
      until.addEventListener("abort", () => (writeGate = undefined));
    },
    untilWritable: () => writeGate?.(),
    abort: (reason) => stop.abort(reason),
  };
}
