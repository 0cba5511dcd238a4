import { digestOf, slowDigestOf } from "../model/digest.ts";
import { numberAt } from "../model/json.ts";
import { groupKind } from "../model/object.ts";
import type { Item } from "../model/plan.ts";

export function removesItself({ id, manifest, patch }: Item): boolean {
  return (
    groupKind(id) === "Job.batch" &&
    !patch &&
    numberAt(manifest.object, "spec", "ttlSecondsAfterFinished") !== undefined
  );
}

/** All that is left to compare the manifest with, once a Job has removed itself. */
export function runDigestOf(item: Item): string | undefined {
  if (!removesItself(item)) return undefined;
  const { object, sensitive } = item.manifest;
  return sensitive.length > 0 ? slowDigestOf(object, item.key) : digestOf(object).slice(0, 32);
}
