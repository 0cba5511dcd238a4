import { describe, expect, it } from "vitest";
import { mountNeeds, secretsOf } from "../../../src/readiness/pod-needs.ts";
import { containerState } from "../../../src/readiness/pod-state.ts";
import { troublesOf } from "../../../src/readiness/pod-trouble.ts";
import { podSelectors } from "../../../src/readiness/selectors.ts";
import { describeTrouble } from "../../../src/readiness/trouble-text.ts";
import { live } from "./objects.ts";

const held = (reason: string, message?: string, rest = {}) => ({
  name: "app",
  state: { waiting: { reason, message } },
  ...rest,
});
const troubles = (status, spec = {}, metadata = {}) =>
  troublesOf(live("v1", "Pod", spec, status, metadata)).map((trouble) => describeTrouble(trouble).reason);
const volumes = [
  { secret: { secretName: "tls" } },
  { secret: { secretName: "extra", optional: true } },
  {
    projected: { sources: [{ configMap: { name: "settings", items: [{ key: "a" }] } }, { secret: { name: "keys" } }] },
  },
];

describe("a Pod's trouble", () => {
  it("is a crash loop also while the container shows as terminated, but not at the first exit", () => {
    const exited = (restartCount) => [{ name: "app", restartCount, state: { terminated: { exitCode: 1 } } }];
    expect(troubles({ containerStatuses: exited(4) })).toEqual(["container app is in a crash loop (4 restarts)"]);
    expect(troubles({ containerStatuses: exited(0) })).toEqual([]);
  });

  it("lies with the init container that holds up the rest", () => {
    const status = {
      initContainerStatuses: [held("ErrImagePull", "", { name: "setup" })],
      containerStatuses: [held("PodInitializing")],
    };
    expect(troubles(status, { volumes })).toEqual(["the image of container setup cannot be pulled (ErrImagePull)"]);
  });

  it.each([
    ['secret "db" not found', "a Pod needs Secret db, which is missing"],
    ["couldn't find key url in ConfigMap shop/db", "a Pod needs key url, which is missing from ConfigMap db"],
    ["image will run as root", "container app cannot be created (CreateContainerConfigError)"],
  ])("is read from the kubelet's %j", (message, reason) => {
    expect(troubles({ containerStatuses: [held("CreateContainerConfigError", message)] })).toEqual([reason]);
  });

  it("is none in a Pod that is leaving, or is being created and needs nothing", () => {
    const leaving = { deletionTimestamp: "2024-01-01T00:00:00Z" };
    expect(troubles({ containerStatuses: [held("CrashLoopBackOff")] }, {}, leaving)).toEqual([]);
    expect(troubles({ containerStatuses: [held("ContainerCreating")] })).toEqual([]);
  });

  it("is told with the last exit", () => {
    const lastState = { terminated: { exitCode: 137, reason: "OOMKilled", message: "the program's words" } };
    expect(containerState(held("CrashLoopBackOff", "back-off 40s", { restartCount: 3, lastState }))).toBe(
      "CrashLoopBackOff, 3 restarts, last exited with code 137 (OOMKilled)",
    );
  });
});

describe("what a Pod refers to", () => {
  it("needs the volumes that are not optional", () => {
    expect(mountNeeds(live("v1", "Pod", { volumes }))).toEqual([
      { kind: "Secret", name: "tls" },
      { kind: "ConfigMap", name: "settings", key: "a" },
      { kind: "Secret", name: "keys" },
    ]);
  });

  it("can see the Secrets of its environment and of every volume", () => {
    const initContainers = [{ env: [{ valueFrom: { secretKeyRef: { name: "db" } } }] }];
    const containers = [{ envFrom: [{ secretRef: { name: "all" } }, { configMapRef: { name: "plain" } }] }];
    const pod = live("v1", "Pod", { initContainers, containers, volumes });
    expect(secretsOf(pod)).toEqual(["db", "all", "tls", "extra", "keys"]);
  });
});

describe("Pod selectors", () => {
  const selecting = (selector) => live("apps/v1", "Deployment", { selector });

  it("are shared by workloads that select on the same keys", () => {
    const matchExpressions = [
      { key: "tier", operator: "NotIn", values: ["a", "b"] },
      { key: "canary", operator: "DoesNotExist" },
    ];
    const workloads = [{ matchLabels: { app: "a" } }, { matchExpressions }, { matchLabels: { app: "b" } }];
    expect(podSelectors(workloads.map(selecting))).toEqual(["app in (a,b)", "tier notin (a,b),!canary"]);
  });

  it("stay short enough for a URL, and leave no workload out", () => {
    const names = Array.from({ length: 500 }, (_, i) => String(i).padStart(63, "x"));
    const selectors = podSelectors(names.map((app) => selecting({ matchLabels: { app } })));
    expect(selectors).toHaveLength(6);
    expect(Math.max(...selectors.map((one) => encodeURIComponent(one).length))).toBeLessThan(7000);
    expect(selectors.join().match(/x+\d+/g)).toEqual(names);
  });
});
