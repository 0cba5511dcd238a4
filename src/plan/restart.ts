import { digestOf } from "../model/digest.ts";
import { objectAt, stringAt } from "../model/json.ts";
import { RESTART_STAMP } from "../model/marks.ts";
import { uidOf, type KubeObject } from "../model/object.ts";
import type { Item, Step } from "../model/plan.ts";

export const STAMP_NOT_YET_KNOWN = "known after apply";

/**
 * Changes whenever the data of a `restart-on` source does. Each source's UID is mixed in: it is random and only those
 * who may read the Secret see it, so the stamp cannot be used to test guesses at a value.
 */
export function stampFor(sources: (KubeObject | undefined)[]): string {
  if (sources.some((source) => source && uidOf(source) === "")) return STAMP_NOT_YET_KNOWN;
  const contents = sources.map((source) =>
    source ? [uidOf(source), objectAt(source, "data"), objectAt(source, "binaryData")] : null,
  );
  return digestOf(contents).slice(0, 20);
}

/**
 * Healing a source's drift brings back the data that the live stamp stands for, while Pods may have started with the
 * other. A count after the digest rolls them.
 */
export function nextStamp(digest: string, workload: KubeObject | undefined, sources: (Step | undefined)[]): string {
  const current = stampOn(workload);
  const [previous, count = "0"] = current?.split(".") ?? [];
  if (current === undefined || previous !== digest) return digest;
  const changesData = ({ live, wanted }: Step): boolean =>
    !!live && !!wanted && stampFor([live]) !== stampFor([wanted]);
  return sources.some((step) => step && changesData(step)) ? `${digest}.${Number(count) + 1}` : current;
}

export function stampOn(live: KubeObject | undefined): string | undefined {
  return stringAt(live, "spec", "template", "metadata", "annotations", RESTART_STAMP);
}

export function withStamp(item: Item, stamp: string): Item {
  const { object } = item.manifest;
  const template = objectAt(object, "spec", "template");
  const annotations = { ...objectAt(template, "metadata", "annotations"), [RESTART_STAMP]: stamp };
  const spec = {
    ...objectAt(object, "spec"),
    template: { ...template, metadata: { ...objectAt(template, "metadata"), annotations } },
  };
  return { ...item, manifest: { ...item.manifest, object: { ...object, spec } } };
}
