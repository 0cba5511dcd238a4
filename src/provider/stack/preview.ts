// The part of a plan that asks the cluster.
import { rollbackText } from "../../report/text.ts";
import type { ManifestLoader } from "../../engine/cluster.ts";
import { isOtherCluster } from "../../engine/identify.ts";
import { isPending } from "../../model/change.ts";
import { Failure } from "../../model/errors.ts";
import { stringsAt } from "../../model/json.ts";
import { isCrd } from "../../model/kinds.ts";
import type { Manifest } from "../../model/manifest.ts";
import { groupOf } from "../../model/object.ts";
import type { Stack } from "../../model/stack.ts";
import { holdsUnknown } from "../../model/values.ts";
import { isWhollyKnown } from "../../tfplugin/values.ts";
import type { Call } from "../call.ts";
import { chartLoader, hasChart, mayRenderLater } from "../chart.ts";
import { clusterFor, hasOwnCluster, identify, operationFor, type ClusterArguments } from "../connection.ts";
import { fieldsOf, jsonOf, textIn } from "../inputs.ts";
import type { Provider } from "../provider.ts";
import { readOptionsOf } from "../reads.ts";
import { requestOf } from "../request.ts";
import type { StackChange } from "../state.ts";
import { conflictsOf, type PlannedStack } from "./conflicts.ts";
import { HOLDS_UNKNOWN, notesOn } from "./notes.ts";
import type { Desired } from "./objects.ts";

export interface Preview {
  /** Undefined if the cluster did not answer. */
  identity?: string;
  /** Whether the apply would write anything. */
  pending: boolean;
  settledValues?: Record<string, string>;
  /** Undefined if that cannot be told yet. */
  dataLost?: string[];
}

interface Subject {
  given?: ClusterArguments;
  stack: Stack;
  /** Undefined unless every manifest is known. */
  desired?: Desired;
  /** The keys of the state's objects that no known manifest holds. */
  leaving: string[];
  hasMoved: boolean;
}

/** Those that decide whether the engine refuses a plan. */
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
  call: Call,
  { prior, config, memory }: StackChange,
  { given, stack, desired, leaving, hasMoved }: Subject,
): Promise<Preview> {
  const { provider } = call;
  const id = textIn(prior, "id");
  const { identity, problems = [] } = given ? await identify(call, given, config) : {};
  if (problems.length > 0) {
    if ((prior && !hasMoved) || Object.keys(given?.fields ?? {}).length === 0) throw new Failure(problems);
    const message = "This plan has not seen the cluster. That is as it should be only if the same apply makes it.";
    call.warnings.push({ message }, ...problems);
  }
  const planned: PlannedStack = { clusters: clustersOf(hasOwnCluster(config), identity), stack, id, changes: [] };
  const isKnown = CONSENTS.every((name) => isWhollyKnown(config[name]));
  const withChart = desired && (await chartLoader(call, config));
  if (!given || identity === undefined || !desired || !isKnown || !withChart) {
    const mayDelete = [...leaving, ...(memory.unlisted ?? [])];
    register(provider, { ...planned, mayDelete, mayTake: stringsAt(jsonOf(config.take_over)) });
    return { identity, pending: true };
  }

  const isElsewhere = isOtherCluster(textIn(prior, "cluster_uid") ?? identity, identity);
  const observed = hasMoved || isElsewhere ? undefined : provider.refreshed.get(id ?? "");
  if (id !== undefined && observed) provider.refreshed.set(id, undefined);
  const { options } = requestOf(fieldsOf(config));
  const owner = { id: id ?? "", adopt: options.adopt || memory.imported };
  let isPutOff = false;
  const load: ManifestLoader = (cluster) =>
    withChart(desired.manifests, cluster).then(
      (manifests) => withUnverified(manifests, provider),
      (error: unknown) => {
        isPutOff = mayRenderLater(error, call);
        throw error;
      },
    );
  const report = await (await clusterFor(call, given)).stack(stack).plan(
    load,
    // A create cannot show what it would prune, so it leaves that to the next plan.
    // Terraform asks for a create's plan twice, and the two cannot be told apart.
    { ...options, ...readOptionsOf(config), prune: prior !== null, sampled: !prior, tentative: true, owner, observed },
    operationFor(call, config),
  );
  const { changes, ownerConflict, writes = true, settledValues, dataLost } = report;
  // A stack that this very state holds is being replaced. The plan of a create cannot always tell, so its apply refuses.
  const isOwn = provider.refreshed.has(report.owner ?? "");
  register(provider, { ...planned, changes });
  if (isPutOff) {
    const message = "The chart cannot be rendered yet. The apply fails unless something first makes what it lacks.";
    call.warnings.push({ message }, ...report.problems);
    return { identity, pending: true };
  }
  if (ownerConflict && !prior && !isOwn) call.warnings.push(ownerConflict);
  if (ownerConflict && prior) throw new Failure(ownerConflict);
  if (report.problems.length > 0) throw new Failure(report.problems);
  if (report.lastRollback && changes.some(isPending))
    call.warnings.push({ message: rollbackText(report.lastRollback) });
  call.warnings.push(...notesOn(changes, stack.namespace, desired));
  const hasUnknown = hasChart(config) || desired.manifests.some(({ object }) => holdsUnknown(object));
  return {
    identity,
    pending: writes || changes.some(isPending),
    settledValues,
    dataLost: hasUnknown ? undefined : dataLost,
  };
}

export function clustersOf(isOwn: boolean, identity: string | undefined): string[] {
  return [...(isOwn ? [] : ["provider"]), ...(identity === undefined ? [] : [identity])];
}

/** Throws if the plan conflicts with that of another resource. */
export function register({ planned }: Provider, stack: PlannedStack): void {
  if (stack.stack.name === "") return;
  const conflicts = conflictsOf(stack, planned);
  planned.push(stack);
  if (conflicts.length > 0) throw new Failure(conflicts);
}

/** The server cannot judge a placeholder, or an object whose CRD an earlier stack is about to change. */
function withUnverified(manifests: Manifest[], { planned }: Provider): Manifest[] {
  const crds = planned.flatMap(({ changes }) => changes.filter((change) => isCrd(change.id) && isPending(change)));
  const groups = new Set(crds.map(({ id }) => id.name.replace(/^[^.]*\./, "")));
  return manifests.map((manifest) => {
    if (holdsUnknown(manifest.object)) return { ...manifest, unverified: HOLDS_UNKNOWN };
    if (!groups.has(groupOf(manifest.object.apiVersion))) return manifest;
    return { ...manifest, unverified: "another stack changes a CRD of its group first" };
  });
}
