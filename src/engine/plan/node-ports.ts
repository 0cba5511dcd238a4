// The server allocates each node port and cluster IP to one Service at a time.
import type { DesiredObject } from "../../model/desired.ts";
import { at, isObject, listAt, objectAt, stringAt, stringsAt, type Json } from "../../model/json.ts";
import { groupKind, idOf, nameOf, type KubeObject } from "../../model/object.ts";
import type { Step } from "../../model/plan.ts";

/** The node ports and cluster IPs that a Service holds or asks for. Any other kind has none. */
export function addressesOf(object: KubeObject | undefined): Json[] {
  if (!object || groupKind(idOf(object)) !== "Service") return [];
  const spec = objectAt(object, "spec");
  const type = stringAt(spec, "type") ?? "ClusterIP";
  const ports = [...listAt(spec, "ports").map((port) => at(port, "nodePort")), spec.healthCheckNodePort];
  const addresses = [
    ...(type === "ExternalName" ? [] : [spec.clusterIP, ...stringsAt(spec, "clusterIPs")]),
    ...(type === "NodePort" || type === "LoadBalancer" ? ports : []),
  ];
  return [...new Set(addresses.flatMap((address) => (address && address !== "None" ? [address] : [])))];
}

/** The node ports and cluster IPs that a step's Service gives up. */
export function freedBy({ item, action, live, desired, preview, problem }: Step): Json[] {
  if (!desired || problem || addressesOf(live).length === 0) return [];
  const kept = addressesOf(action === "replace" ? item.manifest.object : (preview ?? withKeptPorts(desired, live)));
  return addressesOf(live).filter((address) => !kept.includes(address));
}

/**
 * An update that leaves out a port's nodePort keeps the old one. See patchAllocatedValues in
 * https://github.com/kubernetes/kubernetes/blob/v1.34.0/pkg/registry/core/service/storage/storage.go
 */
function withKeptPorts(desired: KubeObject, live: KubeObject | undefined): KubeObject {
  const old = new Map(listAt(live, "spec", "ports").map((port) => [at(port, "name"), at(port, "nodePort")]));
  const ports = listAt(desired, "spec", "ports").map((port) => ({
    nodePort: at(port, "nodePort") ?? old.get(at(port, "name")),
  }));
  return { ...desired, spec: { ...objectAt(desired, "spec"), ports } };
}

/** Dry runs reserve nothing, so each of two Services that ask for one node port would pass its own. */
export function refuseSharedAddresses(steps: Step[]): Step[] {
  const askers = new Map<Json, DesiredObject>();
  return steps.map((step) => {
    const { id, manifest } = step.item;
    for (const address of addressesOf(manifest.object)) {
      const other = askers.get(address);
      if (!other) askers.set(address, step.item);
      else {
        const message = `It asks for the same ${typeof address === "string" ? "cluster IP" : "node port"} as ${nameOf(other.id)}.`;
        return { ...step, problem: { object: id, source: manifest.source, message, next: "Change one of the two." } };
      }
    }
    return step;
  });
}

/** The Service without these addresses, for a dry run. The server would object that they are taken, and validate no further. */
export function withoutAddresses(service: KubeObject, addresses: Json[]): KubeObject {
  if (addresses.length === 0) return service;
  const isTaken = (value: Json | undefined): boolean => value !== undefined && addresses.includes(value);
  const spec = { ...objectAt(service, "spec") };
  spec.ports = listAt(spec, "ports").map((port) =>
    isObject(port) && isTaken(port.nodePort) ? { ...port, nodePort: undefined } : port,
  );
  if ([spec.clusterIP, ...listAt(spec, "clusterIPs")].some(isTaken)) spec.clusterIP = spec.clusterIPs = undefined;
  if (isTaken(spec.healthCheckNodePort)) spec.healthCheckNodePort = undefined;
  return { ...service, spec };
}
