import { ConnectionError } from "../kube/transport.ts";
import { problemsOf } from "../kube/explain.ts";
import { memoized } from "../model/collections.ts";
import { Failure } from "../model/errors.ts";
import { crdId } from "../model/kinds.ts";
import { WAIT } from "../model/marks.ts";
import { annotationOf, keyOf, nameOf, type KubeObject } from "../model/object.ts";
import { liveIn, type Target } from "../model/observation.ts";
import type { Step } from "../model/plan.ts";
import type { Readiness } from "../model/result.ts";
import { sightOne } from "../observe/sight.ts";
import { changeOfStep } from "../plan/changes.ts";
import { entryOf } from "../plan/entries.ts";
import { stampFor, withStamp } from "../plan/restart.ts";
import { runDigestOf } from "../plan/self-removing.ts";
import { readinessOf } from "../readiness/rules.ts";
import { applyStep, type Applied } from "./apply-step.ts";
import { record, type Progress, type Run } from "./run.ts";
import { schedule } from "./schedule.ts";
import { waitFor, type Awaited } from "./wait.ts";

const SCHEMA_LAG = 5000;

export interface Applying {
  progress: Progress;
  /** By key. Steps that are here already are not done again. */
  applied: Map<string, Applied>;
  adopt: boolean;
  takeOver: Set<string>;
  /** Stores the inventory now, for what must not be lost if the run is killed. */
  checkpoint(): Promise<void>;
}

export async function applySteps(run: Run, steps: Step[], applying: Applying): Promise<void> {
  const { client, stack } = run;
  const { progress, applied } = applying;
  const total = steps.filter(({ action }) => action !== "unchanged").length;
  const targets = new Map(steps.flatMap(({ item }) => item.dependsOn.map((target) => [keyOf(target.id), target])));
  let done = 0;
  let giveUp: (proceed: false) => void = () => undefined;
  const failed = new Promise<false>((resolve) => (giveUp = resolve));

  async function succeeds(work: () => Promise<void>): Promise<boolean> {
    try {
      await work();
      return true;
    } catch (error) {
      // Without this, each of thousands of requests would meet the same dead server in turn.
      if (error instanceof ConnectionError) client.abort(error);
      progress.problems.push(...problemsOf(error).filter((problem) => !progress.problems.includes(problem)));
      giveUp(false);
      return false;
    }
  }

  /** Ends early when the run has failed elsewhere. */
  async function awaits(awaited: Awaited[]): Promise<boolean> {
    const outcome = await Promise.race([
      failed,
      waitFor(client, stack, awaited).catch((error: unknown) => ({ problems: problemsOf(error) })),
    ]);
    return outcome && (outcome.problems.length === 0 || succeeds(() => Promise.reject(new Failure(outcome.problems))));
  }
  const isEstablished = memoized((crd: Applied) =>
    awaits(awaitedOf(crd).map((awaited) => ({ ...awaited, until: established }))),
  );
  const isReady = memoized((key: string) => {
    const [ours, target] = [applied.get(key), targets.get(key)];
    return awaits(ours ? awaitedOf(ours) : target ? [{ ...target, written: false }] : []);
  });

  await schedule(steps, async (step) => {
    const { key, resource, dependsOn } = step.item;
    if (applied.has(key)) return true;
    if (step.action === "unchanged") return succeeds(() => applyOne(run, step, applying));
    const crd = applied.get(keyOf(crdId(resource)));
    if (crd && !(await isEstablished(crd))) return false;
    if (!(await Promise.all(dependsOn.map(({ id }) => isReady(keyOf(id))))).every(Boolean)) return false;
    return succeeds(async () => {
      await applyOne(run, step, applying, crd?.step.action === "update" ? Date.now() + SCHEMA_LAG : 0);
      client.emit({ type: "activity", text: "Applying", done: ++done, total });
    });
  });
}

export async function applyOne(run: Run, planned: Step, applying: Applying, schemaSettlesAt = 0): Promise<void> {
  const { progress, applied } = applying;
  const { key } = planned.item;
  const { entries } = progress.inventory;
  const entry = entries.get(key);
  const step = planned.action === "unchanged" ? planned : await restamped(run, planned, applied);
  const outcome = await applyStep(run, step, {
    entry,
    adopt: applying.adopt,
    takeOver: applying.takeOver.has(key),
    schemaSettlesAt,
  });
  applied.set(key, outcome);
  if (!entry) return;

  const ran = outcome.object ? runDigestOf(outcome.step.item) : entry.ran;
  entries.set(key, { ...entryOf(outcome.step), ran });
  record(
    run,
    progress,
    key,
    changeOfStep({ ...outcome.step, unverified: undefined, preview: outcome.object }, run.stack),
  );
  if (ran !== entry.ran) await applying.checkpoint();
}

/** A `restart-on` stamp is final only once its sources are written. */
async function restamped({ client }: Run, step: Step, applied: Map<string, Applied>): Promise<Step> {
  if (step.item.restartOn.length === 0) return step;
  const read = async (target: Target): Promise<KubeObject | undefined> => {
    const sighting = await sightOne(client, target);
    if (sighting.state === "unknown")
      throw new Failure({
        ...sighting.problem,
        message: `${nameOf(step.item.id)} restarts on it. ${sighting.problem.message}`,
      });
    return liveIn(sighting);
  };
  const sources = await Promise.all(
    step.item.restartOn.map(async (target) => applied.get(keyOf(target.id))?.object ?? read(target)),
  );
  return { ...step, item: withStamp(step.item, stampFor(sources)), late: true };
}

/** Nothing, for a Job that has run and removed itself. */
export function awaitedOf({ step: { item, action }, object }: Applied): Awaited[] {
  const { id, resource, manifest } = item;
  return object
    ? [
        {
          id,
          resource,
          source: manifest.source,
          known: object,
          written: action !== "unchanged",
          wait: annotationOf(manifest.object, WAIT),
        },
      ]
    : [];
}

/** Whatever `tfk8s.io/wait` the CRD carries, its custom resources need it to be established. */
function established(crd: KubeObject): Readiness {
  return readinessOf({ ...crd, metadata: { ...crd.metadata, annotations: undefined } });
}
