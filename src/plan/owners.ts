import { at, listAt, stringAt } from "../model/json.ts";
import { stackOf } from "../model/marks.ts";
import { annotationOf, labelOf, type KubeObject } from "../model/object.ts";

type OwnerRule = (live: KubeObject) => string | undefined;

const named = (what: string, name: string | undefined): string | undefined => name && `${what} ${name}`;

const OWNER_RULES: OwnerRule[] = [
  (live) => {
    const stack = stackOf(live);
    return stack && `the tfk8s stack ${stack.name} in namespace ${stack.namespace}`;
  },
  (live) => named("the Flux Kustomization", labelOf(live, "kustomize.toolkit.fluxcd.io/name")),
  (live) => named("the Flux HelmRelease", labelOf(live, "helm.toolkit.fluxcd.io/name")),
  // Not the managed-by label, which `helm template` prints too.
  (live) => named("the Helm release", annotationOf(live, "meta.helm.sh/release-name")),
  (live) => {
    const byArgo = listAt(live, "metadata", "managedFields").some((entry) =>
      stringAt(entry, "manager")?.startsWith("argocd-"),
    );
    const application =
      annotationOf(live, "argocd.argoproj.io/tracking-id")?.split(":")[0] ??
      labelOf(live, "argocd.argoproj.io/instance") ??
      (byArgo ? labelOf(live, "app.kubernetes.io/instance") : undefined);
    return named("the Argo CD application", application);
  },
  (live) => named("the kapp application", labelOf(live, "kapp.k14s.io/app")),
  (live) => {
    const controller = listAt(live, "metadata", "ownerReferences").find((owner) => at(owner, "controller") === true);
    return controller ? `the ${stringAt(controller, "kind")} ${stringAt(controller, "name")}` : undefined;
  },
];

/** Who manages an object that is not this stack's. Undefined when nobody claims it. */
export function ownerOf(live: KubeObject): string | undefined {
  return OWNER_RULES.map((rule) => rule(live)).find(Boolean);
}
