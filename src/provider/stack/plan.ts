// PlanResourceChange for a create or an update. Terraform plans twice: during `terraform plan`, and again just before
// it applies. The second plan must repeat every value that the first one knew.
import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { isOtherCluster } from "../../engine/identify.ts";
import { started } from "../../engine/run.ts";
import { Failure } from "../../model/errors.ts";
import { REPLACE } from "../../model/marks.ts";
import { annotationOf } from "../../model/object.ts";
import { checkedStack } from "../../model/stack.ts";
import { GOOGLE_TOKEN_PREFIX, tokenExpiry } from "../../sources/tfstate/clouds.ts";
import {
  Dynamic,
  isTfObject,
  isUnknown,
  isWhollyKnown,
  UNKNOWN,
  type TfObject,
  type TfValue,
} from "../../tfplugin/values.ts";
import { chartArgument, clusterArgument } from "../arguments.ts";
import { runCall, stackIn, withNote, type CallResult, type ProviderCall } from "../call.ts";
import { clusterArgumentsOf, identifyAndObserve, operationFor } from "../connection.ts";
import { textIn, undecidedVariables, withoutWriteOnly } from "../inputs.ts";
import type { ProviderProcess } from "../provider.ts";
import { filesDigest, hasChart, render, type RenderedStack } from "../render.ts";
import { STACK } from "../schema.ts";
import type { CallResponse, StackChange } from "../state.ts";
import { cannotList } from "./notes.ts";
import { objectsIn } from "./objects.ts";
import { plannedChartAttributes, type PlannedChart } from "./planned-chart.ts";
import { desiredOf, type DesiredStack } from "./planned-objects.ts";
import { preview, repeatPreview } from "./preview.ts";
import { expectedToStay, hasAllValues, plannedValues, valuesHaveChanged } from "./values.ts";

const BLOCKS_DESTROY = "terraform destroy makes this plan first. To destroy the stack regardless, add -refresh=false.";

/** Plans a create, or an update in place. No change of an input forces a replacement. */
export function planStack(provider: ProviderProcess, change: StackChange): Promise<CallResponse> {
  const { prior, config } = change;
  // A destroy makes this plan only along with a refresh. The plan just before an apply follows none.
  const mayBlockDestroy = prior !== null && provider.refreshed.has(textIn(prior, "id") ?? "");
  return runCall(provider, { about: config, failed: "cannot be applied", unchanged: { state: prior } }, (call) =>
    mayBlockDestroy ? withNote(plan(call, change), BLOCKS_DESTROY) : plan(call, change),
  );
}

