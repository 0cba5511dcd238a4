import { describe, expect, it } from "vitest";
import * as k from "../support/index.ts";
import { containerOf, drifted, mergeBox, pending } from "./merge-support.ts";

const KUBECTL_RECORD = "kubectl.kubernetes.io/last-applied-configuration";
const base64 = (text: string) => Buffer.from(text).toString("base64");
const paused = (spec: k.Json = {}) => ({ spec: { paused: true, ...spec } });
const fieldsOf = (plan: k.Json) =>
  pending(plan).flatMap(({ name, fields }) => fields.map(({ path, drift }: k.Json) => `${name} ${path} ${drift}`));

/** Each is stored otherwise than it is written. */
function respelled(name: string): k.Json[] {
  const resources = { requests: { cpu: 0.0001, memory: "0.1Gi" }, limits: { cpu: "2000m" } };
  const container = { resources, args: [], workingDir: "", ports: [{ containerPort: 80, hostPort: 0, protocol: "" }] };
  const claims = [{ metadata: { name: "data", creationTimestamp: null }, spec: k.claim("data").spec }];
  const rbac = "rbac.authorization.k8s.io/v1";
  const job = k.job("cron").spec;
  return [
    k.deployment("web", { container }, paused({ minReadySeconds: 0, strategy: { type: "" } })),
    k.statefulSet("db", {}, { spec: { replicas: 0, volumeClaimTemplates: claims }, status: { replicas: 3 } }),
    k.manifest("batch/v1", "CronJob", "cron", {
      spec: { schedule: "0 0 1 1 *", suspend: true, jobTemplate: { spec: job } },
    }),
    k.service("web", {
      spec: { clusterIP: "", type: "NodePort", ports: [{ port: 80, targetPort: 0, nodePort: null }] },
    }),
    k.secret("token", { a: "", b: "text" }, { type: "" }),
    k.configMap("empty", {}, { binaryData: {}, metadata: { labels: {}, finalizers: [] } }),
    k.manifest("v1", "LimitRange", "limits", { spec: { limits: [{ type: "Container", max: { cpu: 4 } }] } }),
    k.manifest("policy/v1", "PodDisruptionBudget", "web", { spec: { selector: { matchLabels: { app: "web" } } } }),
    k.manifest("networking.k8s.io/v1", "NetworkPolicy", "web", {
      spec: { podSelector: {}, ingress: [{ from: [{ podSelector: {} }], ports: [{ port: 80 }] }], egress: [] },
    }),
    k.manifest(rbac, "Role", name, { rules: [] }),
    k.manifest(rbac, "RoleBinding", name, { roleRef: { kind: "Role", name }, subjects: [{ kind: "User", name: "u" }] }),
  ];
}

