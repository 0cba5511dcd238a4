import { at, listAt, stringAt, type Json, type JsonObject } from "../model/json.ts";

/** A Secret or ConfigMap, or one key of it, in a Pod's namespace. */
export interface Need {
  kind: "Secret" | "ConfigMap";
  name: string;
  key?: string;
}

/** The names of the Secrets whose values a Pod's programs can see. */
export function secretsOf(pod: JsonObject): string[] {
  const containers = [...listAt(pod, "spec", "initContainers"), ...listAt(pod, "spec", "containers")];
  const names = [
    ...containers.flatMap((container) => [
      ...listAt(container, "env").map((variable) => stringAt(variable, "valueFrom", "secretKeyRef", "name")),
      ...listAt(container, "envFrom").map((source) => stringAt(source, "secretRef", "name")),
    ]),
    ...volumeSources(pod).map((source) => referredName(at(source, "secret"))),
  ];
  return [...new Set(names)].filter((name) => name !== undefined);
}

/** What must exist before a Pod's volumes can be mounted. */
export function mountNeeds(pod: JsonObject): Need[] {
  return volumeSources(pod).flatMap((source): Need[] => {
    const kind = at(source, "secret") ? "Secret" : "ConfigMap";
    const reference = at(source, "secret") ?? at(source, "configMap");
    const name = referredName(reference);
    if (name === undefined || at(reference, "optional") === true) return [];
    const keys = listAt(reference, "items").map((item) => stringAt(item, "key"));
    return keys.length === 0 ? [{ kind, name }] : keys.map((key) => ({ kind, name, key }));
  });
}

/** What the kubelet says it lacks to put a container's environment together. */
export function needIn(message: string): Need | undefined {
  const { kind, name, key } =
    /(?<kind>secret|configmap) "(?<name>[^"]+)" not found/.exec(message)?.groups ??
    /couldn't find key (?<key>\S+) in (?<kind>Secret|ConfigMap) [^/\s]+\/(?<name>\S+)/.exec(message)?.groups ??
    {};
  return name === undefined
    ? undefined
    : { kind: kind?.toLowerCase() === "secret" ? "Secret" : "ConfigMap", name, key };
}

function volumeSources(pod: JsonObject): Json[] {
  return listAt(pod, "spec", "volumes").flatMap((volume) => [volume, ...listAt(volume, "projected", "sources")]);
}

function referredName(reference: Json | undefined): string | undefined {
  return stringAt(reference, "secretName") ?? stringAt(reference, "name");
}
