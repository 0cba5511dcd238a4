// Of the replicas that serve the same thing, one acts at a time. Replicas that serve different things share the Lease.
// As in client-go, each times the other holders on its own clock, so clocks need not agree:
// https://pkg.go.dev/k8s.io/client-go/tools/leaderelection
import { randomBytes } from "node:crypto";
import { setMaxListeners } from "node:events";
import { isConflict } from "../kube/api-error.ts";
import type { Client } from "../kube/client.ts";
import { getObject, putObject } from "../kube/objects.ts";
import { at, listAt, numberAt, objectAt, stringAt, stringsAt, tryParseJson, type JsonObject } from "../model/json.ts";
import { annotationOf, versionOf, type KubeObject } from "../model/object.ts";
import { describeProcess, type Clock } from "../system/host.ts";
import type { OperatorConnection } from "./connection.ts";
import { errorText, type Log } from "./log.ts";

const LEASES = { apiVersion: "coordination.k8s.io/v1", plural: "leases" };
const DURATION = 15_000;
// The holder stops well before another may start.
const VALIDITY = 10_000;
const PERIOD = 2000;
const TRIES_ON_CONFLICT = 3;
/** The annotation that lists the holders as JSON. `spec.holderIdentity` joins their identities. */
const HOLDERS = "tfk8s.io/holders";

/** A time during which this replica holds the Lease. */
export interface Term {
  /** Aborts when nothing more may be started. */
  signal: AbortSignal;
  /** Asks the clock as well, since a process that was suspended has had no chance to notice. */
  isOver(): boolean;
}

export interface Election {
  connection: OperatorConnection;
  place: { namespace: string; name: string };
  /** What this replica serves, such as resource types. By default it serves everything, and shares the Lease with none. */
  serves?: string[];
  clock: Clock;
  stop: AbortSignal;
  log: Log;
}

/** One replica's entry in the Lease. */
interface LeaseHolder {
  identity: string;
  /** Undefined for a replica that serves everything. */
  serves?: string[];
  renewTime: string;
}

