// What the contract asks of a BridgeCluster: an endpoint, failure domains, and to outlast the machines.
import { listPage } from "../kube/objects.ts";
import { CLUSTER_NAME } from "../model/cluster-api.ts";
import { at, entriesOf, listAt, objectAt, stringAt, stringifyJson, type Json, type JsonObject } from "../model/json.ts";
import { idOf } from "../model/object.ts";
import { NotReady } from "../operator/errors.ts";
import { BRIDGE_CLUSTERS, BRIDGE_MACHINES, CLUSTERS, MACHINES } from "./names.ts";
import { invalid, textOf } from "./placeholders.ts";
import type { Role } from "./reconcile.ts";
import { wantedChildren } from "./resources.ts";
import { setInSpec, syncChildren } from "./sync.ts";

export const CLUSTER_ROLE: Role = {
  kind: BRIDGE_CLUSTERS,
  owner: CLUSTERS,

  async provision(parent, _cluster, known, facts) {
    const scope = { owner: parent.object, clusterName: parent.clusterName };
    const outputs = await syncChildren(parent, scope, wantedChildren(scope), known);
    const failureDomains = listAt(outputs, "failureDomains").map(withTexts);
    facts.failureDomains = failureDomains.length > 0 ? failureDomains : undefined;
    // Without one here, the Cluster or its control plane provider gives the endpoint. Cluster API copies it only once.
    if (outputs.controlPlaneEndpoint !== undefined && !stringAt(parent.object, "spec", "controlPlaneEndpoint", "host"))
      await setInSpec(parent, { controlPlaneEndpoint: endpointIn(outputs.controlPlaneEndpoint) });
  },

  async requireUnused({ client, object, clusterName }) {
    const query = { labelSelector: `${CLUSTER_NAME}=${clusterName}`, limit: "1" };
    for (const resource of [MACHINES, BRIDGE_MACHINES]) {
      const [machine] = (await listPage(client, resource, idOf(object).namespace, { query, metadataOnly: true })).items;
      if (machine)
        throw new NotReady("WaitingForMachines", {
          message: `Its resources stay until the cluster's machines are gone, such as ${machine.kind}/${machine.metadata.name}.`,
        });
    }
  },
};

function endpointIn(output: Json): JsonObject {
  const [host, port] = [stringAt(output, "host"), Number(stringAt(output, "port") ?? at(output, "port"))];
  if (host && Number.isInteger(port) && port > 0 && port < 65536) return { host, port };
  throw invalid(
    `spec.outputs.controlPlaneEndpoint comes out as ${stringifyJson(output)}, which is not a host and a port.`,
    "Refer to attributes that have such values.",
  );
}

/** An attribute may be a number, and a failure domain holds only strings. */
function withTexts(domain: Json): JsonObject {
  const attributes = entriesOf(objectAt(domain, "attributes")).map(([name, value]) => [name, textOf(value)] as const);
  const name = textOf(at(domain, "name") ?? null);
  if (name === "")
    throw invalid(
      "The name of one of spec.outputs.failureDomains comes out empty.",
      "Refer to an attribute that has a value.",
    );
  return {
    name,
    controlPlane: at(domain, "controlPlane"),
    attributes: attributes.length > 0 ? Object.fromEntries(attributes) : undefined,
  };
}
