import { holdsCluster } from "./cluster-api.ts";
import { at, listAt, numberAt, stringAt, stringsAt } from "./json.ts";
import { idOf, type KubeObject, type ObjectId } from "./object.ts";
import { assumedResource, type Resource } from "./resource.ts";

type Kind = Pick<ObjectId, "group" | "kind">;

function builtIn(group: string, version: string, kind: string, namespaced: boolean): Resource {
  return assumedResource({ group, kind }, group === "" ? version : `${group}/${version}`, namespaced);
}

// The kinds that tfk8s reads on its own account, without waiting for discovery.
export const NAMESPACES = builtIn("", "v1", "Namespace", false);
export const CONFIG_MAPS = builtIn("", "v1", "ConfigMap", true);
export const SECRETS = builtIn("", "v1", "Secret", true);
export const PODS = builtIn("", "v1", "Pod", true);
export const CLAIMS = builtIn("", "v1", "PersistentVolumeClaim", true);
export const CRDS = builtIn("apiextensions.k8s.io", "v1", "CustomResourceDefinition", false);
export const AUTOSCALERS = builtIn("autoscaling", "v2", "HorizontalPodAutoscaler", true);

export function sameKind(a: Kind, b: Kind): boolean {
  return a.kind === b.kind && a.group === b.group;
}

export const isNamespace = (id: Kind): boolean => sameKind(id, NAMESPACES);
export const isCrd = (id: Kind): boolean => sameKind(id, CRDS);
export const isSecret = (id: Kind): boolean => id.group === "" && id.kind === "Secret";
export const isClaim = (id: Kind): boolean => sameKind(id, CLAIMS);
export const isVolume = (id: Kind): boolean => id.group === "" && id.kind === "PersistentVolume";
export const isStatefulSet = (id: Kind): boolean => id.group === "apps" && id.kind === "StatefulSet";
/** Kinds whose deletion deletes what they contain or define. */
export const isContainer = (id: Kind): boolean => isNamespace(id) || isCrd(id);

const CONTROLLER_MADE = /^(Pod|ReplicaSet|ControllerRevision|Job|Endpoints|EndpointSlice)$/;
/** Kinds that Kubernetes' own controllers make in numbers, with their owner's labels and annotations. */
export const isControllerMade = (id: Kind): boolean => !isCustom(id.group) && CONTROLLER_MADE.test(id.kind);

// A suffix would not do: CRDs such as the Gateway API's live under k8s.io too.
const BUILT_IN_GROUP =
  /^(\w*|(admissionregistration|apiextensions|apiregistration|certificates|coordination|discovery|events|(flowcontrol|internal)\.apiserver|networking|node|rbac\.authorization|resource|scheduling|storage|storagemigration)\.k8s\.io)$/;

export function isCustom(group: string): boolean {
  return !BUILT_IN_GROUP.test(group);
}

/** The kinds of `tfk8s bridge` are in a group for each provider: `local.tfk8s.io`. */
export const BRIDGE_DOMAIN = "tfk8s.io";
export const isBridged = (id: Kind): boolean => id.group.slice(id.group.indexOf(".") + 1) === BRIDGE_DOMAIN;

/** Whether it is a bridged object whose deletion destroys the real resource. It must have been read with its spec. */
export function destroysResource(live: KubeObject | undefined): boolean {
  return at(live, "spec", "deletionPolicy") === "Delete" && live !== undefined && isBridged(idOf(live));
}

/** Whether deleting an object destroys what no manifest can bring back: by its kind, or by the settings of `live`. */
export function holdsData(id: Kind, live?: KubeObject): boolean {
  return (
    isContainer(id) ||
    isClaim(id) ||
    isVolume(id) ||
    holdsCluster(id) ||
    takesClaimsAlong(live) ||
    destroysResource(live)
  );
}

/** Whether it is a volume that is wiped once its claim is deleted. */
export function erasedWithClaim(volume: KubeObject): boolean {
  return ["Delete", "Recycle"].includes(stringAt(volume, "spec", "persistentVolumeReclaimPolicy") ?? "");
}

/** A StatefulSet can be set to do that when it is deleted. */
export function takesClaimsAlong(live: KubeObject | undefined): boolean {
  return at(live, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") === "Delete";
}

/** A Job that is deleted some time after it has finished. */
export function removesItself(object: KubeObject | undefined): boolean {
  const isJob = object?.kind === "Job" && object.apiVersion.startsWith("batch/");
  return isJob && numberAt(object, "spec", "ttlSecondsAfterFinished") !== undefined;
}

export function namespaceId(name: string): ObjectId {
  return { group: "", kind: NAMESPACES.kind, namespace: "", name };
}

export function crdId({ plural, group }: Pick<Resource, "plural" | "group">): ObjectId {
  return { group: CRDS.group, kind: CRDS.kind, namespace: "", name: `${plural}.${group}` };
}

/** The API group that an APIService such as `v1beta1.metrics.k8s.io` serves. */
export function groupServedBy(id: ObjectId): string | undefined {
  return id.group === "apiregistration.k8s.io" ? id.name.slice(id.name.indexOf(".") + 1) : undefined;
}

export function resourcesDefinedBy(crd: KubeObject): Resource[] {
  const group = stringAt(crd, "spec", "group") ?? "";
  return listAt(crd, "spec", "versions")
    .filter((version) => at(version, "served") === true)
    .map((version) => ({
      group,
      kind: stringAt(crd, "spec", "names", "kind") ?? "",
      apiVersion: `${group}/${stringAt(version, "name")}`,
      plural: stringAt(crd, "spec", "names", "plural") ?? "",
      namespaced: stringAt(crd, "spec", "scope") === "Namespaced",
      shortNames: stringsAt(crd, "spec", "names", "shortNames"),
      verbs: [],
      hasStatus: at(version, "subresources", "status") !== undefined,
    }));
}

/** A StatefulSet's Pods are named SET-ORDINAL, and its claims TEMPLATE-SET-ORDINAL. Any other name has an empty stem. */
export function nameParts({ name }: ObjectId): { stem: string; ordinal: number } {
  const [, stem = "", ordinal] = /^(.*)-(\d+)$/.exec(name) ?? [];
  return { stem, ordinal: Number(ordinal) };
}
