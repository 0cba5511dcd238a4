// One replica acts at a time. As in client-go, each times the Lease on its own clock, so clocks need not agree:
// https://pkg.go.dev/k8s.io/client-go/tools/leaderelection
import { randomBytes } from "node:crypto";
import { setMaxListeners } from "node:events";
import { isConflict } from "../kube/api-error.ts";
import type { Client } from "../kube/client.ts";
import { getObject, putObject } from "../kube/objects.ts";
import { numberAt, stringAt } from "../model/json.ts";
import { versionOf, type KubeObject } from "../model/object.ts";
import { describeProcess, type Clock } from "../system/host.ts";
import type { OperatorConnection } from "./connection.ts";
import { errorText, type Log } from "./log.ts";

const LEASES = { apiVersion: "coordination.k8s.io/v1", plural: "leases" };
const DURATION = 15_000;
// The holder stops well before another may start.
const VALIDITY = 10_000;
const PERIOD = 2000;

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
  clock: Clock;
  stop: AbortSignal;
  log: Log;
}

/** Calls `serve` for each term, until `stop` aborts. The Lease is renewed until `serve` has returned, and then given up. */
export async function whileLeading(
  { connection, place, clock, stop, log }: Election,
  serve: (term: Term) => Promise<void>,
): Promise<void> {
  const identity = `${describeProcess()} (${randomBytes(4).toString("hex")})`;
  const holderOf = (lease: KubeObject | undefined): string => stringAt(lease, "spec", "holderIdentity") ?? "";
  let seen = { version: "", holder: "", until: 0 };
  let validUntil = 0;
  let lastSaid = "";
  const say = (reason: string, message: string): void => {
    if (message !== lastSaid) log({ reason, message: (lastSaid = message) });
  };

  async function claim(client: Client, holderIdentity: string): Promise<void> {
    const started = clock.now();
    const options = { urgent: true, retryUntil: started + PERIOD };
    const lease = await getObject(client, LEASES, place, options);
    const holder = holderOf(lease);
    // One that was deleted may still be believed in, so what was last seen of it holds.
    if (lease && versionOf(lease) !== seen.version)
      seen = {
        version: versionOf(lease),
        holder,
        until: clock.now() + 1000 * (numberAt(lease, "spec", "leaseDurationSeconds") ?? 0),
      };
    if (seen.holder !== "" && seen.holder !== identity && (clock.now() < seen.until || holderIdentity === "")) {
      validUntil = 0;
      return say("Waiting", `${seen.holder} holds the Lease ${place.namespace}/${place.name}.`);
    }
    const renewTime = new Date(started).toISOString().replace("Z", "000Z");
    const acquireTime = holder === identity ? stringAt(lease, "spec", "acquireTime") : renewTime;
    const spec = { holderIdentity, leaseDurationSeconds: DURATION / 1000, acquireTime, renewTime };
    await putObject(
      client,
      LEASES,
      { apiVersion: LEASES.apiVersion, kind: "Lease", metadata: lease?.metadata ?? place, spec },
      options,
    );
    validUntil = started + VALIDITY;
  }

  /** With `mustWork`, an error is thrown: at the start it means a missing namespace or right. */
  const tryClaim = (holder: string, mustWork = false): Promise<void> =>
    connection.withClient((client) =>
      claim(client, holder).catch((error: unknown) => {
        if (isConflict(error)) return;
        if (mustWork) throw error;
        say("LeaseFailed", `The Lease cannot be renewed. ${errorText(error, client.redactor)}`);
      }),
    );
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
        await tryClaim(identity);
        isOver();
      }
    }
    await Promise.all([serving, renew()]);
  }

  for (let isFirst = true; !stop.aborted; isFirst = false) {
    await tryClaim(identity, isFirst);
    await (clock.now() < validUntil && !stop.aborted ? lead() : pause(stop));
  }
  if (clock.now() < validUntil) await tryClaim("");
}
