import { describe, expect, it } from "vitest";
import * as k from "../support/index.ts";
import { rollout, succeeds } from "./rollout-support.ts";

const podSpec = (spec: k.Json) => ({ spec: { template: { spec } } });
const account = (name: string) => k.manifest("v1", "ServiceAccount", name);
/** Its Pods shut down until the test releases them. */
const slowToStop = (serviceAccountName?: string) =>
  podSpec({ serviceAccountName, terminationGracePeriodSeconds: 6000 });

async function terminatingPod(api: k.Api) {
  const pod = await k.eventually(
    async () => (await api.list("pod")).find((one) => one.metadata.deletionTimestamp) ?? false,
  );
  return { name: pod.metadata.name, release: () => api.delete(pod, { gracePeriodSeconds: 0 }) };
}

describe.concurrent("a workload with no readiness probe", () => {
  const web = (image: string) =>
    k.deployment("web", { image, log: "bad settings", container: { readinessProbe: undefined } });

  it("that crashes after it has started is not ready, so nothing is pruned", async () => {
    const { engine, api } = await rollout();
    const { apply, start } = engine();
    await succeeds(apply([k.configMap("old"), web("app:1")]));
    const { code, text } = await start(web("app:crash"), { speed: 1 }).timesOut(/crash loop|started again/);
    expect(code, text).not.toBe(0);
    expect(text).toMatch(/Last log lines .* bad settings/);
    expect(await api.exists("configmap/old")).toBe(true);
  });
});

describe.concurrent("Pods that are shutting down", () => {
  it("keep their account through a destroy, also through one that is run again", async () => {
    const box = await rollout();
    await box.applied([account("web"), k.deployment("web", {}, slowToStop("web"))]);
    const destroy = (timeout: string) => box.tfk8s(["destroy", "--name", "app", "--yes", "--timeout", timeout]);
    const first = await destroy("2s");
    const pod = await terminatingPod(box.api);
    const second = await destroy("1s");
    expect([first.code, second.code]).toEqual([3, 3]);
    expect(second.stderr.replace(/\s+/g, " ")).toContain(`its Pods have not gone yet. Pod ${pod.name}: Terminating`);
    expect(await box.api.exists("serviceaccount/web")).toBe(true);
    await pod.release();
    await succeeds(destroy("60s"));
    expect(await box.api.exists("serviceaccount/web")).toBe(false);
  });

  it("keep the account that a rollout has replaced, and that is pruned", async () => {
    const { engine, api } = await rollout();
    const { apply, start } = engine();
    const stack = (name: string) => [account(name), k.deployment("web", {}, slowToStop(name))];
    await succeeds(apply(stack("old")));
    const run = start(stack("new"));
    await run.outlasts(5, /shutting down/);
    expect(await api.exists("serviceaccount/old")).toBe(true);
    await (await terminatingPod(api)).release();
    expect((await succeeds(run.done)).did).toContain("delete ServiceAccount/old");
  });

  it("hold back the hook that replaces theirs", async () => {
    const { engine, api } = await rollout();
    const { start } = engine();
    const hook = (image: string) =>
      k.annotated(k.job("migrate", { image, log: "waiting for lock" }, slowToStop()), {
        "helm.sh/hook": "pre-install",
      });
    const first = start(hook("app:never-ready"));
    await k.eventually(async () => (await api.get("job/migrate")).status.ready === 1);
    expect((await first.timesOut()).text).toMatch(/Still waiting.* Last log lines .* waiting for lock/);
    const second = start(hook("app:2"));
    await second.outlasts(5, /its Pods are shutting down/);
    expect(await api.list("pod")).toHaveLength(1);
    await (await terminatingPod(api)).release();
    await succeeds(second.done);
  });
});

