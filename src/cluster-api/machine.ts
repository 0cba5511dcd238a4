// What the contract asks of a BridgeMachine: to wait for its cluster and bootstrap data, and to give a providerID.
import { isUtf8 } from "node:buffer";
import { gzipSync } from "node:zlib";
import { getObject, putObject } from "../kube/objects.ts";
import { at, equal, listAt, objectAt, stringAt, type JsonObject } from "../model/json.ts";
import { SECRETS } from "../model/kinds.ts";
import { idOf, type KubeObject } from "../model/object.ts";
import { NotReady, Stalled } from "../operator/errors.ts";
import { isOwnedBy, isSame, ownedMetadata, type Parent } from "./children.ts";
import { bootstrapSecretName, BRIDGE_CLUSTERS, BRIDGE_MACHINES, CHILDREN_ANNOTATION, MACHINES } from "./names.ts";
import { invalid, textOf, type BootstrapForm, type PlaceholderScope } from "./placeholders.ts";
import { ownerName, type Role } from "./reconcile.ts";
import { usesBootstrapData, wantedChildren } from "./resources.ts";
import { setInSpec, syncChildren } from "./sync.ts";

export const MACHINE_ROLE: Role = {
  kind: BRIDGE_MACHINES,
  owner: MACHINES,

  async provision(parent, cluster, known, facts) {
    const { client, object, clusterName } = parent;
    const { namespace } = idOf(object);
    const name = ownerName(object, MACHINES) ?? "";
    const machine = await getObject(client, MACHINES, { namespace, name });
    if (!machine) throw new NotReady("WaitingForOwner", { message: `The Machine ${name} does not exist.` });
    const isProvisioned = Boolean(stringAt(object, "spec", "providerID"));
    if (isProvisioned && known.length === 0)
      throw new Stalled("RecordMissing", {
        message: `It has a providerID, but no annotation ${CHILDREN_ANNOTATION} that lists its resources.`,
        next: "Restore it with its annotations. A new machine must have no spec.providerID.",
      });
    // A provisioned machine keeps its children as they are, whatever becomes of its spec, its Machine or its cluster.
    const isUnchanging = isProvisioned && known.every(({ live }) => live);
    if (!isUnchanging && at(cluster, "status", "initialization", "infrastructureProvisioned") !== true)
      throw new NotReady("WaitingForCluster", {
        message: `The infrastructure of the Cluster ${clusterName} is not provisioned yet.`,
      });

    const scope: PlaceholderScope = {
      owner: object,
      clusterName,
      machine: { object: machine, ...(await infrastructureOf(parent, cluster)) },
    };
    const fromSpec = isUnchanging ? [] : wantedChildren(scope);
    const wanted = !isProvisioned
      ? fromSpec
      : known.flatMap((child) =>
          child.live ? { ...child, spec: objectAt(child.live, "spec") } : fromSpec.filter((one) => isSame(one, child)),
        );
    if (!isProvisioned) requireDataSecret(machine);
    if (wanted.some(({ spec }) => usesBootstrapData(spec))) await copyBootstrapData(parent, machine);

    const outputs = await syncChildren(parent, scope, wanted, known);
    const addresses = listAt(outputs, "addresses")
      .map((one) => ({ type: at(one, "type"), address: textOf(at(one, "address") ?? null) }))
      .filter(({ address }) => address !== "");
    facts.addresses = addresses.length > 0 ? addresses : undefined;
    if (isProvisioned) return;
    const providerID = textOf(outputs.providerID ?? null);
    if (providerID === "")
      throw invalid("spec.outputs.providerID comes out empty.", "Refer to attributes that have values.");
    await setInSpec(parent, { providerID });
  },
};

/** The Cluster's BridgeCluster, if that is its kind of infrastructure, and its failure domains. */
async function infrastructureOf(
  { client }: Parent,
  cluster: KubeObject,
): Promise<Omit<NonNullable<PlaceholderScope["machine"]>, "object">> {
  const [kind, name = ""] = ["kind", "name"].map((field) => stringAt(cluster, "spec", "infrastructureRef", field));
  const place = { namespace: idOf(cluster).namespace, name };
  const infrastructure = kind === BRIDGE_CLUSTERS.kind ? await getObject(client, BRIDGE_CLUSTERS, place) : undefined;
  return { infrastructure, failureDomains: listAt(infrastructure ?? cluster, "status", "failureDomains") };
}

/** The name of the Secret with the Machine's bootstrap data. Throws until there is one. */
function requireDataSecret(machine: KubeObject): string {
  const name = stringAt(machine, "spec", "bootstrap", "dataSecretName");
  if (name !== undefined) return name;
  throw new NotReady("WaitingForBootstrapData", {
    message: `The Machine ${machine.metadata.name} has no bootstrap data yet.`,
  });
}

/** Writes each form of the bootstrap data, once, to a Secret that the machine's resources refer to. */
async function copyBootstrapData(parent: Parent, machine: KubeObject): Promise<void> {
  const { client, object } = parent;
  const place = { namespace: idOf(object).namespace, name: bootstrapSecretName(object) };
  const live = await getObject(client, SECRETS, place);
  if (live && !isOwnedBy(live, object))
    throw new Stalled("NameTaken", {
      message: `The Secret ${place.name} exists, and is not this object's.`,
      next: "Delete or rename it.",
    });
  const metadata = ownedMetadata(parent, place.name, live);
  if (live && equal(live.metadata, metadata)) return;
  const data = live?.data ?? (await bootstrapForms(parent, machine));
  client.operation.redactor.add(data);
  await putObject(client, SECRETS, { apiVersion: "v1", kind: "Secret", ...live, metadata, data });
}

async function bootstrapForms({ client }: Parent, machine: KubeObject): Promise<JsonObject> {
  const name = requireDataSecret(machine);
  const source = await getObject(client, SECRETS, { namespace: idOf(machine).namespace, name });
  const encoded = stringAt(source, "data", "value");
  if (encoded === undefined)
    throw new NotReady("WaitingForBootstrapData", {
      message: `The Secret ${name} ${source ? "has no key value" : "does not exist"}.`,
    });
  const bytes = Buffer.from(encoded, "base64");
  const asData = (text: string): string => Buffer.from(text).toString("base64");
  const forms: Record<BootstrapForm, string | undefined> = {
    // Terraform has no binary strings.
    bootstrapData: isUtf8(bytes) ? encoded : undefined,
    bootstrapDataBase64: asData(encoded),
    bootstrapDataGzipBase64: asData(gzipSync(bytes).toString("base64")),
  };
  return forms;
}