/** Calls `serve` for each term, until `stop` aborts. The Lease is renewed until `serve` has returned, and then given up. */
export async function whileLeading(
  { connection, place, serves, clock, stop, log }: Election,
  serve: (term: Term) => Promise<void>,
): Promise<void> {
  const identity = `${describeProcess()} (${randomBytes(4).toString("hex")})`;
  /** The other holders as last seen, with the time on this replica's clock at which each expires. */
  let others: (LeaseHolder & { until: number })[] = [];
  let validUntil = 0;
  let lastSaid = "";
  const say = (reason: string, message: string): void => {
    if (message !== lastSaid) log({ reason, message: (lastSaid = message) });
  };

  function noteHolders(lease: KubeObject): void {
    const until = clock.now() + 1000 * (numberAt(lease, "spec", "leaseDurationSeconds") ?? 0);
    others = holdersOf(lease)
      .filter((holder) => holder.identity !== identity)
      .map(
        (holder) =>
          others.find((old) => old.identity === holder.identity && old.renewTime === holder.renewTime) ?? {
            ...holder,
            until,
          },
      );
  }

  async function write(client: Client, action: "claim" | "release"): Promise<void> {
    const started = clock.now();
    const options = { urgent: true, retryUntil: started + PERIOD };
    const lease = await getObject(client, LEASES, place, options);
    // The holders of a Lease that was deleted may not have noticed yet, so what was last seen of them still holds.
    if (lease) noteHolders(lease);
    const live = others.filter(({ until }) => clock.now() < until);
    for (const other of live) {
      const shared = serves?.filter((one) => other.serves?.includes(one) ?? true);
      if (shared?.length === 0) continue;
      validUntil = 0;
      const part =
        shared && shared.length < (serves?.length ?? 0)
          ? ` for ${shared.slice(0, 5).join(", ")}. This replica serves nothing until all of its types are free`
          : "";
      return say("Waiting", `${other.identity} holds the Lease ${place.namespace}/${place.name}${part}.`);
    }
    const renewTime = new Date(started).toISOString().replace("Z", "000Z");
    const holders = [...live, ...(action === "claim" ? [{ identity, serves, renewTime }] : [])];
    await putObject(client, LEASES, leaseWith(holders, lease ?? { metadata: place }, renewTime), options);
    validUntil = started + VALIDITY;
  }

  /** With `mustWork`, an error is thrown: at the start it means a missing namespace or right. */
  const tryTo = (action: "claim" | "release", mustWork = false): Promise<void> =>
    connection.withClient(async (client) => {
      // Holders that share the Lease now and then renew it at the same moment.
      for (let tries = 0; tries < TRIES_ON_CONFLICT; tries++)
        try {
          return await write(client, action);
        } catch (error) {
          if (isConflict(error)) continue;
          if (mustWork) throw error;
          return say("LeaseFailed", `The Lease cannot be renewed. ${errorText(error, client.operation.redactor)}`);
        }
    });
  const pause = (until: AbortSignal): Promise<void> => clock.sleep(PERIOD, until).catch(() => undefined);

  async function lead(): Promise<void> {
    const [ending, ended] = [new AbortController(), new AbortController()];
    setMaxListeners(0, ending.signal);
    stop.addEventListener("abort", () => ending.abort(), { signal: ended.signal });
    function isOver(): boolean {
      if (!ending.signal.aborted && clock.now() > validUntil) {
        say("LeaseLost", "This replica no longer holds the Lease, and starts nothing more.");
        ending.abort();
      }
      return ending.signal.aborted;
    }
    say("Leading", `This replica holds the Lease ${place.namespace}/${place.name}.`);
    const serving = serve({ signal: ending.signal, isOver }).finally(() => ended.abort());
    async function renew(): Promise<void> {
      for (await pause(ended.signal); !ended.signal.aborted; await pause(ended.signal)) {
        isOver();
        await tryTo("claim");
        isOver();
      }
    }
    await Promise.all([serving, renew()]);
  }

  for (let isFirst = true; !stop.aborted; isFirst = false) {
    await tryTo("claim", isFirst);
    await (clock.now() < validUntil && !stop.aborted ? lead() : pause(stop));
  }
  if (clock.now() < validUntil) await tryTo("release");
}

const identityOf = (holders: LeaseHolder[]): string =>
  holders
    .map(({ identity }) => identity)
    .sort()
    .join(", ");

/** A holder that knows nothing of the annotation leaves it as it was. That holder serves everything. */
function holdersOf(lease: KubeObject): LeaseHolder[] {
  const identity = stringAt(lease, "spec", "holderIdentity") ?? "";
  const listed = listAt(tryParseJson(annotationOf(lease, HOLDERS) ?? "")).map((entry) => ({
    identity: stringAt(entry, "identity") ?? "",
    serves: at(entry, "serves") === undefined ? undefined : stringsAt(entry, "serves"),
    renewTime: stringAt(entry, "renewTime") ?? "",
  }));
  if (identityOf(listed) === identity) return listed;
  return identity === "" ? [] : [{ identity, renewTime: versionOf(lease) }];
}

function leaseWith(
  holders: LeaseHolder[],
  old: JsonObject & { metadata: KubeObject["metadata"] },
  renewTime: string,
): KubeObject {
  const holderIdentity = identityOf(holders);
  const entries = holders.map(({ identity, serves, renewTime }) => ({ identity, serves, renewTime }));
  const annotations = { ...objectAt(old.metadata, "annotations"), [HOLDERS]: JSON.stringify(entries) };
  const isSame = holderIdentity === stringAt(old, "spec", "holderIdentity");
  const acquireTime = isSame ? stringAt(old, "spec", "acquireTime") : renewTime;
  return {
    apiVersion: LEASES.apiVersion,
    kind: "Lease",
    metadata: { ...old.metadata, annotations },
    spec: { holderIdentity, leaseDurationSeconds: DURATION / 1000, acquireTime, renewTime },
  };
}