it.concurrent("a workload is destroyed although an admission policy now refuses every update of it", async () => {
  const { engine, api, namespace } = await rollout();
  const { apply, destroy } = engine();
  await succeeds(apply(k.deployment("web")));
  const admission = (kind: string, spec: k.Json) =>
    k.manifest("admissionregistration.k8s.io/v1", kind, namespace, { spec });
  const matchConstraints = {
    namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": namespace } },
    resourceRules: [{ apiGroups: ["apps"], apiVersions: ["v1"], operations: ["UPDATE"], resources: ["deployments"] }],
  };
  for (const object of [
    admission("ValidatingAdmissionPolicy", { matchConstraints, validations: [{ expression: "false" }] }),
    admission("ValidatingAdmissionPolicyBinding", { policyName: namespace, validationActions: ["Deny"] }),
  ]) {
    await api.create(object);
    k.onCleanup(() => api.delete(object));
  }
  await k.eventually(() =>
    expect(api.patch("deployment/web", { spec: { minReadySeconds: 1 } })).rejects.toThrow("denied"),
  );
  expect(await destroy({ timeout: 40_000 })).toMatchObject({ did: ["delete Deployment/web"], said: "" });
  expect(await api.exists("deployment/web")).toBe(false);
});

it.concurrent("a completed Job is not run again while its TTL is removing it", async () => {
  const { engine, api } = await rollout();
  const { apply } = engine();
  const lingers = { template: { metadata: { finalizers: ["example.test/slow"] } } };
  const job = k.job("migrate", {}, { spec: { ttlSecondsAfterFinished: 0, ...lingers } });
  await succeeds(apply(job));
  await k.eventually(async () => (await api.get("job/migrate")).metadata.deletionTimestamp !== undefined);
  expect((await succeeds(apply(job))).did).toEqual([]);
  await api.patch((await api.list("pod"))[0], { metadata: { finalizers: null } });
});

describe.concurrent("a write that a webhook holds up", () => {
  async function behindWebhook(image: string) {
    const box = await rollout();
    const { namespace, group } = box;
    const webhook = {
      ...{ name: `widgets.${group}`, admissionReviewVersions: ["v1"], sideEffects: "None" },
      clientConfig: { service: { name: "hook", namespace } },
      rules: [{ apiGroups: [group], apiVersions: ["v1"], operations: ["CREATE"], resources: ["widgets"] }],
    };
    const configuration = k.manifest("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", namespace, {
      webhooks: [webhook],
    });
    k.onCleanup(() => box.api.delete(configuration));
    await Promise.all([k.crd(group), configuration].map((object) => box.api.create(object)));
    const widget = k.customResource(k.crd(group), "one");
    await k.eventually(() =>
      box.api.send("POST", `/apis/${group}/v1/namespaces/${namespace}/widgets?dryRun=All`, widget).then(
        () => false,
        ({ status }) => status === 500,
      ),
    );
    const service = k.service("hook", { spec: { ports: [{ port: 443 }] } });
    return { engine: box.engine(), stack: [service, k.deployment("hook", { image }), widget] };
  }

  it("says why at once, and ends when the webhook's Pod is seen to be broken", async () => {
    const { engine, stack } = await behindWebhook("app:unpullable");
    const { code, text, events } = await engine.apply(stack);
    expect(code, text).toBe(1);
    expect(text).toMatch(/Widget\S+ .*failed calling webhook.* Deployment\S+hook .*cannot be pulled/);
    expect(events.find(({ type }) => type === "notice").text).toMatch(
      /cannot call the webhook widgets\S+: no endpoints/,
    );
  });
});

describe.concurrent("a log", () => {
  const failing = (log: string) =>
    k.job("migrate", { image: "app:fail", log, container: { envFrom: [{ secretRef: { name: "db" } }] } });

  it("is left out once someone has changed or deleted a Secret that the container read", async () => {
    const { engine, api } = await rollout();
    const { apply } = engine();
    await api.create(k.secret("db", { "settings.yaml": "user: shop\npassword: first-Pass-1\n" }));
    const job = failing("login with first-Pass-1 refused");
    expect((await apply(job)).text).toContain("login with (sensitive) refused");

    // The server keeps the times of writes to the second.
    await new Promise((resolve) => setTimeout(resolve, 1000));
    await api.patch("secret/db", { stringData: { "settings.yaml": "password: second-Pass-2" } });
    const changed = (await apply(job)).text;
    expect(changed).toMatch(
      /Secret db has changed since the container started\. To see it: kubectl logs -n \S+ migrate-/,
    );
    await api.delete("secret/db");
    const deleted = (await apply(job)).text;
    expect(deleted).toContain("Secret db has been deleted");
    expect(changed + deleted).not.toContain("first-Pass-1");
  });
});
