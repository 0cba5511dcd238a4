// A chart is rendered once for each change of its inputs. That render is stored, and is the desired state until the next.
import type { Problem } from "./errors.ts";
import type { ChartVersion } from "./history.ts";
import type { Manifest } from "./manifest.ts";

/** What is stored beside the manifests of a chart's render. */
export interface ChartRelease extends ChartVersion {
  /** Helm's revision number. The next upgrade is rendered with one more. */
  revision: number;
  inputs: ChartInputs;
  lookups: Lookup[];
  /** The chart's NOTES.txt, with secrets masked. */
  notes: string;
}

/** Digests of what a render was made from. */
export interface ChartInputs {
  /** Of the chart's folder or archive. */
  content: string;
  /** Of the reference, if that always leads to the same content, so that the chart need not be downloaded again. */
  pinned?: string;
  values: string;
  /** Of the values that are sensitive. A change of this alone changes what is hidden, and no object. */
  sensitive: string;
  /** The text of Terraform's `rerender`, as it was given. */
  trigger?: string;
}

/** What one call of `lookup` found: a digest for each object, by namespace and name. */
export interface Lookup {
  /** The path in the API. */
  path: string;
  outside: Record<string, string>;
  /** The stack's own objects are no input, until they leave the stack. */
  own: Record<string, string>;
}

export interface ChartRender {
  release: ChartRelease;
  manifests: Manifest[];
}

/** What loading a chart tells the engine, besides its manifests. */
export interface LoadedChart {
  release: ChartRelease;
  /**
   * - `stored`: the stored render, as it is.
   * - `rendered`: a render that is still to be stored.
   * - `live`: a render that is still to be stored, and was rebuilt from the objects that the stack has applied.
   */
  origin: "stored" | "rendered" | "live";
  /** Set if the manifests would lose generated secrets, and the user has yet to choose. */
  question?: {
    problem: Problem;
    /** All of the stack's manifests under `--secrets keep`. */
    keep(): Manifest[];
  };
}
