// Finds the objects that a Pod needs and lacks, and words that as a kubelet does.
import type { Api, Json } from "../api.ts";

export interface Missing {
  /** Why a volume cannot be mounted. */
  volume?: string;
  /** Why a container's environment cannot be made, by container name. */
  environment: Map<string, string>;
}

interface Reference {
  kind: "Secret" | "ConfigMap";
  name?: string;
  key?: string;
  optional?: boolean;
}

export async function missingReferences(api: Api, { metadata: { namespace }, spec }: Json): Promise<Missing> {
  async function firstProblem(references: Reference[]): Promise<string | undefined> {
    for (const { kind, name, key, optional } of references) {
      if (!name || optional) continue;
      const object = await api.find(`${kind}/${namespace}/${name}`);
      if (!object) return `${kind.toLowerCase()} "${name}" not found`;
      if (key && object.data?.[key] === undefined) return `couldn't find key ${key} in ${kind} ${namespace}/${name}`;
    }
  }

  const missing: Missing = { environment: new Map() };
  for (const { name, secret, configMap } of spec.volumes ?? []) {
    const problem = await firstProblem(either({ name: secret?.secretName, optional: secret?.optional }, configMap));
    if (problem) missing.volume ??= `MountVolume.SetUp failed for volume "${name}" : ${problem}`;
  }
  for (const { name, env = [], envFrom = [] } of [...(spec.initContainers ?? []), ...spec.containers]) {
    const problem = await firstProblem([
      ...envFrom.flatMap((source: Json) => either(source.secretRef, source.configMapRef)),
      ...env.flatMap(({ valueFrom }: Json) => either(valueFrom?.secretKeyRef, valueFrom?.configMapKeyRef)),
    ]);
    if (problem) missing.environment.set(name, problem);
  }
  return missing;
}

export async function usesTerminatingClaim(api: Api, { metadata: { namespace }, spec }: Json): Promise<boolean> {
  const names: string[] = (spec.volumes ?? []).flatMap((volume: Json) => volume.persistentVolumeClaim?.claimName ?? []);
  const claims = await Promise.all(names.map((name) => api.find(`PersistentVolumeClaim/${namespace}/${name}`)));
  return claims.some((claim) => claim?.metadata.deletionTimestamp);
}

function either(secret: Json, configMap: Json): Reference[] {
  return [
    { kind: "Secret", ...secret },
    { kind: "ConfigMap", ...configMap },
  ];
}
