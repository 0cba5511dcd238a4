import { ApiError } from "../../kube/api-error.ts";
import { explain } from "../../kube/explain.ts";
import type { ConnectionError } from "../../kube/transport.ts";
import type { Source } from "../../model/errors.ts";
import { equal } from "../../model/json.ts";
import { WAIT } from "../../model/marks.ts";
import { annotationOf, groupKind, isTerminating, type KubeObject, type ObjectId } from "../../model/object.ts";
import type { Resource } from "../../model/resource.ts";
import type { Readiness } from "../../model/result.ts";
import { hasAnswered, isCustom } from "../../readiness/custom.ts";
import type { Suspicion } from "../../readiness/patience.ts";
import { readinessOf } from "../../readiness/rules.ts";
import type { Finding } from "../../readiness/trouble-text.ts";
import { conditionOf, READY, UNSEEN, waiting } from "../../readiness/verdict.ts";
import { isNoWait } from "../../readiness/wait-rule.ts";

export interface Awaited {
  id: ObjectId;
  resource: Resource;
  source?: Source;
  /** The latest state we hold: the write's answer, or what was read for an unchanged object. */
  known?: KubeObject;
  /** Written in this run. */
  written: boolean;
  /** The manifest's `tfk8s.io/wait`, which overrides the live one: patched objects do not carry it. */
  wait?: string;
  /** Replaces the rules. */
  until?: (object: KubeObject) => Readiness;
}

/** What is known about one awaited object. It stops changing once it is ready or has failed. */
export class Tracker {
  readonly id: ObjectId;
  readonly resource: Resource;
  readonly source?: Source;
  /** False when only `until` counts, so that its Pods do not matter. */
  readonly followsRules: boolean;
  readonly written: boolean;
  latest?: KubeObject;
  readiness: Readiness & Finding = waiting("it does not exist yet");
  /** The gravest trouble among its Pods. */
  suspicion?: Finding & Pick<Suspicion, "verdict">;
  /** Why the last look at it failed. */
  fault?: string;
  onSettled?: () => void;
  private first?: KubeObject;
  private expectsController: boolean;

  constructor(
    private readonly awaited: [Awaited, ...Awaited[]],
    private readonly runHasWritten: boolean,
  ) {
    ({ id: this.id, resource: this.resource } = awaited[0]);
    this.source = awaited.find(({ source }) => source)?.source;
    this.followsRules = awaited.some(({ until }) => until === undefined);
    this.written = awaited.some(({ written }) => written);
    this.expectsController = awaited.some(mayGetStatus);
    const known = awaited.find((one) => one.known)?.known;
    if (known) this.saw(known);
  }

  get isSettled(): boolean {
    return this.readiness.state !== "waiting";
  }

  /** How it failed, or what counts as its failure once time has run out. */
  get failure(): Finding | undefined {
    if (this.readiness.state === "failed") return this.readiness;
    if (this.suspicion?.verdict === "likely") return this.suspicion;
    const verdict = this.latest && this.judge(this.latest);
    return verdict?.state === "failed" ? verdict : undefined;
  }

  saw(object: KubeObject): void {
    if (this.isSettled) return;
    this.first ??= object;
    this.latest = object;
    this.fault = undefined;
    const verdict = this.judge(object);
    if (verdict.state === "waiting" || isTerminating(object)) this.conclude(verdict);
    else if (this.expectsController && !hasAnswered(object, this.first)) this.conclude(UNSEEN);
    else this.conclude(verdict.state === "failed" && this.isOldFailure(object) ? waiting(verdict.reason) : verdict);
  }

  missed(): void {
    this.fault = undefined;
    if (this.latest) this.conclude({ state: "failed", ...vanished(this.latest) });
  }

  interrupted(error: ApiError | ConnectionError): void {
    this.fault = error instanceof ApiError ? explain(error).message : error.message;
  }

  refused(error: ApiError): void {
    const { message } = explain(error);
    const next = `Use credentials that may read it, or set ${WAIT}: none on it.`;
    this.conclude({ state: "failed", reason: `its state cannot be read. ${message}`, next });
  }

  suspect(suspicion: Tracker["suspicion"]): void {
    if (this.isSettled) return;
    this.suspicion = suspicion;
    if (suspicion?.verdict === "certain") this.conclude({ ...suspicion, state: "failed" });
  }

  /** No controller has shown up, so the object is taken as it is. */
  stopExpectingController(): void {
    if (!this.expectsController) return;
    this.expectsController = false;
    if (this.latest) this.saw(this.latest);
  }

  /** The object is a claim that will not be bound before a Pod uses it. */
  awaitsConsumer(): void {
    const asksMore = ({ until, wait }: Awaited): boolean =>
      Boolean(until ?? wait ?? annotationOf(this.latest ?? {}, WAIT));
    if (!this.awaited.some(asksMore)) this.conclude(READY);
  }

  private judge(object: KubeObject): Readiness {
    const verdicts = this.awaited.map(({ until, wait }) => (until ? until(object) : readinessOf(object, wait)));
    return (
      verdicts.find(({ state }) => state === "failed") ?? verdicts.find(({ state }) => state === "waiting") ?? READY
    );
  }

  // A Deployment keeps saying that it passed its deadline until its Pods make progress again.
  private isOldFailure(object: KubeObject): boolean {
    if (!this.runHasWritten || groupKind(this.id) !== "Deployment.apps") return false;
    return equal(conditionOf(object, "Progressing"), conditionOf(this.first ?? {}, "Progressing"));
  }

  private conclude(readiness: Tracker["readiness"]): void {
    if (this.isSettled) return;
    this.readiness = readiness;
    if (this.isSettled) this.onSettled?.();
  }
}

function mayGetStatus({ id, resource, known, written, wait, until }: Awaited): boolean {
  const isExempt = until !== undefined || isNoWait(wait ?? annotationOf(known ?? {}, WAIT));
  return written && resource.hasStatus && isCustom(id.group) && !isExempt;
}

function vanished(last: KubeObject): Finding {
  if (last.kind !== "Job")
    return { reason: "it was deleted while tfk8s waited for it", next: "Find out what deleted it, and apply again." };
  return {
    reason: "it was deleted before it was seen to finish",
    next: "Check whether it ran. If it removes itself, raise its ttlSecondsAfterFinished.",
  };
}
