// The plan and the apply of a destroy, and the delete half of a replacement.
import type { StackClient } from "../../engine/cluster.ts";
import type { DestroyOptions } from "../../engine/destroy.ts";
import { isOtherCluster } from "../../engine/identify.ts";
import type { Review } from "../../engine/operation.ts";
import type { Observed } from "../../engine/run.ts";
import type { Change } from "../../model/change.ts";
import type { ClusterView } from "../../model/cluster-view.ts";
import { capped } from "../../model/collections.ts";
import { Failure, type Problem } from "../../model/errors.ts";
import { stringsAt } from "../../model/json.ts";
import { isContainer } from "../../model/kinds.ts";
import type { Manifest } from "../../model/manifest.ts";
import { nameOf } from "../../model/object.ts";
import { noteOf } from "../../model/reason-text.ts";
import type { TfObject } from "../../tfplugin/values.ts";
import { runCall, stackIn, type ProviderCall } from "../call.ts";
import {
  clusterArgumentsOf,
  clusterFor,
  hasOwnCluster,
  identify,
  identifyAndObserve,
  knownClusterArguments,
  operationFor,
  type ClusterArguments,
} from "../connection.ts";
import { jsonOf, textIn } from "../inputs.ts";
import type { ProviderProcess } from "../provider.ts";
import { chartLoader, render } from "../render.ts";
import type { CallResponse, PrivateData } from "../state.ts";
import { clustersOf } from "./conflicts.ts";
import { objectsIn } from "./objects.ts";
import { notesOn } from "./notes.ts";
import { register } from "./preview.ts";
import { forgotten, IF_GONE } from "./read.ts";

const STORED_CREDENTIALS: Problem = {
  message:
    "With cluster set, a destroy has only the credentials that are stored in the state. If they have expired, put a fresh token into the environment variable TFK8S_TOKEN.",
  aside: true,
};
const WHERE_TO_CONSENT =
  "A destroy takes allow_delete and no_hooks from the provider block, and from the resource as it was last applied.";

/**
 * Terraform lists the objects to delete from the state by itself. This runs the deletion guards, so that a refusal
 * fails the plan and not the apply.
 */
export function planDestroy(
  provider: ProviderProcess,
  state: TfObject | null,
  privateData: PrivateData,
): Promise<CallResponse> {
  const answer = { state: null, privateData: { ...privateData, destroys: true, reviewed: undefined } };
  if (!state) return Promise.resolve(answer);
  return runCall(provider, { about: state, failed: "cannot be destroyed", unchanged: answer }, async (call) => {
    const given = clusterArgumentsOf(provider, state);
    const planned = { stack: stackIn(state), id: textIn(state, "id"), destroys: true, changes: [] };
    if (!given) {
      register(provider, { ...planned, clusters: clustersOf(false, undefined) });
      return answer;
    }
    const found = await open(call, given, state);
    if (!found) return answer;
    const {
      changes,
      problems,
      owned,
      dataLost = [],
    } = await found.stack.planDestroy(
      { ...optionsOf(call, state, privateData), observed: found.observed },
      operationFor(call, state),
    );
    if (owned) register(provider, { ...planned, clusters: clustersOf(hasOwnCluster(state), found.identity), changes });
    // A chart's objects are not in `objects`, so only this warning lists them.
    const listed = objectsIn(state);
    call.warnings.push(
      ...notesOn(changes, planned.stack.namespace, { objects: listed, changed: new Set(listed.keys()) }),
    );
    if (dataLost.length > 0) call.warnings.push({ message: "This deletes the data in:", details: dataLost });
    const reviewed = [...changes.filter(mayBeDeleted).map(({ id }) => nameOf(id)), ...dataLost];
    return { state: null, privateData: { ...answer.privateData, reviewed }, problems: withConsentNote(problems) };
  });
}

/**
 * What the plan keeps, the apply must not delete. The exception is a Namespace or a CRD that is kept only for its
 * contents, since the same apply may destroy the stack that those belong to.
 */
function mayBeDeleted({ action, id, reasons }: Change): boolean {
  return action !== "keep" || (isContainer(id) && !reasons.some(({ type }) => type === "keep-mark"));
}

/**
 * Deletes the stack's objects only for a destroy. Terraform also calls this to replace a resource, after a failed
 * create, a taint or -replace, and that must delete nothing. The private data tells the two apart: in a replacement it
 * comes from the create's plan.
 */
export function deleteStack(
  provider: ProviderProcess,
  state: TfObject,
  privateData: PrivateData,
): Promise<CallResponse> {
  const unchanged = {
    state,
    privateData: { ...privateData, destroys: undefined, reviewed: undefined, creates: undefined },
  };
  return runCall(provider, { about: state, failed: "was not destroyed in full", unchanged }, async (call) => {
    const given = knownClusterArguments(provider, state);
    if (privateData.destroys) {
      const found = await open(call, given, state);
      const approve = (review: Review): false => refuseUnreviewed(review, state, privateData);
      const operation = { ...operationFor(call, state), approve };
      const report = await found?.stack.destroy(
        { ...optionsOf(call, state, privateData), observed: found.observed },
        operation,
      );
      if (report?.problems.length) throw new Failure(withConsentNote(report.problems));
      call.warnings.push(...leftInPlace(report?.changes ?? [], privateData));
    } else if (privateData.creates === undefined)
      throw new Failure({
        message: "This Terraform has not said whether the stack is destroyed or replaced, so nothing was deleted.",
        next: "Use a release that tfk8s is tested with. Or run tfk8s destroy --bypass-terraform, and remove the resource with state rm.",
      });
    else await release(call, given, state, privateData.creates);
    return { state: null };
  });
}

