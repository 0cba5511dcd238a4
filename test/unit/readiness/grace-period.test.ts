import { describe, expect, it } from "vitest";
import { observeFailure, type FailureHistory } from "../../../src/readiness/grace-period.ts";
import type { ContainerFailure } from "../../../src/readiness/pod-status.ts";

const failure = (kind, reason, restarts = 0, needs = []): ContainerFailure => ({
  kind,
  container: "app",
  reason,
  restarts,
  needs,
  pull: kind === "image" ? "final" : undefined,
});
const crash = (restarts: number) => failure("crash", "CrashLoopBackOff", restarts);
const missing = failure("config", "CreateContainerConfigError", 0, [{ kind: "Secret", name: "db" }]);

/** The second at which the rollout fails, when the Pod is looked at every second for five minutes. */
function failsAt(failureAt: (second: number) => ContainerFailure, { mayBeFixed = false, othersStartUntil = 0 } = {}) {
  let history: FailureHistory | undefined;
  for (let second = 0; second < 300; second++) {
    const othersStarting = second < othersStartUntil;
    const otherReadyAt = othersStarting || othersStartUntil === 0 ? undefined : othersStartUntil * 1000;
    const context = { now: second * 1000, mayBeFixed, othersStarting, otherReadyAt };
    history = observeFailure(history, failureAt(second), context);
    if (history.verdict === "certain") return second;
  }
  return "never";
}

describe("a rollout fails", () => {
  it("after a few seconds of a crash loop, an unpullable image or a missing Secret", () => {
    expect(failsAt(() => crash(5))).toBe(8);
    expect(failsAt(() => failure("image", "ImagePullBackOff"))).toBe(8);
    expect(failsAt(() => missing)).toBe(8);
  });

  it("on a pull that may work next time only after the kubelet's retries, though the back-off names no cause", () => {
    const backOff = { ...failure("image", "ImagePullBackOff"), pull: undefined };
    expect(failsAt((second) => (second === 0 ? { ...backOff, pull: "transient" } : backOff))).toBe(180);
    expect(failsAt((second) => (second === 0 ? { ...backOff, pull: "final" } : backOff))).toBe(8);
    expect(failsAt(() => backOff)).toBe(40);
  });

  it("at once on an old Pod that its StatefulSet will not replace", () => {
    expect(failsAt(() => ({ ...crash(7), stuckPod: "db-0" }), { mayBeFixed: true })).toBe(1);
  });

  it("not on the first crashes, but at the third restart", () => {
    expect(failsAt((second) => crash(second < 10 ? 1 : second < 30 ? 2 : 3))).toBe(30);
  });

  it("only after the kubelet has had time to retry a configuration that cannot be checked", () => {
    expect(failsAt(() => ({ ...missing, needs: [] }))).toBe(20);
  });

  it("on a back-off from before the run only when the next attempt fails too", () => {
    const fixed = { mayBeFixed: true };
    expect(failsAt(() => crash(7), fixed)).toBe("never");
    expect(failsAt((second) => crash(second < 200 ? 7 : 8), fixed)).toBe(200);
    const pull = (second) => failure("image", second === 120 ? "ErrImagePull" : "ImagePullBackOff");
    expect(failsAt(pull, fixed)).toBe(120);
  });

  it("on crashes beside a starting database only when one follows its start", () => {
    expect(failsAt(() => crash(4), { othersStartUntil: 60 })).toBe("never");
    expect(failsAt((second) => crash(second < 100 ? 4 : 5), { othersStartUntil: 60 })).toBe(100);
  });

  it("on a missing Secret a few seconds after the Job that might have made it", () => {
    expect(failsAt(() => missing, { othersStartUntil: 41 })).toBe(49);
  });

  it("after three minutes, however long the others take, and at once for an image", () => {
    expect(failsAt(() => crash(4), { othersStartUntil: Infinity })).toBe(180);
    expect(failsAt(() => failure("image", "ErrImagePull"), { othersStartUntil: Infinity })).toBe(8);
  });
});
