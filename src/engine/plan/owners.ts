// What a live object's labels and annotations say about who manages it, and whether it may be deleted.
import { readLastApplied } from "../../merge/last-applied.ts";
import { withEntries } from "../../merge/metadata.ts";
import { at, listAt, stringAt, type JsonObject } from "../../model/json.ts";
import { holdsData, isContainer } from "../../model/kinds.ts";
import { KEEP, stackOf } from "../../model/marks.ts";
import { annotationOf, idOf, isKubeObject, labelOf, type KubeObject } from "../../model/object.ts";
import type { ReleaseName } from "../../model/plan.ts";
import type { OtherOwner } from "../../model/reason.ts";

type OwnerRule = (object: JsonObject) => OtherOwner | undefined;
type Tool = Exclude<OtherOwner["type"], "stack" | "controller">;

const named = (type: Tool, name: string | undefined): OtherOwner | undefined => (name ? { type, name } : undefined);

/**
 * A tracking id reads `APPLICATION:GROUP/KIND:NAMESPACE/NAME`. Operators copy annotations to other objects, so Argo CD
 * ignores an id that names another object. https://argo-cd.readthedocs.io/en/stable/user-guide/resource_tracking/
 */
function argoApplicationOf(object: JsonObject): string | undefined {
  const text = annotationOf(object, "argocd.argoproj.io/tracking-id") ?? "";
  const [, application, group, kind, namespace, name] = /^([^:]+):([^/]*)\/([^:]+):([^/]*)\/(.+)$/.exec(text) ?? [];
  if (!isKubeObject(object)) return application;
  const id = idOf(object);
  // For a cluster-scoped object, the id holds the application's namespace.
  const isSelf = group === id.group && kind === id.kind && name === id.name && [namespace, ""].includes(id.namespace);
  return isSelf ? application : undefined;
}

/** Labels and annotations that only these tools write, and that `--take-over` removes. */
const TOOLS: OwnerRule[] = [
  (object) => named("Flux Kustomization", labelOf(object, "kustomize.toolkit.fluxcd.io/name")),
  (object) => named("Flux HelmRelease", labelOf(object, "helm.toolkit.fluxcd.io/name")),
  // Not the managed-by label, which `helm template` prints too.
  (object) => named("Helm release", annotationOf(object, "meta.helm.sh/release-name")),
  (object) => named("Argo CD application", argoApplicationOf(object) ?? labelOf(object, "argocd.argoproj.io/instance")),
  (object) => named("kapp application", labelOf(object, "kapp.k14s.io/app")),
];

const otherStack: OwnerRule = (object) => {
  const stack = stackOf(object);
  return stack && { type: "stack", stack };
};

/** Argo CD can track by a label that charts set as well, so it counts only where Argo CD has written. */
const argoByCommonLabel: OwnerRule = (object) =>
  listAt(object, "metadata", "managedFields").some((entry) => stringAt(entry, "manager")?.startsWith("argocd-"))
    ? named("Argo CD application", labelOf(object, "app.kubernetes.io/instance"))
    : undefined;

const controller: OwnerRule = (object) => {
  const found = listAt(object, "metadata", "ownerReferences").find((owner) => at(owner, "controller") === true);
  return found
    ? { type: "controller", kind: stringAt(found, "kind") ?? "", name: stringAt(found, "name") ?? "" }
    : undefined;
};

/** Who manages an object that is not this stack's. Undefined when nobody claims it. */
export function ownerOf(live: KubeObject): OtherOwner | undefined {
  return [otherStack, ...TOOLS, argoByCommonLabel, controller].map((rule) => rule(live)).find(Boolean);
}

/** The tool that has taken over an object that still has the stack's labels. No other tool removes those. */
export function successorOf(live: KubeObject): OtherOwner | undefined {
  if (!TOOLS.some((rule) => rule(live))) return undefined;
  const applied = readLastApplied(live)?.object ?? {};
  return TOOLS.map((rule) => (rule(applied) ? undefined : rule(live))).find(Boolean);
}

/** `NAMESPACE/RELEASE`, if Helm manages the object and no other tool, such as Flux, manages that release. */
export function helmReleaseOf(live: KubeObject): string | undefined {
  const [namespace, name] = ["namespace", "name"].map((part) => annotationOf(live, `meta.helm.sh/release-${part}`));
  return ownerOf(live)?.type === "Helm release" ? `${namespace}/${name}` : undefined;
}

/** Reads `helm/RELEASE` or `helm/NAMESPACE/RELEASE`. */
export function releaseNamed(text: string, home: string): ReleaseName | undefined {
  const [, namespace = home, name] = /^helm\/(?:([a-z\d][a-z\d-]*)\/)?([a-z\d][a-z\d.-]*)$/.exec(text) ?? [];
  return name === undefined ? undefined : { name, namespace };
}

const KEEP_MARKS: [key: string, value: string][] = [
  ["helm.sh/resource-policy", "keep"],
  ["kapp.k14s.io/delete-strategy", "orphan"],
  ["kustomize.toolkit.fluxcd.io/prune", "disabled"],
  ["cli-utils.sigs.k8s.io/on-remove", "keep"],
  ["argocd.argoproj.io/sync-options", "Prune=false"],
  ["argocd.argoproj.io/sync-options", "Delete=false"],
];

/** The mark that forbids deleting this object, whether it is live or only in what was last applied. */
export function keepMarkOf(live: KubeObject): string | undefined {
  const objects = [live, readLastApplied(live)?.object ?? {}];
  const valuesOf = (key: string): string[] =>
    objects
      .flatMap((object) => [annotationOf(object, key), labelOf(object, key)])
      .flatMap((text) => text?.split(",") ?? [])
      .map((part) => part.trim().toLowerCase());
  // Whoever wrote "yes" on the live object did not mean it to be deleted.
  if (valuesOf(KEEP).some((value) => value !== "false")) return `${KEEP}: true`;
  return KEEP_MARKS.find(([key, value]) => valuesOf(key).includes(value.toLowerCase()))?.join(": ");
}

/** Whether the object holds data, such as a claim does, and has a keep mark. */
export function isMarkedData(live: KubeObject): boolean {
  return holdsData(idOf(live)) && !isContainer(idOf(live)) && keepMarkOf(live) !== undefined;
}

export function withKeepMark(object: KubeObject): KubeObject {
  return withEntries(object, "annotations", { [KEEP]: "true" });
}
