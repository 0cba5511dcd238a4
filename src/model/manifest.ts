import { digestOf } from "./digest.ts";
import type { Source } from "./errors.ts";
import type { KubeObject } from "./object.ts";
import type { Unverified } from "./reason.ts";
import type { FieldPath } from "./sensitive.ts";

/** One rendered object, with real values. */
export interface Manifest {
  object: KubeObject;
  source: Source;
  /** Every place that holds a secret: a sensitive variable or output, a Secret's value, or a copy of either. */
  sensitive: FieldPath[];
  /** The paths where sensitive variables and outputs landed, if those are not all. Only they can cause a write. */
  declared?: FieldPath[];
  /** The exact places of its secrets in lists whose items paths cannot tell apart, if all of them are known. */
  positions?: (string | number)[][];
  /** The map keys on sensitive paths that hold a secret themselves. */
  sensitiveKeys?: string[];
  references?: SensitiveReference[];
  /** Where a chart generated a value, which a new render would not repeat. */
  generated?: (string | number)[][];
  fromChart?: boolean;
  /** It comes from a chart's `crds/` folder, so it is shared with other stacks and none owns it. */
  chartCrd?: boolean;
  /** For a `chartCrd`, its `crdDigestOf`. It is stored with the render, since the object may be megabytes. */
  digest?: string;
  /** It is a hook of a chart that was rendered for an install, although its stack may be installed already. */
  forInstall?: boolean;
  /** Set if the server cannot judge the object yet, so that a plan makes no dry run of it. */
  unverified?: Unverified;
  /** All that was read along with it, the inputs that held no object included. The manifests of one load share this list. */
  inputs?: Input[];
  /** Set where a variable or output supplies part of the name or namespace, or a value of its `chart`. */
  varies?: { name?: Affixes; namespace?: Affixes; chart?: true };
}

/** The fixed text before and after the part that varies. */
export interface Affixes {
  prefix: string;
  suffix: string;
}

/** A file, kustomization, pipe or download that was read. */
export interface Input {
  /** As `source.file` names it. */
  name: string;
  /** Absolute. A pipe or a download has none. */
  path?: string;
  /** It holds nothing but white space. */
  blank: boolean;
  template?: boolean;
}

/** For a file as Helm names it, such as `shop/charts/db/crds/backup.yaml`. */
export function isInCrdsFolder(file: string): boolean {
  return /^[^/]+\/(charts\/[^/]+\/)*crds\//.test(file);
}

/** What the inventory records of an object from `crds/`, to tell when the chart changes it. */
export function crdDigestOf({ digest, object }: Manifest): string {
  return digest ?? digestOf(object).slice(0, 16);
}

export function declaredPaths({ sensitive, declared = sensitive }: Manifest): FieldPath[] {
  return declared;
}

/** Declares more paths sensitive. */
export function withSensitive(manifest: Manifest, paths: FieldPath[]): Manifest {
  return {
    ...manifest,
    sensitive: [...manifest.sensitive, ...paths],
    declared: [...declaredPaths(manifest), ...paths],
    positions: undefined,
  };
}

/** A place in an object, as it was written, where sensitive variables landed. */
export interface SensitiveReference {
  position: (string | number)[];
  /** In a template, all that its file mentions. */
  variables: string[];
  /** In a plain file, the text with those references left in: `shop:${var.release}`. */
  text?: string;
}
