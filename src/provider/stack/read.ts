// ReadResource: the refresh of a stack.
import { randomBytes } from "node:crypto";
import type { RefreshReport } from "../../engine/refresh.ts";
import { started } from "../../engine/run.ts";
import type { FlatField } from "../../merge/flatten.ts";
import { isOmitted } from "../../merge/placeholders.ts";
import type { ClusterView } from "../../model/cluster-view.ts";
import { Failure } from "../../model/errors.ts";
import { EXISTS } from "../../model/result.ts";
import { MASK } from "../../redact/redactor.ts";
import type { TfObject } from "../../tfplugin/values.ts";
import { runCall, stackIn, type CallResult, type ProviderCall } from "../call.ts";
import { clusterArgumentsOf, clusterFor, hasOwnCluster, identify, operationFor } from "../connection.ts";
import { readOptionsOf, readsOf, textIn } from "../inputs.ts";
import type { ProviderProcess } from "../provider.ts";
import { hasChart } from "../render.ts";
import type { CallResponse, PrivateData } from "../state.ts";
import { capabilitiesOf, readInstalledChart, type InstalledChart } from "./chart-baseline.ts";
import {
  CONTENT,
  DRIFTED,
  hiddenDigest,
  liveKeys,
  objectsIn,
  objectsValue,
  splitDigests,
  storable,
  summaryOf,
  type ObjectFields,
  type ObjectsAttribute,
} from "./objects.ts";
import { latestInRange } from "./planned-chart.ts";
import { readFromOf, refreshedValues } from "./values.ts";

/** Annotations that direct tfk8s. A patch does not write them to its target, except for `tfk8s.io/keep`. */
const DIRECTS_TFK8S = /^metadata\.annotations\["tfk8s\.io\/(?!keep")/;

/** Writes what the cluster holds into the state, so that the plan's diff shows drift. */
export function readStack(provider: ProviderProcess, state: TfObject, stored: PrivateData): Promise<CallResponse> {
  const privateData = { ...stored, chartBaseline: undefined, latestVersion: undefined };
  const unchanged = { state, privateData: { ...privateData, refreshed: undefined } };
  return runCall(provider, { about: state, failed: "cannot be read", unchanged }, async (call) => {
    const id = textIn(state, "id") ?? "";
    provider.refreshed.set(id, undefined);
    const given = clusterArgumentsOf(provider, state);
    if (!given) return { state, privateData: { ...privateData, refreshed: null } };

    const refreshing = started(
      clusterFor(call, given).then((cluster) =>
        cluster.stack(stackIn(state)).refresh(readOptionsOf(state), operationFor(call, state)),
      ),
    );
    const identified = await identify(call, given, state);
    if (identified.problems) {
      if (identified.unreachable && provider.config.forget_if_gone === true) return forgotten(call);
      if (hasOwnCluster(state) && readsOf(state).size > 0) call.warnings.push(VALUES_NOT_REFRESHED);
      // The configuration may have newer credentials than the state, or the only ones. The plan will try those.
      if (hasOwnCluster(state) || Object.keys(given.fields).length === 0) return unchanged;
      throw new Failure([...identified.problems, ...(identified.unreachable ? [IF_GONE] : [])]);
    }
    const { problems, found = [], values, readFrom, exists, observed } = await refreshing;
    if (problems.length > 0) throw new Failure(problems);
    if (privateData.imported && !exists) return { state: null };
    provider.refreshed.set(id, observed);

    const { namespace } = stackIn(state);
    const { objects, digests } = refreshedObjects(found, namespace, objectsIn(state), privateData.digests);
    const keys = [...objects.keys()];
    const byKey = liveKeys(
      found.map(({ id }) => id),
      namespace,
      new Set(keys),
    ).map((key, i) => [key, found[i] as (typeof found)[number]] as const);
    const readChart = async (): Promise<InstalledChart | undefined> => {
      const stack = (await clusterFor(call, given)).stack(stackIn(state));
      const look = async (view: ClusterView): Promise<InstalledChart | undefined> => {
        const capabilities = await capabilitiesOf(view, provider.capabilities, identified.identity);
        return readInstalledChart(view, new Map(byKey), state.status === "incomplete", capabilities);
      };
      return (await stack.inspect(look, { takeOver: [], observed }, operationFor(call, state))).found;
    };
    // An imported state does not say whether the stack has a chart.
    const [chart, latestVersion] =
      hasChart(state) || privateData.imported ? await Promise.all([readChart(), latestInRange(call, state)]) : [];
    const listed = hasChart(state) ? objectsIn(state) : objects;
    const unlisted = keys.filter((key) => !listed.has(key) || chart?.keys.has(key));
    const sources = readFromOf(readFrom, namespace, new Set(objects.keys()));
    const { outputs, unread } = refreshedValues(call, state, values);
    for (const key of unlisted) objects.delete(key);
    return {
      state: {
        ...state,
        ...outputs,
        cluster_uid: state.cluster_uid ?? identified.identity,
        data_lost: [],
        chart_version: chart?.version ?? state.chart_version ?? null,
        chart_changes: (state.chart_changes ?? null) && {},
        objects: objectsValue(objects),
      },
      privateData: {
        ...privateData,
        digests,
        unlisted,
        chartBaseline: chart?.baseline,
        latestVersion,
        readFrom: sources,
        unread,
        refreshed: identified.identity,
      },
    };
  });
}

