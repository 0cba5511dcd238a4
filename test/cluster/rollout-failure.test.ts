import { describe, expect, it } from "vitest";
import * as k from "../support/index.ts";
import { after, rollout, succeeds } from "./rollout-support.ts";

const usesSecret = { container: { envFrom: [{ secretRef: { name: "db" } }] } };
const mountsSecret = { spec: { template: { spec: { volumes: [{ name: "db", secret: { secretName: "db" } }] } } } };

// The engine's timeout is longer than a test may take, so a failure is an early one.
async function failure(done: Promise<{ code: number | null; text: string }>): Promise<string> {
  const { code, text } = await done;
  expect(code, text).toBe(1);
  return text;
}

describe.concurrent("apply fails early", () => {
  it("on a crash loop, ending with the Pod, its events and its log, with secrets masked", async () => {
    const { engine, api, group } = await rollout();
    const { apply, status } = engine();
    await api.create(k.secret("db", { password: "made-by-an-operator" }));
    const crashing = { ...usesSecret, image: "app:backoff", log: "starting\nlogin with made-by-an-operator refused" };
    const done = apply([
      k.deployment("web", crashing, { spec: { replicas: 2 } }),
      k.crd(group),
      k.customResource(k.crd(group), "unanswered"),
    ]);
    const text = await failure(done);
    expect((await done).stderr).toMatch(/\(sensitive\) refused\n {2}Fix what makes it exit, and apply again\.$/);
    expect(text).toMatch(/Error: Deployment\/\S+\/web \(.*\) Container app is in a crash loop \(6 restarts\)\./);
    expect(text).toMatch(/Pod web-\S+ and 1 more: CrashLoopBackOff container app: .*last exited with code 1/);
    expect(text).toMatch(/Events: Pod BackOff: .* Last log lines .* starting login with \(sensitive\) refused/);
    expect(text).not.toContain("made-by-an-operator");
    expect((await status()).objects.map(({ reason }) => reason)).toContain(
      "0 of 2 replicas ready; container app is in a crash loop (6 restarts)",
    );
  });

  it("on images that cannot be pulled, in every kind of workload", async () => {
    const kinds = [k.statefulSet, k.daemonSet, k.job, k.pod];
    const texts = await Promise.all(
      kinds.map(async (kind) => failure((await rollout()).engine().apply(kind("web", { image: "app:unpullable" })))),
    );
    for (const text of texts) expect(text).toMatch(/cannot be pulled .* Failed to pull image "app:unpullable"/);
  });

  it.each([
    ["its environment", k.deployment("web", usesSecret)],
    ["a volume", k.deployment("web", {}, mountsSecret)],
  ])("on a Secret that is missing for %s", async (_, web) => {
    const text = await failure((await rollout()).engine().apply(web));
    expect(text).toMatch(/A Pod needs Secret db, which is missing\. .* secret "db" not found/);
  });

  it("on a failed Job, with its log, in which sensitive variables and a Secret's former value are masked", async () => {
    const { apply, applied, api } = await rollout();
    await applied(k.secret("db", { password: "the-former-password" }));
    await api.create(k.job("migrate", { ...usesSecret, image: "app:fail", log: "the-former-password a-given-token" }));
    const rotated = k.secret("db", { password: "the-latest-password" });
    const settings = after(k.configMap("settings", { token: "${var.token}" }), "job/migrate");
    const text = await failure(apply([rotated, settings], "--sensitive-var", "token=a-given-token"));
    expect(text).toMatch(/Last log lines of migrate-\S+ container app: \(sensitive\) \(sensitive\) Fix/);
  });

  // The Job controller writes its event after the status, so the diagnosis must be whole without it.
  it("on a failed Job whose event is not written yet, and says how to run it again", async () => {
    const box = await rollout();
    const none = { answer: { status: 200, body: { metadata: { resourceVersion: "1" }, items: [] } } };
    const relay = await k.startRelay(box, ({ path }) => (path.endsWith("/events") ? none : undefined));
    const job = k.job("migrate", { image: "app:fail", log: "no such table" });
    const text = await failure(box.apply(job, "--kubeconfig", relay.kubeconfig));
    expect(text).toMatch(/The Job failed \(BackoffLimitExceeded.* exited with code 1 Last log lines .* no such table/);
    expect(text).toMatch(/tfk8s apply .* --replace Job\/\S+\/migrate/);
  });

  it("on a passed progress deadline, with the reason why no Pod could be made", async () => {
    const box = await rollout();
    const { api } = box;
    await api.create(k.manifest("v1", "ResourceQuota", "full", { spec: { hard: { pods: "0" } } }));
    await k.eventually(async () => (await api.get("quota/full")).status.used !== undefined);
    const before = () => box.untilEvent("FailedCreate");
    const relay = await k.startRelay(box, ({ path }) => (path.endsWith("/events") ? { before } : undefined));
    const web = k.deployment("web", {}, { spec: { progressDeadlineSeconds: 2 } });
    const text = await failure(box.apply(web, "--kubeconfig", relay.kubeconfig));
    expect(text).toMatch(/passed its progress deadline.* ReplicaSet FailedCreate: .*exceeded quota: full/);
    expect(text.match(/FailedCreate/g)).toHaveLength(1);
  });

  it("on a StatefulSet that is stuck on a crashed Pod of its old revision, until that is deleted", async () => {
    const { engine, api } = await rollout();
    const { apply, status } = engine();
    await apply(k.statefulSet("db", { image: "app:backoff" }), { wait: false });
    await k.eventually(async () => JSON.stringify(await api.list("pod")).includes("CrashLoopBackOff"));
    expect(await failure(apply(k.statefulSet("db")))).toMatch(
      /It is stuck on Pod db-0 of an earlier revision, where container app is in a crash loop.* Delete that Pod/,
    );
    expect((await status()).objects[0].state).toBe("failed");
    await api.delete("pod/db-0");
    await succeeds(apply(k.statefulSet("db")));
  });

  it("when an awaited object is deleted", async () => {
    const { startApply, api } = await rollout();
    const run = startApply(["one", "two"].map((name) => k.deployment(name, { image: "app:never-ready" })));
    await run.waiting();
    await api.delete("deployment/two");
    expect(await failure(run.done)).toMatch(/Deployment\/\S+\/two \S+ It was deleted while tfk8s waited for it/);
  });

  it("and leaves the log out where a Secret of the Pod cannot be read", async () => {
    const box = await rollout();
    await box.api.create(k.secret("db", { password: "hidden-from-this-user" }));
    const relay = await k.startRelay(box, ({ path }) =>
      path.endsWith("/secrets/db") ? { answer: { status: 403 } } : undefined,
    );
    const job = k.job("migrate", { ...usesSecret, image: "app:fail", log: "hidden-from-this-user" });
    const text = await failure(box.apply(job, "--kubeconfig", relay.kubeconfig));
    expect(text).toMatch(/exited with code 1 (Events: .* )?The log is left out, .*Secret db cannot be read/);
    expect(text).toMatch(/To see it: kubectl logs -n \S+ migrate-\w+ -c app /);
    expect(text).not.toContain("hidden-from-this-user");
  });
});

describe.concurrent("apply does not fail", () => {
  const untilPods = (api: k.Api, text: string) =>
    k.eventually(async () => JSON.stringify(await api.list("pod")).includes(text));

  it("on the crashing Pods of the old revision", async () => {
    const { engine, api } = await rollout();
    const { apply, start } = engine();
    await apply(k.deployment("web", { image: "app:backoff" }), { wait: false });
    await untilPods(api, "CrashLoopBackOff");
    const run = start(k.deployment("web", { image: "app:never-ready" }));
    await run.outlasts(15, /replica/);
    expect(await run.timesOut()).toMatchObject({ code: 3, text: expect.not.stringContaining("crash loop") });
  });

  it("on a Secret that appears a moment later", async () => {
    const { engine, api } = await rollout();
    const run = engine().start(k.deployment("web", usesSecret), { speed: 1 });
    await run.outlasts(0, /needs Secret db/);
    await api.create(k.secret("db"));
    await succeeds(run.done);
  });

  it.each([
    ["at the end", []],
    ["as a dependency", [after(k.configMap("late"), "deployment/web")]],
  ])("on a Secret that a Job is still making for a workload awaited %s", async (_, more) => {
    const { engine, api } = await rollout();
    const maker = k.job("certificates", { image: "app:never-ready" });
    const run = engine().start([k.deployment("web", {}, mountsSecret), maker, ...more]);
    await run.outlasts(15, /needs Secret db/);
    await api.create(k.secret("db"));
    const pod = (await api.list("pod")).find(({ metadata }) => metadata.name.startsWith("certificates"));
    await api.setStatus(pod, { phase: "Succeeded" });
    await succeeds(run.done);
  });

  it("on the back-off of a Pod whose settings this run has fixed", async () => {
    const { engine, makePodReady, api } = await rollout();
    const { apply, start } = engine();
    const stack = (mode: string) => [k.configMap("settings", { mode }), k.deployment("web", { image: "app:backoff" })];
    await apply(stack("wrong"), { wait: false });
    await untilPods(api, "CrashLoopBackOff");
    const run = start(stack("right"));
    await run.outlasts(15, /crash loop/);
    await makePodReady();
    await succeeds(run.done);
  });

  it("on a pull that was throttled, and that the kubelet tries again", async () => {
    const { engine, makePodReady, api } = await rollout();
    const run = engine().start(k.deployment("web", { image: "app:never-ready" }), { speed: 20 });
    const pod = await k.eventually(
      async () => (await api.list("pod")).find(({ status }) => status.containerStatuses) ?? false,
    );
    const state = { running: null, waiting: { reason: "ErrImagePull", message: "pull QPS exceeded" } };
    await api.setStatus(pod, { containerStatuses: [{ ...pod.status.containerStatuses[0], started: false, state }] });
    await run.outlasts(45, /cannot be pulled/);
    await makePodReady();
    await succeeds(run.done);
  });
});

describe.concurrent("a timeout exits with 3 and names", () => {
  it("a value that never came", async () => {
    const run = (await rollout()).engine().start(k.configMap("one"), { reads: ["x=cm/one:.data.never"] });
    const { code, text } = await run.timesOut();
    expect(code, text).toBe(3);
    expect(text).toMatch(/Timed out: ConfigMap\/\S+\/one Still waiting: no value yet at \.data\.never/);
  });

  it("every dependency that never came, with what it held back", async () => {
    const stack = [after(k.configMap("a"), "secret/one"), after(k.deployment("b"), "secret/two")];
    const { code, text } = await (
      await rollout()
    )
      .engine()
      .start(stack)
      .timesOut(/not exist.*not exist/s);
    expect(code, text).toBe(3);
    expect(text).toContain("it does not exist yet");
    expect(text).toMatch(/Secret\/\S+\/one Held back until it is ready: ConfigMap\/\S+\/a/);
    expect(text).toMatch(/Secret\/\S+\/two Held back until it is ready: Deployment\/\S+\/b/);
  });

  it("a load balancer without an address, and a crashing Job that has retries left", async () => {
    const { engine, api } = await rollout();
    const retrying = { spec: { backoffLimit: 50, template: { spec: { restartPolicy: "OnFailure" } } } };
    const run = engine().start([
      k.job("sync", { image: "app:backoff", log: "try 7" }, retrying),
      k.service("web", { spec: { type: "LoadBalancer" } }),
    ]);
    await k.eventually(async () => JSON.stringify(await api.list("pod")).includes("CrashLoopBackOff"));
    await run.outlasts(15);
    const { code, text } = await run.timesOut();
    expect(code, text).toBe(3);
    expect(text).toMatch(/Timed out: Job\/\S+\/sync .*Still waiting: 0 of 1 Pod completed\. .*6 restarts.* try 7/);
    expect(text).toMatch(/Timed out: Service\/\S+\/web .*Still waiting: no load balancer address yet\./);
  });
});
