// Answers the planner's questions from the API server.
import type { Client } from "../../kube/client.ts";
import { listObjects } from "../../kube/objects.ts";
import { at, listAt, stringAt } from "../../model/json.ts";
import { resourcesDefinedBy } from "../../model/kinds.ts";
import { idOf, type KubeObject } from "../../model/object.ts";
import type { ServerChecks } from "../plan/server-checks.ts";
import { lossByUpdate } from "../plan/shared-crds.ts";
import type { Run } from "../run.ts";
import { ifReadable } from "../wait/reader.ts";
import { dependentsOfDraft } from "./dependents.ts";
import { dryRun, dryRunReplacement } from "./dry-run.ts";
import { fetchLive } from "./fetch.ts";

export function serverChecksFor(run: Run): ServerChecks {
  const { client, stack } = run;
  return {
    dryRun: (request) => dryRun(client, stack, request),
    dryRunCreate: (step) => dryRunReplacement(client, stack, step, { brief: true }),
    read: (targets) => fetchLive(client, stack, targets),
    objectsOf: (crd) => objectsOf(client, crd),
    dependents: (draft) => dependentsOfDraft(run, draft),
  };
}

/** False, with a warning, if taking a CRD back to an earlier definition would drop a stored version or field. */
export async function mayRollBackCrd(run: Run, earlier: KubeObject, live: KubeObject): Promise<boolean> {
  const loss = await lossByUpdate(earlier, live, serverChecksFor(run));
  if (loss)
    run.operation.emit({ type: "warning", object: idOf(live), text: `It is not rolled back, because ${loss}.` });
  return loss === undefined;
}

/**
 * Lists a CRD's objects in its storage version, since another version may lack some fields. Undefined if the list
 * fails.
 */
async function objectsOf(client: Client, crd: KubeObject): Promise<KubeObject[] | undefined> {
  const storage = stringAt(
    listAt(crd, "spec", "versions").find((version) => at(version, "storage") === true),
    "name",
  );
  const served = resourcesDefinedBy(crd);
  const resource = served.find(({ apiVersion }) => apiVersion.endsWith(`/${storage}`)) ?? served[0];
  return resource && (await ifReadable(listObjects(client, resource, "", { brief: true })))?.items;
}
