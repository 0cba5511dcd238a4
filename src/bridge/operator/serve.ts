// Decides when each object is reconciled: on a change to it, to its Secrets or to its references, and at intervals.
import { shortNameOf } from "../../model/bridged.ts";
import { at, stringAt, stringifyJson } from "../../model/json.ts";
import { destroysResource, isBridged, SECRETS } from "../../model/kinds.ts";
import { isTerminating, uidOf, type KubeObject } from "../../model/object.ts";
import type { OperatorConnection } from "../../operator/connection.ts";
import { follow } from "../../operator/follow.ts";
import type { Monitor } from "../../operator/monitor.ts";
import { bridgedResource, type BridgedResource, type BridgedKind } from "../../operator/names.ts";
import { createQueue } from "../../operator/queue.ts";
import { reachableFrom } from "../../operator/references.ts";
import { generationOf, hasFinalizer, isObserved } from "../../operator/subject.ts";
import { conditionOf } from "../../readiness/verdict.ts";
import { pausedBy } from "../spec.ts";
import { UP_TO_DATE } from "./converge.ts";
import { createGraph } from "./graph.ts";
import { secretNamesOf } from "./inputs.ts";
import { reconcile } from "./reconcile.ts";
import { isStillSteady, type Steady } from "./steady.ts";
import { createWatches } from "./watches.ts";
import { newHistory, type Bridge, type History } from "./work.ts";

const FIRST_RETRY = 500;
const LONGEST_RETRY = 60_000;
// Records and CRDs are not watched, so every tenth look is a whole reconcile.
const QUICK_LOOKS = 9;

export interface Schedule {
  kinds: BridgedKind[];
  /** The time between two looks at an object that has not changed, in milliseconds. */
  interval: number;
  concurrency: number;
}

/** What is kept of a served object between its reconciles. */
interface Tracked {
  kind: BridgedKind;
  name: string;
  /** The result of `specVersionOf`. Undefined once the object is gone. */
  specVersion?: string;
  generation: number;
  /** The Secrets that it reads, and the one that it writes. */
  reads: string[];
  writes?: string;
  /** Its deletion or replacement is held up, so a change to one of its dependents may let it go on. */
  waitsForDependents: boolean;
  failures: number;
  history: History;
  /** A change replaces this whole, so that a reconcile from before the change cannot leave anything here. */
  cache: { steady?: Steady; looksLeft: number };
  /** The delete under way, which an edit cancels. */
  deletion?: { generation: number; cancel: AbortController };
}

/** Changes whenever the object needs a reconcile. The bridge's own writes do not change it. */
function specVersionOf(object: KubeObject): string {
  const lostFinalizer = isObserved(object) && destroysResource(object) && !hasFinalizer(object);
  return [uidOf(object), generationOf(object), isTerminating(object), lostFinalizer, pausedBy(object)].join();
}

/** Changes whenever the objects that refer to this one, or that it refers to, may have something to do. */
function statusVersionOf(object: KubeObject): string {
  const fields = ["observedGeneration", "observedSecrets", "observedReferences", "dependsOn", "outputs"];
  const reason = stringAt(conditionOf(object, "Ready"), "reason");
  return stringifyJson([specVersionOf(object), reason, ...fields.map((field) => at(object, "status", field))]);
}