const VALUES_NOT_REFRESHED = {
  message:
    "The connection that is stored in the state no longer works, so the refresh has not read its values. A plan reads them with the configuration's connection, but -refresh-only cannot.",
  next: "If the token expires, use exec, or move the connection to the provider block.",
};

export const IF_GONE = {
  message: "If the cluster is gone for good, set forget_if_gone in the provider block, or use state rm.",
  aside: true,
};

export function forgotten(call: ProviderCall): CallResult {
  call.warnings.push({ message: "Its cluster is gone, so it is dropped from the state. Nothing is deleted." });
  return { state: null };
}

/**
 * `objects` as the cluster has them. A state that was imported or moved has no digests yet, so they are computed from
 * the live values.
 */
export function refreshedObjects(
  found: RefreshReport["found"],
  namespace: string,
  prior: ObjectsAttribute,
  known: PrivateData["digests"],
): { objects: ObjectsAttribute; digests: PrivateData["digests"] } {
  const digests = known ?? { key: randomBytes(16).toString("base64url"), all: "" };
  const unchanged = splitDigests(digests.all);
  const ids = found.map(({ id }) => id);
  const objects: ObjectsAttribute = new Map();
  for (const [i, key] of liveKeys(ids, namespace, new Set(prior.keys())).entries()) {
    const { countsAsApplied, existsUnwanted, patched } = found[i] ?? {};
    if (countsAsApplied) {
      const applied = [...(prior.get(key) ?? [])].filter(([path]) => path !== EXISTS);
      if (prior.has(key)) objects.set(key, new Map(existsUnwanted ? [...applied, [EXISTS, DRIFTED]] : applied));
      continue;
    }
    // The engine reports drift whenever another manager wrote a hidden field. The digest shows whether the value really
    // changed.
    const fields = found[i]?.fields?.map((field) =>
      field.masked && field.drift && unchanged.has(hiddenDigest(digests.key, key, field))
        ? { ...field, drift: undefined }
        : field,
    );
    const kept = [...(prior.get(key) ?? [])].filter(([path]) => !fields || (patched && DIRECTS_TFK8S.test(path)));
    objects.set(key, new Map([...kept, ...withDrift(fields ?? [], prior.get(key))]));
    for (const field of known ? [] : (fields ?? []))
      if (field.masked) digests.all += hiddenDigest(digests.key, key, field);
  }
  return { objects, digests };
}

function withDrift(flat: FlatField[], prior: ObjectFields | undefined): ObjectFields {
  const summary = summaryOf(flat.filter(({ position }) => position.length > 0));
  if (summary !== undefined)
    return new Map([[CONTENT, flat.some(({ drift }) => drift) ? `${summary} ${DRIFTED}` : summary]]);
  const fields: ObjectFields = new Map();
  for (const { path: given, text, masked, drift } of flat) {
    const path = storable(given);
    // A large object's annotation has only a digest of a list whose items a plan shows.
    const items = isOmitted(text) ? [...(prior ?? [])].filter(([other]) => other.startsWith(`${path}[`)) : [];
    for (const item of items) fields.set(...item);
    if (items.length > 0 && !drift) continue;
    const old = prior?.get(path)?.replace(` ${DRIFTED}`, "");
    // Keep the state's text for a hidden field: only a plan knows its template, and a plan may hide more than the
    // annotation does.
    const applied = old !== undefined && (masked || old === MASK) ? old : storable(text);
    if (drift === "hidden" || (drift && drift !== "removed" && applied === MASK))
      fields.set(path, `${applied} ${DRIFTED}`.trimStart());
    else if (drift !== "removed") fields.set(path, drift ? storable(drift.text) : applied);
  }
  return fields;
}
