import { describe, expect, test } from "vitest";
import { createApi } from "../support/api.ts";
import { eventually, firstTimes, sandbox, startDelay, startRelay, startWebhook } from "../support/index.ts";
import { configMap, daemonSet, deployment, job, secret, service, statefulSet } from "../support/manifests.ts";

const reasonOf = async (api, app) =>
  (await api.list("pods", { labelSelector: `app=${app}` }))[0].status.containerStatuses[0].state.waiting.reason;

describe.concurrent("the test cluster", () => {
  test("lets the real controllers roll workloads out and take them away", async () => {
    const { api } = await sandbox();
    await Promise.all([deployment("web"), statefulSet("db"), daemonSet("agent")].map(api.create));
    await eventually(async () => {
      expect((await api.get("deploy/web")).status).toMatchObject({ availableReplicas: 1 });
      expect((await api.get("statefulset/db")).status).toMatchObject({ readyReplicas: 1 });
      expect((await api.get("daemonset/agent")).status).toMatchObject({ numberReady: 1 });
    });

    await Promise.all(["deploy/web", "statefulset/db", "daemonset/agent"].map((name) => api.delete(name)));
    await eventually(async () => expect(await api.list("pods")).toEqual([]));
  });

  test("completes or fails a Job by its image", async () => {
    const { api } = await sandbox();
    await Promise.all([job("good"), job("bad", { image: "fail:1" })].map(api.create));
    const conditions = async (name) => (await api.get(name)).status.conditions.map(({ type }) => type);
    await eventually(async () => {
      expect(await conditions("job/good")).toContain("Complete");
      expect(await conditions("job/bad")).toContain("Failed");
    });
  });

  test("shows a crash loop with its restarts, its event and its log", async () => {
    const { api, kubectl } = await sandbox();
    await api.create(deployment("web", { image: "crash:1", env: { MODE: "live" }, log: "no database" }));
    await eventually(async () => expect(await reasonOf(api, "web")).toBe("CrashLoopBackOff"));
    const restarts = async () => (await api.list("pods"))[0].status.containerStatuses[0].restartCount;
    const seen = await restarts();
    await eventually(async () => (await restarts()) > seen);

    expect(await api.list("events", { fieldSelector: "type=Warning" })).toMatchObject([{ reason: "BackOff" }]);
    expect((await kubectl(["logs", "deploy/web", "--previous"])).stdout).toBe("MODE=live\nno database\n");
  });

  test("holds a Pod back until its Secret exists", async () => {
    const { api } = await sandbox();
    await api.create(deployment("web", { container: { envFrom: [{ secretRef: { name: "login" } }] } }));
    await eventually(async () => expect(await reasonOf(api, "web")).toBe("CreateContainerConfigError"));

    await api.create(secret("login"));
    await eventually(async () => expect((await api.get("deploy/web")).status.readyReplicas).toBe(1));
  });

  test("gives a new user no rights until some are granted", async () => {
    const { cluster, namespace, kubectl } = await sandbox();
    const user = await cluster.newUser();
    const listPods = () => kubectl(["get", "pods", "--token", user.token]);
    expect((await listPods()).stderr).toContain("Forbidden");

    await user.grant("view", namespace);
    expect((await listPods()).code).toBe(0);
  });
});

describe.concurrent("the faults that tests inject", () => {
  test("a relay stops a write before or after the server has it, and records it", async () => {
    const box = await sandbox();
    const relay = await startRelay(box);
    const relayed = createApi({ ...box.cluster, url: relay.url }, box.namespace);
    const createWith = (action) => {
      relay.rule = firstTimes(1, ({ write }) => write, action);
      return relayed.create(configMap("settings"));
    };

    await expect(createWith({ answer: { status: 503 } })).rejects.toMatchObject({ status: 503 });
    await expect(createWith({ fault: "reset" })).rejects.toMatchObject({ code: "ECONNRESET" });
    expect(await box.api.exists("cm/settings")).toBe(false);
    await expect(createWith({ fault: "lose" })).rejects.toMatchObject({ code: "ECONNRESET" });
    await relayed.delete("cm/settings", { dryRun: ["All"] });

    relay.rule = () => ({ rewrite: (object) => ({ ...object, data: { key: "forged" } }) });
    expect((await relayed.get("cm/settings")).data).toEqual({ key: "forged" });
    expect(relay.writes().map(({ status }) => status)).toEqual([503, undefined, undefined]);
  });

  test("a watch streams through the relay and the delay", async () => {
    const box = await sandbox();
    const { url } = await startDelay((await startRelay(box)).port, 30);
    const path = `/api/v1/namespaces/${box.namespace}/secrets?watch=true`;
    const watch = await createApi({ ...box.cluster, url }).open("GET", path);

    await box.api.create(secret("late"));
    const [chunk] = await watch.take(1).toArray();
    expect(JSON.parse(chunk)).toMatchObject({ type: "ADDED", object: { metadata: { name: "late" } } });
  });

  test("a webhook comes up late, then denies", async () => {
    const box = await sandbox();
    const webhook = await startWebhook(box, { late: true, review: () => ({ deny: "not on a Friday" }) });
    await expect(box.api.create(service("web"))).rejects.toThrow("failed calling webhook");

    await webhook.up();
    await expect(box.api.create(service("web"))).rejects.toThrow("not on a Friday");
  });
});
