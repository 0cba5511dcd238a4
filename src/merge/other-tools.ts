// What adopting an object needs to know of kubectl, Helm, Terraform's providers, Flux, Argo CD and kapp.
import { at, isObject, listAt, objectAt, stringAt, tryParseJson, type Json, type JsonObject } from "../model/json.ts";
import { KUBECTL_LAST_APPLIED } from "../model/marks.ts";
import { annotationOf, groupKind, idOf, labelOf, type KubeObject } from "../model/object.ts";
import { strategyOf } from "./kind-strategies.ts";
import {
  CLIENT_SIDE_APPLY,
  managersOf,
  managersOfField,
  managersOfItems,
  type Manager,
  type Managers,
} from "./managers.ts";
import { withoutEntries } from "./metadata.ts";
import { fieldStrategy, itemStrategy, type MergeStrategy } from "./strategy.ts";
import { withLiveValueAt } from "./sweep.ts";
import { fieldOf, fieldsOf, type Field } from "./values.ts";

/** Annotations that hold a copy of the object, secrets and all. */
export const FOREIGN_LAST_APPLIED = [KUBECTL_LAST_APPLIED, "kapp.k14s.io/original"];

const MANAGED_BY = "app.kubernetes.io/managed-by";

const KAPP_APP = "kapp.k14s.io/app";
const KAPP_LABELS = [KAPP_APP, "kapp.k14s.io/association"];

const OWNERSHIP_LABELS = [
  "kustomize.toolkit.fluxcd.io/name",
  "kustomize.toolkit.fluxcd.io/namespace",
  "helm.toolkit.fluxcd.io/name",
  "helm.toolkit.fluxcd.io/namespace",
  "argocd.argoproj.io/instance",
  ...KAPP_LABELS,
];

const OWNERSHIP_ANNOTATIONS = [
  "meta.helm.sh/release-name",
  "meta.helm.sh/release-namespace",
  "argocd.argoproj.io/tracking-id",
  "argocd.argoproj.io/installation-id",
  "kapp.k14s.io/identity",
  "kapp.k14s.io/original",
  "kapp.k14s.io/original-diff-md5",
];

/**
 * Removes the labels and annotations by which Helm, Flux, Argo CD and kapp recognise their objects, and a controller's
 * owner reference.
 */
export function withoutOtherOwners(live: KubeObject): KubeObject {
  const labels = labelOf(live, MANAGED_BY) === "Helm" ? [...OWNERSHIP_LABELS, MANAGED_BY] : OWNERSHIP_LABELS;
  const bare = withoutEntries(withoutEntries(live, "labels", labels), "annotations", OWNERSHIP_ANNOTATIONS);
  const owners = listAt(live, "metadata", "ownerReferences");
  const others = owners.filter((owner) => at(owner, "controller") !== true);
  if (others.length === owners.length) return bare;
  return { ...bare, metadata: { ...bare.metadata, ownerReferences: others.length > 0 ? others : undefined } };
}

const SELECTOR = ["spec", "selector", "matchLabels"];
const POD_LABELS = ["spec", "template", "metadata", "labels"];
const CLAIM_TEMPLATES = ["spec", "volumeClaimTemplates"];

/**
 * The manifest with the labels that kapp added to fields that cannot change: a workload's selector and the Pod labels
 * that must match it, a Job's Pod template, and a StatefulSet's claim templates. Removing them would mean replacing
 * the workload, so they stay for as long as it exists.
 */
export function withKappLabels(manifest: KubeObject, live: KubeObject): KubeObject {
  if (at(live, ...POD_LABELS, KAPP_APP) === undefined) return manifest;
  const kind = groupKind(idOf(live));
  if (kind === "Job.batch") return copyKappLabels(live, manifest, POD_LABELS);
  if (!kind.endsWith(".apps")) return manifest;
  const isSelected = at(live, ...SELECTOR, KAPP_APP) !== undefined;
  const result = isSelected ? copyKappLabels(live, copyKappLabels(live, manifest, SELECTOR), POD_LABELS) : manifest;
  const nameOf = (claim: Json): string | undefined => stringAt(claim, "metadata", "name");
  const claims = listAt(manifest, ...CLAIM_TEMPLATES).map((claim) => {
    const liveClaim = listAt(live, ...CLAIM_TEMPLATES).find((each) => nameOf(each) === nameOf(claim));
    return isObject(claim) ? copyKappLabels(liveClaim, claim, ["metadata", "labels"]) : claim;
  });
  return claims.length === 0
    ? result
    : { ...result, spec: { ...objectAt(result, "spec"), volumeClaimTemplates: claims } };
}

