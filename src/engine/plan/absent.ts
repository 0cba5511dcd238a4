// Decides for an object whose manifest has `tfk8s.io/mode: absent`. That is a removal whose entry stays in the inventory.
import { advice, pass } from "../../model/advice.ts";
import type { Problem } from "../../model/errors.ts";
import { isOwnedBy } from "../../model/marks.ts";
import { nameOf } from "../../model/object.ts";
import type { LiveState } from "../../model/observation.ts";
import type { Removal, RemovalCause } from "../../model/plan.ts";
import { hasReason, type Reason } from "../../model/reason.ts";
import type { Stack } from "../../model/stack.ts";
import { noteOf, ownerText } from "../../model/reason-text.ts";
import { absentEntryOf } from "./entries.ts";
import { keepMarkOf, ownerOf, successorOf } from "./owners.ts";

type AbsenceCause = RemovalCause & { type: "absent" };

/** Called for the plan, and again during the run if the object turns out to have changed. */
export function decideAbsence(cause: AbsenceCause, liveState: LiveState, stack: Stack): Removal {
  const { item, wasGone } = cause;
  const entry = absentEntryOf(item, wasGone || liveState.state === "absent");
  const removal = { key: item.key, entry, cause, resource: item.resource, reasons: [], allowed: false };
  if (liveState.state === "absent") return { ...removal, action: "untrack" };
  if (liveState.state === "unknown") return { ...removal, action: "retain", problem: liveState.problem };

  const live = liveState.object;
  const mark = keepMarkOf(live);
  if (mark) return { ...removal, live, action: "retain", reasons: [{ type: "keep-mark", mark }] };
  const owner = isOwnedBy(live, stack) ? successorOf(live) : ownerOf(live);
  if (!owner) return { ...removal, live, action: "delete" };
  const problem: Problem = {
    object: item.id,
    source: item.manifest.source,
    message: `It must be absent, but it belongs to ${ownerText(owner)}.`,
    next: advice`Make its owner let go of it, or it may come back. To delete it all the same, ${pass("take-over")}.`,
    remedy: { option: "take-over", value: nameOf(item.id) },
  };
  const reasons: Reason[] = [{ type: "taken-from", owner }];
  return { ...removal, live, action: "delete", reasons, problem: item.takeOver === "no" ? problem : undefined };
}

/** Why an object that must be absent is not deleted. Unlike a prune that is held back, that refuses the run. */
export function absenceProblem(removal: Removal): Problem | undefined {
  const { cause, problem, action } = removal;
  if (cause.type !== "absent" || problem || action === "delete" || action === "untrack") return problem;
  const { id, manifest } = cause.item;
  const isMarked = hasReason(removal, "keep-mark");
  return {
    object: id,
    source: manifest.source,
    message: `It must be absent, but is not deleted: ${isMarked ? "it is " : ""}${noteOf(removal)}.`,
    next: isMarked
      ? "Take the mark off it first, or remove this manifest."
      : advice`Remove this manifest, or move what must stay. To lose what the stack can do without, ${pass("allow-delete", nameOf(id))}.`,
  };
}

export function isDeletedBeforeWrites({ cause }: Removal): boolean {
  return cause.type === "absent" && cause.item.beforeWrites;
}