async function plan(call: ProviderCall, change: StackChange): Promise<CallResult> {
  const { provider } = call;
  const { prior, config, privateData } = change;
  if (prior) refuseRename(prior, config);
  const stack = stackIn(prior ?? config);
  checkedStack({ name: stack.name || "unknown", namespace: stack.namespace || "unknown" });
  operationFor(call, config);
  const given = clusterArgumentsOf(provider, config);
  const hasMoved = prior !== null && !isDeepStrictEqual(given, clusterArgumentsOf(provider, prior));
  // A plan is known to be the first only if this process also ran the refresh. Any other may be the second, which must
  // repeat the first.
  const isFirstPlan = provider.refreshed.has(textIn(prior, "id") ?? "");
  const isSecondPlan = privateData.refreshed !== undefined && !isFirstPlan;
  // The second plan does not contact the cluster in two cases. For an update whose connection was unknown, the cluster
  // may be new, and only the apply waits for it. Under -replace, the create gets the private data of the update that was
  // planned just before it.
  const asksNothing = prior
    ? isSecondPlan && privateData.refreshed === null && !hasMoved
    : privateData.version !== undefined;

  // The first requests and the slow digest run in the background while the manifests are rendered and compared.
  const asking = given && !asksNothing ? started(identifyAndObserve(call, given, config)) : undefined;
  const rendered = await render(call, config);
  let digesting: Promise<TfValue> | undefined;
  const digest = (): Promise<TfValue> => (digesting ??= started(checkedFilesDigest(config, rendered)));
  if (!isFirstPlan) void digest();
  const desired = desiredStackOf(call, change, rendered);
  // An unknown `chart` may turn out null, and then the namespace is listed.
  const mayListNamespace = !hasChart(prior) && config.create_namespace === true && isUnknown(chartArgument(config));
  const isWhole =
    rendered.gaps.length === 0 && stack.namespace !== "" && isWhollyKnown(config.create_namespace) && !mayListNamespace;
  const { leaving } = desired;
  if (prior && !isWhole) call.warnings.push(cannotList(leaving), ...rendered.gaps);

  const mayLoseData = consentsToLoss(config, desired, isWhole);
  const lastCluster = textIn(prior, "cluster_uid");
  const isOnOtherCluster = (identity?: string | null): boolean =>
    typeof identity !== "string" || isOtherCluster(lastCluster ?? identity, identity);
  const hasNewInputs = prior !== null && inputsDiffer(prior, withoutWriteOnly(config));
  const differs =
    !prior ||
    !isWhole ||
    !["ready", "applied"].includes(textIn(prior, "status") ?? "") ||
    hasNewInputs ||
    !hasAllValues(change) ||
    // The first plan leaves this to the engine. If that finds nothing to do, `objects` differs only in formatting,
    // which no apply would change.
    (!isFirstPlan && (hasMoved || desired.changed.size > 0 || (await digest()) !== prior.digest)) ||
    // An update's first plan has the inputs as they are written, which the prior state would not repeat.
    (!isFirstPlan && inputsDiffer(prior, withoutWriteOnly(config), { exactly: true })) ||
    (privateData.refreshed !== undefined && !hasMoved && isOnOtherCluster(privateData.refreshed));

  if (differs || desired.changed.size > 0) void digest();

  // The engine plans again when it applies. So Terraform's second plan, which follows a refresh in another process,
  // has the engine plan only if it must repeat a value that the first plan got from there.
  const canRepeat = prior !== null && isSecondPlan && !hasMoved && differs && hasAllValues(change) && !mayLoseData;
  const isListed = isWhole && stack.name !== "";
  const input = { given, answers: await asking, stack, desired: isListed ? desired : undefined, leaving, hasMoved };
  // Files that have changed since the first plan explain any other error.
  if (!isFirstPlan) await digest();
  const seen = await (asksNothing || canRepeat ? repeatPreview : preview)(call, change, input);

  const isSameCluster = prior !== null && !isOnOtherCluster(seen.identity);
  if (prior && !isSameCluster && seen.identity !== undefined) call.warnings.push(OTHER_CLUSTER);

  const isCurrent = !differs && !seen.pending && !valuesHaveChanged(change, seen.values);
  if (isSameCluster && isCurrent && (isFirstPlan || chartStays(prior, seen.chart)))
    return { state: prior, privateData };

  const planId = randomUUID();
  provider.rendered.set(planId, { ...desired, observed: isFirstPlan ? undefined : seen.observed });
  const plannedDigest = await digest();
  const stays = expectedToStay(change, desired, { digest: plannedDigest, inputsDiffer: hasNewInputs });
  const state: TfObject = {
    ...withoutWriteOnly(config),
    ...plannedValues(change, (key) => isSameCluster && stays(key), isSameCluster ? seen.settledValues : undefined),
    ...(await plannedChartAttributes(call, change, seen.chart ?? {})),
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
  const { namespace } = stackIn(prior ?? config);
  const objects = objectsIn(prior);
  // If the stack has objects and its namespace is not among them, someone else created that namespace. For a chart, the
  // preview says whether the namespace is created.
  const isEmpty = objects.size === 0 && !hasChart(prior) && !hasChart(config);
  return desiredOf(rendered, {
    namespace,
    createsNamespace: config.create_namespace === true && (isEmpty || objects.has(`Namespace/${namespace}`)),
    prior: objects,
    digests: prior ? privateData.digests : undefined,
    undecided: undecidedVariables(config),
    // Only a stored render tells which objects of an imported stack are its chart's.
    mayBeInChart: privateData.imported === true && !privateData.chartBaseline && hasChart(config),
    redactor,
  });
}

/** False if a first plan would have shown anything of the chart that the prior state does not repeat. */
function chartStays(prior: TfObject, chart: PlannedChart | undefined): boolean {
  return !chart?.changes?.length && (chart?.version ?? null) === (prior.chart_version ?? null);
}

/** True if the configuration allows, or may turn out to allow, a deletion or replacement that could lose data. Otherwise the guards refuse any. */
function consentsToLoss(config: TfObject, { manifests }: DesiredStack, isWhole: boolean): boolean {
  const isGiven = (list: TfValue | undefined): boolean => (Array.isArray(list) ? list.length > 0 : list !== null);
  const isMarked = manifests.some(({ object }) => annotationOf(object, REPLACE) !== undefined);
  return isGiven(config.allow_delete) || isGiven(config.replace) || isMarked || !isWhole;
}

async function checkedFilesDigest(config: TfObject, { files }: RenderedStack): Promise<TfValue> {
  const digest = files && (await filesDigest(files));
  if (digest === undefined || (textIn(config, "expect_digest") ?? digest) === digest) return digest ?? UNKNOWN;
  throw new Failure({
    message: "The manifests have changed since the plan was made.",
    next: "Nothing was changed. Plan again.",
  });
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

/** With `exactly`, inputs differ even if they mean the same: in the form of a migrated state, or with a newer token. */
export function inputsDiffer(prior: TfObject, config: TfObject, { exactly = false } = {}): boolean {
  const comparable = (state: TfObject, name: string): TfValue | undefined => {
    const value = state[name] instanceof Dynamic && state[name].value === null ? null : state[name];
    if (exactly) return value;
    if (name === "cluster") return withoutExpiringToken(clusterArgument(state));
    return name === "chart" && prior.migrated_chart_set ? chartArgument(state) : value;
  };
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
