import { readRecord } from "../merge/record.ts";
import { KEEP } from "../model/marks.ts";
import { annotationOf, labelOf, type KubeObject } from "../model/object.ts";

const KEEP_MARKS: [key: string, value: string][] = [
  [KEEP, "true"],
  ["helm.sh/resource-policy", "keep"],
  ["kapp.k14s.io/delete-strategy", "orphan"],
  ["kustomize.toolkit.fluxcd.io/prune", "disabled"],
  ["cli-utils.sigs.k8s.io/on-remove", "keep"],
  ["argocd.argoproj.io/sync-options", "Prune=false"],
];

/** The mark that forbids deleting this object, whether it is live or only in what was last applied. */
export function keepMarkOf(live: KubeObject): string | undefined {
  const objects = [live, readRecord(live)?.object ?? {}];
  const mark = KEEP_MARKS.find(([key, value]) =>
    objects
      .flatMap((object) => [annotationOf(object, key), labelOf(object, key)])
      .some((text) => text?.split(",").some((part) => part.trim().toLowerCase() === value.toLowerCase())),
  );
  return mark?.join(": ");
}
