import { objectAt, stringAt, type JsonObject } from "../model/json.ts";
import { isOwnedBy, KEEP, stackOf } from "../model/marks.ts";
import type { KubeObject } from "../model/object.ts";
import type { Stack } from "../model/stack.ts";
import { withoutEntries } from "./metadata.ts";
import { normaliseObject } from "./normalise.ts";
import { kubectlLastApplied } from "./other-tools.ts";
import { readLastApplied } from "./last-applied.ts";

/**
 * The last-applied manifest for the three-way merge: this stack's, or on adoption and take-over that of kubectl or
 * another stack.
 */
export function baselineOf(live: KubeObject, stack: Stack): JsonObject | undefined {
  const isOurs = isOwnedBy(live, stack);
  const own = stackOf(live) && readLastApplied(live)?.object;
  // `tfk8s.io/keep` protects the object, whichever stack owns it. Leaving it out of the baseline makes it survive a
  // take-over.
  if (own) return isOurs ? own : withoutEntries(identified(own, live), "annotations", [KEEP]);
  // `kubectl rollout undo` to a revision from before the adoption puts kubectl's annotation back in place of ours.
  const stored = isOurs || !stackOf(live) ? kubectlLastApplied(live) : undefined;
  return stored && normaliseObject(identified(stored, live));
}

function identified(applied: JsonObject, live: KubeObject): KubeObject {
  const metadata = { ...objectAt(applied, "metadata"), name: live.metadata.name };
  return { ...applied, apiVersion: stringAt(applied, "apiVersion") ?? live.apiVersion, kind: live.kind, metadata };
}
