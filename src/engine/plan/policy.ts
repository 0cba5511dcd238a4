// The rules for a write that can make Kubernetes delete objects. docs/safety.md states them for users.
import { holdsCluster } from "../../model/cluster-api.ts";
import {
  isEmptyImpact,
  mustBeKept,
  namesIn,
  protectedIn,
  type DestructiveWrite,
  type Impact,
} from "../../model/impact.ts";
import { destroysResource, holdsData, isContainer, isNamespace, takesClaimsAlong } from "../../model/kinds.ts";
import { keyOf, nameOf, type ObjectId } from "../../model/object.ts";

export interface Consent {
  /** `--allow-delete` names the object, so everything that it holds may go. */
  allowed?: boolean;
  /** `--replace` names the object. */
  flagged?: boolean;
  /** In the check just before the write: the impact that the approved plan showed. */
  approved?: Impact;
}

export interface Judgement {
  /**
   * - `confirm`: the write needs a token or a yes.
   * - `defer`: nothing is agreed to now, and the check just before the write decides.
   * - `refuse`: a deletion leaves its object in place, and any other write refuses the run.
   */
  decision: "proceed" | "confirm" | "defer" | "refuse";
  /** Absent with `proceed`. */
  reason?:
    | "kept"
    | "self"
    | "reattached"
    | "unapproved"
    | "holds-data"
    | "destroys-cluster"
    | "destroys-resource"
    | "takes-data"
    | "takes-foreign"
    | "scales-down";
  /** The dependents that the decision is about. */
  cause: Impact;
}

/** Whether a destructive write may be sent. The first rule that applies decides. */
export function judge(write: DestructiveWrite, impact: Impact, consent: Consent): Judgement {
  const { type, id, live } = write;
  const lost = protectedIn(impact, ({ requested }) => !requested);
  const kept = protectedIn(impact, mustBeKept);
  // Under a retention policy of Delete, claims are certain to go, and one of them may be marked.
  if (isContainer(id) || !(type === "scale-down" || takesClaimsAlong(live))) kept.unlisted = [];
  const isForeign = lost.dependents.some((one) => one.protection === "foreign" || isContainer(one.id));

  if (consent.allowed) return { decision: "proceed", cause: lost };
  const losesItself = write.desired && lost.dependents.some((one) => keyOf(one.id) === keyOf(id));
  if (losesItself) return { decision: "refuse", reason: "self", cause: lost };
  if (!isEmptyImpact(kept)) return { decision: "refuse", reason: "kept", cause: kept };
  if (consent.approved) {
    const approved = new Set(namesIn(consent.approved));
    const added = protectedIn(lost, (dependent) => !approved.has(nameOf(dependent.id)));
    added.unlisted = lost.unlisted.filter((kind) => !consent.approved?.unlisted.includes(kind));
    if (isEmptyImpact(added)) return { decision: "proceed", cause: lost };
    return { decision: "refuse", reason: "unapproved", cause: added };
  }
  if (type === "prune" && holdsCluster(id)) return { decision: "confirm", reason: "destroys-cluster", cause: lost };
  if (type === "prune" && holdsData(id)) return { decision: "confirm", reason: "holds-data", cause: lost };
  if (type === "prune" && destroysResource(live))
    return { decision: "confirm", reason: "destroys-resource", cause: lost };
  if (type === "prune" && (holdsData(id, live) || !isEmptyImpact(lost)))
    return { decision: "confirm", reason: isForeign ? "takes-foreign" : "takes-data", cause: lost };
  if (isEmptyImpact(lost)) return { decision: "proceed", cause: lost };
  if (type === "scale-down") return { decision: "confirm", reason: "scales-down", cause: lost };
  // A controller may still delete what it created in the Namespace, once the earlier rounds have deleted its objects.
  if (type === "destroy" && isNamespace(id)) return { decision: "defer", reason: "takes-foreign", cause: lost };
  if (type === "replace" && !consent.flagged) return { decision: "refuse", reason: "takes-data", cause: lost };
  if (isContainer(id) || isForeign) return { decision: "confirm", reason: "takes-foreign", cause: lost };
  return { decision: "proceed", cause: lost };
}

/** The losses that a saved plan holds the apply to. Those of a Namespace or CRD are not among them: they need their own consent. */
export function pinnedIn(id: ObjectId, impact: Impact | undefined): string[] {
  return !impact || isContainer(id) ? [] : namesIn(impact);
}

/** A write with its impact and the policy's judgement of it. */
export interface JudgedWrite extends Judgement {
  write: DestructiveWrite;
  impact: Impact;
}
