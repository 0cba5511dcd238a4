// Small valid manifests. The last argument of each builder is merged in, map by map; lists are replaced.
import type { Json } from "./api.ts";
import { logAnnotation } from "./simulator/logs.ts";

export interface PodOptions {
  /** Chooses the Pod's fate: see simulator/pod-state.ts. */
  image?: string;
  env?: Record<string, string>;
  /** What the container appears to print. */
  log?: string;
  /** Further fields of the one container, which is named "app". */
  container?: Json;
}

export function merged(base: Json, extra: Json): Json {
  const isMap = (value: Json): boolean => typeof value === "object" && value !== null && !Array.isArray(value);
  if (!isMap(base) || !isMap(extra)) return extra === undefined ? base : extra;
  const changed = Object.entries(extra).map(([key, value]) => [key, merged(base[key], value)]);
  return { ...base, ...Object.fromEntries(changed) };
}

export const manifest = (apiVersion: string, kind: string, name: string, ...parts: Json[]): Json =>
  parts.reduce(merged, { apiVersion, kind, metadata: { name } });

export const annotated = (object: Json, annotations: Record<string, string>): Json =>
  merged(object, { metadata: { annotations } });

export const inNamespace = (object: Json, namespace: string): Json => merged(object, { metadata: { namespace } });

export const namespace = (name: string, extra?: Json): Json => manifest("v1", "Namespace", name, extra);

export const configMap = (name: string, data: Json = { key: "value" }, extra?: Json): Json =>
  manifest("v1", "ConfigMap", name, { data }, extra);

export const secret = (name: string, stringData: Json = { password: "not-a-real-one" }, extra?: Json): Json =>
  manifest("v1", "Secret", name, { stringData }, extra);

export const service = (name: string, extra?: Json): Json =>
  manifest("v1", "Service", name, { spec: { selector: { app: name }, ports: [{ name: "http", port: 80 }] } }, extra);

export function claim(name: string, extra?: Json): Json {
  const spec = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
  return manifest("v1", "PersistentVolumeClaim", name, { spec }, extra);
}

function podTemplate(name: string, { image = "app:1", env, log, container }: PodOptions = {}): Json {
  const variables = env && { env: Object.entries(env).map(([name, value]) => ({ name, value })) };
  // With no probe, a run would watch the container for five seconds. With a grace period, a deletion would wait.
  const readinessProbe = { tcpSocket: { port: 80 } };
  return {
    metadata: { labels: { app: name }, ...(log && { annotations: { [logAnnotation]: log } }) },
    spec: {
      terminationGracePeriodSeconds: 0,
      containers: [{ name: "app", image, readinessProbe, ...variables, ...container }],
    },
  };
}

const workload =
  (kind: string) =>
  (name: string, options?: PodOptions, extra?: Json): Json => {
    const spec = { selector: { matchLabels: { app: name } }, template: podTemplate(name, options) };
    return manifest("apps/v1", kind, name, { spec }, extra);
  };

export const deployment = workload("Deployment");
export const statefulSet = workload("StatefulSet");
export const daemonSet = workload("DaemonSet");

export const pod = (name: string, options?: PodOptions, extra?: Json): Json =>
  manifest("v1", "Pod", name, podTemplate(name, options), extra);

/** Fails at the first failed Pod. */
export function job(name: string, options?: PodOptions, extra?: Json): Json {
  const container = { readinessProbe: undefined, ...options?.container };
  const template = merged(podTemplate(name, { ...options, container }), { spec: { restartPolicy: "Never" } });
  return manifest("batch/v1", "Job", name, { spec: { backoffLimit: 0, template } }, extra);
}

/** A namespaced kind at version v1 that takes any fields and has a status subresource. */
export function crd(group: string, kind = "Widget", extra?: Json): Json {
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  const versions = [{ name: "v1", served: true, storage: true, schema, subresources: { status: {} } }];
  const spec = { group, scope: "Namespaced", names: { kind, plural }, versions };
  return manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", `${plural}.${group}`, { spec }, extra);
}

/** An object of the kind that `definition` defines. */
export const customResource = ({ spec: { group, names } }: Json, name: string, spec: Json = {}, extra?: Json): Json =>
  manifest(`${group}/v1`, names.kind, name, { spec }, extra);
