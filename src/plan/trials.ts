import { mergePatch } from "../merge/wire-patch.ts";
import type { Problem } from "../model/errors.ts";
import { at, entriesOf, equal, isObject, objectAt, own, type Json } from "../model/json.ts";
import { losesData } from "../model/kinds.ts";
import { LAST_APPLIED, REPLACE } from "../model/marks.ts";
import { annotationOf, groupKind, nameOf, type KubeObject } from "../model/object.ts";
import type { Trial } from "../model/observation.ts";
import type { Step } from "../model/plan.ts";
import { keepMarkOf } from "./keep.ts";

// The fields below which these kinds accept any change.
const MUTABLE = new Map([
  ["ConfigMap", ["data", "binaryData"]],
  ["Secret", ["data"]],
  ["Deployment.apps", ["spec.template", "spec.replicas"]],
  ["DaemonSet.apps", ["spec.template"]],
  ["Service", ["spec.ports", "spec.selector"]],
]);

// The server blames these kinds' whole spec for a change to any field of it but these.
const MUTABLE_IN_SPEC = new Map([
  [
    "StatefulSet.apps",
    /^(replicas|ordinals|template|updateStrategy|revisionHistoryLimit|minReadySeconds|persistentVolumeClaimRetentionPolicy)$/,
  ],
  ["PersistentVolumeClaim", /^(resources|volumeAttributesClassName)$/],
]);

/** `apply` skips the dry run where it could show no false change, immutable field or change that a pause holds up. */
export function needsTrial({ item, live, wanted }: Step): boolean {
  if (!live || !wanted) return false;
  if (at(live, "immutable") === true || at(live, "spec", "paused") === true) return true;
  const mutable = ["metadata", ...(MUTABLE.get(groupKind(item.id)) ?? [])];
  const touched = entriesOf(mergePatch(live, wanted) ?? {}).flatMap(([key, value]) =>
    key === "spec" && isObject(value) ? Object.keys(value).map((field) => `spec.${field}`) : [key],
  );
  const certain = !sameRecord(live, wanted) || touched.includes("data");
  return !certain || touched.some((field) => !mutable.includes(field));
}

export interface Circumstances {
  /** Named by `--replace`. */
  replace: boolean;
  /** This run changes the object's CRD, which the dry run knew nothing of. */
  schemaChanges: boolean;
  /** This run first writes other objects, which an admission check may be asking for. */
  preceded: boolean;
}

/** The step as the server's dry run corrects it. */
export function afterTrial(step: Step, trial: Trial, { replace, schemaChanges, preceded }: Circumstances): Step {
  const { item, live, wanted } = step;
  const unchanged: Step = { item, action: "unchanged", live, shared: step.shared };
  switch (trial.verdict) {
    case "accepted":
      return live && equal(comparable(live), comparable(trial.object)) ? unchanged : { ...step, preview: trial.object };
    case "immutable":
      return schemaChanges && !mayReplace(step, replace)
        ? { ...step, unverified: "its CRD changes in this run" }
        : replacing(step, trial, replace);
    case "invalid":
      return schemaChanges
        ? { ...step, unverified: "its CRD changes in this run" }
        : { ...step, problem: trial.problem };
    case "denied":
      return preceded
        ? { ...step, unverified: `as things stand, ${lowerFirst(trial.problem.message)}` }
        : { ...step, problem: trial.problem };
    default: {
      const unverified =
        trial.verdict === "forbidden" && / cannot \w+ /.test(trial.problem.message)
          ? "this user may not dry-run it"
          : `the dry run failed: ${lowerFirst(trial.problem.message)}`;
      const normalised = live && wanted && sameRecord(live, wanted) && onlyNormalised(live, wanted, false);
      return { ...(normalised ? unchanged : step), unverified };
    }
  }
}

function replacing(
  step: Step,
  { fields, problem, replacement }: Trial & { verdict: "immutable" },
  named: boolean,
): Step {
  const { live } = step;
  const keepMark = live && keepMarkOf(live);
  const refusal = immutableProblem(step, fields, problem);
  if (step.shared) return { ...step, problem: refusal };
  if (keepMark)
    return {
      ...step,
      problem: {
        ...refusal,
        remedy: undefined,
        next: `It is marked ${keepMark}, so it is never replaced. Undo the change, or first apply it without that mark.`,
      },
    };
  if (!mayReplace(step, named)) return { ...step, problem: refusal };
  if (replacement) return { ...step, problem: notReplaced(replacement) };
  return { ...step, action: "replace", flagged: named, note: cannotChange(step, fields) };
}

function mayReplace(step: Step, named: boolean): boolean {
  return named || (isAnnotated(step) && !losesData(step.item.id, step.live));
}

function isAnnotated({ item }: Step): boolean {
  return annotationOf(item.manifest.object, REPLACE) === "true";
}

export function notReplaced(objection: Problem): Problem {
  return { ...objection, message: `It is not replaced, because the new object would be refused. ${objection.message}` };
}

export function immutableProblem(step: Step, fields: string[], problem: Problem): Problem {
  const message = `${cannotChange(step, fields)}.`;
  if (step.shared)
    return { ...problem, message, next: "Undo the change: an object that is only patched is never replaced." };
  const loss = ` The data that it holds is then lost${isAnnotated(step) ? `, so ${REPLACE} is not enough` : ""}.`;
  return {
    ...problem,
    message,
    next: `Undo the change, or pass --replace to delete it and create it again.${losesData(step.item.id, step.live) ? loss : ""}`,
    remedy: { flags: ["--replace", nameOf(step.item.id)] },
  };
}

function cannotChange({ item, live, wanted }: Step, blamed: string[]): string {
  const mutable = MUTABLE_IN_SPEC.get(groupKind(item.id));
  const [before, after] = [objectAt(live, "spec"), objectAt(wanted, "spec")];
  const changed = Object.keys({ ...before, ...after })
    .filter((key) => mutable && !mutable.test(key) && !onlyNormalised(own(before, key), own(after, key), false))
    .map((key) => `spec.${key}`);
  const fields = blamed.flatMap((field) => (field === "spec" && changed.length > 0 ? changed : field));
  return `${[...new Set(fields)].join(", ")} cannot be changed in place`;
}

function sameRecord(live: KubeObject, wanted: KubeObject): boolean {
  return annotationOf(live, LAST_APPLIED) === annotationOf(wanted, LAST_APPLIED);
}

/** Without the server's own bookkeeping. */
function comparable(object: KubeObject): Json {
  const metadata = {
    ...objectAt(object, "metadata"),
    managedFields: undefined,
    resourceVersion: undefined,
    generation: undefined,
  };
  return { ...object, metadata, status: undefined };
}

/** Whether the two differ only as they do when the server drops empty values and fills in defaults within lists. */
function onlyNormalised(live: Json | undefined, wanted: Json | undefined, inList: boolean): boolean {
  if (wanted === undefined) return inList || live === undefined;
  if (Array.isArray(wanted)) {
    const items = live ?? [];
    return (
      Array.isArray(items) &&
      items.length === wanted.length &&
      wanted.every((item, i) => onlyNormalised(items[i], item, true))
    );
  }
  if (!isObject(wanted)) return live === wanted || (live === undefined && !wanted);
  const fields = live ?? {};
  return (
    isObject(fields) &&
    Object.keys({ ...fields, ...wanted }).every((key) => onlyNormalised(own(fields, key), own(wanted, key), inList))
  );
}

function lowerFirst(text: string): string {
  return text.charAt(0).toLowerCase() + text.slice(1);
}