/** Returns when the term is over and the work under way has ended. */
export async function serve(
  { kinds, interval, concurrency }: Schedule,
  connection: OperatorConnection,
  given: Pick<Bridge, "namespace" | "stateNamespace" | "supervisor" | "term" | "log">,
  monitor: Monitor,
): Promise<void> {
  const { namespace, supervisor, term, log } = given;
  const tracked = new Map<string, Tracked>();
  const statusVersions = new Map<string, string>();
  /** By a Secret's name, the objects that read or write it. */
  const secretUsers = new Map<string, Set<string>>();
  const graph = createGraph();
  const following = { connection, namespace, signal: term.signal, log };
  const watches = createWatches(following, onObject);
  const queue = createQueue(concurrency, takeTurn);
  const listed = Promise.all(kinds.map((kind) => watches.watch(kind)));
  const jittered = (delay: number): number => delay * (0.9 + Math.random() / 10);

  const bridge: Bridge = {
    ...given,
    kinds,
    concurrency,
    graph,
    hold: (holder, keys, task) => queue.hold(holder, keys, task),
    wake,
    historyOf: (key) => tracked.get(key)?.history ?? newHistory(),
    async findDependents(key) {
      await listed;
      if ([key, ...reachableFrom(key, graph.referrersOf).keys()].some(graph.hasOutputs)) await watches.watchAll();
    },
    signalOnEdit(key, generation) {
      const [entry, cancel] = [tracked.get(key), new AbortController()];
      if (entry) entry.deletion = { generation, cancel };
      if (entry && entry.generation > generation) cancel.abort();
      return cancel.signal;
    },
  };

  /** Returns the time until the object's next turn. */
  async function takeTurn(key: string): Promise<number | undefined> {
    const entry = tracked.get(key);
    if (!entry || term.isOver()) return undefined;
    const { kind, name, cache, specVersion } = entry;
    if (cache.steady && cache.looksLeft-- > 0 && (await isStillSteady(supervisor, kind, cache.steady))) {
      log({ object: { ...kind, namespace, name }, ...UP_TO_DATE, isRoutine: true });
      return jittered(interval);
    }
    // If this fails, the object only follows its reference at the next interval.
    for (const target of graph.targetsOf(key).filter(isBridged))
      watches.watchIfReadable(bridgedResource(target)).catch(() => undefined);
    const { state, steady, hasChanged } = await monitor.timed(kind.kind, () =>
      connection.withClient((client) => reconcile(bridge, client, kind, name)),
    );
    Object.assign(cache, { steady, looksLeft: QUICK_LOOKS });
    if (state === "gone") {
      if (specVersion === undefined && entry.specVersion === undefined) tracked.delete(key);
      return undefined;
    }
    if (hasChanged && state === "ready") graph.referrersOf(key).forEach(wake);
    entry.failures = state === "reconciling" ? entry.failures + 1 : 0;
    return jittered(
      entry.failures > 0 ? Math.min(FIRST_RETRY * 2 ** (entry.failures - 1), LONGEST_RETRY, interval) : interval,
    );
  }

  /** Gives a served object a whole reconcile, because something that it depends on has changed. */
  function wake(key: string): void {
    const entry = tracked.get(key);
    if (!entry) return;
    Object.assign(entry, { cache: { looksLeft: 0 }, failures: 0 });
    queue.add(key);
  }

  function onObject(resource: BridgedResource, name: string, object: KubeObject | undefined): void {
    const key = shortNameOf({ kind: resource.kind, name });
    const formerDependencies = graph.dependenciesOf(key);
    graph.set(key, object);
    const kind = kinds.find((one) => one === resource);
    if (kind) track(key, kind, name, object);

    const [before, after] = [statusVersions.get(key), object && statusVersionOf(object)];
    if (before === after) return;
    if (after === undefined) statusVersions.delete(key);
    else statusVersions.set(key, after);
    graph.referrersOf(key).forEach(wake);
    for (const dependency of new Set([...formerDependencies, ...reachableFrom(key, graph.dependenciesOf).keys()]))
      if (tracked.get(dependency)?.waitsForDependents) wake(dependency);
  }

  function track(key: string, kind: BridgedKind, name: string, object: KubeObject | undefined): void {
    monitor.observe(kind.kind, name, object);
    const [old, specVersion] = [tracked.get(key), object && specVersionOf(object)];
    const reason = stringAt(conditionOf(object ?? {}, "Ready"), "reason");
    const waitsForDependents = reason === "WaitingForDependents" || reason === "HasDependents";
    if (old && specVersion === old.specVersion) {
      // A dependent may have changed between the reconcile's look at it and this status.
      if (waitsForDependents && !old.waitsForDependents) wake(key);
      old.waitsForDependents = waitsForDependents;
      return;
    }
    const secretsOf = ({ reads, writes }: Tracked): string[] => [...reads, writes ?? []].flat();
    for (const secret of old ? secretsOf(old) : [])
      if (secretUsers.get(secret)?.delete(key) && secretUsers.get(secret)?.size === 0) secretUsers.delete(secret);
    const entry: Tracked = Object.assign(old ?? { history: newHistory() }, {
      ...{ kind, name, specVersion, waitsForDependents, failures: 0, cache: { looksLeft: 0 } },
      generation: object ? generationOf(object) : 0,
      reads: object ? secretNamesOf(object) : [],
      writes: stringAt(object, "spec", "writeSecret"),
    });
    entry.history.confirmed.clear();
    if (entry.deletion && entry.generation > entry.deletion.generation) entry.deletion.cancel.abort();
    tracked.set(key, entry);
    for (const secret of secretsOf(entry))
      secretUsers.set(secret, (secretUsers.get(secret) ?? new Set<string>()).add(key));
    queue.add(key, !old && object !== undefined && isObserved(object));
  }

  /** A change to the Secret that an object writes is mostly the bridge's own, so it waits for the next turn. */
  function onSecret(name: string, secret: KubeObject | undefined): void {
    for (const key of secretUsers.get(name) ?? []) {
      const entry = tracked.get(key);
      if (entry) entry.cache = { looksLeft: 0 };
      if (!secret || entry?.reads.includes(name)) queue.add(key);
    }
  }

  await follow(following, SECRETS, onSecret);
  await queue.close();
  await watches.ended();
}
