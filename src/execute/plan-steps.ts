import { dropsReplicas } from "../merge/apply.ts";
import { groupBy } from "../model/collections.ts";
import type { Inventory } from "../model/inventory.ts";
import { at, equal, stringAt } from "../model/json.ts";
import { AUTOSCALERS, crdId, namespaceId, sameKind } from "../model/kinds.ts";
import { groupKind, groupOf, idOf, keyOf, nameOf, type KubeObject } from "../model/object.ts";
import { liveIn, type Sightings } from "../model/observation.ts";
import type { Item, Step } from "../model/plan.ts";
import type { Catalog } from "../model/resource.ts";
import { readAutoscalers } from "../observe/autoscalers.ts";
import { failedUnseen } from "../observe/rollout/ending.ts";
import { dryRun } from "../observe/trial.ts";
import { decide } from "../plan/decide.ts";
import type { Resolved } from "../plan/items.ts";
import { stageOf } from "../plan/order.ts";
import { nextStamp, STAMP_NOT_YET_KNOWN, stampFor, stampOn, withStamp } from "../plan/restart.ts";
import { afterTrial, needsTrial } from "../plan/trials.ts";
import { deployment, PAUSED } from "../readiness/workloads.ts";
import type { Run } from "./run.ts";

/** The manifests as the server's kinds make sense of them, with the keys of the objects that flags name. */
export interface Desired extends Resolved {
  catalog: Catalog;
  takeOver: Set<string>;
  replace: Set<string>;
}

/** One step for each manifest, in the order of the stages. */
export async function planSteps(
  run: Run,
  desired: Desired,
  inventory: Inventory,
  sightings: Sightings,
  thorough: boolean,
): Promise<Step[]> {
  const { client, stack } = run;
  const [autoscaled, failed] = await Promise.all([
    findAutoscaled(run, desired.items, sightings),
    failedUnseen(client, inventory.entries, sightings),
  ]);
  const steps = new Map<string, Step>();
  const actionOn = (key: string): Step["action"] => steps.get(key)?.action ?? "unchanged";

  function draft(item: Item): Step {
    const entry = inventory.entries.get(item.key);
    const sighting = sightings.get(item.key);
    if (!sighting && item.api === "awaited")
      return {
        item,
        action: entry && !entry.pending ? "update" : "create",
        late: true,
        unverified: "the server does not serve its kind yet",
      };
    if (failed.has(item.key))
      return { ...decide(item, { state: "absent" }, { stack, takeOver: false }), note: "its last run failed" };
    return decide(item, sighting ?? { state: "absent" }, {
      stack,
      entry,
      takeOver: desired.takeOver.has(item.key),
      autoscaled: autoscaled.has(item.key),
    });
  }

  function draftRestarting(item: Item): Step {
    const unreadable = item.restartOn.find(({ id }) => sightings.get(keyOf(id))?.state === "unknown");
    if (unreadable) {
      const step = draft(withStamp(item, stampOn(liveIn(sightings.get(item.key))) ?? STAMP_NOT_YET_KNOWN));
      return { ...step, unverified: step.unverified ?? `${nameOf(unreadable.id)}, which restarts it, cannot be read` };
    }
    const keys = item.restartOn.map(({ id }) => keyOf(id));
    const sources = keys.map((key) => expectedState(steps.get(key)) ?? liveIn(sightings.get(key)));
    const stamp = nextStamp(
      stampFor(sources),
      liveIn(sightings.get(item.key)),
      keys.map((key) => steps.get(key)),
    );
    return draft(withStamp(item, stamp));
  }

  async function verify(drafts: Step[]): Promise<void> {
    for (const step of drafts) steps.set(step.item.key, step);
    const firstStage = drafts.reduce(
      (first, step) => (step.action === "unchanged" ? first : Math.min(first, stageOf(step.item))),
      Infinity,
    );
    const verifyOne = async (step: Step, wanted: KubeObject): Promise<void> => {
      const { key, id, resource } = step.item;
      const namespace = keyOf(namespaceId(id.namespace));
      if (
        step.item.api !== "served" ||
        actionOn(namespace) === "create" ||
        sightings.get(namespace)?.state === "absent"
      )
        return;
      const trial = await dryRun(client, stack, step, wanted);
      const circumstances = {
        replace: desired.replace.has(key),
        schemaChanges: actionOn(keyOf(crdId(resource))) !== "unchanged",
        preceded: firstStage < stageOf(step.item),
      };
      steps.set(key, afterTrial(step, trial, circumstances));
    };
    await Promise.all(
      drafts.flatMap((step) =>
        step.wanted && !step.problem && !step.late && (thorough || needsTrial(step))
          ? [verifyOne(step, step.wanted)]
          : [],
      ),
    );
  }

  await verify(desired.items.filter(({ restartOn }) => restartOn.length === 0).map(draft));
  await verify(desired.items.filter(({ restartOn }) => restartOn.length > 0).map(draftRestarting));
  for (const step of steps.values()) {
    warnOfMissing(run, step, steps, sightings);
    warnOfPause(run, step);
  }
  const stages = groupBy(steps.values(), ({ item }) => String(stageOf(item)));
  return [...stages.keys()].sort().flatMap((stage) => stages.get(stage) ?? []);
}

