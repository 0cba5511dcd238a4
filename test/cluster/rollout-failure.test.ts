import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, it, vi } from "vitest";
import * as k from "../support/index.ts";
import { after, rollout, succeeds } from "./rollout-support.ts";

// These tests spend their time waiting out the program's patience, so they all run at once.
vi.setConfig({ maxConcurrency: 20 });

const usesSecret = { container: { envFrom: [{ secretRef: { name: "db" } }] } };
const mountsSecret = { spec: { template: { spec: { volumes: [{ name: "db", secret: { secretName: "db" } }] } } } };

// A timeout would end with 3, so an exit code of 1 with no "Timed out" is a failure. The clock shows that it was early.
async function failure(done: Promise<{ code: number | null; text: string }>): Promise<string> {
  const started = Date.now();
  const { code, text } = await done;
  expect(code, text).toBe(1);
  expect(Date.now() - started).toBeLessThan(80_000);
  return text;
}

describe.concurrent("apply fails early", () => {
  it("on a crash loop, ending with the Pod, its events and its log, with secrets masked", async () => {
    const { apply, tfk8s, api, group } = await rollout();
    await api.create(k.secret("db", { password: "made-by-an-operator" }));
    const crashing = { ...usesSecret, image: "app:crash", log: "starting\nlogin with made-by-an-operator refused" };
    const done = apply([
      k.deployment("web", crashing, { spec: { replicas: 2 } }),
      k.crd(group),
      k.customResource(k.crd(group), "unanswered"),
    ]);
    const text = await failure(done);
    expect((await done).stderr).toMatch(/\(sensitive\) refused\n {2}Fix what makes it exit, and apply again\.\n$/);
    expect(text).toMatch(
      /Error: Deployment\/\S+\/web \(app\.yaml:1\) Container app is in a crash loop \(6 restarts\)\./,
    );
    expect(text).toMatch(/Pod web-\S+ and 1 more: CrashLoopBackOff container app: .*last exited with code 1/);
    expect(text).toMatch(/Events: Pod BackOff: .* Last log lines .* starting login with \(sensitive\) refused/);
    expect(text).not.toContain("made-by-an-operator");
    const { stdout } = await tfk8s(["status", "--name", "app"]);
    expect(stdout).toContain("0 of 2 replicas ready; container app is in a crash loop (6 restarts)");
  });

  it("on images that cannot be pulled, in every kind of workload", async () => {
    const kinds = [k.statefulSet, k.daemonSet, k.job, k.pod];
    const texts = await Promise.all(
      kinds.map(async (kind) => failure((await rollout()).apply(kind("web", { image: "app:unpullable" })))),
    );
    for (const text of texts) expect(text).toMatch(/cannot be pulled .* Failed to pull image "app:unpullable"/);
  });

  it.each([
    ["its environment", k.deployment("web", usesSecret)],
    ["a volume", k.deployment("web", {}, mountsSecret)],
  ])("on a Secret that is missing for %s", async (_, web) => {
    const text = await failure((await rollout()).apply(web));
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
    expect(text).toMatch(/tfk8s destroy .*Job\/\S+\/migrate/);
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
    expect(text).toMatch(/exited with code 1 (Events: .* )?Logs are left out: Secret db cannot be read/);
    expect(text).not.toContain("hidden-from-this-user");
  });
});

describe.concurrent("apply does not fail", () => {
  it("on the crashing Pods of the old revision", async () => {
    const { applied, api } = await rollout();
    await applied(k.deployment("web", { image: "app:crash" }), "--no-wait");
    await k.eventually(async () => JSON.stringify(await api.list("pod")).includes("CrashLoopBackOff"));
    const { text } = await applied(k.deployment("web", { image: "app:slow-12" }));
    expect(text).not.toContain("crash loop");
  });

  it("on a Secret that appears a moment later", async () => {
    const { startApply, api } = await rollout();
    const run = startApply(k.deployment("web", usesSecret));
    await k.eventually(async () => JSON.stringify(await api.list("pod")).includes("CreateContainerConfigError"));
    await sleep(2000);
    await api.create(k.secret("db"));
    await succeeds(run.done);
  });

  it.each([
    ["at the end", []],
    ["as a dependency", [after(k.configMap("late"), "deployment/web")]],
  ])("on a Secret that a Job is still making for a workload awaited %s", async (_, more) => {
    const { startApply, api } = await rollout();
    const maker = k.job("certificates", { image: "app:slow-13" });
    const run = startApply([k.deployment("web", {}, mountsSecret), maker, ...more]);
    await k.eventually(async () => (await api.get("job/certificates")).status.succeeded === 1);
    await api.create(k.secret("db"));
    await succeeds(run.done);
  });

  it("on the back-off of a Pod whose settings this run has mended", async () => {
    const { applied, startApply, makePodReady } = await rollout();
    const stack = (mode: string) => [k.configMap("settings", { mode }), k.deployment("web", { image: "app:crash" })];
    await applied(stack("wrong"), "--no-wait");
    const run = startApply(stack("right"));
    await run.waiting();
    await sleep(12_000);
    await makePodReady();
    await succeeds(run.done);
  });
});

describe.concurrent("a timeout exits with 3 and names", () => {
  it("a value that never came", async () => {
    const { apply } = await rollout();
    const { code, text } = await apply(k.configMap("one"), "--read", "x=cm/one:.data.never", "--timeout", "14s");
    expect(code, text).toBe(3);
    expect(text).toMatch(/Timed out: ConfigMap\/\S+\/one Still waiting: no value yet at \.data\.never/);
  });

  it("every dependency that never came, with what it held back", async () => {
    const { apply } = await rollout();
    const stack = [after(k.configMap("a"), "secret/one"), after(k.deployment("b"), "secret/two")];
    const { code, text } = await apply(stack, "--timeout", "14s");
    expect(code, text).toBe(3);
    expect(text).toContain("it does not exist yet");
    expect(text).toMatch(/Secret\/\S+\/one Held back until it is ready: ConfigMap\/\S+\/a/);
    expect(text).toMatch(/Secret\/\S+\/two Held back until it is ready: Deployment\/\S+\/b/);
  });

  it("a load balancer without an address, and a crashing Job that has retries left", async () => {
    const { apply, applied, api } = await rollout();
    const retrying = { spec: { backoffLimit: 50, template: { spec: { restartPolicy: "OnFailure" } } } };
    const stack = [
      k.job("sync", { image: "app:crash", log: "try 7" }, retrying),
      k.service("web", { spec: { type: "LoadBalancer" } }),
    ];
    await applied(stack, "--no-wait");
    await k.eventually(async () => JSON.stringify(await api.list("pod")).includes("CrashLoopBackOff"));
    const { code, text } = await apply(stack, "--timeout", "14s");
    expect(code, text).toBe(3);
    expect(text).toMatch(/Timed out: Job\/\S+\/sync \S+ Still waiting: 0 of 1 Pod completed\. .*6 restarts.* try 7/);
    expect(text).toMatch(/Timed out: Service\/\S+\/web \S+ Still waiting: no load balancer address yet\./);
  });
});
