// The provider's four CRDs, to Cluster API's contract v1beta2:
// https://cluster-api.sigs.k8s.io/developer/providers/contracts/overview
import { CLUSTER_NAME, CORE_GROUP } from "../model/cluster-api.ts";
import type { JsonObject } from "../model/json.ts";
import { crdId, CRDS } from "../model/kinds.ts";
import type { KubeObject } from "../model/object.ts";
import type { Resource } from "../model/resource.ts";
import { VERSION } from "../operator/names.ts";
import { ANYTHING, CONDITIONS, listOf, mapOf, object, READY_COLUMNS, text } from "../operator/schema.ts";
import { BRIDGE_CLUSTER_TEMPLATES, BRIDGE_CLUSTERS, BRIDGE_MACHINE_TEMPLATES, BRIDGE_MACHINES } from "./names.ts";
import { CONTRACT } from "./names.ts";

const MOST_RESOURCES = 200;
const STRING = { type: "string" };
const asInBridge = "As in a bridged object.";
const required = (properties: JsonObject, ...names: string[]): JsonObject => object(properties, { required: names });

const RESOURCE = required(
  {
    type: text("A Terraform resource type that a bridge serves in this namespace, such as aws_instance."),
    arguments: {
      type: "object",
      description: "Its arguments, as in Terraform. A string takes an attribute of the resource lb as $(lb.arn).",
      ...ANYTHING,
    },
    dependsOn: listOf(STRING, "Resources to wait for, and to be deleted before, that no argument refers to."),
    deletionPolicy: {
      ...text("The default is Delete. Keep leaves the real resource behind."),
      enum: ["Keep", "Delete"],
    },
    replacePolicy: { ...text(asInBridge), enum: ["Ask", "Always", "Never"] },
    argumentsFrom: listOf(
      required(
        { path: STRING, secretKeyRef: required({ name: STRING, key: STRING }, "name", "key") },
        "path",
        "secretKeyRef",
      ),
      asInBridge,
    ),
    references: mapOf(
      required({ kind: STRING, name: STRING, apiVersion: STRING }, "kind", "name"),
      "Secrets, and bridged objects that belong to no cluster. As in a bridged object.",
    ),
    outputs: listOf(STRING, "Attributes to publish, for machines' resources that another bridge serves."),
    ignoreChanges: listOf(STRING, asInBridge),
    writeSecret: text(asInBridge),
    importId: text(asInBridge),
    consent: text(asInBridge),
  },
  "type",
);
const RESOURCES = {
  ...mapOf(RESOURCE, "The real resources, by name. Each becomes a bridged object."),
  maxProperties: MOST_RESOURCES,
};

const FAILURE_DOMAINS = listOf(
  required(
    { name: STRING, controlPlane: { type: "boolean" }, attributes: mapOf(STRING, "For $(failureDomain.NAME).") },
    "name",
  ),
  "The zones over which machines are spread.",
);
const ADDRESSES = listOf(
  required(
    {
      type: { ...STRING, enum: ["Hostname", "InternalIP", "ExternalIP", "InternalDNS", "ExternalDNS"] },
      address: STRING,
    },
    "type",
    "address",
  ),
  "The machine's addresses. One that turns out empty is left out.",
);
const outputs = (schema: JsonObject): JsonObject => ({
  ...schema,
  description: "What Cluster API is told once all resources are ready. Strings may refer to the resources.",
});

const CLUSTER_SPEC = object({
  resources: RESOURCES,
  outputs: outputs(
    object({
      controlPlaneEndpoint: required({ host: STRING, port: { "x-kubernetes-int-or-string": true } }, "host", "port"),
      failureDomains: FAILURE_DOMAINS,
    }),
  ),
  controlPlaneEndpoint: object(
    { host: STRING, port: { type: "integer", format: "int32" } },
    { description: "The API server's address. Unless it is given, it is set once from the outputs." },
  ),
});
const MACHINE_SPEC = required(
  {
    resources: RESOURCES,
    outputs: outputs(
      required({ providerID: text("It must equal the Node's spec.providerID."), addresses: ADDRESSES }, "providerID"),
    ),
    providerID: text("Set once from the outputs. From then on, a change to the resources has no effect."),
  },
  "resources",
  "outputs",
);

export function clusterApiCrds(): KubeObject[] {
  return [
    infrastructureCrd(BRIDGE_CLUSTERS, CLUSTER_SPEC, { failureDomains: FAILURE_DOMAINS }),
    infrastructureCrd(BRIDGE_MACHINES, MACHINE_SPEC, { addresses: ADDRESSES }),
    templateCrd(BRIDGE_CLUSTER_TEMPLATES, CLUSTER_SPEC),
    templateCrd(BRIDGE_MACHINE_TEMPLATES, MACHINE_SPEC),
  ];
}

function infrastructureCrd(resource: Resource, spec: JsonObject, facts: JsonObject): KubeObject {
  const status = object({
    observedGeneration: { type: "integer" },
    conditions: CONDITIONS,
    initialization: object({ provisioned: { type: "boolean" } }),
    ...facts,
  });
  const cluster = {
    name: "Cluster",
    type: "string",
    jsonPath: `.metadata.labels.${CLUSTER_NAME.replaceAll(".", "\\.")}`,
  };
  return crd(resource, required({ spec, status }, "spec"), {
    subresources: { status: {} },
    additionalPrinterColumns: [cluster, ...READY_COLUMNS],
  });
}

function templateCrd(resource: Resource, spec: JsonObject): KubeObject {
  const metadata = object({
    labels: mapOf(STRING, "Labels of each copy."),
    annotations: mapOf(STRING, "Their annotations."),
  });
  return crd(
    resource,
    required({ spec: required({ template: required({ metadata, spec }, "spec") }, "template") }, "spec"),
  );
}

function crd(resource: Resource, openAPIV3Schema: JsonObject, more?: JsonObject): KubeObject {
  const { group, kind, plural } = resource;
  // The first tells Cluster API which version meets its contract. clusterctl moves only kinds that have the second.
  const labels = { [`${CORE_GROUP}/${CONTRACT}`]: VERSION, "clusterctl.cluster.x-k8s.io": "" };
  return {
    apiVersion: CRDS.apiVersion,
    kind: CRDS.kind,
    metadata: { name: crdId(resource).name, labels },
    spec: {
      group,
      scope: "Namespaced",
      names: { kind, plural, singular: kind.toLowerCase(), categories: ["cluster-api"] },
      versions: [{ name: VERSION, served: true, storage: true, ...more, schema: { openAPIV3Schema } }],
    },
  };
}
