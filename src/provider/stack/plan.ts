// PlanResourceChange for a create or an update. Terraform plans twice: during `terraform plan`, and again just before
// it applies. The second plan must repeat every value that the first one knew.
import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { isOtherCluster } from "../../engine/identify.ts";
import { capped } from "../../model/collections.ts";
import { Failure, type Problem } from "../../model/errors.ts";
import { REPLACE } from "../../model/marks.ts";
import { annotationOf } from "../../model/object.ts";
import { checkedStack } from "../../model/stack.ts";
import { GOOGLE_TOKEN_PREFIX, tokenExpiry } from "../../sources/tfstate/clouds.ts";
import { isTfObject, isWhollyKnown, UNKNOWN, type TfObject, type TfValue } from "../../tfplugin/values.ts";
import { runCall, stackIn, withNote, type CallResult, type ProviderCall } from "../call.ts";
import { clusterArgumentsOf, operationFor } from "../connection.ts";
import { textIn, VARIABLES, withoutWriteOnly } from "../inputs.ts";
import type { ProviderProcess } from "../provider.ts";
import { filesDigest, render, type RenderedStack } from "../render.ts";
import { STACK } from "../schema.ts";
import type { CallResponse, StackChange } from "../state.ts";
import { objectsIn } from "./objects.ts";
import { desiredOf, type DesiredStack } from "./planned-objects.ts";
import { preview, type ClusterPreview } from "./preview.ts";
import { expectedToStay, hasAllValues, plannedValues, valuesHaveChanged } from "./values.ts";

const BLOCKS_DESTROY = "terraform destroy makes this plan first. To destroy the stack regardless, add -refresh=false.";

/** Plans a create, or an update in place. No change of an input forces a replacement. */
export function planStack(provider: ProviderProcess, change: StackChange): Promise<CallResponse> {
  const { prior, config } = change;
  return runCall(provider, { about: config, failed: "cannot be applied", unchanged: { state: prior } }, (call) =>
    prior ? withNote(plan(call, change), BLOCKS_DESTROY) : plan(call, change),
  );
}

async function plan(call: ProviderCall, change: StackChange): Promise<CallResult> {
  const { provider } = call;
  const { prior, config, privateData } = change;
  if (prior) refuseRename(prior, config);
  const stack = stackIn(prior ?? config);
  checkedStack({ name: stack.name || "unknown", namespace: stack.namespace || "unknown" });
  operationFor(call, config);
  const rendered = await render(call, config);
  const desired = desiredStackOf(call, change, rendered);
  const isWhole = rendered.gaps.length === 0 && stack.namespace !== "" && isWhollyKnown(config.create_namespace);
  const leaving = [...desired.changed].filter((key) => !desired.objects.has(key));
  if (prior && !isWhole) call.warnings.push(cannotList(leaving), ...rendered.gaps);

  const given = clusterArgumentsOf(provider, config);
  const hasMoved = prior !== null && !isDeepStrictEqual(given, clusterArgumentsOf(provider, prior));
  const mayLoseData = consentsToLoss(config, desired);
  const lastCluster = textIn(prior, "cluster_uid");
  const isOnOtherCluster = (identity?: string | null): boolean =>
    typeof identity !== "string" || isOtherCluster(lastCluster ?? identity, identity);
  // A plan is known to be the first only if this process also ran the refresh. Any other may be the second, which must
  // repeat the first.
  const isFirstPlan = provider.refreshed.has(textIn(prior, "id") ?? "");
  const digest = isFirstPlan ? undefined : await checkedFilesDigest(config, rendered);
  const hasNewInputs = prior !== null && inputsDiffer(prior, withoutWriteOnly(config));
  const differs =
    !prior ||
    !isWhole ||
    !["ready", "applied"].includes(textIn(prior, "status") ?? "") ||
    hasNewInputs ||
    !hasAllValues(change) ||
    // The first plan leaves this to the engine. If that finds nothing to do, `objects` differs only in formatting,
    // which no apply would change.
    (!isFirstPlan && (hasMoved || desired.changed.size > 0 || digest !== prior.digest)) ||
    (privateData.refreshed !== undefined && !hasMoved && isOnOtherCluster(privateData.refreshed));

  // The engine plans again when it applies. So Terraform's second plan, which follows a refresh in another process,
  // asks the cluster only if it must repeat a value that the first plan got from there.
  const isSecondPlan = privateData.refreshed !== undefined && !isFirstPlan;
  const canRepeat = privateData.refreshed === null || (differs && hasAllValues(change) && !mayLoseData);
  // With -replace, the plan of a create follows that of an update, and gets its private data.
  const isRepeat = prior ? isSecondPlan && canRepeat && !hasMoved : privateData.version !== undefined;
  const isListed = isWhole && stack.name !== "";
  const seen: ClusterPreview = isRepeat
    ? { identity: privateData.refreshed ?? undefined, pending: true }
    : await preview(call, change, { given, stack, desired: isListed ? desired : undefined, leaving, hasMoved });

  const isSameCluster = prior !== null && !isOnOtherCluster(seen.identity);
  if (prior && !isSameCluster && seen.identity !== undefined) call.warnings.push(OTHER_CLUSTER);

  const isCurrent = !differs && !seen.pending && !valuesHaveChanged(change, seen.values);
  if (isSameCluster && isCurrent) return { state: prior, privateData };

  const planId = randomUUID();
  provider.rendered.set(planId, { ...desired, observed: isFirstPlan ? undefined : seen.observed });
  const plannedDigest = digest ?? (await checkedFilesDigest(config, rendered));
  const stays = expectedToStay(change, desired, { digest: plannedDigest, inputsDiffer: hasNewInputs });
  const state: TfObject = {
    ...withoutWriteOnly(config),
    ...plannedValues(change, (key) => isSameCluster && stays(key), isSameCluster ? seen.settledValues : undefined),
    id: prior?.id ?? UNKNOWN,
    cluster_uid: (prior && (isSameCluster ? (lastCluster ?? seen.identity) : seen.identity)) ?? UNKNOWN,
    digest: plannedDigest,
    status: UNKNOWN,
    data_lost: mayLoseData ? ((isSameCluster ? seen.dataLost : undefined) ?? UNKNOWN) : [],
    objects: isWhole ? desired.planned : UNKNOWN,
  };
  if (!prior) return { state, privateData: { planId, creates: `${stack.namespace}/${stack.name}` } };
  return { state, privateData: { ...privateData, planId, refreshed: hasMoved ? undefined : privateData.refreshed } };
}

