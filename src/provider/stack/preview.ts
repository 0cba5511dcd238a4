// The part of a plan that asks the cluster, and the warnings that report what it found.
import type { ManifestLoader } from "../../engine/cluster.ts";
import { isOtherCluster } from "../../engine/identify.ts";
import type { Observed } from "../../engine/run.ts";
import { RESTART_PATH } from "../../merge/flatten.ts";
import { isOmitted } from "../../merge/placeholders.ts";
import { isPending, type Change, type FieldChange } from "../../model/change.ts";
import { capped, counted, groupBy } from "../../model/collections.ts";
import { Failure, type Problem } from "../../model/errors.ts";
import { stringifyJson, stringsAt, type Json } from "../../model/json.ts";
import { isCrd } from "../../model/kinds.ts";
import type { Manifest } from "../../model/manifest.ts";
import { groupOf, nameOf } from "../../model/object.ts";
import type { Stack } from "../../model/stack.ts";
import { sharedStart } from "../../model/text.ts";
import { holdsUnknown } from "../../model/values.ts";
import { oneLine, shorten } from "../../report/escape.ts";
import { noteOf, unverifiedText } from "../../model/reason-text.ts";
import { rollbackText } from "../../report/text.ts";
import { isWhollyKnown } from "../../tfplugin/values.ts";
import type { ProviderCall } from "../call.ts";
import { clusterFor, hasOwnCluster, identifyAndObserve, operationFor, type ClusterArguments } from "../connection.ts";
import { fieldsOf, jsonOf, readOptionsOf, textIn } from "../inputs.ts";
import type { ProviderProcess } from "../provider.ts";
import { chartLoader, hasChart, mayRenderLater } from "../render.ts";
import { requestOf } from "../request.ts";
import type { StackChange } from "../state.ts";
import { clustersOf, conflictsOf, type PlannedStack } from "./conflicts.ts";
import { CONTENT, liveKeys } from "./objects.ts";
import type { DesiredStack } from "./planned-objects.ts";

export interface ClusterPreview {
  /** Undefined if the cluster did not answer. */
  identity?: string;
  /** Whether the apply would write anything. */
  pending: boolean;
  /** The live values that `read` asks for. */
  values?: Record<string, string>;
  /** Those of `values` that the apply is not expected to change. */
  settledValues?: Record<string, string>;
  /** The claims and volumes whose data the apply would delete. Undefined if that is not known yet. */
  dataLost?: string[];
  observed?: Observed;
}

interface PreviewInput {
  given?: ClusterArguments;
  stack: Stack;
  /** Undefined unless every manifest is known. */
  desired?: DesiredStack;
  /** The keys of the state's objects that no known manifest holds. */
  leaving: string[];
  hasMoved: boolean;
}

/** The attributes that decide whether the engine refuses a plan. */
const CONSENTS = [
  "create_namespace",
  "adopt",
  "take_over",
  "replace",
  "allow_delete",
  "assume_complete",
  "strict",
  "no_hooks",
  "secrets",
  "rerender",
];

export async function preview(
  call: ProviderCall,
  { prior, config, privateData }: StackChange,
  { given, stack, desired, leaving, hasMoved }: PreviewInput,
): Promise<ClusterPreview> {
  const { provider } = call;
  const id = textIn(prior, "id");
  const { identity, problems = [], observed: early } = given ? await identifyAndObserve(call, given, config) : {};
  if (problems.length > 0) {
    if ((prior && !hasMoved) || Object.keys(given?.fields ?? {}).length === 0) throw new Failure(problems);
    const message = "This plan has not seen the cluster. That is as it should be only if the same apply makes it.";
    call.warnings.push({ message }, ...problems);
  }
  const planned: PlannedStack = { clusters: clustersOf(hasOwnCluster(config), identity), stack, id, changes: [] };
  const isKnown = CONSENTS.every((name) => isWhollyKnown(config[name]));
  const withChart = desired && (await chartLoader(call, config));
  if (!given || identity === undefined || !desired || !isKnown || !withChart) {
    const mayDelete = [...leaving, ...(privateData.unlisted ?? [])];
    register(provider, { ...planned, mayDelete, mayTake: stringsAt(jsonOf(config.take_over)) });
    return { identity, pending: true };
  }

  const isOnOtherCluster = isOtherCluster(textIn(prior, "cluster_uid") ?? identity, identity);
  const observed = hasMoved || isOnOtherCluster ? undefined : provider.refreshed.get(id ?? "");
  if (id !== undefined && observed) provider.refreshed.set(id, undefined);
  const { options } = requestOf(fieldsOf(config));
  const owner = { id: id ?? "", adopt: options.adopt, isImported: privateData.imported };
  let isRenderDeferred = false;
  const load: ManifestLoader = (cluster) =>
    withChart(desired.manifests, cluster).then(
      (manifests) => withUnverified(manifests, provider),
      (error: unknown) => {
        isRenderDeferred = mayRenderLater(error, call);
        throw error;
      },
    );
  const report = await (await clusterFor(call, given)).stack(stack).plan(
    load,
    // A create cannot show what it would prune, so it leaves pruning to the next plan. Its dry runs are only sampled,
    // since Terraform plans a create twice and the two calls look the same.
    {
      ...options,
      ...readOptionsOf(config),
      prune: prior !== null,
      sampled: !prior,
      tentative: true,
      owner,
      observed: observed ?? early,
    },
    operationFor(call, config),
  );
  const { changes, ownerConflict, writes = true, values, settledValues, dataLost } = report;
  // If the owner is a resource of this same state, the stack is being replaced. The plan of a create cannot always
  // tell, so it only warns, and its apply refuses.
  const isOwn = provider.refreshed.has(report.owner ?? "");
  register(provider, { ...planned, changes });
  if (isRenderDeferred) {
    const message = "The chart cannot be rendered yet. The apply fails unless something first makes what it lacks.";
    call.warnings.push({ message }, ...report.problems);
    return { identity, pending: true };
  }
  if (ownerConflict && (prior || report.owner === undefined)) throw new Failure(ownerConflict);
  if (ownerConflict && !isOwn) call.warnings.push(ownerConflict);
  if (report.problems.length > 0) throw new Failure(report.problems);
  if (report.lastRollback && changes.some(isPending))
    call.warnings.push({ message: rollbackText(report.lastRollback) });
  call.warnings.push(...notesOn(changes, stack.namespace, desired));
  const hasUnknown = hasChart(config) || desired.manifests.some(({ object }) => holdsUnknown(object));
  return {
    identity,
    pending: writes || changes.some(isPending),
    values,
    settledValues,
    observed: report.observed,
    dataLost: hasUnknown ? undefined : dataLost,
  };
}

