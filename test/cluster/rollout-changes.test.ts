import { createHash } from "node:crypto";
import { describe, expect, it } from "vitest";
import * as k from "../support/index.ts";
import { rollout } from "./rollout-support.ts";

const removesItself = { spec: { ttlSecondsAfterFinished: 0 } };

describe.concurrent("a Job that removes itself", () => {
  /** Holds back the first look at Jobs after one was made, until that one is gone. */
  async function late(box: Awaited<ReturnType<typeof rollout>>, watches?: { answer: { status: number } }) {
    const relay: k.Relay = await k.startRelay(box, ({ method, path, watch }) => {
      if (watch) return watches;
      const wasMade = relay.writes().some(({ path }) => path.endsWith("/jobs"));
      return method === "GET" && path.endsWith("/jobs") && wasMade
        ? { before: () => box.api.gone("job/once") }
        : undefined;
    });
    return ["--kubeconfig", relay.kubeconfig];
  }

  it("runs again only when its manifest changes", async () => {
    const { applied, api } = await rollout();
    const runs = async (image: string) => {
      const { stdout } = await applied(k.job("once", { image }, removesItself), "-o", "json");
      await api.gone("job/once");
      return JSON.parse(stdout).summary.create === 1;
    };
    expect([await runs("app:1"), await runs("app:1"), await runs("app:2")]).toEqual([true, false, true]);
  });

  it("counts as complete although it was gone before the first look", async () => {
    const box = await rollout();
    await box.applied(k.job("once", {}, removesItself), ...(await late(box)));
  });

  it.each([
    ["the server's history", undefined],
    ["its events, once that history has expired", { answer: { status: 410 } }],
  ])("is known to have failed from %s, and is tried again", async (_, watches) => {
    const box = await rollout();
    const job = k.job("once", { image: "app:fail" }, removesItself);
    const { code, text } = await box.apply(job, ...(await late(box, watches)));
    expect(code).toBe(1);
    expect(text).toContain("The Job failed (BackoffLimitExceeded");
    expect((await box.apply(job)).text).toContain("The Job failed");
  });
});

it.concurrent("tfk8s.io/restart-on rolls a workload just when its ConfigMap or Secret changes", async () => {
  const { applied, api } = await rollout();
  const web = k.annotated(k.deployment("web"), { "tfk8s.io/restart-on": "configmap/settings, secret/db" });
  const revisionAfter = async (mode: string, password: string, other: string) => {
    await applied([
      web,
      k.configMap("settings", { mode }),
      k.secret("db", { password }),
      k.configMap("other", { other }),
    ]);
    return (await api.get("deployment/web")).metadata.annotations["deployment.kubernetes.io/revision"];
  };
  expect(await revisionAfter("a", "first-password", "x")).toBe("1");
  expect(await revisionAfter("a", "first-password", "y")).toBe("1");
  expect(await revisionAfter("b", "first-password", "y")).toBe("2");
  expect(await revisionAfter("b", "second-password", "y")).toBe("3");
  const digest = createHash("sha256").update("second-password").digest("hex").slice(0, 8);
  expect(JSON.stringify(await api.get("deployment/web"))).not.toMatch(new RegExp(`second-password|${digest}`));
});

