import { expect } from "vitest";
import { annotated, eventually, sandbox, type Json } from "../support/index.ts";

export const condition = (type: string, status: string, rest = {}) => ({ type, status, ...rest });

export const after = (object: Json, others: string) => annotated(object, { "tfk8s.io/depends-on": others });

/** A sandbox whose stack is the one file app.yaml. Text is compared with its line wrapping undone. */
export async function rollout(options?: Parameters<typeof sandbox>[0]) {
  const box = await sandbox(options);
  const args = (flags: string[]) => ["apply", "-f", "app.yaml", "--name", "app", "--timeout", "90s", ...flags];

  function start(objects: Json, ...flags: string[]) {
    box.write({ "app.yaml": objects });
    const { child, output, done } = box.start(args(flags));
    const hasEnded = () => child.exitCode !== null;
    return {
      child,
      hasEnded,
      done: done.then((run) => ({ ...run, text: (run.stdout + run.stderr).replace(/\s+/g, " ") })),
      /** Until the program says that it is waiting. */
      async waiting() {
        await eventually(() => hasEnded() || output.stderr.includes("Waiting for"));
        expect(hasEnded(), output.stdout + output.stderr).toBe(false);
      },
    };
  }

  const apply = (objects: Json, ...flags: string[]) => start(objects, ...flags).done;
  return {
    ...box,
    startApply: start,
    /** Gives the function that stops the clock of later runs, so that a stall of the machine outlasts no grace period. */
    stoppableClock(): () => void {
      const isStopped = `require("node:fs").existsSync(${JSON.stringify(box.path("stopped"))})`;
      box.write({
        "clock.cjs": `const { now } = Date; let last = now(); Date.now = () => (${isStopped} ? last : (last = now()));`,
      });
      Object.assign(box.env, { NODE_OPTIONS: `--require ${box.path("clock.cjs")}` });
      return () => box.write({ stopped: "" });
    },
    /** Controllers write their events after the status that they explain. */
    untilEvent: (wanted: string) =>
      eventually(async () => (await box.api.list("events")).some(({ reason }) => reason === wanted)),
    /** Does the kubelet's part for the one Pod, whose image never lets it become ready. */
    async makePodReady(): Promise<void> {
      const pod = await eventually(
        async () => (await box.api.list("pod")).find(({ status }) => status.containerStatuses) ?? false,
      );
      const containerStatuses = [{ ...pod.status.containerStatuses[0], ready: true, state: { running: {} } }];
      await box.api.setStatus(pod, { conditions: [condition("Ready", "True")], containerStatuses });
    },
    apply,
    async plan(objects: Json, ...flags: string[]) {
      box.write({ "app.yaml": objects });
      return box.tfk8s(["plan", ...args(flags).slice(1)]);
    },
    applied: (...given: Parameters<typeof apply>) => succeeds(apply(...given)),
  };
}

export async function succeeds<T extends { code: number | null; stdout: string; stderr: string }>(done: Promise<T>) {
  const run = await done;
  expect(run.code, run.stdout + run.stderr).toBe(0);
  return run;
}
