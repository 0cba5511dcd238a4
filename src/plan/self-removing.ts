import { memoized } from "../model/collections.ts";
import { slowDigestOf } from "../model/digest.ts";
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

const slowDigest = memoized((item: Item) => slowDigestOf(item.manifest.object, item.key));

/**
 * All that is left to compare the manifest with, once a Job has removed itself. It is made the same way whether or not
 * a value is sensitive, so that passing the value in another way does not run the Job again.
 */
export function runDigestOf(item: Item): string | undefined {
  return removesItself(item) ? slowDigest(item) : undefined;
}