/** Copies kapp's labels in the map at `path`, except those that `to` sets itself. */
function copyKappLabels<T extends JsonObject>(from: Json | undefined, to: T, path: string[]): T {
  const missing = KAPP_LABELS.filter((label) => at(to, ...path, label) === undefined);
  return missing.reduce((result, label) => withLiveValueAt(result, from, [...path, label]) as T, to);
}

export function kubectlLastApplied(live: KubeObject): JsonObject | undefined {
  const stored = tryParseJson(annotationOf(live, KUBECTL_LAST_APPLIED) ?? "null");
  return isObject(stored) ? stored : undefined;
}

/** The field managers of kubectl, Helm, Terraform's providers, Flux, Argo CD and kapp. */
const TOOL =
  /^(kubectl(-client-side-apply|-create)?|helm|Terraform|HashiCorp|terraform-provider-.*|(kustomize|helm)-controller|argocd-(application-)?controller|kapp)$/;

/**
 * Tells which field managers applied an object that is now being adopted. People may use the same tools to add fields,
 * so a known tool counts only if it set fields that the manifest sets. Any other manager counts if it used server-side
 * apply, and no manager set more of the manifest's fields.
 */
export function formerTools(live: KubeObject, manifest: JsonObject): (manager: Manager) => boolean {
  const managers = managersOf(live);
  const shares = new Map<string, number>();
  countValuesByManager(manifest, strategyOf(live), managers, shares);
  const shareOf = ({ name }: Manager): number => shares.get(name) ?? 0;
  const largest = Math.max(0, ...shares.values());
  const isKnown = (manager: Manager): boolean =>
    // `kubectl scale` writes as `kubectl` too.
    TOOL.test(manager.name) && (manager.isApply || manager.name !== "kubectl");
  const tools = managers.filter((manager) =>
    isKnown(manager)
      ? shareOf(manager) > 0 || largest === 0
      : manager.isApply && shareOf(manager) === largest && largest > 0,
  );
  const isExempt = ({ name }: Manager): boolean =>
    // For client-side apply, kubectl's annotation is used instead: its `managedFields` entry also lists the server's
    // defaults.
    (name === CLIENT_SIDE_APPLY && kubectlLastApplied(live) !== undefined) ||
    // Keep the data from `kubectl create secret` or `configmap`, which may exist nowhere else.
    (name === "kubectl-create" && live.apiVersion === "v1" && ["Secret", "ConfigMap"].includes(live.kind));
  const chosen = new Set(tools.filter((manager) => !isExempt(manager)).map(managerKey));
  return (manager) => chosen.has(managerKey(manager));
}

function managerKey({ name, isApply }: Manager): string {
  return `${name} ${isApply}`;
}

/** Counts, for each manager, the manifest's values that it set. */
function countValuesByManager(
  value: Field,
  strategy: MergeStrategy,
  managers: Managers,
  shares: Map<string, number>,
): void {
  if (managers.length === 0) return;
  if (isObject(value)) {
    for (const field of fieldsOf(value))
      countValuesByManager(
        fieldOf(value, field),
        fieldStrategy(strategy, field),
        managersOfField(managers, field),
        shares,
      );
  } else if (Array.isArray(value)) {
    const managersOfItem = managersOfItems(managers, strategy);
    for (const item of value) countValuesByManager(item, itemStrategy(strategy), managersOfItem(item), shares);
  } else {
    for (const name of new Set(managers.map(({ name }) => name))) shares.set(name, (shares.get(name) ?? 0) + 1);
  }
}
