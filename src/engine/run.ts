import type { Client } from "../kube/client.ts";
import type { Change } from "../model/change.ts";
import type { Problem } from "../model/errors.ts";
import type { Derivation, Inventory } from "../model/inventory.ts";
import type { LiveStates } from "../model/observation.ts";
import type { Discovery } from "../model/resource.ts";
import type { Report } from "../model/result.ts";
import type { Stack } from "../model/stack.ts";
import type { Host } from "../system/host.ts";
import type { InventoryConfigMap } from "./inventory/config-map.ts";
import type { Operation } from "./operation.ts";
import type { Waiter } from "./wait/waiter.ts";

/** One operation's work on one stack. */
export interface Run {
  client: Client;
  waiter: Waiter;
  host: Host;
  approve?: Operation["approve"];
  askAboutSecrets?: Operation["askAboutSecrets"];
  stack: Stack;
  /** The inventory file. Absent under Terraform, whose runners keep no files. */
  path?: string;
  /** Whether the stack has an inventory ConfigMap, which is also its lock. */
  inCluster: boolean;
  derivation?: Derivation;
  /** Asked for when the run starts, so that it arrives while other things are read. */
  discovery: Promise<Discovery>;
  /** The names of the values to read that must hold nothing sensitive, since Terraform prints them. */
  shownReads?: string[];
  prefetch?: { configMap: Promise<InventoryConfigMap | undefined>; liveStates: Promise<LiveStates> };
}

/** What a run has done so far. It is stored and reported however the run ends. */
export interface Outcome {
  inventory: Inventory;
  /** By `keyOf`. */
  changes: Map<string, Change>;
  problems: Problem[];
  rolledBack?: boolean;
}

export function record(run: Run, outcome: Outcome, key: string, change: Change | undefined): void {
  if (!change) return;
  outcome.changes.set(key, change);
  if (change.action !== "unchanged") run.client.emit({ type: "done", change });
}

export function reportOf({ changes, problems, rolledBack }: Outcome): Report {
  return { changes: [...changes.values()], problems, values: {}, rolledBack };
}

/** For work begun ahead of need. Its error is reported when it is awaited, or never if the run fails before that. */
export function started<T>(work: Promise<T>): Promise<T> {
  work.catch(() => undefined);
  return work;
}
