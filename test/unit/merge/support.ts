import { mergeInto, objectToCreate } from "../../../src/merge/apply.ts";
import { normalise } from "../../../src/merge/normalise.ts";
import { patchInto } from "../../../src/merge/patch-mode.ts";
import { toFieldPaths } from "../../../src/model/sensitive.ts";
import type { Json } from "../../support/api.ts";

export * from "../../support/manifests.ts";
export type { Json };

export const stack = { name: "app", namespace: "shop" };
export const RECORD = "tfk8s.io/last-applied";

/** Each further argument is the position of a sensitive value. */
export const from = (object: Json, ...sensitive: (string | number)[][]) =>
  normalise({ object, source: { file: "app.yaml" }, sensitive: toFieldPaths(object, sensitive) });

type Given = Parameters<typeof from>;

export const created = (...given: Given): Json => structuredClone(objectToCreate(from(...given), stack));
export const applied = (live: Json, ...given: Given): Json =>
  mergeInto(live, from(...given), stack, { autoscaled: false });
export const patched = (live: Json, ...given: Given): Json => patchInto(live, from(...given), stack);

/** A copy as someone else's edit leaves it. */
export function edited(object: Json, edit: (copy: Json) => unknown): Json {
  const copy = structuredClone(object);
  edit(copy);
  return copy;
}

export const containerOf = (workload: Json): Json => workload.spec.template.spec.containers[0];
export const envValue = (i: number) => ["spec", "template", "spec", "containers", 0, "env", i, "value"];
export const widget = (spec: Json): Json => ({
  apiVersion: "example.test/v1",
  kind: "Widget",
  metadata: { name: "w" },
  spec,
});
