// Replaces a real resource. As in Terraform, the dependents that must be replaced with it are destroyed first.
import pLimit from "p-limit";
import { shortNameOf } from "../../model/bridged.ts";
import { at } from "../../model/json.ts";
import { isTerminating, type KubeObject } from "../../model/object.ts";
import { NotReady } from "../../operator/errors.ts";
import { errorText } from "../../operator/log.ts";
import { reachableFrom } from "../../operator/references.ts";
import { announce } from "../../operator/subject.ts";
import { isTfObject } from "../../tfplugin/values.ts";
import { attributesOf, UNKNOWN_ATTRIBUTES, type AttributeReader } from "../attributes.ts";
import { fromStored, read, type Instance } from "../plugin/resource.ts";
import { argumentsOf, pausedBy, replacePolicyOf, type Arguments } from "../spec.ts";
import { isConsented, isUnconfirmed, requireConsent, stall, type Managed, type Question } from "./consent.ts";
import { decide, type Decision } from "./decide.ts";
import type { Graph } from "./graph.ts";
import { inputsOf, readInputObjects, readTarget, recordedAttributes } from "./inputs.ts";
import { begin, create, destroy, Postponed } from "./steps.ts";
import { startWork, type ReconcileWork } from "./work.ts";

const MOST_NAMES = 8;

/** What the replacement would do to an object that depends on a replaced resource. */
type Effect =
  /** Its resource cannot outlive the one that it refers to. */
  | { type: "replace"; work: ReconcileWork; instance: Instance; planned: AttributeReader; isAllowed: boolean }
  /** Its resource stays, and is brought in step afterwards: by an update, or by the other bridge that serves it. */
  | { type: "follow"; isAllowed: boolean }
  /** It has no resource now, so it will get new attributes. */
  | { type: "absent" };

/** "a, b, c and 4 more" */
export function namesOf(keys: string[]): string {
  const more = keys.length - MOST_NAMES;
  return keys.slice(0, MOST_NAMES).join(", ") + (more > 0 ? ` and ${more} more` : "");
}

export async function replace(
  work: ReconcileWork,
  { config }: Arguments,
  decision: Decision,
  instance: Instance,
): Promise<void> {
  const { bridge, key } = work;
  const { question, isAnswered } = decision;
  await bridge.findDependents(key);
  const direct = bridge.graph.dependentsOf(key);
  const all = allDependents(key, bridge.graph);
  const withDependents = dependentsQuestion(question, key, bridge.graph);
  const hasConsentForAll = question?.consent !== undefined && isConsented(work, config, withDependents);
  if (question && !isAnswered && !hasConsentForAll) {
    const note = direct.length > 0 ? ` It has dependents: ${namesOf(direct)}.` : "";
    requireConsent(work, config, { ...question, message: question.message + note, scope: question.message });
  }

  async function replaceItself(): Promise<void> {
    await destroy(work, instance, "Replacing");
    await create(work, decision.plan);
  }
  if (direct.length === 0) return replaceItself();

  const served = all.filter((one) => bridge.kinds.some(({ kind }) => kind === bridge.graph.idOf(one)?.kind));
  const wasHeld = await bridge.hold(key, served, async () => {
    work.client.operation.restartTimeout();
    const effects = await effectsOn(work, all, plannedAttributes(work, decision));
    const refusal = objection(affectedBy(effects), withDependents);
    if (refusal && !(refusal.consent && hasConsentForAll)) throw stall(work, config, refusal);
    await begin(work, "Replacing");
    await destroyDependents(work, effects);
    await replaceItself();
  });
  if (!wasHeld)
    throw new NotReady("WaitingForDependents", {
      message: "Its replacement waits for another that affects the same objects.",
    });
}

/** The attributes that a resource will have after a decision, as far as they are known. */
export function plannedAttributes(
  { resource, secretPaths = [] }: Managed,
  { plan: { planned } }: Decision,
): AttributeReader {
  return isTfObject(planned) ? attributesOf(resource, planned, secretPaths) : UNKNOWN_ATTRIBUTES;
}

/** Plans each dependent with the new attributes of what it refers to. A dependent that is not affected has no entry. */
async function effectsOn(
  root: ReconcileWork,
  dependents: string[],
  planned: AttributeReader,
): Promise<Map<string, Effect>> {
  const { graph } = root.bridge;
  const effects = new Map<string, Effect>();
  const changed = new Map([[root.key, planned]]);
  const pending = new Set(dependents);
  async function visit(key: string): Promise<void> {
    if (!pending.delete(key)) return;
    for (const dependency of graph.dependenciesOf(key)) await visit(dependency);
    const id = graph.idOf(key);
    if (!id || !graph.dependenciesOf(key).some((one) => changed.has(one))) return;
    root.client.operation.restartTimeout();
    const object = await readTarget(root.client, id);
    if (!object) return;
    const effect = await effectOn(root, object, changed).catch((error: unknown) => {
      throw new NotReady("WaitingForDependents", {
        message: `Its replacement waits for ${key}. ${errorText(error, root.redactor)}`,
      });
    });
    effects.set(key, effect);
    if (effect.type !== "follow") changed.set(key, effect.type === "replace" ? effect.planned : UNKNOWN_ATTRIBUTES);
  }
  for (const key of pending) await visit(key);
  return effects;
}

