import { describe, expect, it } from "vitest";
import { adviceText } from "../../../src/model/advice.ts";
import { replay, timeline } from "./replay.ts";

/** The seconds of a timeline at which the Deployment became available. */
function availableAt(name: string, workload = "web"): number[] {
  const changes = timeline(name);
  const own = changes.filter(({ object }) => object.kind === "Deployment" && object.metadata.name === workload);
  const isUp = (i: number) => own[i]?.object.status.availableReplicas === 1;
  return own.filter((_, i) => isUp(i) && !isUp(i - 1)).map(({ at }) => (at - changes[0].at) / 1000);
}

describe("on a real node, a Deployment with no probe", () => {
  it("is ready once it has stayed up for five seconds", async () => {
    const { ends, requests } = await replay("healthy");
    expect(ends.web.state).toBe("ready");
    expect(ends.web.second - availableAt("healthy")[0]).toBeGreaterThan(3.5);
    expect(ends.web.second - availableAt("healthy")[0]).toBeLessThan(5.5);
    expect(requests.filter((path) => path.endsWith("/pods")).length).toBeLessThan(8);
  });

  it("holds up no run that leaves it unchanged, and after a minute costs no request either", async () => {
    const from = availableAt("healthy")[0] + 0.5;
    expect((await replay("healthy", { from })).ends.web).toEqual({ state: "ready", second: expect.closeTo(from, 0) });
    expect(await replay("healthy", { from: 80 })).toMatchObject({ ends: { web: { second: 80 } }, requests: [] });
  });

  it("is ready after a single crash, once it has outlived the run that crashed", async () => {
    const { ends } = await replay("crash-once");
    expect(ends.web.state).toBe("ready");
    expect(ends.web.second).toBeGreaterThan(availableAt("crash-once")[1] + 4);
  });

  it.each(["crash-after-2s", "exit-0"])("fails with %s, whenever between its crashes a run begins", async (name) => {
    const [, ...restarts] = availableAt(name);
    expect(restarts.length).toBeGreaterThan(2);
    for (const from of [0, ...restarts.slice(0, 3).map((second) => second + 0.1)]) {
      const { ends, said } = await replay(name, { from });
      expect(ends.web.state, `from second ${from}`).toBe("failed");
      expect(said).toContain("Container app is in a crash loop");
    }
  });

  it("shows its last log when time runs out between two crashes", async () => {
    const log = ({ previous }) => (previous === "true" ? "cannot read settings" : "starting");
    const { said } = await replay("crash-after-2s", { timeout: availableAt("crash-after-2s")[1] + 0.8, log });
    expect(said).toMatch(/only just started again \(1 restart\).*running, 1 restart.*cannot read settings/s);
  });
});

describe("on a real node, a Deployment with a probe", () => {
  it("is not ready between two crashes, once the run has seen it crash", async () => {
    const from = availableAt("crash-after-probe")[2] - 8;
    const { ends, said } = await replay("crash-after-probe", { from });
    expect(ends.web.state).toBe("failed");
    expect(said).toContain("Container app is in a crash loop");
  });
});

describe("on a real node, a rollout", () => {
  it.each([
    ["crash-at-once", 60, "Container app is in a crash loop"],
    ["init-crash", 60, "Container setup is in a crash loop"],
    ["missing-image", 15, "The image of container app cannot be pulled (ErrImageNeverPull)"],
    ["missing-secret", 15, "A Pod needs Secret db, which is missing"],
    ["liveness-kill", 45, "Container app keeps being killed for failing its liveness probe"],
    ["crash-beside-database", 70, "Container app is in a crash loop"],
  ])("fails for %s within %i s", async (name, seconds, message) => {
    const { ends, said } = await replay(name);
    expect(ends.web.state).toBe("failed");
    expect(ends.web.second).toBeLessThan(seconds);
    expect(said).toContain(message);
  });

  it.each(["crash-until-database", "crash-in-a-chain"])("outlasts the crashes of %s", async (name) => {
    const { ends, said } = await replay(name);
    expect(said).toBe("");
    expect(ends.web.second).toBeCloseTo(availableAt(name)[0], 0);
  });
});

describe("on a real node, the diagnosis", () => {
  const log = ({ container }) => `last words of ${container}`;

  it("of a Job that hangs has its log, at the timeout and at its own deadline", async () => {
    expect((await replay("job-deadline", { timeout: 15, log })).said).toMatch(/Still waiting.*last words of app/s);
    expect((await replay("job-deadline", { log })).said).toMatch(/DeadlineExceeded.*last words of app/s);
  });

  it("of a Job that restarts in place has the log of the Pod that it deleted", async () => {
    expect((await replay("job-retries-in-place", { log })).said).toMatch(/BackoffLimitExceeded.*last words of app/s);
  });

  it("of a timeout in a crash loop says to fix the crash, and not only to wait longer", async () => {
    const { problems } = await replay("crash-at-once", { timeout: 25 });
    expect(problems).toMatchObject([{ timedOut: true, message: expect.stringContaining("is in a crash loop") }]);
    expect(adviceText(problems[0].next ?? "")).toBe(
      "Fix what makes it exit, and apply again. If the Pod may recover by itself, allow more time with --timeout.",
    );
  });

  it("puts the container that failed before its sidecar", async () => {
    const { said } = await replay("job-with-sidecar", { log });
    expect(said).toMatch(/container app: exited with code 3.*container proxy.*words of app.*words of proxy/s);
  });

  it("does not take the kubelet's error for a log", async () => {
    const gone = "unable to retrieve container logs for containerd://5d1c";
    expect((await replay("crash-at-once", { log: () => gone })).said).not.toMatch(/log lines|unable to retrieve/);
    const onlyPrevious = ({ previous }) => (previous === "true" ? "cannot read settings" : gone);
    expect((await replay("crash-at-once", { log: onlyPrevious })).said).toContain("cannot read settings");
  });
});