/** Such an object may come later, but more often its name is mistyped. */
function warnOfMissing({ client }: Run, { item, action }: Step, steps: Map<string, Step>, sightings: Sightings): void {
  for (const { id } of [...item.restartOn, ...(action === "unchanged" ? [] : item.dependsOn)]) {
    if (steps.has(keyOf(id)) || sightings.get(keyOf(id))?.state !== "absent") continue;
    const text = `It names ${nameOf(id)}, which is neither in the manifests nor in the cluster yet.`;
    client.emit({ type: "warning", object: item.id, text });
  }
}

function warnOfPause({ client }: Run, step: Step): void {
  const { item, action, live } = step;
  const wanted = step.preview ?? step.wanted ?? live;
  if (action === "replace" || !live || at(wanted, "spec", "paused") !== true) return;
  if (groupKind(item.id) !== "Deployment.apps" || at(item.manifest.object, "spec", "paused") === true) return;
  if (equal(at(live, "spec", "template"), at(wanted, "spec", "template")) && deployment(live) !== PAUSED) return;
  const text = "Someone has paused it, so its change will not roll out until kubectl rollout resume is run on it.";
  client.emit({ type: "warning", object: item.id, text });
}

function expectedState(step: Step | undefined): KubeObject | undefined {
  if (step?.action === "create" || step?.action === "replace") return step.item.manifest.object;
  return step?.preview ?? step?.wanted;
}

/** The keys of workloads whose manifests hand `replicas` over to an autoscaler. */
async function findAutoscaled({ client }: Run, items: Item[], sightings: Sightings): Promise<Set<string>> {
  const dropping = items.filter(({ key, manifest }) => {
    const live = liveIn(sightings.get(key));
    return live !== undefined && dropsReplicas(live, manifest);
  });
  if (dropping.length === 0) return new Set();
  const live = await readAutoscalers(client, new Set(dropping.map(({ id }) => id.namespace)));
  // In doubt the count stays: scaling down to one is the greater harm.
  if (!live) return new Set(dropping.map(({ key }) => key));
  const autoscalers = [
    ...live,
    ...items
      .filter(({ id }) => sameKind(id, AUTOSCALERS) || id.kind === "ScaledObject")
      .map(({ manifest }) => manifest.object),
  ];
  return new Set(
    autoscalers.map((autoscaler) => {
      const field = (name: string): string | undefined => stringAt(autoscaler, "spec", "scaleTargetRef", name);
      return keyOf({
        group: groupOf(field("apiVersion") ?? "apps/v1"),
        kind: field("kind") ?? "Deployment",
        namespace: idOf(autoscaler).namespace,
        name: field("name") ?? "",
      });
    }),
  );
}
