// A dry run sees the cluster as it is. This finds the rejections that the run's own writes may lift.
import { addTo, groupBy } from "../../model/collections.ts";
import { at, equal, listAt, stringAt, type Json } from "../../model/json.ts";
import { crdId, isCustom, namespaceId } from "../../model/kinds.ts";
import { keyOf, nameOf, type ObjectId } from "../../model/object.ts";
import { liveIn, type LiveStates, type Rejection, type Target } from "../../model/observation.ts";
import type { Removal, Step } from "../../model/plan.ts";
import type { Unverified } from "../../model/reason.ts";
import { findResource, type Discovery } from "../../model/resource.ts";
import { hasPods } from "../../readiness/workload-pods.ts";
import { readinessOf } from "../../readiness/rules.ts";
import type { CheckedStep } from "./dry-runs.ts";
import { addressesOf, refuseSharedAddresses } from "./node-ports.ts";
import { intercepts, waitsFor } from "./order.ts";

const ADMISSION = "admissionregistration.k8s.io";

// By the words of a built-in check's refusal: the kinds of object that the check consults.
const CONSULTED: [RegExp, string[]][] = [
  [
    / cannot \w+ resource |RBAC permissions|\.rbac\.authorization\S* "/,
    ["Role", "ClusterRole", "RoleBinding", "ClusterRoleBinding"],
  ],
  [/quota/, ["ResourceQuota", "LimitRange"]],
  [/quota.* services\.\w/, ["Service"]],
  [/pods ".*exceeded quota/, ["Pod", "Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Job"]],
  [/ per (Container|Pod|PersistentVolumeClaim)|\.resources\.requests/, ["LimitRange"]],
  [/service ?account/i, ["ServiceAccount"]],
  [/PriorityClass/, ["PriorityClass"]],
  [/RuntimeClass/, ["RuntimeClass"]],
  [/storageclass/, ["StorageClass"]],
  [/PodSecurity|being terminated/, ["Namespace"]],
];

/** The bindings of the admission policies that denied a dry run. They tell whether a policy reads other objects. */
export function bindingsNamedIn(steps: CheckedStep[], discovery: Discovery): (Target & { optional: true })[] {
  const ids = steps.flatMap(({ rejection }) => (rejection && bindingOf(rejection)) ?? []);
  return [...groupBy(ids, keyOf).values()].flatMap(([id]) => {
    const resource = findResource(discovery, id);
    return resource ? [{ id, resource, optional: true }] : [];
  });
}

function bindingOf({ serverText }: Rejection): ObjectId | undefined {
  const name = /ValidatingAdmissionPolicy '[^']*' with binding '([\w.-]+)'/.exec(serverText)?.[1];
  return name === undefined
    ? name
    : { group: ADMISSION, kind: "ValidatingAdmissionPolicyBinding", namespace: "", name };
}

/** Finds the run's writes by any of the terms that `termsOf` gives. */
type FindWrites = (...terms: string[]) => Step[];

function termsOf(id: ObjectId): string[] {
  const { group, kind, namespace, name } = id;
  const terms = [keyOf(id), `name ${name}`, `kind ${kind.toLowerCase()}`];
  if (isCustom(group)) return [...terms, "custom"];
  return [...terms, `group ${group}`, `${kind} in ${namespace}`, ...(hasPods(id) ? [`workload in ${namespace}`] : [])];
}

/** A step whose rejection other writes may lift goes after them, unverified. Any other keeps its problem. */
export function excuseRejections(ordered: CheckedStep[], liveStates: LiveStates, removals: Removal[]): Step[] {
  const steps = new Map(ordered.map((step) => [step.item.key, step]));
  if (!ordered.some(({ rejection }) => rejection)) return refuseSharedAddresses([...steps.values()]);
  const index = new Map<string, Step[]>();
  const addWrite = (step: Step): void => termsOf(step.item.id).forEach((term) => addTo(index, term, step));
  const writes: FindWrites = (...terms) => terms.flatMap((term) => index.get(term) ?? []);
  ordered.filter(({ action, problem }) => action !== "unchanged" && !problem).forEach(addWrite);
  const holders = removals.filter(({ live }) => addressesOf(live).length > 0);
  const admission = ordered.filter(({ item }) => item.id.group === ADMISSION);
  for (const step of ordered) {
    const { item, rejection } = step;
    if (!rejection) continue;
    const lifting = new Set(liftedBy(step, rejection, writes, admission, liveStates));
    const first = [...lifting].filter((write) => !waitsFor(write.item.key, item.key, steps));
    // A dependency that is written, or is not ready yet, may install a CRD, a webhook or a missing object.
    const dependencies = mayBeInstalled(step, rejection) ? item.dependsOn : [];
    const isAwaited = dependencies.some(({ id }) => {
      const live = liveIn(liveStates.get(keyOf(id)));
      return !live || steps.get(keyOf(id))?.desired !== undefined || readinessOf(live).state === "waiting";
    });
    if (first.length === 0 && !isAwaited) {
      steps.set(item.key, withHolder(step, holders));
      continue;
    }
    const changesCrd = first.some((write) => write.item.key === keyOf(crdId(item.resource)));
    const unverified: Unverified = changesCrd
      ? { type: "crd-changes" }
      : { type: "rejected-until-other-writes", problem: rejection.problem };
    const after = [...step.after, ...first.map((write) => write.item.key)];
    const excused = { ...step, problem: undefined, rejection: undefined, unverified, after };
    steps.set(item.key, excused);
    addWrite(excused);
  }
  return refuseSharedAddresses([...steps.values()]);
}