/** Records a stack's plan. Throws if it conflicts with the plan of another resource. */
export function register({ planned }: ProviderProcess, stack: PlannedStack): void {
  if (stack.stack.name === "") return;
  const conflicts = conflictsOf(stack, planned);
  planned.push(stack);
  if (conflicts.length > 0) throw new Failure(conflicts);
}

/**
 * Marks the manifests that a dry run cannot check: those with a placeholder, and those whose CRD an earlier stack is
 * about to change.
 */
function withUnverified(manifests: Manifest[], { planned }: ProviderProcess): Manifest[] {
  const crds = planned.flatMap(({ changes }) => changes.filter((change) => isCrd(change.id) && isPending(change)));
  const groups = new Set(crds.map(({ id }) => id.name.replace(/^[^.]*\./, "")));
  return manifests.map((manifest) => {
    if (holdsUnknown(manifest.object)) return { ...manifest, unverified: { type: "unknown-values" } };
    if (!groups.has(groupOf(manifest.object.apiVersion))) return manifest;
    return { ...manifest, unverified: { type: "crd-changes-in-other-stack" } };
  });
}

const MOST_OBJECTS = 50;
const MOST_FIELDS = 10;
const LONGEST_VALUE = 200;

/** Warnings for what the engine's plan found and the diff of `objects` cannot show. */
export function notesOn(
  changes: Change[],
  namespace: string,
  desired?: Pick<DesiredStack, "objects" | "changed">,
): Problem[] {
  const ids = changes.map(({ id }) => id);
  const keys = liveKeys(ids, namespace, new Set([...(desired?.objects.keys() ?? []), ...(desired?.changed ?? [])]));
  const listed = changes.flatMap((change, i) => {
    const { action } = change;
    const fields = (change.fields ?? []).filter(({ path }) => path !== RESTART_PATH);
    const restarts = action === "update" && fields.length < (change.fields?.length ?? 0);
    const note = noteOf(change) ?? (restarts ? "restart-on restarts its Pods" : undefined);
    const entry = desired?.objects.get(keys[i] ?? "");
    const isShown = desired?.changed.has(keys[i] ?? "") ?? true;
    const isSummary = entry?.has(CONTENT) === true || [...(entry?.values() ?? [])].some(isOmitted);
    const showsFields = !isShown || isSummary || action === "adopt";
    const isPlain =
      action === "update" ? !showsFields : (action === "create" || action === "delete") && isShown && !note;
    if (action === "unchanged" || (isPlain && !restarts && !change.takesClaims)) return [];
    const lines = showsFields && change.unverified?.type !== "unknown-values" ? fields.map(fieldLine) : [];
    return [
      [
        `${action} ${nameOf(change.id)}${note ? ` (${note})` : ""}`,
        ...capped(lines, MOST_FIELDS).map((line) => `  ${line}`),
      ],
    ];
  });
  const rest = listed.length > MOST_OBJECTS ? [`and ${listed.length - MOST_OBJECTS} more`] : [];
  const details = [...listed.slice(0, MOST_OBJECTS).flat(), ...rest];
  // An unknown value needs no warning, since the diff shows it.
  const unverified = changes.flatMap(({ id, unverified }) =>
    unverified && unverified.type !== "unknown-values" ? { id, reason: unverifiedText(unverified) } : [],
  );
  return [
    ...(details.length > 0 ? [{ message: "The diff cannot show all of this:", details }] : []),
    ...[...groupBy(unverified, ({ reason }) => reason)].map(([reason, some]) => ({
      message: `The server has not checked ${counted(some.length, "object")}: ${reason}.`,
      details: capped(
        some.map(({ id }) => nameOf(id)),
        MOST_FIELDS,
      ),
    })),
  ];
}

/** Long values tend to start alike, so each is shown from just before they differ. */
function fieldLine({ path, before, after, drift }: FieldChange): string {
  const [from, to] = [valueText(before), valueText(after)];
  const same = Math.max(from.length, to.length) > LONGEST_VALUE ? sharedStart(from, to) : 0;
  const start = Math.max(same - LONGEST_VALUE / 4, 0);
  const cut = (text: string): string => (start > 0 ? "..." : "") + shorten(text.slice(start), LONGEST_VALUE);
  return oneLine(`${path}: ${cut(from)} -> ${cut(to)}${drift ? " (drift)" : ""}`);
}

function valueText(value: Json | undefined): string {
  return value === undefined ? "(none)" : typeof value === "string" ? value : stringifyJson(value);
}
