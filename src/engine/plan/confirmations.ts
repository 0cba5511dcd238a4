import { advice, pass, sentences } from "../../model/advice.ts";
import { capped, counted } from "../../model/collections.ts";
import { digestOf } from "../../model/digest.ts";
import type { Problem } from "../../model/errors.ts";
import { namesIn } from "../../model/impact.ts";
import { holdsData } from "../../model/kinds.ts";
import { KEEP } from "../../model/marks.ts";
import { groupKind, keyOf, nameOf, uidOf, type ObjectId } from "../../model/object.ts";
import type { Draft, Removal, Step } from "../../model/plan.ts";
import { hasReason } from "../../model/reason.ts";
import type { Stack } from "../../model/stack.ts";
import type { JudgedWrite, Judgement } from "./policy.ts";

/** What `--allow-delete` gave: the keys of the objects that it names, and tokens. */
export interface AllowDelete {
  keys: Set<string>;
  tokens: string[];
}

/** The keys of the objects whose writes need consent, and why. */
interface Concern {
  keys: string[];
  reason: string;
}

/** Finds the prunes that suggest a mistake in the input, whatever each of them takes along. */
type PruneRule = (draft: Draft, deletions: Removal[]) => Concern;

const keysOf = (removals: Removal[]): string[] => removals.map(({ key }) => key);

/** Whether the step's object was part of the stack before this run, or of a release that the stack takes over. */
const wasOurs = (step: Step): boolean =>
  hasReason(step, "deleted-outside") ||
  step.item.takeOver === "all" ||
  (step.action !== "create" && step.action !== "adopt" && !step.patches);

const mostOfTheStack: PruneRule = ({ steps, removals }, all) => {
  // A Job cannot be updated, so each release may give it a new name.
  const isJob = (id: ObjectId): boolean => groupKind(id) === "Job.batch";
  const newJobs = steps.filter(({ item, action }) => action === "create" && isJob(item.id));
  const others = all.filter(({ entry }) => !isJob(entry.id));
  const deletions = all.length - others.length <= newJobs.length ? others : all;
  const kept = removals.filter(({ action }) => action === "orphan" || action === "retain");
  const size = deletions.length + kept.length + steps.filter(wasOurs).length;
  const isAll =
    deletions.length + kept.length >= 2 &&
    !steps.some((step) => wasOurs(step) && !(step.item.role === "owned" && step.item.implied));
  return {
    keys: isAll || (deletions.length >= 3 && deletions.length > size / 2) ? keysOf(deletions) : [],
    reason: `that is ${deletions.length} of the stack's ${size} objects, as when a path is missing from -f`,
  };
};

const changeOfNamespace: PruneRule = ({ steps }, deletions) => {
  const namespacesOf = (ids: ObjectId[]): Set<string> => new Set(ids.map(({ namespace }) => namespace).filter(Boolean));
  const deleted = deletions.map(({ entry }) => entry.id);
  const after = namespacesOf(steps.filter(({ patches }) => !patches).map(({ item }) => item.id));
  const before = namespacesOf([...deleted, ...steps.filter(wasOurs).map(({ item }) => item.id)]);
  const left = [...before].filter((namespace) => !after.has(namespace));
  const entered = [...after].filter((namespace) => !before.has(namespace));
  return {
    keys: entered.length > 0 ? keysOf(deletions.filter(({ entry }) => left.includes(entry.id.namespace))) : [],
    reason: `the stack leaves namespace ${left.join(", ")} for ${entered.join(", ")}; a second environment needs its own --name or -n`,
  };
};

const INPUT_STATES = { unread: "still exists but was not read", blank: "is empty", "no-objects": "holds no object" };

const unreadInput: PruneRule = ({ removals }) => {
  const suspects = removals.flatMap(({ key, cause, action }) => {
    const input = cause.type === "left" && (action === "delete" || action === "unpatch") && cause.suspectInput;
    return input ? { key, text: `${input.name} ${INPUT_STATES[input.state]}` } : [];
  });
  const [first, ...rest] = new Set(suspects.map(({ text }) => text));
  return {
    keys: suspects.map(({ key }) => key),
    reason: rest.length > 0 ? `${first} (${counted(rest.length, "more input")} too)` : `${first}`,
  };
};

const RULES = [unreadInput, mostOfTheStack, changeOfNamespace];