/** Whether something that a dependency installs could lift the rejection. Nothing lifts the server's own validation. */
function mayBeInstalled({ item }: Step, rejection: Rejection): boolean {
  if (rejection.verdict === "denied") return bindingOf(rejection) === undefined;
  return isCustom(item.id.group) || /not found|no PriorityClass/.test(rejection.serverText);
}

/** The writes that may change the server's mind about a step. */
function liftedBy(
  step: Step,
  rejection: Rejection,
  writes: FindWrites,
  admission: Step[],
  liveStates: LiveStates,
): Step[] {
  const { id, resource } = step.item;
  const changesSpec = ({ live, desired, preview = desired }: Step): boolean =>
    !equal(live?.spec, preview?.spec) || !desired;
  const namespace = writes(keyOf(namespaceId(id.namespace)));
  const crd = writes(keyOf(crdId(resource))).filter(changesSpec);
  const mutating = writes(`group ${ADMISSION}`).filter(
    ({ item }) => item.id.kind.startsWith("Mutating") && intercepts(item, resource),
  );
  if (rejection.verdict === "denied")
    return [...namespace, ...crd, ...mutating, ...consultedByAdmission(step, rejection, writes, admission, liveStates)];

  const consulted = CONSULTED.flatMap(([words, kinds]) => (words.test(rejection.serverText) ? kinds : []))
    .flatMap((kind) => (kind === "Namespace" ? namespace : writes(`${kind} in `, `${kind} in ${id.namespace}`)))
    // Only a Service or workload that exists can give quota back.
    .filter(
      (write) => !(write.item.id.kind === "Service" || hasPods(write.item.id)) || (write.live && changesSpec(write)),
    );
  return [...crd, ...(isCustom(id.group) ? mutating : []), ...consulted];
}

/** An admission policy reads only its parameters. A webhook may read anything, so the objects that its denial names count. */
function consultedByAdmission(
  { item: { id } }: Step,
  rejection: Rejection,
  writes: FindWrites,
  admission: Step[],
  liveStates: LiveStates,
): Step[] {
  const message = rejection.serverText;
  const words = new Set(message.toLowerCase().match(/[\w.-]*\w/g));
  const webhookName = /admission webhook "([^"]*)"/.exec(message)?.[1];
  const webhooksOf = ({ live }: Step): Json[] =>
    listAt(live, "webhooks").filter((one) => at(one, "name") === webhookName);
  const checks = writes(`group ${ADMISSION}`).filter(
    (one) => words.has(one.item.id.name) || webhooksOf(one).length > 0,
  );
  const others = (...terms: string[]): Step[] => writes(...terms).filter(({ item }) => item.id.group !== ADMISSION);

  const bindingId = bindingOf(rejection);
  const binding = bindingId && liveIn(liveStates.get(keyOf(bindingId)));
  if (binding) {
    const name = stringAt(binding, "spec", "paramRef", "name");
    if (at(binding, "spec", "paramRef") === undefined) return checks;
    if (name !== undefined) return [...checks, ...others(`name ${name}`)];
    return [...checks, ...writes("kind configmap", "custom")];
  }
  const backends = admission
    .flatMap(webhooksOf)
    .flatMap((one) => stringAt(one, "clientConfig", "service", "namespace") ?? []);
  // A denial usually quotes the denied object's own name and kind, which say nothing of other objects.
  const named = [...words].flatMap((word) => [
    ...(word === id.name ? [] : others(`name ${word}`)),
    ...(word === id.kind.toLowerCase() ? [] : others(`kind ${word}`)).filter(
      ({ item, action }) => action === "create" || words.has(item.id.name),
    ),
  ]);
  return [...checks, ...writes(...backends.map((namespace) => `workload in ${namespace}`)), ...named];
}

/** Adds advice if a Service that the run prunes holds the node port. The prune comes last, so it frees the port too late. */
function withHolder(step: Step, removals: Removal[]): Step {
  const wanted = addressesOf(step.desired);
  if (!step.problem || wanted.length === 0) return step;
  const objects = removals
    .filter(({ live }) => addressesOf(live).some((address) => wanted.includes(address)))
    .map(({ entry }) => nameOf(entry.id));
  if (objects.length === 0) return step;
  const next = `${objects.join(", ")} holds its node port or address, and is pruned only after the rollout. Destroy that first, or keep it for one run without the port.`;
  return { ...step, problem: { ...step.problem, next, remedy: { command: "destroy", objects } } };
}
