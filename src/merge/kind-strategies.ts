// The merge strategies of the built-in kinds: the list keys, unions and defaults of their API types.
import { at, equal, own, type Json, type JsonObject } from "../model/json.ts";
import { isCustom } from "../model/kinds.ts";
import { groupKind, groupOf, type KubeObject } from "../model/object.ts";
import { CUSTOM, METADATA, PLAIN, SHARED_MAP, type MergeStrategy } from "./strategy.ts";

export const FREE_MAP: MergeStrategy = { each: PLAIN };
export const QUANTITY: MergeStrategy = { quantity: true };
export const QUANTITIES: MergeStrategy = { each: QUANTITY };
export const RESOURCES: MergeStrategy = { fields: { limits: QUANTITIES, requests: QUANTITIES } };

export function listBy(key: string | string[], items: MergeStrategy = PLAIN): MergeStrategy {
  return { key: [key].flat(), shared: true, items };
}

function isSet(desired: JsonObject, field: string): boolean {
  return (own(desired, field) ?? null) !== null;
}

/** Fields of which the server accepts only one. */
export function oneOf(...alternatives: string[]): MergeStrategy {
  return {
    displaces: (desired, field) => alternatives.includes(field) && alternatives.some((other) => isSet(desired, other)),
  };
}

/** A named list item whose other fields exclude each other, like the sources of a volume. */
const NAMED_CHOICE: MergeStrategy = {
  displaces: (desired) => Object.keys(desired).some((field) => field !== "name" && isSet(desired, field)),
};

const HTTP_GET: MergeStrategy = { defaults: { scheme: "HTTP" } };
const PROBE: MergeStrategy = {
  ...oneOf("exec", "httpGet", "tcpSocket", "grpc"),
  defaults: { initialDelaySeconds: 0 },
  fields: { httpGet: HTTP_GET },
};
const HOOK: MergeStrategy = oneOf("exec", "httpGet", "tcpSocket", "sleep");
const FIELD_REFERENCES: Record<string, MergeStrategy> = {
  fieldRef: { defaults: { apiVersion: "v1" } },
  resourceFieldRef: { defaults: { divisor: "0" }, fields: { divisor: QUANTITY } },
};
const DOWNWARD_API: MergeStrategy = { fields: { items: { items: { fields: FIELD_REFERENCES } } } };

const VARIABLE: MergeStrategy = {
  ...oneOf("value", "valueFrom"),
  defaults: { value: "" },
  fields: {
    valueFrom: {
      ...oneOf("fieldRef", "resourceFieldRef", "configMapKeyRef", "secretKeyRef", "fileKeyRef"),
      fields: FIELD_REFERENCES,
    },
  },
};

const CONTAINERS: MergeStrategy = listBy("name", {
  defaults: { stdin: false, tty: false },
  fields: {
    env: { ...listBy("name", VARIABLE), exclusive: (variable) => at(variable, "name") },
    ports: {
      ...listBy(["containerPort", "protocol"], { defaults: { protocol: "TCP" } }),
      exclusive: (port) => at(port, "name"),
    },
    volumeMounts: listBy("mountPath", { defaults: { readOnly: false, subPath: "" } }),
    volumeDevices: listBy("devicePath"),
    resources: RESOURCES,
    livenessProbe: PROBE,
    readinessProbe: PROBE,
    startupProbe: PROBE,
    lifecycle: { fields: { postStart: HOOK, preStop: HOOK } },
  },
});

export const CLAIM_SPEC: MergeStrategy = {
  defaults: { volumeMode: "Filesystem" },
  fields: { resources: RESOURCES, volumeName: { assigned: true } },
};

export const POD_SPEC: MergeStrategy = {
  defaults: { hostNetwork: false, hostPID: false, hostIPC: false, priorityClassName: "" },
  fields: {
    containers: CONTAINERS,
    initContainers: CONTAINERS,
    ephemeralContainers: CONTAINERS,
    imagePullSecrets: listBy("name"),
    schedulingGates: listBy("name"),
    hostAliases: listBy("ip"),
    topologySpreadConstraints: listBy(["topologyKey", "whenUnsatisfiable"]),
    resourceClaims: listBy("name", NAMED_CHOICE),
    volumes: listBy("name", {
      ...NAMED_CHOICE,
      fields: {
        emptyDir: { fields: { sizeLimit: QUANTITY } },
        downwardAPI: DOWNWARD_API,
        projected: { fields: { sources: { items: { fields: { downwardAPI: DOWNWARD_API } } } } },
        ephemeral: { fields: { volumeClaimTemplate: { fields: { spec: CLAIM_SPEC } } } },
      },
    }),
    nodeSelector: FREE_MAP,
    nodeName: { assigned: true },
    overhead: QUANTITIES,
    resources: RESOURCES,
  },
};

