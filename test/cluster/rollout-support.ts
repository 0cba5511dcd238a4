import { expect } from "vitest";
import { problemLines } from "../../src/report/problems.ts";
import { plainStyle } from "../../src/report/style.ts";
import { engineIn, testClock, type EngineOptions } from "../support/engine.ts";
import { annotated, eventually, sandbox, type Json, type Sandbox } from "../support/index.ts";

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
    engine: (options?: EngineOptions) => fastEngine(box, options),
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

/** The engine in process. Its clock runs at `speed` while an apply waits, and as usual while it plans or diagnoses. */
function fastEngine(box: Sandbox, options: EngineOptions = {}) {
  const clock = testClock();
  // Without a lock, the clock may jump past a lease.
  const engine = engineIn(box, { clock, inventory: { file: true, inCluster: false }, ...options });

  function start(objects: Json, { speed = 10, ...given }: Json = {}) {
    let [hasEnded, reasons] = [false, ""];
    const onEvent = (event: Json) => {
      if (event.type === "activity" && event.text === "Finding out why") clock.setSpeed(1);
      if (event.type !== "waiting" || event.pending.length === 0) return;
      if (reasons === "") clock.setSpeed(speed);
      reasons = event.pending.map(({ id, reason }) => `${id.name}: ${reason}`).join("\n");
    };
    const done = engine.apply([objects].flat(), { ...given, onEvent }).then((report) => {
      hasEnded = true;
      clock.setSpeed(1);
      const { problems } = report;
      const code = problems.length === 0 ? 0 : problems.every(({ timedOut }) => timedOut) ? 3 : 1;
      const stderr = problemLines(problems, plainStyle()).join("\n");
      const readiness = Object.fromEntries(report.changes.map(({ id, readiness }) => [id.name, readiness]));
      return { ...report, code, readiness, stdout: "", stderr, text: stderr.replace(/\s+/g, " ") };
    });
    /** Until it says that it waits, for this reason. */
    async function waiting(reason = /./) {
      await eventually(() => hasEnded || reason.test(reasons));
      if (hasEnded) expect.fail(`It has ended. ${(await done).text}`);
    }
    return {
      done,
      waiting,
      /** It is still waiting after this many seconds. Its clock then slows, so that the test's next move is in time. */
      async outlasts(seconds: number, reason?: RegExp) {
        await waiting(reason);
        await clock.sleep(seconds * 1000);
        clock.setSpeed(0.2);
        await waiting();
      },
      async timesOut(reason?: RegExp) {
        await waiting(reason);
        clock.advance(3_600_000);
        return done;
      },
    };
  }
  return { ...engine, start, apply: (objects: Json, given?: Json) => start(objects, given).done };
}

export async function succeeds<T extends { code: number | null; stdout: string; stderr: string }>(done: Promise<T>) {
  const run = await done;
  expect(run.code, run.stdout + run.stderr).toBe(0);
  return run;
}
