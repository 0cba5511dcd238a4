// Checks the ready status of a MachineDeployment, or of a Cluster with a ClusterClass, against its MachineSets and
// other children, whose rollout may not have finished.
import { hasStatus } from "../../kube/api-error.ts";
import { CLUSTER_NAME, CORE_GROUP, isCluster } from "../../model/cluster-api.ts";
import { stringAt } from "../../model/json.ts";
import { idOf, versionOf, type KubeObject } from "../../model/object.ts";
import { clusterApi, sumsUpMachines, unfinishedRollout, unfinishedTopology } from "../../readiness/cluster-api.ts";
import { ifReadable, type Reader } from "./reader.ts";
import type { OpenWait } from "./wait.ts";

const PAUSE = 100;
const BETWEEN_LOOKS = 2000;

/** Lists the children whenever the object has a new status that says ready, and repeats that until the wait ends. */
export async function inspectMachines(reader: Reader, waits: OpenWait[]): Promise<void> {
  const { clock } = reader.client.operation;
  async function inspect(wait: OpenWait): Promise<void> {
    for (let lookedAt = 0; !wait.isSettled; await reader.pause(PAUSE)) {
      const { latest, context } = wait;
      if (!latest || !sumsUpMachines(latest) || clusterApi(latest).state !== "ready") continue;
      if (context.machines?.version === versionOf(latest) && clock.now() - lookedAt < BETWEEN_LOOKS) continue;
      lookedAt = clock.now();
      context.machines = { version: versionOf(latest), unfinished: await unfinishedIn(reader, latest) };
      wait.observe(wait.latest);
    }
  }
  await Promise.all(waits.filter(({ target }) => target.isRollout && target.id.group === CORE_GROUP).map(inspect));
}

/** A kind that may not be read, or is not served, leaves the verdict to the object's own status. */
async function unfinishedIn(reader: Reader, object: KubeObject): Promise<string | undefined> {
  const id = idOf(object);
  const version = object.apiVersion.slice(CORE_GROUP.length + 1);
  const clusterName = isCluster(id) ? id.name : stringAt(object, "spec", "clusterName");
  const query = { labelSelector: `${CLUSTER_NAME}=${clusterName}` };
  async function list(kind: string, group = CORE_GROUP): Promise<KubeObject[]> {
    const resource = { apiVersion: `${group}/${version}`, kind, plural: `${kind.toLowerCase()}s` };
    return (await reader.list(resource, id.namespace, { query }).catch(noneIfDenied))?.items ?? [];
  }
  const look = async (): Promise<{ unfinished: string | undefined }> => {
    if (!isCluster(id)) return { unfinished: unfinishedRollout(object, await list("MachineSet")) };
    const parts = await Promise.all([
      list("KubeadmControlPlane", `controlplane.${CORE_GROUP}`),
      list("MachineDeployment"),
    ]);
    return { unfinished: unfinishedTopology(parts.flat(), await list("MachineSet")) };
  };
  return ((await ifReadable(look())) ?? { unfinished: "its MachineSets could not be read" }).unfinished;
}

function noneIfDenied(error: unknown): undefined {
  if (hasStatus(error, 403, 404)) return undefined;
  throw error;
}
