// `tfk8s.io/restart-on`: a checksum of ConfigMaps and Secrets in the Pod template makes a workload roll when they change.
import type { DesiredObject, OrdinaryObject } from "../../model/desired.ts";
import { digestOf } from "../../model/digest.ts";
import { objectAt, stringAt } from "../../model/json.ts";
import { RESTART_CHECKSUM } from "../../model/marks.ts";
import { keyOf, uidOf, type KubeObject, type ObjectId } from "../../model/object.ts";
import { liveIn, type Snapshot } from "../../model/observation.ts";
import type { Step } from "../../model/plan.ts";

export const CHECKSUM_NOT_YET_KNOWN = "known after apply";

/**
 * Changes whenever the data of a `restart-on` source does. Each source's UID is mixed in: it is random and only those
 * who may read the Secret see it, so the checksum cannot be used to test guesses at a value.
 */
export function checksumFor(sources: (KubeObject | undefined)[]): string {
  if (sources.some((source) => source && uidOf(source) === "")) return CHECKSUM_NOT_YET_KNOWN;
  const contents = sources.map((source) =>
    source ? [uidOf(source), objectAt(source, "data"), objectAt(source, "binaryData")] : null,
  );
  return digestOf(contents).slice(0, 20);
}

/**
 * The checksum to put on a workload: the digest, with a counter where the digest alone would not change. That is so
 * when a source's drift is healed, although Pods may have started with the drifted data.
 */
export function nextChecksum(digest: string, workload: KubeObject | undefined, sources: (Step | undefined)[]): string {
  const current = checksumOn(workload);
  const [previous, count = "0"] = current?.split(".") ?? [];
  if (current === undefined || previous !== digest) return digest;
  const changesData = ({ live, desired, preview = desired }: Step): boolean =>
    !!live && !!preview && checksumFor([live]) !== checksumFor([preview]);
  return sources.some((step) => step && changesData(step)) ? `${digest}.${Number(count) + 1}` : current;
}

export function checksumOn(live: KubeObject | undefined): string | undefined {
  return stringAt(live, "spec", "template", "metadata", "annotations", RESTART_CHECKSUM);
}

export function withChecksum<Item extends DesiredObject>(item: Item, checksum: string): Item {
  const { object } = item.manifest;
  const template = objectAt(object, "spec", "template");
  const annotations = { ...objectAt(template, "metadata", "annotations"), [RESTART_CHECKSUM]: checksum };
  const spec = {
    ...objectAt(object, "spec"),
    template: { ...template, metadata: { ...objectAt(template, "metadata"), annotations } },
  };
  return { ...item, manifest: { ...item.manifest, object: { ...object, spec } } };
}

/** The item with the checksum that its `restart-on` sources will have once their steps are done. */
export function withExpectedChecksum(
  item: OrdinaryObject,
  steps: Map<string, Step>,
  snapshot: Snapshot,
): OrdinaryObject {
  const liveAt = (key: string): KubeObject | undefined => liveIn(snapshot.liveStates.get(key));
  const live = liveAt(item.key);
  if (unreadableSourceOf(item, snapshot)) return withChecksum(item, checksumOn(live) ?? CHECKSUM_NOT_YET_KNOWN);
  const keys = item.restartOn.map(({ id }) => keyOf(id));
  const digest = checksumFor(keys.map((key) => objectAfter(steps.get(key)) ?? liveAt(key)));
  return withChecksum(
    item,
    nextChecksum(
      digest,
      live,
      keys.map((key) => steps.get(key)),
    ),
  );
}

export function unreadableSourceOf({ restartOn }: OrdinaryObject, { liveStates }: Snapshot): ObjectId | undefined {
  return restartOn.find(({ id }) => liveStates.get(keyOf(id))?.state === "unknown")?.id;
}

function objectAfter(step: Step | undefined): KubeObject | undefined {
  if (step?.action === "create" || step?.action === "replace") return step.item.manifest.object;
  return step?.preview ?? step?.desired;
}
