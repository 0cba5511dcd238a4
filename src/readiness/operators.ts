// The readiness of a custom resource: by its operator's rule if its kind is listed here, and otherwise by the
// conventions. A kind is listed only if its controller always writes a status, so tfk8s waits for one.
import { at } from "../model/json.ts";
import { isBridged } from "../model/kinds.ts";
import { groupKind, idOf, type KubeObject } from "../model/object.ts";
import type { Readiness } from "../model/result.ts";
import { bridged } from "./bridged.ts";
import { bridgeInfrastructure, clusterApi, kubeadmControlPlane } from "./cluster-api.ts";
import { byConventions } from "./conventions.ts";
import {
  anyStatus,
  argoRollout,
  deploymentConfig,
  elasticsearch,
  flaggerCanary,
  gateway,
  gatewayClass,
  kafkaConnector,
  postgresCluster,
  promotion,
  ready,
  route,
  conditionRule,
  sinceV1,
  subscription,
  UNMANAGED,
  type CustomRule,
} from "./operator-rules.ts";
import { APPLIED, failed, idle, READY, waiting } from "./verdict.ts";

// https://github.com/crossplane/crossplane/blob/main/apis/apiextensions/v1/conditions.go
const crossplaneResource = conditionRule(["Ready"], {
  types: ["Synced"],
  status: "False",
  reason: /^ReconcilePaused/,
  verdict: idle,
});

/** An API group, its kinds, and their rule. */
const OPERATORS: [string, string, CustomRule][] = [
  ["argoproj.io", "Rollout", argoRollout],
  ["argoproj.io", "AnalysisRun Experiment", anyStatus],
  ["flagger.app", "Canary", flaggerCanary],

  // https://github.com/cert-manager/cert-manager/tree/master/pkg/apis/certmanager/v1
  // A failed issuance is tried again only after an hour.
  [
    "cert-manager.io",
    "Certificate",
    conditionRule(["Ready"], {
      types: ["Issuing"],
      status: "False",
      reason: /^(Failed|Denied|InvalidRequest)/,
      verdict: failed,
    }),
  ],
  [
    "cert-manager.io",
    "CertificateRequest",
    conditionRule(
      ["Ready"],
      { types: ["Denied", "InvalidRequest"], status: "True", verdict: failed },
      { types: ["Ready"], status: "False", reason: /^(Failed|Denied)/, verdict: failed },
    ),
  ],
  ["cert-manager.io", "Issuer ClusterIssuer", ready],

  // https://github.com/external-secrets/external-secrets/tree/main/apis/externalsecrets/v1
  ["external-secrets.io", "ExternalSecret ClusterExternalSecret SecretStore ClusterSecretStore PushSecret", ready],
  // https://github.com/bitnami-labs/sealed-secrets/blob/main/pkg/apis/sealedsecrets/v1alpha1/types.go
  [
    "bitnami.com",
    "SealedSecret",
    conditionRule(["Synced"], { types: ["Synced"], status: "False", message: /no key could decrypt/, verdict: failed }),
  ],

  // https://github.com/fluxcd/source-controller/blob/main/docs/spec/v1/helmrepositories.md
  [
    "source.toolkit.fluxcd.io",
    "HelmRepository",
    (object) => (at(object, "spec", "type") === "oci" ? APPLIED : ready(object)),
  ],
  ["source.toolkit.fluxcd.io", "GitRepository OCIRepository Bucket HelmChart", ready],
  ["kustomize.toolkit.fluxcd.io", "Kustomization", ready],
  ["helm.toolkit.fluxcd.io", "HelmRelease", ready],
  ["image.toolkit.fluxcd.io", "ImageRepository ImagePolicy ImageUpdateAutomation", ready],
  ["notification.toolkit.fluxcd.io", "Receiver", ready],

  // https://github.com/crossplane/crossplane/blob/main/apis/pkg/v1/conditions.go
  ["pkg.crossplane.io", "Provider Configuration Function", conditionRule(["Installed", "Healthy"])],
  ["apiextensions.crossplane.io", "CompositeResourceDefinition", conditionRule(["Established"])],

  ["gateway.networking.k8s.io", "GatewayClass", gatewayClass],
  ["gateway.networking.k8s.io", "Gateway", gateway],
  ["gateway.networking.k8s.io", "HTTPRoute GRPCRoute TLSRoute TCPRoute UDPRoute", route],

  // https://github.com/strimzi/strimzi-kafka-operator/blob/main/operator-common/src/main/java/io/strimzi/operator/common/model/StatusUtils.java
  [
    "kafka.strimzi.io",
    "Kafka KafkaTopic KafkaUser KafkaConnect KafkaBridge KafkaMirrorMaker2",
    conditionRule(["Ready"], UNMANAGED),
  ],
  ["kafka.strimzi.io", "KafkaConnector", kafkaConnector],

  ["postgresql.cnpg.io", "Cluster", postgresCluster],
  ["postgresql.cnpg.io", "Backup Database Publication Subscription", anyStatus],

  // https://github.com/elastic/cloud-on-k8s/tree/main/pkg/apis
  ["elasticsearch.k8s.elastic.co", "Elasticsearch", elasticsearch],
  ["kibana.k8s.elastic.co", "Kibana", anyStatus],
  ["apm.k8s.elastic.co", "ApmServer", anyStatus],
  ["enterprisesearch.k8s.elastic.co", "EnterpriseSearch", anyStatus],
  ["beat.k8s.elastic.co", "Beat", anyStatus],
  ["agent.k8s.elastic.co", "Agent", anyStatus],
  ["logstash.k8s.elastic.co", "Logstash", anyStatus],

  // https://github.com/prometheus-operator/prometheus-operator/blob/main/pkg/apis/monitoring/v1/types.go
  ["monitoring.coreos.com", "Prometheus PrometheusAgent Alertmanager ThanosRuler", conditionRule(["Available"])],

  // https://github.com/kedacore/keda/blob/main/apis/keda/v1alpha1/condition_types.go
  [
    "keda.sh",
    "ScaledObject ScaledJob",
    conditionRule(["Ready"], UNMANAGED, { types: ["Fallback"], status: "True", verdict: waiting }),
  ],

  // https://github.com/kubernetes-sigs/karpenter/blob/main/pkg/apis/v1/nodepool_status.go
  [
    "karpenter.sh",
    "NodePool",
    sinceV1(
      conditionRule(
        ["Ready"],
        { types: ["ValidationSucceeded"], status: "False", verdict: failed },
        { types: ["NodeRegistrationHealthy"], status: "False", verdict: waiting },
      ),
    ),
  ],
  ["karpenter.sh", "NodeClaim", ready],
  ["karpenter.k8s.aws", "EC2NodeClass", sinceV1(ready)],

  // https://github.com/knative/serving/blob/main/pkg/apis/serving/v1/service_lifecycle.go
  // A revision that no node has room for counts as failed too, until a node is added.
  [
    "serving.knative.dev",
    "Service Configuration",
    conditionRule(["Ready"], {
      types: ["Ready", "ConfigurationsReady"],
      status: "False",
      reason: /^RevisionFailed/,
      message: /^(?!.*nodes are available)/s,
      verdict: failed,
    }),
  ],
  ["serving.knative.dev", "Route DomainMapping", ready],
  ["eventing.knative.dev", "Broker Trigger", ready],
  ["messaging.knative.dev", "Channel InMemoryChannel Subscription", ready],
  ["sources.knative.dev", "ApiServerSource ContainerSource PingSource SinkBinding", ready],
  ["operator.knative.dev", "KnativeServing KnativeEventing", ready],

  ["cluster.x-k8s.io", "Cluster Machine MachineSet MachineDeployment MachinePool", clusterApi],
  ["controlplane.cluster.x-k8s.io", "KubeadmControlPlane", kubeadmControlPlane],
  ["infrastructure.cluster.x-k8s.io", "BridgeCluster BridgeMachine", bridgeInfrastructure],

  ["operators.coreos.com", "Subscription", subscription],
  ["apps.openshift.io", "DeploymentConfig", deploymentConfig],

  ["promoter.argoproj.io", "ScmProvider ClusterScmProvider GitRepository PullRequest ArgoCDCommitStatus", ready],
  [
    "promoter.argoproj.io",
    "PromotionStrategy ChangeTransferPolicy GitCommitStatus TimedCommitStatus WebRequestCommitStatus",
    promotion,
  ],
  // Its phase is what it reports about a commit, not its own state.
  [
    "promoter.argoproj.io",
    "CommitStatus",
    conditionRule(["Ready"], { types: ["Ready"], status: "True", verdict: () => READY }),
  ],
];

