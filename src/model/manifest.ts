import type { Source } from "./errors.ts";
import type { KubeObject } from "./object.ts";
import type { FieldPath } from "./sensitive.ts";

/** One rendered object, with real values. */
export interface Manifest {
  object: KubeObject;
  source: Source;
  /** Where sensitive variables and outputs landed. A Secret's own values are secret whether listed or not. */
  sensitive: FieldPath[];
}
