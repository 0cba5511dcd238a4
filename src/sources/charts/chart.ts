import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { Failure } from "../../model/errors.ts";

/** A chart and its values, as a user names them. */
export interface Chart {
  /** A folder, an archive, `repo/name`, a URL, or a name in `repository`. */
  ref: string;
  version?: string;
  repository?: string;
  valuesFiles: string[];
  /** YAML strings from Terraform, which come after the files. */
  values?: InlineText[];
  /** They come last, in this order. */
  set: SetText[];
  /** For the repository or registry. The password may also come from `TFK8S_CHART_PASSWORD`. */
  username?: string;
  password?: string;
  caFile?: string;
  /** Refuses a chart that no key in `keyring`, or else in Helm's default one, has signed. */
  verify?: boolean;
  keyring?: string;
  /** Fetches the dependencies that a folder lacks. */
  dependencyUpdate?: boolean;
  /** Leaves out the `crds/` folders. */
  skipCrds?: boolean;
}

export interface InlineText {
  text: string;
  /** Any value in it may be a secret. */
  sensitive?: boolean;
}

/** `KEY=VALUE`, as Helm's `--set`, `--set-string` or `--set-file` takes it. */
export interface SetText extends InlineText {
  type: "auto" | "string" | "file";
  /** What an error calls it. */
  name: string;
}

/** The chart refused its values, or the cluster as it is. */
export class RenderFailure extends Failure {
  /** It looked for an object that does not exist. */
  missedLookup = false;
}

/** As for Helm, what exists on disk comes before a repository of that name. */
export function isLocal({ ref, repository }: Chart, cwd: string): boolean {
  return repository === undefined && (/^(\.|[/\\]|[a-z]:[/\\])/i.test(ref) || existsSync(resolve(cwd, ref)));
}

export const EXACT_VERSION = /^=?v?\d+\.\d+\.\d+(-[\w.-]+)?(\+[\w.-]+)?$/;

/** True if a repository or registry chooses the version: the latest, or the latest in a range. */
export function hasVersionRange(chart: Chart, cwd: string): boolean {
  const namesOneArchive = /^https?:\/\/|^oci:\/\/.*\/[^/]*[:@][^/]*$/.test(chart.ref);
  return !isLocal(chart, cwd) && !namesOneArchive && !EXACT_VERSION.test(chart.version ?? "");
}
