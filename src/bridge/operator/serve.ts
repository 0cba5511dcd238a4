// Decides when each object gets a turn.
import { stringAt } from "../../model/json.ts";
import { destroysResource, SECRETS } from "../../model/kinds.ts";
import { isTerminating, uidOf, type KubeObject } from "../../model/object.ts";
import type { Kind } from "../../operator/names.ts";
import { referencesOf } from "../spec.ts";
import type { OperatorConnection } from "../../operator/connection.ts";
import { follow } from "../../operator/follow.ts";
import type { Monitor } from "../../operator/monitor.ts";
import { createQueue } from "../../operator/queue.ts";
import { READY, reconcile, type Reconciler } from "./reconcile.ts";
import { isStillSteady, type Steady } from "./steady.ts";
import { generationOf, hasFinalizer, isObserved } from "../../operator/subject.ts";

const FIRST_RETRY = 500;
const LONGEST_RETRY = 60_000;
// Records and CRDs are not watched, so every tenth look is a whole reconcile.
const QUICK_LOOKS = 9;

export interface Schedule {
  kinds: Kind[];
  /** Between two looks at an object that has not changed, in milliseconds. */
  interval: number;
  concurrency: number;
}

/** What is kept of an object between its turns. */
interface Tracked {
  kind: Kind;
  name: string;
  /** Undefined once it is gone. */
  mark?: string;
  reads: string[];
  writes?: string;
  failures: number;
  /** A change replaces this whole, so that a reconcile from before it cannot leave anything here. */
  memory: { steady?: Steady; looksLeft: number };
}

/** A change of this earns an object a turn. The bridge's own writes do not change it. */
function markOf(object: KubeObject): string {
  const lostFinalizer = isObserved(object) && destroysResource(object) && !hasFinalizer(object);
  return [uidOf(object), generationOf(object), isTerminating(object), lostFinalizer].join();
}

/** Returns when the term is over and the work under way has ended. */
export async function serve(
  { kinds, interval, concurrency }: Schedule,
  connection: OperatorConnection,
  reconciler: Reconciler,
  monitor: Monitor,
): Promise<void> {
  const { namespace, supervisor, term, log } = reconciler;
  const tracked = new Map<string, Tracked>();
  /** By a Secret's name, the objects that read or write it. */
  const users = new Map<string, Set<string>>();
  const jittered = (delay: number): number => delay * (0.9 + Math.random() / 10);

  const queue = createQueue(concurrency, async (key) => {
    const entry = tracked.get(key);
    if (!entry || term.isOver()) return undefined;
    const { kind, name, memory, mark } = entry;
    if (memory.steady && memory.looksLeft-- > 0 && (await isStillSteady(supervisor, kind, memory.steady))) {
      log({ object: { ...kind, namespace, name }, ...READY, isRoutine: true });
      return jittered(interval);
    }
    const { state, steady } = await monitor.timed(kind.kind, () =>
      connection.withClient((client) => reconcile(reconciler, client, kind, name)),
    );
    Object.assign(memory, { steady, looksLeft: QUICK_LOOKS });
    if (state === "gone") {
      if (mark === undefined && entry.mark === undefined) tracked.delete(key);
      return undefined;
    }
    entry.failures = state === "reconciling" ? entry.failures + 1 : 0;
    return jittered(
      entry.failures > 0 ? Math.min(FIRST_RETRY * 2 ** (entry.failures - 1), LONGEST_RETRY, interval) : interval,
    );
  });

  function onObject(kind: Kind, name: string, object: KubeObject | undefined): void {
    monitor.observe(kind.kind, name, object);
    const key = `${kind.kind}/${name}`;
    const [old, mark] = [tracked.get(key), object && markOf(object)];
    if (old && mark === old.mark) return;
    const secretsOf = ({ reads, writes }: Tracked): string[] => [...reads, writes ?? []].flat();
    for (const secret of old ? secretsOf(old) : [])
      if (users.get(secret)?.delete(key) && users.get(secret)?.size === 0) users.delete(secret);
    const reads = object ? referencesOf(object).map((reference) => reference.name) : [];
    const writes = stringAt(object, "spec", "writeSecret");
    const entry = Object.assign(old ?? {}, { kind, name, mark, reads, writes, failures: 0, memory: { looksLeft: 0 } });
    tracked.set(key, entry);
    for (const secret of secretsOf(entry)) users.set(secret, (users.get(secret) ?? new Set<string>()).add(key));
    queue.add(key, !old && object !== undefined && isObserved(object));
  }

  /** A change to a Secret that an object writes is mostly its own, so it waits for the next turn. */
  function onSecret(name: string, secret: KubeObject | undefined): void {
    for (const key of users.get(name) ?? []) {
      const entry = tracked.get(key);
      if (entry) entry.memory = { looksLeft: 0 };
      if (!secret || entry?.reads.includes(name)) queue.add(key);
    }
  }

  const following = { connection, namespace, signal: term.signal, log };
  await Promise.all([
    follow(following, SECRETS, onSecret),
    ...kinds.map((kind) => follow(following, kind, (name, object) => onObject(kind, name, object))),
  ]);
  await queue.close();
}