const RULES = new Map(
  OPERATORS.flatMap(([group, kinds, one]) =>
    kinds.split(" ").map((kind): [string, CustomRule] => [groupKind({ group, kind }), one]),
  ),
);

// Crossplane's managed resources, claims and composites are in any group. Their schemas require or default one of these.
const CROSSPLANE_FIELDS = [
  "forProvider",
  "compositeDeletePolicy",
  "compositionUpdatePolicy",
  "compositionRef",
  "crossplane",
];

function operatorRule(object: KubeObject): CustomRule | undefined {
  if (isBridged(idOf(object))) return bridged;
  const isCrossplane = CROSSPLANE_FIELDS.some((field) => at(object, "spec", field) !== undefined);
  return RULES.get(groupKind(idOf(object))) ?? (isCrossplane ? crossplaneResource : undefined);
}

// The spec fields and values that stop a database or a virtual machine, which then never becomes Ready.
const STOPS: [string, boolean | string][] = [
  ["stopped", true],
  ["shutdown", true],
  ["suspended", true],
  ["pause", true],
  ["running", false],
  ["runStrategy", "Halted"],
];

export function customResource(object: KubeObject): Readiness {
  const rule = operatorRule(object) ?? byConventions;
  if (at(object, "spec", "suspend") === true) return idle("it is suspended");
  if (STOPS.some(([field, value]) => at(object, "spec", field) === value)) return idle("its manifest stops it");
  // A paused Rollout still runs its old Pods, which its own rule allows for.
  if (at(object, "spec", "paused") === true && rule !== argoRollout) return idle("it is paused");
  return rule(object);
}
