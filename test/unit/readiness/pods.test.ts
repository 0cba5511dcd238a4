import { describe, expect, it } from "vitest";
import { mountNeeds, secretsOf, secretsSeenBy, unchangedSince } from "../../../src/readiness/pod-references.ts";
import {
  classifyPull,
  containerFailures,
  containerState,
  containersToShow,
  describeFailure,
} from "../../../src/readiness/pod-status.ts";
import { awaitsOutdatedPod, podSelectors } from "../../../src/readiness/workload-pods.ts";
import { live } from "./objects.ts";

const held = (reason: string, message?: string, rest = {}) => ({
  name: "app",
  state: { waiting: { reason, message } },
  ...rest,
});
const failures = (status, spec = {}, metadata = {}) =>
  containerFailures(live("v1", "Pod", spec, status, metadata)).map((failure) => describeFailure(failure).reason);
const volumes = [
  { secret: { secretName: "tls" } },
  { secret: { secretName: "extra", optional: true } },
  {
    projected: { sources: [{ configMap: { name: "settings", items: [{ key: "a" }] } }, { secret: { name: "keys" } }] },
  },
];

describe("a container's failure", () => {
  it("is a crash loop also while the container shows as terminated, but not at the first exit", () => {
    const exited = (restartCount) => [{ name: "app", restartCount, state: { terminated: { exitCode: 1 } } }];
    expect(failures({ containerStatuses: exited(4) })).toEqual(["container app is in a crash loop (4 restarts)"]);
    expect(failures({ containerStatuses: exited(0) })).toEqual([]);
  });

  it("lies with the init container that holds up the rest", () => {
    const status = {
      initContainerStatuses: [held("ErrImagePull", "", { name: "setup" })],
      containerStatuses: [held("PodInitializing")],
    };
    expect(failures(status, { volumes })).toEqual(["the image of container setup cannot be pulled (ErrImagePull)"]);
  });

  it.each([
    ['secret "db" not found', "a Pod needs Secret db, which is missing"],
    ["couldn't find key url in ConfigMap shop/db", "a Pod needs key url, which is missing from ConfigMap db"],
    ["image will run as root", "container app cannot be created (CreateContainerConfigError)"],
  ])("is read from the kubelet's %j", (message, reason) => {
    expect(failures({ containerStatuses: [held("CreateContainerConfigError", message)] })).toEqual([reason]);
  });

  it("is none in a Pod that is leaving, or is being created and needs nothing", () => {
    const leaving = { deletionTimestamp: "2024-01-01T00:00:00Z" };
    expect(failures({ containerStatuses: [held("CrashLoopBackOff")] }, {}, leaving)).toEqual([]);
    expect(failures({ containerStatuses: [held("ContainerCreating")] })).toEqual([]);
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
    expect(secretsOf(pod).map(({ name }) => name)).toEqual(["db", "all", "tls", "extra", "keys"]);
  });
});

describe("the secrets that a log may hold", () => {
  const at = (second: number) => new Date(second * 1000).toISOString();
  const uses = (name: string) => ({ name, envFrom: [{ secretRef: { name } }] });

  it("are those of the containers that have run, as they were when the first of those started", () => {
    const spec = { initContainers: [uses("setup")], containers: [uses("app"), uses("later")] };
    const status = {
      initContainerStatuses: [{ name: "setup", state: { terminated: { exitCode: 0, startedAt: at(20) } } }],
      containerStatuses: [{ name: "app", state: { running: {} } }, held("ErrImagePull", "", { name: "later" })],
    };
    const { secrets, readAt } = secretsSeenBy(live("v1", "Pod", spec, status, { creationTimestamp: at(10) }), at(30));
    expect([secrets.map(({ name }) => name), readAt]).toEqual([["setup", "app"], 20_000]);
  });

  it("have been as they are since the last write to a Secret's data, whatever happened to its labels", () => {
    const since = (...writes: [number, string][]) => {
      const managedFields = writes.map(([second, field]) => ({ time: at(second), fieldsV1: { [field]: {} } }));
      return unchangedSince(live("v1", "Secret", {}, {}, { creationTimestamp: at(10), managedFields }));
    };
    expect(since([10, "f:data"], [50, "f:metadata"])).toBe(10_000);
    expect(since([10, "f:data"], [30, "f:stringData"])).toBe(31_000);
  });
});

describe("a diagnosis shows", () => {
  const exited = (name: string, exitCode: number) => ({ name, state: { terminated: { exitCode } } });
  const up = (name: string, restartCount = 0) => ({ name, ready: true, restartCount, state: { running: {} } });
  const shown = (restartPolicy: string, containerStatuses: object[], initContainerStatuses: object[] = []) => {
    const containers = [{ name: "work" }, { name: "agent" }];
    const spec = { restartPolicy, containers, initContainers: [{ name: "proxy", restartPolicy: "Always" }] };
    return containersToShow(live("v1", "Pod", spec, { containerStatuses, initContainerStatuses })).map(
      ({ name }) => name,
    );
  };

  it("the container that failed before the sidecars that were stopped after it, or that still run", () => {
    expect(shown("Never", [exited("agent", 0), exited("work", 3)], [exited("proxy", 137)])).toEqual(["work", "proxy"]);
    expect(shown("Never", [exited("agent", 3), up("work")], [up("proxy")])).toEqual(["agent", "work"]);
  });

  it("a ready container only if it should have ended, or has restarted", () => {
    expect(shown("Never", [up("agent"), up("work")], [up("proxy")])).toEqual(["work", "agent"]);
    expect(shown("Always", [up("agent", 2), up("work")], [up("proxy")])).toEqual(["agent"]);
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

it.each([
  ["pull QPS exceeded", "transient"],
  ['failed to do request: Head "https://r.test/v2/a/manifests/1": dial tcp 10.0.0.1:443: i/o timeout', "transient"],
  ["429 Too Many Requests - Server message: toomanyrequests", "transient"],
  ['failed to resolve reference "r.test/timeout:1": r.test/timeout:1: not found', "final"],
  ["pull access denied, repository does not exist or may require authorization", "final"],
  ["InvalidImageName Failed to apply default image tag", "final"],
  ['Back-off pulling image "r.test/not-found:1"', undefined],
])("a pull that fails with %j is %s", (message, expected) => {
  expect(classifyPull(message)).toBe(expected);
});

it.each([
  [{}, true],
  [{ podManagementPolicy: "Parallel" }, false],
  [{ podManagementPolicy: "Parallel", updateStrategy: { type: "OnDelete" } }, true],
  [{ updateStrategy: { rollingUpdate: { partition: 2 } } }, false],
  [{ replicas: 1 }, false],
])("a StatefulSet with %j is stuck on its old, unready Pod 1: %s", (spec, expected) => {
  const set = live("apps/v1", "StatefulSet", { replicas: 3, ...spec }, { observedGeneration: 2 });
  expect(awaitsOutdatedPod(set, live("v1", "Pod", {}, {}, { name: "web-1" }))).toBe(expected);
});
