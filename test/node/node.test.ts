// Waiting, deletion and diagnosis against a real kubelet. Run them with `npm run test:node`.
import { describe, expect, it } from "vitest";
import { rollout } from "../cluster/rollout-support.ts";
import * as k from "../support/index.ts";
import { image, onPort, running, SERVE, STAY, withPodSpec } from "./containers.ts";

const probed = { readinessProbe: onPort };
const account = (name: string) => k.manifest("v1", "ServiceAccount", name);
const hook = (job: k.Json) => k.annotated(job, { "helm.sh/hook": "pre-install" });
const grace = (seconds: number, spec = {}) => withPodSpec({ terminationGracePeriodSeconds: seconds, ...spec });
const usesSecret = { envFrom: [{ secretRef: { name: "db" } }] };
const runningPods = async (api: k.Api) => (await api.list("pod")).filter(({ status }) => status.phase === "Running");

describe.concurrent("apply", () => {
  it("gives an app that crashed while its database was starting another try", async () => {
    const { applied, api } = await rollout();
    const script = `if nc -w 1 $DB_SERVICE_HOST 8080 </dev/null; then ${SERVE}; fi; sleep 5; exit 1`;
    const service = k.service("db", { spec: { ports: [{ port: 8080 }] } });
    const stack = [
      service,
      k.deployment("db", running(`sleep 40; ${SERVE}`, probed)),
      k.deployment("web", running(script, probed)),
    ];
    await applied(stack, "--timeout", "200s");
    const [web] = await api.list("pod", { labelSelector: "app=web" });
    expect(web.status.containerStatuses[0].restartCount).toBeGreaterThan(1);
  });

  it("neither prunes nor succeeds when an app with no probe exits after two seconds", async () => {
    const { apply, applied, api } = await rollout();
    await applied([k.configMap("old"), k.deployment("web", running(STAY))]);
    const broken = k.deployment("web", running("sleep 2; echo cannot read settings; exit 1"));
    expect(await apply(broken)).toMatchObject({
      code: 1,
      text: expect.stringMatching(/crash loop.*cannot read settings/),
    });
    expect(await api.exists("configmap/old")).toBe(true);
  });

  it("calls a liveness kill that", async () => {
    const { apply } = await rollout();
    const { text } = await apply(
      k.deployment("web", running(STAY, { ...probed, livenessProbe: { ...onPort, failureThreshold: 2 } }), grace(1)),
    );
    expect(text).toMatch(/keeps being killed for failing its liveness probe.*Liveness probe failed/);
    expect(text).not.toContain("unable to retrieve");
  });

  it("reports the broken Pod of a webhook that holds up a write", async () => {
    const { apply, namespace, group } = await rollout();
    const webhook = {
      ...{ name: `widgets.${group}`, admissionReviewVersions: ["v1"], sideEffects: "None", timeoutSeconds: 2 },
      clientConfig: { service: { name: "hook", namespace } },
      rules: [{ apiGroups: [group], apiVersions: ["v1"], operations: ["CREATE"], resources: ["widgets"] }],
    };
    const { code, text } = await apply([
      k.crd(group),
      k.service("hook", { spec: { ports: [{ port: 443 }] } }),
      k.deployment("hook", { image: "localhost/missing:1", container: { imagePullPolicy: "Never" } }),
      k.manifest("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", namespace, {
        webhooks: [webhook],
      }),
      k.customResource(k.crd(group), "one"),
    ]);
    expect(code, text).toBe(1);
    expect(text).toContain("cannot be pulled");
  });
});

describe.concurrent("a Pod that is shutting down", () => {
  const slowToStop = running('trap "sleep 8; exit" TERM; sleep inf & wait');
  const stack = (name: string) => [
    account(name),
    k.deployment("web", slowToStop, grace(30, { serviceAccountName: name })),
  ];

  it("has ended before its account is pruned or destroyed", async () => {
    const { applied, tfk8s, api } = await rollout();
    await applied(stack("old"));
    await applied(stack("new"));
    expect((await runningPods(api)).map(({ spec }) => spec.serviceAccountName)).toEqual(["new"]);
    expect((await tfk8s(["destroy", "--name", "app", "--yes"])).code).toBe(0);
    expect(await api.list("pod")).toEqual([]);
  });

  it("never runs beside the hook that replaces its own", async () => {
    const { apply, applied, api } = await rollout();
    expect((await apply(hook(k.job("migrate", slowToStop, grace(30))), "--timeout", "10s")).code).toBe(3);
    const [old] = await k.eventually(async () => (await runningPods(api)).length > 0 && runningPods(api));
    await applied(hook(k.job("migrate", running("true"))));
    expect(await api.exists(old)).toBe(false);
  });
});

describe.concurrent("a diagnosis", () => {
  it("has the log of a hook that hangs until its deadline", async () => {
    const { apply } = await rollout();
    const job = k.job("migrate", running(`echo waiting for lock; ${STAY}`), { spec: { activeDeadlineSeconds: 20 } });
    expect((await apply(hook(job))).text).toMatch(/DeadlineExceeded.*waiting for lock/);
  });

  it("begins with the container that failed, and masks its token and the password in its settings", async () => {
    const { apply } = await rollout();
    const script = `echo "login $(echo "$SETTINGS" | sed -n 's/password: //p') $(cat /var/run/secrets/*/*/token)"; exit 3`;
    const sidecar = {
      name: "a-proxy",
      image,
      restartPolicy: "Always",
      command: ["sh", "-c", `echo proxying; ${STAY}`],
    };
    const { text } = await apply([
      k.secret("db", { SETTINGS: "user: shop\npassword: inner-Pass-1\n" }),
      k.job("migrate", running(script, usesSecret), grace(5, { initContainers: [sidecar] })),
    ]);
    expect(text).toMatch(/container app: login \(sensitive\) \(sensitive\) .*container a-proxy: proxying/);
  });

  it("masks the password that this run replaces, and leaves the log out once no run knows it", async () => {
    const { apply, api } = await rollout();
    const web = k.deployment("web", running(`echo "login with $PASSWORD"; ${STAY}`, { ...probed, ...usesSecret }));
    const stack = (PASSWORD: string) => [k.secret("db", { PASSWORD }), web];
    await apply(stack("first-Pass-1"), "--history", "0", "--no-wait");
    await k.eventually(async () => (await runningPods(api)).length > 0);
    const rotate = async () => (await apply(stack("second-Pass-2"), "--history", "0", "--timeout", "5s")).text;
    expect(await rotate()).toContain("login with (sensitive)");
    expect(await rotate()).toMatch(/Secret db has changed since the container started\. To see it: kubectl logs/);
  });
});
