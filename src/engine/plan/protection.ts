import type { Dependent } from "../../model/impact.ts";
import { at, listAt, stringAt } from "../../model/json.ts";
import { holdsData, isControllerMade } from "../../model/kinds.ts";
import { HISTORY_LABEL, HISTORY_NAMESPACE_LABEL, isOwnedBy, stackOf } from "../../model/marks.ts";
import type { KubeObject, ObjectId } from "../../model/object.ts";
import { annotationOf, groupKind, idOf, isTerminating, keyOf, labelOf, uidOf } from "../../model/object.ts";
import type { Stack } from "../../model/stack.ts";
import { inventoryId } from "../../model/stack.ts";
import { keepMarkOf } from "./keep.ts";
import type { Edge, ObjectGraph } from "./object-graph.ts";
import { ownerOf } from "./owners.ts";

// What the control plane, OpenShift or Istio puts into every Namespace, and would put into a new one again.
// https://docs.redhat.com/en/documentation/openshift_container_platform/4.16/html/authentication_and_authorization/using-service-accounts
const NAMESPACE_DEFAULTS = new Set([
  ...["default", "builder", "deployer"].map((name) => `ServiceAccount/${name}`),
  ...["kube-root-ca.crt", "openshift-service-ca.crt", "istio-ca-root-cert", "istio-ca-crl"].map(
    (name) => `ConfigMap/${name}`,
  ),
  ...["image-builders", "image-pullers", "deployers"].map(
    (name) => `RoleBinding.rbac.authorization.k8s.io/system:${name}`,
  ),
  ...["image-builders", "image-pullers", "deployers"].map(
    (name) => `RoleBinding.authorization.openshift.io/system:${name}`,
  ),
]);
const ACCOUNT_ANNOTATIONS = [
  "kubernetes.io/service-account.name",
  "openshift.io/internal-registry-auth-token.service-account",
];

export function isNamespaceDefault(id: ObjectId): boolean {
  return NAMESPACE_DEFAULTS.has(`${groupKind(id)}/${id.name}`);
}

/** Why an object that is reached by this edge must not simply go. Undefined if it may. */
export function protectionOf({ object, via }: Edge, graph: ObjectGraph): Dependent["protection"] {
  const { stack, survivors, deleted } = graph;
  const id = idOf(object);
  const hasData = holdsData(id, object);
  if (isTerminating(object) && !hasData) return undefined;
  const isControlled = listAt(object, "metadata", "ownerReferences").some((owner) => at(owner, "controller") === true);
  // Controllers copy their owner's labels and annotations: a Deployment's old keep mark stays on its ReplicaSets.
  const hasCopiedMarks = isControlled && isControllerMade(id);
  if (!hasCopiedMarks && keepMarkOf(object)) return "marked";
  const survivor = survivors.get(keyOf(id));
  if (survivor) return survivor;
  if (hasData) return "data";
  if (deleted.has(uidOf(object))) return undefined;
  if (via !== "owner") return isRecreated(object) || isStackRecord(object, stack) ? undefined : "foreign";
  if (isOwnedBy(object, stack) || hasCopiedMarks) return undefined;
  return stackOf(object) || (!isControlled && ownerOf(object)) ? "foreign" : undefined;
}

/** The stack's inventory ConfigMap, or a part of one of its revisions. */
function isStackRecord(object: KubeObject, stack: Stack): boolean {
  const id = idOf(object);
  // Format 1 kept every part in the home namespace, and had no label for that.
  const home = labelOf(object, HISTORY_NAMESPACE_LABEL) ?? id.namespace;
  const isRevision = labelOf(object, HISTORY_LABEL) === stack.name && home === stack.namespace;
  return isRevision || keyOf(id) === keyOf(inventoryId(stack));
}

/** Whether a controller makes and removes it, though no owner reference says so. */
function isRecreated(object: KubeObject): boolean {
  const id = idOf(object);
  if (groupKind(id) === "Endpoints")
    return listAt(object, "metadata", "managedFields").some(
      (entry) => stringAt(entry, "manager") === "kube-controller-manager",
    );
  if (stackOf(object)) return false;
  if (groupKind(id) !== "Secret") return isNamespaceDefault(id) && !ownerOf(object);
  const account = /^(default|builder|deployer)-(token|dockercfg)-/.exec(id.name)?.[1];
  return account !== undefined && ACCOUNT_ANNOTATIONS.some((key) => annotationOf(object, key) === account);
}
