// A cluster as plain data, and the plan that the pure policy makes for it.
import { judgePlan } from "../../../src/engine/plan/judge.ts";
import { decideRemoval, retainingNeeded } from "../../../src/engine/plan/removals.ts";
import { idOf, keyOf } from "../../../src/model/object.ts";
import { stepFor } from "../../../src/model/plan.ts";
import { noteOf } from "../../../src/model/reason-text.ts";
import type { Json } from "../../support/api.ts";
import { merged } from "../../support/manifests.ts";
import { objectFrom, stack } from "./support.ts";

export const KEEP = { metadata: { annotations: { "tfk8s.io/keep": "true" } } };
export const labelsOf = (name: string) => ({
  metadata: { labels: { "tfk8s.io/stack": name, "tfk8s.io/stack-namespace": stack.namespace } },
});

/** Someone else's object, from `Kind.group/namespace/name`. Its UID is its name. */
export const theirs = (text: string, ...parts: Json[]): Json => parts.reduce(merged, objectFrom(text));
/** An object of the stack that is still in the manifests. */
export const stays = (text: string, ...parts: Json[]): Json =>
  theirs(text, labelsOf(stack.name), { role: "stays" }, ...parts);
/** An object of the stack that is pruned or destroyed. */
export const leaves = (text: string, ...parts: Json[]): Json => stays(text, { role: "leaves" }, ...parts);

export function ownedBy(...owners: string[]): Json {
  const ownerReferences = owners.map((text) => {
    const { apiVersion, kind, metadata } = objectFrom(text);
    return { apiVersion, kind, name: metadata.name, uid: metadata.uid };
  });
  return { metadata: { ownerReferences } };
}

export const boundTo = (claim: string, persistentVolumeReclaimPolicy = "Delete"): Json => ({
  spec: { persistentVolumeReclaimPolicy, claimRef: { uid: claim, name: claim, namespace: stack.namespace } },
});

export const resourceOf = (object: Json): Json => ({
  ...idOf(object),
  apiVersion: object.apiVersion,
  plural: `${object.kind.toLowerCase()}s`,
});
export const entryFor = (object: Json) => ({
  id: idOf(object),
  apiVersion: object.apiVersion,
  plural: resourceOf(object).plural,
  role: "owned" as const,
  written: true,
});
export const listingOf = (objects: Json[], unlisted: Json[] = []) => ({
  objects,
  resources: objects.map(resourceOf),
  unlisted,
});

export interface Given {
  destroy?: boolean;
  /** Names of the objects that `--allow-delete` names. */
  allow?: string[];
  tokens?: string[];
  on?: typeof stack;
  /** `Kind.group/namespace` of the lists that are refused. */
  unlisted?: string[];
  /** By name: what the manifests change in an object that stays, its manifest as `object` if that differs, and other fields of its step. */
  steps?: Record<string, Json>;
}

export function planFor(objects: Json[], given: Given = {}) {
  const { destroy, allow = [], tokens = [], on = stack, unlisted = [], steps = {} } = given;
  const staying = objects.filter(({ role }) => role === "stays");
  const removals = objects
    .filter(({ role }) => role === "leaves")
    .map((object) => decideRemoval(entryFor(object), resourceOf(object), { state: "present", object }, stack));
  const stepOf = (live: Json): Json => {
    const { change, object, replace = false, ...step } = steps[live.metadata.name] ?? {};
    const manifest = { source: {}, object: object ?? change };
    const item = {
      id: idOf(live),
      key: keyOf(idOf(live)),
      resource: resourceOf(live),
      manifest,
      role: "owned",
      replace,
    };
    return stepFor(item as Json, change ? "update" : "unchanged", {
      live,
      desired: change && merged(live, change),
      ...step,
    });
  };
  const entries = staying.map(entryFor);
  const draft = {
    steps: destroy ? [] : staying.map(stepOf),
    removals: retainingNeeded(removals, entries, stack),
    staying: entries,
    pruning: !destroy,
  };
  const hidden = unlisted.map((text) => ({ kind: text.split("/")[0], namespace: text.split("/")[1] }));
  const keys = new Set(objects.filter(({ metadata }) => allow.includes(metadata.name)).map((one) => keyOf(idOf(one))));
  return judgePlan(draft, listingOf(objects, hidden), on, { keys, tokens });
}

/** The plan in words: each write with its note, then what it asks and refuses. The namespace "home" is left out. */
export function told(...given: Parameters<typeof planFor>): string[] {
  const { removals, steps, confirmations } = planFor(...given);
  return [
    ...removals.map((removal) => [`${removal.action} ${removal.entry.id.name}`, noteOf(removal)]),
    ...steps
      .filter((step) => noteOf(step) && !step.problem)
      .map((step) => [`${step.action} ${step.item.id.name}`, noteOf(step)]),
    ...confirmations.map(({ details }) => ["asks", details!.map((line) => line.trim()).join(" ")]),
    ...steps.filter(({ problem }) => problem).map(({ problem }) => ["refuses", problem!.message]),
  ].map((parts) =>
    parts.filter(Boolean).join(": ").replaceAll("/home/", "/").replaceAll("PersistentVolumeClaim", "PVC"),
  );
}
