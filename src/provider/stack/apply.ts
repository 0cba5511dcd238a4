// ApplyResourceChange for a create or an update.
import { randomUUID } from "node:crypto";
import { isOtherCluster } from "../../engine/identify.ts";
import type { Review } from "../../engine/operation.ts";
import type { ClusterView } from "../../model/cluster-view.ts";
import { capped } from "../../model/collections.ts";
import { Failure } from "../../model/errors.ts";
import type { Manifest } from "../../model/manifest.ts";
import { groupKind, nameOf } from "../../model/object.ts";
import { isTfObject, isUnknown, type TfObject } from "../../tfplugin/values.ts";
import { runCall, stackIn } from "../call.ts";
import { clusterFor, identify, knownClusterArguments, operationFor } from "../connection.ts";
import { fieldsOf, readOptionsOf, textIn } from "../inputs.ts";
import type { ProviderProcess } from "../provider.ts";
import { render } from "../render.ts";
import { requestOf } from "../request.ts";
import type { CallResponse, StackChange } from "../state.ts";
import { liveKeys, objectsIn, objectsValue } from "./objects.ts";
import { desiredStackOf } from "./plan.ts";
import { baselineOf, checkAgainstPlan, stackLoader } from "./planned-chart.ts";
import { OTHER_CLUSTER_THAN_PLANNED } from "./preview.ts";
import { appliedValues, readFromOf } from "./values.ts";

const PLAN_AGAIN = "Nothing was changed. Plan again.";

export function applyStack(provider: ProviderProcess, change: StackChange, planned: TfObject): Promise<CallResponse> {
  const { prior, config, privateData } = change;
  const { planId = "", digests, imported, readFrom, unread } = privateData;
  const unchanged = { state: prior, privateData: { digests, imported, readFrom, unread } };
  return runCall(provider, { about: config, failed: "was not applied in full", unchanged }, async (call) => {
    const rendered = provider.rendered.get(planId);
    const { redactor, ...desired } = rendered ?? desiredStackOf(call, change, await render(call, config));
    const observed = rendered?.observed;
    provider.rendered.delete(planId);
    call.redactor.include(redactor);
    const stack = stackIn(config);
    const given = knownClusterArguments(provider, config);
    const expected = textIn(planned, "cluster_uid");
    const id = textIn(prior, "id") ?? randomUUID();
    const { options } = requestOf(fieldsOf(config));

    const baseline = isTfObject(planned.chart_changes) ? baselineOf(change) : undefined;
    const loadStack = await stackLoader(call, change, desired, { baseline, purpose: "apply" });
    if (!loadStack) throw new Error("The chart is unknown during apply.");

    let version: string | undefined;
    const load = async (view: ClusterView): Promise<Manifest[]> => {
      if (expected !== undefined) {
        const { identity, problems } = await identify(call, given, config);
        if (problems) throw new Failure(problems);
        if (isOtherCluster(expected, identity)) throw new Failure(OTHER_CLUSTER_THAN_PLANNED);
      }
      const { manifests, chart } = await loadStack(view);
      checkAgainstPlan(call, planned, chart);
      version = chart.version;
      return manifests;
    };
    // Without a refresh, the state may lack objects that the plan saw, so the check is skipped.
    const approve = (review: Review): boolean =>
      typeof privateData.refreshed === "string" &&
      refuseUnplanned(review, stack.namespace, new Set([...objectsIn(prior).keys(), ...(privateData.unlisted ?? [])]));
    const cluster = await clusterFor(call, given, { mayBeNew: expected === undefined && !observed });
    const report = await cluster.stack(stack).apply(
      load,
      {
        ...options,
        ...readOptionsOf(config),
        prune: prior !== null,
        observed,
        owner: { id, adopt: options.adopt, isImported: imported, isNew: !prior },
      },
      { ...operationFor(call, config), approve },
    );
    const { problems, values, began, notes } = report;
    if (!began) return { ...unchanged, problems };

    const failed = problems.length > 0;
    const state: TfObject = {
      ...planned,
      ...appliedValues(call, config, planned, values),
      id,
      cluster_uid: expected ?? (await identify(call, given, config)).identity ?? null,
      status: failed ? "incomplete" : options.wait ? "ready" : "applied",
      data_lost: Array.isArray(planned.data_lost) ? planned.data_lost : [],
      chart_version: version ?? null,
      chart_changes: isUnknown(planned.chart_changes) ? {} : (planned.chart_changes ?? null),
      objects: failed && prior ? (prior.objects ?? null) : objectsValue(desired.objects),
    };
    const remembered = {
      digests: failed && prior ? digests : desired.digests,
      readFrom: readFromOf(report.readFrom, stack.namespace, new Set(desired.objects.keys())),
    };
    return { state, privateData: remembered, problems, notes };
  });
}

/**
 * Throws if the apply would delete an object that the plan did not list. Otherwise it returns false, which approves
 * nothing.
 */
function refuseUnplanned({ changes, confirmations }: Review, namespace: string, prior: Set<string>): false {
  const deletions =
    confirmations.length > 0 ? [] : changes().filter(({ action, incidental }) => action === "delete" && !incidental);
  const ids = deletions.map(({ id }) => id);
  const keys = liveKeys(ids, namespace, prior);
  const unplanned = ids.filter(
    (id, i) => !prior.has(keys[i] ?? "") && !prior.has(nameOf({ ...id, kind: groupKind(id) })),
  );
  if (unplanned.length === 0) return false;
  throw new Failure({
    message: "The cluster has changed since the plan was made, which did not show this:",
    details: capped(unplanned.map((id) => `delete ${nameOf(id)}`)),
    next: PLAN_AGAIN,
  });
}