describe.concurrent("an immutable field", () => {
  const rbac = "rbac.authorization.k8s.io";
  const role = (name: string) => ({ roleRef: { apiGroup: rbac, kind: "ClusterRole", name } });
  const selecting = (app: string) => ({
    spec: { selector: { matchLabels: { app } }, template: { metadata: { labels: { app } } } },
  });
  const storageClass = (name: string, fields) =>
    k.manifest("storage.k8s.io/v1", "StorageClass", name, { provisioner: "example.test/a" }, fields);

  // One object for each wording of the server's, before and after the change, with the field that it blames.
  const cases = (name: string, changed: boolean): [string, k.Json][] => {
    const pick = <T>(before: T, after: T) => (changed ? after : before);
    return [
      ["spec.template", k.job("j", { image: pick("app:1", "app:2") })],
      ["spec.selector", k.deployment("d", {}, selecting(pick("a", "b")))],
      ["type", k.secret("s", { key: "value" }, { type: pick("Opaque", "example.test/other") })],
      ["spec.clusterIPs[0]", k.service("v", { spec: pick({}, { clusterIP: "None" }) })],
      ["spec", k.statefulSet("t", {}, { spec: { serviceName: pick("a", "b") } })],
      ["roleRef", k.manifest(`${rbac}/v1`, "RoleBinding", "r", role(pick("view", "edit")))],
      ["data", k.configMap("c", { key: pick("a", "b") }, { immutable: true })],
      ["parameters", storageClass(`${name}-p`, { parameters: { speed: pick("low", "high") } })],
      [
        "volumeBindingMode",
        storageClass(`${name}-m`, { volumeBindingMode: pick("Immediate", "WaitForFirstConsumer") }),
      ],
      ["spec", k.claim("k", { spec: { storageClassName: pick("a", "b") } })],
      [
        "spec.resources.requests.storage",
        k.claim("shrunk", {
          spec: { storageClassName: name, resources: { requests: { storage: pick("2Gi", "1Gi") } } },
        }),
      ],
      ["spec", k.pod("p", { env: { MODE: pick("a", "b") } })],
      ["value", k.manifest("scheduling.k8s.io/v1", "PriorityClass", name, { value: pick(1, 2) })],
      ["spec.scope", k.crd(`${name}.example.test`, "Widget", { spec: { scope: pick("Namespaced", "Cluster") } })],
    ];
  };

  it("is named together with --replace, which then replaces the object, whatever the server's wording", async () => {
    const { apply, applied, api, namespace } = await rollout();
    const [before, after] = [false, true].map((changed) => cases(namespace, changed).map(([, object]) => object));
    const volume = { storageClassName: namespace, accessModes: ["ReadWriteOnce"], capacity: { storage: "2Gi" } };
    await api.create(
      k.manifest("v1", "PersistentVolume", namespace, { spec: { ...volume, hostPath: { path: "/data" } } }),
    );
    const uids = () => Promise.all(before.map(async (object) => (await api.get(object)).metadata.uid));
    await applied(before, "--no-wait");
    await k.eventually(async () => (await api.get("pvc/shrunk")).status.phase === "Bound");
    const old = await uids();

    const refused = await apply(after, "-o", "json");
    expect(refused.code).toBe(1);
    const { errors } = JSON.parse(refused.stdout);
    for (const [field, { kind, metadata }] of cases(namespace, true)) {
      const error = JSON.stringify(
        errors.find((one) => one.object?.kind === kind && one.object.name === metadata.name),
      );
      expect(error, `${kind}/${metadata.name}`).toContain(field);
      expect(error).toContain("--replace");
    }
    expect(await uids()).toEqual(old);

    await applied(
      after,
      "--no-wait",
      ...after.flatMap(({ kind, metadata }) => ["--replace", `${kind}/${metadata.name}`]),
    );
    expect((await uids()).filter((uid) => old.includes(uid))).toEqual([]);
  });

  it("is replaced by tfk8s.io/replace, except on a claim", async () => {
    const { apply, applied, api } = await rollout();
    const marked = (object) => k.annotated(object, { "tfk8s.io/replace": "true", "tfk8s.io/wait": "none" });
    const stack = (image: string, storageClassName: string) =>
      [k.job("j", { image }), k.claim("data", { spec: { storageClassName } })].map(marked);
    await applied(stack("app:1", "a"));
    await applied(stack("app:2", "a"));
    expect((await api.get("job/j")).spec.template.spec.containers[0].image).toBe("app:2");
    expect(await apply(stack("app:2", "b"))).toMatchObject({ code: 1, text: expect.stringContaining("--replace") });
    expect((await api.get("pvc/data")).spec.storageClassName).toBe("a");
  });

  it("deletes nothing when the new object is invalid", async () => {
    const { apply, applied, api } = await rollout();
    await applied(k.job("j"));
    const { uid } = (await api.get("job/j")).metadata;
    const { code, text } = await apply(k.job("j", { image: "" }), "--replace", "job/j");
    expect(code).toBe(1);
    expect(text).toContain("image");
    expect((await api.get("job/j")).metadata.uid).toBe(uid);
  });
});