const IMPACT_REASONS: [Judgement["reason"], string][] = [
  ["holds-data", "a Namespace, a CRD or a volume takes its contents along"],
  ["destroys-cluster", "a Cluster, its control plane or its infrastructure takes the machines and their data along"],
  ["destroys-resource", "a bridged object with deletionPolicy: Delete takes its real resource along"],
  [
    "takes-data",
    "an owner of claims or bridged objects, such as a StatefulSet with whenDeleted: Delete, takes them along",
  ],
  ["scales-down", "scaling a StatefulSet down deletes claims that no lower count in its manifest gives up"],
  ["takes-foreign", "objects that this run does not delete itself would be lost"],
];

/** One request for consent to all the writes that need it and that `--allow-delete` does not cover. */
export function confirmDeletions(
  draft: Draft,
  verdicts: JudgedWrite[],
  stack: Stack,
  { keys, tokens }: AllowDelete,
): Problem | undefined {
  // A manifest that says that its object must be absent is no mistake in the input.
  const deletions = draft.removals.filter(({ action, cause }) => action === "delete" && cause.type !== "absent");
  const concerns = [
    ...IMPACT_REASONS.map(([why, reason]): Concern => {
      const found = verdicts.filter((verdict) => verdict.decision === "confirm" && verdict.reason === why);
      return { keys: found.map(({ write }) => keyOf(write.id)), reason };
    }),
    ...(draft.pruning && draft.removals.length > 0 ? RULES.map((rule) => rule(draft, deletions)) : []),
  ].filter((concern) => concern.keys.some((key) => !keys.has(key)));
  const unagreed = new Set(concerns.flatMap((concern) => concern.keys).filter((key) => !keys.has(key)));
  const writes = verdicts.map(({ write, cause }) => ({ ...write, key: keyOf(write.id), lost: namesIn(cause) }));
  const judged = new Set(writes.map(({ key }) => key));
  // Taking a patch back has no verdict unless it can delete something, but a rule may still ask about it.
  const unpatched = draft.removals
    .filter(({ action, key }) => action === "unpatch" && !judged.has(key))
    .map(({ key, entry, live }) => ({ type: "prune" as const, id: entry.id, live, key, lost: [] }));
  const asked = [...writes, ...unpatched]
    .filter(({ key }) => unagreed.has(key))
    .sort((a, b) => (a.key < b.key ? -1 : 1));
  if (asked.length === 0) return undefined;

  // With the UIDs in it, a token that was left in a pipeline never covers a later object of the same name.
  const scope = asked.map(({ key, live, lost }) => [key, uidOf(live ?? {}), lost]);
  const token = digestOf([stack.name, stack.namespace, scope]).slice(0, 10);
  if (tokens.includes(token)) return undefined;

  const types = new Set(asked.map(({ type }) => type));
  const isScaling = types.size === 1 && types.has("scale-down");
  const isRemoving = types.has("prune") || types.has("destroy");
  const next = sentences(
    tokens.length > 0 && "The token that was given stands for another set.",
    advice`To delete exactly these, ${pass("allow-delete", token)}.`,
    isRemoving && "To leave one in place, run tfk8s forget on it first.",
    isRemoving &&
      asked.some(({ lost }) => lost.length > 0) &&
      `To save what would go with one, annotate that with ${KEEP}=true.`,
    types.has("scale-down") && "To keep a StatefulSet's claims, raise its replicas or set whenScaled: Retain.",
    !isRemoving && !isScaling && "To keep them, undo the change.",
  );
  // What holds data is always named, however long the list.
  const hasData = ({ id, live, lost }: (typeof asked)[number]): boolean => holdsData(id, live) || lost.length > 0;
  return {
    message: `${isScaling ? "Scaling down" : "Deleting"} ${counted(asked.length, "object")} needs your consent: ${concerns.map(({ reason }) => reason).join("; ")}.`,
    details: [
      ...asked.filter(hasData).flatMap(({ id, lost }) => [nameOf(id), ...capped(lost).map((one) => `  with ${one}`)]),
      ...capped(asked.filter((write) => !hasData(write)).map(({ id }) => nameOf(id))),
    ],
    next,
    remedy: { option: "allow-delete", value: token },
  };
}

/** Objects that have no owner are adopted only with consent. */
export function confirmAdoption(steps: Step[]): Problem | undefined {
  if (steps.length === 0) return undefined;
  return {
    message: `${counted(steps.length, "object")} already ${steps.length === 1 ? "exists" : "exist"} outside this stack:`,
    details: capped(steps.map(({ item }) => `${nameOf(item.id)} (${item.manifest.source.file})`)),
    next: advice`To manage them from now on, which includes pruning and destroying them, ${pass("adopt")}.`,
    remedy: { option: "adopt" },
  };
}
