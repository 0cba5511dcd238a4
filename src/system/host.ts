import { hostname } from "node:os";
import type { Readable } from "node:stream";
import { setTimeout } from "node:timers/promises";
import type { Redactor } from "../redact/redactor.ts";

export interface Clock {
  /** In epoch milliseconds. */
  now(): number;
  /** Rejects with the signal's reason once that aborts. */
  sleep(milliseconds: number, signal?: AbortSignal): Promise<void>;
}

/** All that tfk8s takes from the process. Below the front ends, nothing reads it from anywhere else. */
export interface Host {
  /** Where relative paths start. */
  cwd: string;
  env: NodeJS.ProcessEnv;
  /** What the path `-` reads. A provider has none. */
  stdin?: () => Readable;
  clock: Clock;
}

/** The host as one operation sees it, for code that reads files or starts programs. */
export interface HostContext extends Host {
  /** Receives each secret that is read, and masks the output of other programs. */
  redactor: Redactor;
  signal: AbortSignal;
}

export const systemClock: Clock = {
  now: () => Date.now(),
  sleep: (milliseconds, signal) =>
    setTimeout(milliseconds, undefined, { signal }).catch(() => signal?.throwIfAborted()),
};

/** Rejects with the signal's reason as soon as the signal aborts. The work itself continues. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal?.reason as Error);
    if (signal?.aborted) abort();
    signal?.addEventListener("abort", abort);
    void work.then(resolve, reject).finally(() => signal?.removeEventListener("abort", abort));
  });
}

/**
 * Milliseconds that a process gets after a signal, to store the inventory and release the lock, even if the server no
 * longer answers.
 */
export const GRACE = 8000;

export function processHost(): Host {
  return { cwd: process.cwd(), env: process.env, stdin: () => process.stdin, clock: systemClock };
}

/** How other runs name this one while it holds a lock. */
export function describeProcess(): string {
  return `process ${process.pid} on ${hostname()}`;
}
