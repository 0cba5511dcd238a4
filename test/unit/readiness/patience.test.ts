import { describe, expect, it } from "vitest";
import { weigh, type Suspicion } from "../../../src/readiness/patience.ts";
import type { Trouble } from "../../../src/readiness/pod-trouble.ts";

const trouble = (kind, reason, restarts = 0, needs = []): Trouble => ({
  kind,
  container: "app",
  reason,
  restarts,
  needs,
});
const crash = (restarts: number) => trouble("crash", "CrashLoopBackOff", restarts);
const missing = trouble("config", "CreateContainerConfigError", 0, [{ kind: "Secret", name: "db" }]);

/** The second at which the rollout fails, when the Pod is looked at every second for five minutes. */
function failsAt(troubleAt: (second: number) => Trouble, { mayBeMended = false, othersStartUntil = 0 } = {}) {
  let suspicion: Suspicion | undefined;
  for (let second = 0; second < 300; second++) {
    const circumstances = { now: second * 1000, mayBeMended, othersStarting: second < othersStartUntil };
    suspicion = weigh(suspicion, troubleAt(second), circumstances);
    if (suspicion.verdict === "certain") return second;
  }
  return "never";
}

describe("a rollout fails", () => {
  it("after a few seconds of a crash loop, an unpullable image or a missing Secret", () => {
    expect(failsAt(() => crash(5))).toBe(8);
    expect(failsAt(() => trouble("image", "ImagePullBackOff"))).toBe(8);
    expect(failsAt(() => missing)).toBe(8);
  });

  it("not on the first crashes, but at the third restart", () => {
    expect(failsAt((second) => crash(second < 10 ? 1 : second < 30 ? 2 : 3))).toBe(30);
  });

  it("only after the kubelet has had time to retry a configuration that cannot be checked", () => {
    expect(failsAt(() => ({ ...missing, needs: [] }))).toBe(20);
  });

  it("on a back-off from before the run only when the next attempt fails too", () => {
    const mended = { mayBeMended: true };
    expect(failsAt(() => crash(7), mended)).toBe("never");
    expect(failsAt((second) => crash(second < 200 ? 7 : 8), mended)).toBe(200);
    const pull = (second) => trouble("image", second === 120 ? "ErrImagePull" : "ImagePullBackOff");
    expect(failsAt(pull, mended)).toBe(120);
  });

  it("on crashes beside a starting database only when one follows its start", () => {
    expect(failsAt(() => crash(4), { othersStartUntil: 60 })).toBe("never");
    expect(failsAt((second) => crash(second < 100 ? 4 : 5), { othersStartUntil: 60 })).toBe(100);
  });

  it("on a missing Secret a few seconds after the Job that might have made it", () => {
    expect(failsAt(() => missing, { othersStartUntil: 41 })).toBe(48);
  });

  it("after a minute and a half, however long the others take, and at once for an image", () => {
    expect(failsAt(() => crash(4), { othersStartUntil: Infinity })).toBe(90);
    expect(failsAt(() => trouble("image", "ErrImagePull"), { othersStartUntil: Infinity })).toBe(8);
  });
});