async function effectOn(
  root: ReconcileWork,
  object: KubeObject,
  changed: Map<string, AttributeReader>,
): Promise<Effect> {
  const { bridge, client, provider, log } = root;
  const wait = (state: string): NotReady =>
    new NotReady("WaitingForDependents", { message: `That object is ${state}.` });
  if (isTerminating(object)) throw wait("being deleted");
  if (pausedBy(object)) throw wait("paused");
  const isAllowed = replacePolicyOf(object) === "Always";
  const kind = bridge.kinds.find((one) => one.kind === object.kind);
  if (!kind) {
    if (at(object, "status", "record") === undefined) return { type: "absent" };
    // This bridge cannot destroy it first, and a resource of the same provider may well block the delete.
    return { type: "follow", isAllowed: isAllowed && object.apiVersion !== root.object.apiVersion };
  }

  const work = await startWork(bridge, { client, kind, object, log }, provider);
  const { instance: recorded, phase } = work.store.record;
  if (phase === "creating") throw wait("stalled on an interrupted create");
  const instance = recorded && (await read(work, await fromStored(work, recorded)));
  if (!instance) return { type: "absent" };
  const current = recordedAttributes(client, provider, bridge);
  const inputs = await inputsOf(
    client,
    object,
    await readInputObjects(client, object),
    async (target, source) => changed.get(shortNameOf(target)) ?? (await current(target, source)),
  );
  const decision = await decide(work, await argumentsOf(work, object, inputs), instance, true);
  if (decision.action !== "replace") return { type: "follow", isAllowed };
  return {
    type: "replace",
    work,
    instance,
    planned: plannedAttributes(work, decision),
    isAllowed: isAllowed && !isUnconfirmed(work),
  };
}

function allDependents(key: string, graph: Graph): string[] {
  return [...reachableFrom(key, graph.dependentsOf).keys()].filter((one) => one !== key).sort();
}

/**
 * The question whose token agrees to a replacement with all that it does to dependents. The token stands for every
 * dependent, with or without a resource, so it still holds if the work stops half way.
 */
export function dependentsQuestion(replacement: Question | undefined, key: string, graph: Graph): Question {
  const message = replacement?.message ?? "";
  const scope = [message, ...allDependents(key, graph)].join("\n");
  return { reason: "HasDependents", message, otherwise: "", consent: "to go ahead with all of this", scope };
}

/** A dependent whose real resource is affected by a replacement. */
export interface AffectedDependent {
  key: string;
  isReplaced: boolean;
  /** Its own spec allows that, so nobody need be asked. */
  isAllowed: boolean;
  policy?: ReturnType<typeof replacePolicyOf>;
}

function affectedBy(effects: Map<string, Effect>): AffectedDependent[] {
  return [...effects].flatMap(([key, effect]): AffectedDependent | [] => {
    if (effect.type === "absent") return [];
    const policy = effect.type === "replace" ? replacePolicyOf(effect.work.object) : undefined;
    return { key, isReplaced: effect.type === "replace", isAllowed: effect.isAllowed, policy };
  });
}

/** `base` with the dependents named, if any of them does not allow its part in the replacement. */
export function objection(dependents: AffectedDependent[], base: Question): Question | undefined {
  const keysWhere = (test: (one: AffectedDependent) => boolean): string[] =>
    dependents
      .filter(test)
      .map(({ key }) => key)
      .sort();
  const unwilling = keysWhere(({ isAllowed }) => !isAllowed);
  if (unwilling.length === 0) return undefined;
  const [replaced, following] = [keysWhere(({ isReplaced }) => isReplaced), keysWhere(({ isReplaced }) => !isReplaced)];
  const never = keysWhere(({ isReplaced, policy }) => isReplaced && policy === "Never");
  const message = [
    `${base.message} Other objects depend on it.`,
    replaced.length > 0 && `${namesOf(replaced)} would be destroyed first and created again.`,
    following.length > 0 && `${namesOf(following)} would be brought in step afterwards.`,
  ]
    .filter(Boolean)
    .join(" ");
  if (never.length > 0)
    return {
      reason: base.reason,
      message,
      otherwise: `Undo the change, or delete ${namesOf(never)}, where spec.replacePolicy is Never.`,
    };
  return {
    ...base,
    message,
    otherwise: `Undo the change, or set spec.replacePolicy: Always on ${namesOf(unwilling)}.`,
  };
}

/** Each is destroyed after its own dependents. It is created again by its own reconcile, once the root is ready. */
async function destroyDependents(root: ReconcileWork, effects: Map<string, Effect>): Promise<void> {
  const started = new Map<string, Promise<void>>();
  const limit = pLimit(root.bridge.concurrency);
  async function destroyAfterDependents(key: string): Promise<void> {
    const results = await Promise.allSettled(
      root.bridge.graph
        .dependentsOf(key)
        .filter((one) => effects.has(one))
        .map(once),
    );
    for (const result of results) if (result.status === "rejected") throw result.reason;
    const effect = effects.get(key);
    if (effect?.type !== "replace") return;
    await limit(destroy, effect.work, effect.instance, "Replacing").catch((error: unknown) => {
      if (error instanceof Postponed) throw error;
      throw new NotReady("DeleteFailed", {
        message: `Its dependent ${key} has to be destroyed first. ${errorText(error, root.redactor)}`,
      });
    });
    await announce(
      effect.work,
      "Warning",
      "Replaced",
      `The real resource was destroyed, since ${root.key} is being replaced. It is created again after that.`,
    );
  }
  function once(key: string): Promise<void> {
    const promise = started.get(key) ?? Promise.resolve(key).then(destroyAfterDependents);
    started.set(key, promise);
    return promise;
  }
  await destroyAfterDependents(root.key);
}