export function desiredStackOf(
  { redactor }: ProviderCall,
  { prior, config, privateData }: StackChange,
  rendered: RenderedStack,
): DesiredStack {
  return desiredOf(rendered, {
    namespace: stackIn(prior ?? config).namespace,
    createNamespace: config.create_namespace === true,
    prior: objectsIn(prior),
    digests: prior ? privateData.digests : undefined,
    isShowUnknown: !isWhollyKnown([config.show_vars ?? null, config.show_manifests ?? null]),
    hasUnknownVariable: !isWhollyKnown(VARIABLES.map((name) => config[name] ?? null)),
    redactor,
  });
}

/** True if the configuration allows a deletion or replacement that could lose data. Otherwise the guards refuse any. */
function consentsToLoss(config: TfObject, { manifests }: DesiredStack): boolean {
  const isGiven = (list: TfValue | undefined): boolean => (Array.isArray(list) ? list.length > 0 : list !== null);
  const isMarked = manifests.some(({ object }) => annotationOf(object, REPLACE) !== undefined);
  return isGiven(config.allow_delete) || isGiven(config.replace) || isMarked;
}

async function checkedFilesDigest(config: TfObject, { files }: RenderedStack): Promise<TfValue> {
  const digest = files && (await filesDigest(files));
  if (digest === undefined || (textIn(config, "expect_digest") ?? digest) === digest) return digest ?? UNKNOWN;
  throw new Failure({
    message: "The manifests have changed since the plan was made.",
    next: "Nothing was changed. Plan again.",
  });
}

function cannotList(leaving: string[]): Problem {
  const fate =
    leaving.length > 0
      ? "Only these may be deleted, if no manifest turns out to hold them:"
      : "None of them is deleted.";
  return {
    message: `The objects cannot be listed until apply, so the diff prints each as removed. Guards hold then. ${fate}`,
    details: capped(leaving),
    next: "To see the changes first, apply what these inputs come from with -target. Or pass the unknown values in vars, outside of loops, conditions and names.",
  };
}

const OTHER_CLUSTER = {
  message:
    "It now points at another cluster. The apply fills that one, and leaves the objects in the old one as they are.",
  next: "If that is not meant, check the connection.",
};

export function refuseRename(prior: TfObject, config: TfObject): void {
  const [old, next] = [stackIn(prior), stackIn(config)];
  if ((next.name || old.name) === old.name && (next.namespace || old.namespace) === old.namespace) return;
  throw new Failure({
    message: `The stack is ${old.name} in namespace ${old.namespace}, and its name and namespace cannot change.`,
    next: "Set them back. For a new stack beside it, add another resource. To delete every object and create it anew, destroy this one first, with -target.",
  });
}

export function inputsDiffer(prior: TfObject, config: TfObject): boolean {
  const comparable = (state: TfObject, name: string): TfValue | undefined =>
    name === "cluster" ? withoutExpiringToken(state.cluster) : state[name];
  return Object.entries(STACK.attributes).some(
    ([name, { computed, writeOnly }]) =>
      !computed && !writeOnly && !isDeepStrictEqual(comparable(prior, name), comparable(config, name)),
  );
}

/** EKS and GKE issue a new token for every plan. Comparing it would make every plan show a change. */
function withoutExpiringToken(cluster: TfValue | undefined): TfValue | undefined {
  if (!isTfObject(cluster)) return cluster;
  const token = textIn(cluster, "token");
  const expires = tokenExpiry(token) !== undefined || token?.startsWith(GOOGLE_TOKEN_PREFIX);
  return expires ? { ...cluster, token: "" } : cluster;
}