/**
 * Refuses a destroy that would delete something that its plan did not show. A plan that could not ask the cluster has
 * shown only the state's `objects`, and is held to those for data alone. The result consents to nothing.
 */
function refuseUnreviewed({ changes, dataLost }: Review, state: TfObject, { reviewed }: PrivateData): false {
  const shown = new Set(reviewed ?? objectsIn(state).keys());
  const deletions = reviewed ? changes().filter(({ action, incidental }) => action === "delete" && !incidental) : [];
  const unseen = [...new Set([...dataLost, ...deletions.map(({ id }) => nameOf(id))])].filter(
    (name) => !shown.has(name),
  );
  if (unseen.length === 0) return false;
  throw new Failure({
    message: "The destroy would also delete this, which its plan did not show:",
    details: capped(unseen),
    next: "Nothing was deleted. Plan again.",
  });
}

/** Warns of the objects that the plan allowed to be deleted, and that the destroy has kept. */
function leftInPlace(changes: Change[], { reviewed }: PrivateData): Problem[] {
  const allowed = new Set(reviewed);
  const details = changes
    .filter(({ action, id }) => action === "keep" && allowed.has(nameOf(id)))
    .map((change) => [nameOf(change.id), noteOf(change)].filter(Boolean).join(": "));
  return details.length > 0 ? [{ message: "The destroy has left this in place:", details: capped(details) }] : [];
}

/**
 * Gives up this resource's ownership of the stack. Problems are ignored: the cluster may be gone, and the create that
 * follows reports anything else.
 */
async function release(call: ProviderCall, given: ClusterArguments, state: TfObject, successor: string): Promise<void> {
  const stack = stackIn(state);
  const [namespace, name] = successor.split("/");
  if ((name || stack.name) !== stack.name || (namespace || stack.namespace) !== stack.namespace)
    call.warnings.push({
      message: "It is replaced by a stack of another name, and its objects stay.",
      next: "To delete them, run tfk8s destroy with the old name and namespace.",
    });
  if ((await identify(call, given, state)).problems) return;
  await (await clusterFor(call, given)).stack(stack).release(textIn(state, "id") ?? "", operationFor(call, state));
}

/**
 * Opens the stack, and checks that this is the cluster that it was applied to. Undefined if that cluster is gone and
 * `forget_if_gone` is set.
 */
async function open(
  call: ProviderCall,
  given: ClusterArguments,
  state: TfObject,
): Promise<{ stack: StackClient; identity: string; observed?: Observed } | undefined> {
  const found = await identifyAndObserve(call, given, state);
  const { identity } = found;
  const isOnOtherCluster = identity !== undefined && isOtherCluster(textIn(state, "cluster_uid") ?? identity, identity);
  const isGone = found.problems ? found.unreachable : isOnOtherCluster;
  if (isGone && call.provider.config.forget_if_gone === true) return void forgotten(call);
  if (found.problems)
    throw new Failure([
      ...found.problems,
      ...(hasOwnCluster(state) ? [STORED_CREDENTIALS] : []),
      ...(isGone ? [IF_GONE] : []),
    ]);
  if (!isOnOtherCluster)
    return {
      stack: (await clusterFor(call, given)).stack(stackIn(state)),
      identity: found.identity,
      observed: found.observed,
    };
  const message = "This is another cluster than the one that the stack was applied to, so nothing is deleted.";
  throw new Failure([{ message, next: "Point the connection back at that one." }, IF_GONE]);
}

function optionsOf(call: ProviderCall, state: TfObject, { imported }: PrivateData): DestroyOptions {
  const { provider } = call;
  const allowDelete = [provider.config, state].flatMap(({ allow_delete }) => stringsAt(jsonOf(allow_delete)));
  const hooks = ![provider.config, state].some(({ no_hooks }) => no_hooks === true);
  return {
    objects: [],
    allowDelete,
    hooks,
    render: (view) => lastManifests(call, state, view),
    owner: { id: textIn(state, "id") ?? "", isImported: imported },
  };
}

function withConsentNote(problems: Problem[]): Problem[] {
  return problems.some(
    ({ remedy, next }) =>
      remedy ?? [next ?? []].flat().some((part) => typeof part !== "string" && part.option === "no-hooks"),
  )
    ? [...problems, { message: WHERE_TO_CONSENT, aside: true }]
    : problems;
}

/**
 * Renders the manifests from the inputs in the state. If the files are gone it returns none, and the engine reports the
 * values that it lacks.
 */
async function lastManifests(call: ProviderCall, state: TfObject, view: ClusterView): Promise<Manifest[]> {
  try {
    const { manifests } = await render(call, state);
    return (await (await chartLoader(call, state, { purpose: "apply" }))?.load(manifests, view)) ?? manifests;
  } catch (error) {
    if (error instanceof Failure) return [];
    throw error;
  }
}
