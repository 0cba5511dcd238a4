import { readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import * as k from "../support/index.ts";
import { condition, rollout, succeeds } from "./rollout-support.ts";

const after = (object, others: string) => k.annotated(object, { "tfk8s.io/depends-on": others });

describe.concurrent("tfk8s.io/depends-on", () => {
  it("holds an object back until the other is ready", async () => {
    const { startApply, api } = await rollout();
    const run = startApply([
      after(k.configMap("late"), "svc/web"),
      k.service("web", { spec: { type: "LoadBalancer" } }),
    ]);
    await run.waiting();
    expect(await api.exists("configmap/late")).toBe(false);
    await api.setStatus("service/web", { loadBalancer: { ingress: [{ hostname: "lb.example.test" }] } });
    await succeeds(run.done);
    expect(await api.exists("configmap/late")).toBe(true);
  });

  it("waits for another's object that does not exist yet, and leaves it as it is", async () => {
    const { startApply, api } = await rollout();
    const run = startApply(after(k.configMap("late"), "job/theirs"));
    await run.waiting();
    await api.create(k.job("theirs", { image: "app:slow-1" }));
    await succeeds(run.done);
    const theirs = await api.get("job/theirs");
    expect(theirs.status.succeeded).toBe(1);
    expect(JSON.stringify(theirs)).not.toContain("tfk8s");
  });

  it("never applies an object whose dependency failed", async () => {
    const { apply, api } = await rollout();
    const { code, text } = await apply([
      after(k.deployment("web"), "job/migrate"),
      k.job("migrate", { image: "app:fail" }),
    ]);
    expect(code).toBe(1);
    expect(text).toContain("The Job failed");
    expect(await api.exists("deployment/web")).toBe(false);
  });

  it("refuses a cycle before any write, and shows it", async () => {
    const { apply, api } = await rollout();
    const ring = [after(k.configMap("a"), "cm/b"), after(k.configMap("b"), "cm/c"), after(k.configMap("c"), "cm/a")];
    const { code, text } = await apply([k.configMap("free"), ...ring]);
    expect(code).toBe(1);
    expect(text).toMatch(/cycle/i);
    for (const name of ["a", "b", "c"]) expect(text).toMatch(new RegExp(`ConfigMap/\\S+/${name}\\b`));
    expect(await api.exists("configmap/free")).toBe(false);
  });
});

describe.concurrent("--read", () => {
  it("refuses a bad path before any write", async () => {
    const { apply, api } = await rollout();
    const { code, text } = await apply(k.configMap("one"), "--read", "x=cm/one:{.data[}");
    expect(code).toBe(1);
    expect(text).toContain("is not a JSONPath");
    expect(await api.exists("configmap/one")).toBe(false);
  });

  it("times out with 3 on a value that never comes", async () => {
    const { apply } = await rollout();
    const { code, text } = await apply(k.configMap("one"), "--read", "x=cm/one:.data.never", "--timeout", "6s");
    expect(code, text).toBe(3);
    expect(text).toMatch(/Timed out: ConfigMap\/\S+\/one .*\.data\.never/);
  });

  it("chains two stacks, as Cluster API needs: a cluster from Terraform outputs, then its kubeconfig", async () => {
    const [management, workload] = await Promise.all([rollout(), rollout()]);
    const definition = k.crd(management.group, "Cluster");
    const cluster = k.customResource(definition, "edge", { region: "${output.region}" });
    management.write({ "outputs.json": { region: { value: "north", type: "string", sensitive: false } } });
    const run = management.startApply(
      [definition, k.annotated(cluster, { "tfk8s.io/wait": "condition=ControlPlaneReady" })],
      ...["--from-outputs", "outputs.json", "--kubeconfig", management.kubeconfig, "-o", "json"],
      ...["--read", "kubeconfig=secret/edge-kubeconfig:{.data.value}"],
      ...["--read", `host=clusters.${management.group}/edge:{.status.endpoint}`],
    );

    await k.eventually(async () => expect((await management.api.get(cluster)).spec).toEqual({ region: "north" }));
    const user = await workload.cluster.newUser();
    await user.grant("admin", workload.namespace);
    const kubeconfig = readFileSync(
      workload.cluster.writeKubeconfig({ token: user.token, namespace: workload.namespace }),
      "utf8",
    );
    const status = { endpoint: "edge.example.test", conditions: [condition("ControlPlaneReady", "True")] };
    expect(run.hasEnded()).toBe(false);
    await management.api.setStatus(cluster, status);
    await management.api.create(k.secret("edge-kubeconfig", { value: kubeconfig }));

    const { stdout, stderr } = await succeeds(run.done);
    const { values } = JSON.parse(stdout);
    expect(values).toEqual({ kubeconfig, host: "edge.example.test" });
    expect(stderr).not.toContain(user.token);
    workload.write({ "edge.kubeconfig": values.kubeconfig });
    await workload.applied(k.deployment("agent"), "--kubeconfig", "edge.kubeconfig");
    expect((await workload.api.get("deployment/agent")).status.availableReplicas).toBe(1);
  });
});