describe.concurrent("the merge", () => {
  it("finds nothing to do a second time, whatever the server normalised", async () => {
    const box = await mergeBox();
    const item = { type: "object", properties: { name: { type: "string" }, size: { type: "integer", default: 1 } } };
    const definition = k.crd(box.group);
    const spec = { type: "object", properties: { parts: { type: "array", items: item } } };
    definition.spec.versions[0].schema.openAPIV3Schema = { type: "object", properties: { spec } };
    const custom = k.customResource(definition, "w", { parts: [{ name: "a" }] }, { status: {} });
    k.onCleanup(() => box.api.delete(definition));
    await box.apply([...respelled("reader"), definition, custom]);

    const relay = await k.startRelay(box);
    const [plan, status] = await Promise.all([
      box.plan(),
      box.status(),
      box.apply(undefined, "--kubeconfig", relay.kubeconfig),
    ]);
    expect(pending(plan)).toEqual([]);
    expect(drifted(status)).toEqual({});
    expect(relay.writes().filter(({ path }) => !path.includes("/configmaps/tfk8s"))).toEqual([]);
  });

  it("needs no dry run for the zeros that charts spell out and the server drops", async () => {
    const box = await mergeBox();
    const container = { readinessProbe: { tcpSocket: { port: 80 }, initialDelaySeconds: 0 } };
    await box.apply([
      k.daemonSet("agent", { container }, { spec: { minReadySeconds: 0 } }),
      k.service("web", { spec: { publishNotReadyAddresses: false } }),
    ]);
    const relay = await k.startRelay(box);
    await box.apply(undefined, "--kubeconfig", relay.kubeconfig);
    expect(relay.requests.filter(({ method }) => method !== "GET")).toEqual([]);
  });

  it("adopts from kubectl: its record says what to remove, and then goes", async () => {
    const box = await mergeBox();
    const web = (env: Record<string, string>) => k.deployment("web", { env }, paused());
    await box.kubectlApply([web({ KEPT: "1", DROPPED: "2" }), k.secret("s", { kept: "first-value", dropped: "x" })]);
    await box.api.patch("secret/s", { data: { theirs: "eA==" } });

    const objects = [web({ KEPT: "1" }), k.secret("s", { kept: "second-value" })];
    const [text, applied] = [await box.planText(objects, "--adopt"), await box.apply(objects, "--adopt")];
    expect(text).toContain("DROPPED");
    expect(text).not.toMatch(new RegExp(`first-value|second-value|${base64("first-value")}`));
    expect(applied.summary.adopt).toBe(2);
    const [deployment, secret] = [await box.api.get("deployment/web"), await box.api.get("secret/s")];
    expect(containerOf(deployment).env).toEqual([{ name: "KEPT", value: "1" }]);
    expect(secret.data).toEqual({ kept: base64("second-value"), theirs: "eA==" });
    expect({ ...deployment.metadata.annotations, ...secret.metadata.annotations }[KUBECTL_RECORD]).toBeUndefined();
  });

  it("sets ignored fields on create and then leaves them alone", async () => {
    const box = await mergeBox();
    const web = (n: number) =>
      k.annotated(k.deployment("web", { image: `app:${n}`, env: { N: `${n}` } }, paused({ replicas: n })), {
        "tfk8s.io/ignore": "spec.replicas, spec.template.spec.containers[app].image",
      });
    await box.apply(web(2));
    await box.api.patch("deployment/web", { spec: { replicas: 5 } });
    expect(drifted(await box.status())).toEqual({});
    await box.apply(web(3));
    const live = await box.api.get("deployment/web");
    expect(live.spec.replicas).toBe(5);
    expect(containerOf(live)).toMatchObject({ image: "app:2", env: [{ name: "N", value: "3" }] });
  });

  it("tells drift from change, for secret values too, and shows neither the old nor the new one", async () => {
    const box = await mergeBox();
    const objects = (changed: string) => [
      k.secret("s", { changed, edited: "as-applied" }),
      k.configMap("c", { token: "${var.token}", edited: "1" }),
    ];
    await box.apply(objects("old-password"), "--sensitive-var", "token=old-token");
    await box.api.patch("secret/s", { data: { edited: base64("by-another") } });
    await box.api.patch("configmap/c", { data: { edited: "2" } });

    box.write({ "app.yaml": objects("new-password") });
    const flags = ["--sensitive-var", "token=new-token"];
    const [plan, text, status] = await Promise.all([
      box.plan(undefined, ...flags),
      box.planText(undefined, ...flags),
      box.status(),
    ]);
    expect(fieldsOf(plan).sort()).toEqual([
      "c data.edited true",
      "c data.token false",
      "s data.changed false",
      "s data.edited true",
    ]);
    expect(drifted(status)).toEqual({ c: ["data.edited"], s: ["data.edited"] });
    expect(text).toContain("token: (sensitive, changed)");
    for (const value of ["old-password", "new-password", "as-applied", "by-another", "old-token", "new-token"])
      expect([text.includes(value), text.includes(base64(value))], value).toEqual([false, false]);
  });

  it("says that a Service has to be replaced to stop being headless", async () => {
    const box = await mergeBox();
    await box.apply(k.service("web", { spec: { clusterIP: "None" } }));
    const refused = await box.tryApply(k.service("web"));
    expect(refused.code).toBe(1);
    expect(refused.stderr).toMatch(/spec\.clusterIP.* cannot be changed in place[^]*--replace/);
    await box.apply(undefined, "--replace", "service/web");
    expect((await box.api.get("service/web")).spec.clusterIP).toMatch(/^\d/);
  });

  it("writes nothing when a record is from a newer tfk8s", async () => {
    const box = await mergeBox();
    await box.apply(k.configMap("c"));
    await box.api.patch("configmap/c", { metadata: { annotations: { "tfk8s.io/last-applied": '{"version":2}' } } });
    const { code, stderr } = await box.tryApply([k.configMap("c"), k.configMap("other")]);
    expect(code).toBe(1);
    expect(stderr).toMatch(/ConfigMap\/.*c\b[^]*newer tfk8s[^]*Upgrade tfk8s/);
    expect(await box.api.exists("configmap/other")).toBe(false);
  });
});
