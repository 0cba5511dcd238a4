import type { JsonObject } from "./json.ts";
import { nameOf, type KubeObject, type ObjectId } from "./object.ts";
import type { Resource } from "./resource.ts";

/** A write that can make Kubernetes delete objects. `live` is absent if the object could not be read. */
export type DestructiveWrite =
  | { type: "prune" | "destroy"; id: ObjectId; live?: KubeObject; desired?: undefined }
  // It has `desired` if it also does what an "update" does.
  | { type: "replace"; id: ObjectId; live?: KubeObject; desired?: KubeObject }
  // The new object names owners, or a claim with which it is erased.
  | { type: "create"; id: ObjectId; live?: undefined; desired: KubeObject }
  // It gives the object other owners, or has a volume erased with its claim. If those are gone, the object goes too.
  // Or it rolls out or scales down a workload whose Pods have ephemeral volumes.
  | { type: "update"; id: ObjectId; live: KubeObject; desired: KubeObject }
  | {
      type: "scale-down";
      id: ObjectId;
      live: KubeObject;
      desired: KubeObject;
      /** The stack's previous manifest, if the new one states `replicas`. Only ordinals that it had are given up. */
      lastApplied?: JsonObject;
    };

/** An object that goes along with a destructive write, unless it is detached first. */
export interface Dependent {
  id: ObjectId;
  uid: string;
  via: "owner" | "namespace" | "crd" | "ordinal" | "volume" | "cluster";
  /**
   * `marked` to keep, `desired` by the manifests, or `kept` by this same run: only `--allow-delete OBJECT` lets it go.
   * `data`, or `foreign` for someone else's object: it goes with consent.
   */
  protection?: "marked" | "desired" | "kept" | "data" | "foreign";
  /** The user asks for this deletion anyway: by the object's own removal, or by fewer replicas in the manifest. */
  requested?: boolean;
  /** The UIDs of the owner references to remove so that it survives. */
  detachFrom?: string[];
}

export interface Impact {
  dependents: Dependent[];
  /** Kinds and API groups that could not be listed, and may hide protected dependents. */
  unlisted: string[];
}

/** The objects that destructive writes could reach, as the server listed them. */
export interface Listing {
  /** Metadata only, except for PersistentVolumes and the stack's own objects. */
  objects: KubeObject[];
  /** The kinds that were asked for. */
  resources: Resource[];
  /** `kind` is as `groupKind` gives it, or a whole API group. The namespace "" stands for the list of all of them. */
  unlisted: { kind: string; namespace: string }[];
}

export const NO_IMPACT: Impact = { dependents: [], unlisted: [] };

/** Whether the dependent may be deleted only if `--allow-delete` names the object that takes it along. */
export function mustBeKept({ protection }: Dependent): boolean {
  return protection === "marked" || protection === "desired" || protection === "kept";
}

/** The protected dependents that would be deleted and that pass the test. */
export function protectedIn(
  { dependents, unlisted }: Impact,
  test: (dependent: Dependent) => boolean = () => true,
): Impact {
  return { dependents: dependents.filter((one) => one.protection && !one.detachFrom && test(one)), unlisted };
}

export function isEmptyImpact({ dependents, unlisted }: Impact): boolean {
  return dependents.length + unlisted.length === 0;
}

/** The sorted names of the protected dependents that would be lost, as plans and consent tokens give them. */
export function namesIn(impact: Impact = NO_IMPACT): string[] {
  const { dependents, unlisted } = protectedIn(impact);
  return [...dependents.map(({ id }) => nameOf(id)).sort(), ...unlisted.map((kind) => `${kind} (cannot be listed)`)];
}
