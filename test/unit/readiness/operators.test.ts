import { existsSync, readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { readinessOf } from "../../../src/readiness/rules.ts";
import { conditions, live, verdictOn } from "./objects.ts";

/** A status, or its conditions in short; the expected state; a spec. */
type Row = [string | object | undefined, string, object?];

const steps = (pause: object) => ({ strategy: { canary: { steps: [{ setWeight: 10 }, { pause }] } } });
const inPause = { phase: "Paused", currentStepIndex: 1, pauseConditions: [{ reason: "CanaryPauseStep" }] };
const saying = (type: string, reason: string, message: string) => ({
  conditions: [{ type, status: "False", reason, message }],
});
const parent = (name: string, text: string) => ({ parentRef: { name }, ...conditions(text) });
const toEdge = { parentRefs: [{ name: "edge" }] };
const nodes = (count: number) => ({ nodeSets: [{ count }] });
const externalEtcd = { kubeadmConfigSpec: { clusterConfiguration: { etcd: { external: { endpoints: [] } } } } };
const HEALTHY = "Cluster in healthy state";

const KINDS: Record<string, Row[]> = {
  "argoproj.io/v1alpha1 Rollout": [
    [{ phase: "Healthy", observedGeneration: "2" }, "ready"],
    [{ phase: "Healthy", observedGeneration: "1" }, "waiting"],
    [{ phase: "Progressing", ...conditions("Available=True") }, "waiting"],
    [{ phase: "Degraded", ...conditions("Available=True") }, "failed"],
    [{ phase: "Degraded", message: 'InvalidSpec: service "web" not found' }, "waiting"],
    [inPause, "paused", steps({})],
    [inPause, "waiting", steps({ duration: "1m" })],
    [{ phase: "Paused" }, "paused", { paused: true }],
  ],
  "argoproj.io/v1alpha1 AnalysisRun": [
    [{ phase: "Successful" }, "ready"],
    [{ phase: "Running" }, "waiting"],
    [{ phase: "Error" }, "failed"],
  ],
  "flagger.app/v1beta1 Canary": [
    [{ phase: "Initialized" }, "ready"],
    [{ phase: "Finalising" }, "waiting"],
    [{ phase: "WaitingPromotion" }, "paused"],
    [{ phase: "Failed" }, "failed"],
  ],
  "cert-manager.io/v1 Certificate": [
    ["Ready=True", "ready"],
    ["Ready=False/DoesNotExist Issuing=True", "waiting"],
    ["Ready=True Issuing=True", "waiting"],
    ["Ready=False Issuing=False/Failed", "failed"],
    ["Ready=False@2 Issuing=False/Failed@1", "waiting"],
  ],
  "cert-manager.io/v1 CertificateRequest": [
    ["Approved=True", "waiting"],
    ["Denied=True", "failed"],
  ],
  "external-secrets.io/v1 ExternalSecret": [
    ["Ready=True/SecretSynced", "ready"],
    ["Ready=False/SecretSyncedError", "waiting"],
  ],
  "bitnami.com/v1alpha1 SealedSecret": [
    ["Synced=True", "ready"],
    ["Synced=False", "waiting"],
    [saying("Synced", "", "no key could decrypt secret (password)"), "failed"],
  ],
  "helm.toolkit.fluxcd.io/v2 HelmRelease": [
    ["Ready=True Released=True", "ready"],
    [{ observedGeneration: -1 }, "waiting"],
    [{ observedGeneration: -1 }, "ready", { suspend: true }],
    ["Ready=False/UpgradeFailed", "waiting"],
    ["Ready=False Stalled=True/RetriesExceeded", "failed"],
  ],
  "source.toolkit.fluxcd.io/v1 HelmRepository": [[{ observedGeneration: -1 }, "applied", { type: "oci" }]],
  "pkg.crossplane.io/v1 Provider": [
    ["Installed=True Healthy=True", "ready"],
    ["Installed=True", "waiting"],
    ["Installed=False Healthy=True", "waiting"],
  ],
  "gateway.networking.k8s.io/v1 Gateway": [
    ["Accepted=True Programmed=True", "ready"],
    ["Accepted=True", "waiting"],
    ["Accepted=False/UnsupportedAddress", "failed"],
    [
      { ...conditions("Programmed=True"), listeners: [conditions("ResolvedRefs=False/InvalidCertificateRef")] },
      "waiting",
    ],
    [{ ...conditions("Programmed=True"), listeners: [conditions("Conflicted=False Programmed=True")] }, "ready"],
  ],
  "kafka.strimzi.io/v1beta2 Kafka": [
    ["Warning=True Ready=True", "ready"],
    ["Warning=True", "waiting"],
    ["NotReady=True", "waiting"],
    ["ReconciliationPaused=True", "ready"],
  ],
  "postgresql.cnpg.io/v1 Cluster": [
    [{ phase: HEALTHY, readyInstances: 3 }, "ready", { instances: 3 }],
    [{ phase: HEALTHY, readyInstances: 2 }, "waiting", { instances: 3 }],
    [{ phase: "Switchover in progress", ...conditions("Ready=True") }, "waiting"],
    [{ phase: "Waiting for user action" }, "paused"],
    [{ phase: "Cluster is unrecoverable and needs manual intervention" }, "failed"],
  ],
  "postgresql.cnpg.io/v1 Database": [
    [{ applied: true }, "ready"],
    [{ applied: false }, "waiting"],
  ],
  "elasticsearch.k8s.elastic.co/v1 Elasticsearch": [
    [{ phase: "Ready", health: "green", availableNodes: 3 }, "ready", nodes(3)],
    [{ phase: "Ready", health: "green", availableNodes: 3 }, "waiting", nodes(5)],
    [{ phase: "Ready", health: "yellow", availableNodes: 3 }, "waiting", nodes(3)],
    [{ phase: "Ready", health: "yellow", availableNodes: 1 }, "ready", nodes(1)],
    [{ phase: "Invalid" }, "failed"],
  ],
  "kibana.k8s.elastic.co/v1 Kibana": [
    [{ health: "green" }, "ready"],
    [{ health: "red" }, "waiting"],
  ],
  "monitoring.coreos.com/v1 Prometheus": [
    ["Available=True Reconciled=True", "ready"],
    ["Available=Degraded Reconciled=True", "waiting"],
    ["Available=True Reconciled=False", "waiting"],
  ],
  "keda.sh/v1alpha1 ScaledObject": [
    ["Ready=True Active=False Fallback=Unknown", "ready"],
    ["Ready=True Fallback=True", "waiting"],
    ["Ready=Unknown Paused=True", "ready"],
  ],
  "karpenter.sh/v1 NodePool": [
    ["Ready=True NodeRegistrationHealthy=Unknown", "ready"],
    ["Ready=True NodeRegistrationHealthy=False", "waiting"],
    ["Ready=False ValidationSucceeded=False", "failed"],
  ],
  "serving.knative.dev/v1 Service": [
    ["Ready=True", "ready"],
    ["Ready=Unknown", "waiting"],
    [saying("ConfigurationsReady", "RevisionFailed", "Container failed"), "failed"],
    [saying("ConfigurationsReady", "RevisionFailed", "0/3 nodes are available"), "waiting"],
  ],
  "cluster.x-k8s.io/v1beta2 Cluster": [
    ["Available=True RollingOut=False ScalingUp=False Deleting=False Paused=False", "ready"],
    ["Available=True RollingOut=True", "waiting"],
    ["Available=True WorkerMachinesUpToDate=False", "waiting"],
    [{ phase: "Provisioned", ...conditions("Paused=False") }, "waiting"],
  ],
  "controlplane.cluster.x-k8s.io/v1beta2 KubeadmControlPlane": [
    ["Available=True EtcdClusterHealthy=Unknown/InspectionFailed", "waiting"],
    ["Available=True EtcdClusterHealthy=Unknown/InspectionFailed", "ready", externalEtcd],
    ["Available=False EtcdClusterHealthy=Unknown/InspectionFailed", "waiting", externalEtcd],
  ],
  "infrastructure.cluster.x-k8s.io/v1alpha1 BridgeCluster": [
    ["Ready=True@2 Paused=False@2", "ready"],
    ["Ready=True@1 Paused=False@1", "waiting"],
    ["Ready=Unknown@2 Stalled=True@2 Paused=False@2", "failed"],
    ["Ready=False@1 Paused=True@2", "ready"],
  ],
  "cluster.x-k8s.io/v1beta1 Machine": [
    ["Ready=True", "ready"],
    [{ failureMessage: "no quota" }, "failed"],
  ],
  "operators.coreos.com/v1alpha1 Subscription": [
    [{ installedCSV: "a.v1", ...conditions("InstallPlanPending=True/RequiresApproval") }, "ready"],
    ["InstallPlanPending=True/RequiresApproval", "waiting"],
  ],
  "apps.openshift.io/v1 DeploymentConfig": [
    [{ replicas: 0, ...conditions("Available=False Progressing=True/NewReplicationControllerAvailable") }, "ready"],
    [{ replicas: 2, ...conditions("Available=False Progressing=True/NewReplicationControllerAvailable") }, "waiting"],
  ],
  "promoter.argoproj.io/v1alpha1 TimedCommitStatus": [
    [{ ...conditions("Ready=True"), environments: [{ phase: "success" }] }, "ready"],
    [{ ...conditions("Ready=True"), environments: [{ phase: "pending" }] }, "waiting"],
  ],
};

function stateOf(type: string, status: Row[0], spec = {}) {
  const [apiVersion = "", kind = ""] = type.split(" ");
  return readinessOf(live(apiVersion, kind, spec, typeof status === "string" ? conditions(status) : status)).state;
}

describe.each(Object.entries(KINDS))("%s", (type, rows) => {
  it("is waited for while it has no status", () => {
    expect([stateOf(type, undefined), stateOf(type, {})]).toEqual(["waiting", "waiting"]);
  });
  it.each(rows)("with %j is %s", (status, expected, spec = {}) => {
    expect(stateOf(type, status, spec)).toBe(expected);
  });
});

it.each([
  "monitoring.coreos.com/v1 ServiceMonitor",
  "argoproj.io/v1alpha1 AnalysisTemplate",
  "flagger.app/v1beta1 MetricTemplate",
  "apiextensions.crossplane.io/v1 Composition",
  "aws.upbound.io/v1beta1 ProviderConfig",
  "notification.toolkit.fluxcd.io/v1beta3 Alert",
  "gateway.networking.k8s.io/v1beta1 ReferenceGrant",
  "kafka.strimzi.io/v1beta2 KafkaNodePool",
  "keda.sh/v1alpha1 TriggerAuthentication",
  "karpenter.sh/v1beta1 NodePool",
])("%s needs no status", (type) => {
  expect(stateOf(type, undefined)).toBe("applied");
});

it.each([{ forProvider: {} }, { compositeDeletePolicy: "Background" }, { crossplane: {} }])(
  "knows Crossplane's objects in any group by %j",
  (spec) => {
    const statuses = [
      undefined,
      "Synced=True",
      "Ready=True Synced=False/ReconcileError",
      "Ready=True Synced=True",
      "Synced=False/ReconcilePaused",
    ];
    const states = statuses.map((status) => stateOf("example.test/v1 Bucket", status, spec));
    expect(states).toEqual(["waiting", "waiting", "waiting", "ready", "ready"]);
  },
);

it.each([
  [{}, [], "applied"],
  [toEdge, [], "waiting: parent edge has not accepted it yet"],
  [toEdge, [parent("edge", "Accepted=True@1")], "waiting: parent edge has not accepted it yet"],
  [toEdge, [parent("former", "Accepted=False"), parent("edge", "Accepted=True ResolvedRefs=True")], "ready"],
  [
    toEdge,
    [parent("edge", "Accepted=True ResolvedRefs=False/BackendNotFound")],
    "waiting: parent edge: ResolvedRefs is False (BackendNotFound)",
  ],
  [
    toEdge,
    [parent("edge", "Accepted=False/UnsupportedValue")],
    "failed: parent edge: Accepted is False (UnsupportedValue)",
  ],
])("a route with %j and the parents %j is %s", (spec, parents, expected) => {
  expect(verdictOn(live("gateway.networking.k8s.io/v1", "HTTPRoute", spec, { parents }))).toBe(expected);
});

it.each([
  ["MachineDeployment", "MachinesReady=False/Typo", ", and MachinesReady is False (Typo)"],
  ["Cluster", "WorkerMachinesReady=False/Typo", ", and WorkerMachinesReady is False (Typo)"],
  ["MachineDeployment", "MachinesReady=True", ""],
])("the rollout of a %s with %s says what is wrong with its machines, if anything", (kind, machines, cause) => {
  const status = conditions(`Available=True RollingOut=True ${machines}`);
  expect(verdictOn(live("cluster.x-k8s.io/v1beta2", kind, {}, status))).toBe(`waiting: RollingOut is True${cause}`);
});

it("passes at most 10% of published unhealthy objects, and holds up at most 2% of the healthy", ({ skip }) => {
  const file = new URL("../../../../shared/manifests/operator-statuses.jsonl", import.meta.url);
  skip(!existsSync(file), "../shared/manifests is absent");
  const rows = readFileSync(file, "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  const isHeld = ({ object }) => ["waiting", "failed"].includes(readinessOf(object).state);
  const healthy = rows.filter(({ verdict }) => verdict === "Healthy");
  const unhealthy = rows.filter(({ verdict }) => verdict !== "Healthy");
  expect(unhealthy.filter((row) => !isHeld(row)).length / unhealthy.length).toBeLessThanOrEqual(0.1);
  expect(healthy.filter(isHeld).length / healthy.length).toBeLessThanOrEqual(0.02);
});