export function isPodSpec(strategy: MergeStrategy): boolean {
  return strategy.fields?.containers === CONTAINERS;
}

const withSpec = (fields: Record<string, MergeStrategy>, defaults?: JsonObject): MergeStrategy => ({
  fields: { spec: { fields, defaults } },
});
const listOf = (items: MergeStrategy): MergeStrategy => ({ items });

const ASSIGNED: MergeStrategy = { assigned: true };
const TCP: MergeStrategy = { defaults: { protocol: "TCP" } };
const POD: MergeStrategy = { fields: { spec: POD_SPEC } };
const JOB: MergeStrategy = withSpec({ template: POD });
const BINDING: MergeStrategy = { fields: { subjects: listOf({ defaults: { apiGroup: "" } }) } };
const POLICY_RULES: MergeStrategy = listOf({ fields: { ports: listOf(TCP) } });
const DEVICE_CLAIM: MergeStrategy = withSpec({ devices: { fields: { config: CUSTOM } } });

// AKS adds exclusions: https://learn.microsoft.com/azure/aks/faq#can-i-use-admission-controller-webhooks-on-aks-
const WEBHOOK_SELECTOR: MergeStrategy = {
  fields: { matchExpressions: { appended: { key: ["key", "operator", "values"], keeps: "controllers" } } },
};
const TOLERATIONS: MergeStrategy = { appended: { key: ["key", "operator", "value", "effect"], keeps: "all" } };

const WEBHOOKS: MergeStrategy = {
  fields: {
    webhooks: listBy("name", {
      fields: {
        clientConfig: oneOf("url", "service"),
        matchConditions: listBy("name"),
        namespaceSelector: WEBHOOK_SELECTOR,
        objectSelector: WEBHOOK_SELECTOR,
        rules: listOf({ defaults: { scope: "*" } }),
      },
    }),
  },
};

/**
 * A Deployment's `strategy` keeps only the fields that the manifest names, and those that the server would default
 * again.
 */
function displacedFromStrategy(desired: JsonObject, field: string, live: Json): boolean {
  if (Object.values(desired).every((value) => value === null)) return false;
  if (field === "type") return live !== "RollingUpdate";
  return desired.type === "Recreate" || !equal(live, { maxSurge: "25%", maxUnavailable: "25%" });
}

