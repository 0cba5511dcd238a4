import type { ChartRender, LoadedChart } from "./chart.ts";
import type { Emit } from "./events.ts";
import type { SecretsChoice } from "./history.ts";
import type { Json } from "./json.ts";
import type { Manifest } from "./manifest.ts";
import type { KubeObject, ObjectId } from "./object.ts";
import type { Discovery } from "./resource.ts";
import type { Stack } from "./stack.ts";

/** The options of a plan or an apply that concern only its chart. */
export interface ChartOptions {
  /** What to do with the generated keys of live Secrets that an upgrade would replace or delete. */
  secrets?: SecretsChoice;
  /** Renders the next revision although no input has changed: always if true, and for a text when that text changes. */
  rerender?: boolean | string;
}

export type StoredRender =
  | ({ state: "found" } & ChartRender)
  /** `revision` is the last that the inventory knows of. Only a plan goes on where reading is forbidden. */
  | { state: "absent" | "forbidden"; revision?: number };

/** What the loader of a chart may know of the cluster and the stack. Nothing is read until it asks. */
export interface ClusterView {
  stack: Stack;
  options: ChartOptions;
  emit: Emit;
  discovery(): Promise<Discovery>;
  storedRender(): Promise<StoredRender>;
  /** Helm's newest record of the release that this run takes over, in Helm's own JSON. */
  helmRelease(): Promise<Json | undefined>;
  /** The objects that the stack has applied, by its inventory. */
  inventory(): Promise<ObjectId[]>;
  /** True if an install has yet to get through its hooks. */
  isInstalling(): Promise<boolean>;
  /** The server's answer, whatever its status. */
  get(path: string): Promise<{ status: number; body: string }>;
  /** The live object for each of these, if there is one and this user may read it. */
  live(objects: KubeObject[]): Promise<(KubeObject | undefined)[]>;
  /**
   * If the stack last applied just these manifests beside `others`, gives them with the paths that were sensitive then.
   * The `others` themselves are not compared.
   */
  ifApplied(manifests: Manifest[], others: Manifest[]): Promise<Manifest[] | undefined>;
  /** Tells the engine which render the loader's manifests hold. */
  useChart(chart: LoadedChart): void;
}
