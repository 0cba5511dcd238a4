// The Secrets, ConfigMaps and accounts that a Pod refers to: which it needs to start, and which it could print.
import type { V1SecretProjection } from "@kubernetes/client-node";
import type { ContainerStatus, Pod, Wire } from "../model/api-types.ts";
import { groupBy } from "../model/collections.ts";
import { at, listAt, stringAt } from "../model/json.ts";
import { isSecret } from "../model/kinds.ts";
import { annotationOf, groupKind, type KubeObject, type ObjectId } from "../model/object.ts";

/** A Secret or ConfigMap, or one key of it, in a Pod's namespace. */
export interface Need {
  kind: "Secret" | "ConfigMap";
  name: string;
  key?: string;
}

const RBAC = "rbac.authorization.k8s.io";

type VolumeSource = Pick<Need, "kind"> & Wire<V1SecretProjection>;

/** A reference to a Secret. */
export interface SecretUse {
  name: string;
  optional: boolean;
}

/** The Secrets in the Pod's volumes, and in the environment of those containers whose name passes `includes`. */
export function secretsOf(pod: Pod, includes: (container: string) => boolean = () => true): SecretUse[] {
  const containers = [...(pod.spec?.initContainers ?? []), ...(pod.spec?.containers ?? [])];
  const references = [
    ...containers
      .filter(({ name = "" }) => includes(name))
      .flatMap(({ env = [], envFrom = [] }) => [
        ...env.map(({ valueFrom }) => valueFrom?.secretKeyRef),
        ...envFrom.map(({ secretRef }) => secretRef),
      ]),
    ...volumeSources(pod).filter(({ kind }) => kind === "Secret"),
  ].flatMap((one) => (one?.name === undefined ? [] : { name: one.name, optional: one.optional === true }));
  return [...groupBy(references, ({ name }) => name)].map(([name, uses]) => ({
    name,
    optional: uses.every(({ optional }) => optional),
  }));
}

/** Whether the container has started at least once, and so has read its environment and may have a log. */
export function hasStarted({ state, lastState }: ContainerStatus): boolean {
  return (state?.running ?? state?.terminated ?? lastState?.terminated) !== undefined;
}

/**
 * The Secrets that a container could print in the run that began at `startedAt`, and the earliest time at which they
 * were read. An init container may have read one earlier, and passed it on through a volume.
 */
export function secretsSeenBy(pod: Pod, startedAt: string | undefined): { secrets: SecretUse[]; readAt: number } {
  const { initContainerStatuses = [], containerStatuses = [] } = pod.status ?? {};
  const started = new Set([...initContainerStatuses, ...containerStatuses].filter(hasStarted).map(({ name }) => name));
  const starts = [startedAt, ...initContainerStatuses.map(({ state }) => state?.terminated?.startedAt)];
  const times = starts.map((time) => Date.parse(time ?? "")).filter((time) => time > 0);
  // A node's clock may be behind the API server's, and a container that could not start has no start time.
  const createdAt = Date.parse(pod.metadata.creationTimestamp ?? "");
  return {
    secrets: secretsOf(pod, (name) => started.has(name)),
    readAt: times.length > 0 ? Math.max(Math.min(...times), createdAt) : createdAt,
  };
}

/** The time since which a Secret has surely had its present data, by the API server's records of its writes. */
export function unchangedSince(secret: KubeObject): number {
  const createdAt = Date.parse(stringAt(secret.metadata, "creationTimestamp") ?? "") || 0;
  const writes = listAt(secret.metadata, "managedFields")
    .filter((entry) => (at(entry, "fieldsV1", "f:data") ?? at(entry, "fieldsV1", "f:stringData")) !== undefined)
    .map((entry) => Date.parse(stringAt(entry, "time") ?? "") || 0);
  const writtenAt = Math.max(createdAt, ...writes);
  // Times are given to the second, and a container may have started earlier within the second of an update.
  return writtenAt > createdAt ? writtenAt + 1000 : createdAt;
}

/** Whether a Pod that is shutting down may still need this account, role, binding or Secret. */
export function mayUse(pod: Pod, id: ObjectId): boolean {
  if (id.group === RBAC) return true;
  if (id.namespace !== pod.metadata.namespace) return false;
  if (isSecret(id)) return secretsOf(pod).some(({ name }) => name === id.name);
  return groupKind(id) === "ServiceAccount" && pod.spec?.serviceAccountName === id.name;
}

/** Whether objects of this kind give a Pod its identity, its rights or its passwords. */
export function givesAccess(id: ObjectId): boolean {
  return id.group === RBAC || isSecret(id) || groupKind(id) === "ServiceAccount";
}

/** The name of what gives the Pod secrets that no Secret holds, if anything does. */
export function outsideSecretStoreOf(pod: Pod): string | undefined {
  if (annotationOf(pod, "vault.hashicorp.com/agent-inject") === "true") return "Vault";
  const usesDriver = pod.spec?.volumes?.some(({ csi }) => csi?.driver === "secrets-store.csi.k8s.io");
  return usesDriver ? "the Secrets Store CSI driver" : undefined;
}

/** The Secrets, ConfigMaps and keys that must exist before the kubelet can mount the Pod's volumes. */
export function mountNeeds(pod: Pod): Need[] {
  return volumeSources(pod).flatMap(({ kind, name, optional, items = [] }): Need[] => {
    if (name === undefined || optional) return [];
    return items.length === 0 ? [{ kind, name }] : items.map(({ key }) => ({ kind, name, key }));
  });
}

/** The Secret, ConfigMap or key that a CreateContainerConfigError message reports as missing. */
export function needIn(message: string): Need | undefined {
  const { kind, name, key } =
    /(?<kind>secret|configmap) "(?<name>[^"]+)" not found/.exec(message)?.groups ??
    /couldn't find key (?<key>\S+) in (?<kind>Secret|ConfigMap) [^/\s]+\/(?<name>\S+)/.exec(message)?.groups ??
    {};
  return name === undefined
    ? undefined
    : { kind: kind?.toLowerCase() === "secret" ? "Secret" : "ConfigMap", name, key };
}

function volumeSources({ spec }: Pod): VolumeSource[] {
  return (spec?.volumes ?? []).flatMap(({ secret, configMap, projected }) =>
    [{ secret: secret && { ...secret, name: secret.secretName }, configMap }, ...(projected?.sources ?? [])].map(
      (source): VolumeSource =>
        source.secret ? { ...source.secret, kind: "Secret" } : { ...source.configMap, kind: "ConfigMap" },
    ),
  );
}
