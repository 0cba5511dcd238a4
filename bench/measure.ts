import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { delimiter } from "node:path";
import { text } from "node:stream/consumers";
import type { Relay } from "../test/support/relay.ts";

/** One row of the results. */
export interface Figures {
  seconds: number[];
  requests?: number;
  megabytes?: number;
}

export const results = new Map<string, Figures>();

/** Lines of results that are no wall times. */
export const remarks: string[] = [];

export const keyOf = (work: string, link: string, tool: string): string => [work, link, tool].join("|");

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1]! + sorted[sorted.length >> 1]!) / 2;
}

/** A run through a relay gives the request count and the peak memory, and is not timed: watching costs time. */
export async function measure(
  key: string,
  [program, ...args]: string[],
  cwd: string,
  relay?: Relay,
  exitCode = 0,
): Promise<void> {
  const figures = results.get(key) ?? { seconds: [] };
  results.set(key, figures);
  relay?.requests.splice(0);
  const started = performance.now();
  const child = spawn(program!, args, {
    cwd,
    env: {
      PATH: `${cwd}/bin${delimiter}${process.env.PATH}`,
      HOME: cwd,
      CHECKPOINT_DISABLE: "1",
      TF_IN_AUTOMATION: "1",
    },
    stdio: ["ignore", "ignore", "pipe"],
  });
  const watcher = relay && setInterval(() => (figures.megabytes = peakOf(child.pid!) ?? figures.megabytes), 5);
  const [[code], stderr] = await Promise.all([once(child, "exit"), text(child.stderr)]);
  clearInterval(watcher);
  if (code !== exitCode) throw new Error(`${key} ended with ${code}:\n${stderr.slice(-2000)}`);
  if (relay) figures.requests = relay.requests.length;
  else figures.seconds.push((performance.now() - started) / 1000);
}

/** Only Linux tells. */
function peakOf(pid: number): number | undefined {
  try {
    return Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))![1]) / 1024;
  } catch {
    return undefined;
  }
}
