import { describe, expect, it } from "vitest";
import { readinessOf } from "../../../src/readiness/rules.ts";
import { condition, live, UNSEEN, verdictOn } from "./objects.ts";

const workload = (kind: string) => (spec, status) =>
  verdictOn(live("apps/v1", kind, { replicas: 3, ...spec }, { observedGeneration: 2, ...status }));

describe("a Deployment", () => {
  const deployment = workload("Deployment");
  const done = { replicas: 3, updatedReplicas: 3, availableReplicas: 3 };
  const conditions = [condition("Progressing", "False", { reason: "ProgressDeadlineExceeded" })];

  it("is ready when every replica is new and available", () => {
    expect(deployment({}, done)).toBe("ready");
    expect(deployment({}, { ...done, updatedReplicas: 1 })).toBe("waiting: 1 of 3 replicas updated");
    expect(deployment({}, { ...done, availableReplicas: 2 })).toBe("waiting: 2 of 3 replicas ready");
    expect(deployment({}, { ...done, replicas: 4 })).toBe("waiting: 1 old replica still running");
  });

  it("is neither ready nor failed on the word of an earlier generation", () => {
    expect(deployment({}, { ...done, observedGeneration: 1 })).toBe(UNSEEN);
    expect(deployment({}, { conditions, observedGeneration: 1 })).toBe(UNSEEN);
  });

  it("fails once it has passed its progress deadline", () => {
    expect(deployment({}, { conditions })).toBe("failed: it passed its progress deadline with 0 of 3 replicas updated");
  });

  it("does not pass its own wait rule on old Pods while it is paused", () => {
    const metadata = { name: "web", generation: 2 };
    const status = { observedGeneration: 2, replicas: 1, conditions: [condition("Available", "True")] };
    const paused = { apiVersion: "apps/v1", kind: "Deployment", metadata, spec: { paused: true }, status };
    expect(readinessOf(paused, "condition=Available").reason).toBe("it is paused, so its change is not rolled out");
  });

  it("is awaited while it is paused and only scales", () => {
    const metadata = { name: "web", generation: 2, annotations: { "deployment.kubernetes.io/revision": "1" } };
    const status = { observedGeneration: 2, replicas: 2, updatedReplicas: 2, availableReplicas: 2 };
    const scaling = {
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata,
      spec: { paused: true, replicas: 3 },
      status,
    };
    expect(readinessOf(scaling)).toMatchObject({ state: "waiting", reason: "2 of 3 replicas updated" });
  });

  it("is not awaited when paused, or scaled to zero with no Pod left", () => {
    expect(deployment({ paused: true }, {})).toBe("paused: it is paused, so its change is not rolled out");
    expect(deployment({ replicas: 0 }, { observedGeneration: undefined })).toBe("ready");
    expect(deployment({ replicas: 0 }, { replicas: 2 })).toBe("waiting: 2 old replicas still running");
  });
});

describe("a StatefulSet or DaemonSet", () => {
  const [statefulSet, daemonSet] = [workload("StatefulSet"), workload("DaemonSet")];
  const oneUpdated = { replicas: 3, readyReplicas: 3, updatedReplicas: 1 };
  const onDelete = { updateStrategy: { type: "OnDelete" } };
  const partition = (partition: number) => ({ updateStrategy: { rollingUpdate: { partition } } });

  it("waits only for the Pods that its strategy will update", () => {
    expect(statefulSet({}, oneUpdated)).toBe("waiting: 1 of 3 replicas updated");
    expect(statefulSet(partition(1), oneUpdated)).toBe("waiting: 1 of 2 replicas updated");
    expect(statefulSet(partition(2), oneUpdated)).toBe("ready");
    expect(statefulSet(partition(9), { ...oneUpdated, updatedReplicas: 0 })).toBe("ready");
    expect(statefulSet(onDelete, oneUpdated)).toBe("ready: its Pods keep the old template until they are deleted");
    expect(daemonSet({}, { desiredNumberScheduled: 2, numberAvailable: 2 })).toBe("waiting: 0 of 2 Pods updated");
    expect(daemonSet(onDelete, { desiredNumberScheduled: 2, numberAvailable: 2 })).toBe(
      "ready: its Pods keep the old template until they are deleted",
    );
  });

  it("waits for its Pods to be ready under any strategy", () => {
    expect(statefulSet(onDelete, { ...oneUpdated, readyReplicas: 2 })).toBe("waiting: 2 of 3 replicas ready");
    expect(statefulSet({ ...onDelete, minReadySeconds: 5 }, oneUpdated)).toBe("waiting: 0 of 3 replicas ready");
    expect(daemonSet(onDelete, { desiredNumberScheduled: 2 })).toBe("waiting: 0 of 2 Pods ready");
  });

  it("tells a DaemonSet that matches no Node from one that has not been looked at", () => {
    expect(daemonSet({}, { desiredNumberScheduled: 0 })).toBe("ready: it has no Pod, since no node fits it");
    expect(daemonSet({}, { desiredNumberScheduled: 0, observedGeneration: undefined })).toBe(UNSEEN);
  });
});

