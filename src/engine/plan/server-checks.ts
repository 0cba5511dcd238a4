// What the planner may ask the server. engine/observe/server-checks.ts answers.
import type { Listing } from "../../model/impact.ts";
import type { KubeObject } from "../../model/object.ts";
import type { DryRunResult, LiveStates, Rejection, Target } from "../../model/observation.ts";
import type { Draft, Step } from "../../model/plan.ts";
import type { DryRunRequest } from "./dry-runs.ts";

/** The questions that come up only once part of the plan is known. None of them changes anything. */
export interface ServerChecks {
  /** What the server would make of a step's write. */
  dryRun(request: DryRunRequest): Promise<DryRunResult>;
  /** What the server has against creating the step's object anew, if anything. */
  dryRunCreate(step: Step): Promise<Rejection | undefined>;
  read(targets: (Target & { optional?: boolean })[]): Promise<LiveStates>;
  /** The objects of a live CRD. Undefined if they cannot be listed. */
  objectsOf(crd: KubeObject): Promise<KubeObject[] | undefined>;
  /** The objects that the draft's destructive writes could reach. */
  dependents(draft: Draft): Promise<Listing>;
}
