// Reads the Pods of workloads that have no readiness probe or have crashed, to see whether their containers stay up.
import type { Pod } from "../../model/api-types.ts";
import { uidOf, type KubeObject } from "../../model/object.ts";
import { hasPods } from "../../readiness/workload-pods.ts";
import { isReadyOnceStarted, judgeUptime, UPTIME_UNREAD } from "../../readiness/uptime.ts";
import { groupPodsByWorkload, listPods } from "./pods.ts";
import type { Reader } from "./reader.ts";
import type { OpenWait } from "./wait.ts";

const CHECK_INTERVAL = 100;
const SHORTEST_PAUSE_BETWEEN_LISTS = 500;

/** An unbroken time in which a workload's own status has been ready. */
interface ReadyPeriod {
  since: number;
  /** Changes when a Pod is replaced or a container restarts. */
  containers: string;
  nextReadAt: number;
}

/** Gives each wait its `context.uptime` whenever the workload is otherwise ready, until all the waits have ended. */
export async function inspectUptime(reader: Reader, all: OpenWait[]): Promise<void> {
  const { client } = reader;
  const periods = new Map<OpenWait, ReadyPeriod>();
  let waits = all.filter(({ target }) => target.isRollout && hasPods(target.id));
  while ((waits = waits.filter(({ isSettled }) => !isSettled)).length > 0) {
    for (const wait of periods.keys()) if (!awaitsUptime(wait)) periods.delete(wait);
    const due = waits.filter(
      (wait) => awaitsUptime(wait) && client.operation.clock.now() >= (periods.get(wait)?.nextReadAt ?? 0),
    );
    const waitOf = new Map(due.flatMap((wait) => (wait.latest ? [[wait.latest, wait] as const] : [])));
    for (const [workload, pods] of await podsByWorkload(reader, [...waitOf.keys()])) {
      const wait = waitOf.get(workload);
      if (!wait) continue;
      const [now, containers, earlier] = [client.operation.clock.now(), containersOf(pods), periods.get(wait)];
      const since = earlier?.containers === containers ? earlier.since : now;
      // An unchanged workload that a prune or a dependent waits for may come from an earlier run that did not wait.
      const isChanged = wait.target.written === true || wait.target.gates !== undefined;
      const serverTime = client.serverTime();
      const context = { serverTime, watchedFor: now - since, isChanged: isChanged && isReadyOnceStarted(workload) };
      const { verdict, remaining } = judgeUptime(pods, context);
      periods.set(wait, { since, containers, nextReadAt: now + remaining });
      wait.context.uptime = verdict;
      wait.observe(wait.latest);
      if (!awaitsUptime(wait)) wait.context.uptime = UPTIME_UNREAD;
    }
    await reader.pause(due.length > 0 ? SHORTEST_PAUSE_BETWEEN_LISTS : CHECK_INTERVAL);
  }
}

/** Each workload's Pods, in any revision. None where they cannot be read. */
export async function podsByWorkload(reader: Reader, workloads: KubeObject[]): Promise<Map<KubeObject, Pod[]>> {
  const groups = await groupPodsByWorkload(reader, workloads, await listPods(reader, workloads));
  return new Map(groups.map(({ workload, pods, outdated }) => [workload, [...pods, ...outdated]]));
}

function awaitsUptime({ verdict, context }: OpenWait): boolean {
  return verdict === context.uptime;
}

function containersOf(pods: Pod[]): string {
  const restartsIn = (pod: Pod): unknown => pod.status?.containerStatuses?.map(({ restartCount }) => restartCount);
  return JSON.stringify(pods.map((pod) => [uidOf(pod), restartsIn(pod)]));
}