describe("a Job", () => {
  const job = (spec, status, metadata?) => verdictOn(live("batch/v1", "Job", spec, status, metadata));
  const deleted = { deletionTimestamp: "2024-01-01T00:00:00Z" };

  it("is ready when complete or suspended, not when merely started", () => {
    expect(job({}, { active: 1, failed: 2 })).toBe("waiting: 0 of 1 Pod completed, 2 failed");
    expect(job({}, { conditions: [condition("Complete", "True")] })).toBe("ready");
    expect(job({ suspend: true }, {})).toBe("ready: it is suspended, so it has not run");
  });

  it.each(["Failed", "FailureTarget"])("fails on the condition %s", (type) => {
    const conditions = [condition(type, "True", { reason: "DeadlineExceeded", message: "too slow" })];
    expect(job({}, { conditions })).toBe("failed: the Job failed (DeadlineExceeded: too slow)");
  });

  it("counts by how it ended while it removes itself", () => {
    expect(job({}, { conditions: [condition("Complete", "True")] }, deleted)).toBe("ready");
    expect(job({}, { active: 1 }, deleted)).toBe("failed: it is being deleted");
  });
});

describe("other built-in kinds", () => {
  it("judges a Pod by its phase and its Ready condition", () => {
    const pod = (status) => verdictOn(live("v1", "Pod", {}, status));
    expect(pod({ phase: "Running", conditions: [condition("Ready", "True")] })).toBe("ready");
    expect(pod({ phase: "Succeeded" })).toBe("ready");
    expect(pod({ phase: "Failed", reason: "Evicted" })).toBe("failed: the Pod failed (Evicted)");
    const unscheduled = [condition("PodScheduled", "False", { reason: "Unschedulable" })];
    expect(pod({ phase: "Pending", conditions: unscheduled })).toBe("waiting: Pending, not scheduled (Unschedulable)");
  });

  it("wants an address for a load balancer, and for no other Service", () => {
    const service = (type, ingress?) => verdictOn(live("v1", "Service", { type }, { loadBalancer: { ingress } }));
    expect(service("ClusterIP")).toBe("ready");
    expect(service("LoadBalancer", [{}])).toBe("waiting: no load balancer address yet");
    expect(service("LoadBalancer", [{ hostname: "lb.example.test" }])).toBe("ready");
  });

  it("wants a claim bound, a CRD established and an APIService available", () => {
    const claim = (phase) => readinessOf(live("v1", "PersistentVolumeClaim", {}, { phase })).state;
    expect(["Bound", "Pending", "Lost"].map(claim)).toEqual(["ready", "waiting", "failed"]);
    expect(verdictOn(live("v1", "PersistentVolumeClaim", {}, { phase: "Pending" }))).toContain("has no StorageClass");
    const crd = (...conditions) =>
      verdictOn(live("apiextensions.k8s.io/v1", "CustomResourceDefinition", {}, { conditions }));
    expect(crd()).toBe("waiting: no Established condition yet");
    expect(crd(condition("Established", "True"))).toBe("ready");
    expect(crd(condition("NamesAccepted", "False"))).toBe("failed: NamesAccepted is False");
    const conditions = [condition("Available", "False", { reason: "MissingEndpoints" })];
    const apiService = live("apiregistration.k8s.io/v1", "APIService", {}, { conditions });
    expect(verdictOn(apiService)).toBe("waiting: Available is False (MissingEndpoints)");
  });

  it("reads conditions only where the kind is custom, even under k8s.io", () => {
    const status = { conditions: [condition("Ready", "False")] };
    expect(verdictOn(live("v1", "Node", {}, status))).toBe("ready");
    expect(verdictOn(live("serving.knative.dev/v1", "Service", {}, status))).toBe("waiting: Ready is False");
    expect(verdictOn(live("gateway.networking.k8s.io/v1", "Gateway", {}, status))).toBe("waiting: Ready is False");
  });
});