const STRATEGIES: Record<string, MergeStrategy> = {
  Pod: { fields: { spec: { ...POD_SPEC, fields: { ...POD_SPEC.fields, tolerations: TOLERATIONS } } } },
  PodTemplate: { fields: { template: POD } },
  ReplicationController: withSpec({ template: POD, selector: FREE_MAP }),
  "ReplicaSet.apps": withSpec({ template: POD }),
  "DaemonSet.apps": withSpec({ template: POD }, { minReadySeconds: 0 }),
  "Deployment.apps": withSpec(
    { template: POD, strategy: { displaces: displacedFromStrategy } },
    { minReadySeconds: 0 },
  ),
  "StatefulSet.apps": withSpec({
    template: POD,
    updateStrategy: { displaces: (desired, field) => field === "rollingUpdate" && desired.type === "OnDelete" },
    volumeClaimTemplates: listOf({
      defaults: { apiVersion: "v1", kind: "PersistentVolumeClaim", status: { phase: "Pending" } },
      fields: { spec: CLAIM_SPEC },
    }),
  }),
  "ControllerRevision.apps": { fields: { data: CUSTOM } },
  "Job.batch": JOB,
  "CronJob.batch": withSpec({ jobTemplate: JOB }),
  Service: withSpec(
    {
      ports: {
        ...listBy(["port", "protocol"], { ...TCP, fields: { nodePort: ASSIGNED } }),
        exclusive: (port) => at(port, "name") ?? "",
      },
      selector: FREE_MAP,
      clusterIP: ASSIGNED,
      healthCheckNodePort: ASSIGNED,
    },
    { publishNotReadyAddresses: false },
  ),
  ConfigMap: { fields: { data: SHARED_MAP, binaryData: SHARED_MAP } },
  Secret: { fields: { data: SHARED_MAP } },
  ServiceAccount: {
    fields: { secrets: listBy("name"), imagePullSecrets: { appended: { key: ["name"], keeps: "people" } } },
  },
  Node: withSpec({ podCIDRs: listBy([]) }),
  PersistentVolumeClaim: { fields: { spec: CLAIM_SPEC } },
  PersistentVolume: withSpec({ capacity: QUANTITIES }),
  ResourceQuota: withSpec({ hard: QUANTITIES }),
  LimitRange: withSpec({ limits: listOf({ each: { each: QUANTITY } }) }),
  "PodDisruptionBudget.policy": {
    fields: { spec: { ...oneOf("minAvailable", "maxUnavailable"), fields: { selector: { replace: true } } } },
  },
  "NetworkPolicy.networking.k8s.io": withSpec({ ingress: POLICY_RULES, egress: POLICY_RULES }),
  "RoleBinding.rbac.authorization.k8s.io": BINDING,
  "ClusterRoleBinding.rbac.authorization.k8s.io": BINDING,
  "CSINode.storage.k8s.io": withSpec({ drivers: listBy("name") }),
  "MutatingWebhookConfiguration.admissionregistration.k8s.io": WEBHOOKS,
  "ValidatingWebhookConfiguration.admissionregistration.k8s.io": WEBHOOKS,
  "ValidatingAdmissionPolicy.admissionregistration.k8s.io": withSpec({
    matchConditions: listBy("name"),
    variables: listBy("name"),
  }),
  "MutatingAdmissionPolicy.admissionregistration.k8s.io": withSpec({ matchConditions: listBy("name") }),
  "CustomResourceDefinition.apiextensions.k8s.io": withSpec({ versions: CUSTOM }, { preserveUnknownFields: false }),
  "DeviceClass.resource.k8s.io": withSpec({ config: CUSTOM }),
  "ResourceClaim.resource.k8s.io": DEVICE_CLAIM,
  "ResourceClaimTemplate.resource.k8s.io": { fields: { spec: DEVICE_CLAIM } },
};

const CUSTOM_RESOURCE: MergeStrategy = { custom: true, fields: { metadata: METADATA } };

export function strategyOf({ apiVersion, kind }: Pick<KubeObject, "apiVersion" | "kind">): MergeStrategy {
  const group = groupOf(apiVersion);
  if (isCustom(group)) return CUSTOM_RESOURCE;
  const name = groupKind({ group, kind });
  return (Object.hasOwn(STRATEGIES, name) ? STRATEGIES[name] : undefined) ?? PLAIN;
}

/**
 * The strategy for writing the last-applied annotation. It keys `imagePullSecrets` by name, so that an item with a
 * sensitive name can still be told from others' items.
 */
export function storedStrategyOf(object: Pick<KubeObject, "apiVersion" | "kind">): MergeStrategy {
  const strategy = strategyOf(object);
  if (!strategy.fields?.imagePullSecrets?.appended) return strategy;
  return { ...strategy, fields: { ...strategy.fields, imagePullSecrets: listBy("name") } };
}

/**
 * The strategy for an object that the stack owns, where a custom resource may store nulls. In a patch, a null removes a
 * field.
 */
export function ownedStrategyOf(object: Pick<KubeObject, "apiVersion" | "kind">): MergeStrategy {
  const strategy = strategyOf(object);
  return strategy.custom
    ? { custom: true, keepsNulls: true, fields: { metadata: METADATA, status: CUSTOM } }
    : strategy;
}

/** Whether the kind has lists that only `managedFields` can tell how to merge. */
export function mayShareLists({ apiVersion, kind }: Pick<KubeObject, "apiVersion" | "kind">): boolean {
  return isCustom(groupOf(apiVersion)) || /^(Pod|ServiceAccount|\w+WebhookConfiguration)$/.test(kind);
}
