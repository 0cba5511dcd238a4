import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { isOtherCluster } from "../../engine/identify.ts";
import { capped } from "../../model/collections.ts";
import { Failure, type Problem } from "../../model/errors.ts";
import { REPLACE } from "../../model/marks.ts";
import { annotationOf } from "../../model/object.ts";
import { checkedStack } from "../../model/stack.ts";
import { isWhollyKnown, UNKNOWN, type TfObject, type TfValue } from "../../tfplugin/values.ts";
import { answering, stackIn, withNote, type Call, type CallResult } from "../call.ts";
import { hasChart } from "../chart.ts";
import { clusterArgumentsOf, operationFor } from "../connection.ts";
import { textIn, VARIABLES, withoutWriteOnly } from "../inputs.ts";
import type { Provider } from "../provider.ts";
import { outputsOf, readsOf, valueIn } from "../reads.ts";
import { filesDigest, render, type Rendered } from "../render.ts";
import type { Answer, StackChange } from "../state.ts";
import { inputsDiffer, mayChange, priorValues, refuseRename } from "./differences.ts";
import { objectsIn } from "./fields.ts";
import { desiredOf, type Desired } from "./objects.ts";
import { preview, type Preview } from "./preview.ts";

const BLOCKS_DESTROY = "terraform destroy makes this plan first. To destroy the stack regardless, add -refresh=false.";

/** Plans a create, or an update in place. Nothing that users change replaces a stack. */
export function planStack(provider: Provider, change: StackChange): Promise<Answer> {
  const { prior, config } = change;
  return answering(provider, { about: config, failed: "cannot be applied", unchanged: { state: prior } }, (call) =>
    prior ? withNote(plan(call, change), BLOCKS_DESTROY) : plan(call, change),
  );
}

async function plan(call: Call, change: StackChange): Promise<CallResult> {
  const { provider } = call;
  const { prior, config, memory } = change;
  if (prior) refuseRename(prior, config);
  const stack = stackIn(prior ?? config);
  checkedStack({ name: stack.name || "unknown", namespace: stack.namespace || "unknown" });
  operationFor(call, config);
  const rendered = await render(call, config);
  const desired = desire(call, change, rendered);
  const isWhole = rendered.gaps.length === 0 && stack.namespace !== "" && isWhollyKnown(config.create_namespace);
  const leaving = [...desired.changed].filter((key) => !desired.objects.has(key));
  if (prior && !isWhole) call.warnings.push(cannotList(leaving), ...rendered.gaps);

  const given = clusterArgumentsOf(provider, config);
  const hasMoved = prior !== null && !isDeepStrictEqual(given, clusterArgumentsOf(provider, prior));
  const known = priorValues(change, (key) => mayChange(desired, key));
  const isUnanswered = [...readsOf(config).keys()].some((name) => !known.has(name));
  const mayLoseData = consentsToLoss(config, desired);
  const lastCluster = textIn(prior, "cluster_uid");
  const isElsewhere = (identity?: string | null): boolean =>
    typeof identity !== "string" || isOtherCluster(lastCluster ?? identity, identity);
  // Only a plan that follows its own refresh is sure to be the first. A second one must repeat all that the first said.
  const isFirstPlan = provider.refreshed.has(textIn(prior, "id") ?? "");
  const digest = isFirstPlan ? undefined : await digestOf(config, rendered);
  const differs =
    !prior ||
    !isWhole ||
    !["ready", "applied"].includes(textIn(prior, "status") ?? "") ||
    inputsDiffer(prior, withoutWriteOnly(config)) ||
    // Where the engine finds nothing to do, a difference in `objects` is one of spelling, which no apply would end.
    (!isFirstPlan && (hasMoved || desired.changed.size > 0 || digest !== prior.digest)) ||
    (memory.refreshed !== undefined && !hasMoved && isElsewhere(memory.refreshed));

  // The engine's apply plans for itself. So Terraform's second plan, which follows a refresh that another process made,
  // asks the cluster only if it has to repeat something that the first learnt there.
  const isSecondPlan = memory.refreshed !== undefined && !isFirstPlan;
  const canRepeat = memory.refreshed === null || (differs && !isUnanswered && !mayLoseData);
  // With -replace, the plan of a create follows that of an update, and gets its private data.
  const isRepeat = prior ? isSecondPlan && canRepeat && !hasMoved : Object.keys(memory).length > 0;
  const isListed = isWhole && stack.name !== "";
  const seen: Preview = isRepeat
    ? { identity: memory.refreshed ?? undefined, pending: true }
    : await preview(call, change, { given, stack, desired: isListed ? desired : undefined, leaving, hasMoved });

  const staysPut = prior !== null && !isElsewhere(seen.identity);
  if (prior && !staysPut && seen.identity !== undefined) call.warnings.push(OTHER_CLUSTER);

  // A chart may change any object, whatever this plan has seen.
  const valueOf = (name: string): TfValue =>
    (staysPut && !hasChart(config) && !hasChart(prior)
      ? known.has(name)
        ? known.get(name)
        : valueIn(seen.settledValues, name)
      : undefined) ?? UNKNOWN;
  const knowsReads = isWhollyKnown([config.read ?? null, config.sensitive_read ?? null]);
  const outputs = knowsReads ? outputsOf(config, valueOf) : { values: UNKNOWN, sensitive_values: UNKNOWN };
  const valuesStay = !isUnanswered || isDeepStrictEqual({ ...prior, ...outputs }, prior);
  if (staysPut && !differs && !seen.pending && valuesStay) return { state: prior, memory };

  const ticket = randomUUID();
  provider.rendered.set(ticket, desired);
  const state: TfObject = {
    ...withoutWriteOnly(config),
    ...outputs,
    id: prior?.id ?? UNKNOWN,
    cluster_uid: (prior && (staysPut ? (lastCluster ?? seen.identity) : seen.identity)) ?? UNKNOWN,
    digest: digest ?? (await digestOf(config, rendered)),
    status: UNKNOWN,
    data_lost: mayLoseData ? ((staysPut ? seen.dataLost : undefined) ?? UNKNOWN) : [],
    objects: isWhole ? desired.planned : UNKNOWN,
  };
  if (!prior) return { state, memory: { ticket, creates: `${stack.namespace}/${stack.name}` } };
  return { state, memory: { ...memory, ticket, refreshed: hasMoved ? undefined : memory.refreshed } };
}

export function desire({ redactor }: Call, { prior, config, memory }: StackChange, rendered: Rendered): Desired {
  return desiredOf(rendered, {
    namespace: stackIn(prior ?? config).namespace,
    createNamespace: config.create_namespace === true,
    prior: objectsIn(prior),
    digests: prior ? memory.digests : undefined,
    undecided: !isWhollyKnown([config.show_vars ?? null, config.show_manifests ?? null]),
    hasUnknownVariable: !isWhollyKnown(VARIABLES.map((name) => config[name] ?? null)),
    redactor,
  });
}

/** Without such consent, a guard refuses whatever would lose data. */
function consentsToLoss(config: TfObject, { manifests }: Desired): boolean {
  const isGiven = (list: TfValue | undefined): boolean => (Array.isArray(list) ? list.length > 0 : list !== null);
  const isMarked = manifests.some(({ object }) => annotationOf(object, REPLACE) !== undefined);
  return isGiven(config.allow_delete) || isGiven(config.replace) || isMarked;
}

async function digestOf(config: TfObject, { files }: Rendered): Promise<TfValue> {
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
