import type { Client } from "../../kube/client.ts";
import { listObjects } from "../../kube/objects.ts";
import { at, equal, listAt, stringAt } from "../../model/json.ts";
import { isCrd, resourcesDefinedBy } from "../../model/kinds.ts";
import { idOf, keyOf, type KubeObject } from "../../model/object.ts";
import type { DesiredObject, Step } from "../../model/plan.ts";
import { heldBack } from "../plan/chart-crds.ts";
import { lossByDowngrade } from "../plan/crd-downgrade.ts";
import type { Run } from "../run.ts";
import { ifReadable } from "../wait/reader.ts";

/** False, with a warning, if taking a CRD back to an earlier definition would lose stored objects or their fields. */
export async function mayDowngrade(client: Client, earlier: KubeObject, live: KubeObject): Promise<boolean> {
  const loss = await lossByUpdate(client, earlier, live);
  if (loss) client.emit({ type: "warning", object: idOf(live), text: `It is not rolled back, because ${loss}.` });
  return loss === undefined;
}

/** New steps for those of the items that are a chart's CRDs, and whose update would lose stored objects or their fields. */
export async function heldBackAmong(
  { client, stack }: Run,
  items: DesiredObject[],
  steps: Map<string, Step>,
): Promise<Step[]> {
  // A field that the run itself takes out of an object is no loss.
  const afterRun = (object: KubeObject): KubeObject => steps.get(keyOf(idOf(object)))?.desired ?? object;
  const crds = items.filter(({ chartCrd, id }) => chartCrd && isCrd(id));
  const checks = crds.map(async (item) => {
    const { live, desired } = steps.get(item.key) ?? {};
    const loss = live && desired && (await lossByUpdate(client, desired, live, afterRun));
    return live && loss ? [heldBack(item, live, stack, loss)] : [];
  });
  return (await Promise.all(checks)).flat();
}

async function lossByUpdate(
  client: Client,
  next: KubeObject,
  live: KubeObject,
  afterRun = (object: KubeObject): KubeObject => object,
): Promise<string | undefined> {
  if (equal(at(next, "spec", "versions"), at(live, "spec", "versions"))) return undefined;
  const storage = stringAt(
    listAt(live, "spec", "versions").find((version) => at(version, "storage") === true),
    "name",
  );
  const served = resourcesDefinedBy(live);
  const resource = served.find(({ apiVersion }) => apiVersion.endsWith(`/${storage}`)) ?? served[0];
  const objects = resource && (await ifReadable(listObjects(client, resource, "", { brief: true })))?.items;
  const loss = lossByDowngrade(next, live, objects?.map(afterRun) ?? []);
  return loss ?? (objects ? undefined : "its objects cannot be listed");
}
